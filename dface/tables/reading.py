"""The one reader of delimited text. Every cell stays text, and every row keeps its line number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from dface.errors import InputError
from dface.tables.formulas import unguard
from dface.tables.places import as_place, opened, public

MAX_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000
# The header and the delimiter are looked for in this many lines with text.
OPENING_LINES = 50

# Rarest in names first: that one wins when several would do.
_DELIMITERS = "\t;,"
_NUMBER = r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:e[+-]?[0-9]{1,2})?"
_NO_NUMBER = "(?:na|#?n/a|nan|null|none)?"


@dataclass(frozen=True)
class Table:
    """The rows of a file below its header.

    Attributes
    ----------
    cells : DataFrame of str
        Indexed by line number. Columns are the header in lower case, or 0, 1, ... without one.
    header_line : int or None
        None if the file has no header, or no lines.
    unit : str
        What the index of `cells` counts.
    """

    path: str
    delimiter: str
    header_line: int | None
    cells: pd.DataFrame
    unit: str = "line"

    def error(self, line: int | None, cause: str) -> InputError:
        """Return the error to raise about a line, or about the whole file."""
        return InputError(f"{self.path}, {self.unit} {line}: {cause}" if line else f"{self.path}: {cause}")

    def refuse(self, wrong: pd.DataFrame, cause: str) -> None:
        """Raise InputError about the first cell that `wrong` marks, if it marks any."""
        if wrong.any(axis=None):
            row, position = np.argwhere(wrong.to_numpy())[0].tolist()
            line, column = wrong.index[row], wrong.columns[position]
            text = str(self.cells.at[line, column])
            raise self.error(line, f"{repr(text[:80]) if text else 'the cell'} in column {column} {cause}")

    def numbers(self, columns: Sequence[str]) -> pd.DataFrame:
        """Return columns as floats, NaN where blank. They share one decimal mark, a point or a comma."""
        text = self.cells[list(columns)]

        def matching(pattern: str) -> pd.DataFrame:
            return pd.DataFrame({name: text[name].str.fullmatch(pattern, case=False) for name in columns})

        self.refuse(~matching(f"(?:{_NUMBER}|{_NO_NUMBER})"), "is not a number")

        with_comma = matching(".*,.*")
        if with_comma.any(axis=None):
            if matching(r".*\..*").any(axis=None):
                self.refuse(with_comma, "has a comma, and other numbers have a point: use one decimal mark")
            if with_comma.equals(matching(r"[+-]?[1-9]\d{0,2},\d{3}")):
                self.refuse(with_comma, "may be thousands or decimals: drop the comma, or make it a point")
        numbers = text.where(matching(_NUMBER))
        return pd.DataFrame({name: numbers[name].str.replace(",", ".").astype(float) for name in columns})


def read_table(path: str | Path, required: Collection[str], *, header_optional: bool = False) -> Table:
    """Read a table as people and spreadsheets save it.

    Parameters
    ----------
    path : str or Path
        A path or URL. UTF-8 text, with commas, semicolons or tabs between its cells.
    required : collection of str
        Column names in lower case. The first line that has them all is the header.
    header_optional : bool
        Whether a file without such a line is read too, all of it as rows.

    Raises
    ------
    InputError
        If the file is unreadable, too large, ambiguous or without rows.
    """
    lines = _read_lines(as_place(path))
    path = public(path)
    delimiters = _take_declared_delimiter(lines) or _DELIMITERS
    opening = list(islice(_filled(lines), OPENING_LINES))
    if not opening:
        raise InputError(f"{path} is empty")

    if found := _find_header(opening, delimiters, required):
        header_line, delimiter = found
        rows = dict(_parse(path, lines, delimiter, header_line))
        header = [name.lower() for name in rows.pop(header_line)]
        if header_optional:
            _refuse_rows_above(path, opening, delimiter, header_line, len(header))
        cells = _under_header(path, rows, header, header_line)
    elif header_optional:
        header_line = None
        delimiter = max(delimiters, key=lambda mark: sum(len(_split(text, mark)) > 1 for _, text in opening))
        rows = dict(_parse(path, lines, delimiter, 1))
        cells = _frame(path, rows, max(map(len, rows.values()), default=0))
    else:
        raise _error(path, opening[0][0], f"expected a header that names {' and '.join(required)}")

    if cells.empty:
        raise InputError(f"{path} has no rows")
    return Table(path, delimiter, header_line, cells)


def refuse_oversize(path: str, n_cells: int) -> None:
    """Raise InputError if a table has too many cells."""
    if n_cells > MAX_CELLS:
        raise InputError(f"{path} has more than {MAX_CELLS:,} cells, the limit for a table")


def _error(path: str, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def _read_lines(place: str) -> list[str]:
    path = public(place)
    with opened(place) as stream:
        if (getattr(stream, "size", None) or 0) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES / 1e9:g} GB, the limit for a table")
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _error(path, line, "not UTF-8 text; save the file as 'CSV UTF-8'") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise _error(path, line, "not UTF-8 text (it holds zero bytes); save the file as 'CSV UTF-8'")
    # Unlike str.splitlines, this breaks at CR and LF only, as editors do when they count lines.
    return io.StringIO(text, newline="").readlines()


def _take_declared_delimiter(lines: list[str]) -> str | None:
    """Return the delimiter of Excel's first line `sep=;`, and blank that line."""
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?[\s,;]*', lines[0], re.IGNORECASE) if lines else None
    if declared is None:
        return None
    lines[0] = ""
    return declared[1]


def _filled(lines: list[str]) -> Iterator[tuple[int, str]]:
    return ((line, text) for line, text in enumerate(lines, 1) if text.strip(f'{_DELIMITERS} "\r\n'))


def _clean(cells: list[str]) -> list[str]:
    row = [unguard(cell) for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _split(text: str, delimiter: str) -> list[str]:
    """Split one line leniently: it may be a title, or the delimiter may be the wrong one."""
    return _clean(next(csv.reader([text[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)))


def _find_header(
    opening: list[tuple[int, str]], delimiters: str, required: Collection[str]
) -> tuple[int, str] | None:
    for line, text in opening:
        # Commas first, since a header of one column fits every delimiter.
        for delimiter in reversed(delimiters):
            if set(required) <= set(_split(text.lower(), delimiter)):
                return line, delimiter
    return None


def _refuse_rows_above(
    path: str, opening: list[tuple[int, str]], delimiter: str, header_line: int, width: int
) -> None:
    for line, text in opening:
        if line < header_line and not text.startswith("#") and len(_split(text, delimiter)) == width:
            raise _error(path, line, f"this may be a title or a row, as the header is on line {header_line}")


def _parse(path: str, lines: list[str], delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line it starts on."""
    # Strict, or else a stray quotation mark swallows the rest of the file in silence.
    reader = csv.reader(lines[first_line - 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if row := _clean(cells):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise _error(path, line, f"a quotation mark is out of place, or a cell is too long ({error})") from error


def _under_header(path: str, rows: dict[int, list[str]], header: list[str], header_line: int) -> pd.DataFrame:
    for name, count in Counter(header).items():
        if name and count > 1:
            raise _error(path, header_line, f"the header names column {name} more than once")
    for line, row in rows.items():
        if len(row) > len(header):
            cause = f"{len(row)} cells under a header of {len(header)}; quote any cell that holds the delimiter"
            raise _error(path, line, cause)
    # A column without a name is a margin, or the row numbers that pandas and R write.
    return _frame(path, rows, len(header)).set_axis(header, axis=1).drop(columns="", errors="ignore")


def _frame(path: str, rows: dict[int, list[str]], width: int) -> pd.DataFrame:
    refuse_oversize(path, len(rows) * width)
    padded = [row if len(row) == width else row + [""] * (width - len(row)) for row in rows.values()]
    return pd.DataFrame(padded, index=list(rows), columns=range(width), dtype="str")
