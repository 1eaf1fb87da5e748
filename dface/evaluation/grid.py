"""A sweep's recipes, and its figures as JSON and as one labelled dataset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from dface.errors import SettingError
from dface.evaluation.protocol import Metrics
from dface.recipe import LIST_KEYS, Recipe, inherit

MAX_RECIPES = 10_000


@dataclass(frozen=True)
class Grid:
    """Every combination of the settings that have several values, the last changing fastest."""

    axes: dict[str, list[Any]]
    recipes: list[Recipe]

    @classmethod
    def expand(cls, settings: Mapping[str, Any], defaults: Mapping[str, Any], base: Recipe | None) -> Self:
        swept = {
            key: [value.item() if isinstance(value, np.generic) else value for value in values]
            for key, values in settings.items()
            if isinstance(values, list | tuple | range | np.ndarray) and key not in LIST_KEYS
        }
        if not 1 <= math.prod(map(len, swept.values())) <= MAX_RECIPES:
            raise SettingError(f"a sweep must have from 1 to {MAX_RECIPES:,} combinations of settings")
        recipes = []
        for values in product(*swept.values()):
            chosen = {**settings, **dict(zip(swept, values, strict=True))}
            recipes.append(inherit(base, _fitting(defaults, chosen) | chosen))
        axes = {key: list(dict.fromkeys(getattr(recipe, key) for recipe in recipes)) for key in swept}
        for key in axes:
            if len(axes[key]) != len(swept[key]):
                raise SettingError(f"the sweep of {key} repeats a value")
        return cls(axes, recipes)

    def settings(self, place: int) -> dict[str, Any]:
        return self.recipes[place].only(*self.axes) if self.axes else {}

    def dataset(self, figures: Sequence[Metrics]) -> xr.Dataset:
        points = [xr.Dataset({name: _as_array(value) for name, value in metrics.items()}) for metrics in figures]
        for key, values in reversed(self.axes.items()):
            # Labels of one type, such as "raw" and "400", so that the dataset can be stored.
            labels = pd.Index(values if len(set(map(type, values))) == 1 else list(map(str, values)), name=key)
            runs = range(0, len(points), len(values))
            points = [xr.concat(points[start : start + len(values)], labels, join="outer") for start in runs]
        return points[0]


def as_json(metrics: Metrics) -> dict[str, Any]:
    return {
        name: {str(key): float(item) for key, item in value.items()} if isinstance(value, pd.Series) else value
        for name, value in metrics.items()
    }


def _as_array(value: Any) -> Any:
    return xr.DataArray(value) if isinstance(value, pd.Series) else value


def _fitting(defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """A protocol's way to reduce the descriptor gives way, as a whole, to the user's."""
    if "components" in chosen or chosen.get("projection") == "blocks":
        return {key: value for key, value in defaults.items() if key not in ("projection", "components")}
    return dict(defaults)
