"""The search for rows of few columns with missing values.

Rows that lack the same columns are whole rows in the others, and so can take the routes of whole rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.members import Scatter
from ..problem.labels import row_ranges
from ..problem.points import Points
from .assigner import Assigner
from .stats import SearchStats


class Pattern(NamedTuple):
    rows: np.ndarray  # their numbers
    columns: np.ndarray  # whether they have each
    points: Points  # a copy of their values


class ByPattern:
    def __init__(
        self, points: Points, centers: Centers, labels: np.ndarray, new_assigner: Callable[[Points], Assigner]
    ) -> None:
        self._centers, self._labels = centers, labels
        self._patterns: list[Pattern] = points.tree.get(list, lambda: _find_patterns(points))
        self._assigners = [new_assigner(pattern.points) for pattern in self._patterns]

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        moved = 0.0
        for pattern, assigner in zip(self._patterns, self._assigners, strict=True):
            moved += assigner.assign(self._centers.array.compress(pattern.columns, axis=1))
            pool.over(Scatter(assigner.labels, pattern.rows, self._labels), len(pattern.rows), 1)
        return SearchStats(moved, filtered=0, decided=0, ties=sum(each.tied for each in self._assigners))


def _find_patterns(points: Points) -> list[Pattern]:
    whole, masks = replace(points.rows, fill_missing=False), np.zeros(points.n, np.uint8)
    for start, stop in row_ranges(points.n):
        for j, column in enumerate(whole.values[start:stop].T):
            masks[start:stop] += (column == column).view(np.uint8) * np.uint8(1 << j)
    patterns = []
    for mask in range(1, 2**points.d):
        if len(rows := np.flatnonzero(masks == mask)):
            columns = (mask >> np.arange(points.d) & 1).astype(bool)
            own = replace(whole, values=whole.values.take(rows, axis=0), n=len(rows)).narrowed(columns)
            patterns.append(Pattern(rows.astype(np.int32), columns, Points(own, points.units)))
    return patterns
