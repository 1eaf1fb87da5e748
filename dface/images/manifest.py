"""A CSV or Parquet manifest: the paths of images, with what the user knows of each."""

import posixpath
import re
from pathlib import Path

import pandas as pd

from dface.images.entries import Row, collect, local_file
from dface.images.files import stamp, status_of
from dface.images.remote import look_up
from dface.tables.parquet import PARQUET_SUFFIXES, read_parquet
from dface.tables.places import as_place, is_url, public, without_query
from dface.tables.reading import Table, read_table

EYE_COLUMNS = ("left_eye_x", "left_eye_y", "right_eye_x", "right_eye_y")

# The stores' own variables and dimensions, beside which a manifest's columns are kept.
_RESERVED = {
    *("name", "file", "stamp", "status", "reason", "digest", "pixels", "descriptor", "histogram"),
    *("face", "row", "column", "component", "view", "block", "word", "landmark", "landmarks", "axis"),
    *("key", "neighbor", "rank", "score", "done", "removed", "filter", "likely_person"),
}
_NO_ARRAY_NAME = re.compile(r"^\.|^__|[/\\]|^zarr\.json$")
_MAX_NAME_BYTES = 255
_LANDMARK = re.compile(r".+_[xy]")
# The stamp of a URL until all are looked up together.
_TO_ASK = "?"


def read_manifest(place: str) -> pd.DataFrame:
    """Read a manifest, keeping its order.

    Returns
    -------
    DataFrame, one row an image
        A listing's columns, then the others: floats for `<point>_x` and `<point>_y`, or else text.
    """
    read = read_parquet if without_query(place).lower().endswith(PARQUET_SUFFIXES) else read_table
    table = read(place, required=("path",))
    table.refuse(table.cells[["path"]].eq(""), "is empty")
    others = _other_columns(table)

    folder = without_query(place).rpartition("/")[0] if is_url(place) else Path(place).parent.resolve().as_posix()
    images = collect(_row(folder.rstrip("/"), text) for text in table.cells["path"])
    _refuse_repeats(table, images["name"])
    if (remote := images["stamp"].eq(_TO_ASK)).any():
        found = collect(look_up(images["file"][remote].tolist()), ("file", "stamp"))
        images.loc[remote, ["file", "stamp"]] = found.set_axis(images.index[remote])
    # A missing image is only recorded, but "Total" below the rows is no image.
    name, _, last_stamp, _ = images.iloc[-1]
    if not re.search("[./]", name) and not last_stamp:
        raise table.error(table.cells.index[-1], f"{name!r} names no file; remove the line if it is a footer")
    return images.assign(**{str(column): values.array for column, values in others.items()})


def _row(folder: str, text: str) -> Row:
    text = as_place(text)
    if is_url(text):
        name = public(text).removeprefix(f"{public(folder)}/")
        return name, text, _TO_ASK, name.rpartition("/")[0]
    # A backslash is Windows' separator, unless a file really has it in its name.
    if "\\" in text and not status_of(posixpath.join(folder, text)):
        text = text.replace("\\", "/")
    name = posixpath.normpath(text)
    if is_url(folder) and not posixpath.isabs(text):
        return name, _join_url(folder, name), _TO_ASK, name.rpartition("/")[0]
    file = posixpath.join(f"{folder}/", text if ".." in text else name)
    if (normal := posixpath.normpath(file)).startswith(f"{folder}/"):
        name = normal[len(folder) + 1 :]
    return name, local_file(file), stamp(status_of(file)), name.rpartition("/")[0]


def _join_url(folder: str, name: str) -> str:
    # An object store would take ".." for part of a key.
    _, slash, path = folder.partition("://")[2].partition("/")
    return folder.removesuffix(slash + path) + posixpath.normpath(posixpath.join("/", path, name))


def _refuse_repeats(table: Table, names: pd.Series[str]) -> None:
    if (repeated := names.duplicated()).any():
        name = names[repeated].iloc[0]
        first, second = table.cells.index[names.eq(name)][:2]
        raise table.error(second, f"{name} is already listed on {table.unit} {first}")


def _other_columns(table: Table) -> pd.DataFrame:
    kept_as = _column_names(table)
    others = table.cells[list(kept_as)]
    if landmarks := [column for column, name in kept_as.items() if _LANDMARK.fullmatch(name)]:
        others[landmarks] = table.numbers(landmarks)
    if "subject" in others:
        # One person, whichever way a system encodes the accents.
        others["subject"] = others["subject"].str.normalize("NFC")
    return others.rename(columns=kept_as)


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
