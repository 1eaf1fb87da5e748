"""Figures from the result files, as the cells of Markdown tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from dface.method.metrics import mean_less_deviation
from experiments.catalogue import EXPERIMENTS
from experiments.running import BY_FOLD, read


def figure(name: str, metric: str = "auc", **settings: Any) -> str:
    results = read(name)
    if results.empty:
        return "not run"
    protocol = EXPERIMENTS[name].protocol if name in EXPERIMENTS else ""
    for key, value in settings.items():
        results = results[results[key] == value]
    values = results[metric].to_numpy()
    if len(values) < (n_folds := BY_FOLD.get(protocol, 1)):
        return f"{len(values)} of {n_folds} folds run"
    # The area under the mean ROC is the mean of the areas.
    return decimal(float(mean_less_deviation(values) if protocol == "blufr" else values.mean()))


def decimal(value: float) -> str:
    return f"{value:.4f}".removeprefix("0")


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
