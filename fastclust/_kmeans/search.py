"""The choice of how to find each row's nearest centre. Every route gives the labels that float64 gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from .._kernels.centers import Centers
from .._kernels.every_pair import LANES, EveryPairSearch
from .._kernels.nests import TREE_COLUMNS
from .._kernels.packing import LEAF_ROWS
from .._kernels.sparse_lanes import SparseLanes
from .._threads import Result, Team
from .effort import Effort, combined
from .leaf_routes import InPassing, InRuns, InTree, blurs_leaves
from .leaves import row_bytes, tree_row_bytes
from .points import Points
from .screen_route import ThroughScreens

# Set by the sweep in bench/test_kmeans_sweep.py.
DIRECT_NS = 3e3
DIRECT_COLUMN_NS = 20
SPARSE_VALUE_NS = 0.4  # for each value of a centre
DIRECT_ROWS = 8
SHORT_SPARSE_ROW = 24  # for longer ones bounds pay, from the second search on
TREE_PAIRS = 150_000
TREE_CENTERS = {1: 3, 2: 3, 3: 12, 4: 24}
TREE_CENTERS_ONCE = 150
RUN_COLUMNS = 256
RUN_COLUMNS_ONCE = 128
RUN_CENTERS = 8 * LEAF_ROWS
FEW_CENTERS = 16  # for these, rows that no screen reads in place go into leaves up to twice as wide
RUN_VALUES = 400_000  # with so few, preparing a screen takes longer, at any width
RUN_VALUES_ONCE = 30_000
# From here a first search of blurred leaves takes longer than leaves can make up for.
PROBED_CENTERS = 256
PROBED_CENTERS_ONCE = 48
PROBED_ROWS = 10_000


class Search(Protocol):
    def run(self, team: Team) -> Effort:
        """Bring the labels up to date with the centres, which have been placed once since the last run."""

    def is_blunt(self) -> bool:
        """Whether it leaves so much to float64 that `ThroughScreens` should take over."""


class EveryPair:
    """Tries every centre in float64, which for a few rows beats any preparation."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, in_lanes: bool) -> None:
        self._kernel = EveryPairSearch(points.reader, centers, labels, in_lanes)

    def run(self, team: Team) -> Effort:
        return self._kernel.search()

    def is_blunt(self) -> bool:
        return False


class InSparseLanes:
    """Tries every centre on sparse rows. For a few centres this beats a screen and its bounds."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray) -> None:
        self._points, self._k, self._labels = points, centers.k, labels
        self._kernel = SparseLanes(points.reader, centers)

    def run(self, team: Team) -> Effort:
        return combined(self._over_rows(partial(self._kernel.search, self._labels), team))

    def all_gaps(self, out: np.ndarray, team: Team) -> None:
        self._over_rows(partial(self._kernel.all_gaps, out), team)

    def is_blunt(self) -> bool:
        return False

    def _over_rows(self, task: Callable[[int, int], Result], team: Team) -> list[Result]:
        team.over(self._kernel.pack, self._points.d, self._k)
        return team.over(task, self._points.n, sparse_lanes_ns(self._points, self._k))


def sparse_lanes_ns(points: Points, k: int) -> float:
    """About what a row takes."""
    return (5 + 0.7 * points.rows.row_size) * math.ceil(k / LANES)


def suits_sparse_lanes(points: Points, k: int, once: bool) -> bool:
    size = points.rows.row_size
    if once:
        return sparse_lanes_ns(points, k) <= 30 + size
    return k <= max(LANES, 4) and size <= SHORT_SPARSE_ROW


def tree_pays(points: Points, k: int) -> bool:
    return points.d <= TREE_COLUMNS and k > TREE_CENTERS[points.d] and points.n >= max(TREE_PAIRS / k, 4 * k)


def suits_leaves(points: Points, k: int, once: bool) -> bool:
    columns, values = (RUN_COLUMNS_ONCE, RUN_VALUES_ONCE) if once else (RUN_COLUMNS, RUN_VALUES)
    if k <= FEW_CENTERS and not (once or points.reader.plain_float32):
        columns *= 2
    return k <= RUN_CENTERS and (points.d <= columns or points.n * points.d <= values)


def choose_search(points: Points, centers: Centers, labels: np.ndarray, team: Team, once: bool) -> Search:
    """The quickest route for this shape. `labels` start as -1, and `once` says that one search is all."""
    n, d, k = points.n, points.d, centers.k
    singly_ns = n * k * (points.gap_ns if points.rows.sparse else 5 + 0.5 * d / LANES)
    lanes_ns = math.inf if points.rows.sparse else k * d + n * (7 + math.ceil(k / LANES) * (1 + 0.5 * d))
    preparing_ns = DIRECT_NS + d * (SPARSE_VALUE_NS * k if points.rows.sparse else DIRECT_COLUMN_NS)
    if n <= DIRECT_ROWS or min(singly_ns, lanes_ns) < preparing_ns * (4 if once else 1):
        return EveryPair(points, centers, labels, lanes_ns < singly_ns)
    if points.rows.sparse and suits_sparse_lanes(points, k, once):
        return InSparseLanes(points, centers, labels)
    in_lanes = not points.rows.sparse and k < 2**24  # leaves hold labels in float32
    tree_fits = in_lanes and tree_row_bytes(d) <= points.spare_row_bytes
    if tree_fits and tree_pays(points, k) and (k > TREE_CENTERS_ONCE or not once):
        return InTree(points, centers, labels, team)
    probed = k >= (PROBED_CENTERS_ONCE if once else PROBED_CENTERS) and n >= PROBED_ROWS
    if in_lanes and suits_leaves(points, k, once) and not (probed and blurs_leaves(points, centers)):
        if once:
            return InPassing(points, centers, labels)
        if row_bytes(d, k) <= points.spare_row_bytes:
            return InRuns(points, centers, labels, team)
    return ThroughScreens(points, centers, labels, team, once)
