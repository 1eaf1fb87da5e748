"""Decoding an image file to upright pixels of 8 bits."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from dface.arrays import Array, Pixels
from dface.errors import ImageError
from dface.images.entries import Entry
from dface.images.fetch import fetch
from dface.images.files import SIGNATURE

MAX_PIXELS = 200_000_000

_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF")
_UNSUPPORTED = {
    "JPEG XL": rb"\xff\x0a|.{4}JXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|.{4}jP  ",
}
_TOO_LARGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_DAMAGED = "the image is damaged or truncated"
_BACKGROUND = (128, 128, 128, 255)
_JPEG_END = b"\xff\xd9"

register_heif_opener(decode_threads=1)  # there is a task on every core

# Pillow warns from 89 megapixels, and its limit is process-wide: there is none to pass to a call.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


@dataclass(frozen=True)
class Decoded:
    pixels: Pixels  # (row, column), or (row, column, 3)
    scale: float  # of its sides, beside those of the whole image

    @cached_property
    def grey(self) -> Pixels:
        return (
            self.pixels
            if self.pixels.ndim == 2
            else np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        )


def read_all(files: Sequence[Any]) -> Iterator[Pixels | ImageError]:
    """Yield the image, or the reason why there is none, for each entry of a listing's `file` column.

    Raises
    ------
    OSError
        If a failure is not the image's fault, as with a server that is away.
    """
    for content in fetch(Entry.parse(file) for file in files):
        yield content if isinstance(content, ImageError) else _decode_or_explain(content)


def _decode_or_explain(content: bytes) -> Pixels | ImageError:
    try:
        return decode(content, "L").grey
    except ImageError as error:
        return error


def decode(content: bytes, mode: Literal["L", "RGB"], longest: float = math.inf) -> Decoded:
    """Decode to upright grey or colour. A JPEG's longer side may be halved while it stays at least `longest`.

    Raises
    ------
    ImageError
        With a short reason.
    """
    if not content:
        raise ImageError("the file is empty")
    try:
        decoded = _decode(content, mode, longest)
        if _ends_early(content, decoded.pixels, mode, longest):
            raise EOFError
    except UnidentifiedImageError:
        for kind, signature in _UNSUPPORTED.items():
            if re.match(signature, content, re.DOTALL):
                raise ImageError(f"the {kind} format is not supported") from None
        raise ImageError(_DAMAGED if SIGNATURE.match(content) else "not an image in a supported format") from None
    except Image.DecompressionBombError, Image.DecompressionBombWarning:
        raise ImageError(_TOO_LARGE) from None
    except MemoryError:
        raise
    except Exception:  # Pillow's decoders raise many kinds on bad data.
        raise ImageError(_DAMAGED) from None
    return decoded


def _decode(content: bytes, mode: str, longest: float) -> Decoded:
    with Image.open(io.BytesIO(content), formats=_FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        full = max(image.size)
        if image.format in ("JPEG", "MPO"):
            width, height = (max(int(side * min(longest / full, 1)), 1) for side in image.size)
            image.draft(mode, (width, height))
        image.load()
        # Damaged metadata is no reason to lose sound pixels. Pillow turns them before it rewrites the rest.
        with suppress(Exception):
            ImageOps.exif_transpose(image, in_place=True)
        flat = _flatten(image)
        return Decoded(np.asarray(flat if flat.mode == mode else flat.convert(mode)), max(image.size) / full)


def _ends_early(content: bytes, pixels: Pixels, mode: str, longest: float) -> bool:
    """Whether a JPEG was cut short and then closed. libjpeg paints the rest mid-grey, and Pillow says nothing."""
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]].reshape(4, -1)
    if not (content.startswith(b"\xff\xd8") and content.endswith(_JPEG_END) and (corners == 128).all(axis=1).any()):
        return False
    # The grey may be the picture's own. A decoder that has had enough takes no notice of more data.
    longer = _decode(content[:-2] + bytes(range(1, 255)) * 4 + _JPEG_END, mode, longest)
    return not np.array_equal(pixels, longer.pixels)


def _flatten(image: Image.Image) -> Image.Image:
    """Return an image of 8 bits without transparency."""
    if image.mode.startswith(("I", "F")):
        scaled = _to_eight_bits(np.asarray(image))
        # In a TIFF, 0 may mean white. Pillow sees to that only up to 8 bits.
        zero_is_white = image.format == "TIFF" and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        return Image.fromarray(~scaled if zero_is_white else scaled)
    if image.has_transparency_data:
        # What lies under a transparent pixel is arbitrary.
        return Image.alpha_composite(Image.new("RGBA", image.size, _BACKGROUND), image.convert("RGBA"))
    return image


def _to_eight_bits(samples: Array) -> Pixels:
    """Scale from the narrowest usual range that holds the data: cameras put 10 or 12 bits in 16."""
    values = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0).clip(min=0)
    peak = float(values.max())
    white = next((white for white in (1, 255, 1023, 4095, 65535) if peak <= white), peak)
    grey: Pixels = np.rint(values * (255 / white)).astype(np.uint8)
    return grey
