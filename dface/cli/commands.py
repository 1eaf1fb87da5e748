"""The commands. Each turns its arguments into one call of the Python function of the same name."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import dface
from dface.cli import options as o
from dface.cli.output import pair_records, show

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

Source = Annotated[str, Argument(help="A folder tree of images, or a CSV manifest.")]
Faces = Annotated[str, Argument(help="A faces store.")]
Model = Annotated[str, Argument(help="A model store.")]
Descriptors = Annotated[str, Argument(help="A descriptors store.")]
_DETAILS = ("format_version", "complete", "made_from", "fingerprint", "recipe")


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
    advice = "\nFor your own folder of face crops:\n\n    dface run FOLDER OUT --align crop\n"
    print(advice, file=sys.stderr if as_json else sys.stdout)


@app.command()
def run(
    source: Source,
    out: Annotated[str, Argument(help="A folder for faces.zarr, model.zarr and descriptors.zarr.")],
    align: o.Align,
    model: Annotated[str | None, Option(help="Use this model as it is, and fit none.")] = None,
    raw: o.Raw = False,
    keep_work: o.KeepWork = False,
    preset: o.Preset = None,
    recipe: o.RecipeFile = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    chunk_size: o.ChunkSize = 64,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Ingest, fit and encode."""
    settings = o.parse_settings(assignments, seed)
    with o.cluster(workers, scheduler, scheduler_file):
        dface.run(
            source, out, align=align.value, model=model, raw=raw, keep_work=keep_work, preset=preset, recipe=recipe,
            chunk_size=chunk_size, workers=workers, progress=not quiet, **settings,
        )  # fmt: skip
    show(dface.info(f"{out.rstrip('/')}/descriptors.zarr"), as_json, _DETAILS)


@app.command()
def ingest(
    source: Source,
    faces: Faces,
    align: o.Align,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    chunk_size: o.ChunkSize = 64,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Read and align images."""
    with o.cluster(workers, scheduler, scheduler_file):
        dface.ingest(source, faces, align=align.value, chunk_size=chunk_size, workers=workers, progress=not quiet)
    show(dface.info(faces), as_json, _DETAILS)


@app.command()
def fit(
    faces: Faces,
    model: Model,
    keep_work: o.KeepWork = False,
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
    """Learn filters, codebooks and a projection, without labels."""
    settings = o.parse_settings(assignments, seed)
    with o.cluster(workers, scheduler, scheduler_file):
        dface.fit(
            faces, model, keep_work=keep_work, preset=preset, recipe=recipe, from_model=from_model,
            workers=workers, progress=not quiet, **settings,
        )  # fmt: skip
    show(dface.info(model), as_json, _DETAILS)


@app.command()
def encode(
    faces: Faces,
    model: Model,
    descriptors: Descriptors,
    raw: o.Raw = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Describe every face with a model."""
    with o.cluster(workers, scheduler, scheduler_file):
        dface.encode(faces, model, descriptors, raw=raw, workers=workers, progress=not quiet)
    show(dface.info(descriptors), as_json, _DETAILS)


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


@app.command()
def evaluate(
    protocol: Annotated[str, Argument(help="lfw-view1, lfw-view2, blufr, feret, adience, identify or classify.")],
    images: Annotated[str, Option(help="A folder tree of images, or a CSV manifest.")],
    out: Annotated[str, Option(help="A folder for the results, and for the work that resumes.")],
    lists: Annotated[str | None, Option(help="The folder of a benchmark's lists.")] = None,
    align: Annotated[o.Alignment | None, Option(help=o.ALIGN_HELP, case_sensitive=False)] = None,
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
            protocol, images=images, out=out, lists=lists, align=align and align.value, label=label, folds=folds,
            preset=preset, recipe=recipe, from_model=from_model, workers=workers, progress=not quiet, **settings,
        )  # fmt: skip
    show(json.loads(Path(out, "result.json").expanduser().read_bytes()), as_json, ("recipe",))


@app.command()
def info(store: Annotated[str, Argument(help="A store of any kind.")], as_json: o.Json = False) -> None:
    """Say what a store holds."""
    show(dface.info(store), as_json)
