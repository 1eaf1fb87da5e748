"""Scores for a list of pairs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dface.arrays import Floats, spans
from dface.errors import InputError
from dface.method import metrics
from dface.method.calibration import false_match_rates
from dface.stores.store import Location, Store
from dface.tables.names import NameIndex
from dface.tables.pairs import read_pairs
from dface.tables.writing import check_writable, write_table

_CACHED_NUMBERS = 2**28  # all the faces that a list names are read just once, if they take no more


def verify(descriptors: Location, pairs: str | Path, *, scores: str | Path | None = None) -> xr.Dataset:
    """Score the pairs of an LFW list or of a CSV of ``a,b[,same]``, and write them to ``scores`` if it is given.

    The dataset has `a`, `b`, `score`, its estimated false-match rate `fmr` and any labels along `pair`. With
    labels, its attributes have `auc`, `eer` and `accuracy`.
    """
    store, listed = Store.open(descriptors, "descriptors"), read_pairs(pairs)
    columns = [column for column in ("fold", "a", "b", "same") if column in listed]
    if scores is not None:
        check_writable(scores, [*columns, "score", "fmr"])
    scored = listed[columns].assign(score=score_pairs(store, listed, pairs))
    scored["fmr"] = false_match_rates(scored["score"].to_numpy(), store.attrs.get("calibration"))
    if scores is not None:
        write_table(scored, scores)
    variables = {name: ("pair", values.to_numpy()) for name, values in scored.items()}
    return xr.Dataset(variables, attrs=summarise(scored)).set_coords(["a", "b"])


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
        scores[some] = metrics.pair_products(descriptors.read_rows("descriptor", needed), places.reshape(-1, 2))
    return scores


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
