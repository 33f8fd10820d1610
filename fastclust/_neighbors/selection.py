"""Hundreds of neighbours, or the core distances that need so many, selected from blocks of distances."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core import routes
from .._core.progress import Report
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._core.tuning import ManyNeighbors, Neighbors
from .._kernels.neighbors.knn_selection import QUERY_LIMIT, Selector
from .._metrics import Space
from .kdtree import build_kdtree

LEAST_QUERIES = 16  # in a block, to repay reading its other rows
BLOCK_NEIGHBORS = 2**17  # of all its queries, for each of which a thread needs 32 bytes
MOST_GROWTH = 4  # of the rows that a leaf meets, over the usual number


def selects(space: Space, k: int) -> bool:
    """Whether to select the neighbours, if a usual row needs `k` of them."""
    rows = _usual_candidates(space, k)
    # A kd-tree offers near rows first, and tiles offer them in any order.
    few_columns = space.has_points and space.d <= Neighbors.KDTREE_COLUMNS
    insertions = k * (ManyNeighbors.TREE_INSERTIONS if few_columns else 1 + math.log(rows / k))
    by_lists = insertions * (ManyNeighbors.INSERTION_NS + k / 8)
    pays = k >= ManyNeighbors.LEAST_NEIGHBORS and _row_ns(space, k) < by_lists
    serves = rows <= ManyNeighbors.MOST_CANDIDATES and space.metric != "callable"
    return routes.choose("many_neighbors", selection=pays if serves else None, lists=True) == "selection"


def references(space: Space) -> int:
    """How many items can be neighbours. Any further ones only ask."""
    return space.parts[0].n if space.parts else space.n


def _row_ns(space: Space, k: int) -> float:
    return (
        _usual_candidates(space, k) * (space.pair_ns + ManyNeighbors.PAIR_NS) + ManyNeighbors.NEIGHBOR_NS * k
    )


def _usual_candidates(space: Space, k: int) -> int:
    """All rows, or about those in the leaves that reach as far from a leaf as its rows' `k` nearest."""
    n = references(space)
    if n < space.n or not space.has_points or space.d > Neighbors.KDTREE_COLUMNS:
        return max(n, k)
    return max(min((k + 2 * ManyNeighbors.LEAF_ROWS) * 2**space.d, n), k)


@dataclass
class Selection:
    """For each query, or else for each row. One that needs far more candidates than foreseen is left NaN."""

    space: Space
    pool: ThreadPool
    report: Report

    def nearest(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and distances of the `k` nearest others. Any NaN is in the last column."""
        count = self.space.n - references(self.space) or self.space.n
        indices, distances = np.empty((count, k), np.int64), np.empty((count, k))
        self._run(k, lambda selector: selector.write_lists(indices, distances))
        return indices, distances

    def cores(self, k: int, enough: float, weights: np.ndarray | None) -> np.ndarray:
        """The distance at which the rows near each weigh `enough`, as `k` others usually do."""
        cores = np.empty(self.space.n)
        wanted = k if weights is None else min(2 * k, self.space.n - 1)
        self._run(wanted, lambda selector: selector.write_cores(cores, weights, enough))
        return cores

    def _run(self, k: int, set_output: Callable[[Selector], None]) -> None:
        space, n = self.space, references(self.space)
        first, usual = n % space.n, _usual_candidates(space, k)
        row_ns = _row_ns(space, k)
        most = min(BLOCK_NEIGHBORS // k, int(LONGEST_TASK_NS / row_ns))
        least = min(LEAST_QUERIES, math.ceil(4 * LONGEST_TASK_NS / row_ns))  # fewer if Ctrl-C would wait
        height = min(max(most, least), ManyNeighbors.LEAF_ROWS, QUERY_LIMIT)
        selector = Selector(space.source, n, k, first, height)
        set_output(selector)
        items = math.ceil((space.n - first) / height)
        if usual < n and space.norm is not None:
            tree = build_kdtree(space.readers[0], n, height, self.pool)
            selector.use_tree(tree, space.norm, space.shape, MOST_GROWTH * usual)
            items = len(tree.leaves)
        self.pool.over(selector, items, row_ns * (space.n - first) / items, report=self.report)
