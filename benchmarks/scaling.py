"""`dface run` on 200,000 faces against 20,000, and then on 100 more."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.bench import Bench
from benchmarks.clock import peak_memory, timed

SMALL, LARGE, ADDED = 20_000, 200_000, 100
# So cheap a recipe leaves the costs that grow with the gallery in plain view.
SETTINGS = {"words": 32, "patch_size": 5, "dimensions": 8, "patches": 5000, "coding": "hard", "flip": False}
OPTIONS = ["--align=crop", "--set=sample=1000", *(f"--set={key}={value}" for key, value in SETTINGS.items())]


def _write_crops(bench: Bench, folder: Path, numbers: range) -> None:
    """Different faces: the window of each of the bench's heads, at another shift each time round."""
    canvases = bench.heads
    for number in numbers:
        turn, face = divmod(number, len(canvases))
        top, left = 10 + turn % 11, 26 + turn // 11
        file = folder / f"person-{number // 10:06}" / f"{number:07}.jpg"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(file), canvases[face, top : top + 150, left : left + 81])


def watched(*arguments: object) -> tuple[float, int]:
    return timed(lambda: peak_memory("dface", *arguments, "--quiet"), 1)


def measure(bench: Bench) -> Iterator[dict[str, Any]]:
    runs = {}
    for count in (SMALL // 100, SMALL, LARGE):  # the first compiles
        images, out = bench.work / f"crops-{count}", bench.work / f"out-{count}"
        _write_crops(bench, images, range(count))
        for earlier in (out, images / "added"):
            shutil.rmtree(earlier, ignore_errors=True)
        runs[count] = watched("run", images, out, *OPTIONS)
    for count in (SMALL, LARGE):
        seconds, peak = runs[count]
        files = [file.stat().st_size for file in (bench.work / f"out-{count}").rglob("*") if file.is_file()]
        yield {
            "faces": count,
            "ms_a_face": 1e3 * seconds / count,
            "peak_gb": peak / 1e9,
            "time_ratio": seconds / count / (runs[SMALL][0] / SMALL),
            "memory_ratio": peak / runs[SMALL][1],
            "files": len(files),
            "bytes_a_face": sum(files) / count,
        }

    # A run with next to nothing to do shows what the client spends on each face that is merely there.
    again = {}
    for count in (SMALL, LARGE):
        images = bench.work / f"crops-{count}"
        _write_crops(bench, images / "added", range(LARGE, LARGE + ADDED))
        again[count] = watched("run", images, bench.work / f"out-{count}", *OPTIONS)
    seconds, peak = np.subtract(again[LARGE], again[SMALL]) / (LARGE - SMALL)
    yield {
        "added": ADDED,
        "share_of_first_run": again[LARGE][0] / runs[LARGE][0],
        "client_us_a_face": 1e6 * seconds,
        "client_bytes_a_face": peak,
    }
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        seconds, _ = watched("ingest", bench.work / f"crops-{SMALL}", out, "--align=crop", "--workers=1")
    yield {"ingest_ms_a_crop": 1e3 * seconds / (SMALL + ADDED)}
