"""A faces store and a model to a descriptors store, a chunk of faces a task. Rows that are right are kept."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dface.arrays import Flags, Floats, Integers
from dface.errors import StoreError
from dface.method import calibration
from dface.method.encoder import flip_free
from dface.pipeline.encoders import forget_encoder, load_encoder
from dface.pipeline.landmarks import read_landmarks, with_landmarks
from dface.pipeline.pixels import read_canvases
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.status import OK
from dface.stores.lock import locked
from dface.stores.removed import were_removed
from dface.stores.rows import Rows, lost_rows, read_column, row_keys
from dface.stores.store import Store, fingerprint
from dface.stores.writer import Writer, delete, refuse_others
from dface.tables.places import public

# The most that a kill can lose: some four to seven seconds of the paper's recipe.
_MAX_CHUNK_VIEW_WORDS = 128 * 2 * 4096
MAX_CHUNK_SIZE = 256
_CALIBRATION_NUMBERS = 2**26  # of the descriptors that it holds


def encode_faces(
    faces: Store,
    model: Store,
    descriptors: Store,
    workers: Workers,
    *,
    raw: bool = False,
    bits: int = 32,
    replace: bool = False,
) -> None:
    """With ``replace``, descriptors from another model make way. Otherwise they are refused."""
    recipe, source = model.recipe, faces.attrs
    job = _Job(faces, model, model.attrs["fingerprint"], descriptors, raw)
    with_landmarks(recipe, faces, is_fixed=True)
    with locked(descriptors) as lease:
        made_from, attrs = (
            {"model": job.model_print, "raw": raw, "bits": bits},
            refuse_others(descriptors, "descriptors"),
        )
        if replace and attrs and attrs["made_from"] != made_from:
            delete(descriptors)
        writer = Writer(descriptors, "descriptors", made_from, recipe.model_dump())
        if writer.is_complete and descriptors.attrs["faces_fingerprint"] == source["fingerprint"]:
            return
        workers.check_sight([lease.path, f"{faces}/zarr.json", f"{model}/zarr.json"])
        rows = Rows(writer, workers.call_all)
        rows.erase(_lost_rows(faces, descriptors))
        status, reason, digests = (faces.read(name) for name in ("status", "reason", "digest"))
        keys, is_usable = _keys(faces, recipe, digests, reason.astype(object)), status == OK
        is_stale = keys != rows.keys(len(keys))

        _declare(writer, faces, model, raw, bits)
        writer.note(
            gallery=source["gallery"],
            alignment=source["recipe"],
            faces=public(faces.path),
            model=public(model.path),
        )
        rows.prepare({name: faces.read(name) for name in source["coordinates"].split()}, is_stale)
        parts = rows.by_chunk("descriptor", np.flatnonzero(is_stale))

        def save(results: dict[int, None]) -> None:
            written = np.concatenate([parts[place] for place in results])
            rows.record(written, keys[written], {})

        try:
            tasks = [Task(partial(job.encode, part, digests[part], is_usable[part]), len(part)) for part in parts]
            workers.each("encode", tasks, "faces", save)
        finally:
            forget_encoder()
        rows.conclude(status, reason)
        _calibrate(writer, digests, is_usable)
        writer.seal(
            faces_fingerprint=source["fingerprint"], fingerprint=fingerprint(made_from, source["fingerprint"])
        )


def _lost_rows(faces: Store, descriptors: Store) -> Flags:
    names = read_column(faces, "name")
    is_lost = lost_rows(read_column(descriptors, "name"), names)
    if is_lost.any() and descriptors.attrs["gallery"] != faces.attrs["gallery"]:
        raise StoreError(f"{descriptors} was made from other faces: choose another output, or delete it")
    is_removed = were_removed(descriptors, names, read_column(faces, "subject"))
    if is_removed is not None and is_removed.any():
        raise StoreError(f"{names[is_removed][0]} was removed from {descriptors}: remove it from {faces} too")
    return is_lost


def _keys(faces: Store, recipe: Recipe, digests: Integers, reasons: object) -> Integers:
    landmarks = read_landmarks(faces, np.arange(len(digests)), recipe)
    positions = pd.DataFrame(None if landmarks is None else landmarks.reshape(len(digests), -1))
    return row_keys(pd.DataFrame({"digest": digests, "reason": reasons}).join(positions))


def _calibrate(writer: Writer, digests: Integers, is_usable: Flags) -> None:
    """Estimate the false-match rates, and again when the gallery's size has changed by a tenth."""
    store, usable = writer.store, np.flatnonzero(is_usable)
    if abs(len(usable) - store.attrs.get("calibrated_on", 0)) >= len(usable) / 10:
        most = min(calibration.MAX_FACES, _CALIBRATION_NUMBERS // store.array("descriptor").shape[1])
        # In the order of their hashes, faces are a random sample that no name or file order decides.
        sample = usable[np.unique(digests[usable], return_index=True)[1][:most]]
        is_self_trained = store.recipe.is_self_trained
        rates = (
            calibration.calibrate(store.read_rows("descriptor", sample), is_self_trained) if len(sample) else None
        )
        writer.note(calibration=rates, calibrated_on=len(usable))


def _declare(writer: Writer, faces: Store, model: Store, raw: bool, bits: int) -> None:
    (n_blocks, *bins, n_components), recipe = model.array("projection").shape, model.recipe
    n_cuts, n_bins = recipe.n_cuts, recipe.histogram_size
    size = min(faces.rows_per_file("pixels"), MAX_CHUNK_SIZE, _MAX_CHUNK_VIEW_WORDS // (n_cuts * n_bins))
    writer.begin()
    writer.declare("descriptor", (0, n_components or n_blocks * n_bins), [size], packed=bits == 8)
    if raw:
        size = writer.store.rows_per_file("descriptor")
        writer.declare("histogram", (0, n_cuts, n_blocks, *bins), [size, n_cuts, 1])


@dataclass(frozen=True)
class _Job:
    faces: Store
    model: Store
    model_print: str
    descriptors: Store
    raw: bool

    def encode(self, rows: Integers, digests: Integers, is_usable: Flags) -> None:
        encoder = load_encoder(self.model, self.model_print)
        canvases = read_canvases(self.faces, rows[is_usable], digests[is_usable])
        landmarks = read_landmarks(self.faces, rows[is_usable], encoder.recipe)

        def write(name: str, values: Floats, *where: slice) -> None:
            if not is_usable.all():
                usable, values = values, np.full((len(rows), *values.shape[1:]), np.nan, np.float32)
                values[is_usable] = usable
            self.descriptors.write_rows(name, rows, values, *where)

        def histograms() -> Iterator[Floats]:
            for block, values in enumerate(encoder.histograms(canvases, landmarks)):
                if self.raw:
                    write("histogram", values[:, :, None], slice(None), slice(block, block + 1))
                yield values

        write("descriptor", flip_free(encoder.project(histograms())))
