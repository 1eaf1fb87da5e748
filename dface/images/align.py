"""Placing a face on the canvas. Positions are (x, y) in pixels, with (0, 0) the first pixel's centre."""

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from dface.arrays import Floats, Pixels
from dface.errors import ImageError, SettingError
from dface.recipe import CANVAS, CANVAS_CORNER, CANVAS_EYES, LFW_FRAME, WINDOW

ALIGNMENTS = ("lfw", "crop", "eyes")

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
            return _place_eyes(image, _checked_eyes(image, eyes))
    raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(ALIGNMENTS)}")


def _cut_frame(image: Pixels) -> tuple[Pixels, Floats]:
    if image.shape != LFW_FRAME:
        raise ImageError(
            f"{_size(image.shape)} pixels, not LFW's {_size(LFW_FRAME)}: "
            "use --align crop for face crops, or --align eyes with a manifest"
        )
    top, left = CANVAS_CORNER
    return image[top : top + CANVAS[0], left : left + CANVAS[1]].copy(), _shift(-left, -top)[:2]


def _stretch_crop(image: Pixels) -> tuple[Pixels, Floats]:
    if min(image.shape) < _MIN_CROP_SIDE:
        raise ImageError(f"{_size(image.shape)} pixels is too small: a side needs {_MIN_CROP_SIDE}")
    window, to_window = _resize(image, *WINDOW)
    top, left = (CANVAS[0] - WINDOW[0]) // 2, (CANVAS[1] - WINDOW[1]) // 2
    return np.pad(window, [(top, top), (left, left)], mode="reflect"), (_shift(left, top) @ to_window)[:2]


def _place_eyes(image: Pixels, eyes: Floats) -> tuple[Pixels, Floats]:
    # On points as complex numbers, a similarity is z → turn × z + offset.
    (left, right), (canvas_left, canvas_right) = eyes @ (1, 1j), np.array(CANVAS_EYES) @ (1, 1j)
    turn = (canvas_right - canvas_left) / (right - left)
    offset = canvas_left - turn * left
    transform = np.array([[turn.real, -turn.imag, offset.real], [turn.imag, turn.real, offset.imag]])

    warp = transform
    if abs(turn) < 1:
        # A warp samples without averaging, so the shrinking is done before it.
        image, to_smaller = _resize(image, *(max(1, round(side * abs(turn))) for side in image.shape))
        warp = transform @ np.linalg.inv(to_smaller)
    # OpenCV 5's cubic warp stops reflecting some way outside the image.
    canvas = cv2.warpAffine(image, warp, CANVAS[::-1], flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT_101)
    return np.asarray(canvas, dtype=np.uint8), transform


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


def _resize(image: Pixels, rows: int, columns: int) -> tuple[Pixels, Floats]:
    """Return the resized image and the (3, 3) map to it."""
    # Pillow widens its filter on whichever axis shrinks. OpenCV averages only when both do.
    resized = Image.fromarray(image).resize((columns, rows), Image.Resampling.BICUBIC)
    scale = np.diag([columns / image.shape[1], rows / image.shape[0], 1])
    return np.asarray(resized), _shift(-0.5, -0.5) @ scale @ _shift(0.5, 0.5)


def _shift(x: float, y: float) -> Floats:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], dtype=float)


def _size(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}×{shape[0]}"
