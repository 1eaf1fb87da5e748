"""The peak memory of `dface run` on all the images, against the matrix that a PCA library would be handed."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import psutil

import dface
from benchmarks.bench import DFACE, Bench


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    bench.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        start, peak = time.perf_counter(), 0
        run = psutil.Popen([*DFACE, "run", bench.images, out, "--align=lfw"], stdout=subprocess.DEVNULL)
        while run.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(process.memory_info().rss for process in [run, *run.children(True)]))
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        model, faces = dface.info(f"{out}/model.zarr"), dface.info(f"{out}/descriptors.zarr")
    matrix = 4 * model["n_faces"] * model["sizes"]["block"] * model["sizes"]["word"]
    yield {"faces": faces["ok"], "seconds": seconds, "peak_gb": peak / 1e9, "ratio_to_matrix": peak / matrix}
