"""The cheapest assignment within size limits: see _kernels/kmeans/limits/transport.pyx."""

from __future__ import annotations

import math

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import SizeLimits
from ..._kernels.kmeans.limits.relabel import Relabeling
from ..._neighbors.filters import fill_panels
from ..assign.assigner import Assigner
from ..problem.labels import no_labels
from ..problem.points import Points
from .labeling import Costs, Labeling
from .limits import Limits
from .newton import Newton
from .split_rows import round_split_rows

# Prices that end below those at the start by more than this factor have lost too many digits.
MOST_CANCELLING = 1e3


class LimitedAssigner(Assigner):
    """Keeps a price for each cluster. The last prices are a close start for the next."""

    def __init__(self, points: Points, limits: Limits, pool: ThreadPool) -> None:
        super().__init__(points, pool)
        self._limits, self._proposed, self._prices = limits, no_labels(points.n, pool), np.empty(0)

    def assign(self, centers: np.ndarray) -> float:
        self._place(centers)
        if is_first := not len(self._prices):
            self._start()
        fill_panels(self._costs.panels, self._pool)
        last_prices = self._prices
        self._propose()
        if not is_first:
            self._trend = self._prices - last_prices
        relabeling = Relabeling(self.labels, self._proposed)
        # Neither ties nor the rounding of split rows may keep the loop from settling.
        keep = not is_first and self._prices.any() and not self._saves(relabeling)
        if keep and self._limits.amounts is None:
            return 0
        held = self._limits.amounts if keep else None
        return int(self._pool.over(relabeling.take(held), self._points.n, 0.5).sum())

    def _start(self) -> None:
        k = self.centers.k
        self._costs, self._newton = Costs(self._points, self.centers, self._limits, self._pool), Newton(k)
        # Of the last assignment: its prices, their change, its loads, and the excess that it began with.
        self._prices, self._trend, self._loads = np.zeros((3, k))
        self._first_excess = float(self._points.n)
        self._loads[0] = self._limits.total  # where rows without a label count

    def _propose(self) -> None:
        """While the prices are far off, samples correct them. Then all rows take part."""
        self._excesses: list[float] = []
        ahead = self._prices + SizeLimits.MOMENTUM * self._trend
        self._prices = np.where(np.sign(ahead) == np.sign(self._prices), ahead, 0)
        self._correct_on_samples(self._first_excess, self.labels)  # It will likely need what the last did.
        last_excess = math.inf
        while True:
            labeling = self._approached(Labeling(self._costs, 1, self._proposed), self.labels, 0)
            self._loads, excess = labeling.now.loads, labeling.now.excess
            slow = self._searches(excess) > SizeLimits.SLOW_TRANSPORT
            if not (slow and excess < last_excess / 2 and self._correct_on_samples(excess, self._proposed)):
                break
            last_excess = excess
        self._first_excess = self._excesses[0]
        while not self._finish(labeling):
            labeling = Labeling(self._costs, 1, self._proposed)
            labeling.start(self._prices, self._newton.widths, self.labels, self._loads)

    def _correct_on_samples(self, excess: float, previous: np.ndarray) -> bool:
        """On ever larger ones, if an excess of so many rows calls for that. Returns whether it does."""
        n, k = self._points.n, self.centers.k
        sizes = [rows * k for rows, share in SizeLimits.SAMPLES if excess > share * n]
        pays = n > SizeLimits.LEAST_ROWS_A_CLUSTER * k and self._searches(excess) > SizeLimits.PRESEARCH_SHARE
        if routes.choose("size limits", sampled=pays if sizes else None, all_rows=True) == "all_rows":
            return False
        for stride in dict.fromkeys(max(n // size | 1, SizeLimits.LEAST_STRIDE) for size in sizes):
            enough = SizeLimits.NOISE * stride * k
            labeling = self._approached(Labeling(self._costs, stride), previous, enough)
            if labeling.now.excess > 2 * enough:
                self._prices = labeling.transport()[0]
        return True

    def _searches(self, excess: float) -> float:
        """How many searches of all rows take as long as the transport of so many."""
        return excess * self._costs.move_ns / (self._points.n * self._costs.row_ns)

    def _approached(self, labeling: Labeling, previous: np.ndarray, enough: float) -> Labeling:
        labeling.start(self._prices, self._newton.widths, previous, self._loads)
        self._excesses.append(labeling.now.excess)
        self._newton.approach(labeling, enough)
        self._prices = labeling.now.prices
        return labeling

    def _finish(self, labeling: Labeling) -> bool:
        """Move the last rows. Returns False if the prices fell so far that their rounding may have misled."""
        largest = np.abs(self._prices).max()
        self._loads = labeling.now.loads
        if labeling.now.excess:
            self._prices, self._loads, arcs = labeling.transport()
            self._take(arcs.moved_pieces())
        self._prices = self._prices - min(max(self._prices.min(), 0), self._prices.max())  # what all share
        return bool(largest <= MOST_CANCELLING * np.abs(self._prices).max())

    def _take(self, pieces: np.ndarray) -> None:
        rows, clusters = pieces[:, :2].T.astype(np.intp)
        self._proposed[rows] = clusters
        if self._limits.amounts is not None:
            for row, cluster in round_split_rows(pieces[pieces[:, 2] < self._limits.amounts[rows]]):
                self._proposed[row] = cluster

    def _saves(self, relabeling: Relabeling) -> bool:
        points = self._points
        step = relabeling.saving(points.exact_reader, self.centers, points.weights, points.objective.root)
        costs = self._pool.over(step, points.n, 1 + points.distance_ns / 4, worst_ns=2 * points.distance_ns)
        new, old = map(math.fsum, costs.T.tolist())
        return new < old
