import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dface
from dface.errors import InputError, SettingError, StoreError
from dface.images import placing
from dface.pipeline import ingest
from tests.helpers import SMALL

ODD_NAMES = ["two words.JPG", "José/é.jpeg", "李雷/照片.png", "really a jpeg.webp", "no suffix"]


def side_by_side(files, path):
    Image.fromarray(np.hstack([Image.open(file) for file in files])).save(path)


@pytest.fixture
def photos(folder, tmp_path):
    """Twelve portraits, a group whose middle face is the first portrait's, a wall, and an empty file."""
    files, photos = sorted(folder.rglob("*.png")), tmp_path / "photos"
    photos.mkdir()
    for file in files[:12]:
        shutil.copy(file, photos)
    side_by_side([files[20], files[0], files[30]], photos / "group.png")
    Image.new("RGB", (300, 200), "tan").save(photos / "wall.jpg")
    (photos / "empty.jpg").touch()
    return photos


@pytest.fixture
def searched(monkeypatch, detector):
    """The sizes of the files that are searched for faces."""
    sizes, find_faces = [], placing.find_faces
    monkeypatch.setenv("DFACE_DETECTOR", str(detector))
    monkeypatch.setattr(
        placing, "find_faces", lambda file, *rest: sizes.append(len(file)) or find_faces(file, *rest)
    )
    return sizes


def detect(photos, store="faces.zarr", **options):
    faces = dface.ingest(photos, photos.parent / store, align="detect", progress=False, **options)
    return faces.set_index(face="name").sortby("face").compute()


def assert_as_if_afresh(found, photos):
    fresh = detect(photos, "fresh.zarr")
    assert found["face"].values.tolist() == fresh["face"].values.tolist()
    for name in ("path", "status", "pixels", "confidence", "landmarks", "box_left"):
        np.testing.assert_array_equal(found[name], fresh[name])


def test_every_face_has_a_row_and_the_central_one_the_bare_name(photos, searched):
    faces = detect(photos)
    group = faces.sel(face=["group.png", "group.png#2", "group.png#3"])
    assert group["path"].values.tolist() == ["group.png"] * 3
    assert (group["nose_x"] // 250).values.tolist() in ([1, 0, 2], [1, 2, 0])
    assert (
        (group["box_left"] < group["nose_x"]) & (group["nose_x"] < group["box_left"] + group["box_width"])
    ).all()
    assert (group["confidence"] > 0.6).all()
    assert faces["status"].sel(face=["wall.jpg", "empty.jpg"]).values.tolist() == ["no face", "unreadable"]
    assert sorted(path.name for path in photos.parent.iterdir()) == ["faces.zarr", "photos"]

    central = detect(photos, "central.zarr", faces="central")
    assert (faces.sizes["face"], central.sizes["face"]) == (17, 15)
    np.testing.assert_array_equal(central["pixels"], faces["pixels"].sel(face=central["face"]))
    with pytest.raises(StoreError, match=r"faces=all \(not central\)"):
        detect(photos, faces="central")


def test_names_suffixes_and_clutter_change_no_face(folder, tmp_path, searched):
    photos = tmp_path / "photos"
    for name in ["clean.jpg", *ODD_NAMES, "__MACOSX/clean.jpg", "._clean.jpg"]:
        (photos / name).parent.mkdir(exist_ok=True)
        Image.open(next(folder.rglob("*.png"))).save(photos / name, "JPEG")
    (photos / "José/loop").symlink_to(photos)
    faces = detect(photos)
    assert faces["face"].values.tolist() == sorted(["clean.jpg", *ODD_NAMES])
    assert (faces["pixels"] == faces["pixels"].sel(face="clean.jpg")).all()


def test_only_new_changed_and_unreadable_photos_are_searched_again(photos, folder, searched):
    detect(photos)
    files = sorted(folder.rglob("*.png"))
    side_by_side(files[21:23], photos / "group.png")
    side_by_side(files[24:28], photos / "party.png")
    shutil.copy(files[33], photos / "party.png#2")
    (photos / files[3].name).unlink()
    searched.clear()
    found = detect(photos)
    assert len(searched) == 4
    assert found["path"].sel(face=["party.png#2", "party.png#5"]).values.tolist() == ["party.png#2", "party.png"]
    assert_as_if_afresh(found, photos)


@pytest.mark.parametrize(("owner", "step"), [(placing, "fetch"), (ingest, "digest_faces")])
def test_an_interrupted_ingest_searches_no_photo_twice(photos, searched, monkeypatch, owner, step):
    function, allowed = getattr(owner, step), iter(range(2))

    def fail_soon(*arguments):
        if next(allowed, None) is None:
            raise OSError("No space left on device")
        return function(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, fail_soon)
        with pytest.raises(OSError, match="No space"):
            detect(photos, workers=1, chunk_size=4)
    found = detect(photos)
    assert np.count_nonzero(searched) == 14
    assert_as_if_afresh(found, photos)


def test_one_face_of_a_photo_is_removed_and_the_others_stay(photos, searched):
    detect(photos)
    dface.remove(photos.parent / "faces.zarr", names="group.png", progress=False)
    for _ in ("as it was", "saved again"):
        faces = detect(photos)
        assert faces["face"][faces["path"] == "group.png"].values.tolist() == ["group.png#2", "group.png#3"]
        (photos / "group.png").touch()


def test_a_manifests_columns_go_to_each_face(photos, searched):
    pd.DataFrame({"path": ["group.png"], "room": ["hall"], "confidence": ["high"]}).to_csv(
        photos / "m.csv", index=False
    )
    faces = detect(photos / "m.csv")
    assert faces["room"].values.tolist() == ["hall"] * 3
    assert faces["manifest_confidence"].values.tolist() == ["high"] * 3


@pytest.mark.parametrize(
    "settings", [SMALL | {"components": 12}, {"preset": "highdimlbp"}], ids=["learnt", "at the landmarks"]
)
def test_each_face_of_a_query_photo_finds_its_own_row(photos, searched, command, settings):
    out = photos.parent / "out"
    found = dface.run(photos, out, align="detect", progress=False, **settings)
    assert found.attrs["recipe"]["landmarks"] == (sorted(placing.LANDMARKS) if "preset" in settings else [])
    assert np.isnan(found["descriptor"].set_index(face="name").sel(face="wall.jpg")).all()
    status, printed, _ = command(
        "search", out / "descriptors.zarr", photos / "group.png", photos / "wall.jpg", "--json"
    )
    *faces, wall = json.loads(printed)["results"]
    assert [Path(face["query"]).name for face in faces] == ["group.png", "group.png#2", "group.png#3"]
    assert [face["matches"][0]["name"] for face in faces[1:]] == ["group.png#2", "group.png#3"]
    assert (status, wall["matches"], wall["reason"]) == (0, [], "no face was found")


def test_a_wrong_detector_or_option_is_refused_and_nothing_is_written(photos, searched):
    for file, cause in [
        ("wall.jpg", "not the ONNX file"),
        ("empty.jpg", "not the ONNX file"),
        ("x", "does not exist"),
    ]:
        with pytest.raises(InputError, match=cause):
            detect(photos, detector=photos / file)
    with pytest.raises(SettingError, match="go with --align detect"):
        dface.ingest(photos, photos.parent / "faces.zarr", align="crop", faces="central")
    for file in photos.glob("*.png"):
        file.unlink()
    with pytest.raises(InputError, match="none of the 2 images"):
        detect(photos)
    assert list(photos.parent.iterdir()) == [photos]


def test_lfws_photos_land_where_lfw_a_has_them(data, searched, tmp_path):
    files = sorted((data / "lfw-photos").rglob("*.jpg"))[::25]
    aligned = [data / "lfw-a" / file.parent.name / file.name for file in files]
    windows = []
    for paths, options in [(files, {"align": "detect", "faces": "central"}), (aligned, {"align": "lfw"})]:
        pd.DataFrame({"path": paths}).to_csv(tmp_path / "m.csv", index=False)
        faces = dface.ingest(tmp_path / "m.csv", tmp_path / f"{options['align']}.zarr", progress=False, **options)
        assert (faces["status"] == "ok").all()
        windows.append(faces["pixels"].values[:, 15:-15, 32:-32].reshape(len(files), -1))
    likeness = np.corrcoef(*windows)[: len(files), len(files) :]
    assert (likeness.argmax(axis=1) == np.arange(len(files))).mean() > 0.85
    assert np.median(likeness.diagonal()) > 0.85
