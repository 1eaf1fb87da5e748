"""Figures of scores. They take what `verify` returns, or a `scores.csv` as a path or a frame."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from scipy.special import ndtr, ndtri

from dface.arrays import Array
from dface.errors import InputError
from dface.method import identification, metrics
from dface.plot.drawing import DIFFERENT, SAME, axes
from dface.stores.store import Location

type Scored = xr.Dataset | pd.DataFrame | Location
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:g}%")
_DET_TICKS = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5])


def roc(scored: Scored, *, ax: Axes | None = None, **line: Any) -> Axes:
    """The share of true matches that are accepted, against the false-match rate. ``line`` is for `Axes.plot`."""
    false, true = _rates(scored)
    ax = axes(ax)
    ax.plot(false, true, **line)
    ax.set(xscale="log", xlim=(false[false > 0].min(), 1), ylim=(0, 1.02))
    return _finish(ax, "false-match rate", "true-match rate", line)


def det(scored: Scored, *, ax: Axes | None = None, **line: Any) -> Axes:
    """Both error rates, on scales that make a straight line of normally distributed scores."""
    false, true = _rates(scored)
    ax, limits = axes(ax), (_DET_TICKS[0] / 2, 0.6)
    ax.plot(*np.clip([false, 1 - true], limits[0] * 1.05, 0.99), **line)
    ax.set_xscale("function", functions=(ndtri, ndtr))
    ax.set_yscale("function", functions=(ndtri, ndtr))
    ax.set(xticks=_DET_TICKS, yticks=_DET_TICKS, xlim=limits, ylim=limits)
    return _finish(ax, "false-match rate", "false-non-match rate", line)


def cmc(scored: Scored, *, ranks: int = 20, ax: Axes | None = None, **line: Any) -> Axes:
    """The share of probes whose subject is among the first matches, from the scores of `identify`."""
    places, ax = np.arange(1, ranks + 1), axes(ax)
    ax.plot(places, np.mean([identification.cmc(fold, places) for fold in _rankings(scored)], axis=0), ".-", **line)
    _finish(ax, "rank", "identification rate", line)
    ax.xaxis.set(major_locator=MaxNLocator(integer=True), major_formatter="{x:g}")
    return ax


def dir(scored: Scored, *, ax: Axes | None = None, **line: Any) -> Axes:
    """The share of probes that are accepted and identified, against that of impostors accepted, from the same."""
    folds, ax = _rankings(scored), axes(ax)
    fars = np.geomspace(1 / max(min(int(np.sum(fold.rank == 0)) for fold in folds), 1), 1, 100)
    rates = [identification.detection_identification_rates(fold, fars.tolist()) for fold in folds]
    ax.plot(fars, np.mean(rates, axis=0), **line)
    ax.set(xscale="log", ylim=(0, 1.02))
    return _finish(ax, "false-alarm rate", "detection and identification rate", line)


def scores(scored: Scored, *, bins: int = 60, ax: Axes | None = None) -> Axes:
    """A histogram of scores, or one for each kind of pair if they are labelled."""
    table, ax = _table(scored, "score"), axes(ax)
    edges = np.histogram_bin_edges(table["score"], bins).tolist()
    kinds = {"all pairs": (table, SAME)}
    if "same" in table:
        is_same = table["same"].astype(bool)
        kinds = {"different people": (table[~is_same], DIFFERENT), "same person": (table[is_same], SAME)}
    for label, (pairs, colour) in kinds.items():
        if len(pairs):
            ax.hist(pairs["score"], edges, density=True, color=colour, alpha=0.6, label=label)
    ax.set(xlabel="score", ylabel="density")
    ax.legend(frameon=False)
    return ax


def _table(scored: Scored, *columns: str) -> pd.DataFrame:
    if isinstance(scored, xr.Dataset):
        scored = pd.DataFrame({name: scored[name].values for name in scored if scored[name].dims == ("pair",)})
    table = scored if isinstance(scored, pd.DataFrame) else pd.read_csv(scored)
    if missing := [column for column in columns if column not in table]:
        raise InputError(f"this figure needs scores with a column {missing[0]!r}")
    return table[table["score"].notna()]


def _rates(scored: Scored) -> tuple[Array, Array]:
    table = _table(scored, "score", "same")
    curve = metrics.roc(table["score"], table["same"])
    return curve.far, curve.tar


def _rankings(scored: Scored) -> list[identification.Ranking]:
    """The best score stands for the true subject's, which counts only where the two are the same."""
    folds = [fold for _, fold in _table(scored, "score", "rank", "fold").groupby("fold")]
    columns = [(fold["rank"].to_numpy(), fold["score"].to_numpy()) for fold in folds]
    return [identification.Ranking(rank, best, best, np.empty(0, int)) for rank, best in columns]


def _finish(ax: Axes, xlabel: str, ylabel: str, line: dict[str, Any]) -> Axes:
    for axis in (ax.xaxis, ax.yaxis):
        axis.set(major_formatter=_PERCENT, minor_locator=NullLocator())
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.3)
    if "label" in line:
        ax.legend(frameon=False)
    return ax
