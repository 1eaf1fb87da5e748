import json
import shutil

import pytest
from distributed import Client

import dface
from dface.errors import DfaceError
from dface.pipeline import cluster
from dface.pipeline.workers import Workers
from tests.helpers import SMALL, SMALL_OPTIONS, snapshot


def test_a_dry_run_writes_nothing_and_foresees_the_storage(command, folder, out, tmp_path):
    arguments = ["run", folder, tmp_path / "out", "--align=lfw", "--raw", "--dry-run", *SMALL_OPTIONS]
    status, printed, _ = command(*arguments, "--json")
    stages = json.loads(printed)["stages"]
    assert (status, list(tmp_path.iterdir())) == (0, [])
    assert all(stage["faces"] == 40 and stage["seconds"] > 0 for stage in stages.values())
    for stage, store in {"ingest": "faces", "fit": "model", "encode": "descriptors"}.items():
        assert 0.5 < sum(map(len, snapshot(out / f"{store}.zarr").values())) / stages[stage]["stored"] < 2
    assert "memory a worker" in command(*arguments)[1]


def test_a_dry_run_counts_only_what_is_missing(gallery):
    shutil.copy(next(gallery.images.rglob("*.png")), gallery.images / "added.png")
    assert gallery.run(dry_run=True)["faces"].values.tolist() == [1, 0, 1]


def test_a_run_that_cant_fit_is_refused_before_it_starts(folder, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    for owner, name, value, message in [
        (Workers, "memory_limit", 1e8, "ingest needs about 0.4 GB of memory, and a worker has 0.1 GB"),
        (shutil, "disk_usage", usage._replace(free=10**6), "its disk has 1 MB free"),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, lambda _, value=value: value)
            with pytest.raises(DfaceError, match=message):
                dface.run(folder, tmp_path / "out", align="lfw", **SMALL)
    assert list(tmp_path.iterdir()) == []


def test_workers_with_another_dface_or_no_sight_of_the_output_are_reported_at_the_start(folder, monkeypatch):
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        with pytest.raises(DfaceError, match="can't see memory://private"):
            dface.ingest(folder, "memory://private/faces.zarr", align="lfw")
        monkeypatch.setattr(cluster, "build", lambda: "0.0.1")
        with pytest.raises(DfaceError, match=r"has dface version .+, and the client has 0\.0\.1"):
            dface.ingest(folder, "memory://private/faces.zarr", align="lfw")
