"""Runs a sweep over all pairs on many threads."""

from __future__ import annotations

from .._core.progress import Report
from .._core.threads import ThreadPool
from .._kernels.distances.all_pairs import Sweep


def run_sweep(sweep: Sweep, pool: ThreadPool, report: Report) -> None:
    """Visit each pair of bands. No band occurs twice in a wave, and each meets the others in order."""
    bands, block_ns = -(-sweep.n // sweep.side), sweep.side**2 * sweep.source.pair_ns
    blocks, done = bands * (bands + 1) // 2, 0
    if sweep.in_waves:
        for sweep.wave in range(2 * bands - 1):
            count = sweep.wave // 2 - max(sweep.wave - bands + 1, 0) + 1
            pool.over(sweep, count, block_ns)
            done += count
            report(done, blocks)
    else:
        pool.over(sweep, blocks, block_ns, report=report)
        report(blocks, blocks)
