import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_samples

import fastclust as fc
from fastclust._core import routes
from fastclust._kernels.distances.silhouette import Silhouettes
from fastclust._metrics import as_space
from fastclust._metrics.moments import Moments

from ..naive import distances as naive


def reference(distances, labels):
    return silhouette_samples(squareform(distances), labels, metric="precomputed")


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("metric", naive.METRICS)
def test_equals_scikit_learn(metric):
    X, labels = naive.rows_for(metric, 230, 12), np.random.default_rng(1).integers(7, size=230)
    assert_close(fc.silhouette(X, labels, metric=metric), reference(naive.pdist(X, metric), labels))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("sizes", [[1500, 1, 2, 497], [192] * 9, [2] * 800, [1, 1200], [19] * 100])
def test_any_sizes_of_clusters_on_any_number_of_threads(sizes, metric):
    labels = np.random.default_rng(1).permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = naive.rows_for(metric, len(labels), 20) + labels[:, None] % 3
    found = fc.silhouette(X, labels, metric=metric, threads=1)
    assert_close(found, reference(naive.pdist(X, metric), labels))
    for threads in (2, 3, 8):
        assert_array_equal(fc.silhouette(X, labels, metric=metric, threads=threads), found)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("offset", [0, 1e15])
def test_means_rule_out_far_clusters(metric, offset):
    rng = np.random.default_rng(0)
    labels = np.r_[20, 21, 21, rng.integers(20, size=1600)]
    X = rng.normal(0, 2, (22, 3))[labels] + rng.standard_normal((len(labels), 3)) + offset
    with routes.forced("silhouette", "bounds"):
        found = fc.silhouette(X, labels, metric=metric, threads=1)
        assert_array_equal(fc.silhouette(X, labels, metric=metric, threads=3), found)
    assert_close(found, reference(naive.pdist(X, metric), labels))
    with routes.switched_off("silhouette", "bounds"):  # which fails unless the bounds pay
        assert_close(fc.silhouette(X, labels, metric=metric), found)


@pytest.mark.parametrize(
    ("route", "metric"), [("means", "cosine"), ("bounds", "euclidean"), ("pairs", "cosine")]
)
def test_more_clusters_than_a_block_holds(route, metric):
    labels = np.arange(1700) % 200
    X = (naive.rows_for(metric, 1700, 3) + labels[:, None] % [7, 11, 13]).astype(np.float32)
    with routes.forced("silhouette", route):
        found = fc.silhouette(X, labels, metric=metric)
    assert_close(found, reference(naive.pdist(X.astype(float), metric), labels))


@given(st.data(), st.sampled_from([1, 2.0**-290, 2.0**440]), st.sampled_from([0, 1e15]))
def test_moments_bound_the_mean_distance_from_below(data, scale, offset):
    values = st.sampled_from([0, 0, 1, 2, 3, 1e3, -1e9])
    X = (data.draw(arrays(float, (100, 2), elements=values)) + offset) * scale
    space, rows = as_space(X, "euclidean", {}), np.arange(100)
    ends = np.array([0, 30, 100])
    search = Moments(space, rows, ends).by_bounds(Silhouettes(rows, ends, np.empty(100)))(rows)
    means = [space.source.block(members, rows).mean(axis=0) for members in np.split(rows, [30])]
    bounds = [[search.bound(cluster, row) for row in rows] for cluster in (0, 1)]
    assert (bounds <= np.multiply(means, 1 + 1e-12)).all()


def test_the_bound_is_that_of_the_fourth_moment():
    X, rows, ends = naive.rows_for("euclidean", 600, 11) ** 3, np.arange(600), np.array([0, 300, 600])
    search = Moments(as_space(X, None, {}), rows, ends).by_bounds(Silhouettes(rows, ends, np.empty(600)))(
        rows
    )
    squares = ((X[:300] - X[400]) ** 2).sum(axis=1)
    expected = max(
        squares.mean() ** 1.5 / (squares**2).mean() ** 0.5, np.linalg.norm(X[:300].mean(0) - X[400])
    )
    assert search.bound(0, 400) == pytest.approx(expected, rel=1e-12)


@given(st.data(), st.integers(4, 70), st.sampled_from(["euclidean", "sqeuclidean", "cityblock"]))
def test_ties_and_duplicates(data, n, metric):
    X = data.draw(arrays(float, (n, 2), elements=st.sampled_from([0, 0.1, 0.3])))
    labels = np.r_[0, 0, 1, data.draw(arrays(int, n - 3, elements=st.integers(0, 3)))]
    assert_close(fc.silhouette(X, labels, metric=metric), reference(naive.pdist(X, metric), labels))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
def test_offsets_and_scales_cost_no_digits(metric):
    labels = np.arange(200) % 4
    X = np.random.default_rng(0).integers(50, size=(200, 3)) + 1.7e12 * (labels[:, None] % 2)
    expected = reference(naive.pdist(X, metric), labels)
    for factor in (1, 2.0**700, 2.0**-600):
        assert_close(fc.silhouette(X * factor, labels, metric=metric), expected)


def test_noise_is_left_out():
    x = [0, 1, 2, 50, 51, 52, -200, 300]
    labels = fc.agglomerate(x).cut(2, min_size=3)
    found = fc.silhouette(x, labels)
    assert found.mask.tolist() == [False] * 6 + [True] * 2
    assert round(found.mean(), 3) == 0.973
    assert round(fc.silhouette(x, labels, noise=None).mean(), 3) == 0.592
    assert_array_equal(fc.silhouette(x, list("aaabbb??"), noise="?").filled(9), found.filled(9))
    assert_array_equal(fc.silhouette(x, [*"aaabbb", -1, -1]).filled(9), found.filled(9))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "canberra"])
def test_noise_changes_no_other_row(metric):
    labels = np.random.default_rng(0).integers(-1, 9, size=1500)
    X, kept = naive.rows_for(metric, 1500, 3) + 9 * labels[:, None], labels >= 0
    found = fc.silhouette(X, labels, metric=metric)
    assert_close(found.compressed(), reference(naive.pdist(X[kept], metric), labels[kept]))


def test_other_sources_of_distances():
    X, labels = sparse.random(250, 3000, 0.01, random_state=0), np.arange(250) % 7
    y = naive.pdist(X.toarray(), "cosine")
    assert_close(fc.silhouette(X, labels, metric="cosine"), reference(y, labels))
    assert_close(fc.silhouette(y, labels, metric="precomputed"), reference(y, labels))
    assert_close(fc.silhouette(squareform(y), labels, metric="precomputed"), reference(y, labels))
    assert_close(fc.silhouette([0, 1, 5], [0, 0, 1], metric=lambda x, y: abs(x - y)[0]), [0.8, 0.75, 0])


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_labels_may_be_names(form):
    assert_close(fc.silhouette([0, 5, 1], form(["x", "b", "x"])), [0.8, 0, 0.75])


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([0, 1], ValueError, r"labels must have shape \(3,\)"),
        ([4, 4, 4], ValueError, "only one cluster"),
        ([0, np.nan, 1], ValueError, "missing value in row 1"),
        (np.ma.masked_equal([0, 1, 2], 2), ValueError, "missing value in row 2"),
        (["a", None, "b"], ValueError, "missing value in row 1"),
        (pd.Series([0, None, 1], dtype="Int64"), ValueError, "missing value in row 1"),
        (np.array(["a", 1, 2], object), TypeError, "all numbers or all names"),
        ([-1, 4, 4], ValueError, "only one cluster"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=message):
        fc.silhouette([0, 1, 5], labels)


def test_memory_does_not_grow_with_the_number_of_clusters():
    X = np.random.default_rng(0).random((6000, 2))
    tracemalloc.start()
    try:
        fc.silhouette(X, np.arange(6000) // 2, threads=2)
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()
