"""The peak memory of `dface run` on all the images, against the matrix that a PCA library would be handed."""

import tempfile
from collections.abc import Iterator
from typing import Any

import dface
from benchmarks.bench import Bench, watched


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    bench.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        _, peak = watched("run", bench.images, out, "--align=lfw")
        model, faces = dface.info(f"{out}/model.zarr"), dface.info(f"{out}/descriptors.zarr")
    matrix = 4 * model["n_faces"] * model["sizes"]["block"] * model["sizes"]["word"]
    yield {"faces": faces["ok"], "peak_gb": peak / 1e9, "ratio_to_matrix": peak / matrix}
