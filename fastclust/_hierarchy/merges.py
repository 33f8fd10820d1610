"""Raw merges, which every algorithm emits, and their way into SciPy's matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.progress import Report, silent
from .._core.threads import SERIAL, ThreadPool
from .._kernels.dendrogram.labeling import Numbering
from .._kernels.rows.duplicates import hash_rows, match_rows

# A later merge may be lower than an earlier one, so their merges stay in the order that they came in.
INVERTING_METHODS = ("centroid", "median")
# Below this many, NumPy's stable argsort is as quick as the sort of packed keys.
FEW_HEIGHTS = 1000
# With fewer, looking for equal rows takes longer than they can cost: the sweep of bench/test_trees.py.
FEWEST_ROWS_FOR_COPIES = 250


class Merges(NamedTuple):
    """Merge r joins the clusters that hold the two rows `pairs[r]`. A child comes before its parent."""

    pairs: np.ndarray  # int64 (n - 1, 2)
    heights: np.ndarray

    @staticmethod
    def joined(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Merges:
        return Merges(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, order: np.ndarray, pool: ThreadPool = SERIAL) -> Merges:
        taken = Merges(np.empty((len(order), 2), np.int64), np.empty(len(order)))

        def move(start: int, stop: int) -> None:
            self.pairs.take(order[start:stop], 0, taken.pairs[start:stop], "clip")
            self.heights.take(order[start:stop], 0, taken.heights[start:stop], "clip")

        pool.over(move, len(order), 10)
        return taken

    def by_height(self, pool: ThreadPool = SERIAL) -> Merges:
        """Sorted by height, with ties left in their order."""
        if len(self.heights) < FEW_HEIGHTS:
            order = self.heights.argsort(kind="stable")
            return Merges(self.pairs.take(order, 0), self.heights[order])
        # NumPy sorts plain integers several times faster than it argsorts. Heights are not negative, so their
        # bits sort as they do, and the lowest bits can make way for the position.
        low_bits = (1 << len(self.heights).bit_length()) - 1
        keys = self.heights.view(np.int64) & (2**63 - 1 - low_bits)
        keys |= np.arange(len(keys))
        keys.sort()
        keys &= low_bits
        merges = self.take(keys, pool)
        if (merges.heights[1:] < merges.heights[:-1]).any():
            order = merges.heights.argsort(kind="stable")  # quick, as they are nearly sorted
            moved = np.flatnonzero(order != np.arange(len(order)))
            merges.pairs[moved], merges.heights[moved] = merges.take(order[moved])
        return merges

    def with_ties_by_row(self) -> Merges:
        """Sorted edges of a spanning tree, with each run of equal heights put in the order of its rows."""
        rises = self.heights[1:] != self.heights[:-1]
        if np.count_nonzero(rises) == len(rises):
            return self
        tied = np.flatnonzero(~(np.append(True, rises) & np.append(rises, True)))
        pairs = self.pairs.take(tied, 0)
        order = (pairs[:, 0] << 32 | pairs[:, 1]).argsort()
        self.pairs[tied] = Merges(pairs, self.heights[tied]).take(order).by_height().pairs
        return self

    def matrix(self) -> np.ndarray:
        numbering = Numbering(np.ascontiguousarray(self.pairs), self.heights)
        SERIAL.over(numbering.write, len(self.heights), 50)
        return numbering.matrix


def merge_copies_first(
    points: np.ndarray,
    weights: np.ndarray | None,
    merge_distinct: Callable[[np.ndarray, np.ndarray | None], Merges],
    pool: ThreadPool,
    report: Report = silent,
) -> Merges:
    """Join equal rows at height 0, and leave the rest to `merge_distinct(points, weights)`."""
    n, d = points.shape
    if n < FEWEST_ROWS_FOR_COPIES:
        return merge_distinct(points, weights)
    hashes, originals = np.empty(n, np.uint64), np.empty(n, np.int32)
    pool.over(partial(hash_rows, points, hashes), n, 2 * d)
    SERIAL.over(
        partial(match_rows, points, hashes, np.zeros(2 << n.bit_length(), np.int32), originals), n, 10 + d
    )
    del hashes
    is_copy = originals != np.arange(n, dtype=np.int32)
    if not is_copy.any():
        del originals, is_copy
        return merge_distinct(points, weights)
    copies, distinct = np.flatnonzero(is_copy), np.flatnonzero(~is_copy)
    zeros = Merges(np.column_stack([originals[copies], copies]), np.zeros(len(copies)))
    if len(distinct) == 1:
        report(n - 1, n - 1)
        return zeros
    rest = merge_distinct(points.take(distinct, 0), np.bincount(originals, weights)[distinct].astype(float))
    return Merges.joined([zeros, (distinct[rest.pairs], rest.heights)])
