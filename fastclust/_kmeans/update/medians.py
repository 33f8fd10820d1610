"""The median of each column of each cluster: by selection in memory, or by counting anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.threads import UNAIDED_NS, ThreadPool
from ..._input.rows import Rows
from ..._kernels.kmeans.update.cluster_passes import RankPass
from ..._kernels.kmeans.update.medians import EVEN, MOST_COLUMNS, DenseMedians, SparseMedians
from ..problem.labels import list_members
from ..problem.points import Points
from .passes import full_pass

# A task reads at most this many values, unless one column of a cluster holds more.
TASK_VALUES = 2**24
# With weights it holds them all, at 16 bytes each. So its task is this many times smaller.
WEIGHTED_TASKS = 16
VALUE_NS = 5


def selected_medians(points: Points, labels: np.ndarray, centers: np.ndarray, pool: ThreadPool) -> np.ndarray:
    k, d = centers.shape
    members = list_members(labels, points.weights, k, pool)
    medians = Rows(centers, k, d).dense(pool=pool)
    ns = VALUE_NS * (k * d + points.rows.values.size)
    if points.rows.sparse:
        pool.over(SparseMedians(points.reader, members, medians), k, ns / k)
        return medians
    values = min(TASK_VALUES, points.n * d // (pool.size if ns > UNAIDED_NS else 1))
    values //= 1 if points.weights is None else WEIGHTED_TASKS
    width = min(max(values // max(members.largest, 1), 1), d, MOST_COLUMNS)
    pieces = k * -(-d // width)
    pool.over(DenseMedians(points.reader, members, medians, width), pieces, ns / pieces)
    return medians


class Ranks(NamedTuple):
    """For each cluster and column, how its values lie about a pivot."""

    below: np.ndarray  # the weight of the values up to the pivot
    last: np.ndarray  # the greatest of them, or -inf
    following: np.ndarray  # the least of the others, or inf


def count_ranks(points: Points, labels: np.ndarray, pivots: np.ndarray, pool: ThreadPool) -> Ranks:
    if points.rows.sparse:
        raise TypeError(
            "the manhattan metric needs dense blocks in a Dask array; pass one sparse matrix instead"
        )
    return Ranks(*np.hsplit(full_pass(RankPass, points, labels, pool, points.centers_at(pivots)), 3))


def add_ranks(parts: list[Ranks]) -> Ranks:
    below, last, following = map(np.array, zip(*parts, strict=True))
    return Ranks(below.sum(axis=0), last.max(axis=0), following.min(axis=0))


def bisected_medians(
    centers: np.ndarray, cluster_weights: np.ndarray, ranks_about: Callable[[np.ndarray], Ranks]
) -> np.ndarray:
    """Exact medians by counting. Each pass narrows the values between which a median lies."""
    everything = ranks_about(np.full_like(centers, np.finfo(float).max))
    half = everything.below / 2
    occupied = cluster_weights[:, None] > 0
    low = np.where(occupied, ranks_about(np.full_like(centers, -np.finfo(float).max)).following, centers)
    high = np.where(occupied, everything.last, centers)
    under_low, up_to_high = np.zeros_like(half), everything.below
    pivots, passes = centers, 0
    while (open_ := low < high).any():
        pivots = np.clip(pivots, low, np.where(open_, np.nextafter(high, -np.inf), high))
        ranks = ranks_about(pivots)
        lower, higher = open_ & (ranks.below > half * (1 + EVEN)), open_ & (ranks.below < half * (1 - EVEN))
        even = open_ & ~lower & ~higher
        high, up_to_high = np.where(lower, ranks.last, high), np.where(lower, ranks.below, up_to_high)
        low, under_low = np.where(higher, ranks.following, low), np.where(higher, ranks.below, under_low)
        low[even] = high[even] = (ranks.last[even] + ranks.following[even]) / 2
        passes += 1
        if passes % 3:
            fraction = (half - under_low) / np.maximum(up_to_high - under_low, np.finfo(float).tiny)
            pivots = low + (high - low) * fraction
        else:  # halving the floats between the two bounds the passes, however skewed the values
            pivots = _ordinal(
                (_ordinal(low.view(np.int64)) >> 1) + (_ordinal(high.view(np.int64)) >> 1)
            ).view(float)
    return low


def _ordinal(bits: np.ndarray) -> np.ndarray:
    """Turns the bits of floats into integers in the same order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
