"""Running a protocol: its faces found and ingested, each fold described and scored, the figures written."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from zarr.storage import LocalStore

from dface.errors import SettingError, StoreError
from dface.evaluation import outsiders
from dface.evaluation.blufr import Blufr
from dface.evaluation.classify import Adience, Classify
from dface.evaluation.gallery import find_embeddings, find_images, usable_faces
from dface.evaluation.grid import Grid, as_json
from dface.evaluation.identify import Feret, Identify
from dface.evaluation.lfw import View1, View2
from dface.evaluation.protocol import Fold, Options, Protocol
from dface.method.blocks import count_landmarks
from dface.pipeline.alignment import choose_alignment
from dface.pipeline.ingest import Ingest
from dface.pipeline.landmarks import with_landmarks
from dface.pipeline.sweep import Described, Sweep
from dface.pipeline.workers import Workers
from dface.recipe import RecipeSource, gather_settings
from dface.stores.lock import locked
from dface.stores.store import Location, Store
from dface.stores.writer import holds_other_than
from dface.tables.writing import write_table

PROTOCOLS: dict[str, type[Protocol]] = {
    "lfw-view1": View1,
    "lfw-view2": View2,
    "blufr": Blufr,
    "feret": Feret,
    "adience": Adience,
    "identify": Identify,
    "classify": Classify,
}

type Describer = Callable[[Fold], Iterator[Described]]


def evaluate(
    protocol: str,
    *,
    out: str | Path,
    images: str | Path | None = None,
    lists: str | Path | None = None,
    align: str | None = None,
    detector: str | Path | None = None,
    label: str = "subject",
    folds: int | Sequence[int] | None = None,
    preset: str | None = None,
    recipe: RecipeSource = None,
    from_model: Location | None = None,
    descriptor: Any = None,
    workers: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Put a descriptor through a protocol, and write `result.json`, `result.zarr` and the scores to ``out``.

    Parameters
    ----------
    protocol
        "lfw-view1", "lfw-view2", "blufr", "feret" or "adience", which need ``lists``; or, for your own
        labelled faces, "identify" or "classify", which need ``align``.
    images
        A folder or a manifest.
    label
        The column that "classify" predicts.
    folds
        Run only so many of the first folds, or those with these numbers, which start at 0.
    preset, recipe, from_model, **settings
        As for `fit`. A setting with a list of values becomes a dimension of the result.
    descriptor
        In place of a recipe: a scikit-learn transformer of (face, row, column) uint8 canvases; or embeddings
        by name, as a mapping, a frame, or an array with a coordinate `name`.
    """
    if protocol not in PROTOCOLS:
        raise SettingError(f"unknown protocol {protocol!r}: choose from {', '.join(PROTOCOLS)}")
    if descriptor is not None and (preset or recipe or from_model or settings.keys() - {"seed"}):
        raise SettingError("a descriptor of your own takes the place of any preset, recipe, model or setting")
    out, pool, kind = Path(out).expanduser(), Workers(workers, progress), PROTOCOLS[protocol]
    base = None if from_model is None else Store.open(from_model, "model")
    given = {**kind.adapt(gather_settings(preset, None, {})), **gather_settings(None, recipe, settings)}
    expand = partial(Grid.expand, given, base=base.recipe if base else None)
    grid = expand(kind.settings)
    if kind.needs_training and any(chosen.reduction == "raw" for chosen in grid.recipes):
        raise SettingError(f"{protocol} learns a metric on WPCA's components, so it can't take components=raw")
    _check_out(out, protocol)
    rules = kind(Options(lists, label, grid.recipes[0].seed))

    describe: Describer
    if descriptor is not None and not hasattr(descriptor, "fit"):
        table, vectors = find_embeddings(rules, images, *outsiders.read_embeddings(descriptor))
        plan, describe = rules.plan(table), partial(outsiders.describe_by_embeddings, vectors)
    else:
        faces, table = _ingest(rules, images, align, detector, out, pool)
        plan = rules.plan(table)
        if descriptor is not None:
            describe = partial(outsiders.describe_by_transformer, descriptor, faces, rules.needs_training)
        else:
            n_train = min(len(np.unique(faces.read("digest")[fold.train])) for fold in plan)
            grid = expand({**kind.settings, **rules.fit_settings(min(n_train, *(r.sample for r in grid.recipes)))})
            grid = Grid(grid.axes, [with_landmarks(r, faces, is_fixed=base is not None) for r in grid.recipes])

            def describe(fold: Fold) -> Iterator[Described]:
                folder = Store.at(out) / f"folds/{fold.number}"
                heading = pool.under(f"fold {fold.number + 1}/{len(plan)}") if len(plan) > 1 else pool
                return Sweep(faces, fold.train, fold.test, folder, heading, base, rules.needs_training).describe(
                    grid.recipes
                )

    chosen = _choose_folds(plan, folds)
    about = {"protocol": protocol, "folds": len(chosen), "faces": len(table), **rules.remarks}
    about |= {"base_model": base.attrs["fingerprint"]} if base else {}
    (out / "folds").mkdir(parents=True, exist_ok=True)
    with locked(Store.at(out) / "folds"):
        outcomes = _score(rules, grid, chosen, describe, out)
        return _write(out, rules, grid, outcomes, about, has_recipe=descriptor is None)


def _choose_folds(plan: list[Fold], wanted: int | Sequence[int] | None) -> list[Fold]:
    if wanted is None:
        return plan
    numbers = range(min(wanted, len(plan))) if isinstance(wanted, int) else sorted(set(wanted))
    if not numbers or numbers[0] < 0 or numbers[-1] >= len(plan):
        raise SettingError(f"folds must be at least 1, or numbers from 0 to {len(plan) - 1}, not {wanted}")
    return [plan[number] for number in numbers]


def _score(rules: Protocol, grid: Grid, folds: list[Fold], describe: Describer, out: Path) -> list[list[Any]]:
    """Each recipe's outcome in each fold."""
    outcomes: list[list[Any]] = [[] for _ in grid.recipes]
    for fold in folds:
        for place, described in enumerate(describe(fold)):
            outcomes[place].append(rules.score(fold, described))
            name = ",".join([str(fold.number), *(f"{key}={value}" for key, value in grid.settings(place).items())])
            rules.keep(fold, described, out / "trials" / f"{name}.npz")
    return outcomes


def _check_out(out: Path, protocol: str) -> None:
    if holds_other_than(Store.at(out), ["folds"]):
        raise StoreError(f"{out} holds something else: choose a new or empty folder")
    earlier = out / "result.json"
    if earlier.exists() and (other := json.loads(earlier.read_bytes())["protocol"]) != protocol:
        raise StoreError(f"{out} holds the results of {other}: choose another folder")


def _ingest(
    rules: Protocol,
    source: str | Path | None,
    align: str | None,
    detector: str | Path | None,
    out: Path,
    workers: Workers,
) -> tuple[Store, pd.DataFrame]:
    how = align or rules.align
    if source is None or how is None:
        raise SettingError(
            f"this protocol needs {'--align' if source else '--images'}. {rules.distributor}".strip(". ")
        )
    # A protocol's lists and labels speak of one face in each image.
    alignment = choose_alignment(how, "central" if how == "detect" else None, detector)
    images, faces = find_images(rules, source), Store.at(out) / "faces.zarr"
    (out / "folds").mkdir(parents=True, exist_ok=True)
    Ingest(source, faces, alignment, workers, prune=True, keep_order=True).run(images)
    return faces, usable_faces(rules, images, faces)


def _write(
    out: Path, rules: Protocol, grid: Grid, outcomes: list[list[Any]], about: dict[str, Any], has_recipe: bool
) -> xr.Dataset:
    figures = [rules.summarise(by_fold) for by_fold in outcomes]
    results = []
    for metrics, recipe in zip(figures, grid.recipes, strict=True):
        if recipe.blocks == "landmarks":
            metrics["n_landmarks"] = count_landmarks(recipe)
        results.append(as_json(metrics) | ({"recipe": recipe.model_dump(mode="json")} if has_recipe else {}))
    report = about | ({"sweep": grid.axes, "results": results} if grid.axes else results[0])

    tables = [(rules.table(by_fold), grid.settings(place)) for place, by_fold in enumerate(outcomes)]
    if tables := [(table, swept) for table, swept in tables if table is not None]:
        (out / "scores.csv").unlink(missing_ok=True)
        write_table(pd.concat(table.assign(**swept) for table, swept in tables), out / "scores.csv")
    result = grid.dataset(figures).assign_attrs(about)
    # Zarr has no standard for the fixed-width text that xarray would choose.
    texts = {name: {"dtype": "T"} for name, labels in result.coords.items() if labels.dtype.kind in "UOT"}
    result.to_zarr(LocalStore(out / "result.zarr"), mode="w", consolidated=False, zarr_format=3, encoding=texts)
    (out / "result.json").write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    return result
