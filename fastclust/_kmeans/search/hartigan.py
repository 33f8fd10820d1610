"""Moving single rows: in a small cluster a row's own pull on the mean holds it, and Lloyd's loop stalls."""

from __future__ import annotations

import numpy as np

from ..._core.threads import spans
from ..._input.rows import Rows
from ..._kernels.kmeans.refine.hartigan import Hartigan
from ..lloyd.local import LocalPartition
from ..problem.labels import row_ranges

# Set by the photo patches and the small sets in bench/test_kmeans_default.py.
SMALL_CLUSTER = 150
NEIGHBORS = 16
MOST_SWEEPS = 8
LEAST_GAIN = 2e-4
MOST_MOVING_NS = 200e6  # for one sweep, which runs on one thread
SWAPS_NS = 5.5e6
LEAST_SWAP_SWEEPS = 300
# Sparse rows are moved only if they are this few as a dense table.
DENSE_VALUES = 2**20


def polish(partition: LocalPartition, rng: np.random.Generator) -> None:
    if (means := _moved_means(partition, rng)) is not None:
        centers, cost = partition.centers.copy(), partition.cost
        partition.reassign(means)
        if partition.cost > cost:
            partition.reassign(centers)


def _moved_means(partition: LocalPartition, rng: np.random.Generator) -> np.ndarray | None:
    """The means after moving the rows of small clusters, or on tiny data after swaps. None if no use."""
    points, k = partition.points, partition.k
    if (
        points.objective.name != "sqeuclidean"
        or k == 1
        or (points.rows.sparse and points.n * points.d > DENSE_VALUES)
    ):
        return None
    row_ns = (min(k, NEIGHBORS) + 1) * (2.5 + points.d / 5)
    swap_sweeps = int(SWAPS_NS / (points.n * row_ns))
    swapping, sizes = swap_sweeps >= LEAST_SWAP_SWEEPS, partition.sizes()
    small = sizes <= SMALL_CLUSTER
    if not swapping and not 0 < sizes[small].sum() * row_ns <= MOST_MOVING_NS:
        return None
    means, labels = partition.means().copy(), partition.labels.copy()
    reader = Rows(points.pick(None), points.n, points.d).reader() if points.rows.sparse else points.reader
    neighbors = _neighbors(partition, means, k - 1 if swapping else min(NEIGHBORS, k - 1))
    mover = Hartigan(reader, points.weights, labels, means, partition.cluster_weights.copy(), neighbors)
    if swapping:
        swap_sweeps = min(swap_sweeps, max(10 * k**2, k**4 // 4))  # few centres have few local optima
        mover.swap(rng.random((swap_sweeps // 2, 2)), swap_sweeps)
        return means
    rows = np.concatenate(
        [start + np.flatnonzero(small[labels[start:stop]]) for start, stop in row_ranges(points.n)]
    )
    rows = rows[np.argsort(labels[rows], kind="stable")]  # a cluster's neighbours then stay in the cache
    for _ in range(MOST_SWEEPS):
        saved = sum(mover.sweep(rows[start:stop]) for start, stop in spans(len(rows), row_ns))
        if saved <= LEAST_GAIN * partition.cost:
            break
    return means


def _neighbors(partition: LocalPartition, means: np.ndarray, count: int) -> np.ndarray:
    neighbors = np.empty((len(means), count), np.int32)
    centers = partition.points.centers_at(means)
    partition.pool.over(
        lambda *span: centers.neighbors(neighbors, *span), centers.k, centers.k * (3 + centers.d / 5)
    )
    return neighbors
