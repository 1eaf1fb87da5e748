"""From a fold's two samples to each job's components, within the scratch space.

A test face's components follow from its dot products with the training faces, which are summed as the blocks go
by, a few at a time. Where the training features can all be kept and few components are wanted, a projection is
formed instead.
"""

import io
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dface.arrays import Floats
from dface.method import wpca
from dface.pipeline.products import Products
from dface.pipeline.projecting import Projector
from dface.pipeline.sample import Sample, step_name
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Coding, Recipe
from dface.stores.store import Store
from dface.stores.writer import Writer

SCRATCH_BYTES = 18e9  # for features and products; regions and patches take up to 2 GB more
_CACHED_BYTES = 2e9


class Job(NamedTuple):
    """One decomposition, and the store that keeps its result."""

    coding: Coding
    reduction: str
    keep: Any  # the most components, or the largest share of the variance, that a recipe wants of it
    least: int | None  # components that will do
    result: Writer


def within_scratch(jobs: list[Job], recipe: Recipe, n_train: int, n_test: int) -> list[list[Job]]:
    """As few batches as leave room for their products and one block's features. Each batch searches anew."""
    codings = _codings(jobs)
    each = _product_bytes(n_train, n_test) + 4 * (n_train + n_test) * recipe.histogram_size
    size = max(int(SCRATCH_BYTES // each), 1)
    return [
        [job for job in jobs if job.coding in codings[start : start + size]]
        for start in range(0, len(codings), size)
    ]


@dataclass(frozen=True)
class Reducer:
    jobs: list[Job]
    train: Sample
    test: Sample
    vocabulary: Store
    work: Work
    n_views: int
    keep_training: bool

    def run(self, workers: Workers) -> None:
        (self._project if self._pays_to_project() else self._compare)(workers)

    def _pays_to_project(self) -> bool:
        if any(job.reduction != "global" for job in self.jobs):
            return False
        n_train, n_test, n_components = self.train.n_rows, self.test.n_rows, max(job.keep for job in self.jobs)
        n_features = len(self.train.blocks) * self.train.recipe.histogram_size
        each = _product_bytes(n_train, 0) + 4 * (n_train + n_components) * n_features
        # Twice, since the projection is formed in floats.
        is_less_work = n_components * (2 * n_train + n_test) < n_train * n_test
        return bool(is_less_work and len(self.jobs) * each <= SCRATCH_BYTES)

    def _project(self, workers: Workers) -> None:
        train, codings = self.train, _codings(self.jobs)
        gram = Products.declare(self.work.writer("products", "gram"), train, train, len(codings))
        train.describe(self.vocabulary, train.blocks, codings, workers)
        gram.add(train.blocks, workers)
        spectra, outputs = (
            [self.work.writer(kind, f"{kind}-{coding}") for coding in range(len(codings))]
            for kind in ("spectrum", "projected")
        )
        tasks = [
            Task(partial(gram.decompose, coding, job.least, job.keep, spectra[coding]))
            for coding, job in enumerate(self.jobs)
        ]
        workers.run(train.writer, "decompose", tasks, "matrices")
        stores = [spectrum.store for spectrum in spectra]
        Projector(train, self.test, self.vocabulary, codings, stores, outputs).run(workers)
        for job, spectrum, output in zip(self.jobs, stores, outputs, strict=True):
            principal = {name: spectrum.read(name) for name in ("training", "levels")}
            self._put(job, principal | {"components": output.store.read("components")})

    def _compare(self, workers: Workers) -> None:
        train, test = self.train, self.test
        codings, reductions = _codings(self.jobs), {job.reduction for job in self.jobs}
        sides = {"gram": (train, train), "cross": (test, train)} if "global" in reductions else {}
        sides |= {"raw": (test, test)} if "raw" in reductions else {}
        products = {
            name: Products.declare(self.work.writer("products", name), *samples, len(codings))
            for name, samples in sides.items()
        }
        whitened = self.work.writer("whitened")
        if "blocks" in reductions:
            whitened.begin()
        for blocks in _block_groups(train, test, len(codings)):
            for sample in [test] if reductions == {"raw"} else [train, test]:
                sample.describe(self.vocabulary, blocks, codings, workers)
            for matrices in products.values():
                matrices.add(blocks, workers)
            by_block = product([job for job in self.jobs if job.reduction == "blocks"], blocks)
            tasks = [Task(partial(self._whiten_block, job, block, whitened.store)) for job, block in by_block]
            workers.run(train.writer, step_name("decompose blocks", blocks), tasks, "matrices")
            for sample in (train, test):
                sample.drop_features(blocks, len(codings))
        tasks = [Task(partial(self._finish, job, products, whitened.store)) for job in self.jobs]
        workers.run(train.writer, "decompose", tasks, "matrices")

    def _whiten_block(self, job: Job, block: int, whitened: Store) -> None:
        known, new = (
            sample.store.read("features", (self._place(job), block)) for sample in (self.train, self.test)
        )
        spectrum, packed = wpca.decompose_block(known, job.keep), io.BytesIO()
        mean, projection = wpca.learn_projection(known, spectrum.mixtures)
        np.savez(packed, allow_pickle=False, **_result(spectrum, (new - mean) @ projection))
        whitened.write_file(self._part(job, block), packed.getvalue())

    def _finish(self, job: Job, products: dict[str, Products], whitened: Store) -> None:
        coding = self._place(job)
        if job.reduction == "global":
            spectrum = wpca.decompose(products["gram"].matrix(coding), job.keep, job.least)
            result = _result(spectrum, wpca.project_products(products["cross"].matrix(coding), spectrum))
        elif job.reduction == "blocks":
            parts = [np.load(io.BytesIO(whitened.read_file(self._part(job, block)))) for block in self.train.blocks]
            result = {name: np.concatenate([part[name] for part in parts], -1) for name in parts[0]}
        else:
            vectors = wpca.factorise(products["raw"].matrix(coding))
            result = {"components": vectors, "training": vectors[:0]}
        self._put(job, result)

    def _put(self, job: Job, result: dict[str, Floats]) -> None:
        result["components"] = result["components"].reshape(-1, self.n_views, result["components"].shape[-1])
        job.result.put(result if self.keep_training else result | {"training": result["training"][:0]})

    def _place(self, job: Job) -> int:
        return _codings(self.jobs).index(job.coding)

    def _part(self, job: Job, block: int) -> str:
        return f"{self._place(job)}-{block}.npz"


def _codings(jobs: list[Job]) -> list[Coding]:
    return list(dict.fromkeys(job.coding for job in jobs))


def _block_groups(train: Sample, test: Sample, n_codings: int) -> list[range]:
    """Runs of blocks whose features fit in the scratch space."""
    products = n_codings * _product_bytes(train.n_rows, test.n_rows)
    each = 4 * n_codings * (train.n_rows + test.n_rows) * train.recipe.histogram_size
    # Every run rewrites the products. Beyond some times their size, more features only crowd out the disk's cache.
    size = max(int(min(SCRATCH_BYTES - products, max(4 * products, _CACHED_BYTES)) // each), 1)
    return [train.blocks[first : first + size] for first in train.blocks[::size]]


def _product_bytes(n_train: int, n_test: int) -> float:
    # A Gram matrix keeps the tiles on and below its diagonal.
    return 4 * (0.6 * n_train**2 + n_train * n_test)


def _result(spectrum: wpca.Spectrum, components: Floats) -> dict[str, Floats]:
    return {
        "components": components,
        "training": spectrum.training,
        "levels": spectrum.levels,
        "shares_before": spectrum.shares_before,
    }
