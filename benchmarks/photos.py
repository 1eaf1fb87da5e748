"""Ingest of 12-megapixel JPEGs, against a plain loop of `cv2.imread`, resize, detect and warp, on one core."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from sklearn.datasets import load_sample_images

import dface
from benchmarks.bench import Bench
from benchmarks.clock import timed_by_turns
from benchmarks.table import Row
from dface.arrays import Floats
from dface.images.photos import to_canvas
from dface.images.yunet import MIN_CONFIDENCE
from dface.pipeline.alignment import choose_alignment
from dface.pipeline.threads import one_thread_each
from dface.recipe import CANVAS

_N_PHOTOS, _SIZE, _SMALL = 60, (4000, 3000), (640, 480)
SCENES = {
    "portraits": (1, 2000),
    "groups of 3": (3, 1000),
    "groups of 8, far off": (8, 450),
}  # heads, and their sides
RESIZES = {"INTER_AREA": cv2.INTER_AREA, "INTER_LINEAR": cv2.INTER_LINEAR}


def _write_photos(bench: Bench, folder: Path, n_heads: int, side: int) -> None:
    """LFW-a's faces on a photograph, with a sensor's noise, so that a file has the 3 MB that a phone's does."""
    rng, canvases = np.random.default_rng(0), bench.heads[: _N_PHOTOS * n_heads]
    scene = cv2.resize(load_sample_images().images[0][..., ::-1], _SIZE, interpolation=cv2.INTER_CUBIC)
    noise = rng.integers(0, 10, (*_SIZE[::-1], 1), np.uint8).repeat(3, axis=2)
    folder.mkdir()
    for number, heads in enumerate(canvases.reshape(_N_PHOTOS, n_heads, *CANVAS)):
        photo, width = scene.copy(), side * CANVAS[1] // CANVAS[0]
        for place, head in enumerate(heads):
            left, top = (2 * place + 1) * _SIZE[0] // (2 * n_heads) - width // 2, rng.integers(_SIZE[1] - side)
            photo[top : top + side, left : left + width] = cv2.resize(head, (width, side))[..., None]
        cv2.imwrite(str(folder / f"{number:03}.jpg"), cv2.add(photo, noise), [cv2.IMWRITE_JPEG_QUALITY, 92])


def _plain_loop(folder: Path, weights: bytes, resize: int) -> list[tuple[str, Floats]]:
    """Each face's file and box. It is spared the storing, and warps without averaging."""
    model, faces = np.frombuffer(weights, np.uint8), []
    detector = cv2.FaceDetectorYN.create("onnx", model, np.empty(0, np.uint8), _SMALL, MIN_CONFIDENCE)
    for file in sorted(folder.iterdir()):
        photo = cv2.imread(str(file))
        _, found = detector.detect(cv2.resize(photo, _SMALL, interpolation=resize))
        for face in [] if found is None else found * _SIZE[0] / _SMALL[0]:
            cv2.cvtColor(
                cv2.warpAffine(photo, to_canvas(face[4:14].reshape(5, 2)), CANVAS[::-1]), cv2.COLOR_BGR2GRAY
            )
            faces.append((file.name, face[:4]))
    return faces


def _ingest(folder: Path) -> Any:
    with tempfile.TemporaryDirectory(dir=folder.parent) as out:
        faces = dface.ingest(folder, out, align="detect", workers=1, progress=False)
        return faces["status"].to_dataframe().query("status == 'ok'")


def measure(bench: Bench) -> Iterator[Row]:
    weights = choose_alignment("detect").weights
    with one_thread_each():
        for scene, (n_heads, side) in SCENES.items():
            if not (folder := bench.work / f"photos-{n_heads}").exists():
                _write_photos(bench, folder, n_heads, side)
            loops = (partial(_plain_loop, folder, weights, resize) for resize in RESIZES.values())
            (ours, our_faces), *peers = timed_by_turns(partial(_ingest, folder), *loops, turns=2)
            for resize, (theirs, their_faces) in zip(RESIZES, peers, strict=True):
                checked = f"of {_N_PHOTOS * n_heads} heads, dface finds {len(our_faces)} and it {len(their_faces)}"
                peer = f"an OpenCV loop with `{resize}`"
                yield Row(
                    f"`ingest` of {scene}", "a photo", ours / _N_PHOTOS, peer, theirs / _N_PHOTOS, checked=checked
                )
