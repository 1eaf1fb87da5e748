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
        return Writer(self.folder / f"{name or kind}.zarr", kind, self.made_from, self.recipe)

    @contextmanager
    def session(self, keep: bool = False, replace: bool = False) -> Iterator[None]:
        """Clear the folder after success, or after input that no rerun can mend. An interruption keeps it.

        Work on other faces is of no use, and goes. Work with another recipe goes only to ``replace`` it.
        """
        if self.folder.exists() and not self._stores() and holds_other_than(self.folder, ()):
            raise StoreError(f"{self.folder} exists and is not dface's work folder: choose another output")
        for attrs in (store.attrs for store in self._stores()[:1]):
            if attrs["made_from"] != self.made_from or (replace and attrs["recipe"] != self.recipe):
                self.clear()
        try:
            yield
        except InputError:
            self.clear()
            raise
        if not keep:
            self.clear()

    def clear(self) -> bool:
        """Delete dface's stores in the folder, and the folder if that empties it. Says whether there were any."""
        stores = self._stores()
        for store in stores:
            delete(store)
        if stores and not self.folder.children():
            delete(self.folder)
        return bool(stores)

    def _stores(self) -> list[Store]:
        """The samples come first: their marks must never outlast what they vouch for."""
        stores = [place for place in self.folder.children() if place.attrs]
        return sorted(stores, key=lambda store: store.attrs["dface_store"] != "sample")
