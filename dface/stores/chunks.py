"""Single chunks of a local, uncompressed array, as the plain files that they are.

Zarr takes some milliseconds and a copy for each, which is a tenth of an encoding and most of a search.
"""

import json
import uuid
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any, Self

import numpy as np

from dface.arrays import Array, Integers
from dface.errors import StoreError

DRAFT_SUFFIX = ".partial"  # as Zarr's own
_BARE = ([{"name": "bytes"}], [{"name": "bytes", "configuration": {"endian": "little"}}])
_NESTED = {"name": "default", "configuration": {"separator": "/"}}
_TYPES = {"float32": "<f4", "uint8": "u1", "int8": "i1", "bool": "?"}
_MAX_BYTES = 2**30  # that any system takes in one call


@dataclass(frozen=True)
class ChunkFiles:
    folder: Path
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype[Any]
    fill: float

    @classmethod
    def of(cls, folder: Path) -> Self | None:
        """None for an array that is stored in any other way."""
        about = json.loads((folder / "zarr.json").read_bytes())
        if (
            about["codecs"] not in _BARE
            or about["chunk_key_encoding"] != _NESTED
            or about["data_type"] not in [*_TYPES]
        ):
            return None
        chunks, dtype = about["chunk_grid"]["configuration"]["chunk_shape"], np.dtype(_TYPES[about["data_type"]])
        files = cls(folder, tuple(about["shape"]), tuple(chunks), dtype, float(about["fill_value"]))
        return files if np.prod(chunks) * dtype.itemsize <= _MAX_BYTES else None

    def locate(self, where: Any) -> tuple[Path, tuple[Any, ...]] | None:
        """The file of the chunk that an index covers exactly, and the index within it. None for any other index."""
        parts = where if isinstance(where, tuple) else (where,)
        parts, place, within = parts + (slice(None),) * (len(self.shape) - len(parts)), [], []
        for part, length, size in zip(parts, self.shape, self.chunks, strict=True):
            if not isinstance(part, int | slice):
                return None
            span = range(length)[part] if isinstance(part, slice) else range(length)[part : part + 1]
            if not span or span != range(length)[span.start - span.start % size :][:size]:
                return None
            place.append(str(span.start // size))
            within.append(slice(len(span)) if isinstance(part, slice) else 0)
        return self.folder.joinpath("c", *place), tuple(within)

    def read(self, file: Path | str, into: Array | None = None) -> Array:
        """A whole chunk. Raises FileNotFoundError if it was never written."""
        chunk = np.empty(self.chunks, self.dtype) if into is None else into
        with FileIO(file) as stream:
            if stream.readinto(chunk.data) != chunk.nbytes:
                raise _cut_short(file)
        return chunk

    @property
    def has_whole_rows(self) -> bool:
        return self.chunks[1:] == self.shape[1:]

    def file(self, place: int) -> str:
        """Of the chunk at a place along the first axis."""
        return f"{self.folder}/c/{place}" + "/0" * (len(self.shape) - 1)

    @property
    def slabs(self) -> list[Path]:
        """The files of an array that has one for each place along its first axis. Any other array has none."""
        places = range(self.shape[0] if self.chunks == (1, *self.shape[1:]) else 0)
        return [Path(self.file(place)) for place in places]

    def read_slabs(self) -> Array:
        whole = np.empty(self.shape, self.dtype)
        for place, file in enumerate(self.slabs):
            self.read(file, whole[place : place + 1])
        return whole

    def read_rows(self, rows: Integers) -> Array:
        """Rows in any order, of an array that is split along its first axis alone."""
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.shape[0]:
            raise IndexError(f"{self.folder} has only {self.shape[0]} rows")
        values, buffer = np.empty((len(rows), *self.shape[1:]), self.dtype), np.empty(self.chunks, self.dtype)
        chunks, within = np.divmod(rows, self.chunks[0])
        order = np.argsort(chunks, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(chunks[order])) + 1) if len(rows) else []:
            values[places] = self.read(self.file(chunks[places[0]]), buffer)[within[places]]
        return values

    def map_slabs(self) -> list[Array]:
        """For one pass over them. Copying them into fresh memory would take several times as long as that."""
        for file in self.slabs:
            if file.stat().st_size < np.prod(self.chunks) * self.dtype.itemsize:
                raise _cut_short(file)
        return [np.asarray(np.memmap(file, self.dtype, "r", shape=self.shape[1:])) for file in self.slabs]

    def write(self, file: Path, within: tuple[Any, ...], values: Array) -> None:
        if values.size == np.prod(self.chunks):
            chunk = np.ascontiguousarray(values, self.dtype)
        else:
            chunk = np.full(self.chunks, self.fill, self.dtype)
            chunk[within] = values
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_suffix(f".{uuid.uuid4().hex}{DRAFT_SUFFIX}")
        try:
            draft.write_bytes(chunk.data)
            draft.replace(file)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(file)) from None
        finally:
            draft.unlink(missing_ok=True)


def _cut_short(file: Path | str) -> StoreError:
    return StoreError(f"{file} is cut short: copy the store again, or delete it and run again")
