import json
import shutil

import numpy as np
import pytest
import zarr
from numcodecs import Zstd

import dface
from dface.errors import InputError, StoreError
from dface.stores import rows
from tests.helpers import snapshot

NAME, SUBJECT = "person_007/person_007_0005.png", "person_001"


def all_bytes(folder):
    """Of every file, decompressed."""
    contents = snapshot(folder).values()
    return b"".join(
        Zstd().decode(content) if content[:4] == b"\x28\xb5\x2f\xfd" else content for content in contents
    )


def traces(out):
    """Pieces of what the stores hold of the faces that are to go."""
    faces, descriptors = (dface.open(out / f"{kind}.zarr") for kind in ("faces", "descriptors"))
    doomed = np.flatnonzero((faces["name"].values == NAME) | (faces["subject"].values == SUBJECT))
    pieces = faces["pixels"][doomed, 90], descriptors["descriptor"][doomed], descriptors["histogram"][doomed, 1, 9]
    return [NAME.encode(), SUBJECT.encode(), *(row.tobytes() for piece in pieces for row in piece.values)]


def test_faces_are_erased_from_the_bytes_and_stay_out(gallery, command):
    gallery.run(refit=True, seed=1, keep_work=True)
    dface.search(gallery.out / "descriptors.zarr", all=True, out=gallery.out / "neighbors.zarr", progress=False)
    pieces, before = traces(gallery.out), all_bytes(gallery.out)
    assert all(piece in before for piece in pieces)

    status, printed, notes = command("remove", gallery.out, "--name", NAME, "--subject", SUBJECT, "--json")
    assert (status, json.loads(printed)["removed"], json.loads(printed)["in_model"]) == (0, 6, 6)
    assert "--refit" in notes
    after = all_bytes(gallery.out)
    assert not any(piece in after for piece in pieces)
    assert sorted(path.name for path in gallery.out.iterdir()) == ["descriptors.zarr", "faces.zarr", "model.zarr"]
    assert dface.open(gallery.out / "descriptors.zarr").sizes["face"] == 34

    shutil.copy(gallery.images / NAME, gallery.images / SUBJECT / "newer.png")
    found = gallery.run(seed=1)
    assert (gallery.read, gallery.encoded) == ([], [])
    (gallery.images / NAME).unlink()
    shutil.rmtree(gallery.images / SUBJECT)
    gallery.assert_as_if_run_afresh(found)


def test_a_refit_leaves_removed_faces_out_of_the_model(gallery):
    digests = zarr.open_array(gallery.out / "faces.zarr/digest")[5:10]
    dface.remove(gallery.out, subjects=SUBJECT, progress=False)
    assert gallery.run(refit=True).sizes["face"] == 35
    assert not np.isin(digests, dface.open(gallery.out / "model.zarr")["digest"]).any()


@pytest.mark.parametrize("finish", ["remove", "run"])
def test_a_removal_that_is_cut_short_is_finished_by_either_command(gallery, monkeypatch, finish):
    pieces = traces(gallery.out)
    with monkeypatch.context() as patch:
        patch.setattr(rows.Rows, "_resize", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            dface.remove(gallery.out, names=NAME, subjects=SUBJECT, progress=False)
    with pytest.raises(StoreError, match="unfinished"):
        dface.open(gallery.out / "descriptors.zarr")
    gallery.run() if finish == "run" else dface.remove(gallery.out, names=NAME, subjects=SUBJECT, progress=False)
    assert dface.open(gallery.out / "descriptors.zarr").sizes["face"] == 34
    after = all_bytes(gallery.out)
    assert not any(piece in after for piece in pieces)


def test_a_mistyped_name_removes_nothing(gallery):
    before = snapshot(gallery.out)
    with pytest.raises(InputError, match="subject 'person_1'"):
        dface.remove(gallery.out, names=NAME, subjects="person_1", progress=False)
    assert snapshot(gallery.out) == before
