"""A metric with all that it has learnt from a table, so that new rows are measured as the table's were."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._core.checks import counted
from .._core.threads import ThreadPool
from .._input.columns import inverse
from .._input.forms import as_numbers, as_rows, in_memory
from .._input.mixed import Categories, Kind, coded_like, is_coded
from .._input.names import match_columns
from .._input.rows import Rows
from .catalog import METRICS, callable_space, metric_name
from .gower import gower
from .space import Space
from .table import Table


@dataclass(frozen=True, eq=False)
class FittedMetric:
    metric: str | Callable[..., float]
    params: dict[str, Any]
    missing: str
    scales: np.ndarray | None  # of each column: its standard deviation, or under Gower its range
    categories: Categories | None  # under Gower

    def space(self, rows: Rows, queries: Any, query_name: str, pool: ThreadPool) -> Space:
        """`rows`, which under Gower hold codes, and then any `queries` in the form that users hold."""
        name = metric_name(self.metric)
        parts = [rows] if queries is None else [rows, self._query_rows(queries, query_name, rows)]
        table = Table.checked(name, parts, self.missing == "pairwise" or name == "gower", pool)
        if callable(self.metric):
            space = callable_space(table, self.metric, self.params)
        elif self.categories is not None:
            space = gower(table, self.categories, self.scales, **self.params)
        else:
            if self.scales is not None:
                table = table.rescaled(inverse(self.scales), centered=name != "cosine")
            space = METRICS[name](table, **self.params)
        space.prototypes = partial(self._prototypes, rows, space.learnt)
        return space

    def _query_rows(self, queries: Any, name: str, like: Rows) -> Rows:
        queries = match_columns(in_memory(queries), like.columns, name)
        rows = (
            as_rows(queries, name) if self.categories is None else coded_like(queries, self.categories, name)
        )
        if rows.d != like.d:
            hint = "; a 1-D array is one column, so give one row as shape (1, d)" if rows.d == 1 else ""
            raise ValueError(f"{name} has {counted(rows.d, 'column')}, but {like.name} has {like.d}{hint}")
        return rows

    def _prototypes(self, rows: Rows, learnt: dict[str, Any], chosen: np.ndarray) -> Prototypes:
        params = {**self.params, **learnt}
        scales = params.pop("scales") if learnt else self.scales
        if not callable(self.metric):
            params = {name: _stored(value, name) for name, value in params.items() if value is not None}
        values, categories = rows.dense(chosen), self.categories
        if categories is not None:
            categories = tuple(map(_keep_used, categories, values.T))
        return Prototypes(self.metric, params, self.missing, scales, categories, values, rows.columns)


@dataclass(frozen=True, eq=False)
class Prototypes(FittedMetric):
    """A few rows of the table. Unless the metric is a function, all fields are plain data."""

    values: np.ndarray  # float64 (k, d)
    columns: tuple[Any, ...] | None

    def space_with(self, new: Any, pool: ThreadPool, name: str = "X") -> Space:
        """These rows, and then the `new` ones, whose columns are matched by name."""
        k, d = self.values.shape
        return self.space(Rows(self.values, k, d, name="the fit", columns=self.columns), new, name, pool)


def _stored(value: Any, name: str) -> Any:
    return as_numbers(value, name).astype(np.float64) if np.ndim(value) else np.asarray(value).item()


def _keep_used(categories: Kind, codes: np.ndarray) -> Kind:
    """The categories that these codes use. It numbers the codes anew, in place."""
    if not is_coded(categories):
        return categories
    present = ~np.isnan(codes)
    used, codes[present] = np.unique(codes[present], return_inverse=True)
    return tuple(categories[int(code)] for code in used)
