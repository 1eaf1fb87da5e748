"""The one way that stores are written: a full-size template, whole chunks, marks for what is done, then a seal.

Zarr reads a chunk that was never written as the fill value, so only the marks can say what is done.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np

from dface.arrays import Array, Flags, Integers, spans
from dface.errors import StoreError
from dface.stores import packing
from dface.stores.chunks import DRAFT_SUFFIX
from dface.stores.layouts import FORMAT_VERSION, LAYOUTS, Variable
from dface.stores.lock import check_lock
from dface.stores.store import Store

COLUMN_CHUNK = 16_384  # of variables with one small value a face, which only the client writes
_MARKS = "done"
_COLUMN_TYPES: dict[str, tuple[type, Any]] = {"f": (float, np.nan), "i": (int, -1)}


class Writer:
    """A store that is to be made from certain things. Nothing is written until `begin`.

    Raises `StoreError` if the place holds anything but this very store, finished or not.
    """

    def __init__(self, store: Store, kind: str, made_from: Mapping[str, Any], recipe: Mapping[str, Any]) -> None:
        self.store, self.kind = store, kind
        self._identity = json.loads(json.dumps({"recipe": recipe, "made_from": made_from}))
        attrs = refuse_others(store, kind, **self._identity)
        self.is_complete = bool(attrs.get("complete"))

    @classmethod
    def reopen(cls, store: Store) -> Self:
        attrs = store.attrs
        return cls(store, attrs["dface_store"], attrs["made_from"], attrs["recipe"])

    def begin(self) -> None:
        """Make the store, or say that it is no longer whole."""
        attrs = {"dface_store": self.kind, "format_version": FORMAT_VERSION, "complete": False} | self._identity
        if not (earlier := self.store.attrs):
            self.store.create(attrs)
        else:
            if not earlier["complete"]:
                delete_drafts(self.store)
            self.note(**attrs)
        self.is_complete = False

    def note(self, **attrs: Any) -> None:
        """Set attributes in one write. None takes one away."""
        self.check()
        group = self.store.group("r+")
        merged = group.attrs.asdict() | attrs
        group.attrs.put({key: value for key, value in merged.items() if value is not None})

    def check(self) -> None:
        check_lock(self.store)

    def declare(
        self,
        name: str,
        shape: Sequence[int],
        chunks: Sequence[int] = (),
        compress: bool = False,
        part: int | None = None,
        packed: bool = False,
    ) -> None:
        """Make one of the layout's variables, unless it is there.

        ``chunks`` is the size of a file along the first dimensions; the rest are not split. With ``part``, a
        file is a shard whose rows can be read so many at a time. ``packed`` floats take 8 bits.
        """
        variable = LAYOUTS[self.kind][name]
        variable = variable._replace(dtype=np.int8, fill=packing.FAILED) if packed else variable
        self._require(name, variable, shape, chunks, compress, part)

    def put(self, variables: Mapping[str, Array]) -> None:
        """Write and seal a store that one task makes whole."""
        self.begin()
        for name, values in variables.items():
            self.declare(name, values.shape)
            self.store.write(name, ..., values)
        self.seal()

    def put_coordinates(self, dimension: str, columns: Mapping[str, Any]) -> None:
        """Write columns of text or numbers that xarray takes as coordinates."""
        self.note(coordinates=" ".join(columns))
        for name, values in columns.items():
            self.put_column(name, dimension, values)

    def put_column(self, name: str, dimension: str, values: Any) -> None:
        variable = Variable((dimension,), *_COLUMN_TYPES.get(values.dtype.kind, (str, "")))
        self._require(name, variable, values.shape, [COLUMN_CHUNK], compress=True)
        for some in spans(len(values), COLUMN_CHUNK):  # Zarr makes an object of each text
            self.store.write(name, some, np.asarray(values[some]))

    def done(self, step: str, n_tasks: int) -> Flags:
        """Which of a step's tasks have been marked."""
        self._require(f"{_MARKS}/{step}", Variable((step,), bool, False), [n_tasks], [COLUMN_CHUNK], False)
        return self.marks(step)

    def marks(self, step: str) -> Flags:
        return self.store.read(f"{_MARKS}/{step}")

    def mark_done(self, step: str, tasks: Integers) -> None:
        self.check()
        name, tasks = f"{_MARKS}/{step}", np.sort(tasks)
        # The next task waits for this, and a whole chunk is far quicker to write than a part of one.
        for first in (np.unique(tasks // COLUMN_CHUNK) * COLUMN_CHUNK).tolist():
            chunk = slice(first, first + COLUMN_CHUNK)
            marks = self.store.read(name, chunk)
            marks[tasks[slice(*tasks.searchsorted([chunk.start, chunk.stop]))] - first] = True
            self.store.write(name, chunk, marks)

    def set_marks(self, step: str, marks: Flags) -> None:
        delete(self.store / _MARKS / step)
        self.done(step, len(marks))
        self.mark_done(step, np.flatnonzero(marks))

    def seal(self, **attrs: Any) -> None:
        """Say that the store is whole."""
        self.note(**attrs, complete=True)
        self.is_complete = True
        delete(self.store / _MARKS)

    def _require(
        self,
        name: str,
        variable: Variable,
        shape: Sequence[int],
        chunks: Sequence[int],
        compress: bool,
        part: int | None = None,
    ) -> None:
        if not self.store.has(name):
            file = tuple(max(size, 1) for size in [*chunks, *shape[len(chunks) :]])
            self.store.group("r+").create_array(
                name,
                shape=tuple(shape),
                chunks=(part, *file[1:]) if part else file,
                shards=file if part else None,
                dtype=variable.dtype,
                fill_value=variable.fill,
                dimension_names=variable.named(len(shape)),
                attributes=dict(packing.ATTRIBUTES) if variable.dtype == np.int8 else None,
                compressors="auto" if compress else None,
            )


def refuse_others(store: Store, kind: str, **expected: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes of the store that is here already, if any, provided that it agrees with those expected."""
    attrs = store.attrs
    if not attrs:
        if holds_other_than(store, ()):
            raise StoreError(f"{store} exists and is not a dface store: choose another output")
        return {}
    Store.open(store.path, kind, unfinished=True)
    differences = [
        _describe(key, attrs[part].get(key), value, is_setting=part == "recipe")
        for part, values in expected.items()
        for key, value in values.items()
        if attrs[part].get(key) != value
    ]
    if differences:
        remedy = "give --refit" if kind == "model" else "delete it"
        raise StoreError(f"{store} was made with {', '.join(differences)}: choose another output, or {remedy}")
    return attrs


def holds_other_than(place: Store, names: Collection[str]) -> bool:
    """Whether this is a file, or a folder with something in it and none of these names."""
    if not place.exists():
        return False
    if not place.filesystem.isdir(place.path):
        return True
    found = {child.name for child in place.children()}
    # A kill during the very first write leaves Zarr's draft behind.
    found = {name for name in found if not name.startswith(".") and not name.endswith(DRAFT_SUFFIX)}
    return "zarr.json" in found or (bool(found) and found.isdisjoint(names))


def delete(place: Store) -> None:
    """What says that a store is whole goes first, and what says that it is dface's goes last."""
    if place.attrs:
        place.group("r+").attrs["complete"] = False
        for child in sorted(place.children(), key=lambda child: child.name != _MARKS):
            if child.name != "zarr.json":
                place.filesystem.rm(child.path, recursive=True)
    if place.exists():
        place.filesystem.rm(place.path, recursive=True)


def delete_drafts(store: Store) -> None:
    """A kill in the middle of a write leaves Zarr's draft of the file, with whatever rows it held."""
    for path in store.filesystem.find(store.path) if store.is_local else []:
        if path.endswith(DRAFT_SUFFIX):
            store.filesystem.rm_file(path)


def _describe(key: str, stored: Any, wanted: Any, is_setting: bool) -> str:
    if is_setting or isinstance(wanted, int):
        return f"{key}={stored} (not {wanted})"
    return f"other {key}" if key.endswith("s") else f"another {key}"
