"""What can be told of a file without decoding it."""

import os
import re
from pathlib import Path

from dface.tables.names import IMAGE_SUFFIXES

# Stricter than Pillow's own tests, which take any text that starts with "BM" or "P1" for an image.
_SIGNATURE = re.compile(
    rb"""\xff\xd8\xff | \x89PNG\r\n | GIF8[79]a | RIFF.{4}WEBP | II[*+]\x00 | MM\x00[*+]
    | BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00{3} | P[1-6]\s+(\#|\d+\s+\d) | .{4}ftyp(hei[cx]|mif1|avif)""",
    re.VERBOSE | re.DOTALL,
)
_SIGNATURE_BYTES = 32


def has_image_suffix(name: str) -> bool:
    """Return whether a file's name says that it is an image."""
    return name[name.rfind(".") :].lower() in IMAGE_SUFFIXES


def starts_like_image(file: str) -> bool:
    """Return whether the first bytes of a regular file say that it is an image."""
    try:
        with Path(file).open("rb") as stream:
            return _SIGNATURE.match(stream.read(_SIGNATURE_BYTES)) is not None
    except OSError:
        return False


def stamp(file: str) -> str:
    """Return text that changes when the file does, and is empty if the file is missing."""
    try:
        status = os.stat(file)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"
