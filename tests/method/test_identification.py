import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dface.errors import InputError, SettingError
from dface.method import identification
from dface.method.identification import (
    Ranking,
    cmc,
    detection_identification_rates,
    rank_probes,
    verification_rates,
)

seeds = st.integers(0, 2**32)
tile_sizes = st.sampled_from([1, 9, 50, 10_000])
percentages = st.lists(st.integers(0, 100), min_size=1, max_size=3)


def tiles_of(scores):
    return lambda rows, columns: scores[rows, columns]


def threshold(impostors, percent):
    """BLUFR's rule, in whole numbers."""
    count = (percent * len(impostors) + 50) // 100
    return sorted(impostors)[-count] if count else max(impostors) + 0.5


@given(seeds, tile_sizes, percentages)
def test_verification_agrees_with_brute_force(seed, tile_size, percents):
    rng = np.random.default_rng(seed)
    subjects = np.r_[0, 0, 1, rng.integers(5, size=rng.integers(20))]
    same = subjects[:, None] == subjects
    scores = (rng.integers(12, size=same.shape) + 3 * same).astype(np.float32)
    upper = np.triu(np.ones_like(same), 1)
    expected = [np.mean(scores[upper & same] >= threshold(scores[upper & ~same], p)) for p in percents]
    with patch.object(identification, "TILE_SCORES", tile_size):
        rates = verification_rates(tiles_of(scores), subjects.astype(str), [p / 100 for p in percents])
    assert_allclose(rates, expected)


def test_verification_never_holds_all_the_scores():
    faces = np.random.default_rng(0).normal(size=(6000, 4)).astype(np.float32)
    tracemalloc.start()
    rates = verification_rates(lambda rows, columns: faces[rows] @ faces[columns].T, np.arange(6000) % 60, [0.01])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rates[0] == pytest.approx(0.01, abs=0.002)
    assert peak < 30e6  # The pairs' scores are 72 MB.


@given(seeds, tile_sizes, percentages)
def test_identification_agrees_with_brute_force(seed, tile_size, percents):
    rng = np.random.default_rng(seed)
    gallery = np.r_[2, rng.integers(1, 6, size=rng.integers(10))]
    probes = np.r_[2, 0, rng.integers(8, size=rng.integers(20))]
    scores = rng.integers(6, size=(len(probes), len(gallery))) + 2.0 * (probes[:, None] == gallery)
    with patch.object(identification, "TILE_SCORES", tile_size):
        ranking = rank_probes(tiles_of(scores), probes.astype(str), gallery.astype(str).astype(object))

    expected = []
    for subject, row in zip(probes, scores, strict=True):
        best_of = {other: max(row[gallery == other]) for other in gallery}
        rivals = [score for other, score in best_of.items() if other != subject]
        own = best_of.get(subject, np.nan)
        rank = 1 + sum(rival >= own for rival in rivals) if subject in best_of else 0
        expected.append((rank, own, max(row), list(row).index(max(row))))
    assert_array_equal(np.transpose(ranking), expected)

    rank, genuine, best, _ = np.transpose(expected)
    known = np.isin(probes, gallery)
    assert_allclose(cmc(ranking, [1, 2, 99]), [np.mean(rank[known] <= r) for r in (1, 2, 99)])
    assert_allclose(
        detection_identification_rates(ranking, [p / 100 for p in percents]),
        [np.mean(((rank == 1) & (genuine >= threshold(best[~known], p)))[known]) for p in percents],
    )


@pytest.mark.parametrize(
    ("far", "n_impostors", "count"),
    [(0.1, 4545, 455), (0.29, 50, 15), (np.float32(0.01), 250, 3), (1e-5, 50_000, 1), (0.001, 499, 0)],
)
def test_halves_round_away_from_zero(far, n_impostors, count):
    # Each impostor ties with one genuine probe, so as many of those are accepted.
    scores = np.tile(np.arange(n_impostors, dtype=float), 2)
    ranking = Ranking(np.repeat([0, 1], n_impostors), scores, scores, np.zeros(len(scores), int))
    assert detection_identification_rates(ranking, [far]) == [count / n_impostors]


@pytest.mark.parametrize("subjects", [[], ["a", "a"], ["a", "b"]])
def test_verification_needs_both_kinds_of_pair(subjects):
    with pytest.raises(InputError, match="two subjects"):
        verification_rates(tiles_of(np.eye(2)), subjects, [0.1])


@pytest.mark.parametrize("far", [-0.1, 10, np.nan])
def test_a_rate_is_a_fraction(far):
    with pytest.raises(SettingError, match="from 0 to 1"):
        verification_rates(tiles_of(np.eye(3)), [0, 0, 1], [far])


@pytest.mark.parametrize(("scores", "cause"), [(np.full((3, 3), np.nan), "finite"), (np.eye(2), "came back")])
def test_unusable_tiles_are_refused(scores, cause):
    with pytest.raises(InputError, match=cause):
        verification_rates(tiles_of(scores), [0, 0, 1], [0.1])
    with pytest.raises(InputError, match=cause):
        rank_probes(tiles_of(scores), [0, 0, 1], [0, 1, 2])


def test_identification_needs_the_probes_that_it_counts():
    scores = tiles_of(np.eye(2))
    with pytest.raises(InputError, match="probes and a gallery"):
        rank_probes(scores, ["a"], [])
    with pytest.raises(InputError, match="no probe's subject"):
        cmc(rank_probes(scores, ["c", "d"], ["a", "b"]), [1])
    with pytest.raises(InputError, match="open-set"):
        detection_identification_rates(rank_probes(scores, ["a", "b"], ["a", "b"]), [0.1])
