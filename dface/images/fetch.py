"""The bytes of listed images, from files, archives and URLs."""

import errno
import stat
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import fsspec

from dface.errors import ImageError
from dface.images.archives import unzip
from dface.images.entries import MAX_BYTES, TOO_MANY_BYTES, Entry
from dface.tables.places import failure, is_url, patient_options, public

# What one file can be blamed for. Any other error is the disk's or the machine's.
_FILE_ERRORS = (errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENOTDIR, errno.ENAMETOOLONG)
_MISSING = "the file is missing"

_BATCH_FILES, _BATCH_BYTES = 64, 2**24
# Members this close are fetched in one request.
_GAP_BYTES = 2**16


def fetch(entries: Iterable[Entry]) -> Iterator[bytes | ImageError]:
    """Yield each entry's content or its fault, in order. A failure that is no image's fault raises OSError."""
    for (archive, remote, fault), group in groupby(entries, _route):
        if fault:
            yield from (ImageError(fault) for _ in group)
        elif remote:
            for batch in _batches(group):
                yield from _remote_members(archive, batch) if archive else _remote_files(batch)
        elif archive:
            yield from _local_members(archive, group)
        else:
            yield from (_local_file(Path(entry.place)) for entry in group)


def _route(entry: Entry) -> tuple[str, bool, str]:
    fault = TOO_MANY_BYTES if entry.length > MAX_BYTES else entry.fault
    return "" if entry.start is None else entry.place, is_url(entry.place), fault


def _local_file(file: Path) -> bytes | ImageError:
    try:
        status = file.stat()
        # Opening a FIFO would wait for ever.
        if not stat.S_ISREG(status.st_mode):
            return ImageError("not a regular file")
        return ImageError(TOO_MANY_BYTES) if status.st_size > MAX_BYTES else file.read_bytes()
    except FileNotFoundError:
        return ImageError(_MISSING)
    except OSError as error:
        if error.errno not in _FILE_ERRORS:
            raise
        return ImageError(f"the file can't be read: {error.strerror}")


def _local_members(archive: str, members: Iterable[Entry]) -> Iterator[bytes | ImageError]:
    with Path(archive).open("rb") as stream:
        for member in members:
            stream.seek(_span(member)[0])
            yield _unpack(member, stream.read(member.length))


def _batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    batch: list[Entry] = []
    for entry in entries:
        if batch and (len(batch) == _BATCH_FILES or sum(held.length for held in [*batch, entry]) > _BATCH_BYTES):
            yield batch
            batch = []
        batch.append(entry)
    yield batch


def _remote_files(files: list[Entry]) -> Iterator[bytes | ImageError]:
    for file, content in zip(files, _request([(file.place, None, None) for file in files]), strict=True):
        yield ImageError(_MISSING) if isinstance(content, FileNotFoundError) else _or_stop(file.place, content)


def _remote_members(archive: str, members: list[Entry]) -> Iterator[bytes | ImageError]:
    runs: list[list[int]] = []
    for start, end in sorted(map(_span, members)):
        if runs and start <= runs[-1][1] + _GAP_BYTES:
            runs[-1][1] = max(end, runs[-1][1])
        else:
            runs.append([start, end])
    blocks = {}
    for (start, end), reply in zip(runs, _request([(archive, start, end) for start, end in runs]), strict=True):
        blocks[start] = _or_stop(archive, reply)
        if len(blocks[start]) > end - start:
            raise OSError(f"{public(archive)} can't be read in place: its server does not serve ranges")
    for member in members:
        start, end = _span(member)
        first = max(first for first in blocks if first <= start)
        yield _unpack(member, blocks[first][start - first : end - first])


def _request(ranges: list[tuple[str, Any, Any]]) -> Iterator[bytes | Exception]:
    """Yield the reply to each (URL, start, end). A file system that can fetches them concurrently."""
    located = []
    for url, start, end in ranges:
        try:
            located.append((*fsspec.url_to_fs(url, **patient_options(url)), start, end))
        except Exception as error:  # Some file systems connect as they are made.
            raise OSError(failure(url, error)) from None
    for filesystem, group in groupby(located, lambda request: request[0]):
        _, paths, starts, ends = map(list, zip(*group, strict=True))
        yield from filesystem.cat_ranges(paths, starts, ends, on_error="return")


def _or_stop(url: str, reply: bytes | Exception) -> bytes:
    if isinstance(reply, Exception):
        raise OSError(failure(url, reply))
    return reply


def _span(member: Entry) -> tuple[int, int]:
    start = member.start or 0
    return start, start + member.length


def _unpack(member: Entry, packed: bytes) -> bytes | ImageError:
    if len(packed) < member.length:
        raise OSError(f"{public(member.place)} has shrunk since it was listed")
    return unzip(packed, *member.zipped) if member.zipped else packed
