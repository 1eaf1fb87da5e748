"""The paper's method and its LBP baselines, as a user would build them from other libraries."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import faiss
import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits
lazy from skimage.feature import local_binary_pattern

from dface.arrays import Floats, Pixels
from dface.method import pyramid
from dface.method.blocks import cut_regions, grid
from dface.method.subspace import reduce_filters
from dface.recipe import LBP_CELLS, LBP_CODES, Recipe
lazy from dface.method.encoder import Encoder  # it would load Numba, at the peer's cost

_VARIABLES = ("filters", "codebook", "mean", "projection")


class FaissPipeline:
    """Batched float32 throughout, and given dface's own shortcut: the search is in 16 dimensions, not 32."""

    def __init__(self, recipe: Recipe, all_filters: Floats, codebooks: Floats) -> None:
        self.recipe, self.coding, self.blocks = recipe, recipe.word_coding, []
        for filters, codebook in zip(all_filters, codebooks, strict=True):
            basis, reduced = reduce_filters(filters, self.recipe)
            index, words = faiss.IndexFlatL2(len(reduced)), (codebook @ basis).astype(np.float32)
            index.add(words)
            smoothing = self._smoothing(index, words) if self.coding.kind == "fasa" else None
            self.blocks.append((reduced.reshape(len(reduced), -1).T.astype(np.float32), index, smoothing))

    def histograms(self, canvases: Pixels) -> Iterator[Floats]:
        recipe, size, is_soft = self.recipe, self.recipe.patch_size, self.coding.kind == "soft"
        for (weights, index, smoothing), regions in zip(self.blocks, cut_regions(canvases, recipe, 2), strict=True):
            patches = sliding_window_view(regions.astype(np.float32), (size, size), (1, 2)).reshape(-1, size**2)
            features = (patches - patches[:, size**2 // 2, None]) @ weights
            features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-15)
            squares, words = index.search(features, recipe.neighbors if is_soft else 1)
            bins = words.reshape(len(regions), -1) + recipe.words * np.arange(len(regions))[:, None]
            shares = self._shares(squares).ravel() if is_soft else None
            pooled = np.bincount(bins.ravel(), shares, len(regions) * recipe.words).astype(np.float32)
            pooled = pooled.reshape(len(regions), -1)
            yield (pooled if smoothing is None else pooled @ smoothing).reshape(len(canvases), 2, -1)

    def _shares(self, squares: Floats) -> Floats:
        shares = np.exp(-self.coding.beta * np.sqrt(np.maximum(squares, 0)))
        return shares / shares.sum(axis=1, keepdims=True)

    def _smoothing(self, index: faiss.Index, words: Floats) -> scipy.sparse.csr_array:
        squares, nearest = index.search(words, self.coding.neighbors)
        starts = np.arange(len(words) + 1) * self.coding.neighbors
        return scipy.sparse.csr_array((self._shares(squares).ravel(), nearest.ravel(), starts))


class PatternPipeline:
    """scikit-image's uniform patterns, found once for each view and scale, and counted by NumPy."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    def histograms(self, canvases: Pixels) -> Iterator[Floats]:
        side = LBP_CELLS[self.recipe.blocks]
        for codes in self._on_grid(canvases) if self.recipe.blocks == "grid" else self._on_landmarks(canvases):
            views, rows, columns = np.indices(codes.shape, sparse=True)
            cells = (views * side + rows * side // rows.size) * side + columns * side // columns.size
            counts = np.bincount((cells * LBP_CODES + codes).ravel(), minlength=len(codes) * self.recipe.words)
            yield counts.astype(np.float32).reshape(len(canvases), self.recipe.n_views, -1)

    def _codes(self, images: list[Pixels]) -> Pixels:
        radius = self.recipe.patch_size // 2
        return np.array([local_binary_pattern(image, 8, radius, "nri_uniform") for image in images], np.uint8)

    def _on_grid(self, canvases: Pixels) -> Iterator[Pixels]:
        recipe, corners = self.recipe, np.array(grid(self.recipe))
        top, left = corners[0] - recipe.margin
        faces = canvases[:, top:-top, left:-left]
        codes = self._codes([view for face in faces for view in (face, face[:, ::-1])[: recipe.n_views]])
        for row, column in corners - (top, left):
            yield codes[:, row : row + recipe.block_height, column : column + recipe.block_width]

    def _on_landmarks(self, canvases: Pixels) -> Iterator[Pixels]:
        side = pyramid.BLOCK[0]
        for scale in pyramid.SCALES:
            codes = self._codes([cv2.resize(canvas, None, fx=scale, fy=scale) for canvas in canvases])
            codes = np.pad(codes, [(0, 0), *[(side // 2, side // 2)] * 2], "reflect")
            for column, row in (pyramid.PLACED_LANDMARKS * scale).astype(int):
                yield codes[:, row : row + side, column : column + side]


def save(encoder: Encoder, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "recipe.json").write_text(encoder.recipe.model_dump_json())
    for name in _VARIABLES:
        np.save(folder / name, getattr(encoder, name))


def describe(folder: Path, canvases: Pixels) -> Floats:
    """By a model that `save` wrote. Each core takes a batch, since faiss's threads would hinder NumPy's."""
    recipe = Recipe.model_validate_json((folder / "recipe.json").read_text())
    filters, codebook, means, projection = (np.load(folder / f"{name}.npy", "r") for name in _VARIABLES)
    pipeline = PatternPipeline(recipe) if recipe.filters == "lbp" else FaissPipeline(recipe, filters, codebook)

    def project(batch: Pixels) -> Floats:
        faiss.omp_set_num_threads(1)
        views = 0
        for histograms, mean, matrix in zip(pipeline.histograms(batch), means, projection, strict=True):
            shares = histograms.reshape(-1, recipe.words) / (histograms[0, 0].sum() * len(means))
            views = views + (np.sqrt(shares) - mean) @ matrix
        return views

    batches = np.array_split(canvases, min(len(canvases), os.cpu_count()))
    with threadpool_limits(1), ThreadPoolExecutor(len(batches)) as pool:
        views = np.concatenate(list(pool.map(project, batches)))
    views /= np.linalg.norm(views, axis=1, keepdims=True)
    return views.reshape(len(canvases), recipe.n_views, -1).mean(axis=1)


def rica_objective(flat: Floats, samples: Floats, reconstruction: float) -> tuple[float, Floats]:
    """In plain NumPy and float32, with dface's shortcut for the reconstruction term."""
    weights = flat.reshape(-1, samples.shape[1])
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    basis = weights / lengths
    responses, error = samples @ basis.T.astype(np.float32), basis.T @ basis - np.eye(samples.shape[1])
    cost = np.log(np.cosh(responses)).sum(dtype=float) / len(samples) + reconstruction * (error**2).sum()
    gradient = np.tanh(responses).T @ samples / len(samples) + 4 * reconstruction * basis @ error
    return cost, ((gradient - basis * (gradient * basis).sum(axis=1, keepdims=True)) / lengths).ravel()


def solve_rica(samples: Floats, start: Floats, reconstruction: float) -> Floats:
    left, _, right = np.linalg.svd(start, full_matrices=False)
    given = samples.astype(np.float32), reconstruction
    options = {"maxiter": 1000, "ftol": 1e-7}
    flat = scipy.optimize.minimize(
        rica_objective, (left @ right).ravel(), given, "L-BFGS-B", True, options=options
    ).x
    return flat.reshape(start.shape)


def learn_codebook(features: Floats, n_words: int) -> Floats:
    kmeans = faiss.Kmeans(features.shape[1], n_words, min_points_per_centroid=1)
    kmeans.train(features)
    return kmeans.centroids
