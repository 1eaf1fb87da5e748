"""The dot products of two samples' descriptors, summed over blocks a tile at a time.

No task holds more than one block of two tiles, so the matrix of descriptors is never in memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dface.arrays import Floats, length
from dface.errors import StoreError
from dface.method.wpca import decompose, sum_products
from dface.pipeline.sample import Sample, step_name
from dface.pipeline.workers import Task, Workers
from dface.stores.store import Store
from dface.stores.writer import Writer


@dataclass(frozen=True)
class Products:
    """A matrix for each coding. Of a sample with itself, only the lower triangle is kept."""

    writer: Writer
    left: Store
    right: Store
    row_tiles: list[slice]
    column_tiles: list[slice]
    n_codings: int

    @classmethod
    def declare(cls, writer: Writer, left: Sample, right: Sample, n_codings: int) -> Products:
        # A tile's extra row says how many blocks it holds, in the same write, so that none is added twice.
        tile = (length(left.tiles[0]) + 1, length(right.tiles[0]))
        writer.begin()
        writer.declare("tiles", (n_codings, len(left.tiles), len(right.tiles), *tile), [1, 1, 1])
        return cls(writer, left.store, right.store, left.tiles, right.tiles, n_codings)

    @property
    def store(self) -> Store:
        return self.writer.store

    def add(self, blocks: range, workers: Workers) -> None:
        """Add the next blocks, whose features both samples have."""
        tasks = [
            Task(partial(self._add_to_tile, coding, row, column, blocks))
            for coding in range(self.n_codings)
            for row, column in self._places()
        ]
        workers.run(self.writer, step_name("compare", blocks), tasks, "tiles")

    def matrix(self, coding: int) -> Floats:
        matrix = np.zeros((self.row_tiles[-1].stop, self.column_tiles[-1].stop), np.float32)
        for row, column in self._places():
            rows, columns = self.row_tiles[row], self.column_tiles[column]
            tile = self.store.read("tiles", (coding, row, column))
            matrix[rows, columns] = tile[: length(rows), : length(columns)]
        return matrix

    def decompose(self, coding: int, least: int | None, most: int, writer: Writer) -> None:
        """Write the spectrum of a sample's products with itself."""
        spectrum = decompose(self.matrix(coding), most, least)
        writer.put({"mixtures": spectrum.mixtures, "training": spectrum.training, "levels": spectrum.levels})

    def _places(self) -> list[tuple[int, int]]:
        places = np.ndindex(len(self.row_tiles), len(self.column_tiles))
        return [(row, column) for row, column in places if self.left != self.right or column <= row]

    def _add_to_tile(self, coding: int, row: int, column: int, blocks: range) -> None:
        tile = self.store.read("tiles", (coding, row, column))
        if tile[-1, 0] >= blocks.stop:
            return
        rows, columns = self.row_tiles[row], self.column_tiles[column]

        def read(sample: Store, some: slice) -> Iterator[Floats]:
            return (sample.read("features", (coding, block, some)) for block in blocks)

        sums = tile[: length(rows), : length(columns)]
        others = None if (self.left, rows) == (self.right, columns) else read(self.right, columns)
        sums += sum_products(sums.shape, read(self.left, rows), others)
        if tile[-1, 0] != blocks.start or np.isnan(tile).any():
            raise StoreError(f"some of the work beside {self.store} is lost: delete that folder, and run again")
        tile[-1, 0] = blocks.stop
        self.store.write("tiles", (coding, row, column), tile)
