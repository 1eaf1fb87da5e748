"""What the benchmarks share: galleries, a model of each preset, and their descriptors. Each is made once."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2

import dface
from dface.arrays import Pixels
from dface.images.sources import list_source
from dface.stores.store import Store

SIZES = (1, 100, 10_000)


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path

    def images(self, n_faces: int) -> Path:
        """UTKFace, on which nothing was tuned: each crop's folder has itself, its mirror image and its middle."""
        folder, files = self.work / f"images-{n_faces}", sorted((self.data / "utkface").glob("*.jpg"))
        for number in range(0 if folder.exists() else n_faces):
            person, version = divmod(number, 3)
            crop = cv2.imread(str(files[person * 7 % len(files)]))  # of all ages, by which the files are named
            file = folder.with_suffix(".partial") / f"{person:04}/{version}.jpg"
            file.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(file), [crop, crop[:, ::-1], crop[6:-6, 6:-6]][version])
        return folder if folder.exists() else folder.with_suffix(".partial").rename(folder)

    @cache  # noqa: B019 (there is one bench)
    def faces(self, n_faces: int) -> Path:
        store = self.work / f"faces-{n_faces}.zarr"
        dface.ingest(self.images(n_faces), store, align="crop")
        return store

    def canvases(self, n_faces: int) -> Pixels:
        return Store.at(self.faces(SIZES[-1])).read("pixels", slice(n_faces))

    def model(self, preset: str = "paper") -> Path:
        """As wide as a large gallery's. What only makes a fit better, and no encoding slower, is left out."""
        store, width = self.work / f"model-{preset}.zarr", dface.make_recipe(preset).max_components
        dface.fit(
            self.faces(SIZES[-1]), store, preset=preset, components=width, sample=width + 100, self_training=0
        )
        return store

    def descriptors_path(self, n_faces: int, preset: str) -> Path:
        return self.work / f"descriptors-{preset}-{n_faces}.zarr"

    def descriptors(self, n_faces: int) -> Path:
        dface.encode(self.faces(n_faces), self.model(), store := self.descriptors_path(n_faces, "paper"))
        return store

    @cached_property
    def heads(self) -> Pixels:
        """The canvases of 2,000 LFW-a frames, which have the hair and shoulders that a detector looks for."""
        files, manifest = (
            list_source(self.data / "lfw-a")["file"].sample(2000, random_state=0),
            self.work / "heads.csv",
        )
        files.rename("path").to_csv(manifest, index=False)
        return dface.ingest(manifest, self.work / "heads.zarr", align="lfw")["pixels"].to_numpy()
