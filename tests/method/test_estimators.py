import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

import dface
from dface.errors import InputError
from dface.method.blocks import as_canvases
from tests.helpers import SMALL


@parametrize_with_checks([dface.WPCA(), dface.RICA(n_dimensions=1)])
def test_scikit_learns_conventions(estimator, check):
    check(estimator)


@given(st.integers(12, 60), st.sampled_from([12, 200, 9000]), st.integers(1, 8))
def test_wpca_is_scikit_learns_whitened_pca(n_samples, n_features, n_components):
    rng = np.random.default_rng(n_samples)
    samples = (rng.standard_normal((n_samples + 5, 12)) * 0.8 ** np.arange(12)) @ rng.standard_normal(
        (12, n_features)
    ) + 50
    ours, theirs = (
        dface.WPCA(n_components).fit(samples[5:]),
        PCA(n_components, whiten=True, svd_solver="full").fit(samples[5:]),
    )
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_, rtol=1e-3)
    np.testing.assert_allclose(np.abs(ours.transform(samples)), np.abs(theirs.transform(samples)), atol=1e-2)


def test_components_that_would_whiten_noise_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="only 3 ways"):
        dface.WPCA(5).fit(rng.standard_normal((30, 3)) @ rng.standard_normal((3, 40)))


def test_rica_unmixes_sources():
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(10_000, 4))
    found = dface.RICA(8, n_dimensions=4).fit_transform(sources @ rng.standard_normal((4, 9)))
    assert np.abs(np.corrcoef(sources.T, found.T)[:4, 4:]).max(axis=1).min() > 0.98


def test_face_descriptor_clones_pickles_and_takes_settings_as_parameters(synthetic):
    estimator = clone(dface.FaceDescriptor(**SMALL).set_params(components=6, n_jobs=1)).fit(synthetic.images)
    descriptors = estimator.transform(synthetic.images[:3])
    assert descriptors.shape == (3, 6)
    assert estimator.transform(synthetic.images[:0]).shape == (0, 6)
    restored = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(restored.transform(as_canvases(synthetic.images[:3])), descriptors)


@pytest.mark.parametrize("faces", [np.zeros((20, 64, 64), np.uint8), np.zeros((20, 250, 250))])
def test_face_descriptor_refuses_what_is_not_aligned_grey(faces):
    with pytest.raises(InputError, match="faces must be"):
        dface.FaceDescriptor().fit(faces)
