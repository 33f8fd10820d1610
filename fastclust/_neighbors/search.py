"""Exact nearest neighbours among the items of a space, and the choice of their route."""

from __future__ import annotations

import numpy as np

from .._core import routes
from .._core.progress import Report, portion, silent
from .._core.resources import require_memory
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._core.tuning import Neighbors
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import Refinement
from .._metrics import SQUARES, Space
from .selection import Selection, references, selects
from .tiles import TileSearch, filterable
from .tree_search import COLUMN_LIMIT, KdTreeSearch


class SpaceTiles(TileSearch):
    """Searches the first `n` items of a space by tile. Any further items only ask."""

    def __init__(self, space: Space, n: int, pool: ThreadPool) -> None:
        super().__init__(space.source, 1, pool, filterable(space), in_order=space.given is not None)
        self.n, self.items = n, np.arange(n, dtype=np.int64)

    def all_lists(self, k: int, report: Report) -> NeighborLists:
        """Exact lists of `k` or more for all items."""
        spare = Neighbors.SPARE_NEIGHBORS * (2 if self.n >= Neighbors.DOUBLE_SPARE_ROWS else 1)
        return self._exact_lists(k, k + k // 8 + spare, None, report)

    def set_cores(self, lists: NeighborLists, cores: np.ndarray) -> None:
        """From now on, fill these lists by mutual reachability."""
        self.lists = lists
        lists.set_cores(cores)

    def nearest(
        self, k: int, queries: np.ndarray | None = None, report: Report = silent
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and distances of the `k` nearest others, for these ascending items or for all."""
        lists = self._exact_lists(k, k, queries, report)
        lines = slice(None) if queries is None or len(queries) == len(lists.keys) else queries - queries[0]
        return lists.items[lines, :k].astype(np.int64), np.ascontiguousarray(lists.keys[lines, :k])

    def refine(self, queries: np.ndarray, wanted: int) -> np.ndarray:
        """Make exact these lists from a filter. Returns the least distance that each query has met."""
        closest = np.empty(len(queries))
        step = Refinement(self.source, self.lists, queries, wanted, closest)
        self.pool.over(step, len(queries), 8 * (wanted + 4) * self.source.pair_ns)
        return closest

    def _exact_lists(self, k: int, wanted: int, queries: np.ndarray | None, report: Report) -> NeighborLists:
        """Lists with room for `wanted`, of which `k` are certain."""
        queries = self.items if queries is None else queries
        first, last = int(queries[0]), int(queries[-1])
        spare = k // 8 + 3 if self.filters or self.manhattan else 0  # lower bounds need spare places
        width = max(wanted, k + spare)
        lists = self.lists = NeighborLists(self.lists.rank, width, first, last + 1)

        def adopt(fresh: np.ndarray, exact: bool) -> np.ndarray:
            if exact:
                return fresh[:0]
            self.refine(fresh, wanted)
            short = fresh[lists.items[:, k - 1][fresh - first] < 0]
            return short[lists.radius[short - first] < np.inf]

        self.find(queries, self.items, adopt, report=report)
        return lists


Search = KdTreeSearch | SpaceTiles


def neighbor_search(space: Space, k: int, pool: ThreadPool) -> Search:
    """The search that suits the `k` nearest among the rows of X."""
    n = references(space)
    if space.norm is None or not _suits_kdtree(space):
        return SpaceTiles(space, n, pool)
    d, (reader, *further) = space.d, space.readers
    # A leaf is never shared between tasks, and a list takes about k^2 / 4 nanoseconds to fill.
    leaf_size = min(48 if d <= 3 else 64, int(8 * LONGEST_TASK_NS / k**2) + 1)
    tree = KdTreeSearch(reader, n, space.norm, leaf_size, pool, space.shape, *further)

    def tree_pays() -> bool:
        if n < space.n < n + Neighbors.KDTREE_QUERIES:
            return False
        most_share = Neighbors.KDTREE_SHARE if space.norm == SQUARES else Neighbors.KDTREE_SHARE_UNFILTERED
        return d <= Neighbors.KDTREE_COLUMNS or tree.prunes(most_share, k)

    route = routes.choose("neighbors", kdtree=tree_pays, tile=True)
    return tree if route == "kdtree" else SpaceTiles(space, n, pool)


def nearest(space: Space, k: int, pool: ThreadPool, report: Report = silent) -> tuple[np.ndarray, np.ndarray]:
    """The numbers and true distances of the `k` nearest rows of X: for each query, or else for each row."""
    n = references(space)
    queries = np.arange(n, space.n, dtype=np.int64) if n < space.n else None
    count = space.n - n or n
    size = search_bytes(space, 0) + count * k * (16 if _suits_kdtree(space) else 32)
    require_memory(size, f"finding {k} neighbours of {count} rows", "pass fewer queries at a time")
    if not selects(space, k):
        indices, distances = neighbor_search(space, k, pool).nearest(k, queries, report)
        return indices, space.restore(distances)
    indices, distances = Selection(space, pool, portion(report, 0, 0.9)).nearest(k)
    if len(left := np.flatnonzero(np.isnan(distances[:, -1]))):
        search = neighbor_search(space, k, pool)
        indices[left], distances[left] = search.nearest(k, left + n % space.n, portion(report, 0.9, 1))
    return indices, space.restore(distances)


def search_bytes(space: Space, k: int) -> float:
    """About what a search needs for lists of `k`, apart from the filters, which it can do without."""
    return space.n * (9 * space.d + 12 * k + 60 if _suits_kdtree(space) else 14 * k + 250)


def _suits_kdtree(space: Space) -> bool:
    return space.has_points and space.d <= COLUMN_LIMIT
