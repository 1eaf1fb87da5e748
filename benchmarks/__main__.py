"""python -m benchmarks IMAGES WORK [NAME ...], where IMAGES is a folder of LFW-a."""

import argparse
import json
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks import codebook, command, encoding, memory, photos, presets, scaling, scheduler, search
from benchmarks.bench import Bench

MODULES = (encoding, presets, codebook, command, memory, photos, search, scaling, scheduler)
BENCHMARKS = {module.__name__.rpartition(".")[2]: module for module in MODULES}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("images", type=Path)
parser.add_argument("work", type=Path, help="a folder for the stores, which later runs use again")
parser.add_argument("names", nargs="*", metavar="name", help=f"{', '.join(BENCHMARKS)}; by default all")
arguments = parser.parse_args()
bench = Bench(arguments.images, arguments.work)
# An old OpenBLAS falls back to slow kernels on a new processor, which would flatter dface.
blas = {pool["version"]: pool.get("architecture") for pool in threadpool_info() if pool["user_api"] == "blas"}
print(json.dumps({"blas": blas}), flush=True)
for name in arguments.names or BENCHMARKS:
    for row in BENCHMARKS[name].measure(bench):
        rounded = {key: float(f"{value:.4g}") if isinstance(value, float) else value for key, value in row.items()}
        print(json.dumps({"benchmark": name, **rounded}), flush=True)
