"""The cheapest assignment within size limits: see _kernels/kmeans/limits/transport.pyx."""

from __future__ import annotations

import math

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import SizeLimits
from ..._kernels.kmeans.limits.priced_search import PricedSearch
from ..._kernels.kmeans.limits.transport import Arcs, Transport
from ..._neighbors.filters import fill_panels, serving_filters
from ..assign.assigner import Assigner
from ..assign.single_pass import total_cost
from ..assign.yinyang import center_panels, row_codes
from ..problem.labels import list_members, no_labels
from ..problem.points import Points
from .limits import Limits
from .split_rows import round_split_rows


class LimitedAssigner(Assigner):
    """Keeps a price for each cluster. The last prices are a close start for the next."""

    _reach: float  # a guess at how far the next transport will move the prices apart

    def __init__(self, points: Points, limits: Limits, pool: ThreadPool) -> None:
        super().__init__(points, pool)
        self._limits, self._proposed, self._prices = limits, no_labels(points.n, pool), np.empty(0)

    def assign(self, centers: np.ndarray) -> float:
        self._place(centers)
        if is_first := not len(self._prices):
            self._start()
        fill_panels(self._panels, self._pool)
        self._propose()
        if is_first:
            self.labels[:] = self._proposed
            return self._points.n
        rows = np.flatnonzero(self._proposed != self.labels)
        # Neither ties nor the rounding of split rows may keep the loop from settling.
        if len(rows) and self._prices.any() and not self._saves(rows):
            amounts = self._limits.amounts
            rows = rows[:0] if amounts is None else rows[amounts[rows] == 0]
        self.labels[rows] = self._proposed[rows]
        return len(rows)

    def _start(self) -> None:
        points, k = self._points, self.centers.k
        self._prices = np.zeros(k)
        # Of the last assignment: the change in the prices, the excess that it began with, and its loads.
        self._trend, self._first_excess, self._loads = np.zeros(k), 0.0, np.zeros(k)
        name = "sparse" if points.rows.sparse else _filter_for(points)
        self._panels = center_panels(name, points, self.centers, np.arange(k, dtype=np.int32))
        self._codes = row_codes(points, self._panels.filter, self._pool)
        self._row_ns = 3 * points.distance_ns + k * (0.2 + points.distance_ns / 25)

    def _propose(self) -> None:
        """While the prices are far off, samples correct them. Then all rows take part."""
        first_prices, excesses = self._prices.copy(), []
        ahead = first_prices + SizeLimits.MOMENTUM * self._trend
        self._prices[:] = np.where(np.sign(ahead) == np.sign(first_prices), ahead, 0)
        self._reach = SizeLimits.REACH * float(np.ptp(self._trend))

        # What the last assignment needed, this one will likely need, so it starts on ever larger samples.
        stride = self._stride_for(self._first_excess, SizeLimits.PRESEARCH_SHARE)
        while stride > 1:
            search, loads = self._search(stride)
            excesses.append(self._excess_rows(loads))
            self._transport(search, loads, stride)
            finer = max(stride // SizeLimits.STRIDE_STEP | 1, SizeLimits.LEAST_STRIDE)
            stride = finer if 2 * finer < stride else 1

        last_excess = math.inf
        while True:
            search, self._loads = self._search(1)
            excesses.append(excess := self._excess_rows(self._loads))
            if excess >= last_excess / 2 or (stride := self._stride_for(excess, 1)) == 1:
                break
            self._transport(search, self._loads, stride)
            last_excess = excess
        if excess:
            self._take(self._transport(search, self._loads, 1).moved_pieces())
        self._trend, self._first_excess = self._prices - first_prices, excesses[0]

    def _stride_for(self, excess: float, share: float) -> int:
        """That of a sample, if moving so many rows would take longer than this share of a search. Else 1."""
        stride = int(excess / (SizeLimits.SAMPLED_MOVES * self.centers.k)) | 1
        slow = stride > 1 and excess * SizeLimits.MOVE_NS > share * self._points.n * self._row_ns
        route = routes.choose("size limits", sampled=slow if excess else None, all_rows=True)
        return max(stride, SizeLimits.LEAST_STRIDE) if route == "sampled" else 1

    def _search(self, stride: int) -> tuple[PricedSearch, np.ndarray]:
        """And the loads of the clusters. A sample estimates them from how its own labels have changed."""
        points, amounts, k = self._points, self._limits.amounts, self.centers.k
        costs = self._codes, self._panels, self.centers, points.objective.root
        search = PricedSearch(*costs, amounts, self._prices, self._proposed, self._reach, stride)
        sample = self.labels[::stride]
        loads = self._pool.over(search, len(sample), self._row_ns, worst_ns=k * points.distance_ns).sum(
            axis=0
        )
        if stride > 1:
            before = np.bincount(sample, None if amounts is None else amounts[::stride], k)
            loads = self._loads + stride * (loads - before)
        return search, loads

    def _excess_rows(self, loads: np.ndarray) -> float:
        """By how many rows of mean weight the clusters miss the sizes that their prices ask for."""
        low, high, _, total = self._limits
        wanted = np.select([self._prices > 0, self._prices < 0], [high, low], loads.clip(low, high))
        return float(np.abs(loads - wanted).sum() * self._points.n / total)

    def _transport(self, search: PricedSearch, loads: np.ndarray, stride: int) -> Arcs:
        points, (low, high, amounts, _) = self._points, self._limits
        k, labels = self.centers.k, np.ascontiguousarray(self._proposed[::stride])
        weights = None if amounts is None else np.ascontiguousarray(amounts[::stride])
        members, root = list_members(labels, weights, k, self._pool), points.objective.root
        arcs = Arcs(points.reader, self.centers, root, amounts, search, self._prices, members, stride)
        self._pool.over(arcs, k, 200 + 6 * len(labels) / k)
        before = self._prices.copy()
        for backward in False, True:
            step = Transport(arcs, self._prices, loads, low, high, backward)
            while self._pool.over(step, 1, 0).any():
                pass
        self._reach = SizeLimits.REACH_AFTER_A_SAMPLE * float(np.ptp(self._prices - before))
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
