"""How low a cost the default and the mini-batch fit reach."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.datasets import load_diabetes, load_digits, load_iris

import fastclust as fc
from fastclust._input.rows import Rows
from fastclust._kernels.kmeans.refine.hartigan import Hartigan
from fastclust._kmeans.lloyd.local import LocalPartition
from fastclust._kmeans.search import breathing

from ..naive import kmeans as naive
from .tables import KINDS, col, planted, seeds, table

# The published optima for k = 2 to 10.
IRIS_COSTS = [152.3480, 78.8514, 57.2285, 46.4462, 39.0400, 34.2982, 29.9889, 27.7861, 25.8341]


def grid_of_blobs(side, each):
    rng = np.random.default_rng(0)
    centers = np.indices((side, side)).reshape(2, -1).T + rng.uniform(-0.15, 0.15, (side * side, 2))
    return centers.repeat(each, axis=0) + rng.normal(scale=0.12, size=(side * side * each, 2)), centers


def test_the_descents_that_breathing_skips_would_gain_nothing(monkeypatch):
    gains, returned = [], breathing._returned

    def descend_anyway(centers, firsts, best):
        if skipped := returned(centers, firsts, best):
            run = breathing.lloyd(LocalPartition(best.points, centers, best.pool), breathing.DESCENT)
            gains.append(1 - run.cost / best.cost)
        return skipped

    monkeypatch.setattr(breathing, "_returned", descend_anyway)
    fc.kmeans(grid_of_blobs(6, 200)[0], 36)
    assert gains and max(gains) < breathing.LEAST_GAIN


@pytest.mark.parametrize("k", range(2, 11))
def test_the_optimum_of_iris(k):
    X = load_iris().data
    assert sum(fc.kmeans(X, k, seed=seed).cost < IRIS_COSTS[k - 2] + 2e-4 for seed in range(20)) >= 18


@pytest.mark.parametrize(("load", "k", "lowest"), [(load_diabetes, 20, 3.38607), (load_digits, 80, 597_774)])
def test_small_clusters_come_near_the_lowest_cost_found(load, k, lowest):
    X = load().data
    assert np.median([fc.kmeans(X, k, seed=seed).cost for seed in range(3)]) < 1.004 * lowest


@pytest.mark.parametrize("group", [0, 2])
def test_a_swap_is_kept_only_if_it_saves(group):
    X, truth = planted(90, 3, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, 90)
    labels = np.where(truth > 0, 2, X[:, 0] > np.median(X[truth == 0, 0])).astype(np.int32)
    means = fc.update_centers(X, labels, 3, weights=weights)
    mover = Hartigan(Rows(X, 90, 3).reader(), weights, labels, means, np.bincount(labels, weights), 1e-9)
    # The second swap would put two centres into one group again.
    rows = np.array([np.argmax(truth == 1), np.argmax(truth == group)])
    mover.search(np.empty(0), np.empty(0), np.array([0, 0]), rows, 100)
    np.testing.assert_allclose(mover.means(), fc.update_centers(X, truth, 3, weights=weights)[[1, 0, 2]])


@pytest.mark.parametrize("metric", naive.METRICS[:3])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_swaps_find_every_blob_where_lloyd_does_not(metric, init):
    X, centers = grid_of_blobs(8, 100)
    best = fc.kmeans(X, 64, init=centers, metric=metric).cost
    assert fc.kmeans(X, 64, algorithm="lloyd", init=init, metric=metric, restarts=1).cost > 1.01 * best
    assert (
        np.median([fc.kmeans(X, 64, init=init, metric=metric, seed=seed).cost for seed in range(3)])
        < 1.001 * best
    )


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_no_worse_than_scikit_learn(form):
    X = load_digits().data
    theirs = np.median([KMeans(25, random_state=seed).fit(X).inertia_ for seed in range(3)])
    assert fc.kmeans(form(X), 25).cost < theirs


@pytest.mark.parametrize("algorithm", ["auto", "minibatch"])
@pytest.mark.parametrize("d", [2, 8])
def test_a_few_far_rows_among_a_million_get_a_cluster(algorithm, d):
    X = planted(1_000_000, d, 5)[0].astype(np.float32)
    far = [5, 400_000, 999_999]
    X[far] += 500
    fit = fc.kmeans(X, 6, algorithm=algorithm)
    assert np.flatnonzero(fit.labels == 5).tolist() == far


def test_a_run_cut_short_says_so():
    X = np.random.default_rng(0).random((50_000, 8))
    assert fc.kmeans(X, 10).converged and not fc.kmeans(X, 10, max_iter=1, tol=0).converged


@pytest.mark.parametrize("max_iter", [0, 1, 2, 5, 300])
def test_the_history_has_every_update_of_all_rows(max_iter):
    fit = fc.kmeans(np.random.default_rng(0).random((50_000, 8)), 10, max_iter=max_iter)
    assert len(fit.history) == fit.n_iter + 1 and (np.diff(fit.history) <= 0).all()
    assert (fit.n_iter > 5 and fit.converged) if max_iter == 300 else (fit.n_iter == max_iter)


def one_hot(rng, n, levels, skew):
    shares = [1 / np.arange(1, count + 1) ** skew for count in levels]
    return np.hstack([np.eye(len(p))[rng.choice(len(p), n, p=p / p.sum())] for p in shares])


LUMPY = {
    "days": lambda rng: (np.c_[rng.integers(0, 30, 6000) * 86400.0, rng.normal(size=6000)], 8),
    "grid": lambda rng: (rng.integers(0, 6, (3000, 2)), 7),
    "blurred grid": lambda rng: (rng.integers(0, 8, (3000, 2)) + rng.normal(0, 0.02, (3000, 2)), 16),
    "one-hot": lambda rng: (one_hot(rng, 3000, [5, 5, 5], 0), 5),
    "skewed one-hot": lambda rng: (one_hot(rng, 3000, [5, 20, 7], 1), 5),
}


@pytest.mark.parametrize("kind", LUMPY)
def test_rows_in_lumps_cost_no_more_than_after_ten_starts(kind):
    X, k = LUMPY[kind](np.random.default_rng(0))
    theirs = KMeans(k, n_init=10, random_state=0).fit(X).inertia_
    assert max(fc.kmeans(X, k, seed=seed).cost for seed in range(8)) < 1.01 * theirs


@pytest.mark.parametrize("init", ["random", "k-means++"])
@pytest.mark.parametrize("copies", [1, 1000])
def test_minibatch_spends_no_centre_on_rows_that_weigh_nothing(copies, init):
    X, weights = np.tile([2, 2, 7, 7, 300], copies), np.tile([1e7, 1e7, 1e7, 1e7, 1e-7], copies)
    for seed in range(10):
        fit = fc.kmeans(X, 2, weights=weights, algorithm="minibatch", init=init, seed=seed)
        np.testing.assert_allclose(np.sort(fit.centers[:, 0]), [2, 7])


def test_minibatch_remembers_a_few_heavy_rows():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(20_000, 3)), rng.lognormal(0, 4, 20_000)
    costs = [fc.kmeans(X, 8, weights=weights, algorithm="minibatch", seed=seed).cost for seed in range(5)]
    assert np.median(costs) < 1.08 * fc.kmeans(X, 8, weights=weights).cost


def test_minibatch_is_usable():
    X = table("blobs", 60_000, 10)
    fit = fc.kmeans(X, 50, algorithm="minibatch")
    assert fit.cost < MiniBatchKMeans(50, random_state=0).fit(X).inertia_ * 1.01 and fit.sizes.min() > 0
    naive.assert_nearest(X, fit.centers, fit.labels)


def test_minibatch_from_given_centres_keeps_their_order_and_fills_empty_ones():
    X, truth = planted(9000, 3, 3)
    fit = fc.kmeans(X, 4, init=np.r_[X[:3], [[1e4] * 3]], algorithm="minibatch")
    kept = fit.labels < 3
    assert (fit.labels[kept] == truth[kept]).all() and fit.sizes.min() > 0


def cheapest_cuts(values, weights, k):
    order = values.argsort()
    values, weights = values[order], weights[order]

    def scatter(i, j):
        offsets = values[i:j] - values[i]
        return weights[i:j] @ (offsets - np.average(offsets, weights=weights[i:j])) ** 2

    n = len(values)
    runs = {(i, j): scatter(i, j) for i, j in combinations(range(n + 1), 2)}
    best = {j: runs[0, j] for j in range(1, n + 1)}
    for used in range(1, k):
        best = {j: min(best[i] + runs[i, j] for i in range(used, j)) for j in range(used + 1, n + 1)}
    return best[n]


@pytest.mark.filterwarnings("ignore:X has only")
@given(
    st.sampled_from([*KINDS, "even", "doubling"]),
    st.integers(2, 40),
    st.integers(1, 39),
    st.booleans(),
    seeds,
)
def test_one_column_gets_the_exact_optimum(kind, n, k, weighted, seed):
    values = {"even": np.arange(n) * 1.0, "doubling": 2.0 ** np.arange(n)}.get(
        kind, table(kind, n, 1, seed)[:, 0]
    )
    weights = np.random.default_rng(seed).integers(1, 9, n) * 1.0 if weighted else np.ones(n)
    k = min(k, n)
    fit = fc.kmeans(values, k, weights=weights if weighted else None)
    rounding = 1e-10 if kind in ("offset", "far groups") else 0
    assert fit.cost == pytest.approx(cheapest_cuts(values, weights, k), rel=1e-9, abs=rounding)


@pytest.mark.parametrize("k", range(1, 61, 7))
def test_evenly_spaced_values_tie_everywhere(k):
    sizes = np.diff(np.linspace(0, 60, k + 1).astype(int))
    assert fc.kmeans(col(*range(60)), k).cost == pytest.approx((sizes**3 - sizes).sum() / 12)


def test_a_long_column_beats_restarts():
    values = np.random.default_rng(0).lognormal(size=100_000)
    assert fc.kmeans(values, 20).cost <= fc.kmeans(values, 20, algorithm="lloyd", restarts=5, tol=0).cost


@pytest.mark.parametrize("algorithm", ["auto", "minibatch"])
def test_far_rows_that_seeding_finds_stay_in_the_sample(algorithm):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 8))
    X[:20] *= 300
    for seed in range(6):
        fit = fc.kmeans(X, 30, seed=seed, algorithm=algorithm)
        assert (fit.sizes[fit.labels[:20]] == 1).all()
