import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, squareform
from sklearn.neighbors import NearestNeighbors

import fastclust as fc
from fastclust._core import resources, routes
from fastclust._core.progress import silent
from fastclust._core.threads import SERIAL
from fastclust._core.tuning import ManyNeighbors, Neighbors
from fastclust._input.forms import as_rows
from fastclust._kernels.filters.filter_int import HAS_INT8
from fastclust._metrics import ABSOLUTES, LARGEST, SQUARES, as_space
from fastclust._metrics.catalog import METRICS
from fastclust._neighbors.selection import Selection
from fastclust._neighbors.tree_search import KdTreeSearch

from ..hierarchy.tables import TIED, UNTIED, blobs
from ..naive.neighbors import nearest, nearest_others

KINDS = UNTIED | TIED
FILTERS = ["int8"] * HAS_INT8 + ["int16", "differences", "exact"]


def assert_found(found, expected):
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[1], expected[1])


def check(X, k, metric="euclidean"):
    """Both for the rows, and for the last third of them as queries."""
    distances, n = fc.pdist(X, metric), X.shape[0] * 2 // 3
    assert_found(fc.neighbors(X, k, metric=metric), nearest_others(distances, k))
    found = fc.neighbors(X[:n], k, queries=X[n:], metric=metric)
    assert_found(found, nearest(squareform(distances)[n:, :n], k))


@pytest.mark.parametrize(("k", "d"), [(1, 1), (4, 2), (15, 3), (70, 7)])
@pytest.mark.parametrize("kind", KINDS)
def test_by_kdtree(kind, k, d):
    with routes.forced("neighbors", "kdtree"):
        check(KINDS[kind](400, d), k)


@pytest.mark.parametrize(("k", "d"), [(1, 1), (30, 2), (266, 3)])
@pytest.mark.parametrize("kind", KINDS)
def test_by_selection(kind, k, d, monkeypatch):
    """In one and two columns leaves meet near leaves, and ties leave some rows to the lists."""
    monkeypatch.setattr(ManyNeighbors, "LEAF_ROWS", 7)
    with routes.forced("many_neighbors", "selection"):
        check(KINDS[kind](400, d), k)


@pytest.mark.parametrize("metric", ["cosine", "haversine", "cityblock", "chebyshev", "braycurtis"])
def test_hundreds_of_neighbors_with_ties_and_outliers(metric):
    X = np.random.default_rng(0).standard_t(2, (1300, 2)).round(1).clip(-30, 30) / 20 + 1e-3
    with routes.forced("many_neighbors", "selection"):
        check(X, 130, metric)


def test_a_sample_that_misleads_the_selection():
    """Just the rows from which radii are guessed lie together, so theirs hold too few."""
    X, sampled = blobs(600, 12), (np.arange(60) * 0.618033988749895 * 400).astype(int) % 400
    X[sampled] = X[400:460] = 100 + X[sampled]
    space = as_space(X[:400], None, {}, queries=X[400:])
    assert np.isnan(Selection(space, SERIAL, silent).nearest(60)[1][:60, -1]).all()
    with routes.forced("many_neighbors", "selection"):
        check(X, 60)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("kind", KINDS)
def test_by_each_filter(kind, filter):
    with routes.forced("pair_filter", filter):
        check(KINDS[kind](420, 100), 5)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("kind", ["grid", "near copies"])
def test_threads_that_share_lists_lose_no_offer(kind, filter, monkeypatch):
    """Blocks are cut into ragged runs, and the few queries are all that eight threads have to work on."""
    monkeypatch.setattr("fastclust._core.threads.UNAIDED_NS", 0)
    monkeypatch.setattr("fastclust._neighbors.comparison.LONGEST_RUN", 3)
    monkeypatch.setattr("fastclust._neighbors.comparison.SHORTEST_TILE_NS", 0)
    X = TIED["grid"](830, 30) if kind == "grid" else blobs(3, 30)[np.arange(830) % 3] + 1e-7 * blobs(830, 30)
    distances = fc.pdist(X)
    with routes.forced("pair_filter", filter):
        assert_found(fc.neighbors(X, 40, threads=8), nearest_others(distances, 40))
        found = fc.neighbors(X[:810], 40, queries=X[810:], threads=8)
    assert_found(found, nearest(squareform(distances)[810:, :810], 40))


@pytest.mark.skipif(not HAS_INT8, reason="principal axes are scanned in bytes")
def test_a_probe_takes_principal_axes_where_the_spectrum_falls(monkeypatch):
    monkeypatch.setattr(Neighbors, "AXES_GAIN", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2100, 8)) @ rng.normal(size=(8, 200)) + 0.1 * rng.normal(size=(2100, 200))
    found = fc.neighbors(X, 2), fc.mst(X), fc.linkage(X, "ward")
    with routes.switched_off("pair_scan", "axes"):  # fails unless they were taken
        assert_found(fc.neighbors(X, 2), found[0])
        assert_found(fc.mst(X), found[1])
        assert_allclose(fc.linkage(X, "ward"), found[2], rtol=1e-12)


@pytest.mark.parametrize("route", ["kdtree", "tile"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine", "cityblock", "chebyshev"])
def test_distances_that_tie_only_once_rounded_go_by_row(metric, route):
    with routes.forced("neighbors", route):
        check(np.random.default_rng(0).integers(1, 15, (450, 2)) * 0.1, 9, metric)


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"haversine", "gower", "callable"}))
def test_every_metric(metric):
    X = np.maximum(blobs(150, 30), 0)
    assert_found(fc.neighbors(X, 6, metric=metric), nearest_others(fc.pdist(X, metric), 6))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_sparse_rows(metric):
    check(sparse.random(500, 400, 0.05, "csr", random_state=0), 7, metric)


def test_given_distances_and_functions():
    X = TIED["grid"](90, 2)
    expected = nearest_others(fc.pdist(X, "cityblock"), 89)
    assert_found(fc.neighbors(fc.pdist(X, "cityblock"), 89, metric="precomputed"), expected)
    assert_found(fc.neighbors(X, 89, metric=lambda a, b: np.abs(a - b).sum()), expected)


@pytest.mark.parametrize(("n", "d", "metric"), [(20_000, 3, "euclidean"), (8100, 100, "cosine")])
def test_large_tables_agree_with_scikit_learn_at_any_thread_count(n, d, metric):
    X = blobs(n, d, gap=1).astype(np.float32)
    found = fc.neighbors(X, 10, metric=metric, threads=3)
    assert_found(fc.neighbors(X, 10, metric=metric, threads=1), found)
    distances, indices = (
        NearestNeighbors(metric=metric).fit(X.astype(float)).kneighbors(X[::20].astype(float), 11)
    )
    assert_array_equal(found[0][::20], indices[:, 1:])
    assert_allclose(found[1][::20], distances[:, 1:], rtol=1e-9)


def test_many_equal_rows_list_the_lowest_others():
    indices, distances = fc.neighbors(np.zeros((100_000, 2)), 2)
    assert indices[:3].tolist() == [[1, 2], [0, 2], [0, 1]]
    assert (indices[3:] == [0, 1]).all()
    assert not distances.any()


def test_queries_are_matched_by_name_and_scaled_as_the_rows():
    X, Q = blobs(200, 3) * [1, 10, 100], blobs(50, 3, seed=1)
    frame, queries = pd.DataFrame(X, columns=[*"abc"]), pd.DataFrame(Q, columns=[*"abc"])[[*"cab"]]
    indices, distances = fc.neighbors(frame, 3, queries=queries, scale=True)
    expected = nearest(cdist(Q, X, "seuclidean", V=X.var(axis=0)), 3)
    assert_array_equal(indices, expected[0])
    assert_allclose(distances, expected[1], rtol=1e-12)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize("d", [2, 100])
def test_any_scale(d, factor):
    X = blobs(200, d)
    found, expected = fc.neighbors(X * factor, 3), fc.neighbors(X, 3)
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1] * factor, rtol=1e-12)


def test_refusals(monkeypatch):
    X = blobs(10, 2)
    with pytest.raises(ValueError, match="n must be at most 9, the number of the other rows"):
        fc.neighbors(X, 10)
    with pytest.raises(ValueError, match="n must be at most 10"):
        fc.neighbors(X, 11, queries=X)
    with pytest.raises(TypeError, match="n must be an integer"):
        fc.neighbors(X, 2.0)
    with pytest.raises(ValueError, match="queries has a missing value"):
        fc.neighbors(X, 1, queries=[[0, np.nan]])
    monkeypatch.setattr(resources, "memory_left", lambda: 1e9)
    with pytest.raises(MemoryError, match="fewer queries"):
        fc.neighbors(blobs(20_000, 2), 10_000)


@pytest.mark.parametrize("norm", [SQUARES, ABSOLUTES, LARGEST])
def test_the_probe_goes_by_the_dimensions_that_rows_fill(norm):
    rng = np.random.default_rng(0)
    flat, full = rng.random((4000, 2)) @ rng.normal(size=(2, 20)), rng.random((4000, 20))
    prunes = [KdTreeSearch(as_rows(X).reader(), 4000, norm, 64, SERIAL).prunes(0.1) for X in (flat, full)]
    assert prunes == [True, False]
