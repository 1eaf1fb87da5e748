"""Images as queries: listed, aligned and described as the gallery's own were."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dface.arrays import Array, Floats, Pixels, length, spans
from dface.errors import InputError
from dface.images.files import has_image_suffix, starts_like_image
from dface.images.placing import Alignment
from dface.images.sources import list_source
from dface.method.encoder import Encoder, flip_free
from dface.pipeline.alignment import choose_alignment, require_eyes
from dface.pipeline.encoders import load_encoder
from dface.pipeline.landmarks import pick_landmarks
from dface.pipeline.workers import Task, Workers
from dface.stores.origins import find_model
from dface.stores.store import Location, Store
from dface.tables.places import as_place, is_url, public, without_query

_TASK_SIZE = 32
_PICTURES = 128  # images whose canvases are kept, to be shown


class Probes(NamedTuple):
    """The faces of some images."""

    names: list[str]
    vectors: Floats  # NaN for one that has failed
    reasons: Array
    canvases: Pixels  # or none


@dataclass(frozen=True)
class Describer:
    """What a user may say of query images. By default, all is as for the gallery."""

    model: Location | None = None
    align: str | None = None
    faces: str | None = None
    detector: str | Path | None = None

    def describe(self, paths: list[str], descriptors: Store, workers: Workers) -> dict[str, list[Probes]]:
        """Each path is an image or a source. This machine does the work: a cluster need not see a user's files."""
        model, usual = find_model(descriptors, self.model), descriptors.attrs["alignment"]
        how = self.align or usual["align"]
        alignment = choose_alignment(
            how, self.faces or (usual.get("faces") if how == "detect" else None), self.detector
        )
        listings = {path: _list(path, alignment, model.recipe.landmarks) for path in paths}
        describe = partial(_describe, load_encoder(model, model.attrs["fingerprint"], mapped=True), alignment)
        owners, tasks, n_images = [], [], 0
        for path, images in listings.items():
            for some in spans(len(images), _TASK_SIZE):
                owners.append(path)
                tasks.append(Task(partial(describe, images.iloc[some], n_images < _PICTURES), length(some)))
                n_images += length(some)
        results: dict[int, Probes] = {}
        workers.here().each("encode", tasks, "images", results.update)
        described: dict[str, list[Probes]] = {path: [] for path in paths}
        for place, path in enumerate(owners):
            described[path].append(results[place])
        return described


def _list(path: str, alignment: Alignment, needed: tuple[str, ...]) -> pd.DataFrame:
    if _is_one_image(place := as_place(path)):
        images = pd.DataFrame({"name": [public(path)], "file": [place]}, dtype=object)
    else:
        images = list_source(path)
    require_eyes(alignment, images, path)
    if missing := [name for name in needed if name not in alignment.landmarks(images)]:
        raise InputError(
            f"{public(path)} gives no {missing[0]}: query with a manifest that has the model's landmarks"
        )
    return images


def _describe(encoder: Encoder, alignment: Alignment, images: pd.DataFrame, keep_pictures: bool) -> Probes:
    faces, placed = alignment.place(images)
    landmarks = pick_landmarks(placed.landmarks, alignment.landmarks(images), encoder.recipe)
    vectors = flip_free(encoder.project(encoder.histograms(placed.canvases, landmarks)))
    vectors[placed.reason != ""] = np.nan
    return Probes(
        faces["name"].tolist(), vectors, placed.reason, placed.canvases[: None if keep_pictures else 0].copy()
    )


def _is_one_image(place: str) -> bool:
    if is_url(place):
        return has_image_suffix(without_query(place))
    return Path(place).is_file() and (has_image_suffix(place) or starts_like_image(place))
