"""The rows packed into blocks: in their own order, by cluster, or by a kd-tree. Runs share one packing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._core.tuning import Blocks
from ..._kernels.filters.row_blocks import BLOCK_ROWS, RowBlocks
from ..._kernels.neighbors.box_tree import BoxTree
from ..._neighbors.filters import inverse_power_of_two
from ..._neighbors.kdtree import divide_rows
from ..problem.points import Points


class Tree(NamedTuple):
    leaves: RowBlocks
    boxes: BoxTree


def row_bytes(d: int, k: int) -> float:
    """What a search in blocks keeps for each row."""
    return 2 * d + 16 + (d / 2 + 4 * k) / BLOCK_ROWS


def tree_row_bytes(d: int) -> float:
    return 1.5 * row_bytes(d, 0)


def pair_ns(d: int) -> float:
    """About what it takes to score one row against one centre."""
    return (d + 6) * Blocks.COLUMN_NS / BLOCK_ROWS


def kept_tree(points: Points, pool: ThreadPool) -> Tree:
    def build() -> Tree:
        order, starts, _, boxes = divide_rows(points.exact_reader, points.n, BLOCK_ROWS, pool)
        return Tree(_keep(row_blocks(points, order, starts), points, pool), BoxTree(boxes, pool))

    return points.tree.get(Tree, build)


def kept_blocks(points: Points, pool: ThreadPool) -> RowBlocks:
    """The rows as last packed, or else in their own order."""
    return points.packing.get(RowBlocks, lambda: _keep(row_blocks(points), points, pool))


def sorted_blocks(
    points: Points, order: np.ndarray, labels: np.ndarray, centers: np.ndarray, pool: ThreadPool
) -> RowBlocks:
    """The rows in this order, which has these labels. A block's origin is the centre of its middle row."""
    starts = _even_starts(points.n)
    origin_of = labels[starts[:-1] + np.diff(starts) // 2]
    points.packing.take()  # freed before the next is made
    blocks = _blocks(points, order, starts, centers.copy(), origin_of)
    points.packing.put(_keep(blocks, points, pool))
    return blocks


def row_blocks(
    points: Points, order: np.ndarray | None = None, starts: np.ndarray | None = None
) -> RowBlocks:
    """Blocks that are packed only as they are searched. By default they are full, and in the rows' order."""
    starts = _even_starts(points.n) if starts is None else starts
    origin_of = np.arange(len(starts), dtype=np.int32) // Blocks.EACH_ORIGIN
    if points.d > Blocks.LOCAL_ORIGIN_COLUMNS and len(starts) > Blocks.EACH_ORIGIN:
        origins, origin_of[:] = points.frame.origin[None], 0
    else:
        places = starts[: -1 : Blocks.EACH_ORIGIN]
        origins = points.pick(places if order is None else order[places])
    return _blocks(points, order, starts, origins, origin_of)


def _even_starts(n: int) -> np.ndarray:
    return np.minimum(np.arange(0, n + BLOCK_ROWS, BLOCK_ROWS), n).astype(np.int32)


def _blocks(
    points: Points, order: np.ndarray | None, starts: np.ndarray, origins: np.ndarray, origin_of: np.ndarray
) -> RowBlocks:
    scale = inverse_power_of_two(points.units.magnitude / 2**30)
    return RowBlocks(points.exact_reader, order, starts, origins, origin_of, scale, points.incomplete)


def _keep(blocks: RowBlocks, points: Points, pool: ThreadPool) -> RowBlocks:
    pool.over(blocks.keep(), blocks.count, 2 * points.n * points.distance_ns / blocks.count)
    return blocks
