"""The list of images in a source: a folder, an archive, a pattern or a manifest, local or at a URL."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dface.errors import InputError
from dface.images import folders, remote
from dface.images.archives import is_archive, list_archive
from dface.images.entries import Entry, collect
from dface.images.files import has_image_suffix
from dface.images.manifest import read_manifest
from dface.tables.places import as_place, is_url, public, reading, without_query

# From the first part of a path that has a wildcard.
_PATTERN = re.compile(r"[^/]*[*?\[].*", re.DOTALL)


def list_source(source: str | Path) -> pd.DataFrame:
    """List the images of a folder tree, archive or pattern, sorted by name, or of a manifest, in its order.

    Returns
    -------
    DataFrame, one row an image
        `name` (the unique POSIX path within the source), `file` (what `read_all` takes: a local image's absolute
        path, or else text of its own, which may hold a URL's credentials), `stamp` (changes when the image does;
        empty for a missing one), `subject` (the manifest's, or else the image's folder; empty if unknown), then a
        manifest's other columns.

    Raises
    ------
    InputError
        If the source is missing, can't be read in full, or has no images.
    """
    images = _list_images(as_place(source))
    if images.empty:
        raise InputError(f"{public(source)} holds no images")
    if images["stamp"].eq("").all():
        example = public(container(images["file"].iloc[0]))
        raise InputError(f"none of the images of {public(source)} exists; the first should be {example!r}")
    return images


def container(file: Any) -> str:
    """Return the path or URL that a worker must see to read an entry of `file`. Show it only through `public`."""
    return Entry.parse(file).place


def refuse_unreachable(source: str | Path, lost_names: Sequence[str]) -> None:
    """Raise InputError if names that a source no longer lists look unreachable rather than deleted."""
    on_the_way: set[str] = set()
    level = set(lost_names)
    while level := {name.rpartition("/")[0] for name in level} - {""}:
        on_the_way |= level
    if not on_the_way:
        return
    kind, root, _ = _examine(as_place(source))
    if kind == "directory" and is_url(root):
        remote.refuse_unlisted_folders(root, on_the_way)
    elif kind == "directory":
        with reading(root):
            folders.refuse_unreachable_folders(Path(root), on_the_way)


def _list_images(place: str) -> pd.DataFrame:
    kind, root, pattern = _examine(place)
    if kind == "directory":
        if is_url(root):
            return collect(remote.list_url(root, pattern))
        return collect(folders.list_matches(Path(root), pattern) if pattern else folders.list_folder(Path(root)))
    if is_archive(without_query(place)):
        return collect(list_archive(place if is_url(place) else str(Path(place).absolute())))
    if has_image_suffix(without_query(place)):
        raise InputError(f"{public(place)} is one image: give a folder of images, an archive or a manifest")
    return read_manifest(place)


def _examine(place: str) -> tuple[str, str, str]:
    """Return "directory" or "file", its place, and the pattern below it. A real name is never a pattern."""
    root, pattern = place, ""
    kind = _kind_of(place)
    if not kind and _PATTERN.search(public(place)) and (wild := _PATTERN.search(place)):
        root, pattern = place[: wild.start()] or ".", wild[0]
        kind = _kind_of(root)
    if not kind or (pattern and kind != "directory"):
        raise InputError(f"{public(place)} does not exist")
    return kind, root.removesuffix("/") if is_url(root) else root, pattern


def _kind_of(place: str) -> str | None:
    if is_url(place):
        return remote.kind_of(place)
    with reading(place):
        return "directory" if Path(place).is_dir() else "file" if Path(place).exists() else None
