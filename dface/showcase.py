"""The whole job on synthetic faces."""

from itertools import combinations
from pathlib import Path

import pandas as pd
import xarray as xr

from dface.datasets import make_faces, write_faces
from dface.errors import StoreError
from dface.pipeline.stages import ingest, run
from dface.pipeline.verify import verify
from dface.plot.pages import report
from dface.stores.store import Store
from dface.stores.writer import holds_other_than
from dface.tables.writing import write_table

DEMO_FOLDER = "dface-demo"
_PEOPLE, _EACH = 20, 10
_IMAGES = "synthetic-faces"


def demo(out: str | Path = DEMO_FOLDER, *, workers: int | None = None, progress: bool = True) -> xr.Dataset:
    """Draw synthetic faces, `run` and `report` on them, and return `verify`'s result for all pairs."""
    out = Path(out).expanduser()
    if holds_other_than(Store.at(out), [_IMAGES]):
        raise StoreError(f"{out} holds something else: choose a new or empty folder")
    images, pairs = out / _IMAGES, out / "pairs.csv"
    if not (out / "faces.zarr").exists():
        write_faces(images, make_faces(_PEOPLE, _EACH))
        ingest(images, out / "faces.zarr", align="lfw", workers=workers, progress=progress)  # or `run` would refuse
    faces = run(images, out, align="lfw", workers=workers, progress=progress)
    labelled = zip(faces["name"].values, faces["subject"].values, strict=True)
    rows = [(a, b, first == second) for (a, first), (b, second) in combinations(labelled, 2)]
    write_table(pd.DataFrame(rows, columns=["a", "b", "same"]), pairs)
    scores = verify(out / "descriptors.zarr", pairs, scores=out / "scores.csv")
    page = report(out, title="dface on synthetic faces")
    return scores.assign_attrs(synthetic=True, faces=faces.sizes["face"], people=_PEOPLE, report=page.path)
