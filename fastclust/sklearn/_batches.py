"""Mini-batch k-means as scikit-learn's parameters describe it: each centre is a running mean."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core.checks import check_number
from .._core.progress import Report
from .._core.threads import ThreadPool
from .._input.columns import column_statistics
from .._kmeans.assign.single_pass import row_costs
from .._kmeans.lloyd.local import LocalPartition
from .._kmeans.problem.objective import extrapolate
from .._kmeans.problem.points import Points

# Light centres are looked for once so many rows have come for each centre, and while one has won no row.
ROWS_BETWEEN_CHECKS = 10


@dataclass
class RunningMeans:
    """The centres and the weight that each has won, in the units of the batches."""

    centers: np.ndarray
    weights: np.ndarray
    reassignment_ratio: float
    rng: np.random.Generator
    unchecked_rows: int = 0
    keep_unused: bool = False  # whether a centre that has won no row stays where it is

    def __post_init__(self) -> None:
        check_number("reassignment_ratio", self.reassignment_ratio)

    def learn(self, batch: Points, pool: ThreadPool) -> float:
        """Move each centre to the mean of all the rows that it has won. Returns the cost before that."""
        partition = LocalPartition(batch, self.centers, pool, once=True)
        self.unchecked_rows += batch.n
        due = self.unchecked_rows >= ROWS_BETWEEN_CHECKS * partition.k or not self.weights.all()
        self.weights = self.weights + partition.cluster_weights
        rates = partition.cluster_weights / np.where(self.weights > 0, self.weights, 1)
        self.centers = extrapolate(self.centers, partition.means(), rates, batch.objective, pool)
        if due:
            self.unchecked_rows = 0
            self._reassign(partition)
        return partition.cost

    def _reassign(self, partition: LocalPartition) -> None:
        """Move light centres onto rows of the batch, which are drawn as likely as their cost."""
        batch, weights = partition.points, self.weights
        light = (weights < self.reassignment_ratio * weights.max()) & ((weights > 0) | (not self.keep_unused))
        if not light.any():
            return
        placed = batch.centers_at(self.centers, fixed=True)
        costs = row_costs(batch, placed, partition.labels, partition.pool, 0, batch.n)
        chances = costs / (costs.sum() or 1)
        count = min(int(light.sum()), len(weights) - 1, batch.n // 2, int((chances > 0).sum()))
        if count == 0:
            return
        moved = np.flatnonzero(light)[np.argsort(weights[light], kind="stable")[:count]]
        self.centers[moved] = batch.pick(self.rng.choice(batch.n, count, replace=False, p=chances))
        weights[moved] = np.delete(weights, moved).min()  # or they would at once be light again


@dataclass
class Schedule:
    batch_rows: int
    most_steps: int
    tol: float  # of the mean variance of the columns, for the sum of the squared moves of one step
    patience: float  # steps in which the smoothed cost may fail to reach a new low

    def run(self, means: RunningMeans, points: Points, pool: ThreadPool, report: Report) -> tuple[int, bool]:
        """Learn from random batches. Returns how many, and whether a rule ended them before `most_steps`."""
        least_move = -1.0
        if self.tol:
            deviations = column_statistics(points.rows, pool).deviations * points.units.scale
            least_move = self.tol * np.mean(deviations**2)
        depths = None if points.weights is None else np.cumsum(points.weights)
        smoothing = min(2 * self.batch_rows / (points.n + 1), 1)  # which averages over about one pass
        smoothed, lowest, lowest_step = 0.0, math.inf, 0
        for step in range(1, self.most_steps + 1):
            draws, before = np.sort(means.rng.random(self.batch_rows)), means.centers
            rows = draws * points.n if depths is None else depths.searchsorted(draws * depths[-1], "right")
            cost = means.learn(points.subset(rows.astype(np.int64), None), pool)
            report(step, self.most_steps)
            if step == 1:  # its cost is that of the seeds
                continue
            smoothed = cost if step == 2 else smoothed + smoothing * (cost - smoothed)
            if smoothed < lowest:
                lowest, lowest_step = smoothed, step
            if step - lowest_step >= self.patience or ((means.centers - before) ** 2).sum() <= least_move:
                return step, True
        return self.most_steps, False
