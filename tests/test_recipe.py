import pytest

from dface.errors import InputError, SettingError
from dface.recipe import PRESETS, inherit, make_recipe, validate


def test_the_default_is_the_papers_recipe():
    expected = {
        "filters": "rica",
        "n_filters": 32,
        "words": 4096,
        "coding": "soft",
        "neighbors": 40,
        "beta": 0.2,
    }
    assert make_recipe().only(*expected) == expected
    assert make_recipe(filters="ica").only("n_filters", "neighbors") == {"n_filters": 16, "neighbors": 15}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_stored_recipe_reads_back_the_same(preset):
    assert validate(make_recipe(preset).model_dump(mode="json")) == make_recipe(preset)


def test_settings_override_a_file_which_overrides_a_preset(tmp_path):
    (tmp_path / "r.toml").write_text("\ufeffwords = 512\r\nbeta = 0.5\r\n", encoding="utf-8")
    recipe = make_recipe("paper-10k", tmp_path / "r.toml", beta="1", flip="false")
    assert (recipe.neighbors, recipe.words, recipe.beta, recipe.flip) == (60, 512, 1, False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"neighbours": 3}, "did you mean 'neighbors'"),
        ({"words": "many"}, "words=many"),
        ({"words": 10**9}, "words=1000000000"),
        ({"words": 8, "neighbors": 9}, "more than words=8"),
        ({"beta": "nan"}, "beta=nan"),
        ({"components": 0}, "whole number above 0"),
        ({"filters": "gabor"}, "filters=gabor"),
        ({"n_filters": 8}, "at least dimensions=16"),
        ({"patch_size": 10}, "odd"),
        ({"filters": "lbp", "coding": "soft"}, "coding=hard"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(SettingError, match=message):
        make_recipe(**settings)


def test_only_the_default_number_of_components_is_capped():
    assert [make_recipe().n_components(n) for n in (12, 60, 400, 20_000)] == [4, 10, 40, 900]
    assert make_recipe(components=399).n_components(400) == 399
    with pytest.raises(InputError, match="needs more than 400"):
        make_recipe(components=400).require_faces(400)


def test_a_base_lends_its_vocabulary_and_coding_but_not_its_components():
    base = make_recipe(words=64, neighbors=3, components=3000)
    assert inherit(base, {"beta": 1}) == make_recipe(words=64, neighbors=3, beta=1)
    with pytest.raises(SettingError, match="words=64"):
        inherit(base, {"words": 65})
