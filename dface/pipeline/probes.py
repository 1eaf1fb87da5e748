"""Images as queries: listed, aligned and described as the gallery's own were."""

from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from dask.system import CPU_COUNT

from dface.arrays import Array, Floats, Integers
from dface.errors import ImageError, InputError, SettingError, StoreError
from dface.images.align import ALIGNMENTS, align
from dface.images.decode import read_all
from dface.images.files import has_image_suffix, starts_like_image
from dface.images.manifest import EYE_COLUMNS
from dface.images.sources import list_source
from dface.method.encoder import Encoder, flip_free
from dface.pipeline.encode import load_encoder
from dface.pipeline.workers import Task, Workers, length, spans
from dface.recipe import CANVAS
from dface.stores.store import Location, Store
from dface.tables.places import as_place, is_url, public, without_query

_TASK_SIZE = 32


class Probes:
    """The images of some paths. Each path is an image, or a source that `list_source` takes."""

    def __init__(self, paths: list[str], descriptors: Store, model: Location | None, how: str | None) -> None:
        self._how = how or descriptors.attrs["align"]
        if self._how not in ALIGNMENTS:
            raise SettingError(f"unknown alignment {how!r}: choose from {', '.join(ALIGNMENTS)}")
        self._model = find_model(descriptors, model)
        self._marks = [f"{mark}_{axis}" for mark in self._model.recipe.landmarks for axis in "xy"]
        listings = [self._list(path) for path in paths]
        ends = pairwise(accumulate(map(len, listings), initial=0))
        self._images = pd.concat(listings, ignore_index=True)
        self.names: list[str] = self._images["name"].tolist()
        self.places = {path: range(*end) for path, end in zip(paths, ends, strict=True)}

    def describe(self, places: Integers, workers: Workers) -> tuple[Floats, Array]:
        """Descriptors and reasons for failure. This machine makes them: a cluster need not see a user's files."""
        encoder = load_encoder(self._model, self._model.attrs["fingerprint"])
        parts: dict[int, tuple[Floats, Array]] = {}
        tasks = [
            Task(partial(self._describe, encoder, self._images.iloc[places[some]]), length(some))
            for some in spans(len(places), _TASK_SIZE)
        ]
        here = Workers(workers.count or CPU_COUNT, workers.progress, workers.heading)
        here.each("encode", tasks, "faces", parts.update)
        vectors, reasons = zip(*(parts[index] for index in sorted(parts)), strict=True)
        return np.concatenate(vectors), np.concatenate(reasons)

    def _list(self, path: str) -> pd.DataFrame:
        if _is_one_image(place := as_place(path)):
            images = pd.DataFrame({"name": [public(path)], "file": [place]}, dtype=object)
        else:
            images = list_source(path)
        if self._how == "eyes" and not set(EYE_COLUMNS) <= set(images):
            raise InputError(
                f"{public(path)} gives no eye positions to align by: "
                f"query with a manifest that has {', '.join(EYE_COLUMNS)}, or choose another --align"
            )
        if missing := [column for column in self._marks if column not in images]:
            raise InputError(
                f"{public(path)} gives no {missing[0]}: query with a manifest that has the model's landmarks"
            )
        return images

    def _describe(self, encoder: Encoder, images: pd.DataFrame) -> tuple[Floats, Array]:
        eyes = images.reindex(columns=EYE_COLUMNS).to_numpy(float).reshape(-1, 2, 2)
        points = images[self._marks].to_numpy(float, copy=True).reshape(len(images), len(self._marks) // 2, 2)
        canvases, reasons = np.zeros((len(images), *CANVAS), np.uint8), np.full(len(images), "", object)
        for place, image in enumerate(read_all(images["file"].tolist())):
            try:
                if isinstance(image, ImageError):
                    raise image
                canvases[place], transform = align(image, self._how, eyes[place])
                points[place] = points[place] @ transform[:, :2].T + transform[:, 2]
            except ImageError as error:
                reasons[place] = str(error)
        centre = np.array(CANVAS[::-1]) / 2
        landmarks = np.where(np.isnan(points), centre, points) if self._marks else None
        vectors = flip_free(encoder.project(encoder.histograms(canvases, landmarks)))
        vectors[reasons != ""] = np.nan
        return vectors, reasons


def _is_one_image(place: str) -> bool:
    if is_url(place):
        return has_image_suffix(without_query(place))
    return Path(place).is_file() and (has_image_suffix(place) or starts_like_image(place))


def find_model(descriptors: Store, given: Location | None) -> Store:
    """The model that made the descriptors: the one given, or else beside them, or else where it was then."""
    attrs = descriptors.attrs
    usual = [descriptors.parent / "model.zarr", Store(attrs["model"])]
    models = [Store.open(given, "model")] if given else [place for place in usual if place.attrs]
    if not models:
        raise StoreError(f"{attrs['model']}, which made {descriptors}, is gone: say where it is with --model")
    for model in models:
        if model.attrs.get("fingerprint") == attrs["made_from"]["model"]:
            return Store.open(model.path, "model")
    raise StoreError(f"{models[0]} is not the model that made {descriptors}: give that one with --model")
