"""The search command."""

import json
from typing import Annotated, Any

from typer import Argument, Option

import dface
from dface.cli import options as o
from dface.cli.output import as_text, number, show
from dface.errors import SettingError
from dface.recipe import AlignmentName
lazy from dface.pipeline.search import Found, find_matches, search_all
lazy from dface.pipeline.workers import Workers
lazy from dface.stores.pages import check_page
lazy from dface.stores.store import Store


def search(
    descriptors: Annotated[str, Argument(help="A descriptors store.")],
    queries: Annotated[list[str] | None, Argument(help="Images, folders, manifests or stored names.")] = None,
    model: Annotated[str | None, Option(help="For images.", show_default="the one that made the store")] = None,
    top: Annotated[int, Option(help="Matches for each query.")] = 10,
    align: Annotated[
        AlignmentName | None, Option(help=o.ALIGN_HELP, show_default="as the gallery was", case_sensitive=False)
    ] = None,
    which: o.Which = None,
    detector: o.Detector = None,
    html: Annotated[str | None, Option(metavar="FILE", help="Write a page that shows the hits.")] = None,
    every_face: Annotated[bool, Option("--all", help="Take every stored face as a query.")] = False,
    out: Annotated[str | None, Option(metavar="STORE", help="The neighbors store that --all writes.")] = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    scheduler_file: o.SchedulerFile = None,
    as_json: o.Json = False,
    quiet: o.Quiet = False,
) -> None:
    """Find the most similar faces, exactly."""
    if html is not None:
        check_page(Store.at(html))
    with o.cluster(workers, scheduler, scheduler_file):
        pool = Workers(workers, not quiet)
        if every_face or out is not None:
            if html is not None:
                raise SettingError(
                    "--html shows the hits of queries: for a gallery's closest pairs, use 'dface report'"
                )
            neighbors = search_all(descriptors, queries or None, every_face, out, top, pool)
            show(dface.info(neighbors.path), as_json, ("format_version", "complete", "made_from", "recipe"))
            return
        found = find_matches(
            descriptors, queries, top, pool, model=model, align=align, faces=which, detector=detector
        )
    _show_results(found, as_json)
    if html is not None:
        dface.plot.hits_page(found.dataset(), html)


def _show_results(found: Found, as_json: bool) -> None:
    results: list[dict[str, Any]] = []
    for query, reason, *ranked in zip(
        found.queries, found.reasons, found.names, found.scores, found.rates, strict=True
    ):
        hits = zip(*ranked, strict=True)
        matches = [{"name": name, "score": float(score), "fmr": number(rate)} for name, score, rate in hits if name]
        results.append({"query": query, "matches": matches} | ({"reason": reason} if reason else {}))
    if as_json:
        print(json.dumps({"results": results}))
        return
    for result in results:
        print(*(as_text(result[key]) for key in ("query", "reason") if key in result), sep=": ")
        for match in result["matches"]:
            rate = "" if match["fmr"] is None else f"fmr {match['fmr']:<7.2g}  "
            print(f"{match['score']:9.4f}  {rate}{as_text(match['name'])}")
