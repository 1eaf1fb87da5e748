"""A descriptors store sorted into likely people, which are written back as a coordinate."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from dface.arrays import Integers
from dface.errors import InputError
from dface.method.grouping import N_NEIGHBORS, SPREAD_FACES, Grouper
from dface.method.ranking import Matches
from dface.pipeline.neighbors import write_neighbors
from dface.pipeline.scan import Gallery
from dface.pipeline.work import Work
from dface.pipeline.workers import Workers
from dface.recipe import MIN_FACES
from dface.status import OK
from dface.stores.layouts import GROUP
from dface.stores.lock import locked
from dface.stores.origins import find_descriptors
from dface.stores.rows import read_column
from dface.stores.store import Location, Store
from dface.stores.writer import Writer, delete
from dface.tables.writing import check_writable, write_table


def group(
    out: Location, *, table: str | Path | None = None, workers: int | None = None, progress: bool = True
) -> xr.Dataset:
    """Sort the faces of a descriptors store, or of the folder that `run` wrote, into likely people.

    The store gets the coordinate `likely_person`, and is returned. Groups are numbered from the largest, a face
    that is like no other has a number to itself, and one that failed has −1. ``table`` is a CSV file for them.
    """
    descriptors = find_descriptors(out)
    if table is not None:
        check_writable(table, ["name", GROUP])
    with locked(descriptors):
        usable = np.flatnonzero(descriptors.read("status") == OK)
        # In the order of their hashes, faces are a random sample that no name or file order decides.
        distinct = usable[np.unique(descriptors.read("key")[usable], return_index=True)[1]]
        if len(distinct) < MIN_FACES:
            raise InputError(
                f"grouping needs at least {MIN_FACES} different faces, and {descriptors} has {len(distinct)}"
            )
        grouper = Grouper.of(descriptors.read_rows("descriptor", distinct[:SPREAD_FACES]), len(distinct))
        work = Work(Store(f"{descriptors}.work"), {"descriptors": descriptors.attrs["fingerprint"]}, {})
        with work.session():
            neighbors = work.folder / "neighbors.zarr"
            write_neighbors(Gallery.of(descriptors), neighbors, N_NEIGHBORS, Workers(workers, progress))
            links = grouper.link(Matches(neighbors.read("score"), neighbors.read("neighbor")))
            linked, places = np.unique(links, return_inverse=True)
            heads = np.arange(descriptors.array("key").shape[0])
            heads[linked] = linked[grouper.join(descriptors.read_rows("descriptor", linked), places.reshape(-1, 2))]
            numbers = np.full(len(heads), -1)
            numbers[usable] = _largest_first(heads[usable])
            _write(descriptors, numbers)
    if table is not None:
        write_table(pd.DataFrame({"name": read_column(descriptors, "name"), GROUP: numbers}), table)
    sizes = np.bincount(numbers[usable])
    counts = {
        "groups": int(np.sum(sizes > 1)),
        "grouped": int(sizes[sizes > 1].sum()),
        "alone": int(np.sum(sizes == 1)),
    }
    return descriptors.dataset().assign_attrs(counts)


def _largest_first(heads: Integers) -> Integers:
    groups = pd.factorize(heads)[0]
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]


def _write(descriptors: Store, numbers: Integers) -> None:
    """The store stays whole throughout: the column is a coordinate only once it is all there."""
    writer = Writer.reopen(descriptors)
    others = [name for name in descriptors.attrs["coordinates"].split() if name != GROUP]
    writer.note(coordinates=" ".join(others))
    delete(descriptors / GROUP)
    writer.put_column(GROUP, "face", numbers)
    writer.note(coordinates=" ".join([*others, GROUP]))
