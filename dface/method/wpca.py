"""Whitening PCA through the Gram matrix, which is small where descriptors are long, and a sum over blocks."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from dface.arrays import Floats
from dface.errors import InputError
from dface.kernels.eigen import leading_eigenvectors

_NOISE = 1e-6  # of a float32 Gram matrix, beside its largest entry or eigenvalue


class Spectrum(NamedTuple):
    """The leading principal components, each as a mixture of the training samples."""

    variances: Floats  # (component,)
    mixtures: Floats  # (sample, component); each column sums to zero
    offsets: Floats  # (sample,): each sample's dot product with the mean
    shares_before: Floats  # (component,): the share of the variance that the earlier components hold


def gram_matrix(blocks: Iterable[Floats]) -> Floats:
    """The dot products of samples whose features come as (sample, feature) blocks."""
    return sum_products((block, block) for block in blocks)


def sum_products(pairs: Iterable[tuple[Floats, Floats]]) -> Floats:
    """The sum of ``rows @ columns.T``. NumPy halves the work where both are the same array."""
    return reduce(iadd, (rows @ columns.T for rows, columns in pairs))


def decompose(gram: Floats, keep: int | float) -> Spectrum:
    """From the lower triangle of the (sample, sample) dot products, which it destroys.

    ``keep`` is a number of components or, as a float, the least share of the variance that they must hold.
    """
    n_samples, largest = len(gram), float(gram.diagonal().max())
    for row in range(n_samples):
        gram[row, row + 1 :] = 0
    sums = gram.sum(axis=0, dtype=np.float64) + gram.sum(axis=1, dtype=np.float64) - gram.diagonal()
    offsets = sums / n_samples
    # Centring the samples takes a term off each row, and the same off each column.
    term = (offsets - offsets.mean() / 2).astype(np.float32)
    gram -= term
    gram -= term[:, None]
    scatter = gram.trace(dtype=np.float64)
    values, vectors = leading_eigenvectors(gram, n_samples - 1 if isinstance(keep, float) else keep)
    shares_before = (np.cumsum(values, dtype=np.float64) - values) / max(scatter, 1e-30)
    n_components = max(int(np.searchsorted(shares_before, keep)), 1) if isinstance(keep, float) else keep
    values, vectors = values[:n_components], vectors[:n_components]
    rank = np.count_nonzero(values > _NOISE * max(values[0], largest * np.sqrt(n_samples)))
    if rank < n_components:
        raise InputError(f"the faces differ in only {rank} ways, too few for {n_components} components")
    vectors -= vectors.mean(axis=1, keepdims=True, dtype=np.float64)
    signs = np.sign(vectors[np.arange(n_components), np.abs(vectors).argmax(axis=1)])
    vectors *= (signs * (n_samples - 1) ** 0.5 / values)[:, None]
    return Spectrum(values / (n_samples - 1), vectors.T, offsets.astype(np.float32), shares_before[:n_components])


def learn_projection(features: Floats, mixtures: Floats) -> tuple[Floats, Floats]:
    """The mean and the (feature, component) projection for some columns of the training samples."""
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    return mean, (features - mean).T @ mixtures


def project_products(products: Floats, spectrum: Spectrum) -> Floats:
    """The components of new samples, from their (new, sample) dot products with the training samples."""
    centred = products - spectrum.offsets
    centred -= centred.mean(axis=1, keepdims=True)
    return centred @ spectrum.mixtures


def place_block(mixtures: Floats, counts: Sequence[int], block: int) -> Floats:
    """Block-wise WPCA as one projection: a block's own mixtures, among zeros for the other blocks' components."""
    return np.pad(mixtures, [(0, 0), (sum(counts[:block]), sum(counts[block + 1 :]))])


def factorise(gram: Floats) -> Floats:
    """Vectors that have the dot products in a Gram matrix's lower triangle, which it destroys."""
    values, vectors = leading_eigenvectors(gram, len(gram))
    return vectors.T * np.sqrt(np.maximum(values, 0))


def to_unit(vectors: Floats) -> Floats:
    """Vectors along the last axis at unit length. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-30))  # type: ignore[no-any-return]
