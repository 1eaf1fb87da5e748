"""Exact search of a million descriptors on disk, against faiss's IndexFlatIP, reading included, on every core."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np

import dface
from benchmarks.bench import Bench, timed
from dface.arrays import Floats, Integers
from dface.method.wpca import to_unit
from dface.pipeline.workers import spans
from dface.status import OK
from dface.stores.store import Store
from dface.stores.writer import COLUMN_CHUNK, Writer

_WIDTH, _CHUNK_SIZE, _TOP = 900, 128, 10
_ROUNDING = 1e-6  # of a float32 sum, within which two matches may change places
READINGS = {"read into memory": 0, "mapped": faiss.IO_FLAG_MMAP_IFC}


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


def _make_index(store: Store, file: Path, n_faces: int) -> None:
    if file.exists():
        return
    index, draft = faiss.IndexFlatIP(_WIDTH), file.with_suffix(".partial")
    # With all its room taken at once, the index is never held twice while it grows.
    index.codes.resize(n_faces * index.code_size)
    index.codes.resize(0)
    for rows in spans(n_faces, 16 * _CHUNK_SIZE):
        index.add(store.read("descriptor", rows))
    faiss.write_index(index, str(draft))
    draft.rename(file)


def _faiss(file: Path, flags: int, queries: Floats) -> tuple[Floats, Integers]:
    return faiss.read_index(str(file), flags).search(queries, _TOP)


def measure(bench: Bench, n_faces: int = 1_000_000) -> Iterator[dict[str, Any]]:
    store, file = Store.at(bench.work) / f"random-{n_faces}.zarr", bench.work / f"random-{n_faces}.faiss"
    _make_store(store, n_faces)
    _make_index(store, file, n_faces)
    for n_queries in (1, 1000):
        queries = _random_descriptors(n_queries, 1)
        ours, found = timed(partial(dface.search, store.path, queries, top=_TOP, progress=False), repeats=3)
        for reading, flags in READINGS.items():
            theirs, (scores, rows) = timed(partial(_faiss, file, flags, queries), repeats=3)
            if (gap := np.abs(found["score"].values - scores).max()) > _ROUNDING:
                raise SystemExit(f"the scores of the hits differ by {gap:.1e}")
            yield {
                "faces": n_faces,
                "queries": n_queries,
                "peer": f"IndexFlatIP, {reading}",
                "dface_s": ours,
                "peer_s": theirs,
                "speed_ratio": theirs / ours,
                "hits_that_differ": sum(map(len, map(np.setdiff1d, rows, found["row"].values))),
                "ranks_that_differ": int((found["row"].values != rows).sum()),
            }
