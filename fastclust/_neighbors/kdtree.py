"""Builds the kd-tree that k-means and the linkages search when there are few columns."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadPool, spans
from .._kernels.neighbors.kdtree import Divider, Grid, KdTree, measure
from .._kernels.rows.row_reader import RowReader

# One thread finishes a range of this many rows in its cache.
PIECE_ROWS = 8192
SAMPLE_ROWS = 1024


class Division(NamedTuple):
    """The leaves of a tree, from left to right."""

    order: np.ndarray  # of the rows
    starts: np.ndarray  # of each leaf in that order, and the end
    depths: np.ndarray  # of the cut at each start
    boxes: np.ndarray


def build_kdtree(reader: RowReader, n: int, leaf_size: int, pool: ThreadPool) -> KdTree:
    return KdTree(*divide_rows(reader, n, leaf_size, pool))


def divide_rows(reader: RowReader, n: int, leaf_size: int, pool: ThreadPool) -> Division:
    """Sort `n` dense, finite rows into leaves of 1 to `leaf_size`."""
    order = np.arange(n, dtype=np.int32)
    cuts = np.zeros(n + 1, np.uint8)
    pieces, waiting = [], [(0, n)]
    while waiting:
        start, stop = waiting.pop()
        if stop - start <= PIECE_ROWS:
            pieces.append((start, stop))
        else:
            bounds = start + _divide(reader, order[start:stop], cuts[start : stop + 1], pool)
            waiting += reversed([*pairwise([*bounds.tolist(), stop])])

    def finish(first: int, last: int) -> list[tuple[np.ndarray, np.ndarray]]:
        divider = Divider(reader, order, cuts, leaf_size, min(n, PIECE_ROWS))
        return [divider.leaves(*piece) for piece in pieces[first:last]]

    found = [leaves for part in pool.over(finish, len(pieces), 8 * n / len(pieces)) for leaves in part]
    starts, boxes = map(np.concatenate, zip(*found, strict=True))
    in_order = starts.argsort(kind="stable")
    starts = np.append(starts[in_order], np.int32(n))
    return Division(order, starts, cuts[starts], boxes.take(in_order, axis=0))


def _divide(reader: RowReader, order: np.ndarray, cuts: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """Sort a long range into two or more pieces, on all threads, and return their starts."""
    parts = [slice(*span) for span in spans(len(order), 2)]
    grid = Grid()
    if not grid.cover(measure(reader, order[:: len(order) // SAMPLE_ROWS].copy())):
        boxes = np.array(pool.map(lambda part: measure(reader, order[part]), parts))
        if not grid.cover(np.array([boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))])):
            cuts[PIECE_ROWS:-1:PIECE_ROWS] = KdTree.DEEPEST
            return np.arange(0, len(order), PIECE_ROWS)
    cells = np.empty(len(order), np.uint16)

    def count(part: slice) -> tuple[np.ndarray, np.ndarray]:
        return order[part].copy(), grid.count(reader, order[part], cells[part])

    rows, counts = zip(*pool.map(count, parts), strict=True)
    starts = grid.plan(np.array(counts), PIECE_ROWS, cuts)
    pool.map(lambda i: grid.scatter(rows[i], cells[parts[i]], starts[i], order), range(len(parts)))
    return starts[0]
