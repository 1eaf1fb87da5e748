import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from distributed import LocalCluster

import dface
from tests.helpers import SMALL_OPTIONS, snapshot


def test_help_loads_neither_numba_nor_dask():
    command = [sys.executable, "-X", "importtime", "-m", "dface", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numba", "dask", "numpy"})


def test_the_stages_one_by_one_equal_run(command, folder, out, tmp_path):
    faces, model, descriptors = (tmp_path / name for name in ("f.zarr", "m.zarr", "d.zarr"))
    assert command("ingest", folder, faces, "--align", "lfw")[0] == 0
    assert command("fit", faces, model, *SMALL_OPTIONS)[0] == 0
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        status, printed, progress = command(
            "encode", faces, model, descriptors, "--json", "--scheduler", cluster.scheduler_address
        )
        assert cluster.workers[0].state.executed_count == 1
    assert (status, json.loads(printed)["ok"]) == (0, 40)
    assert "faces/s" in progress
    assert "left" in progress
    np.testing.assert_allclose(
        dface.open(descriptors)["descriptor"], dface.open(out / "descriptors.zarr")["descriptor"], atol=1e-5
    )
    assert json.loads(command("info", model, "--json")[1])["recipe"]["words"] == 48


def test_unlabelled_pairs_print_their_scores(command, out, tmp_path):
    faces = dface.open(out / "descriptors.zarr").load()
    (tmp_path / "pairs.csv").write_text("{},{}".format(*faces["name"].values[:2]))
    [pair] = json.loads(command("verify", out / "descriptors.zarr", tmp_path / "pairs.csv", "--json")[1])["scores"]
    assert pair["score"] == pytest.approx(faces["descriptor"].values[0] @ faces["descriptor"].values[1])


def test_the_demo_runs_the_papers_recipe_on_faces_that_it_calls_synthetic(command, tmp_path):
    status, printed, notes = command("demo", tmp_path / "demo", "--json")
    assert status == 0
    assert json.loads(printed)["auc"] > 0.98
    assert "synthetic" in notes
    assert "dface run FOLDER" in notes
    assert dface.info(tmp_path / "demo/model.zarr")["sizes"]["word"] == 4096


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("run empty new --align crop", 1, "holds no images"),
        ("run nowhere new --align crop", 1, "does not exist"),
        ("run few new --align lfw", 1, "at least 10 different faces, and there are 5"),
        ("run IMAGES new --align lfw --set wrods=3", 2, "did you mean 'words'"),
        ("run IMAGES new --align lfw --set workers=3", 2, "unknown setting"),
        ("run IMAGES new --align lfw --set words", 2, "KEY=VALUE"),
        ("run IMAGES new --align lfw --set words=1,2", 2, "only 'dface evaluate'"),
        ("run IMAGES new --align lfw --preset papre", 2, "did you mean 'paper'"),
        ("run IMAGES new --align lfw --recipe pairs.csv", 2, "is not TOML"),
        ("run IMAGES new --align lfw --workers 0", 2, "at least 1"),
        ("run IMAGES new --align eyes", 1, "left_eye_x"),
        ("run IMAGES few --align lfw", 1, "holds something else"),
        ("run IMAGES pairs.csv --align lfw", 1, "holds something else"),
        ("run IMAGES out --align lfw", 1, "words=48 (not 4096)"),
        ("run IMAGES new --align lfw --model out/model.zarr --seed 1", 2, "as it is"),
        ("ingest IMAGES out/faces.zarr --align crop", 1, "align=lfw (not crop)"),
        ("ingest IMAGES out/model.zarr --align lfw", 1, "is a model store"),
        ("ingest IMAGES few --align lfw", 1, "not a dface store"),
        ("fit out/faces.zarr new --set components=40", 1, "needs more than 40"),
        ("fit out/faces.zarr new --set words=40000", 1, "too few for 40,000 words"),
        ("fit out/model.zarr new", 1, "a faces store is needed"),
        ("encode out/faces.zarr out/faces.zarr new", 1, "a model store is needed"),
        ("encode out/faces.zarr out/model.zarr out/descriptors.zarr", 1, "raw=True (not False)"),
        ("verify out pairs.csv", 1, "did you mean"),
        ("verify out/descriptors.zarr pairs.csv", 1, "pairs.csv, line 2: 'nobody.png'"),
        ("verify out/descriptors.zarr pairs.csv --scores pairs.csv", 1, "choose another name"),
        ("evaluate lfw-view3 --images IMAGES --out new", 2, "unknown protocol"),
        ("evaluate lfw-view1 --images IMAGES --out new", 2, "--lists"),
        ("evaluate identify --images IMAGES --out new", 2, "--align"),
        ("evaluate identify --images IMAGES --out out --align lfw", 1, "holds something else"),
        ("info pairs.csv", 1, "not a dface store"),
        ("demo out", 1, "holds something else"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(
    command, folder, out, tmp_path, monkeypatch, call, status, message
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(out, "out")
    shutil.copytree(next(folder.iterdir()), "few")
    (tmp_path / "empty").mkdir()
    (tmp_path / "pairs.csv").write_text("a,b\nnobody.png,else.png\n")
    before = snapshot(tmp_path)
    quiet = [] if call.startswith(("info", "verify")) else ["--quiet"]
    result = command(*(folder if word == "IMAGES" else word for word in call.split()), *quiet)
    assert result[:2] == (status, "")
    [line] = [line for line in result[2].splitlines() if "synthetic:" not in line]
    assert message in line
    assert before.items() <= snapshot(tmp_path).items()


def test_a_run_that_was_refused_does_not_stand_in_the_way_of_the_mended_one(command, folder, tmp_path):
    images = shutil.copytree(next(folder.iterdir()), tmp_path / "images")
    assert command("run", images, tmp_path / "out", "--align=lfw", *SMALL_OPTIONS)[0] == 1
    shutil.copytree(folder, images / "more")
    assert command("run", images, tmp_path / "out", "--align=lfw", "--set=words=40000")[0] == 1
    assert command("run", images, tmp_path / "out", "--align=lfw", *SMALL_OPTIONS)[0] == 0
