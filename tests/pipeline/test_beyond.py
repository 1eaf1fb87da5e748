"""The presets past the paper, 8-bit descriptors and groups, through the stores."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from sklearn.metrics.cluster import pair_confusion_matrix

import dface
from dface.datasets import make_faces, write_faces
from dface.errors import InputError, SettingError, StoreError
from dface.pipeline import refining, sweep
from dface.pipeline.workers import Workers
from dface.stores.store import Store
from tests.helpers import SMALL_BEST

RECIPE = SMALL_BEST | {"sample": 90}


def similarities(vectors):
    return np.asarray(vectors) @ np.asarray(vectors).T


@pytest.fixture(scope="module")
def crowd():
    return make_faces(20, 6)


@pytest.fixture(scope="module")
def run(crowd, tmp_path_factory):
    """A run of a small `best` on more faces than its sample, and on one broken file, which comes last."""
    root = tmp_path_factory.mktemp("beyond")
    write_faces(root / "images", crowd)
    (root / "images/zz.png").write_bytes(b"broken")
    dface.run(root / "images", root / "out", align="lfw", raw=True, progress=False, **RECIPE)
    return root


@pytest.fixture
def own(run, tmp_path):
    return shutil.copytree(run, tmp_path / "own")


def test_the_stores_open_in_xarray_with_an_axis_of_filters(run):
    model, found = (xr.open_zarr(run / f"out/{name}.zarr", consolidated=False) for name in ("model", "descriptors"))
    assert model["projection"].dims == ("block", "word", "filter", "component")
    assert dict(found["histogram"].sizes) == {"face": 121, "view": 4, "block": 12, "word": 16, "filter": 16}
    assert 90 < model.sizes["sample"] <= 120  # the neighbors count as fitted, for whoever is removed


def test_the_estimator_and_a_sweep_give_the_pipelines_scores(run, crowd, tmp_path):
    stored = similarities(dface.open(run / "out/descriptors.zarr")["descriptor"][:120])
    shuffled = np.random.default_rng(0).permutation(crowd.images)
    estimated = dface.FaceDescriptor(**RECIPE).fit(shuffled).transform(crowd.images)
    np.testing.assert_allclose(similarities(estimated), stored, atol=0.02)
    fold = sweep.Sweep(
        Store.at(run) / "out/faces.zarr", np.r_[:120], np.r_[:120], Store.at(tmp_path), Workers(1, False)
    )
    [described] = fold.describe([Store.at(run / "out/model.zarr").recipe])
    np.testing.assert_allclose(similarities(described.views[:, 0]), stored, atol=0.02)


def test_a_cluster_of_processes_self_trains_packs_and_groups_as_threads_do(run, tmp_path):
    def job(out):
        dface.run(run / "images", out, align="lfw", bits=8, progress=False, **RECIPE)
        return dface.group(out, progress=False)[["descriptor", "likely_person"]].load()

    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"):
        on_cluster = job(tmp_path / "cluster")
    xr.testing.assert_equal(on_cluster, job(tmp_path / "threads"))


def test_a_fit_resumes_while_it_seeks_neighbors(run, tmp_path, monkeypatch):
    nearest, calls = refining.nearest_in_sample, []

    def stop_once(*arguments):
        calls.append(len(arguments[1]))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return nearest(*arguments)

    monkeypatch.setattr(refining, "_TASK_FACES", 8)
    monkeypatch.setattr(refining, "nearest_in_sample", stop_once)
    options = RECIPE | {"workers": 1, "progress": False}
    with pytest.raises(KeyboardInterrupt):
        dface.fit(run / "out/faces.zarr", tmp_path / "model.zarr", **options)
    dface.fit(run / "out/faces.zarr", tmp_path / "model.zarr", **options)
    found = dface.encode(run / "out/faces.zarr", tmp_path / "model.zarr", tmp_path / "d.zarr", progress=False)
    expected = dface.open(run / "out/descriptors.zarr")
    np.testing.assert_allclose(similarities(found["descriptor"]), similarities(expected["descriptor"]), atol=0.02)
    assert len(calls) == 5
    assert not (tmp_path / "model.zarr.work").exists()


def test_a_fit_from_a_model_keeps_its_straightening(run, out, tmp_path):
    model = dface.fit(out / "faces.zarr", tmp_path / "m.zarr", from_model=run / "out/model.zarr", progress=False)
    xr.testing.assert_equal(model["straightening"], dface.open(run / "out/model.zarr")["straightening"])
    assert model.attrs["recipe"]["self_training"] == 3


def test_8_bits_are_read_as_floats_everywhere(own, command):
    faces, model, exact, small = (own / f"out/{name}.zarr" for name in ("faces", "model", "descriptors", "small"))
    assert command("encode", faces, model, small, "--bits", 8, "-q")[0] == 0
    assert json.loads((small / "descriptor/zarr.json").read_text())["data_type"] == "int8"
    expected = dface.open(exact)["descriptor"].values
    packed = xr.open_zarr(small, consolidated=False)["descriptor"].values
    np.testing.assert_allclose(packed, expected, atol=0.501 / 127)
    assert np.isnan(packed[120]).all()

    found = dface.search(small, expected[:9], top=121, progress=False)
    np.testing.assert_allclose(found["score"], -np.sort(-expected[:9] @ packed[:120].T), atol=1e-5)
    names = dface.open(small)["name"].values.tolist()
    dface.remove(own / "out", names=names[3], progress=False)
    left = dface.open(small).set_index(face="name")["descriptor"]
    np.testing.assert_array_equal(left.sel(face=names[4:]), packed[4:])
    with pytest.raises(StoreError, match=r"bits=8 \(not 32\)"):
        dface.encode(faces, model, small, progress=False)


@pytest.mark.parametrize("options", [{"bits": 16}, {"bits": 8, "components": "raw"}])
def test_impossible_bits_are_refused_before_any_work(options, folder, tmp_path):
    with pytest.raises(SettingError, match="bits"):
        dface.run(folder, tmp_path / "out", align="lfw", **options)
    assert not (tmp_path / "out").exists()


def test_groups_are_people_and_reach_the_table_and_the_report(own, command):
    status, printed, _ = command("group", own / "out", "--table", own / "groups.csv", "--json", "-q")
    found = xr.open_zarr(own / "out/descriptors.zarr", consolidated=False)
    table = pd.DataFrame(
        {name: found.coords[name].values.tolist() for name in ("name", "likely_person", "subject")}
    )
    assert (status, table["likely_person"].iloc[-1]) == (0, -1)
    pd.testing.assert_frame_equal(pd.read_csv(own / "groups.csv"), table[["name", "likely_person"]])
    groups = table[:120].groupby("likely_person")["subject"]
    (_, wrong), (_, right) = pair_confusion_matrix(table["subject"][:120], table["likely_person"][:120])
    assert right > 20 * wrong
    assert groups.size().is_monotonic_decreasing
    assert json.loads(printed)["grouped"] == groups.size()[groups.size() > 1].sum() > 60
    assert "Group 0: 6 faces" in dface.report(own / "out").html
    assert not (own / "out/descriptors.zarr.work").exists()


def test_groups_survive_a_removal_and_go_when_faces_are_added(own, folder):
    before = dface.group(own / "out", progress=False).set_index(face="name")["likely_person"].load()
    dface.remove(own / "out", names=str(before["face"].values[0]), progress=False)
    after = dface.open(own / "out/descriptors.zarr").set_index(face="name")["likely_person"]
    np.testing.assert_array_equal(after, before.sel(face=after["face"]))
    neighbors = dface.search(own / "out/descriptors.zarr", all=True, out=own / "n.zarr", progress=False)
    np.testing.assert_array_equal(neighbors["likely_person"], after)
    shutil.copy(next(folder.rglob("*.png")), own / "images/new.png")
    assert "likely_person" not in dface.run(
        own / "images", own / "out", align="lfw", raw=True, progress=False, **RECIPE
    )


def test_too_few_faces_are_not_grouped(run, tmp_path):
    source = shutil.copytree(next(path for path in (run / "images").iterdir() if path.is_dir()), tmp_path / "few")
    dface.run(source, tmp_path / "out", align="lfw", model=run / "out/model.zarr", progress=False)
    with pytest.raises(InputError, match="at least 10 different faces"):
        dface.group(tmp_path / "out")


def test_the_figures_draw_a_residual_model(run):
    model, faces = run / "out/model.zarr", dface.open(run / "out/faces.zarr")
    vectors, names = dface.open(run / "out/descriptors.zarr")["descriptor"].values, faces["name"].values.tolist()
    assert dface.plot.likeness(model, faces, *names[:2]).get_title() == f"score {vectors[0] @ vectors[1]:.2f}"
    assert "16 first words" in dface.plot.words(model).get_title()
