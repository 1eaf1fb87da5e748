import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from dface.errors import InputError, SettingError
from dface.method.joint_bayesian import JointBayesian, class_covariances


def people(sizes, n_components=5, seed=0):
    """Descriptors from the model itself, with correlated components and a mean far from zero."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(len(sizes)), sizes)
    identities = rng.normal(size=(len(sizes), n_components)) @ rng.normal(size=(n_components, n_components))
    variations = rng.normal(size=(len(subjects), n_components)) * np.geomspace(0.1, 2, n_components)
    return 10 + identities[subjects] + variations, subjects


@pytest.fixture(scope="module")
def model():
    return JointBayesian().fit(*people([1, 2, 5] * 10))


def test_covariances_are_ldas():
    X, y = people([2, 3, 9, 4])
    between, within = class_covariances(X, y.astype(str))
    pooled = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).covariance_
    assert_allclose(within, pooled * 18 / (18 - 4))
    assert_allclose(between, np.cov(X.T, bias=True) - pooled)


@given(st.lists(st.integers(1, 4), min_size=1, max_size=8), st.integers(1, 8), st.integers(0, 2**32))
def test_similarity_is_the_ratio_of_the_two_densities(sizes, n_components, seed):
    X, y = people([2, *sizes], n_components, seed)
    model = JointBayesian().fit(X, y)
    between, total, mean = model.between_, model.between_ + model.within_, np.tile(X.mean(axis=0), 2)
    one_person = multivariate_normal(mean, np.block([[total, between], [between, total]]))
    two_people = multivariate_normal(mean, np.kron(np.eye(2), total))
    joined = np.array([[np.r_[a, b] for b in X] for a in X[:2]])
    expected = one_person.logpdf(joined) - two_people.logpdf(joined)
    assert_allclose(model.similarity(X[:2], X), expected, rtol=1e-6, atol=1e-6)


def test_views_are_averaged_over_all_their_pairs(model):
    rng = np.random.default_rng(1)
    A, B = rng.normal(10, size=(4, 2, 5)), rng.normal(10, size=(6, 3, 5))
    each = np.array([[model.similarity(A[:, a], B[:, b]) for b in range(3)] for a in range(2)])
    assert_allclose(model.similarity(A, B), each.mean(axis=(0, 1)))
    assert_allclose(model.similarity(A[:, 0], B), each[0].mean(axis=0))


def test_factors_multiply_to_the_similarity(model):
    faces = np.random.default_rng(2).normal(10, size=(7, 2, 5))
    left, right = model.factors(faces)
    assert left.dtype == right.dtype == np.float32
    assert_allclose(left[:3] @ right.T, model.similarity(faces[:3], faces), atol=1e-4)


def test_few_faces_in_many_components_still_tell_strangers_apart():
    X, y = people([2] * 10 + [1] * 60 + [3] * 20, n_components=40)
    scores = JointBayesian().fit(X[:80], y[:80]).similarity(X[80:], X[80:])
    pairs = np.triu_indices(60, 1)
    assert roc_auc_score((y[80:, None] == y[80:])[pairs], scores[pairs]) > 0.95


def test_the_descriptors_scale_does_not_matter(model):
    X, y = people([1, 2, 5] * 10)
    assert_allclose(JointBayesian().fit(X / 1e6, y).similarity(X / 1e6, X / 1e6), model.similarity(X, X))


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (np.eye(3), [0, 1, 2], "two faces of one"),
        (np.eye(3), [0, 0, 0], "two subjects"),
        (np.full((3, 3), 0.1), [0, 0, 1], "all the same"),
    ],
)
def test_faces_that_teach_nothing_are_refused(X, y, cause):
    with pytest.raises(InputError, match=cause):
        JointBayesian().fit(X, y)


def test_wrong_calls_are_refused(model):
    with pytest.raises(SettingError, match="ridge"):
        JointBayesian(ridge=0).fit(*people([2, 2]))
    with pytest.raises(NotFittedError):
        JointBayesian().factors(np.eye(5))
    with pytest.raises(InputError, match=r"not \(4, 4\)"):
        model.factors(np.eye(4))


def test_scikit_learns_conventions():
    results = check_estimator(JointBayesian(), on_skip=None, on_fail=None)
    assert [result for result in results if result["status"] == "failed"] == []
