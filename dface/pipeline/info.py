"""What a store holds."""

from typing import Any

import numpy as np
lazy import xarray as xr

from dface.status import OK, PENDING
from dface.stores.store import Location, Store

_FAILURES_SHOWN = 5
_BOOKKEEPING = ("coordinates", "gallery", "listing", "calibrated_on", "faces", "faces_fingerprint", "removed")


def open(path: Location) -> xr.Dataset:
    """A finished store of any kind, read lazily."""
    return Store.open(path).dataset()


def info(path: Location) -> dict[str, Any]:
    """A store's kind, sizes, recipe and origins, and how many of its faces have failed. It may be unfinished."""
    store = Store.open(path, unfinished=True)
    attrs = {key: value for key, value in store.attrs.items() if key not in _BOOKKEEPING}
    arrays = store.variables()
    sizes = {dimension: size for sizes in arrays.values() for dimension, size in sizes.items()}
    summary = {"path": store.path, "kind": attrs.pop("dface_store"), **attrs, "sizes": sizes}
    if "status" in arrays:
        status = store.read("status")
        failed = np.flatnonzero((status != OK) & (status != PENDING))
        summary |= {"faces": len(status), "ok": int((status == OK).sum()), "failed": len(failed)}
        summary |= {} if attrs["complete"] else {"done": int(np.count_nonzero(store.read("key")))}
        summary["first_failures"] = [
            {key: str(store.read(key, int(row))) for key in ("name", "status", "reason")}
            for row in failed[:_FAILURES_SHOWN]
        ]
    return summary
