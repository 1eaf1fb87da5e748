"""The landmarks that a faces store has for a recipe that is built around them."""

import numpy as np

from dface.arrays import Floats, Integers
from dface.errors import InputError
from dface.recipe import CANVAS, Recipe
from dface.stores.store import Store

_EYES = {"left_eye", "right_eye"}


def with_landmarks(recipe: Recipe, faces: Store, *, is_fixed: bool = False) -> Recipe:
    """The recipe with its landmarks named: by default all that the faces have, if they have more than eyes."""
    known = faces.attrs["landmark_names"]
    if missing := [name for name in recipe.landmarks if name not in known]:
        raise InputError(
            f"{faces} has no landmark {', '.join(missing)}: they come from a manifest or --align detect"
        )
    if recipe.blocks == "grid" or recipe.landmarks or is_fixed or set(known) <= _EYES:
        return recipe
    return recipe.model_copy(update={"landmarks": tuple(sorted(known))})


def read_landmarks(faces: Store, rows: Integers, recipe: Recipe) -> Floats | None:
    if not recipe.landmarks:
        return None
    return pick_landmarks(faces.read_rows("landmarks", rows), faces.attrs["landmark_names"], recipe)


def pick_landmarks(points: Floats, names: list[str], recipe: Recipe) -> Floats | None:
    """The recipe's (face, landmark, 2) canvas positions. One that a face lacks is put at the canvas's centre."""
    points = points[:, [names.index(name) for name in recipe.landmarks]]
    return np.where(np.isnan(points), np.array(CANVAS[::-1]) / 2, points) if recipe.landmarks else None
