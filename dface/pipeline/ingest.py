"""Images to a faces store, a chunk of faces a task."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from dface.arrays import Array, Floats
from dface.errors import ImageError, InputError, SettingError
from dface.images.align import ALIGNMENTS, align
from dface.images.decode import read_grey
from dface.images.manifest import EYE_COLUMNS
from dface.method.sampling import digest_faces
from dface.pipeline.workers import Task, Workers, length, spans
from dface.recipe import CANVAS
from dface.stores.layouts import OK
from dface.stores.store import Store, fingerprint
from dface.stores.writer import COLUMN_CHUNK, Writer, delete

CHUNK_SIZE = 64
_MAX_CHUNK_SIZE = 4096
_OUTCOMES = ("status", "reason", "digest")


def ingest_images(
    images: pd.DataFrame,
    source: str | Path,
    faces: Store,
    how: str,
    workers: Workers,
    chunk_size: int = CHUNK_SIZE,
) -> None:
    """Read and align the images that `list_source` has listed."""
    if how not in ALIGNMENTS:
        raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(ALIGNMENTS)}")
    if not 1 <= chunk_size <= _MAX_CHUNK_SIZE:
        raise SettingError(f"the chunk size must be from 1 to {_MAX_CHUNK_SIZE}, not {chunk_size}")
    if how == "eyes" and not set(EYE_COLUMNS) <= set(images):
        raise InputError(f"{source} must be a manifest with the columns {', '.join(EYE_COLUMNS)} to align by eyes")
    columns = {str(name): values.to_numpy() for name, values in images.drop(columns=["file", "stamp"]).items()}
    made_from = {"images": fingerprint(images["stamp"], list(columns), *columns.values())}
    writer = Writer(faces, "faces", made_from, {"align": how})
    if writer.is_complete:
        return

    writer.begin()
    writer.declare("pixels", (len(images), *CANVAS), [chunk_size], compress=True)
    for name in _OUTCOMES:
        writer.declare(name, [len(images)], [COLUMN_CHUNK], compress=True)
    writer.put_coordinates("face", columns)
    marks = [
        column.removesuffix("_x") for column in columns if column.endswith("_x") and f"{column[:-1]}y" in columns
    ]
    if marks:
        writer.declare("landmarks", (len(images), len(marks), 2), [COLUMN_CHUNK])
    positions = images[[f"{mark}_{axis}" for mark in marks for axis in "xy"]].to_numpy(float)
    points = positions.reshape(len(images), len(marks), 2)
    files = images["file"].to_numpy()
    eyes = images.reindex(columns=EYE_COLUMNS).to_numpy(float).reshape(-1, 2, 2)
    tasks = [
        Task(partial(_ingest_chunk, faces, rows, files[rows], eyes[rows], points[rows], how), length(rows))
        for rows in spans(len(images), faces.array("pixels").chunks[0])
    ]
    workers.each_saved("ingest", tasks, "faces", lambda chunks: _record(faces, list(chunks.values())))

    if not (faces.read("status") == OK).any():
        example = f"{columns['name'][0]}: {faces.read('reason', 0)}"
        delete(faces)
        raise InputError(f"none of the {len(images):,} images of {source} can be used. {example}")
    writer.seal(
        landmark_names=marks, fingerprint=fingerprint(faces.read("digest"), list(columns), *columns.values())
    )


def _ingest_chunk(
    faces: Store, rows: slice, files: Array, eyes: Floats, points: Floats, how: str
) -> dict[str, Array]:
    canvases = np.zeros((len(files), *CANVAS), np.uint8)
    status, reason = np.full(len(files), OK, object), np.full(len(files), "", object)
    landmarks = np.full(points.shape, np.nan)
    for place, file in enumerate(files):
        failure = "unreadable"
        try:
            image = read_grey(file)
            failure = "unaligned"
            canvases[place], transform = align(image, how, eyes[place])
            landmarks[place] = points[place] @ transform[:, :2].T + transform[:, 2]
        except ImageError as error:
            status[place], reason[place] = failure, str(error)
    faces.write("pixels", rows, canvases)
    outcomes = {"row": np.r_[rows], "status": status, "reason": reason, "digest": digest_faces(canvases)}
    return outcomes | ({"landmarks": landmarks} if landmarks.size else {})


def _record(faces: Store, chunks: list[dict[str, Array]]) -> None:
    rows = np.concatenate([chunk["row"] for chunk in chunks])
    for name in chunks[0].keys() - {"row"}:
        faces.array(name, writable=True).oindex[rows] = np.concatenate([chunk[name] for chunk in chunks])
