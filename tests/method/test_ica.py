import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.exceptions import ConvergenceWarning

from dface.errors import InputError
from dface.kernels.sparsity import tile_samples
from dface.method.ica import rica_objective, solve_ica, solve_rica, whiten


def planted(dimensions=6):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(20_000, dimensions))
    return sources, whiten(sources @ rng.standard_normal((dimensions, dimensions)) + 3, dimensions)[1]


def equation_2(weights, whitened, reconstruction):
    basis = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    responses = whitened @ basis.T
    errors = ((responses @ basis - whitened) ** 2).sum(axis=1)
    return np.mean(np.log(np.cosh(responses)).sum(axis=1) + reconstruction * errors)


def test_rica_objective_and_gradient_match_finite_differences():
    whitened = whiten(np.random.default_rng(1).laplace(size=(777, 5)), 5)[1]
    weights = np.random.default_rng(2).standard_normal((11, 5))
    cost, gradient = rica_objective(weights, tile_samples(whitened), 0.3)
    assert cost == pytest.approx(equation_2(weights, whitened, 0.3), rel=1e-6)
    differences = approx_fprime(weights.ravel(), lambda flat: equation_2(flat.reshape(11, 5), whitened, 0.3))
    np.testing.assert_allclose(gradient.ravel(), differences, atol=1e-5)


@pytest.mark.parametrize("n_filters", [None, 6, 12], ids=["ica", "complete rica", "overcomplete rica"])
def test_planted_sources_are_recovered(n_filters):
    sources, whitened = planted()
    rng = np.random.default_rng(3)
    basis = solve_rica(whitened, n_filters, 0.1, rng)[0] if n_filters else solve_ica(whitened, rng)
    correlations = np.abs(np.corrcoef(sources.T, basis @ whitened.T)[:6, 6:])
    assert correlations.max(axis=1).min() > 0.98


def test_whitening_keeps_the_strongest_directions():
    samples = np.random.default_rng(4).standard_normal((5000, 4)) * [1, 9, 0.1, 5]
    whitening, whitened = whiten(samples, 2)
    np.testing.assert_allclose(whitened.T @ whitened / 5000, np.eye(2), atol=1e-9)
    assert whitening.argmax(axis=1).tolist() == [1, 3]


def test_blank_patches_are_refused():
    with pytest.raises(InputError, match="blank"):
        whiten(np.ones((100, 9)), 4)


def test_solvers_warn_when_they_stop_early():
    _, whitened = planted()
    with pytest.warns(ConvergenceWarning, match="ICA"):
        solve_ica(whitened, np.random.default_rng(0), max_iterations=1)
    with pytest.warns(ConvergenceWarning, match="RICA"):
        solve_rica(whitened, 12, 0.1, np.random.default_rng(0), max_iterations=1)
