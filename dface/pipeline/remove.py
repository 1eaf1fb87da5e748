"""Erasing faces from a gallery's stores, for good."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from dface.errors import InputError, SettingError, StoreError
from dface.pipeline.work import Work
from dface.pipeline.workers import Workers
from dface.stores.lock import locked
from dface.stores.pages import is_page
from dface.stores.removed import tombstones, were_removed
from dface.stores.rows import Rows, read_column
from dface.stores.store import Location, Store, fingerprint
from dface.stores.writer import Writer, delete, delete_drafts
from dface.tables.names import NameIndex

_WITH_ROWS = ("faces", "descriptors")


def remove(
    *places: Location,
    names: str | Sequence[str] = (),
    subjects: str | Sequence[str] = (),
    workers: int | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Erase faces from stores, or from all the stores in a folder. Later runs leave them out.

    Returns how many faces were `removed`, the `stores` that held them, what was `deleted` whole because it
    was made from them, and how many of them a model there was fitted on (`in_model`).
    """
    names, subjects = ([texts] if isinstance(texts, str) else list(texts) for texts in (names, subjects))
    if not names + subjects or "" in subjects:
        raise SettingError("say whom to remove, by a name or a subject")
    found = {store: store.attrs["dface_store"] for place in places for store in _stores_at(place)}
    galleries = [store for store, kind in found.items() if kind in _WITH_ROWS]
    if not galleries:
        raise StoreError(f"there is no faces or descriptors store in {', '.join(map(str, places))}")

    with ExitStack() as locks:
        for store in found:
            locks.enter_context(locked(store))
        changers = [Rows(Writer.reopen(store), Workers(workers, progress).call_all) for store in galleries]
        marks = _tombstones(galleries, names, subjects)
        fitted = [store.read("digest") for store, kind in found.items() if kind == "model" and store.has("digest")]
        # The intent goes everywhere first, so that any later command completes a removal that is cut short.
        for rows in changers:
            rows.writer.note(removed=sorted(marks.union(rows.store.attrs.get("removed", ()))))
        deleted = _delete_derived(found)
        counts = [_erase(rows, fitted) for rows in changers]
    removed, in_model = np.max(counts, axis=0).tolist()
    return {"removed": removed, "stores": list(map(str, galleries)), "deleted": deleted, "in_model": in_model}


def _stores_at(place: Location) -> list[Store]:
    store = Store.at(place)
    if not store.exists() or store.attrs:
        return [Store.open(place, unfinished=True)]
    return [Store.open(child.path, unfinished=True) for child in store.children() if child.attrs]


def _tombstones(galleries: list[Store], names: list[str], subjects: list[str]) -> set[str]:
    """A name or subject that no store has, nor has had, is surely mistyped."""
    earlier = {mark for store in galleries for mark in store.attrs.get("removed", ())}
    stored = list(dict.fromkeys(name for store in galleries for name in read_column(store, "name")))
    # A name that is gone must not be taken for a look-alike that remains.
    wanted = [name for name, mark in zip(names, tombstones("name", names), strict=True) if mark not in earlier]
    rows = NameIndex(stored).rows(wanted)
    known = earlier.union(*(tombstones("subject", read_column(store, "subject").unique()) for store in galleries))
    unknown = [f"name {name!r}" for name, row in zip(wanted, rows, strict=True) if row < 0]
    unknown += [f"subject {subject!r}" for subject in subjects if tombstones("subject", [subject])[0] not in known]
    if unknown:
        raise InputError(f"no face of {galleries[0]} has the {' or the '.join(unknown)}: nothing was removed")
    return {*tombstones("name", (stored[row] for row in rows)), *tombstones("subject", subjects)}


def _delete_derived(found: dict[Store, str]) -> list[str]:
    """Lists of neighbors hold the faces' names, and work and pages hold their pixels."""
    deleted = [store for store, kind in found.items() if kind == "neighbors"]
    for store in deleted:
        delete(store)
    for parent in {store.parent for store in found}:
        for place in parent.children():
            if place.path.endswith(".work") and Work(place, {}, {}).clear():
                deleted.append(place)
            elif place.path.endswith(".html") and is_page(place):
                place.filesystem.rm_file(place.path)
                deleted.append(place)
    return list(map(str, deleted))


def _erase(rows: Rows, fitted: list[Any]) -> tuple[int, int]:
    store, attrs = rows.store, rows.store.attrs
    doomed = np.asarray(were_removed(store, read_column(store, "name"), read_column(store, "subject")))
    digests = store.read("digest")[doomed] if store.has("digest") and doomed.any() else np.empty(0, np.uint64)
    was_whole = attrs["complete"] or attrs.get("removing")
    if doomed.any():
        rows.writer.note(removing=was_whole)
        rows.erase(doomed)
    delete_drafts(store)
    if was_whole and not store.attrs["complete"]:
        rows.writer.seal(removing=None, fingerprint=fingerprint(attrs["fingerprint"], store.attrs["removed"]))
    return int(doomed.sum()), int(np.isin(digests, np.concatenate([digests[:0], *fitted])).sum())
