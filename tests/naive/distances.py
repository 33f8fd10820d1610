"""Distances one pair at a time, by SciPy where it has the metric."""

from itertools import combinations

import numpy as np
from scipy.spatial import distance
from scipy.stats import rankdata

BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
WEIGHTED = (
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine", "euclidean", "hamming"),
    *("minkowski", "sqeuclidean", *BOOLEAN),
)
METRICS = (*WEIGHTED, "haversine", "jensenshannon", "mahalanobis", "seuclidean", "spearman")


def rows_for(metric, n, d, seed=0):
    """Random rows of the kind that the metric is for."""
    rng = np.random.default_rng(seed)
    if metric in BOOLEAN:
        return (rng.random((n, d)) < 0.4) | (np.arange(d) == rng.integers(d, size=(n, 1)))
    if metric == "hamming":
        return rng.integers(3, size=(n, d))
    if metric == "haversine":
        return rng.uniform(-1, 1, (n, 2)) * [1.5, 3]
    if metric == "jensenshannon":
        return rng.random((n, d)) * ((rng.random((n, d)) < 0.8) | (np.arange(d) == 0))
    return rng.standard_normal((n, d)) + 0.5


def pdist(X, metric="euclidean", **params):
    if metric == "spearman":
        return distance.pdist(rankdata(X, axis=1), "correlation")
    if metric == "haversine":
        (lat, lon), (i, j) = X.T, np.triu_indices(len(X), 1)
        across = np.cos(lat[i]) * np.cos(lat[j]) * np.sin((lon[i] - lon[j]) / 2) ** 2
        return 2 * np.arcsin(np.sqrt(np.sin((lat[i] - lat[j]) / 2) ** 2 + across))
    return distance.pdist(X, metric, **params)


def pairwise_pdist(X, metric):
    """Each pair on the columns that both have, with sums scaled up to all columns."""
    found = []
    for x, y in combinations(X, 2):
        shared = ~np.isnan(x + y)
        power = {"euclidean": 0.5, "sqeuclidean": 1, "cityblock": 1}.get(metric, 0)
        found.append(distance.pdist([x[shared], y[shared]], metric)[0] / shared.mean() ** power)
    return np.array(found)


def gower(rows, others, ranges, weights=None):
    """Rows are lists, with None for a missing value. A range of None marks a column of categories."""
    weights = np.ones(len(ranges)) if weights is None else np.asarray(weights)

    def distance(x, y):
        shared = [j for j in range(len(x)) if x[j] is not None and y[j] is not None]
        terms = [
            x[j] != y[j] if ranges[j] is None else abs(x[j] - y[j]) / (ranges[j] or np.inf) for j in shared
        ]
        return np.average(terms, weights=weights[shared])

    return np.array([[distance(x, y) for y in others] for x in rows])
