"""Stores whose rows come and go: faces and descriptors.

Each row has a `key`, a hash of all that it was made from. The client clears it before a task writes the row, and
sets it afterwards. So whatever was interrupted, a row whose key is the one wanted is right, and no other is used.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dface.arrays import Array, Flags, Integers, spans
from dface.status import PENDING
from dface.stores.store import Store
from dface.stores.writer import COLUMN_CHUNK, Writer, delete

type RunAll = Callable[[list[Callable[[], None]]], None]
type Texts = pd.Index[str] | pd.Series[str]
_ERASING = "erasing"


def row_keys(made_from: pd.DataFrame) -> Integers:
    """A key for each row of a table. None is zero, which stands for no key."""
    # Hashing makes an object of each text, so it goes a chunk at a time.
    chunks = (made_from.iloc[start : start + COLUMN_CHUNK] for start in range(0, len(made_from) + 1, COLUMN_CHUNK))
    hashes = [pd.util.hash_pandas_object(chunk, index=False, categorize=False).to_numpy() for chunk in chunks]
    return np.concatenate(hashes) | np.uint64(1)


def read_column(store: Store, name: str) -> pd.Index[str]:
    """A column of text, which is empty if the store has none yet."""
    n_rows = store.array(name).shape[0] if store.has(name) else 0
    chunks = (store.read(name, some).tolist() for some in spans(n_rows, COLUMN_CHUNK))
    texts = pa.chunked_array([pa.array(chunk, pa.large_string()) for chunk in chunks], pa.large_string())
    return cast("pd.Index[str]", pd.Index(pd.array(texts, dtype="str")))


def first_places(wanted: Texts, among: Texts) -> Integers:
    """Where each text first is among others, or −1. pandas would make an object of each, at five times the size."""
    if not len(wanted):
        return np.empty(0, int)
    places = pc.index_in(pa.array(wanted, pa.large_string()), pa.array(among, pa.large_string()))
    return np.asarray(places.fill_null(-1))


def lost_rows(stored: Texts, names: Texts) -> Flags:
    """The stored names that are no longer wanted, or that an earlier row has."""
    return np.asarray((first_places(stored, names) < 0) | (first_places(stored, stored) != np.arange(len(stored))))


class Rows:
    """Changes a store's rows. ``run_all`` makes some calls, in any order, perhaps on other machines."""

    def __init__(self, writer: Writer, run_all: RunAll) -> None:
        self.writer, self.store, self._run_all = writer, writer.store, run_all
        if self.store.attrs.get(_ERASING):
            self._finish_erasing()

    def keys(self, length: int) -> Integers:
        """The keys of the first rows, with zeros past the end."""
        stored = self.store.read("key", slice(length)) if self.store.has("key") else np.empty(0, np.uint64)
        return np.pad(stored, (0, length - len(stored)))

    def erase(self, doomed: Flags) -> None:
        """Take rows out of the store's bytes. The last rows fill the gaps, so that no others need move."""
        if doomed.any():
            self.writer.begin()
            self.writer.set_marks(_ERASING, doomed)
            self.writer.note(erasing="moving")
            self._finish_erasing()

    def prepare(self, columns: Mapping[str, Any], is_stale: Flags) -> None:
        """Bring a begun store to the length of its coordinates, and clear the keys of rows to be written."""
        for name in ("key", "status", "reason"):
            self.writer.declare(name, [0], [COLUMN_CHUNK], compress=True)
        for name in set(self.store.attrs.get("coordinates", "").split()) - set(columns):
            delete(self.store / name)
        for name in self._variables():
            self._resize(name, len(is_stale))
        stale = np.flatnonzero(is_stale)
        self.store.write_rows("key", stale, np.zeros(len(stale), np.uint64))
        self.store.write_rows("status", stale, np.full(len(stale), PENDING, object))
        self.writer.put_coordinates("face", columns)

    def record(self, rows: Integers, keys: Integers, outcomes: Mapping[str, Array]) -> None:
        """Say that some rows have been written, with their small values."""
        self.writer.check()
        for name, values in {**outcomes, "key": keys}.items():
            self.store.write_rows(name, rows, values)

    def conclude(self, status: Array, reason: Array) -> None:
        """Rows are pending up to here, so that a reader without dface can't take the store for finished."""
        self.store.write("status", ..., status)
        self.store.write("reason", ..., reason)

    def by_chunk(self, name: str, rows: Integers) -> list[Integers]:
        """Rising rows, split so that no two parts lie in one of a variable's files."""
        chunks = rows // self.store.rows_per_file(name)
        return np.split(rows, np.flatnonzero(np.diff(chunks)) + 1) if len(rows) else []

    def _variables(self) -> list[str]:
        return [name for name, dimensions in self.store.variables().items() if next(iter(dimensions)) == "face"]

    def _resize(self, name: str, length: int) -> None:
        array = self.store.array(name, writable=True)
        if length < array.shape[0]:
            # Zarr drops whole files past the end, but would leave the last one as it is.
            array[length : length + -length % self.store.rows_per_file(name)] = array.fill_value
        if length != array.shape[0]:
            array.resize((length, *array.shape[1:]))

    def _finish_erasing(self) -> None:
        doomed = self.writer.marks(_ERASING)
        length = int(np.count_nonzero(~doomed))
        if self.store.attrs[_ERASING] == "moving":
            gaps, last = np.flatnonzero(doomed[:length]), np.flatnonzero(~doomed[length:]) + length
            moves = [
                [partial(_move, self.store, name, last[np.searchsorted(gaps, some)], some) for some in parts]
                for name in self._variables()
                if (parts := self.by_chunk(name, gaps))
            ]
            # A variable's last gaps may share a file with the rows that other calls read.
            self._run_all([call for calls in moves for call in calls[:-1]])
            self._run_all([calls[-1] for calls in moves])
            self.writer.note(erasing="cutting")
        for name in self._variables():
            self._resize(name, length)
        self.writer.note(erasing=None)


def _move(store: Store, name: str, sources: Integers, targets: Integers) -> None:
    store.write_rows(name, targets, store.read_rows(name, sources))
