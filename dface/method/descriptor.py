"""The whole method on faces in memory, as a scikit-learn estimator."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from dface.arrays import Floats, Pixels, spans
from dface.method import wpca
from dface.method.blocks import as_canvases, cut_regions
from dface.method.coding import make_coder, normalise
from dface.method.encoder import Encoder, flip_free
from dface.method.sampling import choose_sample, digest_faces, other_faces, sample_patches
from dface.method.self_training import refine
from dface.method.straightening import MAX_FACES, learn_straightening
from dface.method.vocabulary import Vocabulary, learn_vocabulary
from dface.recipe import Recipe, RecipeSource, make_recipe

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
        digests = digest_faces(canvases)
        chosen = choose_sample(digests, recipe)
        recipe.require_faces(len(chosen))
        sample, (least, most) = canvases[chosen], recipe.principal_range(len(chosen))
        with threadpool_limits(1):  # another order of sums would move some pixels, and k-means with them
            straightening = learn_straightening(sample[:MAX_FACES], recipe.seed) if recipe.straighten else None
            blocks = list(cut_regions(sample, recipe, straightening=straightening))

        def learn(block: int) -> tuple[Vocabulary, Floats]:
            regions = blocks[block]
            vocabulary = learn_vocabulary(sample_patches(regions, block, recipe), len(regions), block, recipe)
            [histograms] = make_coder(*vocabulary, recipe, block).histograms(regions, [recipe.word_coding])
            return vocabulary, normalise(histograms, recipe.word_coding, recipe)

        vocabularies, features = zip(*self._map(learn, range(len(blocks)), "block"), strict=True)
        filters, codebook = map(np.stack, zip(*vocabularies, strict=True))

        def assemble(mixtures: list[Floats]) -> Encoder:
            learnt = map(wpca.learn_projection, features, mixtures, strict=True)
            mean, projection = map(np.stack, zip(*learnt, strict=True))
            shape = len(blocks), *recipe.histogram_shape
            projection = projection.reshape(*shape, projection.shape[-1])
            return Encoder(recipe, filters, codebook, mean.reshape(shape), projection, straightening)

        if recipe.reduction != "global":
            self.encoder_ = assemble(_mixtures_by_block(features, recipe))
            return self
        gram = wpca.gram_matrix(len(sample), lambda rows: (block[rows] for block in features), self._n_threads)
        spectrum = wpca.decompose(gram, most, least)
        self.encoder_ = encoder = assemble([spectrum.mixtures] * len(blocks))
        if recipe.is_refined:
            others = self._by_chunk(encoder.components, canvases[other_faces(digests, chosen, recipe)])[:, 0]
            refinement = refine(spectrum.training, others, spectrum.levels, recipe)
            self.encoder_ = replace(encoder, projection=np.tensordot(encoder.projection, refinement, axes=1))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The (face, component) descriptors."""
        check_is_fitted(self)
        return flip_free(self._by_chunk(self.encoder_.project, as_canvases(X)))

    def _by_chunk(self, finish: Callable[[Iterable[Floats]], Floats], canvases: Pixels) -> Floats:
        def encode(some: slice) -> Floats:
            return finish(self.encoder_.histograms(canvases[some]))

        return np.concatenate(self._map(encode, spans(max(len(canvases), 1), _CHUNK), "chunk"))

    @property
    def _n_threads(self) -> int | None:
        return os.cpu_count() if self.n_jobs in (None, -1) else self.n_jobs

    def _map[Job, Result](self, function: Callable[[Job], Result], jobs: Sequence[Job], unit: str) -> list[Result]:
        if len(jobs) == 1:
            return [function(jobs[0])]
        with threadpool_limits(1), ThreadPoolExecutor(self._n_threads) as pool:
            return list(tqdm(pool.map(function, jobs), total=len(jobs), unit=unit, disable=not self.progress))


def _mixtures_by_block(features: Sequence[Floats], recipe: Recipe) -> list[Floats]:
    """For each block, how the training faces mix to make its own components, if it has any."""
    if recipe.reduction == "raw":
        return [block[:, :0] for block in features]
    own = [wpca.decompose_block(block, recipe.variance).mixtures for block in features]
    counts = [mixtures.shape[1] for mixtures in own]
    return [wpca.place_block(mixtures, counts, block) for block, mixtures in enumerate(own)]
