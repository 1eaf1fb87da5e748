"""What the benchmarks share: 2,000 faces, a model of the paper's recipe, and a clock."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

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


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least seconds of some calls, and the last one's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result
