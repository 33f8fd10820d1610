"""Searches that keep the rows in lanes, leaf by leaf: for few columns, or not too many centres."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from .._kdtree import build_kdtree
from .._kernels.byte_screen import ByteScreen
from .._kernels.centers import Centers
from .._kernels.kdtree import KdTree
from .._kernels.leaf_search import LeafSearch, MarginSearch, RunSearch, TreeSearch
from .._kernels.packing import LEAF_ROWS, Leaves
from .._threads import Team
from .effort import Effort, combined
from .points import Points, inverse_power_of_two

# Times on a CPU with leaves of 64 rows, from the Lloyd benchmarks.
VALUE_NS = 1.6 / LEAF_ROWS  # one column of a row against one centre
SORT_NS = 10  # and for each column, a tenth of this
# Rows are sorted by label again once this share of them has moved, but not while it moves in one search.
RESORT_MOVED = 0.15
SORTED_ROWS = 4096  # for each centre, in a block that is sorted by itself and so read from the cache
PACKING_CENTERS = 16  # packing a row takes as long as trying this many
LOCAL_COLUMNS = 12  # with more, the median is nearer to most rows than one of their neighbours is
LEAVES_AN_ORIGIN = 16  # the centres are packed anew for each origin


def row_bytes(d: int, k: int) -> float:
    """What a search in leaves keeps for each row."""
    return 2 * d + 16 + (d / 2 + 4 * k) / LEAF_ROWS


class InTree:
    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, team: Team) -> None:
        leaves, tree, roots, leaf_numbers = tree_leaves(points, team)
        self._kernel = TreeSearch(leaves, centers, labels, tree, roots, leaf_numbers)
        self._pair_ns = 0.3 * (points.d + 2)
        self._ns = points.n * (2 + self._pair_ns)

    def run(self, team: Team) -> Effort:
        effort = combined(team.over(self._kernel.search, self._kernel.parts, self._ns / self._kernel.parts))
        self._ns = effort["screened"] * self._pair_ns + 10 * effort["decided"]
        return effort

    def is_blunt(self, effort: Effort) -> bool:
        return False  # a leaf has few candidates, even if all are decided in float64


def tree_leaves(points: Points, team: Team) -> tuple[Leaves, KdTree, np.ndarray, np.ndarray]:
    """The leaves, their tree, the roots of the subtrees that make a task, and the leaf of each node."""
    return points.shared("tree", lambda: _plant(points, team))


def _plant(points: Points, team: Team) -> tuple[Leaves, KdTree, np.ndarray, np.ndarray]:
    tree = build_kdtree(points.reader, points.n, LEAF_ROWS, team)
    start, stop, right, parent = tree.nodes.T
    leaves = _pack(points, tree.order, np.append(start[tree.leaves], stop[0]), team)
    # Each task starts from all centres, so subtrees are as large as keeps the threads busy.
    small = (stop - start <= max(min(points.n // 16, 2**16), 2**13)) | (right == 0)
    roots = np.flatnonzero(small & ((parent < 0) | ~small[parent])).astype(np.int32)
    return leaves, tree, roots, np.cumsum(right == 0, dtype=np.int32) - 1


def run_leaves(points: Points, team: Team) -> tuple[Leaves, bool]:
    """Runs of rows as last packed, or else in their own order; and whether they have been sorted."""
    points.forget(ByteScreen)  # there is room for one packing
    return points.shared("runs", lambda: (_pack(points, None, _run_starts(points.n), team), False))


class InPassing:
    """One search, which packs each leaf as it comes and keeps nothing."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, team: Team) -> None:
        self._kernel = LeafSearch(_pack(points, None, _run_starts(points.n), None), centers, labels)
        self._leaf_ns = LEAF_ROWS * (centers.k + PACKING_CENTERS) * (points.d + 6) * VALUE_NS

    def run(self, team: Team) -> Effort:
        return combined(team.over(self._kernel.search, self._kernel.parts, self._leaf_ns))

    def is_blunt(self, effort: Effort) -> bool:
        return False


class InRuns:
    """Starts with the rows in their own order, and sorts them by label once that has had time to pay."""

    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, team: Team) -> None:
        self._points, self._centers, self._labels = points, centers, labels
        self._pair_ns = (points.d + 6) * VALUE_NS
        self._full_ns = points.n * centers.k * self._pair_ns
        self._patience_ns = self._full_ns + points.n * SORT_NS * (1 + points.d / 10) + 50e3
        self._use(*run_leaves(points, team))

    def _use(self, leaves: Leaves, is_sorted: bool, placed: np.ndarray | None = None) -> None:
        self._blurred = False
        self._most_decided = self._points.n * self._centers.k / 8 if is_sorted else math.inf
        self._kernel = (MarginSearch if is_sorted else RunSearch)(leaves, self._centers, self._labels, placed)
        self._last_ns, self._spent_ns, self._moved, self._last_moved = self._full_ns, 0.0, 0, 0

    def _sort(self, team: Team) -> None:
        """Pack the rows anew, each leaf about the centre of its middle row."""
        points, starts = self._points, _run_starts(self._points.n)
        order, placed = both = np.empty((2, points.n), np.int32)
        sort, step = partial(self._kernel.sort, self._centers.grouped(8), both), SORTED_ROWS * self._centers.k
        team.map(lambda start: sort(start, min(start + step, points.n)), range(0, points.n, step))
        del sort, self._kernel
        points.forget("runs")
        origins = self._centers.array.copy(), placed[starts[:-1] + np.diff(starts) // 2]
        self._use(leaves := _pack(points, order, starts, team, origins), True, placed)
        points.shared("runs", lambda: (leaves, True))  # for later runs, unless another has been quicker

    def run(self, team: Team) -> Effort:
        due = self._spent_ns > self._patience_ns
        if self._blurred or (due and self._moved > RESORT_MOVED * self._points.n > self._last_moved):
            self._sort(team)
            self._patience_ns *= 3
        kernel = self._kernel
        kernel.note_shifts()
        effort = combined(
            team.over(kernel.search, kernel.parts, max(self._last_ns, self._full_ns / 8) / kernel.parts)
        )
        self._last_ns = effort["screened"] * self._pair_ns
        self._spent_ns += self._last_ns
        # Scores are as precise as their leaf is small, and unsorted leaves span all the data.
        self._blurred = effort["decided"] > self._points.n / 2 and not isinstance(kernel, MarginSearch)
        self._last_moved = effort["moved"]
        self._moved += self._last_moved
        return effort

    def is_blunt(self, effort: Effort) -> bool:
        blunt = effort["decided"] > self._most_decided
        if blunt:
            self._points.forget("runs")
        return blunt


def _run_starts(n: int) -> np.ndarray:
    starts = np.arange(0, n + LEAF_ROWS, LEAF_ROWS).astype(np.int32)
    starts[-1] = n
    return starts


def _pack(
    points: Points,
    order: np.ndarray | None,
    starts: np.ndarray,
    team: Team | None,
    origins: tuple[np.ndarray, np.ndarray] | None = None,
) -> Leaves:
    """Without a `team` the leaves are not kept. Without `origins` a few leaves share one of their rows."""
    if origins is None and points.d > LOCAL_COLUMNS and points.n > LEAVES_AN_ORIGIN * LEAF_ROWS:
        origins = points.sample_median()[0][None], np.zeros(len(starts), np.int32)
    elif origins is None:
        places = starts[:-1:LEAVES_AN_ORIGIN]
        origin_of = np.arange(len(starts), dtype=np.int32) // LEAVES_AN_ORIGIN
        origins = points.pick(places if order is None else order[places]), origin_of
    scale = inverse_power_of_two(points.units.magnitude / 2**30)
    leaves = Leaves(points.reader, order, starts, *origins, scale, team is not None)
    if team is not None:
        team.over(leaves.pack, leaves.count, points.n * points.gap_ns / leaves.count)
    return leaves
