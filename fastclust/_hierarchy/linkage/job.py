"""What each route is given, and how it reports its progress."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._core.progress import Report
from ..._core.resources import require_memory
from ..._core.threads import ThreadPool
from ..._kernels.linkage.clusters import Method, row_moments
from ..._metrics import Space

PROGRESS_STEPS = 1_000_000  # so that a job of hours is seen to move in its first seconds


class Stages:
    """Progress through stages that are not known beforehand. Each gets a report of its own."""

    def __init__(self, report: Report) -> None:
        self._report, self._done, self._promised = report, 0, 0.0

    def until(self, stop: float) -> Report:
        """For a stage that ends at this share of the whole time."""
        start = self._promised
        stop = self._promised = max(stop, start)

        def report(done: int, total: int) -> None:
            self._done = max(self._done, int(PROGRESS_STEPS * (start + (stop - start) * done / total)))
            self.tick()

        return report

    def next(self, share: float) -> Report:
        """For a stage that takes this share of the time that is left."""
        return self.until(self._promised + share * (1 - self._promised))

    def tick(self, done: int = 0, total: int = 0) -> None:
        """Report no advance."""
        self._report(self._done, PROGRESS_STEPS)


@dataclass(frozen=True)
class Job:
    """Two distinct rows or more, to be merged into one cluster."""

    space: Space
    method: Method
    weights: np.ndarray | None
    max_memory: float | None
    pool: ThreadPool
    stages: Stages

    @property
    def reducible(self) -> bool:
        """Whether no merge brings a cluster nearer to a third, so that heights never fall."""
        return self.method not in (Method.CENTROID, Method.MEDIAN)

    @property
    def squared(self) -> bool:
        """Whether the costs of merges are their squared heights."""
        return self.method in (Method.WARD, Method.CENTROID, Method.MEDIAN)

    def moments(self) -> np.ndarray:
        return row_moments(self.method, self.space.n, self.weights, self.pool)

    def require_memory(self, size: float, advice: str, limit: float | None = None) -> None:
        require_memory(size, f"{self.method.name.lower()} linkage of {self.space.n} rows", advice, limit)
