"""Checked items, with the source of their distances."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._kernels.source import Shape, Source, apply_shape
from .._progress import Report, silent
from .._threads import LONGEST_TASK_NS, Team

SQUARES, ABSOLUTES, LARGEST = range(3)  # the Norm of tile.pxd
# Tasks for each thread between two reports of progress.
TASKS_IN_A_STEP = 16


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
        """Whether distances are proportional to squared distances of `points`, so that means give averages."""
        return self.norm == SQUARES and self.shape in (Shape.SUM, Shape.HALF)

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


def write_matrix(
    source: Source, items: np.ndarray, out: np.ndarray, team: Team, report: Report = silent
) -> None:
    """Write all distances between `items` into the flat array `out`, which is condensed or square."""
    bands = -(-len(items) // source.side)
    tiles = bands * (bands + 1) // 2
    tile_ns = len(items) ** 2 / 2 * source.pair_ns / tiles
    step = team.size * TASKS_IN_A_STEP * int(LONGEST_TASK_NS / tile_ns + 1)
    for first in range(0, tiles, step):
        count = min(step, tiles - first)
        team.over(lambda a, b, at=first: source.write_tiles(items, out, at + a, at + b), count, tile_ns)  # type: ignore[misc]
        report(first + count, tiles)
