"""Placing a face on the canvas. Positions are (x, y) in pixels, with (0, 0) the first pixel's centre."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dface.arrays import Floats, Pixels
from dface.errors import ImageError, SettingError
from dface.images.warp import fit_similarity, resize, shift, warp
from dface.recipe import CANVAS, CANVAS_CORNER, CANVAS_EYES, LFW_FRAME, WINDOW

_ALIGNMENTS = ("lfw", "crop", "eyes")

_MIN_CROP_SIDE = 8
_MIN_EYE_DISTANCE = 2


def align(image: Pixels, how: str, eyes: ArrayLike | None = None) -> tuple[Pixels, Floats]:
    """Place a grey image on the canvas.

    Parameters
    ----------
    image : ndarray of uint8, shape (rows, columns)
    how : {"lfw", "crop", "eyes"}
        Cut the canvas from the LFW frame, stretch the whole image over the window, or move the eyes to
        `CANVAS_EYES`. Reflection fills what the image does not cover.
    eyes : array-like, shape (2, 2)
        For "eyes": (x, y) of the eye on the image's left, then of the other.

    Returns
    -------
    canvas : ndarray of uint8, shape CANVAS
    transform : ndarray of float, shape (2, 3)
        `transform @ (x, y, 1)` is where a point of the image lies on the canvas.

    Raises
    ------
    ImageError
        If the image or its eyes do not suit the alignment.
    """
    match how:
        case "lfw":
            return _cut_frame(image)
        case "crop":
            return _stretch_crop(image)
        case "eyes":
            transform = fit_similarity(_checked_eyes(image, eyes), np.array(CANVAS_EYES))
            return warp(image, transform, CANVAS), transform
    raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(_ALIGNMENTS)}")


def _cut_frame(image: Pixels) -> tuple[Pixels, Floats]:
    if image.shape != LFW_FRAME:
        raise ImageError(
            f"{_size(image.shape)} pixels, not LFW's {_size(LFW_FRAME)}: "
            "use --align detect for photos, or --align crop for face crops"
        )
    top, left = CANVAS_CORNER
    return image[top : top + CANVAS[0], left : left + CANVAS[1]].copy(), shift(-left, -top)[:2]


def _stretch_crop(image: Pixels) -> tuple[Pixels, Floats]:
    if min(image.shape) < _MIN_CROP_SIDE:
        raise ImageError(f"{_size(image.shape)} pixels is too small: a side needs {_MIN_CROP_SIDE}")
    window, to_window = resize(image, *WINDOW)
    top, left = (CANVAS[0] - WINDOW[0]) // 2, (CANVAS[1] - WINDOW[1]) // 2
    canvas = cv2.copyMakeBorder(window, top, top, left, left, cv2.BORDER_REFLECT_101)
    return np.asarray(canvas, np.uint8), (shift(left, top) @ to_window)[:2]


def _checked_eyes(image: Pixels, eyes: ArrayLike | None) -> Floats:
    points = np.asarray(np.nan if eyes is None else eyes, dtype=float)
    if points.shape != (2, 2) or np.isnan(points).any():
        raise ImageError("the eye positions are missing")
    if (points < -0.5).any() or (points > image.shape[::-1]).any():
        raise ImageError(f"an eye lies outside the image of {_size(image.shape)} pixels")
    if np.linalg.norm(points[1] - points[0]) < _MIN_EYE_DISTANCE:
        raise ImageError(f"the eyes are less than {_MIN_EYE_DISTANCE} pixels apart")
    if points[0, 0] > points[1, 0]:
        raise ImageError("the eyes are swapped: left means the image's left, not the person's")
    return points


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}×{shape[0]}"
