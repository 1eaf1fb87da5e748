from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dface
from dface.pipeline import verify


@pytest.mark.parametrize("cached_numbers", [2**28, 100])
def test_scores_are_dot_products_and_metrics_are_scikit_learns(out, tmp_path, monkeypatch, cached_numbers):
    monkeypatch.setattr(verify, "_CACHED_NUMBERS", cached_numbers)
    faces = dface.open(out / "descriptors.zarr").load()
    a, b = np.array(list(combinations(range(20), 2))).T
    names, subjects, vectors = (faces[name].values for name in ("name", "subject", "descriptor"))
    pd.DataFrame({"a": names[a], "b": names[b], "same": subjects[a] == subjects[b]}).to_csv(
        tmp_path / "p.csv", index=False
    )
    result = dface.verify(out / "descriptors.zarr", tmp_path / "p.csv", scores=tmp_path / "s.csv")
    expected = (vectors @ vectors.T)[a, b]
    np.testing.assert_allclose(result["score"], expected, atol=1e-6)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "s.csv")["score"], expected, atol=1e-6)
    assert result.attrs["auc"] == pytest.approx(roc_auc_score(subjects[a] == subjects[b], expected))


def test_a_pair_with_a_failed_face_is_counted_and_left_out_of_the_metrics():
    scored = pd.DataFrame({"score": [0.9, np.nan, 0.1], "same": [True, True, False]})
    assert verify.summarise(scored) == {
        "pairs": 3,
        "unscored": 1,
        "auc": 1,
        "eer": 0,
        "accuracy": 1,
        "threshold": 0.5,
    }
