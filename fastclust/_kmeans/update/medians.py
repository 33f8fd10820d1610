"""The medians of rows that this process holds, from one labelling to the next."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._core.threads import SERIAL, ThreadPool
from ..._kernels.kmeans.update.members import Members
from ..problem.labels import row_ranges
from ..problem.points import Points

# A task gathers about this many values.
TASK_VALUES = 2**21
SHARED_ROWS = 100_000  # from here, listing the clusters and counting their moves are worth a thread each


class Medians:
    def __init__(self, points: Points, k: int) -> None:
        self._points, self._k = points, k
        self._labels = np.full(points.n, k, np.int32)  # for which the medians hold
        self._medians, self._spacings = np.zeros((k, points.d)), np.full((k, points.d), np.inf)

    def update(self, labels: np.ndarray, pool: ThreadPool) -> np.ndarray:
        """The median of each cluster. That of an empty one means nothing."""
        points, k, d = self._points, self._k, self._points.d
        chores: list[Callable[[], Any]] = [
            partial(Members, points.reader, points.weights, labels, k),
            partial(self._turnover, labels),
        ]
        members, turnover = (pool if points.n > SHARED_ROWS else SERIAL).map(lambda chore: chore(), chores)
        cluster_ns = 5 * (d + points.rows.values.size / k)
        if points.rows.sparse:
            pool.over(partial(members.sparse_medians, self._medians), k, cluster_ns)
            return self._medians
        dense = partial(members.dense_medians, self._medians, self._spacings, turnover)
        if (step := max(TASK_VALUES // max(members.largest(), 1), 1)) >= d:
            pool.over(lambda first, last: dense(first, last, 0, d), k, cluster_ns)
        else:
            tasks = [(c, c + 1, j, min(j + step, d)) for c in range(k) for j in range(0, d, step)]
            pool.map(lambda task: dense(*task), tasks)
        return self._medians

    def _turnover(self, labels: np.ndarray) -> np.ndarray:
        """How many rows have joined or left each cluster."""
        turnover = np.zeros(self._k + 1, np.int64)
        for start, stop in row_ranges(len(labels)):
            moved = start + np.flatnonzero(labels[start:stop] != self._labels[start:stop])
            turnover += np.bincount(np.append(self._labels[moved], labels[moved]), minlength=self._k + 1)
            self._labels[moved] = labels[moved]
        return turnover
