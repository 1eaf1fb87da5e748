"""Figures of what a model has learnt, and of how it sees two faces."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from dface.arrays import Floats
from dface.errors import InputError
from dface.method.blocks import grid
from dface.method.encoder import Encoder
from dface.plot.drawing import Stored, as_dataset, caption, left_eye_block, named_rows, sheet
from dface.recipe import CANVAS, Recipe, validate
from dface.status import OK


def filters(model: Stored, block: int | None = None, *, ax: Axes | None = None) -> Axes:
    """One block's filters: by default, those at the left eye."""
    block, own = _block(model, block)
    learnt = own["filters"].values
    learnt = learnt[learnt.any(axis=(1, 2))]  # without those that stand for a position
    ax, _ = sheet(ax, _shades(learnt), max(8, int(np.sqrt(len(learnt)))), (1, 1), 0.6)
    ax.set_title(f"the filters of block {block}")
    return ax


def words(model: Stored, block: int | None = None, *, most: int = 72, ax: Axes | None = None) -> Axes:
    """One block's commonest words, each as the simplest patch whose feature it is."""
    block, own = _block(model, block)
    is_counted = own["mean"].ndim == 1  # residuals don't say how common a word is
    order = np.argsort(-own["mean"].values) if is_counted else np.arange(own.sizes["word"])
    learnt, codebook = own["filters"].values, own["codebook"].values[order[:most]]
    patches = codebook @ np.linalg.pinv(learnt.reshape(len(learnt), -1), rtol=1e-4).T
    ax, _ = sheet(ax, _shades(patches.reshape(-1, *learnt.shape[1:])), 12, (1, 1), 0.4)
    ax.set_title(f"the {len(codebook)} {'commonest' if is_counted else 'first'} words of block {block}")
    return ax


def likeness(model: Stored, gallery: Stored, a: str, b: str, *, ax: Axes | None = None) -> Axes:
    """Two faces of a faces store, with each block's part of their score. The parts add up to the score."""
    model, gallery = as_dataset(model, "model"), as_dataset(gallery, "faces")
    recipe, pair = validate(model.attrs["recipe"]), gallery.isel(face=named_rows(gallery, [a, b]))
    if recipe.blocks != "grid" or (pair["status"].values != OK).any():
        raise InputError("this figure needs a model with blocks=grid, and two faces that have not failed")
    encoder = Encoder.load(recipe, lambda name: model[name].values)
    canvases = pair["pixels"].values
    shares = encoder.score_by_block(canvases)
    heat = _spread(shares, recipe)
    ax, corners = sheet(ax, canvases / 255, 2, (6, 14), 2.6)
    limits, norm = ax.axis(), CenteredNorm(halfrange=np.nanmax(np.abs(heat)))
    for (x, y), name in zip(corners, (a, b), strict=True):
        extent = (x, x + CANVAS[1], y + CANVAS[0], y)
        overlay = ax.imshow(heat, "RdBu", norm, alpha=0.55, extent=extent)
        caption(ax, x + CANVAS[1] / 2, y + CANVAS[0], name)
    ax.axis(limits)
    ax.set_title(f"score {shares.sum():.2f}")
    ax.figure.colorbar(overlay, ax=ax, shrink=0.7, label="a block's part of the score")
    return ax


def _spread(shares: Floats, recipe: Recipe) -> Floats:
    """For each pixel, the mean part of the blocks that cover it. A mirrored block counts where it came from."""
    places = grid(recipe)
    shares = shares.reshape(-1, len(places), recipe.n_views).sum(axis=0)  # over the sizes of patch
    shares = shares.repeat(2, axis=1) / 2 if recipe.symmetric else shares
    heat, cover = np.zeros((2, *CANVAS))
    for (top, left), own in zip(places, shares, strict=True):
        for share, way in zip(own, (1, -1), strict=False):
            area = np.s_[top : top + recipe.block_height, left : left + recipe.block_width]
            heat[:, ::way][area] += share * recipe.n_views
            cover[:, ::way][area] += 1
    return np.asarray(heat / np.where(cover, cover, np.nan))


def _block(model: Stored, block: int | None) -> tuple[int, xr.Dataset]:
    model = as_dataset(model, "model")
    block = left_eye_block(validate(model.attrs["recipe"])) if block is None else block
    if not model.sizes["filter"]:
        raise InputError("this model counts binary patterns, and has learnt no filters or words")
    if not 0 <= block < model.sizes["block"]:
        raise InputError(f"this model's blocks are numbered from 0 to {model.sizes['block'] - 1}, not {block}")
    return block, model.isel(block=block)


def _shades(patches: Floats) -> Floats:
    """Zero is mid-grey, and each patch has its full contrast."""
    return np.asarray(0.5 + 0.5 * patches / np.maximum(np.abs(patches).max(axis=(1, 2), keepdims=True), 1e-30))
