import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from dface.errors import InputError
from dface.method.codebook import learn_codebook


@given(st.integers(1, 60), st.integers(0, 60), st.integers(1, 20), st.integers(0, 2000))
def test_no_word_is_unused_however_many_features_repeat(n_words, spare, dimensions, n_zeros):
    rng = np.random.default_rng(n_zeros)
    distinct = rng.standard_normal((n_words + spare, dimensions)) ** 3
    features = np.concatenate([distinct, distinct[::2], np.zeros((n_zeros, dimensions))]).astype(np.float32)
    words = learn_codebook(features, n_words, rng)
    assert len(set(cdist(features, words).argmin(axis=1))) == n_words


def test_distortion_is_that_of_full_k_means():
    features = np.random.default_rng(0).standard_normal((8000, 8)).astype(np.float32)
    words = learn_codebook(features, 100, np.random.default_rng(1))
    reference = KMeans(100, init="random", n_init=1, random_state=0).fit(features).inertia_
    assert (cdist(features, words).min(axis=1) ** 2).sum() < 1.02 * reference


def test_too_few_different_features_are_refused():
    with pytest.raises(InputError, match="only 3 different patches"):
        learn_codebook(np.tile(np.eye(3), (50, 1)), 4, np.random.default_rng(0))
