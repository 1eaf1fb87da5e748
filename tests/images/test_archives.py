"""Every kind of source gives the faces of the folder that it was made from."""

import shutil
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import numpy as np
import pandas as pd
import pytest

from dface.errors import ImageError, InputError
from dface.images.decode import read_all
from dface.images.sources import list_source


def read(source):
    images = list_source(source)
    return dict(zip(images["name"], read_all(images["file"].tolist()), strict=True))


def assert_same(found, folder, prefix=""):
    np.testing.assert_equal(found, {prefix + name: image for name, image in read(folder).items()})


@pytest.fixture
def bucket(tmp_path):
    """Copies a file or folder to a URL."""

    def upload(path):
        fsspec.filesystem("memory").put(str(path), f"/{tmp_path.name}/{path.name}", recursive=True)
        return f"memory://{tmp_path.name}/{path.name}"

    return upload


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_an_archive_here_or_at_a_url(folder, tmp_path, bucket, kind):
    shutil.make_archive(tmp_path / "faces", kind, folder)
    assert_same(read(tmp_path / f"faces.{kind}"), folder)
    assert_same(read(bucket(tmp_path / f"faces.{kind}")), folder)
    assert_same(read(tmp_path), folder, f"faces.{kind}/")


def test_shards_by_a_pattern_keep_their_subjects(folder, tmp_path, bucket):
    for number, person in enumerate(sorted(folder.iterdir())):
        with tarfile.open(tmp_path / f"shard-{number}.tar", "w") as shard:
            shard.add(person, person.name)
    for root in (tmp_path, bucket(tmp_path)):
        images = list_source(f"{root}/shard-[12].tar")
        assert images["subject"].tolist() == ["person_001"] * 5 + ["person_002"] * 5
        assert images["name"].iloc[0] == "shard-1.tar/person_001/person_001_0001.png"


def test_a_folder_at_a_url(folder, bucket):
    assert_same(read(bucket(folder)), folder)


def test_a_parquet_manifest_is_its_csv(folder, tmp_path):
    files = list(map(str, sorted(folder.rglob("*.png"))[:3]))
    table = pd.DataFrame({"Path": files, "age": [3, 40, 7], "nose_x": [1.5, None, 2], "nose_y": [1, 2, 3]})
    table.to_csv(tmp_path / "faces.csv", index=False)
    table.to_parquet(tmp_path / "faces.parquet")
    pd.testing.assert_frame_equal(list_source(tmp_path / "faces.parquet"), list_source(tmp_path / "faces.csv"))


def test_a_manifest_on_a_web_server_tells_a_missing_image_from_a_server_that_is_away(folder, tmp_path):
    shutil.copy(first := next(folder.rglob("*.png")), tmp_path / "1.png")
    (tmp_path / "faces.csv").write_text("path\n1.png\n2.png\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = list_source(f"http://127.0.0.1:{server.server_port}/faces.csv")["file"].tolist()
        found, missing = read_all(files)
        server.shutdown()
    np.testing.assert_array_equal(found, *read_all([first]))
    assert str(missing) == "the file is missing"
    with pytest.raises(OSError, match="can't be read"):
        list(read_all(files))


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_a_truncated_archive_is_not_taken_for_a_smaller_one(folder, tmp_path, kind):
    archive = tmp_path / shutil.make_archive(tmp_path / "faces", kind, folder)
    archive.write_bytes(archive.read_bytes()[: 512 * 900])
    with pytest.raises(InputError, match=f"faces.{kind} is truncated"):
        list_source(archive)


def test_a_compressed_tar_is_refused_with_the_remedy(folder, tmp_path):
    with pytest.raises(InputError, match="decompress it"):
        list_source(shutil.make_archive(tmp_path / "faces", "gztar", folder))


def test_a_damaged_member_fails_alone(folder, tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "faces.zip", "w") as packed:
        for number, file in enumerate(sorted(folder.rglob("*.png"))[:2]):
            packed.write(file, f"{number}.png")
    content = bytearray(archive.read_bytes())
    content[5000] ^= 1
    archive.write_bytes(content)
    assert [isinstance(image, ImageError) for image in read(archive).values()] == [True, False]
