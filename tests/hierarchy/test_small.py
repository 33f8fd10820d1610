"""Trees of a few rows, at sizes around the widths of vectors and in each form of input."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from fastclust._hierarchy.agglomerate import EUCLIDEAN_METHODS, METHODS
from fastclust._metrics.catalog import NORM_METRICS

from ..naive import distances as naive
from ..naive.linkage import kruskal, replay
from .tables import TIED, UNTIED, blobs

each_method = pytest.mark.parametrize("method", METHODS)


@each_method
@pytest.mark.parametrize("kind", UNTIED)
def test_equals_scipy_around_the_widths_of_vectors(kind, method):
    for n in [*range(2, 19), 31, 32, 33, 64, 191, 192]:
        X = UNTIED[kind](n, 3)
        expected = hierarchy.linkage(X, method)
        assert_allclose(fc.linkage(X, method, "euclidean"), expected, rtol=1e-9)
        assert_allclose(fc.linkage(pdist(X), method, "precomputed"), expected, rtol=1e-9)


@each_method
@pytest.mark.parametrize("kind", TIED)
def test_tied_merges_replay(kind, method):
    X = TIED[kind](150, 3)
    replay(fc.linkage(X, method), pdist(X), method)
    replay(fc.linkage(pdist(X), method), pdist(X), method)


@given(
    arrays(np.int8, st.tuples(st.integers(2, 70), st.integers(1, 9)), elements=st.integers(-3, 3)),
    st.sampled_from(METHODS),
    st.sampled_from(list(NORM_METRICS)),
)
def test_any_table_replays_and_gives_the_same_bits_in_each_form(X, method, metric):
    metric = "euclidean" if method in EUCLIDEAN_METHODS else metric
    y = fc.pdist(X, metric)
    matrix = fc.linkage(X, method, metric)
    replay(matrix, y, method)
    for rows in X.astype(float), np.asfortranarray(X, ">f4"), X.tolist(), sparse.csr_array(X):
        assert_array_equal(fc.agglomerate(rows, method, metric, threads=2).matrix, matrix)
    for distances in y, y.tolist(), np.repeat(y, 2)[::2], squareform(y):
        assert_array_equal(fc.linkage(distances, method, "precomputed"), matrix)


@given(st.data(), st.integers(2, 52), st.sampled_from([3, 40, 4000]))
def test_spanning_tree_is_kruskals(data, n, most):
    y = data.draw(arrays(float, n * (n - 1) // 2, elements=st.integers(0, most), fill=st.nothing()))
    for found, expected in zip(fc.mst(y, "precomputed"), kruskal(y), strict=True):
        assert_array_equal(found, expected)


@pytest.mark.parametrize("metric", naive.METRICS)
def test_every_metric(metric):
    X = naive.rows_for(metric, 45, 12)
    for method in "single", "complete", "average":
        replay(fc.linkage(X, method, metric), naive.pdist(X, metric), method)


@each_method
def test_thin_sparse_rows(method):
    X = sparse.random(100, 20_000, 0.002, "csr", random_state=0)
    replay(fc.linkage(X, method), pdist(X.toarray()), method)


@each_method
@pytest.mark.parametrize("factor", [1e-200, 1e-49, 1e48, 1e200])
def test_extreme_scales(method, factor):
    X = blobs(40, 2)
    expected = hierarchy.linkage(X, method) * [1, 1, factor, 1]
    assert_allclose(fc.linkage(X * factor, method), expected, rtol=1e-9)
    assert_allclose(fc.linkage(pdist(X) * factor, method), expected, rtol=1e-9)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_bad_value_is_named_wherever_it_lies(value):
    for place in range(21):
        X, y = blobs(7, 3), pdist(blobs(7, 3))
        X.flat[place] = y[place] = value
        with pytest.raises(ValueError, match=f"row {place // 3}, column {place % 3}"):
            fc.linkage(X, "complete", "chebyshev")
        with pytest.raises(ValueError, match="must be finite"):
            fc.linkage(y)
