"""Where the blocks lie on a face."""

from collections.abc import Iterator

import numpy as np

from dface.arrays import Array, Floats, Pixels
from dface.errors import InputError
from dface.method import pyramid
from dface.method.lighting import tan_triggs
from dface.method.straightening import straighten
from dface.recipe import CANVAS, CANVAS_CORNER, LFW_FRAME, WINDOW, Recipe


def grid(recipe: Recipe) -> list[tuple[int, int]]:
    """The (row, column) on the canvas of each block's first pixel, row by row.

    A symmetric recipe has only the left half. It sees the right half in the mirror image.
    """
    rows = _starts(CANVAS[0], recipe.window_height, recipe.block_height, recipe.grid_rows)
    columns = _starts(CANVAS[1], recipe.window_width, recipe.block_width, recipe.grid_columns)
    return [(row, column) for row in rows for column in columns[: _count_columns(recipe)]]


def _count_columns(recipe: Recipe) -> int:
    return (recipe.grid_columns + 1) // 2 if recipe.symmetric else recipe.grid_columns


def _starts(canvas: int, window: int, block: int, count: int) -> list[int]:
    offsets = np.linspace(0, window - block, count).tolist() if count > 1 else [(window - block) / 2]
    return [(canvas - window) // 2 + round(offset) for offset in offsets]


def count_blocks(recipe: Recipe) -> int:
    """Each place on the face is a block for each size of patch: all places for the first size, then the next."""
    if recipe.blocks == "grid":
        return recipe.grid_rows * _count_columns(recipe) * len(recipe.sizes)
    return len(pyramid.SCALES) * count_landmarks(recipe) * len(recipe.sizes)


def count_landmarks(recipe: Recipe) -> int:
    return 0 if recipe.blocks == "grid" else len(recipe.landmarks or pyramid.PLACED_LANDMARKS)


def region_shape(recipe: Recipe) -> tuple[int, int]:
    """The size of a block with the margin that its patches reach into."""
    height, width = (recipe.block_height, recipe.block_width) if recipe.blocks == "grid" else pyramid.BLOCK
    return height + 2 * recipe.margin, width + 2 * recipe.margin


def trim(squares: Array, recipe: Recipe, block: int) -> Array:
    """A view of regions, patches or filters without the rim that only larger patches than the block's reach."""
    rim = (recipe.patch_size - recipe.sizes[block * len(recipe.sizes) // count_blocks(recipe)]) // 2
    return squares[:, rim:-rim, rim:-rim] if rim else squares


def cut_regions(
    canvases: Pixels,
    recipe: Recipe,
    n_views: int = 1,
    landmarks: Floats | None = None,
    straightening: Floats | None = None,
) -> Iterator[Pixels]:
    """Each block's (face × cut, row, column) regions of (face, row, column) canvases.

    A face's cuts are itself and, with a ``straightening``, itself straightened. For a second view or a symmetric
    recipe, their mirror images follow. ``landmarks`` are the (face, landmark, 2) canvas positions (x, y) of any
    that the recipe names.
    """
    cuts = [canvases] if straightening is None else [canvases, straighten(canvases, straightening)]
    if recipe.lighting == "tan-triggs":
        cuts = [np.array([tan_triggs(canvas) for canvas in cut], np.uint8).reshape(cut.shape) for cut in cuts]
    height, width = region_shape(recipe)
    if recipe.blocks == "landmarks":
        if recipe.landmarks and landmarks is None:
            raise InputError(f"the recipe needs the landmarks {', '.join(recipe.landmarks)}")
        for _ in recipe.sizes:
            yield from pyramid.cut_around(cuts[0], landmarks, height)
        return
    cuts += [cut[:, :, ::-1] for cut in cuts if recipe.symmetric or n_views > 1]
    faces = np.stack(cuts, axis=1).reshape(-1, *CANVAS)
    for top, left in np.array(grid(recipe) * len(recipe.sizes)) - recipe.margin:
        yield faces[:, top : top + height, left : left + width]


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
