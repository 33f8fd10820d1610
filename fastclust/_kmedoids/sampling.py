"""Weighted rows with their nearest medoids, and samples that stand in for them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.distances.source import Source
from .._kernels.kmeans.seeding.sampler import Sampler
from .._kernels.kmedoids.medoid_draws import Shares
from .._kernels.kmedoids.swaps import Ranking
from .._kmeans.seeding.sampling import bar_for

EVEN_SHARE = 0.3


class Clustering(NamedTuple):
    k: int
    rows: np.ndarray  # ascending items of a source
    weights: np.ndarray
    labels: np.ndarray
    near: np.ndarray  # the distance to the nearest medoid,
    far: np.ndarray  # and that to the second

    @classmethod
    def unranked(cls, k: int, rows: np.ndarray, weights: np.ndarray) -> Clustering:
        """Its labels and distances are unset until `rank`."""
        n = len(rows)
        return cls(k, rows, weights, np.empty(n, np.int32), np.empty(n), np.empty(n))

    @property
    def cost(self) -> float:
        return float(np.einsum("i,i", self.weights, self.near))

    def rank(self, source: Source, medoids: np.ndarray, pool: ThreadPool) -> Ranking:
        """Fill in the labels and distances. Swaps through the result keep them up to date."""
        ranking = Ranking(source, self.rows, self.weights, medoids, self.labels, self.near, self.far)
        pool.over(ranking.rank(), len(self.rows), (self.k + 6) * (1 + source.pair_ns), 16)
        return ranking


def coreset(whole: Clustering, size: int, rng: np.random.Generator, pool: ThreadPool) -> Clustering:
    """About `size` rows, whose weighted cost under any medoids is that of the whole, on average.

    A row is drawn by its shares of the weight, of the cost and of its cluster, so that far rows and small
    clusters are seen. A small even share keeps the sample large under the most unequal weights.
    """
    n, weights = len(whole.rows), whole.weights
    step, shares, chosen = (
        Shares(whole.k, weights, whole.labels, whole.near),
        np.empty(n),
        np.empty(n, np.uint8),
    )
    totals = np.add.reduce(pool.over(step.totals(), n, 2, 16 * whole.k))
    pool.over(step.write(totals, EVEN_SHARE / n, shares), n, 4)
    bar, drawn = bar_for(shares, size, pool), np.empty(0, np.intp)
    while not len(drawn):
        seed = int(rng.integers(2**63))
        pool.over(Sampler(shares, None, None).draw(np.array([bar]), np.inf, seed, chosen), n, 3)
        drawn = np.flatnonzero(chosen.view(bool))
    return Clustering(
        whole.k,
        whole.rows[drawn],
        weights[drawn] / np.minimum(shares[drawn] / bar, 1),
        whole.labels[drawn],
        whole.near[drawn],
        whole.far[drawn],
    )
