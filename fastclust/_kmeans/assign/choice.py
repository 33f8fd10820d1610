"""The choice of how to find each row's nearest centre. Every route gives the labels that float64 gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from ..._core.threads import SHORTEST_TASK_NS, Result, ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.row_blocks import BLOCK_ROWS
from ..._kernels.kmeans.assign.brute_force import LANES, STRIP_ROWS, BruteForceSearch
from ..._kernels.kmeans.assign.sparse_brute_force import SparseLanes
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..problem.labels import no_labels
from ..problem.points import Points
from .assigner import Moves
from .block_search import KdTreeFilter, KeptBlocks, StreamedBlocks, near_ties_in_blocks
from .row_blocks import row_bytes, tree_row_bytes
from .stats import SearchStats, combined
from .yinyang import Yinyang

# Set by the sweep in bench/test_kmeans_sweep.py.
DIRECT_NS = 3e3
DIRECT_COLUMN_NS = 20
SPARSE_VALUE_NS = 0.5  # to pack a value of a centre
SPARSE_VECTORS_ONCE = 5
DIRECT_ROWS = 8
STRIP_VALUES = 4096  # columns and centres, for each row of a strip: each thread then holds at most 1 MB
SHORT_SPARSE_ROW = 24  # for longer ones bounds pay, from the second search on
LEAF_CENTERS = 2**24  # leaves hold labels in float32
TREE_PAIRS = 150_000
TREE_CENTERS = {1: 3, 2: 3, 3: 12, 4: 24}
TREE_CENTERS_ONCE = 150
RUN_COLUMNS = 256
RUN_COLUMNS_ONCE = 128
RUN_CENTERS = 8 * BLOCK_ROWS
FEW_CENTERS = 16  # for these, rows that no filter reads in place go into leaves up to twice as wide
RUN_VALUES = 400_000  # with so few, preparing a filter takes longer, at any width
RUN_VALUES_ONCE = 30_000
# From here a first search of blurred leaves takes longer than leaves can make up for.
PROBED_CENTERS = 256
PROBED_ROWS = 10_000
PROBED_NS = 150e3  # for a single search: ten times what the probe takes


class Search(Protocol):
    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        """Bring the labels up to date with the centres, which have gone so far since the last run."""

    def is_loose(self) -> bool:
        """Whether it leaves so much to float64 that `Yinyang` should take over."""


class NearestCenters:
    """The `Assigner` that gives each row its nearest centre. `once` says that one `assign` is all."""

    centers: Centers

    def __init__(self, points: Points, pool: ThreadPool, once: bool = False) -> None:
        self._points, self._pool, self._once = points, pool, once
        self._search: Search | None = None
        self.labels = no_labels(points.n, pool)

    def assign(self, centers: np.ndarray) -> Moves:
        points, pool, shifts = self._points, self._pool, np.zeros(len(centers))
        if self._search is None:
            self.centers = points.centers_at(centers)
            self._search = choose_search(points, self.centers, self.labels, pool, self._once)
        else:
            pool.over(self.centers.move(centers, shifts), len(centers), points.d)
            if self._search.is_loose():
                self._search = None  # freed before the next is made
                points.packing.take()
                self._search = Yinyang(points, self.centers, self.labels, pool, once=False)
        stats = self._search.run(shifts, pool)
        return Moves(stats.moved, stats.ties > 0, shifts)


class BruteForce:
    """Tries every centre in float64, which for few rows or few centres beats any preparation."""

    def __init__(
        self, points: Points, centers: Centers, labels: np.ndarray, in_lanes: bool, ns: float
    ) -> None:
        self._kernel = BruteForceSearch(points.reader, centers, labels, in_lanes)
        self._n, self._row_ns, self._worst_ns = points.n, ns / points.n, centers.k * points.distance_ns

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        if self._n * self._row_ns < SHORTEST_TASK_NS:
            return combined([self._kernel.search(0, self._n)])
        return combined(pool.over(self._kernel.search, self._n, self._row_ns, STRIP_ROWS, self._worst_ns))

    def is_loose(self) -> bool:
        return False


class InSparseLanes:
    """Tries every centre on sparse rows. For a few centres this beats a filter and its bounds."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray) -> None:
        self._points, self._k, self._labels = points, centers.k, labels
        self._kernel = SparseLanes(points.reader, centers)

    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        return combined(self._over_rows(partial(self._kernel.search, self._labels), pool))

    def all_rdists(self, out: np.ndarray, pool: ThreadPool) -> None:
        self._over_rows(partial(self._kernel.all_rdists, out), pool)

    def is_loose(self) -> bool:
        return False

    def _over_rows(self, task: Callable[[int, int], Result], pool: ThreadPool) -> list[Result]:
        points, k = self._points, self._k
        pool.over(self._kernel.pack, points.d, k)
        return pool.over(task, points.n, sparse_lanes_ns(points, k), worst_ns=k * points.distance_ns)


def sparse_lanes_ns(points: Points, k: int) -> float:
    """About what a row takes."""
    return (5 + 0.35 * points.rows.row_size) * math.ceil(k / LANES)


def tree_pays(points: Points, k: int) -> bool:
    return points.d <= TREE_COLUMNS and k > TREE_CENTERS[points.d] and points.n >= max(TREE_PAIRS / k, 4 * k)


def suits_leaves(points: Points, k: int, once: bool) -> bool:
    columns, values = (RUN_COLUMNS_ONCE, RUN_VALUES_ONCE) if once else (RUN_COLUMNS, RUN_VALUES)
    if k <= FEW_CENTERS and not (once or points.reader.plain_float32):
        columns *= 2
    return k <= RUN_CENTERS and (points.d <= columns or points.n * points.d <= values)


def choose_search(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, once: bool
) -> Search:
    """The quickest route for this shape. `labels` start as -1, and `once` says that one search is all."""
    if points.rows.sparse:
        return _sparse_search(points, centers, labels, pool, once)
    n, d, k = points.n, points.d, centers.k
    singly_ns = n * k * (5 + 0.6 * d / LANES)
    lanes_ns = (n + STRIP_ROWS // 2) * (1 + 0.06 * d + (0.5 * d + k * (0.55 + 0.17 * d)) / LANES)
    if d + k > STRIP_VALUES:
        lanes_ns = math.inf
    filtering_ns = DIRECT_NS + d * DIRECT_COLUMN_NS
    if once:  # all is prepared for this one search, each row too
        filtering_ns = 4 * filtering_ns + n * (6 + 0.25 * d)
    if n <= DIRECT_ROWS or min(singly_ns, lanes_ns) < filtering_ns:
        return BruteForce(points, centers, labels, lanes_ns < singly_ns, min(singly_ns, lanes_ns))
    tree_fits = k < LEAF_CENTERS and tree_row_bytes(d) <= points.spare_row_bytes
    if tree_fits and tree_pays(points, k) and (k > TREE_CENTERS_ONCE or not once):
        return KdTreeFilter(points, centers, labels, pool)
    if not suits_leaves(points, k, once):
        return Yinyang(points, centers, labels, pool, once)
    if once:
        doubt_ns = 20 + k / 2 + d / 8
        if lanes_ns > PROBED_NS and n * near_ties_in_blocks(points, centers) * doubt_ns > lanes_ns:
            return BruteForce(points, centers, labels, True, lanes_ns)
        return StreamedBlocks(points, centers, labels, pool)
    blurred = k >= PROBED_CENTERS and n >= PROBED_ROWS and near_ties_in_blocks(points, centers) > k / 8
    if not blurred and row_bytes(d, k) <= points.spare_row_bytes:
        return KeptBlocks(points, centers, labels, pool)
    return Yinyang(points, centers, labels, pool, once)


def _sparse_search(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, once: bool
) -> Search:
    n, k, size = points.n, centers.k, points.rows.row_size
    in_lanes = (
        k <= SPARSE_VECTORS_ONCE * LANES if once else k <= max(2 * LANES, 4) and size <= SHORT_SPARSE_ROW
    )
    row_ns = sparse_lanes_ns(points, k) if in_lanes else 15 + 0.3 * size
    singly_ns = n * k * (5 + 0.3 * size)
    if singly_ns < DIRECT_NS + points.d * k * SPARSE_VALUE_NS + n * row_ns:
        return BruteForce(points, centers, labels, False, singly_ns)
    if in_lanes:
        return InSparseLanes(points, centers, labels)
    return Yinyang(points, centers, labels, pool, once)
