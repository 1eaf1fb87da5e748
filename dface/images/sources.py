"""The list of images in a folder tree or a manifest."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dface.errors import InputError
from dface.images.files import has_image_suffix, stamp, starts_like_image
from dface.images.manifest import read_manifest

# Python stands these in for the bytes of a file name that are not UTF-8.
_RAW_BYTE = re.compile("[\udc80-\udcff]")


def list_source(source: str | Path) -> pd.DataFrame:
    """List the images of a folder tree, sorted by name, or of a CSV manifest, in its order.

    Returns
    -------
    DataFrame, one row an image
        `name` (the unique POSIX path within the source), `file` (the absolute path to open, as objects
        since it need not be UTF-8), `stamp` (from size and time; empty for a missing file), `subject`
        (the manifest's, or else the image's folder; empty if unknown), then a manifest's other columns.

    Raises
    ------
    InputError
        If the source is missing, can't be read in full, or has no images.
    """
    images = _list_images(Path(source))
    images.insert(2, "stamp", [stamp(file) for file in images["file"]])
    if images["stamp"].eq("").all():
        example = images["file"].iloc[0]
        raise InputError(f"none of the images of {source} exists; the first should be {example!r}")
    subjects = images.pop("subject") if "subject" in images else images["name"].map(posixpath.dirname)
    images.insert(3, "subject", subjects)
    return images


def container(file: Any) -> str:
    """Return the path or URL that a worker must see to read an entry of the `file` column."""
    return str(file)


def refuse_unreachable(source: str | Path, lost_names: Sequence[str]) -> None:
    """Raise InputError if names that a source no longer lists look unreachable rather than deleted."""
    folders = {name.rpartition("/")[0] for name in lost_names}
    while folders := folders - {""}:
        for folder in folders:
            if (link := Path(source, folder)).is_symlink() and not link.exists():
                raise InputError(f"{link} leads nowhere: mount its disk, or delete the link to drop its faces")
        folders = {folder.rpartition("/")[0] for folder in folders}


def _list_images(source: Path) -> pd.DataFrame:
    try:
        if source.is_dir():
            return _list_folder(source)
        if not source.exists():
            raise InputError(f"{source} does not exist")
    except OSError as error:
        raise InputError(f"{error.filename} can't be read: {error.strerror}") from error
    if has_image_suffix(source.name):
        raise InputError(f"{source} is one image: give a folder of images, or a CSV manifest")
    return read_manifest(source)


def _list_folder(folder: Path) -> pd.DataFrame:
    files = dict(_walk(folder.resolve()))
    if not files:
        raise InputError(f"{folder} holds no images")
    for raw_name in sorted(filter(_RAW_BYTE.search, files)):
        name = _RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", raw_name)
        while name in files:
            name += "~"
        files[name] = files.pop(raw_name)
    names = sorted(files)
    return pd.DataFrame({"name": names, "file": pd.Series([files[name] for name in names], dtype=object)})


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and path of each image. A folder is entered once, however many links lead to it."""
    pending = deque([("", root)])
    entered: set[Path] = set()
    while pending:
        prefix, folder = pending.popleft()
        if folder in entered:
            continue
        entered.add(folder)
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        for entry in entries:
            if not _is_folder(entry):
                if _is_image(entry):
                    yield prefix + entry.name, entry.path
            elif _is_clutter(entry.name):
                continue
            elif not entry.is_symlink():
                pending.appendleft((f"{prefix}{entry.name}/", Path(entry.path)))
            # A link upwards is a loop. Other links go last, so that a folder keeps its own name.
            elif (target := Path(entry.path).resolve()) not in (*folder.parents, *root.parents):
                pending.append((f"{prefix}{entry.name}/", target))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except PermissionError:
        raise
    except OSError:  # a link that leads nowhere
        return False


def _is_clutter(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name == "__MACOSX" or folder_name.endswith((".zarr", ".work"))


def _is_image(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith("._"):
        return False
    if entry.is_symlink() and not stamp(entry.path):
        return has_image_suffix(entry.name)
    return entry.is_file() and (has_image_suffix(entry.name) or starts_like_image(entry.path))
