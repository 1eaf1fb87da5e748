"""One view's histograms in each of the paper's codings, against NumPy with faiss's exact search, on one core."""

import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import dface
from benchmarks import limits
from benchmarks.bench import Bench
from benchmarks.clock import ENVIRONMENT, timed_by_turns
from benchmarks.pipelines import FaissPipeline
from benchmarks.table import Row
from dface.kernels.simd import REGISTER_BYTES

_N_FACES = 12
_TARGETS = {"soft": 20, "hard": 3, "fasa": 3}
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+ssse3"}


def _compare(bench: Bench, coding: str) -> Row:
    canvases, encoder = bench.canvases(_N_FACES), dface.load_model(bench.model()).encoder_
    encoder = replace(encoder, recipe=encoder.recipe.model_copy(update={"coding": coding}))
    peer = FaissPipeline(encoder.recipe, encoder.filters, encoder.codebook)
    with threadpool_limits(1):
        (ours, our_histograms), (theirs, their_histograms) = timed_by_turns(
            lambda: list(encoder.histograms(canvases)), lambda: list(peer.histograms(canvases))
        )
    # Rounding now and then swaps the last word that is taken with the first that is not.
    moved = np.abs(np.subtract(our_histograms, their_histograms)).sum() / 2 / np.sum(their_histograms)
    if moved > 1e-4:
        raise SystemExit(f"the histograms differ in {moved:.1e} of their mass")
    return Row(
        f"{coding.replace('fasa', 'FASA')} coding",
        "a view",
        ours / _N_FACES / 2,
        "NumPy and faiss" + ", k = 1" * (coding != "soft"),
        theirs / _N_FACES / 2,
        target=_TARGETS[coding],
        limit=limits.describing(encoder.recipe),
    )


def measure(bench: Bench) -> Iterator[Row]:
    yield from (_compare(bench, coding) for coding in _TARGETS)
    if REGISTER_BYTES > 32:
        call = [sys.executable, "-m", __name__, bench.data, bench.work]
        row = Row(*json.loads(subprocess.check_output(call, env=ENVIRONMENT | _AVX2)))
        yield row._replace(work=f"{row.work}, with Numba held to AVX2", target=10, limit=None)


if __name__ == "__main__":
    print(json.dumps(_compare(Bench(*map(Path, sys.argv[1:])), "soft")))
