"""The four costs that k-means can minimise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from ..._core.checks import check_choice
from ..._input.rows import Rows


@dataclass(frozen=True)
class Objective:
    """Kernels find a row's gap from a centre: the sum of their squared, or absolute, differences."""

    name: str
    center_kind: Literal["mean", "geometric median", "median"]  # the point that minimises a cluster's cost
    unit: bool = False  # rows and centres have length 1, and a row costs half its gap

    @cached_property
    def manhattan(self) -> bool:
        return self.center_kind == "median"

    @cached_property
    def root(self) -> bool:
        """Whether a row costs the root of its gap."""
        return self.center_kind == "geometric median"

    @property
    def degree(self) -> int:
        """The power to which a factor on the rows multiplies the cost."""
        return 2 if self.center_kind == "mean" else 1


OBJECTIVES = {
    objective.name: objective
    for objective in (
        Objective("sqeuclidean", "mean"),
        Objective("euclidean", "geometric median"),
        Objective("manhattan", "median"),
        Objective("cosine", "mean", unit=True),
    )
}


def find_objective(metric: str, d: int) -> Objective:
    name = check_choice("metric", "manhattan" if metric == "cityblock" else metric, OBJECTIVES)
    if name == "euclidean" and d == 1:  # the same cost, and selection finds its middle exactly
        return Objective(name, "median")
    return OBJECTIVES[name]


def on_sphere(centers: np.ndarray, objective: Objective) -> np.ndarray:
    """The centres at unit length, if the objective wants that."""
    if not objective.unit:
        return centers
    # Those that have it keep their bits: a mean of equal rows must cost 0, and `predict` must repeat a fit.
    with np.errstate(over="ignore", under="ignore"):
        done = np.abs(np.einsum("ij,ij->i", centers, centers) - 1) < 1e-14
    if done.all():
        return centers
    directions = Rows(centers, *centers.shape).dense(unit=True)
    directions[done] = centers[done]
    return directions
