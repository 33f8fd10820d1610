"""Linkage from the distances between rows alone, within a budget of memory.

Lists of candidates merge most small clusters, for one pass over all pairs and next to no memory. A matrix of
the clusters that are left does the rest. If even that is too large, only some of its rows are held.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core import routes
from ..._core.resources import ALWAYS_FITS, memory_left
from ..._core.threads import LONGEST_TASK_NS
from ..._core.tuning import Linkage
from ..._kernels.distances.all_pairs import SquareWriter
from ..._kernels.distances.source import Source
from ..._kernels.linkage.matrix.member_clusters import MemberClusters, Triangles
from ..._kernels.linkage.matrix.nn_matrix import MatrixLoop
from ..._kernels.linkage.merge_loop import MergeLoop, Outcome
from ..._kernels.linkage.nn_lists import WIDEST_LIST, ListLoop
from ..._metrics import ABSOLUTES, SQUARES
from ..._neighbors.tiles import TileSearch, filterable
from ..merges import Merges
from .job import Job
from .row_cache import FEWEST_ROWS, RowCache

DEFAULT_SHARE = 0.5  # of the memory that the process has left
MATRIX_SHARE = 0.9  # of the budget; the rest is for the threads' blocks and the allocator
GIVEN_FACTOR = 1.8  # of float32 distances, so that the whole call stays within twice their size
ROW_BYTES = 200  # the records, the merges and the order of one row
ENTRY_BYTES = 12  # of a list
NARROWEST_LIST = 16
ROWS_FOR_AN_ENTRY = 1500
PROBES = 5
GROWTH_IN_A_PASS = 32  # a cluster this many times the mean size waits for the next pass
# A pass usually leaves the first share of the clusters. If it leaves more than the second, it is the last.
USUAL_SHRINKAGE, LEAST_SHRINKAGE = 0.3, 0.75


def merge_by_matrix(job: Job) -> Merges:
    pairs, costs = _Passes(job).run().merges()
    return Merges(pairs, job.space.restore(np.sqrt(costs) if job.squared else costs))


def _budget(job: Job) -> float:
    """The bytes that lists or a matrix may take."""
    n, given = job.space.n, job.space.given
    limit = math.inf if job.max_memory is None else job.max_memory
    if 8 * n * n > ALWAYS_FITS:
        limit = min(limit, memory_left() * (DEFAULT_SHARE if job.max_memory is None else MATRIX_SHARE))
        if job.max_memory is None and given is not None and given.nbytes < 4 * n * (n - 1):
            limit = min(limit, GIVEN_FACTOR * given.nbytes)
    least = 8 * n * min(FEWEST_ROWS, n)
    job.require_memory(
        (least + n * ROW_BYTES) / MATRIX_SHARE, "raise max_memory, or use single linkage", limit
    )
    return max(limit * MATRIX_SHARE - n * ROW_BYTES, least)


def _scrambled(items: np.ndarray) -> np.ndarray:
    """A different number for each item, in an order like a random one."""
    return (items * 0x9E3779B1 % 2**31).astype(np.int32)


class _Passes:
    """Each pass over all pairs numbers the clusters that are left anew, and has a loop of its own."""

    def __init__(self, job: Job) -> None:
        self.job, self.space, self.budget = job, job.space, _budget(job)
        self.is_given = job.space.given is not None
        job.stages.tick()
        self.clusters = MemberClusters(job.space.source, job.method, job.moments())
        self.earlier: MergeLoop | None = None
        self.chosen: np.ndarray | None = None  # the numbers that `clusters` had in `earlier`

    def run(self) -> MergeLoop:
        useful = self.job.reducible
        while (
            routes.choose("linkage pass", lists=self._needs_lists if useful else None, matrix=True) == "lists"
        ):
            loop = self._merge_from_lists()
            if loop.count == 1:
                return loop
            useful = loop.count <= LEAST_SHRINKAGE * loop.n
            left = loop.items()  # in their own order, a run of large clusters would make one long task
            self.earlier, self.chosen = loop, left[_scrambled(left).argsort()]
            self.clusters = self.clusters.take(self.chosen)
            del loop
        return self._merge_from_matrix()

    def _can_filter(self) -> bool:
        """Whether the clusters are rows, and their rounded copy takes at most half of the budget."""
        space = self.space
        if space.norm not in (SQUARES, ABSOLUTES) or self.clusters.has_merged or self.job.squared:
            return False
        return space.n * (8 * space.d + ROW_BYTES) < self.budget

    def _pass_ns(self) -> float:
        return self.space.n**2 / 2 * self.space.pair_ns / (Linkage.FILTER_GAIN if self._can_filter() else 1)

    def _needs_lists(self) -> bool:
        """Whether the matrix is too large, or a pass saves time on two threads, however many there are."""
        left = self.clusters.n
        if 8 * left**2 > self.budget:
            return True
        if self._pass_ns() / 2 + left * Linkage.LIST_NS > left**2 * Linkage.MATRIX_ENTRY_NS:
            return False
        # Where a cluster's nearest all tie, everyone lists the same few, and the lists soon run out.
        numbers = np.arange(left)
        probes = np.sort(self.space.source.block(numbers[:: left // PROBES].copy(), numbers))
        return bool(np.mean(probes[:, 1] < probes[:, 2 * NARROWEST_LIST]) > 0.5)

    def _merge_from_lists(self) -> MergeLoop:
        """Make the merges that one pass over all pairs can prove."""
        job, clusters, filtered = self.job, self.clusters, self._can_filter()
        width = min(max(self.space.n // ROWS_FOR_AN_ENTRY, NARROWEST_LIST), WIDEST_LIST)
        width = int(min(width, self.budget / (2 if filtered else 1) / ENTRY_BYTES / clusters.n))
        later_passes = max(
            math.ceil(math.log(min(math.sqrt(self.budget / 8) / clusters.n, 1), USUAL_SHRINKAGE)), 1
        )
        later_ns = later_passes * self.space.n**2 / 2 * self.space.pair_ns
        share = self._pass_ns() / (self._pass_ns() + later_ns)

        points = filterable(self.space) if filtered else None
        search = TileSearch(clusters, width, job.pool, points, in_order=self.is_given)
        loop = ListLoop(clusters, search.lists, None, job.pool, self.earlier, self.chosen)
        self.earlier = None
        loop.limit_size(clusters.sizes, GROWTH_IN_A_PASS * self.space.n // clusters.n)
        # The search goes by label. In their own order, sorted rows would each enter every list for a while.
        everyone = loop.items()
        search.find(everyone, everyone, loop.adopt, _scrambled(everyone), job.stages.next(0.85 * share))
        report = job.stages.next(0.15 * share)
        while loop.merge_round(Linkage.LEAST_LIST_ROUND_SHARE) and loop.count > 1:
            loop.expect_costs(clusters.pair_ns * (loop.n / loop.count) ** 2)
            loop.refresh(job.stages.tick)
            report(loop.n - loop.count, loop.n)
        return loop

    def _merge_from_matrix(self) -> MergeLoop:
        job, n = self.job, self.clusters.n
        held = int(min(self.budget / (8 * n), n))
        nearest = None if held == n or job.reducible else self._nearest()
        rows = np.empty((held, n))
        loop = MatrixLoop(self.clusters, rows, job.pool, self.earlier, self.chosen)
        self.earlier = None
        if held == n:
            self._fill(rows)
        elif nearest is not None:
            loop.nearest[:], loop.keys[:] = nearest
        report, cache = job.stages.until(1), RowCache(loop, self.clusters, job.pool)
        in_rounds = job.reducible and held == n
        while in_rounds and loop.count > Linkage.FEW_MATRIX_CLUSTERS:
            before, searches = loop.count, loop.refresh(job.stages.tick)
            loop.merge_round(Linkage.LEAST_ROUND_SHARE)
            in_rounds = before == n or searches <= Linkage.MOST_SEARCHES * (before - loop.count)
            report(n - loop.count, n - 1)
        if not job.reducible:
            loop.refresh(job.stages.tick)
            loop.queue()
        merge = loop.merge_along_chains if job.reducible else loop.merge_closest
        while (outcome := merge(LONGEST_TASK_NS)) != Outcome.DONE:
            if outcome == Outcome.WAITING:
                cache.load(job.stages.tick)
            report(n - loop.count, n - 1)
        return loop

    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's, with its cost. The closest pair needs them all, and this needs no row held."""
        job, everyone = self.job, np.arange(self.clusters.n)
        search = TileSearch(self.clusters, 1, job.pool, in_order=self.is_given)
        search.find(everyone, everyone, lambda items, exact: items[:0], report=job.stages.next(0.15))
        return search.lists.items[:, 0], search.lists.keys[:, 0]

    def _fill(self, square: np.ndarray) -> None:
        job, clusters = self.job, self.clusters
        source: Source = clusters
        fill_ns = self.space.n**2 / 2 * self.space.pair_ns + 2 * square.size
        share = fill_ns / (fill_ns + 2 * square.size)
        if clusters.has_merged and self.is_given:
            source = Triangles(clusters, square, job.pool, job.stages.next(0.6 * share))
        SquareWriter(source, square).run_on(job.pool, job.stages.next(share))
