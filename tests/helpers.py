"""Small recipes, and the method in plain NumPy, written from the paper and sharing no code with dface."""

import numpy as np
from scipy.spatial.distance import cdist

SMALL = {"words": 48, "patches": 1500, "neighbors": 5, "dimensions": 8}
SMALL_BEST = {"preset": "best", "words": 16, "patches": 1500, "grid_rows": 3, "grid_columns": 3, "stride": 3}
SMALL_OPTIONS = [f"--set={key}={value}" for key, value in SMALL.items()]


def snapshot(folder):
    """Every file's bytes, to show that nothing was written."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assignments(features, codebook, k, beta):
    distances = cdist(features, codebook)
    nearest = np.argsort(distances, axis=1)[:, :k]
    weights = np.exp(-beta * np.take_along_axis(distances, nearest, axis=1))
    codes = np.zeros_like(distances)
    np.put_along_axis(codes, nearest, weights / weights.sum(axis=1, keepdims=True), axis=1)
    return codes


def residual_sums(features, codebook, k, beta):
    return np.einsum("fw,fwd->wd", assignments(features, codebook, k, beta), features[:, None] - codebook)


def block_histogram(frame, block, filters, codebook, coding, k, beta):
    """Of one block of a 250×250 LFW frame."""
    top, left, half = 50 + 20 * (block // 4), 85 + 18 * (block % 4), filters.shape[-1] // 2
    centres = [(row, column) for row in range(top, top + 30) for column in range(left, left + 27)]
    patches = np.array([frame[y - half : y + half + 1, x - half : x + half + 1].ravel() for y, x in centres])
    features = (patches - patches.mean(axis=1, keepdims=True)) @ filters.reshape(len(filters), -1).T
    lengths = np.linalg.norm(features, axis=1, keepdims=True)
    features = np.divide(features, lengths, out=np.zeros_like(features), where=lengths > 0)
    if coding == "soft":
        return assignments(features, codebook, k, beta).sum(axis=0)
    hard = assignments(features, codebook, 1, 0).sum(axis=0)
    return hard if coding == "hard" else assignments(codebook, codebook, k, beta).T @ hard


def mirrored(frame):
    """About the window's middle column, 125."""
    return np.roll(frame[:, ::-1], 1, axis=1)
