import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import dface
from dface.errors import DfaceError, InputError, StoreError
from dface.pipeline import loaded, neighbors, scan
from dface.pipeline.search import search
from dface.recipe import CANVAS_CORNER, CANVAS_EYES
from dface.stores.lock import locked
from dface.stores.lookup import find_rows
from dface.stores.store import Store
from dface.stores.writer import Writer
from dface.tables.names import NameIndex
from tests.helpers import SMALL, snapshot

FAILED = [3, 16, 17, 18, 19, 49]
VECTORS = np.random.default_rng(0).integers(-2, 3, (50, 4)).astype(np.float32)
VECTORS[FAILED] = np.nan
NAMES = np.array([f"Person{row // 5}/{row}.jpg" for row in range(50)], object)


def make_gallery(path, chunk_size=4, compress=False, **columns):
    writer = Writer(Store.at(path), "descriptors", {}, {})
    writer.begin()
    reasons = np.where(np.isnan(VECTORS[:, 0]), "the file is empty", "").astype(object)
    for name, values in {"descriptor": VECTORS, "reason": reasons}.items():
        writer.declare(name, values.shape, [chunk_size], compress)
        writer.store.write(name, ..., values)
    writer.put_coordinates("face", {"name": NAMES, **columns})
    writer.seal(fingerprint="made up")
    return path


def best_others(top):
    products = VECTORS @ VECTORS.T
    np.fill_diagonal(products, np.nan)
    rows = np.argsort(-products, kind="stable")[:, :top]
    scores = np.take_along_axis(products, rows, 1)
    return scores, np.where(np.isnan(scores), -1, rows)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    return make_gallery(tmp_path_factory.mktemp("gallery"), score=np.arange(50.0))


@pytest.fixture
def small_tasks(monkeypatch):
    monkeypatch.setattr(scan, "_BATCH_QUERIES", 24)
    monkeypatch.setattr(scan, "_ZARR_NUMBERS", 32)
    monkeypatch.setattr(scan, "_SPAN_NUMBERS", 64)
    monkeypatch.setattr(loaded, "_SKETCH_NUMBERS", 32)
    monkeypatch.setattr(neighbors, "_STRIPE_NUMBERS", 64)


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize(
    ("place", "chunk_size", "compress", "is_plain"),
    [("{}", 7, False, True), ("{}", 50, False, True), ("{}", 7, True, False), ("memory://{}", 9, False, False)],
)
def test_names_match_the_best_other_faces_however_those_are_stored(tmp_path, place, chunk_size, compress, is_plain):
    path = make_gallery(place.format(tmp_path), chunk_size, compress)
    assert bool(scan.Gallery.of(Store.at(path)).files) == is_plain
    found, (scores, rows) = search(path, NAMES, top=6, progress=False), best_others(6)
    assert found["score"].dims == ("query", "rank")
    np.testing.assert_array_equal(found["query"], NAMES)
    np.testing.assert_array_equal(found["score"], scores)
    np.testing.assert_array_equal(found["row"], rows)
    np.testing.assert_array_equal(found["name"], np.where(rows < 0, "", NAMES[rows]))
    assert np.flatnonzero(found["reason"] == "the file is empty").tolist() == FAILED


@pytest.mark.usefixtures("small_tasks")
def test_a_cluster_finds_the_same(gallery, tmp_path):
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, **options) as client:
        found = search(gallery, NAMES[:8], top=3, progress=False)
        assert client.cluster.workers[0].state.executed_count == 4
        held = dface.load_gallery(gallery, progress=False)
        xr.testing.assert_identical(search(held, NAMES[:8], top=3, progress=False), found)
        assert client.cluster.workers[0].state.executed_count == 4  # what is in this memory is searched here
        written = search(held, all=True, out=tmp_path / "n.zarr", top=3, progress=False)
    np.testing.assert_array_equal(found["row"], best_others(3)[1][:8])
    np.testing.assert_array_equal(written["neighbor"], best_others(3)[1])


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("workers", [1, 2, 3, 20])
@pytest.mark.parametrize("queries", [NAMES, "person1/7", VECTORS[2:5]])
def test_a_loaded_gallery_finds_what_its_store_does(gallery, queries, workers):
    held = dface.load_gallery(gallery, progress=False)
    expected = search(gallery, queries, top=12, progress=False)
    xr.testing.assert_identical(search(held, queries, top=12, workers=workers, progress=False), expected)


def test_a_loaded_gallery_takes_images_and_never_gives_a_face_that_was_removed(out, folder, tmp_path):
    copy, image = shutil.copytree(out, tmp_path / "out"), next(folder.rglob("*.png"))
    held, name = dface.load_gallery(copy / "descriptors.zarr"), image.relative_to(folder).as_posix()
    assert search(held, image)["name"][0, 0] == name
    dface.remove(copy, names=name)
    with pytest.raises(StoreError, match="changed since it was loaded"):
        search(held, image)
    assert name not in search(dface.load_gallery(held), image)["name"].values
    dface.remove(copy, subjects=[person.name for person in folder.iterdir()])
    assert search(dface.load_gallery(held), image).sizes["rank"] == 0


def test_a_gallery_beyond_the_free_memory_is_not_loaded(gallery, monkeypatch):
    little = loaded.psutil.virtual_memory()._replace(available=999)
    monkeypatch.setattr(loaded.psutil, "virtual_memory", lambda: little)
    with pytest.raises(DfaceError, match="search it by its path"):
        dface.load_gallery(gallery)


@pytest.mark.parametrize("n_faces", [1, 40])
def test_a_loaded_model_gives_the_stored_descriptors(out, n_faces):
    model, canvases = dface.load_model(out / "model.zarr"), dface.open(out / "faces.zarr")["pixels"][:n_faces]
    stored = dface.open(out / "descriptors.zarr")["descriptor"][:n_faces]
    np.testing.assert_allclose(model.transform(canvases), stored, atol=1e-5)


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"short")])
def test_a_damaged_model_describes_no_query(out, folder, tmp_path, damage):
    copy = shutil.copytree(out, tmp_path / "out")
    damage(copy / "model.zarr/projection/c/3/0/0")
    with pytest.raises(StoreError, match=r"lost some of its files|is cut short"):
        search(copy / "descriptors.zarr", next(folder.rglob("*.png")))


def test_a_second_search_by_image_compiles_nothing_and_imports_only_what_it_uses(out, folder):
    script = (
        "import atexit, sys, numba.core.event, dface.cli;"
        "numba.core.event.register('numba:compile', compiles := numba.core.event.RecordingListener());"
        "atexit.register(lambda: print(len(compiles.buffer), *sys.modules)); dface.cli.main()"
    )
    call = [sys.executable, "-c", script, "search", out / "descriptors.zarr", next(folder.rglob("*.png"))]
    compiled, *modules = [subprocess.check_output(call, text=True) for _ in range(2)][1].splitlines()[-1].split()
    assert compiled == "0"
    assert "dface.method.encoder" in modules
    assert not {"dask", "distributed", "xarray", "sklearn", "matplotlib", "pooch", "scipy.optimize"} & set(modules)


def test_a_top_beyond_the_gallery_gives_what_there_is(gallery):
    assert search(gallery, VECTORS[0], top=10**12, progress=False).sizes == {"query": 1, "rank": 44}
    assert search(gallery, "person0/0", top=10**12, progress=False).sizes == {"query": 1, "rank": 43}


@pytest.mark.parametrize("convert", [np.float64, np.ndarray.tolist, list, xr.DataArray])
def test_descriptors_as_queries_match_every_face(gallery, convert):
    found = search(gallery, convert(VECTORS[2:5]), top=1, progress=False)
    np.testing.assert_array_equal(found["row"][::2, 0], np.nanargmax(VECTORS[2:5:2] @ VECTORS.T, axis=1))
    assert found["reason"].values.tolist() == ["", "the descriptor is not finite", ""]


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (np.ones((2, 5)), r"\(query, 4\), not \(2, 5\)"),
        ([NAMES[0], VECTORS[0]], "all names and paths, or all descriptors"),
        (NAMES[3], "3.jpg: the file is empty"),
        (NAMES[FAILED], "none of the 6 queries"),
        (["a", NAMES[0], "b"], "'a' is neither a file nor a face of .*, nor are 1 more"),
    ],
)
def test_bad_queries_are_refused(gallery, queries, message):
    with pytest.raises(InputError, match=message):
        search(gallery, queries, progress=False)


@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_bytes(b"short")])
def test_a_lost_chunk_is_not_taken_for_faces_that_match_nothing(tmp_path, damage):
    damage(make_gallery(tmp_path) / "descriptor/c/2/0")
    with pytest.raises(StoreError, match=r"is (missing|cut short)"):
        search(tmp_path, VECTORS[0], progress=False)


def test_names_are_found_chunk_by_chunk_as_by_an_index_of_all(tmp_path, monkeypatch):
    names = [
        "Ann/Ann_0001.png",
        "Ann/x.y.jpg",
        "Bo/1.jpg",
        "Bo/Cy_0001.jpg",
        "Bo/june/7.png",
        "Di/José.jpg",
        "Di/1.jpg",
    ]
    monkeypatch.setattr("dface.stores.writer.COLUMN_CHUNK", 3)
    writer = Writer(Store.at(tmp_path), "descriptors", {}, {})
    writer.begin()
    writer.put_coordinates("face", {"name": np.array(names, object)})
    wanted = [
        *names,
        "Ann/Ann_0001.jpg",
        "X.Y",
        r".\bo\1.JPG",
        " 7 ",
        "Jose\u0301",
        "Cy/Cy_0001.jpg",
        "Ann/1.jpg",
        "",
    ]
    for some in (wanted, *([name] for name in wanted)):
        assert list(find_rows(writer.store, some).values()) == NameIndex(names).rows(some).tolist()
    with pytest.raises(InputError, match="fits 2 faces"):
        find_rows(writer.store, ["1.jpg"])


def test_images_folders_and_names_mix_in_the_order_given(out, folder, tmp_path):
    faces = dface.open(out / "descriptors.zarr").load()
    names, vectors = faces["name"].values, faces["descriptor"].values
    person = shutil.copytree((folder / names[5]).parent, tmp_path / "person")
    (person / "zero.png").touch()
    found = search(out / "descriptors.zarr", [folder / names[20], names[0], person], top=40, progress=False)
    in_folder = [name.rpartition("/")[2] for name in names[5:10]]
    assert found["query"].values.tolist() == [str(folder / names[20]), names[0], *in_folder, "zero.png"]
    expected = vectors[[20, 0, 5, 6, 7, 8, 9]] @ vectors.T
    expected[1, 0] = np.nan
    np.testing.assert_allclose(found["score"][:-1], -np.sort(-expected), atol=1e-4)
    assert (found["reason"][-1], found["row"][-1].max()) == ("the file is empty", -1)


def test_a_file_wins_over_a_name(out, folder, monkeypatch):
    name = dface.open(out / "descriptors.zarr")["name"].values[7]
    assert name not in search(out / "descriptors.zarr", name, progress=False)["name"].values
    monkeypatch.chdir(folder)
    assert search(out / "descriptors.zarr", name, progress=False)["name"][0, 0] == name


def test_a_manifest_gives_the_eyes_and_landmarks_that_an_image_lacks(folder, tmp_path):
    files, manifest = sorted(folder.rglob("*.png"))[:12], tmp_path / "faces.csv"
    left, right = np.add(CANVAS_EYES, CANVAS_CORNER[::-1]) + 2
    points = {"left_eye": left, "right_eye": right, "nose": (120, 135)}
    columns = {f"{mark}_{axis}": point[index] for mark, point in points.items() for index, axis in enumerate("xy")}
    pd.DataFrame({"path": files, **columns}).to_csv(manifest, index=False)
    faces = dface.run(
        manifest, tmp_path / "out", align="eyes", blocks="landmarks", flip=False, progress=False, **SMALL
    )
    store, vectors = tmp_path / "out/descriptors.zarr", faces["descriptor"].values
    found = search(store, manifest, top=12, progress=False)
    np.testing.assert_allclose(found["score"], -np.sort(-vectors @ vectors.T), atol=1e-4)
    with pytest.raises(InputError, match="no eye positions"):
        search(store, files[0])
    with pytest.raises(InputError, match="gives no left_eye"):
        search(store, files[0], align="lfw")


def test_the_model_is_the_one_given_or_beside_the_store_or_where_it_was(out, folder, tmp_path):
    store, image = shutil.copytree(out / "descriptors.zarr", tmp_path / "d.zarr"), next(folder.rglob("*.png"))

    def best(**options):
        return search(store, image, progress=False, **options)["name"][0, 0]

    assert best() == (name := image.relative_to(folder).as_posix())
    metadata = store / "zarr.json"
    metadata.write_text(metadata.read_text().replace(str(out), "/nowhere"))
    with pytest.raises(StoreError, match="is gone"):
        best()
    assert best(model=out / "model.zarr") == name
    metadata = shutil.copytree(out / "model.zarr", tmp_path / "model.zarr") / "zarr.json"
    assert best() == name
    metadata.write_text(metadata.read_text().replace(dface.info(out / "model.zarr")["fingerprint"], "another"))
    with pytest.raises(StoreError, match="is not the model store that made"):
        best()


def test_all_writes_each_faces_neighbors_beside_the_gallerys_coordinates(gallery, tmp_path):
    written, (scores, rows) = search(gallery, all=True, out=tmp_path, top=99, progress=False), best_others(49)
    np.testing.assert_array_equal(written["neighbor"], rows)
    np.testing.assert_array_equal(written["score"], scores)
    np.testing.assert_array_equal(written.coords["name"], NAMES)
    np.testing.assert_array_equal(written.coords["manifest_score"], np.arange(50))
    before = snapshot(tmp_path)
    search(gallery, all=True, out=tmp_path, top=99, progress=False)
    with pytest.raises(StoreError, match=r"top=49 \(not 5\)"):
        search(gallery, all=True, out=tmp_path, top=5)
    with locked(Store.at(tmp_path)), pytest.raises(StoreError, match="another run"):
        search(gallery, all=True, out=tmp_path, top=99)
    assert snapshot(tmp_path) == before


@pytest.mark.usefixtures("small_tasks")
@pytest.mark.parametrize("fail_at", [2, 5, 12])
def test_all_resumes_after_a_task_that_wrote_half_of_its_result(gallery, tmp_path, monkeypatch, fail_at):
    write, written = Store.write, []

    def fail_once(store, name, where, values):
        if name == "neighbor":
            written.append(where)
            if len(written) == fail_at:
                raise OSError("No space left on device")
        write(store, name, where, values)

    monkeypatch.setattr(Store, "write", fail_once)
    options = {"all": True, "out": tmp_path, "top": 5, "workers": 1, "progress": False}
    with pytest.raises(OSError, match="No space"):
        search(gallery, **options)
    with pytest.raises(StoreError, match="unfinished"):
        dface.open(tmp_path)
    resumed = search(gallery, **options)
    np.testing.assert_array_equal((resumed["score"], resumed["neighbor"]), best_others(5))
    assert len(written) == 4 * 3 + 1  # passes of batches, and the one that failed
    assert not (tmp_path / ".spare").exists()
