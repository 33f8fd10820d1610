"""Raw merges, which every algorithm emits, and their way into SciPy's matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from .._core.threads import SERIAL, ThreadPool
from .._kernels.dendrogram.labeling import Numbering
from .._kernels.rows.duplicates import RowSet
from .._metrics import Space
from .mst.sorting import sort_edges

# Among fewer, equal rows cost little, and ties then go as they do among given distances.
FEWEST_ROWS_FOR_COPIES = 250
LARGE_TABLE = 20_000_000  # values

STRETCH = 2**15  # merges whose roots are looked up side by side


class Merges(NamedTuple):
    """Merge r joins the clusters that hold the two rows `pairs[r]`. A child comes before its parent."""

    pairs: np.ndarray  # int64 (n - 1, 2)
    heights: np.ndarray

    @staticmethod
    def joined(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Merges:
        return Merges(*map(np.concatenate, zip(*parts, strict=True)))

    def by_height(self, pool: ThreadPool) -> Merges:
        """Sorted by height, with ties left in their order."""
        return Merges(*sort_edges(self.pairs, self.heights, pool))

    def matrix(self, pool: ThreadPool = SERIAL) -> np.ndarray:
        n = len(self.heights)
        numbering = Numbering(np.ascontiguousarray(self.pairs), self.heights, STRETCH)
        pool.over(numbering.start(), n + 1, 10)
        for first in range(0, n, STRETCH):
            count = min(n - first, STRETCH)
            pool.over(numbering.look_up(first), count, 20)
            numbering.merge(count)
            pool.over(numbering.write(), count, 5)
        return numbering.matrix


def originals(space: Space, pool: ThreadPool) -> np.ndarray | None:
    """The first row that equals each. None if all differ, or if the metric may put equal rows apart."""
    return RowSet(space.readers[0]).originals(pool) if space.equal_rows_coincide else None


def merge_copies_first(
    space: Space,
    weights: np.ndarray | None,
    merge_distinct: Callable[[Space, np.ndarray | None], Merges],
    pool: ThreadPool,
) -> Merges:
    """Join equal rows at height 0, and leave two or more others to `merge_distinct(space, weights)`."""
    firsts = originals(space, pool) if space.n >= FEWEST_ROWS_FOR_COPIES else None
    if firsts is None:
        return merge_distinct(space, weights)
    counts = np.bincount(firsts)
    if space.parts[0].values.size >= LARGE_TABLE and np.square(counts[counts > 1]).sum() <= space.n:
        return merge_distinct(space, weights)  # so few ties cost less than a copy of the distinct rows
    is_copy = firsts != np.arange(space.n, dtype=np.int32)
    copies, distinct = np.flatnonzero(is_copy), np.flatnonzero(~is_copy)
    zeros = Merges(np.column_stack([firsts[copies], copies]), np.zeros(len(copies)))
    if len(distinct) == 1:
        return zeros
    totals = counts if weights is None else np.bincount(firsts, weights)
    rest = merge_distinct(space.take(distinct), totals[distinct].astype(float))
    return Merges.joined([zeros, (distinct[rest.pairs], rest.heights)])
