"""The stages as Python functions. Each takes paths or URLs, resumes if it was cut short, and returns a dataset.

All take ``workers``, a number of local threads. Without it they use the current `distributed.Client`, or else
every core. ``progress`` shows bars on standard error. With ``dry_run`` they only return an estimate.
"""

from pathlib import Path
from typing import Any

import xarray as xr

from dface.errors import DfaceError, SettingError, StoreError
from dface.images.sources import list_source
from dface.pipeline import costs
from dface.pipeline.alignment import choose_alignment
from dface.pipeline.encode import encode_faces
from dface.pipeline.fit import fit_model
from dface.pipeline.ingest import Ingest
from dface.pipeline.workers import Workers
from dface.recipe import Recipe, RecipeSource, gather_settings, inherit, make_recipe
from dface.stores.store import Location, Store
from dface.stores.writer import holds_other_than, refuse_others
lazy from dface.pipeline.dry_run import estimate  # draws faces and learns, which `encode` need not import

_RUN_STORES = ("faces.zarr", "model.zarr", "descriptors.zarr")


def ingest(
    source: str | Path,
    store: Location,
    *,
    align: str,
    faces: str | None = None,
    detector: str | Path | None = None,
    prune: bool = False,
    chunk_size: int | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Make a faces store from a source, or bring one up to date with it.

    ``align`` is "detect", "crop", "lfw" or "eyes". With "detect", ``faces`` is "all" or "central", and
    ``detector`` a copy of YuNet's file. An image that fails gets a `status` and a `reason`. ``prune`` drops the
    faces whose images are gone even if most are. ``chunk_size`` faces make one task and one file.
    """
    gallery, pool, images = Store.at(store), Workers(workers, progress), list_source(source)
    job = Ingest(source, gallery, choose_alignment(align, faces, detector), pool, chunk_size, prune)
    job.check(images)
    needs = [costs.ingest_need(len(images), gallery, job.alignment.detects)]
    if dry_run:
        return _estimate(needs, gallery, pool, images=images, alignment=job.alignment)
    costs.refuse_unless_fits(needs, gallery, pool)
    job.run(images)
    return gallery.dataset()


def fit(
    faces: Location,
    model: Location,
    *,
    preset: str | None = None,
    recipe: RecipeSource = None,
    from_model: Location | None = None,
    refit: bool = False,
    keep_work: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Learn a model from a faces store, without labels.

    ``settings`` override ``recipe`` (a `Recipe`, a mapping or a TOML file), which overrides ``preset``.
    ``from_model`` keeps that model's filters and codebooks, and learns only the projection. A model of this
    gallery that is there already is kept, unless ``refit``. ``keep_work`` leaves the folder ``MODEL.work``.
    """
    base = None if from_model is None else Store.open(from_model, "model")
    chosen = inherit(base.recipe if base else None, gather_settings(preset, recipe, settings))
    gallery, store, pool = Store.open(faces, "faces"), Store.at(model), Workers(workers, progress)
    if base == store:
        raise SettingError(f"{store} can't be both the model to start from and the output")
    needs = [costs.fit_need(gallery.array("key").shape[0], chosen, store, refit)]
    if dry_run:
        return _estimate(needs, store, pool, recipe=chosen)
    costs.refuse_unless_fits(needs, store, pool)
    fit_model(gallery, store, chosen, pool, base=base, refit=refit, keep_work=keep_work)
    return store.dataset()


def encode(
    faces: Location,
    model: Location,
    descriptors: Location,
    *,
    raw: bool = False,
    bits: int = 32,
    dry_run: bool = False,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Describe every face with a model, or those that have changed. ``raw`` keeps the histograms too.

    With ``bits=8``, descriptors take a quarter of the room, and are still read as floats.
    """
    gallery, fitted = Store.open(faces, "faces"), Store.open(model, "model")
    store, pool, width = Store.at(descriptors), Workers(workers, progress), fitted.array("projection").shape[-1]
    _check_bits(bits, fitted.recipe)
    needs = [costs.encode_need(gallery.array("key").shape[0], fitted.recipe, width, store, raw, bits, anew=False)]
    if dry_run:
        return _estimate(needs, store, pool, recipe=fitted.recipe)
    costs.refuse_unless_fits(needs, store, pool)
    encode_faces(gallery, fitted, store, pool, raw=raw, bits=bits)
    return store.dataset()


def run(
    source: str | Path,
    out: Location,
    *,
    align: str,
    faces: str | None = None,
    detector: str | Path | None = None,
    preset: str | None = None,
    recipe: RecipeSource = None,
    model: Location | None = None,
    refit: bool = False,
    prune: bool = False,
    raw: bool = False,
    bits: int = 32,
    keep_work: bool = False,
    chunk_size: int | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """`ingest`, `fit` and `encode` into the folder ``out``, and return the descriptors.

    A ``model`` is used as it is, in place of the fit.
    """
    if model is not None and (preset or recipe or settings or refit):
        raise SettingError("a model is used as it is, so it can't be given with a preset, recipe, setting or refit")
    folder, pool = Store.at(out), Workers(workers, progress)
    gallery, fitted, descriptors = (folder / name for name in _RUN_STORES)
    fitted = fitted if model is None else Store.open(model, "model")
    chosen = make_recipe(preset, recipe, **settings) if model is None else fitted.recipe

    # What a later stage would refuse is refused before the first has spent any time.
    _check_bits(bits, chosen)
    if holds_other_than(folder, [*_RUN_STORES, f"{gallery.name}.work"]):
        raise StoreError(f"{out} holds something else: choose a new or empty folder")
    expected = {} if refit else chosen.model_dump(mode="json", exclude={"landmarks"})
    refuse_others(fitted, "model", recipe=expected)
    refuse_others(
        descriptors, "descriptors", recipe=expected, made_from={} if refit else {"raw": raw, "bits": bits}
    )
    images = list_source(source)
    job = Ingest(source, gallery, choose_alignment(align, faces, detector), pool, chunk_size, prune)
    job.check(images)
    fit_need = costs.fit_need(len(images), chosen, fitted, refit)
    width = costs.likely_components(len(images), chosen) if fit_need.faces else fitted.array("projection").shape[-1]
    needs = [
        costs.ingest_need(len(images), gallery, job.alignment.detects),
        fit_need,
        costs.encode_need(len(images), chosen, width, descriptors, raw, bits, anew=refit),
    ]
    if dry_run:
        return _estimate(needs, folder, pool, images=images, alignment=job.alignment, recipe=chosen)
    costs.refuse_unless_fits(needs, folder, pool)

    job.run(images)
    del images  # the fit's memory is then the same for any gallery
    if model is None:
        fit_model(gallery, fitted, chosen, pool, refit=refit, keep_work=keep_work)
    encode_faces(gallery, fitted, descriptors, pool, raw=raw, bits=bits, replace=refit)
    return descriptors.dataset()


def _check_bits(bits: int, recipe: Recipe) -> None:
    if bits not in (8, 32):
        raise SettingError(f"bits must be 32 or 8, not {bits}")
    if bits == 8 and recipe.reduction == "raw":
        raise SettingError("the numbers of components=raw are too small for 8 bits")


def _estimate(needs: list[costs.Need], output: Store, workers: Workers, **inputs: Any) -> xr.Dataset:
    try:
        costs.refuse_unless_fits(needs, output, workers)
        refusal = ""
    except DfaceError as error:
        refusal = str(error)
    return estimate(needs, workers, **inputs).assign_attrs(fits=not refusal, refusal=refusal)
