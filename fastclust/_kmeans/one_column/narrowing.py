"""Shrinks a long column to a few weighted values that have the same optimum.

A kd-tree puts the rows into groups of near values. A group that no optimal boundary can cross is closed, and
counts as its mean. The others are divided, and tested again.

The test spreads each group's weight to its lowest and its highest value, so that its mean stays. For any
centres, a value's cost less its square is concave in the value. So beside a constant, the spread values cost
no more than the rows, and they cost the same where each group goes to a single centre. Hence the rows' best
centres cost no more on the spread values than any k centres do with whole groups. With a penalty on each
cluster, one pass from each end gives the least cost of a cut at each place, and rules out the dearer places.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._core.tuning import OneColumn
from ..._kernels.kmeans.refine.optimal_1d import PenalizedCuts
from ..._kernels.rows.columns import Moments
from ..._neighbors.kdtree import sort_rows
from ..problem.points import Points
from .cuts import best_cut, cluster_means, distinct

# The costs of cuts come from sums that are about k^2 times as large, and are rounded by this share of those.
ROUNDING = 2.0**-44


class Groups(NamedTuple):
    starts: np.ndarray  # of their rows in the order of the tree
    stops: np.ndarray
    weights: np.ndarray
    lows: np.ndarray
    highs: np.ndarray
    rises: np.ndarray  # from the lowest value to the mean

    def only(self, chosen: np.ndarray) -> Groups:
        return Groups(*(part[chosen] for part in self))


def group_count(k: int) -> int:
    """For each round. A boundary can stray by about k groups, as all the others follow it."""
    return max(OneColumn.GROUPS_A_SQUARED_K * k * k, OneColumn.LEAST_GROUPS)


def narrowed(points: Points, k: int, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray, float | None]:
    """`distinct` values, their weights, and about the penalty of their best cut."""
    order, _ = sort_rows(points.reader, points.n, OneColumn.LEAF_ROWS, pool)
    starts, stops = _divided(np.array([0]), np.array([points.n]), np.array([min(group_count(k), points.n)]))
    closed, penalty = (np.empty(0), np.empty(0)), None
    while True:
        groups = _measured(points, order, starts, stops, pool)
        boundaries, penalty = _possible_boundaries(groups, *closed, k, penalty)
        crossed = boundaries.searchsorted(groups.lows) < boundaries.searchsorted(groups.highs)
        closed, groups = _merged(groups.only(~crossed), *closed, boundaries), groups.only(crossed)
        sizes, count = groups.stops - groups.starts, max(group_count(k), 2 * len(groups.starts))
        if sizes.sum() <= OneColumn.LAST_ROWS_A_GROUP * count:
            break
        starts, stops = _divided(groups.starts, groups.stops, _parts(groups, count))
    rows = order[_divided(groups.starts, groups.stops, sizes)[0]]
    values = points.rows.dense(rows, points.units.scale, pool=pool)[:, 0]
    weights = np.ones(len(rows)) if points.weights is None else points.weights[rows]
    return *distinct(np.append(closed[0], values), np.append(closed[1], weights)), penalty


def _parts(groups: Groups, count: int) -> np.ndarray:
    """How many of about `count` parts each group gets."""
    # A cut within a group saves in proportion to its weight times its width, and parts divide both.
    needs, sizes = np.sqrt(groups.weights) * np.sqrt(groups.highs - groups.lows), groups.stops - groups.starts
    parts, leaves = (
        np.ceil(count * (needs / needs.sum())).astype(np.intp).clip(1),
        sizes // OneColumn.LEAF_ROWS,
    )
    # A leaf's rows are in no order, so a part is a leaf or more, or else a single row.
    singly = (parts >= sizes) | ((parts > 1) & (leaves < 2))
    return np.where(singly, sizes, np.minimum(parts, leaves.clip(1)))


def _divided(starts: np.ndarray, stops: np.ndarray, parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each range in so many even parts."""
    numbers = np.arange(parts.sum()) - np.repeat(parts.cumsum() - parts, parts)
    firsts, sizes, counts = (np.repeat(each, parts) for each in (starts, stops - starts, parts))
    return firsts + numbers * sizes // counts, firsts + (numbers + 1) * sizes // counts


def _measured(
    points: Points, order: np.ndarray, starts: np.ndarray, stops: np.ndarray, pool: ThreadPool
) -> Groups:
    """Those of these ranges that have a weight."""
    origins = points.rows.dense(order[starts], points.units.scale, pool=pool)
    step = Moments(points.reader, order, starts, stops, points.weights, np.ones(1), origins)
    pool.over(step, len(starts), 20 + 12 * float(np.mean(stops - starts)))
    weights, shifts, _, lows, highs, _ = np.asarray(step.out)[:, :, 0].T
    rises = np.minimum(np.maximum((origins[:, 0] - lows) + shifts, 0), highs - lows)
    return Groups(starts, stops, weights, lows, highs, rises).only(weights > 0)


def _possible_boundaries(
    groups: Groups, closed: np.ndarray, closed_weights: np.ndarray, k: int, guess: float | None
) -> tuple[np.ndarray, float | None]:
    """The spread values after which an optimal cluster may end, and the penalty that showed it."""
    widths = groups.highs - groups.lows
    high_weights = groups.weights * (groups.rises / np.where(widths > 0, widths, 1))
    spread = np.concatenate([closed, groups.lows, groups.highs])
    spread_weights = np.concatenate([closed_weights, groups.weights - high_weights, high_weights])
    values, weights = distinct(spread, spread_weights)
    if k == 1 or len(values) <= k:
        return values[: k if k > 1 else 0], None
    cut = best_cut(values, weights, k, guess)
    centers = cluster_means(values, weights, cut.starts)
    means = np.concatenate([closed, *[groups.lows + groups.rises] * 2])
    nearest = centers[(centers[:-1] + np.diff(centers) / 2).searchsorted(means)]
    most = (np.sum(spread_weights * (spread - nearest) ** 2) + k * cut.penalty) * (1 + ROUNDING * k * k)
    after = PenalizedCuts(-values[::-1], weights[::-1].copy()).cut(cut.penalty)[2][::-1]
    possible = cut.least + after <= most
    possible[cut.starts] = True
    return values[:-1][possible[1:-1]], cut.penalty


def _merged(
    groups: Groups, closed: np.ndarray, closed_weights: np.ndarray, boundaries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The means and weights of all closed groups. Those that no boundary parts become one."""
    means = np.minimum(groups.lows + groups.rises, groups.highs)
    values, weights = distinct(np.append(closed, means), np.append(closed_weights, groups.weights))
    starts = np.flatnonzero(np.diff(boundaries.searchsorted(values), prepend=-1))
    return cluster_means(values, weights, starts), np.add.reduceat(weights, starts)
