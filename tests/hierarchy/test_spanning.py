from contextlib import ExitStack, contextmanager
from functools import partial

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
from fastclust._core import resources, routes
from fastclust._hierarchy import merges

from ..naive.linkage import kruskal
from .tables import TIED, UNTIED, blobs, grid

ROUTES = {
    "prim": {"mst": "prim"},
    "kdtree": {"mst": "boruvka", "neighbors": "kdtree"},
    "tile": {"mst": "boruvka", "neighbors": "tile"},
}


@contextmanager
def forced(route, **others):
    with ExitStack() as stack:
        for job, name in (ROUTES[route] | others).items():
            stack.enter_context(routes.forced(job, name))
        yield


def assert_spans(found, distances):
    edges, lengths = kruskal(distances)
    assert_array_equal(found[0], edges)
    assert_array_equal(found[1], lengths)


@pytest.mark.parametrize("shape", [(100, 5), (1500, 2), (1500, 40), (800, 100)])
@pytest.mark.parametrize("kind", UNTIED)
def test_matrix_equals_scipys(kind, shape):
    X = UNTIED[kind](*shape)
    assert_allclose(fc.linkage(X), hierarchy.linkage(X), rtol=1e-9)


@pytest.mark.parametrize("shape", [(100, 2), (600, 1), (700, 3), (600, 45)])
@pytest.mark.parametrize("kind", TIED)
def test_ties_go_to_the_lowest_rows(kind, shape):
    X = TIED[kind](*shape)
    assert_spans(fc.mst(X), fc.pdist(X))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
def test_groups_whose_every_pair_ties_join_by_their_lowest_rows(metric):
    X = TIED["no data"](1000, 3)
    with forced("kdtree"):
        assert_spans(fc.mst(X, metric), fc.pdist(X, metric))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@given(X=arrays(np.int8, st.tuples(st.integers(1, 150), st.integers(1, 9)), elements=st.integers(-4, 4)))
def test_any_small_table_gives_kruskals_tree(route, metric, X):
    X = np.vstack([X, np.full(X.shape[1], 5)])
    with forced(route):
        assert_spans(fc.mst(X, metric), pdist(X, metric))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("metric", "d"),
    [("euclidean", 2), ("euclidean", 12), ("sqeuclidean", 3), ("cosine", 3), ("haversine", 2)],
)
def test_lengths_that_tie_only_once_rounded_have_the_order_of_given_distances(metric, d, route):
    rng = np.random.default_rng(0)
    X = (
        np.round(rng.lognormal(1, 0.4, (700, 2)), 1)
        if d == 2
        else rng.integers(1, 14 - d + 2, (700, d)) * 0.1
    )
    X = X / 10 if metric == "haversine" else X
    with forced(route):
        assert_spans(fc.mst(X, metric), fc.pdist(X, metric))


@pytest.mark.parametrize("route", ["prim", "boruvka"])
@pytest.mark.parametrize("d", [3, 30])
@pytest.mark.parametrize(
    "metric", ["cityblock", "chebyshev", "correlation", "seuclidean", "canberra", "hamming"]
)
def test_metrics(metric, d, route):
    X = grid(300, d) if metric == "hamming" else blobs(300, d)
    with routes.forced("mst", route):
        assert_spans(fc.mst(X, metric), fc.pdist(X, metric))


def test_parameters_reach_the_metric():
    X, params = blobs(500, 3), {"p": 3, "w": [1, 2, 3]}
    assert_spans(fc.mst(X, "minkowski", **params), fc.pdist(X, "minkowski", **params))


def test_a_callable_is_asked_once_for_each_pair():
    X, calls = blobs(100, 1), []
    found = fc.mst(X, lambda a, b: calls.append(1) or abs(a[0] - b[0]))
    assert len(calls) == 100 * 99 // 2
    assert_spans(found, pdist(X, "cityblock"))


@pytest.mark.parametrize("route", ["prim", "boruvka"])
@pytest.mark.parametrize("form", [np.asarray, np.float32, squareform])
@pytest.mark.parametrize("X", [blobs(600, 4, gap=30), grid(500, 2)], ids=["separated", "grid"])
def test_given_distances(X, form, route):
    distances = pdist(X).astype(np.float32).astype(float)
    with routes.forced("mst", route):
        assert_spans(fc.mst(form(distances), "precomputed"), distances)


@pytest.mark.parametrize("route", ["prim", "boruvka"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "cityblock"])
def test_sparse_rows(metric, route):
    topics = sparse.block_diag([sparse.random(150, 300, 0.1, random_state=seed) for seed in range(4)], "csr")
    with routes.forced("mst", route):
        edges, lengths = fc.mst(topics, metric)
    assert_spans((edges, lengths), fc.pdist(topics, metric))
    assert_allclose(lengths, hierarchy.linkage(topics.toarray(), metric=metric)[:, 2], rtol=1e-12)


@pytest.mark.parametrize(("n", "d"), [(20_000, 2), (9000, 6), (9000, 24)])
def test_large_tables_give_the_same_bits_on_any_threads_and_either_route(n, d):
    X = blobs(n, d, gap=1)
    with forced("kdtree"):
        expected, alone = fc.mst(X, threads=3), fc.mst(X, threads=1)
    with forced("tile"):
        by_tile = fc.mst(X, threads=3)
    for edges, lengths in alone, by_tile:
        assert_array_equal(edges, expected[0])
        assert_array_equal(lengths, expected[1])


@pytest.mark.parametrize("filter", ["int16", "differences"])
@pytest.mark.parametrize("kind", [*UNTIED, "grid", "growing gaps"])
def test_searches_kept_to_near_groups_miss_no_edge(kind, filter):
    X = (UNTIED | TIED)[kind](1500, 16)
    with forced("tile", tile_order="groups", pair_filter=filter):
        found = fc.mst(X)
    with forced("prim"):
        expected = fc.mst(X)
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[1], expected[1])


def test_a_sample_finds_the_copies_of_a_large_table():
    distinct = blobs(300, 2)
    edges, lengths = fc.mst(distinct.repeat(100, axis=0))
    assert_array_equal(edges[:29_700], [(row // 100 * 100, row) for row in range(30_000) if row % 100])
    assert_spans((edges[29_700:] // 100, lengths[29_700:]), fc.pdist(distinct))


def test_merges_are_numbered_across_stretches(monkeypatch):
    monkeypatch.setattr(merges, "STRETCH", 37)
    X = blobs(1000, 2)
    assert_allclose(fc.linkage(X), hierarchy.linkage(X), rtol=1e-12)


@pytest.mark.parametrize("shape", [(30_000, 2), (8100, 170)])
def test_progress_rises_through_every_phase(shape):
    X = blobs(*shape, gap=1)
    for call in partial(fc.mst, X, min_samples=4), partial(fc.neighbors, X, 3):
        reports = []
        call(progress=lambda done, total, reports=reports: reports.append(done / total))
        assert reports == sorted(reports)
        assert reports[-1] == 1 > reports[-2] > 0.9


def test_a_chain_of_components_joins_in_one_round():
    edges, _ = fc.mst(np.arange(50_000.0)[::-1] ** 2)
    assert_array_equal(edges[::-1], np.arange(49_999)[:, None] + [0, 1])


@pytest.mark.parametrize("shape", [(300_000, 2), (60_000, 30)])
def test_a_tree_that_cannot_fit_is_refused_before_any_work(shape, monkeypatch):
    monkeypatch.setattr(resources, "memory_left", lambda: 1e7)
    reports = []
    with pytest.raises(MemoryError, match=rf"spanning tree of {shape[0]} rows needs .* Dask"):
        fc.mst(np.zeros(shape, np.int8), progress=lambda *report: reports.append(report))
    assert not any(done for done, _ in reports)
