"""Builds the kd-tree that k-means and the linkages search when there are few columns."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.neighbors.kd_sort import DEEPEST, PIECE_ROWS, LongRange, Pieces, RangeBoxes, RowNumbers
from .._kernels.neighbors.kdtree import KdTree
from .._kernels.rows.flags import flagged
from .._kernels.rows.row_reader import RowReader

SAMPLE_ROWS = 1024
# Each part of a long range counts its rows in a table of its own, and one thread adds those up.
PART_ROWS = 16384
MOST_PARTS = 128
# A range with more than this share of the rows gets all threads, and a shorter one gets one.
SHARED_RANGE = 1 / 32
# A cell of a grid may hold more rows than a piece should. Within these limits it is finished as one.
FEWEST_PIECES = 128
LONGEST_PIECE = 2**16


class Division(NamedTuple):
    """The leaves of a tree, from left to right."""

    order: np.ndarray  # of the rows
    starts: np.ndarray  # of each leaf in that order, and the end
    depths: np.ndarray  # of the cut at each start
    boxes: np.ndarray


def build_kdtree(reader: RowReader, n: int, leaf_size: int, pool: ThreadPool) -> KdTree:
    return KdTree(*divide_rows(reader, n, leaf_size, pool), pool)


def divide_rows(reader: RowReader, n: int, leaf_size: int, pool: ThreadPool) -> Division:
    order, cuts = sort_rows(reader, n, leaf_size, pool)
    starts = _starts(cuts, pool)
    return Division(order, starts, cuts[starts], _boxes(reader, order, starts, pool))


def sort_rows(reader: RowReader, n: int, leaf_size: int, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
    """An order of `n` dense rows in leaves of 1 to `leaf_size`, and the depth of the cut at each place."""
    pool.expect(100 * n)  # with whatever then uses the tree
    order, cuts = np.empty(n, np.int32), np.zeros(n + 1, np.uint8)
    pool.over(RowNumbers(order), n, 1)
    longest = max(PIECE_ROWS, min(n // FEWEST_PIECES, LONGEST_PIECE))

    def long_pieces(bounds: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = bounds
        starts = start + _divide(reader, order[start:stop], cuts[start : stop + 1], pool)
        return [(a, b) for a, b in pairwise(starts.tolist()) if b - a > longest]

    ranges = [(0, n)] if n > PIECE_ROWS else []
    while ranges:
        short = [(a, b) for a, b in ranges if b - a <= max(SHARED_RANGE * n, 2 * PART_ROWS)]
        found = [long_pieces(bounds) for bounds in set(ranges).difference(short)]
        found += pool.map(long_pieces, short, 10 * sum(b - a for a, b in short))
        ranges = [bounds for pieces in found for bounds in pieces]
    starts = _starts(cuts, pool)
    pool.over(Pieces(reader, order, starts, cuts, leaf_size), len(starts) - 1, 15 * n / (len(starts) - 1))
    return order, cuts


def _starts(cuts: np.ndarray, pool: ThreadPool) -> np.ndarray:
    return np.concatenate([[0], flagged(cuts, pool), [len(cuts) - 1]], dtype=np.int32)


def _boxes(reader: RowReader, order: np.ndarray, starts: np.ndarray, pool: ThreadPool) -> np.ndarray:
    step = RangeBoxes(reader, order, starts)
    pool.over(step, len(starts) - 1, 5 * len(order) / (len(starts) - 1))
    return step.boxes


def _divide(reader: RowReader, order: np.ndarray, cuts: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """Sort a long range into two or more pieces. Returns their starts, and the end."""
    n = len(order)
    parts = min(n // PART_ROWS + 1, MOST_PARTS)
    starts = np.linspace(0, n, parts + 1).astype(np.int32)
    sorter, sample = LongRange(reader, order, starts), order[:: n // SAMPLE_ROWS].copy()
    if not sorter.cover(_boxes(reader, sample, np.array([0, len(sample)], np.int32), pool)[0]):
        boxes = _boxes(reader, order, starts, pool)
        if not sorter.cover(np.array([boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))])):
            cuts[PIECE_ROWS:-1:PIECE_ROWS] = DEEPEST
            return np.append(np.arange(0, n, PIECE_ROWS), n)
    return sorter.sort(cuts, pool)
