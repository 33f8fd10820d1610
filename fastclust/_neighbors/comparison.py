"""Compares many queries with many items, in tiles that any thread may take."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core.progress import Report, silent
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._kernels.core.dispatcher import Step
from .._kernels.filters.filter import PANEL_WIDTH
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import LONGEST_BLOCK, Comparer, Tiles

MUTUAL_SHARE = 0.4  # with fewer queries among the items, it saves little to compare each two only once
# Short blocks spend more on packing, so there are more than the fewest only for this much work in each.
FEWEST_BLOCKS = 16
USUAL_BLOCKS = 128
BLOCK_NS = 3e6
SHORTEST_BLOCK = 96
# The queries of a tile. With the longest block of others, a run of near copies still ends soon after Ctrl-C.
SHORTEST_RUN, LONGEST_RUN = 48, 256
SHORTEST_TILE_NS = 50e3
TILES_OF_A_THREAD = 8


@dataclass(frozen=True)
class Comparison:
    """Fills `lists` with the nearest `items` that have another label than the query."""

    lists: NeighborLists
    items: np.ndarray
    labels: np.ndarray
    pool: ThreadPool
    block_ns: float = BLOCK_NS

    def run(
        self,
        comparer: Comparer,
        queries: np.ndarray,
        report: Report = silent,
        floors: tuple[np.ndarray, np.ndarray] | tuple[()] = (),
    ) -> None:
        """All queries are among the items, or none."""
        others = self.items
        pair_ns = comparer.pair_ns + self.lists.keys.shape[1] // 100 * 10  # long lists take many insertions
        if len(queries) > MUTUAL_SHARE * len(others):
            is_query = np.zeros(len(self.labels), bool)
            is_query[queries] = True
            others = others[~is_query[others]]
        inner_pairs = len(queries) ** 2 // 2 if len(others) < len(self.items) else 0
        all_pairs = inner_pairs + len(queries) * len(others)
        tiles = Tiles(comparer, self.lists, self.labels, queries, *floors)
        self.pool.over(tiles.clear(), len(queries), 10 * self.lists.keys.shape[1])

        def compare(step: Step, count: int, first: int, pairs: int) -> None:
            self._over(
                step, count, pairs * pair_ns, lambda done, _: report(first + pairs * done // count, all_pairs)
            )

        if inner_pairs:
            starts = _blocks(len(queries), pair_ns, all_pairs * pair_ns / self.block_ns)
            compare(*tiles.among(starts, LONGEST_BLOCK // starts[1] * LONGEST_RUN), 0, inner_pairs)
        if all_pairs > inner_pairs:
            shape = self._tile_shape(len(queries), len(others), pair_ns)
            compare(*tiles.against(others, *shape), inner_pairs, all_pairs - inner_pairs)

    def rescored_share(self, filter: Comparer, queries: np.ndarray, others: np.ndarray) -> float:
        """Of their pairs, those that the filter has to score again even within the radii of full lists."""
        tiles, pairs = Tiles(filter, self.lists, self.labels, queries), len(queries) * len(others)
        step, count = tiles.against(
            others, *self._tile_shape(len(queries), len(others), filter.pair_ns), True
        )
        return self._over(step, count, pairs * filter.pair_ns).sum() / pairs

    def _over(self, step: Step, tiles: int, ns: float, report: Report | None = None) -> np.ndarray:
        """Each tile is a task, so that they start in their order, and lists are tight early."""
        return self.pool.over(step, tiles, ns / tiles, worst_ns=4 * LONGEST_TASK_NS, report=report)

    def _tile_shape(self, queries: int, others: int, pair_ns: float) -> tuple[int, int]:
        """Unlike blocks, these cannot change a key, so they may go by the number of threads.

        Threads share lists only where runs of their own would be too short.
        """
        threads = self.pool.size
        shortest = SHORTEST_RUN if others > LONGEST_BLOCK else PANEL_WIDTH  # else insertions take the time
        runs = min(threads * math.ceil(queries / LONGEST_RUN / threads), math.ceil(queries / shortest))
        run = min(PANEL_WIDTH * math.ceil(queries / PANEL_WIDTH / runs), queries)
        even = others / math.ceil(TILES_OF_A_THREAD * threads / runs) if threads > 1 else others
        wanted = max(even, SHORTEST_TILE_NS / pair_ns / max(run, PANEL_WIDTH), SHORTEST_BLOCK)
        return run, math.ceil(min(wanted, LONGEST_TASK_NS / pair_ns / run, LONGEST_BLOCK))


def _blocks(n: int, pair_ns: float, wanted: float) -> np.ndarray:
    """The starts of the blocks in which `n` queries meet each other: a power of two of them."""
    count, longest = 1, min(max(math.sqrt(LONGEST_TASK_NS / pair_ns), 2), LONGEST_BLOCK)
    most = min(max(wanted, FEWEST_BLOCKS), USUAL_BLOCKS, n / SHORTEST_BLOCK)
    while n > count * longest or 2 * count <= most:
        count *= 2
    unit = PANEL_WIDTH if n >= 2 * PANEL_WIDTH * count else 1
    return np.minimum(-(np.arange(count + 1, dtype=np.int64) * (-n // unit) // count) * unit, n)
