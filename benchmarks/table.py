"""The rows that benchmarks measure, their files, and the table of docs/performance.md."""

import json
from pathlib import Path
from typing import Any, NamedTuple

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs/performance.md"
TABLED = (
    "histograms",
    "learning",
    "wpca",
    "single",
    "million",
    "ingest",
    "photos",
    "fit",
    "encode",
    "cluster",
    "queries",
    "evaluation",
)
INTERFACES = ("Python", "command", "cluster")


class Row(NamedTuple):
    work: str
    size: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    through: str = "Python"
    unit: str = "s"
    target: float | None = None  # for theirs over ours
    limit: float | None = None  # the least that the hardware allows
    checked: str = ""  # how closely both sides' results agree


def save(name: str, rows: list[dict[str, Any]]) -> None:
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: float(f"{float(text):.4g}"))
    lines = (json.dumps({key: value for key, value in row.items() if value}, ensure_ascii=False) for row in rounded)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.jsonl").write_text("".join(line + "\n" for line in lines), encoding="utf-8")


def read(name: str) -> list[Row]:
    file = RESULTS / f"{name}.jsonl"
    return (
        [Row(**json.loads(line)) for line in file.read_text(encoding="utf-8").splitlines()] if file.exists() else []
    )


def render() -> str:
    lines = [["work", "size", "peer", *INTERFACES, "target", "hardware's limit"], ["---"] * 8]
    for name in TABLED:
        by_line: dict[tuple[str, ...], dict[str, Row]] = {}
        for row in read(name):
            by_line.setdefault((row.work, row.size, row.peer, row.unit), {})[row.through] = row
        lines += [[f"`{name}`", *[""] * 7]] if by_line else []
        for (work, size, peer, _), rows in by_line.items():
            first = next(iter(rows.values()))
            cells = [_cell(rows[through]) if through in rows else "" for through in INTERFACES]
            target = f"{first.target:.2g}×" if first.target else ""
            peer += f" ({first.checked})" if first.checked else ""
            lines.append([work, size, peer, *cells, target, _amount(first.limit, "s") if first.limit else ""])
    table = "\n".join("| " + " | ".join(line) + " |" for line in lines)
    return Path(__file__).with_name("template.md").read_text(encoding="utf-8").format(table=table)


def write_page() -> None:
    PAGE.write_text(render(), encoding="utf-8")


def _cell(row: Row) -> str:
    return _amount(row.ours, row.unit) + (f", **{_digits(row.theirs / row.ours)}×**" if row.theirs else "")


def _amount(value: float, unit: str) -> str:
    return f"{_digits(1e3 * value)} ms" if unit == "s" and value < 1 else f"{_digits(value)} {unit}"


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"
