"""A weighted sample that stands for all rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..._kernels.kmeans.seeding.sampler import Sampler, Split
from ..._kernels.rows.flags import flagged
from ..assign.single_pass import label_once, row_costs
from ..lloyd.data import Data, LocalData
from ..problem.points import Points
from .kmeanspp import plus_plus

# The rough centres, by which far rows are known, are seeded from this many rows for each.
ROUGH_ROWS = 16
# There are k of them, or fewer if centres times columns would pass this, but no fewer than the second.
ROUGH_WORK, LEAST_ROUGH = 6000, 32
# A rough cluster with under this share of the mean weight has about this many rows in the sample, or all.
RARE_SHARE = 0.25
RARE_ROWS = 8
# Of the sample, for the rows drawn by weight and for those drawn by cost. Some rows are both.
QUOTA_SHARE = 0.6
# Each range of this many rows is sampled by itself, so that its costs take little memory.
RANGE_ROWS = 2**20

Part = tuple[Rows, np.ndarray]


def sample_or_all(data: Data, k: int, size: int, rng: np.random.Generator) -> Points:
    """About `size` rows, or all if that is not far fewer. None of `k` clusters is missed, however small.

    Half the rows are drawn as likely as their weight, and half as likely as their cost to rough centres.
    """
    if data.n <= 2.5 * size:
        return data.points if isinstance(data, LocalData) else _sample(data, data.n, rng, None)
    count = min(k, max(ROUGH_WORK // data.d, LEAST_ROUGH))
    few_rows = _sample(data, max(ROUGH_ROWS * count, 1024), rng, None)
    return _sample(data, size, rng, plus_plus(few_rows, count, rng, data.pool))


def _sample(data: Data, size: int, rng: np.random.Generator, rough: np.ndarray | None) -> Points:
    blocks = data.each_block(_sample_block, size / data.n, int(rng.integers(2**63)), rough)
    rows, weights = stacked([part for parts in blocks for part in parts])
    return Points(rows, data.units, weights)


def _sample_block(
    points: Points, pool: ThreadPool, share: float, seed: int, rough: np.ndarray | None
) -> list[Part]:
    if share >= 1:
        all_weights = np.ones(points.n) if points.weights is None else points.weights
        chosen = np.flatnonzero(all_weights)
        return [(points.rows.take(chosen), all_weights[chosen])]
    rng = np.random.default_rng([seed, points.rows.first_row])
    if rough is not None:
        centers = points.centers_at(rough)
        all_labels = label_once(points, centers, pool)
    parts = []
    for start in range(0, points.n, RANGE_ROWS):
        n = min(points.n - start, RANGE_ROWS)
        quota = math.ceil(share * n + 8) * (1 if rough is None else QUOTA_SHARE)
        weights = None if points.weights is None else points.weights[start : start + n]
        if weights is not None and not weights.any():
            continue
        weight_bars = np.array([n / quota if weights is None else bar_for(weights, quota, pool)])
        if rough is None:
            sampler, cost_bar = Sampler(weights, None, None), math.inf
        else:
            costs = row_costs(points, centers, all_labels, pool, start, start + n)
            sampler, cost_bar = (
                Sampler(weights, all_labels[start : start + n], costs),
                bar_for(costs, quota, pool),
            )
            weight_bars = np.minimum(weight_bars, _rare_cluster_bars(sampler, n, len(rough), pool))
        drawn, chosen = np.empty(n, np.uint8), np.empty(0, np.int64)
        while not len(chosen):
            pool.over(sampler.draw(weight_bars, cost_bar, int(rng.integers(2**63)), drawn), n, 3)
            chosen = flagged(drawn, pool)
        parts.append((points.rows.take(start + chosen), sampler.sample_weights(chosen)))
    return parts


def bar_for(values: np.ndarray, quota: float, pool: ThreadPool) -> float:
    """The bar at which the chances `min(value / bar, 1)` add up to nearly `quota`, or all are 0 or 1.

    A few huge values thus take a row each of the quota, and no more.
    """
    bar = math.inf
    while True:
        above, below = pool.total(Split(values, bar), len(values), 1)
        if below == 0 or above + below / bar > 0.95 * quota:
            return bar
        bar = max(min(below / (quota - above), math.nextafter(bar, 0)), math.ulp(0))


def _rare_cluster_bars(sampler: Sampler, n: int, k: int, pool: ThreadPool) -> np.ndarray:
    """A far row that is itself a rough centre costs nothing, and must not be lost for that."""
    weights = np.array(pool.total(sampler.weigh_clusters(k), n, 2, 64 * k))
    return np.where(
        weights < RARE_SHARE * weights.mean(), np.maximum(weights / RARE_ROWS, math.ulp(0)), np.inf
    )


def stacked(parts: Sequence[Part]) -> Part:
    pieces, weights = zip(*parts, strict=True)
    return parts[0] if len(parts) == 1 else (Rows.joined(pieces), np.concatenate(weights))
