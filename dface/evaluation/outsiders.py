"""Descriptors from elsewhere, in the place of a recipe."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import clone

from dface.arrays import Floats, Integers, spans
from dface.errors import InputError
from dface.evaluation.protocol import Fold
from dface.method.wpca import to_unit
from dface.pipeline.sweep import Described
from dface.stores.store import Store

type Embeddings = Mapping[str, Any] | pd.DataFrame | xr.DataArray
_BATCH = 1024


def read_embeddings(embeddings: Embeddings) -> tuple[list[str], Floats]:
    """Names and (face, component) vectors, from a mapping, a frame's index, or an array's coordinate `name`."""
    if isinstance(embeddings, xr.DataArray):
        names: Sequence[Any] = embeddings["name"].values.tolist()
        values: Any = embeddings.transpose(*embeddings["name"].dims, ...).values
    elif isinstance(embeddings, pd.DataFrame):
        names, values = embeddings.index.tolist(), embeddings.to_numpy()
    else:
        names, values = list(embeddings), list(embeddings.values())
    try:
        return [str(name) for name in names], np.asarray(values, np.float32).reshape(len(names), -1)
    except ValueError as error:
        raise InputError(f"the embeddings must be vectors of numbers, all of one length: {error}") from error


def describe_by_embeddings(vectors: Floats, fold: Fold) -> Iterator[Described]:
    yield Described(to_unit(vectors[fold.test, None]), to_unit(vectors[fold.train]), fold.train)


def describe_by_transformer(
    transformer: Any, faces: Store, needs_training: bool, fold: Fold
) -> Iterator[Described]:
    """A fresh copy is fitted on the training canvases, in an order that only their pixels decide."""
    rows = fold.train[np.argsort(faces.read("digest")[fold.train], kind="stable")]
    fitted = clone(transformer).fit(faces.read_rows("pixels", rows))

    def transform(some: Integers) -> Floats:
        parts = [fitted.transform(faces.read_rows("pixels", some[span])) for span in spans(len(some), _BATCH)]
        return to_unit(np.concatenate(parts, dtype=np.float32).reshape(len(some), -1))

    views = transform(fold.test)
    yield Described(views[:, None], transform(rows) if needs_training else views[:0], rows)
