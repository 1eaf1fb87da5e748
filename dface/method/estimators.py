"""The method for arrays in memory, as scikit-learn estimators. The pipeline calls the same functions."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from dface.arrays import Floats, spans
from dface.errors import InputError, SettingError
from dface.method import wpca
from dface.method.ica import MAX_ITERATIONS, solve_rica, whiten
from dface.recipe import Recipe

_STRIP = 2048  # features that are centred at a time


class _Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    mean_: Floats
    components_: Floats

    def transform(self, X: ArrayLike) -> Floats:
        """The (sample, component) projections of (sample, feature) samples."""
        check_is_fitted(self)
        samples: Floats = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        return ((samples - self.mean_) @ self.components_.T).astype(samples.dtype, copy=False)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


class RICA(_Projection):
    """Reconstruction ICA: sparse filters, which may outnumber the dimensions.

    Parameters
    ----------
    n_components
        The number of filters. By default, twice the dimensions.
    n_dimensions
        How many principal components are whitened and kept first. By default, all.
    reconstruction
        The paper's λ.
    max_iter, random_state
        Of L-BFGS, and of its start.

    Attributes
    ----------
    components_ : (component, feature)
    mean_ : (feature,)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_dimensions: int | None = None,
        reconstruction: float = Recipe.model_fields["reconstruction"].default,
        max_iter: int = MAX_ITERATIONS,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.n_dimensions = n_dimensions
        self.reconstruction = reconstruction
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from (sample, feature) samples. ``y`` is not read."""
        samples = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        dimensions = samples.shape[1] if self.n_dimensions is None else self.n_dimensions
        n_filters = 2 * dimensions if self.n_components is None else self.n_components
        if min(dimensions, n_filters, self.reconstruction) <= 0:
            raise SettingError("n_components, n_dimensions and reconstruction must be above 0")
        whitening, whitened = whiten(samples, dimensions)
        rng = np.random.default_rng(self.random_state)
        basis, self.n_iter_ = solve_rica(whitened, n_filters, self.reconstruction, rng, self.max_iter)
        self.components_ = basis @ whitening
        self.mean_ = samples.mean(axis=0)
        return self


class WPCA(_Projection):
    """Whitening PCA in float32, quick where features outnumber samples.

    Parameters
    ----------
    n_components
        By default a tenth of the samples, and at most 900.

    Attributes
    ----------
    components_ : (component, feature)
        Scaled so that the training samples' projections have unit variance.
    explained_variance_ : (component,)
    mean_ : (feature,)
    """

    def __init__(self, n_components: int | None = None) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from (sample, feature) samples. ``y`` is not read."""
        samples = validate_data(self, X, dtype=[np.float32, np.float64], ensure_min_samples=2)
        n_samples, n_features = samples.shape
        most = min(n_samples - 1, n_features)
        count = min(Recipe().usual_components(n_samples), most) if self.n_components is None else self.n_components
        if not 1 <= count <= most:
            raise InputError(f"{n_samples} samples of {n_features} features give 1 to {most} components")
        self.mean_ = samples.mean(axis=0, dtype=np.float64).astype(samples.dtype)
        strips = spans(n_features, _STRIP)

        def centred(strip: slice, rows: slice = slice(None)) -> Floats:
            return (samples[rows, strip] - self.mean_[strip]).astype(np.float32, copy=False)  # type: ignore[no-any-return]

        gram = wpca.gram_matrix(n_samples, lambda rows: (centred(strip, rows) for strip in strips), os.cpu_count())
        spectrum = wpca.decompose(gram, int(count))
        del gram
        self.explained_variance_ = spectrum.variances
        self.components_ = np.empty((count, n_features), np.float32)
        for strip in strips:
            np.matmul(spectrum.mixtures.T, centred(strip), out=self.components_[:, strip])
        return self
