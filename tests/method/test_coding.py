import numpy as np
import pytest

from dface.method.blocks import as_canvases, cut_regions
from dface.method.coding import BlockCoder, hellinger
from dface.method.sampling import sample_patches
from dface.method.vocabulary import learn_vocabulary
from dface.recipe import Coding, make_recipe
from tests.helpers import block_histogram

BLOCK = 10
CODINGS = [Coding("hard", 1, 0), Coding("soft", 40, 0.2), Coding("soft", 7, 3), Coding("fasa", 15, 0.6)]


def learnt(images, filters):
    recipe = make_recipe(filters=filters, words=200, patches=3000)
    regions = list(cut_regions(as_canvases(images), recipe))[BLOCK]
    vocabulary = learn_vocabulary(sample_patches(regions, BLOCK, recipe), len(regions), BLOCK, recipe)
    return BlockCoder(*vocabulary, recipe, BLOCK), vocabulary, regions


@pytest.mark.parametrize("filters", ["pixels", "ica", "rica", "ica-natural", "ring"])
def test_one_search_gives_the_reference_histograms_of_every_coding(synthetic, filters):
    coder, vocabulary, regions = learnt(synthetic.images, filters)
    for coding, histograms in zip(CODINGS, coder.histograms(regions[:6], CODINGS), strict=True):
        expected = [block_histogram(image, BLOCK, *vocabulary, *coding[:3]) for image in synthetic.images[:6]]
        # Rounding may swap two words that are equally near, for one patch in thousands.
        assert np.abs(histograms - expected).sum() < 1e-4 * np.sum(expected)
        np.testing.assert_allclose(histograms.sum(axis=1), 810, rtol=1e-5)


def test_flat_patches_of_any_grey_give_one_finite_histogram(synthetic):
    coder, vocabulary, regions = learnt(synthetic.images, "rica")
    flat = np.stack([np.full_like(regions[0], grey) for grey in (0, 77, 255)])
    [histograms] = coder.histograms(flat, CODINGS[1:2])
    expected = block_histogram(np.zeros((250, 250)), BLOCK, *vocabulary, *CODINGS[1][:3])
    np.testing.assert_allclose(histograms, [expected] * 3, atol=1e-2)


def test_hellinger_by_blocks_is_the_root_of_the_whole_normalised():
    blocks = np.random.default_rng(0).dirichlet(np.ones(20), (3, 7)) * 810
    np.testing.assert_allclose(hellinger(blocks, 7), np.sqrt(blocks / blocks.sum(axis=(1, 2), keepdims=True)))
