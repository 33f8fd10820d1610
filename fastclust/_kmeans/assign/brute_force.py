"""The searches that try every centre in float64. For few rows or few centres that beats any preparation.

Each updates `labels`, or else writes every rdist to `out`.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core.threads import ThreadPool
from ..._core.tuning import Assignment
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.assign.brute_force import LANES, STRIP_ROWS, AllCenters
from ..._kernels.kmeans.assign.sparse_brute_force import SparseAllCenters
from ..problem.points import Points
from .stats import SearchStats


def pairwise_ns(points: Points, k: int) -> float:
    """What all rows take, one pair at a time."""
    return points.n * k * (5 + points.rows.row_size * (0.3 if points.rows.sparse else 0.6 / LANES))


def vector_ns(points: Points, k: int) -> float:
    """What all rows take in vectors, whose lanes hold the rows if those are dense."""
    n, d = points.n, points.d
    if points.rows.sparse:
        row_ns = (5 + 0.35 * points.rows.row_size) * math.ceil(k / LANES)
        return n * row_ns + d * k * Assignment.CENTER_VALUE_NS
    # A strip holds its rows' columns and their rdists, which must be small beside the centres or the output.
    too_large = d > Assignment.STRIP_COLUMNS or k > Assignment.STRIP_COLUMNS * max(n // STRIP_ROWS, 1)
    if too_large or points.incomplete:
        return math.inf
    return (n + STRIP_ROWS // 2) * (1 + 0.06 * d + (0.5 * d + k * (0.55 + 0.17 * d)) / LANES)


class BruteForce:
    def __init__(
        self, points: Points, centers: Centers, labels: np.ndarray | None, out: np.ndarray | None = None
    ) -> None:
        singly, in_vectors = pairwise_ns(points, centers.k), vector_ns(points, centers.k)
        self._points, self._k, self._row_ns = points, centers.k, min(singly, in_vectors) / points.n
        self._kernel: AllCenters | SparseAllCenters
        if in_vectors < singly and points.rows.sparse:
            self._kernel = SparseAllCenters(points.reader, centers, labels, out)
        else:
            self._kernel = AllCenters(points.exact_reader, centers, labels, out, in_vectors < singly)

    def run(self, shifts: np.ndarray | None, pool: ThreadPool) -> SearchStats:
        points = self._points
        if isinstance(self._kernel, SparseAllCenters):
            pool.over(self._kernel.pack(), points.d, self._k)
        worst_ns = self._k * points.distance_ns
        multiple = STRIP_ROWS if points.d <= Assignment.STRIP_COLUMNS else 1
        return SearchStats(*pool.total(self._kernel, points.n, self._row_ns, multiple, worst_ns))
