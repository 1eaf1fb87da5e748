"""Identification: probes against a gallery, which is all that the fit sees. FERET is a list on top of it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dface.arrays import Integers
from dface.datasets import DISTRIBUTORS
from dface.errors import InputError
from dface.evaluation.lists import feret_subject, read_feret
from dface.evaluation.protocol import Fold, Metrics, Options, Protocol
from dface.method.encoder import flip_free
from dface.method.identification import Ranking, cmc, detection_identification_rates, rank_probes
from dface.pipeline.sweep import Described

_TRIALS = 5
_RANKS = pd.Index([1, 2, 5, 10, 20], name="rank")
_FARS = pd.Index([0.01, 0.1], name="far")


class Identify(Protocol):
    """A manifest's column `set` says which faces are the `gallery`, and names the sets of probes.

    Without one there are five trials. Each leaves a fifth of the subjects out as impostors, and enrols a
    random half of the faces of the rest.
    """

    def plan(self, faces: pd.DataFrame) -> list[Fold]:
        self._faces, rows = faces, faces.index.to_numpy()
        if faces["subject"].eq("").any() or faces["subject"].nunique() < 2:
            raise InputError("identify needs every face's subject: a folder for each, or a manifest's column")
        galleries = self._given_gallery() if "set" in faces else self._random_galleries()
        for gallery in galleries:
            if not faces["subject"].drop(gallery).isin(faces["subject"][gallery]).any():
                raise InputError("identify needs a probe whose subject is in the gallery, and there is none")
        return [Fold(number, gallery, rows) for number, gallery in enumerate(galleries)]

    def _given_gallery(self) -> list[Integers]:
        return [self._faces.index[self._faces["set"].str.lower() == "gallery"].to_numpy()]

    def _random_galleries(self) -> list[Integers]:
        rng, galleries = np.random.default_rng(self.options.seed), []
        subjects = self._faces["subject"]
        n_trials = min(_TRIALS, subjects.nunique())
        for left_out in np.array_split(rng.permutation(subjects.unique().to_numpy()), n_trials):
            enrolled = subjects[~subjects.isin(left_out)].sample(frac=1, random_state=rng)
            by_subject = enrolled.groupby(enrolled)
            is_chosen = by_subject.cumcount() < (by_subject.transform("size") // 2).clip(lower=1)
            galleries.append(np.sort(enrolled.index[is_chosen]))
        return galleries

    def fit_settings(self, n_train: int) -> Mapping[str, Any]:
        # No probe is fitted, so many components do no harm.
        return {"components": min(n_train - 1, 900)}

    def _probe_sets(self, fold: Fold) -> dict[str, Integers]:
        probes = self._faces.drop(fold.train)
        if "set" not in probes:
            return {}
        return {str(name): members.index.to_numpy() for name, members in probes.groupby("set")}

    def score(self, fold: Fold, described: Described) -> pd.DataFrame:
        vectors, subjects, names = flip_free(described.views), self._faces["subject"], self._faces["name"]
        probe_rows = np.setdiff1d(fold.test, fold.train)
        probes, gallery = (vectors[np.searchsorted(fold.test, rows)] for rows in (probe_rows, fold.train))
        ranking = rank_probes(
            lambda rows, columns: probes[rows] @ gallery[columns].T,
            subjects[probe_rows],
            subjects[fold.train],
        )
        outcome = pd.DataFrame({"fold": fold.number, "probe": names[probe_rows], **ranking._asdict()})
        outcome.attrs["sets"] = {name: rows.tolist() for name, rows in self._probe_sets(fold).items()}
        return outcome.assign(best_match=names[fold.train[ranking.best_row]].to_numpy())

    def summarise(self, outcomes: list[pd.DataFrame]) -> Metrics:
        rankings = [Ranking(*(outcome[field].to_numpy() for field in Ranking._fields)) for outcome in outcomes]
        curve = pd.Series(np.mean([cmc(ranking, _RANKS) for ranking in rankings], axis=0), _RANKS)
        figures: Metrics = {"rank1": float(curve[1]), "cmc": curve}
        if all((ranking.rank == 0).any() for ranking in rankings):
            rates = [detection_identification_rates(ranking, _FARS.tolist()) for ranking in rankings]
            figures["dir"] = pd.Series(np.mean(rates, axis=0), _FARS)
        ranks = outcomes[0]["rank"]
        by_set = {name: ranks[rows][ranks > 0] for name, rows in outcomes[0].attrs["sets"].items()}
        if by_set:
            rates_by_set = {name: found.eq(1).mean() for name, found in by_set.items() if len(found)}
            figures["rank1_by_set"] = pd.Series(rates_by_set).rename_axis("set")
        return figures

    def table(self, outcomes: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(outcomes).rename(columns={"best": "score"})[
            ["fold", "probe", "rank", "best_match", "score"]
        ]


class Feret(Identify):
    align = "eyes"
    distributor = DISTRIBUTORS["feret"]
    settings: ClassVar[Mapping[str, Any]] = {"lighting": "tan-triggs", "flip": False}

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._lists = read_feret(options.lists_folder())
        probes = (stem for stems in self._lists.probes.values() for stem in stems)
        stems = pd.Index(dict.fromkeys([*self._lists.gallery, *probes]), name="name")
        sets = np.where(stems.isin(self._lists.gallery), "gallery", "probe")
        landmarks = self._lists.landmarks.reindex(stems)
        self.listed = landmarks.assign(subject=stems.map(feret_subject), set=sets).reset_index()

    def fit_settings(self, n_train: int) -> Mapping[str, Any]:
        return {"components": n_train - 1}

    def _probe_sets(self, fold: Fold) -> dict[str, Integers]:
        """The sets overlap: dup2 is part of dup1."""
        names = self._faces["name"]
        return {name: names.index[names.isin(stems)].to_numpy() for name, stems in self._lists.probes.items()}
