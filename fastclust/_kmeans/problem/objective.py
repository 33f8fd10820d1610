"""The four costs that k-means can minimise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..._core.checks import check_choice
from ..._core.threads import SERIAL, ThreadPool
from ..._kernels.kmeans.update.center_steps import Extrapolate


@dataclass(frozen=True)
class Objective:
    """Kernels find a row's rdist from a centre: the sum of their squared, or absolute, differences."""

    name: str
    center_kind: Literal["mean", "geometric median", "median"]  # the point that minimises a cluster's cost
    unit: bool = False  # rows and centres have length 1, and a row costs half its rdist

    @property
    def manhattan(self) -> bool:
        return self.center_kind == "median"

    @property
    def root(self) -> bool:
        """Whether a row costs the root of its rdist."""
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
    if name == "euclidean" and d == 1:  # the same cost, and selection finds its minimum exactly
        return Objective(name, "median")
    return OBJECTIVES[name]


def on_sphere(centers: np.ndarray, objective: Objective, pool: ThreadPool = SERIAL) -> np.ndarray:
    """The centres at unit length, if the objective wants that."""
    centers = np.ascontiguousarray(centers)
    return extrapolate(centers, centers, 1, objective, pool)


def extrapolate(
    centers: np.ndarray,
    targets: np.ndarray,
    stretch: float | np.ndarray,
    objective: Objective,
    pool: ThreadPool,
) -> np.ndarray:
    """The points `stretch` times as far from the centres as the targets, and `on_sphere`."""
    stretch, stretches = (0, stretch) if isinstance(stretch, np.ndarray) else (stretch, None)
    if stretch == 1 and not objective.unit:
        return targets
    points, (k, d) = np.empty(centers.shape), centers.shape
    pool.over(Extrapolate(centers, targets, stretch, stretches, objective.unit, points), k, 2 * d)
    return points
