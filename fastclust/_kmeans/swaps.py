"""Moving centres from where they are least needed to where they are most, which Lloyd's loop cannot do."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._kernels.hartigan import Hartigan
from .._threads import Team
from .local import LocalPartition
from .objective import on_sphere
from .points import Points

# The two halves of a split centre start this share of the way to one of its rows, and as far from it.
SPLIT_STEP = 0.1
# Costs are blurred by this factor or so, that a failed choice is not simply made again.
BLUR = 0.2


def split(partition: LocalPartition, count: int, rng: np.random.Generator) -> np.ndarray:
    """The centres, followed by up to `count` more beside those of the costliest clusters."""
    points, centers = partition.points, partition.centers.copy()
    drawn = rng.integers(points.n, size=16 * partition.k)
    members = np.full(partition.k, -1)
    members[partition.labels[drawn]] = drawn
    need = partition.costs * rng.lognormal(0, BLUR, partition.k)
    chosen = (-need).argsort(kind="stable")[:count]
    for c in chosen[members[chosen] < 0].tolist():  # too small to be drawn, and yet costly
        members[c] = np.argmax(partition.labels == c)
    steps = SPLIT_STEP * (points.pick(members[chosen]) - centers[chosen])
    halves = centers[chosen] + steps
    centers[chosen] -= steps
    return on_sphere(np.concatenate([centers, halves]), points.objective)


def merge(points: Points, centers: np.ndarray, masses: np.ndarray, k: int, team: Team) -> np.ndarray:
    """`k` centres, from merging the pairs whose merger costs least."""
    centers, masses = centers.copy(), masses.copy()
    while len(centers) > k:
        pairs, _ = cheapest_pairs(points, centers, masses, len(centers) - k, team)
        join(centers, masses, pairs)
        centers, masses = np.delete(centers, pairs[:, 0], axis=0), np.delete(masses, pairs[:, 0])
    return on_sphere(centers, points.objective)


def cheapest_pairs(
    points: Points, centers: np.ndarray, masses: np.ndarray, count: int, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """From 1 to `count` pairs with no centre in two, cheapest first, and what merging each would cost."""
    find = partial(points.centers_at(centers).partners, masses, points.objective.root)
    found = team.over(find, len(centers), len(centers) * (2 + points.d / 5))
    partners, prices = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
    pairs: list[tuple[int, int]] = []
    taken: set[int] = set()
    for a in prices.argsort(kind="stable")[: 4 * count].tolist():
        pair = a, int(partners[a])
        if len(pairs) < count and taken.isdisjoint(pair):
            taken.update(pair)
            pairs.append(pair)
    return np.array(pairs), prices[[a for a, _ in pairs]]


def join(centers: np.ndarray, masses: np.ndarray, pairs: np.ndarray) -> None:
    """Merge the first of each pair into the second."""
    gone, kept = pairs.T
    masses[kept] += masses[gone]
    centers[kept] += (centers[gone] - centers[kept]) * (masses[gone] / (masses[kept] + 1e-300))[:, None]


def move_rows(partition: LocalPartition, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """The means after Hartigan's moves, and after as many random swaps as `sweeps` over the rows allow."""
    points = partition.points
    weights = np.ones(points.n) if points.weights is None else points.weights
    present = np.flatnonzero(weights)
    rows, labels = points.pick(present), partition.labels.copy()
    search = Hartigan(rows - points.frame()[0], weights[present], labels[present], partition.k)
    labels[present] = search.improve(rng.random((sweeps // 3, 2)), sweeps)
    return LocalPartition(points, partition.centers, partition.team, labels).middles()
