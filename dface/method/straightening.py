"""Pose correction without landmarks or labels: a smooth warp of each face towards the gallery's common shape.

Faces are warped at random, and a linear regression learns to tell the warp from the edges in the result. Shown a
face as it is, the regression tells how far that lies from the usual. Undoing this leaves a sharper gallery, from
which the next round learns a finer correction.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
lazy import cv2  # slow to import, and most recipes do without

from dface.arrays import Array, Floats, Pixels, spans
from dface.recipe import CANVAS

MAX_FACES = 4000  # that it is learnt from
_JOLTS = 6 * 0.8 ** np.arange(6)  # pixels: the spread of each round's random warps
_TRIALS_A_FACE = 16  # at most, where faces are few
_RIDGE = 0.9  # of the cues' mean variance
_BATCH = 16

_SEEN = slice(25, 173, 2), slice(23, 123, 2)  # the pixels whose edges are the cues
_CELL = 4  # of those pixels, along a side
_ANGLES = np.linspace(0, 2 * np.pi, 8, endpoint=False)
_DIRECTIONS = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)].astype(np.float32)
_PLACES = np.indices(CANVAS, np.float32)[::-1]  # each pixel's (x, y)


def _bumps(length: int, count: int) -> Floats:
    """How much each pixel along an axis follows each of a few knots."""
    bumps = np.exp(-(((np.arange(length)[:, None] - np.linspace(20, length - 21, count)) / 32) ** 2) / 2)
    return np.asarray(bumps / np.linalg.norm(bumps, axis=1, keepdims=True), np.float32)


_KNOTS = 5, 4  # a warp is an (x, y) move of each
_N_MOVES = 2 * _KNOTS[0] * _KNOTS[1]
_ROWS, _COLUMNS = map(_bumps, CANVAS, _KNOTS, strict=True)


def learn_straightening(canvases: Pixels, seed: int) -> Floats:
    """The (round, cue, move) weights that `straighten` takes. The last cue is the constant 1."""
    rng, moves, rounds = np.random.default_rng([seed, 0, 2]), np.zeros((len(canvases), _N_MOVES), np.float32), []
    blurred, faces = _blur(canvases), np.arange(min(MAX_FACES, _TRIALS_A_FACE * len(canvases))) % len(canvases)
    for jolt in _JOLTS.tolist():
        # Each face is jolted both ways, so that its looks say nothing of the jolt.
        jolts = jolt * rng.standard_normal((len(faces), _N_MOVES), np.float32)
        cues = np.vstack([_cues([blurred[face] for face in faces], moves[faces] + way * jolts) for way in (1, -1)])
        cues -= cues.mean(axis=0)
        scatter = cues.T @ cues
        scatter[np.diag_indices_from(scatter)] += _RIDGE * scatter.diagonal().mean() + 1e-6
        weights = -np.linalg.solve(scatter, cues.T @ np.vstack([jolts, -jolts]))
        corrections = _cues(blurred, moves) @ weights
        rounds.append(np.vstack([weights, -corrections.mean(axis=0)]))  # the gallery as a whole stays put
        moves += corrections + rounds[-1][-1]
    return np.array(rounds, np.float32)


def straighten(canvases: Pixels, straightening: Floats) -> Pixels:
    blurred, moves = _blur(canvases), np.zeros((len(canvases), _N_MOVES), np.float32)
    for weights in straightening:
        # Each product is of one face. BLAS rounds by the size of a batch, and whole grey levels would amplify that.
        moves += np.vecmat(_cues(blurred, moves), weights[:-1]) + weights[-1]
    return _by_batch(list(canvases), moves, partial(_warp, where=np.s_[:, :], interpolation=cv2.INTER_CUBIC))


def _blur(canvases: Pixels) -> list[Pixels]:
    return [np.asarray(cv2.GaussianBlur(canvas, (0, 0), 1), np.uint8) for canvas in canvases]


def _by_batch(images: list[Pixels], moves: Floats, work: Callable[[list[Pixels], Floats], Array]) -> Array:
    """A few faces at a time, which stay in the processor's cache."""
    batches = spans(max(len(images), 1), _BATCH)
    return np.concatenate([work(images[batch], moves[batch]) for batch in batches])


def _warp(images: list[Pixels], moves: Floats, where: tuple[slice, ...], interpolation: int) -> Pixels:
    sources = _PLACES[:, *where] + _ROWS[where[0]] @ moves.reshape(-1, 2, *_KNOTS) @ _COLUMNS[where[1]].T
    warped = np.empty((len(images), *sources.shape[2:]), np.uint8)
    for image, (x, y), target in zip(images, sources, warped, strict=True):
        cv2.remap(image, x, y, interpolation, target, cv2.BORDER_REFLECT_101)
    return warped


def _cues(blurred: list[Pixels], moves: Floats) -> Floats:
    """The (face, cue) strengths of the edges in each direction, in each cell of the warped faces."""

    def edges(images: list[Pixels], some_moves: Floats) -> Floats:
        faces = _warp(images, some_moves, _SEEN, cv2.INTER_LINEAR).astype(np.float32)
        slopes = np.stack([faces[:, 1:-1, 2:] - faces[:, 1:-1, :-2], faces[:, 2:, 1:-1] - faces[:, :-2, 1:-1]])
        slopes /= np.sqrt(np.sqrt(slopes[0] ** 2 + slopes[1] ** 2) + 1)
        _, n_faces, height, width = slopes.shape
        along = np.maximum(_DIRECTIONS @ slopes.reshape(2, n_faces, height * width).swapaxes(0, 1), 0)
        down, across = (
            np.eye(size // _CELL, dtype=np.float32).repeat(_CELL, 0) / _CELL for size in (height, width)
        )
        cells = down.T @ (along.reshape(n_faces, len(_DIRECTIONS), height, width) @ across)
        cells /= np.linalg.norm(cells, axis=1, keepdims=True) + 0.5
        return np.asarray(cells.reshape(n_faces, math.prod(cells.shape[1:])))

    return _by_batch(blurred, moves, edges)
