"""The rows of a public call, checked, behind one interface whether they are here or on Dask workers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import Update
from ..._input.dask_blocks import is_dask
from ..._input.forms import as_rows, match_columns
from ..._input.per_row import as_weights
from ..._input.rows import Rows
from ..problem.measure import Measure, find_units, summarize
from ..problem.points import Points
from ..problem.units import Units
from .local import LocalPartition
from .partition import Partition


class Data(Protocol):
    """Centres that go in and come out are in the `units`."""

    n: int
    d: int  # the user's columns, of which the units may leave some out
    columns: tuple[Any, ...] | None
    units: Units
    pool: ThreadPool

    def partition(self, centers: np.ndarray, once: bool = False) -> Partition: ...

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`task(points, pool, *arguments)` for each block of rows, in order."""


class LocalData:
    def __init__(self, points: Points, pool: ThreadPool) -> None:
        self.points, self.pool = points, pool
        self.n, self.units, self.columns = points.n, points.units, points.rows.columns
        self.d = points.d if self.units.used is None else len(self.units.used)

    def partition(self, centers: np.ndarray, once: bool = False) -> LocalPartition:
        centers = self.units.round_trip(centers) if once else centers  # which saves `result_of` a pass
        return LocalPartition(self.points, centers, self.pool, once=once)

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [task(self.points, self.pool, *arguments)]


def open_data(
    X: Any,
    metric: str | Measure,
    weights: Any,
    pool: ThreadPool,
    centers: Rows | None = None,
    keep: bool = True,
) -> Data:
    """Check `X`, and any given `centers` against it, and choose units that hold both.

    `keep` says that the rows will be read many times.
    """
    if is_dask(X):
        from .on_dask import DaskData

        return DaskData(X, _as_measure(metric), weights, pool, centers, keep)
    data = open_local(X, metric, weights, pool, centers)
    return _without_empty_columns(data, centers) if keep and data.points.rows.sparse else data


def _without_empty_columns(data: LocalData, centers: Rows | None) -> LocalData:
    """Each step passes over all columns of all centres, and hashed features leave most of them empty."""
    points = data.points
    # The search must plan as on the dense rows, and on small or narrow ones its plan depends on the width.
    if points.objective.root or data.n * data.d <= Update.SMALL_VALUES or data.d < 2 * Update.NARROW_COLUMNS:
        return data
    most = Update.USED_SHARE * data.d
    used = points.rows.used_columns(most)
    few = True if np.count_nonzero(used) <= most else None  # or the search has not found them all
    if routes.choose("sparse columns", used=few, all=True) == "all":
        return data
    if centers is not None:
        used |= centers.used_columns()
    used[: Update.NARROW_COLUMNS] = True
    units = replace(data.units, used=used)
    return LocalData(Points(points.rows.narrowed(used), units, points.weights), data.pool)


def open_local(
    X: Any, metric: str | Measure, weights: Any, pool: ThreadPool, centers: Rows | None = None
) -> LocalData:
    rows = as_rows(X if centers is None else match_columns(X, centers.columns))
    weights, measure = as_weights(weights, rows.n, rows.index), _as_measure(metric)

    def each_block(task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [task(rows, weights, pool, *arguments)]

    units = find_units(each_block(summarize, measure), each_block, measure, centers, pool)
    return LocalData(Points(units.rows_in(rows), units, units.weights_in(weights)), pool)


def _as_measure(metric: str | Measure) -> Measure:
    return metric if isinstance(metric, Measure) else Measure.checked(metric)
