"""Geometric medians by Weiszfeld's steps. They ask only for sums, and so serve blocks of rows anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.cluster_passes import WEISZFELD_HEAD, WeiszfeldPass
from ..problem.points import Points
from .passes import full_pass

# On round clusters d / (d - 1) times Weiszfeld's step is best, but with momentum it must stay below 4 / 3.
LONGEST_STEP = 1.3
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
    return WeiszfeldSums._make([*records[:, :5].T, *np.hsplit(records[:, WEISZFELD_HEAD:], 2)])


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
) -> np.ndarray:
    """Weiszfeld's steps, until none gains `precision` of its cluster's cost. No cost ends higher.

    `sums` is `sums_about(centers, pivots=centers)`. Plain steps creep near a row, where the cost has a kink.
    So the distance to the nearest row, the pivot, is minimised exactly, and only the others' is approximated.
    They also creep along a thin cluster. So they gather momentum, and lose it when they overshoot.
    """
    pivots = stepped = centers
    least_costs = least_gains = np.full(len(centers), np.inf)
    ages, idle = np.zeros(len(centers)), 0
    for _ in range(MOST_PASSES):
        overshot = sums.costs > least_costs * (1 + 1e-13)
        before, stepped = stepped, np.where(overshot[:, None], stepped, _step(centers, pivots, sums))
        steps, drift = stepped - centers, stepped - before
        # Infinite denominator: the centre sits on a row that is not the pivot yet.
        unsure = overshot | (sums.denominator == np.inf)
        gains = np.where(unsure, np.inf, np.where(unsure, 0, sums.denominator) * _dots(steps, steps))
        idle = 0 if ((sums.costs < least_costs) | (gains < least_gains)).any() else idle + 1
        if (gains <= precision * sums.costs).all() or idle == IDLE_PASSES:
            break
        least_costs, least_gains = np.minimum(least_costs, sums.costs), np.minimum(least_gains, gains)
        ages = np.where(unsure | (_dots(steps, drift) <= 0), 0, ages + 1)
        centers = stepped + drift * (np.maximum(ages - 2, 0) / (ages + 1))[:, None]
        pivots = sums.nearest_rows
        sums = sums_about(centers, pivots)
    return stepped


def _step(centers: np.ndarray, pivots: np.ndarray, sums: WeiszfeldSums) -> np.ndarray:
    stretch = min(LONGEST_STEP, 1 + 1 / max(centers.shape[1] - 1, 1))
    free = (sums.denominator > 0) & (sums.denominator < np.inf)
    factor = np.divide(stretch, sums.denominator, out=np.zeros(len(centers)), where=free)
    offsets = (centers - pivots) + sums.numerator * factor[:, None]
    lengths = np.sqrt(_dots(offsets, offsets))
    kept = np.maximum(lengths - sums.pinned * factor, 0) / np.where(lengths > 0, lengths, 1)
    stepped = pivots + offsets * np.where(free, kept, 0)[:, None]
    return np.where(sums.denominator[:, None] == np.inf, centers, stepped)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)
