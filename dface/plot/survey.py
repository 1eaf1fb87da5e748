"""What a report says of a gallery's scores."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dface.arrays import Floats, Integers
from dface.method import metrics
from dface.method.grouping import nearest_others
from dface.plot.drawing import sample_rows
from dface.stores.rows import read_column
from dface.stores.store import Store

_MAX_COMPARED, _MAX_NUMBERS = 20_000, 2**26  # faces, each with every other; and the numbers in their descriptors
_MAX_LABELLED = 3000


class Survey(NamedTuple):
    n_compared: int
    closest: pd.DataFrame  # rows `a` and `b` of the store, and their `score`
    scored: pd.DataFrame  # `score`, and `same` where subjects are known, of all pairs of some faces
    figures: dict[str, float]  # none unless subjects are known


def survey(descriptors: Store, n_pairs: int) -> Survey:
    width = descriptors.array("descriptor").shape[1]
    rows = sample_rows(descriptors.read("status"), min(_MAX_COMPARED, _MAX_NUMBERS // width))
    vectors, subjects = descriptors.read_rows("descriptor", rows), read_column(descriptors, "subject")[rows]
    is_known = np.asarray(subjects != "")
    if descriptors.attrs["alignment"]["align"] == "detect":
        # A photo's other faces are not known to be its subject's.
        is_known &= (read_column(descriptors, "name") == read_column(descriptors, "path"))[rows]
    people = pd.factorize(subjects[is_known][:_MAX_LABELLED])[0]
    if 1 < len(set(people)) < len(people):
        scored, figures = _labelled(vectors[is_known][:_MAX_LABELLED], people)
    else:
        some = vectors[:_MAX_LABELLED]
        scored, figures = pd.DataFrame({"score": metrics.each_pair(some @ some.T)}), {}
    return Survey(len(rows), _closest(vectors, rows, n_pairs), scored, figures)


def _closest(vectors: Floats, rows: Integers, count: int) -> pd.DataFrame:
    """The best of the pairs that a face makes with its nearest other."""
    nearest = nearest_others(vectors, 1)
    scores, others = nearest.scores[:, 0], nearest.rows[:, 0]
    a, b = np.sort([rows, rows[others]], axis=0)
    pairs = pd.DataFrame({"a": a, "b": b, "score": scores})[others >= 0]
    return pairs.drop_duplicates(["a", "b"]).nlargest(count, "score")


def _labelled(vectors: Floats, people: Integers) -> tuple[pd.DataFrame, dict[str, float]]:
    scores, same = metrics.all_pairs(vectors, people)
    nearest, has_match = nearest_others(vectors, 1).rows[:, 0], np.bincount(people)[people] > 1
    return pd.DataFrame({"score": scores, "same": same}), {
        "faces": len(people),
        "subjects": len(set(people)),
        "auc": metrics.auc(scores, same),
        "eer": metrics.equal_error_rate(scores, same),
        "nearest": float((people[nearest] == people)[has_match].mean()),
    }
