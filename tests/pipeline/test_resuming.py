import shutil

import numpy as np
import pytest

import dface
from dface.errors import StoreError
from dface.stores.store import Store
from tests.helpers import SMALL, snapshot


@pytest.mark.parametrize(
    "variable",
    ["pixels", "regions", "patches", "codebook", "features", "tiles", "mixtures", "projection", "descriptor"],
)
def test_a_run_that_fails_in_any_step_resumes_to_the_same_result(folder, out, tmp_path, monkeypatch, variable):
    write, written, fail_at = Store.write, [], 1 if variable in ("tiles", "mixtures") else 3

    def fail_once(store, name, where, values):
        if name == variable:
            written.append((store, str(where)))
            if len(written) == fail_at:
                raise OSError("No space left on device")
        write(store, name, where, values)

    monkeypatch.setattr(Store, "write", fail_once)
    options = {"align": "lfw", "chunk_size": 8, "workers": 1, "progress": False, **SMALL}
    with pytest.raises(OSError, match="No space"):
        dface.run(folder, tmp_path, **options)
    with pytest.raises(StoreError, match=r"unfinished|does not exist"):
        dface.open(tmp_path / "descriptors.zarr")
    resumed = dface.run(folder, tmp_path, **options)
    np.testing.assert_allclose(resumed["descriptor"], dface.open(out / "descriptors.zarr")["descriptor"], atol=1e-5)
    # The one task that failed is done again. All the blocks' regions are one task's.
    assert len(written) - len(set(written)) == (fail_at if variable == "regions" else 1)


def test_running_again_writes_nothing(folder, out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "out")
    before = {path: path.stat().st_mtime_ns for path in snapshot(copy)}
    dface.run(folder, copy, align="lfw", raw=True, progress=False, **SMALL)
    assert {path: path.stat().st_mtime_ns for path in snapshot(copy)} == before


def test_a_model_that_has_lost_a_chunk_is_refused(out, tmp_path):
    model = shutil.copytree(out / "model.zarr", tmp_path / "model.zarr")
    shutil.rmtree(model / "projection/c/5")
    with pytest.raises(StoreError, match="lost some of its files"):
        dface.encode(out / "faces.zarr", model, tmp_path / "descriptors.zarr", progress=False)
