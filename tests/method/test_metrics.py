import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.metrics import accuracy_score, roc_auc_score, roc_curve

from dface.errors import InputError
from dface.method import metrics


@st.composite
def pairs(draw):
    """Scores with many ties, and labels of both kinds."""
    same = [True, False, *draw(st.lists(st.booleans(), max_size=30))]
    scores = draw(st.lists(st.integers(-4, 4), min_size=len(same), max_size=len(same)))
    return np.array(scores) / 4, np.array(same)


@pytest.fixture
def folded():
    """Three folds of unequal size and difficulty, shuffled together."""
    rng = np.random.default_rng(0)
    folds = rng.choice(3, 400, p=[0.2, 0.3, 0.5])
    same = rng.random(400) < 0.5
    return rng.normal(same * (0.5 + folds)), same, folds


@given(pairs())
def test_roc_and_its_area_agree_with_scikit_learn(pair):
    scores, same = pair
    assert_allclose(metrics.roc(scores, same), roc_curve(same, scores, drop_intermediate=False))
    assert metrics.auc(scores, same) == pytest.approx(roc_auc_score(same, scores))


@given(pairs())
def test_equal_error_rate_is_where_the_curve_crosses_the_diagonal(pair):
    scores, same = pair
    far, tar, _ = roc_curve(same, scores)
    steps = np.arange(len(far))
    crossing = optimize.brentq(lambda at: np.interp(at, steps, far - (1 - tar)), 0, steps[-1])
    assert metrics.equal_error_rate(scores, same) == pytest.approx(np.interp(crossing, steps, far), abs=1e-9)


@given(pairs())
def test_no_threshold_beats_the_best(pair):
    scores, same = pair
    threshold = metrics.best_threshold(scores, same)
    highest = max(accuracy_score(same, scores >= candidate) for candidate in {*scores, np.inf})
    assert np.isfinite(threshold)
    assert metrics.accuracy(scores, same, threshold) == pytest.approx(highest)


def test_best_threshold_lies_midway():
    assert metrics.best_threshold([0, 1, 3, 4], [0, 0, 1, 1]) == 2


def test_best_threshold_parts_adjacent_floats():
    scores, same = [1.0, np.nextafter(1.0, 2)], [False, True]
    assert metrics.accuracy(scores, same, metrics.best_threshold(scores, same)) == 1


def test_a_score_equal_to_the_threshold_is_accepted():
    assert metrics.accuracy([0.5, 0.4], [True, False], 0.5) == 1


def test_each_fold_takes_its_threshold_from_the_others():
    scores = [0, 2, 0, 2, 10, 12]
    accuracies = metrics.fold_accuracies(scores, [0, 1, 0, 1, 0, 1], ["b", "b", "c", "c", "a", "a"])
    # Alone, each fold is perfect. For b and c, thresholds of 1 and 11 tie, and the stricter is taken.
    assert accuracies.tolist() == [0.5, 0.5, 0.5]


def test_fold_accuracies_agree_with_brute_force(folded):
    scores, same, folds = folded
    expected = []
    for fold in range(3):
        rest = folds != fold
        falling = np.sort(scores[rest])[::-1]
        candidates = (falling[1:] + falling[:-1]) / 2
        right = ((scores[rest] >= candidates[:, None]) == same[rest]).sum(axis=1)
        expected.append(accuracy_score(same[~rest], scores[~rest] >= candidates[right.argmax()]))
    assert_allclose(metrics.fold_accuracies(scores, same, folds), expected)


def test_mean_roc_auc_is_the_area_under_the_averaged_curve(folded):
    scores, same, folds = folded
    grid = np.linspace(0, 1, 100_001)
    curves = [np.interp(grid, *roc_curve(same[folds == k], scores[folds == k])[:2]) for k in range(3)]
    area = np.trapezoid(np.mean(curves, axis=0), grid)
    assert metrics.mean_roc_auc(scores, same, folds) == pytest.approx(area, abs=1e-4)


def test_spreads_use_the_sample_deviation():
    assert metrics.standard_error([1, 2, 6]) == pytest.approx(stats.sem([1, 2, 6]))
    assert_allclose(metrics.mean_less_deviation([[1, 10], [2, 30], [3, 50]]), [1, 10])


@pytest.mark.parametrize(
    ("scores", "same", "cause"),
    [
        ([1, 2], [1, 1], "2 of 2 match"),
        ([1, 2], [0, 0], "0 of 2 match"),
        ([], [], "0 of 0 match"),
        ([1, np.nan], [0, 1], "not finite"),
        ([1, np.inf], [0, 1], "not finite"),
        ([1, 2, 3], [0, 1], "one score and one label"),
        ([1, 2], [-1, 1], "true or false"),
        ([1, 2], ["no", "yes"], "true or false"),
    ],
)
def test_unusable_pairs_are_refused(scores, same, cause):
    with pytest.raises(InputError, match=cause):
        metrics.auc(scores, same)


def test_too_few_folds_are_refused():
    with pytest.raises(InputError, match="two folds"):
        metrics.fold_accuracies([1, 2], [0, 1], [0, 0])
    with pytest.raises(InputError, match="needs one fold"):
        metrics.mean_roc_auc([1, 2], [0, 1], [0])
    with pytest.raises(InputError, match="two values"):
        metrics.standard_error([1])


def test_importing_loads_no_heavy_library():
    code = "import sys, dface.method.identification; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
