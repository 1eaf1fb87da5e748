"""The images of a local folder tree or pattern, found in the order of their names so that no sort copies them."""

import glob
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from dface.errors import InputError
from dface.images.archives import list_archive, sort_key
from dface.images.entries import Row, local_file
from dface.images.files import has_image_suffix, in_order, is_clutter, stamp, starts_like_image, status_of
from dface.tables.places import failure


def list_folder(root: Path) -> Iterator[Row]:
    """Yield the images below a folder. Each folder is entered once, however many links lead to it."""
    root = root.resolve()
    entered: set[str] = set()

    def walk(folder: str, prefix: str) -> Iterator[Row]:
        entered.add(folder)
        keys, subfolders = _scan(folder)
        for name, key in in_order(keys):
            if key not in subfolders:
                yield from _list_file(folder + key, prefix + name)
            elif (target := subfolders[key]) is None:
                if folder + key not in entered:
                    yield from walk(folder + key, prefix + name)
            elif _is_worth_following(target, Path(folder), root) and f"{target}/" not in entered:
                yield from walk(f"{target}/", prefix + name)

    return walk(f"{root}/".replace("//", "/"), "")


def list_matches(root: Path, pattern: str) -> Iterator[Row]:
    """Yield the images among the files that a pattern matches, and those in the archives among them."""
    root = root.resolve()
    # pathlib's glob does not follow links.
    names = set(glob.iglob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    for name, key in in_order([sort_key(name) for name in names if not is_clutter(name)]):
        yield from _list_file(f"{root}/{key}", name)


def refuse_unreachable_folders(root: Path, folders: set[str]) -> None:
    """Raise InputError if one of some folders below `root` is a link that leads nowhere, or is locked."""
    for folder in sorted(folders):
        path = root / folder
        if path.is_symlink() and not path.exists():
            raise InputError(f"{path} leads nowhere: mount its disk, or delete the link to drop its faces")
        if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            raise InputError(f"{path} can't be read: Permission denied")


def _scan(folder: str) -> tuple[list[str], dict[str, Path | None]]:
    """Return the keys of all that a folder holds, and those of its subfolders with the targets of links."""
    keys: list[str] = []
    subfolders: dict[str, Path | None] = {}
    try:
        with os.scandir(folder) as scan:
            for entry in scan:
                key = f"{entry.name}/" if (is_folder := _is_folder(entry)) else sort_key(entry.name)
                if is_clutter(key if is_folder else entry.name):
                    continue
                keys.append(key)
                if is_folder:
                    subfolders[key] = Path(entry.path).resolve() if entry.is_symlink() else None
    except OSError as error:
        raise InputError(failure(folder.rstrip("/"), error)) from error
    return keys, subfolders


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except PermissionError:
        raise
    except OSError:  # a link that leads nowhere
        return False


def _is_worth_following(target: Path, folder: Path, root: Path) -> bool:
    """A link upwards is a loop, and a folder that the walk reaches anyway keeps its own name."""
    if target in folder.parents or target in root.parents:
        return False
    return not target.is_relative_to(root) or is_clutter("/".join([*target.relative_to(root).parts, ""]))


def _list_file(key: str, name: str) -> Iterator[Row]:
    status = status_of(path := key.removesuffix("/"))
    if status and not stat.S_ISREG(status.st_mode):
        return
    if key != path:
        yield from list_archive(path, name)
    elif has_image_suffix(path) or starts_like_image(path):
        yield name, local_file(path), stamp(status), name.rpartition("/")[0]
