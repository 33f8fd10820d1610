"""A partition of rows that this process holds or maps."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from ..._core.resources import memory_left
from ..._core.threads import LONGEST_TASK_NS, SHORTEST_TASK_NS, ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.update import cluster_passes as surveys
from ..._kernels.kmeans.update.running_sums import Tally
from ..._kernels.kmeans.update.sparse_sums import COLUMN_BYTES, SparseTally
from ..assign.choice import Search, choose_search
from ..assign.single_pass import row_rdists
from ..assign.yinyang import Yinyang
from ..problem.labels import count_labels, no_labels, row_ranges
from ..problem.points import Points
from ..update.iterative import Balance, Ranks, add_balances, add_ranks, bisected_medians
from ..update.medians import Medians
from .partition import Partition, farthest_of, largest_distinct

# The sums of sparse rows are kept if they take no more than these bytes for each stored value, or in all.
SUM_BYTES_A_VALUE = 3
SUM_BYTES = 32e6


class LocalPartition(Partition):
    def __init__(
        self,
        points: Points,
        centers: np.ndarray,
        pool: ThreadPool,
        labels: np.ndarray | None = None,
        once: bool = False,
        afresh: bool = False,
    ) -> None:
        """Assign the rows to `centers`, or take `labels` as they are.

        `once`: no `reassign` is planned. `afresh`: each `relabel` will be followed by a `recount`.
        """
        self.points, self.pool, self.objective = points, pool, points.objective
        self.size, self.k = points.n * points.d, len(centers)
        self._centers = points.centers_at(centers)
        self.centers = self._centers.array
        self._tally: Tally | None = None
        self._medians: Medians | None = None
        self._search: Search
        self._updates_sums = labels is None and not (once or afresh)
        self.cluster_weights = np.zeros(self.k)
        if labels is None:
            self.labels = no_labels(points.n, pool)
            self._search = choose_search(points, self._centers, self.labels, pool, once)
            self._run_search(np.zeros(self.k))
        else:
            self.labels, self.changed = labels, False
        self.recount()

    def reassign(self, centers: np.ndarray) -> None:
        self.relabel(centers)
        self._appraise(self._stats.moved)

    def relabel(self, centers: np.ndarray) -> None:
        """The first half of `reassign`: the costs and cluster_weights are out of date until `recount`."""
        shifts = np.empty(self.k)
        self.pool.over(self._centers.move(centers, shifts), self.k, self.points.d)
        if self._search.is_loose():
            del self._search
            self._search = Yinyang(self.points, self._centers, self.labels, self.pool, once=False)
        self._run_search(shifts)

    def _run_search(self, shifts: np.ndarray) -> None:
        self._stats = self._search.run(shifts, self.pool)
        self.changed, self.tied = self._stats.moved > 0, self._stats.ties > 0

    def recount(self) -> None:
        """Find the costs and weights from the labels alone, so that no past rounding is left in them."""
        points = self.points
        if self.objective.center_kind == "mean" and not points.rows.sparse:
            self._tally = None  # freed before the next is made
            counted = no_labels(points.n, self.pool)
            self._tally = Tally(points.reader, points.weights, self.labels, counted, self._centers)
            self._means = self._tally.means
        elif self.objective.center_kind == "mean":
            room = max(SUM_BYTES_A_VALUE * points.rows.values.size, SUM_BYTES)
            kept = self._updates_sums and self.centers.size * COLUMN_BYTES <= room
            self._sparse_tally = SparseTally(points.reader, points.weights, self.labels, self._centers, kept)
            self._means = self._sparse_tally.means
        self._appraise(points.n)

    def _appraise(self, moved: int) -> None:
        if self._tally is not None:
            self._update_tally(self._tally, moved)
            self.cluster_weights, self.costs = self._tally.cluster_weights, self._tally.costs
        elif self.objective.center_kind == "mean":
            tally, points = self._sparse_tally, self.points
            tally.note_labels()
            row_ns = points.distance_ns if not tally.kept else 2 + points.distance_ns * moved / points.n
            self.pool.over(tally.appraise, self.k, points.d + points.n * row_ns / self.k)
            self.cluster_weights, self.costs = tally.cluster_weights, tally.costs
        elif self.objective.root:
            self.balance = self.survey_balance(self.centers, self.centers)
            self.cluster_weights, self.costs = self.balance.cluster_weights, self.balance.costs
        else:
            self.cluster_weights, self.costs = self._survey(surveys.Gaps, self._centers).sum(axis=0).T
        self.cost = sum(self.costs.tolist())

    def _update_tally(self, tally: Tally, moved: int) -> None:
        points = self.points
        for attempt in 0, 1, 2:
            sweep_ns = 0.35 * points.n + 3 * points.distance_ns * moved
            if sweep_ns + self.centers.size < SHORTEST_TASK_NS:
                spoilt = tally.update()
            else:
                self._sweep(tally, sweep_ns / points.n)
                spoilt = any(self.pool.over(tally.appraise, self.k, tally.books * points.d))
            if not spoilt or attempt == 2:
                break
            moved = tally.reopen(about_mean=attempt == 1)

    def _sweep(self, counter: Tally | surveys.Survey, row_ns: float) -> None:
        """Pass over the rows in order. With fewer books than threads, they share out the clusters."""
        n, books = self.points.n, counter.books
        if n * row_ns < 2 * SHORTEST_TASK_NS:
            for book in range(books):
                counter.absorb(0, n, book, 0, self.k)
            return
        parts = min(max(min(self.pool.size, int(n * row_ns / SHORTEST_TASK_NS)) // books, 1), self.k)
        cluster_weights = self.cluster_weights if self.cluster_weights.any() else np.ones(self.k)
        depths = np.cumsum(cluster_weights) - cluster_weights / 2
        cuts = depths.searchsorted(np.arange(1, parts) * cluster_weights.sum() / parts).tolist()
        shares = [
            (book, *clusters) for book in range(books) for clusters in pairwise(sorted({0, *cuts, self.k}))
        ]
        step = int(LONGEST_TASK_NS / row_ns) + 1
        for start in range(0, n, step):
            rows = start, min(start + step, n)
            tasks = [(*rows, *share) for share in shares]
            self.pool.map(lambda task: counter.absorb(*task), tasks, n * row_ns)
            if len(shares) > books and isinstance(counter, Tally):
                counter.commit(*rows)

    def _survey(self, kind: type[surveys.Survey], *about: Centers) -> np.ndarray:
        survey = kind(self.points.reader, self.points.weights, self.labels, *about)
        self._sweep(survey, 2 * self.points.distance_ns)
        return survey.findings

    def means(self) -> np.ndarray:
        return self._means

    def anchored_sums(self) -> list[np.ndarray]:
        """For each cluster a point, and the weighted sum of its rows' offsets from it."""
        return self._tally.anchored_sums() if self._tally else [self.means(), np.zeros_like(self.centers)]

    def medians(self) -> np.ndarray:
        rows = self.points.rows
        if rows.mapped and rows.values.nbytes > memory_left() / 2:  # no cache would hold it out of order
            return bisected_medians(self.centers, self.cluster_weights, self.survey_ranks)
        self._medians = self._medians or Medians(self.points, self.k)
        return np.where(
            self.cluster_weights[:, None] > 0, self._medians.update(self.labels, self.pool), self.centers
        )

    def survey_ranks(self, pivots: np.ndarray) -> Ranks:
        if self.points.rows.sparse:
            raise TypeError(
                "the manhattan metric needs dense blocks in a Dask array; pass one sparse matrix instead"
            )
        books = self._survey(surveys.Ranks, self.points.centers_at(pivots))
        return add_ranks([Ranks(*np.hsplit(found, 3)) for found in books])

    def survey_balance(self, centers: np.ndarray, pivots: np.ndarray) -> Balance:
        placed_pivots = self.points.centers_at(centers)
        placed_pivots.place(pivots, 0, self.k)
        books = self._survey(surveys.Pulls, self.points.centers_at(centers), placed_pivots)
        return add_balances([self._balance(found, centers) for found in books])

    def _balance(self, found: np.ndarray, centers: np.ndarray) -> Balance:
        cluster_weights, costs, stiffness, pinned, nearest, nearest_row = found[:, :6].T
        pull = found[:, 6:]
        if self.points.rows.sparse:
            pull, stored = np.hsplit(pull, 2)
            absent = np.where(stiffness < np.inf, stiffness, 0)[:, None] - stored
            pull = pull - absent * centers
        nearest_rows = np.where(cluster_weights[:, None] > 0, self.points.pick(nearest_row), centers)
        return Balance(cluster_weights, costs, stiffness, pinned, pull, nearest, nearest_rows)

    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        placed, found = self.points.centers_at(centers), []
        for start, stop in row_ranges(self.points.n):
            gaps = row_rdists(self.points, placed, self.labels, self.pool, start, stop)
            if self.points.weights is not None:
                gaps[self.points.weights[start:stop] == 0] = 0
            places = largest_distinct(gaps, count)
            found.append((gaps[places], start + places))
        gaps, rows = farthest_of(count, found)
        return gaps, self.points.pick(rows)

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [task(self, *arguments)]

    def sizes(self) -> np.ndarray:
        if self.points.weights is None:
            return self.cluster_weights.astype(np.int64)
        return count_labels(self.labels, self.k)

    def final_labels(self, order: np.ndarray | None) -> np.ndarray:
        if order is not None:
            numbers = np.argsort(order).astype(np.int32)
            for start, stop in row_ranges(self.points.n):
                self.labels[start:stop] = numbers.take(self.labels[start:stop])
        return self.labels
