"""What the benchmarks share: 2,000 faces, a model of the paper's recipe, and a clock."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

import dface
from dface.images.sources import list_source
from dface.method.encoder import Encoder
from dface.pipeline.encode import load_encoder
from dface.stores.store import Store

N_FACES = 2000
DFACE = [sys.executable, "-m", "dface"]


@dataclass(frozen=True)
class Bench:
    images: Path
    work: Path

    @cached_property
    def faces(self) -> Store:
        self.work.mkdir(parents=True, exist_ok=True)
        manifest, store = self.work / "faces.csv", Store.at(self.work) / "faces.zarr"
        files = list_source(self.images)["file"].sample(N_FACES, random_state=0)
        files.rename("path").to_csv(manifest, index=False)
        dface.ingest(manifest, store.path, align="lfw")
        return store

    @cached_property
    def model(self) -> Store:
        store = Store.at(self.work) / "model.zarr"
        dface.fit(self.faces.path, store.path)
        return store

    @cached_property
    def encoder(self) -> Encoder:
        return load_encoder(self.model, self.model.attrs["fingerprint"])


def watched(*arguments: object) -> tuple[float, int]:
    """The seconds that a dface command takes, and its peak bytes of memory, summed over its processes."""
    start, peak, earlier = time.perf_counter(), 0, set()
    run = psutil.Popen([*DFACE, *map(str, arguments), "--quiet"], stdout=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):
            # A child that has only just been forked shows its parent's memory.
            children = set(run.children(recursive=True))
            peak = max(peak, sum(process.memory_info().rss for process in [run, *children & earlier]))
            earlier = children
        time.sleep(0.05)
    if run.returncode:
        raise SystemExit(run.returncode)
    return time.perf_counter() - start, peak


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least seconds of some calls, and the last one's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
