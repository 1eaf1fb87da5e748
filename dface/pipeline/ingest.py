"""Images to a faces store, a chunk of faces a task. Only images that are new, changed or failed are read."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dface.arrays import Array, Integers
from dface.errors import InputError, SettingError, StoreError
from dface.images.placing import Alignment, Placed, place_given
from dface.images.sources import container, refuse_unreachable
from dface.method.sampling import digest_faces
from dface.pipeline.alignment import require_eyes
from dface.pipeline.detect import copy_found, image_keys, list_faces
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import CANVAS
from dface.status import NO_FACE, OK
from dface.stores.lock import locked
from dface.stores.removed import were_removed
from dface.stores.rows import Rows, first_places, lost_rows, read_column, row_keys
from dface.stores.store import Store, fingerprint, selection
from dface.stores.writer import COLUMN_CHUNK, Writer, delete
from dface.tables.places import public

_MAX_CHUNK_SIZE = 4096
# A small gallery needs many tasks to keep the cores busy, and a large one needs few files.
_SMALL_CHUNK, _LARGE_GALLERY, _LARGE_CHUNK = 64, 16_384, 1024
_SHARD_PART = 32  # faces: the least that a reader must decompress
_NOT_COORDINATES = ["file", "stamp", "status", "reason"]

type Reader = Callable[[pd.DataFrame], Placed]


@dataclass(frozen=True)
class Ingest:
    """Makes a faces store agree with what `list_source` has listed.

    Stored faces keep their rows and new ones follow, unless the rows must ``keep_order`` with the list.
    """

    source: str | Path
    faces: Store
    alignment: Alignment
    workers: Workers
    chunk_size: int | None = None
    prune: bool = False
    keep_order: bool = False

    def check(self, images: pd.DataFrame) -> None:
        if self.chunk_size is not None and not 1 <= self.chunk_size <= _MAX_CHUNK_SIZE:
            raise SettingError(f"the chunk size must be from 1 to {_MAX_CHUNK_SIZE}, not {self.chunk_size}")
        require_eyes(self.alignment, images, self.source)

    def run(self, images: pd.DataFrame) -> None:
        self.check(images)
        faces, settings = self.faces, self.alignment.settings
        with locked(faces) as lease:
            writer = Writer(faces, "faces", {}, settings)
            self.workers.check_sight([lease.path, container(images["file"].iloc[images["stamp"].ne("").argmax()])])
            rows = Rows(writer, self.workers.call_all)
            self._refuse_if_away(images)
            if not self.alignment.detects:
                self._update(rows, self._without_removed(images), partial(place_given, alignment=self.alignment))
                return
            # A photo's name may have been removed as that of one of its faces, and the others stay.
            photos = self._without_removed(images, by_name=self.alignment.faces == "central")
            may_stay = not self.keep_order or read_column(faces, "name").equals(pd.Index(photos["name"]))
            work = Work(Store(f"{faces}.work"), settings, {})
            with work.session():
                found = work.writer("found")
                listed = list_faces(photos, faces if may_stay else None, found, self.alignment, self.workers)
                self._update(rows, self._without_removed(listed), partial(copy_found, found.store))

    def _without_removed(self, images: pd.DataFrame, by_name: bool = True) -> pd.DataFrame:
        is_removed = were_removed(self.faces, images["name"] if by_name else [""] * len(images), images["subject"])
        return images if is_removed is None else images[~is_removed]

    def _refuse_if_away(self, images: pd.DataFrame) -> None:
        """Images that are no longer listed lose their faces, unless the source seems to be wrong or away."""
        paths = read_column(self.faces, "path" if self.alignment.detects else "name")
        lost = paths[(first_places(paths, images["name"]) < 0) & (paths != "")]
        if len(lost) and not self.prune:
            refuse_unreachable(self.source, lost.tolist())
            if 2 * len(lost) > len(paths):
                raise StoreError(
                    f"{len(lost):,} of the {len(paths):,} faces of {self.faces} are not in {public(self.source)}, "
                    f"such as {lost[0]}. Nothing was changed: "
                    "choose another output, or give --prune if they are really gone"
                )

    def _update(self, rows: Rows, images: pd.DataFrame, read: Reader) -> None:
        faces, writer, names = self.faces, rows.writer, read_column(self.faces, "name")
        if (is_lost := lost_rows(names, images["name"])).any():
            rows.erase(is_lost)
            names = read_column(faces, "name")
        stored = first_places(images["name"], names)
        if not self.keep_order and len(names):
            order = np.argsort(np.where(stored < 0, len(images), stored), kind="stable")
            images, stored = images.iloc[order], stored[order]

        landmarks = self.alignment.landmarks(images)
        keys, old_keys = image_keys(images, landmarks), rows.keys(len(images))
        # A manifest's image that can't be found just now keeps its face.
        is_away = images["stamp"].eq("").to_numpy() & (stored == np.arange(len(images))) & (old_keys != 0)
        is_stale = (keys != old_keys) & ~is_away
        listed = images.drop(columns=_NOT_COORDINATES, errors="ignore")
        listing = fingerprint(list(listed), row_keys(listed))
        if writer.is_complete and not is_stale.any() and faces.attrs["listing"] == listing:
            return

        usual_size = _SMALL_CHUNK if len(images) < _LARGE_GALLERY else _LARGE_CHUNK
        _declare(writer, landmarks, self.chunk_size or usual_size)
        rows.prepare({str(name): values.array for name, values in listed.items()}, is_stale)
        status = _read_images(rows, images, np.flatnonzero(is_stale), keys, read, self.workers)
        if len(images) and not (status == OK).any():
            example = f"{images['name'].iloc[0]}: {faces.read('reason', 0)}"
            if "fingerprint" not in faces.attrs:  # it never held a face, and would stand in the way
                delete(faces)
            raise InputError(f"none of the {len(images):,} images of {public(self.source)} can be used. {example}")
        writer.seal(listing=listing, fingerprint=fingerprint(listing, faces.read("digest"), faces.read("key")))


def _declare(writer: Writer, landmarks: list[str], chunk_size: int) -> None:
    store = writer.store
    writer.begin()
    if store.attrs.get("landmark_names") != landmarks:
        delete(store / "key")
        delete(store / "landmarks")
    writer.note(landmark_names=landmarks, gallery=store.attrs.get("gallery") or uuid.uuid4().hex)
    is_sharded = chunk_size > _SMALL_CHUNK and chunk_size % _SHARD_PART == 0
    writer.declare("pixels", (0, *CANVAS), [chunk_size], compress=True, part=_SHARD_PART if is_sharded else None)
    writer.declare("digest", [0], [COLUMN_CHUNK], compress=True)
    if landmarks:
        writer.declare("landmarks", (0, len(landmarks), 2), [COLUMN_CHUNK], compress=True)


def _read_images(
    rows: Rows, images: pd.DataFrame, stale: Integers, keys: Integers, read: Reader, workers: Workers
) -> Array:
    """Write the stale rows, and return every row's status."""
    parts = rows.by_chunk("pixels", stale)
    status, reason = np.full(len(images), OK, "T"), np.full(len(images), "", "T")
    if "status" in images:
        status[:], reason[:] = images["status"], images["reason"]

    def save(results: dict[int, dict[str, Array]]) -> None:
        written = np.concatenate([parts[place] for place in results])
        names = next(iter(results.values()))
        outcomes = {name: np.concatenate([result[name] for result in results.values()]) for name in names}
        status[written], reason[written] = outcomes.pop("status"), outcomes.pop("reason")
        # A failed image gets no key, so that the next run tries it again. One without a face would stay so.
        rows.record(written, keys[written] * ((status[written] == OK) | (status[written] == NO_FACE)), outcomes)

    tasks = [
        Task(partial(_ingest_chunk, rows.store, part, read, images.iloc[selection(part)]), len(part))
        for part in parts
    ]
    workers.each("ingest", tasks, "faces", save)
    rows.conclude(status, reason)
    return status


def _ingest_chunk(faces: Store, rows: Integers, read: Reader, images: pd.DataFrame) -> dict[str, Array]:
    placed = read(images)
    faces.write_rows("pixels", rows, placed.canvases)
    outcomes = {"status": placed.status, "reason": placed.reason, "digest": digest_faces(placed.canvases)}
    return outcomes | ({"landmarks": placed.landmarks} if placed.landmarks.size else {})
