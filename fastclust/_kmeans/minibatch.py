"""k-means on a stream of random batches, for the quickest usable centres.

Each centre is a moving average of its batches' middles, whose memory lengthens as the run goes on. Meanwhile
the centres that are least missed are moved to split the costliest clusters.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._forms import as_rows
from .._progress import Report, silent
from .._threads import Team
from .data import open_local
from .local import LocalPartition
from .objective import on_sphere
from .points import Points
from .swaps import cheapest_pairs, join

# Set by the photo patches in bench/test_kmeans_default.py.
BATCH_ROWS_A_CENTER = 4
LEAST_BATCH_ROWS = 1024
FIRST_RATE = 0.5  # the share of the past that a batch displaces
LAST_RATE = 0.02
MOVES = 8  # times in a run that centres are moved
MOVING_PHASE = 0.7
SPLIT_SAVES = 0.15  # the share of a cluster's cost that a second centre is taken to save


def usual_batch_rows(k: int) -> int:
    return max(BATCH_ROWS_A_CENTER * k, LEAST_BATCH_ROWS)


class Averages:
    """Centres, with the mass and the cost of the rows that they remember."""

    def __init__(self, centers: np.ndarray, masses: np.ndarray) -> None:
        self.centers, self.masses, self.costs = centers.copy(), masses.copy(), np.zeros(len(centers))

    def learn(self, batch: Points, rate: float, team: Team) -> LocalPartition:
        partition = LocalPartition(batch, self.centers, team, once=True)
        self.masses = (1 - rate) * self.masses + partition.masses
        self.costs = (1 - rate) * self.costs + partition.costs
        steps = partition.cheapest_centers() - self.centers
        steps *= (partition.masses / (self.masses + 1e-300))[:, None]
        self.centers = on_sphere(self.centers + steps, batch.objective)
        return partition

    def rebalance(self, partition: LocalPartition) -> None:
        """Merge pairs of clusters and split others, where the split should save more than the merger costs."""
        points, k = partition.points, partition.k
        pairs, prices = cheapest_pairs(points, self.centers, self.masses, k // 8 + 1, partition.team)
        members = np.full(k, -1)
        members[partition.labels] = np.arange(points.n)
        savings = SPLIT_SAVES * self.costs * (members >= 0)
        savings[pairs] = 0
        donors = (-savings).argsort(kind="stable")[: len(pairs)]
        worthwhile = savings[donors] > prices
        pairs, donors = pairs[worthwhile], donors[worthwhile]
        join(self.centers, self.masses, pairs)
        freed = pairs[:, 0]
        self.costs[pairs[:, 1]] += self.costs[freed] + prices[worthwhile]
        steps = 0.2 * (points.pick(members[donors]) - self.centers[donors])
        self.centers[freed] = self.centers[donors] + steps
        self.centers[donors] -= steps
        self.centers = on_sphere(self.centers, points.objective)
        self.masses[freed] = self.masses[donors] = self.masses[donors] / 4
        self.costs[freed] = self.costs[donors] = self.costs[donors] / 5


def minibatch(
    points: Points,
    centers: np.ndarray,
    batches: int,
    batch_rows: int,
    rng: np.random.Generator,
    team: Team,
    report: Report = silent,
) -> np.ndarray:
    averages = Averages(centers, np.zeros(len(centers)))
    moves = {round(MOVING_PHASE * batches * (move + 1) / MOVES) for move in range(MOVES)} - {0, 1}
    present = np.arange(points.n) if points.weights is None else np.flatnonzero(points.weights)
    waiting = present[:0]
    for step in range(batches):
        if len(waiting) < batch_rows:
            waiting = rng.permutation(present)
        chosen, waiting = np.sort(waiting[:batch_rows]), waiting[batch_rows:]
        batch = points.subset(chosen, None if points.weights is None else points.weights[chosen])
        rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * (1 + math.cos(math.pi * step / batches)) / 2
        partition = averages.learn(batch, rate, team)
        if step in moves and len(centers) > 2:
            averages.rebalance(partition)
        report(step + 1, batches)
    return averages.centers


def partial_step(
    X: Any, centers: np.ndarray, masses: np.ndarray, *, metric: str, weights: Any, threads: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Centres and masses after one more batch, with all earlier rows remembered in full."""
    given = as_rows(centers, "centers")
    with Team(threads) as team:
        data = open_local(X, metric, weights, team, given)
        averages = Averages(data.units.centers_in(given), masses * data.units.weight_scale)
        averages.learn(data.points, 0, team)
        return data.units.centers_out(averages.centers), averages.masses / data.units.weight_scale
