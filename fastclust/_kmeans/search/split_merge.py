"""Adding centres where they are most needed, and removing those that are least missed."""

from __future__ import annotations

import sys

import numpy as np

from ..._input.rows import Rows
from ..._kernels.kmeans.update.center_steps import Partners
from ..lloyd.local import LocalPartition
from ..problem.objective import on_sphere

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
    k, copied = partition.k, [*range(partition.k), *chosen.tolist()] + [0] * len(far)
    grown = Rows(centers, *centers.shape).dense(copied, pool=partition.pool)  # a copy that Ctrl-C can stop
    grown[chosen] -= steps
    grown[k : k + len(chosen)] += steps
    grown[k + len(chosen) :] = far
    return on_sphere(grown, points.objective, partition.pool)


def merge(partition: LocalPartition, k: int) -> tuple[np.ndarray, np.ndarray]:
    """`k` centres, from dropping those without rows and merging the pairs whose merger costs least.

    Also returns for each the first of the partition's centres that went into it.
    """
    centers, weights, objective = partition.centers, partition.cluster_weights, partition.objective
    firsts, left = np.arange(len(centers)), np.ones(len(centers), bool)
    left[np.flatnonzero(weights == 0)[: len(centers) - k]] = False
    while True:
        centers, weights, firsts = centers.compress(left, axis=0), weights[left], firsts[left]
        if (count := len(centers)) <= k:
            return on_sphere(centers, objective), firsts
        step = Partners(centers, weights, objective.manhattan, objective.root)
        partition.pool.over(step, count, count * (2 + centers.shape[1] / 5))
        left = np.ones(count, bool)
        for gone, kept in cheapest_pairs(step.partners, step.prices, count - k).T.tolist():
            left[gone], firsts[kept] = False, min(firsts[kept], firsts[gone])
            weights[kept] += weights[gone]
            centers[kept] += (centers[gone] - centers[kept]) * (weights[gone] / weights[kept])


def cheapest_pairs(partners: np.ndarray, prices: np.ndarray, count: int) -> np.ndarray:
    """The two sides of 1 to `count` pairs, with no centre in two."""
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    order = prices.argsort(kind="stable")
    # Past this, a second merger of a centre that is already taken might cost far less.
    highest = min(2 * prices[order[count - 1]], sys.float_info.max)
    order = order[: np.count_nonzero(prices <= highest)]
    for pair in zip(order.tolist(), partners[order].tolist(), strict=True):
        if len(pairs) < count and taken.isdisjoint(pair):
            taken.update(pair)
            pairs.append(pair)
    return np.array(pairs).T
