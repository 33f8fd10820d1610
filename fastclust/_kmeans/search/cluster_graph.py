"""Clusters that each know their nearest neighbours, so that a step need not cost rows times centres."""

from __future__ import annotations

import math

import numpy as np

from ..._input.rows import Rows
from ..._kernels.core.dispatcher import Step
from ..._kernels.kmeans.refine.cluster_links import Links
from ..._kernels.kmeans.refine.local_search import LocalSearch
from ..assign.single_pass import label_once, row_costs, row_rdists
from ..lloyd.data import LocalData
from ..problem.objective import on_sphere
from ..problem.points import inverse_power_of_two
from .split_merge import cheapest_pairs

# A pass visits at most this many times the average cluster's rows in each. Larger clusters are dense, so
# their rows cost little and their means are steady.
VISITED_SIZES = 1.5
LEAST_VISITED_ROWS = 32
PROBED_ROWS = 5000
# At most this share of the rows is reassigned at once, and a few rows for each that went far the last time.
REASSIGNED_SHARE = 0.25
ROWS_A_FAR_MOVE = 6
BLUR = 0.3  # of a row's cost, so that not the same ones are chosen each time
BLUR_DRAWS = 10_007
BATCH_VALUES = 2**21


def _probed(count: int) -> slice:
    return slice(0, count, count // PROBED_ROWS + 1)


class ClusterGraph:
    """A partition in which each centre is the mean of its rows, but need not be the nearest to them."""

    def __init__(
        self, data: LocalData, centers: np.ndarray, slots: int, degree: int, rng: np.random.Generator
    ) -> None:
        """Begin with a few `centers`, in room for `slots` clusters with `degree` neighbours each."""
        points, pool = data.points, data.pool
        self._points, self._pool, self._rng = points, pool, rng
        self._degree, self._slots, self._passes, self._far_moves = degree, slots, 0, points.n
        self._reached = len(centers)  # no later slot has been used yet
        self._means = np.zeros((slots, points.d))
        self._totals, self._lengths = np.zeros(slots), np.ones(slots)
        placed = points.centers_at(centers, fixed=True)
        self._labels = labels = label_once(points, placed, pool)  # the slot of each row
        rdists = row_rdists(points, placed, labels, pool, 0, points.n)[_probed(points.n)]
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
        return self._centers_in(np.flatnonzero(self._totals))

    def labels(self) -> np.ndarray:
        """Each row's place among the `centers`. That of a row without weight means nothing."""
        return (np.cumsum(self._totals > 0, dtype=np.int32) - 1).clip(0)[self._labels]

    def costs(self) -> np.ndarray:
        """Of each row. On the sphere they are rough, since a mean lies within it."""
        means = self._points.centers_at(self._means, fixed=True)
        return row_costs(self._points, means, self._labels, self._pool, 0, self._points.n)

    def move(self) -> None:
        """Move each row to the best neighbour of its cluster."""
        most_rows = int(VISITED_SIZES * self._points.n / self.k) + LEAST_VISITED_ROWS
        step = self._kernel.move(self._neighbors, most_rows, self._passes)
        self._over_slots(step, row_passes=6 + self._degree / 4, center_passes=3 * self._degree)
        self._update()
        self._passes += 1

    def reassign(self, most_share: float) -> None:
        """Give the costliest rows to their nearest of all centres.

        In many columns, a row that fits its cluster badly is often best in one that is not a neighbour. The
        rows are first set aside, or their own pull on the means would hold them.
        """
        points, pool, used = self._points, self._pool, np.flatnonzero(self._totals)
        share = min(most_share, REASSIGNED_SHARE, ROWS_A_FAR_MOVE * self._far_moves / points.n)
        costs = self.costs()
        costs *= np.resize(self._rng.uniform(1 - BLUR, 1 + BLUR, BLUR_DRAWS), points.n)
        rows = np.flatnonzero(costs > np.quantile(costs[_probed(points.n)], 1 - share))
        owners, self._labels[rows] = self._labels[rows], self._slots
        self._follow(self._unpaired())
        centers = points.centers_at(self._centers_in(used), fixed=True)
        size = BATCH_VALUES // points.d + 1
        for first in range(0, len(rows), size):
            batch = rows[first : first + size]
            values = points.rows.dense(batch, points.units.scale, points.objective.unit, pool)
            self._labels[batch] = used[label_once(points.others(values), centers, pool)]
        self._follow(self._unpaired())
        probed = _probed(len(rows))
        owners, takers = owners[probed], self._labels[rows[probed]]
        listed = (self._neighbors[owners] == takers[:, None]).any(axis=1)
        self._far_moves = probed.step * int(np.count_nonzero(~listed & (takers != owners)))

    def bisect(self) -> np.ndarray:
        """Plan a split of every cluster, and return the gains above 0, largest first."""
        gains = np.zeros(self._slots)
        self._over_slots(self._kernel.bisect(gains, self._rng), row_passes=15)
        self._splittable = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]
        return gains[self._splittable]

    def split(self, count: int) -> None:
        """Right after `bisect`, carry out its first `count` splits, as far as there is room."""
        free = np.flatnonzero(self._totals == 0)[:count]
        chosen, free = self._splittable[: len(free)], free[: len(self._splittable)]
        self._reached = int(free.max(initial=self._reached - 1)) + 1
        self._hand_over(chosen, free, halves=True)

    def merge_prices(self) -> np.ndarray:
        """Right after `merge_to`, about what each of the next merges would cost, cheapest first."""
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
        self._neighbors = np.full((self._slots, self._degree), -1, np.int32)
        self._partners, self._prices = self._unpaired(), np.full(self._slots, np.inf)
        step = Links(*clusters, old, pairs, self._neighbors, self._partners, self._prices)
        self._over_slots(step, center_passes=6 * self._degree)

    def _follow(self, destinations: np.ndarray, halves: bool = False, afresh: bool = False) -> None:
        step = self._kernel.follow(destinations, halves)
        self._pool.over(step, self._reached, 5 * self._points.n / self._reached)
        self._update(afresh)

    def _update(self, afresh: bool = False) -> None:
        self._over_slots(self._kernel.update(afresh), row_passes=2, center_passes=4)

    def _centers_in(self, slots: np.ndarray) -> np.ndarray:
        means = Rows(self._means, *self._means.shape).dense(slots, pool=self._pool)
        return on_sphere(means, self._points.objective, self._pool)

    def _over_slots(self, step: Step, row_passes: float = 0, center_passes: float = 0) -> None:
        vectors = row_passes * self._points.n / self._reached + center_passes
        self._pool.over(step, self._reached, vectors * (1 + self._points.d / 12))

    def _unpaired(self) -> np.ndarray:
        return np.full(self._slots, -1, np.int32)
