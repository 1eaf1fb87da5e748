"""Section 3 of the paper: whitening, then a complete basis by ICA or an overcomplete one by RICA."""

import warnings

import numpy as np
import scipy  # loads its packages when they are first used
lazy from sklearn.exceptions import ConvergenceWarning  # slow to import, and seldom needed

from dface.arrays import Floats
from dface.errors import InputError
from dface.kernels.sparsity import TiledSamples, sparsity, tile_samples

MAX_ITERATIONS = 1000


def whiten(samples: Floats, dimensions: int) -> tuple[Floats, Floats]:
    """The paper's (dimension, input) V, and the (sample, dimension) samples at zero mean and unit covariance."""
    centred = samples - samples.mean(axis=0, dtype=np.float64)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(samples))
    variances, axes = variances[::-1][:dimensions], axes[:, ::-1][:, :dimensions]
    if len(variances) < dimensions or variances[-1] <= 1e-10 * variances[0]:
        raise InputError(f"the patches vary in fewer than {dimensions} ways: are the images blank?")
    # LAPACK builds differ in the signs they choose, and the solvers start from these axes.
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dimensions)])
    whitening = (axes * signs / np.sqrt(variances)).T
    return whitening, centred @ whitening.T


def solve_ica(whitened: Floats, rng: np.random.Generator, max_iterations: int = MAX_ITERATIONS) -> Floats:
    """Equation 1 by symmetric FastICA: an orthonormal (filter, dimension) U."""
    samples, dimensions = tile_samples(whitened), whitened.shape[1]
    basis = _orthonormal(rng.standard_normal((dimensions, dimensions)))
    for _ in range(max_iterations):
        _, gradient, curvature = sparsity(basis, samples)
        previous, basis = basis, _orthonormal(gradient - curvature[:, None] * basis)
        if np.abs((basis * previous).sum(axis=1)).min() > 1 - 1e-4:
            return basis
    _warn_unconverged("ICA", max_iterations)
    return basis


def rica_objective(weights: Floats, samples: TiledSamples, reconstruction: float) -> tuple[float, Floats]:
    """Equation 2, with both terms averaged over whitened samples, and its gradient.

    U is ``weights`` with rows of unit length. Were their lengths free, all but a complete set would shrink
    to nothing, whatever λ is, and RICA would be ICA.
    """
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    basis = weights / lengths
    cost, gradient, _ = sparsity(basis, samples)
    # With unit covariance, the mean of |UᵀUz − z|² is the sum of this matrix's squares.
    error = basis.T @ basis - np.eye(basis.shape[1])
    gradient = gradient + 4 * reconstruction * basis @ error
    along_sphere = gradient - basis * (gradient * basis).sum(axis=1, keepdims=True)
    return cost.sum() + reconstruction * (error**2).sum(), along_sphere / lengths


def solve_rica(
    whitened: Floats,
    n_filters: int,
    reconstruction: float,
    rng: np.random.Generator,
    max_iterations: int = MAX_ITERATIONS,
) -> tuple[Floats, int]:
    """Minimise `rica_objective` by L-BFGS: a (filter, dimension) U, and the iterations that it took."""
    samples = tile_samples(whitened)
    start = _orthonormal(rng.standard_normal((n_filters, whitened.shape[1])))

    def objective(flat: Floats) -> tuple[float, Floats]:
        cost, gradient = rica_objective(flat.reshape(start.shape), samples, reconstruction)
        return cost, gradient.ravel()

    solution = scipy.optimize.minimize(
        objective,
        start.ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_iterations, "ftol": 1e-7},
    )
    if solution.nit >= max_iterations:
        _warn_unconverged("RICA", max_iterations)
    weights = solution.x.reshape(start.shape)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True), max(solution.nit, 1)


def _orthonormal(matrix: Floats) -> Floats:
    """The nearest matrix whose singular values are all 1."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)


def _warn_unconverged(solver: str, iterations: int) -> None:
    warnings.warn(f"{solver} did not converge in {iterations} iterations", ConvergenceWarning, stacklevel=3)
