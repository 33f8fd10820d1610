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
from fastclust._core.threads import SERIAL
from fastclust._hierarchy.mst import groups
from fastclust._metrics import ABSOLUTES, LARGEST, SQUARES
from fastclust._neighbors.probe import kdtree_prunes

from ..naive.linkage import kruskal, replay
from .tables import ROUTES, TIED, UNTIED, blobs, forced, grid


def assert_spans(found, distances):
    edges, lengths = kruskal(distances)
    assert_array_equal(found[0], edges)
    assert_allclose(found[1], lengths, rtol=1e-9)


@pytest.mark.parametrize("shape", [(300, 5), (1500, 2), (1500, 3), (1500, 40), (800, 60), (1500, 60)])
@pytest.mark.parametrize("kind", UNTIED)
def test_matrix_equals_scipys(kind, shape):
    X = UNTIED[kind](*shape)
    assert_allclose(fc.linkage(X), hierarchy.linkage(X), rtol=1e-9)


@pytest.mark.parametrize("shape", [(300, 2), (900, 1), (900, 3), (1300, 3), (1100, 45)])
@pytest.mark.parametrize("kind", TIED)
def test_ties_go_to_the_lowest_rows(kind, shape):
    X = TIED[kind](*shape)
    assert_spans(fc.mst(X), pdist(X))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_groups_whose_every_pair_ties_join_by_their_lowest_rows(metric):
    X = TIED["no data"](2500, 3)
    with forced("kd-tree"):
        assert_spans(fc.mst(X, metric), pdist(X, metric))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@given(X=arrays(np.int8, st.tuples(st.integers(2, 150), st.integers(1, 9)), elements=st.integers(-4, 4)))
def test_any_small_table_gives_kruskals_tree(route, metric, X):
    with forced(route):
        assert_spans(fc.mst(X, metric), pdist(X, metric))


@pytest.mark.parametrize(("route", "d"), [("all pairs", 3), ("all pairs", 50), ("kd-tree", 3), ("tile", 20)])
@pytest.mark.parametrize(
    "metric",
    ["sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation", "mahalanobis", "canberra", "hamming"],
)
def test_metrics(metric, d, route):
    X = grid(500, d) if metric == "hamming" else blobs(500, d)
    with forced(route):
        replay(fc.linkage(X, "single", metric), pdist(X, metric), "single")


def test_haversine():
    X = np.random.default_rng(0).uniform([-1.5, -np.pi], [1.5, np.pi], (1500, 2))
    assert_spans(fc.mst(X, "haversine"), fc.pdist(X, "haversine"))


def test_parameters_reach_the_metric():
    X = blobs(500, 3)
    assert_spans(fc.mst(X, "minkowski", p=3, w=[1, 2, 3]), pdist(X, "minkowski", p=3, w=[1, 2, 3]))


def test_a_callable_is_asked_once_for_each_pair():
    X, calls = blobs(100, 1), []
    with forced("tile"):
        found = fc.mst(X, lambda a, b: calls.append(1) or abs(a[0] - b[0]))
    assert len(calls) == 100 * 99 // 2
    assert_spans(found, pdist(X))


@pytest.mark.parametrize("form", [np.asarray, np.float32, squareform])
@pytest.mark.parametrize("X", [blobs(1200, 4, gap=30), grid(1100, 2)], ids=["separated", "grid"])
def test_given_distances(X, form):
    distances = pdist(X).astype(np.float32).astype(float)
    assert_spans(fc.mst(form(distances), "precomputed"), distances)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows(metric):
    X = sparse.random(1100, 1500, 0.02, "csr", random_state=0)
    assert_spans(fc.mst(X, metric), fc.pdist(X.toarray(), metric))


@pytest.mark.parametrize(("n", "d"), [(20_000, 2), (9000, 6), (9000, 24)])
def test_large_tables_give_the_same_bits_on_any_threads_and_the_same_tree_on_either_route(n, d):
    X = blobs(n, d, gap=1)
    edges, lengths = fc.mst(X, threads=1)
    again = fc.mst(X, threads=3)
    assert_array_equal(again[0], edges)
    assert_array_equal(again[1], lengths)
    with forced("tile" if d <= 6 else "kd-tree"):
        assert_array_equal(fc.mst(X)[0], edges)


@pytest.mark.parametrize("kind", [*UNTIED, "grid", "growing gaps"])
def test_searches_kept_to_near_groups_miss_no_edge(kind, monkeypatch):
    monkeypatch.setattr(groups, "FEWEST_ROWS", 1000)
    monkeypatch.setattr(groups, "MOST_OF_A_FULL_SEARCH", np.inf)
    X = (UNTIED | TIED)[kind](1500, 16)
    with forced("tile"):
        assert_spans(fc.mst(X), pdist(X))


@pytest.mark.parametrize("norm", [SQUARES, ABSOLUTES, LARGEST])
def test_the_kdtree_is_chosen_by_the_dimensions_that_rows_fill(norm):
    rng = np.random.default_rng(0)
    assert kdtree_prunes(rng.random((4000, 2)) @ rng.normal(size=(2, 20)), norm, 0.1, SERIAL)
    assert not kdtree_prunes(rng.random((4000, 20)), norm, 0.1, SERIAL)


def test_lengths_that_differ_in_their_last_bits_are_sorted():
    gaps = 1 + np.random.default_rng(0).permutation(1100) * 2.0**-52
    distances = np.full((1101, 1101), 5.0) - 5 * np.eye(1101)
    distances[0, 1:] = distances[1:, 0] = gaps
    assert_array_equal(fc.mst(distances, "precomputed")[1], np.sort(gaps))
