"""Run benchmarks, keep their rows in benchmarks/results/, and write docs/performance.md from all that are there."""

import argparse
import json
from importlib import import_module
from pathlib import Path

from benchmarks.blas import blas_kernels, share_numpys_kernels
from benchmarks.table import TABLED, save, write_page

UNTABLED = ("scaling", "scheduler")  # whose figures are docs/scaling.md's

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", type=Path, help="a folder with utkface/ and lfw-a/")
parser.add_argument("work", type=Path, help="a folder for the stores, which later runs use again")
parser.add_argument("names", nargs="*", metavar="name", help=f"{', '.join(TABLED)}; or {' or '.join(UNTABLED)}")
arguments = parser.parse_args()
if unknown := set(arguments.names) - {*TABLED, *UNTABLED}:
    parser.error(f"there is no benchmark {unknown.pop()}")

share_numpys_kernels()  # before any other library is loaded
bench = import_module("benchmarks.bench").Bench(arguments.data.resolve(), arguments.work.resolve())
bench.work.mkdir(parents=True, exist_ok=True)
for name in arguments.names or TABLED:
    rows = []
    for row in import_module(f"benchmarks.{name}").measure(bench):
        rows.append(row if name in UNTABLED else row._asdict())
        print(json.dumps(rows[-1]), flush=True)
    if len(kernels := blas_kernels()) > 1:
        raise SystemExit(f"the libraries multiply with different kernels, which is no fair race: {kernels}")
    if name in TABLED:
        save(name, rows)
        write_page()
