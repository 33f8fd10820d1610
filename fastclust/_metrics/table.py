"""Rows on their way to a `Space`: the steps from which catalog.py builds each metric."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._core import routes
from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._core.tuning import Distances
from .._input.columns import column_statistics
from .._input.forms import as_numbers
from .._input.names import column_names, refuse_other_order, row_names
from .._input.rows import Rows, safe_scale
from .._kernels.distances.formulas import FormulaSource
from .._kernels.distances.source import NormSource, Shape, Source
from .._kernels.distances.sparse_source import SparseSource
from .._kernels.rows.transforms import RowTransform, Transform
from .space import LARGEST, SQUARES, Items, Space

OVERFLOWS = "it overflows"
NOTHING_SHARED = "they share no column; drop the rows that have the fewest values"


@dataclass(eq=False, kw_only=True)
class Table(Items):
    """The rows of X and any queries, with no infinite value, under the metric of this name.

    Each step changes both parts alike, by statistics of X alone.
    """

    metric: str
    magnitude: float
    incomplete: bool  # whether some values are NaN

    @classmethod
    def checked(cls, metric: str, parts: Sequence[Rows], allow_missing: bool, pool: ThreadPool) -> Table:
        magnitudes, incomplete = zip(*(rows.check_values(pool, allow_missing) for rows in parts), strict=True)
        return cls(parts, pool, metric=metric, magnitude=max(magnitudes), incomplete=any(incomplete))

    @property
    def rows(self) -> Rows:
        return self.parts[0]

    @property
    def stays_sparse(self) -> bool:
        """Whether the rows are sparse, and too many and too empty to be better off dense."""
        if not any(rows.sparse for rows in self.parts):
            return False
        n = sum(rows.n for rows in self.parts)
        stored, values = sum(rows.values.size for rows in self.parts), n * self.rows.d
        pays = stored < Distances.DENSE_SHARE * values and n * values > Distances.CHEAP_PAIR_VALUES
        return routes.choose("rows", sparse=pays, dense=True) == "sparse"

    def holding(self, values: np.ndarray, kept: list[int] | None = None) -> Table:
        return Table.checked(self.metric, self.split(values, kept), self.incomplete, self.pool)

    def dense_parts(self) -> Sequence[Rows]:
        return self.split(self.dense()) if any(rows.sparse for rows in self.parts) else self.parts

    def rescaled(self, factors: np.ndarray, centered: bool = True) -> Table:
        """Each column times its factor. Dense rows are `centered`, so that an offset costs no digits."""
        parts = self.parts if self.stays_sparse else self.dense_parts()
        origin = parts[0].origin
        if parts[0].factors is not None:
            factors = factors * parts[0].factors
        elif centered and not self.stays_sparse:
            origin = column_statistics(parts[0], self.pool).origin
        parts = [rows.rescaled(origin, factors) for rows in parts]
        return Table.checked(self.metric, parts, self.incomplete, self.pool)

    def space(self, items: Items, source_of: Callable[[Items], Source], **more: Any) -> Space:
        more |= {"source": source_of(items), "source_of": source_of}
        return Space(**vars(items), metric=self.metric, index=self.rows.index, **more)

    def norm_space(self, norm: int, shape: Shape, degree: int, unit: bool = False) -> Space:
        """Distances by a norm, of the rows as they lie or at `unit` length."""
        scale = self._safe_scale(squared=norm == SQUARES) if degree else 1.0
        if self.stays_sparse and norm != LARGEST:
            items = Items([rows.as_sparse() for rows in self.parts], self.pool, scale, unit)
            return self.space(items, partial(_sparse_source, norm, shape), degree=degree)
        items = Items([self._row_by_row(rows) for rows in self.dense_parts()], self.pool, scale, unit)
        return self.space(
            items, lambda items: NormSource(items.readers, norm, shape), degree=degree, norm=norm, shape=shape
        )

    def formula_space(
        self, weights: np.ndarray | None = None, degree: int = 0, fault: str = OVERFLOWS, **formula: Any
    ) -> Space:
        """Distances by this metric's formula in formulas.pyx. `fault` says why a pair may have none."""
        if degree:
            scale = self._safe_scale(squared=self.metric.endswith("euclidean"))
        else:  # ratios square nothing, and a stronger scale would erase the small columns; Gower has ranges
            scale = 1.0 if self.magnitude < 2.0**960 or self.metric == "gower" else 2.0**-64
        metric, name = self.metric, f"shared {self.metric}" if self.incomplete else self.metric

        def source_of(items: Items) -> Source:
            def refusal(i: int, j: int) -> ValueError:
                return ValueError(f"{items.pair_label(i, j)} have no {metric} distance: {fault}")

            return FormulaSource(items.readers, refusal, name, weights, **formula)

        return self.space(Items(self.split(self.dense()), self.pool, scale), source_of, degree=degree)

    def _safe_scale(self, squared: bool) -> float:
        scale = safe_scale(self.magnitude)
        for rows in self.parts:
            rows.refuse_lost_values(scale, self.magnitude, squared)
        return scale

    def _row_by_row(self, rows: Rows) -> Rows:
        """Wide rows that lie column by column, as a frame's do, are slow to read singly. This copies them."""
        values = rows.values
        if rows.d <= Distances.MOST_SCATTERED_COLUMNS or abs(values.strides[1]) == values.itemsize:
            return rows
        require_memory(values.nbytes, f"a C-ordered copy of {rows.name}", "pass a C-ordered array")
        copy = np.empty(values.shape, values.dtype)
        self.pool.over(
            lambda start, stop: np.copyto(copy[start:stop], values[start:stop]), rows.n, 2 * rows.d
        )
        return replace(rows, values=copy, mapped=False)

    def transformed(self, transform: Transform, unit: bool = False) -> Table:
        """A copy of the rows under this transform."""
        values, row_ns = self.copy(), 20 + (40 if transform == Transform.RANKS else 2) * self.rows.d
        faults = self.pool.over(RowTransform(transform, values, unit), len(values), row_ns)
        for row in faults[faults > 0].astype(int) - 1:
            raise self.bad_row(row, "is constant")
        return self.holding(values)

    def bad_row(
        self, row: int | np.integer, fault: str, advice: str = "drop such rows or choose another metric"
    ) -> ValueError:
        return ValueError(f"{self.label(row)} {fault}, so it has no {self.metric} distance; {advice}")

    def parameter(self, name: str, value: object, dimensions: int = 1) -> np.ndarray:
        """A parameter with one finite number for each column, or for each pair of columns."""
        values, shape = as_numbers(value, name), (self.rows.d,) * dimensions
        if values.shape != shape:
            raise ValueError(f"{name} must have shape {shape}, to match the columns, not {values.shape}")
        for own in row_names(value), column_names(value):
            refuse_other_order(own, self.rows.columns, name, "columns")
        if not np.abs(values).max() < math.inf:
            raise ValueError(f"{name} must be finite")
        return values.astype(np.float64)

    def weighted(self, w: object) -> tuple[Table, np.ndarray | None]:
        """The columns that weigh more than 0, and their weights."""
        if w is None:
            return self, None
        if self.incomplete:
            raise ValueError("w cannot be combined with missing values; scale the columns instead")
        weights = self.column_weights(w)
        if weights.all():
            return self, weights
        kept = np.flatnonzero(weights).tolist()
        return self.holding(self.dense().take(kept, axis=1), kept), weights[kept]

    def column_weights(self, w: object) -> np.ndarray:
        weights = self.parameter("w", w)
        if weights.min() < 0 or not weights.any():
            raise ValueError("w must not be negative, nor all zero")
        return weights


def _sparse_source(norm: int, shape: Shape, items: Items) -> SparseSource:
    rows: Any = Rows.joined(items.parts) if len(items.parts) > 1 else items.parts[0]
    columns, d = rows.indices, rows.d
    if d > max(len(columns), 2**16):  # the kernel's index need not hold columns that no row uses
        columns, d = np.unique(columns, return_inverse=True)[1].astype(np.int32), len(columns) + 1
    return SparseSource(items.readers, rows.starts, columns, d, norm, shape)
