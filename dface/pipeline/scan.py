"""One pass over some rows of a descriptors store, for a batch of queries: the task of every search."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dface.arrays import Floats, Integers
from dface.errors import StoreError
from dface.method.ranking import Matches, best_matches
from dface.pipeline.workers import length, spans
from dface.stores.chunks import ChunkFiles
from dface.stores.packing import unpack
from dface.stores.store import Store

_BATCH_QUERIES = 1024  # that share one reading of the gallery
_BATCH_NUMBERS = 2**23  # in a batch's descriptors, or in its matches
_ZARR_NUMBERS = 2**22  # that are asked of Zarr at once, so that it fetches chunks side by side


@dataclass(frozen=True)
class Gallery:
    """A descriptors store and its shape. It holds no data, so that tasks can carry it."""

    store: Store
    n_faces: int
    width: int
    chunk_size: int
    files: ChunkFiles | None

    @classmethod
    def of(cls, store: Store) -> Self:
        array = store.array("descriptor")
        n_faces, width = array.shape
        files = store.chunk_files("descriptor") if array.chunks[1] == width else None
        return cls(store, n_faces, width, array.chunks[0], files)

    def batch_size(self, top: int) -> int:
        return min(_rows_within(_BATCH_NUMBERS, max(self.width, top)), _BATCH_QUERIES)

    def spans(self, numbers: int) -> list[slice]:
        """The rows, in runs of at most so many numbers."""
        return spans(self.n_faces, _rows_within(numbers, self.width))

    def scan(self, rows: slice, queries: Floats, own_rows: Integers, top: int) -> Matches:
        return best_matches(queries, own_rows, self._blocks(rows), rows.start, min(top, length(rows)))

    def _blocks(self, rows: slice) -> Iterator[Floats]:
        if self.files:
            yield from self._read_files(self.files, rows)
            return
        array, size = self.store.array("descriptor"), max(_rows_within(_ZARR_NUMBERS, self.width), self.chunk_size)
        for start in range(rows.start, rows.stop, size):
            yield unpack(np.asarray(array[start : min(start + size, rows.stop)]))

    def _read_files(self, files: ChunkFiles, rows: slice) -> Iterator[Floats]:
        """Chunk after chunk in one buffer, since fresh memory would cost more than a query's sums."""
        buffer = np.empty(files.chunks, files.dtype)
        for first in range(rows.start - rows.start % self.chunk_size, rows.stop, self.chunk_size):
            file = f"{files.folder}/c/{first // self.chunk_size}/0"
            try:
                yield unpack(files.read(file, buffer)[max(rows.start - first, 0) : rows.stop - first])
            except FileNotFoundError:
                raise StoreError(f"{file} is missing: copy the store again, or delete it and run again") from None


def _rows_within(numbers: int, width: int) -> int:
    """A power of two, so that runs of so many rows start where the usual chunks do."""
    return 1 << max((numbers // width).bit_length() - 1, 0)
