"""The benchmarks' own lists: LFW's people, BLUFR's trials, FERET's sets and Adience's folds.

`lists` is the folder that holds a benchmark's files, or one with `lfw/`, `blufr/`, `feret/` and `adience/` in
it. A file that is missing or malformed raises InputError.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.io import loadmat

from dface.errors import InputError

FERET_PROBE_LISTS = {"fb": "fafb.srt", "fc": "fafc.srt", "dup1": "dup1.srt", "dup2": "dup2.srt"}
FERET_LANDMARKS = [f"{point}_{axis}" for point in ("left_eye", "right_eye", "nose", "mouth") for axis in "xy"]
ADIENCE_AGE_GROUPS = (
    "(0, 2)",
    "(4, 6)",
    "(8, 12)",
    "(15, 20)",
    "(25, 32)",
    "(38, 43)",
    "(48, 53)",
    "(60, 100)",
)
ADIENCE_FOLDS = 5

_SUBFOLDERS = ("lfw", "blufr", "feret", "adience")
_BLUFR_INDEX_FIELDS = ("trainIndex", "testIndex", "galIndex", "probIndex")
_ADIENCE_HEADER = ["user_id", "original_image", "face_id", "age"]
# White space parts the fields, except in an age group's brackets.
_FIELD = re.compile(r"\([\d, ]*\)|\S+")


class Trial(NamedTuple):
    """One of BLUFR's splits, as 0-based rows of `Blufr.names`. The gallery and the probes make up `test`."""

    train: NDArray[np.int64]
    test: NDArray[np.int64]
    gallery: NDArray[np.int64]
    probes: NDArray[np.int64]


class Blufr(NamedTuple):
    """LFW's images as `Person/Person_0001.jpg`, a number for the person in each, and the trials."""

    names: list[str]
    labels: NDArray[np.int64]
    trials: list[Trial]


class Feret(NamedTuple):
    """FERET's images by stem, such as `00001fa010_930831`.

    Attributes
    ----------
    gallery
    probes
        The sets `fb`, `fc`, `dup1` and `dup2`.
    landmarks
        `FERET_LANDMARKS` by stem, in pixels, where left is the image's left. Every image of the gallery and
        the probes has its eyes; the nose and the mouth are NaN for a few.
    """

    gallery: list[str]
    probes: dict[str, list[str]]
    landmarks: pd.DataFrame


def find_list(lists: str | Path, filename: str) -> Path:
    """The file of that name in `lists`, or else in a benchmark's folder within it."""
    if not Path(lists).is_dir():
        raise InputError(f"{lists} is not a folder, and should be the one that holds {filename}")
    for subfolder in ("", *_SUBFOLDERS):
        if (path := Path(lists, subfolder, filename)).is_file():
            return path
    raise InputError(f"{filename} is not in {lists}, nor in its folders {', '.join(_SUBFOLDERS)}")


def read_lfw_people(path: str | Path) -> list[list[str]]:
    """The images of each fold of `people.txt`, as `Person/Person_0001.jpg`. A View 1 list has one fold."""
    lines = _read_lines(Path(path))
    # A list with folds starts with their number, and then the first fold's number of people.
    has_folds = len(lines) > 1 and len(lines[1].fields) == 1 and lines[1].fields[0].isdecimal()
    rest = iter(lines[has_folds:])
    folds = [_lfw_fold(heading, rest) for heading in rest]
    promised = lines[0].number_of("folds") if has_folds else 1
    if len(folds) != promised:
        raise lines[0].error(f"expected {promised} fold(s), and the list has {len(folds)}")
    return folds


def read_blufr(lists: str | Path) -> Blufr:
    """BLUFR's images and trials, from `blufr_lfw_config.mat`."""
    path = find_list(lists, "blufr_lfw_config.mat")
    try:
        fields = loadmat(path)
    except Exception as error:  # A damaged file raises whatever SciPy's parser trips over.
        raise InputError(f"{path} can't be read as a MATLAB file: {error}") from error
    try:
        return _blufr(fields)
    except KeyError as error:
        raise InputError(f"{path} has no field {error}") from error
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is not laid out as BLUFR's is: {error}") from error


def read_feret(lists: str | Path) -> Feret:
    """FERET's gallery, probe sets and landmarks, from the files of Colorado State's evaluation system."""
    coordinates = find_list(lists, "coords.3368")
    points = {_feret_stem(line, line.fields[0]): _feret_points(line) for line in _read_lines(coordinates)}

    def stems(filename: str) -> Iterator[str]:
        for line in _read_lines(find_list(lists, filename)):
            for field in line.fields:
                if (stem := _feret_stem(line, field)) not in points:
                    raise line.error(f"{stem} has no eye positions in {coordinates}")
                yield stem

    return Feret(
        gallery=list(stems("feret_gallery.srt")),
        probes={name: list(stems(filename)) for name, filename in FERET_PROBE_LISTS.items()},
        landmarks=pd.DataFrame(points, index=FERET_LANDMARKS).T.rename_axis("stem"),
    )


def feret_subject(stem: str) -> str:
    """Whose image it is: the stem's first five digits."""
    return stem[:5]


def read_adience(lists: str | Path) -> pd.DataFrame:
    """The rows of Adience's five folds whose age is exactly one of `ADIENCE_AGE_GROUPS`.

    Returns
    -------
    DataFrame
        `name` (the path within Adience's `aligned` folder), `age_group`, and `fold` from 0. The published
        lists repeat some images within a fold, and those rows are all kept.
    """
    rows = [
        (name, age_group, fold)
        for fold in range(ADIENCE_FOLDS)
        for name, age_group in _adience_fold(find_list(lists, f"fold_{fold}_data.txt"))
    ]
    return pd.DataFrame(rows, columns=["name", "age_group", "fold"])


class _Line(NamedTuple):
    path: Path
    number: int
    fields: list[str]

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {cause}")

    def number_of(self, things: str) -> int:
        if len(self.fields) != 1 or not _is_count(self.fields[0]):
            raise self.error(f"expected the number of {things} that follow")
        return int(self.fields[0])


def _read_lines(path: Path) -> list[_Line]:
    """The lines that are not blank, of which there is at least one."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise _Line(path, error.object.count(b"\n", 0, error.start) + 1, []).error("not UTF-8 text") from error
    if not text.strip():
        raise InputError(f"{path} is empty")
    rows = map(_FIELD.findall, text.split("\n"))
    return [_Line(path, number, fields) for number, fields in enumerate(rows, 1) if fields]


def _is_count(field: str) -> bool:
    return re.fullmatch(r"[1-9][0-9]{0,5}", field) is not None


def _lfw_fold(heading: _Line, rest: Iterator[_Line]) -> list[str]:
    promised = heading.number_of("people")
    people = list(islice(rest, promised))
    names: list[str] = []
    for line in people:
        if len(line.fields) != 2 or not _is_count(line.fields[1]):
            raise line.error("expected a person's name and their number of images")
        person, n_images = line.fields
        names += (f"{person}/{person}_{number:04d}.jpg" for number in range(1, int(n_images) + 1))
    if len(people) < promised:
        raise heading.error(f"this line promises {promised} people, and {len(people)} follow")
    return names


def _blufr(fields: dict[str, Any]) -> Blufr:
    files = [str(cell.item()) for cell in fields["imageList"].ravel()]
    labels = fields["labels"].ravel().astype(np.int64)
    if len(labels) != len(files):
        raise ValueError(f"it has {len(labels)} labels for {len(files)} images")

    def rows(field: str) -> Iterator[NDArray[np.int64]]:
        # All four fields count along imageList: galIndex and probIndex do not count along testIndex.
        for cell in fields[field].ravel():
            if not np.isin(cell, np.arange(1, len(files) + 1)).all():
                raise ValueError(f"{field} holds something other than the numbers 1 to {len(files)}")
            yield cell.ravel().astype(np.int64) - 1

    if len({fields[field].size for field in _BLUFR_INDEX_FIELDS}) > 1:
        raise ValueError(f"{', '.join(_BLUFR_INDEX_FIELDS)} differ in their number of trials")
    trials = list(map(Trial, *map(rows, _BLUFR_INDEX_FIELDS), strict=True))
    return Blufr([f"{file.rpartition('_')[0]}/{file}" for file in files], labels, trials)


def _feret_stem(line: _Line, field: str) -> str:
    if not (found := re.fullmatch(r"([0-9]{5}\w+)(\.\w+)*", field)):
        raise line.error(f"{field[:80]!r} is not the name of a FERET image, such as 00001fa010_930831")
    return found[1]


def _feret_points(line: _Line) -> list[float]:
    numbers = line.fields[1:]
    if len(numbers) not in (4, 8) or not all(re.fullmatch(r"-?\d+(\.\d*)?", number) for number in numbers):
        raise line.error("expected a name, the x and y of both eyes, and perhaps of the nose and the mouth")
    points = [float(number) for number in numbers]
    if points[0] >= points[2]:
        raise line.error("the first eye must be the one on the image's left")
    return points + [math.nan] * (len(FERET_LANDMARKS) - len(points))


def _adience_fold(path: Path) -> list[tuple[str, str]]:
    header, *lines = _read_lines(path)
    if header.fields[:4] != _ADIENCE_HEADER:
        raise header.error(f"expected a header that starts with {', '.join(_ADIENCE_HEADER)}")
    faces = []
    for line in lines:
        if len(line.fields) < 4 or not line.fields[2].isdecimal():
            raise line.error("expected a user, an image, the face's number and an age")
        user, image, face, age = line.fields[:4]
        if age in ADIENCE_AGE_GROUPS:
            faces.append((f"{user}/landmark_aligned_face.{face}.{image}", age))
    if not faces:
        raise InputError(f"{path} has no face in any of the eight age groups")
    return faces
