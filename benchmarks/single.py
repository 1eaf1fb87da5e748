"""One face through a loaded `FaceDescriptor`, against its cost in a batch and one read of the projection."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import dface
from benchmarks.bench import Bench
from benchmarks.clock import timed, timed_by_turns
from benchmarks.table import Row

_BATCH = 64


def measure(bench: Bench) -> Iterator[Row]:
    canvases = bench.canvases(_BATCH)
    for preset in ("paper", "best", "fast"):
        model = dface.load_model(bench.model(preset))
        projection = model.encoder_.projection
        with threadpool_limits(1):
            model.transform(canvases[:1])
            (singly, _), (together, _) = timed_by_turns(
                lambda model=model: [model.transform(canvas[None]) for canvas in canvases],
                partial(model.transform, canvases),
                turns=2,
            )
            read, _ = timed(partial(np.vdot, projection, projection))
        peer = "its share of a batch, and a read of the projection"
        yield Row(
            f"`FaceDescriptor`, `{preset}`", "1", singly / _BATCH, peer, together / _BATCH + read, target=1 / 1.5
        )
