"""One frozen, validated description of a descriptor, with the presets."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dface.errors import InputError, SettingError

# (rows, columns) of the paper's window, and of the canvas that is stored around it with the same centre.
WINDOW = (150, 81)
CANVAS = (180, 145)
# The LFW-a frame, and the (row, column) in it of the canvas's first pixel.
LFW_FRAME = (250, 250)
CANVAS_CORNER = (35, 53)
# LFW-a's median eye positions as (x, y) on the canvas, the image's left one first.
CANVAS_EYES = ((49.5, 78.5), (96.0, 77.7))

_COMPLETE = ("ica", "ica-natural")

MIN_FACES = 10
MAX_SAMPLE = 30_000  # the Gram matrix of so many faces takes 3.6 GB

# The settings that decide the filters and codebooks, and those that decide how words are counted.
VOCABULARY_KEYS = (
    *("blocks", "landmarks", "border", "filters", "n_filters", "patch_size"),
    *("dimensions", "reconstruction", "patches", "words"),
)
CODING_KEYS = ("coding", "neighbors", "beta")

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "paper-10k": {"words": 10_000, "neighbors": 60},
    "ica-natural": {"filters": "ica-natural"},
    "lbp": {"filters": "lbp"},
    "le": {"filters": "ring", "words": 256, "coding": "hard"},
    "highdimlbp": {"filters": "lbp", "blocks": "landmarks", "patch_size": 7, "flip": False},
}

LBP_CODES = 59  # the uniform patterns of 8 bits, and one for all the rest
LBP_CELLS = {"grid": 3, "landmarks": 4}  # along each side of a block
RING_SAMPLES = 25


class Coding(NamedTuple):
    """How a feature is shared among words."""

    kind: Literal["hard", "soft", "fasa"]
    neighbors: int
    beta: float


class Recipe(BaseModel):
    """Every setting of a descriptor. `make_recipe` builds one, and docs/recipes.md says what each means."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lighting: Literal["none", "tan-triggs"] = "none"
    blocks: Literal["grid", "landmarks"] = "grid"
    landmarks: tuple[str, ...] = ()
    border: Literal["around", "inside"] = "around"

    filters: Literal["pixels", "ica", "rica", "ica-natural", "ring", "lbp"] = "rica"
    patch_size: int = Field(default_factory=lambda so_far: _usual_patch_size(so_far), ge=3, le=31)
    dimensions: int = Field(16, ge=2, le=256)
    n_filters: int = Field(default_factory=lambda so_far: _usual_n_filters(so_far), ge=0, le=1024)
    reconstruction: float = Field(0.1, gt=0, le=1e6)
    patches: int = Field(100_000, ge=100, le=2_000_000)
    words: int = Field(default_factory=lambda so_far: _usual_words(so_far), ge=2, le=65_536)

    coding: Literal["hard", "soft", "fasa"] = Field(
        default_factory=lambda so_far: "hard" if so_far["filters"] == "lbp" else "soft"
    )
    neighbors: int = Field(default_factory=lambda so_far: _usual_neighbors(so_far), ge=1, le=1024)
    beta: float = Field(0.2, ge=0, le=1e6)

    projection: Literal["global", "blocks"] = "global"
    variance: float = Field(0.4, gt=0, lt=1)
    components: Annotated[int, Field(ge=1)] | Literal["auto", "raw"] = "auto"
    max_components: int = Field(900, ge=1)
    flip: bool = True
    sample: int = Field(10_000, ge=MIN_FACES, le=MAX_SAMPLE)
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="before")
    @classmethod
    def _ica_is_complete(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if settings.get("filters") in _COMPLETE and "n_filters" in settings:
            return {"dimensions": settings["n_filters"], **settings}
        return settings

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        pixels, is_learnt = self.patch_size**2, self.filters in ("rica", *_COMPLETE)
        for is_wrong, cause in [
            (self.patch_size % 2 == 0, "patch_size must be odd, for a patch to have a centre"),
            (is_learnt and self.dimensions >= pixels, f"dimensions must be below a patch's {pixels} pixels"),
            (
                self.filters == "rica" and self.n_filters < self.dimensions,
                f"RICA's n_filters must be at least dimensions={self.dimensions}",
            ),
            (
                self.filters != "rica" and self.n_filters != _usual_n_filters(dict(self)),
                f"filters={self.filters} has n_filters={_usual_n_filters(dict(self))}",
            ),
            (self.filters == "ring" and self.patch_size < 9, "filters=ring needs a patch_size of 9 or more"),
            (
                self.filters == "lbp" and (self.coding, self.words) != ("hard", _usual_words(dict(self))),
                f"filters=lbp has coding=hard and words={_usual_words(dict(self))}",
            ),
            (
                self.border == "inside" and (self.filters == "lbp" or self.patch_size > 25),
                "border=inside needs a patch_size of at most 25, and filters other than lbp",
            ),
            (self.blocks == "landmarks" and self.flip, "blocks=landmarks needs flip=false"),
            (self.blocks == "grid" and self.landmarks, "landmarks need blocks=landmarks"),
            (
                self.projection == "blocks" and isinstance(self.components, int),
                "projection=blocks takes variance, not a number of components",
            ),
            (self.words > self.patches, f"words={self.words} is more than patches={self.patches}"),
            (self.neighbors > self.words, f"neighbors={self.neighbors} is more than words={self.words}"),
        ]:
            if is_wrong:
                raise ValueError(cause)
        return self

    @property
    def word_coding(self) -> Coding:
        if self.coding == "hard" or self.neighbors == 1:
            return Coding("hard", 1, 0.0)
        return Coding(self.coding, self.neighbors, self.beta)

    @property
    def reduction(self) -> Literal["global", "blocks", "raw"]:
        return "raw" if self.components == "raw" else self.projection

    @property
    def n_views(self) -> int:
        return 2 if self.flip else 1

    def only(self, *keys: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys}

    def usual_components(self, n_faces: int) -> int:
        # Whitening many components of the very faces that will be compared makes them all equally unlike.
        return min(self.max_components, max(n_faces // 10, min(n_faces // 3, 10), 1))

    def n_components(self, n_faces: int) -> int:
        """How many components WPCA keeps when it is fitted on so many different faces. Raw keeps none."""
        if n_faces < MIN_FACES:
            raise InputError(f"a fit needs at least {MIN_FACES} different faces, and there are {n_faces}")
        if self.components == "auto":
            return self.usual_components(n_faces)
        if self.components != "raw" and self.components >= n_faces:
            raise InputError(
                f"components={self.components} needs more than {self.components} different faces in the "
                f"fit, and there are {n_faces}" + (": raise the setting 'sample'" if n_faces == self.sample else "")
            )
        return 0 if self.components == "raw" else self.components


RecipeSource = Recipe | Mapping[str, Any] | str | Path | None


def make_recipe(preset: str | None = None, recipe: RecipeSource = None, /, **settings: Any) -> Recipe:
    """A preset, overridden by a recipe (a `Recipe`, a mapping or a TOML file), overridden by settings."""
    return validate(gather_settings(preset, recipe, settings))


def gather_settings(preset: str | None, recipe: RecipeSource, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What the user has set, in `make_recipe`'s order, before any default is filled in."""
    if preset is not None and preset not in PRESETS:
        raise SettingError(f"unknown preset {preset!r}: {_suggest(preset, PRESETS)}")
    if isinstance(recipe, Recipe):
        recipe = recipe.only(*recipe.model_fields_set)
    elif isinstance(recipe, str | Path):
        recipe = _read_toml(Path(recipe))
    return {**PRESETS[preset or "paper"], **(recipe or {}), **settings}


def refuse_unknown(keys: Iterable[str]) -> None:
    for key in keys:
        if key not in Recipe.model_fields:
            raise SettingError(f"unknown setting {key!r}: {_suggest(key, Recipe.model_fields)}")


def validate(settings: Mapping[str, Any]) -> Recipe:
    refuse_unknown(settings)
    try:
        return Recipe(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise SettingError(f"impossible settings: {first['ctx']['error']}") from None
        key, cause = str(first["loc"][0]), first["msg"].removeprefix("Input ")
        if key == "components":
            cause = "should be a whole number above 0, 'auto' or 'raw'"
        raise SettingError(f"impossible setting {key}={first['input']}: it {cause}") from None


def inherit(base: Recipe | None, settings: Mapping[str, Any]) -> Recipe:
    """The recipe of a fit that keeps the filters and codebooks of any ``base``, and by default its coding."""
    if base is None:
        return validate(settings)
    recipe = validate({**base.only(*VOCABULARY_KEYS, *CODING_KEYS), **settings})
    for key in VOCABULARY_KEYS:
        if getattr(recipe, key) != getattr(base, key):
            raise SettingError(f"the model to start from has {key}={getattr(base, key)}, which can't change")
    return recipe


def _usual_patch_size(settings: Mapping[str, Any]) -> int:
    return {"lbp": 5, "ring": 25}.get(settings["filters"], 11)


def _usual_n_filters(settings: Mapping[str, Any]) -> int:
    dimensions, pixels = settings["dimensions"], settings["patch_size"] ** 2
    counts = {"pixels": pixels, "rica": 2 * dimensions, "ring": RING_SAMPLES, "lbp": 0}
    return int(counts.get(settings["filters"], dimensions))


def _usual_words(settings: Mapping[str, Any]) -> int:
    return LBP_CODES * LBP_CELLS[settings["blocks"]] ** 2 if settings["filters"] == "lbp" else 4096


def _usual_neighbors(settings: Mapping[str, Any]) -> int:
    return int(min(15 if settings["filters"] in _COMPLETE else 40, settings["words"]))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingError(f"the recipe {path} can't be read: {error.strerror}") from error
    except ValueError as error:
        raise SettingError(f"the recipe {path} is not TOML: {error}") from error


def _suggest(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), list(choices), n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
