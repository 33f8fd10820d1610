"""Breathing k-means (Fritzke): add centres where the cost is highest, and remove those least missed.

One cycle of adding, descending, removing and descending is a breath.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core.progress import Report, portion
from ..lloyd.data import LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import StopRule, lloyd
from ..seeding.kmeanspp import seed_rows
from ..seeding.sampling import sample_or_all
from .budget import affordable_iterations
from .split_merge import merge, split

# Set by bench/test_kmeans_default.py.
STRETCH = 1.7
DESCENT = StopRule(max_iter=40, tol=1e-3, stretch=STRETCH)
DEPTH = 5  # centres added and removed in a breath, at the least
LEAST_GAIN = 1e-4  # a breath that saves a smaller share of the cost has failed
SAME_COST = 1e-5  # within this share it has come back to the optimum that it left,
RETURN_FAILURES = 3  # which counts as this many failures
PATIENCE = 18  # failures that end the search
CLEAR_GAIN = 5e-3  # while breaths save this much, the budget may be overdrawn
OVERDRAFT = 6
SETUP_ITERATIONS = 4  # setting up a descent takes as long as these
SPARE_SHARE = 0.25
SEED_ROWS_A_CENTER = 25


def breathe(
    sample: LocalData, all_rows: int, k: int, init: str, rng: np.random.Generator, report: Report
) -> LocalPartition:
    points = sample.points
    best = lloyd(
        sample.partition(seed_rows(points, k, init, rng, sample.pool, portion(report, 0, 0.3))), DESCENT
    )
    budget = affordable_iterations(all_rows, points, k, len(best.history))
    spent = len(best.history) + SETUP_ITERATIONS
    deepest = min(max(DEPTH, k // 16), math.ceil(k / 2))
    failures, gaining = 0, True
    while k > 1 and best.cost > 0 and failures < PATIENCE and spent < budget * (OVERDRAFT if gaining else 1):
        depth = math.ceil(deepest * (1 - failures % DEPTH / DEPTH))  # shallower after each failure, in cycles
        grown = lloyd(sample.partition(split(best.partition, depth, rng, far_rows=gaining)), DESCENT)
        centers, firsts = merge(grown.partition, k)
        spent += len(grown.history) + 2 * SETUP_ITERATIONS
        del grown
        run = best
        if not _returned(centers, firsts, best.partition):
            run = lloyd(sample.partition(centers), DESCENT)
        spent += 1 if run is best else len(run.history)
        gain = 1 - run.cost / best.cost
        if gain < LEAST_GAIN:
            failures += RETURN_FAILURES if abs(gain) < SAME_COST else 1
        best, gaining = run if gain > 0 else best, gain > CLEAR_GAIN
        del centers, run
        portion(report, 0.3, 1)(min(failures, PATIENCE), PATIENCE)
    return best.partition


def _returned(centers: np.ndarray, firsts: np.ndarray, best: LocalPartition) -> bool:
    """Whether these centres lie nearer to the best ones than a descent can tell, so that none is needed."""
    if best.objective.center_kind != "mean" or firsts.max() >= best.k:
        return False
    shifts = centers - best.centers[firsts]
    return np.einsum("i,ij,ij", best.cluster_weights[firsts], shifts, shifts) < DESCENT.tol * best.cost


def seed_and_merge(
    sample: LocalData, k: int, init: str, rng: np.random.Generator, report: Report
) -> LocalPartition:
    """Seed a quarter too many centres from a few rows, let them settle, and merge the cheapest pairs."""
    few_rows = LocalData(sample_or_all(sample, k, SEED_ROWS_A_CENTER * k, rng), sample.pool)
    seeds = seed_rows(
        few_rows.points, k + math.ceil(SPARE_SHARE * k), init, rng, sample.pool, portion(report, 0, 0.4)
    )
    seeds = lloyd(few_rows.partition(seeds), StopRule(2, 0)).partition.centers
    centers, _ = merge(lloyd(sample.partition(seeds), DESCENT._replace(max_iter=4)).partition, k)
    report(4, 5)
    return lloyd(sample.partition(centers), DESCENT._replace(tol=5 * DESCENT.tol)).partition
