import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score

import dface
from dface import plot
from dface.errors import InputError
from dface.kernels.filtering import step_weights, unit_responses
from dface.plot.models import _spread

A, B = "person_001/person_001_0001.png", "person_001/person_001_0002.png"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    same = np.arange(400) % 4 == 0
    return pd.DataFrame(
        {"score": rng.normal(same, 0.7), "same": same, "fold": 0, "rank": rng.integers(4, size=400)}
    )


def picture(ax):
    return np.ma.filled(ax.images[0].get_array(), np.nan)


def test_each_figure_makes_axes_or_draws_on_those_given(out, scored):
    faces, model, descriptors = (out / f"{kind}.zarr" for kind in ("faces", "model", "descriptors"))
    calls = {curve: [scored] for curve in (plot.roc, plot.det, plot.cmc, plot.dir, plot.scores)}
    calls |= {plot.faces: [faces], plot.filters: [model], plot.words: [dface.open(model)]}
    calls |= {plot.likeness: [model, faces, A, B], plot.gallery_map: [descriptors, faces]}
    calls |= {plot.hits: [dface.search(descriptors, [A, B], progress=False)]}
    for draw, arguments in calls.items():
        _, ax = pyplot.subplots()
        assert draw(*arguments, ax=ax) is ax
        new = draw(*arguments)
        new.figure.canvas.draw()
        assert new is not ax
        assert ax.has_data()
        assert new.has_data()
        pyplot.close("all")


def test_faces_are_shown_by_name_under_the_grid(out, synthetic):
    ax = plot.faces(out / "faces.zarr", [A])
    np.testing.assert_allclose(picture(ax)[:180] * 255, synthetic.images[5, 35:215, 53:198])
    assert (len(ax.patches), ax.patches[0].get_xy()) == (28, (31.5, 14.5))


def test_a_words_patch_has_that_word_as_its_feature(out):
    model = dface.open(out / "model.zarr").isel(block=3)
    patch = np.rint(picture(plot.words(out / "model.zarr", 3))[:11, :11] * 255).astype(np.uint8)
    word = model["codebook"].values[model["mean"].values.argmax()]
    feature = unit_responses(patch[None], step_weights(model["filters"].values))[0]
    assert feature @ word / np.linalg.norm(word) > 0.999


@pytest.mark.parametrize("settings", [{}, {"components": "raw"}, {"flip": False}])
def test_the_blocks_parts_add_up_to_the_score(synthetic, settings):
    estimator = dface.FaceDescriptor("lbp", **settings).fit(synthetic.images)
    pair = synthetic.images[:2, 35:215, 53:198]
    assert estimator.encoder_.score_by_block(pair).sum() == pytest.approx(
        np.dot(*estimator.transform(pair)), abs=1e-5
    )


def test_a_mirrored_block_counts_where_it_came_from(synthetic):
    encoder = dface.FaceDescriptor("lbp", components="raw").fit(synthetic.images).encoder_
    pair = np.zeros((2, 180, 145), np.uint8)
    pair[:, 15:33, 32:48] = synthetic.images[:2, 100:118, 90:106]
    heat, mirrored = (_spread(encoder.score_by_block(faces), encoder.recipe) for faces in (pair, pair[:, :, ::-1]))
    assert heat[20, 65] == pytest.approx(heat[20, 79])
    assert heat[20, 35] != pytest.approx(heat[20, 109])
    np.testing.assert_allclose(mirrored[:, ::-1], heat, atol=1e-6)


def test_curves_show_the_scores_figures(scored, tmp_path):
    scored.to_csv(tmp_path / "scores.csv")
    false, true = plot.roc(tmp_path / "scores.csv").lines[0].get_data()
    assert np.trapezoid(true, false) == pytest.approx(roc_auc_score(scored["same"], scored["score"]))
    first = (scored["rank"] == 1).sum() / (scored["rank"] > 0).sum()
    assert plot.cmc(scored).lines[0].get_ydata()[[0, -1]].tolist() == pytest.approx([first, 1])
    assert 0.9 * first < plot.dir(scored).lines[0].get_ydata()[-1] <= first


def test_what_cant_be_drawn_is_explained(out, scored):
    for call, message in [
        (lambda: plot.faces(out / "faces.zarr", ["nobody.png"]), "nobody.png"),
        (lambda: plot.filters(dface.open(out / "faces.zarr")), "needs a model store"),
        (lambda: plot.words(out / "model.zarr", 28), "from 0 to 27"),
        (lambda: plot.roc(scored[["score"]]), "column 'same'"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
