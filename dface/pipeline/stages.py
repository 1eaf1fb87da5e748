"""The stages as Python functions. Each takes paths or URLs, resumes if it was cut short, and returns a dataset.

All take ``workers``, a number of local threads. Without it they use the current `distributed.Client`, or else
every core. ``progress`` shows bars on standard error.
"""

from pathlib import Path
from typing import Any

import xarray as xr

from dface.errors import SettingError, StoreError
from dface.images.sources import list_source
from dface.pipeline.encode import encode_faces
from dface.pipeline.fit import fit_model
from dface.pipeline.ingest import CHUNK_SIZE, ingest_images
from dface.pipeline.verify import score_pairs, summarise
from dface.pipeline.workers import Workers
from dface.recipe import RecipeSource, gather_settings, inherit, make_recipe
from dface.stores.store import Location, Store
from dface.stores.writer import holds_other_than, refuse_others
from dface.tables.pairs import read_pairs
from dface.tables.writing import check_writable, write_table

RUN_STORES = ("faces", "model", "descriptors")


def ingest(
    source: str | Path,
    faces: Location,
    *,
    align: str,
    chunk_size: int = CHUNK_SIZE,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Read a folder tree or a manifest into a faces store.

    ``align`` is "lfw", "crop" or "eyes". An image that fails gets a `status` and a `reason`. ``chunk_size``
    faces make one task, here and in `encode`.
    """
    store = Store.at(faces)
    ingest_images(list_source(source), source, store, align, Workers(workers, progress), chunk_size)
    return store.dataset()


def fit(
    faces: Location,
    model: Location,
    *,
    preset: str | None = None,
    recipe: RecipeSource = None,
    from_model: Location | None = None,
    keep_work: bool = False,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Learn a model from a faces store, without labels.

    ``settings`` override ``recipe`` (a `Recipe`, a mapping or a TOML file), which overrides ``preset``.
    ``from_model`` keeps that model's filters and codebooks, and learns only the projection. ``keep_work``
    leaves the folder ``MODEL.work``.
    """
    base = None if from_model is None else Store.open(from_model, "model")
    chosen = inherit(base.recipe if base else None, gather_settings(preset, recipe, settings))
    store = Store.at(model)
    fit_model(Store.open(faces, "faces"), store, chosen, Workers(workers, progress), base=base, keep_work=keep_work)
    return store.dataset()


def encode(
    faces: Location,
    model: Location,
    descriptors: Location,
    *,
    raw: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Describe every face with a model. ``raw`` keeps the histograms too."""
    store = Store.at(descriptors)
    encode_faces(Store.open(faces, "faces"), Store.open(model, "model"), store, Workers(workers, progress), raw=raw)
    return store.dataset()


def run(
    source: str | Path,
    out: Location,
    *,
    align: str,
    preset: str | None = None,
    recipe: RecipeSource = None,
    model: Location | None = None,
    raw: bool = False,
    keep_work: bool = False,
    chunk_size: int = CHUNK_SIZE,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """`ingest`, `fit` and `encode` into the folder ``out``, and return the descriptors.

    A ``model`` is used as it is, in place of the fit.
    """
    if model is not None and (preset or recipe or settings):
        raise SettingError("a model is used as it is, so it can't be given with a preset, recipe or setting")
    faces, fitted, descriptors = (Store.at(out, f"{kind}.zarr") for kind in RUN_STORES)
    # What a later stage would refuse is refused before the first has spent any time.
    if holds_other_than(Store.at(out), [f"{kind}.zarr" for kind in RUN_STORES]):
        raise StoreError(f"{out} holds something else: choose a new or empty folder")
    if model is None:
        chosen = make_recipe(preset, recipe, **settings)
        refuse_others(fitted, "model", recipe=chosen.model_dump(exclude={"landmarks"}))
    else:
        fitted = Store.open(model, "model")
        chosen = fitted.recipe
    refuse_others(
        descriptors, "descriptors", recipe=chosen.model_dump(exclude={"landmarks"}), made_from={"raw": raw}
    )

    pool = Workers(workers, progress)
    ingest_images(list_source(source), source, faces, align, pool, chunk_size)
    if model is None:
        fit_model(faces, fitted, chosen, pool, keep_work=keep_work)
    encode_faces(faces, fitted, descriptors, pool, raw=raw)
    return descriptors.dataset()


def verify(descriptors: Location, pairs: str | Path, *, scores: str | Path | None = None) -> xr.Dataset:
    """Score the pairs of an LFW list or of a CSV of ``a,b[,same]``, and write them to ``scores`` if it is given.

    The dataset has `a`, `b`, `score` and any labels along `pair`. With labels, its attributes have `auc`,
    `eer` and `accuracy`.
    """
    store, listed = Store.open(descriptors, "descriptors"), read_pairs(pairs)
    columns = [column for column in ("fold", "a", "b", "same") if column in listed]
    if scores is not None:
        check_writable(scores, [*columns, "score"])
    scored = listed[columns].assign(score=score_pairs(store, listed, pairs))
    if scores is not None:
        write_table(scored, scores)
    variables = {name: ("pair", values.to_numpy()) for name, values in scored.items()}
    return xr.Dataset(variables, attrs=summarise(scored)).set_coords(["a", "b"])
