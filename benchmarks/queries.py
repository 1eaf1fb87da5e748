"""All that is done with a gallery of the preset `paper` once it is encoded."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from distributed import LocalCluster

import dface
from benchmarks import scripts
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import process_cluster
from benchmarks.encode import peer_model
from benchmarks.interfaces import Peer, erase, script, through_each
from benchmarks.table import Row


def _export(descriptors: Path, gallery: Path, pairs: Path) -> None:
    """The peer's files, and a pair for each face: with the next one, which two times in three is its own person."""
    stored = dface.open(descriptors).load()
    vectors, names, people = (stored[name].to_numpy() for name in ("descriptor", "name", "subject"))
    np.save(f"{gallery}.npy", vectors)
    np.save(f"{gallery}-names.npy", np.array(names.tolist()))
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    faiss.write_index(index, f"{gallery}.faiss")
    pd.DataFrame({"a": names, "b": np.roll(names, 1), "same": people == np.roll(people, 1)}).to_csv(
        pairs, index=False
    )


def _of_gallery(bench: Bench, cluster: LocalCluster, size: int) -> Iterator[Row]:
    store, image = bench.descriptors(size), bench.images(1) / "0000/0.jpg"
    gallery, pairs, out = (bench.work / name for name in ("peer-gallery", "pairs.csv", "timed.zarr"))
    _export(store, gallery, pairs)

    def each(work: str, peer: Peer, *call: object) -> Iterator[Row]:
        return through_each(cluster, Row(work, f"{size:,}", 0), peer, *call)

    def copy() -> None:
        erase(out)()
        for name, original in {"faces": bench.faces(size), "descriptors": store}.items():
            shutil.copytree(original, out / f"{name}.zarr")

    peer = script("NumPy and faiss", scripts.search, gallery, peer_model(bench, "paper"), image)
    yield from each("`search` with an image", peer, "search", [store, image], {})
    yield from each("`info`", Peer(), "info", [store], {})
    yield from each("`report`", Peer(), "report", [store], {"html": bench.work / "report.html"})
    yield from each("`remove` of one face", Peer(), "remove", [out], {"name": "0000/0.jpg"}, copy)
    if size == 1:
        return
    yield from each(
        "`verify`, as many pairs",
        script("pandas and scikit-learn", scripts.verify, gallery, pairs),
        "verify",
        [store, pairs],
        {},
    )
    peer = script("`faiss.knn`", scripts.search_all, gallery, bench.work / "peer.npz")
    yield from each("`search --all`", peer, "search", [store], {"all": True, "out": out}, erase(out))
    peer = script("`DBSCAN`", scripts.group, gallery, bench.work / "peer.npy")
    yield from each("`group`", peer, "group", [out], {}, copy)


def measure(bench: Bench) -> Iterator[Row]:
    with process_cluster() as cluster:
        rows = [row for size in SIZES for row in _of_gallery(bench, cluster, size)]
    yield from sorted(rows, key=lambda row: row.work)
