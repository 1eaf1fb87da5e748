import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from dface.errors import InputError
from dface.method import lanczos, wpca


@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([1, 2, 31, 2048, 4099]), st.integers(0, 99))
def test_products_in_integers_are_those_of_floats(n_rows, n_columns, width, seed):
    rng = np.random.default_rng(seed)
    left, right = (rng.standard_normal((n, width)) * 10 ** rng.uniform(-6, 6, (n, 1)) for n in (n_rows, n_columns))
    left[0], right[-1] = np.eye(1, width), 3  # the greatest number, and the greatest sum
    for other, keep in [(right, np.asarray), (left, np.tril)]:
        lengths = np.outer(*(np.linalg.norm(side, axis=1) for side in (left, other)))
        found = wpca.sum_products(lengths.shape, [left, left], None if other is left else [right, right])
        np.testing.assert_allclose(keep(found / lengths), keep(2 * left @ other.T / lengths), atol=3e-4)


def test_a_row_that_is_not_finite_spoils_only_its_own_products():
    rows = np.array([[1, 2], [np.nan, 0], [0, 0]], np.float32)
    np.testing.assert_allclose(wpca.sum_products((3, 3), [rows], [rows.copy()]), rows @ rows.T, rtol=1e-4)


def test_the_gram_matrix_is_the_same_in_tiles(monkeypatch):
    samples = np.random.default_rng(0).random((25, 40), np.float32)
    monkeypatch.setattr(wpca, "_TILE", 8)
    gram = wpca.gram_matrix(25, lambda rows: np.split(samples[rows], 2, axis=1), 2)
    np.testing.assert_allclose(np.tril(gram), np.tril(samples @ samples.T), rtol=1e-4)


@pytest.mark.parametrize(
    "spectrum",
    [1 / np.arange(1, 1201), np.r_[np.linspace(9, 1, 30), np.zeros(1170)], np.linspace(1, 0.9, 1200)],
    ids=["falling", "of low rank", "flat"],
)
def test_lanczos_finds_planted_eigenvectors(spectrum):
    planted = np.linalg.qr(np.random.default_rng(0).standard_normal((1200, 1200))).Q
    matrix = (planted * spectrum) @ planted.T
    values, vectors = lanczos.eigenvectors(np.tril(matrix).astype(np.float32), 40)
    np.testing.assert_allclose(values, spectrum[:40], atol=1e-5 * spectrum[0])
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(40), atol=1e-4)
    assert np.linalg.norm(vectors @ matrix - values[:, None] * vectors, axis=1).max() < 2e-4 * spectrum[0]


@pytest.mark.parametrize("share", [0.01, 0.4, 0.95])
@pytest.mark.parametrize("shape", [(80, 200), (200, 80), (1200, 1300), (1300, 1200)], ids=str)
def test_a_block_is_whitened_to_a_share_of_its_variance_as_by_scikit_learn(shape, share):
    spreads = np.arange(1, shape[1] + 1) ** -0.4
    samples = np.random.default_rng(0).standard_normal(shape) * spreads + 0.2
    spectrum = wpca.decompose_block(features := samples.astype(np.float32), share)
    reference = PCA(share, whiten=True, svd_solver="full").fit(samples)
    np.testing.assert_allclose(spectrum.variances, reference.explained_variance_, rtol=1e-3)
    np.testing.assert_allclose(spectrum.shares_before[1:], reference.explained_variance_ratio_.cumsum()[:-1], 1e-3)
    mean, projection = wpca.learn_projection(features, spectrum.mixtures)
    ours, theirs = (features - mean) @ projection, reference.transform(samples)
    np.testing.assert_allclose(ours, spectrum.training, atol=1e-2)
    # Components of nearly one variance may mix, so the dot products are compared.
    assert np.linalg.norm(ours @ ours.T - theirs @ theirs.T) < 0.02 * np.linalg.norm(theirs @ theirs.T)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)], ids=str)
def test_no_share_of_a_blocks_variance_takes_in_rounding(shape):
    rng = np.random.default_rng(0)
    features = rng.random((shape[0], 3), np.float32) @ rng.random((3, shape[1]), np.float32)
    assert len(wpca.decompose_block(features, 1 - 1e-12).variances) == 3
    with pytest.raises(InputError, match="only 0 ways"):
        wpca.decompose_block(np.full(shape, 0.3, np.float32), 0.4)
