"""Lists of pairs of faces: CSV, and LFW's own format."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from dface.tables.reading import OPENING_LINES, Table, read_table

_COLUMNS = ["a", "b", "same"]
# Labels that went through floats come as 1.0 or 1.000e+00.
_SAME = r"(?:1(?:[.,]0*)?(?:e\+0+)?|true|yes|same)"
_DIFFERENT = r"(?:0(?:[.,]0*)?(?:e\+0+)?|false|no|different)"
_HEADER_HINT = "a header must name the columns a, b and, for labels, same"


def read_pairs(path: str | Path) -> pd.DataFrame:
    """Read a CSV of `a,b[,same]`, with or without a header, or an LFW pair list.

    Returns
    -------
    DataFrame, one row a pair
        `a` and `b` (str), `line` (its number in the file), `same` (bool) if the pairs are labelled, and
        `fold` (from 0) for an LFW list with folds.

    Raises
    ------
    InputError
        Naming the file, the line and the cause.
    """
    table = read_table(path, required=("a", "b"), header_optional=True)
    if table.header_line is not None:
        return _csv_pairs(table)
    if counts_line := _find_lfw_counts(table):
        return _lfw_pairs(table, counts_line)
    return _csv_pairs(_name_columns(table))


def _name_columns(table: Table) -> Table:
    filled = table.cells.ne("")
    for wrong, cause in [
        (~filled.iloc[:, 1:].any(axis=1), "expected two names with a comma, semicolon or tab between them"),
        (filled.iloc[:, len(_COLUMNS) :].any(axis=1), f"more than three cells; {_HEADER_HINT}"),
    ]:
        if wrong.any():
            raise table.error(filled.index[wrong][0], cause)
    return replace(table, cells=table.cells.set_axis(_COLUMNS[: table.cells.shape[1]], axis=1))


def _csv_pairs(table: Table) -> pd.DataFrame:
    names = table.cells[["a", "b"]]
    table.refuse(names.eq(""), "is empty")
    pairs = names.assign(line=names.index)
    if "same" in table.cells and table.cells["same"].ne("").any():
        labels = table.cells["same"].str.lower()
        cause = "must be 1/0, true/false, yes/no or same/different"
        if table.header_line is None:
            cause += f"; {_HEADER_HINT}"
        pairs["same"] = labels.str.fullmatch(_SAME)
        table.refuse(~(pairs["same"] | labels.str.fullmatch(_DIFFERENT)).to_frame("same"), cause)
    return pairs.reset_index(drop=True)


def _lfw_rows(cells: pd.DataFrame) -> Iterator[tuple[int, list[str]]]:
    for line, *row in cells.itertuples(name=None):
        fields = [cell for cell in row if cell]
        # Editors turn the tabs into spaces.
        yield line, fields[0].split() if len(fields) == 1 else fields


def _are_whole(*fields: str) -> bool:
    return all(field.isdecimal() and len(field) < 10 for field in fields)


def _find_lfw_counts(table: Table) -> int | None:
    """Return the line of an LFW list's `[folds] pairs`, or None if the table is not such a list."""
    rows = list(islice(_lfw_rows(table.cells), OPENING_LINES))
    # Two numbers alone could also be the names of two faces: the next row, or a tab, tells them apart.
    if len(rows) == 1 and table.delimiter == "\t" and len(rows[0][1]) in (1, 2) and _are_whole(*rows[0][1]):
        return rows[0][0]
    for (line, fields), (_, following) in pairwise(rows):
        if len(fields) in (1, 2) and _are_whole(*fields) and len(following) > 2:
            return line
    return None


def _lfw_pair(table: Table, line: int, fields: list[str]) -> tuple[str, str, int, bool]:
    def image(person: str, number: str) -> str:
        return f"{person}/{person}_{int(number):04d}.jpg"

    match fields:
        case [person, first, second] if _are_whole(first, second):
            return image(person, first), image(person, second), line, True
        case [person, first, other, second] if _are_whole(first, second):
            return image(person, first), image(other, second), line, False
    raise table.error(line, "expected an LFW pair, 'name number number' or 'name number name number'")


def _lfw_pairs(table: Table, counts_line: int) -> pd.DataFrame:
    rows = _lfw_rows(table.cells.loc[counts_line:])
    *folds, each_kind = map(int, next(rows)[1])
    n_folds = folds[0] if folds else 1
    pairs = pd.DataFrame([_lfw_pair(table, *row) for row in rows], columns=["a", "b", "line", "same"])

    promised = 2 * each_kind * n_folds
    if pairs.empty or len(pairs) != promised:
        raise table.error(counts_line, f"this line promises {promised} pairs, and the list has {len(pairs)}")
    matches = pairs["same"].to_numpy().reshape(n_folds, -1).sum(axis=1)
    if (matches != each_kind).any():
        cause = f"this line promises {each_kind} matches in a fold, and the list has {matches.tolist()}"
        raise table.error(counts_line, cause)
    return pairs.assign(fold=np.arange(promised) // (2 * each_kind)) if folds else pairs
