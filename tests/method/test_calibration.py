import numpy as np
import pytest

import dface
from dface.method.calibration import calibrate, false_match_rates, thresholds
from dface.method.wpca import to_unit


def planted(counts, width=200):
    """Vectors of people with so many faces each, and who they are."""
    rng, people = np.random.default_rng(0), np.repeat(np.arange(len(counts)), counts)
    noise = rng.standard_normal((len(people), width))
    return to_unit(rng.standard_normal((len(counts), width))[people] + noise).astype(np.float32), people


def real_rate(vectors, people, calibration, stated):
    return (false_match_rates((vectors @ vectors.T)[people[:, None] != people], calibration) <= stated).mean()


@pytest.mark.parametrize("counts", [[1] * 800, [20] * 40, [200] + [2] * 300], ids=["strangers", "a club", "a star"])
@pytest.mark.parametrize("stated", [0.01, 0.001])
def test_stated_rates_are_real_whoever_recurs(counts, stated):
    vectors, people = planted(counts)
    assert 0.6 < real_rate(vectors, people, calibrate(vectors), stated) / stated < 1.6


def test_a_gallery_gives_only_the_rates_that_it_can_support():
    vectors, _ = planted([1] * 300)
    assert calibrate(vectors[:100]) is None
    assert np.isnan(false_match_rates(np.array([0.9]), None)).all()
    calibration = calibrate(vectors)
    assert list(thresholds(calibration)) == [0.1, 0.01]
    np.testing.assert_array_equal(false_match_rates(np.array([-1, 1, np.nan]), calibration), [1, 0.005, np.nan])


def test_verify_and_search_state_real_rates_on_orl(data, tmp_path):
    faces = dface.run(data / "orl", tmp_path, align="crop", preset="lbp", progress=False)
    store, people = tmp_path / "descriptors.zarr", faces["subject"].values
    assert 0.5 < real_rate(faces["descriptor"].values, people, faces.attrs["calibration"], 0.01) / 0.01 < 2

    hits = dface.search(store, "s1/1.pgm", top=40, progress=False).isel(query=0)
    (tmp_path / "pairs.csv").write_text("".join(f"s1/1.pgm,{name}\n" for name in hits["name"].values))
    np.testing.assert_allclose(dface.verify(store, tmp_path / "pairs.csv")["fmr"], hits["fmr"], rtol=1e-3)
    assert hits["fmr"][0] < 0.01 < hits["fmr"][-1]
