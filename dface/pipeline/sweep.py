"""Many recipes fitted on some faces and applied to others, sharing all that their settings share.

Recipes with one vocabulary share its learning and one search. Those with one coding too share one decomposition,
whatever their components and flips. No projection is ever formed: a test face's components follow from its dot
products with the training faces, which are summed as the blocks go by, a few at a time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dface.arrays import Floats, Integers
from dface.errors import SettingError
from dface.method import wpca
from dface.pipeline.learn import learn
from dface.pipeline.products import Products
from dface.pipeline.sample import Sample, choose_rows, step_name
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import MAX_SAMPLE, VOCABULARY_KEYS, Coding, Recipe
from dface.stores.layouts import LAYOUTS
from dface.stores.store import Store, fingerprint
from dface.stores.writer import Writer, delete

SCRATCH_BYTES = 18e9  # for features and products; regions and patches take up to 2 GB more
_CACHED_BYTES = 2e9
_SHARED_KEYS = (*VOCABULARY_KEYS, "lighting", "sample", "seed")


class Described(NamedTuple):
    """A fold's faces under one recipe, as unit vectors."""

    views: Floats  # (test face, view, component)
    training: Floats  # (sample, component), unmirrored; empty unless asked for
    training_rows: Integers  # (sample,)


class _Job(NamedTuple):
    """One decomposition, and the store that keeps its result."""

    coding: Coding
    reduction: str
    keep: Any  # the most components, or the largest share of the variance, that a recipe wants of it
    result: Writer


@dataclass(frozen=True)
class Sweep:
    """A fold: rows of a faces store to fit on and to describe, and a folder for its work and results."""

    faces: Store
    train: Integers
    test: Integers
    folder: Store
    workers: Workers
    base: Store | None = None
    keep_training: bool = False

    def describe(self, recipes: Sequence[Recipe]) -> Iterator[Described]:
        """Do the work that the folder has no result for, then yield each recipe's vectors in turn."""
        families = defaultdict(list)
        for recipe in recipes:
            families[fingerprint(recipe.only(*_SHARED_KEYS))].append(recipe)
        rows = {key: choose_rows(self.faces, family[0], self.train) for key, family in families.items()}
        plans = {key: self._plan(family, rows[key]) for key, family in families.items()}
        for key, family in families.items():
            if pending := [job for job in plans[key].values() if not job.result.is_complete]:
                n_views = max(recipe.n_views for recipe in family)
                for batch in _within_scratch(pending, family[0], len(rows[key]), len(self.test) * n_views):
                    self._compute(family[0], rows[key], n_views, batch)
        for recipe in recipes:
            key = fingerprint(recipe.only(*_SHARED_KEYS))
            yield _read(plans[key][recipe.word_coding, recipe.reduction].result.store, recipe, rows[key])

    def _plan(self, family: list[Recipe], rows: Integers) -> dict[tuple[Coding, str], _Job]:
        wanted: dict[tuple[Coding, str], Any] = {}
        for recipe in family:
            key = recipe.word_coding, recipe.reduction
            keep = recipe.variance if recipe.reduction == "blocks" else recipe.n_components(len(rows))
            wanted[key] = max(keep, wanted.get(key, keep))
        n_views = max(recipe.n_views for recipe in family)
        if any(reduction == "raw" for _, reduction in wanted) and len(self.test) * n_views > MAX_SAMPLE:
            raise SettingError(f"components=raw compares at most {MAX_SAMPLE:,} views of faces in a fold")

        jobs, made_from = {}, self._made_from(rows)
        for (coding, reduction), keep in wanted.items():
            settings = family[0].only(*_SHARED_KEYS) | coding._asdict() | {"reduction": reduction}
            store = self.folder / f"{fingerprint(settings, made_from)}.zarr"
            # An earlier result serves if it has as much as is wanted now.
            attrs, size = store.attrs, {"keep": keep, "views": n_views}
            if attrs.get("complete") and all(attrs["recipe"][key] >= size[key] for key in size):
                size = {key: attrs["recipe"][key] for key in size}
            else:
                delete(store)
            jobs[coding, reduction] = _Job(
                coding, reduction, keep, Writer(store, "fold", made_from, settings | size)
            )
        return jobs

    def _made_from(self, rows: Integers) -> dict[str, Any]:
        digests = self.faces.read("digest")
        return {
            "training faces": fingerprint(digests[rows]),
            "test faces": fingerprint(digests[self.test], self.keep_training),
            "base model": self.base and self.base.attrs["fingerprint"],
        }

    def _compute(self, recipe: Recipe, rows: Integers, n_views: int, jobs: list[_Job]) -> None:
        identity = fingerprint([(job.result.store.name, job.keep) for job in jobs], n_views)
        work, workers = Work(self.folder / f"{identity}.work", {"jobs": identity}, {}), self.workers
        codings, reductions = list(dict.fromkeys(job.coding for job in jobs)), {job.reduction for job in jobs}
        with work.session():
            train = Sample.gather(work.writer("sample", "train"), self.faces, rows, 1, recipe, workers)
            test = Sample.gather(work.writer("sample", "test"), self.faces, self.test, n_views, recipe, workers)
            vocabulary = self.base or learn(train, work, workers)
            sides = {"gram": (train, train), "cross": (test, train)} if "global" in reductions else {}
            sides |= {"raw": (test, test)} if "raw" in reductions else {}
            products = {
                name: Products.declare(work.writer("products", name), *samples, len(codings))
                for name, samples in sides.items()
            }
            reducer = _Reducer(work, train.store, test.store, products, codings, len(train.blocks))

            for blocks in _block_groups(train, test, len(codings)):
                for sample in [test] if reductions == {"raw"} else [train, test]:
                    sample.describe(vocabulary, blocks, codings, workers)
                for matrices in products.values():
                    matrices.add(blocks, workers)
                by_block = product([job for job in jobs if job.reduction == "blocks"], blocks)
                tasks = [Task(partial(reducer.project_block, job, block)) for job, block in by_block]
                workers.run(train.writer, step_name("decompose blocks", blocks), tasks, "matrices")
                for sample in (train, test):
                    sample.drop_features(blocks, len(codings))

            tasks = [Task(partial(reducer.finish, job, n_views, self.keep_training)) for job in jobs]
            workers.run(train.writer, "decompose", tasks, "matrices")


@dataclass(frozen=True)
class _Reducer:
    """The tasks that turn a fold's features and products into a job's result."""

    work: Work
    train: Store
    test: Store
    products: dict[str, Products]
    codings: list[Coding]
    n_blocks: int

    def project_block(self, job: _Job, block: int) -> None:
        where = self.codings.index(job.coding), block
        known, new = self.train.read("features", where), self.test.read("features", where)
        whitened = _whiten(known @ known.T, new @ known.T, job.keep)
        self._part(job, block).put(whitened | {"components": whitened["components"][:, None]})

    def finish(self, job: _Job, n_views: int, keep_training: bool) -> None:
        coding = self.codings.index(job.coding)
        if job.reduction == "global":
            result = _whiten(self.products["gram"].matrix(coding), self.products["cross"].matrix(coding), job.keep)
        elif job.reduction == "blocks":
            parts = [self._part(job, block).store for block in range(self.n_blocks)]
            result = {name: np.concatenate([part.read(name) for part in parts], -1) for name in LAYOUTS["fold"]}
        else:
            vectors = wpca.factorise(self.products["raw"].matrix(coding))
            result = {"components": vectors, "training": vectors[:0]}
        result["components"] = result["components"].reshape(-1, n_views, result["components"].shape[-1])
        job.result.put(result if keep_training else result | {"training": result["training"][:0]})

    def _part(self, job: _Job, block: int) -> Writer:
        return self.work.writer("fold", f"block-{self.codings.index(job.coding)}-{block}")


def _block_groups(train: Sample, test: Sample, n_codings: int) -> list[range]:
    """Runs of blocks whose features fit in the scratch space."""
    products = n_codings * _product_bytes(train.n_rows, test.n_rows)
    each = 4 * n_codings * (train.n_rows + test.n_rows) * train.recipe.words
    # Every run rewrites the products. Beyond some times their size, more features only crowd out the disk's cache.
    size = max(int(min(SCRATCH_BYTES - products, max(4 * products, _CACHED_BYTES)) // each), 1)
    return [train.blocks[first : first + size] for first in train.blocks[::size]]


def _product_bytes(n_train: int, n_test: int) -> float:
    # A Gram matrix keeps the tiles on and below its diagonal.
    return 4 * (0.6 * n_train**2 + n_train * n_test)


def _within_scratch(jobs: list[_Job], recipe: Recipe, n_train: int, n_test: int) -> list[list[_Job]]:
    """As few batches as leave room for their products and one block's features. Each batch searches anew."""
    codings = list(dict.fromkeys(job.coding for job in jobs))
    each = _product_bytes(n_train, n_test) + 4 * (n_train + n_test) * recipe.words
    size = max(int(SCRATCH_BYTES // each), 1)
    return [
        [job for job in jobs if job.coding in codings[start : start + size]]
        for start in range(0, len(codings), size)
    ]


def _whiten(gram: Floats, cross: Floats, keep: int | float) -> dict[str, Floats]:
    spectrum = wpca.decompose(gram, keep)
    return {
        "components": wpca.project_products(cross, spectrum),
        "training": spectrum.mixtures * (spectrum.variances * (len(gram) - 1)),
        "shares_before": spectrum.shares_before,
    }


def _read(result: Store, recipe: Recipe, rows: Integers) -> Described:
    kept: Any = slice(recipe.n_components(len(rows)) or None)
    if recipe.reduction == "blocks":
        kept = result.read("shares_before") < recipe.variance
    views = result.read("components")[:, : recipe.n_views][..., kept]
    return Described(wpca.to_unit(views), wpca.to_unit(result.read("training")[:, kept]), rows)
