"""The stores that a descriptors store was made from: as given, or else beside it, or else where they were."""

from collections.abc import Callable
from typing import Any

from dface.errors import StoreError
from dface.stores.store import Location, Store


def find_descriptors(out: Location) -> Store:
    """A descriptors store, or the one in the folder that `run` wrote."""
    place = Store.at(out)
    return Store.open(
        out if place.attrs or not place.exists() else (place / "descriptors.zarr").path, "descriptors"
    )


def find_model(descriptors: Store, given: Location | None = None) -> Store:
    model_print = descriptors.attrs["made_from"]["model"]
    return _find(descriptors, "model", given, lambda attrs: attrs.get("fingerprint") == model_print)


def find_faces(descriptors: Store) -> Store:
    gallery = descriptors.attrs["gallery"]
    return _find(descriptors, "faces", None, lambda attrs: attrs.get("gallery") == gallery)


def _find(
    descriptors: Store, kind: str, given: Location | None, is_right: Callable[[dict[str, Any]], bool]
) -> Store:
    earlier, remedy = (
        Store(descriptors.attrs[kind]),
        "give it with --model" if kind == "model" else "put it beside them",
    )
    usual = (place for place in (descriptors.parent / f"{kind}.zarr", earlier) if place.attrs)
    wrong = None
    for store in [Store.open(given, kind)] if given else usual:
        if is_right(store.attrs):
            return Store.open(store.path, kind)
        wrong = wrong or store
    if wrong:
        raise StoreError(f"{wrong} is not the {kind} store that made {descriptors}: find that one, and {remedy}")
    raise StoreError(f"{earlier}, which made {descriptors}, is gone: find it, and {remedy}")
