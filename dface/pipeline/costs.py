"""What a stage will need, worked out before it starts."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dface.errors import DfaceError
from dface.method.blocks import count_blocks, region_shape
from dface.method.lanczos import numbers_held
from dface.method.self_training import MAX_NEIGHBORS
from dface.pipeline.encode import MAX_CHUNK_SIZE
from dface.pipeline.workers import Workers
from dface.recipe import CANVAS, Recipe
from dface.stores.store import Store

_PROCESS_BYTES = 350e6  # Python with its libraries loaded
_COMPRESSED = 0.8  # of a photo's canvas
_FLOAT = 4


class Need(NamedTuple):
    stage: str
    faces: int  # that are still to be done
    memory: float  # bytes, of a worker with one thread
    stored: float  # bytes that stay
    scratch: float = 0  # bytes that the stage gives back


def ingest_need(n_images: int, faces: Store, detects: bool) -> Need:
    """A photo is taken to hold one face."""
    pending, canvas = max(n_images - _rows_done(faces), 0), CANVAS[0] * CANVAS[1]
    memory = _PROCESS_BYTES + 4 * min(pending, 1024) * canvas
    return Need("ingest", pending, memory, _COMPRESSED * pending * canvas, detects * pending * canvas)


def fit_need(n_faces: int, recipe: Recipe, model: Store, refit: bool) -> Need:
    if model.attrs.get("complete") and not refit:
        return Need("fit", 0, 0, 0)
    n, n_blocks = min(n_faces, recipe.sample), count_blocks(recipe)
    width, patch_bytes = likely_components(n, recipe), recipe.patches * recipe.patch_size**2
    gram = _FLOAT * n * n * (recipe.reduction != "raw")
    decomposing = _FLOAT * numbers_held(n, width) if gram else 0
    memory: float = max(decomposing, 24 * patch_bytes, _FLOAT * (2 * n + 2 * width) * recipe.histogram_size)
    regions = recipe.cuts_per_view * math.prod(region_shape(recipe))
    scratch: float = n_blocks * (n * (_FLOAT * recipe.histogram_size + regions) + patch_bytes) + gram
    if recipe.is_self_trained and n_faces > n:  # a draft of the model describes the rest of the gallery
        scratch += _model_bytes(recipe, width) + _FLOAT * (n_faces - n) * width
        memory = max(memory, _model_bytes(recipe, width) + 8 * _FLOAT * min(n_faces, n + MAX_NEIGHBORS) * width)
    work = Store(f"{model}.work")
    already = work.filesystem.du(work.path) if work.exists() else 0
    return Need(
        "fit",
        n_faces if recipe.is_self_trained else n,
        _PROCESS_BYTES + memory,
        _model_bytes(recipe, width),
        max(scratch - already, 0),
    )


def encode_need(
    n_faces: int, recipe: Recipe, n_components: int, descriptors: Store, raw: bool, bits: int, anew: bool
) -> Need:
    pending = n_faces if anew else max(n_faces - _rows_done(descriptors), 0)
    histogram = _FLOAT * count_blocks(recipe) * recipe.histogram_size
    held = recipe.n_cuts * (6 * _FLOAT * recipe.histogram_size if n_components else 3 * histogram)
    memory = _PROCESS_BYTES + _model_bytes(recipe, n_components) + min(pending, MAX_CHUNK_SIZE) * held
    each = (bits // 8 * n_components or histogram) + raw * recipe.n_cuts * histogram
    return Need("encode", pending, memory if pending else 0, pending * each)


def likely_components(n_faces: int, recipe: Recipe) -> int:
    """Before the faces have been seen. Raw descriptors have none."""
    n_faces = min(n_faces, recipe.sample)
    return min(recipe.principal_range(n_faces)[1], n_faces)


def peak_storage(needs: Sequence[Need]) -> float:
    return float(max(np.cumsum([need.stored for need in needs]) + [need.scratch for need in needs]))


def refuse_unless_fits(needs: Sequence[Need], output: Store, workers: Workers) -> None:
    limit = workers.memory_limit()
    for need in needs:
        if need.memory > limit:
            raise DfaceError(
                f"{need.stage} needs about {need.memory / 1e9:.1f} GB of memory, and a worker has "
                f"{limit / 1e9:.1f} GB: give the workers more, or lower 'sample', 'components' or 'words'"
            )
    if output.is_local:  # an object store does not say how much room it has
        free = shutil.disk_usage(next(path for path in Path(output.path, "_").parents if path.exists())).free
        if peak_storage(needs) > free:
            raise DfaceError(
                f"{output} needs about {peak_storage(needs) / 1e6:,.0f} MB of space, and its disk has "
                f"{free / 1e6:,.0f} MB free"
            )


def _model_bytes(recipe: Recipe, n_components: int) -> float:
    vocabulary = recipe.n_filters * (recipe.patch_size**2 + recipe.words)
    return _FLOAT * count_blocks(recipe) * (vocabulary + recipe.histogram_size * (n_components + 1))


def _rows_done(store: Store) -> int:
    return int(np.count_nonzero(store.read("key"))) if store.attrs and store.has("key") else 0
