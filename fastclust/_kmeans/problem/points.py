"""Weighted rows in this process, with what the runs on them share."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from threading import RLock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from .units import Units

Held = TypeVar("Held")

# What searches may keep beside the labels: a share of X, and bytes a row. X counts as float32 at the least.
KEPT_SHARE = 0.55
KEPT_ROW_BYTES = 48
# For a mapped file: bytes in all, and bytes a row.
MAPPED_BYTES = 200e6
MAPPED_ROW_BYTES = 8
# The origin is near 0 if its squared length is within this many times a row's squared offset from it.
NEAR_ZERO = 4


class Frame(NamedTuple):
    """An origin and a scale in which a usual row has a size near 1, whatever a few far ones have."""

    origin: np.ndarray
    scale: float
    near_zero: bool


class Slot:
    """Room for one large structure, which runs on several threads may share."""

    def __init__(self) -> None:
        self._held: object = None
        self._lock = RLock()

    def get(self, kind: type[Held], make: Callable[[], Held]) -> Held:
        """What it holds, if that is of this kind. Otherwise that is dropped, and `make()` takes its place."""
        with self._lock:
            if not isinstance(self._held, kind):
                self._held = None
                self._held = make()
            return self._held

    def put(self, held: object) -> None:
        with self._lock:
            self._held = held

    def take(self) -> object:
        with self._lock:
            held, self._held = self._held, None
            return held


class Points:
    def __init__(self, rows: Rows, units: Units, weights: np.ndarray | None = None) -> None:
        """`weights` are already in the units."""
        self.rows, self.units, self.weights = rows, units, weights
        self.n, self.d, self.objective = rows.n, rows.d, units.objective
        self.reader = rows.reader(units.scale, units.objective.unit)
        # Roughly how long it takes to read a row and find one gap. Dtype and layout do not count.
        self.distance_ns = 4 + rows.row_size * (2 if rows.sparse else 0.25)
        # What all runs on these rows share: their kd-tree, and the one low-precision copy that has room.
        self.tree, self.packing = Slot(), Slot()

    @property
    def spare_row_bytes(self) -> float:
        """The memory that a search may keep for each row."""
        spare = KEPT_SHARE * self.rows.row_size * max(self.rows.values.itemsize, 4) + KEPT_ROW_BYTES
        return min(spare, MAPPED_BYTES / self.n + MAPPED_ROW_BYTES) if self.rows.mapped else spare

    def centers_at(self, values: np.ndarray, fixed: bool = False) -> Centers:
        """Centres that are `fixed` need no copy of the values."""
        return Centers(values if fixed else values.copy(), self.objective.manhattan, self.rows.sparse)

    def pick(self, chosen: Any) -> np.ndarray:
        """These rows, dense and in the units."""
        return self.rows.dense(chosen, self.units.scale, self.objective.unit)

    def subset(self, chosen: np.ndarray, weights: np.ndarray | None) -> Points:
        return Points(self.rows.take(chosen), self.units, weights)

    @cached_property
    def frame(self) -> Frame:
        origin, size, near_zero = np.zeros(self.d), 0.0, True
        if not self.rows.sparse:
            count = 3 if self.n < 400 else 9 if self.n < 2000 else 27
            sample = self.pick([self.n * i // count for i in range(count)])
            origin = _rough_median(sample)
            offsets = sample - origin
            size = sorted(np.abs(offsets).max(axis=1).tolist())[count // 2]
            spread = sorted(np.einsum("ij,ij->i", offsets, offsets).tolist())[count // 2]
            near_zero = np.einsum("j,j", origin, origin) <= NEAR_ZERO * spread
        return Frame(origin, inverse_power_of_two(size or self.units.magnitude / 2**30), near_zero)


def _rough_median(rows: np.ndarray) -> np.ndarray:
    """Medians of three rows, then of three of those, and so on. On wide rows a sort takes far longer."""
    while len(rows) > 1:
        a, b, c = rows.reshape(3, len(rows) // 3, -1)
        rows = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return rows[0]


def inverse_power_of_two(size: float) -> float:
    """About `1 / size`, but safe to square."""
    return math.ldexp(1.0, min(max(-math.frexp(size)[1], -480), 480))
