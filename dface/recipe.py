"""One frozen, validated description of a descriptor, with the presets."""

import difflib
import math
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

AlignmentName = Literal["detect", "crop", "lfw", "eyes"]
WhichFaces = Literal["all", "central"]  # of a photo

_COMPLETE = ("ica", "ica-natural")

MAX_RESIDUAL_WORDS = 1024  # a word's number takes the place of the last bits of its distance
MIN_FACES = 10
MAX_SAMPLE = 30_000  # the Gram matrix of so many faces takes 3.6 GB

# The settings that decide the filters and codebooks, and those that decide how words are counted.
VOCABULARY_KEYS = (
    *("blocks", "landmarks", "border", "symmetric", "straighten"),
    *("window_height", "window_width", "grid_rows", "grid_columns", "block_height", "block_width"),
    *("filters", "n_filters", "patch_size", "patch_sizes", "position"),
    *("dimensions", "reconstruction", "patches", "words"),
)
CODING_KEYS = ("coding", "neighbors", "beta", "power", "stride")
REFINING_KEYS = ("ridge", "self_training")
LIST_KEYS = ("landmarks", "patch_sizes")  # several values of these are one setting, and no sweep

_BEYOND_THE_PAPER = {
    **{"window_height": 144, "window_width": 107, "grid_columns": 6, "symmetric": True},
    **{"filters": "pca", "dimensions": 14, "position": 1, "patches": 20_000, "coding": "residual"},
    **{"ridge": 2, "self_training": 3},
}

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "best": _BEYOND_THE_PAPER | {"straighten": True, "patch_sizes": (9, 15), "stride": 2, "max_components": 1000},
    "fast": _BEYOND_THE_PAPER | {"words": 64, "stride": 3, "max_components": 500},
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

    kind: Literal["hard", "soft", "fasa", "residual"]
    neighbors: int
    beta: float
    power: float = 0.5


class Recipe(BaseModel):
    """Every setting of a descriptor. `make_recipe` builds one, and docs/recipes.md says what each means."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    lighting: Literal["none", "tan-triggs"] = "none"
    blocks: Literal["grid", "landmarks"] = "grid"
    landmarks: tuple[str, ...] = ()
    border: Literal["around", "inside"] = "around"
    window_height: int = Field(WINDOW[0], ge=3, le=CANVAS[0])
    window_width: int = Field(WINDOW[1], ge=3, le=CANVAS[1])
    grid_rows: int = Field(7, ge=1, le=32)
    grid_columns: int = Field(4, ge=1, le=32)
    block_height: int = Field(30, ge=3)
    block_width: int = Field(27, ge=3)
    symmetric: bool = False
    straighten: bool = False

    filters: Literal["pixels", "pca", "ica", "rica", "ica-natural", "ring", "lbp"] = "rica"
    patch_sizes: tuple[Annotated[int, Field(ge=3, le=31)], ...] = Field((), max_length=8)
    patch_size: int = Field(default_factory=lambda so_far: _usual_patch_size(so_far), ge=3, le=31)
    dimensions: int = Field(16, ge=2, le=256)
    position: float = Field(0.0, ge=0, le=10)
    n_filters: int = Field(default_factory=lambda so_far: _usual_n_filters(so_far), ge=0, le=1024)
    reconstruction: float = Field(0.1, gt=0, le=1e6)
    patches: int = Field(100_000, ge=100, le=2_000_000)

    stride: int = Field(1, ge=1, le=16)
    coding: Literal["hard", "soft", "fasa", "residual"] = Field(
        default_factory=lambda so_far: "hard" if so_far["filters"] == "lbp" else "soft"
    )
    words: int = Field(default_factory=lambda so_far: _usual_words(so_far), ge=2, le=65_536)
    neighbors: int = Field(default_factory=lambda so_far: _usual_neighbors(so_far), ge=1, le=1024)
    beta: float = Field(default_factory=lambda so_far: 5.0 if so_far["coding"] == "residual" else 0.2, ge=0, le=1e6)
    power: float = Field(0.3, gt=0, le=1)

    projection: Literal["global", "blocks"] = "global"
    variance: float = Field(0.4, gt=0, lt=1)
    components: Annotated[int, Field(ge=1)] | Literal["auto", "raw"] = "auto"
    max_components: int = Field(900, ge=1)
    ridge: float = Field(0.0, ge=0, le=1e6)
    self_training: int = Field(0, ge=0, le=20)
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
        pixels, is_learnt = min(self.sizes) ** 2, self.filters in ("pca", "rica", *_COMPLETE)
        block, window = (self.block_height, self.block_width), (self.window_height, self.window_width)
        room = min(CANVAS[0] - window[0], CANVAS[1] - window[1]) // 2
        for is_wrong, cause in [
            (any(size % 2 == 0 for size in self.sizes), "patch_size must be odd, for a patch to have a centre"),
            (self.patch_size != max(self.sizes), "patch_size must be the largest of patch_sizes"),
            (block[0] > window[0] or block[1] > window[1], "a block must fit in the window"),
            (
                self.blocks == "grid" and self.margin > room,
                f"the window leaves {room} pixels of the canvas around it, and a patch needs {self.margin}",
            ),
            (self.position > 0 and self.filters != "pca", "position needs filters=pca"),
            (
                self.coding == "residual" and self.words > MAX_RESIDUAL_WORDS,
                f"coding=residual takes at most {MAX_RESIDUAL_WORDS} words",
            ),
            (
                self.filters == "lbp" and (self.patch_sizes or self.stride > 1 or block[0] % 3 or block[1] % 3),
                "filters=lbp takes no patch_sizes or stride, and needs blocks whose sides are multiples of 3",
            ),
            (is_learnt and self.dimensions >= pixels, f"dimensions must be below a patch's {pixels} pixels"),
            (
                self.filters == "rica" and self.n_filters < self.dimensions,
                f"RICA's n_filters must be at least dimensions={self.dimensions}",
            ),
            (
                self.filters != "rica" and self.n_filters != _usual_n_filters(dict(self)),
                f"filters={self.filters} has n_filters={_usual_n_filters(dict(self))}",
            ),
            (self.filters == "ring" and min(self.sizes) < 9, "filters=ring needs a patch_size of 9 or more"),
            (
                self.filters == "lbp" and (self.coding, self.words) != ("hard", _usual_words(dict(self))),
                f"filters=lbp has coding=hard and words={_usual_words(dict(self))}",
            ),
            (
                self.border == "inside" and (self.filters == "lbp" or self.patch_size > min(block) - 2),
                f"border=inside needs a patch_size of at most {min(block) - 2}, and filters other than lbp",
            ),
            (self.blocks == "landmarks" and self.flip, "blocks=landmarks needs flip=false"),
            (
                self.blocks == "landmarks" and (self.symmetric or self.straighten),
                "symmetric and straighten need blocks=grid",
            ),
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
    def sizes(self) -> tuple[int, ...]:
        return self.patch_sizes or (self.patch_size,)

    @property
    def margin(self) -> int:
        """How far patches reach beyond their block."""
        return self.patch_size // 2 if self.border == "around" else 0

    @property
    def histogram_shape(self) -> tuple[int, ...]:
        """Of one block: a count for each word, or a residual."""
        return (self.words, self.n_filters) if self.coding == "residual" else (self.words,)

    @property
    def histogram_size(self) -> int:
        return math.prod(self.histogram_shape)

    @property
    def word_coding(self) -> Coding:
        if self.coding == "residual":
            return Coding(self.coding, self.neighbors, self.beta, self.power)
        if self.coding == "hard" or self.neighbors == 1:
            return Coding("hard", 1, 0.0)
        return Coding(self.coding, self.neighbors, self.beta)

    @property
    def reduction(self) -> Literal["global", "blocks", "raw"]:
        return "raw" if self.components == "raw" else self.projection

    @property
    def n_views(self) -> int:
        """That are projected, each by itself."""
        return 2 if self.flip and not self.symmetric else 1

    @property
    def cuts_per_view(self) -> int:
        """The versions of a face whose codes are averaged before the projection."""
        return (1 + self.symmetric) * (1 + self.straighten)

    @property
    def n_cuts(self) -> int:
        """Of a face, in all its views."""
        return self.n_views * self.cuts_per_view

    @property
    def is_self_trained(self) -> bool:
        return self.self_training > 0 and self.reduction == "global"

    @property
    def is_refined(self) -> bool:
        """Whether the projection is more than WPCA."""
        return self.is_self_trained or (self.ridge > 0 and self.reduction == "global")

    def only(self, *keys: str) -> dict[str, Any]:
        return {key: getattr(self, key) for key in keys}

    def usual_components(self, n_faces: int) -> int:
        # Whitening many components of the very faces that will be compared makes them all equally unlike.
        return min(self.max_components, max(n_faces // 10, min(n_faces // 3, 10), 1))

    def require_faces(self, n_faces: int) -> None:
        """Refuse a fit on too few different faces."""
        if n_faces < MIN_FACES:
            raise InputError(f"a fit needs at least {MIN_FACES} different faces, and there are {n_faces}")
        if isinstance(self.components, int) and self.components >= n_faces:
            raise InputError(
                f"components={self.components} needs more than {self.components} different faces in the "
                f"fit, and there are {n_faces}" + (": raise the setting 'sample'" if n_faces == self.sample else "")
            )

    def n_components(self, n_faces: int) -> int:
        """How many components WPCA keeps when it is fitted on so many different faces. Raw keeps none."""
        if self.components == "auto":
            return self.usual_components(n_faces)
        return 0 if self.components == "raw" else self.components

    def principal_range(self, n_faces: int) -> tuple[int, int]:
        """The least and the most principal components of use. Self-training chooses among all that it is given."""
        count = self.n_components(n_faces)
        if not self.is_self_trained:
            return count, count
        return 1 if self.components == "auto" else count, max(count, min(self.max_components, n_faces - 1))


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
    """The recipe of a fit that keeps the filters and codebooks of any ``base``, and by default its methods."""
    if base is None:
        return validate(settings)
    recipe = validate({**base.only(*VOCABULARY_KEYS, *CODING_KEYS, *REFINING_KEYS), **settings})
    for key in VOCABULARY_KEYS:
        if getattr(recipe, key) != getattr(base, key):
            raise SettingError(f"the model to start from has {key}={getattr(base, key)}, which can't change")
    return recipe


def _usual_patch_size(settings: Mapping[str, Any]) -> int:
    return int(max(settings["patch_sizes"], default={"lbp": 5, "ring": 25}.get(settings["filters"], 11)))


def _usual_n_filters(settings: Mapping[str, Any]) -> int:
    dimensions, pixels = settings["dimensions"], settings["patch_size"] ** 2
    counts = {"pixels": pixels, "rica": 2 * dimensions, "ring": RING_SAMPLES, "lbp": 0}
    return int(counts.get(settings["filters"], dimensions + 2 * (settings["position"] > 0)))


def _usual_words(settings: Mapping[str, Any]) -> int:
    if settings["filters"] == "lbp":
        return LBP_CODES * LBP_CELLS[settings["blocks"]] ** 2
    return 128 if settings["coding"] == "residual" else 4096


def _usual_neighbors(settings: Mapping[str, Any]) -> int:
    usual = 4 if settings["coding"] == "residual" else 15 if settings["filters"] in _COMPLETE else 40
    return int(min(usual, settings["words"]))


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
