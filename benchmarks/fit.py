"""`fit` with every preset, against the paper's recipe by SciPy and faiss."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import pipelines
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import N_CORES, process_cluster, timed
from benchmarks.encode import peer_costs
from benchmarks.interfaces import Peer, erase, through_each
from benchmarks.learning import block_samples, start
from benchmarks.table import Row
from dface.arrays import Floats
from dface.method.blocks import count_blocks
from dface.method.ica import whiten
from dface.method.wpca import to_unit
from dface.recipe import PRESETS, Recipe

_PAPER = Recipe()
_OURS = ("paper", "best", "fast")  # the other presets are the paper's comparisons, and are fitted on few faces


def _learn_block(samples: Floats) -> None:
    whitened = whiten(samples, _PAPER.dimensions)[1]
    basis = pipelines.solve_rica(whitened, start(_PAPER.n_filters), _PAPER.reconstruction)
    pipelines.learn_codebook(to_unit(whitened @ np.linalg.qr(to_unit(basis)).R.T).astype(np.float32), _PAPER.words)


def measure(bench: Bench) -> Iterator[Row]:
    samples, out = block_samples(bench, 9), bench.work / "timed.zarr"
    with threadpool_limits(1):
        learning = timed(lambda: _learn_block(samples))[0] * count_blocks(_PAPER) / N_CORES
    a_view = peer_costs(bench, "paper")[1] / 2
    with process_cluster() as cluster:
        for preset in PRESETS:
            for size in SIZES[1 : None if preset in _OURS else 2]:
                seconds = learning + size * a_view
                peer = (
                    Peer("SciPy and faiss, with `paper`, less its PCA", seconds, seconds)
                    if preset in _OURS
                    else Peer()
                )
                row, call = (
                    Row(f"`fit`, `{preset}`", f"{size:,}", 0),
                    ([bench.faces(size), out], {"preset": preset}),
                )
                matrix = 4 * size * count_blocks(_PAPER) * _PAPER.words * ((preset, size) == ("paper", SIZES[-1]))
                yield from through_each(cluster, row, peer, "fit", *call, erase(out), matrix)
