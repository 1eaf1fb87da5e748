"""The search command."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import dface
from dface.cli import options as o
from dface.cli.output import _text, show

if TYPE_CHECKING:
    from dface.pipeline.search import Found


def search(
    descriptors: Annotated[str, Argument(help="A descriptors store.")],
    queries: Annotated[list[str] | None, Argument(help="Images, folders, manifests or stored names.")] = None,
    model: Annotated[str | None, Option(help="For images.", show_default="the one that made the store")] = None,
    top: Annotated[int, Option(help="Matches for each query.")] = 10,
    align: Annotated[
        o.Alignment | None, Option(help=o.ALIGN_HELP, show_default="as the gallery was", case_sensitive=False)
    ] = None,
    every_face: Annotated[bool, Option("--all", help="Take every stored face as a query.")] = False,
    out: Annotated[str | None, Option(metavar="STORE", help="The neighbors store that --all writes.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Find the most similar faces, exactly."""
    from dface.pipeline.search import find_matches, search_all
    from dface.pipeline.workers import Workers

    with o.cluster(workers, scheduler, scheduler_file):
        pool = Workers(workers, not quiet)
        if every_face or out is not None:
            neighbors = search_all(descriptors, queries or None, every_face, out, top, pool)
            show(dface.info(neighbors.path), as_json, ("format_version", "complete", "made_from", "recipe"))
        else:
            _show_results(find_matches(descriptors, queries, model, top, align and align.value, pool), as_json)


def _show_results(found: "Found", as_json: bool) -> None:
    results: list[dict[str, Any]] = []
    for query, reason, names, scores in zip(found.queries, found.reasons, found.names, found.scores, strict=True):
        matches = [{"name": name, "score": float(score)} for name, score in zip(names, scores, strict=True) if name]
        results.append({"query": query, "matches": matches} | ({"reason": reason} if reason else {}))
    if as_json:
        print(json.dumps({"results": results}))
        return
    for result in results:
        print(*(_text(result[key]) for key in ("query", "reason") if key in result), sep=": ")
        for match in result["matches"]:
            print(f"{match['score']:9.4f}  {_text(match['name'])}")
