import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dface.kernels.layout import pad_columns
from dface.kernels.powers import signed_powers
from dface.kernels.residuals import index_residual_words, sum_residuals
from tests.helpers import residual_sums


@given(
    seed=st.integers(0, 99),
    n_words=st.integers(1, 140),
    width=st.integers(2, 40),
    k=st.integers(1, 9),
    per_region=st.integers(1, 70),
    beta=st.sampled_from([0, 5, 40]),
)
def test_residuals_match_the_reference(seed, n_words, width, k, per_region, beta):
    rng, k = np.random.default_rng(seed), min(k, n_words)
    features, words = (rng.standard_normal((n, width)) / np.sqrt(width) for n in (3 * per_region, n_words))
    found = sum_residuals(pad_columns(features), index_residual_words(words), k, beta, 3)
    expected = [residual_sums(part, words, k, beta) for part in np.split(features, 3)]
    # Of two words that all but tie for the last place, either may be taken.
    assert np.count_nonzero(np.abs(found[..., :width] - expected).max(axis=-1) > 5e-3) <= 2 * (n_words > 20)
    assert not found[..., width:].any()


def test_a_feature_that_is_a_word_leaves_no_residual():
    words = np.random.default_rng(0).standard_normal((50, 16), np.float32)
    assert not sum_residuals(pad_columns(words), index_residual_words(words), 1, 5, 1).any()


def test_more_neighbors_than_words_are_refused():
    with pytest.raises(ValueError, match="no 5 nearest"):
        sum_residuals(pad_columns(np.eye(4)), index_residual_words(np.eye(4)), 5, 1, 1)


@given(seed=st.integers(0, 99), width=st.integers(1, 70), run=st.integers(1, 4), power=st.floats(0.05, 1))
def test_signed_powers_match_the_reference(seed, width, run, power):
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((2 * run, width)) * 10.0 ** rng.integers(-6, 4, (2 * run, width))
    rows[rng.random(rows.shape) < 0.3] = 0
    powers = np.sign(rows) * np.abs(rows) ** power
    powers /= np.maximum(np.linalg.norm(powers, axis=1, keepdims=True), 1e-30)
    expected = 0.5 * powers.reshape(2, run, width).mean(axis=1)
    np.testing.assert_allclose(signed_powers(rows, power, 0.5, run), expected, atol=1e-5)
