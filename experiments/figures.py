"""The plots of docs/results.md."""

from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure

from benchmarks import table
from experiments.running import read

_N_FACES = 10_000
_TIMED = f"{_N_FACES:,}", "command"


def draw(panels: dict[str, str], path: Path) -> bool:
    """The paper's Figures 1 and 2, a panel for each titled experiment. Nothing is drawn unless all have run."""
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


def draw_speeds(accuracy: dict[str, float], path: Path) -> None:
    """Each preset's AUC against its speed in the benchmark `encode`, through the command."""
    rows = {row.work.split("`")[3]: row for row in table.read("encode") if (row.size, row.through) == _TIMED}
    speeds = {preset: _N_FACES / row.ours for preset, row in rows.items()}
    speeds["faiss"] = _N_FACES / rows["paper"].theirs
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for preset, auc in accuracy.items():
        axes.plot(speeds[preset], auc, "o", color="#d55e00" if preset in ("best", "fast") else "#0072b2")
        label = "paper, by faiss" if preset == "faiss" else preset
        rise = -14 if preset in ("faiss", "ica-natural") else 6
        axes.annotate(label, (speeds[preset], auc), (0, rise), textcoords="offset points", ha="center")
    axes.set(
        xscale="log",
        xlabel="faces a second on two cores, store to store",
        ylabel="AUC, all pairs of View 1's test images",
    )
    axes.margins(0.12)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
