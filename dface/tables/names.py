"""Finding the faces that a user's list names, however it spells them."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dface.errors import InputError

IMAGE_SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".tif", ".tiff", ".bmp"),
    *(".heic", ".heif", ".hif", ".avif"),
    *(".jxl", ".jp2"),  # known, and not decoded
}
# FERET's lists name .sfi files, and its users hold the same stems in other formats.
_LISTED_SUFFIXES = IMAGE_SUFFIXES | {".sfi"}
_CANDIDATES_SHOWN = 5


class NameIndex:
    """The rows of a store's faces, by name.

    Parameters
    ----------
    names : sequence of str
        Unique POSIX paths within the source.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = [str(name) for name in names]
        self._exact = {name: row for row, name in enumerate(self._names)}

    def rows(self, wanted: Sequence[str]) -> NDArray[np.int64]:
        """Look names up: exactly if possible, or else forgiving their spelling.

        Returns
        -------
        ndarray of int64, shape (len(wanted),)
            -1 where no face has the name.

        Raises
        ------
        InputError
            If a name fits several faces.
        """
        names = list(wanted)
        found = {
            name: self._exact[name] if name in self._exact else self._forgiving.row(str(name))
            for name in dict.fromkeys(names)
        }
        return np.array([found[name] for name in names], dtype=np.int64)

    @cached_property
    def _forgiving(self) -> _ForgivingIndex:
        return _ForgivingIndex(self._names)


class _Name(NamedTuple):
    """A name as one POSIX path in NFC, and its parts without letter case."""

    path: str
    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, name: str) -> Self:
        path = posixpath.normpath(unicodedata.normalize("NFC", name).strip().replace("\\", "/"))
        *folders, file = path.casefold().split("/")
        stem, suffix = posixpath.splitext(file)
        if suffix not in _LISTED_SUFFIXES:
            stem, suffix = file, ""
        return cls(path, tuple(folders), stem, suffix)

    @property
    def repeats_folder(self) -> bool:
        """Whether the file's name alone says whose it is, as in `Person/Person_0001.jpg`."""
        numbered = re.fullmatch(r"(.+)[_ -]\d+", self.stem)
        return numbered is not None and self.folders[-1:] == (numbered[1],)


class _ForgivingIndex:
    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._parsed = [_Name.parse(name) for name in names]
        self._by_ending: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for row, name in enumerate(self._parsed):
            for start in range(len(name.folders) + 1):
                self._by_ending[*name.folders[start:], name.stem].append(row)
        # One folder that holds every face is nobody's in particular, unless files are named after it.
        self._is_flat = len({name.folders for name in self._parsed}) == 1 and not any(
            name.repeats_folder for name in self._parsed
        )

    def row(self, text: str) -> int:
        wanted = _Name.parse(text)
        candidates = self._candidates(wanted)
        if len(candidates) > 1:
            candidates = self._closest(wanted, candidates)
        if len(candidates) > 1:
            shown = ", ".join(self._names[row] for row in candidates[:_CANDIDATES_SHOWN])
            more = ", ..." if len(candidates) > _CANDIDATES_SHOWN else ""
            raise InputError(f"{text!r} fits {len(candidates)} faces ({shown}{more}): give the full name of one")
        return candidates[0] if candidates else -1

    def _candidates(self, wanted: _Name) -> list[int]:
        rows = self._by_ending.get((*wanted.folders, wanted.stem), [])
        if rows or not wanted.repeats_folder:
            return rows
        namesakes = ((row, self._parsed[row].folders) for row in self._by_ending.get((wanted.stem,), []))
        return [row for row, folders in namesakes if self._is_flat or not folders or wanted.folders[-1] in folders]

    def _closest(self, wanted: _Name, candidates: list[int]) -> list[int]:
        """Keep the candidates that no other beats in any respect, or all if each is beaten in some."""
        agreements = np.array(
            [
                (name.path == wanted.path, name.folders == wanted.folders, name.suffix == wanted.suffix)
                for name in (self._parsed[row] for row in candidates)
            ]
        )
        unbeaten = (agreements == agreements.any(axis=0)).all(axis=1)
        return [row for row, keep in zip(candidates, unbeaten, strict=True) if keep] or candidates
