"""Checked items, with the source of their distances."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.distances.source import NORMS, NormSource, Shape, Source, apply_shape

SQUARES, ABSOLUTES, LARGEST = NORMS


@dataclass(eq=False, slots=True)
class Space:
    """`n` items under one metric.

    Data of extreme size is multiplied by `scale`, a power of two, so `source` gives the true distances times
    `scale ** degree`. Where `norm` is set, they are a rising function, `shape`, of that norm of `points`.
    """

    metric: str
    source: Source
    index: Any = None  # a pandas index
    scale: float = 1.0
    degree: int = 0
    points: np.ndarray | None = None  # C-ordered float64, perhaps the user's own array
    norm: int | None = None
    shape: Shape = Shape.SUM
    given: np.ndarray | None = None  # the user's distances, unscaled: condensed or square, in C order

    @property
    def n(self) -> int:
        return self.source.n

    @property
    def pair_ns(self) -> float:
        return self.source.pair_ns

    @property
    def linear(self) -> bool:
        """Whether distances are proportional to squared distances of `points`, so means give averages."""
        return self.norm == SQUARES and self.shape in (Shape.SUM, Shape.HALF)

    def holding(self, points: np.ndarray) -> Space:
        """Other `points` under the same norm."""
        assert self.norm is not None
        return replace(self, source=NormSource(points, self.norm, self.shape), points=points, index=None)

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
