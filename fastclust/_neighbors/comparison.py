"""Compares many queries with many items, in steps whose tasks never write the same list."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core.progress import Report, silent
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._kernels.filters.filter import PANEL_WIDTH
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import LONGEST_BLOCK, Comparer, Tiles

MUTUAL_SHARE = 0.4  # with fewer queries among the items, it saves little to compare each two only once
# Short blocks spend more on packing, so there are more than the fewest only for this much work in each.
FEWEST_BLOCKS = 16
USUAL_BLOCKS = 128
BLOCK_NS = 3e6
SHORTEST_BLOCK = 96
LONGEST_RUN = 256  # of queries in a task against others
LONGEST_STRETCH = 16384  # of others, which all tasks of a step read from the shared cache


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
        afresh: bool = True,
    ) -> float:
        """All queries are among the items, or none. Returns the share of the pairs that were scored again."""
        others, pool = self.items, self.pool
        pair_ns = comparer.pair_ns + self.lists.keys.shape[1] // 100 * 10  # long lists take many insertions
        if len(queries) > MUTUAL_SHARE * len(others):
            is_query = np.zeros(len(self.labels), bool)
            is_query[queries] = True
            others = others[~is_query[others]]
        inner_pairs = len(queries) ** 2 // 2 if len(others) < len(self.items) else 0
        all_pairs, passed = max(inner_pairs + len(queries) * len(others), 1), 0.0
        tiles = Tiles(comparer, self.lists, self.labels, queries, *floors)
        pool.expect(all_pairs * pair_ns)
        if afresh:
            pool.over(tiles.clear(), len(queries), 10 * self.lists.keys.shape[1])

        def from_pair(first: int, pairs: int) -> Report:
            return lambda done, total: report(first + pairs * done // total, all_pairs)

        starts = _blocks(len(queries), pair_ns, all_pairs * pair_ns / self.block_ns)
        blocks = len(starts) - 1 if inner_pairs else 0
        for round in range(blocks):
            progress = from_pair(round * inner_pairs // blocks, inner_pairs // blocks)
            step, tasks = tiles.among(starts, round), blocks // 2 if round else blocks
            passed += pool.over(step, tasks, starts[1] ** 2 * pair_ns, report=progress).sum()
        # Unlike blocks and stretches, runs cannot change a key, so they may go by the number of threads.
        runs = pool.size * math.ceil(len(queries) / LONGEST_RUN / pool.size)
        run = PANEL_WIDTH * math.ceil(len(queries) / PANEL_WIDTH / runs)
        stretch = min(math.ceil(LONGEST_TASK_NS / pair_ns / min(LONGEST_RUN, len(queries))), LONGEST_STRETCH)
        for start in range(0, len(others), stretch):
            some = others[start : start + stretch]
            progress = from_pair(inner_pairs + start * len(queries), len(some) * len(queries))
            passed += pool.over(
                tiles.against(some), len(queries), len(some) * pair_ns, run, report=progress
            ).sum()
        return passed / all_pairs


def _blocks(n: int, pair_ns: float, wanted: float) -> np.ndarray:
    """The starts of the blocks in which `n` queries meet each other: a power of two of them."""
    count, longest = 1, min(max(math.sqrt(LONGEST_TASK_NS / pair_ns), 2), LONGEST_BLOCK)
    most = min(max(wanted, FEWEST_BLOCKS), USUAL_BLOCKS, n / SHORTEST_BLOCK)
    while n > count * longest or 2 * count <= most:
        count *= 2
    unit = PANEL_WIDTH if n >= 2 * PANEL_WIDTH * count else 1
    return np.minimum(-(np.arange(count + 1, dtype=np.int64) * (-n // unit) // count) * unit, n)
