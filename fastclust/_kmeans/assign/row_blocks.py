"""The rows packed into leaves: in their own order, by cluster, or by a kd-tree. Runs share one packing."""

from __future__ import annotations

import weakref
from typing import NamedTuple

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.filters.row_blocks import BLOCK_ROWS, RowBlocks
from ..._kernels.neighbors.box_tree import BoxTree
from ..._neighbors.kdtree import divide_rows
from ..problem.points import Points, inverse_power_of_two

# On a CPU with leaves of 64 rows, one column of a row against one centre: the Lloyd benchmarks.
VALUE_NS = 1.6 / BLOCK_ROWS
LEAVES_AN_ORIGIN = 16  # the centres are packed anew for each origin
LOCAL_COLUMNS = 12  # with more, the median is nearer to most rows than a row from their own leaves is


class Tree(NamedTuple):
    leaves: RowBlocks
    nests: BoxTree


class Runs(NamedTuple):
    leaves: RowBlocks
    is_sorted: bool


def row_bytes(d: int, k: int) -> float:
    """What a search in leaves keeps for each row."""
    return 2 * d + 16 + (d / 2 + 4 * k) / BLOCK_ROWS


def tree_row_bytes(d: int) -> float:
    return 1.5 * row_bytes(d, 0)


def tree_leaves(points: Points, pool: ThreadPool) -> Tree:
    return points.tree.get(Tree, lambda: _plant(points, pool))


def _plant(points: Points, pool: ThreadPool) -> Tree:
    order, starts, _, boxes = divide_rows(points.reader, points.n, BLOCK_ROWS, pool)
    return Tree(_pack(points, order, starts, pool), BoxTree(boxes))


def run_leaves(points: Points, pool: ThreadPool) -> Runs:
    """Runs of rows as last packed, or else in their own order."""
    return points.packing.get(Runs, lambda: Runs(_pack(points, None, _run_starts(points.n), pool), False))


def sorted_leaves(
    points: Points, order: np.ndarray, labels: np.ndarray, centers: np.ndarray, pool: ThreadPool
) -> Runs:
    """Runs of rows in this order, which has these labels. Each leaf lies about its middle row's centre."""
    starts = _run_starts(points.n)
    origins = centers.copy(), labels[starts[:-1] + np.diff(starts) // 2]
    runs = Runs(_pack(points, order, starts, pool, origins, _vacated_room(points)), True)
    points.packing.put(runs)
    return runs


def _vacated_room(points: Points) -> np.ndarray | None:
    """Drop the last packing. Unless a run still searches it, its memory saves clearing fresh pages."""
    if not isinstance(runs := points.packing.take(), Runs):
        return None
    room, leaves = runs.leaves.room, weakref.ref(runs.leaves)
    del runs
    return room if leaves() is None else None


def passing_leaves(points: Points) -> RowBlocks:
    """Runs of rows that are packed only as they are searched."""
    return _pack(points, None, _run_starts(points.n), None)


def _run_starts(n: int) -> np.ndarray:
    starts = np.arange(0, n + BLOCK_ROWS, BLOCK_ROWS).astype(np.int32)
    starts[-1] = n
    return starts


def _pack(
    points: Points,
    order: np.ndarray | None,
    starts: np.ndarray,
    pool: ThreadPool | None,
    origins: tuple[np.ndarray, np.ndarray] | None = None,
    room: np.ndarray | None = None,
) -> RowBlocks:
    """`origins` are some points, and the one that each leaf takes. Without a `pool` nothing is kept."""
    places, origin_of = origins or _usual_origins(points, order, starts)
    scale = inverse_power_of_two(points.units.magnitude / 2**30)
    leaves = RowBlocks(points.reader, order, starts, places, origin_of, scale, pool is not None, room)
    if pool is not None:
        pool.over(leaves.pack, leaves.count, 2 * points.n * points.distance_ns / leaves.count)
    return leaves


def _usual_origins(
    points: Points, order: np.ndarray | None, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if points.d > LOCAL_COLUMNS and len(starts) > LEAVES_AN_ORIGIN:
        return points.frame.origin[None], np.zeros(len(starts), np.int32)
    places = starts[:-1:LEAVES_AN_ORIGIN]
    origin_of = np.arange(len(starts), dtype=np.int32) // LEAVES_AN_ORIGIN
    return points.pick(places if order is None else order[places]), origin_of
