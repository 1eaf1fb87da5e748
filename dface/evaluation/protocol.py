"""What every protocol provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from dface.arrays import Integers
from dface.errors import SettingError
from dface.pipeline.sweep import Described

# A metric is a number, or a series whose index is named for its dimension, such as `far` or `fold`.
type Metrics = dict[str, Any]


class Fold(NamedTuple):
    """Rows of the table of faces: those that may be learnt from, and those to describe."""

    number: int
    train: Integers
    test: Integers


@dataclass(frozen=True)
class Options:
    lists: str | Path | None
    label: str
    seed: int

    def lists_folder(self) -> str | Path:
        if self.lists is None:
            raise SettingError("this protocol needs --lists, the folder of its lists")
        return self.lists


class Protocol(ABC):
    align: ClassVar[str | None] = None  # unless the user names another
    settings: ClassVar[Mapping[str, Any]] = {}  # that replace a recipe's defaults
    distributor: ClassVar[str] = ""
    needs_training: ClassVar[bool] = False  # whether scoring uses the training faces' vectors
    # The images that a benchmark's lists name, in a column `name`, with whatever else they say of them.
    # A protocol for the user's own data has none, and takes the whole source.
    listed: pd.DataFrame | None = None
    remarks: Mapping[str, str] = {}  # for the result, where the protocol could not be followed to the letter

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def plan(self, faces: pd.DataFrame) -> list[Fold]:
        """Split the usable faces, whose index is their row."""

    @abstractmethod
    def score(self, fold: Fold, described: Described) -> Any:
        """One fold's outcome under one recipe."""

    @abstractmethod
    def summarise(self, outcomes: list[Any]) -> Metrics:
        """The figures of one recipe over the folds."""

    @staticmethod
    def adapt(preset: Mapping[str, Any]) -> Mapping[str, Any]:
        """A preset's settings as this protocol takes them, before the user's own."""
        return preset

    def fit_settings(self, n_train: int) -> Mapping[str, Any]:
        """Defaults that depend on the number of different faces in the smallest training set."""
        return {}

    def table(self, outcomes: list[Any]) -> pd.DataFrame | None:
        """The rows of `scores.csv`, if the protocol writes one."""
        return None

    def keep(self, fold: Fold, described: Described, path: Path) -> None:  # noqa: B027
        """Save what scores that are too many for a table can be recomputed from."""
