"""Filling the few clusters that an exact pass leaves empty, without the time of another."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..assign.assigner import Moves
from ..assign.choice import NearestCenters
from ..assign.single_pass import row_costs, row_rdists
from ..lloyd.partition import farthest_of, largest_distinct
from ..problem.labels import count_labels, row_ranges
from ..problem.points import Points


class Refilling:
    """An `Assigner` whose first pass also moves each centre that wins no row onto a row that costs most."""

    labels: np.ndarray
    centers: Centers

    def __init__(self, points: Points, pool: ThreadPool, hints: np.ndarray | None) -> None:
        self._points, self._pool, self._hints, self._first = points, pool, hints, True

    def assign(self, centers: np.ndarray) -> Moves:
        nearest = NearestCenters(self._points, self._pool, once=True, hints=self._hints)
        moves = nearest.assign(centers)
        if self._first:
            self.labels, self.centers, self._hints, self._first = nearest.labels, nearest.centers, None, False
            return moves._replace(tied=self._refill() or moves.tied)
        moved, self.labels[:] = np.count_nonzero(self.labels != nearest.labels), nearest.labels
        return Moves(int(moved), moves.tied, self._place(centers))

    def _place(self, centers: np.ndarray) -> np.ndarray:
        shifts = np.zeros(len(centers))
        self._pool.over(self.centers.move(centers, shifts), len(centers), self._points.d)
        return shifts

    def _refill(self) -> bool:
        """No row had these centres, so each need only be compared with its own. True if that met a tie."""
        points, pool, labels = self._points, self._pool, self.labels
        empty = np.flatnonzero(count_labels(labels, self.centers.k, pool) == 0)
        rows = self._costliest(len(empty)) if len(empty) else empty
        if not len(rows):
            return False
        empty, centers, fresh = (
            empty[: len(rows)],
            self.centers.array.copy(),
            NearestCenters(points, pool, True),
        )
        centers[empty] = points.pick(rows)
        self._place(centers)
        tied = fresh.assign(centers[empty]).tied
        for start, stop in row_ranges(points.n):
            own, rivals = labels[start:stop], empty[fresh.labels[start:stop]]
            kept = row_rdists(points, self.centers, labels, pool, start, stop)
            offered = row_rdists(points, fresh.centers, fresh.labels, pool, start, stop)
            np.copyto(own, rivals, "unsafe", (offered < kept) | ((offered == kept) & (rivals < own)))
            tied |= bool((offered == kept).any())
        return tied

    def _costliest(self, count: int) -> np.ndarray:
        found = []
        for start, stop in row_ranges(self._points.n):
            costs = row_costs(self._points, self.centers, self.labels, self._pool, start, stop)
            places = largest_distinct(costs, count)
            found.append((costs[places], start + places))
        return farthest_of(count, found)[1]
