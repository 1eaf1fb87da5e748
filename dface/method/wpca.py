"""Whitening PCA through the Gram matrix, which is small where descriptors are long, and a sum over blocks."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from dface.arrays import Floats, spans
from dface.errors import InputError
from dface.kernels.products import add_products
from dface.method.lanczos import eigenvectors, eigenvectors_holding

_NOISE = 1e-6  # of a float32 Gram matrix, beside its largest entry or eigenvalue
_TILE = 2048


class Spectrum(NamedTuple):
    """The leading principal components, each as a mixture of the training samples."""

    variances: Floats  # (component,)
    mixtures: Floats  # (sample, component); each column sums to zero
    offsets: Floats  # (sample,): each sample's dot product with the mean
    shares_before: Floats  # (component,): the share of the variance that the earlier components hold
    levels: Floats  # (component,): the variances, over their mean among all the components that the samples have

    @property
    def training(self) -> Floats:
        """The (sample, component) whitened components of the training samples."""
        return self.mixtures * (self.variances * (len(self.mixtures) - 1))


def gram_matrix(n_samples: int, blocks_of: Callable[[slice], Iterable[Floats]], n_threads: int | None) -> Floats:
    """The lower triangle of the dot products of samples, any run of which comes as (sample, feature) blocks."""
    gram = np.zeros((n_samples, n_samples), np.float32)
    tiles = spans(n_samples, _TILE)

    def fill(rows: slice, columns: slice) -> None:
        others = None if rows == columns else blocks_of(columns)
        gram[rows, columns] = sum_products(gram[rows, columns].shape, blocks_of(rows), others)

    with ThreadPoolExecutor(n_threads) as pool:
        jobs = [
            pool.submit(fill, rows, columns) for place, rows in enumerate(tiles) for columns in tiles[: place + 1]
        ]
    for job in jobs:
        job.result()
    return gram


def sum_products(shape: tuple[int, ...], left: Iterable[Floats], right: Iterable[Floats] | None) -> Floats:
    """The sum over blocks of ``left @ right.T``. Without ``right``, the lower triangle of ``left @ left.T``."""
    sums, others = np.zeros(shape, np.float32), None if right is None else iter(right)
    for block in left:
        add_products(block, block if others is None else next(others), sums)
    return sums


def decompose(gram: Floats, n_components: int, least: int | None = None) -> Spectrum:
    """From the lower triangle of the (sample, sample) dot products, which it destroys.

    With ``least``, so many components will do where the samples have no more.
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
    values, vectors = eigenvectors(gram, n_components)
    rank = _require_rank(values, largest, n_samples, least or n_components)
    return _spectrum(values[:rank], vectors[:rank], scatter, offsets)


def decompose_block(features: Floats, share: float) -> Spectrum:
    """The fewest components of (sample, feature) rows that hold a share of their variance."""
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred, is_tall = features - mean, len(features) > len(mean)
    # Both products have the same eigenvalues, and the smaller is far quicker to solve.
    products = centred.T @ centred if is_tall else centred @ centred.T
    scatter = products.trace(dtype=np.float64)
    values, vectors = eigenvectors_holding(products, share * scatter)
    rank = _require_rank(values, float(np.vecdot(features, features).max()), len(features), 1)
    values, vectors = values[:rank], vectors[:rank]
    return _spectrum(values, to_unit(vectors @ centred.T) if is_tall else vectors, scatter, features @ mean)


def _require_rank(values: Floats, largest_product: float, n_samples: int, least: int) -> int:
    """How many of the eigenvalues are more than rounding."""
    rank = int(np.count_nonzero(values > _NOISE * max(values[0], largest_product * np.sqrt(n_samples))))
    if rank < least:
        raise InputError(f"the faces differ in only {rank} ways, too few for {least} components")
    return rank


def _spectrum(values: Floats, vectors: Floats, scatter: float, offsets: Floats) -> Spectrum:
    """From the centred Gram matrix's (component, sample) eigenvectors, which it destroys, and its trace."""
    freedom = vectors.shape[1] - 1
    vectors -= vectors.mean(axis=1, keepdims=True, dtype=np.float64)
    signs = np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])
    vectors *= (signs * freedom**0.5 / values)[:, None]
    shares_before = (np.cumsum(values, dtype=np.float64) - values) / scatter
    levels = values * np.float32(freedom / scatter)
    return Spectrum(values / freedom, vectors.T, offsets.astype(np.float32), shares_before, levels)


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
    values, vectors = eigenvectors(gram, len(gram))
    return vectors.T * np.sqrt(np.maximum(values, 0))


def to_unit(vectors: Floats) -> Floats:
    """Vectors along the last axis at unit length. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32(1e-30))
