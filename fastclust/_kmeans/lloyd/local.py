"""A partition of rows that this process holds or maps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import routes
from ..._core.resources import memory_left
from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update.cluster_passes import CostPass, Farthest
from ..assign.assigner import Assigner
from ..assign.choice import NearestCenters
from ..problem.labels import count_labels, renumber
from ..problem.points import Points
from ..update.geometric import WeiszfeldSums, weiszfeld_sums
from ..update.means import DenseMeans, SparseMeans
from ..update.medians import Ranks, bisected_medians, count_ranks, selected_medians
from ..update.passes import full_pass
from .partition import Partition, farthest_of

# A task reads at least this many rows for each of the farthest that it returns.
FARTHEST_ROWS = 64


class LocalPartition(Partition):
    """An assigner gives the labels, and all else follows from those and the centres."""

    def __init__(
        self,
        points: Points,
        centers: np.ndarray,
        pool: ThreadPool,
        once: bool = False,
        assigner: Assigner | None = None,
    ) -> None:
        """`once` says that no `reassign` is planned. By default each row goes to its nearest centre."""
        self.points, self.pool, self.objective = points, pool, points.objective
        self.size, self.k = points.n * points.d, len(centers)
        self.assigner = assigner = assigner or NearestCenters(points, pool, once)
        moved = assigner.assign(centers)
        self.labels, self.centers = assigner.labels, assigner.centers.array
        if self.objective.center_kind == "mean":
            given = points, self.labels, assigner.centers, pool
            self.running = SparseMeans(*given, once) if points.rows.sparse else DenseMeans(*given)
        self._measure(points.n)
        self.changed = moved > 0

    def reassign(self, centers: np.ndarray) -> None:
        self._measure(self.assigner.assign(centers))

    def _measure(self, moved: float) -> None:
        """Find the weight and the cost of each cluster, now that so many rows have another label."""
        self.changed, self.tied = moved > 0, self.assigner.tied
        points, centers = self.points, self.assigner.centers
        match self.objective.center_kind:
            case "mean":
                self.running.update(moved, self.assigner.touched)
                self.cluster_weights, self.costs = self.running.sums.cluster_weights, self.running.sums.costs
            case "median":
                self.cluster_weights, self.costs = full_pass(
                    CostPass, points, self.labels, self.pool, centers
                ).T
            case "geometric median":
                self.weiszfeld = weiszfeld_sums(points, self.labels, centers, centers, self.pool)
                self.cluster_weights, self.costs = self.weiszfeld.cluster_weights, self.weiszfeld.costs
        self.cost = sum(self.costs.tolist())

    def frozen(self) -> LocalPartition:
        """Itself, less the bounds and sums that only another iteration would need."""
        for name in "assigner", "running", "weiszfeld":
            vars(self).pop(name, None)
        return self

    def means(self) -> np.ndarray:
        return self.running.sums.means

    def medians(self) -> np.ndarray:
        rows = self.points.rows
        # Selection reads cluster by cluster, which is slow in a file that no cache holds.
        uncached = rows.mapped and rows.values.nbytes > memory_left() / 2
        if routes.choose("medians", counting=None if rows.sparse else uncached, selection=True) == "counting":
            return bisected_medians(self.centers, self.cluster_weights, self.ranks_about)
        return selected_medians(self.points, self.labels, self.centers, self.pool)

    def ranks_about(self, pivots: np.ndarray) -> Ranks:
        return count_ranks(self.points, self.labels, pivots, self.pool)

    def weiszfeld_about(self, centers: np.ndarray, pivots: np.ndarray) -> WeiszfeldSums:
        placed, placed_pivots = (self.points.centers_at(values, fixed=True) for values in (centers, pivots))
        return weiszfeld_sums(self.points, self.labels, placed, placed_pivots, self.pool)

    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        placed = self.points.centers_at(centers, fixed=True)
        return farthest_rows(self.points, placed, self.labels, count, self.pool)

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [task(self, *arguments)]

    def sizes(self) -> np.ndarray:
        if self.points.weights is None:
            return self.cluster_weights.astype(np.int64)
        return count_labels(self.labels, self.k, self.pool)

    def final_labels(self, order: np.ndarray | None) -> np.ndarray:
        if order is not None:
            renumber(self.labels, order, self.pool)
        return self.labels


def farthest_rows(
    points: Points, centers: Centers, labels: np.ndarray, count: int, pool: ThreadPool
) -> tuple[np.ndarray, np.ndarray]:
    """See `Partition.farthest`."""
    step = Farthest(points.exact_reader, points.weights, labels, centers, count)
    found = pool.over(step, points.n, points.distance_ns, FARTHEST_ROWS * count)
    rdists, rows = farthest_of(count, [(found[:, :count].ravel(), found[:, count:].ravel())])
    return rdists, points.pick(rows)
