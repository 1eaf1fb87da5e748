import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dface
from dface.errors import InputError, StoreError
from dface.pipeline import ingest
from dface.stores.store import Store
from tests.helpers import snapshot


def test_only_what_was_added_changed_or_broken_is_done_and_the_model_is_kept(gallery):
    files, model = sorted(gallery.images.rglob("*.png")), snapshot(gallery.out / "model.zarr")
    Image.open(files[0]).rotate(3).save(gallery.images / "added.png")
    Image.open(files[7]).rotate(5).save(files[7])
    (gallery.images / "broken.png").touch()
    for file in (files[2], files[20], files[39]):
        file.unlink()
    assert gallery.run()["status"].values.tolist().count("ok") == 38
    assert (sorted(gallery.read), len(gallery.encoded)) == (["added.png", "broken.png", files[7].name], 2)

    gallery.run()
    assert (gallery.read, gallery.encoded) == (["broken.png"], [])
    shutil.copy(files[1], gallery.images / "broken.png")
    found = gallery.run()
    assert (gallery.read, len(gallery.encoded)) == (["broken.png"], 1)
    assert snapshot(gallery.out / "model.zarr") == model
    gallery.assert_as_if_run_afresh(found)


def test_a_touched_image_is_read_but_not_encoded_again(gallery):
    file = next(gallery.images.rglob("*.png"))
    file.touch()
    gallery.run()
    assert (gallery.read, gallery.encoded) == ([file.name], [])


def test_another_recipe_is_named_and_refit_replaces_the_model_and_every_descriptor(gallery):
    shutil.rmtree(gallery.images / "person_003")
    before = snapshot(gallery.out)
    with pytest.raises(StoreError, match=r"words=48 \(not 32\).*--refit"):
        gallery.run(words=32)
    assert snapshot(gallery.out) == before
    found = gallery.run(words=32, refit=True)
    assert (len(gallery.encoded), dface.info(gallery.out / "model.zarr")["n_faces"]) == (35, 35)
    gallery.assert_as_if_run_afresh(found)


def test_descriptors_of_another_model_are_not_mixed_in(gallery, tmp_path):
    faces, other = gallery.out / "faces.zarr", tmp_path / "other.zarr"
    dface.fit(faces, other, from_model=gallery.out / "model.zarr", progress=False)
    with pytest.raises(StoreError, match="another model"):
        dface.encode(faces, other, gallery.out / "descriptors.zarr", raw=True, progress=False)


def unmount(images):
    shutil.rmtree(images)
    images.mkdir()


def unmount_a_linked_folder(images):
    shutil.rmtree(images / "person_002")
    (images / "person_002").symlink_to(images.with_name("unmounted"))


def lose_most(images):
    for person in sorted(images.iterdir())[:5]:
        shutil.rmtree(person)


@pytest.mark.parametrize(
    ("lose", "message"),
    [
        (shutil.rmtree, "does not exist"),
        (unmount, "holds no images"),
        (unmount_a_linked_folder, "leads nowhere"),
        (lose_most, "25 of the 40 faces.*--prune"),
    ],
)
def test_a_source_that_has_gone_missing_deletes_nothing(gallery, lose, message):
    before = snapshot(gallery.out)
    lose(gallery.images)
    with pytest.raises((InputError, StoreError), match=message):
        gallery.run()
    assert snapshot(gallery.out) == before


def test_prune_drops_most_of_a_gallery(gallery):
    lose_most(gallery.images)
    gallery.assert_as_if_run_afresh(gallery.run(prune=True))


def test_a_manifests_missing_image_keeps_its_face_and_its_columns_follow_the_manifest(gallery):
    names = dface.open(gallery.out / "faces.zarr")["name"].values.tolist()
    (gallery.images / names[4]).unlink()
    gallery.images /= "faces.csv"
    pd.DataFrame({"path": names[::-1], "room": [f"room of {name}" for name in names[::-1]]}).to_csv(
        gallery.images, index=False
    )
    found = gallery.run()
    assert (gallery.read, gallery.encoded) == ([], [])
    assert np.isfinite(found["descriptor"]).all()
    assert found["room"].values.tolist() == [f"room of {name}" for name in found["name"].values]


def test_a_large_gallery_is_stored_in_shards_that_grow_and_shrink(gallery, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest, "_LARGE_GALLERY", 40)
    gallery.out = tmp_path / "sharded"
    gallery.run()
    assert Store.at(gallery.out / "faces.zarr").array("pixels").shards[0] == 1024
    first, second, *_ = sorted(gallery.images.rglob("*.png"))
    first.unlink()
    Image.open(second).rotate(3).save(gallery.images / "added.png")
    gallery.assert_as_if_run_afresh(gallery.run())
