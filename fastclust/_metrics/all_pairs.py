"""Runs a sweep over all pairs on many threads."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement, islice

from .._core.progress import Report
from .._core.threads import LONGEST_TASK_NS, SHORTEST_TASK_NS, ThreadPool
from .._kernels.distances.all_pairs import Sweep

# Enough that few threads idle at the end of a wave: the silhouettes of bench/test_distances.py.
BANDS_FOR_A_THREAD = 32


def run_sweep(sweep: Sweep, pool: ThreadPool, report: Report) -> None:
    """Cut the items into bands, and visit each pair of bands.

    The blocks are the same however wide the bands are, so the number of threads does not change a result.
    """
    side, pair_ns = sweep.source.side, sweep.source.pair_ns
    narrowest, widest = math.sqrt(2 * SHORTEST_TASK_NS / pair_ns), math.sqrt(LONGEST_TASK_NS / pair_ns)
    width = side * max(round(min(max(sweep.n / BANDS_FOR_A_THREAD / pool.size, narrowest), widest) / side), 1)
    bands, done = -(-sweep.n // width), 0
    for squares in (_waves if sweep.in_waves else _strips)(bands, pool.size):
        pool.map(lambda at: sweep.visit(at[0] * width, at[1] * width, width), squares)
        done += len(squares)
        report(done, bands * (bands + 1) // 2)


def _waves(bands: int, threads: int) -> Iterator[list[tuple[int, int]]]:
    """No band occurs twice in a wave, and each meets the others in order."""
    for wave in range(2 * bands - 1):
        yield [(first, wave - first) for first in range(max(wave - bands + 1, 0), wave // 2 + 1)]


def _strips(bands: int, threads: int) -> Iterator[list[tuple[int, int]]]:
    squares = combinations_with_replacement(range(bands), 2)
    while strip := list(islice(squares, BANDS_FOR_A_THREAD * threads)):
        yield strip
