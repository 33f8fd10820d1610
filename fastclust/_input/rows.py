"""Rows of numbers, left where the user holds them, and the checks of their values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.threads import SERIAL, ThreadPool
from .._kernels.rows.row_reader import Gather, RowReader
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
    origin: np.ndarray | None = None  # see `rescaled`
    factors: np.ndarray | None = None
    fill_missing: bool = False
    taken_from: tuple[Rows, np.ndarray] | None = None  # other rows, and these among them, for messages

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # Dask delivers arrays at any address, and only `values` may be unaligned.
        for name, value in state[1].items():
            setattr(self, name, copy(value) if name in ("starts", "indices", "origin", "factors") else value)

    @property
    def sparse(self) -> bool:
        return self.starts is not None

    @property
    def row_size(self) -> float:
        """Stored values in an average row."""
        return self.values.size / self.n

    def rescaled(self, origin: np.ndarray | None, factors: np.ndarray, fill_missing: bool = False) -> Rows:
        """The same `values`, read as `(x - origin) * factors`, and with 0 for NaN if `fill_missing`.

        Sparse rows take no origin, so that they stay sparse.
        """
        origin = None if self.sparse else origin
        return replace(self, origin=origin, factors=factors, fill_missing=fill_missing)

    def reader(self, scale: float = 1.0, unit: bool = False) -> RowReader:
        """What kernels read from: the rows times `scale`, or the rows at unit length."""
        rescaling = self.origin, self.factors, self.fill_missing
        return RowReader(self.values, self.d, self.starts, self.indices, scale, unit, *rescaling)

    def dense(
        self, chosen: Any = None, scale: float = 1.0, unit: bool = False, pool: ThreadPool = SERIAL
    ) -> np.ndarray:
        """A C-ordered float64 copy of the chosen rows, or of all."""
        chosen = None if chosen is None else np.ascontiguousarray(chosen, np.int64)
        out = np.empty((self.n if chosen is None else len(chosen), self.d))
        pool.over(Gather(self.reader(scale, unit), chosen, out), len(out), 5 + self.d)
        return out

    def holding(self, values: np.ndarray, kept: list[int] | None = None) -> Rows:
        """The same rows with other, dense values, which may stand for only the `kept` columns."""
        (n, d), names = values.shape, self.columns or range(self.d)
        columns = tuple(names[j] for j in kept) if kept else self.columns if d == self.d else None
        return Rows(values, n, d, name=self.name, columns=columns, index=self.index, first_row=self.first_row)

    def as_sparse(self) -> Rows:
        if self.sparse:
            return self
        rows, columns = np.nonzero(self.values)
        starts = rows.searchsorted(np.arange(self.n + 1)).astype(np.int64)
        return replace(
            self, values=self.values[rows, columns], starts=starts, indices=columns.astype(np.int32)
        )

    @staticmethod
    def joined(blocks: Sequence[Rows]) -> Rows:
        """The rows of all blocks, read as those of the first are. They are sparse if any block is."""
        parts: Any = [rows.as_sparse() for rows in blocks] if any(rows.sparse for rows in blocks) else blocks
        values, n = np.concatenate([rows.values for rows in parts]), sum(rows.n for rows in parts)
        whole = replace(parts[0], values=values, n=n, index=None, first_row=0)
        if whole.sparse:
            whole.starts = np.concatenate([[0], *(np.diff(rows.starts) for rows in parts)]).cumsum()
            whole.indices = np.concatenate([rows.indices for rows in parts])
        return whole

    def take(self, chosen: np.ndarray) -> Rows:
        """A copy of the chosen rows, in the dtype and sparsity that they have."""
        picked = replace(self, n=len(chosen), index=None, mapped=False)
        if self.starts is None or self.indices is None:
            # `take` is several times as quick on short rows, but would copy all of any other array.
            packed = self.values.flags.c_contiguous and self.values.flags.aligned
            values = self.values.take(chosen, axis=0) if packed else self.values[chosen]
            return replace(picked, values=np.ascontiguousarray(values))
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
        origin, factors = (None if part is None else part[columns] for part in (self.origin, self.factors))
        narrow = replace(self, d=len(columns), columns=None, mapped=False, origin=origin, factors=factors)
        if self.indices is None:
            return replace(narrow, values=self.values.take(columns, axis=1))
        numbers = np.empty(self.d, np.int32)
        numbers[columns] = np.arange(len(columns), dtype=np.int32)
        return replace(narrow, indices=numbers[self.indices])

    def check_values(self, pool: ThreadPool = SERIAL, allow_missing: bool = True) -> tuple[float, bool]:
        """The largest absolute value, and whether some are NaN. A refusal names the row and column."""
        rows = self
        if self.values.flags.fnc and self.factors is None:  # read Fortran arrays in the order of memory
            rows = replace(self, values=self.values.reshape(-1, 1, order="F"), n=self.values.size, d=1)
        pool.expect(0.5 * self.values.size)  # whatever the call, it reads them again
        largest, _, missing = pool.over(rows.reader().magnitudes(), rows.n, 0.3 * rows.row_size).max(axis=0)
        if largest == math.inf or (missing and not allow_missing):
            raise self._not_finite(pool, allow_missing)
        return float(largest), bool(missing)

    def refuse_zero_rows(self, pool: ThreadPool = SERIAL) -> None:
        *_, row = self._first_faults(pool)
        if row < self.n:
            raise ValueError(
                f"{self.label(row)} of {self.name} is all zeros, so it has no cosine distance; "
                "drop such rows or choose another metric"
            )

    def refuse_lost_values(self, scale: float, magnitude: float, squared: bool) -> None:
        """Refuse values that would vanish, or whose squares would, in the `scale` of a huge `magnitude`."""
        if scale >= 1:
            return
        floor = smallest_kept(scale, squared)
        table = self
        if self.indices is not None:  # the stored values, as one column
            factors = 1 if self.factors is None else self.factors[self.indices]
            table = Rows((self.values * factors)[:, None], len(self.values), 1)
        step = 2**20 // table.d + 1
        for start in range(0, table.n, step):
            values = table.dense(np.arange(start, min(start + step, table.n)))
            for row, column in np.argwhere((values != 0) & (np.abs(values) < floor))[:1].tolist():
                value, row = values[row, column], start + row
                if self.starts is not None and self.indices is not None:
                    row, column = self.starts.searchsorted(row, "right") - 1, self.indices[row]
                raise ValueError(
                    f"{self.name} has {value:.3g} in {self.label(row)}, {self.column_label(column)}, "
                    f"and float64 cannot {'square' if squared else 'keep'} that beside values as large as "
                    f"{magnitude:.3g}; drop any that stand for no data"
                )

    def label(self, row: int | np.integer) -> str:
        """How a message calls this row."""
        if self.taken_from is not None:
            return self.taken_from[0].label(self.taken_from[1][row])
        return row_label(self.index, self.first_row + row)

    def column_label(self, column: int | np.integer) -> str:
        return f"column {column if self.columns is None else repr(self.columns[column])}"

    def _first_faults(self, pool: ThreadPool) -> list[int]:
        """The first row with NaN, that with inf, and that with only zeros. n stands for none."""
        found = pool.over(self.reader().first_faults(), self.n, 5 + 0.4 * self.row_size)
        return [int(row) for row in found.min(axis=0)]

    def _not_finite(self, pool: ThreadPool, allow_missing: bool) -> ValueError:
        missing, infinite, _ = self._first_faults(pool)
        row = infinite if allow_missing else min(missing, infinite)
        values = self.dense([row])[0]
        column = int(np.argmax(np.isinf(values) if allow_missing else ~np.isfinite(values)))
        fault, remedy = f"an infinite value ({values[column]})", "drop or replace such values"
        if math.isnan(values[column]):
            fault, remedy = "a missing value (NaN)", "drop or fill such values"
            if self.name in ("X", "new", "queries"):
                remedy += ", or pass missing='pairwise' where the call takes it"
        place = f"{self.label(row)}, {self.column_label(column)}"
        return ValueError(f"{self.name} has {fault} in {place}; {remedy}")
