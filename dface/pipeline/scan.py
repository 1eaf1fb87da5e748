"""A descriptors store as a search sees it: a task passes over some of its rows, for a batch of queries."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from dface.arrays import Array, Floats, Integers, length, spans
from dface.errors import StoreError
from dface.method.ranking import Matches, best_matches
from dface.pipeline.workers import Task, Workers
from dface.stores.chunks import ChunkFiles
from dface.stores.lookup import find_rows
from dface.stores.packing import unpack
from dface.stores.store import Store

_SPAN_NUMBERS = 2**25  # of the gallery, in one task
_BATCH_QUERIES = 1024  # that share one reading of the gallery
_BATCH_NUMBERS = 2**23  # in a batch's descriptors, or in its matches
_ZARR_NUMBERS = 2**22  # that are asked of Zarr at once, so that it fetches chunks side by side


@dataclass(frozen=True)
class Gallery:
    """A descriptors store and its shape. It holds no data, so that tasks can carry it."""

    store: Store
    fingerprint: str
    n_faces: int
    width: int
    chunk_size: int
    files: ChunkFiles | None

    @staticmethod
    def of(store: Store) -> Gallery:
        fingerprint, array = store.attrs["fingerprint"], store.array("descriptor")
        n_faces, width = array.shape
        files = store.chunk_files("descriptor")
        files = files if files and files.has_whole_rows else None
        return Gallery(store, fingerprint, n_faces, width, array.chunks[0], files)

    def batch_size(self, top: int) -> int:
        return min(_rows_within(_BATCH_NUMBERS, max(self.width, top)), _BATCH_QUERIES)

    def spans(self, numbers: int) -> list[slice]:
        """The rows, in runs of at most so many numbers."""
        return spans(self.n_faces, _rows_within(numbers, self.width))

    def find(self, names: list[str]) -> dict[str, int]:
        return find_rows(self.store, names)

    def names(self, rows: Integers) -> Array:
        """Only the chunks of names that hold one of the rows are read."""
        return self.store.read_rows("name", rows)

    def search(self, queries: Floats, own_rows: Integers, top: int, workers: Workers) -> Matches:
        return self._search_spans(self.spans(_SPAN_NUMBERS), queries, own_rows, top, workers)

    def _search_spans(
        self, parts: list[slice], queries: Floats, own_rows: Integers, top: int, workers: Workers
    ) -> Matches:
        best = Matches.blank(len(queries), top)

        def merge(found: dict[int, Matches]) -> None:
            nonlocal best
            best = reduce(Matches.merge, found.values(), best)

        scan = partial(self.scan, queries=queries, own_rows=own_rows, top=top)
        workers.each("search", [Task(partial(scan, rows), length(rows)) for rows in parts], "faces", merge)
        return best

    def scan(self, rows: slice, queries: Floats, own_rows: Integers, top: int) -> Matches:
        return best_matches(queries, own_rows, self.blocks(rows), rows.start, min(top, length(rows)))

    def blocks(self, rows: slice) -> Iterator[Floats]:
        """The rows' descriptors, some at a time. The next block may overwrite the last."""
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
            file = files.file(first // self.chunk_size)
            try:
                yield unpack(files.read(file, buffer)[max(rows.start - first, 0) : rows.stop - first])
            except FileNotFoundError:
                raise StoreError(f"{file} is missing: copy the store again, or delete it and run again") from None


def _rows_within(numbers: int, width: int) -> int:
    """A power of two, so that runs of so many rows start where the usual chunks do."""
    return 1 << max((numbers // width).bit_length() - 1, 0)
