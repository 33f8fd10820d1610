"""Clusters that each know their nearest neighbours, so that a step need not cost rows times centres."""

from __future__ import annotations

import math

import numpy as np

from ..._kernels.core.dispatcher import Step
from ..._kernels.kmeans.refine.cluster_links import Links
from ..._kernels.kmeans.refine.local_search import LocalSearch
from ..assign.choice import NearestCenters
from ..assign.single_pass import label_once, row_costs, row_rdists
from ..lloyd.data import LocalData
from ..problem.objective import on_sphere
from ..problem.points import inverse_power_of_two
from .split_merge import cheapest_pairs

# A pass visits at most this many times the average cluster's rows in each. Larger clusters are dense, so
# their rows cost little and their means are steady.
VISITED_SIZES = 1.5
LEAST_VISITED_ROWS = 32
PROBED_ROWS = 2000


class ClusterGraph:
    """A partition in which each centre is the mean of its rows, but need not be the nearest to them."""

    def __init__(
        self, data: LocalData, centers: np.ndarray, slots: int, degree: int, rng: np.random.Generator
    ) -> None:
        """Begin with a few `centers`, in room for `slots` clusters with `degree` neighbours each."""
        points, pool = data.points, data.pool
        self._points, self._pool, self._rng = points, pool, rng
        self._degree, self._slots, self._passes = degree, slots, 0
        self._means, self._totals, self._lengths = np.zeros((slots, points.d)), np.zeros(slots), np.ones(slots)
        placed = points.centers_at(centers, fixed=True)
        self._labels = labels = label_once(points, placed, pool)  # the slot of each row
        rdists = row_rdists(points, placed, labels, pool, 0, points.n)[:: points.n // PROBED_ROWS + 1]
        scale = inverse_power_of_two(math.sqrt(np.median(rdists[rdists > 0]))) if rdists.any() else 1.0
        self._kernel = LocalSearch(
            points.reader, points.weights, labels, self._means, self._totals, self._lengths, scale
        )
        self._update()
        self._neighbors = np.tile(np.arange(len(centers), dtype=np.int32), (len(centers), 1))
        self._link()

    @property
    def k(self) -> int:
        return int(np.count_nonzero(self._totals))

    def centers(self) -> np.ndarray:
        """Taken afresh, so that the mean of equal rows is that row."""
        self._follow(self._unpaired(), afresh=True)
        return self._used_centers()

    def labels(self) -> np.ndarray:
        """Each row's place among the `centers`. That of a row without weight means nothing."""
        return (np.cumsum(self._totals > 0, dtype=np.int32) - 1).clip(0)[self._labels]

    def widen(self, degree: int) -> None:
        self._degree = degree
        self._link()

    def move(self, stretch: float = 1) -> None:
        """Move each row to the best neighbour of its cluster, and each centre `stretch` times to its mean."""
        most_rows = int(VISITED_SIZES * self._points.n / self.k) + LEAST_VISITED_ROWS
        step = self._kernel.move(self._neighbors, most_rows, self._passes)
        self._over_slots(step, row_passes=6 + self._degree / 4, center_passes=3 * self._degree)
        self._update(stretch=stretch)
        self._passes += 1

    def assign(self) -> None:
        """Give each row to its nearest of all centres, in an exact pass."""
        used = np.flatnonzero(self._totals).astype(np.int32)
        assigner = NearestCenters(self._points, self._pool, once=True, hints=self.labels())
        assigner.assign(self._used_centers())
        self._labels[:] = used[assigner.labels]
        self._follow(self._unpaired())

    def probe(self) -> tuple[float, float]:
        """From a few rows, the cost, and the part of it that `assign` would save but `move` would not."""
        points, pool = self._points, self._pool
        centers = points.centers_at(self._used_centers(), fixed=True)
        used, stride = np.flatnonzero(self._totals), points.n // PROBED_ROWS + 1
        rows, slots = np.arange(0, points.n, stride), self._labels[::stride]
        few = points.subset(rows, None if points.weights is None else points.weights[rows])
        own, nearest = self.labels()[rows], label_once(few, centers, pool)
        costs, least = (stride * row_costs(few, centers, labels, pool, 0, few.n) for labels in (own, nearest))
        unlisted = (self._neighbors[slots] != used[nearest, None]).all(axis=1)
        return costs.sum(), (costs - least)[unlisted].sum()

    def bisect(self) -> np.ndarray:
        """Plan a split of every cluster, and return the gains above 0, largest first."""
        gains = np.zeros(self._slots)
        self._over_slots(self._kernel.bisect(gains, self._rng), row_passes=15)
        self._splittable = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
        return gains[self._splittable]

    def split(self, count: int) -> None:
        """Right after `bisect`, carry out its first `count` splits, as far as there is room."""
        free = np.flatnonzero(self._totals == 0)[:count]
        chosen = self._splittable[: len(free)]
        self._hand_over(chosen, free[: len(chosen)], halves=True)

    def merge_prices(self) -> np.ndarray:
        """About what each of the next merges would cost, cheapest first."""
        self._link()
        return np.sort(self._prices)[::2]  # most pairs are listed from both sides

    def merge_to(self, k: int) -> None:
        """Merge the cheapest pairs of neighbours until at most `k` clusters are left."""
        self._link()
        while self.k > k:
            if not np.isfinite(self._prices).any():  # each group of neighbours has become one cluster
                self._neighbors = np.tile(np.flatnonzero(self._totals)[:2].astype(np.int32), (self._slots, 1))
                self._link()
            gone, kept = cheapest_pairs(self._partners, self._prices, self.k - k)
            self._hand_over(gone, kept, halves=False)

    def _hand_over(self, givers: np.ndarray, takers: np.ndarray, halves: bool) -> None:
        pairs = self._unpaired()
        pairs[givers] = takers
        self._follow(pairs, halves)
        pairs[takers] = givers
        self._link(pairs)

    def _link(self, pairs: np.ndarray | None = None) -> None:
        clusters = self._means, self._totals, self._lengths
        old, pairs = self._neighbors, self._unpaired() if pairs is None else pairs
        self._neighbors = np.empty((self._slots, self._degree), np.int32)
        self._partners, self._prices = np.empty(self._slots, np.int32), np.empty(self._slots)
        step = Links(*clusters, old, pairs, self._neighbors, self._partners, self._prices)
        self._over_slots(step, center_passes=6 * self._degree)

    def _follow(self, destinations: np.ndarray, halves: bool = False, afresh: bool = False) -> None:
        self._pool.over(self._kernel.follow(destinations, halves), self._slots, 5 * self._points.n / self._slots)
        self._update(afresh)

    def _update(self, afresh: bool = False, stretch: float = 1) -> None:
        self._over_slots(self._kernel.update(afresh, stretch), row_passes=2, center_passes=4)

    def _used_centers(self) -> np.ndarray:
        return on_sphere(self._means[self._totals > 0], self._points.objective)

    def _over_slots(self, step: Step, row_passes: float = 0, center_passes: float = 0) -> None:
        vectors = row_passes * self._points.n / self._slots + center_passes
        self._pool.over(step, self._slots, vectors * (1 + self._points.d / 12))

    def _unpaired(self) -> np.ndarray:
        return np.full(self._slots, -1, np.int32)
