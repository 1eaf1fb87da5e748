"""The commands. Each turns its arguments into one call of the Python function of the same name."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer
lazy import xarray as xr

import dface
from dface.cli import options as o
from dface.cli.output import pair_records, show, show_estimate
from dface.cli.search import search
from dface.errors import DfaceError
from dface.recipe import AlignmentName

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_SOURCE = "A folder tree of images, a tar or zip file, or a CSV or Parquet manifest. It may be a URL."
Source = Annotated[str, Argument(help=_SOURCE)]
Faces = Annotated[str, Argument(help="A faces store.")]
Model = Annotated[str, Argument(help="A model store.")]
Descriptors = Annotated[str, Argument(help="A descriptors store.")]
Out = Annotated[str, Argument(help="The folder that `run` wrote, or a descriptors store.")]
_DETAILS = ("format_version", "complete", "made_from", "fingerprint", "recipe", "model", "calibration")


@app.callback(invoke_without_command=True)
def _dface(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Face descriptors learnt without labels from your own gallery."""
    if version:
        print(f"dface {dface.__version__}")
        raise Exit


@app.command()
def demo(
    out: Annotated[str, Argument(help="A folder for the faces and the stores.")] = "dface-demo",
    workers: o.Workers = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Run the whole job on built-in synthetic faces, offline."""
    print("These faces are synthetic: dface draws them, and they are easier than photos.", file=sys.stderr)
    show({"out": out, **dface.demo(out, workers=workers, progress=not quiet).attrs}, as_json)
    advice = "\nFor your own folder of photos:\n\n    dface run FOLDER OUT --align detect\n    dface report OUT\n"
    print(advice, file=sys.stderr if as_json else sys.stdout)


@app.command()
def run(
    source: Source,
    out: Annotated[str, Argument(help="A folder for faces.zarr, model.zarr and descriptors.zarr.")],
    align: o.Align,
    which: o.Which = None,
    detector: o.Detector = None,
    prune: o.Prune = False,
    model: Annotated[str | None, Option(help="Use this model as it is, and fit none.")] = None,
    raw: o.Raw = False,
    bits: o.Bits = 32,
    refit: o.Refit = False,
    keep_work: o.KeepWork = False,
    preset: o.Preset = None,
    recipe: o.RecipeFile = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    dry_run: o.DryRun = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    chunk_size: o.ChunkSize = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Ingest, fit and encode."""
    settings = o.parse_settings(assignments, seed)
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.run(
            source,
            out,
            align=align,
            faces=which,
            detector=detector,
            model=model,
            raw=raw,
            bits=bits,
            keep_work=keep_work,
            preset=preset,
            recipe=recipe,
            chunk_size=chunk_size,
            refit=refit,
            prune=prune,
            dry_run=dry_run,
            workers=workers,
            progress=not quiet,
            **settings,
        )
    _conclude(result if dry_run else None, f"{out.rstrip('/')}/descriptors.zarr", as_json)


@app.command()
def ingest(
    source: Source,
    faces: Faces,
    align: o.Align,
    which: o.Which = None,
    detector: o.Detector = None,
    prune: o.Prune = False,
    dry_run: o.DryRun = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    chunk_size: o.ChunkSize = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Read and align images."""
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.ingest(
            source,
            faces,
            align=align,
            faces=which,
            detector=detector,
            chunk_size=chunk_size,
            prune=prune,
            dry_run=dry_run,
            workers=workers,
            progress=not quiet,
        )
    _conclude(result if dry_run else None, faces, as_json)


@app.command()
def fit(
    faces: Faces,
    model: Model,
    refit: o.Refit = False,
    keep_work: o.KeepWork = False,
    preset: o.Preset = None,
    recipe: o.RecipeFile = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    from_model: o.From = None,
    dry_run: o.DryRun = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Learn filters, codebooks and a projection, without labels."""
    settings = o.parse_settings(assignments, seed)
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.fit(
            faces,
            model,
            keep_work=keep_work,
            preset=preset,
            recipe=recipe,
            from_model=from_model,
            refit=refit,
            dry_run=dry_run,
            workers=workers,
            progress=not quiet,
            **settings,
        )
    _conclude(result if dry_run else None, model, as_json)


@app.command()
def encode(
    faces: Faces,
    model: Model,
    descriptors: Descriptors,
    raw: o.Raw = False,
    bits: o.Bits = 32,
    dry_run: o.DryRun = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Describe every face with a model."""
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.encode(
            faces, model, descriptors, raw=raw, bits=bits, dry_run=dry_run, workers=workers, progress=not quiet
        )
    _conclude(result if dry_run else None, descriptors, as_json)


@app.command()
def verify(
    descriptors: Descriptors,
    pairs: Annotated[str, Argument(help="An LFW pair list, or a CSV of two names and perhaps a label.")],
    scores: Annotated[str | None, Option(metavar="FILE.csv", help="Write each pair's score.")] = None,
    as_json: o.Json = False,
) -> None:
    """Score pairs of faces, with AUC, EER and accuracy if they are labelled."""
    result = dface.verify(descriptors, pairs, scores=scores)
    # With no metric and no file, the scores are all that there is to show.
    listed = {} if scores or "auc" in result.attrs else {"scores": pair_records(result)}
    show(result.attrs | listed, as_json)


app.command()(search)


@app.command()
def group(
    out: Out,
    table: Annotated[str | None, Option(metavar="FILE.csv", help="Write each face's name and group.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Sort the faces into groups, and write them back as the coordinate `likely_person`."""
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.group(out, table=table, workers=workers, progress=not quiet)
    show({key: result.attrs[key] for key in ("groups", "grouped", "alone")}, as_json)


@app.command()
def remove(
    places: Annotated[list[str], Argument(help="The folder that `run` wrote, or stores.")],
    name: Annotated[list[str] | None, Option(help="A face's name. Repeat it.")] = None,
    subject: Annotated[list[str] | None, Option(help="All the faces of a subject. Repeat it.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Erase faces from the stores, and keep them out of later runs."""
    with o.cluster(workers, scheduler, scheduler_file):
        result = dface.remove(
            *places, names=name or (), subjects=subject or (), workers=workers, progress=not quiet
        )
    show(result, as_json)
    if result["in_model"]:
        print("The model was fitted on some of these faces. Run again with --refit to replace it.", file=sys.stderr)


@app.command()
def evaluate(
    protocol: Annotated[str, Argument(help="lfw-view1, lfw-view2, blufr, feret, adience, identify or classify.")],
    images: Annotated[str, Option(help=_SOURCE)],
    out: Annotated[str, Option(help="A folder for the results, and for the work that resumes.")],
    lists: Annotated[str | None, Option(help="The folder of a benchmark's lists.")] = None,
    align: Annotated[AlignmentName | None, Option(help=o.ALIGN_HELP, case_sensitive=False)] = None,
    detector: o.Detector = None,
    label: Annotated[str, Option(help="The column that classify predicts.")] = "subject",
    folds: Annotated[int | None, Option(help="Run only so many of the first folds.")] = None,
    preset: o.Preset = None,
    recipe: o.RecipeFile = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    from_model: o.From = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Run a benchmark protocol. --set KEY=A,B,C sweeps a setting."""
    settings = o.parse_settings(assignments, seed, sweeps=True)
    with o.cluster(workers, scheduler, scheduler_file):
        dface.evaluate(
            protocol,
            images=images,
            out=out,
            lists=lists,
            align=align,
            detector=detector,
            label=label,
            folds=folds,
            preset=preset,
            recipe=recipe,
            from_model=from_model,
            workers=workers,
            progress=not quiet,
            **settings,
        )
    show(json.loads(Path(out, "result.json").expanduser().read_bytes()), as_json, ("recipe",))


@app.command()
def report(
    out: Out,
    html: Annotated[str | None, Option(metavar="FILE", help="The page.", show_default="OUT/report.html")] = None,
    as_json: o.Json = False,
) -> None:
    """Write one self-contained page: what went in, what failed, what was learnt, and the closest pairs."""
    show({"report": dface.report(out, html=html).path}, as_json)


@app.command()
def info(store: Annotated[str, Argument(help="A store of any kind.")], as_json: o.Json = False) -> None:
    """Say what a store holds."""
    show(dface.info(store), as_json, ("calibration",))


def _conclude(estimate: xr.Dataset | None, store: str, as_json: bool) -> None:
    if estimate is None:
        show(dface.info(store), as_json, _DETAILS)
        return
    show_estimate(estimate, as_json)
    if not estimate.attrs["fits"]:
        raise DfaceError(estimate.attrs["refusal"])
