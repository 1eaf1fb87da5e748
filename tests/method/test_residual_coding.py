import numpy as np
import pytest

import dface
from dface.method.blocks import as_canvases, grid
from dface.method.straightening import learn_straightening, straighten
from tests.helpers import SMALL, SMALL_BEST, residual_sums

PLAIN = SMALL_BEST | {"straighten": False, "components": "raw"}


def reference_block(canvas, top, left, size, filters, codebook):
    """Every third pixel of a 30×27 block, from its first row and its second column."""
    half, rim, features = size // 2, (15 - size) // 2, []
    own = filters[:14, rim : 15 - rim, rim : 15 - rim].reshape(14, -1)
    for row in range(1, 30, 3):
        for column in range(1, 27, 3):
            y, x = top + row, left + column
            patch = canvas[y - half : y + half + 1, x - half : x + half + 1].ravel()
            response = own @ (patch - patch.mean())
            response = response / np.linalg.norm(response) if np.ptp(patch) else 0 * response
            features.append([*response, row / 29 - 0.5, column / 26 - 0.5])
    sums = residual_sums(np.array(features), codebook, 4, 5).ravel()
    powers = np.sign(sums) * np.abs(sums) ** 0.3
    return powers / np.linalg.norm(powers)


@pytest.fixture(scope="module")
def fitted(synthetic):
    return dface.FaceDescriptor(**PLAIN).fit(synthetic.images)


def test_the_whole_descriptor_matches_a_plain_reference(fitted, synthetic):
    canvas, encoder = as_canvases(synthetic.images)[7], fitted.encoder_
    places = [(size, top, left) for size in (9, 15) for top in (18, 75, 132) for left in (19, 59)]
    expected = np.concatenate(
        [
            sum(reference_block(face, top, left, size, filters, words) for face in (canvas, canvas[:, ::-1]))
            for (size, top, left), filters, words in zip(places, encoder.filters, encoder.codebook, strict=True)
        ]
    )
    assert fitted.transform(canvas[None])[0] @ expected / np.linalg.norm(expected) > 0.9995


def test_a_symmetric_descriptor_is_its_mirror_images_too(fitted, synthetic):
    canvases = as_canvases(synthetic.images[:3])
    np.testing.assert_allclose(fitted.transform(canvases), fitted.transform(canvases[:, :, ::-1]), atol=1e-4)


def test_a_blank_face_gives_no_nan(fitted):
    assert np.isfinite(fitted.transform(np.zeros((1, 180, 145), np.uint8))).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"stride": 2, "symmetric": True, "patch_sizes": [7, 11]},
        {"coding": "residual", "filters": "rica", "ridge": 1},
        {"filters": "pca", "position": 2, "coding": "fasa", "straighten": True, "border": "inside"},
        {"coding": "residual", "projection": "blocks", "block_height": 150, "grid_rows": 1},
    ],
    ids=str,
)
def test_the_settings_combine(settings, synthetic):
    descriptor = dface.FaceDescriptor(**SMALL | {"grid_rows": 3} | settings).fit(synthetic.images)
    vectors = descriptor.transform(synthetic.images)
    nearest = (vectors @ vectors.T - 2 * np.eye(40)).argmax(axis=1)
    subjects = np.asarray(synthetic.subjects)
    assert np.mean(subjects[nearest] == subjects) > 0.5
    pair = as_canvases(synthetic.images[:2])
    assert descriptor.encoder_.score_by_block(pair).sum() == pytest.approx(vectors[0] @ vectors[1], abs=1e-4)


def test_the_papers_grid_is_the_default():
    assert grid(dface.Recipe()) == [(15 + 20 * row, 32 + 18 * column) for row in range(7) for column in range(4)]


def test_a_face_is_straightened_alike_in_any_batch(synthetic):
    canvases = as_canvases(synthetic.images)
    weights = learn_straightening(canvases[:8], seed=0)
    for size in (1, 7):
        parts = [straighten(canvases[start : start + size], weights) for start in range(0, len(canvases), size)]
        np.testing.assert_array_equal(np.concatenate(parts), straighten(canvases, weights))


def test_straightening_undoes_planted_shifts(synthetic):
    canvases = as_canvases(synthetic.images)
    weights = learn_straightening(canvases, seed=0)
    shifted = np.roll(canvases, (3, -4), axis=(1, 2))

    def distance(first, second):
        return np.abs(first.astype(float) - second)[:, 40:140, 40:105].mean()

    assert distance(straighten(canvases, weights), straighten(shifted, weights)) < distance(canvases, shifted) / 3
    assert straighten(canvases[:0], weights).shape == (0, 180, 145)
