"""Exact search of a descriptors store: a task for each span of the gallery, and a merge."""

from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dface.arrays import Array, Floats, Integers, Pixels
from dface.errors import InputError, SettingError
from dface.method.calibration import false_match_rates
from dface.method.ranking import Matches
from dface.pipeline.neighbors import write_neighbors
from dface.pipeline.queries import gather_queries
from dface.pipeline.scan import Gallery
from dface.pipeline.workers import Task, Workers, length, spans
from dface.stores.store import Location, Store

if TYPE_CHECKING:
    import xarray as xr

_SPAN_NUMBERS = 2**25  # of the gallery, in one task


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

    def dataset(self) -> "xr.Dataset":
        import xarray as xr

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
) -> "xr.Dataset":
    """Find each query's ``top`` most similar faces, exactly. Of equal scores, the earlier face comes first.

    Parameters
    ----------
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
    neighbors = Store.at(out)
    write_neighbors(_open(descriptors, top), neighbors, top, workers)
    return neighbors


def find_matches(descriptors: Location, asked: Any, top: int, workers: Workers, **for_images: Any) -> Found:
    gallery = _open(descriptors, top)
    queries, top = gather_queries(asked, gallery, workers, **for_images), min(top, gallery.n_faces)
    n_queries = len(queries.labels)
    (scores, rows), reasons = Matches.blank(n_queries, top), queries.reasons
    batches = spans(n_queries, gallery.batch_size(top))
    for number, batch in enumerate(batches, 1):
        pool = workers.under(f"batch {number} of {len(batches)}") if len(batches) > 1 else workers
        if not reasons[batch].all():
            scores[batch], rows[batch] = _scan(gallery, queries.vectors[batch], queries.own_rows[batch], top, pool)
    if reasons.all():
        first = f"none of the {n_queries:,} queries can be used. " if n_queries > 1 else "the query can't be used. "
        raise InputError(f"{first}{queries.labels[0]}: {reasons[0]}")

    n_ranks = (rows >= 0).any(axis=0).sum()
    scores, rows = scores[:, :n_ranks], rows[:, :n_ranks]
    names, rates = _names(gallery.store, rows), false_match_rates(scores, gallery.store.attrs.get("calibration"))
    return Found(gallery.store, queries.labels, reasons, queries.pictures, names, scores, rates, rows)


def _open(descriptors: Location, top: int) -> Gallery:
    if top < 1:
        raise SettingError(f"top must be at least 1, not {top}")
    return Gallery.of(Store.open(descriptors, "descriptors"))


def _scan(gallery: Gallery, vectors: Floats, own_rows: Integers, top: int, workers: Workers) -> Matches:
    best = Matches.blank(len(vectors), top)

    def merge(parts: dict[int, Matches]) -> None:
        nonlocal best
        best = reduce(Matches.merge, parts.values(), best)

    scan = partial(gallery.scan, queries=vectors, own_rows=own_rows, top=top)
    tasks = [Task(partial(scan, rows), length(rows)) for rows in gallery.spans(_SPAN_NUMBERS)]
    workers.each("search", tasks, "faces", merge)
    return best


def _names(descriptors: Store, rows: Integers) -> Array:
    """Only the chunks of names that hold a match are read."""
    names = np.full(rows.shape, "", object)
    names[rows >= 0] = descriptors.read_rows("name", rows[rows >= 0])
    return names
