"""The whole search: swaps among all the rows or a sample, and then each medoid refined within its cluster."""

from __future__ import annotations

import math

import numpy as np

from .._core.progress import Report, portion, silent
from .._core.threads import ThreadPool
from .._core.tuning import Medoids
from .._kernels.distances.all_pairs import CondensedWriter
from .._kernels.distances.source import PrecomputedSource, Source
from .sampling import Clustering, coreset
from .swaps import ROUNDING, SwapSearch, seed_medoids, swap_scores

# Of the heaviest, so that no row's weight vanishes.
LEAST_WEIGHT = 1e-200


def find_medoids(
    source: Source, weights: np.ndarray, k: int, rng: np.random.Generator, pool: ThreadPool, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    """k items with a weight, and about how many items are nearest to each."""
    rows = np.flatnonzero(weights).astype(np.int64)
    whole = Clustering.unranked(k, rows, np.maximum(weights[rows] / weights.max(), LEAST_WEIGHT))
    size = max(Medoids.SWAPPED_ROWS, Medoids.SWAPPED_ROWS_A_MEDOID * k)
    if len(rows) <= 1.5 * size:
        medoids = _best_of_restarts(_cached(source, pool), whole, rng, pool, report)
        whole.rank(source, medoids, pool)
    else:
        some = np.sort(rng.choice(len(rows), size, replace=False))
        medoids = seed_medoids(source, rows[some], whole.weights[some], k, rng, pool)
        whole.rank(source, medoids, pool)
        sample = coreset(whole, size, rng)
        medoids = seed_medoids(source, sample.rows, sample.weights, k, rng, pool)
        SwapSearch(source, sample.rows, sample.weights, medoids, pool).run(rng, portion(report, 0, 0.7))
        _refine(source, whole, medoids, rng, pool, portion(report, 0.7, 1))
    return medoids, np.bincount(whole.labels, minlength=k)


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
        before, seeds = whole.cost, rng.integers(2**63, size=whole.k)
        order = whole.labels.astype(np.min_scalar_type(whole.k)).argsort(kind="stable")
        clusters = np.split(order, np.bincount(whole.labels, minlength=whole.k).cumsum()[:-1])

        def central(c: int, clusters: list[np.ndarray] = clusters, seeds: np.ndarray = seeds) -> int:
            rows, weights = whole.rows[clusters[c]], whole.weights[clusters[c]]
            return _central_row(source, rows, weights, medoids[c], np.random.default_rng(seeds[c]), pool)

        medoids[:] = pool.map(central, range(whole.k), len(order) * 200 * source.pair_ns)
        whole.rank(source, medoids, pool)
        report(done + 1, Medoids.MOST_REFINEMENTS)
        if before - whole.cost <= Medoids.LEAST_GAIN * before:
            return


def _central_row(
    source: Source,
    rows: np.ndarray,
    weights: np.ndarray,
    medoid: int,
    rng: np.random.Generator,
    pool: ThreadPool,
) -> int:
    """Successive halving: ever fewer candidates meet ever more rows, and the last few meet all."""
    if len(rows) < 2:
        return medoid
    candidates, size, depths = rows, Medoids.FIRST_DRAWS, weights.cumsum()
    while size < len(rows) and len(candidates) > Medoids.FINALISTS:
        drawn = rows[depths[:-1].searchsorted((np.arange(size) + rng.random(size)) * (depths[-1] / size))]
        costs = swap_scores(source, candidates, Clustering.unranked(1, drawn, np.ones(size)), pool)
        kept = max(len(candidates) // Medoids.THINNING, Medoids.FINALISTS)
        candidates, size = np.sort(candidates[costs.argpartition(kept)[:kept]]), size * Medoids.THINNING
    candidates = np.append(medoid, candidates)
    costs = swap_scores(source, candidates, Clustering.unranked(1, rows, weights), pool)
    return int(candidates[np.argmax(costs <= costs.min() * (1 + ROUNDING))])
