"""What can be told of a file without decoding it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from dface.tables.names import IMAGE_SUFFIXES

# Stricter than Pillow's own tests, which take any text that starts with "BM" or "P1" for an image.
SIGNATURE = re.compile(
    rb"""\xff\xd8\xff | \x89PNG\r\n | GIF8[79]a | RIFF.{4}WEBP | II[*+]\x00 | MM\x00[*+]
    | BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00{3} | P[1-6]\s+(\#|\d+\s+\d) | .{4}ftyp(hei[cx]|mif1|avif)""",
    re.VERBOSE | re.DOTALL,
)
SIGNATURE_BYTES = 32
# Python stands these in for the bytes of a file name that are not UTF-8.
RAW_BYTE = re.compile("[\udc80-\udcff]")

_CLUTTER = re.compile(r"(?:^|/)(?:\._|\.[^/]*/|__MACOSX/)|\.(?:zarr|work)/")


def has_image_suffix(name: str) -> bool:
    """Return whether a file's name says that it is an image."""
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def starts_like_image(file: str) -> bool:
    """Return whether the first bytes of a regular file say that it is an image."""
    try:
        with Path(file).open("rb") as stream:
            return SIGNATURE.match(stream.read(SIGNATURE_BYTES)) is not None
    except OSError:
        return False


def is_clutter(name: str) -> bool:
    """Return whether a path within a source is passed over. A folder's ends with a slash."""
    return _CLUTTER.search(name) is not None


def status_of(file: str) -> os.stat_result | None:
    """Return the status of a local file, or None if it is missing."""
    try:
        return os.stat(file)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return None


def stamp(status: os.stat_result | None) -> str:
    """Return text that changes when a local file does, and is empty if the file is missing."""
    return f"{status.st_size:x}-{status.st_mtime_ns:x}" if status else ""


def in_order(raw_names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield a unique UTF-8 name with each of some distinct raw names, sorted by the former."""
    odd = sorted(filter(RAW_BYTE.search, raw_names))
    taken = set(raw_names) if odd else set()
    respelt: dict[str, str] = {}
    for raw in odd:
        name = RAW_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", raw)
        while name in taken or name in respelt:
            name = re.sub(r"/?\Z", r"~\g<0>", name, count=1)
        respelt[name] = raw
    for name in sorted([*taken.difference(odd), *respelt] if odd else raw_names):
        yield name, respelt.get(name, name)
