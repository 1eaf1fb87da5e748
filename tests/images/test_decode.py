import io
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from dface.errors import ImageError
from dface.images.decode import read_all

CLEAN = np.add.outer(np.linspace(0, 170, 40), np.linspace(0, 85, 24)).round().astype(np.uint8)
KINDS = ["JPEG", "PNG", "PPM", "TIFF", "BMP", "GIF", "WEBP"]


def read_grey(file):
    [image] = read_all([str(file)])
    if isinstance(image, ImageError):
        raise image
    return image


def encode(pixels, kind, mode=None, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(stream, kind, **options)
    return stream.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags


def assert_clean(grey, tolerance=0):
    assert grey.dtype == np.uint8
    np.testing.assert_allclose(grey.astype(int), CLEAN, atol=tolerance)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, name="face.jpg"):
        file = tmp_path_factory.getbasetemp() / name
        file.write_bytes(content)
        return read_grey(file)

    return read


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[(kind, mode) for kind in KINDS for mode in ("L", "RGB")],
        *[("PNG", "P"), ("PNG", "LA"), ("PNG", "RGBA"), ("WEBP", "RGBA"), ("JPEG", "CMYK"), ("TIFF", "CMYK")],
    ],
)
def test_each_kind_reads_like_its_clean_twin(read, kind, mode):
    options = {"JPEG": {"quality": 98}, "WEBP": {"lossless": True}}.get(kind, {})
    assert_clean(read(encode(CLEAN, kind, mode, **options)), tolerance=2 if kind == "JPEG" else 0)


def test_colour_becomes_luma(read):
    colour = np.dstack([CLEAN, CLEAN[::-1], 255 - CLEAN])
    for content in [encode(colour, "PNG"), encode(colour, "JPEG", quality=98)]:
        np.testing.assert_allclose(read(content), colour @ [0.299, 0.587, 0.114], atol=2)


def test_transparent_pixels_are_mid_grey(read):
    opaque = CLEAN > 50
    grey = read(encode(np.dstack([CLEAN, opaque * np.uint8(255)]), "PNG"))
    np.testing.assert_array_equal(grey, np.where(opaque, CLEAN, 128))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_deep_samples_are_scaled(read, kind, bits):
    assert_clean(read(encode(np.rint(CLEAN / 255 * (2**bits - 1)).astype(np.uint16), kind)))


def test_other_deep_layouts(read):
    twelve_bits = np.rint(CLEAN / 255 * 4095).astype(">u2")
    assert_clean(read(b"P5 24 40 4095\n" + twelve_bits.tobytes()))
    assert_clean(read(encode(twelve_bits, "TIFF")))
    zero_is_black = struct.pack("<HHII", ExifTags.Base.PhotometricInterpretation, 3, 1, 1)
    negative = encode(~CLEAN * np.uint16(257), "TIFF")
    assert_clean(read(negative.replace(zero_is_black, zero_is_black[:8] + bytes(4))))
    assert_clean(read(encode(CLEAN.astype(np.float32) / 255, "TIFF")))
    assert_clean(read(cv2.imencode(".png", np.dstack([CLEAN * np.uint16(257)] * 3))[1].tobytes()))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_every_exif_orientation_ends_upright(read, kind):
    stored = [CLEAN, CLEAN[:, ::-1], CLEAN[::-1, ::-1], CLEAN[::-1]]
    stored += [CLEAN.T, CLEAN.T[::-1], CLEAN.T[::-1, ::-1], CLEAN.T[:, ::-1]]
    for orientation, pixels in enumerate(stored, 1):
        options = {"JPEG": {"quality": 98}, "WEBP": {"lossless": True}}.get(kind, {})
        assert_clean(read(encode(pixels, kind, exif=exif(orientation), **options)), tolerance=2)


def test_damaged_exif_does_not_lose_the_image(read):
    assert_clean(read(encode(CLEAN, "PNG", exif=b"Exif\0\0nonsense")))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", KINDS)
@given(share=st.floats(0, 0.9))
def test_a_truncated_file_fails(read, kind, share):
    content = encode(np.random.default_rng(0).integers(256, size=(40, 40), dtype=np.uint8), kind)
    with pytest.raises(ImageError):
        read(content[: int(share * len(content))])


def test_reasons(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "new.JXL").write_bytes(b"\xff\x0a\0\0")
    (tmp_path / "other.jpg").write_bytes(encode(CLEAN, "PCX"))
    os.mkfifo(tmp_path / "pipe.jpg")
    reasons = {
        "absent.jpg": "the file is missing",
        "empty.jpg": "the file is empty",
        "new.JXL": "the JPEG XL format is not supported",
        "other.jpg": "not an image in a supported format",
        "pipe.jpg": "not a regular file",
    }
    for name, reason in reasons.items():
        with pytest.raises(ImageError, match=f"^{reason}$"):
            read_grey(tmp_path / name)


@pytest.mark.parametrize(("rows", "reason"), [(10_000, "truncated"), (10_001, "200 mega"), (60_000, "200 mega")])
def test_the_pixel_limit_is_read_from_the_header(read, recwarn, rows, reason):
    content = bytearray(encode(CLEAN, "BMP"))
    struct.pack_into("<ii", content, 18, 20_000, rows)
    with pytest.raises(ImageError, match=reason):
        read(content)
    assert rows > 10_000 or not recwarn


def test_real_faces_on_threads_match_opencv(data):
    files = [*(data / "lfw-a/Franz_Muentefering").glob("*.jpg"), *(data / "orl/s1").glob("*.pgm")]
    assert len(files) > 10
    with ThreadPoolExecutor(4) as pool:
        for file, grey in zip(files, pool.map(read_grey, files), strict=True):
            np.testing.assert_allclose(grey.astype(int), cv2.imread(file, cv2.IMREAD_GRAYSCALE), atol=1)
