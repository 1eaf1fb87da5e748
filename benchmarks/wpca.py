"""`WPCA` of a matrix of the paper's descriptors, against scikit-learn's `PCA`, each in a process of its own."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

import dface
from benchmarks import limits
from benchmarks.bench import Bench
from benchmarks.clock import ENVIRONMENT, N_CORES
from benchmarks.table import Row
from dface.method.blocks import cut_regions
from dface.method.coding import hellinger, make_coder

_N_FACES, _N_COMPONENTS = 9525, 900  # as on LFW's View 1


def _write_matrix(bench: Bench, file: Path) -> None:
    encoder = dface.load_model(bench.model()).encoder_
    recipe, blocks = encoder.recipe, list(cut_regions(bench.canvases(_N_FACES), encoder.recipe))
    matrix = np.empty((_N_FACES, len(blocks), recipe.words), np.float32)

    def describe(block: int) -> None:
        coder = make_coder(encoder.filters[block], encoder.codebook[block], recipe, block)
        matrix[:, block] = hellinger(coder.histograms(blocks[block], [recipe.word_coding])[0], len(blocks))

    with threadpool_limits(1), ThreadPoolExecutor(N_CORES) as pool:
        list(pool.map(describe, range(len(blocks))))
    np.save(file.with_name("partial.npy"), matrix.reshape(_N_FACES, -1))
    file.with_name("partial.npy").rename(file)


def _fit(side: str, file: str) -> tuple[float, float, float]:
    """The seconds, the process's peak gigabytes, and the variance kept."""
    # The other solvers need several times the memory, or, as `arpack`, two passes over the matrix for each vector.
    estimator = (
        dface.WPCA(_N_COMPONENTS) if side == "dface" else PCA(_N_COMPONENTS, whiten=True, svd_solver="randomized")
    )
    matrix = np.load(file)
    estimator.fit(matrix[:1000, :2000])  # loads the kernels
    start = time.perf_counter()
    variance = float(estimator.fit(matrix).explained_variance_.sum())
    seconds = time.perf_counter() - start
    # getrusage would count the parent's peak too.
    return (
        seconds,
        int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9,
        variance,
    )


def measure(bench: Bench) -> Iterator[Row]:
    if not (file := bench.work / "matrix.npy").exists():
        _write_matrix(bench, file)
    (ours, our_peak, our_variance), (theirs, their_peak, their_variance) = (
        json.loads(subprocess.check_output([sys.executable, "-m", __name__, side, file], env=ENVIRONMENT))
        for side in ("dface", "peer")
    )
    checked, (n, width) = f"dface keeps {our_variance / their_variance:.3f}× the variance", np.load(file, "r").shape
    if our_variance < 0.999 * their_variance:
        raise SystemExit(checked)
    limit = (limits.multiplying(n * n / 2 * width, 2) + limits.multiplying(n * width * _N_COMPONENTS, 4)) / N_CORES
    size, peer = f"{n:,} × {width:,}", "`PCA`, randomized"
    yield Row(f"`WPCA` to {_N_COMPONENTS}", size, ours, peer, theirs, target=2, limit=limit, checked=checked)
    yield Row("its peak memory, with the matrix", size, our_peak, peer, their_peak, unit="GB")
    own, their_own = np.subtract([our_peak, their_peak], file.stat().st_size / 1e9).tolist()
    yield Row("beyond the matrix", size, own, peer, their_own, unit="GB", target=2)


if __name__ == "__main__":
    print(json.dumps(_fit(*sys.argv[1:])))
