"""Starting centres."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ..._core.progress import Report, silent
from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.filter import Filter
from ..._kernels.kmeans.seeding.kmeanspp import MOST_CANDIDATES, WORD_ROWS, Seeder
from ..._kernels.kmeans.seeding.kmeanspp_blocks import LeafWeigher
from ..._kernels.kmeans.seeding.kmeanspp_sparse import SparseWeigher
from ..assign.choice import sparse_lanes_ns, tree_pays
from ..assign.row_blocks import VALUE_NS, row_bytes, run_leaves, tree_leaves, tree_row_bytes
from ..assign.yinyang import filter_kinds, keep_codes, new_filter
from ..problem.points import Points

# A pool serves a round for each few centres so far: more would soon be rejected, and mark too many rows.
CENTERS_A_ROUND = 3
SPARE_CANDIDATES = 1.25
# With more columns, reading every row in every round takes longer than marking (the seeding benchmarks).
LEAF_COLUMNS = 24
SPARSE_LANE_CENTERS = 32  # with more, marking pays on sparse rows too


def seed_rows(
    points: Points, k: int, init: str, rng: np.random.Generator, pool: ThreadPool, report: Report = silent
) -> np.ndarray:
    return _random_rows(points, k, rng) if init == "random" else plus_plus(points, k, rng, pool, report)


def _random_rows(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Different rows, each as likely as its weight. They repeat if fewer than `k` have any."""
    if points.weights is None:
        chosen = rng.choice(points.n, min(k, points.n), replace=False)
    else:
        chances = points.weights / points.weights.sum()
        chosen = rng.choice(points.n, min(k, int(np.count_nonzero(chances))), replace=False, p=chances)
    return points.pick(np.resize(chosen, k))


def plus_plus(
    points: Points, k: int, rng: np.random.Generator, pool: ThreadPool, report: Report = silent
) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn as likely as their cost, the one that saves most is next."""
    trials = 2 + int(math.log(k))
    candidates = points.centers_at(np.zeros((_pool_size(k, trials, k), points.d)))
    seeder = Seeder(points.reader, points.weights, points.objective.root, candidates)
    weigher = _choose_weigher(points, k)(points, seeder, candidates, pool, trials)
    chosen: list[int] = []
    while len(chosen) < k:
        while not seeder.accept(trials if chosen else 1):
            if chosen:
                weigher.cover(len(chosen))
            pool.over(seeder.add_up, points.n, 0.7, WORD_ROWS)
            size = _pool_size(len(chosen), trials, k - len(chosen))
            if not seeder.draw(rng.random((size, 2))):  # every row is a centre
                return points.pick(np.resize(chosen, k))
            if size > trials:
                weigher.prepare(size)
        chosen.append(seeder.adopt(weigher.best(trials, len(chosen)) if chosen else 0))
        report(len(chosen), k)
    return points.pick(chosen)


def _pool_size(chosen: int, trials: int, wanted: int) -> int:
    if chosen < CENTERS_A_ROUND:
        return trials if chosen else 1
    rounds = min(chosen // CENTERS_A_ROUND + 1, wanted)
    return min(math.ceil(rounds * trials * SPARE_CANDIDATES), MOST_CANDIDATES)


def _choose_weigher(points: Points, k: int) -> type[_Marked | _InLeaves | _InSparseLanes]:
    if points.rows.sparse:
        # Rows that seldom share a column are about equally far from all, so a filter would mark most.
        # The limit is fitted to documents of 3 to 56 words.
        strangers = points.d > 4 * points.rows.row_size**3
        return _InSparseLanes if strangers or k <= SPARSE_LANE_CENTERS else _Marked
    kept = (tree_row_bytes(points.d) if tree_pays(points, k) else row_bytes(points.d, 0)) + 8
    fits = kept <= points.spare_row_bytes
    return _InLeaves if fits and k > 2 and points.d <= LEAF_COLUMNS else _Marked


class _Marked:
    """Finds the best trial through a filter of the whole candidates: see _kernels/seeding.pyx."""

    def __init__(
        self, points: Points, seeder: Seeder, candidates: Centers, pool: ThreadPool, trials: int
    ) -> None:
        self._points, self._seeder, self._candidates, self._pool = points, seeder, candidates, pool

    @cached_property
    def _filter(self) -> Filter:
        points, slots = self._points, np.arange(self._candidates.k, dtype=np.int32)
        filter = new_filter(filter_kinds(points, len(slots), once=False)[0], points, self._candidates, slots)
        keep_codes(points, filter, self._pool)
        return filter

    def _visit_ns(self, chosen: int) -> float:
        return 0.05 + 2 * self._points.distance_ns * min(2 / chosen, 1)

    def cover(self, chosen: int) -> None:
        self._pool.over(partial(self._seeder.weigh, 0), self._points.n, self._visit_ns(chosen), WORD_ROWS)

    def prepare(self, size: int) -> None:
        self._filter.pack_centers(False, 0, size)
        row_ns = self._points.distance_ns * (2 + size / 10)
        self._pool.over(partial(self._seeder.mark, self._filter), self._points.n, row_ns, WORD_ROWS)

    def best(self, trials: int, chosen: int) -> int:
        parts = self._pool.over(
            partial(self._seeder.weigh, trials), self._points.n, trials * self._visit_ns(chosen), WORD_ROWS
        )
        return _first_largest([sum(gains) for gains in zip(*parts, strict=True)])


class _InLeaves:
    """Finds the same trial with the rows in lanes: see _kernels/leaf_seeding.pyx."""

    def __init__(
        self, points: Points, seeder: Seeder, candidates: Centers, pool: ThreadPool, trials: int
    ) -> None:
        self._points, self._pool, self._in_tree = points, pool, tree_pays(points, candidates.k)
        leaves = tree_leaves(points, pool) if self._in_tree else run_leaves(points, pool)[:1]
        self._kernel = LeafWeigher(seeder, *leaves)

    def _weigh(self, trials: Sequence[int], chosen: int, exact: bool = False) -> Sequence[Sequence[float]]:
        """The least and the most that each trial gains."""
        # In a tree the work gathers in a few parts, so tasks are cut for several times the average.
        share = min(40 / chosen, 1) if self._in_tree else 1
        pair_ns = (len(trials) + 2) * (self._points.d + 10) * VALUE_NS * share
        part_ns = self._points.n * (pair_ns + 3 * self._points.distance_ns / chosen) / self._kernel.parts
        parts = self._pool.over(partial(self._kernel.weigh, trials, exact), self._kernel.parts, part_ns)
        if len(parts) == 1:
            return parts[0]
        return [[sum(ends) for ends in zip(*limits, strict=True)] for limits in zip(*parts, strict=True)]

    def cover(self, chosen: int) -> None:
        self._weigh([], chosen)

    def prepare(self, size: int) -> None:
        """A pool needs no marks here."""

    def best(self, trials: int, chosen: int) -> int:
        limits = self._weigh(range(trials), chosen)
        floor = max(least for least, _ in limits)
        rivals = [trial for trial, (_, most) in enumerate(limits) if most >= floor]
        if len(rivals) == 1:
            return rivals[0]
        return rivals[_first_largest([gain for gain, _ in self._weigh(rivals, chosen, exact=True)])]


class _InSparseLanes:
    """Finds the same trial by reading all rows once a round: see _kernels/sparse_seeding.pyx."""

    def __init__(
        self, points: Points, seeder: Seeder, candidates: Centers, pool: ThreadPool, trials: int
    ) -> None:
        self._n, self._pool = points.n, pool
        self._row_ns, self._worst_ns = sparse_lanes_ns(points, trials + 1), (trials + 1) * points.distance_ns
        self._kernel = SparseWeigher(seeder, trials)

    def _weigh(self, trials: int) -> list[float]:
        self._kernel.pack(trials)
        weigh = partial(self._kernel.weigh, trials)
        parts = self._pool.over(weigh, self._n, self._row_ns, worst_ns=self._worst_ns)
        return [sum(gains) for gains in zip(*parts, strict=True)]

    def cover(self, chosen: int) -> None:
        self._weigh(0)

    def prepare(self, size: int) -> None:
        """A pool needs no marks here."""

    def best(self, trials: int, chosen: int) -> int:
        return _first_largest(self._weigh(trials))


def _first_largest(gains: list[float]) -> int:
    """Gains that differ only as the order of a sum can are equal: two rows may take just each other."""
    floor = max(gains) * (1 - 1e-11)
    return next(trial for trial, gain in enumerate(gains) if gain >= floor)
