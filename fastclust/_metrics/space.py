"""Checked items, with the source of their distances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.rows import Rows
from .._kernels.distances.source import NORMS, NormSource, Shape, Source, apply_shape
from .._kernels.rows.row_reader import Gather, RowReader

SQUARES, ABSOLUTES, LARGEST = NORMS


@dataclass(eq=False)
class Items:
    """The rows of X, and then any queries, as they are compared: times `scale`, or at `unit` length."""

    parts: Sequence[Rows]
    pool: ThreadPool
    scale: float = 1.0
    unit: bool = False

    @property
    def readers(self) -> tuple[RowReader, ...]:
        return tuple(rows.reader(self.scale, self.unit) for rows in self.parts)

    def dense(self) -> np.ndarray:
        """C-ordered float64 values, which may be the user's own and so must not be written."""
        rows, flags = self.parts[0], self.parts[0].values.flags
        changed = self.scale != 1 or self.unit or rows.factors is not None or rows.sparse
        ready = rows.values.dtype == np.float64 and flags.c_contiguous and flags.aligned
        return rows.values if ready and not changed and len(self.parts) == 1 else self.copy()

    def copy(self) -> np.ndarray:
        n, d = sum(rows.n for rows in self.parts), self.parts[0].d
        advice = "use fewer columns, or sparse rows under the Euclidean, Manhattan or cosine metric"
        require_memory(8 * n * d, f"a dense copy of {self.parts[0].name}", advice)
        values = np.empty((n, d))
        for rows, reader in zip(self.split(values), self.readers, strict=True):
            self.pool.over(Gather(reader, None, rows.values), rows.n, 5 + d)
        return values

    def split(self, values: np.ndarray, kept: list[int] | None = None) -> list[Rows]:
        """The parts, as `Rows.holding` these values of all items."""
        blocks = np.split(values, [self.parts[0].n])
        return [rows.holding(block, kept) for rows, block in zip(self.parts, blocks, strict=False)]

    def label(self, item: int | np.integer) -> str:
        """How a message calls this item."""
        rows = self.parts[0]
        rows, row = (rows, item) if item < rows.n else (self.parts[1], item - rows.n)
        return f"{rows.label(row)} of {rows.name}"

    def pair_label(self, i: int, j: int) -> str:
        rows = self.parts[0]
        if max(i, j) >= rows.n:
            return f"{self.label(i)} and {self.label(j)}"
        return f"rows {rows.label(i).removeprefix('row ')} and {self.label(j).removeprefix('row ')}"


@dataclass(eq=False, kw_only=True)
class Space(Items):
    """`n` items under one metric. Given distances have no `parts`.

    Data of extreme size is multiplied by `scale`, a power of two, so `source` gives the true distances times
    `scale ** degree`. Where `norm` is set, they are a rising function, `shape`, of that norm of dense rows.
    """

    metric: str
    source: Source
    index: Any = None  # the pandas index of X
    degree: int = 0
    source_of: Callable[[Items], Source] | None = None  # the same metric on other items
    norm: int | None = None
    shape: Shape = Shape.SUM
    given: np.ndarray | None = None  # the user's distances, unscaled: condensed or square, in C order
    learnt: dict[str, Any] = field(default_factory=dict)  # what the metric took from X, for `prototypes`
    prototypes: Any = None  # a function from row numbers to their `Prototypes`

    @property
    def n(self) -> int:
        return self.source.n

    @property
    def d(self) -> int:
        return self.parts[0].d

    @property
    def pair_ns(self) -> float:
        return self.source.pair_ns

    @property
    def has_points(self) -> bool:
        return self.norm is not None

    @property
    def linear(self) -> bool:
        """Whether distances are proportional to squared distances of the rows, so means give averages."""
        return self.norm == SQUARES and self.shape in (Shape.SUM, Shape.HALF)

    @property
    def equal_rows_coincide(self) -> bool:
        """Whether items that `readers` give equal values are at distance 0."""
        return self.metric not in ("callable", "precomputed", "russellrao")

    def for_all_pairs(self) -> Source:
        """The source, on float64 rows: for work that reads each row so often that a copy is a small cost."""
        return self.source if self.norm is None else NormSource(self.dense(), self.norm, self.shape)

    def take(self, chosen: np.ndarray) -> Space:
        """Some of the rows of X, copied in the dtype that they have. Messages still name them as X does."""
        assert self.source_of is not None, "given distances have no rows"
        rows = self.parts[0]
        parts = [replace(rows.take(chosen), taken_from=(rows, chosen))]
        source = self.source_of(Items(parts, self.pool, self.scale, self.unit))
        return replace(self, parts=parts, source=source, index=None, prototypes=None)

    def block(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The true distances of `rows` to `others`."""
        rows, others = np.ascontiguousarray(rows, np.int64), np.ascontiguousarray(others, np.int64)
        return self.restore(self.source.block(rows, others))

    def finish(self, sums: np.ndarray) -> np.ndarray:
        """The true distances that belong to these sums of the norm."""
        distances = np.array(sums, np.float64, order="C")
        apply_shape(self.shape, distances.reshape(-1))
        return self.restore(distances)

    def restore(self, distances: np.ndarray) -> np.ndarray:
        """Turn distances from `source` into true ones, in place."""
        if self.scale == 1 or self.degree == 0:
            return distances
        with np.errstate(over="ignore", under="ignore"):
            for _ in range(self.degree):
                distances /= self.scale
        if distances.max(initial=0) == np.inf:
            raise ValueError(f"{self.metric} distances of X are beyond the range of float64; scale X down")
        return distances
