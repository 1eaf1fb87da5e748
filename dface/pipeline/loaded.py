"""A gallery or a model held in memory, for a program that answers one question after another."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import psutil

from dface.arrays import Array, Floats, Integers, length, spans
from dface.errors import DfaceError
from dface.kernels.sketches import Sketch, sketch_faces
from dface.method.ranking import Matches, best_of_sketches
from dface.pipeline.encoders import read_encoder
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Task, Workers
from dface.stores.store import Location, Store
from dface.tables.names import NameIndex
lazy from dface.method.descriptor import FaceDescriptor  # with scikit-learn, which is slow to import

_SKETCH_NUMBERS = 2**22
_BYTES_A_NUMBER = 5  # a float, and its byte


@dataclass(frozen=True, eq=False)
class LoadedGallery(Gallery):
    """What `load_gallery` returns. Functions other than `search` take it for its store's path."""

    all_names: Array = field(repr=False)
    sketches: list[Sketch] = field(repr=False)

    def __fspath__(self) -> str:
        return self.store.path

    def find(self, names: list[str]) -> dict[str, int]:
        return dict(zip(names, self._index.rows(names).tolist(), strict=True)) if names else {}

    def names(self, rows: Integers) -> Array:
        return self.all_names[rows]

    def search(self, queries: Floats, own_rows: Integers, top: int, workers: Workers) -> Matches:
        # The longer a run of faces, the fewer of them are contenders. So each thread takes just one.
        workers = workers.here()
        run = self._sketch_size * -(-len(self.sketches) // workers.n_threads()) if self.sketches else 1
        parts = spans(self.n_faces, run)
        return self._search_spans(parts, queries, own_rows, top, workers)

    def scan(self, rows: slice, queries: Floats, own_rows: Integers, top: int) -> Matches:
        sketches = self.sketches[rows.start // self._sketch_size : -(-rows.stop // self._sketch_size)]
        return best_of_sketches(queries, own_rows, sketches, rows.start, min(top, length(rows)))

    @property
    def _sketch_size(self) -> int:
        return len(self.sketches[0].vectors)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.all_names.tolist())


def load_gallery(descriptors: Location, *, workers: int | None = None, progress: bool = True) -> LoadedGallery:
    """Read a descriptors store into this machine's memory, to be given to `search` in place of its path.

    It takes five bytes for each number of a descriptor. Once the store has changed, `search` refuses it.
    """
    gallery = Gallery.of(Store.open(descriptors, "descriptors"))
    needed, free = _BYTES_A_NUMBER * gallery.n_faces * gallery.width, psutil.virtual_memory().available
    if needed > free:
        raise DfaceError(
            f"{gallery.store} needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free: "
            "search it by its path"
        )
    tasks = [Task(partial(_sketch, gallery, rows), length(rows)) for rows in gallery.spans(_SKETCH_NUMBERS)]
    sketches: dict[int, Sketch] = {}
    Workers(workers, progress).here().each("load", tasks, "faces", sketches.update)
    in_order = [sketches[place] for place in range(len(tasks))]
    return LoadedGallery(**vars(gallery), all_names=gallery.store.read("name"), sketches=in_order)


def load_model(model: Location) -> FaceDescriptor:
    """A model store as a fitted `FaceDescriptor`, for faces that are arrays."""
    store = Store.open(model, "model")
    descriptor = FaceDescriptor(recipe=store.recipe)
    descriptor.encoder_ = read_encoder(store, store.attrs["fingerprint"])
    return descriptor


def _sketch(gallery: Gallery, rows: slice) -> Sketch:
    vectors, filled = np.empty((length(rows), gallery.width), np.float32), 0
    for block in gallery.blocks(rows):
        vectors[filled : filled + len(block)] = block
        filled += len(block)
    return sketch_faces(vectors)
