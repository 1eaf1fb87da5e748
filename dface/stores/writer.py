"""The one way that stores are written: a full-size template, whole chunks, marks for what is done, then a seal.

Zarr reads a chunk that was never written as the fill value, so only the marks can say what is done.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import zarr

from dface.arrays import Array, Flags, Integers
from dface.errors import StoreError
from dface.stores.layouts import FORMAT_VERSION, LAYOUTS, Variable
from dface.stores.store import Store

COLUMN_CHUNK = 16_384  # of variables with one small value a face, which only the client writes
_MARKS = "done"


class Writer:
    """A store that is to be made from certain things. Nothing is written until `begin`.

    Raises `StoreError` if the place holds anything but this very store, finished or not.
    """

    def __init__(self, store: Store, kind: str, made_from: Mapping[str, Any], recipe: Mapping[str, Any]) -> None:
        self.store, self.kind = store, kind
        self._identity = json.loads(json.dumps({"recipe": recipe, "made_from": made_from}))
        attrs = refuse_others(store, kind, **self._identity)
        self.is_complete = bool(attrs.get("complete"))

    def begin(self) -> None:
        if not self.store.attrs:
            attrs = {"dface_store": self.kind, "format_version": FORMAT_VERSION, "complete": False}
            zarr.create_group(self.store.path, attributes=attrs | self._identity)

    def declare(self, name: str, shape: Sequence[int], chunks: Sequence[int] = (), compress: bool = False) -> None:
        """Make one of the layout's variables, unless it is there. Dimensions past ``chunks`` are not split."""
        self._require(name, LAYOUTS[self.kind][name], shape, chunks, compress)

    def put(self, variables: Mapping[str, Array]) -> None:
        """Write and seal a store that one task makes whole."""
        self.begin()
        for name, values in variables.items():
            self.declare(name, values.shape)
            self.store.write(name, ..., values)
        self.seal()

    def put_coordinates(self, dimension: str, columns: Mapping[str, Array]) -> None:
        """Write columns of text or numbers that xarray takes as coordinates."""
        for name, values in columns.items():
            variable = Variable((dimension,), *((float, np.nan) if values.dtype.kind == "f" else (str, "")))
            self._require(name, variable, values.shape, [COLUMN_CHUNK], compress=True)
            self.store.write(name, ..., values)
        self._group().attrs["coordinates"] = " ".join(columns)

    def done(self, step: str, n_tasks: int) -> Flags:
        """Which of a step's tasks have been marked."""
        self._require(f"{_MARKS}/{step}", Variable((step,), bool, False), [n_tasks], [COLUMN_CHUNK], True)
        return self.store.read(f"{_MARKS}/{step}")

    def mark_done(self, step: str, tasks: Integers) -> None:
        self.store.array(f"{_MARKS}/{step}", writable=True).oindex[tasks.astype(np.intp)] = True

    def seal(self, **attrs: Any) -> None:
        """Say that the store is whole."""
        self._group().update_attributes(attrs | {"complete": True})
        self.is_complete = True
        delete(Store.at(self.store.path, _MARKS))

    def _group(self) -> zarr.Group:
        return zarr.open_group(self.store.path, mode="r+", use_consolidated=False)

    def _require(
        self, name: str, variable: Variable, shape: Sequence[int], chunks: Sequence[int], compress: bool
    ) -> None:
        group = self._group()
        if name not in group:
            sizes = [*chunks, *shape[len(chunks) :]]
            group.create_array(
                name,
                shape=tuple(shape),
                chunks=tuple(max(1, min(size, length)) for size, length in zip(sizes, shape, strict=True)),
                dtype=variable.dtype,
                fill_value=variable.fill,
                dimension_names=variable.dimensions,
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
        raise StoreError(f"{store} was made with {', '.join(differences)}: choose another output, or delete it")
    return attrs


def holds_other_than(place: Store, names: Collection[str]) -> bool:
    """Whether this is a file, or a folder with something in it and none of these names."""
    if not place.exists():
        return False
    if not place.filesystem.isdir(place.path):
        return True
    found = {path.rstrip("/").rpartition("/")[2] for path in place.filesystem.ls(place.path, detail=False)}
    # A kill during the very first write leaves Zarr's draft behind.
    found = {name for name in found if not name.startswith(".") and not name.endswith(".partial")}
    return "zarr.json" in found or (bool(found) and found.isdisjoint(names))


def delete(place: Store) -> None:
    if place.exists():
        place.filesystem.rm(place.path, recursive=True)


def _describe(key: str, stored: Any, wanted: Any, is_setting: bool) -> str:
    if is_setting or isinstance(wanted, bool):
        return f"{key}={stored} (not {wanted})"
    return f"other {key}" if key.endswith("s") else f"another {key}"
