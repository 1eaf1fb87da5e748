"""`evaluate` on a user's labelled faces, and BLUFR's two steps that no other stage has."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import LocalCluster
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_curve

import dface
from benchmarks import scripts
from benchmarks.bench import SIZES, Bench
from benchmarks.clock import process_cluster, timed_by_turns
from benchmarks.interfaces import erase, script, through_each
from benchmarks.table import Row
from dface.arrays import Floats, Integers
from dface.evaluation.blufr import FARS
from dface.method.identification import verification_rates

_N_FACES, _N_COMPONENTS = 10_000, 400  # which make as many pairs as a trial of BLUFR has
_PEER = "scikit-image and scikit-learn"


def _people(bench: Bench, size: int) -> pd.DataFrame:
    """Each crop is enrolled, and its mirror image and its middle are the probes."""
    files = sorted(bench.images(size).rglob("*.jpg"))
    sets = ["gallery" if file.stem == "0" else "probe" for file in files]
    return pd.DataFrame({"path": files, "subject": [file.parent.name for file in files], "set": sets})


def _ages(bench: Bench, size: int) -> pd.DataFrame:
    files = pd.Series(sorted((bench.data / "utkface").glob("*.jpg"))).sample(size, random_state=0)
    decades = [min(int(file.name.partition("_")[0]) // 10, 7) for file in files]
    return pd.DataFrame({"path": files, "decade": decades, "fold": np.arange(size) % 5})


def _protocol(bench: Bench, cluster: LocalCluster, name: str, faces: pd.DataFrame, figure: str) -> Iterator[Row]:
    manifest, out, answer = (bench.work / file for file in ("labelled.csv", "evaluated", "peer.json"))
    faces.to_csv(manifest, index=False)
    peer = script(_PEER, getattr(scripts, name), manifest, answer)
    options = {"images": manifest, "out": out, "align": "crop", "preset": "lbp", "label": "decade"}
    row = Row(f"`evaluate {name}`, `lbp`", f"{len(faces):,}", 0)
    rows = list(through_each(cluster, row, peer, "evaluate", [name], options, erase(out)))
    ours, theirs = (_read(file)[figure] for file in (out / "result.json", answer))
    checked = f"{figure} {theirs:.3f}, dface's {ours:.3f}"
    # The two resize with different libraries, which moves a few faces.
    if ours < theirs - 1 / np.sqrt(len(faces)):
        raise SystemExit(checked)
    return (row._replace(checked=checked) for row in rows)


def _read(file: Path) -> dict[str, float]:
    return json.loads(file.read_bytes())


def _rates_by_roc(left: Floats, right: Floats, subjects: Integers) -> Floats:
    is_pair = ~np.tri(len(left), dtype=bool)
    false_rates, true_rates, _ = roc_curve((subjects[:, None] == subjects)[is_pair], (left @ right.T)[is_pair])
    return np.interp(FARS, false_rates, true_rates)


def _blufr() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    subjects = np.arange(_N_FACES) // 4
    identities, faces = rng.standard_normal((2, _N_FACES, _N_COMPONENTS), np.float32)
    faces += 0.3 * identities[subjects]
    (ours, metric), (theirs, _) = timed_by_turns(
        partial(dface.JointBayesian().fit, faces, subjects),
        partial(LinearDiscriminantAnalysis("eigen").fit, faces, subjects),
    )
    yield Row(
        "`JointBayesian`'s fit", f"{_N_FACES:,} × {_N_COMPONENTS}", ours, "`LinearDiscriminantAnalysis`", theirs
    )
    left, right = metric.factors(faces)
    (ours, our_rates), (theirs, their_rates) = timed_by_turns(
        partial(verification_rates, lambda rows, columns: left[rows] @ right[columns].T, subjects, FARS),
        partial(_rates_by_roc, left, right, subjects),
        turns=2,
    )
    np.testing.assert_allclose(our_rates, their_rates, atol=1e-3)
    yield Row("verification rates of all pairs", f"{_N_FACES:,}", ours, "NumPy and `roc_curve`", theirs)


def measure(bench: Bench) -> Iterator[Row]:
    with process_cluster() as cluster:
        for size in SIZES[1:]:
            yield from _protocol(bench, cluster, "identify", _people(bench, size), "rank1")
        for size in (100, 4000):
            yield from _protocol(bench, cluster, "classify", _ages(bench, size), "accuracy")
    yield from _blufr()
