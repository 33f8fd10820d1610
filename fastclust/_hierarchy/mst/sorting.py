"""Sorts edges or merges by length, on all threads."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.mst.edge_sort import EdgeSort

PART_EDGES = 16384
MOST_PARTS = 256


def sort_edges(
    pairs: np.ndarray, lengths: np.ndarray, pool: ThreadPool, ties_by_row: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Sorted copies. Equal lengths stay in their order, or else go by their first row, then their second."""
    n = len(lengths)
    if n == 0:
        return pairs, lengths
    parts = min(n // PART_EDGES + 1, MOST_PARTS)
    sort = EdgeSort(np.ascontiguousarray(pairs), np.ascontiguousarray(lengths), ties_by_row, parts)
    pool.over(sort.count(), parts, 8 * n / parts)
    pool.over(sort.scatter(), parts, 5 * n / parts)
    pool.over(sort.finish(), sort.buckets, 15 * n / sort.buckets)
    return sort.edges()
