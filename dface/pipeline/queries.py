"""What a search is asked: stored names, images, sources of images, or vectors."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dface.arrays import Array, Floats, Integers
from dface.errors import InputError, SettingError
from dface.pipeline.lookup import find_rows
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Workers
from dface.stores.store import Location
from dface.tables.places import is_url

# Descriptors, NaN for a query that has failed, and the reasons, empty for one that has not.
Described = tuple[Floats, Array]


class Queries(NamedTuple):
    """Descriptors are made only when they are asked for, so that a search holds one batch of them."""

    labels: Array
    own_rows: Integers  # in the gallery, or −1
    describe: Callable[[slice], Described]


def gather_queries(
    asked: Any, gallery: Gallery, model: Location | None, align: str | None, workers: Workers
) -> Queries:
    """One query or several, in the order given."""
    asked = [asked] if isinstance(asked, str | os.PathLike) else asked
    if asked is None or not len(asked):
        raise SettingError("give at least one query, or --all")
    items = np.asarray(asked) if hasattr(asked, "dtype") else asked
    if all(isinstance(item, str | os.PathLike) for item in items):
        return _from_texts([str(os.fspath(item)) for item in items], gallery, model, align, workers)
    return _from_vectors(items, gallery.width)


def _from_vectors(items: Any, width: int) -> Queries:
    try:
        vectors = np.atleast_2d(np.asarray(items, np.float32))
    except (TypeError, ValueError) as error:
        raise InputError("queries must be all names and paths, or all descriptors of one length") from error
    if vectors.shape[1:] != (width,):
        raise InputError(f"descriptors as queries must have the shape (query, {width}), not {vectors.shape}")

    def describe(some: slice) -> Described:
        is_usable = np.isfinite(vectors[some]).all(axis=1, keepdims=True)
        reasons = np.where(is_usable, "", "the descriptor is not finite").ravel()
        return np.where(is_usable, vectors[some], np.nan), reasons

    return Queries(np.arange(len(vectors)), np.full(len(vectors), -1), describe)


def _from_texts(
    texts: list[str], gallery: Gallery, model: Location | None, align: str | None, workers: Workers
) -> Queries:
    """A text is a path if anything is there, and otherwise a stored name."""
    store = gallery.store
    paths = dict.fromkeys(text for text in texts if is_url(text) or os.path.lexists(text))
    rows = find_rows(store, [text for text in texts if text not in paths])
    if missing := [name for name, row in rows.items() if row < 0]:
        others = f", nor are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{missing[0]!r} is neither a file nor a face of {store}{others}")
    if paths:
        from dface.pipeline.probes import Probes  # with OpenCV, pandas and Numba, which names do without

        probes = Probes(list(paths), store, model, align)

    # Each query's label, its row in the gallery and its place among the probes.
    entries: list[tuple[str, int, int]] = []
    for text in texts:
        if text in paths:
            entries += [(probes.names[place], -1, place) for place in probes.places[text]]
        else:
            entries.append((text, rows[text], -1))
    columns = np.array(entries, object).T
    labels, own_rows, places = columns[0], columns[1].astype(int), columns[2].astype(int)

    def describe(some: slice) -> Described:
        is_stored = own_rows[some] >= 0
        vectors, reasons = np.empty((len(is_stored), gallery.width), np.float32), np.empty(len(is_stored), object)
        if is_stored.any():
            stored = own_rows[some][is_stored]
            vectors[is_stored] = store.read_rows("descriptor", stored)
            reasons[is_stored] = store.read_rows("reason", stored)
        if not is_stored.all():
            vectors[~is_stored], reasons[~is_stored] = probes.describe(places[some][~is_stored], workers)
        return vectors, reasons

    return Queries(labels, own_rows, describe)
