"""Joint Bayesian (Chen et al., 2012): a similarity learnt from labelled descriptors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from dface.arrays import Floats
from dface.errors import InputError, SettingError


def class_covariances(descriptors: Floats, subjects: ArrayLike) -> tuple[Floats, Floats]:
    """LDA's between-class and within-class covariances.

    The within-class scatter is divided by its degrees of freedom, so that subjects with one face, who
    can't show any, do not dilute it.

    Parameters
    ----------
    descriptors : (face, component)
    subjects : (face,)

    Returns
    -------
    between, within : (component, component)
    """
    _, labels, sizes = np.unique(np.asarray(subjects), return_inverse=True, return_counts=True)
    n_faces, n_subjects = len(labels), len(sizes)
    if not 1 < n_subjects < n_faces:
        raise InputError(
            "Joint Bayesian needs at least two subjects, and two faces of one of them, "
            f"but has {n_faces} sample(s) of {n_subjects} class(es)"
        )
    sums = np.zeros((n_subjects, descriptors.shape[1]))
    np.add.at(sums, labels, descriptors)
    own_mean = (sums / sizes[:, None])[labels]
    identity, variation = own_mean - descriptors.mean(axis=0), descriptors - own_mean
    return identity.T @ identity / n_faces, variation.T @ variation / (n_faces - n_subjects)


class JointBayesian(BaseEstimator):  # type: ignore[misc]
    """The log-likelihood ratio that two faces are of one person rather than two.

    A descriptor is taken as the sum of two Gaussians: an identity, which a person's faces share, and a
    variation, which they do not. Their covariances are LDA's between-class and within-class ones.

    Parameters
    ----------
    ridge
        Added to the within-class variance in every direction, as a fraction of the descriptors' mean
        variance. Without it, a direction in which no one's training faces differ would weigh infinitely.

    Attributes
    ----------
    mean_ : (component,)
    between_, within_ : (component, component)
        The two covariances, the ridge included.
    axes_ : (component, component)
        Columns along which the variation has unit variance, and neither Gaussian has correlations.
    identity_variances_ : (component,)
        The identity's variance along each axis.
    """

    def __init__(self, ridge: float = 1e-3) -> None:
        self.ridge = ridge

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the two covariances.

        Parameters
        ----------
        X : (face, component)
        y : (face,)
            The subjects.
        """
        if not 0 < self.ridge < np.inf:
            raise SettingError(f"ridge must be above 0, not {self.ridge}")
        descriptors, subjects = validate_data(self, X, y, dtype=np.float64)
        self.mean_ = descriptors.mean(axis=0)
        self.between_, within = class_covariances(descriptors, subjects)
        if not np.ptp(descriptors, axis=0).any():
            raise InputError("Joint Bayesian can learn nothing from descriptors that are all the same")
        self.within_ = within + self.ridge * descriptors.var(axis=0).mean() * np.eye(len(within))
        variances, self.axes_ = eigh(self.between_, self.within_)
        self.identity_variances_ = np.maximum(variances, 0)
        return self

    def similarity(self, A: ArrayLike, B: ArrayLike) -> Floats:
        """The log-likelihood ratio of each face of A with each of B, averaged over all pairs of their views.

        Parameters
        ----------
        A, B : (face, component) or (face, view, component)

        Returns
        -------
        (face of A, face of B)
        """
        left, _ = self._factors(A)
        _, right = self._factors(B)
        return left @ right.T

    def factors(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Two rows for each face, such that `left_of_A @ right_of_B.T` is `similarity(A, B)`.

        Parameters
        ----------
        X : (face, component) or (face, view, component)

        Returns
        -------
        left, right : (face, component + 2), float32
        """
        left, right = self._factors(X)
        return left.astype(np.float32), right.astype(np.float32)

    def _factors(self, X: ArrayLike) -> tuple[Floats, Floats]:
        # Along an axis where the identity's variance is v, coordinates p and q add to the ratio
        #     v / (1 + 2v) × (pq − v / (1 + v) × (p² + q²) / 2) + log(1 + v) − log(1 + 2v) / 2.
        # No term is more than linear in what either face brings, so its views can be averaged beforehand.
        coordinates = self._coordinates(X)
        variance = self.identity_variances_
        weight = variance / (1 + 2 * variance)
        constant = np.sum(np.log1p(variance) - np.log1p(2 * variance) / 2)
        shared = coordinates.mean(axis=1) * np.sqrt(weight)
        own = (constant - np.mean(coordinates**2, axis=1) @ (weight * variance / (1 + variance))) / 2
        ones = np.ones(len(own))
        return np.column_stack([shared, own, ones]), np.column_stack([shared, ones, own])

    def _coordinates(self, X: ArrayLike) -> Floats:
        """The descriptors along the axes, as (face, view, axis)."""
        check_is_fitted(self, "axes_")
        faces, n_components = np.asarray(X), len(self.mean_)
        if faces.ndim not in (2, 3) or faces.shape[-1] != n_components:
            raise InputError(f"descriptors must be (face, [view,] {n_components}), not {faces.shape}")
        views = faces[:, None] if faces.ndim == 2 else faces
        coordinates: Floats = np.tensordot(views - self.mean_, self.axes_, axes=1)
        return coordinates

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
