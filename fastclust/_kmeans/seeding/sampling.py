"""A weighted sample that stands for all rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..assign.single_pass import label_once, row_costs
from ..lloyd.data import Data, LocalData
from ..problem.labels import row_ranges
from ..problem.points import Points
from ..search.budget import MOST_COLUMNS
from .kmeanspp import plus_plus

# The rough centres, by which far rows are known, are seeded from this many rows for each.
ROUGH_ROWS = 16
# There are k of them, or fewer if centres times columns would pass this.
ROUGH_WORK = 6000
# A rough cluster with under this share of the mean mass has about this many rows in the sample, or all.
RARE_SHARE = 0.25
RARE_ROWS = 8

Part = tuple[Rows, np.ndarray]


def sample_or_all(data: Data, k: int, size: int, rng: np.random.Generator) -> Points:
    """About `size` rows, or all if that is not far fewer. None of `k` clusters is missed, however small.

    Half the rows are drawn as likely as their weight, and half as likely as their cost to rough centres.
    """
    if data.n <= 2.5 * size:
        return data.points if isinstance(data, LocalData) else _sample(data, data.n, rng, None)
    count = min(k, max(ROUGH_WORK // min(data.d, MOST_COLUMNS), 32))
    few_rows = _sample(data, max(ROUGH_ROWS * count, 1024), rng, None)
    return _sample(data, size, rng, plus_plus(few_rows, count, rng, data.pool))


def _sample(data: Data, size: int, rng: np.random.Generator, rough: np.ndarray | None) -> Points:
    blocks = data.each_block(_sample_block, size / data.n, int(rng.integers(2**63)), rough)
    rows, weights = stacked([part for parts in blocks for part in parts])
    return Points(rows, data.units, weights)


def _sample_block(
    points: Points, pool: ThreadPool, share: float, seed: int, rough: np.ndarray | None
) -> list[Part]:
    rng = np.random.default_rng([seed, points.rows.first_row])
    if rough is not None and share < 1:
        centers = points.centers_at(rough)
        labels = label_once(points, centers, pool)
    parts = []
    for start, stop in row_ranges(points.n):
        weights = np.ones(stop - start) if points.weights is None else points.weights[start:stop]
        if not weights.any():
            continue
        quota, luck = math.ceil(share * len(weights) + 8), 1 - rng.random(len(weights))
        if share >= 1:
            chances = np.sign(weights)
        elif rough is None:
            chances = _chances(weights, luck, quota)
        else:
            costs = row_costs(points, centers, labels, pool, start, stop)
            chances = np.maximum(
                _chances(weights, luck, quota * 3 // 5), _chances(costs, luck, quota * 3 // 5)
            )
            # A far row that is itself a rough centre costs nothing, and must not be lost for that.
            cluster_weights = np.bincount(labels[start:stop], weights)
            rare = (cluster_weights > 0) & (cluster_weights < RARE_SHARE * cluster_weights.sum() / len(rough))
            boosts = np.divide(RARE_ROWS, cluster_weights, out=np.zeros(len(cluster_weights)), where=rare)
            chances = np.maximum(chances, np.minimum(weights * boosts[labels[start:stop]], 1))
        chosen = np.flatnonzero(luck <= chances)
        parts.append((points.rows.take(start + chosen), weights[chosen] / chances[chosen]))
    return parts


def _chances(importance: np.ndarray, luck: np.ndarray, quota: int) -> np.ndarray:
    """Priority sampling: chances in proportion to `importance`, up to 1, that let `quota` rows in."""
    bar = np.partition(importance / luck, -quota - 1)[-quota - 1] if quota < len(luck) else 0
    return np.minimum(importance, bar) / bar if bar > 0 else np.sign(importance)


def stacked(parts: Sequence[Part]) -> Part:
    pieces, weights = zip(*parts, strict=True)
    values = np.concatenate([piece.values for piece in pieces])
    rows = replace(pieces[0], values=values, n=sum(piece.n for piece in pieces), first_row=0)
    if rows.sparse:
        starts = np.cumsum(np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)]))
        rows = replace(rows, starts=starts, indices=np.concatenate([piece.indices for piece in pieces]))
    return rows, np.concatenate(weights)
