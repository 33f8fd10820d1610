"""The default way to a low cost: search on a sample, then finish on all rows."""

from __future__ import annotations

import math

import numpy as np

from ..._core.progress import Report, portion
from ..._core.resources import memory_left
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import Run, StopRule, lloyd
from ..lloyd.partition import Partition
from ..seeding.kmeanspp import seed_rows
from ..seeding.sampling import sample_or_all
from .budget import MOST_COLUMNS, Budget
from .hartigan import moved_means
from .optimal_1d import LINE_ROW_BYTES, optimal_centers
from .split_merge import merge, split

# Set by bench/test_kmeans_default.py.
SAMPLE_ROWS_A_CENTER = 300
TREE_SAMPLE_ROWS_A_CENTER = 2000  # an iteration through a tree reads few of them
LEAST_SAMPLE_ROWS = 10_000
STRETCH = 1.7
TRIAL = StopRule(max_iter=40, tol=1e-3, stretch=STRETCH)

BREATH = 5  # centres added and removed at a time, at the least
LEAST_GAIN = 1e-4  # a breath that saves a smaller share of the cost has failed
PATIENCE = 18  # failures that end the search
CLEAR_GAIN = 5e-3  # while breaths save this much, the budget may be overdrawn
OVERDRAFT = 6

# From this many centres times columns, one deep breath takes the place of many.
DEEP_WORK = 50_000
DEEP_SHARE = 0.25
DEEP_SEED_ROWS_A_CENTER = 25

# One column is solved exactly up to this many rows even if they must be fetched.
LINE_ROWS_ANYWHERE = 3_000_000


class Searcher:
    """Fits any k up to `most_centers`, on one sample of `data`."""

    def __init__(self, data: Data, most_centers: int, rng: np.random.Generator) -> None:
        self._data, self._rng = data, rng
        self._exact = _is_solvable_line(data)
        each = TREE_SAMPLE_ROWS_A_CENTER if data.d <= TREE_COLUMNS else SAMPLE_ROWS_A_CENTER
        size = data.n if self._exact else max(each * most_centers, LEAST_SAMPLE_ROWS)
        self._points = sample_or_all(data, most_centers, size, rng)

    def fit(self, k: int, init: str, stop: StopRule, report: Report) -> Run:
        data, points = self._data, self._points
        if self._exact:
            return lloyd(data.partition(optimal_centers(points, k)), stop, report)
        deep = k * min(points.d, MOST_COLUMNS) >= DEEP_WORK
        partition = (self._breathe_deeply if deep else self._breathe)(k, init, portion(report, 0, 0.7))
        if (means := moved_means(partition, self._rng)) is not None:
            centers, cost = partition.centers.copy(), partition.cost
            partition.reassign(means)
            if partition.cost > cost:
                partition.reassign(centers)
        if isinstance(data, LocalData) and points is data.points:
            return _finish(partition, stop, portion(report, 0.7, 1))
        centers = partition.centers
        del partition
        return _finish(data.partition(centers), stop, portion(report, 0.7, 1))

    def _descend(self, centers: np.ndarray, stop: StopRule = TRIAL) -> Run[LocalPartition]:
        return lloyd(LocalPartition(self._points, centers, self._data.pool), stop)

    def _breathe(self, k: int, init: str, report: Report) -> LocalPartition:
        """Fritzke's breathing: add centres where the cost is highest, and remove those least missed."""
        points, rng = self._points, self._rng
        best = self._descend(seed_rows(points, k, init, rng, self._data.pool, portion(report, 0, 0.3)))
        budget = Budget(
            self._data.n, points.n, points.d, k, len(best.history), points.objective.name == "sqeuclidean"
        )
        deepest = min(max(BREATH, k // 16), math.ceil(k / 2))
        failures, gained = 0, 1.0
        while k > 1 and best.cost > 0 and failures < PATIENCE:
            if budget.used >= (OVERDRAFT if gained > CLEAR_GAIN else 1):
                break
            depth = math.ceil(deepest * (1 - failures % BREATH / BREATH))
            full = self._descend(split(best.partition, depth, rng, far_rows=gained > CLEAR_GAIN))
            run = self._descend(merge(full.partition, k))
            budget.spend(len(full.history), len(run.history))
            gained = 1 - run.cost / best.cost
            failures += 3 if abs(gained) < LEAST_GAIN / 10 else gained < LEAST_GAIN  # back where it began
            best = run if gained > 0 else best
            del full, run
            portion(report, 0.3, 1)(min(failures, PATIENCE), PATIENCE)
        return best.partition

    def _breathe_deeply(self, k: int, init: str, report: Report) -> LocalPartition:
        """Seed too many centres from a small sample, let them settle, and merge those least missed."""
        pool, many = self._data.pool, k + int(DEEP_SHARE * k)
        few_rows = sample_or_all(LocalData(self._points, pool), k, DEEP_SEED_ROWS_A_CENTER * k, self._rng)
        seeds = seed_rows(few_rows, many, init, self._rng, pool, portion(report, 0, 0.4))
        seeds = lloyd(LocalPartition(few_rows, seeds, pool), StopRule(2, 0)).partition.centers
        centers = merge(self._descend(seeds, StopRule(4, TRIAL.tol, STRETCH)).partition, k)
        report(4, 5)
        return self._descend(centers, StopRule(TRIAL.max_iter, 5 * TRIAL.tol, STRETCH)).partition


def _finish(partition: Partition, stop: StopRule, report: Report) -> Run:
    """Long steps while they pay, and then Lloyd's own."""
    if partition.objective.center_kind != "median":
        lloyd(partition, StopRule(stop.max_iter, max(stop.tol, 1e-6), STRETCH), portion(report, 0, 0.9))
    return lloyd(partition, stop, portion(report, 0.9, 1))


def _is_solvable_line(data: Data) -> bool:
    if data.d > 1 or data.units.objective.name != "sqeuclidean":
        return False
    at_hand = isinstance(data, LocalData) and not data.points.rows.mapped
    return data.n <= LINE_ROWS_ANYWHERE or (at_hand and LINE_ROW_BYTES * data.n <= memory_left())
