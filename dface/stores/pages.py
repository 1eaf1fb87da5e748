"""The HTML pages that dface writes. They show faces, so `remove` must be able to tell them."""

from dface.errors import StoreError
from dface.stores.store import Store

PAGE_START = '<!doctype html>\n<meta charset="utf-8">\n<meta name="generator" content="dface">\n'


def is_page(place: Store) -> bool:
    start = PAGE_START.encode()
    return bool(
        place.filesystem.isfile(place.path) and place.filesystem.cat_file(place.path, 0, len(start)) == start
    )


def check_page(place: Store) -> None:
    if place.exists() and not is_page(place):
        raise StoreError(f"{place} exists and is not a page of dface's: choose another name")


def write_page(place: Store, html: str) -> None:
    check_page(place)
    place.filesystem.makedirs(place.parent.path or "/", exist_ok=True)
    place.parent.write_file(place.name, (PAGE_START + html).encode(errors="replace"))
