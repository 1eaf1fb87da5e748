"""A faces store and a model to a descriptors store, a chunk of faces a task."""

import threading
from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np

from dface.arrays import Flags, Floats
from dface.errors import StoreError
from dface.method.encoder import Encoder, flip_free
from dface.pipeline.landmarks import read_landmarks, with_landmarks
from dface.pipeline.workers import Task, Workers, length, spans
from dface.stores.layouts import OK
from dface.stores.store import Store, fingerprint
from dface.stores.writer import COLUMN_CHUNK, Writer

_LOADING = threading.Lock()


def encode_faces(faces: Store, model: Store, descriptors: Store, workers: Workers, *, raw: bool = False) -> None:
    recipe, model_print = model.recipe, model.attrs["fingerprint"]
    with_landmarks(recipe, faces, is_fixed=True)
    made_from = {"faces": faces.attrs["fingerprint"], "model": model_print, "raw": raw}
    writer = Writer(descriptors, "descriptors", made_from, recipe.model_dump())
    if writer.is_complete:
        return

    outcomes = {name: faces.read(name) for name in ("status", "reason")}
    n_faces, chunk_size = len(outcomes["status"]), faces.array("pixels").chunks[0]
    n_blocks, n_words, n_components = model.array("projection").shape
    writer.begin()
    writer.declare("descriptor", (n_faces, n_components or n_blocks * n_words), [chunk_size])
    if raw:
        writer.declare("histogram", (n_faces, recipe.n_views, n_blocks, n_words), [chunk_size, 2, 1])
    for name in outcomes:
        writer.declare(name, [n_faces], [COLUMN_CHUNK], compress=True)
    writer.put_coordinates("face", {name: faces.read(name) for name in faces.attrs["coordinates"].split()})

    is_usable = outcomes["status"] == OK
    encode_chunk = partial(_encode_chunk, faces, model, model_print, descriptors, raw)
    chunks = spans(n_faces, descriptors.array("descriptor").chunks[0])
    tasks = [Task(partial(encode_chunk, rows, is_usable[rows]), length(rows)) for rows in chunks]
    try:
        workers.run(writer, "encode", tasks, "faces")
    finally:
        _load.cache_clear()
    for name, values in outcomes.items():
        descriptors.write(name, ..., values)
    writer.seal(align=faces.attrs["recipe"]["align"], model=model.path, fingerprint=fingerprint(made_from))


def load_encoder(model: Store, model_print: str) -> Encoder:
    """A model in memory. A process keeps one, which its threads share."""
    with _LOADING:
        return _load(model, model_print)


@lru_cache(maxsize=1)
def _load(model: Store, _model_print: str) -> Encoder:
    parts = [model.read(name) for name in ("filters", "codebook", "mean", "projection")]
    if any(np.isnan(part.sum()) for part in parts):
        raise StoreError(f"{model} has lost some of its files: copy it again, or fit again")
    return Encoder(model.recipe, *parts)


def _encode_chunk(
    faces: Store, model: Store, model_print: str, descriptors: Store, raw: bool, rows: slice, is_usable: Flags
) -> None:
    encoder = load_encoder(model, model_print)

    def with_failures(values: Floats) -> Floats:
        if is_usable.all():
            return values
        full = np.full((len(is_usable), *values.shape[1:]), np.nan, np.float32)
        full[is_usable] = values
        return full

    def histograms() -> Iterator[Floats]:
        kept = descriptors.array("histogram", writable=True) if raw else None
        landmarks = read_landmarks(faces, np.r_[rows][is_usable], encoder.recipe)
        for block, values in enumerate(encoder.histograms(faces.read("pixels", rows)[is_usable], landmarks)):
            if kept is not None:
                kept[rows, :, block : block + 1] = with_failures(values)[:, :, None]
            yield values

    descriptors.write("descriptor", rows, with_failures(flip_free(encoder.project(histograms()))))
