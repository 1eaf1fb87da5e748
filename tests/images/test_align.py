import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from dface.errors import ImageError, SettingError
from dface.images.align import CANVAS_EYES, align
from dface.recipe import CANVAS

NOISE = np.random.default_rng(0).integers(256, size=(250, 250), dtype=np.uint8)
WINDOW_AREA = np.s_[15:165, 32:113]


def waves(rows, columns, length):
    y, x = np.ogrid[:rows, :columns]
    return np.rint(128 + 60 * np.sin(x / length[1]) + 60 * np.cos(y / length[0])).astype(np.uint8)


def sample(image, transform):
    """The canvas that a transform promises, by SciPy."""
    y, x = np.indices(CANVAS)
    x, y = np.tensordot(np.linalg.inv(np.vstack([transform, (0, 0, 1)])), [x, y, np.ones(CANVAS)], 1)[:2]
    return ndimage.map_coordinates(image, [y, x], output=float, order=1, mode="mirror")


def test_lfw_puts_the_papers_window_in_the_centre():
    canvas, transform = align(NOISE, "lfw")
    np.testing.assert_array_equal(canvas[WINDOW_AREA], NOISE[50:200, 85:166])
    np.testing.assert_array_equal(canvas, sample(NOISE, transform))


def test_a_crop_of_the_windows_size_is_only_reflected():
    canvas, transform = align(NOISE[:150, :81], "crop")
    np.testing.assert_array_equal(canvas[WINDOW_AREA], NOISE[:150, :81])
    np.testing.assert_array_equal(canvas, sample(NOISE[:150, :81], transform))


@given(st.integers(40, 600), st.integers(40, 600))
def test_crop_stretches_the_whole_image_over_the_window(rows, columns):
    image = waves(rows, columns, (rows / 12, columns / 12))
    canvas, transform = align(image, "crop")
    corners = [(-0.5, -0.5, 1), (columns - 0.5, rows - 0.5, 1)] @ transform.T
    np.testing.assert_allclose(corners, [(31.5, 14.5), (112.5, 164.5)])
    np.testing.assert_allclose(canvas[17:163, 34:111], sample(image, transform)[17:163, 34:111], atol=3)


@given(st.floats(20, 200), st.floats(-1.5, 1.5))
def test_eyes_land_on_lfws_by_a_similarity(distance, angle):
    side = round(7 * distance)
    image = waves(side, side + 9, (distance / 5, distance / 4))
    eyes = side / 2 + np.outer([-0.5, 0.5], [np.cos(angle), np.sin(angle)]) * distance
    canvas, transform = align(image, "eyes", eyes)
    np.testing.assert_allclose(np.c_[eyes, [1, 1]] @ transform.T, CANVAS_EYES)
    np.testing.assert_allclose(transform[0, :2], transform[1, 1::-1] * (1, -1))
    np.testing.assert_allclose(canvas, sample(image, transform), atol=3)


def test_eyes_at_lfws_positions_give_the_lfw_canvas():
    canvas, _ = align(NOISE, "eyes", [(102.5, 113.5), (149, 112.7)])
    np.testing.assert_array_equal(canvas, align(NOISE, "lfw")[0])


def test_eyes_reflect_beyond_the_image():
    canvas, transform = align(NOISE[:40, :60], "eyes", np.subtract(CANVAS_EYES, (45, 60)))
    np.testing.assert_allclose(canvas, sample(NOISE[:40, :60], transform), atol=0.01)


@pytest.mark.parametrize(("how", "rows"), [("crop", 50), ("crop", 900), ("eyes", 900)])
def test_fine_stripes_shrink_to_flat_grey(how, rows):
    stripes = np.tile(np.array([0, 255], np.uint8), (rows, 400))
    canvas, _ = align(stripes, how, [(300, 400), (490, 410)])
    np.testing.assert_allclose(canvas[20:160, 36:109], 127.5, atol=3)


@pytest.mark.parametrize(
    ("shape", "how", "eyes", "reason"),
    [
        ((112, 92), "lfw", None, "92×112 pixels, not LFW's 250×250: use --align detect .* --align crop"),
        ((7, 92), "crop", None, "too small"),
        ((112, 92), "eyes", None, "missing"),
        ((112, 92), "eyes", [(30, 50), (np.nan, 50)], "missing"),
        ((112, 92), "eyes", [(30, 50), (30, 50)], "less than 2 pixels apart"),
        ((112, 92), "eyes", [(30, 50), (100, 50)], "outside"),
        ((112, 92), "eyes", [(30, -1), (60, 50)], "outside"),
        ((112, 92), "eyes", [(60, 50), (30, 50)], "swapped"),
    ],
)
def test_reasons(shape, how, eyes, reason):
    with pytest.raises(ImageError, match=reason):
        align(np.zeros(shape, np.uint8), how, eyes)


def test_an_unknown_alignment_is_no_fault_of_the_image():
    with pytest.raises(SettingError, match="lfw, crop, eyes"):
        align(NOISE, "auto")
