import math

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import fastclust as fc
from fastclust._core import routes

from ..naive import kmeans as naive
from .tables import KINDS, col, seeds, table


def naive_plus_plus(gaps, weights, k, rng):
    chosen = [rng.choice(len(gaps), p=weights / weights.sum())]
    nearest = gaps[chosen[0]]
    while len(chosen) < k:
        chances = np.cumsum(weights * nearest)
        trials = chances.searchsorted(rng.random(2 + int(math.log(k))) * chances[-1], side="right")
        chosen.append(trials[(np.minimum(gaps[trials], nearest) @ weights).round(9).argmin()])
        nearest = np.minimum(nearest, gaps[chosen[-1]])
    return chosen


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean"])
def test_each_centre_is_distributed_as_in_greedy_k_means_plus_plus(metric):
    rng = np.random.default_rng(0)
    X, weights, k, runs = rng.normal(size=(14, 2)) ** 3, rng.random(14) + 0.2, 10, 1200
    gaps = naive.distances(X, X, metric)
    theirs = np.array([naive_plus_plus(gaps, weights, k, rng) for _ in range(runs)])
    ours = [fc.seed_centers(X, k, metric=metric, weights=weights, seed=seed) for seed in range(runs)]
    ours = naive.distances(np.concatenate(ours), X).argmin(axis=1).reshape(runs, k)
    for place in range(k):
        counts = np.array([np.bincount(chosen[:, place], minlength=14) for chosen in (ours, theirs)])
        assert chi2_contingency(counts[:, counts.sum(axis=0) >= 10]).pvalue > 1e-4


@given(
    st.sampled_from(KINDS),
    st.sampled_from([(70, 3), (2100, 2), (2100, 4), (700, 9), (300, 40)]),
    st.sampled_from([3, 9, 40, 410]),
    st.sampled_from(naive.METRICS[:3]),
    st.booleans(),
    st.sampled_from([0, 0, 0.7]),
    seeds,
)
def test_every_route_chooses_the_same_rows(kind, shape, k, metric, weighted, holes, seed):
    X, k = table(kind, *shape, seed), min(k, shape[0])
    X[np.random.default_rng(seed).random(shape) < holes] = 0
    options = {"metric": metric, "seed": seed, "weights": np.arange(len(X)) % 3 if weighted else None}
    expected = fc.seed_centers(X, k, **options).tolist()
    forms = [("blocks", X), ("masks", X), ("masks", sp.csr_array(X))]
    for route, rows in forms + [("kd_tree", X)] * (shape[1] <= 4):
        with routes.forced("seeding", route):
            assert fc.seed_centers(rows, k, **options).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_weights_below_float32_choose_the_same_rows(seed):
    X, weights = table("blobs", 65, 9, seed), 10 ** np.random.default_rng(seed).uniform(-70, 0, 65) * 1e-9
    X[::2] *= 1e-12
    in_blocks = fc.seed_centers(X, 60, weights=weights, seed=seed)
    with routes.forced("seeding", "masks"):
        np.testing.assert_array_equal(in_blocks, fc.seed_centers(X, 60, weights=weights, seed=seed))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeds_are_different_rows_of_positive_weight(init):
    X, weights = col(*range(40)), np.arange(40) % 2
    assert sorted(fc.seed_centers(X, 20, init=init, weights=weights).ravel()) == list(range(1, 40, 2))
    assert set(fc.seed_centers(X, 30, init=init, weights=weights).ravel()) == set(range(1, 40, 2))
