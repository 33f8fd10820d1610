"""The whole search: swaps among all the rows or a sample, and then each medoid refined within its cluster."""

from __future__ import annotations

import math

import numpy as np

from .._core.progress import Report, portion, silent
from .._core.threads import ThreadPool
from .._core.tuning import Medoids
from .._kernels.distances.all_pairs import CondensedWriter
from .._kernels.distances.source import PrecomputedSource, Source
from .._kernels.kmedoids.halving import Halving
from .._kmeans.problem.labels import count_labels, list_members
from .sampling import Clustering, coreset
from .swaps import ROUNDING, SwapSearch, seed_medoids

# Of the heaviest, so that no row's weight vanishes.
LEAST_WEIGHT = 1e-200


def find_medoids(
    source: Source,
    weights: np.ndarray | None,
    k: int,
    rng: np.random.Generator,
    pool: ThreadPool,
    report: Report,
) -> tuple[np.ndarray, np.ndarray]:
    """k items with a weight, and about how many items are nearest to each."""
    if weights is None:
        rows, weights = np.arange(source.n, dtype=np.int64), np.ones(source.n)
    else:
        rows = np.flatnonzero(weights).astype(np.int64, copy=False)
        weights = np.maximum(weights[rows] / weights.max(), LEAST_WEIGHT)
    whole = Clustering.unranked(k, rows, weights)
    size = max(Medoids.SWAPPED_ROWS, Medoids.SWAPPED_ROWS_A_MEDOID * k)
    pool.expect(min(len(rows), size) * min(len(rows), Medoids.SCREENED_ROWS) * source.pair_ns)
    if len(rows) <= 1.5 * size:
        medoids = _best_of_restarts(_cached(source, pool), whole, rng, pool, report)
        whole.rank(source, medoids, pool)
    else:
        some = np.sort(rng.choice(len(rows), size, replace=False))
        medoids = seed_medoids(source, rows[some], whole.weights[some], k, rng, pool)
        whole.rank(source, medoids, pool)
        sample = coreset(whole, size, rng, pool)
        medoids = seed_medoids(source, sample.rows, sample.weights, k, rng, pool)
        SwapSearch(source, sample.rows, sample.weights, medoids, pool).run(rng, portion(report, 0, 0.7))
        _refine(source, whole, medoids, rng, pool, portion(report, 0.7, 1))
    return medoids, count_labels(whole.labels, k, pool)


def _cached(source: Source, pool: ThreadPool) -> Source:
    """The search meets each pair of a few rows many times, and some metrics are slow."""
    n = source.n
    if not 2 < n <= Medoids.CACHED_ROWS or source.pair_ns < Medoids.CACHED_PAIR_NS:
        return source
    distances = np.empty(n * (n - 1) // 2)
    CondensedWriter(source, distances).run_on(pool, silent)
    return PrecomputedSource(distances, n, 1.0)


def _best_of_restarts(
    source: Source, whole: Clustering, rng: np.random.Generator, pool: ThreadPool, report: Report
) -> np.ndarray:
    rows, weights = whole.rows, whole.weights
    count = int(np.clip(Medoids.RESTART_PAIRS / len(rows) ** 2, 1, Medoids.MOST_RESTARTS))
    best, lowest = rows[:0], math.inf
    for run in range(count):
        search = SwapSearch(
            source, rows, weights, seed_medoids(source, rows, weights, whole.k, rng, pool), pool
        )
        search.run(rng, portion(report, run / count, (run + 1) / count))
        if search.cost < lowest * (1 - ROUNDING) or not run:
            best, lowest = search.medoids, search.cost
    return best


def _refine(
    source: Source,
    whole: Clustering,
    medoids: np.ndarray,
    rng: np.random.Generator,
    pool: ThreadPool,
    report: Report,
) -> None:
    """Move each medoid to a central row of its cluster, and rank the rows anew, while that gains enough."""
    whole.rank(source, medoids, pool)
    for done in range(Medoids.MOST_REFINEMENTS):
        before = whole.cost
        _move_to_central_rows(source, whole, medoids, rng, pool)
        whole.rank(source, medoids, pool)
        report(done + 1, Medoids.MOST_REFINEMENTS)
        if before - whole.cost <= Medoids.LEAST_GAIN * before:
            return


def _move_to_central_rows(
    source: Source, whole: Clustering, medoids: np.ndarray, rng: np.random.Generator, pool: ThreadPool
) -> None:
    """Successive halving: ever fewer candidates meet ever more rows, and the last few meet all."""
    k, members = whole.k, list_members(whole.labels, None, whole.k, pool)
    halving, draws = Halving(source, whole.rows, whole.weights, members, medoids), Medoids.FIRST_DRAWS
    cluster_ns = 8 * len(whole.rows) / k
    while True:
        offsets = rng.random(min(draws, members.largest))
        if not (pairs := pool.over(halving.draw(offsets, Medoids.FINALISTS), k, cluster_ns).sum()):
            return
        pool.over(halving.score(), halving.pieces, pairs / halving.pieces * (1 + source.pair_ns))
        pool.over(halving.thin(Medoids.THINNING, ROUNDING), k, cluster_ns)
        draws *= Medoids.THINNING
