"""Decoding an image file to upright 8-bit grey."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from dface.arrays import Array, Pixels
from dface.errors import ImageError
from dface.images.entries import Entry
from dface.images.fetch import fetch
from dface.tables.places import as_place

MAX_PIXELS = 200_000_000

_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP")
_UNSUPPORTED = {
    "HEIC": rb".{4}ftyp(hei[cx]|mif1)",
    "AVIF": rb".{4}ftypavi[fs]",
    "JPEG XL": rb"\xff\x0a|.{4}JXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|.{4}jP  ",
}
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_BACKGROUND = 128

# Pillow warns from 89 megapixels, and its limit is process-wide: there is none to pass to a call.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def read_all(files: Sequence[Any]) -> Iterator[Pixels | ImageError]:
    """Yield the image, or the reason why there is none, for each entry of a listing's `file` column.

    Raises
    ------
    OSError
        If a failure is not the image's fault, as with a server that is away.
    """
    for content in fetch(Entry.parse(file) for file in files):
        yield content if isinstance(content, ImageError) else _decode_or_explain(content)


def read_grey(file: str | Path) -> Pixels:
    """Decode a JPEG, PNG, PGM/PPM, TIFF, BMP, GIF or WebP file at a path or URL, whatever its suffix.

    Returns
    -------
    ndarray of uint8, shape (rows, columns)
        The first frame, turned upright as its EXIF data says.

    Raises
    ------
    ImageError
        With a short reason that does not name the file.
    """
    (image,) = read_all([as_place(file)])
    if isinstance(image, ImageError):
        raise image
    return image


def _decode_or_explain(content: bytes) -> Pixels | ImageError:
    if not content:
        return ImageError("the file is empty")
    try:
        return _decode(io.BytesIO(content))
    except UnidentifiedImageError:
        for kind, signature in _UNSUPPORTED.items():
            if re.match(signature, content, re.DOTALL):
                return ImageError(f"the {kind} format is not supported")
        return ImageError("not an image in a supported format")
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        return ImageError(_TOO_LARGE)
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders raise many kinds on bad data.
        return ImageError("the image is damaged or truncated")


def _decode(stream: BinaryIO) -> Pixels:
    with Image.open(stream, formats=_FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft("L", None)
        image.load()
        # Damaged metadata is no reason to lose sound pixels. Pillow turns them before it rewrites the rest.
        with suppress(Exception):
            ImageOps.exif_transpose(image, in_place=True)
        return _to_grey(image)


def _to_grey(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        scaled = _to_eight_bits(np.asarray(image))
        # In a TIFF, 0 may mean white. Pillow sees to that only up to 8 bits.
        zero_is_white = image.format == "TIFF" and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return ~scaled if zero_is_white else scaled
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary.
        grey, alpha = image.convert("RGBA").convert("LA").split()
        image = Image.composite(grey, Image.new("L", image.size, _BACKGROUND), alpha)
    return np.array(image if image.mode == "L" else image.convert("L"))


def _to_eight_bits(samples: Array) -> Pixels:
    """Scale from the narrowest usual range that holds the data: cameras put 10 or 12 bits in 16."""
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0).clip(min=0)
    peak = float(values.max())
    white = next((white for white in (1, 255, 1023, 4095, 65535) if peak <= white), peak)
    grey: Pixels = np.rint(values * (255 / white)).astype(np.uint8)
    return grey
