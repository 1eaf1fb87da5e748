"""Scores for a list of pairs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dface.arrays import Floats, Integers, spans
from dface.errors import InputError
from dface.method import metrics
from dface.stores.store import Store
from dface.tables.names import NameIndex

_BATCH_NUMBERS = 2**24  # of descriptors that are in memory at a time
_CACHED_NUMBERS = 2**28  # all the faces that a list names are read just once, if they take no more


def score_pairs(descriptors: Store, pairs: pd.DataFrame, path: str | Path) -> Floats:
    """The similarity of each of `read_pairs`' pairs. It is NaN where either face has failed."""
    rows = NameIndex(descriptors.read("name").tolist()).rows(pairs[["a", "b"]].to_numpy().ravel().tolist())
    if (missing := np.flatnonzero(rows < 0)).size:
        names = pairs[["a", "b"]].to_numpy().ravel()[missing]
        others = f", nor are {len(set(names)) - 1:,} more" if len(set(names)) > 1 else ""
        line = pairs["line"].iloc[missing[0] // 2]
        raise InputError(f"{path}, line {line}: {names[0]!r} is not a face of {descriptors}{others}")

    rows, width = rows.reshape(-1, 2), descriptors.array("descriptor").shape[1]
    fits = len(np.unique(rows)) * width <= _CACHED_NUMBERS
    scores = np.empty(len(rows), np.float32)
    for some in spans(len(rows), len(rows) if fits else max(_CACHED_NUMBERS // (2 * width), 1)):
        needed, places = np.unique(rows[some], return_inverse=True)
        scores[some] = pair_products(descriptors.read_rows("descriptor", needed), places.reshape(-1, 2))
    return scores


def pair_products(vectors: Floats, pairs: Integers) -> Floats:
    """The dot products of (pair, 2) rows of (face, component) vectors."""
    batches = spans(len(pairs), max(_BATCH_NUMBERS // (16 * vectors.shape[1]), 1))
    return np.concatenate([np.vecdot(vectors[pairs[some, 0]], vectors[pairs[some, 1]]) for some in batches])


def summarise(scored: pd.DataFrame) -> dict[str, Any]:
    """Counts and, for pairs of both kinds, metrics. The frame has `score`, and perhaps `same` and `fold`."""
    usable = scored[scored["score"].notna()]
    summary: dict[str, Any] = {"pairs": len(scored), "unscored": len(scored) - len(usable)}
    if "same" not in usable or usable["same"].nunique() < 2:
        return summary
    scores, same = usable["score"].to_numpy(), usable["same"].to_numpy()
    threshold = metrics.best_threshold(scores, same)
    summary |= {
        "auc": metrics.auc(scores, same),
        "eer": metrics.equal_error_rate(scores, same),
        "accuracy": metrics.accuracy(scores, same, threshold),
        "threshold": threshold,
    }
    if "fold" in usable and (usable.groupby("fold")["same"].nunique() == 2).sum() == usable["fold"].nunique() > 1:
        accuracies = metrics.fold_accuracies(scores, same, usable["fold"])
        summary |= {
            "auc": metrics.mean_roc_auc(scores, same, usable["fold"]),
            "accuracy": float(accuracies.mean()),
            "accuracy_se": metrics.standard_error(accuracies),
        }
    return summary
