"""The cheapest assignment within size limits: see _kernels/kmeans/assign/transport.pyx."""

from __future__ import annotations

import math

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import SizeLimits
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.assign.priced_search import PricedSearch
from ..._kernels.kmeans.assign.transport import Arcs, Transport
from ..._neighbors.filters import fill_panels, serving_filters
from ..assign.assigner import Moves
from ..assign.single_pass import total_cost
from ..assign.yinyang import center_panels, row_codes
from ..problem.labels import no_labels
from ..problem.points import Points
from .limits import Limits
from .split_rows import round_split_rows


class LimitedAssigner:
    """An `Assigner` that keeps a price for each cluster. The last prices are a close start for the next."""

    centers: Centers

    def __init__(self, points: Points, limits: Limits, pool: ThreadPool) -> None:
        self._points, self._limits, self._pool = points, limits, pool
        self.labels, self._proposed = no_labels(points.n, pool), no_labels(points.n, pool)
        self._prices = np.empty(0)

    def assign(self, centers: np.ndarray) -> Moves:
        points, k, is_first = self._points, len(centers), not len(self._prices)
        shifts = np.zeros(k)
        if is_first:
            self._start(centers)
        else:
            self._pool.over(self.centers.move(centers, shifts), k, points.d)
        fill_panels(self._panels, self._pool)
        self._propose()
        if is_first:
            self.labels[:] = self._proposed
            return Moves(points.n, False, shifts)
        rows = np.flatnonzero(self._proposed != self.labels)
        # Neither ties nor the rounding of split rows may keep the loop from settling.
        if len(rows) and self._prices.any() and not self._saves(rows):
            amounts = self._limits.amounts
            rows = rows[:0] if amounts is None else rows[amounts[rows] == 0]
        self.labels[rows] = self._proposed[rows]
        return Moves(len(rows), False, shifts)

    def _start(self, centers: np.ndarray) -> None:
        points, k = self._points, len(centers)
        self.centers, self._prices = points.centers_at(centers), np.zeros(k)
        name = "sparse" if points.rows.sparse else _filter_for(points)
        self._panels = center_panels(name, points, self.centers, np.arange(k, dtype=np.int32))
        self._codes = row_codes(points, self._panels.filter, self._pool)
        self._row_ns = 3 * points.distance_ns + k * (0.2 + points.distance_ns / 25)

    def _propose(self) -> None:
        """While the prices are far off, a sample corrects them. Then all rows take part."""
        points, last_excess = self._points, math.inf
        while True:
            search, loads = self._search()
            if not (excess := self._excess_rows(loads)):
                return
            stride = int(excess / (SizeLimits.SAMPLED_MOVES * len(loads))) | 1
            slow = stride > 1 and excess * SizeLimits.MOVE_NS > points.n * self._row_ns
            sampled = slow if excess < last_excess / 2 else None
            if routes.choose("size limits", sampled=sampled, all_rows=True) == "all_rows":
                return self._take(self._transport(search, loads, 1).moved_pieces())
            self._transport(search, loads, max(stride, 3))
            last_excess = excess
            del search

    def _search(self) -> tuple[PricedSearch, np.ndarray]:
        points, amounts = self._points, self._limits.amounts
        search = PricedSearch(
            self._codes,
            self._panels,
            self.centers,
            points.objective.root,
            amounts,
            self._prices,
            self._proposed,
        )
        worst_ns = self.centers.k * points.distance_ns
        return search, np.add.reduce(self._pool.over(search, points.n, self._row_ns, worst_ns=worst_ns))

    def _excess_rows(self, loads: np.ndarray) -> float:
        """By how many rows of mean weight the clusters miss the sizes that their prices ask for."""
        low, high, _, total = self._limits
        wanted = np.select([self._prices > 0, self._prices < 0], [high, low], loads.clip(low, high))
        return float(np.abs(loads - wanted).sum() * self._points.n / total)

    def _transport(self, search: PricedSearch, loads: np.ndarray, stride: int) -> Arcs:
        points, (low, high, amounts, _) = self._points, self._limits
        arcs = Arcs(
            points.reader,
            self.centers,
            points.objective.root,
            amounts,
            self._proposed,
            search,
            self._prices,
            stride,
        )
        for backward in False, True:
            step = Transport(arcs, self._prices, loads, low, high, backward)
            while self._pool.over(step, 1, 0).any():
                pass
        return arcs

    def _take(self, pieces: np.ndarray) -> None:
        rows, clusters = pieces[:, :2].T.astype(np.intp)
        self._proposed[rows] = clusters
        if self._limits.amounts is not None:
            for row, cluster in round_split_rows(pieces[pieces[:, 2] < self._limits.amounts[rows]]):
                self._proposed[row] = cluster

    def _saves(self, rows: np.ndarray) -> bool:
        weights = self._points.weights
        moved = self._points.subset(rows, None if weights is None else weights[rows])
        new, old = (
            total_cost(moved, self.centers, labels[rows], self._pool)
            for labels in (self._proposed, self.labels)
        )
        return new < old


def _filter_for(points: Points) -> str:
    """The quickest whose scores are rdists."""
    return next(name for name in serving_filters(points.d, points.objective.manhattan) if name != "int8")
