"""The images at fsspec URLs, with their stamps."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import fsspec

from dface.errors import InputError
from dface.images.archives import is_archive, list_archive, sort_key
from dface.images.entries import Entry, Row
from dface.images.files import has_image_suffix, in_order, is_clutter
from dface.tables.places import public, reading, without_query

type Details = Mapping[str, Any]

# What file systems call a file's version, best first.
_VERSIONS = ("ETag", "etag", "mtime", "LastModified", "last_modified", "Last-Modified", "modify", "created")
_REQUESTS_AT_ONCE = 16


def kind_of(url: str) -> str | None:
    """Return "directory" or "file", or None if nothing is at a URL."""
    with reading(url):
        filesystem, path = _connect(url)
        details = _details(filesystem, path)
    return details["type"] if details else None


def list_url(root: str, pattern: str = "") -> Iterator[Row]:
    """Yield the images below a URL, or those that a pattern matches there, sorted by name."""
    with reading(root):
        filesystem, path = _connect(root)
        found = filesystem.glob(f"{path}/{pattern}", detail=True) if pattern else filesystem.find(path, detail=True)
    files = {
        sort_key(name): details
        for file, details in found.items()
        if details["type"] != "directory" and not is_clutter(name := _within(path, file))
        if has_image_suffix(name) or is_archive(name)
    }
    archive = None
    for name, key in in_order(list(files)):
        url = f"{root}/{key.removesuffix('/')}"
        if key.endswith("/"):
            archive = name
            yield from list_archive(url, name)
        elif archive and name.startswith(archive):
            raise InputError(f"{public(root)}/{archive} is both an archive and a folder: rename one")
        else:
            yield name, *_file_and_stamp(url, files[key]), name.rpartition("/")[0]


def look_up(urls: list[str]) -> list[tuple[str, str]]:
    """Return the `file` and the `stamp` of each URL, from its folder's listing where that tells."""
    by_folder = defaultdict(list)
    for url in urls:
        by_folder[without_query(url).rpartition("/")[0]].append(url)
    found: dict[str, tuple[str, str]] = {}

    def list_parent(siblings: list[str]) -> None:
        filesystem, path = fsspec.url_to_fs(siblings[0])
        # A web server has no listings, and a bucket may deny them.
        with suppress(Exception):
            listing = filesystem.ls(without_query(path).rpartition("/")[0], detail=True)
            files = {details["name"].rpartition("/")[2]: details for details in listing if details["size"]}
            for url in siblings:
                if details := files.get(url.rpartition("/")[2]):
                    found[url] = _file_and_stamp(url, details)

    def ask(url: str) -> None:
        with reading(url):
            found[url] = _file_and_stamp(url, _details(*fsspec.url_to_fs(url)))

    concurrent = True
    for siblings in by_folder.values():
        with reading(siblings[0]):
            concurrent &= _connect(siblings[0])[0].async_impl
    # The file systems that are not asynchronous have one connection, which threads can't share.
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE if concurrent else 1) as pool:
        list(pool.map(list_parent, by_folder.values()))
        list(pool.map(ask, [url for url in urls if url not in found]))
    return [found[url] for url in urls]


def refuse_unlisted_folders(root: str, folders: set[str]) -> None:
    """Raise InputError if one of some folders below a URL can't be listed: fsspec's search skips those."""
    pending = [root]
    while pending:
        with reading(url := pending.pop()):
            filesystem, path = _connect(url)
            listing = filesystem.ls(path, detail=True)
        below = {f"{url}/{_within(path, details['name'])}" for details in listing if details["type"] == "directory"}
        pending += [folder for folder in below if folder[len(root) + 1 :] in folders]


def _connect(url: str) -> tuple[Any, str]:
    filesystem, path = fsspec.url_to_fs(url)
    # A listing kept from an earlier call would hide what has changed since.
    filesystem.invalidate_cache()
    return filesystem, path


def _within(folder: str, path: str) -> str:
    return path.removeprefix(folder).strip("/")


def _details(filesystem: Any, path: str) -> Details | None:
    try:
        details: Details = filesystem.info(path)
    except FileNotFoundError as error:
        # Over HTTP any failure comes as this one, and only its cause tells.
        if getattr(error.__cause__, "status", None) in (404, 410) or not path.startswith(("http://", "https://")):
            return None
        raise
    return details


def _file_and_stamp(url: str, details: Details | None) -> tuple[str, str]:
    if details is None:
        return url, ""
    size = int(details["size"] or 0)
    version = next((details[key] for key in _VERSIONS if details.get(key)), "")
    return Entry(url, size).text(), f"{size:x}-{zlib.crc32(str(version).encode()):x}"
