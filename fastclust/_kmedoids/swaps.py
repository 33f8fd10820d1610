"""The search for medoids among some weighted rows: a seeding, and then swaps that lower the cost."""

from __future__ import annotations

import numpy as np

from .._core.progress import Report
from .._core.threads import ThreadPool
from .._core.tuning import Medoids
from .._kernels.distances.source import Source
from .._kernels.kmedoids.swaps import Ranking, SwapScores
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
    medoids, costs, taken = np.empty(k, np.int64), weights.copy(), np.zeros(len(rows), bool)
    latest = Clustering.unranked(1, rows, weights)
    for place in range(k):
        depths = costs.cumsum()
        # Once no cost is left, the rest can only repeat rows' values.
        drawn = depths.searchsorted(rng.random() * depths[-1], "right") if depths[-1] > 0 else taken.argmin()
        medoids[place], taken[drawn] = rows[drawn], True
        latest.rank(source, medoids[place : place + 1], pool)
        costs = np.minimum(costs, weights * latest.near) if place else weights * latest.near
    return medoids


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
            self._descend(self._shortlist(self._all if exact else coreset(self._all, size, rng)))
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
        others = np.delete(np.arange(len(changes)), rows.rows.searchsorted(self.medoids))
        return self._best_of_each_cluster(others, changes[others], Medoids.SHORTLIST)

    def _descend(self, places: np.ndarray) -> None:
        """Swap these candidates in, best first, until none lowers the cost."""
        rows = self._all
        while len(places):
            changes = swap_scores(self._source, rows.rows[places], rows, self._pool)
            order = self._rounded(changes).argsort(kind="stable")
            gaining = places[order[changes[order] < -ROUNDING * self.cost]]
            # After a swap, the other candidates of that cluster seldom gain.
            served: set[int] = set()
            for place, cluster in zip(gaining.tolist(), rows.labels[gaining].tolist(), strict=True):
                if cluster not in served and self._try(int(rows.rows[place])):
                    served.add(cluster)
            self.cost = rows.cost
            if not served or self.cost == 0:
                return
            places = self._best_of_each_cluster(places, changes, Medoids.RESCORED)

    def _try(self, candidate: int) -> bool:
        n, k, pair_ns = len(self._all.rows), len(self.medoids), self._source.pair_ns
        changes = self._pool.over(self._ranking.trial(candidate), n, 2 + 6 * pair_ns, k).sum(axis=0)
        changes = changes[:k] + changes[k]
        place = int(self._rounded(changes).argmin())
        if not changes[place] < -ROUNDING * self.cost:
            return False
        self._pool.over(self._ranking.swap(place), n, 2 + 4 * pair_ns, 4 * k)
        return True

    def _best_of_each_cluster(self, places: np.ndarray, changes: np.ndarray, count: int) -> np.ndarray:
        labels = self._all.labels[places]
        order = np.lexsort((self._rounded(changes), labels))
        ranks = np.arange(len(order)) - labels[order].searchsorted(labels[order])
        return np.sort(places[order[ranks < count]])

    def _rounded(self, changes: np.ndarray) -> np.ndarray:
        return np.round(changes / self.cost / ROUNDING)
