"""Opening a store, and reading and writing its arrays."""

import hashlib
import json
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import zarr
from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from zarr.storage import FsspecStore
lazy import xarray as xr  # slow to import, and of no use to a worker

from dface.arrays import Array, Integers
from dface.errors import StoreError
from dface.recipe import Recipe, validate
from dface.stores.chunks import ChunkFiles
from dface.stores.layouts import FORMAT_VERSION
from dface.stores.packing import pack, unpack
from dface.tables.places import patient_options, reading

type Location = str | os.PathLike[str]
_REQUEST_NUMBERS = 2**24


@dataclass(frozen=True)
class Store:
    """A store's absolute path or URL. It holds no data, so that tasks can carry it."""

    path: str

    @classmethod
    def at(cls, location: Location) -> Self:
        """A place that a user names, whether or not it holds a store yet."""
        place = os.fspath(location)
        with reading(place):
            filesystem, path = url_to_fs(place)
            filesystem.exists(path)  # a wrong server or key is reported now, and not waited for
        return cls((os.path.normpath(path) if isinstance(filesystem, LocalFileSystem) else place).rstrip("/"))

    @classmethod
    def open(cls, location: Location, kind: str | None = None, *, unfinished: bool = False) -> Self:
        """An existing store of a kind, or of any. Raises `StoreError` for anything else."""
        store = cls.at(location)
        attrs = store.attrs
        if not attrs:
            inner = store / f"{kind or 'descriptors'}.zarr"
            hint = f": did you mean {inner}?" if inner.attrs else ""
            raise StoreError(f"{store} {'is not a dface store' if store.exists() else 'does not exist'}{hint}")
        if attrs["format_version"] > FORMAT_VERSION:
            raise StoreError(f"{store} has format {attrs['format_version']}, from a later dface: upgrade")
        if kind not in (None, attrs["dface_store"]):
            raise StoreError(f"{store} is a {attrs['dface_store']} store, and a {kind} store is needed")
        if not (attrs["complete"] or unfinished):
            raise StoreError(f"{store} is unfinished: run the command that began it again")
        return store

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self}/{name}")

    @property
    def parent(self) -> Self:
        return type(self)(self.path.rpartition("/")[0])

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def filesystem(self) -> AbstractFileSystem:
        return url_to_fs(self.path, **self._options)[0]

    @property
    def is_local(self) -> bool:
        return "://" not in self.path

    @property
    def _options(self) -> dict[str, Any]:
        # Other processes write here too, so a remembered listing would mislead.
        return {} if self.is_local else {"use_listings_cache": False, **patient_options(self.path)}

    def _for_zarr(self, read_only: bool) -> Path | FsspecStore:
        """Never a string, which Zarr takes for a URL, and cuts short at a folder's "#" or "?"."""
        return Path(self.path) if self.is_local else FsspecStore.from_url(self.path, self._options, read_only)

    def children(self) -> list[Self]:
        paths = self.filesystem.ls(self.path, detail=False) if self.filesystem.isdir(self.path) else []
        return [self / path.rstrip("/").rpartition("/")[2] for path in sorted(paths)]

    def has(self, name: str) -> bool:
        return bool(self.filesystem.exists(f"{self}/{name}/zarr.json"))

    def group(self, mode: Literal["r", "r+", "a"] = "r") -> zarr.Group:
        return zarr.open_group(self._for_zarr(mode == "r"), mode=mode, zarr_format=3, use_consolidated=False)

    def create(self, attrs: dict[str, Any]) -> None:
        zarr.create_group(self._for_zarr(read_only=False), attributes=attrs)

    def variables(self) -> dict[str, dict[str, int]]:
        """The size of each of every variable's dimensions."""
        names = (child.name for child in self.children())
        nodes = {name: self.group()[name] for name in names if name != "zarr.json" and self.has(name)}
        return {
            name: dict(zip(node.metadata.dimension_names, node.shape, strict=True))  # type: ignore[union-attr, arg-type]
            for name, node in nodes.items()
            if isinstance(node, zarr.Array)
        }

    def exists(self) -> bool:
        return bool(self.filesystem.exists(self.path))

    @property
    def attrs(self) -> dict[str, Any]:
        """What the store says of itself. Empty if there is no dface store here."""
        try:
            attrs = dict(self.group().attrs)
        except FileNotFoundError, NotADirectoryError, ValueError:
            return {}
        return attrs if "dface_store" in attrs else {}

    @property
    def recipe(self) -> Recipe:
        return validate(self.attrs["recipe"])

    def array(self, name: str, *, writable: bool = False) -> zarr.Array[Any]:
        array = zarr.open_array(
            self._for_zarr(not writable), path=name, mode="r+" if writable else "r", zarr_format=3
        )
        # Zarr would otherwise compare every chunk with the fill value, and drop those that equal it.
        return array.with_config({"write_empty_chunks": True})

    def chunk_files(self, name: str) -> ChunkFiles | None:
        return ChunkFiles.of(Path(self.path, name)) if self.is_local else None

    def read(self, name: str, where: Any = ...) -> Array:
        if files := self.chunk_files(name):
            with suppress(FileNotFoundError):  # Zarr fills in a chunk that was never written
                if where is ... and files.slabs:
                    return unpack(files.read_slabs())
                if chunk := files.locate(where):
                    return unpack(np.asarray(files.read(chunk[0])[chunk[1]]))
        return unpack(np.asarray(self.array(name)[where]))

    def read_rows(self, name: str, rows: Integers) -> Array:
        """Rows in any order. Each chunk is read once."""
        if (files := self.chunk_files(name)) and files.has_whole_rows:
            with suppress(FileNotFoundError):
                return unpack(files.read_rows(rows))
        array = self.array(name)
        # Zarr holds all the chunks of one request at once, which for scattered rows is many times their size.
        per_request = max(_REQUEST_NUMBERS // math.prod(array.chunks), 1)
        requests = np.unique(rows // array.chunks[0], return_inverse=True)[1] // per_request
        if not requests.any():
            return unpack(np.asarray(array.oindex[selection(rows)]))
        values = np.empty((len(rows), *array.shape[1:]), array.dtype)
        for places in np.split(np.argsort(requests, kind="stable"), np.bincount(requests).cumsum()[:-1]):
            values[places] = array.oindex[selection(rows[places])]
        return unpack(values)

    def write(self, name: str, where: Any, values: Any) -> None:
        """Tasks write whole chunks: two writers in one chunk would lose rows."""
        if not np.size(values):
            return
        if np.ndim(values) and (files := self.chunk_files(name)) and (chunk := files.locate(where)):
            files.write(*chunk, pack(values, files.dtype))
        else:
            array = self.array(name, writable=True)
            array[where] = pack(values, array.dtype)

    def write_rows(self, name: str, rows: Integers, values: Array, *others: slice) -> None:
        self.write(name, (selection(rows), *others), values)

    def read_file(self, name: str) -> bytes:
        return bytes(self.filesystem.cat_file(f"{self}/{name}"))

    def write_file(self, name: str, content: bytes) -> None:
        self.filesystem.pipe_file(f"{self}/{name}", content)

    def rows_per_file(self, name: str) -> int:
        array = self.array(name)
        return (array.shards or array.chunks)[0]

    def dataset(self) -> xr.Dataset:
        return xr.open_zarr(self.group().store, consolidated=False)  # xarray would make a string of a path


def selection(rows: Integers) -> Any:
    """A run of rows as a slice, with which Zarr need not read a chunk before writing it, nor pandas copy."""
    return slice(int(rows[0]), int(rows[-1]) + 1) if len(rows) and (np.diff(rows) == 1).all() else rows


def fingerprint(*parts: Any) -> str:
    """A short hash of arrays and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind in "biuf":
            digest.update(part.tobytes())
        else:
            digest.update(json.dumps(part, sort_keys=True, default=list).encode())
    return digest.hexdigest()[:16]
