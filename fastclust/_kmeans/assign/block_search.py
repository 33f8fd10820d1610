"""Searches that score a block of rows at a time: for few columns, or not too many centres."""

from __future__ import annotations

import numpy as np

from ..._core import routes
from ..._core.threads import SERIAL, ThreadPool
from ..._core.tuning import Blocks
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.row_blocks import BLOCK_ROWS, RowBlocks
from ..._kernels.kmeans.assign.block_search import (
    BlockSearch,
    ClusterSort,
    MarginSearch,
    SortingSearch,
    TreeSearch,
)
from ..._kernels.rows.pages import touch
from ..problem.labels import no_labels
from ..problem.points import Points
from .grouping import grouped
from .row_blocks import kept_blocks, kept_tree, pair_ns, row_blocks, sorted_blocks
from .stats import SearchStats


def _search(
    kernel: BlockSearch, pool: ThreadPool, items: int, item_ns: float, multiple: int = 1, worst_ns: float = 0
) -> SearchStats:
    if (touched := kernel.touched) is not None:
        touched.fill(0)
    moved, filtered, decided, ties = pool.total(kernel, items, item_ns, multiple, worst_ns)
    return SearchStats(moved, filtered, decided, ties, touched)


class KdTreeFilter:
    """Rules out centres for whole boxes of a kd-tree."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> None:
        leaves, boxes = kept_tree(points, pool)
        self._kernel = TreeSearch(leaves, centers, labels, no_labels(points.n, pool), boxes)
        self._nodes, self._pair_ns = boxes.parts, 0.8 * (points.d + 2)
        self._ns = points.n * (2 + self._pair_ns)

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        stats = _search(self._kernel, pool, self._nodes, self._ns / self._nodes)
        self._ns = stats.filtered * self._pair_ns + 20 * (stats.decided + stats.moved)
        return stats


class StreamedBlocks:
    """Packs each block as it comes and keeps nothing, for a single search."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> None:
        self._blocks = row_blocks(points)
        self._kernel = BlockSearch(self._blocks, centers, labels)
        self._block_ns = BLOCK_ROWS * (centers.k + Blocks.PACKING_PAIRS) * pair_ns(points.d)
        self._worst_ns = BLOCK_ROWS * centers.k * points.distance_ns

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        return _search(
            self._kernel, pool, self._blocks.count, self._block_ns, Blocks.EACH_TASK, self._worst_ns
        )


def near_ties_in_blocks(points: Points, centers: Centers) -> float:
    """How many rdists of a row go to float64, judged by two blocks. Many do if a block spans far groups."""
    ends = points.subset(np.arange(-BLOCK_ROWS, BLOCK_ROWS) % points.n, None)
    kernel = BlockSearch(row_blocks(ends), centers, np.zeros(ends.n, np.int32))
    return _search(kernel, SERIAL, 2, 0).decided / ends.n


class KeptBlocks:
    """Starts with the rows in their own order, and sorts them by label once that has had time to pay.

    A sorted block is small, so its scores are precise, and its margins rule out most centres.
    """

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> None:
        self._points, self._centers, self._labels = points, centers, labels
        self._all_pairs = points.n * centers.k
        self._patience = points.n * (Blocks.PATIENCE * centers.k + Blocks.SORTING_PAIRS)
        self._patience += Blocks.SET_UP_NS / pair_ns(points.d)
        blocks = kept_blocks(points, pool)
        self._use(blocks, no_labels(points.n, pool) if blocks.is_sorted else None)

    def _use(self, blocks: RowBlocks, place_labels: np.ndarray | None) -> None:
        kind = MarginSearch if blocks.is_sorted else SortingSearch
        self._kernel = kind(blocks, self._centers, self._labels, place_labels)
        self._count, self._sorted = blocks.count, blocks.is_sorted
        self._last = SearchStats(moved=0, filtered=self._all_pairs, decided=0, ties=0)
        self._filtered = self._moved = 0.0  # with this packing

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        if self._filtered and self._should_sort():
            self._sort(pool)
        if isinstance(self._kernel, MarginSearch):
            self._kernel.note_shifts(shifts)
        # Rows must be read, and a search can take many times as long as the last.
        points = self._points
        pairs = points.n * Blocks.READING_PAIRS + self._all_pairs / 8 + self._last.filtered
        ns = pairs * pair_ns(points.d) + self._last.decided * points.distance_ns
        self._last = _search(self._kernel, pool, self._count, ns / self._count, Blocks.EACH_TASK)
        self._filtered += self._last.filtered
        self._moved += self._last.moved
        return self._last

    def is_loose(self) -> bool:
        """Whether it leaves so much to float64 that `Yinyang` should take over."""
        return self._sorted and self._leaves_many_near_ties()

    def _leaves_many_near_ties(self) -> bool:
        bearable = self._all_pairs / 8 if self._sorted else self._points.n / 2
        return self._last.decided > bearable + Blocks.SET_UP_NS / self._points.distance_ns

    def _should_sort(self) -> bool:
        many_rows = Blocks.RESORT_MOVED * self._points.n
        due = self._filtered > self._patience and self._moved > many_rows > self._last.moved
        if self._sorted:
            return due
        pays = due or self._leaves_many_near_ties()
        return routes.choose("block order", by_cluster=pays, as_given=True) == "by_cluster"

    def _sort(self, pool: ThreadPool) -> None:
        points, centers = self._points, self._centers
        order, place_labels = both = np.empty((2, points.n), np.int32)
        touch((both,), pool)
        ranks = grouped(centers, 8, pool, chained=True).argsort().astype(np.int32)
        sort = ClusterSort(self._kernel, ranks, Blocks.SORTED_ROWS * centers.k)
        pool.over(sort.count(), sort.pieces, 1.5 * points.n / sort.pieces)
        pool.over(sort.scatter(both), sort.pieces, 4 * points.n / sort.pieces)
        del self._kernel, sort
        self._use(sorted_blocks(points, order, place_labels, centers.array, pool), place_labels)
        self._patience *= 2
