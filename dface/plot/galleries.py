"""Figures of faces: a sample, the hits of a search, and a map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.patches import Rectangle
from sklearn.manifold import TSNE

from dface.arrays import Pixels
from dface.errors import InputError
from dface.method import blocks
from dface.plot.drawing import (
    MARK,
    Stored,
    as_dataset,
    axes,
    caption,
    left_eye_block,
    named_rows,
    sample_rows,
    sheet,
)
from dface.recipe import CANVAS, Recipe
from dface.stores.lookup import find_rows
from dface.stores.origins import find_faces
from dface.stores.store import Store

_COLOURS = colormaps["tab20"]([*range(0, 14, 2), 16, 18, *range(1, 14, 2), 17, 19])  # without its greys


def faces(
    gallery: Stored,
    names: Sequence[str] | int = 12,
    *,
    grid: bool | Recipe = True,
    captions: bool = True,
    columns: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Faces of a faces store, by name or so many at random, as aligned, with the outlines of the blocks.

    These are the paper's, unless ``grid`` is a recipe.
    """
    gallery, names = as_dataset(gallery, "faces"), [names] if isinstance(names, str) else names
    rows = sample_rows(gallery["status"].values, names) if isinstance(names, int) else named_rows(gallery, names)
    ax, corners = sheet(ax, gallery["pixels"][rows].values / 255, columns, (6, 24 if captions else 6), 1.4)
    recipe = grid if isinstance(grid, Recipe) else Recipe()
    size, eye = (recipe.block_width, recipe.block_height), left_eye_block(recipe)
    for (x, y), name in zip(corners, gallery["name"][rows].values, strict=True):
        for block, (top, left) in enumerate(blocks.grid(recipe) if grid else []):
            # The blocks overlap, so one stands out to show their size.
            line: dict[str, Any] = {"lw": 1.1} if block == eye else {"lw": 0.4, "alpha": 0.45}
            ax.add_patch(Rectangle((x + left, y + top), *size, fill=False, color=MARK, **line))
        if captions:
            caption(ax, x + CANVAS[1] / 2, y + CANVAS[0], name)
    return ax


def hits(found: xr.Dataset, *, queries: int = 8, top: int = 8, ax: Axes | None = None) -> Axes:
    """What `dface.search` has found, a row for each of the first queries: the query, and then its matches."""
    found = found.isel(query=slice(queries), rank=slice(top))
    tiles, names = (
        hit_pictures(found),
        np.c_[found["query"].values.astype(str).astype(object), found["name"].values],
    )
    shades = np.where(tiles.any(axis=(2, 3), keepdims=True), tiles / 255, np.nan).reshape(-1, *CANVAS)
    ax, corners = sheet(ax, shades, tiles.shape[1], (8, 44), 1.35)
    scores = np.c_[np.full(len(names), np.nan), found["score"].values]
    for (x, y), name, score in zip(corners, names.ravel(), scores.ravel(), strict=True):
        caption(ax, x + CANVAS[1] / 2, y + CANVAS[0], name, "" if np.isnan(score) else f"{score:.2f}")
    for x, y in corners[:: tiles.shape[1]]:
        ax.add_patch(Rectangle((x, y), *CANVAS[::-1], fill=False, color=MARK, lw=2, clip_on=False))
    return ax


def hit_pictures(found: xr.Dataset) -> Pixels:
    """(query, 1 + rank, row, column) canvases, each query's own first. They are black where there is none."""
    gallery = find_faces(Store.open(found.attrs["descriptors"], "descriptors"))
    own = dict(zip(found["picture"].values, found["pixels"].values, strict=True)) if "pixels" in found else {}
    labels = found["query"].values.tolist()
    names = np.c_[[label if isinstance(label, str) and label not in own else "" for label in labels], found["name"]]
    by_name = find_rows(gallery, [name for name in names.ravel() if name])
    rows = np.array([by_name.get(name, -1) for name in names.ravel()]).reshape(names.shape)
    tiles = np.zeros((*rows.shape, *CANVAS), np.uint8)
    tiles[rows >= 0] = gallery.read_rows("pixels", rows[rows >= 0])
    for place, label in enumerate(labels):
        tiles[place, 0] = own.get(label, tiles[place, 0])
    return tiles


def gallery_map(
    descriptors: Stored,
    gallery: Stored | None = None,
    *,
    colour: str = "subject",
    most: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """At most so many faces, placed by t-SNE so that similar ones lie together.

    The commonest values of the coordinate ``colour`` have colours. With the faces store ``gallery``, faces are
    drawn where there is room.
    """
    descriptors = as_dataset(descriptors, "descriptors")
    some = descriptors.isel(face=np.sort(sample_rows(descriptors["status"].values, most)))
    if (count := some.sizes["face"]) < 4:
        raise InputError(f"a map needs at least 4 faces, and there are {count}")
    points = TSNE(perplexity=min(15, (count - 1) / 3), metric="cosine", random_state=0).fit_transform(
        some["descriptor"].values
    )
    points = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    labels = pd.Series(some[colour].values.tolist())
    commonest = labels[labels.ne("")].value_counts().loc[lambda counts: counts > 1].index[: len(_COLOURS)]
    places = commonest.get_indexer(pd.Index(labels))
    ax = axes(ax, 6, 6)
    ax.scatter(
        points[:, 0],
        points[:, 1],
        s=14,
        c=np.where(places[:, None] < 0, (0.7, 0.7, 0.7, 1), _COLOURS[places]),
        lw=0,
    )
    if gallery is not None:
        gallery, shown = as_dataset(gallery, "faces"), [0]
        for place, point in enumerate(points):
            shown += [place] if np.abs(points[shown] - point).max(axis=1).min() > 0.11 else []
        pictures = gallery["pixels"][
            named_rows(gallery, some["name"].values[shown].tolist()), 15:-15, 22:-22
        ].values
        for point, picture in zip(points[shown], pictures, strict=True):
            thumbnail = OffsetImage(np.dstack([picture] * 3), zoom=0.17)
            ax.add_artist(AnnotationBbox(thumbnail, point, (17, 0), boxcoords="offset points", frameon=False))
    ax.set(xticks=[], yticks=[], xlim=(-0.05, 1.1), ylim=(-0.06, 1.06))
    return ax
