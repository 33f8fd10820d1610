"""The choice of how to search for centres."""

from __future__ import annotations

import numpy as np

from ..._core.resources import memory_left
from ..._core.routes import choose
from ..._core.tuning import DefaultSearch
from ..lloyd.data import Data, LocalData
from ..one_column.optimum import ROW_BYTES
from ..problem.points import Points
from .budget import MOST_COLUMNS
from .hartigan import TINY_CLUSTER


def choose_search(data: Data, sample: Points, k: int, thorough: bool) -> str:
    """The search is `thorough` under "auto", and not under "minibatch"."""
    can_grow = sample.objective.center_kind == "mean" and not sample.incomplete
    return choose(
        "search",
        optimal_1d=True if thorough and is_sortable_column(data) else None,
        growing=_growing_pays(data, sample, k, thorough) if can_grow else None,
        merging=k * min(sample.d, MOST_COLUMNS) >= DefaultSearch.MERGING_WORK or not thorough,
        breathing=True if thorough else None,
    )


def _growing_pays(data: Data, sample: Points, k: int, thorough: bool) -> bool:
    many = k >= max(DefaultSearch.GROWING_CENTERS, DefaultSearch.GROWING_WORK / data.d)
    # Growing moves single rows, which small clusters need.
    small = thorough and k >= DefaultSearch.GROWING_SMALL_CENTERS and sample.n <= TINY_CLUSTER * k
    return (many or small) and _is_dense(data, sample)


def _is_dense(data: Data, sample: Points) -> bool:
    """By the values and not the format, so that both formats get the same centres."""
    if data.d <= MOST_COLUMNS:
        return True
    rows = np.arange(0, sample.n, sample.n // 16 + 1)
    return bool(np.count_nonzero(sample.pick(rows)) >= DefaultSearch.GROWING_DENSITY * len(rows) * data.d)


def is_sortable_column(data: Data) -> bool:
    if data.d > 1 or data.units.objective.name != "sqeuclidean":
        return False
    in_memory = isinstance(data, LocalData) and not data.points.rows.mapped
    return data.n <= DefaultSearch.FETCHED_COLUMN_ROWS or (in_memory and ROW_BYTES * data.n <= memory_left())
