"""The rows of a listing, and the text in which one says where its image's bytes lie."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa

from dface.images.files import RAW_BYTE

type Row = tuple[str, str, str, str]
COLUMNS = ("name", "file", "stamp", "subject")

MAX_BYTES = 256_000_000
TOO_MANY_BYTES = f"larger than the limit of {MAX_BYTES // 10**6} MB"

_BATCH = 4096


class Entry(NamedTuple):
    """Where an image's bytes lie.

    Attributes
    ----------
    place : str
        The absolute path or URL of the image, or of its archive.
    length : int
        How many bytes there are to fetch, where the listing knows.
    start : int or None
        A member's offset in its archive.
    zipped : sequence of int
        A zip member's size and checksum. Its bytes then start with its header.
    fault : str
        Why it can't be read, where the listing knows.
    """

    place: str
    length: int = 0
    start: int | None = None
    zipped: Sequence[int] = ()
    fault: str = ""

    def text(self) -> str:
        """Return the cell of the `file` column: ten million objects would not fit where their text does."""
        return json.dumps(self, separators=(",", ":"))

    @classmethod
    def parse(cls, file: str | Path) -> Self:
        """Return the entry of a cell of the `file` column, or of any path or URL."""
        return cls(*json.loads(file)) if isinstance(file, str) and file.startswith('["') else cls(str(file))


def local_file(path: str) -> str:
    """Return the cell for a local image: its path, if Arrow can hold that."""
    return path if path.isascii() or not RAW_BYTE.search(path) else Entry(path).text()


def collect(rows: Iterable[Sequence[str]], columns: Sequence[str] = COLUMNS) -> pd.DataFrame:
    """Gather rows as Arrow strings, with few of them in Python's objects at a time."""
    schema = pa.schema([(column, pa.large_string()) for column in columns])
    remaining, batches = iter(rows), []
    while batch := list(islice(remaining, _BATCH)):
        # Arrow's own allocator keeps as much again in reserve.
        texts = [
            pa.array(cells, pa.large_string(), memory_pool=pa.system_memory_pool())
            for cells in zip(*batch, strict=True)
        ]
        batches.append(pa.record_batch(texts, schema=schema))
    table = pa.Table.from_batches(batches, schema)
    return pd.DataFrame({column: pd.Series(table[column], dtype="str") for column in columns}, copy=False)
