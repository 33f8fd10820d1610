"""Filling the few clusters that an exact pass leaves empty, without the time of another."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..assign.choice import NearestCenters
from ..assign.single_pass import row_rdists
from ..lloyd.local import farthest_rows
from ..problem.labels import count_labels, row_ranges
from ..problem.points import Points


class Refilling(NearestCenters):
    """Its first pass also moves each centre that wins no row onto one of the farthest rows."""

    def __init__(self, points: Points, pool: ThreadPool, hints: np.ndarray | None) -> None:
        super().__init__(points, pool, once=True, hints=hints)

    def assign(self, centers: np.ndarray) -> float:
        first, moved = not hasattr(self, "centers"), super().assign(centers)
        if first:
            self._search = self._hints = None  # it would not learn of the new centres
            empty = np.flatnonzero(count_labels(self.labels, len(centers), self._pool) == 0)
            if len(empty):
                self._refill(empty)
        return moved

    def _refill(self, empty: np.ndarray) -> None:
        """No row had these centres, so each need only be compared with its own."""
        points, pool, labels = self._points, self._pool, self.labels
        _, rows = farthest_rows(points, self.centers, labels, len(empty), pool)
        if not len(rows):
            return
        centers, fresh = self.centers.array.copy(), NearestCenters(points, pool, once=True)
        centers[empty[: len(rows)]] = rows
        self._place(centers)
        fresh.assign(rows)
        for start, stop in row_ranges(points.n):
            own, new = labels[start:stop], empty[fresh.labels[start:stop]]
            kept = row_rdists(points, self.centers, labels, pool, start, stop)
            offered = row_rdists(points, fresh.centers, fresh.labels, pool, start, stop)
            np.copyto(own, new, "unsafe", (offered < kept) | ((offered == kept) & (new < own)))
            self.tied |= fresh.tied or bool((offered == kept).any())
