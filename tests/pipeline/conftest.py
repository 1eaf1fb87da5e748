import shutil
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

import dface
from dface.images import placing
from dface.pipeline import encode
from tests.helpers import SMALL


@dataclass
class Gallery:
    """Images and their stores, which a test may change, with counts of what the last run did."""

    images: Path
    out: Path
    read: list = field(default_factory=list)
    encoded: list = field(default_factory=list)

    def run(self, **options):
        self.read.clear()
        self.encoded.clear()
        return dface.run(
            self.images, self.out, **{"align": "lfw", "raw": True, "progress": False} | SMALL | options
        )

    def assert_as_if_run_afresh(self, found):
        model, fresh = self.out / "model.zarr", self.out.with_name("fresh")
        expected = dface.run(self.images, fresh, align="lfw", raw=True, model=model, progress=False)
        found, expected = (one.set_index(face="name").sortby("face") for one in (found, expected))
        for name in ("face", "subject", "status"):
            assert found[name].values.tolist() == expected[name].values.tolist()
        for name in ("descriptor", "histogram"):
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


@pytest.fixture(scope="session")
def first_run(folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    Gallery(shutil.copytree(folder, root / "images"), root / "out").run(chunk_size=6)
    return root


@pytest.fixture
def gallery(first_run, tmp_path, monkeypatch):
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    gallery = Gallery(tmp_path / "images", tmp_path / "out")
    read_all, read_canvases = placing.read_all, encode.read_canvases

    def note_reading(files):
        gallery.read.extend(Path(file).name for file in files)
        return read_all(files)

    def note_encoding(faces, rows, digests):
        gallery.encoded.extend(rows)
        return read_canvases(faces, rows, digests)

    monkeypatch.setattr(placing, "read_all", note_reading)
    monkeypatch.setattr(encode, "read_canvases", note_encoding)
    return gallery
