"""Trees along a graph, against their definition and scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import fastclust as fc
from fastclust.sklearn import AgglomerativeClustering

from ..naive.linkage import replay_along

METHODS = "single", "complete", "average", "weighted", "ward", "centroid", "median"
EDGE_METHODS = METHODS[:4]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(70, 5))
TIED = RNG.integers(0, 3, (70, 2))
WEIGHTS = RNG.integers(1, 5, 70)
GRAPHS = {
    "random": RNG.integers(70, size=(300, 2)),
    "pieces": RNG.integers(70, size=(45, 2)),
    "star": np.c_[np.full(70, 33), np.arange(70)],
    "none": np.empty((0, 2), int),
}


def adjacency(pairs, n=70):
    adjacent = np.zeros((n, n), bool)
    adjacent[pairs[:, 0], pairs[:, 1]] = True
    return (adjacent | adjacent.T) & ~np.eye(n, dtype=bool)


def distance_graph(distances, adjacent):
    return sparse.coo_array((squareform(distances)[adjacent], adjacent.nonzero()), adjacent.shape)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("method", METHODS)
def test_each_merge_joins_the_closest_adjacent_clusters(method, graph):
    pairs, adjacent = GRAPHS[graph], adjacency(GRAPHS[graph])
    for rows, weights in (X, None), (TIED, None), (X, WEIGHTS):
        distances = pdist(rows)
        for given, metric in (rows, None), (distances, "precomputed"), (sparse.csr_array(rows), None):
            tree = fc.agglomerate(given, method, metric, connectivity=pairs, weights=weights)
            replay_along(tree.matrix, distances, method, adjacent, weights, edges_only=method == "single")
        if method in EDGE_METHODS:
            tree = fc.agglomerate(distance_graph(distances, adjacent), method, "precomputed", weights=weights)
            replay_along(tree.matrix, distances, method, adjacent, weights, edges_only=True)


@pytest.mark.parametrize("metric", ["cosine", "sqeuclidean", "canberra", lambda u, v: abs(u - v).max()])
@pytest.mark.parametrize("method", EDGE_METHODS)
def test_other_metrics(method, metric):
    tree = fc.agglomerate(X, method, metric, connectivity=GRAPHS["pieces"])
    replay_along(tree.matrix, pdist(X, metric), method, adjacency(GRAPHS["pieces"]), None, method == "single")


@pytest.mark.parametrize("method", METHODS)
def test_offset_and_scale_change_nothing_else(method):
    rows = np.round(X * 2**20) / 2**20
    expected = fc.agglomerate(rows, method, connectivity=GRAPHS["random"]).matrix
    for offset, scale in (2.0**30, 1), (0, 2.0**600), (0, 2.0**-600):
        tree = fc.agglomerate((rows + offset) * scale, method, connectivity=GRAPHS["random"])
        np.testing.assert_allclose(tree.matrix / [1, 1, scale, 1], expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["complete", "average"])
def test_large_clusters_are_compared_on_several_threads(method, monkeypatch):
    monkeypatch.setattr("fastclust._core.threads.UNAIDED_NS", 0)
    rows = np.random.default_rng(1).random((1500, 20))
    path = np.c_[np.arange(1499), np.arange(1, 1500)]
    trees = [fc.agglomerate(rows, method, connectivity=path, threads=threads) for threads in (1, 3)]
    np.testing.assert_array_equal(trees[0].matrix, trees[1].matrix)
    left = trees[0].cut(2) == 0
    between = squareform(pdist(rows))[left][:, ~left]
    assert trees[0].heights[-1] == pytest.approx(between.max() if method == "complete" else between.mean())


def test_every_form_of_a_graph_gives_the_same_tree():
    graph = kneighbors_graph(X, 4)
    expected = fc.agglomerate(X, "ward", connectivity=4).matrix
    pairs = np.transpose(graph.nonzero())
    zeros = sparse.csr_array(np.ones((70, 70)))
    zeros.data[:] = graph.toarray().ravel()
    forms = [graph, graph.T.tolil(), graph.todok(), zeros, graph.toarray(), graph.toarray() > 0]
    for form in *forms, pairs, pairs.astype(np.uint8)[::-1, ::-1], pairs.tolist() * 2, pairs.astype(float):
        np.testing.assert_array_equal(fc.agglomerate(X, "ward", connectivity=form).matrix, expected)


def test_a_hub_takes_no_quadratic_time_in_a_graph_of_distances():
    n = 100_000
    star = sparse.coo_array((np.arange(n, 1, -1), (np.zeros(n - 1, int), np.arange(1, n))), (n, n))
    np.testing.assert_array_equal(fc.agglomerate(star, "average", "precomputed").heights, np.arange(2, n + 1))


def test_the_spanning_forest_of_a_graph_of_distances():
    graph = distance_graph(pdist(X), adjacency(GRAPHS["pieces"]))
    edges, lengths = fc.mst(graph, "precomputed")
    assert len(edges) == 70 - connected_components(graph)[0]
    np.testing.assert_array_equal(lengths, np.sort(minimum_spanning_tree(graph).data))
    np.testing.assert_array_equal(lengths, graph.toarray()[edges[:, 0], edges[:, 1]])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_min_samples_counts_along_the_edges_of_a_graph_of_distances(weights):
    graph = distance_graph(pdist(TIED), ~np.eye(70, dtype=bool))
    tree = fc.agglomerate(graph, "single", "precomputed", min_samples=12, weights=weights)
    given = fc.agglomerate(fc.pdist(TIED), "single", "precomputed", min_samples=12, weights=weights)
    np.testing.assert_array_equal(tree.matrix, given.matrix)
    of_rows = fc.agglomerate(TIED, min_samples=12, weights=weights)  # takes equal rows first among ties
    np.testing.assert_array_equal(tree.cophenetic(), of_rows.cophenetic())
    with pytest.raises(ValueError, match="too few edges"):
        fc.mst(kneighbors_graph(X, 2, mode="distance"), "precomputed", min_samples=5)


def test_a_malformed_sparse_graph_is_refused():
    graph = sparse.csr_array(adjacency(GRAPHS["random"]))
    graph.indices[3] = 70
    with pytest.raises(ValueError, match="the graph is a malformed csr matrix"):
        fc.agglomerate(X, "ward", connectivity=graph)


def test_one_row():
    assert fc.agglomerate([[1.0]], "ward", connectivity=[]).matrix.shape == (0, 4)
    assert fc.agglomerate(sparse.csr_array((1, 1)), "average", "precomputed").matrix.shape == (0, 4)


@pytest.mark.parametrize(
    ("connectivity", "error", "message"),
    [
        (sparse.eye(69), ValueError, r"shape \(69, 69\), but X has 70 rows"),
        (np.ones((5, 3), int), ValueError, r"shape \(5, 3\)"),
        ([[0, 1], [3, 70]], ValueError, r"pair 1 of connectivity is \[3, 70\]"),
        ([[-1, 1]], ValueError, "numbered 0 to 69"),
        ([[0.5, 1]], ValueError, "numbered 0 to 69"),
        ([["a", "b"]], TypeError, "row numbers"),
        (0, ValueError, "connectivity must be at least 1"),
        (2.5, TypeError, "connectivity must be an integer"),
    ],
)
def test_a_bad_graph_is_refused(connectivity, error, message):
    with pytest.raises(error, match=message):
        fc.agglomerate(X, "ward", connectivity=connectivity)


@pytest.mark.parametrize(
    ("distances", "method", "message"),
    [
        ([[0, 1], [2, 0]], "single", r"\[0, 1\] is 1.0 and \[1, 0\] is 2.0"),
        ([[0, -1], [0, 0]], "single", "row 0, column 1 is -1"),
        ([[0, np.nan], [0, 0]], "average", "is nan"),
        ([[0, 1, 1], [1, 0, 1]], "single", "square"),
        ([[0, 1], [1, 0]], "ward", "needs all distances"),
    ],
)
def test_a_bad_graph_of_distances_is_refused(distances, method, message):
    with pytest.raises(ValueError, match=message):
        fc.agglomerate(sparse.csr_array(distances), method, "precomputed")


@pytest.mark.filterwarnings("ignore:.*connected components")
@pytest.mark.parametrize("linkage", ["ward", "complete", "average", "single"])
@pytest.mark.parametrize("connectivity", [grid_to_graph(7, 10), lambda rows: kneighbors_graph(rows, 1)])
def test_the_estimator_gives_scikit_learns_clusters(linkage, connectivity):
    for cut in {"n_clusters": 3}, {"n_clusters": 25}, {"n_clusters": None, "distance_threshold": 2.0}:
        options = {"linkage": linkage, "connectivity": connectivity, "compute_distances": True, **cut}
        ours = AgglomerativeClustering(**options).fit(X)
        theirs = cluster.AgglomerativeClustering(compute_full_tree=True, **options).fit(X)
        assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
        assert ours.n_connected_components_ == theirs.n_connected_components_
        np.testing.assert_allclose(ours.distances_, theirs.distances_)


def test_an_adjacency_frame_is_matched_by_name():
    names = [f"r{i}" for i in range(len(X))]
    rows, graph = pd.DataFrame(X, names), pd.DataFrame(np.eye(len(X), k=1), names, names)
    expected = fc.agglomerate(X, "ward", connectivity=graph.to_numpy()).matrix
    by_name = graph.sort_index(axis=1)  # as from `pivot` or `crosstab`
    for table, given in (rows, by_name.sort_index()), (rows, by_name), (X, by_name), (pd.DataFrame(X), graph):
        np.testing.assert_array_equal(fc.agglomerate(table, "ward", connectivity=given).matrix, expected)
    with pytest.raises(ValueError, match=r"rows of connectivity.*lack \['r3'\]"):
        fc.agglomerate(rows, "ward", connectivity=graph.rename({"r3": "other"}))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_gap_in_an_adjacency_matrix_is_no_edge_but_an_error(form):
    with pytest.raises(ValueError, match=r"NaN\) at \[0, 2\]; put 0"):
        fc.agglomerate(X, "ward", connectivity=form(np.where(np.eye(len(X), k=1), 1, np.nan)))
