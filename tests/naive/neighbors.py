"""Neighbours and mutual reachability by their definitions, on a full matrix."""

import numpy as np
from scipy.spatial.distance import squareform


def nearest(distances, k):
    """The columns and values of the `k` least in each row, ties by lowest column."""
    indices = distances.argsort(axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def nearest_others(condensed, k):
    square = squareform(condensed)
    np.fill_diagonal(square, np.inf)
    return nearest(square, k)


def core_distances(condensed, min_samples, weights=None):
    indices, distances = nearest(squareform(condensed), None)
    weights = np.ones(len(indices)) if weights is None else np.asarray(weights)
    enough = weights[indices].cumsum(axis=1).round(9) >= min_samples
    return distances[np.arange(len(indices)), enough.argmax(axis=1)]


def mutual_reachability(condensed, min_samples, weights=None):
    cores = core_distances(condensed, min_samples, weights)
    return np.maximum(condensed, squareform(np.maximum.outer(cores, cores), checks=False))
