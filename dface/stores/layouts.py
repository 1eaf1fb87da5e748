"""Every store's variables, declared once. docs/stores.md describes them."""

from typing import Any, NamedTuple

import numpy as np

from dface.status import PENDING

FORMAT_VERSION = 1
GROUP = "likely_person"  # the coordinate of a descriptors store that `group` writes


class Variable(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: Any
    fill: Any  # what a reader sees where nothing has been written

    def named(self, n_dimensions: int) -> tuple[str, ...]:
        """With residual coding, a word's one number is one for each filter."""
        after = self.dimensions.index("word") + 1 if n_dimensions > len(self.dimensions) else 0
        return (*self.dimensions[:after], "filter", *self.dimensions[after:]) if after else self.dimensions


def _floats(*dimensions: str) -> Variable:
    return Variable(dimensions, np.float32, np.nan)


def _pixels(*dimensions: str) -> Variable:
    return Variable(dimensions, np.uint8, 0)


_OUTCOME = {
    "status": Variable(("face",), str, PENDING),
    "reason": Variable(("face",), str, ""),
    "key": Variable(("face",), np.uint64, 0),
}
_VOCABULARY = {
    "filters": _floats("block", "filter", "row", "column"),
    "codebook": _floats("block", "word", "filter"),
    "straightening": _floats("round", "cue", "move"),
}
_PRINCIPAL = {"training": _floats("sample", "component"), "levels": _floats("component")}

LAYOUTS: dict[str, dict[str, Variable]] = {
    "faces": {
        "pixels": _pixels("face", "row", "column"),
        "landmarks": _floats("face", "landmark", "axis"),
        "digest": Variable(("face",), np.uint64, 0),
        **_OUTCOME,
    },
    "patches": {"patches": _pixels("block", "sample", "row", "column")},
    "model": {
        **_VOCABULARY,
        "digest": Variable(("sample",), np.uint64, 0),
        "mean": _floats("block", "word"),
        "projection": _floats("block", "word", "component"),
    },
    "descriptors": {
        "descriptor": _floats("face", "component"),
        "histogram": _floats("face", "view", "block", "word"),
        **_OUTCOME,
    },
    "neighbors": {
        "neighbor": Variable(("face", "rank"), np.int64, -1),
        "score": _floats("face", "rank"),
    },
    # What an evaluation keeps of a fold: its test faces' whitened components, before any normalising.
    "fold": {
        "components": _floats("face", "view", "component"),
        **_PRINCIPAL,
        "shares_before": Variable(("component",), np.float64, np.nan),
    },
    # The rest last only as long as an ingest, a fit or a fold is under way.
    "found": {},  # plain files, of as many faces as each task has detected
    "whitened": {},  # plain files, of as many components as each block has
    "vocabulary": _VOCABULARY,
    "sample": {
        "regions": _pixels("block", "face", "row", "column"),
        "features": _floats("coding", "block", "face", "word"),
    },
    "products": {
        "tiles": Variable(("coding", "tile_row", "tile_column", "row", "column"), np.float32, 0),
    },
    "spectrum": {
        "mixtures": _floats("sample", "component"),
        **_PRINCIPAL,
        "digest": Variable(("face",), np.uint64, 0),
    },
    "projected": {
        "mean": _floats("block", "word"),
        "axes": _floats("block", "component", "word"),
        "components": _floats("face", "component"),
    },
    "others": {
        "components": _floats("face", "component"),
        "neighbor": Variable(("face", "rank"), np.int64, -1),
        "score": _floats("face", "rank"),
    },
}
