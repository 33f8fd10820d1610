"""The default search for a low cost. How hard it tries depends on the shape of the data alone."""

from __future__ import annotations

import math

import numpy as np

from .._memory import memory_limit
from .._progress import Report, portion, silent
from .._threads import Team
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
LEAST_SAMPLE_ROWS = 4096
STRETCH = 1.7
TRIAL = StopRule(max_iter=40, tol=1e-3, stretch=STRETCH)
BREATH = 5  # centres added and removed at a time, at the least
BREATH_GAIN = 1e-4
MINIBATCH_WORK = 20_000  # centres times columns, from which batches take the place of breaths
MINIBATCH_EPOCHS = 2.5
SWEEPS_NS = 4e6  # for single-row moves on tiny data
LINE_ROWS_ANYWHERE = 3_000_000  # one column is solved exactly up to here even if it must be fetched


def auto_centers(
    data: Data, k: int, init: str, rng: np.random.Generator, report: Report = silent
) -> np.ndarray:
    """Centres from which Lloyd's loop on all rows has little left to do."""
    if (line := line_to_solve(data, rng)) is not None:
        return optimal_centers(line, k)
    return search(sample_for(data, k, rng), k, init, rng, data.team, report)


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
    points: Points, k: int, init: str, rng: np.random.Generator, team: Team, report: Report
) -> np.ndarray:
    batch_rows = usual_batch_rows(k)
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
        run = _breathe(run, rng, portion(report, 0.3, 1))
    if k > 1 and (sweeps := _affordable_sweeps(points, k)):
        moved = LocalPartition(points, move_rows(run.partition, sweeps, rng), team)
        if moved.cost < run.cost:
            return moved.centers
    return run.partition.centers


def quick_seeds(points: Points, k: int, init: str, rng: np.random.Generator, team: Team) -> np.ndarray:
    if init == "random":
        return random_rows(points, k, rng)
    return plus_plus(even_sample(LocalData(points, team), max(4 * k, 1024), rng), k, rng, team)


def _breathe(best: Run[LocalPartition], rng: np.random.Generator, report: Report) -> Run[LocalPartition]:
    """Fritzke's breathing: add centres where the cost is highest, and remove as many where they are least missed."""
    points, team, k = best.partition.points, best.partition.team, best.partition.k
    depth = min(max(BREATH, k // 16), math.ceil(k / 2))
    rounds, patience = _breaths(points, k)
    failures = 0
    for done in range(rounds):
        if failures == patience or best.cost == 0:
            break
        count = math.ceil(depth * (1 - failures / patience))
        full = lloyd(LocalPartition(points, split(best.partition, count, rng), team), TRIAL).partition
        centers = merge(points, full.centers, full.masses, k, team)
        del full
        run = lloyd(LocalPartition(points, centers, team), TRIAL)
        failures += run.cost > best.cost * (1 - BREATH_GAIN)
        best = run if run.cost < best.cost else best
        report(done + 1, rounds)
    return best


def _breaths(points: Points, k: int) -> tuple[int, int]:
    """The most breaths, and how many of them may gain nothing."""
    return 30, 5


def _affordable_sweeps(points: Points, k: int) -> int:
    if points.objective.name != "sqeuclidean" or points.n * points.d > 2**20:
        return 0
    sweep_ns = points.n * (10 + k + 0.12 * (k + 8) * points.d)
    if sweep_ns * 50 < SWEEPS_NS:
        return int(min(SWEEPS_NS / sweep_ns, 400 * k))
    # With few rows to a cluster a row's own pull holds it there, and Lloyd's loop stops early.
    return 4 if points.n < 30 * k and sweep_ns < 30e6 else 0
