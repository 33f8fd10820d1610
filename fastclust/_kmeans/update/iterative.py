"""Middles that take several passes. Each asks only for totals, so it serves blocks of rows anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.kmeans.update.selection import EVEN

# On round clusters d / (d - 1) times Weiszfeld's step is best, but with momentum it must stay below 4 / 3.
LONGEST_STEP = 1.3
MOST_PASSES = 500
IDLE_PASSES = 3  # without any progress, after which only rounding moves the centres


class Balance(NamedTuple):
    """For each cluster, what its rows add up to about a centre, with those equal to a pivot set aside."""

    cluster_weights: np.ndarray
    costs: np.ndarray
    stiffness: np.ndarray  # the sum of weight / distance
    pinned: np.ndarray  # the weight set aside
    pull: np.ndarray  # the weighted sum of unit vectors toward the rows
    nearest: np.ndarray  # the distance to the nearest row
    nearest_rows: np.ndarray


def add_balances(parts: list[Balance]) -> Balance:
    if len(parts) == 1:
        return parts[0]
    *sums, nearest, nearest_rows = map(np.array, zip(*parts, strict=True))
    closest = nearest.argmin(axis=0), np.arange(nearest.shape[1])
    return Balance._make([*(values.sum(axis=0) for values in sums), nearest[closest], nearest_rows[closest]])


def geometric_medians(
    centers: np.ndarray,
    balance: Balance,
    survey: Callable[[np.ndarray, np.ndarray], Balance],
    precision: float,
) -> np.ndarray:
    """Weiszfeld's steps, until none gains `precision` of its cluster's cost. No cost ends higher.

    `balance` is `survey(centers, pivots=centers)`. Plain steps creep near a row, where the cost has a kink.
    So the distance to the nearest row, the pivot, is minimised exactly, and only the others' is approximated.
    They also creep along a thin cluster. So they gather momentum, and lose it when they overshoot.
    """
    pivots = stepped = centers
    least_costs = least_gains = np.full(len(centers), np.inf)
    ages, idle = np.zeros(len(centers)), 0
    for _ in range(MOST_PASSES):
        overshot = balance.costs > least_costs * (1 + 1e-13)
        before, stepped = stepped, np.where(overshot[:, None], stepped, _step(centers, pivots, balance))
        steps, drift = stepped - centers, stepped - before
        # Infinite stiffness: the centre sits on a row that is not the pivot yet.
        unsure = overshot | (balance.stiffness == np.inf)
        gains = np.where(unsure, np.inf, np.where(unsure, 0, balance.stiffness) * _dots(steps, steps))
        idle = 0 if ((balance.costs < least_costs) | (gains < least_gains)).any() else idle + 1
        if (gains <= precision * balance.costs).all() or idle == IDLE_PASSES:
            break
        least_costs, least_gains = np.minimum(least_costs, balance.costs), np.minimum(least_gains, gains)
        ages = np.where(unsure | (_dots(steps, drift) <= 0), 0, ages + 1)
        centers = stepped + drift * (np.maximum(ages - 2, 0) / (ages + 1))[:, None]
        pivots = balance.nearest_rows
        balance = survey(centers, pivots)
    return stepped


def _step(centers: np.ndarray, pivots: np.ndarray, balance: Balance) -> np.ndarray:
    stretch = min(LONGEST_STEP, 1 + 1 / max(centers.shape[1] - 1, 1))
    free = (balance.stiffness > 0) & (balance.stiffness < np.inf)
    reach = np.divide(stretch, balance.stiffness, out=np.zeros(len(centers)), where=free)
    offsets = (centers - pivots) + balance.pull * reach[:, None]
    lengths = np.sqrt(_dots(offsets, offsets))
    kept = np.maximum(lengths - balance.pinned * reach, 0) / np.where(lengths > 0, lengths, 1)
    stepped = pivots + offsets * np.where(free, kept, 0)[:, None]
    return np.where(balance.stiffness[:, None] == np.inf, centers, stepped)


def _dots(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


class Ranks(NamedTuple):
    """For each cluster and column, how its values lie about a pivot."""

    below: np.ndarray  # the weight of the values up to the pivot
    last: np.ndarray  # the greatest of them, or -inf
    following: np.ndarray  # the least of the others, or inf


def add_ranks(parts: list[Ranks]) -> Ranks:
    below, last, following = map(np.array, zip(*parts, strict=True))
    return Ranks(below.sum(axis=0), last.max(axis=0), following.min(axis=0))


def bisected_medians(
    centers: np.ndarray, cluster_weights: np.ndarray, survey: Callable[[np.ndarray], Ranks]
) -> np.ndarray:
    """Exact medians by counting. Each pass narrows the values between which a median lies."""
    everything = survey(np.full_like(centers, np.finfo(float).max))
    half = everything.below / 2
    occupied = cluster_weights[:, None] > 0
    low = np.where(occupied, survey(np.full_like(centers, -np.finfo(float).max)).following, centers)
    high = np.where(occupied, everything.last, centers)
    under_low, up_to_high = np.zeros_like(half), everything.below
    pivots, passes = centers, 0
    while (open_ := low < high).any():
        pivots = np.clip(pivots, low, np.where(open_, np.nextafter(high, -np.inf), high))
        ranks = survey(pivots)
        lower, higher = open_ & (ranks.below > half * (1 + EVEN)), open_ & (ranks.below < half * (1 - EVEN))
        even = open_ & ~lower & ~higher
        high, up_to_high = np.where(lower, ranks.last, high), np.where(lower, ranks.below, up_to_high)
        low, under_low = np.where(higher, ranks.following, low), np.where(higher, ranks.below, under_low)
        low[even] = high[even] = (ranks.last[even] + ranks.following[even]) / 2
        passes += 1
        if passes % 3:
            share = (half - under_low) / np.maximum(up_to_high - under_low, np.finfo(float).tiny)
            pivots = low + (high - low) * share
        else:  # halving the floats between the two bounds the passes, however skewed the values
            pivots = _ordinal(
                (_ordinal(low.view(np.int64)) >> 1) + (_ordinal(high.view(np.int64)) >> 1)
            ).view(float)
    return low


def _ordinal(bits: np.ndarray) -> np.ndarray:
    """Turns the bits of floats into integers in the same order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
