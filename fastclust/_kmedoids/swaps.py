"""The search for medoids among some weighted rows: a seeding, and then swaps that lower the cost."""

from __future__ import annotations

import math

import numpy as np

from .._core.progress import Report
from .._core.threads import ThreadPool
from .._core.tuning import Medoids
from .._kernels.distances.source import Source
from .._kernels.kmedoids.medoid_draws import SeedCosts
from .._kernels.kmedoids.swaps import Ranking, SwapScores, best_of_each_cluster
from .sampling import Clustering, coreset

# A smaller share of the cost may be rounding, and so neither makes a swap nor decides between two.
ROUNDING = 1e-11


def swap_scores(source: Source, candidates: np.ndarray, of: Clustering, pool: ThreadPool) -> np.ndarray:
    """For each candidate, the change in the cost of these rows from its best swap."""
    changes = np.empty(len(candidates))
    step = SwapScores(source, of.k, candidates, of.rows, of.weights, of.labels, of.near, of.far, changes)
    candidate_ns = len(of.rows) * (0.5 + source.pair_ns)
    together = min(Medoids.TASK_NS / candidate_ns, Medoids.TASK_CANDIDATES, len(candidates) / (4 * pool.size))
    pool.over(step, len(candidates), candidate_ns, max(int(together) // 8 * 8, 8))
    return changes


def seed_medoids(
    source: Source, rows: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator, pool: ThreadPool
) -> np.ndarray:
    """k different rows, each drawn in proportion to its cost so far."""
    medoids, costs, taken = np.empty(k, np.int64), np.full(len(rows), np.inf), np.zeros(len(rows), bool)
    step, drawn = SeedCosts(source, rows, weights, costs), _place_at(weights, rng.random())[0]
    for place in range(k):
        if place:
            starts, stops, sums = pool.over(step, len(rows), _reading_ns(source), 16).T
            if sums.any():
                task, depth = _place_at(sums, rng.random())
                drawn = int(starts[task]) + _place_at(costs[int(starts[task]) : int(stops[task])], depth)[0]
            else:  # The rest can only repeat rows' values.
                drawn = int(taken.argmin())
        step.medoid = medoids[place] = rows[drawn]
        taken[drawn] = True
    return medoids


def _place_at(values: np.ndarray, depth: float) -> tuple[int, float]:
    """The value above 0 that lies at this share of their sum, and at what share of that value it lies."""
    depths = values.cumsum()
    depth = min(depth * depths[-1], math.nextafter(depths[-1], 0))
    place = int(depths.searchsorted(depth, "right"))
    return place, (depth - depths[place - 1] if place else depth) / values[place]


def _reading_ns(source: Source) -> float:
    """For a row that meets only one other, and so is not spread over a block."""
    return 4 + 10 * source.pair_ns


class SwapSearch:
    """Changes `medoids` in place."""

    def __init__(
        self, source: Source, rows: np.ndarray, weights: np.ndarray, medoids: np.ndarray, pool: ThreadPool
    ) -> None:
        self._source, self._pool, self.medoids = source, pool, medoids
        self._all = Clustering.unranked(len(medoids), rows, weights)
        self._ranking: Ranking = self._all.rank(source, medoids, pool)
        self.cost = self._all.cost

    def run(self, rng: np.random.Generator, report: Report) -> None:
        """Each round screens all rows as candidates, on a sample, and tries the best few of each cluster.

        Where the sample is all the rows, the search ends only when no swap is left.
        """
        size = max(Medoids.SCREENED_ROWS, Medoids.SCREENED_ROWS_A_MEDOID * len(self.medoids))
        exact = 2 * size >= len(self._all.rows)
        rounds = stalls = 0
        while self.cost > 0 and stalls < (1 if exact else Medoids.STALLS):
            before = self.cost
            self._descend(self._shortlist(self._all if exact else coreset(self._all, size, rng, self._pool)))
            stalls += before - self.cost <= (0 if exact else Medoids.LEAST_GAIN * before)
            rounds += 1
            report(rounds, rounds + 2)

    def _shortlist(self, sample: Clustering) -> np.ndarray:
        """Places among the rows."""
        rows = self._all
        changes = swap_scores(self._source, rows.rows, sample, self._pool)
        # A sampled row stands for others too, whose cost would not fall to 0 if it became a medoid.
        places = rows.rows.searchsorted(sample.rows)
        changes[places] += (sample.weights - rows.weights[places]) * sample.near
        changes[rows.rows.searchsorted(self.medoids)] = np.inf
        return best_of_each_cluster(rows.labels, self._rounded(changes), rows.k, Medoids.SHORTLIST)

    def _descend(self, places: np.ndarray) -> None:
        """Swap these candidates in, best first, until none lowers the cost."""
        rows = self._all
        while len(places):
            changes = swap_scores(self._source, rows.rows[places], rows, self._pool)
            order = self._rounded(changes).argsort(kind="stable")
            swapped = self._swap_in(places[order[changes[order] < -ROUNDING * self.cost]])
            self.cost = rows.cost
            if not swapped or self.cost == 0:
                return
            changes = self._rounded(changes)
            places = places[best_of_each_cluster(rows.labels[places], changes, rows.k, Medoids.RESCORED)]

    def _swap_in(self, places: np.ndarray) -> bool:
        """Each candidate in turn, if it gains. A few are tried at once, and share a pass over the rows."""
        rows, pair_ns = self._all, self._source.pair_ns
        n, k = len(rows.rows), rows.k
        candidates, clusters, swapped = rows.rows[places], rows.labels[places], False
        while len(candidates):
            tried = candidates[: Medoids.TRIED_TOGETHER]
            row_ns = _reading_ns(self._source) + len(tried) * (2 + pair_ns)
            sums = np.add.reduce(self._pool.over(self._ranking.trial(tried), n, row_ns, k)).reshape(-1, k + 1)
            changes = sums[:, :k] + sums[:, k:]
            for taken, place in enumerate(self._rounded(changes).argmin(axis=1).tolist()):
                if changes[taken, place] < -ROUNDING * self.cost:
                    self._pool.over(self._ranking.swap(taken, place), n, 4 + 6 * pair_ns, 4 * k)
                    # After a swap, the other candidates of that cluster seldom gain.
                    left, swapped = clusters != clusters[taken], True
                    left[:taken] = False
                    candidates, clusters = candidates[left], clusters[left]
                    break
            else:
                candidates, clusters = candidates[len(tried) :], clusters[len(tried) :]
        return swapped

    def _rounded(self, changes: np.ndarray) -> np.ndarray:
        return np.rint(changes / self.cost / ROUNDING)
