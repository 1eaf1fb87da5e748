"""Running one experiment, and keeping its figures with the recipe and the seed that made them."""

import json
from pathlib import Path

import pandas as pd

import dface
from experiments.catalogue import EXPERIMENTS

RESULTS = Path(__file__).parent / "results"
# Where each of Adience's eight age groups starts. UTKFace's ages also fill the gaps between them.
_AGE_GROUPS = [0, 4, 8, 15, 25, 38, 48, 60, 200]


def run(name: str, data: Path, work: Path, folds: int | None, workers: int | None) -> None:
    protocol, folder, options = EXPERIMENTS[name]
    images = _age_manifest(data / folder, work) if folder == "utkface" else data / folder
    out = work / name
    dface.evaluate(protocol, images=images, lists=data / "lists", out=out, folds=folds, workers=workers, **options)
    report = json.loads((out / "result.json").read_bytes())

    # The settings that all of a sweep's recipes share stand once, and each result takes one line.
    results = report.pop("results", None) or [{key: report.pop(key) for key in list(report) if key != "folds"}]
    recipes = [result.pop("recipe") for result in results]
    shared = {key: value for key, value in recipes[0].items() if all(other[key] == value for other in recipes)}
    lines = [{"experiment": name, "protocol": protocol, "folds": report["folds"], "recipe": shared}]
    for recipe, result in zip(recipes, results, strict=True):
        rounded = json.loads(json.dumps(result), parse_float=lambda text: round(float(text), 5))
        lines.append({key: value for key, value in recipe.items() if key not in shared} | rounded)
    (RESULTS / f"{name}.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


def read(name: str) -> pd.DataFrame:
    """A row for each recipe, with every setting and figure; a rate at a FAR is a column like `vr.0.01`."""
    path = RESULTS / f"{name}.jsonl"
    if not path.exists():
        return pd.DataFrame()
    header, *results = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return pd.json_normalize([header["recipe"] | {"folds": header["folds"]} | result for result in results])


def _age_manifest(folder: Path, work: Path) -> Path:
    """UTKFace's files are named AGE_GENDER_RACE_TIME."""
    files = sorted(folder.resolve().glob("*.jpg"))
    ages = [int(file.name.partition("_")[0]) for file in files]
    groups = pd.cut(ages, _AGE_GROUPS, right=False, labels=[f"from {age}" for age in _AGE_GROUPS[:-1]])
    work.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"path": files, "age_group": groups}).to_csv(work / "utkface.csv", index=False)
    return work / "utkface.csv"
