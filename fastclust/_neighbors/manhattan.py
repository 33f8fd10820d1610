"""The filter of a search by tile under the Manhattan distance, and the probe that tells whether it pays."""

from __future__ import annotations

import numpy as np

from .._core import routes
from .._core.progress import Report
from .._core.resources import memory_left
from .._core.tuning import Neighbors
from .._kernels.neighbors.knn_tiles import Comparer, ExactComparer
from .._kernels.neighbors.manhattan_bounds import ManhattanBounds
from .._kernels.neighbors.points import RowPoints
from .._metrics import Space
from .comparison import Comparison
from .groups import spread
from .pair_filters import PROBED_QUERIES, PROBES, Uncertain

SAMPLED_ROWS = 512


class ManhattanFilter:
    """Lists lower bounds. The rows are rounded when a search is first long enough."""

    def __init__(self, space: Space) -> None:
        self.points = RowPoints(space.readers, space.shape)
        self._made: Comparer | None = None
        self._latest = "exact"

    def choose(
        self, queries: np.ndarray, comparison: Comparison, uncertain: Uncertain, report: Report
    ) -> Comparer | None:
        """None unless it decides most of a sample, which ties and far groups prevent.

        A small search goes as the last one did.
        """
        n, d = self.points.n, self.points.d

        def pays() -> bool:
            if min(len(queries), len(comparison.items)) < PROBED_QUERIES:
                return self._latest == "int16"
            if d < Neighbors.MANHATTAN_COLUMNS or n * (2 * d + 8) > memory_left() / 2:
                return False
            probes = spread(queries, PROBES)
            comparison.run(self._comparer(comparison, report), probes)
            return len(uncertain(probes)) < Neighbors.MOST_UNCERTAIN["int16"] * PROBES

        self._latest = routes.choose("manhattan_filter", int16=pays, exact=True)
        return self._comparer(comparison, report) if self._latest == "int16" else None

    def _comparer(self, comparison: Comparison, report: Report) -> Comparer:
        if self._made is None:
            sample = self.points.take(spread(comparison.items, SAMPLED_ROWS), comparison.pool)
            sample.sort(axis=0)
            outliers = len(sample) // 256  # at each end of a column, such as values that stand for no data
            lows, highs = sample[outliers], sample[-1 - outliers]
            span = 1.5 * (highs - lows).max()
            bounds = ManhattanBounds(self.points, (lows + highs - span) / 2, span, comparison.pool, report)
            self._made = ExactComparer(bounds, bounds.side, bounds.side)
        return self._made
