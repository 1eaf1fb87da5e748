"""Histograms of the paper's recipe, against NumPy with faiss's exact search, on one core."""

from collections.abc import Iterator
from typing import Any

import faiss
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits

from benchmarks.bench import Bench, timed
from dface.arrays import Floats, Pixels
from dface.method.blocks import cut_regions
from dface.method.encoder import Encoder
from dface.method.subspace import reduce_filters

_N_FACES = 16


class FaissPipeline:
    """Batched float32 throughout, and given dface's own shortcut: the search is in 16 dimensions, not 32."""

    def __init__(self, encoder: Encoder) -> None:
        self.recipe, self.blocks = encoder.recipe, []
        for filters, codebook in zip(encoder.filters, encoder.codebook, strict=True):
            basis, reduced = reduce_filters(filters, self.recipe)
            index = faiss.IndexFlatL2(len(reduced))
            index.add((codebook @ basis).astype(np.float32))
            self.blocks.append((reduced.reshape(len(reduced), -1).T.astype(np.float32), index))

    def histograms(self, canvases: Pixels) -> Iterator[Floats]:
        recipe, size = self.recipe, self.recipe.patch_size
        for (weights, index), regions in zip(self.blocks, cut_regions(canvases, recipe, 2), strict=True):
            patches = sliding_window_view(regions.astype(np.float32), (size, size), (1, 2)).reshape(-1, size**2)
            features = (patches - patches[:, size**2 // 2, None]) @ weights
            features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-15)
            squares, words = index.search(features, recipe.neighbors)
            shares = np.exp(-recipe.beta * np.sqrt(np.maximum(squares, 0)))
            shares /= shares.sum(axis=1, keepdims=True)
            bins = words.reshape(len(regions), -1) + recipe.words * np.arange(len(regions))[:, None]
            pooled = np.bincount(bins.ravel(), shares.ravel(), len(regions) * recipe.words)
            yield pooled.reshape(len(canvases), 2, -1)


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    canvases, encoder = bench.faces.read("pixels", slice(_N_FACES)), bench.encoder
    peer = FaissPipeline(encoder)
    with threadpool_limits(1):
        ours, our_histograms = timed(lambda: list(encoder.histograms(canvases)), repeats=3)
        theirs, their_histograms = timed(lambda: list(peer.histograms(canvases)), repeats=2)
    # Rounding swaps the 40th word with the 41st now and then, which moves a fortieth of one patch.
    moved = np.abs(np.subtract(our_histograms, their_histograms)).sum() / 2 / np.sum(their_histograms)
    if moved > 1e-4:
        raise SystemExit(f"the histograms differ in {moved:.1e} of their mass")
    yield {
        "dface_ms_a_view": 500 * ours / _N_FACES,
        "faiss_ms_a_view": 500 * theirs / _N_FACES,
        "speed_ratio": theirs / ours,
        "mass_that_differs": float(moved),
    }
