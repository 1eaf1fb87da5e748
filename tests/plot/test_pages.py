import csv
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_auc_score

import dface
from dface.errors import StoreError
from dface.stores.store import Store
from dface.stores.writer import Writer
from tests.services.processes import require

MARKUP, FORMULA = "<img src=x onerror=alert(1)>.jpg", "=SUM(1+1)$\\frac$.png"


@pytest.fixture(scope="module")
def odd(folder, tmp_path_factory):
    """A run on a folder with two copies of one face under awkward names, and a broken file under another."""
    root = tmp_path_factory.mktemp("odd")
    images = shutil.copytree(folder, root / "images")
    for name in (MARKUP, FORMULA):
        shutil.copy(next(images.rglob("*_0001.png")), images / name)
    (images / f"broken {MARKUP}").touch()
    dface.run(images, root / "out", align="lfw", preset="lbp", flip=False, progress=False)
    return root


@pytest.fixture(scope="module")
def visit():
    """Opens a page in Chromium, where it must ask for nothing and complain of nothing. Gives its text."""
    require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(path):
            page, events = browser.new_page(), []
            for event in ("request", "console", "pageerror", "dialog"):
                page.on(event, lambda what: events.append(getattr(what, "url", what)))
            page.goto(path.as_uri())
            assert events == [path.as_uri()]
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert min(widths) > 0
            return page.inner_text("body")

        yield open_page
        browser.close()


def test_the_report_shows_names_as_text_and_the_gallerys_own_figures(odd, command, visit):
    assert command("report", odd / "out")[0] == 0
    text = visit(odd / "out/report.html")
    assert f"broken {MARKUP}\tunreadable\tthe file is empty" in text
    assert MARKUP in text.partition("The closest pairs")[2]
    faces = dface.open(odd / "out/descriptors.zarr")
    known = faces["subject"].values != ""
    vectors, subjects, pairs = (
        faces["descriptor"].values[known],
        faces["subject"].values[known],
        np.triu_indices(40, 1),
    )
    auc = roc_auc_score((subjects[:, None] == subjects)[pairs], (vectors @ vectors.T)[pairs])
    assert f"{auc:.4f}\nAUC" in text
    assert "too small to estimate" in text


def test_the_hits_page_shows_images_and_names_as_queries(odd, command, visit, tmp_path):
    queries = [odd / "images" / MARKUP, FORMULA, odd / f"images/broken {MARKUP}"]
    assert command("search", odd / "out/descriptors.zarr", *queries, "--html", tmp_path / "hits.html")[0] == 0
    text = visit(tmp_path / "hits.html")
    assert all(os.fspath(query) in text for query in queries)
    assert "the file is empty" in text
    assert (tmp_path / "hits.html").read_text().count('<img src="data:image/jpeg') == 22


def test_a_page_shows_the_least_supported_rate_as_a_bound(out, tmp_path):
    store = shutil.copytree(out, tmp_path / "out") / "descriptors.zarr"
    name = dface.open(store)["name"].values[0]
    scores = dface.search(store, name, top=3)["score"].values[0].tolist()
    Writer.reopen(Store.at(store)).note(calibration={"scores": [-1, scores[1]], "rates": [1, 0.01]})
    page = dface.plot.hits_page(dface.search(store, name, top=3), tmp_path / "hits.html")
    assert (page.html.count("FMR ≤ 1%"), page.html.count(">FMR ")) == (2, 3)


def test_names_stay_text_in_a_table_and_in_a_figure(odd, tmp_path):
    (tmp_path / "pairs.csv").write_text(f"a,b\n{FORMULA},{MARKUP}\n")
    dface.verify(odd / "out/descriptors.zarr", tmp_path / "pairs.csv", scores=tmp_path / "scores.csv")
    assert list(csv.reader((tmp_path / "scores.csv").read_text().splitlines()))[1][:2] == [f"'{FORMULA}", MARKUP]
    ax = dface.plot.faces(odd / "out/faces.zarr", [FORMULA])
    ax.figure.canvas.draw()
    assert ax.texts[0].get_text() == FORMULA


def test_a_page_overwrites_only_a_page_and_goes_when_a_face_is_removed(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    (copy / "mine.html").write_text("mine")
    with pytest.raises(StoreError, match="not a page of dface's"):
        dface.report(copy, html=copy / "mine.html")
    assert "&lt;h1&gt;" in dface.report(copy / "descriptors.zarr")._repr_html_()
    assert dface.remove(copy, subjects="person_001", progress=False)["deleted"] == [str(copy / "report.html")]
    assert [(page.name, page.read_text()) for page in copy.glob("*.html")] == [("mine.html", "mine")]
