import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose
from scipy.stats import pmean

from dface.datasets import make_faces
from dface.errors import InputError
from dface.method.lighting import tan_triggs


@pytest.fixture(scope="module")
def face():
    return make_faces(1, 1).images[0, 50:200, 85:166]


def test_agrees_with_the_equations_in_other_libraries(face):
    def blur(sigma):
        return cv2.GaussianBlur((face / 255) ** 0.2, (0, 0), sigma, borderType=cv2.BORDER_REFLECT)

    detail = blur(1) - blur(2)
    detail /= pmean(abs(detail), 0.1, axis=None)
    detail /= pmean(abs(detail).clip(max=10), 0.1, axis=None)
    assert_allclose(tan_triggs(face), np.interp(10 * np.tanh(detail / 10), [-10, 10], [0, 255]), atol=0.501)


def test_light_from_one_side_is_evened_out(face):
    shaded = (face * np.linspace(0.25, 1, face.shape[1])).astype(np.uint8)
    assert np.corrcoef(face.ravel(), shaded.ravel())[0, 1] < 0.85
    assert np.corrcoef(tan_triggs(face).ravel(), tan_triggs(shaded).ravel())[0, 1] > 0.95


@pytest.mark.parametrize("tone", [0, 77, 255])
def test_a_flat_image_gives_mid_grey(tone):
    assert (tan_triggs(np.full((20, 30), tone, np.uint8)) == 128).all()


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=40)))
def test_no_image_divides_by_zero(image):
    with np.errstate(divide="raise", invalid="raise"):
        evened = tan_triggs(image)
    assert (evened.shape, evened.dtype) == (image.shape, np.uint8)


@pytest.mark.parametrize("image", [np.zeros((4, 4, 3), np.uint8), np.zeros((4, 4))])
def test_only_grey_bytes_are_taken(image):
    with pytest.raises(InputError, match="one grey uint8 image"):
        tan_triggs(image)
