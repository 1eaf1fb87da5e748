"""BLUFR: verification over all pairs, and open-set identification, with Joint Bayesian scores."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dface.arrays import Floats
from dface.datasets import DISTRIBUTORS
from dface.evaluation.lists import read_blufr
from dface.evaluation.protocol import Fold, Metrics, Options, Protocol
from dface.method.identification import detection_identification_rates, rank_probes, verification_rates
from dface.method.joint_bayesian import JointBayesian
from dface.method.metrics import mean_less_deviation
from dface.pipeline.sweep import Described
from dface.recipe import MAX_SAMPLE

FARS = (0.001, 0.01, 0.1)
_RIDGES = {400: 0.001, 1000: 0.2}  # by the number of components, chosen on View 1


class Blufr(Protocol):
    align = "lfw"
    distributor = DISTRIBUTORS["lfw"]
    settings: ClassVar[Mapping[str, Any]] = {"sample": MAX_SAMPLE, "components": 400}
    needs_training = True

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._lists = read_blufr(options.lists_folder())
        self.listed = pd.DataFrame({"name": self._lists.names})

    @staticmethod
    def adapt(preset: Mapping[str, Any]) -> Mapping[str, Any]:
        """Joint Bayesian learns from labels what self-training guesses, and would overfit to its guesses."""
        if not preset.get("self_training"):
            return preset
        return {**preset, "self_training": 0, "components": preset["max_components"]}

    def plan(self, faces: pd.DataFrame) -> list[Fold]:
        return [Fold(number, trial.train, np.sort(trial.test)) for number, trial in enumerate(self._lists.trials)]

    def _factors(self, described: Described) -> tuple[Floats, Floats]:
        """The training faces' labels reach the metric, as the protocol intends, and never the descriptor."""
        # The more components, the less the few faces of each subject say of them.
        ridge = float(np.interp(described.training.shape[1], list(_RIDGES), list(_RIDGES.values())))
        metric = JointBayesian(ridge).fit(described.training, self._lists.labels[described.training_rows])
        return metric.factors(described.views)

    def score(self, fold: Fold, described: Described) -> dict[str, Floats]:
        trial, labels = self._lists.trials[fold.number], self._lists.labels
        left, right = self._factors(described)
        probes, gallery = (
            left[np.searchsorted(fold.test, trial.probes)],
            right[np.searchsorted(fold.test, trial.gallery)],
        )
        ranking = rank_probes(
            lambda rows, columns: probes[rows] @ gallery[columns].T,
            labels[trial.probes],
            labels[trial.gallery],
        )
        return {
            "vr": verification_rates(lambda rows, columns: left[rows] @ right[columns].T, labels[fold.test], FARS),
            "dir": detection_identification_rates(ranking, FARS),
        }

    def summarise(self, outcomes: list[dict[str, Floats]]) -> Metrics:
        figures = {}
        for name in ("vr", "dir"):
            rates = np.array([outcome[name] for outcome in outcomes])
            figures[name] = mean_less_deviation(rates) if len(rates) > 1 else rates[0]
            figures[f"{name}_mean"] = rates.mean(axis=0)
        return {name: pd.Series(rates, pd.Index(FARS, name="far")) for name, rates in figures.items()}

    def keep(self, fold: Fold, described: Described, path: Path) -> None:
        left, right = self._factors(described)
        names, subjects = np.array(self._lists.names)[fold.test], self._lists.labels[fold.test]
        in_gallery = np.isin(fold.test, self._lists.trials[fold.number].gallery)
        path.parent.mkdir(exist_ok=True)
        np.savez(path, name=names, subject=subjects, in_gallery=in_gallery, left=left, right=right)
