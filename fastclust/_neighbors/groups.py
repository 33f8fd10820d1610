"""Rough groups of near items, which change how long a search by tile takes, never what it finds.

A search that takes the items group by group meets near ones first, so its radii are tight early. It also
notes a floor for the distances of each two groups. When clusters lie apart, the lists of all their rows run
out at once, and then each row need only meet the few groups with the lowest floors.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from .._core.progress import Report
from .._core.threads import ThreadPool
from .._kernels.distances.source import Source
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import GROUP_LIMIT, Comparer, Tiles
from .comparison import Comparison

ITEMS_IN_A_GROUP = 80
NEAR_QUERIES = 32
GOLDEN_RATIO = 1.618033988749895  # its multiples spread evenly, whatever period the data has


def spread(items: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of them, in order."""
    places = (_fractions(count) * len(items)).astype(np.int64)
    return items[places[np.append(True, places[1:] != places[:-1])]]


@cache
def _fractions(count: int) -> np.ndarray:
    return np.sort(np.arange(count) * GOLDEN_RATIO % 1)


def by_label(items: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """So that a panel can skip the items of its own label. Their low 16 bits suffice, and sort quickly."""
    return items[labels[items].astype(np.uint16).argsort(kind="stable")]


def _tour(distances: np.ndarray) -> list[int]:
    """Always on to the nearest that is left, so that near groups meet in the first rounds."""
    order = [0]
    while len(order) < len(distances):
        distances[:, order[-1]] = np.inf
        order.append(int(distances[order[-1]].argmin()))
    return order


class Groups:
    """All items by the pivot that `filter` puts nearest. Its search of all for all sets the floors."""

    def __init__(self, source: Source, filter: Comparer, comparison: Comparison, report: Report) -> None:
        n, self.filter = len(comparison.items), filter
        count = min(n // ITEMS_IN_A_GROUP + 1, GROUP_LIMIT)
        pivots = spread(comparison.items, count)
        lists, others = (
            NeighborLists(comparison.lists.rank, 1),
            np.delete(np.arange(n, dtype=np.int64), pivots),
        )
        replace(comparison, lists=lists, items=pivots).run(filter, others, report)
        lists.items[pivots, 0] = pivots
        numbers = np.empty(n, np.uint8)
        numbers[pivots[_tour(source.block(pivots, pivots))]] = np.arange(len(pivots))
        groups = numbers[lists.items[:, 0]]
        self.members = groups.argsort(kind="stable").astype(np.int64, copy=False)
        self.group_of = groups.astype(np.int32)
        self.starts = np.append(0, np.bincount(groups).cumsum()).astype(np.int64)
        self.floors = np.full((len(pivots), len(pivots)), np.inf)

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
        in_order = labels[self.members]
        lowest, highest = (
            extreme.reduceat(in_order, self.starts[:-1]) for extreme in (np.minimum, np.maximum)
        )
        group_labels = np.where(lowest == highest, lowest, np.int32(-1))
        queries = by_label(queries, labels)
        queries = queries[self.group_of[queries].astype(np.uint8).argsort(kind="stable")]
        tiles = Tiles(
            self.filter, lists, labels, queries, self.group_of, np.minimum(self.floors, self.floors.T)
        )
        pool.over(tiles.clear(), len(queries), 20)
        step = tiles.near(self.members, self.starts, group_labels, limits[labels[queries]])
        worst_ns = len(labels) * self.filter.pair_ns
        pool.over(step, len(queries), worst_ns / 16, NEAR_QUERIES, worst_ns)
