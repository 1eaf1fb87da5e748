"""Every preset from a faces store to a descriptors store, against the faiss pipeline doing so, on one core."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import zarr
from threadpoolctl import threadpool_limits

import dface
from benchmarks.bench import N_FACES, Bench, timed
from benchmarks.encoding import FaissPipeline
from dface.method.encoder import flip_free
from dface.pipeline.encode import forget_encoder, load_encoder
from dface.recipe import PRESETS
from dface.stores.store import Store

_PEER_FACES = 64  # one chunk


def fit(bench: Bench, preset: str) -> Store:
    """A model as wide as a large gallery's. What only makes a fit better, and no encoding slower, is left out."""
    model, width = Store.at(bench.work) / f"{preset}.zarr", dface.make_recipe(preset).max_components
    quick = {"components": width, "sample": width + 100, "patches": 20_000, "self_training": 0}
    dface.fit(bench.faces.path, model.path, preset=preset, **quick)
    return model


def _encode(bench: Bench, model: Store) -> None:
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        dface.encode(bench.faces.path, model.path, f"{out}/descriptors.zarr", workers=1, progress=False)


def _peer_rate(bench: Bench, model: Store) -> float:
    """Its model is loaded and indexed before the clock starts, as dface's is not."""
    encoder = load_encoder(model, model.attrs["fingerprint"])
    peer = FaissPipeline(encoder)

    def encode(out: str) -> None:
        histograms = peer.histograms(bench.faces.array("pixels")[:_PEER_FACES])
        zarr.save_array(out, flip_free(encoder.project(part.astype("f4") for part in histograms)))

    with tempfile.TemporaryDirectory(dir=bench.work) as out, threadpool_limits(1):
        return _PEER_FACES / timed(partial(encode, out))[0]


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    models = {preset: fit(bench, preset) for preset in PRESETS}
    theirs = _peer_rate(bench, models["paper"])
    yield {"preset": "faiss", "faces_a_second": theirs, "speed_ratio": 1.0}
    for preset, model in models.items():
        encoder = load_encoder(model, model.attrs["fingerprint"])
        encoder.project(encoder.histograms(bench.faces.read("pixels", slice(1))))  # loads the kernels
        del encoder
        forget_encoder()
        ours = N_FACES / timed(partial(_encode, bench, model))[0]
        yield {"preset": preset, "faces_a_second": ours, "speed_ratio": ours / theirs}
