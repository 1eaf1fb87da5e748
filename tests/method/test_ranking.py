from functools import reduce

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dface.method.ranking import Matches, best_matches


def rank_in_parts(queries, own_rows, faces, top, part_size, block_size):
    parts = []
    for first in range(0, len(faces), part_size):
        part = faces[first : first + part_size]
        blocks = np.split(part, range(block_size, len(part), block_size))
        parts.append(best_matches(queries, own_rows, blocks, first, top))
    return reduce(Matches.merge, reversed(parts), Matches.blank(len(queries), top))


@given(
    n_queries=st.sampled_from([1, 3, 5, 64, 70]),
    n_faces=st.integers(1, 90),
    width=st.integers(1, 20),
    top=st.integers(1, 40),
    part_size=st.integers(5, 90),
    block_size=st.integers(1, 30),
)
def test_matches_are_exactly_those_of_a_full_sort(n_queries, n_faces, width, top, part_size, block_size):
    # Small whole numbers have exact sums, and many ties.
    rng = np.random.default_rng(n_faces)
    queries, faces = (rng.integers(-2, 3, (count, width)).astype(np.float32) for count in (n_queries, n_faces))
    queries[rng.random(n_queries) < 0.1] = faces[rng.random(n_faces) < 0.2] = np.nan
    own_rows = rng.integers(-1, n_faces, n_queries)
    matches = rank_in_parts(queries, own_rows, faces, top, part_size, block_size)
    for products, own, scores, rows in zip(queries @ faces.T, own_rows, *matches, strict=True):
        best = sorted((-score, row) for row, score in enumerate(products) if row != own and not np.isnan(score))
        best = [*best, *[(np.nan, -1)] * top][:top]
        assert rows.tolist() == [row for _, row in best]
        np.testing.assert_array_equal(-scores, [score for score, _ in best])


@pytest.mark.parametrize("n_queries", [1, 4, 100])
def test_copies_of_a_face_tie_to_the_bit_wherever_they_lie(n_queries):
    rng = np.random.default_rng(0)
    queries, faces = (rng.standard_normal((count, 301), np.float32) for count in (n_queries, 7))
    copies, nobody = np.tile(faces, (11, 1)), np.full(n_queries, -1)
    whole = rank_in_parts(queries, nobody, copies, 11, 77, 77)
    assert (whole.rows == (queries @ faces.T).argmax(axis=1)[:, None] + 7 * np.arange(11)).all()
    assert (whole.scores == whole.scores[:, :1]).all()
    np.testing.assert_array_equal(rank_in_parts(queries, nobody, copies, 11, 13, 4), whole)


@pytest.mark.parametrize("n_queries", [1, 130])
def test_hits_are_faisss(n_queries):
    rng = np.random.default_rng(0)
    queries, faces = (rng.standard_normal((count, 90), np.float32) for count in (n_queries, 3000))
    scores, rows = faiss.knn(queries, faces, 10, faiss.METRIC_INNER_PRODUCT)
    matches = rank_in_parts(queries, np.full(n_queries, -1), faces, 10, 1024, 256)
    np.testing.assert_array_equal(matches.rows, rows)
    np.testing.assert_allclose(matches.scores, scores, rtol=1e-5)


@pytest.mark.parametrize("width", [3, 64, 900, 150_000])
@pytest.mark.parametrize("kind", ["alike", "one spike", "all at the peak", "of any length"])
def test_faces_that_bytes_cannot_tell_apart_are_ranked_exactly(kind, width):
    rng = np.random.default_rng(width)
    noise = rng.standard_normal((80, width))
    vectors = {
        "alike": noise[0] + 1e-3 * noise,
        "one spike": noise + 300 * (np.arange(width) == 0),
        "all at the peak": 1 + 1e-3 * noise,
        "of any length": noise * 10.0 ** rng.integers(-12, 12, (80, 1)),
    }[kind].astype(np.float32)
    queries, faces, nobody = vectors[:7], vectors[7:], np.full(7, -1)
    # Asked for every face, the search can skip none.
    every = best_matches(queries, nobody, [faces], 0, len(faces))
    np.testing.assert_array_equal(best_matches(queries, nobody, [faces], 0, 2), np.array(every)[..., :2])
    reference = np.sort(queries.astype(float) @ faces.astype(float).T)[:, ::-1]
    np.testing.assert_allclose(every.scores[:, :2], reference[:, :2], rtol=1e-4)
