import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from dface.kernels.nearest import Neighbors
from dface.kernels.pooling import soft_weights


@given(st.integers(1, 70), st.integers(0, 20), st.sampled_from([0, 0.2, 4, 50, 1e6]))
def test_weights_are_a_softmax_of_the_first_k_distances(k, spare, beta):
    distances = np.sort(np.random.default_rng(k).uniform(0, 2, (9, k + spare)).astype(np.float32))
    weights = soft_weights(Neighbors(None, distances), k, beta)
    np.testing.assert_allclose(weights, softmax(-beta * distances[:, :k].astype(float), axis=1), atol=1e-6)
