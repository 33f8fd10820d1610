"""Core distances under a large `min_samples`, selected from blocks of distances.

A sorted list of k neighbours takes about k^2 steps to fill, though only its last distance is wanted.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._core import routes
from .._core.progress import Report
from .._core.threads import ThreadPool
from .._core.tuning import CoreSelection, Neighbors
from .._kernels.distances.source import apply_shape
from .._metrics import LARGEST, SQUARES, Space
from .kdtree import divide_rows

BLOCK_DISTANCES = 2**18
LEAST_QUERIES = 16  # in a block, to repay reading its other rows
MOST_GROWTH = 4  # of the leaves, from the first try to the second
SLACK = 1e-12  # a box is measured with other roundings than the rows in it


def selects(space: Space, k: int) -> bool:
    """Whether to select the core distances, if a usual row needs `k` others."""
    rows = _usual_candidates(space, k)
    # A kd-tree offers near rows first, and tiles offer them in any order.
    insertions = k * (CoreSelection.TREE_INSERTIONS if _has_leaves(space) else 1 + math.log(rows / k))
    by_lists = insertions * (CoreSelection.INSERTION_NS + k / 8)
    pays = k >= CoreSelection.LEAST_NEIGHBORS and rows * (space.pair_ns + CoreSelection.PAIR_NS) < by_lists
    serves = rows <= CoreSelection.MOST_CANDIDATES and space.metric != "callable"
    return routes.choose("cores", selection=pays if serves else None, lists=True) == "selection"


def _has_leaves(space: Space) -> bool:
    return space.has_points and space.d <= Neighbors.KDTREE_COLUMNS


def _usual_candidates(space: Space, k: int) -> int:
    """About how many rows the leaves hold that reach as far from a leaf as its rows' `k` nearest."""
    if not _has_leaves(space):
        return max(space.n, k)
    return max(min((k + 2 * CoreSelection.LEAF_ROWS) * 2**space.d, space.n), k)


@dataclass
class Selection:
    """Finds the distance at which the rows near each weigh `enough`, as `k` others usually do."""

    space: Space
    k: int
    enough: float
    weights: np.ndarray | None

    def cores(self, pool: ThreadPool, report: Report) -> np.ndarray:
        """NaN is left for rows that need far more candidates than usual."""
        space, n = self.space, self.space.n
        usual = _usual_candidates(space, self.k)
        row_ns = usual * (space.pair_ns + CoreSelection.PAIR_NS)
        if usual < n:
            return self._by_leaves(usual, n * row_ns, pool, report)
        rows = np.arange(n, dtype=np.int64)
        parts = pool.over(lambda a, b: self._among(rows[a:b], rows), n, row_ns, LEAST_QUERIES, report=report)
        return np.concatenate(parts)

    def _by_leaves(self, usual: int, total_ns: float, pool: ThreadPool, report: Report) -> np.ndarray:
        """The rows of each leaf of a kd-tree meet those of the nearest leaves, then more if need be."""
        space, width = self.space, CoreSelection.LEAF_ROWS
        order, starts, _, boxes = divide_rows(space.readers[0], space.n, width, pool)
        lows, highs = np.ascontiguousarray(boxes.transpose(1, 2, 0))
        members, cores = np.full((len(boxes), width), -1, np.int64), np.full(space.n, np.nan)
        members[np.arange(width) < np.diff(starts)[:, None]] = order
        first_count = math.ceil(usual / 2 / space.n * len(boxes))

        def select(leaf: int) -> None:
            apart = np.maximum(lows - highs[:, [leaf]], lows[:, [leaf]] - highs).clip(0)
            terms = apart**2 if space.norm == SQUARES else apart
            bounds = np.append(terms.max(axis=0) if space.norm == LARGEST else terms.sum(axis=0), np.inf)
            bounds *= 1 - SLACK
            apply_shape(space.shape, bounds)
            queries, count = members[leaf][members[leaf] >= 0], first_count
            for _ in range(2):
                nearest = bounds.argpartition(count)
                candidates = members[nearest[:count]]
                found = self._among(queries, candidates[candidates >= 0])
                certain = found <= bounds[nearest[count]]  # no other row is nearer than that
                cores[queries[certain]], queries = found[certain], queries[~certain]
                reach = np.nan_to_num(found, nan=np.inf).max(initial=0)  # more rows can only lower these
                count = int(np.clip((bounds[:-1] < reach).sum(), 1, MOST_GROWTH * first_count))

        pool.map(select, range(len(boxes)), total_ns, report)
        return cores

    def _among(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """The core distances if there were no other rows, or NaN where these do not show them."""
        found, step = np.full(len(queries), np.nan), max(BLOCK_DISTANCES // len(candidates), LEAST_QUERIES)
        if len(candidates) <= self.k:
            return found
        for start in range(0, len(queries), step):
            part = slice(start, start + step)
            block = self.space.source.block(queries[part], candidates)
            if not self.space.has_points:  # all rows are candidates, and may not be at 0 from themselves
                block[np.arange(len(block)), queries[part]] = 0
            if self.weights is None:
                block.partition(place := math.ceil(self.enough) - 1, axis=1)
                found[part] = block[:, place]
            else:
                found[part] = self._weighted(block, self.weights[candidates])
        return found

    def _weighted(self, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Only twice as many distances as usual are sorted."""
        lines, count = np.arange(len(block))[:, None], min(2 * self.k, len(weights) - 1)
        nearest = block.argpartition(count, axis=1)[:, : count + 1]
        nearest = nearest[lines, block[lines, nearest].argsort(axis=1)]
        reached = weights[nearest].cumsum(axis=1) >= self.enough
        last = nearest[lines, reached.argmax(axis=1)[:, None]]
        return np.where(reached[:, -1], block[lines, last][:, 0], np.nan)
