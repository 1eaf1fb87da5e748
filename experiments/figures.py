"""The studies of the paper's Figures 1 and 2: View 1 AUC against the number of components."""

from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure

from experiments.running import read


def draw(panels: dict[str, str], path: Path) -> bool:
    """A panel for each titled experiment. Nothing is drawn unless all have been run."""
    results = {title: read(name) for title, name in panels.items()}
    if any(result.empty for result in results.values()):
        return False
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (title, result) in zip(figure.subplots(1, len(panels), sharey=True), results.items(), strict=True):
        for k, curves in result.groupby("neighbors"):
            colour = "black" if k == 1 else colormaps["viridis"](k / 55)
            by_beta = curves.pivot(index="components", columns="beta", values="auc")
            axes.plot(by_beta.iloc[:, 0], ".-", color=colour, label="hard" if k == 1 else f"k = {k}")
            axes.fill_between(by_beta.index, by_beta.min(axis=1), by_beta.max(axis=1), color=colour, alpha=0.25)
        axes.set(title=title, xscale="log", xlabel="components", ylabel="AUC")
        axes.label_outer()
        axes.legend(frameon=False, ncols=2)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
    return True
