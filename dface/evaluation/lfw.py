"""LFW's pair protocols, in the unsupervised category."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from dface.datasets import DISTRIBUTORS
from dface.errors import InputError
from dface.evaluation.lists import find_list, read_lfw_people
from dface.evaluation.protocol import Fold, Metrics, Options, Protocol
from dface.method import metrics
from dface.method.encoder import flip_free
from dface.method.identification import verification_rates
from dface.pipeline.sweep import Described
from dface.pipeline.verify import summarise
from dface.recipe import MAX_SAMPLE
from dface.tables.pairs import read_pairs


def _named(pairs: pd.DataFrame) -> list[str]:
    return sorted({*pairs["a"], *pairs["b"]})


class _Pairs(Protocol):
    align = "lfw"
    distributor = DISTRIBUTORS["lfw"]
    settings: ClassVar[Mapping[str, Any]] = {"sample": MAX_SAMPLE}

    def _prepare(self, pairs: pd.DataFrame, training: list[list[str]]) -> None:
        """From labelled pairs with a `fold`, and each fold's training images."""
        if "same" not in pairs or pairs["fold"].nunique() != len(training):
            raise InputError(
                f"the lists in {self.options.lists} do not give labelled pairs and people for each fold"
            )
        self._names = pd.Index(sorted(set(pairs["a"]).union(pairs["b"], *training)))
        self._pairs, self._training = pairs[["fold", "a", "b", "same"]], training
        self.listed = pd.DataFrame({"name": self._names})

    def _people(self, filename: str) -> list[list[str]] | None:
        """Each fold's images. None if the list is absent, as it is from LFW's usual download."""
        try:
            path = find_list(self.options.lists_folder(), filename)
        except InputError:
            self.remarks = {"trained_on": "pairs"}
            return None
        return read_lfw_people(path)

    def _rows(self, fold: int) -> Any:
        names = self._pairs.loc[self._pairs["fold"] == fold, ["a", "b"]].to_numpy()
        return self._names.get_indexer(names.ravel()).reshape(-1, 2)

    def plan(self, faces: pd.DataFrame) -> list[Fold]:
        return [
            Fold(number, self._names.get_indexer(pd.Index(names)), np.unique(self._rows(number)))
            for number, names in enumerate(self._training)
        ]

    def score(self, fold: Fold, described: Described) -> pd.DataFrame:
        scores = metrics.pair_products(
            flip_free(described.views), np.searchsorted(fold.test, self._rows(fold.number))
        )
        return self._pairs[self._pairs["fold"] == fold.number].assign(score=scores)

    def summarise(self, outcomes: list[pd.DataFrame]) -> Metrics:
        figures = summarise(self.table(outcomes))
        del figures["unscored"]
        by_fold = pd.Series([metrics.auc(fold["score"], fold["same"]) for fold in outcomes]).rename_axis("fold")
        return figures | ({"fold_auc": by_fold} if len(outcomes) > 1 else {})

    def table(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(outcomes)


class View1(_Pairs):
    """Fit on the development set's training people, and score its test pairs."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        pairs = read_pairs(find_list(options.lists_folder(), "pairsDevTest.txt")).assign(fold=0)
        training = self._people("peopleDevTrain.txt")
        self._prepare(
            pairs, training or [_named(read_pairs(find_list(options.lists_folder(), "pairsDevTrain.txt")))]
        )

    def score(self, fold: Fold, described: Described) -> pd.DataFrame:
        """Also the figures of all pairs of the test images, which are steadier than those of the listed pairs."""
        vectors = flip_free(described.views)
        people = pd.factorize(self._names[fold.test].str.rpartition("_").get_level_values(0))[0]
        similarity, is_same = vectors @ vectors.T, people[:, None] == people
        [tar] = verification_rates(lambda *tile: similarity[tile], people, [0.001])
        scored = super().score(fold, described)
        scored.attrs = {
            "all_pairs_auc": metrics.auc(metrics.each_pair(similarity), metrics.each_pair(is_same)),
            "all_pairs_tar": float(tar),
        }
        return scored

    def summarise(self, outcomes: list[pd.DataFrame]) -> Metrics:
        return super().summarise(outcomes) | cast(Metrics, outcomes[0].attrs)


class View2(_Pairs):
    """Ten folds, each fitted on all images of the people in the other nine."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        pairs = read_pairs(find_list(options.lists_folder(), "pairs.txt"))
        pairs = pairs if "fold" in pairs else pairs.assign(fold=0)
        people = self._people("people.txt") or [_named(own) for _, own in pairs.groupby("fold")]
        training = [[name for other in people if other is not own for name in other] for own in people]
        self._prepare(pairs, training)
