"""The search for near neighbours where a kd-tree cannot help: each item is compared with all."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._core.progress import Report, silent
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._input.rows import Rows
from .._kernels.distances.source import PrecomputedSource, Source
from .._kernels.linkage.means.centroids import DenseMeans
from .._kernels.neighbors.knn_lists import NeighborLists
from .._kernels.neighbors.knn_tiles import Blocks, PairFilter

# `adopt(items, exact)` reads their fresh lists, and returns the items whose nearest these leave uncertain.
Adopt = Callable[[np.ndarray, bool], np.ndarray]

LONGEST_BLOCK = 2040
SHORTEST_BLOCK = 192
USUAL_BLOCKS = 16
# Given distances are read in long runs, and all of them when more than this share of the rows ask.
GIVEN_BLOCK = 8, LONGEST_BLOCK
GIVEN_SHARE = 0.2
PANEL_ROWS = 32  # a multiple of the rows in any CPU's panel
# The filter scales its largest value to about 2^40: squares do not overflow, and 2^-80 of it still counts.
FILTER_EXPONENT = 40


class NeighborSearch:
    """Keeps a list of `width` candidates for each item of `source`. Dense means are filtered in float32."""

    def __init__(self, source: Source, width: int, pool: ThreadPool) -> None:
        self.pool = pool
        self.candidates = NeighborLists(np.arange(source.n, dtype=np.int32), width)
        self.in_order = isinstance(source, PrecomputedSource)
        self.blocks = Blocks(source, self.candidates, *(GIVEN_BLOCK if self.in_order else [source.side] * 2))
        self.filter = _filter(source, self.candidates, pool) if isinstance(source, DenseMeans) else None

    def find_all(self, adopt: Adopt, report: Report) -> None:
        """The first search, in which each item stands alone."""
        items = np.arange(len(self.candidates.rank), dtype=np.int64)
        self.find(items, items, self.candidates.rank, adopt, report)

    def find(
        self,
        queries: np.ndarray,
        items: np.ndarray,
        labels: np.ndarray,
        adopt: Adopt,
        report: Report = silent,
    ) -> None:
        """Make certain, for each query, its nearest among those `items` that have another label."""
        if self.in_order and len(queries) > GIVEN_SHARE * len(items):
            queries = items
        if self.filter is not None and self._filter_helps(self.filter, queries, items, labels, adopt):
            queries = self._search(self.filter, queries, items, labels, adopt, report)
            report = silent
        if len(queries):
            self._search(self.blocks, queries, items, labels, adopt, report)

    def _filter_helps(
        self, filter: PairFilter, queries: np.ndarray, items: np.ndarray, labels: np.ndarray, adopt: Adopt
    ) -> bool:
        """False if it decides few of a sample, as when groups lie far apart or most distances tie."""
        if len(queries) < 64 * PANEL_ROWS:
            return True
        probes = queries[np.arange(PANEL_ROWS) * (len(queries) // PANEL_ROWS)]
        return len(self._search(filter, probes, items, labels, adopt)) < PANEL_ROWS / 3

    def _search(
        self,
        comparer: PairFilter | Blocks,
        queries: np.ndarray,
        items: np.ndarray,
        labels: np.ndarray,
        adopt: Adopt,
        report: Report = silent,
    ) -> np.ndarray:
        is_query = np.zeros(len(labels), bool)
        is_query[queries] = True
        if not self.in_order:
            items = items[labels[items].argsort(kind="stable")]
        queries, others = items[is_query[items]], items[~is_query[items]]
        self.candidates.reset(queries)
        pairs_done, all_pairs = 0, len(queries) * (len(items) + len(others)) // 2

        def compare(tasks: list[tuple[np.ndarray, np.ndarray]], mutual: bool) -> None:
            """Side by side, so no two tasks may write the same list."""
            nonlocal pairs_done
            pairs = sum(len(a) * len(b) for a, b in tasks)

            def run(first: int, last: int) -> None:
                for a, b in tasks[first:last]:
                    comparer.compare(a, b, labels, mutual)

            self.pool.over(run, len(tasks), pairs * comparer.pair_ns / len(tasks))
            pairs_done = min(pairs_done + pairs, all_pairs)
            report(pairs_done, all_pairs)

        task_pairs = LONGEST_TASK_NS / comparer.pair_ns
        blocks = even_blocks(queries, comparer.pair_ns)
        compare([(block, block) for block in blocks], False)
        for step in range(1, len(blocks)):  # a tournament, in which each block meets one other in a step
            compare([(block, blocks[i ^ step]) for i, block in enumerate(blocks) if i < i ^ step], True)
        if len(blocks) < self.pool.size:
            blocks = split(queries, PANEL_ROWS * math.ceil(len(queries) / PANEL_ROWS / self.pool.size))
        for stretch in split(others, math.ceil(task_pairs / len(blocks[-1]))):
            compare([(block, stretch) for block in blocks], False)
        exact = comparer is self.blocks
        return np.concatenate(self.pool.over(lambda a, b: adopt(queries[a:b], exact), len(queries), 300))


def split(items: np.ndarray, size: int) -> list[np.ndarray]:
    """Parts of `size` items, after one that takes what is over."""
    return [items[max(stop - size, 0) : stop] for stop in range(len(items), 0, -size)][::-1]


def even_blocks(items: np.ndarray, pair_ns: float) -> list[np.ndarray]:
    """The blocks in which queries meet each other: a power of two of them."""
    count, longest = 1, min(math.sqrt(LONGEST_TASK_NS / pair_ns), LONGEST_BLOCK)
    while len(items) > count * max(longest, 2) or (
        count < USUAL_BLOCKS and len(items) > count * SHORTEST_BLOCK
    ):
        count *= 2
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def _filter(means: DenseMeans, candidates: NeighborLists, pool: ThreadPool) -> PairFilter:
    points = means.anchors
    sample = np.sort(points[:: len(points) // 64 + 1], axis=0)
    center = sample[len(sample) // 2].copy()  # unlike the mean, the median ignores a sentinel
    largest = 2 * Rows(points, *points.shape).magnitude(pool)
    scale = math.ldexp(1, FILTER_EXPONENT - math.frexp(largest)[1])
    filter = PairFilter(means, candidates, center, scale)
    pool.over(filter.round_means, means.n, 5 + means.d)
    return filter
