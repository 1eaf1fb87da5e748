"""`dface encode` on a cluster of processes, from start to exit, against the bare kernel and projection.

A shared machine's speed drifts by more than these differ. So they take turns, with the cluster stopped meanwhile.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

import dface
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import ENVIRONMENT, N_CORES, process_cluster, timed
from benchmarks.interfaces import erase
from benchmarks.table import Row

_CHUNK = 64  # faces for each of the kernel's cores in a turn, as in a task
_TURN = 6  # seconds of the command


def measure(bench: Bench) -> Iterator[Row]:
    n_faces, encoder = SIZES[-1], dface.load_model(bench.model()).encoder_
    chunks, out = np.split(bench.canvases(N_CORES * _CHUNK), N_CORES), bench.descriptors_path(n_faces, "paper")

    def run_kernel() -> None:
        with threadpool_limits(1), ThreadPoolExecutor(N_CORES) as pool:
            list(pool.map(lambda canvases: encoder.project(encoder.histograms(canvases)), chunks))

    run_kernel()
    erase(out)()
    with process_cluster() as cluster:
        arguments = [
            bench.faces(n_faces),
            bench.model(),
            out,
            f"--scheduler={cluster.scheduler_address}",
            "--quiet",
        ]
        start, turns = time.perf_counter(), []
        command = subprocess.Popen(
            [sys.executable, "-m", "dface", "encode", *arguments], stdout=subprocess.DEVNULL, env=ENVIRONMENT
        )
        while True:
            with suppress(subprocess.TimeoutExpired):
                command.wait(_TURN)
                break
            processes = psutil.Process().children(recursive=True)
            for process in processes:
                process.suspend()
            turns.append(timed(run_kernel, 1)[0])
            for process in processes:
                process.resume()
        seconds = time.perf_counter() - start - sum(turns)
    if command.returncode:
        raise SystemExit(command.returncode)
    bare, peer = float(np.mean(turns)) * n_faces / (N_CORES * _CHUNK), "the bare kernel and projection"
    yield Row("`dface encode --scheduler`, `paper`", f"{n_faces:,}", seconds, peer, bare, "cluster", target=0.9)
