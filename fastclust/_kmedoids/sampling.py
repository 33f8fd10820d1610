"""Weighted rows with their nearest medoids, and samples that stand in for them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.distances.source import Source
from .._kernels.kmedoids.swaps import Ranking


class Clustering(NamedTuple):
    k: int
    rows: np.ndarray  # ascending items of a source
    weights: np.ndarray
    labels: np.ndarray
    near: np.ndarray  # the distance to the nearest medoid,
    far: np.ndarray  # and that to the second

    @classmethod
    def unranked(cls, k: int, rows: np.ndarray, weights: np.ndarray) -> Clustering:
        """As if all rows lay on the first medoid, with no second. A swap then scores a row's own cost."""
        n = len(rows)
        return cls(k, rows, weights, np.zeros(n, np.int32), np.zeros(n), np.full(n, np.inf))

    @property
    def cost(self) -> float:
        return float(np.add.reduce(self.weights * self.near))

    def rank(self, source: Source, medoids: np.ndarray, pool: ThreadPool) -> Ranking:
        """Fill in the labels and distances. Swaps through the result keep them up to date."""
        ranking = Ranking(source, self.rows, self.weights, medoids, self.labels, self.near, self.far)
        pool.over(ranking.rank(), len(self.rows), (self.k + 6) * (1 + source.pair_ns), 16)
        return ranking


def coreset(whole: Clustering, size: int, rng: np.random.Generator) -> Clustering:
    """About `size` rows, whose weighted cost under any medoids is that of the whole, on average.

    A row is drawn by its shares of the weight, of the cost and of its cluster, so that far rows and small
    clusters are seen. A small even share keeps the sample large under the most unequal weights.
    """
    weights, cluster_weights = whole.weights, np.bincount(whole.labels, whole.weights, whole.k)
    shares = weights / weights.sum() + weights / cluster_weights[whole.labels] / whole.k + 0.3 / len(weights)
    if (cost := whole.cost) > 0:
        shares += weights * whole.near / cost
    # Rows that are certain leave their surplus to the others.
    chances = np.minimum(shares * (size / shares.sum()), 1)
    if (left := chances[chances < 1].sum()) > 0:
        chances = np.minimum(chances * (1 + (size - chances.sum()) / left), 1)
    drawn = np.flatnonzero(rng.random(len(chances)) < chances)
    return Clustering(
        whole.k,
        whole.rows[drawn],
        weights[drawn] / chances[drawn],
        whole.labels[drawn],
        whole.near[drawn],
        whole.far[drawn],
    )
