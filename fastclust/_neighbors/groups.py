"""Rough groups of near items, which change how long a search by tile takes, never what it finds.

A search that takes the items group by group meets near ones first, so its radii are tight early. It also
notes a floor for the distances of each two groups. When clusters lie apart, the lists of all their rows run
out at once, and then each row need only meet the few groups with the lowest floors.
"""

from __future__ import annotations

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import GROUP_LIMIT, Comparer, Tiles

ITEMS_IN_A_GROUP = 80
NEAR_QUERIES = 32


def pivots_of(n: int) -> np.ndarray:
    """Items spread evenly, by a stride that no period in the data shares."""
    count = min(n // ITEMS_IN_A_GROUP + 1, GROUP_LIMIT)
    return np.unique((np.arange(count) * 0.6180339887498949 % 1 * n).astype(np.int64))


class Groups:
    """The items by the pivot that is nearest to each."""

    def __init__(self, pivots: np.ndarray, nearest: np.ndarray) -> None:
        numbers = np.empty(len(nearest), np.uint8)
        numbers[pivots] = np.arange(len(pivots))
        groups = numbers[nearest]
        self.members = groups.argsort(kind="stable").astype(np.int64, copy=False)
        self.group_of = groups.astype(np.int32)
        self.starts = np.append(0, np.bincount(groups).cumsum()).astype(np.int64)
        self.floors = np.full((len(pivots), len(pivots)), np.inf)
        self.filter: Comparer | None = None  # that set the floors

    def watch(self, filter: Comparer) -> tuple[np.ndarray, np.ndarray]:
        """What the filter needs to set the floors, while all items meet all."""
        self.filter = filter
        return self.group_of, self.floors

    def find_near(
        self,
        lists: NeighborLists,
        queries: np.ndarray,
        labels: np.ndarray,
        limits: np.ndarray,
        pool: ThreadPool,
    ) -> None:
        """List lower bounds from the groups that may hold another label within the limit of each query's.

        A label with an infinite limit meets the nearest few.
        """
        assert self.filter is not None
        in_order = labels[self.members]
        lowest, highest = (
            extreme.reduceat(in_order, self.starts[:-1]) for extreme in (np.minimum, np.maximum)
        )
        group_labels = np.where(lowest == highest, lowest, np.int32(-1))
        queries = queries[(self.group_of[queries].astype(np.int64) << 32 | labels[queries]).argsort()]
        tiles = Tiles(
            self.filter, lists, labels, queries, self.group_of, np.minimum(self.floors, self.floors.T)
        )
        pool.over(tiles.clear(), len(queries), 20)
        step = tiles.near(self.members, self.starts, group_labels, limits[labels[queries]])
        worst_ns = len(labels) * self.filter.pair_ns
        pool.over(step, len(queries), worst_ns / 16, NEAR_QUERIES, worst_ns)
