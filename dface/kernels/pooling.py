"""Soft assignments, summed into histograms."""

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels import simd
from dface.kernels.compiling import kernel
from dface.kernels.elementary import exp
from dface.kernels.layout import aligned_zeros, round_up
from dface.kernels.nearest import Neighbors
from dface.kernels.simd import LANES, load, load_some, splat, store


def soft_weights(neighbors: Neighbors, k: int, beta: float) -> Floats:
    """Equation 3: ``exp(−β·d)`` of each feature's first k neighbors, scaled to sum to 1. It is (feature, k)."""
    if not 1 <= k <= neighbors.distances.shape[1]:
        raise ValueError(f"{k} neighbors were not searched for")
    weights = aligned_zeros((len(neighbors.distances), round_up(k, LANES)), np.float32)
    _weigh(neighbors.distances, k, beta, weights)
    return weights[:, :k]


@kernel
def _weigh(distances: Floats, k: int, beta: float, weights: Floats) -> None:
    width = weights.shape[1]
    for feature in range(len(distances)):
        sums = splat(np.float32(0), LANES)
        for rank in range(0, k, LANES):
            some = load_some(distances, feature * distances.shape[1] + rank, k - rank)
            # Measured from the nearest word, the weights can't all underflow.
            farther = simd.maximum(some - distances[feature, 0], 0.0)
            weight = simd.keep_first(exp(farther * -beta), k - rank)
            store(weights, feature * width + rank, weight)
            sums = sums + weight
        share = np.float32(1) / simd.total(sums)
        for position in range(feature * width, (feature + 1) * width, LANES):
            store(weights, position, load(weights, position, LANES) * share)


@kernel
def sum_pool(words: Integers, weights: Floats, histograms: Floats) -> None:
    """Add (feature, k) weights to the bins of their words. Each (region, word) row takes an equal run."""
    per_region = len(weights) // len(histograms)
    for region in range(len(histograms)):
        bins = histograms[region]
        for feature in range(region * per_region, (region + 1) * per_region):
            for rank in range(weights.shape[1]):
                bins[np.uint32(words[np.uint64(feature), rank])] += weights[np.uint64(feature), rank]


@kernel
def smooth(histograms: Floats, words: Integers, weights: Floats, counts: Floats) -> None:
    """Hand each of the (region, word) bins to that word's (word, k) neighbors, by their weights."""
    for bins in histograms:
        for word in range(len(bins)):
            counts[word], bins[word] = bins[word], 0
        for word, count in enumerate(counts):
            if count:
                for rank in range(weights.shape[1]):
                    bins[np.uint32(words[word, rank])] += count * weights[word, rank]
