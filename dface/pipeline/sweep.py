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
from dface.method.self_training import refine
from dface.pipeline.learn import learn, straightener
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
_SHARED_KEYS = (*VOCABULARY_KEYS, "lighting", "stride", "histogram_size", "sample", "seed")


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
    least: int | None  # components that will do
    result: Writer


class _Rows(NamedTuple):
    """What a family of recipes needs of a fold."""

    sample: Integers
    described: Integers  # the test faces, and then any training faces outside the sample that self-training seeks
    n_views: int
    keep_training: bool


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
        rows = {key: self._rows(family) for key, family in families.items()}
        plans = {key: self._plan(family, rows[key]) for key, family in families.items()}
        for key, family in families.items():
            if pending := [job for job in plans[key].values() if not job.result.is_complete]:
                for batch in _within_scratch(pending, family[0], rows[key]):
                    self._compute(family[0], rows[key], batch)
        for recipe in recipes:
            key = fingerprint(recipe.only(*_SHARED_KEYS))
            result = plans[key][recipe.word_coding, recipe.reduction].result.store
            yield _read(result, recipe, rows[key].sample, len(self.test))

    def _rows(self, family: list[Recipe]) -> _Rows:
        greediest = max(family, key=lambda recipe: recipe.is_self_trained)
        sample, others = choose_rows(self.faces, greediest, self.train)
        n_views = max(recipe.n_views for recipe in family)
        return _Rows(sample, np.r_[self.test, others], n_views, self.keep_training or greediest.is_self_trained)

    def _plan(self, family: list[Recipe], rows: _Rows) -> dict[tuple[Coding, str], _Job]:
        wanted: dict[tuple[Coding, str], list[tuple[int, float]]] = defaultdict(list)
        for recipe in family:
            extent = (
                (0, recipe.variance) if recipe.reduction == "blocks" else recipe.principal_range(len(rows.sample))
            )
            wanted[recipe.word_coding, recipe.reduction].append(extent)
        if any(reduction == "raw" for _, reduction in wanted) and len(rows.described) * rows.n_views > MAX_SAMPLE:
            raise SettingError(f"components=raw compares at most {MAX_SAMPLE:,} views of faces in a fold")

        jobs, made_from = {}, self._made_from(rows)
        for (coding, reduction), extents in wanted.items():
            least, keep = map(max, zip(*extents, strict=True))
            settings = family[0].only(*_SHARED_KEYS) | coding._asdict() | {"reduction": reduction}
            store = self.folder / f"{fingerprint(settings, made_from)}.zarr"
            # An earlier result serves if it has as much as is wanted now.
            attrs, size = store.attrs, {"keep": keep, "views": rows.n_views}
            if attrs.get("complete") and all(attrs["recipe"][key] >= size[key] for key in size):
                size = {key: attrs["recipe"][key] for key in size}
            else:
                delete(store)
            jobs[coding, reduction] = _Job(
                coding, reduction, keep, least or None, Writer(store, "fold", made_from, settings | size)
            )
        return jobs

    def _made_from(self, rows: _Rows) -> dict[str, Any]:
        digests = self.faces.read("digest")
        return {
            "training faces": fingerprint(digests[rows.sample]),
            "test faces": fingerprint(digests[rows.described], rows.keep_training),
            "base model": self.base and self.base.attrs["fingerprint"],
        }

    def _compute(self, recipe: Recipe, rows: _Rows, jobs: list[_Job]) -> None:
        identity = fingerprint([(job.result.store.name, job.keep) for job in jobs], rows.n_views)
        work, workers = Work(self.folder / f"{identity}.work", {"jobs": identity}, {}), self.workers
        codings, reductions = list(dict.fromkeys(job.coding for job in jobs)), {job.reduction for job in jobs}
        with work.session():
            warps = straightener(self.faces, rows.sample, recipe, self.base, work, workers)
            train, test = (
                Sample.gather(work.writer("sample", name), self.faces, own, n_views, recipe, warps, workers)
                for name, own, n_views in [("train", rows.sample, 1), ("test", rows.described, rows.n_views)]
            )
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

            tasks = [Task(partial(reducer.finish, job, rows.n_views, rows.keep_training)) for job in jobs]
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
        whitened = _whiten(known @ known.T, new @ known.T, job)
        self._part(job, block).put(whitened | {"components": whitened["components"][:, None]})

    def finish(self, job: _Job, n_views: int, keep_training: bool) -> None:
        coding = self.codings.index(job.coding)
        if job.reduction == "global":
            result = _whiten(self.products["gram"].matrix(coding), self.products["cross"].matrix(coding), job)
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
    each = 4 * n_codings * (train.n_rows + test.n_rows) * train.recipe.histogram_size
    # Every run rewrites the products. Beyond some times their size, more features only crowd out the disk's cache.
    size = max(int(min(SCRATCH_BYTES - products, max(4 * products, _CACHED_BYTES)) // each), 1)
    return [train.blocks[first : first + size] for first in train.blocks[::size]]


def _product_bytes(n_train: int, n_test: int) -> float:
    # A Gram matrix keeps the tiles on and below its diagonal.
    return 4 * (0.6 * n_train**2 + n_train * n_test)


def _within_scratch(jobs: list[_Job], recipe: Recipe, rows: _Rows) -> list[list[_Job]]:
    """As few batches as leave room for their products and one block's features. Each batch searches anew."""
    codings = list(dict.fromkeys(job.coding for job in jobs))
    n_train, n_test = len(rows.sample), len(rows.described) * rows.n_views
    each = _product_bytes(n_train, n_test) + 4 * (n_train + n_test) * recipe.histogram_size
    size = max(int(SCRATCH_BYTES // each), 1)
    return [
        [job for job in jobs if job.coding in codings[start : start + size]]
        for start in range(0, len(codings), size)
    ]


def _whiten(gram: Floats, cross: Floats, job: _Job) -> dict[str, Floats]:
    spectrum = wpca.decompose(gram, job.keep, job.least)
    return {
        "components": wpca.project_products(cross, spectrum),
        "training": spectrum.training,
        "levels": spectrum.levels,
        "shares_before": spectrum.shares_before,
    }


def _read(result: Store, recipe: Recipe, rows: Integers, n_test: int) -> Described:
    kept: Any = slice(recipe.principal_range(len(rows))[1] or None)
    if recipe.reduction == "blocks":
        kept = result.read("shares_before") < recipe.variance
    views, others = np.split(result.read("components")[:, : recipe.n_views][..., kept], [n_test])
    training = result.read("training")[:, kept]
    if recipe.is_refined:
        refinement = refine(training, others[:, 0], result.read("levels")[kept], recipe)
        views, training = np.tensordot(views, refinement, axes=1), training @ refinement
    return Described(wpca.to_unit(views), wpca.to_unit(training), rows)
