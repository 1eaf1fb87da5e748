import platform
import resource
import shutil

import numpy as np
import pytest
import xarray as xr
from distributed import Client
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

import dface
from dface.pipeline import sample
from dface.pipeline.workers import Workers
from tests.helpers import SMALL, block_histogram, mirrored


def run(source, out, **options):
    return dface.run(source, out, align="lfw", progress=False, **SMALL | options)


def descriptors(out):
    return dface.open(out / "descriptors.zarr")["descriptor"].values


def test_stores_open_in_plain_xarray(out):
    faces, model, encoded = (
        xr.open_zarr(out / f"{name}.zarr", consolidated=False) for name in ("faces", "model", "descriptors")
    )
    assert (faces["pixels"].dims, faces["pixels"].dtype) == (("face", "row", "column"), np.uint8)
    assert dict(model["filters"].sizes) == {"block": 28, "filter": 16, "row": 11, "column": 11}
    assert dict(model["codebook"].sizes) == {"block": 28, "word": 48, "filter": 16}
    assert dict(encoded["histogram"].sizes) == {"face": 40, "view": 2, "block": 28, "word": 48}
    assert (encoded["descriptor"].dims, encoded["descriptor"].dtype) == (("face", "component"), np.float32)
    assert set(encoded.coords) == {"name", "subject"}
    assert encoded["name"].values[0] == f"{encoded['subject'].values[0]}/{encoded['subject'].values[0]}_0001.png"
    assert encoded.attrs["recipe"]["words"] == 48
    assert sorted(path.name for path in out.iterdir()) == ["descriptors.zarr", "faces.zarr", "model.zarr"]


@pytest.mark.parametrize("coding", ["hard", "soft", "fasa"])
def test_stored_histograms_match_the_reference_in_every_block_and_view(out, synthetic, tmp_path, coding):
    model = dface.fit(
        out / "faces.zarr", tmp_path / "m", from_model=out / "model.zarr", coding=coding, progress=False
    )
    stored = dface.encode(out / "faces.zarr", tmp_path / "m", tmp_path / "d", raw=True, progress=False)
    vocabularies = list(zip(model["filters"].values, model["codebook"].values, strict=True))
    expected = [
        [block_histogram(view, block, *vocabulary, coding, 5, 0.2) for block, vocabulary in enumerate(vocabularies)]
        for view in (synthetic.images[7], mirrored(synthetic.images[7]))
    ]
    assert np.abs(stored["histogram"][7].values - expected).sum() < 1e-4 * np.sum(expected)
    xr.testing.assert_equal(model["codebook"], dface.open(out / "model.zarr")["codebook"])


def test_a_dot_product_is_the_mean_cosine_of_four_whitened_views(out):
    histograms = dface.open(out / "descriptors.zarr")["histogram"].values.reshape(40, 2, -1).astype(float)
    roots = np.sqrt(histograms / histograms.sum(axis=2, keepdims=True))
    whitened = PCA(10, whiten=True, svd_solver="full").fit(roots[:, 0]).transform(roots.reshape(80, -1))
    units = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
    expected = (units @ units.T).reshape(40, 2, 40, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(descriptors(out) @ descriptors(out).T, expected, atol=1e-3)


@pytest.mark.parametrize(("chunk_size", "workers"), [(1, 3), (7, 1)])
def test_chunks_and_workers_change_nothing(folder, out, tmp_path, chunk_size, workers):
    run(folder, tmp_path, chunk_size=chunk_size, workers=workers)
    np.testing.assert_allclose(descriptors(tmp_path), descriptors(out), atol=1e-5)


def test_a_cluster_of_processes_changes_nothing(folder, out, tmp_path):
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        run(folder, tmp_path, chunk_size=9)
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    np.testing.assert_allclose(descriptors(tmp_path), descriptors(out), atol=1e-5)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thresholds are glibc's")
def test_a_worker_that_has_run_a_task_reuses_its_memory():
    def page_faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(200):
            np.ones(2**18)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        as_dask_sets_it = client.submit(page_faults, pure=False).result()
        Workers(progress=False).call_all([list])
        assert client.submit(page_faults, pure=False).result() < as_dask_sets_it / 10


def test_tiles_of_the_gram_matrix_change_nothing(folder, out, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_MAX_TILE", 15)
    run(folder, tmp_path)
    np.testing.assert_allclose(descriptors(tmp_path), descriptors(out), atol=2e-3)


def test_names_folders_order_and_copies_do_not_reach_the_fit(folder, out, tmp_path):
    files, order = sorted(folder.rglob("*.png")), np.random.default_rng(0).permutation(40)
    (tmp_path / "flat").mkdir()
    for place, original in enumerate([*order, 0, 1]):
        shutil.copy(files[original], tmp_path / "flat" / f"{place:02}.png")
    run(tmp_path / "flat", tmp_path / "out")
    np.testing.assert_allclose(descriptors(tmp_path / "out")[:40], descriptors(out)[order], atol=1e-5)


def test_a_larger_gallery_is_fitted_on_a_seeded_sample(out, tmp_path):
    fits = [
        dface.fit(
            out / "faces.zarr",
            tmp_path / str(place),
            from_model=out / "model.zarr",
            sample=20,
            seed=seed,
            progress=False,
        )
        for place, seed in enumerate([1, 1, 2])
    ]
    assert fits[0].attrs["n_faces"] == 20
    assert [fits[0]["mean"].equals(other["mean"]) for other in fits[1:]] == [True, False]


@pytest.mark.parametrize(
    "settings",
    [
        SMALL,
        SMALL | {"projection": "blocks", "flip": False, "border": "inside", "lighting": "tan-triggs"},
        {"preset": "lbp", "components": "raw"},
        {"preset": "highdimlbp"},
    ],
)
def test_the_estimator_gives_the_pipelines_descriptors(folder, synthetic, tmp_path, settings):
    stored = dface.run(folder, tmp_path, align="lfw", progress=False, **settings)["descriptor"]
    np.testing.assert_allclose(dface.FaceDescriptor(**settings).fit_transform(synthetic.images), stored, atol=1e-4)


def test_a_failed_image_is_a_row_of_nan_with_a_reason(folder, out, tmp_path):
    images = shutil.copytree(folder, tmp_path / "images")
    (images / "a.jpg").write_bytes(b"")
    (images / "b.png").write_bytes(next(folder.rglob("*.png")).read_bytes()[:3000])
    (images / "notes.txt").write_text("not an image")
    encoded = dface.run(
        images,
        tmp_path / "out",
        align="lfw",
        model=out / "model.zarr",
        raw=True,
        chunk_size=2,
        progress=False,
    )
    assert encoded["status"].values.tolist() == ["unreadable"] * 2 + ["ok"] * 40
    assert all(encoded["reason"].values[:2])
    assert encoded["descriptor"][:2].isnull().all()
    assert encoded["histogram"][:2].isnull().all()
    np.testing.assert_allclose(encoded["descriptor"][2:], descriptors(out), atol=1e-5)
    assert dface.info(tmp_path / "out/descriptors.zarr")["failed"] == 2


def test_a_manifests_columns_and_landmarks_follow_its_faces(folder, tmp_path):
    rows = [
        f"{file},102.5,113.5,149,112.7,{120 + place % 9},140,={place}"
        for place, file in enumerate(sorted(folder.rglob("*.png")))
    ]
    header = "path,left_eye_x,left_eye_y,right_eye_x,right_eye_y,nose_x,nose_y,Age Group"
    (tmp_path / "faces.csv").write_text("\n".join([header, *rows]))
    encoded = dface.run(tmp_path / "faces.csv", tmp_path / "out", align="eyes", preset="highdimlbp", progress=False)
    assert encoded.coords["age_group"].values[3] == "=3"
    assert encoded.attrs["recipe"]["landmarks"] == ["left_eye", "nose", "right_eye"]
    assert dface.open(tmp_path / "out/model.zarr").sizes["block"] == 15
    np.testing.assert_allclose(dface.open(tmp_path / "out/faces.zarr")["landmarks"][2, 2], [69, 105], atol=1e-3)


def test_work_is_kept_on_request(out, tmp_path):
    dface.fit(out / "faces.zarr", tmp_path / "model.zarr", keep_work=True, progress=False, **SMALL)
    patches = dface.open(tmp_path / "model.zarr.work/patches.zarr")["patches"]
    assert dict(patches.sizes) == {"block": 28, "sample": 1500, "row": 11, "column": 11}


def test_stores_may_be_urls(folder, out):
    np.testing.assert_allclose(run(folder, "memory://gallery")["descriptor"], descriptors(out), atol=1e-5)


def test_a_folders_name_is_never_taken_for_part_of_a_url(folder, out, tmp_path):
    place = tmp_path / "run #2?"
    np.testing.assert_allclose(run(folder, place / "out")["descriptor"], descriptors(out), atol=1e-5)
    embeddings = dface.open(place / "out/descriptors.zarr")["descriptor"]
    dface.evaluate("identify", out=place / "evaluated", descriptor=embeddings)
    assert (place / "evaluated/result.zarr/zarr.json").exists()
    assert list(tmp_path.iterdir()) == [place]


def test_orl_with_the_defaults(data, tmp_path):
    encoded = dface.run(data / "orl", tmp_path, align="crop", progress=False)
    vectors, subjects = encoded["descriptor"].values, encoded["subject"].values
    scores, same, upper = vectors @ vectors.T, subjects[:, None] == subjects, np.triu_indices(400, 1)
    assert roc_auc_score(same[upper], scores[upper]) >= 0.985
    np.fill_diagonal(scores, -np.inf)
    assert same[np.arange(400), scores.argmax(axis=1)].mean() >= 0.98
