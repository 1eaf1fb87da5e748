"""A faces store to a model: a sample, its vocabulary, its Gram matrix, and the projection."""

from functools import partial

import numpy as np

from dface.arrays import Integers
from dface.method.blocks import N_BLOCKS
from dface.method.wpca import decompose, learn_projection
from dface.pipeline.learn import declare_vocabulary, learn
from dface.pipeline.products import Products
from dface.pipeline.sample import Sample, choose_rows
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.stores.store import Store, fingerprint
from dface.stores.writer import Writer


def fit_model(
    faces: Store,
    model: Store,
    recipe: Recipe,
    workers: Workers,
    *,
    base: Store | None = None,
    among: Integers | None = None,
    keep_work: bool = False,
) -> None:
    """Fit on the store's faces, or on those ``among`` some rows. A ``base`` model lends its vocabulary."""
    rows = choose_rows(faces, recipe, among)
    made_from = {"faces": fingerprint(faces.read("digest")[rows]), "base model": base and base.attrs["fingerprint"]}
    writer = Writer(model, "model", made_from, recipe.model_dump())
    work = Work(Store(f"{model}.work"), made_from, recipe.model_dump())
    with work.session(keep_work):
        if writer.is_complete:
            return
        sample = Sample.gather(work.writer("sample"), faces, rows, 1, recipe, workers)
        vocabulary = base or learn(sample, work, workers)
        sample.describe(vocabulary, range(N_BLOCKS), [recipe.word_coding], workers)
        n_components = recipe.n_components(len(rows))
        mixtures = _find_mixtures(sample, n_components, work, workers) if n_components else None

        writer.begin()
        declare_vocabulary(writer, recipe)
        writer.declare("mean", (N_BLOCKS, recipe.words), [1])
        writer.declare("projection", (N_BLOCKS, recipe.words, n_components), [1])
        write_block = partial(_write_block, model, vocabulary, sample.store, mixtures)
        workers.run(writer, "project", [Task(partial(write_block, block)) for block in range(N_BLOCKS)], "blocks")
        learnt = model.read("codebook"), model.read("mean"), model.read("projection", 0)
        writer.seal(n_faces=len(rows), fingerprint=fingerprint(made_from, recipe.model_dump(), *learnt))


def _find_mixtures(sample: Sample, n_components: int, work: Work, workers: Workers) -> Store:
    writer = work.writer("products", "gram")
    gram = Products.declare(writer, sample, sample, n_codings=1)
    gram.add(writer, range(N_BLOCKS), workers)
    writer.declare("mixtures", (sample.n_rows, n_components))
    workers.run(writer, "decompose", [Task(partial(_decompose, gram, n_components))], "matrices")
    return writer.store


def _decompose(gram: Products, n_components: int) -> None:
    gram.store.write("mixtures", ..., decompose(gram.matrix(0), n_components).mixtures)


def _write_block(model: Store, vocabulary: Store, sample: Store, mixtures: Store | None, block: int) -> None:
    for name in ("filters", "codebook"):
        model.write(name, block, vocabulary.read(name, block))
    features = sample.read("features", (0, block))
    weights = mixtures.read("mixtures") if mixtures else np.empty((len(features), 0), np.float32)
    mean, projection = learn_projection(features, weights)
    model.write("mean", block, mean)
    model.write("projection", block, projection)
