"""k-means on a stream of random batches, for the quickest usable centres.

Each centre is a moving average of its batches' centres, whose memory lengthens as the run goes on.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._core.progress import Report, portion
from ..._core.threads import ThreadPool
from ..assign.single_pass import label_once, row_costs
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import Run, StopRule, lloyd
from ..lloyd.partition import Partition, largest_distinct
from ..problem.objective import extrapolate
from ..problem.points import Points
from ..seeding.kmeanspp import seed_rows
from ..seeding.sampling import sample_or_all
from .choice import choose_search
from .growing import QUICK_PASSES, Effort, grown_partition
from .split_merge import merge_centers

# Set by the photo patches in bench/test_kmeans_default.py.
BATCH_ROWS_A_CENTER = 3
LEAST_BATCH_ROWS = 1024
ROWS_A_CENTER = 40  # in all batches together
LEAST_ROWS = 30_000
FEW_PASSES = 4  # over fewer rows are enough, unless more would read no more values than this:
CHEAP_VALUES = 2e6
SEED_ROWS_A_CENTER = 4
SPARE_SHARE = 0.1  # centres that are seeded beyond k, and merged away half way
FIRST_RATE = 0.5  # the share of the past that a batch displaces
LAST_RATE = 0.02
MOST_REFILLS = 5
HEAVY = 10  # times the median weight


def usual_batch_rows(k: int) -> int:
    return max(BATCH_ROWS_A_CENTER * k, LEAST_BATCH_ROWS)


def minibatch(
    data: Data,
    k: int,
    start: str | np.ndarray,
    batch_rows: int,
    stop: StopRule,
    rng: np.random.Generator,
    report: Report,
) -> Run:
    """Learn from a sample in at most `stop.max_iter` batches or passes, and then assign all rows."""
    least = min(LEAST_ROWS, max(FEW_PASSES * data.n, CHEAP_VALUES / data.d))
    wanted = math.ceil(max(ROWS_A_CENTER * k, least) / batch_rows)
    sample = LocalData(sample_or_all(data, min(k, 32), wanted * batch_rows, rng), data.pool)
    seeded = isinstance(start, str) and batch_rows == usual_batch_rows(k) and data.n > 2 * LEAST_BATCH_ROWS
    if seeded and choose_search(data, sample.points, k, thorough=False) == "growing":
        effort = Effort(thorough=False, passes=min(QUICK_PASSES, stop.max_iter), once=True)
        partition = grown_partition(data, sample, k, str(start), effort, rng, portion(report, 0, 0.5))
        return replace(refilled(partition, stop.max_iter - effort.passes), rough_updates=effort.passes)
    if data.n <= 2 * batch_rows:
        centers = _seeds(sample.points, k, start, rng, data.pool) if isinstance(start, str) else start
        return lloyd(data.partition(centers), stop, report)
    count = min(wanted, stop.max_iter)
    centers = _learn_batches(sample, k, start, batch_rows, count, rng, report)
    run = refilled(data.partition(centers, once=True), stop.max_iter)
    return Run(run.partition, run.history[-1:], count == wanted, rough_updates=count)


def refilled(partition: Partition, max_iter: int) -> Run:
    """Lloyd's loop, but only while a cluster is empty."""
    run = lloyd(partition, StopRule(min(max_iter, MOST_REFILLS) if partition.has_empty else 0, math.inf))
    return Run(partition, run.history, partition.settled)


def _learn_batches(
    sample: LocalData,
    k: int,
    start: str | np.ndarray,
    batch_rows: int,
    count: int,
    rng: np.random.Generator,
    report: Report,
) -> np.ndarray:
    points, pool = sample.points, sample.pool
    if isinstance(start, str):
        few_rows = sample_or_all(sample, min(k, 32), max(SEED_ROWS_A_CENTER * k, 2048), rng)
        start = _seeds(few_rows, k + math.ceil(SPARE_SHARE * k) * (count > 1), start, rng, pool)
    centers, cluster_weights = start, np.zeros(len(start))
    for step, batch in zip(range(count), _batches(points, batch_rows, rng), strict=False):
        if step == count // 2:
            # A seed's own row may not have come yet. If it is a far one, it must not count as nothing.
            weights = np.ones(1) if points.weights is None else points.weights
            centers, cluster_weights = merge_centers(
                points, centers, cluster_weights + weights[weights > 0].min(), k, pool
            )
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * (1 + math.cos(math.pi * step / count)) / 2
        centers, cluster_weights = _learn(batch, centers, (1 - rate) * cluster_weights, pool)
        report(step + 1, count + 1)
    return centers


def _seeds(points: Points, k: int, init: str, rng: np.random.Generator, pool: ThreadPool) -> np.ndarray:
    """Seeds, of which any that repeat another are moved onto the rows that cost most.

    Lloyd's loop would take the farthest rows, however little they weigh, and a quick fit never undoes that.
    """
    centers = seed_rows(points, k, init, rng, pool)
    if init != "random":
        return centers
    placed = points.centers_at(centers)
    labels = label_once(points, placed, pool)
    empty = np.flatnonzero(np.bincount(labels, points.weights, len(centers)) == 0)
    if len(empty):
        rows = largest_distinct(row_costs(points, placed, labels, pool, 0, points.n), len(empty))
        placed.array[empty[: len(rows)]] = points.pick(rows)
    return placed.array


def _batches(points: Points, size: int, rng: np.random.Generator) -> Iterator[Points]:
    """Each row once in a pass. But a heavy one is shared among all batches, or it would be forgotten."""
    count, weights, heavy = max(points.n // size, 1), points.weights, np.empty(0, np.intp)
    if weights is not None:
        heavy = np.flatnonzero(weights > HEAVY * np.median(weights[weights > 0]))
        heavy, weights = heavy[np.argsort(-weights[heavy], kind="stable")[: size // 2]], weights.copy()
        weights[heavy] /= count
    while True:
        for rows in np.array_split(rng.permutation(points.n), count):
            chosen = np.union1d(rows, heavy) if len(heavy) else np.sort(rows)
            yield points.subset(chosen, None if weights is None else weights[chosen])


def _learn(
    batch: Points, centers: np.ndarray, cluster_weights: np.ndarray, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]:
    """Move each centre toward that of its rows in the batch, as if it had `cluster_weights` already."""
    partition = LocalPartition(batch, centers, pool, once=True)
    cluster_weights = cluster_weights + partition.cluster_weights
    rates = partition.cluster_weights / (cluster_weights + 1e-300)
    targets = partition.cheapest_centers(rough=True)
    return extrapolate(partition.centers, targets, rates, batch.objective, pool), cluster_weights
