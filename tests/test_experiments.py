from itertools import cycle

import pytest

from dface.evaluation.evaluate import PROTOCOLS
from dface.evaluation.grid import Grid
from dface.recipe import gather_settings
from experiments import report
from experiments.catalogue import EXPERIMENTS
from experiments.running import read


def test_the_results_page_is_what_the_result_files_give(monkeypatch, tmp_path):
    page = (report.DOCS / "results.md").read_text(encoding="utf-8")
    monkeypatch.setattr(report, "DOCS", tmp_path)
    assert page == report.render()


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_each_experiment_is_valid_and_any_result_has_todays_recipes(name):
    protocol, _, options = EXPERIMENTS[name]
    settings = {key: value for key, value in options.items() if key not in ("preset", "align", "label")}
    grid = Grid.expand(gather_settings(options.get("preset"), None, settings), PROTOCOLS[protocol].settings, None)
    results = read(name)
    assert len(results) % len(grid.recipes) == 0
    for recipe, result in zip(cycle(grid.recipes), results.to_dict("records"), strict=False):
        # `identify` takes its components from the size of the gallery.
        expected = recipe.model_dump(mode="json", exclude={"components"} if protocol == "identify" else None)
        assert {key: result[key] for key in expected} == expected
