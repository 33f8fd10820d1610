"""The sharing out of a pass that adds each row to a record of its cluster."""

from __future__ import annotations

import numpy as np

from ..._core.threads import LONGEST_TASK_NS, SHORTEST_COMPILED_TASK_NS, ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.cluster_passes import BLOCK_ROWS, ClusterPass, FullPass
from ..problem.points import Points

# To look at a row's label. Each group of clusters looks at all.
LABEL_NS = 0.35
# To fetch a record that another thread wrote.
RECORD_NS = 20
# The shards of one step span no more rows of a mapped file, so that it is read nearly in order.
MAPPED_STEP_ROWS = 2**21


def add_rows(kernel: ClusterPass, points: Points, row_ns: float, pool: ThreadPool) -> int:
    """Run the pass, and return into how many groups the clusters were split to give each thread a task."""
    n, shards, groups = points.n, kernel.shards, 1
    most = min(row_ns / LABEL_NS, n * row_ns / shards / SHORTEST_COMPILED_TASK_NS, len(kernel.totals))
    while 2 * groups <= most and shards * groups < pool.size:
        groups *= 2
    row_ns += groups * LABEL_NS
    blocks_a_task = int(LONGEST_TASK_NS / (BLOCK_ROWS * row_ns)) + 1
    length = min(shards * blocks_a_task * BLOCK_ROWS, MAPPED_STEP_ROWS if points.rows.mapped else n)
    parts = shards * groups
    for start in range(0, n, length):
        stop = min(start + length, n)
        pool.over(kernel.over_rows(start, stop, groups), parts, (stop - start) * row_ns / parts)
    return groups


def merge_shards(kernel: ClusterPass, pool: ThreadPool) -> float:
    k, size = kernel.totals.shape
    return pool.total(kernel.merge(), k, kernel.shards * (RECORD_NS + size))[0]


def full_pass(
    kind: type[FullPass], points: Points, labels: np.ndarray, pool: ThreadPool, *about: Centers
) -> np.ndarray:
    """The record of each cluster."""
    kernel = kind(points.reader, points.weights, labels, *about)
    add_rows(kernel, points, 2 * points.distance_ns, pool)
    merge_shards(kernel, pool)
    return kernel.totals
