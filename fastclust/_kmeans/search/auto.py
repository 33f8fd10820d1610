"""The default way to a low cost: search on a sample, then finish on all rows."""

from __future__ import annotations

import numpy as np

from ..._core.progress import Report, portion
from ..._core.resources import memory_left
from ..._core.routes import choose
from ..._core.tuning import DefaultSearch
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..lloyd.data import Data, LocalData
from ..lloyd.loop import Run, StopRule, lloyd
from ..lloyd.partition import Partition
from ..seeding.sampling import sample_or_all
from .breathing import STRETCH, breathe, seed_and_merge
from .budget import MOST_COLUMNS
from .hartigan import polish
from .optimal_1d import ROW_BYTES, optimal_centers

# Set by bench/test_kmeans_default.py.
SAMPLE_ROWS_A_CENTER = 300
TREE_SAMPLE_ROWS_A_CENTER = 2000  # an iteration through a tree reads few of them
LEAST_SAMPLE_ROWS = 10_000


def choose_search(data: Data, k: int) -> str:
    one_column = data.d == 1 and data.units.objective.name == "sqeuclidean"
    return choose(
        "search",
        optimal_1d=_can_sort(data) if one_column else None,
        merging=k * min(data.d, MOST_COLUMNS) >= DefaultSearch.MERGING_WORK,
        breathing=True,
    )


def _can_sort(data: Data) -> bool:
    in_memory = isinstance(data, LocalData) and not data.points.rows.mapped
    return data.n <= DefaultSearch.FETCHED_COLUMN_ROWS or (in_memory and ROW_BYTES * data.n <= memory_left())


def default_fit(
    data: Data, k: int, init: str, stop: StopRule, rng: np.random.Generator, report: Report
) -> Run:
    route = choose_search(data, k)
    if route == "optimal_1d":
        return lloyd(data.partition(optimal_centers(sample_or_all(data, k, data.n, rng), k)), stop, report)
    each = TREE_SAMPLE_ROWS_A_CENTER if data.d <= TREE_COLUMNS else SAMPLE_ROWS_A_CENTER
    sample = LocalData(sample_or_all(data, k, max(each * k, LEAST_SAMPLE_ROWS), rng), data.pool)
    partition: Partition
    if route == "merging":
        partition = seed_and_merge(sample, k, init, rng, portion(report, 0, 0.7))
    else:
        partition = breathe(sample, data.n, k, init, rng, portion(report, 0, 0.7))
    polish(partition, rng)
    if not (isinstance(data, LocalData) and sample.points is data.points):
        centers = partition.centers
        del partition, sample  # their memory is free for the run on all rows
        partition = data.partition(centers)
    return finish(partition, stop, portion(report, 0.7, 1))


def finish(partition: Partition, stop: StopRule, report: Report) -> Run:
    """Long steps while they pay, and then Lloyd's own: one run, of at most `stop.max_iter` updates."""
    history: list[float] = []
    if partition.objective.center_kind != "median" and stop.max_iter > 1:
        hasty = StopRule(stop.max_iter - 1, max(stop.tol, 1e-6), STRETCH)
        history = lloyd(partition, hasty, portion(report, 0, 0.9)).history[:-1]
    run = lloyd(partition, stop._replace(max_iter=stop.max_iter - len(history)), portion(report, 0.9, 1))
    return Run(partition, history + run.history, run.converged)
