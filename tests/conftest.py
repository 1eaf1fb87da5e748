import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

import dface
from dface.cli import main
from dface.datasets import make_faces, write_faces
from tests.helpers import SMALL
from tests.services.tripwire import Tripwire

matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real faces and lists that DFACE_DATA names."""
    folder = os.environ.get("DFACE_DATA")
    if folder and Path(folder).is_dir():
        return Path(folder).resolve()
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up("DFACE_DATA does not name the folder of real faces")


@pytest.fixture(scope="session")
def detector(data):
    return data / "models/face_detection_yunet_2023mar.onnx"


@pytest.fixture(scope="session")
def synthetic():
    return make_faces(8, 5)


@pytest.fixture(scope="session")
def folder(synthetic, tmp_path_factory):
    """Forty synthetic faces, in a folder for each of eight people."""
    path = tmp_path_factory.mktemp("images")
    write_faces(path, synthetic)
    return path


@pytest.fixture(scope="session")
def out(folder, tmp_path_factory):
    """The stores of a small run on those faces. Tests only read them."""
    path = tmp_path_factory.mktemp("out")
    dface.run(folder, path, align="lfw", raw=True, progress=False, **SMALL)
    return path


@pytest.fixture
def command(monkeypatch, capsys):
    """Call the command in this process. It gives the exit status, standard output and standard error."""

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["dface", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def tripwire(tmp_path_factory):
    return Tripwire(tmp_path_factory.mktemp("tripwire"))
