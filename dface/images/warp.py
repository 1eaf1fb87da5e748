"""Resampling without aliasing. Positions are (x, y) in pixels, with (0, 0) the first pixel's centre."""

import cv2
import numpy as np
from PIL import Image

from dface.arrays import Floats, Pixels

_REACH = 6  # pixels of the result, which cover both filters


def fit_similarity(points: Floats, targets: Floats, weights: Floats | None = None) -> Floats:
    """Return the (2, 3) turn, scale and shift that take (point, 2) points nearest to their targets."""
    # On points as complex numbers, a similarity is z → turn × z + offset.
    source, target = points @ (1, 1j), targets @ (1, 1j)
    source_mean, target_mean = np.average(source, weights=weights), np.average(target, weights=weights)
    source, target = source - source_mean, target - target_mean
    turn = np.average(target * source.conj(), weights=weights) / np.average(abs(source) ** 2, weights=weights)
    offset = target_mean - turn * source_mean
    return np.array([[turn.real, -turn.imag, offset.real], [turn.imag, turn.real, offset.imag]])


def move(points: Floats, transform: Floats) -> Floats:
    """Return where a (2, 3) transform takes (..., 2) points."""
    return np.asarray(points @ transform[:2, :2].T + transform[:2, 2])


def invert(transform: Floats) -> Floats:
    return np.asarray(cv2.invertAffineTransform(transform[:2]), dtype=float)


def scale_of(similarity: Floats) -> float:
    return float(np.hypot(*similarity[0, :2]))


def warp(
    image: Pixels,
    similarity: Floats,
    shape: tuple[int, int],
    interpolation: int = cv2.INTER_LANCZOS4,  # OpenCV 5's cubic warp stops reflecting some way outside the image
    border: int = cv2.BORDER_REFLECT_101,
) -> Pixels:
    """Return the (rows, columns) that a similarity makes of a grey or colour image."""
    if (scale := scale_of(similarity)) < 1:
        # A warp samples without averaging, so the part that it reads is shrunk before it.
        corners = move(np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * shape[::-1], invert(similarity))
        size, reach = np.array(image.shape[1::-1]), _REACH / scale
        low, high = corners.min(axis=0) - reach, corners.max(axis=0) + reach
        left, top = np.clip(np.minimum(low, 2 * size - high), 0, size - 1).astype(int)  # reflection reads inwards
        right, bottom = np.clip(np.maximum(high, -low), (left + 1, top + 1), size).astype(int)
        image, to_part = image[top:bottom, left:right], shift(-left, -top)
        while scale < 0.5:  # many times as fast as the last step's filter
            image, to_part, scale = (
                np.asarray(cv2.pyrDown(image), np.uint8),
                np.diag([0.5, 0.5, 1]) @ to_part,
                2 * scale,
            )
        image, to_smaller = resize(image, *(max(1, round(side * scale)) for side in image.shape[:2]))
        similarity = similarity @ np.linalg.inv(to_smaller @ to_part)
    return np.asarray(
        cv2.warpAffine(image, similarity, shape[::-1], flags=interpolation, borderMode=border), np.uint8
    )


def resize(image: Pixels, rows: int, columns: int) -> tuple[Pixels, Floats]:
    """Return the resized image and the (3, 3) map to it."""
    # Pillow widens its filter on whichever axis shrinks. OpenCV averages only when both do.
    resized = Image.fromarray(image).resize((columns, rows), Image.Resampling.BICUBIC)
    return np.asarray(resized), scaling(columns / image.shape[1], rows / image.shape[0])


def scaling(x: float, y: float) -> Floats:
    """Return the (3, 3) map from an image to one whose sides are so many times as long."""
    return shift(-0.5, -0.5) @ np.diag([x, y, 1]) @ shift(0.5, 0.5)


def shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=float)
