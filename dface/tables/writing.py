"""Writing results as CSV that is safe to open in a spreadsheet."""

import csv
import os
import uuid
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dface.errors import InputError
from dface.tables.formulas import guard


def check_writable(path: str | Path, columns: Iterable[str]) -> None:
    """Raise InputError unless `path` is free, or holds an earlier table with exactly these columns."""
    path, header = Path(path), [guard(column) for column in columns]
    try:
        if path.exists() and not (path.is_file() and _first_row(path) == header):
            raise InputError(f"{path} exists and is not a table of {','.join(header)}: choose another name")
        folder = next(folder for folder in path.resolve().parents if folder.exists())
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise _unwritable(path, f"{folder} is not a folder that you can write to")


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a frame without its index, whole or not at all, making folders as needed.

    Text that a spreadsheet would run gets an apostrophe in front, which `read_table` takes off again.

    Raises
    ------
    InputError
        If `check_writable` does, or the writing fails.
    """
    check_writable(path, frame.columns)
    guarded = frame.rename(columns=guard)
    for column in guarded.select_dtypes(exclude=["number", "bool"]):
        guarded[column] = [guard(cell) if isinstance(cell, str) else cell for cell in guarded[column].tolist()]

    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        guarded.to_csv(draft, index=False, lineterminator="\n")
        draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error.strerror) from error
    finally:
        draft.unlink(missing_ok=True)


def _first_row(path: Path) -> list[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return next(csv.reader([stream.readline(csv.field_size_limit())]))


def _unwritable(path: str | Path, cause: str | None) -> InputError:
    return InputError(f"{path} can't be written: {cause}")
