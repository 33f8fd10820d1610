"""The mean, weight and cost of each cluster, from sums that follow the labels."""

from __future__ import annotations

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import Update
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.running_sums import SUMS_HEAD, RunningSums
from ..._kernels.kmeans.update.sparse_sums import COLUMN_BYTES, SparseSums
from ..problem.labels import list_members, no_labels
from ..problem.points import Points
from .passes import add_rows, merge_shards

# To fetch a row out of order.
MISS_NS = 15


class DenseMeans:
    def __init__(self, points: Points, labels: np.ndarray, centers: Centers, pool: ThreadPool) -> None:
        self._points, self._pool = points, pool
        given = points.exact_reader, points.weights, labels, no_labels(points.n, pool), centers
        self.sums = RunningSums(*given, points.incomplete)

    def update(self, moved: float, touched: np.ndarray | None) -> None:
        """Sums that rounding has spoilt start afresh: about a row, and if need be about their mean."""
        self.sums.look_only_at(touched)
        spoilt = self._enter(moved)
        for about_mean in False, True:
            if spoilt:
                self._pool.over(self.sums.reopen(about_mean), self._points.n, 1)
                spoilt = self._enter(spoilt)

    def _enter(self, moved: float) -> float:
        n, pool = self._points.n, self._pool
        moving_ns = 3 * self._points.distance_ns + (MISS_NS if moved < n else 0)
        if add_rows(self.sums, self._points, moving_ns * moved / n, pool) > 1:
            pool.over(self.sums.commit(), n, 1)
        return merge_shards(self.sums, pool)

    def anchored(self) -> list[np.ndarray]:
        """For each cluster a point, the weighted sum of its rows' offsets from it, and their weight.

        The weights are one column, unless values are missing.
        """
        vectors = np.hsplit(self.sums.totals[:, SUMS_HEAD:], 4 if self._points.incomplete else 2)
        weights = vectors[2] if self._points.incomplete else self.sums.cluster_weights[:, None]
        return [vector[:, : self._points.d] for vector in (*vectors[:2], weights)]


class SparseMeans:
    def __init__(
        self, points: Points, labels: np.ndarray, centers: Centers, pool: ThreadPool, once: bool
    ) -> None:
        self._points, self._labels, self._k, self._pool = points, labels, centers.k, pool
        room = max(Update.SUM_BYTES_A_VALUE * points.rows.values.size, Update.SUM_BYTES)
        fits = None if once else centers.array.size * COLUMN_BYTES <= room
        self._kept = routes.choose("sparse sums", kept=fits, afresh=True) == "kept"
        self.sums = SparseSums(points.reader, labels, centers, self._kept)

    def update(self, moved: float, touched: np.ndarray | None) -> None:
        points, k = self._points, self._k
        rows_ns = 2 * points.n + points.distance_ns * (moved if self._kept else points.n)
        members = list_members(self._labels, points.weights, k, self._pool)
        self._pool.over(self.sums.update(members), k, points.d + rows_ns / k)

    def anchored(self) -> list[np.ndarray]:
        return [self.sums.means, np.zeros_like(self.sums.means), self.sums.cluster_weights[:, None]]
