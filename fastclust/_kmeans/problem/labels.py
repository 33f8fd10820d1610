"""Arrays of one label for each row."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.core.dispatcher import Fill

# Temporaries cover this many rows at a time.
RANGE_ROWS = 2**18


def row_ranges(n: int) -> list[tuple[int, int]]:
    return [(start, min(start + RANGE_ROWS, n)) for start in range(0, n, RANGE_ROWS)]


def no_labels(n: int, pool: ThreadPool) -> np.ndarray:
    labels = np.empty(n, np.int32)
    pool.over(Fill(labels, -1), n, 1)
    return labels


def count_labels(labels: np.ndarray, k: int) -> np.ndarray:
    sizes = np.zeros(k, np.int64)
    for start, stop in row_ranges(len(labels)):
        sizes += np.bincount(labels[start:stop], minlength=k)
    return sizes
