"""A listing's images, a run of them at a time, as canvases."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from dface.arrays import Array, Floats, Pixels
from dface.errors import ImageError
from dface.images.align import align
from dface.images.decode import read_all
from dface.images.entries import Entry
from dface.images.fetch import fetch
from dface.images.manifest import EYE_COLUMNS
from dface.images.photos import LANDMARKS, find_faces, to_canvas
from dface.images.warp import move
from dface.recipe import CANVAS
from dface.status import NO_FACE, OK, UNALIGNED, UNREADABLE

NO_FACE_REASON = "no face was found"


def point_columns(landmarks: Sequence[str]) -> list[str]:
    return [f"{landmark}_{axis}" for landmark in landmarks for axis in "xy"]


DETECTED = ["confidence", "box_left", "box_top", "box_width", "box_height", *point_columns(LANDMARKS)]


class Placed(NamedTuple):
    canvases: Pixels  # black for a face that has failed
    landmarks: Floats  # (face, landmark, 2), on the canvas
    status: Array
    reason: Array


@dataclass(frozen=True)
class Alignment:
    """How images become faces. The last two are for "detect": "all" or "central", and the detector's file."""

    how: str
    faces: str = "all"
    weights: bytes = field(default=b"", repr=False)

    @property
    def detects(self) -> bool:
        return self.how == "detect"

    @property
    def settings(self) -> dict[str, str]:
        """What a store records."""
        detector = {"faces": self.faces, "detector": hashlib.sha256(self.weights).hexdigest()[:16]}
        return {"align": self.how} | (detector if self.detects else {})

    def landmarks(self, images: pd.DataFrame) -> list[str]:
        given = [name[:-2] for name in images.columns if name.endswith("_x") and f"{name[:-1]}y" in images]
        return list(LANDMARKS) if self.detects else given

    def place(self, images: pd.DataFrame) -> tuple[pd.DataFrame, Placed]:
        """Return the listing of the faces in some images, and the faces."""
        if not self.detects:
            return images, place_given(images, self)
        found, canvases = detect_all(images, self)
        faces = join_found(images, found)
        return faces, place_found(faces, canvases)


def place_given(images: pd.DataFrame, alignment: Alignment) -> Placed:
    """Return one face for each image."""
    points, eyes = _points(images, alignment.landmarks(images)), images.reindex(columns=EYE_COLUMNS).to_numpy(float)
    canvases, landmarks = np.zeros((len(images), *CANVAS), np.uint8), np.full(points.shape, np.nan)
    status, reason = np.full(len(images), OK, object), np.full(len(images), "", object)
    for row, image in enumerate(read_all(images["file"].tolist())):
        if isinstance(image, ImageError):
            status[row], reason[row] = UNREADABLE, str(image)
            continue
        try:
            canvases[row], transform = align(image, alignment.how, eyes[row].reshape(2, 2))
            landmarks[row] = move(points[row], transform)
        except ImageError as error:
            status[row], reason[row] = UNALIGNED, str(error)
    return Placed(canvases, landmarks, status, reason)


def detect_all(images: pd.DataFrame, alignment: Alignment) -> tuple[pd.DataFrame, Pixels]:
    """Return `path`, `status`, `reason` and the `DETECTED` columns, and a canvas for each row.

    There is a row for each face, and one for each photo that gives none.
    """
    rows: list[tuple[object, ...]] = []
    canvases, blank = [], np.zeros(CANVAS, np.uint8)
    for path, content in zip(images["name"], fetch(map(Entry.parse, images["file"])), strict=True):
        faces, failure = [], (NO_FACE, NO_FACE_REASON)
        try:
            if isinstance(content, ImageError):
                raise content
            faces = find_faces(content, alignment.weights, 1 if alignment.faces == "central" else None)
        except ImageError as error:
            failure = UNREADABLE, str(error)
        for (centre, size, landmarks, confidence), _ in faces:
            rows.append((path, OK, "", confidence, *(centre - size / 2), *size, *landmarks.ravel()))
        rows += [] if faces else [(path, *failure, *[np.nan] * len(DETECTED))]
        canvases += [face.canvas for face in faces] or [blank]
    return pd.DataFrame(rows, columns=["path", "status", "reason", *DETECTED]).round(3), np.stack(canvases)


def join_found(images: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    """Return the listing of the photos' faces, in the photos' order. Those without a `name` get one."""
    own = {"name": "path"} | {column: f"manifest_{column}" for column in DETECTED}
    faces = images.drop(columns="file").rename(columns=own).merge(found, on="path")
    names = faces["name"].fillna(faces["path"]) if "name" in faces else faces["path"].copy()
    further = names.duplicated()
    taken = set(names[names.str.contains("#", regex=False)])
    for path, rows in names[further].groupby(names[further]).groups.items():
        free = (name for number in count(2) if (name := f"{path}#{number}") not in taken)
        names[rows] = [next(free) for _ in rows]
    return pd.concat([names.rename("name"), faces.drop(columns="name", errors="ignore")], axis=1)


def place_found(faces: pd.DataFrame, canvases: Pixels) -> Placed:
    landmarks = _points(faces, LANDMARKS)
    for row in np.flatnonzero(faces["status"] == OK):
        landmarks[row] = move(landmarks[row], to_canvas(landmarks[row]))
    return Placed(canvases, landmarks, faces["status"].to_numpy(object), faces["reason"].to_numpy(object))


def _points(images: pd.DataFrame, landmarks: Sequence[str]) -> Floats:
    return images[point_columns(landmarks)].to_numpy(float, copy=True).reshape(len(images), len(landmarks), 2)
