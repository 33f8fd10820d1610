"""Rows of numbers, left where the user holds them, and the checks of their values."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.threads import SERIAL, ThreadPool
from .._kernels.rows.row_reader import RowReader
from .names import row_label

# Squares of values between these sizes, and sums of 2^100 of them, neither overflow nor lose digits.
SMALLEST_SAFE_EXPONENT = -300
LARGEST_SAFE_EXPONENT = 450
# Below this, the squares of differences between values lose digits.
LOST_EXPONENT = -480


def safe_scale(magnitude: float) -> float:
    """A power of two that makes values up to `magnitude` safe to square: 1 for all ordinary data."""
    exponent = math.frexp(magnitude)[1]
    if SMALLEST_SAFE_EXPONENT <= exponent <= LARGEST_SAFE_EXPONENT:
        return 1.0
    return math.ldexp(1.0, min(LARGEST_SAFE_EXPONENT - exponent, 1000))


def smallest_kept(scale: float, squared: bool) -> float:
    """Smaller values, or their squares, would lose digits in this `scale`."""
    return math.ldexp(1 / scale, LOST_EXPONENT if squared else 2 * LOST_EXPONENT)


@dataclass(eq=False, slots=True)
class Rows:
    """A table with at least one row and one column. `forms.as_rows` makes one from the user's input."""

    values: np.ndarray  # (n, d) of any real dtype and layout, or the stored values of sparse rows
    n: int
    d: int
    starts: np.ndarray | None = None  # sparse rows are canonical CSR: its indptr as int64,
    indices: np.ndarray | None = None  # and its indices as int32
    name: str = "X"
    columns: tuple[Any, ...] | None = None  # a frame's column names
    index: Any = None  # a pandas index
    mapped: bool = False  # whether the values lie in a file, and so are best read in order
    first_row: int = 0  # where this block starts in a larger array, for messages

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # Dask delivers arrays at any address, and only `values` may be unaligned.
        for name, value in state[1].items():
            setattr(self, name, copy(value) if name in ("starts", "indices") else value)

    @property
    def sparse(self) -> bool:
        return self.starts is not None

    @property
    def row_size(self) -> float:
        """Stored values in an average row."""
        return self.values.size / self.n

    def reader(self, scale: float = 1.0, unit: bool = False) -> RowReader:
        """What kernels read from: the rows times `scale`, or the rows at unit length."""
        return RowReader(self.values, self.d, self.starts, self.indices, scale, unit)

    def dense(self, chosen: Any = None, scale: float = 1.0, unit: bool = False) -> np.ndarray:
        """A C-ordered float64 copy of the chosen rows, or of all."""
        chosen = np.arange(self.n) if chosen is None else chosen
        out = np.empty((len(chosen), self.d))
        self.reader(scale, unit).gather(np.ascontiguousarray(chosen, np.int64), out)
        return out

    def take(self, chosen: np.ndarray) -> Rows:
        """A copy of the chosen rows, in the dtype and sparsity that they have."""
        picked = replace(self, n=len(chosen), index=None, mapped=False)
        if self.starts is None or self.indices is None:
            return replace(picked, values=np.ascontiguousarray(self.values[chosen]))
        sizes = self.starts[chosen + 1] - self.starts[chosen]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        places = np.repeat(self.starts[chosen] - starts[:-1], sizes) + np.arange(starts[-1])
        return replace(picked, values=self.values[places], starts=starts, indices=self.indices[places])

    def used_columns(self, most: float = math.inf) -> np.ndarray:
        """Whether each column may hold other values than 0. The search may end once it has over `most`."""
        if self.indices is None:
            return np.logical_or.reduce(self.values != 0)
        used, step = np.zeros(self.d, bool), max(self.d, 2**16)
        for start in range(0, len(self.indices), step):
            used[self.indices[start : start + step]] = True
            if np.count_nonzero(used) > most:
                break
        return used

    def narrowed(self, used: np.ndarray) -> Rows:
        """The rows without some of the columns that they do not use."""
        columns = np.flatnonzero(used)
        narrow = replace(self, d=len(columns), columns=None, mapped=False)
        if self.indices is None:
            return replace(narrow, values=self.values.take(columns, axis=1))
        numbers = np.empty(self.d, np.int32)
        numbers[columns] = np.arange(len(columns), dtype=np.int32)
        return replace(narrow, indices=numbers[self.indices])

    def magnitude(self, pool: ThreadPool = SERIAL) -> float:
        """The largest absolute value. NaN and inf are refused, with their row and column."""
        values, n, d = self.values, self.n, self.d
        if values.flags.fnc:  # read Fortran arrays in the order of memory
            values, n, d = values.reshape(-1, 1, order="F"), values.size, 1
        reader = RowReader(values, d, self.starts, self.indices, 1.0, False)
        pool.expect(0.5 * values.size)  # whatever the call, it reads them again
        largest = max(pool.over(reader.magnitude, n, 0.3 * values.size / n))
        if largest == math.inf:
            raise self._not_finite()
        return largest

    def refuse_zero_rows(self, pool: ThreadPool = SERIAL) -> None:
        for row in pool.over(self.reader().first_zero_row, self.n, 5 + 0.4 * self.row_size):
            if row >= 0:
                raise ValueError(
                    f"{self.label(row)} of {self.name} is all zeros, so it has no cosine distance; "
                    "drop such rows or choose another metric"
                )

    def refuse_lost_values(self, scale: float, magnitude: float, squared: bool) -> None:
        """Refuse values that would vanish, or whose squares would, in the `scale` of a huge `magnitude`."""
        if scale >= 1:
            return
        floor = smallest_kept(scale, squared)
        table = self.values[:, None] if self.sparse else self.values
        step = 2**20 // table.shape[1] + 1
        for start in range(0, len(table), step):
            values = table[start : start + step].astype(np.float64)
            for row, column in np.argwhere((values != 0) & (np.abs(values) < floor))[:1].tolist():
                value, row = values[row, column], start + row
                if self.starts is not None and self.indices is not None:
                    row, column = self.starts.searchsorted(row, "right") - 1, self.indices[row]
                raise ValueError(
                    f"{self.name} has {value:.3g} in {self._place(row, column)}, "
                    f"and float64 cannot {'square' if squared else 'keep'} that beside values as large as "
                    f"{magnitude:.3g}; drop any that stand for no data"
                )

    def label(self, row: int | np.integer) -> str:
        """How a message calls this row."""
        return row_label(self.index, self.first_row + row)

    def column_label(self, column: int | np.integer) -> str:
        return f"column {column if self.columns is None else repr(self.columns[column])}"

    def _place(self, row: int, column: int) -> str:
        return f"{self.label(row)}, {self.column_label(column)}"

    def _not_finite(self) -> ValueError:
        reader = self.reader()
        start, stop = 0, self.n
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (start, middle) if reader.magnitude(start, middle) == math.inf else (middle, stop)
        row = self.dense([start])[0]
        column = int(np.argmin(np.isfinite(row)))
        fault = "a missing value (NaN)" if math.isnan(row[column]) else f"an infinite value ({row[column]})"
        remedy = "drop or fill such values"
        if math.isnan(row[column]) and self.name == "X":
            remedy += ", or pass missing='pairwise' where the call takes it"
        return ValueError(f"{self.name} has {fault} in {self._place(start, column)}; {remedy}")
