"""Results on standard output: one JSON object, or a table for people."""

import json
import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
lazy import xarray as xr


def show(result: Mapping[str, Any], as_json: bool, hide: tuple[str, ...] = ()) -> None:
    if as_json:
        print(json.dumps(result))
        return
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for key, value in result.items():
        if key not in (*hide, "results", "scores", "first_failures") and value not in ([], {}):
            table.add_row(key.replace("_", " "), as_text(value))
    for failure in result.get("first_failures", []):
        table.add_row(failure["status"], as_text(f"{failure['name']}: {failure['reason']}"))
    console = Console(markup=False, emoji=False, highlight=False, width=None if Console().is_terminal else 200)
    console.print(table)
    if "results" in result:
        console.print(_sweep_table(result))
    for pair in result.get("scores", []):
        print(*(as_text(pair[key]) for key in ("score", "fmr", "a", "b")), sep="\t")


def show_estimate(estimate: xr.Dataset, as_json: bool) -> None:
    stages = estimate.to_dataframe().to_dict("index")
    if as_json:
        print(json.dumps(estimate.attrs | {"stages": stages}))
        return
    table = Table(
        "", "faces", f"time on {estimate.attrs['cores']} cores", "memory a worker", "stored", "scratch", box=None
    )
    for stage, need in stages.items():
        sizes = (decimal(int(need[key])) for key in ("memory_per_worker", "stored", "scratch"))
        table.add_row(str(stage), f"{need['faces']:,}", str(timedelta(seconds=round(need["seconds"]))), *sizes)
    Console().print(table)


def pair_records(scored: xr.Dataset) -> list[dict[str, Any]]:
    rows = zip(*(scored[name].values.tolist() for name in ("a", "b", "score", "fmr")), strict=True)
    return [{"a": a, "b": b, "score": number(score), "fmr": number(rate)} for a, b, score, rate in rows]


def number(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else float(value)


def _sweep_table(report: Mapping[str, Any]) -> Table:
    figures = [key for key in report["results"][0] if key != "recipe" and not key.startswith("fold_")]
    table = Table(*report["sweep"], *figures, box=None)
    for result in report["results"]:
        cells = [
            *(result["recipe"][key] for key in report["sweep"]),
            *(result.get(key, "") for key in figures),
        ]
        table.add_row(*map(as_text, cells))
    return table


def as_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={as_text(item)}" for key, item in value.items() if item not in (None, []))
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.4g}"
    # A file's name must not drive the terminal.
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in str(value))
