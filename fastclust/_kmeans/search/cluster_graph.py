"""Clusters that each know their nearest neighbours, so that a step need not cost rows times centres."""

from __future__ import annotations

import math

import numpy as np

from ..._kernels.core.dispatcher import Step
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
        self._means, self._totals = np.zeros((slots, points.d)), np.zeros(slots)
        self._staying = np.zeros(slots, np.int64)
        placed = points.centers_at(centers, fixed=True)
        labels = label_once(points, placed, pool)
        rdists = row_rdists(points, placed, labels, pool, 0, points.n)[:: points.n // PROBED_ROWS + 1]
        scale = inverse_power_of_two(math.sqrt(np.median(rdists[rdists > 0]))) if rdists.any() else 1.0
        self._kernel = LocalSearch(
            points.reader, points.weights, labels, self._means, self._totals, self._staying, scale
        )
        self._regroup(self._unpaired())
        self._neighbors = np.tile(np.arange(len(centers), dtype=np.int32), (len(centers), 1))
        self._link(self._unpaired())

    @property
    def k(self) -> int:
        return int(np.count_nonzero(self._totals))

    def centers(self) -> np.ndarray:
        """Taken afresh, so that the mean of equal rows is that row."""
        self._keep_all()
        self._regroup(self._unpaired(), afresh=True)
        return self._used_centers()

    def labels(self) -> np.ndarray:
        """Each row's place among the `centers`, or 0 if it has no weight."""
        (rows, starts), labels = self._kernel.lists(), np.zeros(self._points.n, np.int32)
        labels[rows[: starts[-1]]] = np.repeat(
            np.cumsum(self._totals > 0, dtype=np.int32) - 1, np.diff(starts)
        )
        return labels

    def widen(self, degree: int) -> None:
        self._degree = degree
        self._link(self._unpaired())

    def move(self, stretch: float = 1) -> None:
        """Move each row to the best neighbour of its cluster, and each centre `stretch` times to its mean."""
        most_rows = int(VISITED_SIZES * self._points.n / self.k) + LEAST_VISITED_ROWS
        step = self._kernel.move(self._neighbors, most_rows, self._passes)
        self._over_slots(step, row_passes=6 + self._degree / 4, center_passes=3 * self._degree)
        self._regroup(self._unpaired(), stretch=stretch)
        self._passes += 1

    def assign(self) -> None:
        """Give each row to its nearest of all centres, in an exact pass."""
        used = np.flatnonzero(self._totals).astype(np.int32)
        assigner = NearestCenters(self._points, self._pool, once=True, hints=self.labels())
        assigner.assign(self._used_centers())
        self._pool.over(
            self._kernel.follow(used[assigner.labels]), self._slots, 5 * self._points.n / self._slots
        )
        self._regroup(self._unpaired())

    def probe(self) -> tuple[float, float]:
        """From a few rows, the cost, and the part of it that `assign` would save but `move` would not."""
        points, pool = self._points, self._pool
        centers = points.centers_at(self._used_centers(), fixed=True)
        (rows, starts), used = self._kernel.lists(), np.flatnonzero(self._totals)
        places = np.arange(0, starts[-1], stride := starts[-1] // PROBED_ROWS + 1)
        few = points.subset(rows[places], None if points.weights is None else points.weights[rows[places]])
        slots = starts.searchsorted(places, "right") - 1
        own, nearest = used.searchsorted(slots).astype(np.int32), label_once(few, centers, pool)
        costs, least = (stride * row_costs(few, centers, labels, pool, 0, few.n) for labels in (own, nearest))
        unlisted = (self._neighbors[slots] != used[nearest, None]).all(axis=1)
        return costs.sum(), (costs - least)[unlisted].sum()

    def bisect(self) -> np.ndarray:
        """Plan a split of every cluster, and return the gains above 0, largest first."""
        gains = np.empty(self._slots)
        self._over_slots(self._kernel.bisect(gains, int(self._rng.integers(2**63))), row_passes=15)
        self._splittable = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
        return gains[self._splittable]

    def split(self, count: int) -> None:
        """Right after `bisect`, carry out its first `count` splits, as far as there is room."""
        free = np.flatnonzero(self._totals == 0)[:count]
        chosen = self._splittable[: len(free)]
        self._hand_over(chosen, free[: len(chosen)], self._staying[chosen])

    def merge_prices(self) -> np.ndarray:
        """About what each of the next merges would cost, cheapest first."""
        self._link(self._unpaired())
        return np.sort(self._prices)[::2]  # most pairs are listed from both sides

    def merge_to(self, k: int) -> None:
        """Merge the cheapest pairs of neighbours until at most `k` clusters are left."""
        self._link(self._unpaired())
        while self.k > k:
            if not np.isfinite(self._prices).any():  # each group of neighbours has become one cluster
                self._neighbors = np.tile(np.flatnonzero(self._totals)[:2].astype(np.int32), (self._slots, 1))
                self._link(self._unpaired())
            gone, kept = cheapest_pairs(self._partners, self._prices, self.k - k)
            self._hand_over(gone, kept, 0)

    def _hand_over(self, givers: np.ndarray, takers: np.ndarray, staying: np.ndarray | int) -> None:
        """Each giver keeps its first `staying` rows, and its taker gets the rest."""
        self._keep_all()
        self._staying[givers] = staying
        pairs = self._unpaired()
        pairs[givers], pairs[takers] = takers, givers
        self._regroup(pairs)
        self._link(pairs)

    def _link(self, pairs: np.ndarray) -> None:
        nearest = np.empty((self._slots, self._degree), np.int32)
        self._partners, self._prices = np.empty(self._slots, np.int32), np.empty(self._slots)
        step = self._kernel.link(self._neighbors, pairs, nearest, self._partners, self._prices)
        self._over_slots(step, center_passes=6 * self._degree)
        self._neighbors = nearest

    def _regroup(self, destinations: np.ndarray, afresh: bool = False, stretch: float = 1) -> None:
        self._kernel.regroup(destinations)
        self._over_slots(self._kernel.update(afresh, stretch), row_passes=2, center_passes=4)

    def _keep_all(self) -> None:
        self._staying[:] = np.diff(self._kernel.lists()[1])

    def _used_centers(self) -> np.ndarray:
        return on_sphere(self._means[self._totals > 0], self._points.objective)

    def _over_slots(self, step: Step, row_passes: float = 0, center_passes: float = 0) -> None:
        vectors = row_passes * self._points.n / self._slots + center_passes
        self._pool.over(step, self._slots, vectors * (1 + self._points.d / 12))

    def _unpaired(self) -> np.ndarray:
        return np.full(self._slots, -1, np.int32)
