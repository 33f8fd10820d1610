import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris

import fastclust as fc
from fastclust._core import resources, routes
from fastclust._core.threads import SERIAL
from fastclust._kmeans.lloyd.data import open_local
from fastclust._kmeans.problem import points

from ..naive import kmeans as naive
from .tables import KINDS, col, planted, table

ALGORITHMS = ["auto", "lloyd", "minibatch"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_iris(algorithm):
    assert fc.kmeans(load_iris().data, 3, algorithm=algorithm, restarts=10).cost == pytest.approx(
        78.8514, abs=1e-4
    )


@pytest.mark.parametrize("max_iter", [1, 3, 300])
def test_digits_as_scikit_learn_has_them(max_iter):
    X = load_digits().data
    start = X[:10] + 0.01 * np.random.default_rng(0).random((10, 64))
    peer = KMeans(10, init=start, n_init=1, max_iter=max_iter, tol=0).fit(X)
    fit = fc.kmeans(X, 10, init=start, max_iter=max_iter)
    np.testing.assert_array_equal(fit.labels, peer.labels_)
    np.testing.assert_allclose(fit.centers, peer.cluster_centers_, atol=1e-10)
    assert fit.cost == pytest.approx(peer.inertia_, rel=1e-12)
    assert fit.converged == (max_iter == 300)


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fit_is_consistent(metric, algorithm, form, weighted):
    X = table("blobs", 2500, 6)
    X[:, 1:][X[:, 1:] < 0] = 0
    weights = np.random.default_rng(0).integers(4, size=len(X)) if weighted else None
    fit = fc.kmeans(form(X), 7, metric=metric, algorithm=algorithm, weights=weights, restarts=2)
    naive.assert_nearest(X, fit.centers, fit.labels, metric)
    np.testing.assert_array_equal(fit.predict(form(X)), fit.labels)
    np.testing.assert_allclose(fit.transform(form(X)), naive.distances(X, fit.centers, metric), rtol=1e-9)
    np.testing.assert_array_equal(fit.sizes, np.bincount(fit.labels, minlength=7))
    assert fit.cost == pytest.approx(naive.cost(X, fit.centers, metric, weights), rel=1e-12)
    assert fit.cost == fit.history[-1] == fit.restart_costs.min() and len(fit.restart_costs) == 2
    assert (np.diff(fit.history) <= 1e-12 * fit.cost).all() and (np.diff(fit.sizes) <= 0).all()
    assert fit.converged and fit.metric == metric and fit.centers.dtype == np.float64
    if algorithm != "minibatch":
        assert len(fit.history) == fit.n_iter + 1
        updated = fc.update_centers(X, fit.labels, 7, metric=metric, weights=weights)
        np.testing.assert_allclose(fit.centers, updated, atol=1e-6)


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("far_start", [False, True])
def test_integer_weights_act_as_repeated_rows(metric, far_start):
    X = table("blobs", 300, 3)
    weights = np.random.default_rng(0).integers(4, size=300)
    start = X[:6] + 0.1
    if far_start:
        start[4:] = start[0]  # these begin empty
    weighted = fc.kmeans(X, 6, init=start, weights=weights, metric=metric)
    repeated = fc.kmeans(X.repeat(weights, axis=0), 6, init=start, metric=metric)
    np.testing.assert_allclose(weighted.centers, repeated.centers, atol=1e-6)
    np.testing.assert_array_equal(weighted.labels.repeat(weights), repeated.labels)
    assert weighted.cost == pytest.approx(repeated.cost, rel=1e-12)


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_the_scale_of_the_weights_changes_only_the_cost(factor):
    X, weights = table("blobs", 500, 3), np.random.default_rng(0).random(500)
    plain, scaled = (fc.kmeans(X, 5, init=X[:5], weights=w) for w in (weights, weights * factor))
    np.testing.assert_array_equal(plain.labels, scaled.labels)
    assert scaled.cost == pytest.approx(plain.cost * factor, rel=1e-12, abs=0)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("heavy", [1, 1e20])
def test_sums_recover_after_a_huge_row_has_passed_through(heavy, form):
    small = np.random.default_rng(0).normal(size=(50, 1))
    X = np.concatenate([col(1e12), small, col(*[1.1e12] * 9)])
    weights = np.r_[heavy, np.ones(50), np.full(9, 10 * heavy)]
    partition = open_local(form(X), "sqeuclidean", weights, SERIAL).partition(col(0.9e12, 1.2e12))
    assert partition.labels[0] == 0
    partition.reassign(col(0, 1.1e12))
    assert partition.next_centers()[0, 0] == pytest.approx(small.mean(), rel=1e-13)
    assert partition.costs[0] == pytest.approx(
        (small**2).sum() * partition.points.weights[1], rel=1e-13, abs=0
    )


@pytest.mark.parametrize("route", ["kept", "afresh"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_sparse_sums_follow_the_rows_that_move(kind, weighted, route):
    rng = np.random.default_rng(0)
    X = table(kind, 700, 9)
    X[:, 2:] *= rng.random((700, 7)) < np.geomspace(0.01, 0.9, 7)
    weights = rng.random(700) ** 8 * (rng.random(700) < 0.9) if weighted else np.ones(700)
    data = open_local(sp.csr_array(X), "sqeuclidean", weights if weighted else None, SERIAL)
    X, weights = X * data.units.scale, data.points.weights if weighted else weights
    with routes.forced("sparse sums", route):
        partition = data.partition(X[:5])
    for step in range(12):
        partition.reassign(partition.next_centers() if step % 4 else X[rng.choice(700, 5)])
        for c in np.flatnonzero(partition.cluster_weights):
            inside = (partition.labels == c) & (weights > 0)
            rows, own_weights = X[inside], weights[inside]
            errors = np.abs(partition.means()[c] - np.average(rows, axis=0, weights=own_weights))
            assert (errors <= 1e-12 * np.abs(rows).max()).all()
            assert not partition.means()[c, ~rows.any(axis=0)].any()
            cost = own_weights @ ((rows - partition.centers[c]) ** 2).sum(axis=1)
            assert partition.costs[c] == pytest.approx(cost, rel=1e-11, abs=0)


def test_an_array_start_keeps_its_order_and_max_iter_counts_updates():
    X, start = col(0, 1, 2, 10), col(9, 0)
    assert fc.kmeans(X, 2, init=start).centers.tolist() == [[10], [1]]
    untouched = fc.kmeans(X, 2, init=start, max_iter=0)
    assert untouched.centers.tolist() == start.tolist() and (untouched.n_iter, untouched.converged) == (
        0,
        False,
    )
    assert not np.shares_memory(untouched.centers, start)


def test_tol_is_a_share_of_the_cost():
    X = table("blobs", 5000, 4)
    gains = -np.diff((fit := fc.kmeans(X, 20, init=X[:20], tol=1e-3)).history) / fit.history[1:]
    assert fit.converged and gains[-1] <= 1e-3 < gains[:-1].min()


def test_numbering_by_size_still_gives_ties_to_the_lowest_index():
    X = np.indices((9, 9)).reshape(2, -1).T
    for seed in range(20):
        fit = fc.kmeans(X, 6, algorithm="lloyd", metric="manhattan", seed=seed, restarts=1)
        np.testing.assert_array_equal(fit.labels, naive.distances(X, fit.centers, "manhattan").argmin(axis=1))
        assert (np.diff(fit.sizes) <= 0).all()


def test_the_summary_shows_the_smallest_and_the_median_cluster():
    X = np.arange(12).repeat(np.arange(1, 13))
    assert str(fc.kmeans(X, 12)).splitlines()[1:] == [
        "  cost   0 (sqeuclidean), converged",
        "  sizes  12, 11, 10, 9, 8, 7, 6, 5, 4, 3, ... (smallest 1, median 6)",
    ]
    assert "not converged after 1 iteration\n" in str(fc.kmeans(X, 2, init=[0, 1], max_iter=1))


def test_seeds():
    X = table("blobs", 500, 3)

    def centers(seed):
        return fc.kmeans(X, 30, algorithm="lloyd", restarts=1, seed=seed).centers.tolist()

    assert centers(1) == centers(1) == centers(np.random.default_rng(1)) != centers(2)
    assert centers(None) != centers(None)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("restarts", [1, 3])
def test_progress_rises_to_its_total(algorithm, restarts):
    calls = []
    X = planted(4000, 3, 5)[0]
    fc.kmeans(X, 8, algorithm=algorithm, restarts=restarts, progress=lambda *call: calls.append(call))
    assert len(calls) > 1 and calls == sorted(calls) and calls[-1][0] == calls[-1][1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": 5}, ValueError, "k is 5, but X has only 4 rows"),
        ({"metric": "chebyshev"}, ValueError, "metric must be one of"),
        ({"algorithm": "elkan"}, ValueError, "algorithm must be one of"),
        ({"init": "first"}, ValueError, "init must be one of"),
        ({"init": col(1, 2, 3)}, ValueError, "init has 3 centres, but k is 2"),
        ({"init": np.eye(2)}, ValueError, "X has 1 column, but init has 2"),
        ({"init": col(1, np.nan)}, ValueError, "init has a missing value .* row 1"),
        ({"restarts": 0}, ValueError, "restarts"),
        ({"max_iter": -1}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"seed": -1, "init": col(1, 2)}, ValueError, "seed"),
        ({"seed": 0.5}, TypeError, "seed"),
        ({"progress": "yes"}, TypeError, "progress"),
        ({"weights": [1, 1, 1]}, ValueError, r"weights must have shape \(4,\)"),
        ({"weights": [1, -1, 1, 1]}, ValueError, "row 1 has -1"),
        ({"weights": [1, 1, np.nan, 1]}, ValueError, "row 2 has a missing value"),
        ({"weights": [0, 0, 0, 0]}, ValueError, "weights are all zero"),
    ],
)
def test_refusals(options, error, message):
    with pytest.raises(error, match=message):
        fc.kmeans(col(1, 2, 3, 4), **{"k": 2, **options})


def test_centres_that_cannot_fit_are_refused_before_any_work():
    with pytest.raises(MemoryError, match="lower k"):
        fc.kmeans(sp.eye_array(100_000, 2**30, format="csr"), 50_000)


@pytest.mark.parametrize(
    ("shape", "k", "options"),
    [
        ((400, 4000), 60, {"algorithm": "lloyd", "metric": "euclidean", "restarts": 1}),
        ((400, 4000), 60, {"metric": "cosine"}),
        ((400, 4000), 60, {"algorithm": "lloyd", "scale": True, "restarts": 1}),
        ((400_000, 6), 8, {"algorithm": "lloyd"}),
    ],
)
def test_a_run_is_refused_unless_its_peak_fits(shape, k, options, monkeypatch):
    X = sp.random_array(shape, density=0.01, rng=0, format="csr") if k > 8 else table("blobs", *shape)
    monkeypatch.setattr("fastclust._core.tuning.Update.SUM_BYTES", 0)
    monkeypatch.setattr(resources, "ALWAYS_FITS", 0)
    monkeypatch.setattr(points, "memory_left", lambda: 0)
    tracemalloc.start()
    fc.kmeans(X, k, max_iter=2, threads=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    monkeypatch.setattr(resources, "memory_left", lambda: peak - 1e6)  # less a thread's buffers
    with pytest.raises(MemoryError, match=f"k={k} on"):
        fc.kmeans(X, k, progress=pytest.fail, **options)


@pytest.mark.parametrize("d", [1, 3, 9, 19, 70])
@pytest.mark.parametrize("metric", naive.METRICS[:3])
def test_float32_rows_give_the_bits_of_their_float64_copy(d, metric):
    for seed in range(5):
        X, weights = table("blobs", 64, d, seed).astype(np.float32), np.random.default_rng(seed).random(64)
        narrow, wide = (fc.kmeans(rows, 3, weights=weights, metric=metric) for rows in (X, X.astype(float)))
        assert narrow.cost == wide.cost and narrow.centers.tolist() == wide.centers.tolist()
