"""Raw merges, which every algorithm emits, and their way into SciPy's matrix."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .._core.threads import SERIAL, ThreadPool
from .._kernels.dendrogram.labeling import linkage_matrix
from .._kernels.mst.edge_sort import sort_edges
from .._kernels.rows.duplicates import RowSet
from .._metrics import Space

STRETCH = 2**16  # merges whose roots are looked up side by side

# Among fewer, equal rows cost little, and ties then go as they do among given distances.
FEWEST_ROWS_FOR_COPIES = 250
SAMPLED_ROWS, SAMPLED_COPIES = 20_000, 4  # from so many rows on, a sample must first show so many copies


class Merges(NamedTuple):
    """Merge r joins the clusters that hold the two rows `pairs[r]`. A child comes before its parent."""

    pairs: np.ndarray  # int64 (n - 1, 2)
    heights: np.ndarray

    @staticmethod
    def none() -> Merges:
        return Merges(np.empty((0, 2), np.int64), np.empty(0))

    @staticmethod
    def joined(parts: Iterable[tuple[np.ndarray, np.ndarray]]) -> Merges:
        return Merges(*map(np.concatenate, zip(*parts, strict=True)))

    def by_height(self, pool: ThreadPool, ties_by_row: bool = False) -> Merges:
        """Sorted by height. Ties stay in their order, or else go by their first row, then their second."""
        return Merges(*sort_edges(self.pairs, self.heights, pool, ties_by_row))

    def matrix(self, pool: ThreadPool = SERIAL, lowest_rows: bool = False) -> np.ndarray:
        """It is quicker if each pair holds the `lowest_rows` of its two clusters, the lower first."""
        return linkage_matrix(self.pairs, self.heights, STRETCH, lowest_rows, pool)


class Copies(NamedTuple):
    """The rows that equal an earlier one. A tree is built on the others, since ties cost quadratic time."""

    rows: np.ndarray
    distinct: np.ndarray
    firsts: np.ndarray  # the first row that equals each row of the table

    def totals(self, weights: np.ndarray | None) -> np.ndarray:
        """The weight of each distinct row with its copies."""
        return np.bincount(self.firsts, weights)[self.distinct].astype(float)


def originals(space: Space, pool: ThreadPool) -> np.ndarray | None:
    """The first row that equals each. None if all differ, or if the metric may put equal rows apart."""
    return RowSet(space.readers[0]).originals(pool) if space.equal_rows_coincide else None


def find_copies(space: Space, pool: ThreadPool) -> Copies | None:
    """None if their ties would cost less than hashing all rows and copying the distinct ones.

    If the usual row occurs m times, a sample of 8 sqrt(n) rows holds about 32 (m - 1) equal pairs. So what
    passes unseen has fewer tied pairs than rows.
    """
    n = space.n
    if n < FEWEST_ROWS_FOR_COPIES or not space.equal_rows_coincide:
        return None
    if n >= SAMPLED_ROWS:
        sample = np.random.default_rng(0).choice(n, int(8 * n**0.5), replace=False)
        firsts = originals(space.take(sample), pool)
        if firsts is None or np.count_nonzero(firsts != np.arange(len(sample))) < SAMPLED_COPIES:
            return None
    if (firsts := originals(space, pool)) is None:
        return None
    is_copy = firsts != np.arange(n, dtype=np.int32)
    return Copies(np.flatnonzero(is_copy), np.flatnonzero(~is_copy), firsts)
