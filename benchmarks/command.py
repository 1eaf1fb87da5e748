"""`dface encode --raw`, from start to exit, against the bare kernel on as many cores."""

import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.bench import DFACE, N_FACES, Bench, timed
from dface.pipeline.workers import spans


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    canvases, encoder = bench.faces.read("pixels"), bench.encoder

    def encode_chunk(rows: slice) -> None:
        for _ in encoder.histograms(canvases[rows]):
            pass

    def kernel_seconds(cores: int, half: int) -> float:
        with threadpool_limits(1), ThreadPoolExecutor(cores) as pool:
            return timed(lambda: list(pool.map(encode_chunk, spans(N_FACES, 50)[half::2])))[0]

    def command_rate(cores: int) -> float:
        with tempfile.TemporaryDirectory(dir=bench.work) as out:
            command = [
                *DFACE,
                "encode",
                bench.faces.path,
                bench.model.path,
                out,
                "--raw",
                f"--workers={cores}",
            ]
            return N_FACES / timed(lambda: subprocess.run(command, check=True, capture_output=True))[0]

    encode_chunk(slice(1))
    rates = {}
    for cores in (1, 2):
        # Half the kernel's work goes before the command and half after, since a shared machine's speed drifts.
        before, rates[cores], after = kernel_seconds(cores, 0), command_rate(cores), kernel_seconds(cores, 1)
        bare = N_FACES / (before + after)
        yield {
            "cores": cores,
            "kernel_faces_a_second": bare,
            "command_faces_a_second": rates[cores],
            "share_of_kernel": rates[cores] / bare,
            "ratio_to_one_core": rates[cores] / rates[1],
        }
