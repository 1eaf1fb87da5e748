import errno
import os
from pathlib import Path

import pytest
from PIL import Image

from dface.errors import InputError
from dface.images.entries import Entry
from dface.images.sources import list_source


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_folder_columns(tmp_path, monkeypatch):
    touch(tmp_path, "b/june/2.JPG", "b/1.heic", "a.png", "007/1.pgm")
    monkeypatch.chdir(tmp_path)
    images = list_source(".")
    assert images.columns.tolist() == ["name", "file", "stamp", "subject"]
    assert images["name"].tolist() == ["007/1.pgm", "a.png", "b/1.heic", "b/june/2.JPG"]
    assert images["subject"].tolist() == ["007", "", "b", "b/june"]
    assert images["file"].tolist() == [str(tmp_path / name) for name in images["name"]]

    os.utime("a.png", ns=(1, 1))
    assert list_source(".")["stamp"].ne(images["stamp"]).tolist() == [False, True, False, False]


def test_only_images_are_listed(tmp_path):
    touch(
        tmp_path,
        "README",
        ".DS_Store",
        "._a.jpg",
        "__MACOSX/a.jpg",
        ".git/a.jpg",
        "x.zarr/a.jpg",
        "x.work/a.jpg",
    )
    os.mkfifo(tmp_path / "pipe")
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "notes").write_text("BMI of the subjects, by age and sex")
    (tmp_path / "people.txt").write_text("P1 is Ann")
    kinds = ["BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP"]
    for kind in kinds:
        Image.new("L", (9, 9)).save(tmp_path / kind, kind)
    assert list_source(tmp_path)["name"].tolist() == kinds


def test_links_are_followed_and_loops_add_nothing(tmp_path):
    touch(tmp_path, "faces/b/1.jpg", "elsewhere/2.jpg", "unrelated.jpg")
    links = {
        "faces/a": "faces/b",
        "faces/b/loop": "faces",
        "faces/b/up": ".",
        "faces/c": "elsewhere",
        "faces/d.jpg": "elsewhere/2.jpg",
        "faces/gone.jpg": "nothing",
        "faces/knot": "faces/knot",
        "elsewhere/back": "faces",
    }
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    images = list_source(tmp_path / "faces")
    assert images["name"].tolist() == ["b/1.jpg", "c/2.jpg", "d.jpg", "gone.jpg"]
    assert images["stamp"].eq("").tolist() == [False, False, False, True]


def test_names_are_unique_utf8_whatever_the_file_names(tmp_path):
    touch(tmp_path, os.fsdecode(b"\xe9/1.jpg"), os.fsdecode(b"\xe8/1.jpg"), "%E9/1.jpg")
    images = list_source(tmp_path)
    assert images["name"].tolist() == ["%E8/1.jpg", "%E9/1.jpg", "%E9~/1.jpg"]
    assert len({Path(Entry.parse(file).place).stat().st_ino for file in images["file"]}) == 3


def test_an_unreadable_subfolder_is_an_error(tmp_path, monkeypatch):
    def scan_unless_locked(folder, scan=os.scandir):
        if Path(folder).name == "locked":  # Permission bits would not stop root.
            raise PermissionError(errno.EACCES, "Permission denied", str(folder))
        return scan(folder)

    touch(tmp_path, "a/1.jpg", "locked/1.jpg")
    monkeypatch.setattr(os, "scandir", scan_unless_locked)
    with pytest.raises(InputError, match="locked can't be read: Permission denied"):
        list_source(tmp_path)


@pytest.mark.parametrize(
    ("source", "message"),
    [("absent", "does not exist"), ("docs", "holds no images"), ("a.jpg", "is one image")],
)
def test_sources_without_images(tmp_path, source, message):
    touch(tmp_path, "docs/README", "a.jpg")
    with pytest.raises(InputError, match=message):
        list_source(tmp_path / source)


def test_orl(data):
    assert list_source(data / "orl").groupby("subject").size().tolist() == [10] * 40
