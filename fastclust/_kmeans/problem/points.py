"""Weighted rows in this process, with what the runs on them share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from ..._core.resources import ALWAYS_FITS, memory_left
from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from ..._neighbors.filters import Frame, find_frame, inverse_power_of_two
from ..._neighbors.principal import PrincipalAxes
from .memory import ROW_BYTES
from .objective import OBJECTIVES
from .units import Units

Held = TypeVar("Held")

# What searches may keep beside the labels: a share of X, and bytes a row. X counts as float32 at the least.
KEPT_SHARE = 0.55
KEPT_ROW_BYTES = 48
# For a mapped file: bytes in all, and bytes a row.
MAPPED_BYTES = 200e6
MAPPED_ROW_BYTES = 8


class Slot:
    """Room for one large structure, which runs on several threads may share."""

    def __init__(self) -> None:
        self._held: object = None
        self._lock = RLock()

    def get(
        self, kind: type[Held], make: Callable[[], Held], fits: Callable[[Held], bool] = lambda _: True
    ) -> Held:
        """What it holds, if that is of this kind and fits. Otherwise `make()` takes its place."""
        with self._lock:
            if not (isinstance(self._held, kind) and fits(self._held)):
                self._held = None  # freed before the next is made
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
        # `reader` gives a stand-in for a missing value. Labels, costs and means need `exact_reader`'s NaN.
        self.incomplete = rows.fill_missing
        self.exact_reader = (
            replace(rows, fill_missing=False).reader(units.scale) if self.incomplete else self.reader
        )
        # Roughly how long it takes to read a row and find one distance. Dtype and layout do not count.
        self.distance_ns = 4 + rows.row_size * (2 if rows.sparse else 0.25)
        # What all runs on these rows share: their kd-tree, and the one low-precision copy that has room.
        self.tree, self.packing = Slot(), Slot()

    @cached_property
    def spare_row_bytes(self) -> float:
        """The memory that a search may keep for each row."""
        spare = KEPT_SHARE * self.rows.row_size * max(self.rows.values.itemsize, 4) + KEPT_ROW_BYTES
        if (
            spare * self.n > ALWAYS_FITS
        ):  # half of what is left, since a packing is made before the last is freed
            spare = min(spare, max(memory_left() / self.n - ROW_BYTES, 0) / 2 + MAPPED_ROW_BYTES)
        return min(spare, MAPPED_BYTES / self.n + MAPPED_ROW_BYTES) if self.rows.mapped else spare

    def centers_at(self, values: np.ndarray, fixed: bool = False) -> Centers:
        """Centres that are `fixed` need no copy of the values."""
        values = values if fixed else Rows(values, *values.shape).dense()  # a copy that Ctrl-C can stop
        return Centers(values, self.objective.manhattan, self.rows.sparse)

    def pick(self, chosen: Any) -> np.ndarray:
        """These rows, dense and in the units."""
        return self.rows.dense(chosen, self.units.scale, self.objective.unit)

    def subset(self, chosen: np.ndarray, weights: np.ndarray | None) -> Points:
        return Points(self.rows.take(chosen), self.units, weights)

    def others(self, values: np.ndarray, weights: np.ndarray | None = None) -> Points:
        """Other rows, which are already in these units, under squared distances."""
        units = Units(OBJECTIVES["sqeuclidean"], 1.0, 1.0, self.units.magnitude)
        return Points(Rows(values, *values.shape), units, weights)

    @cached_property
    def frame(self) -> Frame:
        if self.rows.sparse:
            return Frame(np.zeros(self.d), inverse_power_of_two(self.units.magnitude / 2**30))
        return find_frame(self.pick, self.n, self.units.magnitude)

    @cached_property
    def axes(self) -> PrincipalAxes:
        return PrincipalAxes(self.pick, self.n, self.frame)
