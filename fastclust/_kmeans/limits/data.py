"""The rows of a call with size limits."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._input.dask_blocks import is_dask
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from .assigner import LimitedAssigner
from .limits import check_limits


def refuse_unsupported(X: Any, algorithm: str) -> None:
    if is_dask(X):
        raise TypeError("min_size and max_size need all rows in one process; pass X.compute()")
    if algorithm == "minibatch":
        raise ValueError("min_size and max_size need all rows in each step, so not 'minibatch'; use 'auto'")


class LimitedData(LocalData):
    """Each of its partitions keeps the limits, so Lloyd's loop does. `free` holds the same rows without."""

    def __init__(self, free: Data, k: int, min_size: Any, max_size: Any) -> None:
        assert isinstance(free, LocalData)
        if free.points.incomplete:
            raise ValueError(
                "min_size and max_size do not serve rows with missing values; fill those in first"
            )
        super().__init__(free.points, free.pool)
        self.free, self._limits = free, check_limits(min_size, max_size, free.points, k)

    def partition(self, centers: np.ndarray, once: bool = False) -> LocalPartition:
        assigner = LimitedAssigner(self.points, self._limits, self.pool)
        return LocalPartition(self.points, centers, self.pool, once, assigner)
