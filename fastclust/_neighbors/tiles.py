"""The search for near neighbours where a kd-tree cannot help: each query meets all items.

Filters list lower bounds, from the coarsest that pays. What one leaves uncertain goes to a finer one, and at
last to exact distances.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import routes
from .._core.progress import Report, silent
from .._core.resources import ALWAYS_FITS, memory_left
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._core.tuning import Neighbors
from .._kernels.distances.source import Shape, Source
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import LONGEST_BLOCK, Comparer, ExactComparer, Tiles
from .._kernels.neighbors.pair_filter import PairFilter
from .._kernels.neighbors.points import Points, RowPoints
from .._metrics import SQUARES, Space
from .filters import Frame, find_frame, new_filter, serving_filters
from .groups import Groups

# `adopt(queries, exact)` reads their fresh lists, and returns those that a finer search must list again.
Adopt = Callable[[np.ndarray, bool], np.ndarray]

VALUE_BYTES = {"int8": 2, "int16": 2, "float32": 4}  # that each filter keeps
PANEL_ROWS = 32  # a multiple of the rows in any CPU's panel
# Enough tasks in a step for 64 threads, where the blocks are still long enough to repay packing.
USUAL_TASKS = 64
SHORTEST_BLOCK = 192
LONGEST_STRETCH = 16384  # of others, which all tasks of a step read from the shared cache
# Given distances are read in long runs, and all of them when more than this share of the rows ask.
GIVEN_SHAPE = 8, 1024
GIVEN_BLOCKS = 16
GIVEN_SHARE = 0.2


def points_of(space: Space) -> Points | None:
    """What lets a search filter the distances of `space`, if they come from squared differences."""
    if space.norm != SQUARES or space.shape == Shape.ARC:
        return None
    return RowPoints(space.readers, space.shape)


def _filter_names(points: Points) -> list[str]:
    """The filters that may pay, from the coarsest, if their codes take at most half of the memory left."""
    names = [name for name in serving_filters(points.d) if name in VALUE_BYTES]
    names = [name for name in names if name != "int8" or points.d >= Neighbors.INT8_COLUMNS]
    sizes = {name: points.n * (VALUE_BYTES[name] * points.d + 100) for name in names}
    return [name for name in names if sizes[name] <= ALWAYS_FITS or sizes[name] <= memory_left() / 2]


class Request(NamedTuple):
    """The items that queries meet, unless they have the same label."""

    items: np.ndarray
    labels: np.ndarray


class TileSearch:
    """Keeps a list of `width` for each item of `source`, which reads given distances if `in_order`."""

    def __init__(
        self,
        source: Source,
        width: int,
        pool: ThreadPool,
        points: Points | None = None,
        in_order: bool = False,
    ) -> None:
        self.source, self.pool, self.points, self.in_order = source, pool, points, in_order
        self.lists = NeighborLists(np.arange(source.n, dtype=np.int32), width)
        self.exact = ExactComparer(source, *(GIVEN_SHAPE if in_order else (source.side, source.side)))
        self.names = _filter_names(points) if points else []
        self._filters: dict[str, PairFilter] = {}
        self._turned_away: Counter[str] = Counter()  # queries, while a filter was not worth its encoding

    def find(
        self,
        queries: np.ndarray,
        items: np.ndarray,
        adopt: Adopt,
        labels: np.ndarray | None = None,
        report: Report = silent,
        groups: Groups | None = None,
    ) -> None:
        """List for each query its nearest `items` with another label, by default all but itself.

        All queries are among the items, or none. The first filter to serve sets the floors of `groups`.
        """
        request, names = (
            Request(items, self.lists.rank if labels is None else labels),
            list(self.names),
        )
        if self.in_order and len(queries) > GIVEN_SHARE * len(items) and len(self.lists.radius) >= len(items):
            queries = items
        while len(queries):
            pays = {name: partial(self._pays, name, queries, request, adopt) for name in names}
            name = routes.choose("pair_filter", **pays, exact=True)
            if name == "exact":
                queries, groups = np.sort(queries), None
            if labels is not None and not self.in_order:
                queries = queries[labels[queries].argsort(kind="stable")]
            comparer = self.exact if name == "exact" else self.filter(name, queries, items)
            self.compare(comparer, queries, request, report, groups)
            queries = adopt(queries, name == "exact")
            if name == "exact":
                break
            # Float32 seldom decides what 16 bits have just left open.
            names, report, groups = (
                [other for other in self.names if other != name and name == "int8"],
                silent,
                None,
            )

    def filter(self, name: str, *chosen: np.ndarray) -> PairFilter:
        """The filter of this name, with the codes of the chosen items up to date."""
        points = self.points
        assert points is not None
        if name not in self._filters:
            frame = find_frame(lambda rows: points.take(np.array(rows, np.int64)), points.n, 2.0**30)
            codec = new_filter(name, Frame(np.zeros(points.d), frame.scale))
            pair_ns = 0.25 + Neighbors.COLUMN_NS[name] * points.d
            self._filters[name] = PairFilter(codec, points, frame.origin, pair_ns)
        filter = self._filters[name]
        for items in chosen:
            if self.pool.over(filter.encode(items), len(items), 20 + points.d).any():
                filter.use_terms()
        return filter

    def _pays(self, name: str, queries: np.ndarray, request: Request, adopt: Adopt) -> bool:
        """False for a few queries, or if it decides too few of a sample, as when groups lie far apart."""
        if name not in self._filters:
            self._turned_away[name] += min(len(queries), len(request.items)) + Neighbors.PACKING_QUERIES
            if self._turned_away[name] < Neighbors.ENCODING_QUERIES:
                return False
        if len(queries) < 64 * PANEL_ROWS:
            return True
        probes = queries[np.arange(PANEL_ROWS) * (len(queries) // PANEL_ROWS)]
        self.compare(self.filter(name, probes, request.items), probes, request)
        if len(adopt(probes, False)) < Neighbors.MOST_UNCERTAIN[name] * PANEL_ROWS:
            return True
        if name != self.names[-1]:
            self.names.remove(name)
            del self._filters[name]
        return False

    def compare(
        self,
        comparer: Comparer,
        queries: np.ndarray,
        request: Request,
        report: Report = silent,
        groups: Groups | None = None,
    ) -> None:
        """Fill the lists of the queries anew, with each pair of them compared once."""
        is_query = np.zeros(self.source.n, bool)
        is_query[queries] = True
        others, pair_ns = request.items[~is_query[request.items]], comparer.pair_ns
        inner_pairs = len(queries) ** 2 // 2 if len(others) < len(request.items) else 0
        all_pairs = max(inner_pairs + len(queries) * len(others), 1)
        tiles = Tiles(
            comparer, self.lists, request.labels, queries, *(groups.watch(comparer) if groups else ())
        )
        self.pool.over(tiles.clear(), len(queries), 20)

        def from_pair(first: int, pairs: int) -> Report:
            return lambda done, total: report(first + pairs * done // total, all_pairs)

        if inner_pairs:
            starts = self._blocks(len(queries), pair_ns)
            blocks = len(starts) - 1
            for round in range(blocks):
                tasks = blocks // 2 if round else blocks
                progress = from_pair(round * inner_pairs // blocks, inner_pairs // blocks)
                self.pool.over(tiles.among(starts, round), tasks, starts[1] ** 2 * pair_ns, report=progress)
        run = PANEL_ROWS * min(math.ceil(len(queries) / PANEL_ROWS / USUAL_TASKS), 8)
        stretch = min(math.ceil(LONGEST_TASK_NS / pair_ns / min(run, len(queries))), LONGEST_STRETCH)
        for start in range(0, len(others), stretch):
            some = others[start : start + stretch]
            progress = from_pair(inner_pairs + start * len(queries), len(some) * len(queries))
            self.pool.over(tiles.against(some), len(queries), len(some) * pair_ns, run, report=progress)

    def _blocks(self, n: int, pair_ns: float) -> np.ndarray:
        """The starts of the blocks in which `n` queries meet each other: a power of two of them."""
        longest = GIVEN_SHAPE[1] if self.in_order else LONGEST_BLOCK
        count, longest = 1, min(max(math.sqrt(LONGEST_TASK_NS / pair_ns), 2), longest)
        most = GIVEN_BLOCKS if self.in_order else 2 * USUAL_TASKS
        while n > count * longest or (count < most and n >= 2 * count * SHORTEST_BLOCK):
            count *= 2
        unit = PANEL_ROWS if n >= 2 * PANEL_ROWS * count else 1
        return np.minimum(-(np.arange(count + 1, dtype=np.int64) * (-n // unit) // count) * unit, n)
