"""Run what is missing of some experiments, and write docs/results.md from all the result files."""

import argparse
from fnmatch import filter as matching
from pathlib import Path

from experiments.catalogue import EXPERIMENTS
from experiments.galleries import STUDIES
from experiments.report import write_report
from experiments.running import run

NAMES = [*EXPERIMENTS, *STUDIES]
parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__, epilog=" ".join(NAMES))
parser.add_argument("patterns", nargs="*", metavar="pattern", help="such as view2-rica or 'table1-*'")
parser.add_argument("--data", type=Path, help="a folder with lfw-a/, orl/, utkface/ and lists/")
parser.add_argument("--work", type=Path, help="a folder for the work, from which a run resumes")
parser.add_argument("--folds", type=int, help="run only so many of the first folds")
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()

if arguments.patterns and not (arguments.data and arguments.work):
    parser.error("running an experiment needs --data and --work")
for pattern in arguments.patterns:
    if not matching(NAMES, pattern):
        parser.error(f"no experiment matches {pattern}")
for name in (name for pattern in arguments.patterns for name in matching(NAMES, pattern)):
    run(name, arguments.data, arguments.work, arguments.folds, arguments.workers)
write_report()
