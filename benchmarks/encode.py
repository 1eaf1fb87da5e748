"""`encode` with every preset, from a faces store to a descriptors store."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

import dface
from benchmarks import limits, pipelines, scripts
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import N_CORES, process_cluster, timed
from benchmarks.interfaces import Peer, erase, script, through_each
from benchmarks.table import Row
from dface.recipe import PRESETS, make_recipe

_BATCHES = 2, 12  # faces for each core: what the second takes longer is the cost of the faces alone


def peer_model(bench: Bench, preset: str) -> Path:
    pipelines.save(dface.load_model(bench.model(preset)).encoder_, folder := bench.work / "peer-model")
    return folder


@cache
def peer_costs(bench: Bench, preset: str) -> tuple[Peer, float]:
    """For the first face, and for each further one."""
    name = "scikit-image" if make_recipe(preset).filters == "lbp" else "NumPy and faiss"
    model, faces, out = peer_model(bench, preset), bench.work / "peer-faces.npy", bench.work / "peer.npy"
    np.save(faces, bench.canvases(1))
    first = script(name, scripts.encode, faces, model, out)
    seconds = []
    for size in _BATCHES:
        np.save(faces, bench.canvases(size * N_CORES))
        seconds.append(timed(partial(scripts.encode, faces, model, out))[0])
    return first, (seconds[1] - seconds[0]) / (_BATCHES[1] - _BATCHES[0]) / N_CORES


def measure(bench: Bench) -> Iterator[Row]:
    with process_cluster() as cluster:
        for preset in PRESETS:
            recipe, model = make_recipe(preset), bench.model(preset)
            is_beyond = recipe.coding == "residual"  # no library has it
            first, each = peer_costs(bench, "paper" if is_beyond else preset)
            for size in SIZES:
                rest, out = (size - 1) * each, bench.descriptors_path(size, preset)
                peer = Peer(
                    first.name + ", with `paper`" * is_beyond, first.seconds + rest, first.as_command + rest
                )
                row = Row(f"`encode`, `{preset}`", f"{size:,}", 0)
                if recipe.coding == "soft" and size > 1:
                    row = row._replace(limit=2 * size * limits.describing(recipe, recipe.max_components) / N_CORES)
                yield from through_each(
                    cluster, row, peer, "encode", [bench.faces(size), model, out], {}, erase(out)
                )
