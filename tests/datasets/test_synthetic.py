import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from dface.datasets import make_faces, write_faces
from dface.errors import SettingError

WINDOW = np.s_[:, 50:200, 85:166]


@pytest.fixture(scope="module")
def faces():
    return make_faces()


def all_pairs_auc(vectors, subjects):
    pairs = np.triu_indices(len(subjects), 1)
    correlations = np.corrcoef(vectors.reshape(len(subjects), -1))
    return roc_auc_score((subjects[:, None] == subjects)[pairs], correlations[pairs])


def local_pattern_histograms(image):
    """Local binary patterns, counted in blocks of 30×27."""
    image = ndimage.gaussian_filter(image.astype(float), 1)
    ring = [(3, 0), (2, 2), (0, 3), (-2, 2), (-3, 0), (-2, -2), (0, -3), (2, -2)]
    codes = sum((np.roll(image, step, (0, 1)) > image) << bit for bit, step in enumerate(ring))
    blocks = codes.reshape(5, 30, 3, 27).swapaxes(1, 2).reshape(15, -1)
    return np.sqrt([np.bincount(block, minlength=256) for block in blocks])


def test_faces_come_person_by_person(faces):
    assert (faces.images.shape, faces.images.dtype) == ((100, 250, 250), np.uint8)
    assert faces.subjects[14:21].tolist() == ["person_002", *["person_003"] * 5, "person_004"]


def test_a_picture_depends_on_the_seed_and_not_on_the_counts(faces):
    assert_array_equal(make_faces(2, 2).images, faces.images[[0, 1, 5, 6]])
    assert not (make_faces(1, 1, seed=1).images == faces.images).all(axis=(1, 2)).any()


@pytest.mark.parametrize(("x", "y"), [(102, 113), (149, 113)])
def test_the_eyes_are_where_lfw_a_has_them(faces, x, y):
    surroundings = faces.images.mean(axis=0)[y - 7 : y + 8, x - 12 : x + 13]
    darkest = ndimage.minimum_position(surroundings)  # On the pupil, or the lashes just above it.
    assert darkest == pytest.approx((7, 12), abs=4)


def test_texture_tells_people_apart_better_than_pixels(faces):
    windows = faces.images[WINDOW]
    histograms = np.array([local_pattern_histograms(window) for window in windows])
    by_pixels = all_pairs_auc(windows, faces.subjects)
    assert 0.75 < by_pixels < 0.9
    assert all_pairs_auc(histograms - histograms.mean(axis=0), faces.subjects) > by_pixels + 0.03


def test_written_faces_read_back_unchanged(tmp_path):
    faces = make_faces(2, 2)
    paths = write_faces(tmp_path / "new", faces)
    assert paths[2] == tmp_path / "new/person_001/person_001_0001.png"
    assert paths == sorted(tmp_path.rglob("*.png"))
    assert_array_equal([np.asarray(Image.open(path)) for path in paths], faces.images)


@pytest.mark.parametrize("arguments", [{"n_people": 0}, {"n_each": -1}, {"seed": -1}])
def test_impossible_arguments_are_refused(arguments):
    with pytest.raises(SettingError, match=next(iter(arguments))):
        make_faces(**arguments)
