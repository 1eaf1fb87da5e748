"""On planted people: each face is an identity, plus strong nuisance in a few directions, plus noise."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import dface
from dface.method import wpca
from dface.method.grouping import Grouper, nearest_others
from dface.method.self_training import refine

RECIPE = dface.make_recipe("best", max_components=300)
_IDENTITY, _NUISANCE = np.split(np.random.default_rng(0).standard_normal((240, 1200)), [200])


def plant(n_people, n_each, seed):
    rng, people = np.random.default_rng(seed), np.repeat(np.arange(n_people), n_each)
    faces = rng.standard_normal((n_people, 200))[people] @ _IDENTITY
    faces += 3 * rng.standard_normal((len(people), 40)) @ _NUISANCE
    return (faces + 8 * rng.standard_normal(faces.shape)).astype(np.float32), people


TEST, TEST_PEOPLE = plant(150, 4, seed=1)


def fit(sample, others=TEST[:0], recipe=RECIPE):
    """The function that describes faces."""
    least, most = recipe.principal_range(len(sample))
    spectrum = wpca.decompose(sample @ sample.T, most, least)
    mean, projection = wpca.learn_projection(sample, spectrum.mixtures)
    refinement = refine(spectrum.training, (others - mean) @ projection, spectrum.levels, recipe)
    return lambda faces: wpca.to_unit((faces - mean) @ projection @ refinement)


def error(describe, faces=TEST, people=TEST_PEOPLE):
    """How far apart the same person's faces lie, beside different people's."""
    vectors, below = describe(faces), np.tri(len(faces), k=-1, dtype=bool)
    scores, same = (vectors @ vectors.T)[below], (people[:, None] == people)[below]
    assert roc_auc_score(same, scores) > 0.9
    return 1 - scores[same].mean()


@pytest.fixture(scope="module")
def gallery():
    faces, _ = plant(250, 6, seed=2)
    return np.random.default_rng(0).permutation(faces)


def without(sample):
    return fit(sample, recipe=dface.make_recipe("best", self_training=0, components=300))


def test_self_training_learns_what_varies_within_a_person(gallery):
    assert error(fit(gallery)) < 0.5 * error(without(gallery))


def test_a_small_sample_finds_its_neighbors_in_the_rest(gallery):
    sample, rest = gallery[:320], gallery[320:]
    assert error(fit(sample, rest)) < 0.5 * error(fit(sample))


def test_copies_of_photos_do_not_mislead_it(gallery):
    sample = gallery[:1000]
    copies = np.repeat(sample[:12], 30, axis=0) + np.random.default_rng(0).standard_normal((360, 1200), np.float32)
    assert error(fit(np.random.default_rng(0).permutation(np.vstack([sample, copies])))) < 1.15 * error(fit(sample))


def test_a_gallery_in_which_no_one_recurs_is_left_alone():
    singles, _ = plant(1000, 1, seed=3)
    copies = singles[:200] + np.random.default_rng(0).standard_normal((200, 1200), np.float32)
    sample = np.vstack([singles, copies])
    found, expected = fit(sample)(TEST), without(sample)(TEST)
    np.testing.assert_allclose(found, wpca.to_unit(expected[:, : found.shape[1]]), atol=1e-4)
    assert found.shape[1] > 250


@pytest.mark.parametrize("n_people", [100, 200])
def test_the_components_follow_the_people_and_not_the_faces(n_people):
    faces, _ = plant(n_people, 800 // n_people, seed=4)
    assert 0.8 * n_people <= fit(faces)(faces).shape[1] <= 1.2 * n_people


def test_the_ridge_is_in_units_of_the_mean_variance():
    sample = TEST[:100]
    recipe = dface.make_recipe(components=20, ridge=3)
    _, singular, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    expected = (
        (TEST - sample.mean(axis=0)) @ axes[:20].T / np.sqrt(singular[:20] ** 2 + 3 * np.sum(singular**2) / 99)
    )
    found, expected = fit(sample, recipe=recipe)(TEST), wpca.to_unit(expected)
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=2e-3)


def test_a_link_joins_only_groups_that_are_alike_as_wholes():
    vectors = np.float32([[1, 0, 0], [1, 0, 0], [1, 0, 0], [0.8, 0.6, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]])
    links = np.array([[0, 1], [1, 2], [4, 5], [2, 3], [3, 4]])
    assert Grouper(median=0, deviation=0.2, n_faces=7).join(vectors, links).tolist() == [0, 0, 0, 0, 4, 4, 6]


def test_a_huge_gallery_asks_more_of_a_link():
    vectors = wpca.to_unit(np.random.default_rng(0).standard_normal((200, 900), np.float32))
    vectors[1] = wpca.to_unit(0.4 * vectors[0] + 0.92 * vectors[1])
    counts = [len(Grouper.of(vectors, n).link(nearest_others(vectors, 20))) for n in (200, 10**6)]
    assert counts == [2, 0]
