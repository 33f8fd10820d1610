"""The choice of how to find each row's nearest centre. Every route gives the labels that float64 gives."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import Assignment
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.row_blocks import BLOCK_ROWS
from ..._kernels.kmeans.assign.block_scores import MOST_COLUMNS
from ..._kernels.kmeans.assign.brute_force import LANES
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..problem.points import Points
from .assigner import Assigner
from .block_search import KdTreeFilter, KeptBlocks, StreamedBlocks, near_ties_in_blocks
from .brute_force import BruteForce, pairwise_ns, vector_ns
from .row_blocks import row_bytes, tree_row_bytes
from .stats import SearchStats
from .yinyang import Yinyang

BLOCK_CENTERS = 2**24  # blocks hold labels in float32


class Search(Protocol):
    def run(self, shifts: np.ndarray, pool: ThreadPool) -> SearchStats:
        """Bring the labels up to date with the centres, which have gone so far since the last run."""


class NearestCenters(Assigner):
    """Gives each row its nearest centre.

    `once` says that one `assign` is all. `hints` are labels that are mostly right, which can save time.
    """

    def __init__(
        self, points: Points, pool: ThreadPool, once: bool = False, hints: np.ndarray | None = None
    ) -> None:
        super().__init__(points, pool)
        self._once, self._hints = once, hints
        self._search: Search | None = None

    def assign(self, centers: np.ndarray) -> float:
        points, pool, shifts, first = self._points, self._pool, self._place(centers), self._search is None
        if self._search is None:
            self._search = choose_search(points, self.centers, self.labels, pool, self._once, self._hints)
        elif isinstance(self._search, KeptBlocks) and self._search.is_loose():
            self._search = None  # it and its blocks are freed before the next is made
            points.packing.take()
            self._search = Yinyang(points, self.centers, self.labels, pool, once=False)
        stats = self._search.run(shifts, pool)
        self.tied, self.touched = stats.ties > 0, None if first else stats.touched
        return points.n if first else stats.moved


def choose_search(
    points: Points,
    centers: Centers,
    labels: np.ndarray,
    pool: ThreadPool,
    once: bool,
    hints: np.ndarray | None = None,
) -> Search:
    """The quickest route for this shape. `once` says that one search is all."""
    k, direct = centers.k, _brute_force_pays(points, centers.k, once)
    packable = not points.rows.sparse and k < BLOCK_CENTERS and points.d <= MOST_COLUMNS
    tree = tree_pays(points, k) and tree_row_bytes(points.d) <= points.spare_row_bytes
    tree = tree and not direct and (k > Assignment.TREE_CENTERS_ONCE or not once)
    blocks = packable and not direct and _suits_blocks(points, k, once)
    route = routes.choose(
        "assignment",
        kdtree=tree if packable and points.d <= TREE_COLUMNS else None,
        blocks=(lambda: blocks and not _blocks_are_loose(points, centers, once)) if packable else None,
        brute_force=direct or (blocks and once and not points.incomplete),
        yinyang=True,
    )
    if route == "kdtree":
        return KdTreeFilter(points, centers, labels, pool)
    if route == "blocks":
        return (StreamedBlocks if once else KeptBlocks)(points, centers, labels, pool)
    if route == "brute_force":
        return BruteForce(points, centers, labels)
    return Yinyang(points, centers, labels, pool, once, hints)


def tree_pays(points: Points, k: int) -> bool:
    enough_rows = points.n >= max(Assignment.TREE_PAIRS / k, 4 * k)
    return points.d <= TREE_COLUMNS and k > Assignment.TREE_CENTERS[points.d - 1] and enough_rows


def _brute_force_pays(points: Points, k: int, once: bool) -> bool:
    n, size = points.n, points.rows.row_size
    preparing_ns = Assignment.SET_UP_NS + k * (10 + points.d * Assignment.CENTER_VALUE_NS)
    if points.rows.sparse:
        few_centers = once and k <= max(2 * LANES, 4)
        return few_centers or pairwise_ns(points, k) < preparing_ns
    if once:  # all is prepared for this one search, each row too
        value_ns = Assignment.BLOCK_VALUE_NS if _suits_blocks(points, k, once) else Assignment.CODE_VALUE_NS
        preparing_ns = 4 * preparing_ns + n * (6 + size * value_ns)
    return min(pairwise_ns(points, k), vector_ns(points, k)) < preparing_ns


def _suits_blocks(points: Points, k: int, once: bool) -> bool:
    narrow = points.d <= Assignment.BLOCK_COLUMNS[once]
    fits = once or row_bytes(points.d, k) <= points.spare_row_bytes
    return narrow and fits and k <= Assignment.CENTERS_A_BLOCK_ROW * BLOCK_ROWS


def _blocks_are_loose(points: Points, centers: Centers, once: bool) -> bool:
    """Whether blocks span groups so far apart that their scores leave too much to float64."""
    n, k = points.n, centers.k
    if points.incomplete:  # A far centre loosens the scores of all rows that lack its far columns.
        return n >= Assignment.PROBED_ROWS and near_ties_in_blocks(points, centers) > max(k / 8, 1)
    if once:
        direct_ns, near_tie_ns = vector_ns(points, k), 20 + k / 2 + points.d / 8
        probed = direct_ns > Assignment.PROBED_NS
        return probed and n * near_ties_in_blocks(points, centers) * near_tie_ns > direct_ns
    probed = k >= Assignment.PROBED_CENTERS and n >= Assignment.PROBED_ROWS
    return probed and near_ties_in_blocks(points, centers) > k / 8
