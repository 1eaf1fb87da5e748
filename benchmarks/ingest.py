"""`ingest` of face crops, against OpenCV on a pool of threads."""

from collections.abc import Iterator

from benchmarks import scripts
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import process_cluster
from benchmarks.interfaces import erase, script, through_each
from benchmarks.table import Row


def measure(bench: Bench) -> Iterator[Row]:
    out = bench.work / "timed.zarr"
    with process_cluster() as cluster:
        for size in SIZES:
            images, row = bench.images(size), Row("`ingest` of crops", f"{size:,}", 0)
            peer = script("OpenCV and `savez_compressed`", scripts.ingest, images, bench.work / "peer.npz")
            yield from through_each(cluster, row, peer, "ingest", [images, out], {"align": "crop"}, erase(out))
