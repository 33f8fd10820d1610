"""The labels of all rows, or of a sample, at given prices, and the exact way to the prices of the limits."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._core.tuning import SizeLimits
from ..._kernels.core.dispatcher import Fill, Step
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.limits.arcs import Arcs
from ..._kernels.kmeans.limits.pair_tables import PairTables
from ..._kernels.kmeans.limits.price_step import excess_of
from ..._kernels.kmeans.limits.priced_search import PricedSearch
from ..._kernels.kmeans.limits.transport import Transport
from ..._neighbors.filters import serving_filters
from ..assign.yinyang import center_panels, row_codes
from ..problem.labels import list_members
from ..problem.points import Points
from .limits import Limits

ROWS_AN_ENTRY = 4  # of the tables that threads have for themselves, at the least


class Costs:
    """Those of the rows in each cluster, and the room that their labelings share: one is in use at a time."""

    def __init__(self, points: Points, centers: Centers, limits: Limits, pool: ThreadPool) -> None:
        self.points, self.centers, self.limits, self.pool = points, centers, limits, pool
        n, k = points.n, centers.k
        name = "sparse" if points.rows.sparse else _filter_for(points)
        self.panels = center_panels(name, points, centers, np.arange(k, dtype=np.int32))
        self.codes = row_codes(points, self.panels.filter, pool)
        self.row_ns = 3 * points.distance_ns + k * (0.3 + points.distance_ns / 25)
        self.move_ns = _usual_move_ns(k)  # or less, if the last transport moved many rows along each path
        # Once the leads have given the grades, their room goes to the arcs.
        self.grades, self.room = np.empty(n, np.uint32), np.empty(3 * n, np.int32)


class Standing(NamedTuple):
    prices: np.ndarray
    loads: np.ndarray
    excess: float  # the rows of mean weight by which the loads miss those that the prices ask for
    widths: np.ndarray
    borders: np.ndarray  # see `PricedSearch.start`


class Labeling:
    """Each `stride`-th row lies where its cost plus the cluster's price is least."""

    now: Standing

    def __init__(self, costs: Costs, stride: int, labels: np.ndarray | None = None) -> None:
        self.costs, self.stride, self.size = costs, stride, -(-costs.points.n // stride)
        self.labels = np.empty(self.size, np.int32) if labels is None else labels
        given = costs.codes, costs.panels, costs.centers, costs.points.objective.root, costs.limits.amounts
        k, leads = costs.centers.k, costs.room.view(np.float32).reshape(-1, 3)
        copies = self.size // (ROWS_AN_ENTRY * (k + 16) ** 2)
        self._copies = min(copies, costs.pool.size) if copies else 1
        self._tables = PairTables(k, self._copies)
        self.search = PricedSearch(*given, stride, self.labels, leads, self._tables)

    def start(self, prices: np.ndarray, widths: np.ndarray, previous: np.ndarray, loads: np.ndarray) -> None:
        """A sample estimates its loads from how it differs from the `previous` labels, which had these."""
        k = len(prices)
        sums = self._sums(self.search.start(prices, previous, widths), self.costs.row_ns)
        self._stand(prices, sums[:k] if self.stride == 1 else loads + (sums[:k] - sums[k:]), widths)

    def follow(self, prices: np.ndarray, widths: np.ndarray) -> float:
        """Change the prices, and return how many rows had to be scored again."""
        sums = self._sums(self.search.follow(prices, widths), 2 + self.costs.row_ns / 20)
        self._stand(prices, self.now.loads + sums[:-1], widths)
        return float(sums[-1])

    def transport(self) -> tuple[np.ndarray, np.ndarray, Arcs]:
        """The prices and loads within the limits, and arcs that know which rows moved. Call it last."""
        costs, stride, k = self.costs, self.stride, self.costs.centers.k
        points, pool, (low, high, amounts, _) = costs.points, costs.pool, costs.limits
        prices, loads, moves = self.now.prices.copy(), self.now.loads.copy(), self.now.excess / stride
        del self.now  # whose borders leave their memory to the arcs
        pool.over(self.search.grade(costs.grades), self.size, 3)
        pool.over(Fill(costs.room, 0), self.size, 0.5)
        weights = None if amounts is None else np.ascontiguousarray(amounts[::stride])
        members = list_members(self.labels, weights, k, pool)
        given = points.reader, costs.centers, points.objective.root, amounts
        arcs = Arcs(*given, stride, self.search, prices, members, costs.grades, costs.room)
        pool.over(arcs, k, 200 + 6 * self.size / k)
        work = 0.0
        for backward in False, True:
            step = Transport(arcs, prices, loads, low, high, backward)
            while not step.done:
                work += pool.over(step, 1, 0).item()
        costs.move_ns = min(_usual_move_ns(k), SizeLimits.VALUE_NS * (work + k) / (moves + 1))
        return prices, loads, arcs

    def _stand(self, prices: np.ndarray, loads: np.ndarray, widths: np.ndarray) -> None:
        k = len(prices)
        borders = np.empty((k, k), np.int64)
        self.costs.pool.over(self._tables.collect(borders), k, 2 * k * self._copies)
        low, high, _, total = self.costs.limits
        excess = excess_of(loads, prices, low, high) * self.costs.points.n / total
        self.now = Standing(prices, loads, excess, widths, borders)

    def _sums(self, step: Step, row_ns: float) -> np.ndarray:
        worst_ns = self.costs.centers.k * self.costs.points.distance_ns
        return np.add.reduce(self.costs.pool.over(step, self.size, row_ns, worst_ns=worst_ns))


def _usual_move_ns(k: int) -> float:
    """For the transport to find a path and move a row."""
    return 1e3 + 30 * k + 0.1 * k * k


def _filter_for(points: Points) -> str:
    """The quickest whose scores are rdists."""
    return next(name for name in serving_filters(points.d, points.objective.manhattan) if name != "int8")
