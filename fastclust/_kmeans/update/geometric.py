"""Geometric medians by Weiszfeld's steps. They ask only for sums, and so serve blocks of rows anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.center_steps import Weiszfeld
from ..._kernels.kmeans.update.cluster_passes import WEISZFELD_HEAD, WeiszfeldPass
from ..problem.points import Points
from .passes import full_pass

MOST_PASSES = 500
IDLE_PASSES = 3  # without any progress, after which only rounding moves the centres


class WeiszfeldSums(NamedTuple):
    """For each cluster, what its rows add up to about a centre, with those equal to a pivot set aside."""

    cluster_weights: np.ndarray
    costs: np.ndarray
    denominator: np.ndarray  # the sum of weight / distance
    pinned: np.ndarray  # the weight set aside
    nearest: np.ndarray  # the distance to the nearest row
    numerator: np.ndarray  # the weighted sum of unit vectors toward the rows
    nearest_rows: np.ndarray


def weiszfeld_sums(
    points: Points, labels: np.ndarray, centers: Centers, pivots: Centers, pool: ThreadPool
) -> WeiszfeldSums:
    records = full_pass(WeiszfeldPass, points, labels, pool, centers, pivots)
    vectors = records[:, WEISZFELD_HEAD:]
    return WeiszfeldSums._make([*records[:, :5].T, vectors[:, : points.d], vectors[:, points.d :]])


def add_weiszfeld_sums(parts: list[WeiszfeldSums]) -> WeiszfeldSums:
    stacked = WeiszfeldSums._make(map(np.array, zip(*parts, strict=True)))
    closest = stacked.nearest.argmin(axis=0), np.arange(stacked.nearest.shape[1])
    totals = WeiszfeldSums._make(values.sum(axis=0) for values in stacked)
    return totals._replace(nearest=stacked.nearest[closest], nearest_rows=stacked.nearest_rows[closest])


def geometric_medians(
    centers: np.ndarray,
    sums: WeiszfeldSums,
    sums_about: Callable[[np.ndarray, np.ndarray], WeiszfeldSums],
    precision: float,
    pool: ThreadPool,
) -> np.ndarray:
    """Weiszfeld's steps, until none gains `precision` of its cluster's cost. No cost ends higher.

    `sums` is `sums_about(centers, pivots=centers)`.
    """
    (k, d), solver, idle = centers.shape, Weiszfeld(centers, precision), 0
    for _ in range(MOST_PASSES):
        unfinished, progressed = pool.total(solver.step(sums), k, 40 + 4 * d)
        idle = 0 if progressed else idle + 1
        if not unfinished or idle == IDLE_PASSES:
            break
        sums = sums_about(solver.centers, solver.pivots)
    return solver.medians
