"""A CSV manifest: the paths of images, with what the user knows of each."""

import posixpath
import re
from pathlib import Path

import pandas as pd

from dface.images.files import stamp
from dface.tables.reading import Table, read_table

EYE_COLUMNS = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")

# The stores' own variables and dimensions, beside which a manifest's columns are kept.
_RESERVED = {
    *("name", "file", "stamp", "status", "reason", "digest", "pixels", "descriptor", "histogram"),
    *("face", "row", "column", "component", "view", "block", "word", "landmark", "landmarks", "axis"),
    *("key", "neighbor", "rank", "score", "done", "removed"),
}
_NO_ARRAY_NAME = re.compile(r"^\.|^__|[/\\]|^zarr\.json$")
_MAX_NAME_BYTES = 255
_LANDMARK = re.compile(r".+_[xy]")


def read_manifest(path: Path) -> pd.DataFrame:
    """Read a manifest, keeping its order.

    Returns
    -------
    DataFrame, one row an image
        `name` and `file`, then the other columns: floats for `<point>_x` and `<point>_y`, or else text.
    """
    table = read_table(path, required=("path",))
    table.refuse(table.cells[["path"]].eq(""), "is empty")
    folder = path.absolute().parent.resolve().as_posix()
    files = [_locate(folder, text) for text in table.cells["path"].tolist()]
    names = [_name(folder, file) for file in files]
    _refuse_repeats(table, names)
    # A missing image is only recorded, but "Total" below the rows is no image.
    if not re.search("[./]", names[-1]) and not stamp(files[-1]):
        raise table.error(table.cells.index[-1], f"{names[-1]!r} names no file; remove the line if it is a footer")

    kept_as = _column_names(table)
    others = table.cells[list(kept_as)]
    if landmarks := [column for column, name in kept_as.items() if _LANDMARK.fullmatch(name)]:
        others[landmarks] = table.numbers(landmarks)
    if "subject" in others:
        # One person, whichever way a system encodes the accents.
        others["subject"] = others["subject"].str.normalize("NFC")
    images = pd.DataFrame({"name": names, "file": pd.Series(files, dtype=object)})
    return images.join(others.rename(columns=kept_as).reset_index(drop=True))


def _locate(folder: str, text: str) -> str:
    # A backslash is Windows' separator, unless a file really has it in its name.
    if "\\" in text and not stamp(posixpath.join(folder, text)):
        text = text.replace("\\", "/")
    return Path(folder, text).as_posix()


def _name(folder: str, file: str) -> str:
    """Return the path within the folder, or for a file outside it, the path that the manifest gives."""
    inside, normal = f"{folder}/", posixpath.normpath(file)
    return (
        normal.removeprefix(inside) if normal.startswith(inside) else posixpath.normpath(file.removeprefix(inside))
    )


def _refuse_repeats(table: Table, names: list[str]) -> None:
    first_lines: dict[str, int] = {}
    for line, name in zip(table.cells.index, names, strict=True):
        if first_lines.setdefault(name, line) != line:
            raise table.error(line, f"{name} is already listed on line {first_lines[name]}")


def _column_names(table: Table) -> dict[str, str]:
    """Return the name under which each column but `path` is kept."""
    columns: dict[str, str] = {}
    for column in table.cells.columns.drop("path"):
        if _NO_ARRAY_NAME.search(column) or len(column.encode()) > _MAX_NAME_BYTES:
            rule = "no slash, no dot or __ in front, not zarr.json, and short enough for a file"
            raise table.error(table.header_line, f"column {column!r} needs a name that can be stored: {rule}")
        # A store lists its coordinates with spaces between them.
        name = f"manifest_{column}" if column in _RESERVED else "_".join(column.split())
        if (joined := re.sub("[ -]", "_", name)) in EYE_COLUMNS:
            name = joined
        if columns.setdefault(name, column) != column:
            raise table.error(table.header_line, f"columns {columns[name]} and {column} would both be {name}")
    return {column: name for name, column in columns.items()}
