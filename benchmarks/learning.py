"""One block's filters and codebook, against scikit-learn, SciPy and faiss, on one core."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import faiss
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

from benchmarks import pipelines
from benchmarks.bench import Bench
from benchmarks.clock import timed_by_turns
from benchmarks.table import Row
from dface.arrays import Floats
from dface.method.blocks import cut_regions
from dface.method.codebook import learn_codebook
from dface.method.ica import solve_ica, solve_rica, whiten
from dface.method.sampling import sample_patches
from dface.method.wpca import to_unit
from dface.recipe import Recipe

_PAPER = Recipe()
_BLOCKS = (2, 9, 20)  # solvers take more steps in some than in others
Solver = Callable[[Floats], Floats]


def block_samples(bench: Bench, block: int) -> Floats:
    """The (sample, pixel) patches, less their means."""
    regions = next(islice(cut_regions(bench.canvases(2000), _PAPER), block, None))
    patches = sample_patches(regions, block, _PAPER).reshape(_PAPER.patches, -1)
    return patches - patches.mean(axis=1, keepdims=True)


def start(n_filters: int) -> Floats:
    """Where dface's solvers start from, with the seed 0."""
    return np.random.default_rng(0).standard_normal((n_filters, _PAPER.dimensions))


def _fast_ica(samples: Floats) -> Floats:
    solver = FastICA(whiten=False, w_init=start(_PAPER.dimensions), max_iter=1000)
    return solver.fit(samples.astype(np.float32)).components_


def _mini_batch(features: Floats, **options: Any) -> Floats:
    return MiniBatchKMeans(_PAPER.words, random_state=0, **options).fit(features).cluster_centers_


def _objective(samples: Floats, filters: Floats) -> float:
    """Orthonormal filters reconstruct exactly, so this is ICA's too."""
    return pipelines.rica_objective(filters.ravel(), samples, _PAPER.reconstruction)[0]


def _distortion(features: Floats, words: Floats) -> float:
    return float(faiss.knn(features, words, 1)[0].mean())


def _compare(
    work: str, inputs: list[Floats], ours: Solver, peers: dict[str, tuple[Solver, int]], cost: Callable[..., float]
) -> Iterator[Row]:
    solvers = [ours, *(solver for solver, _ in peers.values())]
    with threadpool_limits(1):
        ours(inputs[0])
        runs = [timed_by_turns(*(partial(solver, samples) for solver in solvers), turns=1) for samples in inputs]
    outcomes = [
        [(time, cost(samples, found)) for time, found in run] for samples, run in zip(inputs, runs, strict=True)
    ]
    (seconds, our_cost), *others = np.mean(outcomes, axis=0).tolist()
    for (peer, (_, target)), (theirs, their_cost) in zip(peers.items(), others, strict=True):
        checked = f"dface's {cost.__name__.strip('_')} is {our_cost / their_cost:.3f}×"
        if our_cost > 1.01 * their_cost:
            raise SystemExit(f"{work} against {peer}: {checked}")
        yield Row(work, f"{_PAPER.patches:,} patches", seconds, peer, theirs, target=target, checked=checked)


def measure(bench: Bench) -> Iterator[Row]:
    whitened = [whiten(block_samples(bench, block), _PAPER.dimensions)[1] for block in _BLOCKS]
    n_filters, reconstruction, seeded = _PAPER.n_filters, _PAPER.reconstruction, partial(np.random.default_rng, 0)
    yield from _compare(
        "ICA", whitened, lambda x: solve_ica(x, seeded()), {"`FastICA`": (_fast_ica, 2)}, _objective
    )
    plain = partial(pipelines.solve_rica, start=start(n_filters), reconstruction=reconstruction)
    yield from _compare(
        "RICA",
        whitened,
        lambda x: solve_rica(x, n_filters, reconstruction, seeded())[0],
        {"SciPy's L-BFGS on NumPy": (plain, 2)},
        _objective,
    )
    peers = {
        "faiss's `Kmeans`": (partial(pipelines.learn_codebook, n_words=_PAPER.words), 2),
        "`MiniBatchKMeans`": (_mini_batch, 5),
        "the same from a random start, in batches of 8,192": (
            partial(_mini_batch, init="random", n_init=1, batch_size=8192),
            5,
        ),
    }
    features = [to_unit(samples).astype(np.float32) for samples in whitened[:2]]
    yield from _compare(
        f"{_PAPER.words:,} words", features, lambda x: learn_codebook(x, _PAPER.words, seeded()), peers, _distortion
    )
