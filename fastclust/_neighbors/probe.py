"""Whether a kd-tree suits some rows, which depends less on their columns than on the dimensions they fill."""

from __future__ import annotations

import numpy as np

from .._core.threads import ThreadPool
from .._input.rows import Rows
from .._kernels.distances.source import NormSource, Shape
from .._kernels.mst.boruvka import COLUMN_LIMIT
from .._metrics import LARGEST, SQUARES
from .kdtree import build_kdtree

PROBES = 24
LEAF_ROWS = 64
# The tile's overhead for a row is as much as reading this many in a tree: the sweep of bench/test_trees.py.
FREE_ROWS = 500


def kdtree_prunes(points: np.ndarray, norm: int, most_share: float, pool: ThreadPool) -> bool:
    """Whether a search for the nearest row reads less than this share of the rows, on average."""
    n, d = points.shape
    if d > COLUMN_LIMIT:
        return False
    probes = np.arange(PROBES, dtype=np.int64) * n // PROBES
    source = NormSource(points, norm, Shape.SUM)

    def nearest(start: int, stop: int) -> np.ndarray:
        sums = source.block(probes, np.arange(start, stop, dtype=np.int64))
        return sums.min(axis=1, initial=np.inf, where=sums > 0)

    radii = np.min(pool.over(nearest, n, PROBES * (source.pair_ns + 2)), axis=0)
    tree = build_kdtree(Rows(points, n, d).reader(), n, LEAF_ROWS, pool)
    lows, highs = tree.boxes[tree.leaves].transpose(1, 2, 0).copy()
    sizes = tree.nodes[tree.leaves, 1] - tree.nodes[tree.leaves, 0]
    read = 0
    for point, radius in zip(points[probes, :, None], radii, strict=True):
        gaps = np.maximum(np.maximum(lows - point, point - highs), 0)
        sums = gaps.max(axis=0) if norm == LARGEST else (gaps * gaps if norm == SQUARES else gaps).sum(axis=0)
        read += sizes[sums <= radius].sum()
    return bool(read / PROBES < most_share * n + FREE_ROWS)
