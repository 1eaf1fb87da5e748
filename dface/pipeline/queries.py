"""What a search is asked: stored names, images, sources of images, or vectors."""

import os
from typing import Any, NamedTuple

import numpy as np

from dface.arrays import Array, Floats, Integers, Pixels
from dface.errors import InputError, SettingError
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Workers
from dface.tables.places import is_url
lazy from dface.pipeline.probes import Describer  # with OpenCV, pandas and Numba, which names do without


class Queries(NamedTuple):
    labels: Array
    own_rows: Integers  # in the gallery, or −1
    vectors: Floats  # NaN for a query that has failed
    reasons: Array  # empty for one that has not
    pictures: dict[str, Pixels]  # the canvases of the first images, by their labels


def gather_queries(asked: Any, gallery: Gallery, workers: Workers, **for_images: Any) -> Queries:
    """One query or several, in the order given. ``for_images`` are a `Describer`'s."""
    asked = [asked] if isinstance(asked, str | os.PathLike) else asked
    if asked is None or not len(asked):
        raise SettingError("give at least one query, or --all")
    items = np.asarray(asked) if hasattr(asked, "dtype") else asked
    if all(isinstance(item, str | os.PathLike) for item in items):
        return _from_texts([str(os.fspath(item)) for item in items], gallery, workers, for_images)
    return _from_vectors(items, gallery.width)


def _from_vectors(items: Any, width: int) -> Queries:
    try:
        vectors = np.atleast_2d(np.asarray(items, np.float32))
    except (TypeError, ValueError) as error:
        raise InputError("queries must be all names and paths, or all descriptors of one length") from error
    if vectors.shape[1:] != (width,):
        raise InputError(f"descriptors as queries must have the shape (query, {width}), not {vectors.shape}")
    is_usable, places = np.asarray(np.isfinite(vectors).all(axis=1)), np.arange(len(vectors))
    reasons = np.where(is_usable, "", "the descriptor is not finite").astype(object)
    return Queries(places, np.full(len(vectors), -1), np.where(is_usable[:, None], vectors, np.nan), reasons, {})


def _from_texts(texts: list[str], gallery: Gallery, workers: Workers, for_images: dict[str, Any]) -> Queries:
    """A text is a path if anything is there, and otherwise a stored name."""
    store = gallery.store
    paths = dict.fromkeys(text for text in texts if is_url(text) or os.path.lexists(text))
    rows = gallery.find([text for text in texts if text not in paths])
    if missing := [name for name, row in rows.items() if row < 0]:
        others = f", nor are {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise InputError(f"{missing[0]!r} is neither a file nor a face of {store}{others}")

    # Each text's queries: a label, a row in the gallery, a vector and a reason.
    entries: dict[str, list[tuple[str, int, Floats, str]]] = {}
    pictures: dict[str, Pixels] = {}
    if rows:
        stored = (store.read_rows(name, np.array(list(rows.values()))) for name in ("descriptor", "reason"))
        entries = {entry[0]: [entry] for entry in zip(rows, rows.values(), *stored, strict=True)}
    if paths:
        for path, parts in Describer(**for_images).describe(list(paths), store, workers).items():
            entries[path] = []
            for names, vectors, reasons, canvases in parts:
                entries[path] += zip(names, [-1] * len(names), vectors, reasons, strict=True)
                pictures |= zip(names, canvases, strict=False)
    labels, own_rows, found, why = zip(*(entry for text in texts for entry in entries[text]), strict=True)
    return Queries(np.array(labels, object), np.array(own_rows), np.array(found), np.array(why, object), pictures)
