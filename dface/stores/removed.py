"""What a store remembers of the faces that were removed from it: hashes, so that it keeps no name."""

import hashlib
import unicodedata
from collections.abc import Iterable

import numpy as np

from dface.arrays import Flags
from dface.stores.store import Store


def tombstones(kind: str, texts: Iterable[str]) -> list[str]:
    """One for each "name" or "subject"."""
    spelt = (f"{kind}:{unicodedata.normalize('NFC', text)}" for text in texts)
    return [hashlib.sha256(text.encode()).hexdigest()[:20] for text in spelt]


def were_removed(store: Store, names: Iterable[str], subjects: Iterable[str]) -> Flags | None:
    """Which faces the store must leave out. None if it has never had one removed."""
    removed = set(store.attrs.get("removed", ()))
    if not removed:
        return None
    pairs = zip(tombstones("name", names), tombstones("subject", subjects), strict=True)
    return np.array([not removed.isdisjoint(pair) for pair in pairs], bool)
