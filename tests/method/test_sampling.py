import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dface.method.sampling import choose_sample, sample_patches
from dface.recipe import make_recipe


@given(st.integers(0, 1000), st.integers(10, 80))
def test_the_sample_ignores_order_and_copies(seed, size):
    rng, recipe = np.random.default_rng(seed), make_recipe(seed=seed, sample=size)
    digests = rng.integers(2**63, size=50, dtype=np.uint64)
    jumbled = rng.permutation(np.concatenate([digests, digests[:9]]))
    chosen = digests[choose_sample(digests, recipe)]
    assert len(set(chosen)) == min(size, 50)
    np.testing.assert_array_equal(jumbled[choose_sample(jumbled, recipe)], chosen)


@given(st.integers(1, 12), st.integers(100, 900))
def test_patches_are_spread_evenly_and_never_taken_twice(n_faces, wanted):
    regions = np.arange(n_faces * 100).reshape(n_faces, 10, 10)
    recipe = make_recipe(filters="pixels", patch_size=3, patches=wanted, words=2)
    corners = sample_patches(regions, 0, recipe)[:, 0, 0]
    assert len(set(corners)) == len(corners) == min(wanted, n_faces * 64)
    assert np.ptp(np.bincount(corners // 100)) <= 1
