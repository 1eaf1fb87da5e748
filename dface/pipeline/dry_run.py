"""How long stages will take, from a few seconds of their own work on this machine. Nothing is written."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dface.arrays import Pixels
from dface.datasets import make_faces
from dface.images.placing import Alignment
from dface.method import wpca
from dface.method.blocks import as_canvases, count_blocks, cut_regions
from dface.method.coding import make_coder
from dface.method.sampling import sample_patches
from dface.method.straightening import MAX_FACES, learn_straightening, straighten
from dface.method.vocabulary import learn_vocabulary
from dface.pipeline.costs import Need, likely_components, peak_storage
from dface.pipeline.threads import one_thread_each
from dface.pipeline.workers import Workers
from dface.recipe import Recipe

_TRIAL_IMAGES, _TRIAL_MATRIX = 16, 1500
_STORING_SECONDS = 3e-4  # to hash and compress one face


def estimate(
    needs: Sequence[Need],
    workers: Workers,
    images: pd.DataFrame | None = None,
    alignment: Alignment | None = None,
    recipe: Recipe | None = None,
) -> xr.Dataset:
    """Along `stage`: the `faces` to do, `seconds`, `memory_per_worker`, and the bytes `stored` and of `scratch`."""
    cores, by_stage = workers.n_threads(), {need.stage: need for need in needs}
    seconds = dict.fromkeys(by_stage, 0.0)
    with one_thread_each():
        if images is not None and alignment is not None:
            some = images.sample(min(len(images), _TRIAL_IMAGES), random_state=0)
            reading = _seconds(lambda: alignment.place(some)) / len(some)
            seconds["ingest"] = by_stage["ingest"].faces * (reading + _STORING_SECONDS) / cores
        if recipe is not None:
            seconds |= _method_seconds(by_stage, recipe, cores)
    table = pd.DataFrame(needs).set_index("stage").rename(columns={"memory": "memory_per_worker"})
    table.insert(1, "seconds", pd.Series(seconds))
    totals = {"cores": cores, "seconds": sum(seconds.values()), "storage": peak_storage(needs)}
    return table.to_xarray().assign_attrs(totals, memory_per_worker=max(need.memory for need in needs))


def _method_seconds(needs: dict[str, Need], recipe: Recipe, cores: int) -> dict[str, float]:
    n_blocks, drawn = count_blocks(recipe), as_canvases(make_faces(32, 4).images)
    regions = next(cut_regions(drawn, recipe.model_copy(update={"landmarks": ()})))
    patches, learnt = sample_patches(regions, 0, recipe), []
    learning = _seconds(lambda: learnt.append(learn_vocabulary(patches, len(regions), 0, recipe)))
    coder = make_coder(*learnt[0], recipe, 0)
    cut = n_blocks * _seconds(lambda: coder.histograms(regions, [recipe.word_coding])) / len(regions)
    straightening = _straightening_seconds(drawn, recipe)
    view = recipe.cuts_per_view * cut + straightening / recipe.n_views
    matrix = np.random.default_rng(0).standard_normal((_TRIAL_MATRIX, _TRIAL_MATRIX), np.float32)
    product = n_blocks * recipe.histogram_size * _seconds(lambda: matrix @ matrix) / _TRIAL_MATRIX**3
    width = likely_components(max(need.faces for need in needs.values()), recipe)

    seconds = {}
    if "fit" in needs:
        n = min(needs["fit"].faces, recipe.sample)
        # One task decomposes the Gram matrix, and one learns each block, however many cores there are.
        alone = _seconds(lambda: wpca.decompose(matrix @ matrix.T, 100)) * (n / _TRIAL_MATRIX) ** 3 / 2
        alone += 3 * min(n, MAX_FACES) * straightening  # each round sees a face as it is, and jolted both ways
        shared = (needs["fit"].faces * (view + width * product) + n * n / 4 * product) / cores
        seconds["fit"] = (alone + shared + learning * -(-n_blocks // cores)) * bool(n)
    if "encode" in needs:
        seconds["encode"] = needs["encode"].faces * recipe.n_views * (view + width * product) / cores
    return seconds


def _straightening_seconds(canvases: Pixels, recipe: Recipe) -> float:
    if not recipe.straighten:
        return 0
    weights = learn_straightening(canvases[:2], recipe.seed)
    return _seconds(lambda: straighten(canvases, weights)) / len(canvases)


def _seconds(call: Callable[[], Any]) -> float:
    """Of a second call, since the first may compile."""
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start
