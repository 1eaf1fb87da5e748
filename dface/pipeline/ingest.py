"""Images to a faces store, a chunk of faces a task. Only images that are new, changed or failed are read."""

import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dface.arrays import Array, Flags, Floats, Integers
from dface.errors import ImageError, InputError, SettingError, StoreError
from dface.images.align import ALIGNMENTS, align
from dface.images.decode import read_all
from dface.images.manifest import EYE_COLUMNS
from dface.images.sources import container, refuse_unreachable
from dface.method.sampling import digest_faces
from dface.pipeline.workers import Task, Workers
from dface.recipe import CANVAS
from dface.stores.layouts import OK
from dface.stores.lock import locked
from dface.stores.removed import were_removed
from dface.stores.rows import Rows, read_column, row_keys
from dface.stores.store import Store, fingerprint
from dface.stores.writer import COLUMN_CHUNK, Writer, delete

_MAX_CHUNK_SIZE = 4096
# A small gallery needs many tasks to keep the cores busy, and a large one needs few files.
_SMALL_CHUNK, _LARGE_GALLERY, _LARGE_CHUNK = 64, 16_384, 1024
_SHARD_PART = 32  # faces: the least that a reader must decompress


def ingest_images(
    images: pd.DataFrame,
    source: str | Path,
    faces: Store,
    how: str,
    workers: Workers,
    *,
    chunk_size: int | None = None,
    prune: bool = False,
    keep_order: bool = False,
) -> None:
    """Make a faces store agree with what `list_source` has listed.

    Stored faces keep their rows and new ones follow, unless the rows must ``keep_order`` with the list.
    """
    check_ingest(images, source, how, chunk_size)
    with locked(faces) as lease:
        writer = Writer(faces, "faces", {}, {"align": how})
        workers.check_sight([lease.path, container(images["file"].iloc[images["stamp"].ne("").argmax()])])
        rows = Rows(writer, workers.call_all)
        if (is_removed := were_removed(faces, images["name"], images["subject"])) is not None:
            images = images[~is_removed]
        rows.erase(_lost_rows(images, source, faces, prune))
        stored = read_column(faces, "name").get_indexer(pd.Index(images["name"]))
        if not keep_order:
            order = np.argsort(np.where(stored < 0, len(images), stored), kind="stable")
            images, stored = images.iloc[order], stored[order]

        marks = [name[:-2] for name in images.columns if name.endswith("_x") and f"{name[:-1]}y" in images]
        positions = images[[f"{mark}_{axis}" for mark in marks for axis in "xy"]]
        keys, old_keys = (
            row_keys(positions.assign(name=images["name"], stamp=images["stamp"])),
            rows.keys(len(images)),
        )
        # A manifest's image that can't be found just now keeps its face.
        is_away = images["stamp"].eq("").to_numpy() & (stored == np.arange(len(images))) & (old_keys != 0)
        is_stale = (keys != old_keys) & ~is_away
        listed = images.drop(columns=["file", "stamp"])
        listing = fingerprint(list(listed), row_keys(listed))
        if writer.is_complete and not is_stale.any() and faces.attrs["listing"] == listing:
            return

        _declare(writer, marks, chunk_size or (_SMALL_CHUNK if len(images) < _LARGE_GALLERY else _LARGE_CHUNK))
        rows.prepare({str(name): values.to_numpy() for name, values in listed.items()}, is_stale)
        _read_images(rows, images, positions.to_numpy(float), np.flatnonzero(is_stale), keys, how, workers)
        if len(images) and not rows.keys(len(images)).any():
            example = f"{images['name'].iloc[0]}: {faces.read('reason', 0)}"
            if "fingerprint" not in faces.attrs:  # it never held a face, and would stand in the way
                delete(faces)
            raise InputError(f"none of the {len(images):,} images of {source} can be used. {example}")
        writer.seal(listing=listing, fingerprint=fingerprint(listing, faces.read("digest"), faces.read("key")))


def check_ingest(images: pd.DataFrame, source: str | Path, how: str, chunk_size: int | None) -> None:
    if how not in ALIGNMENTS:
        raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(ALIGNMENTS)}")
    if chunk_size is not None and not 1 <= chunk_size <= _MAX_CHUNK_SIZE:
        raise SettingError(f"the chunk size must be from 1 to {_MAX_CHUNK_SIZE}, not {chunk_size}")
    if how == "eyes" and not set(EYE_COLUMNS) <= set(images):
        raise InputError(f"to align by eyes, {source} must be a manifest with {', '.join(EYE_COLUMNS)}")


def _lost_rows(images: pd.DataFrame, source: str | Path, faces: Store, prune: bool) -> Flags:
    """The rows whose images are no longer listed, unless it looks as though the source is wrong or away."""
    names = read_column(faces, "name")
    is_unlisted = pd.Index(images["name"]).get_indexer(names) < 0
    lost = names[is_unlisted & (names != "")]
    if len(lost) and not prune:
        refuse_unreachable(source, lost.tolist())
        if 2 * len(lost) > len(names):
            raise StoreError(
                f"{len(lost):,} of the {len(names):,} faces of {faces} are not in {source}, such as {lost[0]}. "
                "Nothing was changed: choose another output, or give --prune if they are really gone"
            )
    return np.asarray(is_unlisted | names.duplicated())


def _declare(writer: Writer, marks: list[str], chunk_size: int) -> None:
    store = writer.store
    writer.begin()
    if store.attrs.get("landmark_names") != marks:
        delete(store / "key")
        delete(store / "landmarks")
    writer.note(landmark_names=marks, gallery=store.attrs.get("gallery") or uuid.uuid4().hex)
    is_sharded = chunk_size > _SMALL_CHUNK and chunk_size % _SHARD_PART == 0
    writer.declare("pixels", (0, *CANVAS), [chunk_size], compress=True, part=_SHARD_PART if is_sharded else None)
    writer.declare("digest", [0], [COLUMN_CHUNK], compress=True)
    if marks:
        writer.declare("landmarks", (0, len(marks), 2), [COLUMN_CHUNK], compress=True)


def _read_images(
    rows: Rows, images: pd.DataFrame, positions: Floats, stale: Integers, keys: Integers, how: str, workers: Workers
) -> None:
    files, points = images["file"].to_numpy(), positions.reshape(len(images), positions.shape[1] // 2, 2)
    eyes = images.reindex(columns=EYE_COLUMNS).to_numpy(float).reshape(-1, 2, 2)
    parts = rows.by_chunk("pixels", stale)
    status, reason = np.full(len(images), OK, "T"), np.full(len(images), "", "T")

    def save(results: dict[int, dict[str, Array]]) -> None:
        written = np.concatenate([parts[place] for place in results])
        names = next(iter(results.values()))
        outcomes = {name: np.concatenate([result[name] for result in results.values()]) for name in names}
        status[written], reason[written] = outcomes.pop("status"), outcomes.pop("reason")
        # A failed image gets no key, so that the next run tries it again.
        rows.record(written, keys[written] * (status[written] == OK), outcomes)

    tasks = [Task(partial(_ingest_chunk, rows.store, p, files[p], eyes[p], points[p], how), len(p)) for p in parts]
    workers.each("ingest", tasks, "faces", save)
    rows.conclude(status, reason)


def _ingest_chunk(
    faces: Store, rows: Integers, files: Array, eyes: Floats, points: Floats, how: str
) -> dict[str, Array]:
    canvases, landmarks = np.zeros((len(files), *CANVAS), np.uint8), np.full(points.shape, np.nan)
    status, reason = np.full(len(files), OK, object), np.full(len(files), "", object)
    for place, image in enumerate(read_all(list(files))):
        if isinstance(image, ImageError):
            status[place], reason[place] = "unreadable", str(image)
            continue
        try:
            canvases[place], transform = align(image, how, eyes[place])
            landmarks[place] = points[place] @ transform[:, :2].T + transform[:, 2]
        except ImageError as error:
            status[place], reason[place] = "unaligned", str(error)
    faces.write_rows("pixels", rows, canvases)
    outcomes = {"status": status, "reason": reason, "digest": digest_faces(canvases)}
    return outcomes | ({"landmarks": landmarks} if landmarks.size else {})
