"""One block's codebook, against scikit-learn's MiniBatchKMeans and faiss's Kmeans, on one core."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import faiss
import numpy as np
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks.bench import Bench, timed
from dface.arrays import Floats
from dface.kernels.filtering import step_weights, unit_responses
from dface.method.blocks import cut_regions
from dface.method.codebook import learn_codebook
from dface.method.sampling import sample_patches
from dface.method.subspace import reduce_filters

_BLOCK = 9


def _scikit_learn(features: Floats, n_words: int, **options: Any) -> Floats:
    return MiniBatchKMeans(n_words, random_state=0, **options).fit(features).cluster_centers_


def _faiss(features: Floats, n_words: int) -> Floats:
    kmeans = faiss.Kmeans(features.shape[1], n_words, min_points_per_centroid=1)
    kmeans.train(features)
    return kmeans.centroids


PEERS = {
    "MiniBatchKMeans": _scikit_learn,
    "MiniBatchKMeans, random start": partial(_scikit_learn, init="random", n_init=1, batch_size=8192),
    "faiss.Kmeans": _faiss,
}


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    recipe = bench.encoder.recipe
    regions = next(islice(cut_regions(bench.faces.read("pixels"), recipe), _BLOCK, None))
    _, filters = reduce_filters(bench.encoder.filters[_BLOCK], recipe)
    features = unit_responses(sample_patches(regions, _BLOCK, recipe), step_weights(filters))

    def distortion(words: Floats) -> float:
        return float(faiss.knn(features, words, 1)[0].mean())

    with threadpool_limits(1):
        ours, words = timed(lambda: learn_codebook(features, recipe.words, np.random.default_rng(0)), repeats=2)
        for name, peer in PEERS.items():
            theirs, their_words = timed(partial(peer, features, recipe.words), repeats=2)
            yield {
                "peer": name,
                "dface_s": ours,
                "peer_s": theirs,
                "speed_ratio": theirs / ours,
                "distortion_ratio": distortion(words) / distortion(their_words),
            }
