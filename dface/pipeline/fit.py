"""A faces store to a model: a sample, its vocabulary, its Gram matrix, and the projection."""

from functools import partial

import numpy as np

from dface.arrays import Integers
from dface.method.wpca import decompose_block, learn_projection, place_block
from dface.pipeline.landmarks import with_landmarks
from dface.pipeline.learn import declare_vocabulary, learn, straightener
from dface.pipeline.products import Products
from dface.pipeline.refining import Refiner
from dface.pipeline.sample import Sample, choose_rows
from dface.pipeline.work import Work
from dface.pipeline.workers import Task, Workers
from dface.recipe import Recipe
from dface.stores.lock import locked
from dface.stores.store import Store, fingerprint
from dface.stores.writer import Writer, delete, refuse_others


def fit_model(
    faces: Store,
    model: Store,
    recipe: Recipe,
    workers: Workers,
    *,
    base: Store | None = None,
    refit: bool = False,
    keep_work: bool = False,
) -> None:
    """Fit on a sample of the store's faces. A ``base`` model lends its vocabulary.

    A model of this gallery is kept however the gallery has changed, unless it is to be ``refit``.
    """
    recipe, gallery = with_landmarks(recipe, faces, is_fixed=base is not None), faces.attrs["gallery"]
    settings, origin = recipe.model_dump(mode="json"), {"base model": base.attrs["fingerprint"] if base else ""}
    with locked(model) as lease:
        old = refuse_others(model, "model", **({} if refit else {"recipe": settings, "made_from": origin}))
        if old.get("complete") and old["gallery"] == gallery and not refit:
            return
        rows, others = choose_rows(faces, recipe)
        digests, other_digests = np.split(faces.read("digest")[np.r_[rows, others]], [len(rows)])
        made_from = origin | {"faces": fingerprint(np.r_[digests, np.sort(other_digests)])}
        if old.get("complete") and not refit:
            refuse_others(model, "model", made_from=made_from)
        is_same = bool(old) and (old["recipe"], old["made_from"]) == (settings, made_from)
        work = Work(Store(f"{model}.work"), made_from | {"order": fingerprint(other_digests)}, settings)
        with work.session(keep_work, replace=refit):
            if is_same and old["complete"]:
                return
            workers.check_sight([lease.path, *(f"{store}/zarr.json" for store in (faces, base) if store)])
            warps = straightener(faces, rows, recipe, base, work, workers)
            sample = Sample.gather(work.writer("sample"), faces, rows, 1, recipe, warps, workers)
            vocabulary = base or learn(sample, work, workers)
            sample.describe(vocabulary, sample.blocks, [recipe.word_coding], workers)
            spectra = _find_spectra(sample, work, workers)
            write = partial(_write_model, sample, vocabulary, warps, workers)
            if recipe.is_refined:
                write_draft = partial(write, spectra=spectra, digests=digests)
                spectra = [Refiner(faces, spectra[0], recipe, work).refine(others, write_draft, workers)]
                digests = np.r_[digests, spectra[0].read("digest")]
            if old and not is_same:  # only now, with the long steps done
                delete(model)
            writer = Writer(model, "model", made_from, settings)
            write(writer, spectra, digests)
            learnt = model.read("codebook"), model.read("mean"), model.read("projection", 0)
            writer.seal(gallery=gallery, n_faces=len(rows), fingerprint=fingerprint(made_from, settings, *learnt))


def _write_model(
    sample: Sample,
    vocabulary: Store,
    warps: Store | None,
    workers: Workers,
    writer: Writer,
    spectra: list[Store],
    digests: Integers,
) -> None:
    model, shape = writer.store, (len(sample.blocks), *sample.recipe.histogram_shape)
    counts = [spectrum.array("mixtures").shape[1] for spectrum in spectra]
    writer.begin()
    declare_vocabulary(writer, sample.recipe)
    writer.declare("mean", shape, [1])
    writer.declare("projection", (*shape, sum(counts)), [1])
    for name, values in (
        {"digest": digests} | ({"straightening": warps.read("straightening")} if warps else {})
    ).items():
        writer.declare(name, values.shape)
        model.write(name, ..., values)
    write_block = partial(_write_block, model, vocabulary, sample.store, spectra, counts)
    workers.run(writer, "project", [Task(partial(write_block, block)) for block in sample.blocks], "blocks")


def _find_spectra(sample: Sample, work: Work, workers: Workers) -> list[Store]:
    """Stores of `mixtures`: one for the whole face, one for each block, or none for a raw descriptor."""
    recipe = sample.recipe
    if recipe.reduction == "raw":
        return []
    if recipe.reduction == "blocks":
        spectra = [work.writer("spectrum", f"spectrum-{block}") for block in sample.blocks]
        tasks = [
            Task(partial(_decompose_block, sample.store, block, recipe.variance, spectra[block]))
            for block in sample.blocks
        ]
    else:
        gram = Products.declare(work.writer("products", "gram"), sample, sample, n_codings=1)
        gram.add(sample.blocks, workers)
        spectra = [work.writer("spectrum")]
        tasks = [Task(partial(gram.decompose, 0, *recipe.principal_range(sample.n_rows), spectra[0]))]
    workers.run(sample.writer, "decompose", tasks, "matrices")
    return [spectrum.store for spectrum in spectra]


def _decompose_block(sample: Store, block: int, variance: float, spectrum: Writer) -> None:
    features = sample.read("features", (0, block))
    spectrum.put({"mixtures": decompose_block(features, variance).mixtures})


def _write_block(
    model: Store, vocabulary: Store, sample: Store, spectra: list[Store], counts: list[int], block: int
) -> None:
    for name in ("filters", "codebook"):
        model.write(name, block, vocabulary.read(name, block))
    features = sample.read("features", (0, block))
    if len(spectra) > 1:
        mixtures = place_block(spectra[block].read("mixtures"), counts, block)
    else:
        mixtures = spectra[0].read("mixtures") if spectra else features[:, :0]
    mean, projection = learn_projection(features, mixtures)
    for name, values in {"mean": mean, "projection": projection}.items():
        model.write(name, block, values.reshape(model.array(name).shape[1:]))
