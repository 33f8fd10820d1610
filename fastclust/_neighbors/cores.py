"""Core distances: how far each row must look to find rows that weigh `min_samples`, itself included."""

from __future__ import annotations

import math

import numpy as np

from .._core.progress import Report, portion
from .._core.threads import ThreadPool
from .._kernels.neighbors.knn_lists import CoreDistances, NeighborLists
from .._metrics import Space
from .search import Search
from .selection import Selection, selects

# Lists for all rows are this short, or else hold this many entries in all. Longer ones are made in batches.
ALWAYS_LISTED = 32
MOST_ENTRIES = 2**22
# Weights that add up to `min_samples` on paper, such as thirty of 0.1, may miss it by this share.
ROUNDING = 1e-12


def usual_neighbors(min_samples: int, weights: np.ndarray | None, n: int) -> int:
    """How many other rows a usual row needs."""
    weight = 1.0 if weights is None else float(np.median(weights[:: n // 1000 + 1]))
    return max(math.ceil(min(min_samples / weight, n)) - 1, 1)


def listed_neighbors(space: Space, k: int) -> int:
    """How many to list for all rows at once, if `k` are needed."""
    return k if (k <= ALWAYS_LISTED or k * space.n <= MOST_ENTRIES) and not selects(space, k) else 1


def core_distances(
    space: Space,
    search: Search,
    lists: NeighborLists,
    min_samples: int,
    weights: np.ndarray | None,
    pool: ThreadPool,
    report: Report,
) -> np.ndarray:
    """Those of the rows in the order of their `lists`. All weights together must reach `min_samples`."""
    n, rows = search.n, lists.rank
    enough, cores = min_samples * (1 - ROUNDING), np.empty(n)
    own = None if weights is None else weights[rows]
    pool.over(CoreDistances(lists.keys, lists.items, own, own, enough, cores), n, 2 * lists.keys.shape[1])
    if selects(space, k := usual_neighbors(min_samples, weights, n)):
        cores = Selection(space, pool, portion(report, 0, 0.9)).cores(k, enough, weights)[rows]
        report = portion(report, 0.9, 1)
    short = np.flatnonzero(np.isnan(cores))  # of lists that were too short
    short = short[rows[short].argsort()]
    k, done = 4 * k if k <= lists.keys.shape[1] else k, 0.0
    while len(short):
        k = min(k, n - 1)
        batches = np.split(short, np.flatnonzero(np.diff(rows[short] // max(MOST_ENTRIES // k, 64))) + 1)
        for batch in batches:
            queries, found = rows[batch].astype(np.int64), np.empty(len(batch))
            begun, done = done, done + (1 - done) / 4 if weights is not None else done + len(batch) / n
            indices, distances = search.nearest(k, queries, portion(report, begun, min(done, 1)))
            own = None if weights is None else weights[queries]
            step = CoreDistances(distances, indices.astype(np.int32), weights, own, enough, found)
            pool.over(step, len(batch), k)
            cores[batch] = found if k < n - 1 else np.where(np.isnan(found), distances[:, -1], found)
        short, k = short[np.isnan(cores[short])], 4 * k
    return cores
