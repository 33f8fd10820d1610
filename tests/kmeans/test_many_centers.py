"""The search that grows many centres from a few."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp

import fastclust as fc
from fastclust._core import routes
from fastclust._core.threads import SERIAL
from fastclust._kmeans.lloyd.data import open_local
from fastclust._kmeans.search import auto, cluster_graph
from fastclust._kmeans.search.cluster_graph import ClusterGraph
from fastclust._kmeans.search.refill import Refilling

from ..naive import kmeans as naive
from .tables import KINDS, planted, same_partition, table

algorithms = pytest.mark.parametrize("algorithm", ["auto", "minibatch"])


def embeddings(n, d=48):
    """No gaps between groups, and rows of very different lengths."""
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(400, d))[rng.integers(400, size=n)]
    return (
        (topics + 1.5 * rng.normal(size=(n, d))) * rng.lognormal(0, 0.2, (n, 1)) / np.arange(1, d + 1) ** 0.2
    )


def grown(X, k, **options):
    with routes.forced("search", "growing"):
        return fc.kmeans(X, k, **options)


def graph_of(X, weights=None, k=40, degree=64):
    data = open_local(X, "sqeuclidean", weights, SERIAL)
    return ClusterGraph(data, X[:k].copy(), 2 * k, degree, np.random.default_rng(0))


def cost_of(graph, X):
    return ((X - graph.centers()[graph.labels()]) ** 2).sum()


@pytest.mark.parametrize("d", [1, 7, 33])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_pass_follows_hartigans_rule(d, weighted):
    rng = np.random.default_rng(d)
    X, weights = rng.random((300, d)) + 1e9, rng.uniform(0.5, 2, 300) if weighted else np.ones(300)
    graph = graph_of(X, weights if weighted else None)
    before, means = graph.labels(), graph.centers()
    totals, own = np.bincount(before, weights), (np.arange(300), before)
    rdists = naive.distances(X, means, "sqeuclidean")
    prices = rdists * totals / (totals + weights[:, None])
    prices[own] = rdists[own] * totals[before] / np.maximum(totals[before] - weights, 1e-9)
    alone = np.bincount(before)[before] == 1
    graph.move()
    expected = np.where(alone, before, prices.argmin(axis=1))
    assert (expected != before).any() and same_partition(graph.labels(), expected)
    np.testing.assert_allclose(
        graph._means[graph._totals > 0],
        fc.update_centers(X, graph.labels(), graph.k, weights=weights),
        rtol=1e-14,
    )


def test_splits_gain_and_merges_cost_what_they_promise():
    X = embeddings(1000, 20)
    graph = graph_of(X)
    cost = cost_of(graph, X)
    gains = graph.bisect()
    graph.split(10)
    assert graph.k == 50 and cost - (lower := cost_of(graph, X)) == pytest.approx(gains[:10].sum(), rel=1e-4)
    means, sizes = graph.centers(), np.bincount(graph.labels())
    ward = naive.distances(means, means, "sqeuclidean") / np.add.outer(1 / sizes, 1 / sizes)
    graph.merge_to(49)
    assert cost_of(graph, X) - lower == pytest.approx(ward[np.triu_indices(50, 1)].min())


@pytest.mark.parametrize("share", [0, 0.1])
def test_costly_rows_go_to_the_nearest_of_the_means_without_them(share, monkeypatch):
    monkeypatch.setattr(cluster_graph, "BLUR", 0)
    monkeypatch.setattr(cluster_graph, "BATCH_VALUES", 500)
    X = embeddings(1000, 20) / 100 + 1e3
    graph = graph_of(X, k=10, degree=2)
    expected, costs = graph.labels(), graph.costs()
    costly = costs > np.sort(costs)[-int(1000 * share) - 1]
    means = fc.update_centers(X[~costly], expected[~costly], 10)
    expected[costly] = naive.distances(X, means, "sqeuclidean").argmin(axis=1)[costly]
    graph.reassign(share)
    np.testing.assert_array_equal(graph.labels(), expected)
    np.testing.assert_allclose(graph._means[:10], fc.update_centers(X, expected, 10), rtol=1e-14)


def test_groups_that_know_no_other_can_still_merge():
    graph = graph_of(planted(400, 3, 10)[0], degree=2)
    graph.merge_to(2)
    assert graph.k == 2


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine"])
@pytest.mark.parametrize("weighted", [False, True])
def test_fits_are_exact_and_beat_lloyds(metric, weighted):
    X = embeddings(5000)
    weights = np.random.default_rng(0).integers(4, size=len(X)) if weighted else None
    options = {"metric": metric, "weights": weights}
    textbook = fc.kmeans(X, 300, algorithm="lloyd", init="random", max_iter=10, **options).cost
    for algorithm, share in ("auto", 0.97), ("minibatch", 1):
        fit = fc.kmeans(X, 300, algorithm=algorithm, **options)
        naive.assert_nearest(X, fit.centers, fit.labels, metric)
        assert fit.cost == pytest.approx(naive.cost(X, fit.centers, metric, weights), rel=1e-12)
        assert fit.cost < share * textbook and fit.sizes.min() > 0


def test_few_centres_are_left_with_one_row():
    X = embeddings(8000, 128)
    sizes = fc.kmeans(X / np.linalg.norm(X, axis=1, keepdims=True), 200, algorithm="minibatch").sizes
    assert sizes.min() > 1 and 200 * ((sizes / 8000) ** 2).sum() < 1.5


@algorithms
def test_each_of_many_groups_is_found(algorithm):
    X, truth = planted(6000, 40, 260)
    assert same_partition(fc.kmeans(X, 260, algorithm=algorithm).labels, truth)


@pytest.mark.parametrize("kind", KINDS)
def test_troublesome_values_cost_no_more_than_by_lloyd(kind):
    X = table(kind, 2100, 12)
    assert grown(X, 100).cost < fc.kmeans(X, 100, algorithm="lloyd").cost


@algorithms
def test_any_form_and_thread_count_gives_the_same_bits(algorithm, tmp_path):
    X = np.round(embeddings(3000) * 10).astype(np.int8)
    np.save(tmp_path / "rows", X)
    expected = fc.kmeans(X.astype(float), 100, algorithm=algorithm, threads=1)
    sparse = fc.kmeans(sp.csr_array(X), 100, algorithm=algorithm)
    np.testing.assert_allclose(sparse.centers, expected.centers, atol=1e-9)
    for rows in X, X.astype("f2"), X.astype("f4"), np.asfortranarray(X), np.load(tmp_path / "rows.npy", "r"):
        fit = fc.kmeans(rows, 100, algorithm=algorithm, threads=3)
        np.testing.assert_array_equal(fit.centers, expected.centers)


@algorithms
def test_dask(algorithm):
    X = embeddings(3000)
    fit = grown(da.from_array(X, (1000, -1)), 100, algorithm=algorithm)
    naive.assert_nearest(X, fit.centers, fit.labels.compute())
    assert fit.cost == pytest.approx(grown(X, 100, algorithm=algorithm).cost, rel=0.01)


@algorithms
def test_as_many_centres_as_different_rows_or_more(algorithm):
    X = np.resize(embeddings(150), (3000, 48))
    assert fc.kmeans(X, 150, algorithm=algorithm).cost == 0
    with pytest.warns(UserWarning, match="only 150 different rows"):
        assert fc.kmeans(X, 200, algorithm=algorithm).converged
    assert fc.kmeans(X[:150], 150, algorithm=algorithm).cost == 0


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("kind", ["blobs", "integers"])
def test_centres_that_win_no_row_are_refilled_within_the_pass(kind, form):
    X = table(kind, 500, 3)
    centers = np.unique(X, axis=0)[::6]
    centers[[0, 7]] += 100
    assigner = Refilling(open_local(form(X), "sqeuclidean", None, SERIAL).points, SERIAL, None)
    assigner.assign(centers)
    labels, placed = assigner.labels, assigner.centers.array
    assert np.flatnonzero((placed != centers).any(axis=1)).tolist() == [0, 7] and {0, 7} <= set(labels)
    np.testing.assert_array_equal(labels, fc.assign(X, placed)[0])
    assigner.assign(reordered := placed[::-1].copy())
    np.testing.assert_array_equal(labels, fc.assign(X, reordered)[0])


def test_converged_is_claimed_only_after_lloyds_loop(monkeypatch):
    X = embeddings(3000)
    monkeypatch.setattr(auto, "FINISHING_WORK", 0)
    for fit in fc.kmeans(X, 100), fc.kmeans(X, 100, algorithm="minibatch"):
        assert not fit.converged and fit.n_iter > 0 and fit.history.tolist() == [fit.cost]
    fit = fc.kmeans(X, 100, tol=0)
    assert fit.converged
    np.testing.assert_allclose(fit.centers, fc.update_centers(X, fit.labels, 100), atol=1e-12)
    assert [fc.kmeans(X, 100, tol=0, max_iter=most).n_iter for most in (0, 1)] == [0, 1]


def test_memory_stays_within_a_share_of_the_rows():
    X = embeddings(30_000, 64).astype(np.float32)
    tracemalloc.start()
    fc.kmeans(X, 200, threads=2, max_iter=6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes + 64 * len(X) + 6 * 8 * 200 * 64
