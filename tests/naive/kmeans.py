"""k-means as the textbook has it, in plain NumPy."""

import numpy as np

METRICS = ["sqeuclidean", "euclidean", "manhattan", "cosine"]


def dense(X):
    X = np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=np.float64)
    return X.reshape(len(X), -1)


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def distances(X, centers, metric="sqeuclidean"):
    X, centers = dense(X), dense(centers)
    if metric == "cosine":
        return distances(unit(X), unit(centers)) / 2
    if metric == "manhattan":
        return np.stack([np.abs(X - center).sum(axis=1) for center in centers], axis=1)
    squares = np.stack([np.einsum("ij,ij->i", gaps := X - center, gaps) for center in centers], axis=1)
    return np.sqrt(squares) if metric == "euclidean" else squares


def cost(X, centers, metric="sqeuclidean", weights=None):
    return (distances(X, centers, metric).min(axis=1) * (1 if weights is None else weights)).sum()


def assert_nearest(X, centers, labels, metric="sqeuclidean"):
    """Each label is the nearest centre, unless the two distances differ by no more than their rounding."""
    table = distances(X, centers, metric)
    chosen = table[np.arange(len(table)), labels]
    np.testing.assert_allclose(chosen, table.min(axis=1), rtol=1e-13, atol=1e-29)


def center(X, metric):
    """The mean, unit mean or median of some rows."""
    if metric == "manhattan":
        return np.median(X, axis=0)
    return unit(unit(X).mean(axis=0, keepdims=True))[0] if metric == "cosine" else X.mean(axis=0)


def lloyd(X, centers, iterations, metric="sqeuclidean"):
    """The centres and labels at the start and after each iteration, until a cluster is empty.

    It also ends before a step in which rounding could decide a label.
    """
    X, centers = dense(X), dense(centers)
    for _ in range(iterations + 1):
        table = distances(X, centers, metric)
        labels, nearest = table.argmin(axis=1), table.min(axis=1, keepdims=True)
        if ((table <= nearest * (1 + 1e-13)).sum(axis=1) > 1).any():
            return
        yield centers, labels
        if len(np.unique(labels)) < len(centers):
            return
        centers = np.array([center(X[labels == c], metric) for c in range(len(centers))])
