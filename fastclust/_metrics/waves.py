"""Runs a sweep over all pairs on many threads."""

from __future__ import annotations

import math

from .._kernels.sweep import Sweep
from .._progress import Report
from .._threads import LONGEST_TASK_NS, SHORTEST_TASK_NS, Team

# Enough that few threads idle at the end of a wave: the silhouettes of bench/test_distances.py.
BANDS_FOR_A_THREAD = 32


def run_sweep(sweep: Sweep, team: Team, report: Report) -> None:
    """Cut the items into bands, and visit the pairs of bands in waves of equal `first + second`.

    No band occurs twice in a wave, so a visit may write to the items of both its bands. Each item meets the
    others in order and in the same blocks, however wide the bands are, so threads do not change a result.
    """
    side, pair_ns = sweep.source.side, sweep.source.pair_ns
    if sweep.n**2 * pair_ns < 8 * SHORTEST_TASK_NS:
        sweep.visit(0, 0, sweep.n)
        report(1, 1)
        return
    narrowest, widest = math.sqrt(2 * SHORTEST_TASK_NS / pair_ns), math.sqrt(LONGEST_TASK_NS / pair_ns)
    width = side * max(round(min(max(sweep.n / BANDS_FOR_A_THREAD / team.size, narrowest), widest) / side), 1)
    bands, done = -(-sweep.n // width), 0
    for wave in range(2 * bands - 1):
        firsts = range(max(wave - bands + 1, 0), wave // 2 + 1)
        team.map(lambda at: sweep.visit(*at, width), [(i * width, (wave - i) * width) for i in firsts])
        done += len(firsts)
        report(done, bands * (bands + 1) // 2)
