import json
import subprocess
import sys

import numpy as np
import pytest

import dface
from tests.helpers import snapshot


@pytest.fixture(scope="module")
def faces(out):
    return dface.open(out / "descriptors.zarr").load()


def test_json_and_text_list_each_querys_matches(command, out, folder, faces, tmp_path):
    names, vectors = faces["name"].values, faces["descriptor"].values
    (tmp_path / "empty.jpg").touch()
    queries = [str(folder / names[0]), names[0].upper(), str(tmp_path / "empty.jpg")]
    status, printed, _ = command("search", out / "descriptors.zarr", *queries, "--top=3", "--json")
    best = [
        {"name": names[row], "score": pytest.approx(vectors[row] @ vectors[0], abs=1e-4), "fmr": None}
        for row in np.argsort(-vectors @ vectors[0])
    ]
    assert status == 0
    assert json.loads(printed)["results"] == [
        {"query": queries[0], "matches": best[:3]},
        {"query": queries[1], "matches": best[1:4]},
        {"query": queries[2], "matches": [], "reason": "the file is empty"},
    ]
    _, printed, progress = command("search", out / "descriptors.zarr", *queries[1:], "--top=1", "--quiet")
    query, match, failure = printed.splitlines()
    assert (query, failure, progress) == (queries[1], f"{queries[2]}: the file is empty", "")
    assert {"name": match.split()[1], "score": float(match.split()[0]), "fmr": None} == best[1]


def test_all_writes_a_store(command, out, tmp_path):
    status, printed, _ = command("search", out / "descriptors.zarr", "--all", "--out", tmp_path, "--json")
    assert (status, json.loads(printed)["kind"]) == (0, "neighbors")
    assert dface.open(tmp_path).sizes == {"face": 40, "rank": 10}


def test_a_search_by_name_loads_nothing_that_only_images_or_datasets_need(out, faces):
    arguments = ["search", out / "descriptors.zarr", faces["name"].values[0]]
    command = [sys.executable, "-X", "importtime", "-m", "dface", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "zarr" in imported
    assert imported.isdisjoint({"numba", "cv2", "PIL", "scipy", "pandas", "xarray", "distributed"})


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        ("descriptors.zarr", 2, "at least one query"),
        ("descriptors.zarr --all", 2, "go together"),
        ("descriptors.zarr IMAGE --out new", 2, "go together"),
        ("descriptors.zarr IMAGE --all --out new", 2, "place of queries"),
        ("descriptors.zarr IMAGE --top 0", 2, "at least 1"),
        ("descriptors.zarr IMAGE --align eyes", 1, "no eye positions"),
        ("descriptors.zarr IMAGE --model faces.zarr", 1, "a model store is needed"),
        ("descriptors.zarr nobody.jpg", 1, "neither a file nor a face"),
        ("descriptors.zarr --all --out descriptors.zarr", 1, "a neighbors store is needed"),
        ("faces.zarr IMAGE", 1, "a descriptors store is needed"),
    ],
)
def test_bad_input_gets_one_message(command, out, folder, monkeypatch, call, status, message):
    monkeypatch.chdir(out)
    before, image = snapshot(out), next(folder.rglob("*.png"))
    result = command("search", *(image if word == "IMAGE" else word for word in call.split()), "--quiet")
    assert result[:2] == (status, "")
    [line] = result[2].splitlines()
    assert message in line
    assert snapshot(out) == before
