"""Where the blocks lie on a face."""

import numpy as np

from dface.arrays import Pixels
from dface.errors import InputError
from dface.recipe import CANVAS, CANVAS_CORNER, LFW_FRAME, WINDOW, Recipe

BLOCK = (30, 27)
_OVERLAP = (10, 9)


def _starts(axis: int) -> range:
    margin = (CANVAS[axis] - WINDOW[axis]) // 2
    return range(margin, margin + WINDOW[axis] - BLOCK[axis] + 1, BLOCK[axis] - _OVERLAP[axis])


# The (row, column) on the canvas of each block's first pixel, row by row.
CORNERS = [(row, column) for row in _starts(0) for column in _starts(1)]
N_BLOCKS = len(CORNERS)


def region_shape(recipe: Recipe) -> tuple[int, int]:
    """The size of a block with the margin that its patches reach into."""
    return BLOCK[0] + recipe.patch_size - 1, BLOCK[1] + recipe.patch_size - 1


def cut_regions(canvases: Pixels, block: int, recipe: Recipe) -> Pixels:
    """One block, with its margin, of each (face, row, column) canvas."""
    top, left = (start - recipe.patch_size // 2 for start in CORNERS[block])
    height, width = region_shape(recipe)
    return canvases[:, top : top + height, left : left + width]


def with_mirrors(canvases: Pixels, n_views: int) -> Pixels:
    """Each canvas followed, if there are two views, by its mirror image: (face × view, row, column)."""
    return np.stack([canvases, canvases[:, :, ::-1]][:n_views], axis=1).reshape(-1, *CANVAS)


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
