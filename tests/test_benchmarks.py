"""The peers do the same work as dface, and the page says what was measured. Nothing here is timed."""

import numpy as np
import pytest

import dface
from benchmarks import pipelines, table
from dface.images.decode import read_all
from dface.method.blocks import as_canvases
from tests.helpers import SMALL


def test_the_page_is_what_the_result_files_give():
    assert all(map(table.read, table.TABLED))
    assert table.PAGE.read_text(encoding="utf-8") == table.render()


@pytest.mark.parametrize("coding", ["hard", "soft", "fasa"])
def test_the_faiss_pipeline_gives_dfaces_descriptors(synthetic, coding, tmp_path):
    model, canvases = (
        dface.FaceDescriptor(coding=coding, **SMALL).fit(synthetic.images),
        as_canvases(synthetic.images),
    )
    pipelines.save(model.encoder_, tmp_path)
    np.testing.assert_allclose(pipelines.describe(tmp_path, canvases[:6]), model.transform(canvases[:6]), atol=0.01)


def test_scikit_images_patterns_are_dfaces_under_other_numbers(data):
    canvases = as_canvases(list(read_all(sorted(map(str, (data / "lfw-a").glob("Ab*/*.jpg"))))))
    encoder = dface.FaceDescriptor("lbp", components="raw").fit(canvases).encoder_
    ours, theirs = (
        np.sort(np.reshape(list(side.histograms(canvases)), (-1, 59)))
        for side in (encoder, pipelines.PatternPipeline(encoder.recipe))
    )
    assert np.abs(ours - theirs).sum() < 0.02 * ours.sum()
