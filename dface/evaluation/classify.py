"""Classification of a label by a linear SVM, in five folds. Adience is a list on top of it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.svm import LinearSVC

from dface.datasets import DISTRIBUTORS
from dface.errors import InputError
from dface.evaluation.lists import read_adience
from dface.evaluation.protocol import Fold, Metrics, Options, Protocol
from dface.method.encoder import flip_free
from dface.method.metrics import standard_error
from dface.pipeline.sweep import Described

_FOLDS = 5


class Classify(Protocol):
    """A manifest's column `fold` gives the folds. Otherwise they are stratified, and keep subjects whole."""

    settings: ClassVar[Mapping[str, Any]] = {"projection": "blocks", "sample": 2000, "flip": False}

    @property
    def _label(self) -> str:
        return "_".join(self.options.label.lower().split())

    def plan(self, faces: pd.DataFrame) -> list[Fold]:
        if self._label not in faces:
            raise InputError(f"the images have no column {self._label!r}: choose from {', '.join(faces.columns)}")
        self._faces = faces = faces[faces[self._label].notna() & faces[self._label].ne("")]
        if faces[self._label].nunique() < 2:
            raise InputError(f"classify needs at least two values of {self._label!r}")
        self._folds = faces["fold"].rank(method="dense").astype(int) - 1 if "fold" in faces else self._split()
        trains = [faces.index[self._folds != number].to_numpy() for number in range(self._folds.max() + 1)]
        if any(faces[self._label][train].nunique() < 2 for train in trains):
            raise InputError(f"each fold needs two values of {self._label!r} in the other folds")
        # The SVM learns from every training face, so those are described too.
        return [Fold(number, train, faces.index.to_numpy()) for number, train in enumerate(trains)]

    def _split(self) -> pd.Series[int]:
        labels, subjects = self._faces[self._label], self._faces["subject"]
        if labels.value_counts().max() < _FOLDS:
            raise InputError(f"{_FOLDS} folds need a value of {self._label!r} that {_FOLDS} faces have")
        # A folder that stands for a class, or for the whole set, is not a person.
        are_people = subjects.nunique() >= _FOLDS and subjects.groupby(labels).nunique().max() > 1
        groups = subjects.where(subjects.ne("") & are_people, self._faces["name"])
        splitter = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=self.options.seed % 2**32)
        folds = pd.Series(0, labels.index)
        for number, (_, test) in enumerate(splitter.split(labels, labels, groups)):
            folds.iloc[test] = number
        return folds.rank(method="dense").astype(int) - 1

    def score(self, fold: Fold, described: Described) -> pd.DataFrame:
        vectors, labels = flip_free(described.views), self._faces[self._label]
        is_test = (self._folds == fold.number).to_numpy()
        svm = LinearSVC(random_state=0).fit(vectors[~is_test], labels[~is_test].to_numpy())
        tested = {"fold": fold.number, "name": self._faces["name"][is_test], "label": labels[is_test]}
        return pd.DataFrame(tested).assign(predicted=svm.predict(vectors[is_test]))

    def summarise(self, outcomes: list[pd.DataFrame]) -> Metrics:
        by_fold = pd.Series([fold["label"].eq(fold["predicted"]).mean() for fold in outcomes]).rename_axis("fold")
        error = {"accuracy_se": standard_error(by_fold)} if len(by_fold) > 1 else {}
        return {"accuracy": float(np.mean(by_fold)), **error, "fold_accuracy": by_fold}

    def table(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(outcomes)


class Adience(Classify):
    align = "eyes"
    distributor = DISTRIBUTORS["adience"]
    _label = "age_group"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.listed = read_adience(options.lists_folder()).drop_duplicates("name").astype({"fold": str})
