"""Adding centres where they are most needed, and removing those that are least missed."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..lloyd.local import LocalPartition
from ..problem.objective import on_sphere
from ..problem.points import Points

# The two halves of a split centre start this share of the way to one of its rows, and as far from it.
SPLIT_STEP = 0.1
# Costs are blurred by this share or so, that a failed choice is not simply made again.
BLUR = 0.35
# A row is far if it costs this many times the mean. No split would reach it.
FAR = 30
FAR_ROWS = 4


def split(partition: LocalPartition, count: int, rng: np.random.Generator, far_rows: bool) -> np.ndarray:
    """The centres, `count` more beside those of the costliest clusters, and if asked a few on far rows."""
    points, centers = partition.points, partition.centers
    far = centers[:0]
    if far_rows:
        rdists, rows = partition.farthest(centers, FAR_ROWS)
        costs = np.sqrt(rdists) if points.objective.root else rdists
        far = rows[costs > FAR * partition.cost / partition.cluster_weights.sum()]
    drawn = rng.integers(points.n, size=16 * partition.k)
    members = np.full(partition.k, -1)
    members[partition.labels[drawn]] = drawn
    chosen = (-partition.costs * rng.lognormal(0, BLUR, partition.k)).argsort(kind="stable")[:count]
    for c in chosen[members[chosen] < 0].tolist():  # too small to be drawn, and yet costly
        members[c] = np.argmax(partition.labels == c)
    steps = SPLIT_STEP * (points.pick(members[chosen]) - centers[chosen])
    k, copied = partition.k, np.r_[: partition.k, chosen, np.zeros(len(far), int)]
    grown = Rows(centers, *centers.shape).dense(copied, pool=partition.pool)  # a copy that Ctrl-C can stop
    grown[chosen] -= steps
    grown[k : k + len(chosen)] += steps
    grown[k + len(chosen) :] = far
    return on_sphere(grown, points.objective, partition.pool)


def merge(partition: LocalPartition, k: int) -> np.ndarray:
    return merge_centers(partition.points, partition.centers, partition.cluster_weights, k, partition.pool)[0]


def merge_centers(
    points: Points, centers: np.ndarray, weights: np.ndarray, k: int, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]:
    """`k` centres and their weights, from merging the pairs whose merger costs least."""
    gone = np.flatnonzero(weights == 0)[: len(centers) - k]
    while True:
        centers, weights = np.delete(centers, gone, axis=0), np.delete(weights, gone)
        if len(centers) <= k:
            return on_sphere(centers, points.objective), weights
        gone, kept = _cheapest_pairs(points, centers, weights, len(centers) - k, pool)
        weights[kept] += weights[gone]
        centers[kept] += (centers[gone] - centers[kept]) * (weights[gone] / weights[kept])[:, None]


def _cheapest_pairs(
    points: Points, centers: np.ndarray, weights: np.ndarray, count: int, pool: ThreadPool
) -> np.ndarray:
    """The two sides of 1 to `count` pairs, with no centre in two."""
    find = partial(points.centers_at(centers).partners, weights, points.objective.root)
    found = pool.over(find, len(centers), len(centers) * (2 + points.d / 5))
    partners, prices = map(np.concatenate, zip(*found, strict=True))
    return cheapest_pairs(partners, prices, count)


def cheapest_pairs(partners: np.ndarray, prices: np.ndarray, count: int) -> np.ndarray:
    """The two sides of 1 to `count` pairs, with no centre in two."""
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    order = prices.argsort(kind="stable")
    # Past these, a second merger of a centre that is already taken might cost far less.
    for a in order[(prices[order] <= 2 * prices[order[count - 1]]) & np.isfinite(prices[order])].tolist():
        pair = a, int(partners[a])
        if len(pairs) < count and taken.isdisjoint(pair):
            taken.update(pair)
            pairs.append(pair)
    return np.array(pairs).T
