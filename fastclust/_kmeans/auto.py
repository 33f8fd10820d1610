"""The default search for a low cost. How hard it tries depends on the shape of the data alone."""

from __future__ import annotations

import math

import numpy as np

from .._memory import memory_limit
from .._progress import Report, portion, silent
from .._threads import Team
from .budget import Budget, hartigan_sweeps
from .data import Data, LocalData
from .line import LINE_ROW_BYTES, optimal_centers
from .lloyd import Run, StopRule, lloyd
from .local import LocalPartition
from .minibatch import minibatch, usual_batch_rows
from .points import Points
from .sampling import careful_sample, even_sample
from .search import TREE_COLUMNS
from .seeding import plus_plus, random_rows
from .swaps import merge, move_rows, split

# Set by bench/test_kmeans_default.py.
SAMPLE_ROWS_A_CENTER = 300
TREE_SAMPLE_ROWS_A_CENTER = 2000  # an iteration through a tree reads few of them
LEAST_SAMPLE_ROWS = 10_000
STRETCH = 1.7
TRIAL = StopRule(max_iter=40, tol=1e-3, stretch=STRETCH)
BREATH = 5  # centres added and removed at a time, at the least
LEAST_GAIN = 1e-4  # a breath that saves a smaller share of the cost has failed
PATIENCE = 15  # failures that end the search
CLEAR_GAIN = 5e-3  # while breaths save this much, the budget may be overdrawn
OVERDRAFT = 6
MINIBATCH_WORK = 20_000  # centres times columns, from which batches take the place of breaths
MINIBATCH_EPOCHS = 2.5
LINE_ROWS_ANYWHERE = 3_000_000  # one column is solved exactly up to here even if it must be fetched


def auto_centers(
    data: Data, k: int, init: str, rng: np.random.Generator, report: Report = silent
) -> np.ndarray:
    """Centres from which Lloyd's loop on all rows has little left to do."""
    if (line := line_to_solve(data, rng)) is not None:
        return optimal_centers(line, k)
    return search(data, sample_for(data, k, rng), k, init, rng, report)


def finish(data: Data, centers: np.ndarray, stop: StopRule, report: Report = silent) -> Run:
    """Long steps while they pay, and then Lloyd's own."""
    quick = StopRule(stop.max_iter, max(stop.tol, 1e-6), STRETCH)
    return lloyd(
        lloyd(data.partition(centers), quick, portion(report, 0, 0.9)).partition,
        stop,
        portion(report, 0.9, 1),
    )


def sample_for(data: Data, k: int, rng: np.random.Generator) -> Points:
    """The rows on which to search for up to `k` centres: all of them, or a sample where that is far smaller."""
    each = TREE_SAMPLE_ROWS_A_CENTER if data.d <= TREE_COLUMNS else SAMPLE_ROWS_A_CENTER
    size = max(each * k, LEAST_SAMPLE_ROWS)
    if data.n > 3 * size:
        return careful_sample(data, k, size, rng)
    return data.points if isinstance(data, LocalData) else even_sample(data, data.n, rng)


def line_to_solve(data: Data, rng: np.random.Generator) -> Points | None:
    if data.d > 1 or data.units.objective.name != "sqeuclidean":
        return None
    if not isinstance(data, LocalData):
        return even_sample(data, data.n, rng) if data.n <= LINE_ROWS_ANYWHERE else None
    fits = data.n <= LINE_ROWS_ANYWHERE or not (
        data.points.rows.mapped or LINE_ROW_BYTES * data.n > memory_limit()
    )
    return data.points if fits else None


def search(
    data: Data, points: Points, k: int, init: str, rng: np.random.Generator, report: Report
) -> np.ndarray:
    """Good centres for `points`, which stand for `data`."""
    team, batch_rows = data.team, usual_batch_rows(k)
    if k * min(points.d, 256) >= MINIBATCH_WORK and points.n >= 10 * batch_rows:
        centers = quick_seeds(points, k, init, rng, team)
        return minibatch(
            points, centers, int(MINIBATCH_EPOCHS * points.n / batch_rows), batch_rows, rng, team, report
        )
    seeds = (
        random_rows(points, k, rng)
        if init == "random"
        else plus_plus(points, k, rng, team, portion(report, 0, 0.3))
    )
    run = lloyd(LocalPartition(points, seeds, team), TRIAL)
    if k > 1:
        budget = Budget(data.n, points.n, points.d, k, len(run.history))
        run = _breathe(run, budget, rng, portion(report, 0.3, 1))
    if k > 1 and points.objective.name == "sqeuclidean" and (sweeps := hartigan_sweeps(points.n, points.d, k)):
        moved = LocalPartition(points, move_rows(run.partition, sweeps, rng), team)
        if moved.cost < run.cost:
            return moved.centers
    return run.partition.centers


def quick_seeds(points: Points, k: int, init: str, rng: np.random.Generator, team: Team) -> np.ndarray:
    if init == "random":
        return random_rows(points, k, rng)
    return plus_plus(even_sample(LocalData(points, team), max(4 * k, 1024), rng), k, rng, team)


def _breathe(
    best: Run[LocalPartition], budget: Budget, rng: np.random.Generator, report: Report
) -> Run[LocalPartition]:
    """Fritzke's breathing: add centres where the cost is highest, and remove those that are least missed."""
    points, team, k = best.partition.points, best.partition.team, best.partition.k
    deepest = min(max(BREATH, k // 16), math.ceil(k / 2))
    failures, gained = 0, 1.0
    while best.cost > 0 and failures < PATIENCE and budget.used < (OVERDRAFT if gained > CLEAR_GAIN else 1):
        depth = math.ceil(deepest * (1 - failures % BREATH / BREATH))
        full = lloyd(LocalPartition(points, split(best.partition, depth, rng), team), TRIAL)
        budget.spend(len(full.history))
        centers = merge(points, full.partition.centers, full.partition.masses, k, team)
        del full
        run = lloyd(LocalPartition(points, centers, team), TRIAL)
        budget.spend(len(run.history))
        gained = 1 - run.cost / best.cost
        failures += gained < LEAST_GAIN
        best = run if gained > 0 else best
        report(min(failures, PATIENCE), PATIENCE)
    return best
