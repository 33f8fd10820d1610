"""The default way to a low cost: search on a sample, then finish on all rows."""

from __future__ import annotations

from typing import cast

import numpy as np

from ..._core.progress import Report, portion
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import Run, StopRule, lloyd, stop_rule
from ..lloyd.partition import Partition
from ..one_column.optimum import optimal_centers
from ..seeding.sampling import sample_or_all
from .breathing import STRETCH, breathe, seed_and_merge
from .choice import choose_search, is_sortable_column
from .growing import CLOSING_PASSES, Effort, grown_partition
from .hartigan import can_move_rows, polish
from .minibatch import refilled

# Set by bench/test_kmeans_default.py.
SAMPLE_ROWS_A_CENTER = 300
TREE_SAMPLE_ROWS_A_CENTER = 2000  # an iteration through a tree reads few of them
LEAST_SAMPLE_ROWS = 10_000
# Unless a `tol` is given, grown centres get only as many of Lloyd's iterations as fit in this much work, in
# rows times centres times columns. Those from a sample have more to gain, and always get a few.
FINISHING_WORK = 2e10
FINISHING_WORK_AFTER_A_SAMPLE = 8e10
LEAST_ITERATIONS_AFTER_A_SAMPLE = 2


def default_fit(
    data: Data, k: int, init: str, max_iter: int, tol: float | None, rng: np.random.Generator, report: Report
) -> Run:
    work = data.n * k * data.d
    stop = stop_rule(work, max_iter, tol)
    searching, finishing = portion(report, 0, 0.7), portion(report, 0.7, 1)
    sample = search_sample(data, k, rng)
    route = choose_search(data, sample.points, k, thorough=True)
    if route == "optimal_1d":
        return lloyd(data.partition(optimal_centers(sample.points, k, data.pool), once=True), stop, report)
    if route == "growing":
        affordable = _affordable(work, sampled=sample.n < data.n / 2) if tol is None else stop.max_iter
        passes, iterations = min(CLOSING_PASSES, stop.max_iter), min(affordable, stop.max_iter)
        effort = Effort(thorough=True, passes=passes, once=not iterations)
        if not iterations:
            partition = grown_partition(data, sample, k, init, effort, rng, searching)
            return refilled(partition, passes, stop.max_iter)
        stop = stop._replace(max_iter=iterations)
        if not can_move_rows(sample.points, k):
            return finish(grown_partition(data, sample, k, init, effort, rng, searching), stop, finishing)
        best = cast(LocalPartition, grown_partition(sample, sample, k, init, effort, rng, searching))
    elif route == "merging":
        best = seed_and_merge(sample, k, init, rng, searching)
    else:
        best = breathe(sample, data.n, k, init, rng, searching)
    polish(best, rng)
    if isinstance(data, LocalData) and sample.points is data.points:
        return finish(best, stop, finishing)
    centers = best.centers
    del best, sample  # their memory is free for the run on all rows
    return finish(data.partition(centers), stop, finishing)


def search_sample(data: Data, k: int, rng: np.random.Generator) -> LocalData:
    each = TREE_SAMPLE_ROWS_A_CENTER if data.d <= TREE_COLUMNS else SAMPLE_ROWS_A_CENTER
    size = data.n if is_sortable_column(data) else max(each * k, LEAST_SAMPLE_ROWS)
    return LocalData(sample_or_all(data, k, size, rng), data.pool)


def _affordable(work: float, sampled: bool) -> int:
    if sampled:
        return max(int(FINISHING_WORK_AFTER_A_SAMPLE / work), LEAST_ITERATIONS_AFTER_A_SAMPLE)
    return int(FINISHING_WORK / work)


def finish(partition: Partition, stop: StopRule, report: Report) -> Run:
    """Long steps while they pay, and then Lloyd's own: one run, of at most `stop.max_iter` updates."""
    history: list[float] = []
    if partition.objective.center_kind != "median" and stop.max_iter > 1:
        hasty = StopRule(stop.max_iter - 1, max(stop.tol, 1e-6), STRETCH)
        history = lloyd(partition, hasty, portion(report, 0, 0.9)).history[:-1]
    run = lloyd(partition, stop._replace(max_iter=stop.max_iter - len(history)), portion(report, 0.9, 1))
    return Run(partition, history + run.history, run.converged)
