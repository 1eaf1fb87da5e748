"""One pass over some rows of a descriptors store, for a batch of queries: the task of every search."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import FileIO
from typing import Self

import numpy as np
from fsspec.implementations.local import LocalFileSystem
from zarr.codecs import BytesCodec

from dface.arrays import Floats, Integers
from dface.errors import StoreError
from dface.method.ranking import Matches, best_matches
from dface.pipeline.workers import length, spans
from dface.stores.store import Store

_BATCH_QUERIES = 1024  # that share one reading of the gallery
_BATCH_NUMBERS = 2**23  # in a batch's descriptors, or in its matches
_READ_NUMBERS = 2**28  # that any system hands over in one read
_ZARR_NUMBERS = 2**22  # that are asked of Zarr at once, so that it fetches chunks side by side


@dataclass(frozen=True)
class Gallery:
    """A descriptors store and its shape. It holds no data, so that tasks can carry it."""

    store: Store
    n_faces: int
    width: int
    chunk_size: int
    is_plain: bool  # whether each chunk is a local file of bare float32 rows

    @classmethod
    def of(cls, store: Store) -> Self:
        array = store.array("descriptor")
        n_faces, width = array.shape
        is_plain = (
            isinstance(store.filesystem, LocalFileSystem)
            and (array.dtype.str, array.chunks[1], array.metadata.encode_chunk_key((0, 0)))
            == ("<f4", width, "c/0/0")
            and (array.shards, array.filters, array.compressors) == (None, (), ())
            and array.serializer == BytesCodec(endian="little")
            and array.chunks[0] * width <= _READ_NUMBERS
        )
        return cls(store, n_faces, width, array.chunks[0], is_plain)

    def batch_size(self, top: int) -> int:
        return min(_rows_within(_BATCH_NUMBERS, max(self.width, top)), _BATCH_QUERIES)

    def spans(self, numbers: int) -> list[slice]:
        """The rows, in runs of at most so many numbers."""
        return spans(self.n_faces, _rows_within(numbers, self.width))

    def scan(self, rows: slice, queries: Floats, own_rows: Integers, top: int) -> Matches:
        return best_matches(queries, own_rows, self._blocks(rows), rows.start, min(top, length(rows)))

    def _blocks(self, rows: slice) -> Iterator[Floats]:
        if self.is_plain:
            yield from self._read_files(rows)
            return
        array, size = self.store.array("descriptor"), max(_rows_within(_ZARR_NUMBERS, self.width), self.chunk_size)
        for start in range(rows.start, rows.stop, size):
            yield np.asarray(array[start : min(start + size, rows.stop)])

    def _read_files(self, rows: slice) -> Iterator[Floats]:
        """Chunk after chunk in one buffer. Zarr's copies and fresh memory would cost more than a query's sums."""
        buffer = np.empty((self.chunk_size, self.width), "<f4")
        for first in range(rows.start - rows.start % self.chunk_size, rows.stop, self.chunk_size):
            file = f"{self.store.path}/descriptor/c/{first // self.chunk_size}/0"
            try:
                with FileIO(file) as stream:
                    n_bytes = stream.readinto(buffer.data)
            except FileNotFoundError:
                n_bytes = 0
            if n_bytes != buffer.nbytes:
                raise StoreError(f"{file} is missing or cut short: copy the store again, or delete it and encode")
            yield buffer[max(rows.start - first, 0) : rows.stop - first]


def _rows_within(numbers: int, width: int) -> int:
    """A power of two, so that runs of so many rows start where the usual chunks do."""
    return 1 << max((numbers // width).bit_length() - 1, 0)
