"""Nearest neighbours by kd-tree, for rows that fill few dimensions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.progress import Report, silent
from .._core.threads import ThreadPool
from .._core.tuning import Neighbors
from .._kernels.distances.source import Shape
from .._kernels.neighbors.kdtree import KdTree
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tree import LeafLists, Nearest
from .._kernels.neighbors.tree_search import COLUMN_LIMIT, SHORT_WIDTH, TreeSearch
from .._kernels.rows.pages import touch
from .._kernels.rows.row_reader import RowReader
from .kdtree import build_kdtree

__all__ = ["COLUMN_LIMIT", "KdTreeSearch"]

PROBES = 32


@dataclass
class KdTreeSearch:
    """Searches the `n` rows of `reader`. Items from n on are the rows of `further`, which only ask."""

    reader: RowReader
    n: int
    norm: int
    leaf_size: int
    pool: ThreadPool
    shape: Shape = Shape.SUM
    further: RowReader | None = None

    @cached_property
    def tree(self) -> KdTree:
        return build_kdtree(self.reader, self.n, self.leaf_size, self.pool)

    @cached_property
    def kernel(self) -> TreeSearch:
        return TreeSearch(self.tree, self.reader, self.norm, self.shape, self.pool)

    def row_ns(self, k: int) -> float:
        """About what the search for one row's `k` nearest takes."""
        return min(50 * 1.8**self.tree.d, self.n * self.tree.d) * (1 + k / 16) + k * (20 + k / 4)

    def prunes(self, most_share: float, k: int = 1, free_rows: float = Neighbors.FREE_ROWS) -> bool:
        """Whether a search for the `k` nearest reads on average less than this share beside `free_rows`."""
        probes = np.arange(PROBES, dtype=np.int64) * self.n // PROBES
        nearest = Nearest(self.kernel, min(k + 1, self.n), self.reader, probes)
        rows_read = nearest.find(self.row_ns(k), silent)[2]
        return rows_read / PROBES < most_share * self.n + free_rows

    def all_lists(self, k: int, report: Report) -> NeighborLists:
        """Exact lists of more than `k` for all rows, which are numbered in the tree's order."""
        lists, leaves = NeighborLists(self.tree.order, max(k + 1, SHORT_WIDTH)), len(self.tree.leaves)
        touch((lists.keys, lists.items, lists.radius), self.pool)
        self.pool.over(LeafLists(self.kernel, lists), leaves, self.row_ns(k) * self.n / leaves, report=report)
        return lists

    def set_cores(self, lists: NeighborLists, cores: np.ndarray) -> None:
        """From now on, measure mutual reachability. `cores` are in the order of the lists."""
        lists.set_cores(cores)
        self.kernel.set_cores(cores)

    def nearest(
        self, k: int, queries: np.ndarray | None = None, report: Report = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and distances of the `k` nearest other rows, for these items or for all rows."""
        kernel, row_ns = self.kernel, self.row_ns(k)
        if queries is None:
            return Nearest(kernel, k).find(row_ns, report)[:2]
        if queries[0] >= self.n:
            return Nearest(kernel, k, self.further, queries - self.n).find(row_ns, report)[:2]
        indices, distances, _ = Nearest(kernel, k + 1, self.reader, queries).find(row_ns, report)
        others = indices != queries[:, None]
        others[:, -1] &= ~others.all(axis=1)  # earlier equal rows have left the query no place
        return indices[others].reshape(-1, k), distances[others].reshape(-1, k)
