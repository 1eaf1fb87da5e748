"""Studies of the preset `best` on galleries as users have them, which no benchmark's protocol covers.

Each gives a list of results. Scores are of all pairs, and labels serve only to choose a gallery and to judge.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics.cluster import pair_confusion_matrix

import dface
from dface.evaluation.lists import find_list, read_lfw_people
from dface.method import metrics
from dface.pipeline.sweep import Sweep
from dface.pipeline.workers import Workers
from dface.stores.store import Store

Results = Iterator[dict[str, Any]]
HAND_SET = [10, 20, 40, 100, 200, 399, 1000]


class Setting(NamedTuple):
    data: Path
    work: Path
    workers: int | None

    def ingest(self, folder: str, align: str) -> tuple[Store, pd.DataFrame]:
        store = Store.at(self.work / "faces.zarr")
        faces = dface.ingest(self.data / folder, store.path, align=align, workers=self.workers)
        return store, pd.DataFrame({name: faces[name].values.tolist() for name in ("name", "subject")})

    def is_training(self, subjects: pd.Series[str]) -> pd.Series[bool]:
        [names] = read_lfw_people(find_list(self.data / "lists", "peopleDevTrain.txt"))
        return subjects.isin({name.partition("/")[0] for name in names})

    def sweep(
        self, faces: Store, train: pd.DataFrame, test: pd.DataFrame, settings: list[dict[str, Any]]
    ) -> Results:
        fold = Sweep(
            faces,
            train.index.to_numpy(),
            test.index.to_numpy(),
            Store.at(self.work / "fold"),
            Workers(self.workers),
        )
        for own, described in zip(
            settings, fold.describe([dface.make_recipe("best", **own) for own in settings]), strict=True
        ):
            yield own | _judge(described.views[:, 0], test["subject"])


def _judge(vectors: np.ndarray, subjects: Any) -> dict[str, Any]:
    people = pd.factorize(subjects)[0]
    auc = metrics.auc(*metrics.all_pairs(vectors, people))
    return {"faces": len(vectors), "people": len(set(people)), "width": vectors.shape[1], "all_pairs_auc": auc}


def _itself(which: str, setting: Setting) -> Results:
    """A model fitted on the very faces that it compares."""
    faces, table = setting.ingest("orl", "crop") if which == "orl" else setting.ingest("lfw-a", "lfw")
    if which == "famous":
        table = table[table["subject"].isin(table["subject"].value_counts().index[:20])]
    elif which == "test":
        table = table[~setting.is_training(table["subject"])]
    counts = ["auto", *(count for count in HAND_SET if count < len(table))]
    yield from setting.sweep(faces, table, table, [{"components": count} for count in counts])


def _singles(setting: Setting) -> Results:
    """Fitted on one image of each of View 1's training people, and judged on its test people."""
    faces, table = setting.ingest("lfw-a", "lfw")
    is_training = setting.is_training(table["subject"])
    settings: list[dict[str, Any]] = [
        {"self_training": 3, "components": "auto"},
        {"self_training": 0, "components": 1000},
    ]
    yield from setting.sweep(faces, table[is_training].drop_duplicates("subject"), table[~is_training], settings)


def _runs(setting: Setting) -> Results:
    """`run` and `group` on View 1's test people: in their folders, and in one folder under hashes for names."""
    files = sorted((setting.data / "lfw-a").glob("*/*.jpg"))
    table = pd.DataFrame({"file": files, "subject": [file.parent.name for file in files]})
    table = table[~setting.is_training(table["subject"])]
    named = [f"{file.parent.name}/{file.name}" for file in table["file"]]
    hashed = [f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.jpg" for name in named]
    for layout, names in {"folders": named, "shuffled": hashed}.items():
        images, out = setting.work / layout / "images", setting.work / layout / "out"
        for file, name in zip(table["file"], names, strict=True):
            (images / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, images / name)
        subjects = table["subject"].set_axis(names)
        dface.run(images, out, align="lfw", preset="best", workers=setting.workers)
        yield {"layout": layout, "bits": 32} | _judge_groups(dface.group(out, workers=setting.workers), subjects)
    dface.encode(out / "faces.zarr", out / "model.zarr", out / "small.zarr", bits=8, workers=setting.workers)
    yield {"layout": layout, "bits": 8} | _judge_groups(
        dface.group(out / "small.zarr", workers=setting.workers), subjects
    )


def _judge_groups(grouped: xr.Dataset, subjects: pd.Series[str]) -> dict[str, Any]:
    subjects = subjects[grouped["name"].values.tolist()]
    (_, wrong), (missed, right) = pair_confusion_matrix(subjects, grouped["likely_person"].values)
    return _judge(grouped["descriptor"].values, subjects) | {
        "precision": right / (right + wrong),
        "recall": right / (right + missed),
    }


STUDIES: dict[str, Callable[[Setting], Results]] = {
    **{f"itself-{which}": partial(_itself, which) for which in ("orl", "famous", "test")},
    "singles": _singles,
    "runs": _runs,
}
