"""Searches that keep the rows in lanes, leaf by leaf: for few columns, or not too many centres."""

from __future__ import annotations

import numpy as np

from ..._core.threads import SHORTEST_TASK_NS, ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.row_blocks import BLOCK_ROWS
from ..._kernels.kmeans.assign.block_search import LeafSearch, MarginSearch, RunSearch, TreeSearch
from ..problem.labels import no_labels
from ..problem.points import Points
from .row_blocks import VALUE_NS, Runs, passing_leaves, run_leaves, sorted_leaves, tree_leaves
from .stats import SearchStats, combined

# The Lloyd benchmarks set these.
PACKING_CENTERS = 16  # packing a row takes as long as trying this many
READING_CENTERS = 4  # and reading it as this many
# The first sort waits for so many searches, and for so many more over k: with few centres a search is cheap.
PATIENCE, PATIENCE_CENTERS = 2.5, 26
SORTED_ROWS = 4096  # for each centre, in a block that is sorted by itself and so read from the cache
# Rows are sorted by label again once this share of them has moved, but not while it moves in one search.
RESORT_MOVED = 0.15
CHANGE_NS = 50e3  # what a sort or another route takes to set up, however few the rows


class InTree:
    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> None:
        leaves, nests = tree_leaves(points, pool)
        self._kernel = TreeSearch(leaves, centers, labels, no_labels(points.n, pool), nests)
        self._pair_ns = 0.8 * (points.d + 2)
        self._ns = points.n * (2 + self._pair_ns)

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        stats = combined(pool.over(self._kernel.search, self._kernel.parts, self._ns / self._kernel.parts))
        self._ns = stats.filtered * self._pair_ns + 10 * (stats.decided + stats.moved)
        return stats

    def is_loose(self) -> bool:
        return False  # a leaf has few candidates, even if all are decided in float64


class InPassing:
    """Packs each leaf as it comes and keeps nothing, for a single search."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray) -> None:
        self._kernel = LeafSearch(passing_leaves(points), centers, labels)
        self._leaf_ns = BLOCK_ROWS * (centers.k + PACKING_CENTERS) * (points.d + 6) * VALUE_NS
        self._worst_ns = BLOCK_ROWS * centers.k * points.distance_ns

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        return combined(pool.over(self._kernel.search, self._kernel.parts, self._leaf_ns, 1, self._worst_ns))

    def is_loose(self) -> bool:
        return False


def doubts_in_leaves(points: Points, centers: Centers) -> float:
    """How many gaps of a row go to float64, judged by two leaves. Many do if a leaf spans far groups."""
    kernel = LeafSearch(passing_leaves(points), centers, np.zeros(points.n, np.int32))
    stats = combined([kernel.search(leaf, leaf + 1) for leaf in (0, kernel.parts - 1)])
    return stats.decided * centers.k / stats.filtered


class InRuns:
    """Starts with the rows in their own order, and sorts them by label once that has had time to pay."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> None:
        self._points, self._centers, self._labels = points, centers, labels
        self._pair_ns = (points.d + 6) * VALUE_NS
        self._full_ns = points.n * centers.k * self._pair_ns
        # Rows must be read, and a search can take many times as long as the last.
        self._least_ns = points.n * READING_CENTERS * self._pair_ns + self._full_ns / 8
        self._patience_ns = self._full_ns * (PATIENCE + PATIENCE_CENTERS / centers.k) + CHANGE_NS
        self._use(run_leaves(points, pool))

    def _use(self, runs: Runs, placed: np.ndarray | None = None) -> None:
        kind = MarginSearch if runs.is_sorted else RunSearch
        self._kernel = kind(runs.leaves, self._centers, self._labels, placed)
        self._sorted, self._blurred = runs.is_sorted, False
        # Scores are as precise as their leaf is small, and unsorted leaves span all the data.
        bearable = self._points.n * (self._centers.k / 8 if runs.is_sorted else 0.5)
        self._most_decided = bearable + CHANGE_NS / self._points.distance_ns
        self._next_ns, self._spent_ns = self._least_ns + self._full_ns, 0.0
        self._moved = self._last_moved = 0

    def sort(self, pool: ThreadPool) -> None:
        n, step = self._points.n, SORTED_ROWS * self._centers.k
        label_order = self._centers.grouped(8, chained=True)
        order, placed = both = np.empty((2, n), np.int32)
        pool.map(lambda at: self._kernel.sort(label_order, both, at, min(at + step, n)), range(0, n, step))
        del self._kernel
        self._use(sorted_leaves(self._points, order, placed, self._centers.array, pool), placed)
        self._patience_ns *= 2

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        due = self._spent_ns > self._patience_ns
        if self._blurred or (due and self._moved > RESORT_MOVED * self._points.n > self._last_moved):
            self.sort(pool)
        kernel = self._kernel
        kernel.note_shifts(shifts)
        if self._next_ns < SHORTEST_TASK_NS:
            stats = combined([kernel.search(0, kernel.parts)])
        else:
            stats = combined(pool.over(kernel.search, kernel.parts, self._next_ns / kernel.parts))
        scoring_ns = stats.filtered * self._pair_ns
        self._spent_ns += scoring_ns
        self._next_ns = self._least_ns + scoring_ns + stats.decided * self._points.distance_ns
        self._blurred = stats.decided > self._most_decided
        self._last_moved = stats.moved
        self._moved += self._last_moved
        return stats

    def is_loose(self) -> bool:
        return self._sorted and self._blurred
