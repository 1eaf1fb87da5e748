"""The best matches of queries in a gallery, found part by part and merged.

Matches are ordered by score and then by row, and a score does not depend on where its face lies. So any way of
parting the gallery gives the same result.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from dface.arrays import Floats, Integers
lazy from dface.kernels.sketches import Sketch, sketch_faces
lazy from dface.kernels.top import top_products

_FEW_QUERIES = 4  # up to here NumPy is as quick as making sketches, and Numba need not be loaded


class Matches(NamedTuple):
    """Two (query, rank) arrays, best first. Where a query has run out of matches, they hold NaN and −1."""

    scores: Floats
    rows: Integers

    @classmethod
    def blank(cls, n_queries: int, top: int) -> Self:
        return cls(np.full((n_queries, top), np.nan, np.float32), np.full((n_queries, top), -1, np.int64))

    def merge(self, other: Self) -> Matches:
        """As many ranks as this has, from its own and those of another part of the gallery."""
        return _best(np.hstack([self.scores, other.scores]), np.hstack([self.rows, other.rows]), self.rows.shape[1])


def best_matches(
    queries: Floats, own_rows: Integers, blocks: Iterable[Floats], first_row: int, top: int
) -> Matches:
    """Rank a part of a gallery by dot product. A face or query that is NaN matches nothing.

    Parameters
    ----------
    queries : ndarray of float32, shape (query, component)
    own_rows : ndarray of int, shape (query,)
        The row that each query must not match, or −1.
    blocks : iterable of ndarray of float32, shape (face, component)
        The faces from ``first_row`` on. Each block is done with before the next is asked for.
    """
    if len(queries) <= _FEW_QUERIES:
        return _others(*_contenders(queries, blocks, top + 1), own_rows, first_row, top)
    return best_of_sketches(queries, own_rows, map(sketch_faces, blocks), first_row, top)


def best_of_sketches(
    queries: Floats, own_rows: Integers, blocks: Iterable[Sketch], first_row: int, top: int
) -> Matches:
    """`best_matches`, for faces that are searched so often that their sketches are kept."""
    return _others(*top_products(queries, blocks, top + 1), own_rows, first_row, top)


def _others(scores: Floats, places: Integers, own_rows: Integers, first_row: int, top: int) -> Matches:
    """The best of one more than ``top``, since one may be the query itself."""
    rows = first_row + places
    return _best(np.where((places < 0) | (rows == own_rows[:, None]), np.nan, scores), rows, top)


def _contenders(queries: Floats, blocks: Iterable[Floats], top: int) -> tuple[Floats, Integers]:
    """The scores and places of the faces that are among any query's best."""
    # Unlike a product of matrices, this sums every face in the same order.
    scores = np.hstack([np.vecdot(queries[:, None], block) for block in blocks])
    last = min(top, scores.shape[1]) - 1
    floors = -np.partition(-scores, last)[:, last, None]
    places = np.flatnonzero(~(scores < floors).all(axis=0))
    return scores[:, places], np.tile(places, (len(queries), 1))


def _best(scores: Floats, rows: Integers, top: int) -> Matches:
    order = np.lexsort((rows, -scores))[:, :top]  # NaN goes last
    scores, rows = np.take_along_axis(scores, order, 1), np.take_along_axis(rows, order, 1)
    return Matches(scores, np.where(np.isnan(scores), -1, rows))
