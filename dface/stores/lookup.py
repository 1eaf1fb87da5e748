"""Finding a few names in a large store, without holding all of its names."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from dface.stores.store import Store
from dface.tables.names import NameIndex


def find_rows(store: Store, wanted: list[str]) -> dict[str, int]:
    """The row that a `NameIndex` of the store gives each name, or −1."""
    rows = dict.fromkeys(wanted, -1)
    missing, chunks = set(rows), _chunks(store)
    while missing and (chunk := next(chunks, None)):
        first, names = chunk
        if not missing.isdisjoint(names):
            rows |= {name: row for row, name in enumerate(names, first) if name in missing}
            missing.difference_update(names)
    return rows | _find_forgivingly(store, [name for name in rows if name in missing]) if missing else rows


def _find_forgivingly(store: Store, wanted: list[str]) -> dict[str, int]:
    roots = set(map(_root, wanted))
    shortlist: dict[str, int] = {}
    for first, names in _chunks(store):
        # The names at the ends show the index whether the gallery has more than one folder.
        shortlist |= {names[0]: first, names[-1]: first + len(names) - 1}
        shortlist |= {name: row for row, name in enumerate(names, first) if _root(name) in roots}
    rows = [*shortlist.values(), -1]
    return {name: rows[place] for name, place in zip(wanted, NameIndex(list(shortlist)).rows(wanted), strict=True)}


def _root(name: str) -> str:
    """What all the spellings of a name share: its file's name up to the first dot."""
    file = name.strip().replace("\\", "/").rpartition("/")[2]
    return unicodedata.normalize("NFC", file).casefold().partition(".")[0]


def _chunks(store: Store) -> Iterator[tuple[int, list[str]]]:
    array = store.array("name")
    for start in range(0, array.shape[0], array.chunks[0]):
        yield start, np.asarray(array[start : start + array.chunks[0]]).tolist()
