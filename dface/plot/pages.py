"""Self-contained HTML pages: the report of a run, and the hits of a search."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image

from dface.arrays import Pixels
from dface.method.calibration import false_match_rates, thresholds
from dface.plot import curves, galleries, models
from dface.plot.survey import Survey, survey
from dface.status import OK
from dface.stores.layouts import GROUP
from dface.stores.lookup import find_rows
from dface.stores.origins import find_descriptors, find_faces, find_model
from dface.stores.pages import check_page, write_page
from dface.stores.rows import read_column
from dface.stores.store import Location, Store

_PAIRS_SHOWN, _FAILURES_SHOWN, _FACES_SHOWN, _QUERIES_SHOWN, _HITS_SHOWN = 24, 200, 16, 100, 20
_GROUPS_SHOWN, _MEMBERS_SHOWN = 20, 8
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dface.plot"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {"count": "{:,}".format, "percent": lambda share: f"{float(f'{100 * share:.3g}'):g}%"}


@dataclass(frozen=True)
class Page:
    """A page that has been written. Jupyter shows it."""

    path: str
    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:720px;border:0"></iframe>'


def report(out: Location, *, html: Location | None = None, title: str = "dface report") -> Page:
    """Write one page on the folder that `run` wrote, or on a descriptors store: by default beside the stores."""
    descriptors = find_descriptors(out)
    page = descriptors.parent / "report.html" if html is None else Store.at(html)
    check_page(page)
    gallery, model, found = find_faces(descriptors), find_model(descriptors), survey(descriptors, _PAIRS_SHOWN)
    outcomes = pd.DataFrame({name: read_column(descriptors, name) for name in ("name", "status", "reason")})
    failed, attrs = outcomes[outcomes["status"] != OK], descriptors.attrs
    detects = attrs["alignment"]["align"] == "detect"
    return _write(
        page,
        "report.html",
        title=title,
        n_images=read_column(descriptors, "path").nunique() if detects else len(outcomes),
        n_faces=len(outcomes) - len(failed),
        n_failed=len(failed),
        reasons=failed["reason"].value_counts().head(10).to_dict(),
        failures=failed.head(_FAILURES_SHOWN).to_dict("records"),
        alignment=attrs["alignment"],
        recipe=model.attrs["recipe"],
        n_fitted=model.attrs["n_faces"],
        width=descriptors.array("descriptor").shape[1],
        survey=found,
        pairs=_pairs(found, outcomes["name"], gallery, attrs.get("calibration")),
        **_groups(descriptors, outcomes["name"], gallery),
        thresholds=thresholds(attrs.get("calibration")),
        pictures=_figures(found, gallery, model, descriptors),
    )


def hits_page(found: xr.Dataset, html: Location) -> Page:
    """Write a page of what `dface.search` has found for the first hundred queries."""
    shown, rows = found.isel(query=slice(_QUERIES_SHOWN), rank=slice(_HITS_SHOWN)), []
    columns = [shown[name].values for name in ("query", "reason", "name", "score", "fmr")]
    for tiles, query, reason, *ranked in zip(galleries.hit_pictures(shown), *columns, strict=True):
        hits = [hit for hit in zip(map(_face, tiles[1:]), *ranked, strict=True) if hit[1]]
        rows.append({"query": query, "reason": reason, "picture": _face(tiles[0]), "hits": hits})
    rates = thresholds(Store(found.attrs["descriptors"]).attrs.get("calibration"))
    return _write(
        Store.at(html),
        "hits.html",
        title="dface search",
        rows=rows,
        n_queries=found.sizes["query"],
        thresholds=rates,
    )


def _write(page: Store, template: str, **values: Any) -> Page:
    html = _TEMPLATES.get_template(template).render(values)
    write_page(page, html)
    return Page(page.path, html)


def _pairs(found: Survey, names: pd.Series[str], gallery: Store, calibration: Any) -> list[dict[str, Any]]:
    pairs = names.to_numpy()[found.closest[["a", "b"]].to_numpy()]
    pictures, scores = _pictures(gallery, pairs.ravel().tolist()), found.closest["score"].to_numpy()
    return [
        {"faces": [(pictures.get(name), name) for name in pair], "score": score, "fmr": rate}
        for pair, score, rate in zip(pairs, scores, false_match_rates(scores, calibration), strict=True)
    ]


def _groups(descriptors: Store, names: pd.Series[str], gallery: Store) -> dict[str, Any]:
    if GROUP not in descriptors.attrs["coordinates"].split():
        return {"groups": None}
    numbers = descriptors.read(GROUP)
    sizes = pd.Series(numbers[numbers >= 0]).value_counts().loc[lambda counts: counts > 1]
    shown = {
        number: names[numbers == number].head(_MEMBERS_SHOWN).tolist() for number in sizes.index[:_GROUPS_SHOWN]
    }
    pictures = _pictures(gallery, [name for members in shown.values() for name in members])
    groups = [
        {"number": number, "size": sizes[number], "faces": [(pictures.get(name), name) for name in members]}
        for number, members in shown.items()
    ]
    return {"groups": groups, "n_groups": len(sizes), "n_grouped": sizes.sum()}


def _pictures(gallery: Store, names: list[str]) -> dict[str, str | None]:
    rows = {name: row for name, row in find_rows(gallery, names).items() if row >= 0}
    return dict(zip(rows, map(_face, gallery.read_rows("pixels", np.array([*rows.values()], int))), strict=True))


def _figures(found: Survey, gallery: Store, model: Store, descriptors: Store) -> dict[str, str]:
    has_grid, has_filters = model.recipe.blocks == "grid", model.recipe.n_filters > 0
    sample = partial(
        galleries.faces, gallery.path, _FACES_SHOWN, grid=has_grid and model.recipe, captions=False, columns=8
    )
    wanted = {
        "faces": (found.n_compared > 0, sample, 10, 3.2),
        "filters": (has_filters, partial(models.filters, model.path), 5, 2.9),
        "words": (has_filters, partial(models.words, model.path), 5, 2.9),
        "scores": (len(found.scored) > 0, partial(curves.scores, found.scored), 5, 3.4),
        "roc": (bool(found.figures), partial(curves.roc, found.scored), 5, 3.4),
        "map": (found.n_compared >= 4, partial(galleries.gallery_map, descriptors.path, gallery.path), 10, 6),
    }
    return {name: _figure(draw, *size) for name, (is_wanted, draw, *size) in wanted.items() if is_wanted}


def _figure(draw: Callable[..., Any], width: float, height: float) -> str:
    figure, file = Figure((width, height), dpi=130, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="png", metadata={"Software": None})
    return _data_url("png", file)


def _face(canvas: Pixels) -> str | None:
    if not canvas.any():
        return None
    Image.fromarray(canvas).save(file := io.BytesIO(), "jpeg", quality=88)
    return _data_url("jpeg", file)


def _data_url(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
