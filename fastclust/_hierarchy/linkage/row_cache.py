"""Which rows of a matrix of clusters are held, when not all fit."""

from __future__ import annotations

import numpy as np

from ..._core.progress import Report
from ..._core.threads import ThreadPool
from ..._kernels.linkage.matrix.member_clusters import MemberClusters
from ..._kernels.linkage.matrix.nn_matrix import MatrixLoop

FEWEST_ROWS = 24
# Rows are computed for at least this many members at once: more fill the tile better, but may never be read.
FEWEST_MEMBERS = 12
BLOCK_COLUMNS = 128


class RowCache:
    def __init__(self, loop: MatrixLoop, clusters: MemberClusters, pool: ThreadPool) -> None:
        self.loop, self.clusters, self.pool = loop, clusters, pool

    def load(self, report: Report) -> None:
        """Compute the row that the loop wants, and some that it is likely to want next."""
        loop, clusters = self.loop, self.clusters
        batch = np.sort(np.append(loop.wanted, self._likely()))
        slots, everyone = self._vacate(len(batch)), np.arange(loop.n)

        def compute(start: int, stop: int) -> None:
            for left in range(start, stop, BLOCK_COLUMNS):
                columns = slice(left, min(left + BLOCK_COLUMNS, stop))
                loop.rows[slots, columns] = clusters.block(batch, everyone[columns])

        member_ns = clusters.base.pair_ns * clusters.base.n / loop.n
        self.pool.over(compute, loop.n, (clusters.sizes[batch].sum() + 6) * member_ns, report=report)
        loop.rows[slots, batch] = np.inf
        loop.slots[batch], loop.replayed[slots] = slots, loop.now
        loop.last_read[slots] = loop.last_read.max()

    def _likely(self) -> np.ndarray:
        """A chain goes on near the cluster last read, and the closest pair is among the lowest keys."""
        loop, sizes = self.loop, self.clusters.sizes
        slot = loop.slots[loop.latest]
        urgency = loop.rows[slot] if self.clusters.reducible and slot >= 0 else loop.keys
        absent = np.flatnonzero((loop.slots < 0) & (sizes > 0))
        absent = absent[absent != loop.wanted]
        free = len(loop.rows) - int(np.count_nonzero(loop.slots >= 0))
        members = max(free // 4, min(FEWEST_MEMBERS, len(loop.rows) // 4))
        count = members - 1
        if count < len(absent):
            keys = urgency[absent]
            absent = absent[keys <= np.partition(keys, count)[count]]
        likely = absent[np.argsort(urgency[absent], kind="stable")[:count]]
        return likely[np.cumsum(sizes[likely]) < members]

    def _vacate(self, count: int) -> np.ndarray:
        """Free slots, or else those read longest ago. The largest clusters, which cost most, keep half."""
        loop, sizes, capacity = self.loop, self.clusters.sizes, len(self.loop.rows)
        holders = np.flatnonzero(loop.slots >= 0)
        claims = np.full(capacity, -1, np.int64)
        claims[loop.slots[holders]] = loop.last_read[loop.slots[holders]]
        if len(holders) + count > capacity:
            largest = holders[np.argsort(-sizes[holders], kind="stable")[: capacity // 2]]
            claims[loop.slots[largest[sizes[largest] > 1]]] += claims.max()
        slots = np.argsort(claims, kind="stable")[:count]
        loop.slots[holders[np.isin(loop.slots[holders], slots)]] = -1
        return slots
