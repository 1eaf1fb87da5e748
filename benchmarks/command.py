"""`dface encode --raw`, from start to exit, against the bare kernel on as many cores.

A shared machine's speed drifts by more than these differ. So they take turns, and a command is stopped in between.
"""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.bench import DFACE, N_FACES, Bench, timed
from dface.pipeline.workers import spans

_CHUNK = 40  # faces for each of the kernel's cores in a turn
_TURN = 4  # seconds of a command, over its cores


def _take_turn(command: psutil.Popen, seconds: float) -> None:
    command.resume()
    try:
        if status := command.wait(seconds):
            raise SystemExit(status)
    except psutil.TimeoutExpired:
        command.suspend()


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    canvases, encoder, chunks = bench.faces.read("pixels"), bench.encoder, cycle(spans(N_FACES, _CHUNK))

    def encode_chunk(rows: slice) -> None:
        for _ in encoder.histograms(canvases[rows]):
            pass

    def run_kernel(cores: int) -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(encode_chunk, islice(chunks, cores)))

    encode_chunk(slice(1))
    commands, command_seconds, kernel_seconds, kernel_faces = {}, Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory(dir=bench.work) as out, threadpool_limits(1):
        for cores in (1, 2):
            arguments = [bench.faces.path, bench.model.path, f"{out}/{cores}", "--raw", f"--workers={cores}"]
            commands[cores] = psutil.Popen([*DFACE, "encode", *arguments, "--quiet"], stdout=subprocess.DEVNULL)
            commands[cores].suspend()
        while running := [cores for cores, command in commands.items() if command.poll() is None]:
            for cores in running:
                command_seconds[cores] += timed(partial(_take_turn, commands[cores], _TURN / cores))[0]
                kernel_seconds[cores] += timed(partial(run_kernel, cores))[0]
                kernel_faces[cores] += cores * _CHUNK
    for cores, seconds in command_seconds.items():
        bare = kernel_faces[cores] / kernel_seconds[cores]
        yield {
            "cores": cores,
            "kernel_faces_a_second": bare,
            "command_faces_a_second": N_FACES / seconds,
            "share_of_kernel": N_FACES / seconds / bare,
            "ratio_to_one_core": command_seconds[1] / seconds,
        }
