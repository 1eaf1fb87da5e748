"""What the figures share: axes, stores, and sheets of small pictures."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
lazy from matplotlib import pyplot  # which chooses a backend, as a page has no need to

from dface.arrays import Array, Floats, Integers
from dface.errors import InputError
from dface.method.blocks import grid
from dface.recipe import CANVAS_EYES, Recipe
from dface.status import OK
from dface.stores.store import Location, Store
from dface.tables.names import NameIndex

type Stored = Location | xr.Dataset
SAME, DIFFERENT, MARK = "#0072b2", "#d55e00", "#ffd400"


def axes(ax: Axes | None, width: float = 5, height: float = 3.8) -> Axes:
    if ax is None:
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def left_eye_block(recipe: Recipe) -> int:
    centres = np.add(grid(recipe), (recipe.block_height / 2, recipe.block_width / 2))
    return int(np.linalg.norm(centres - CANVAS_EYES[0][::-1], axis=1).argmin())


def as_dataset(stored: Stored, kind: str) -> xr.Dataset:
    if not isinstance(stored, xr.Dataset):
        return Store.open(stored, kind).dataset()
    if stored.attrs.get("dface_store", kind) != kind:
        raise InputError(f"this figure needs a {kind} store, not a {stored.attrs['dface_store']} store")
    return stored


def named_rows(gallery: xr.Dataset, names: Sequence[str]) -> Integers:
    rows = NameIndex(gallery["name"].values.tolist()).rows(list(names))
    if (rows < 0).any():
        raise InputError(f"no face has the name {names[int(rows.argmin())]!r}")
    return rows


def sample_rows(status: Array, most: int) -> Integers:
    """Some usable rows, in a random order that is the same each time."""
    usable = np.flatnonzero(status == OK)
    return np.random.default_rng(0).choice(usable, min(most, len(usable)), replace=False)


def sheet(ax: Axes | None, tiles: Array, columns: int, gap: tuple[int, int], inches: float) -> tuple[Axes, Floats]:
    """Draw (tile, row, column) pictures from 0 to 1, each ``inches`` wide, and return their (x, y) corners."""
    columns, (height, width) = min(columns, len(tiles)), tiles.shape[1:]
    corners = np.stack(np.divmod(np.arange(len(tiles)), columns)[::-1], axis=1) * (width + gap[0], height + gap[1])
    picture = np.full((corners[-1, 1] + height + gap[1], columns * (width + gap[0]) - gap[0]), np.nan)
    for tile, (left, top) in zip(tiles, corners, strict=True):
        picture[top : top + height, left : left + width] = tile
    ax = axes(ax, columns * inches, columns * inches * picture.shape[0] / picture.shape[1] + 0.3)
    ax.imshow(picture, cmap="gray", vmin=0, vmax=1, interpolation_stage="rgba")
    ax.set_axis_off()
    return ax, corners - 0.5


def caption(ax: Axes, x: float, y: float, name: str, figure: str = "") -> None:
    """A name's end tells most. No `$` in it starts a formula."""
    short = name if len(name) <= 20 else f"…{name[-19:]}"
    ax.text(x, y + 3, f"{short}\n{figure}".strip(), ha="center", va="top", size=6.5, parse_math=False)
