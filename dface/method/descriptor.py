"""The whole method on faces in memory, as a scikit-learn estimator."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dface.arrays import Floats
from dface.method import wpca
from dface.method.blocks import as_canvases, cut_regions
from dface.method.coding import hellinger, make_coder
from dface.method.encoder import Encoder, flip_free
from dface.method.sampling import choose_sample, digest_faces, sample_patches
from dface.method.vocabulary import Vocabulary, learn_vocabulary
from dface.recipe import Recipe, RecipeSource, make_recipe

Result = TypeVar("Result")
_CHUNK = 64


class FaceDescriptor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Descriptors of aligned faces, learnt without labels. The dot product of two is their similarity.

    Faces are uint8 arrays of (face, row, column): 250×250 LFW frames, the canvases of a faces store, or
    150×81 windows. A fit holds its sample's histograms in memory, 459 kB a face with the paper's recipe.

    Parameters
    ----------
    preset, recipe
        As for `dface.fit`.
    n_jobs
        The number of threads. By default, one for each core.
    progress
        Whether to show progress bars.
    **settings
        Any of a recipe's settings, such as ``words=1024``. They are parameters like the others.

    Attributes
    ----------
    encoder_ : Encoder
        The `recipe`, `filters`, `codebook`, `mean` and `projection`, shaped as in a model store.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        recipe: RecipeSource = None,
        n_jobs: int | None = None,
        progress: bool = False,
        **settings: Any,
    ) -> None:
        self.preset = preset
        self.recipe = recipe
        self.n_jobs = n_jobs
        self.progress = progress
        self._settings = settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {**super().get_params(deep), **self._settings}

    def set_params(self, **params: Any) -> Self:
        self._settings |= {key: params.pop(key) for key in Recipe.model_fields if key in params}
        super().set_params(**params)
        return self

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn filters, codebooks and the projection. ``y`` is not read."""
        recipe, canvases = make_recipe(self.preset, self.recipe, **self._settings), as_canvases(X)
        sample = canvases[choose_sample(digest_faces(canvases), recipe)]
        n_components = recipe.n_components(len(sample))

        blocks = list(cut_regions(sample, recipe))

        def learn(block: int) -> tuple[Vocabulary, Floats]:
            regions = blocks[block]
            vocabulary = learn_vocabulary(sample_patches(regions, block, recipe), block, recipe)
            [histograms] = make_coder(*vocabulary, recipe).histograms(regions, [recipe.word_coding])
            return vocabulary, hellinger(histograms, len(blocks))

        vocabularies, features = zip(*self._map(learn, range(len(blocks)), "block"), strict=True)
        mixtures = _mixtures(features, recipe, n_components, self._n_threads)
        projections = list(map(wpca.learn_projection, features, mixtures))
        parts = (*zip(*vocabularies, strict=True), *zip(*projections, strict=True))
        self.encoder_ = Encoder(recipe, *map(np.stack, parts))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The (face, component) descriptors."""
        check_is_fitted(self)
        canvases, encoder = as_canvases(X), self.encoder_

        def encode(start: int) -> Floats:
            return flip_free(encoder.project(encoder.histograms(canvases[start : start + _CHUNK])))

        return np.concatenate(self._map(encode, range(0, max(len(canvases), 1), _CHUNK), "chunk"))

    @property
    def _n_threads(self) -> int | None:
        return os.cpu_count() if self.n_jobs in (None, -1) else self.n_jobs

    def _map(self, function: Callable[[int], Result], jobs: Sequence[int], unit: str) -> list[Result]:
        if len(jobs) == 1:
            return [function(jobs[0])]
        with threadpool_limits(1), ThreadPoolExecutor(self._n_threads) as pool:
            return list(tqdm(pool.map(function, jobs), total=len(jobs), unit=unit, disable=not self.progress))


def _mixtures(features: Sequence[Floats], recipe: Recipe, n_components: int, n_threads: int | None) -> list[Floats]:
    """For each block, how the training faces mix to make the components."""
    if recipe.reduction == "raw":
        return [block[:, :0] for block in features]
    if recipe.reduction == "global":
        gram = wpca.gram_matrix(len(features[0]), lambda rows: (block[rows] for block in features), n_threads)
        return [wpca.decompose(gram, n_components).mixtures] * len(features)
    own = [wpca.decompose(block @ block.T, recipe.variance).mixtures for block in features]
    counts = [mixtures.shape[1] for mixtures in own]
    return [wpca.place_block(mixtures, counts, block) for block, mixtures in enumerate(own)]
