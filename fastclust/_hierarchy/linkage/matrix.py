"""Linkage from the distances between rows alone, within a budget of memory.

Lists of candidates merge most small clusters, for one pass over all pairs and next to no memory. A matrix of
the clusters that are left does the rest. If even that is too large, only some of its rows are held.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core.progress import Report
from ..._core.resources import ALWAYS_FITS, memory_left, require_memory
from ..._core.threads import ThreadPool
from ..._kernels.distances.all_pairs import SquareWriter
from ..._kernels.linkage.matrix.lance_williams import Clusters, Halves, Method
from ..._kernels.linkage.matrix.nn_chain import Chain, ClosestFirst, Outcome
from ..._kernels.linkage.matrix.nn_shortlists import Shortlists
from ..._metrics import SQUARES, Space
from ..._metrics.all_pairs import run_sweep
from ..._neighbors.tiles import TileSearch, points_of
from ..merges import FEWEST_ROWS_FOR_COPIES, Merges, merge_copies_first
from .row_cache import FEWEST_ROWS, HeldRows

METHODS = {method.name.lower(): method for method in Method}
BY_HALVES = Method.WEIGHTED, Method.MEDIAN  # both parts of a merge count alike, whatever they weigh
DEFAULT_SHARE = 0.5  # of the memory that the process may use
MATRIX_SHARE = 0.9  # of the budget; the rest is for the threads' blocks and the allocator
ROW_BYTES = 200  # the records, the merges and the order of one row
ENTRY_BYTES = 12  # of a list

# The sweep of bench/test_matrix_linkage.py sets these.
LIST_WIDTHS = 24, 64
ROWS_FOR_AN_ENTRY = 1500
MATRIX_ENTRY_NS = 2.5
LIST_NS = 8000
FILTER_SPEEDUP = 3
PROBES = 5
GROWTH_IN_A_PASS = 64  # a cluster this many times the mean size waits for the next pass
SHRINKAGE_OF_A_USEFUL_PASS = 0.75


def matrix_merges(
    space: Space,
    method: str,
    weights: np.ndarray | None,
    max_memory: float | None,
    pool: ThreadPool,
    report: Report,
) -> Merges:
    """The merges of two rows or more, with children before their parents."""
    linkage, budget = METHODS[method], _budget(space.n, method, max_memory)

    def merge(space: Space, masses: np.ndarray | None) -> Merges:
        clusters = Clusters(space.source, linkage, None if linkage in BY_HALVES else masses)
        return _Agglomeration(space, clusters, budget, pool, report).run()

    if space.points is None or space.n < FEWEST_ROWS_FOR_COPIES:
        pairs, heights = merge(space, weights)
    else:
        pairs, heights = merge_copies_first(
            space.points, weights, lambda points, masses: merge(space.holding(points), masses), pool
        )
    return Merges(pairs, space.restore(np.sqrt(heights) if linkage >= Method.WARD else heights))


def _budget(n: int, method: str, max_memory: float | None) -> float:
    """The bytes that lists or a matrix may take."""
    limit = math.inf if max_memory is None else max_memory
    if 8 * n * n > ALWAYS_FITS:
        limit = min(limit, memory_left() * (DEFAULT_SHARE if max_memory is None else MATRIX_SHARE))
    least = 8 * n * min(FEWEST_ROWS, n)
    advice = "raise max_memory, or use single linkage"
    require_memory((least + n * ROW_BYTES) / MATRIX_SHARE, f"{method} linkage of {n} rows", advice, limit)
    return max(limit * MATRIX_SHARE - n * ROW_BYTES, least)


def _scrambled(items: np.ndarray) -> np.ndarray:
    """A different number for each item, in an order like a random one."""
    return (items.astype(np.int64) * 0x9E3779B1 % 2**31).astype(np.int32)


class _Agglomeration:
    """One run. Under Ward, centroid and median its heights are squared."""

    def __init__(
        self, space: Space, clusters: Clusters, budget: float, pool: ThreadPool, report: Report
    ) -> None:
        self.space, self.clusters, self.budget, self.pool, self.report = space, clusters, budget, pool, report
        self.method = clusters.method
        self.items = np.arange(space.n, dtype=np.int64)  # the clusters that are left

    def run(self) -> Merges:
        useful = self.method < Method.CENTROID  # lists need a reducible method
        while useful and (8 * len(self.items) ** 2 > self.budget or self._lists_pay()):
            before = len(self.items)
            self._merge_from_lists()
            useful = len(self.items) <= SHRINKAGE_OF_A_USEFUL_PASS * before
        self._merge_from_matrix()
        self._tick()
        return Merges(self.clusters.pairs, self.clusters.heights)

    def _tick(self, done: int = 0, total: int = 0) -> None:
        self.report(self.clusters.n_merges, self.space.n - 1)

    def _can_filter(self) -> bool:
        """Whether the clusters are rows, and their float32 copy takes at most half of the budget."""
        points = self.space.points
        if points is None or self.space.norm != SQUARES or self.clusters.n_merges:
            return False
        return self.method < Method.WARD and points.nbytes + 200 * len(points) < self.budget

    def _lists_pay(self) -> bool:
        """Whether a pass saves time on two threads. The true number must not change the result."""
        left, pair_ns = len(self.items), self.space.pair_ns / (FILTER_SPEEDUP if self._can_filter() else 1)
        if self.space.n**2 / 4 * pair_ns + left * LIST_NS > left**2 * MATRIX_ENTRY_NS:
            return False
        # Where a cluster's nearest all tie, everyone lists the same few, and the lists soon run out.
        probes = np.sort(self.space.source.block(self.items[:: left // PROBES].copy(), self.items))
        return bool(np.mean(probes[:, 1] < probes[:, 2 * LIST_WIDTHS[0]]) > 0.5)

    def _merge_from_lists(self) -> None:
        """Make the merges that one pass over all pairs can prove."""
        space, n, filtered = self.space, self.space.n, self._can_filter()
        width = min(max(n // ROWS_FOR_AN_ENTRY, LIST_WIDTHS[0]), LIST_WIDTHS[1])
        width = int(min(width, self.budget / (2 if filtered else 1) / ENTRY_BYTES / n))
        points = points_of(space) if filtered else None
        search = TileSearch(self.clusters, width, self.pool, points, in_order=space.given is not None)
        lists = search.lists

        def too_loose(items: np.ndarray, exact: bool) -> np.ndarray:
            return items[:0] if exact else items[lists.keys[items, width // 8] == 0]

        # The search goes by label. In their own order, sorted rows would each enter every list for a while.
        search.find(self.items, self.items, too_loose, _scrambled(np.arange(n)), self._tick)
        chain = Chain(Shortlists(self.clusters, lists, not filtered, GROWTH_IN_A_PASS * n // len(self.items)))
        while chain.advance() != Outcome.DONE:
            self._tick()
        self.items = self.items[self.clusters.sizes(self.items) > 0]

    def _merge_from_matrix(self) -> None:
        clusters, left = self.clusters, len(self.items)
        if clusters.n_merges:  # or a run of large clusters would make one long task
            self.items = self.items[_scrambled(self.items).argsort()]
        held = HeldRows(
            clusters, self.items, left if 8 * left**2 <= self.budget else int(self.budget // (8 * left))
        )
        if held.complete:
            run_sweep(self._writer(held.rows), self.pool, self._tick)
        order = Chain(held.matrix) if self.method < Method.CENTROID else ClosestFirst(held.matrix)
        while (outcome := order.advance()) != Outcome.DONE:
            if outcome == Outcome.WAITING:
                held.load(order.bounds if isinstance(order, ClosestFirst) else held.latest_row(), self.pool)
            self._tick()

    def _writer(self, square: np.ndarray) -> SquareWriter:
        clusters, left = self.clusters, len(self.items)
        if clusters.n_merges == 0 and self.method < Method.WARD:
            return SquareWriter(clusters.base, self.items, square)
        if clusters.n_merges == 0 or self.space.given is None:
            return SquareWriter(clusters, self.items, square)
        halves = Halves(clusters, self.items, square)
        self.pool.over(halves.stream, left, clusters.n**2 / left)
        return SquareWriter(halves, np.arange(left, dtype=np.int64), square)
