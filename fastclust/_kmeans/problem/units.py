"""The units that a call works in, where no square overflows or vanishes, and the way back to the user's."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..._input.columns import inverse
from ..._input.rows import Rows, safe_scale
from .objective import Objective, on_sphere

Costs = TypeVar("Costs", float, np.ndarray)

# Weights up to this power of two, or its inverse, are used as they are.
USUAL_WEIGHT_EXPONENT = 30


class Scaling(NamedTuple):
    """Columns are read as `(x - origin) / deviations`. A constant one is read as 0."""

    origin: np.ndarray
    deviations: np.ndarray

    def applied(self, rows: Rows) -> Rows:
        return rows.rescaled(self.origin, inverse(self.deviations))

    def undo(self, centers: np.ndarray) -> None:
        # Dividing by the factor gives a row's own value back more often than multiplying by the deviation.
        centers /= np.where(self.deviations > 0, inverse(self.deviations), np.inf)
        centers += self.origin


def dense_rows(rows: Rows) -> Rows:
    return Rows(rows.dense(), rows.n, rows.d, name=rows.name) if rows.sparse else rows


@dataclass(slots=True)
class Units:
    objective: Objective
    scale: float  # multiplies rows and centres; like `weight_scale` a power of two, so no digit changes
    weight_scale: float
    magnitude: float  # no scaled row or given centre holds a larger value
    used: np.ndarray | None = None  # for each of the user's columns, whether the call works with it
    scaling: Scaling | None = None  # applied before `scale`
    missing: str = "raise"  # as the call gave it
    # Where values are missing: what seeding, and all else that needs whole rows, reads in each column's gaps.
    # With a scaling that is its origin instead.
    stand_ins: np.ndarray | None = None

    @classmethod
    def covering(cls, objective: Objective, magnitude: float, heaviest: float = 1.0) -> Units:
        exponent = math.frexp(heaviest)[1]
        weight_scale = (
            1.0 if abs(exponent) <= USUAL_WEIGHT_EXPONENT else math.ldexp(1.0, min(-exponent, 1000))
        )
        if objective.unit:
            return cls(objective, 1.0, weight_scale, 1.0)
        scale = safe_scale(magnitude)
        return cls(objective, scale, weight_scale, magnitude * scale)

    def rows_in(self, rows: Rows) -> Rows:
        """A view of the user's rows, which lacks only the factor `scale`."""
        if self.scaling is not None:
            return replace(self.scaling.applied(rows), fill_missing=self.stand_ins is not None)
        rows.refuse_lost_values(self.scale, self.magnitude / self.scale, not self.objective.manhattan)
        return rows if self.stand_ins is None else replace(rows, origin=self.stand_ins, fill_missing=True)

    def weights_in(self, weights: np.ndarray | None) -> np.ndarray | None:
        return weights if weights is None or self.weight_scale == 1 else weights * self.weight_scale

    def centers_in(self, centers: Rows) -> np.ndarray:
        centers = self.rows_in(centers if self.scaling is None else dense_rows(centers))
        centers = centers if self.used is None else centers.narrowed(self.used)
        return on_sphere(centers.dense(scale=self.scale), self.objective)

    def centers_out(self, centers: np.ndarray) -> np.ndarray:
        if self.used is None:
            whole = Rows(centers, *centers.shape).dense(scale=1 / self.scale)
        else:
            whole, columns = np.zeros((len(centers), len(self.used))), np.flatnonzero(self.used)
            for center, values in zip(whole, centers, strict=True):  # several times quicker than all at once
                center[columns] = values / self.scale
        if self.scaling is not None:
            self.scaling.undo(whole)
        return whole

    def round_trip(self, centers: np.ndarray) -> np.ndarray:
        """These centres as `predict` would see them. Only a scaling rounds them, and seldom a second time."""
        if self.scaling is None:
            return centers
        whole = self.centers_out(centers)
        return self.centers_in(Rows(whole, *whole.shape))

    def distances_out(self, rdists: np.ndarray) -> np.ndarray:
        """Turn rdists into distances under the metric, in place."""
        if self.objective.root:
            np.sqrt(rdists, out=rdists)
        return self._unscaled(rdists, 1.0, "a distance")

    def costs_out(self, costs: Costs) -> Costs:
        unscaled = self._unscaled(np.array(costs, np.float64), self.weight_scale, "the cost")
        return unscaled if isinstance(costs, np.ndarray) else float(unscaled)

    def _unscaled(self, values: np.ndarray, weight_scale: float, what: str) -> np.ndarray:
        exponent = (
            self.objective.degree * math.log2(self.scale) + math.log2(weight_scale) + self.objective.unit
        )
        if exponent:
            with np.errstate(over="ignore", under="ignore"):
                np.ldexp(values, -round(exponent), out=values)
            if exponent < 0 and np.isinf(values).any():
                raise ValueError(
                    f"{what} is past the range of float64; divide X, or the weights, by a constant"
                )
        return values
