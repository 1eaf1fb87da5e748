"""Exact search of a million descriptors in memory and in the page cache, against faiss's IndexFlatIP."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import dface
from benchmarks import limits
from benchmarks.bench import Bench
from benchmarks.clock import N_CORES, timed_by_turns
from benchmarks.table import Row
from dface.arrays import Floats, spans
from dface.method.wpca import to_unit
from dface.pipeline.loaded import LoadedGallery
from dface.status import OK
from dface.stores.store import Store
from dface.stores.writer import COLUMN_CHUNK, Writer

_N_FACES, _WIDTH, _CHUNK_SIZE, _TOP = 1_000_000, 900, 128, 10
_ROUNDING = 1e-6  # of a float32 sum, within which two matches may change places


def _random_descriptors(count: int, *seed: int) -> Floats:
    return to_unit(np.random.default_rng(seed).standard_normal((count, _WIDTH), np.float32))


def _make_store(store: Store, n_faces: int) -> None:
    writer = Writer(store, "descriptors", {}, {})
    if writer.is_complete:
        return
    writer.begin()
    writer.declare("descriptor", (n_faces, _WIDTH), [_CHUNK_SIZE])
    for rows in spans(n_faces, 16 * _CHUNK_SIZE):
        store.write("descriptor", rows, _random_descriptors(rows.stop - rows.start, 0, rows.start))
    for name, value in {"status": OK, "reason": ""}.items():
        writer.declare(name, [n_faces], [COLUMN_CHUNK], compress=True)
        store.write(name, ..., value)
    writer.put_coordinates("face", {"name": np.array([f"{row // 10}/{row}.jpg" for row in range(n_faces)], object)})
    writer.seal(fingerprint=f"random-{n_faces}")


def _make_index(store: Store) -> faiss.IndexFlatIP:
    index = faiss.IndexFlatIP(_WIDTH)
    # With all its room taken at once, the index is never held twice while it grows.
    index.codes.resize(_N_FACES * index.code_size)
    index.codes.resize(0)
    for rows in spans(_N_FACES, 16 * _CHUNK_SIZE):
        index.add(store.read("descriptor", rows))
    return index


def _compare(work: str, gallery: Any, peer: str, search: Callable[..., Any], target: int | None) -> Iterator[Row]:
    for n_queries in (1, 1000):
        queries = _random_descriptors(n_queries, 1)
        (ours, found), (theirs, (scores, _)) = timed_by_turns(
            partial(dface.search, gallery, queries, top=_TOP, progress=False),
            partial(search, queries, _TOP),
            turns=2 if n_queries > 1 else 5,
        )
        if (gap := np.abs(found["score"].values - scores).max()) > _ROUNDING:
            raise SystemExit(f"the scores of the hits differ by {gap:.1e}")
        numbers, number_bytes = _N_FACES * _WIDTH, 1 if isinstance(gallery, LoadedGallery) else 4
        limit = max(
            limits.reading(numbers * number_bytes, N_CORES), limits.multiplying(numbers * n_queries, 1) / N_CORES
        )
        yield Row(work, f"{n_queries:,} in {_N_FACES:,}", ours, peer, theirs, target=target, limit=limit)


def measure(bench: Bench) -> Iterator[Row]:
    store, file = Store.at(bench.work) / "random.zarr", str(bench.work / "random.faiss")
    _make_store(store, _N_FACES)
    index, held = _make_index(store), dface.load_gallery(store.path)
    yield from _compare("`search`, in memory", held, "`IndexFlatIP`", index.search, 2)
    faiss.write_index(index, file)
    del index, held
    os.sync()

    def search_file(*arguments: Any) -> Any:
        return faiss.read_index(file, faiss.IO_FLAG_MMAP_IFC).search(*arguments)

    yield from _compare("`search`, from the store", store.path, "the same, from a mapped file", search_file, None)
    Path(file).unlink()
