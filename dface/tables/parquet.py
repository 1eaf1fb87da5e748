"""Parquet files as the table of text that their CSV would give."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dface.errors import InputError
from dface.tables.places import opened, public
from dface.tables.reading import Table, refuse_oversize

PARQUET_SUFFIXES = (".parquet", ".pq")

_PANDAS_INDEX = re.compile(r"__index_level_\d+__|")


def read_parquet(place: str, required: Collection[str]) -> Table:
    """Read a Parquet file that has the `required` columns. Its rows are numbered from 1.

    Raises
    ------
    InputError
        If the file is unreadable, too large or without rows, or a column has no form as text.
    """
    path, columns = public(place), {}
    with opened(place) as stream, pq.ParquetFile(stream) as file:
        headers = [header for header in file.schema_arrow.names if not _PANDAS_INDEX.fullmatch(header)]
        refuse_oversize(path, file.metadata.num_rows * len(headers))
        names = [header.strip().lower() for header in headers]
        if not set(required) <= set(names):
            raise InputError(f"{path}: expected a column named {' and '.join(required)}")
        for header, name in zip(headers, names, strict=True):
            if names.count(name) > 1:
                raise InputError(f"{path}: the header names column {name} more than once")
            values = file.read([header])[header]
            try:
                columns[name] = pd.Series(pc.utf8_trim_whitespace(_text(values)).fill_null(""), dtype="str")
            except pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError:
                raise InputError(f"{path}: column {name} holds {values.type}, not text: drop it") from None

    cells = pd.DataFrame(columns)
    cells.index += 1
    cells = cells[cells.ne("").any(axis=1)]
    if cells.empty:
        raise InputError(f"{path} has no rows")
    return Table(path, "", None, cells, unit="row")


def _text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return values as a person would write them."""
    if pa.types.is_nested(values.type):
        cells = (None if value is None else json.dumps(value, ensure_ascii=False) for value in values.to_pylist())
        return pa.chunked_array([pa.array(cells, pa.large_string())])
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        # pandas makes floats of whole numbers with a gap, and Arrow would give the long ones an exponent.
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    text = values.cast(pa.large_string())
    if pa.types.is_temporal(values.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
    return text
