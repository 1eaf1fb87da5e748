"""A projection that a gallery teaches itself: find its likely people, play down how each one varies, and repeat.

Everything here starts from WPCA's whitened (face, component) components and their `Spectrum.levels`, and ends in
one matrix that those components are multiplied by.
"""

import numpy as np
import scipy  # loads its packages when they are first used

from dface.arrays import Floats, Integers
from dface.method.grouping import N_NEIGHBORS, Grouper, nearest_others
from dface.method.ranking import Matches, best_matches
from dface.method.wpca import to_unit
from dface.recipe import Recipe

MAX_NEIGHBORS = 20_000  # of the sample, taken from the rest of the gallery
_NEAR = 5  # deviations, from which a face is such a neighbor
_LINK, _CAUTION = 8.7, 0.5  # bolder than `group`: a missed link costs as much here as a wrong one
_MEASURABLE = 30  # faces, for the spread of their scores
_COPY = 0.8  # the score from which two faces are taken for one photo
# While people are sought, only the strongest components are re-weighted. Re-weighting all would confirm every
# wrong link, and pose and light lie mostly in these.
_SEARCHED = 400
_WRONG_JOINS = 0.03  # for each face of a gallery in which no one recurs: so many joins are no evidence
_PRIOR_JOINS = 60  # what the plain whitening counts for, beside the joins
_UNSEEN = 0.4  # the level of the variation that linked faces don't show, since they are the ones most alike
_HALF_WEIGHT = 0.15  # the variance between people, over that within them, at which an axis keeps half its weight
_KEPT = 0.99  # of the descriptors' variance, by components="auto"


def refine(sample: Floats, others: Floats, levels: Floats, recipe: Recipe) -> Floats:
    """`learn_refinement`, where the rest of the gallery is in memory."""
    neighbors = others[:0]
    if recipe.is_self_trained and len(others):
        neighbors = others[
            choose_neighbors(sample, nearest_in_sample(sample, others, levels, recipe), levels, recipe)
        ]
    return learn_refinement(sample, neighbors, len(sample) + len(others), levels, recipe)


def nearest_in_sample(sample: Floats, others: Floats, levels: Floats, recipe: Recipe) -> Matches:
    known, new = (_damped(faces, levels, recipe) for faces in (sample, others))
    return best_matches(new, np.full(len(new), -1), [known], 0, 1)


def choose_neighbors(sample: Floats, nearest: Matches, levels: Floats, recipe: Recipe) -> Integers:
    """Which other faces are near the sample's: first each sample face's best, then each one's second, and so on."""
    scores, rows = nearest.scores[:, 0], nearest.rows[:, 0]
    grouper = Grouper.of(_damped(sample, levels, recipe), len(sample))
    near = np.flatnonzero((grouper.deviations(scores) > _NEAR) & (scores < _COPY))
    near = near[np.lexsort((-scores[near], rows[near]))]
    ranks = np.arange(len(near)) - np.searchsorted(rows[near], rows[near])
    return near[np.lexsort((-scores[near], ranks))][:MAX_NEIGHBORS]


def learn_refinement(sample: Floats, neighbors: Floats, n_gallery: int, levels: Floats, recipe: Recipe) -> Floats:
    """The (component, new component) matrix, from the sample and its neighbors in a gallery of so many faces."""
    prior = levels + np.float32(recipe.ridge)
    if not recipe.is_self_trained:
        return np.diag(np.sqrt(levels / prior))
    whitened = np.vstack([sample, neighbors])
    kept = _without_copies(_damped(whitened, levels, recipe))
    faces, is_outside = whitened[kept] * np.sqrt(levels), kept >= len(sample)
    # Faces outside the sample vary less along its weak components, which are partly the sample's own noise.
    unseen = _UNSEEN * np.square(whitened).mean(axis=0)
    strong, links = slice(_SEARCHED), np.empty((0, 2), int)
    people: Integers = np.arange(len(faces))
    for _ in range(recipe.self_training):
        vectors = faces / np.sqrt(prior)
        vectors[:, strong] = faces[:, strong] @ _separate(faces[:, strong], people, prior[strong], unseen[strong])
        vectors = to_unit(vectors)
        grouper = Grouper.of(vectors[~is_outside], n_gallery)
        if is_outside.sum() >= _MEASURABLE:  # for the same reason they are more alike, which must not link them
            vectors[is_outside] *= (
                min(grouper.deviation / Grouper.of(vectors[is_outside], n_gallery).deviation, 1) ** 0.5
            )
        # Earlier links stay. Once a few people stand far apart, scores spread too widely to link them anew.
        links = np.vstack([grouper.link(nearest_others(vectors, N_NEIGHBORS), _LINK, _CAUTION), links])
        people = grouper.join(vectors, links)
    axes = _separate(faces, people, prior, unseen)
    variances = np.square(faces @ axes).sum(axis=0).cumsum()
    count = (
        np.searchsorted(variances, _KEPT * variances[-1]) + 1 if recipe.components == "auto" else recipe.components
    )
    return (np.sqrt(levels)[:, None] * axes)[:, :count]


def _damped(whitened: Floats, levels: Floats, recipe: Recipe) -> Floats:
    """Unit vectors, with the whitening held back by the ridge."""
    return to_unit(whitened * np.sqrt(levels / (levels + np.float32(recipe.ridge))))


def _without_copies(vectors: Floats) -> Integers:
    """The rows of one face of each photo. Copies would crowd out true neighbors, and show no variation."""
    kept = np.arange(len(vectors))
    while True:
        matches = nearest_others(vectors[kept], N_NEIGHBORS)
        is_copy = ((matches.scores >= _COPY) & (matches.rows < np.arange(len(kept))[:, None])).any(axis=1)
        if np.count_nonzero(~is_copy) < 2:
            return kept
        kept = kept[~is_copy]
        if not (matches.scores[:, -1] >= _COPY).any():  # or else some copies have not met
            return kept


def _separate(faces: Floats, people: Integers, prior: Floats, unseen: Floats) -> Floats:
    """Axes along which a person varies by 1, weighted by how far people differ along them, the best first."""
    _, people, sizes = np.unique(people, return_inverse=True, return_counts=True)
    evidence = len(faces) * (1 - _WRONG_JOINS) - len(sizes)
    if evidence <= 0:
        return np.diag(prior**-0.5)
    means = np.zeros((len(sizes), faces.shape[1]), np.float32)
    np.add.at(means, people, faces)
    means /= sizes[:, None]
    # A person counts as the root of their number of faces, so that the most photographed don't decide all.
    weights, recurs = sizes.astype(np.float32) ** -0.5, sizes[people] > 1
    within = _scatter((faces - means[people])[recurs], weights[people[recurs]]) / (weights @ (sizes - 1))
    between = _scatter(means, 1 / weights) / np.sum(1 / weights)
    trust = evidence / (evidence + _PRIOR_JOINS)
    ratios, axes = scipy.linalg.eigh(between, trust * within + np.diag(trust * unseen + (1 - trust) * prior))
    ratios = np.maximum(ratios, 0)
    return np.asarray((axes * np.sqrt(ratios / (ratios + _HALF_WEIGHT)))[:, ::-1], np.float32)


def _scatter(rows: Floats, weights: Floats) -> Floats:
    weighted = rows * np.sqrt(weights)[:, None]
    return np.asarray(weighted.T @ weighted, np.float64)
