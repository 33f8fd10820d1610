"""Which rows of a matrix of clusters are held, when not all fit."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.linkage.matrix.lance_williams import Clusters
from ..._kernels.linkage.matrix.row_cache import LazyMatrix

FEWEST_ROWS = 24
# Rows are computed for this many members at once: more fill the tile better, but may never be read.
BATCH_MEMBERS = 6, 48


class HeldRows:
    """Room for `capacity` rows of the matrix of `items`. If all fit, the caller fills `rows` at the start."""

    def __init__(self, clusters: Clusters, items: np.ndarray, capacity: int) -> None:
        n = len(items)
        self.clusters, self.items, self.complete = clusters, items, capacity == n
        self.rows = np.empty((capacity, n))
        self.slots = np.arange(n, dtype=np.int64) if self.complete else np.full(n, -1, np.int64)
        self.replayed, self.last_read, self.loaded = (np.zeros(capacity, np.int64) for _ in range(3))
        self.batch_members = BATCH_MEMBERS[1]
        self.matrix = LazyMatrix(clusters, items, self.rows, self.slots, self.replayed, self.last_read)

    def latest_row(self) -> np.ndarray:
        """Distances from the cluster last read, whose neighbours a chain is likely to want next."""
        slot = self.slots[self.matrix.latest]
        return self.rows[slot] if slot >= 0 else np.zeros(len(self.items))

    def load(self, urgency: np.ndarray, pool: ThreadPool) -> None:
        """Compute the row that the matrix wants, and some more of those that are lowest in `urgency`."""
        sizes = self.clusters.sizes(self.items)
        absent = np.flatnonzero((self.slots < 0) & (sizes > 0))
        absent = absent[absent != self.matrix.wanted]
        count = min(self.batch_members, len(self.rows) // 4) - 1
        if count < len(absent):
            keys = urgency[absent]
            absent = absent[keys <= np.partition(keys, count)[count]]
        likely = absent[np.argsort(urgency[absent], kind="stable")[:count]]
        batch = np.append(self.matrix.wanted, likely[np.cumsum(sizes[likely]) < self.batch_members])
        slots, chosen = self._vacate(len(batch), sizes), self.items[batch]

        def compute(start: int, stop: int) -> None:
            self.rows[slots, start:stop] = self.clusters.block(chosen, self.items[start:stop])

        member_ns = self.clusters.base.pair_ns * self.clusters.n / len(self.items)
        pool.over(compute, len(self.items), (sizes[batch].sum() + 6) * member_ns)
        self.rows[slots, batch] = np.inf
        self.slots[batch], self.replayed[slots] = slots, self.matrix.log_size
        self.last_read[slots] = self.loaded[slots] = self.last_read.max()

    def _vacate(self, count: int, sizes: np.ndarray) -> np.ndarray:
        """Free slots, or else those read longest ago. The largest clusters, which cost most, keep half."""
        holders = np.flatnonzero(self.slots >= 0)
        claims = np.full(len(self.rows), -1, np.int64)
        claims[self.slots[holders]] = self.last_read[self.slots[holders]]
        if len(holders) + count > len(self.rows):
            largest = holders[np.argsort(-sizes[holders], kind="stable")[: len(self.rows) // 2]]
            claims[self.slots[largest[sizes[largest] > 1]]] += claims.max()
        slots = np.argsort(claims, kind="stable")[:count]
        unread = np.count_nonzero((claims[slots] >= 0) & (self.last_read[slots] == self.loaded[slots]))
        step = -2 if unread > count / 2 else 1
        self.batch_members = min(max(self.batch_members + step, BATCH_MEMBERS[0]), BATCH_MEMBERS[1])
        taken = np.zeros(len(self.rows), bool)
        taken[slots] = True
        self.slots[holders[taken[self.slots[holders]]]] = -1
        return slots
