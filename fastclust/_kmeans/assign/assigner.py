"""The assignment step, as Lloyd's loop sees it: labels for given centres. It knows nothing of sums."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..problem.labels import no_labels
from ..problem.points import Points


class Assigner:
    """This one keeps the `labels` that it is given. `choice.NearestCenters` is the usual subclass."""

    centers: Centers  # one object, from the first `assign` on
    tied = False  # False if no row is equally near to two nearest centres
    touched: np.ndarray | None = None  # if known, whether each 64 rows have any new label

    def __init__(self, points: Points, pool: ThreadPool, labels: np.ndarray | None = None) -> None:
        self._points, self._pool = points, pool
        self.labels = no_labels(points.n, pool) if labels is None else labels

    def assign(self, centers: np.ndarray) -> float:
        """Copy these centres, update the labels in place, and return how many of those may have changed."""
        self._place(centers)
        return 0

    def _place(self, centers: np.ndarray) -> np.ndarray:
        """Copy the centres, and return how far each went: 0 if it has the same bits, and at first."""
        shifts = np.zeros(len(centers))
        if hasattr(self, "centers"):
            self._pool.over(self.centers.move(centers, shifts), len(centers), self._points.d)
        else:
            self.centers = self._points.centers_at(centers)
        return shifts
