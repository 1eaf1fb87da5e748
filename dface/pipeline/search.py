"""Exact search of a descriptors store: a task for each span of the gallery, and a merge."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import xarray as xr

from dface.arrays import Array, Floats, Integers, Pixels, spans
from dface.errors import InputError, SettingError, StoreError
from dface.method.calibration import false_match_rates
from dface.method.ranking import Matches
from dface.pipeline.neighbors import write_neighbors
from dface.pipeline.queries import gather_queries
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Workers
from dface.stores.store import Location, Store


class Found(NamedTuple):
    """A search's result in plain arrays, for the command: importing xarray would take longer than the search."""

    gallery: Store
    queries: Array
    reasons: Array  # why a query has no matches, or empty
    pictures: dict[str, Pixels]
    names: Array  # (query, rank), as are the rest
    scores: Floats
    rates: Floats
    rows: Integers

    def dataset(self) -> xr.Dataset:
        ranked = {"name": self.names, "score": self.scores, "fmr": self.rates, "row": self.rows}
        variables: dict[str, Any] = {name: (("query", "rank"), values) for name, values in ranked.items()}
        variables |= {"query": self.queries, "reason": ("query", self.reasons)}
        if self.pictures:
            pixels = ("picture", "y", "x"), np.array(list(self.pictures.values()))
            variables |= {"picture": np.array(list(self.pictures), object), "pixels": pixels}
        return xr.Dataset(variables, attrs={"descriptors": self.gallery.path})


def search(
    descriptors: Location,
    queries: Any = None,
    *,
    model: Location | None = None,
    top: int = 10,
    align: str | None = None,
    faces: str | None = None,
    detector: str | Path | None = None,
    all: bool = False,
    out: Location | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Find each query's ``top`` most similar faces, exactly. Of equal scores, the earlier face comes first.

    Parameters
    ----------
    descriptors : str, path or LoadedGallery
        A descriptors store, or one that `load_gallery` holds in memory.
    queries : str, path, sequence of those, or array-like of shape (component,) or (query, component)
        Images, folders or manifests of images, stored names, or else descriptors. A name does not match itself.
    model, align, faces, detector
        For images. By default, those that made the gallery.
    all, out
        In place of queries: write the matches of every stored face to the neighbors store ``out``, and return it.

    Returns
    -------
    Dataset
        `name`, `score`, `fmr` and `row` along `query` and `rank`, and the `reason` of a query that has failed. A
        query that has run out of matches has "", NaN and −1. `pixels` has the first query images, as aligned.
    """
    pool = Workers(workers, progress)
    if all or out is not None:
        return search_all(descriptors, queries, all, out, top, pool).dataset()
    for_images = {"model": model, "align": align, "faces": faces, "detector": detector}
    return find_matches(descriptors, queries, top, pool, **for_images).dataset()


def search_all(
    descriptors: Location, queries: Any, is_asked: bool, out: Location | None, top: int, workers: Workers
) -> Store:
    if queries is not None or not is_asked or out is None:
        raise SettingError("--all and --out go together, and take the place of queries")
    _check_top(top)
    neighbors = Store.at(out)
    write_neighbors(Gallery.of(Store.open(descriptors, "descriptors")), neighbors, top, workers)
    return neighbors


def find_matches(descriptors: Location, asked: Any, top: int, workers: Workers, **for_images: Any) -> Found:
    _check_top(top)
    store = Store.open(descriptors, "descriptors")
    gallery = descriptors if isinstance(descriptors, Gallery) else Gallery.of(store)
    if gallery.fingerprint != store.attrs["fingerprint"]:  # a face that was removed must not be found
        raise StoreError(f"{store} has changed since it was loaded: load it again")
    queries, top = gather_queries(asked, gallery, workers, **for_images), min(top, gallery.n_faces)
    n_queries = len(queries.labels)
    (scores, rows), reasons = Matches.blank(n_queries, top), queries.reasons
    batches = spans(n_queries, gallery.batch_size(top))
    for number, batch in enumerate(batches, 1):
        pool = workers.under(f"batch {number} of {len(batches)}") if len(batches) > 1 else workers
        if not reasons[batch].all():
            scores[batch], rows[batch] = gallery.search(queries.vectors[batch], queries.own_rows[batch], top, pool)
    if reasons.all():
        first = f"none of the {n_queries:,} queries can be used. " if n_queries > 1 else "the query can't be used. "
        raise InputError(f"{first}{queries.labels[0]}: {reasons[0]}")

    n_ranks = (rows >= 0).any(axis=0).sum()
    scores, rows = scores[:, :n_ranks], rows[:, :n_ranks]
    names, rates = np.full(rows.shape, "", object), false_match_rates(scores, store.attrs.get("calibration"))
    names[rows >= 0] = gallery.names(rows[rows >= 0])
    return Found(store, queries.labels, reasons, queries.pictures, names, scores, rates, rows)


def _check_top(top: int) -> None:
    if top < 1:
        raise SettingError(f"top must be at least 1, not {top}")
