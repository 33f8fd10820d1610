"""Arrays of one label for each row."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.core.dispatcher import Fill
from ..._kernels.kmeans.update.members import Members, Renumber
from ..._kernels.rows.pages import touch

# Temporaries cover this many rows at a time.
RANGE_ROWS = 2**18


def row_ranges(n: int) -> list[tuple[int, int]]:
    return [(start, min(start + RANGE_ROWS, n)) for start in range(0, n, RANGE_ROWS)]


def no_labels(n: int, pool: ThreadPool) -> np.ndarray:
    labels = np.empty(n, np.int32)
    touch((labels,), pool)
    pool.over(Fill(labels, -1), n, 0.5)
    return labels


def renumber(labels: np.ndarray, order: np.ndarray, pool: ThreadPool) -> None:
    """Give the label `c` to the rows that have `order[c]`."""
    pool.over(Renumber(labels, np.argsort(order).astype(np.int32)), len(labels), 0.5)


def count_labels(labels: np.ndarray, k: int, pool: ThreadPool) -> np.ndarray:
    return _counted(labels, None, k, pool).sizes()


def list_members(labels: np.ndarray, weights: np.ndarray | None, k: int, pool: ThreadPool) -> Members:
    members = _counted(labels, weights, k, pool)
    pool.over(members.place(), members.chunks, 2 * len(labels) / members.chunks)
    return members


def _counted(labels: np.ndarray, weights: np.ndarray | None, k: int, pool: ThreadPool) -> Members:
    members = Members(weights, labels, k)
    pool.over(members.count(), members.chunks, len(labels) / members.chunks)
    return members
