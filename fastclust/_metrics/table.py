"""Rows on their way to a `Space`: the steps from which catalog.py builds each metric."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.columns import column_origin
from .._input.forms import as_numbers
from .._input.names import column_names, refuse_other_order, row_names
from .._input.rows import Rows, safe_scale
from .._kernels.distances.formulas import FormulaSource
from .._kernels.distances.source import NormSource, Shape
from .._kernels.distances.sparse_source import SparseSource
from .._kernels.rows.transforms import RowTransform, Transform
from .space import LARGEST, SQUARES, Space

# Sparse rows are made dense if they are this full, or if all their pairs have no more values than this:
# bench/test_other_distances.py.
DENSE_SHARE = 0.1
CHEAP_PAIR_VALUES = 3e6
OVERFLOWS = "it overflows"


def no_distance(rows: Rows, metric: str, fault: str, i: int, j: int) -> ValueError:
    return ValueError(f"{rows.pair_label(i, j)} of {rows.name} have no {metric} distance: {fault}")


@dataclass(eq=False, slots=True)
class Table:
    """Rows with no infinite value, under the metric of this name."""

    metric: str
    rows: Rows
    magnitude: float
    incomplete: bool  # whether some values are NaN
    pool: ThreadPool

    @classmethod
    def checked(cls, metric: str, rows: Rows, allow_missing: bool, pool: ThreadPool) -> Table:
        return cls(metric, rows, *rows.survey(pool, allow_missing), pool)

    def holding(self, values: np.ndarray) -> Table:
        """The same items, with other values."""
        n, d = values.shape
        rows = Rows(values, n, d, name=self.rows.name, index=self.rows.index, first_row=self.rows.first_row)
        return Table.checked(self.metric, rows, self.incomplete, self.pool)

    def dense(self, scale: float = 1.0, unit: bool = False) -> np.ndarray:
        """C-ordered float64 values, which may be the user's own and so must not be written."""
        rows, flags = self.rows, self.rows.values.flags
        unchanged = scale == 1 and rows.factors is None and not (unit or rows.sparse)
        if unchanged and rows.values.dtype == np.float64 and flags.c_contiguous and flags.aligned:
            return rows.values
        return self.copy(scale, unit)

    def copy(self, scale: float = 1.0, unit: bool = False) -> np.ndarray:
        rows = self.rows
        advice = "use fewer columns, or sparse rows under the Euclidean, Manhattan or cosine metric"
        require_memory(8 * rows.n * rows.d, f"a dense copy of {rows.name} for {self.metric}", advice)
        return rows.dense(None, scale, unit, self.pool)

    def rescaled(self, factors: np.ndarray) -> Table:
        """Each column times its factor, about an origin, so that an offset costs no digits."""
        rows = self.holding(self.dense()).rows if self.rows.sparse else self.rows
        rows = rows.rescaled(column_origin(rows, self.pool), factors)
        return Table.checked(self.metric, rows, self.incomplete, self.pool)

    def norm_space(self, norm: int, shape: Shape, degree: int) -> Space:
        """Distances by a norm. Degree 0 takes the rows at unit length."""
        rows, unit = self.rows, degree == 0
        scale = 1.0 if unit else safe_scale(self.magnitude)
        rows.refuse_lost_values(scale, self.magnitude, squared=norm == SQUARES)
        space = (rows.index, scale, degree)
        values = rows.n * rows.d
        thin = rows.values.size < DENSE_SHARE * values and rows.n * values > CHEAP_PAIR_VALUES
        if rows.indices is not None and thin and norm != LARGEST:
            columns, d = rows.indices, rows.d
            if d > max(len(columns), 2**16):  # the kernel's index need not hold columns that no row uses
                columns, d = np.unique(columns, return_inverse=True)[1].astype(np.int32), len(columns) + 1
            sparse = SparseSource(rows.reader(scale, unit), columns, d, norm, shape)
            return Space(self.metric, sparse, *space)
        points = self.dense(scale, unit)
        return Space(self.metric, NormSource(points, norm, shape), *space, points, norm, shape)

    def formula_space(
        self,
        weights: np.ndarray | None = None,
        degree: int = 0,
        power: float = 0,
        fault: str = OVERFLOWS,
    ) -> Space:
        """Distances by this metric's formula in formulas.pyx. `fault` says why a pair may have none."""
        # Ratios square nothing, and a stronger scale would erase the small columns.
        scale = safe_scale(self.magnitude) if degree else 1.0 if self.magnitude < 2.0**960 else 2.0**-64
        if degree:
            self.rows.refuse_lost_values(scale, self.magnitude, squared=self.metric.endswith("euclidean"))
        formula = f"shared {self.metric}" if self.incomplete else self.metric
        refusal = partial(no_distance, self.rows, self.metric, fault)
        source = FormulaSource(self.dense(scale), formula, refusal, weights, power)
        return Space(self.metric, source, self.rows.index, scale, degree)

    def transformed(
        self, transform: Transform, shares: np.ndarray | None = None, unit: bool = False
    ) -> np.ndarray:
        """A copy of the rows under this transform. `shares` are those of the columns in a row's mean."""
        values = self.copy()
        faults = self.pool.over(
            RowTransform(transform, values, shares, unit), len(values), 20 + 2 * self.rows.d
        )
        if faults.any():
            row = int(faults[faults > 0][0]) - 1
            fault = "has a negative value" if self.rows.dense([row]).any() else "is all zeros"
            raise self.bad_row(row, "is constant" if transform == Transform.CENTERED else fault)
        return values

    def bad_row(
        self, row: int | np.integer, fault: str, advice: str = "drop such rows or choose another metric"
    ) -> ValueError:
        place = f"{self.rows.label(row)} of {self.rows.name}"
        return ValueError(f"{place} {fault}, so it has no {self.metric} distance; {advice}")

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
        weights = self.parameter("w", w)
        if weights.min() < 0 or not weights.any():
            raise ValueError("w must not be negative, nor all zero")
        if weights.all():
            return self, weights
        kept = np.flatnonzero(weights)
        table = self.holding(self.dense().take(kept, axis=1))
        table.rows.columns = tuple((self.rows.columns or range(self.rows.d))[j] for j in kept.tolist())
        return table, weights[kept]
