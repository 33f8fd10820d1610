"""The search for near neighbours where a kd-tree cannot help: each query meets all items.

The coarsest filter that pays lists lower bounds. What those leave uncertain is searched by exact distances.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._core import routes
from .._core.progress import Report, silent
from .._core.threads import ThreadPool
from .._core.tuning import Neighbors
from .._kernels.distances.source import Shape, Source
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import LONGEST_BLOCK, ExactComparer
from .._kernels.neighbors.points import Points, RowPoints
from .._metrics import ABSOLUTES, SQUARES, Space
from .comparison import Comparison
from .groups import Groups, by_label
from .manhattan import ManhattanFilter
from .pair_filters import PairFilters

# `adopt(queries, exact)` reads their fresh lists, and returns those that an exact search must list again.
Adopt = Callable[[np.ndarray, bool], np.ndarray]

# Given distances are read in long runs, and all of them when more than this share of the rows ask.
GIVEN_SHAPE = 8, LONGEST_BLOCK
GIVEN_BLOCK_NS = 12e6
GIVEN_SHARE = 0.2


def filterable(space: Space) -> Points | ManhattanFilter | None:
    """What lets a search filter the distances of `space`, if anything does."""
    if space.norm == ABSOLUTES:
        return ManhattanFilter(space)
    if space.norm != SQUARES or space.shape == Shape.ARC:
        return None
    return RowPoints(space.readers, space.shape)


class TileSearch:
    """Keeps a list of `width` for each item of `source`, which reads given distances if `in_order`."""

    def __init__(
        self,
        source: Source,
        width: int,
        pool: ThreadPool,
        points: Points | ManhattanFilter | None = None,
        in_order: bool = False,
    ) -> None:
        self.source, self.pool, self.in_order = source, pool, in_order
        self.lists = NeighborLists(np.arange(source.n, dtype=np.int32), width)
        self.exact = ExactComparer(source, *(GIVEN_SHAPE if in_order else (source.side, source.side)))
        self.filters = PairFilters(points, pool) if isinstance(points, Points) else None
        self.manhattan = points if isinstance(points, ManhattanFilter) else None
        self.groups: Groups | None = None  # from the first search of all for all, if it was filtered

    def find(
        self,
        queries: np.ndarray,
        items: np.ndarray,
        adopt: Adopt,
        labels: np.ndarray | None = None,
        report: Report = silent,
    ) -> None:
        """List for each query its nearest `items` with another label, by default all but itself.

        The items ascend. All queries are among them, or all come after them.
        """
        if not len(queries):
            return
        comparison = Comparison(self.lists, items, self.lists.rank if labels is None else labels, self.pool)
        if self.in_order:
            comparison = replace(comparison, block_ns=GIVEN_BLOCK_NS)
            if len(queries) > GIVEN_SHARE * len(items) and len(self.lists.radius) >= len(items):
                queries = items
        elif labels is not None:
            queries = by_label(queries, labels)
        waiting, uncertain = _holding(report, 0), lambda probes: adopt(probes, False)
        if self.filters:
            name = self.filters.choose(queries, comparison, uncertain, waiting)
            if name != "exact":
                self._filter(self.filters, name, queries, comparison, report)
                queries, report = adopt(queries, False), _holding(report, 1)
        elif self.manhattan and (bounds := self.manhattan.choose(queries, comparison, uncertain, waiting)):
            comparison.run(bounds, queries, report)
            queries, report = adopt(queries, False), _holding(report, 1)
        if len(queries):
            comparison.run(self.exact, queries, report)
            adopt(queries, True)

    def _filter(
        self, filters: PairFilters, name: str, queries: np.ndarray, comparison: Comparison, report: Report
    ) -> None:
        waiting = _holding(report, 0)
        filter = filters.for_search(name, queries, comparison, waiting)
        is_first = len(queries) == self.source.n and self.groups is None
        groups_pay = len(queries) >= Neighbors.GROUPED_ROWS if is_first else None
        if routes.choose("tile_order", groups=groups_pay, rows=True) == "rows":
            comparison.run(filter, queries, report)
        else:
            groups = self.groups = Groups(self.source, filters.get(name), comparison, waiting)
            comparison.run(filter, groups.members, report, (groups.group_of, groups.floors))


def _holding(report: Report, share: int) -> Report:
    """Tells that the call is alive, during work before or after that which `report` measures."""
    return lambda done, total: report(share, 1)
