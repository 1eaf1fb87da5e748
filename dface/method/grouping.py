"""Faces sorted into likely people, without labels, and with a split preferred to a wrong join."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dface.arrays import Floats, Integers
from dface.kernels.sketches import sketch_faces
from dface.method.calibration import impostor_spread
from dface.method.metrics import each_pair
from dface.method.ranking import Matches, best_of_sketches

N_NEIGHBORS = 20  # that `Grouper.link` needs of each face
SPREAD_FACES = 1000  # are enough to measure a gallery's scores
_LINKS_A_FACE = 5
_JOIN = 1.5  # deviations above the median score, which the mean score of two groups must reach
# Look-alikes are far commoner than a Gaussian says: on LFW, each further deviation leaves 1 in 2.3 of them. The
# bar rises by that law above this many faces, so that a face's chance of a wrong link stays the same.
_USUAL_GALLERY, _THINNING = 10_000, 2.3
_BATCH = 1024


@dataclass(frozen=True)
class Grouper:
    """How different people score in one gallery, after Fisher's transform, which makes few dimensions like many."""

    median: float
    deviation: float
    n_faces: int

    @classmethod
    def of(cls, sample: Floats, n_faces: int) -> Self:
        """From the (face, component) descriptors of a random sample of a gallery of so many faces."""
        some = sample[:SPREAD_FACES]
        median, deviation = impostor_spread(_fisher(each_pair(some @ some.T)))
        return cls(median, max(deviation, 1e-6), n_faces)

    def deviations(self, scores: Floats) -> Floats:
        return (_fisher(scores) - self.median) / self.deviation

    def link(self, neighbors: Matches, bar: float = 10, caution: float = 0) -> Integers:
        """The (link, 2) rows of faces that seem to be one person, the surest first.

        ``bar`` is in deviations. It rises for faces that are much like many others: by ``caution`` times what
        they score with their last neighbors, beyond the usual.
        """
        deviations = self.deviations(neighbors.scores)
        crowding = np.fmin.reduce(deviations, axis=1)
        crowding -= np.nanmedian(crowding)
        others = neighbors.rows[:, :_LINKS_A_FACE]
        strengths = deviations[:, :_LINKS_A_FACE] - caution * (crowding[:, None] + crowding[others]) / 2
        bar += max(np.log(self.n_faces / _USUAL_GALLERY), 0) / np.log(_THINNING)
        faces, ranks = np.nonzero(strengths > bar)
        strongest_first: Integers = np.argsort(-strengths[faces, ranks], kind="stable")
        return np.column_stack([faces, others[faces, ranks]]).take(strongest_first, axis=0)

    def join(self, vectors: Floats, links: Integers) -> Integers:
        """For each face, the row of one face of its group. A link joins two groups if they are alike as wholes."""
        heads, sums, sizes = list(range(len(vectors))), vectors.copy(), [1] * len(vectors)
        bar = np.tanh(self.median + _JOIN * self.deviation)

        def head(face: int) -> int:
            while heads[face] != face:
                heads[face] = heads[heads[face]]
                face = heads[face]
            return face

        for first, second in links.tolist():
            a, b = head(first), head(second)
            if a != b and sums[a] @ sums[b] > bar * sizes[a] * sizes[b]:
                heads[b], sums[a], sizes[a] = a, sums[a] + sums[b], sizes[a] + sizes[b]
        return np.array([head(face) for face in range(len(vectors))], int)


def nearest_others(vectors: Floats, top: int) -> Matches:
    """Each of the (face, component) vectors' best matches among the rest."""
    batches, sketch = np.array_split(np.arange(len(vectors)), len(vectors) // _BATCH + 1), sketch_faces(vectors)
    found = [best_of_sketches(vectors[batch], batch, [sketch], 0, top) for batch in batches]
    return Matches(*map(np.concatenate, zip(*found, strict=True)))


def _fisher(scores: Floats) -> Floats:
    return np.arctanh(np.clip(scores, -0.999, 0.999))
