"""Where the blocks lie on a face."""

from collections.abc import Iterator

import numpy as np

from dface.arrays import Floats, Pixels
from dface.errors import InputError
from dface.method import pyramid
from dface.method.lighting import tan_triggs
from dface.recipe import CANVAS, CANVAS_CORNER, LFW_FRAME, WINDOW, Recipe

BLOCK = (30, 27)
_OVERLAP = (10, 9)


def _starts(axis: int) -> range:
    margin = (CANVAS[axis] - WINDOW[axis]) // 2
    return range(margin, margin + WINDOW[axis] - BLOCK[axis] + 1, BLOCK[axis] - _OVERLAP[axis])


# The (row, column) on the canvas of each block's first pixel, row by row.
GRID = [(row, column) for row in _starts(0) for column in _starts(1)]
MIRRORED_BLOCKS = [GRID.index((row, CANVAS[1] - BLOCK[1] - column)) for row, column in GRID]


def count_blocks(recipe: Recipe) -> int:
    return len(GRID) if recipe.blocks == "grid" else len(pyramid.SCALES) * count_landmarks(recipe)


def count_landmarks(recipe: Recipe) -> int:
    return 0 if recipe.blocks == "grid" else len(recipe.landmarks or pyramid.PLACED_LANDMARKS)


def region_shape(recipe: Recipe) -> tuple[int, int]:
    """The size of a block with the margin that its patches reach into."""
    height, width = BLOCK if recipe.blocks == "grid" else pyramid.BLOCK
    return height + 2 * _margin(recipe), width + 2 * _margin(recipe)


def _margin(recipe: Recipe) -> int:
    return recipe.patch_size // 2 if recipe.border == "around" else 0


def cut_regions(
    canvases: Pixels, recipe: Recipe, n_views: int = 1, landmarks: Floats | None = None
) -> Iterator[Pixels]:
    """Each block's (face × view, row, column) regions of (face, row, column) canvases. View 1 is mirrored.

    ``landmarks`` are the (face, landmark, 2) canvas positions (x, y) of any that the recipe names.
    """
    if recipe.lighting == "tan-triggs":
        canvases = np.array([tan_triggs(canvas) for canvas in canvases], np.uint8).reshape(canvases.shape)
    height, width = region_shape(recipe)
    if recipe.blocks == "landmarks":
        if recipe.landmarks and landmarks is None:
            raise InputError(f"the recipe needs the landmarks {', '.join(recipe.landmarks)}")
        yield from pyramid.cut_around(canvases, landmarks, height)
        return
    views = np.stack([canvases, canvases[:, :, ::-1]][:n_views], axis=1).reshape(-1, *CANVAS)
    for top, left in np.array(GRID) - _margin(recipe):
        yield views[:, top : top + height, left : left + width]


def as_canvases(faces: object) -> Pixels:
    """Canvases from an array of aligned faces: canvases already, LFW frames or bare windows."""
    images = np.asarray(faces)
    if images.dtype != np.uint8:
        raise InputError(f"faces must be grey levels of type uint8, not {images.dtype}")
    if images.shape[1:] == CANVAS:
        return images
    if images.shape[1:] == LFW_FRAME:
        top, left = CANVAS_CORNER
        return images[:, top : top + CANVAS[0], left : left + CANVAS[1]]
    if images.shape[1:] == WINDOW:
        margins = [((outer - inner) // 2,) * 2 for outer, inner in zip(CANVAS, WINDOW, strict=True)]
        return np.pad(images, [(0, 0), *margins], mode="reflect")
    raise InputError(
        f"faces must be (face, row, column), each an LFW frame {LFW_FRAME}, a canvas {CANVAS} or a window "
        f"{WINDOW}, not {images.shape}: dface.images.align.align puts any image on the canvas"
    )
