"""Finding the faces of a gallery's photos, before their rows can be known.

Each task leaves its faces in a store of work, as a file of canvases and then a table, and `ingest` copies them from
there. So a photo is decoded once, however many faces it has.
"""

import io
import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd

from dface.arrays import Integers, length, spans
from dface.images.photos import LANDMARKS
from dface.images.placing import (
    DETECTED,
    NO_FACE_REASON,
    Alignment,
    Placed,
    detect_all,
    join_found,
    place_found,
    point_columns,
)
from dface.pipeline.workers import Task, Workers
from dface.recipe import CANVAS
from dface.status import NO_FACE, OK, UNREADABLE
from dface.stores.rows import first_places, row_keys
from dface.stores.store import Store
from dface.stores.writer import Writer

_MAX_TASK_SIZE = 64  # photos: some seconds of the largest
_DETECTOR = "detector.onnx"


def image_keys(images: pd.DataFrame, landmarks: list[str]) -> Integers:
    """Hashes of all that each face of a listing is made from."""
    return row_keys(images[[*point_columns(landmarks), "name", "stamp"]])


def list_faces(
    images: pd.DataFrame, faces: Store | None, found: Writer, alignment: Alignment, workers: Workers
) -> pd.DataFrame:
    """A listing of the photos' faces, with a `status` and a `reason`. Their `file` is for `copy_found`.

    Photos are not searched again if ``faces`` has them, or if an interrupted run has left them in ``found``.
    """
    tables = [_stored(images, faces)] if faces and faces.has("key") and faces.has(DETECTED[-1]) else []

    def remaining() -> pd.DataFrame:
        return images[first_places(images["name"], pd.concat(tables)["path"]) < 0] if tables else images

    if left := list(_left_behind(found.store)):
        earlier = pd.concat(left).merge(remaining()[["name", "stamp"]].rename(columns={"name": "path"}))
        tables.append(earlier[earlier["status"] != UNREADABLE].drop_duplicates(["path", *DETECTED]))
    if len(photos := remaining()[["name", "file", "stamp"]]):
        found.begin()
        found.store.write_file(_DETECTOR, alignment.weights)
        search = partial(_search, found.store, uuid.uuid4().hex, replace(alignment, weights=b""))
        size = int(np.clip(len(photos) // (4 * workers.n_threads()), 1, _MAX_TASK_SIZE))
        tasks = [Task(partial(search, photos.iloc[some]), length(some)) for some in spans(len(photos), size)]
        workers.each("detect", tasks, "photos", lambda results: tables.extend(results.values()))
    columns = ["name", "path", "file", "status", "reason", *DETECTED]
    table = pd.concat(tables) if tables else pd.DataFrame()
    return join_found(images, table.reindex(columns=columns).astype(dict.fromkeys(columns[:5], "str")))


def copy_found(found: Store, faces: pd.DataFrame) -> Placed:
    canvases, files = np.empty((len(faces), *CANVAS), np.uint8), faces["file"].str.partition(":")
    for part, rows in files.groupby(0).indices.items():
        canvases[rows] = np.load(io.BytesIO(found.read_file(f"{part}.npy")))[files[2].iloc[rows].astype(int)]
    return place_found(faces, canvases)


def _stored(images: pd.DataFrame, faces: Store) -> pd.DataFrame:
    """The rows of the photos that have not changed, or that a manifest names and are away just now."""
    stored: pd.DataFrame = pd.DataFrame(
        {name: pd.Series(faces.read(name).tolist()) for name in ("name", "path", *DETECTED)}
    )
    keys = np.resize(faces.read("key"), len(stored))  # an interrupted run may have lengthened only some columns
    stored["stamp"] = stored["path"].map(images.set_index("name")["stamp"])
    is_right = (keys == image_keys(stored, list(LANDMARKS))) | (stored["stamp"].eq("") & (keys != 0))
    kept: pd.DataFrame = stored[is_right.groupby(stored["path"]).transform("all").eq(True)]
    has_face = kept["confidence"].notna()
    return kept.assign(status=np.where(has_face, OK, NO_FACE), reason=np.where(has_face, "", NO_FACE_REASON))


def _left_behind(found: Store) -> Iterator[pd.DataFrame]:
    for file in found.children():
        if file.name.endswith(".table"):
            with suppress(ValueError):  # a kill can leave half a write
                yield pd.DataFrame(json.loads(found.read_file(file.name)))


def _search(found: Store, run: str, alignment: Alignment, photos: pd.DataFrame) -> pd.DataFrame:
    table, canvases = detect_all(photos, replace(alignment, weights=_weights(found, run)))
    part, packed = uuid.uuid4().hex, io.BytesIO()
    table["file"] = [f"{part}:{row}" for row in range(len(table))]
    table["stamp"] = table["path"].map(photos.set_index("name")["stamp"])
    np.save(packed, canvases)
    found.write_file(f"{part}.npy", packed.getvalue())
    found.write_file(f"{part}.table", json.dumps(table.to_dict("list")).encode())
    return table


@lru_cache(maxsize=1)
def _weights(found: Store, _run: str) -> bytes:
    """Workers take the detector from the store, so they need neither the network nor the client's file."""
    return found.read_file(_DETECTOR)
