import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from dface.kernels.grading import index_words
from dface.kernels.nearest import nearest_words


def assert_exact(features, words, k):
    features, words = np.float32(features), np.float32(words)
    radius = np.linalg.norm(features, axis=1).max()
    found = nearest_words(features, index_words(words, radius), k)
    distances = cdist(features, words)
    close = {"rtol": 1e-5, "atol": 1e-6 * radius}
    np.testing.assert_allclose(found.in_order().distances, np.sort(distances, axis=1)[:, :k], **close)
    assert not found.distances.argmin(axis=1).any()
    np.testing.assert_allclose(np.take_along_axis(distances, found.words, axis=1), found.distances, **close)
    assert all(len(set(row)) == k for row in found.words)


def on_sphere(rng, count, dimensions):
    points = rng.standard_normal((count, dimensions))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@given(st.integers(1, 30), st.integers(1, 600), st.integers(1, 70), st.floats(0, 1), st.integers(-6, 6))
def test_exact_for_any_size_dimension_and_k(n_features, n_words, dimensions, share, magnitude):
    rng = np.random.default_rng(n_words)
    features, words = (rng.standard_normal((n, dimensions)) * 10.0**magnitude for n in (n_features, n_words))
    assert_exact(features, words, max(1, round(share * n_words)))


@pytest.mark.parametrize(
    ("n_words", "dimensions", "k"),
    [(4096, 16, 1), (4096, 16, 40), (10_000, 16, 60), (300, 121, 7), (70, 12_000, 3)],
)
def test_exact_at_the_papers_sizes_and_beyond(n_words, dimensions, k):
    rng = np.random.default_rng(0)
    assert_exact(on_sphere(rng, 401, dimensions), 0.95 * on_sphere(rng, n_words, dimensions), k)


def test_exact_where_bytes_cannot_tell_the_words_apart():
    rng = np.random.default_rng(1)
    centre = on_sphere(rng, 1, 16)
    assert_exact(centre + 4e-3 * rng.standard_normal((200, 16)), centre + 4e-3 * rng.standard_normal((900, 16)), 9)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_exact_where_rounding_errors_reach_their_bound(dimensions):
    rng = np.random.default_rng(2)
    for k in (1, 4):
        assert_exact(rng.uniform(-1, 1, (3000, dimensions)), rng.uniform(-1, 1, (60, dimensions)), k)


def test_exact_with_ties_zeros_and_the_largest_bytes():
    axes = np.concatenate([np.eye(16), -np.eye(16), np.zeros((1, 16))])
    diagonals = (axes + np.roll(axes, 1, axis=1)) / np.sqrt(2)
    points = np.concatenate([axes, diagonals])
    assert_exact(points, np.tile(points, (3, 1)), 50)


@pytest.mark.parametrize("value", [np.nan, np.inf, 2.0])
def test_a_feature_outside_the_radius_is_refused(value):
    with pytest.raises(ValueError, match="not finite, or is longer"):
        nearest_words(np.full((1, 4), value), index_words(np.eye(4)), 1)


@pytest.mark.parametrize("k", [0, 5])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(ValueError, match="nearest"):
        nearest_words(np.eye(4), index_words(np.eye(4)), k)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="these are x86 processors")
@pytest.mark.parametrize(
    ("processor", "features", "register_bytes"),
    [("haswell", "+avx2,+avx,+fma,+ssse3", 32), ("core2", "+ssse3", 16), ("x86-64", "+sse2", 16)],
)
def test_the_same_source_runs_on_narrower_processors(processor, features, register_bytes, tmp_path):
    environment = os.environ | {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": features,
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    script = (
        f"import sys, pytest; from dface.kernels import simd; assert simd.REGISTER_BYTES == {register_bytes}; "
        "sys.exit(pytest.main(['-q', '-n0', '-k', 'exact or reference or gradient', *sys.argv[1:]]))"
    )
    files = [
        __file__,
        __file__.replace("nearest", "residuals"),
        *(__file__.replace("kernels", "method").replace("nearest", name) for name in ("coding", "ica", "ranking")),
    ]
    result = subprocess.run([sys.executable, "-c", script, *files], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
