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
from fastclust._core import routes
from fastclust._core.threads import SERIAL, ThreadPool
from fastclust._hierarchy.linkage import by_lists
from fastclust._input.rows import Rows
from fastclust._kernels.filters.filter import DifferenceFilter
from fastclust._kernels.filters.filter_int import HAS_INT8, Int8Filter
from fastclust._kernels.linkage.clusters import Method, row_moments
from fastclust._kernels.linkage.means.centroids import DenseMeans, MeanPoints
from fastclust._kernels.linkage.scan_filter import ScanFilter
from fastclust._neighbors.filters import inverse_power_of_two
from fastclust._neighbors.tiles import TileSearch

from ..naive.linkage import replay
from .tables import TIED, UNTIED, blobs, embeddings

ROUTES = ("matrix", "kdtree", "lists")
forced = partial(routes.forced, "linkage")
LINKAGES = [
    ("ward", "euclidean"),
    ("centroid", "euclidean"),
    ("median", "euclidean"),
    ("average", "sqeuclidean"),
]
each_linkage = pytest.mark.parametrize(("method", "metric"), LINKAGES)
each_route = pytest.mark.parametrize(
    ("route", "d"), [("matrix", 3), ("kdtree", 2), ("kdtree", 5), ("lists", 50)]
)


@each_linkage
@each_route
@pytest.mark.parametrize("kind", UNTIED)
def test_matrix_equals_scipys(kind, route, d, method, metric):
    X = UNTIED[kind](900, d)
    with forced(route):
        assert_allclose(fc.linkage(X, method, metric), hierarchy.linkage(X, method, metric), rtol=1e-9)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("d", [4, 100])
def test_average_of_angles_equals_scipys(metric, d):
    X = blobs(2000, d, gap=1)
    assert_allclose(fc.linkage(X, "average", metric), hierarchy.linkage(X, "average", metric), 1e-9, 1e-14)


@each_linkage
@pytest.mark.parametrize(("route", "d"), [("matrix", 2), ("kdtree", 2), ("lists", 2), ("lists", 300)])
@pytest.mark.parametrize("kind", TIED)
def test_tied_merges_replay(kind, route, d, method, metric):
    X = TIED[kind](600, d)
    X[0] -= 1  # or equal rows would come to no route
    with forced(route):
        replay(fc.linkage(X, method, metric), fc.pdist(X, metric), method)


@each_linkage
@pytest.mark.parametrize("route", ROUTES)
@given(
    X=arrays(np.int8, st.tuples(st.integers(2, 90), st.integers(1, 9)), elements=st.integers(-9, 9)),
    offset=st.sampled_from([0, 1e15]),
    seed=st.none() | st.integers(0, 9),
)
def test_any_small_table_replays(route, method, metric, X, offset, seed):
    weights = None if seed is None else 10 ** np.random.default_rng(seed).uniform(-2, 2, len(X))
    with forced(route):
        tree = fc.agglomerate(X + float(offset), method, metric, weights=weights)
    replay(tree.matrix, pdist(X, metric), method, weights)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("far", "heavy"), [(1e20, 1e25), (1e26, 1e12), (1e15, 1e35)])
def test_ward_with_a_far_row_and_a_heavy_one(route, far, heavy):
    X, weights = np.random.default_rng(0).normal(size=(1100, 9)), np.ones(1100)
    X[0], weights[1] = far, heavy
    with forced(route):
        matrix = fc.linkage(X, "ward", weights=weights)
    assert_allclose(matrix, fc.linkage(pdist(X), "ward", weights=weights), rtol=1e-9)


@each_linkage
@each_route
def test_weights_act_as_repeated_rows(route, d, method, metric):
    X, weights = blobs(600, d), np.random.default_rng(0).integers(1, 4, 600)
    repeated = hierarchy.linkage(np.repeat(X, weights, axis=0), method, metric)
    with forced(route):
        assert_allclose(fc.agglomerate(X, method, metric, weights=weights).heights, repeated[-599:, 2], 1e-9)


@pytest.mark.parametrize(("method", "metric"), [*LINKAGES, ("average", "cosine")])
@pytest.mark.parametrize("offset", [0, 1e12])
def test_sparse_rows(method, metric, offset):
    X = sparse.random(400, 3000, 0.01, "lil", random_state=0)
    X[:200, 0] = offset * (metric != "cosine")
    X[7] = X[3]
    with forced("lists"):
        matrix = fc.linkage(X, method, metric)
    replay(matrix, fc.pdist(X.toarray(), metric), method)


@pytest.mark.parametrize("method", ["ward", "centroid"])
@pytest.mark.parametrize(("n", "d"), [(20_000, 2), (6000, 16)])
def test_large_tables_give_the_same_bits_on_any_threads_and_the_same_tree_on_either_route(n, d, method):
    X = blobs(n, d, gap=1)
    matrix = fc.linkage(X, method, threads=1)
    assert_array_equal(fc.linkage(X, method, threads=3), matrix)
    with forced("lists" if d == 2 else "kdtree"):
        assert_allclose(fc.linkage(X, method), matrix, rtol=1e-12)


@pytest.mark.parametrize("method", [Method.WARD, Method.CENTROID])
@pytest.mark.parametrize("d", [1, 9, 700])
@pytest.mark.parametrize(("far", "unit"), [(0, 1), (1e3, 1), (1e7, 1e-100), (1e15, 1), (1e30, 1e100)])
def test_the_bound_of_a_scan_is_never_above_the_cost_and_seldom_far_below(method, d, far, unit):
    rng = np.random.default_rng(0)
    X = unit * (rng.normal(size=(150, d)) + far * rng.normal(size=d) * (np.arange(150) < 30)[:, None])
    moments = row_moments(method, 150, 10 ** rng.uniform(-30, 0, 150), SERIAL)
    means = DenseMeans(method, moments, Rows(X, *X.shape).reader())
    costs = squareform(pdist(X, "sqeuclidean")) / np.add.outer(moments[:, 2], moments[:, 2])
    filter = DifferenceFilter(np.zeros(d), inverse_power_of_two(unit))
    scan = ScanFilter(MeanPoints(means), X[-1], filter, SERIAL)
    bounds = np.array([scan.lower_bounds(i) for i in range(150)])
    others = ~np.eye(150, dtype=bool)
    assert (bounds <= costs)[others].all()
    if far < 1e15:
        assert np.median(bounds[others] / np.maximum(costs[others], 1e-300)) > 0.99


@pytest.mark.skipif(not HAS_INT8, reason="this CPU variant has no int8 filter")
@pytest.mark.parametrize("far", [0, 1e3, 1e15])
def test_the_bound_of_a_scan_of_codes_is_never_above_the_cost(far):
    X = embeddings(300, 100) + far * (np.arange(300) < 30)[:, None]
    moments = row_moments(Method.MEDIAN, 300, None, SERIAL)
    points = MeanPoints(DenseMeans(Method.MEDIAN, moments, Rows(X, *X.shape).reader()))
    filter = Int8Filter(np.zeros(100), 4.0)
    scan = ScanFilter(points, X[-1], filter, SERIAL)
    bounds = np.array([scan.lower_bounds(i) for i in range(300)])[~np.eye(300, dtype=bool)]
    costs = squareform(pdist(X, "sqeuclidean"))[~np.eye(300, dtype=bool)]
    assert (bounds <= costs).all()
    assert np.median(bounds / np.maximum(costs, 1e-300)) > 0.85


@pytest.mark.parametrize(("method", "metric"), [*LINKAGES[:3], ("average", "cosine")])
@pytest.mark.parametrize("hubs", [False, True])
def test_embeddings_give_scipys_tree(method, metric, hubs):
    X = np.float32(embeddings(2300, 100, hubs))
    with forced("lists"):
        matrix = fc.linkage(X, method, metric, threads=3)
    assert_allclose(matrix, hierarchy.linkage(fc.pdist(X, metric), method), rtol=1e-9)
    assert_array_equal(fc.linkage(X, method, metric, threads=1), matrix)


@each_linkage
@pytest.mark.parametrize("far", [0, 1e4])
def test_embeddings_with_duplicates_and_near_duplicates_replay(method, metric, far):
    X = embeddings(800, 100, hubs=True) + far * (np.arange(800) % 2)[:, None]
    X[:100] = X[100:200]
    X[200:300] = X[300] + 1e-7 * X[400:500]
    with forced("lists"):
        replay(fc.linkage(X, method, metric), fc.pdist(X, metric), method, atol=1e-25 if far == 0 else 1e-18)


def test_lists_that_hubs_spoil_are_filled_only_when_their_turn_nears(monkeypatch):
    pairs, find, X = [], TileSearch.find, embeddings(3000, 100, hubs=True)

    def counted(search, queries, items, *arguments, **options):
        pairs[-1] += len(queries) * (len(items) - len(queries) / 2)
        find(search, queries, items, *arguments, **options)

    monkeypatch.setattr(TileSearch, "find", counted)
    for urgent in 100, len(X):
        monkeypatch.setattr(by_lists, "URGENT_CLUSTERS", urgent)
        pairs.append(0)
        fc.linkage(X, "ward")
    assert pairs[0] < 0.75 * pairs[1]


@pytest.mark.parametrize(("method", "most_scans"), [("centroid", 0.6), ("median", 1.1)])
def test_a_cluster_that_swallows_the_rest_takes_at_most_a_scan_for_each_merge(
    method, most_scans, monkeypatch
):
    steps, over, X = [], ThreadPool.over, embeddings(2500, 100)
    monkeypatch.setattr(ThreadPool, "over", lambda *a, **options: steps.append(1) or over(*a, **options))
    sizes = fc.linkage(X, method)[:, 3]
    assert np.mean(sizes > 100) > 0.5
    assert len(steps) < most_scans * len(X)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])
@pytest.mark.parametrize(("kind", "d"), [("blobs", 2), ("heavy tails", 3), ("sentinel", 6)])
def test_complete_linkage_by_kdtree_equals_scipys(kind, d, metric):
    X = UNTIED[kind](700, d)
    with forced("kdtree"):
        matrix = fc.linkage(X, "complete", metric)
    assert_allclose(matrix, hierarchy.linkage(fc.pdist(X, metric), "complete"), rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize("kind", [*TIED, "far groups"])
def test_complete_linkage_by_kdtree_replays(kind, metric):
    X = (TIED | UNTIED)[kind](400, 2)
    X[0] -= 1
    with forced("kdtree"):
        replay(fc.linkage(X, "complete", metric), fc.pdist(X, metric), "complete")


def test_no_cluster_of_places_is_wider_than_its_height():
    rng = np.random.default_rng(0)
    places = np.radians(
        np.vstack([[29.7, -95.4] + 0.01 * blobs(900, 2), rng.uniform(-90, 90, (300, 2)) * [1, 2]])
    )
    distances = fc.pdist(places, "haversine")
    with forced("kdtree"):
        tree = fc.agglomerate(places, "complete", "haversine")
    assert_allclose(tree.matrix, hierarchy.linkage(distances, "complete"), rtol=1e-9)
    assert (distances <= tree.cophenetic() * (1 + 1e-12)).all()


def test_tiny_differences_count_under_a_norm_that_squares_nothing():
    X = np.vstack([1e-200 * blobs(400, 2), blobs(400, 2, seed=1)])
    with forced("kdtree"):
        matrix = fc.linkage(X, "complete", "cityblock")
    assert_allclose(matrix, hierarchy.linkage(X, "complete", "cityblock"), rtol=1e-9)


def test_more_near_copies_than_a_filter_measures_give_the_same_bits_on_any_threads():
    X = embeddings(4000, 40)
    X[:300] = X[0] + 1e-6 * X[:300]
    matrix = fc.linkage(X, "ward", threads=1)
    assert_array_equal(fc.linkage(X, "ward", threads=5), matrix)
    with routes.forced("pair_filter", "exact"):
        assert_allclose(fc.linkage(X, "ward"), matrix, rtol=1e-9)


@pytest.mark.parametrize("metric", ["haversine", "cosine"])
def test_complete_linkage_of_places_and_their_antipodes(metric):
    places = np.random.default_rng(0).uniform(-1.5, 1.5, (300, 2))
    places = np.vstack([places, [0, np.pi] + places * [-1, 1] - [0, 2 * np.pi] * (places[:, 1:] > 0)])
    north, east = places.T
    unit = np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
    X = places if metric == "haversine" else unit
    with forced("kdtree"):
        replay(fc.linkage(X, "complete", metric), fc.pdist(X, metric), "complete")
