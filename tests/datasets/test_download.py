import hashlib
import io
import subprocess
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sklearn.datasets import _lfw

from dface.datasets import download, fetch_detector, fetch_lfw
from dface.datasets.download import FUNNELED_ARCHIVE, PAIR_LISTS, RemoteFile
from dface.errors import DfaceError

IMAGE = "lfw_funneled/Ann_Lee/Ann_Lee_0001.jpg"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.files[self.path])


class Mirror(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests = {}, []

    def publish(self, name, content):
        self.files[f"/{name}"] = content
        url = f"http://127.0.0.1:{self.server_port}/{name}"
        return RemoteFile(name, url, hashlib.sha256(content).hexdigest())

    def publish_lfw(self, member=IMAGE):
        """The arguments that point `fetch_lfw` at this server, for an archive of one file."""
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            header = tarfile.TarInfo(member)
            header.size = 6
            archive.addfile(header, io.BytesIO(b"pixels"))
        return {
            "archive": self.publish("lfw.tgz", packed.getvalue()),
            "pair_lists": [self.publish(file.name, file.name.encode()) for file in PAIR_LISTS],
        }


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_addresses_and_checksums_are_scikit_learns():
    theirs = [(file.filename, file.url, file.checksum) for file in (_lfw.FUNNELED_ARCHIVE, *_lfw.TARGETS)]
    assert theirs == [FUNNELED_ARCHIVE, *PAIR_LISTS]


def test_everything_is_fetched_once(mirror, tmp_path):
    sources = mirror.publish_lfw()
    lfw = fetch_lfw(tmp_path / "new", **sources)
    assert (lfw.images / "Ann_Lee/Ann_Lee_0001.jpg").read_bytes() == b"pixels"
    assert (lfw.lists / "pairs.txt").read_text() == "pairs.txt"
    assert set((tmp_path / "new").iterdir()) == set(lfw)
    assert fetch_lfw(tmp_path / "new", **sources) == lfw
    assert len(mirror.requests) == 4


def test_the_default_folder_is_the_users_cache(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / project)
    assert fetch_lfw(**mirror.publish_lfw()).images == tmp_path / "dface/lfw_funneled"


def test_a_failed_download_is_named_and_can_be_taken_up_again(mirror, tmp_path):
    sources = mirror.publish_lfw()
    content = mirror.files.pop("/lfw.tgz")
    with pytest.raises(DfaceError, match=r"can't download lfw\.tgz.*404"):
        fetch_lfw(tmp_path, **sources)
    mirror.files["/lfw.tgz"] = content
    assert fetch_lfw(tmp_path, **sources).images.is_dir()
    assert mirror.requests[3:] == ["/lfw.tgz", "/lfw.tgz"]


def test_a_wrong_checksum_keeps_nothing(mirror, tmp_path):
    sources = mirror.publish_lfw()
    mirror.files["/lfw.tgz"] += b"!"
    with pytest.raises(DfaceError, match=r"lfw\.tgz.*does not match"):
        fetch_lfw(tmp_path, **sources)
    assert [path.name for path in tmp_path.iterdir()] == ["lists"]


@pytest.mark.parametrize("member", ["../outside.jpg", "another_folder/image.jpg"])
def test_an_archive_of_something_else_unpacks_nothing(mirror, tmp_path, member):
    with pytest.raises(DfaceError, match="can't unpack"):
        fetch_lfw(tmp_path, **mirror.publish_lfw(member))
    assert not list(tmp_path.rglob("*.jpg"))


def test_importing_does_not_load_pooch():
    code = "import sys, dface.datasets; print('pooch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_the_detector_is_fetched_once_and_only_with_its_hash(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "DETECTOR", mirror.publish("yunet.onnx", b"weights"))
    assert [fetch_detector(tmp_path / "first").read_bytes() for _ in range(2)] == [b"weights"] * 2
    assert len(mirror.requests) == 1
    mirror.files["/yunet.onnx"] = b"another"
    with pytest.raises(DfaceError, match="hash"):
        fetch_detector(tmp_path / "second")


def test_the_detectors_hash_is_that_of_the_known_copy(detector):
    assert hashlib.sha256(detector.read_bytes()).hexdigest() == download.DETECTOR.sha256
