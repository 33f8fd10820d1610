import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import fastclust as fc
from fastclust._core import routes
from fastclust._core.tuning import ManyNeighbors
from fastclust._neighbors import cores

from ..naive.linkage import kruskal
from ..naive.neighbors import core_distances, mutual_reachability
from .tables import TIED, UNTIED, blobs
from .test_spanning import assert_spans, forced

ROUTES = "kdtree", "tile"
KINDS = {kind: rows for kind, rows in (UNTIED | TIED).items() if kind != "all equal"}


def check(X, min_samples, metric="euclidean"):
    distances = X if metric == "precomputed" else fc.pdist(X, metric)
    assert_spans(fc.mst(X, metric, min_samples=min_samples), mutual_reachability(distances, min_samples))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", KINDS)
def test_edges_equal_kruskals(kind, route):
    for d, min_samples in (2, 2), (3, 12):
        with forced(route):
            check(KINDS[kind](300, d), min_samples)


@pytest.mark.parametrize("kind", KINDS)
def test_many_columns_in_groups(kind):
    with routes.forced("tile_order", "groups"):
        check(KINDS[kind](500, 100), 6)


@pytest.mark.parametrize("metric", ["cosine", "haversine", "sqeuclidean", "chebyshev", "canberra", "hamming"])
def test_metrics(metric):
    check(np.random.default_rng(0).integers(1, 30, (400, 2)) * 0.05, 5, metric)


def test_given_distances_sparse_rows_and_functions():
    X = sparse.random(400, 300, 0.05, "csr", random_state=0)
    check(X, 5, "cosine")
    check(fc.pdist(X), 5, "precomputed")
    check(blobs(40, 2), 5, lambda a, b: np.abs(a - b).sum())


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("min_samples", [1, 40, 250])
def test_long_lists_are_made_in_batches(min_samples, route, monkeypatch):
    monkeypatch.setattr(cores, "MOST_ENTRIES", 1000)
    with forced(route), routes.forced("many_neighbors", "lists"):
        check(blobs(250, 2).round(1), min_samples)


@pytest.mark.parametrize(
    ("metric", "min_samples"),
    [("euclidean", 1), ("euclidean", 300)]
    + [
        (metric, 20)
        for metric in ("euclidean", "manhattan", "chebyshev", "cosine", "haversine", "russellrao")
    ],
)
def test_selected_cores(metric, min_samples, monkeypatch):
    monkeypatch.setattr(ManyNeighbors, "LEAF_ROWS", 8)
    X = np.random.default_rng(0).standard_t(2, (300, 2)).round(2).clip(-30, 30) / 20 + 1e-3
    weights = np.random.default_rng(0).choice([0.01, 1, 1, 3], 300)
    with routes.forced("many_neighbors", "selection"):
        check(X, min_samples, metric)
        cores = fc.agglomerate(X, "single", metric, min_samples=min_samples, weights=weights).core_distances
    assert_array_equal(cores, core_distances(fc.pdist(X, metric), min_samples, weights))


def test_cores_are_selected_among_all_rows_in_many_columns():
    X = sparse.random(200, 300, 0.05, "csr", random_state=0)
    with routes.forced("many_neighbors", "selection"):
        check(X.toarray(), 30)
        check(X, 30, "cosine")
        check(fc.pdist(X), 30, "precomputed")


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("choices", [[1, 2, 9], [0.1], [0.01, 0.01, 3, 3, 3]])
def test_weights_count_toward_density(choices, route):
    X, weights = blobs(300, 2).round(), np.random.default_rng(0).choice(choices, 300)
    with forced(route):
        tree = fc.agglomerate(X, min_samples=7, weights=weights)
    assert_array_equal(tree.heights, kruskal(mutual_reachability(fc.pdist(X), 7, weights))[1])
    assert_array_equal(tree.core_distances, core_distances(fc.pdist(X), 7, weights))


def test_weights_equal_repeated_rows():
    X, counts = blobs(400, 3, gap=12), np.random.default_rng(0).integers(1, 6, 400)
    weighted = fc.agglomerate(X, min_samples=8, weights=counts).stable_clusters(20)
    repeated = fc.agglomerate(X.repeat(counts, axis=0), min_samples=8).stable_clusters(20)
    assert weighted.max() > 3
    assert_array_equal(weighted.repeat(counts), repeated)


def test_heights_and_clusters_are_scikit_learns():
    X = blobs(2000, 2, gap=8)
    tree, peer = fc.agglomerate(X, min_samples=10), HDBSCAN(30, 10, copy=True).fit(X)
    assert_allclose(tree.heights, peer._single_linkage_tree_["value"], rtol=1e-12)
    assert adjusted_rand_score(tree.stable_clusters(30), peer.labels_) > 0.99


def test_equal_rows_genie_and_dask():
    assert fc.mst(np.ones((4, 2)), min_samples=4)[0].tolist() == [[0, 1], [0, 2], [0, 3]]
    X = blobs(200, 2)
    lengths = fc.mst(X, min_samples=5)[1]
    assert_array_equal(fc.agglomerate(X, "genie", gini=1, min_samples=5).heights, lengths)
    assert_array_equal(fc.mst(da.from_array(X, chunks=50), min_samples=5)[1], lengths)


def test_refusals():
    X = blobs(10, 2)
    with pytest.raises(ValueError, match="at most the number of rows, 10, not 11"):
        fc.mst(X, min_samples=11)
    with pytest.raises(ValueError, match="at most the sum of the weights, 5, not 6"):
        fc.agglomerate(X, min_samples=6, weights=np.full(10, 0.5))
    with pytest.raises(ValueError, match="min_samples must be at least 1"):
        fc.mst(X, min_samples=0)
    with pytest.raises(ValueError, match="min_samples serves only 'single' and 'genie'"):
        fc.agglomerate(X, "ward", min_samples=3)
