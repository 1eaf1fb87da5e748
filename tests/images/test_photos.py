"""Photos as people have them, each beside its clean twin."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image
from sklearn.datasets import load_sample_images

from dface.errors import ImageError
from dface.images.photos import find_faces, to_canvas
from dface.images.warp import warp
from dface.recipe import CANVAS

Turn = Image.Transpose
# What a camera stores for each EXIF orientation.
STORED = {2: Turn.FLIP_LEFT_RIGHT, 3: Turn.ROTATE_180, 4: Turn.FLIP_TOP_BOTTOM, 5: Turn.TRANSPOSE}
STORED |= {6: Turn.ROTATE_90, 7: Turn.TRANSVERSE, 8: Turn.ROTATE_270}


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def photo(data):
    """Not square, and with the face off its centre, so that no turn goes unnoticed."""
    return Image.open(data / "lfw-photos/Aaron_Guiel/Aaron_Guiel_0001.jpg").crop((30, 0, 240, 250))


@pytest.fixture(scope="module")
def find(detector):
    weights = detector.read_bytes()
    return lambda content, most=None: find_faces(content, weights, most)


@pytest.fixture(scope="module")
def assert_twins(find, photo):
    def check(content, clean=photo, enlarged=1, pixels=1.5, levels=8):
        (face,), (twin,) = find(content, 1), find(saved(clean), 1)
        landmarks = (face.detection.landmarks + 0.5) / enlarged - 0.5
        assert np.abs(landmarks - twin.detection.landmarks).max() <= pixels
        assert np.abs(face.canvas.astype(int) - twin.canvas).mean() <= levels

    return check


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_turns_and_mirrorings(assert_twins, photo, kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {} if kind == "TIFF" else {"quality": 95}
    assert_twins(saved(photo.transpose(STORED[orientation]), kind, exif=exif.tobytes(), **options))


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits(assert_twins, photo, kind):
    grey = photo.convert("L")
    assert_twins(saved(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257), kind), grey, pixels=0, levels=0)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "CMYK"), ("PNG", "P"), ("GIF", "P"), ("WEBP", "RGB"), ("HEIF", "RGB"), ("AVIF", "RGB")],
)
def test_lossy_kinds(assert_twins, photo, kind, mode):
    assert_twins(saved(photo.quantize() if mode == "P" else photo.convert(mode), kind, quality=95))


@pytest.mark.parametrize(("kind", "mode"), [("TIFF", "CMYK"), ("PNG", "RGBA"), ("BMP", "RGB"), ("PPM", "RGB")])
def test_lossless_kinds(assert_twins, photo, kind, mode):
    assert_twins(saved(photo.convert(mode), kind), pixels=0, levels=0)


def test_fifty_megapixels(assert_twins, photo):
    assert_twins(saved(photo.resize((210 * 31, 250 * 31)), "JPEG"), enlarged=31)


@pytest.mark.parametrize("enlarged", [0.5, 1, 20])
def test_a_face_that_fills_the_frame(find, photo, enlarged):
    (twin,) = find(saved(photo), 1)
    corner, size = np.rint(twin.detection.centre - twin.detection.size / 2), np.rint(twin.detection.size / 2) * 2
    tight = photo.crop((*corner, *corner + size)).resize((size * enlarged).astype(int).tolist())
    (face,) = find(saved(tight, "JPEG", quality=95))
    assert np.abs(face.detection.landmarks / enlarged + corner - twin.detection.landmarks).max() < 4
    window = np.s_[50:150, 35:110]
    assert np.corrcoef(face.canvas[window].ravel(), twin.canvas[window].ravel())[0, 1] > 0.85


def test_small_faces_in_a_large_photo_come_from_its_centre_outwards_and_sharp(find, photo):
    scene, lefts = Image.new("RGB", (4000, 3000), "grey"), [1900, 2800, 300]
    for left in lefts:
        scene.paste(photo, (left, 1400))
    faces, (twin,) = find(saved(scene, "JPEG", quality=95)), find(saved(photo), 1)
    for face, left in zip(faces, lefts, strict=True):
        assert np.abs(face.detection.landmarks - (left, 1400) - twin.detection.landmarks).max() < 2.5
        assert (
            np.abs(np.diff(face.canvas.astype(int))).mean() > 0.8 * np.abs(np.diff(twin.canvas.astype(int))).mean()
        )


def test_pictures_without_a_face_give_none(find):
    noise = np.random.default_rng(0).integers(256, size=(300, 400, 3), dtype=np.uint8)
    for picture in [*load_sample_images().images, noise, noise[:1, :1], noise[:2], np.zeros_like(noise)]:
        assert find(saved(Image.fromarray(picture))) == []


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF"])
def test_a_truncated_photo_gives_no_half_grey_face(find, photo, kind):
    content = saved(photo, kind)
    cut = content[: len(content) * 2 // 3]
    for damaged in [cut, *([cut + b"\xff\xd9", cut.ljust(len(content), b"\0")] if kind == "JPEG" else [])]:
        with pytest.raises(ImageError, match="damaged or truncated"):
            find(damaged)


def test_a_photo_whose_own_corner_is_mid_grey_is_whole(find, photo):
    framed = Image.new("RGB", (320, 320), (128, 128, 128))
    framed.paste(photo)
    assert len(find(saved(framed, "JPEG"), 1)) == 1


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 0, 255], np.uint8), (1500, 500))
    landmarks = np.array([(600, 610), (900, 590), (760, 780), (640, 930), (890, 915)])
    assert np.ptp(warp(stripes, to_canvas(landmarks), CANVAS)) < 12
