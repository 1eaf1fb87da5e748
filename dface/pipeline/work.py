"""The folder in which a fit keeps what it resumes from."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from dface.errors import InputError, StoreError
from dface.stores.store import Store
from dface.stores.writer import Writer, delete, holds_other_than


@dataclass(frozen=True)
class Work:
    folder: Store
    made_from: Mapping[str, Any]
    recipe: Mapping[str, Any]

    def writer(self, kind: str, name: str | None = None) -> Writer:
        return Writer(Store.at(self.folder.path, f"{name or kind}.zarr"), kind, self.made_from, self.recipe)

    @contextmanager
    def session(self, keep: bool = False) -> Iterator[None]:
        """Clear the folder after success, or after input that no rerun can mend. An interruption keeps it."""
        if self.folder.exists() and not self._stores() and holds_other_than(self.folder, ()):
            raise StoreError(f"{self.folder} exists and is not dface's work folder: choose another output")
        try:
            yield
        except InputError:
            self.clear()
            raise
        if not keep:
            self.clear()

    def clear(self) -> None:
        """Delete dface's stores in the folder, and the folder if that empties it."""
        for store in self._stores():
            delete(store)
        if self.folder.exists() and not self.folder.filesystem.ls(self.folder.path):
            delete(self.folder)

    def _stores(self) -> list[Store]:
        filesystem, folder = self.folder.filesystem, self.folder.path
        paths = filesystem.ls(folder, detail=False) if filesystem.isdir(folder) else []
        places = (Store.at(folder, path.rstrip("/").rpartition("/")[2]) for path in paths)
        return [place for place in places if place.attrs]
