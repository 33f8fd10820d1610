"""Moving single rows: in a small cluster a row's own pull on the mean holds it, and Lloyd's loop stalls."""

from __future__ import annotations

import numpy as np

from ..._core.threads import spans
from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.refine.hartigan import Hartigan
from ..assign.single_pass import all_rdists
from ..lloyd.local import LocalPartition
from ..problem.labels import row_ranges
from ..problem.objective import OBJECTIVES, on_sphere
from ..problem.points import Points
from ..problem.units import Units

# Set by the photo patches and the small sets in bench/test_kmeans_default.py.
SMALL_CLUSTER = 150
NEIGHBORS = 16
MOST_SWEEPS = 8
LEAST_GAIN = 2e-4
MOST_MOVING_NS = 200e6  # for one sweep, which runs on one thread
SWAPS_NS = 5.5e6
LEAST_SWAP_SWEEPS = 300
LUMP_SEEDS = 1500
MOST_LUMPS = 500
LUMP_WIDTH = 0.1  # a squared distance, as a share of a row's mean cost
LEAST_LUMP_SWEEPS = 300
LUMP_COLUMNS = 256
DISTINCT_SHARE = 0.98
MOST_LUMPY_CENTERS = 32
# Sparse rows are moved only if they are this few as a dense table.
DENSE_VALUES = 2**20


def polish(partition: LocalPartition, rng: np.random.Generator) -> None:
    """Lower the cost by moves that Lloyd's loop cannot make."""
    points, k = partition.points, partition.k
    if k == 1 or partition.cost == 0 or points.objective.center_kind != "mean":
        return
    if k <= MOST_LUMPY_CENTERS and points.d <= LUMP_COLUMNS and _swap_sweeps(points, k) < LEAST_SWAP_SWEEPS:
        drawn = points.pick(rng.choice(points.n, min(LUMP_SEEDS, points.n), replace=False))
        distinct = np.array(list({row.tobytes(): row for row in drawn}.values()))
        if partition.settled or len(distinct) < DISTINCT_SHARE * len(drawn):
            _try(partition, _regrouped_lumps(partition, distinct[:MOST_LUMPS], rng))
    if (means := _moved_means(partition, rng)) is not None:
        _try(partition, means)


def _try(partition: LocalPartition, means: np.ndarray) -> None:
    centers, cost = partition.centers.copy(), partition.cost
    partition.reassign(on_sphere(means, partition.objective))
    if partition.cost > cost:
        partition.reassign(centers)


def _regrouped_lumps(partition: LocalPartition, seeds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The means after swaps among many small clusters, each of which moves as one row.

    Equal rows, or a descent that stops dead, point to rows in lumps, as on a lattice or in one-hot columns.
    A lump pulls its centre toward itself just as a row of a small cluster does.
    """
    points, pool = partition.points, partition.pool
    # One seed to a lump, or its parts would hold each other back.
    rdists = all_rdists(_as_points(seeds, None, points), Centers(seeds, False, False), pool)
    close = rdists <= LUMP_WIDTH * partition.cost / partition.cluster_weights.sum()
    seeds = seeds[close.argmax(axis=1) == np.arange(len(seeds))]
    lumps = LocalPartition(points, np.concatenate([seeds, partition.centers]), pool, once=True)
    used = lumps.cluster_weights > 0
    rows = _as_points(lumps.means()[used], lumps.cluster_weights[used], points)
    sweeps = max(_swap_sweeps(rows, partition.k), LEAST_LUMP_SWEEPS)
    return _swapped(LocalPartition(rows, partition.centers, pool), rng, sweeps)


def _as_points(values: np.ndarray, weights: np.ndarray | None, like: Points) -> Points:
    """Values that are already in the units of `like`, under squared distances."""
    units = Units(OBJECTIVES["sqeuclidean"], 1.0, 1.0, like.units.magnitude)
    return Points(Rows(values, *values.shape), units, weights)


def _moved_means(partition: LocalPartition, rng: np.random.Generator) -> np.ndarray | None:
    """The means after moving the rows of small clusters, or on tiny data after swaps. None if no use."""
    points, k = partition.points, partition.k
    if points.objective.unit or (points.rows.sparse and points.n * points.d > DENSE_VALUES):
        return None
    row_ns = _row_ns(points, k)
    if (sweeps := _swap_sweeps(points, k)) >= LEAST_SWAP_SWEEPS:
        return _swapped(partition, rng, sweeps)
    sizes, labels = partition.sizes(), partition.labels
    small = sizes <= SMALL_CLUSTER
    if not 0 < sizes[small].sum() * row_ns <= MOST_MOVING_NS:
        return None
    mover, means = _mover(partition, min(NEIGHBORS, k - 1))
    rows = np.concatenate(
        [start + np.flatnonzero(small[labels[start:stop]]) for start, stop in row_ranges(points.n)]
    )
    rows = rows[np.argsort(labels[rows], kind="stable")]  # a cluster's neighbours then stay in the cache
    for _ in range(MOST_SWEEPS):
        saved = sum(mover.sweep(rows[start:stop]) for start, stop in spans(len(rows), row_ns))
        if saved <= LEAST_GAIN * partition.cost:
            break
    return means


def _row_ns(points: Points, k: int) -> float:
    return (min(k, NEIGHBORS) + 1) * (2.5 + points.d / 5)


def _swap_sweeps(points: Points, k: int) -> int:
    return int(SWAPS_NS / (points.n * _row_ns(points, k)))


def _swapped(partition: LocalPartition, rng: np.random.Generator, sweeps: int) -> np.ndarray:
    k = partition.k
    mover, means = _mover(partition, k - 1)
    sweeps = min(sweeps, max(20 * k**2, k**4 // 4))  # few centres have few local optima
    mover.swap(rng.random((sweeps // 2, 2)), sweeps)
    return means


def _mover(partition: LocalPartition, count: int) -> tuple[Hartigan, np.ndarray]:
    """A kernel in which each cluster has `count` neighbours, and the means that it changes."""
    points, means = partition.points, partition.means().copy()
    neighbors, centers = np.empty((len(means), count), np.int32), points.centers_at(means)
    partition.pool.over(
        lambda *span: centers.neighbors(neighbors, *span), centers.k, centers.k * (3 + centers.d / 5)
    )
    reader = Rows(points.pick(None), points.n, points.d).reader() if points.rows.sparse else points.reader
    labels, totals = partition.labels.copy(), partition.cluster_weights.copy()
    return Hartigan(reader, points.weights, labels, means, totals, neighbors), means
