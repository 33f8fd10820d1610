"""scikit-learn's functions for seeding and for silhouettes."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import _safe_indexing, check_random_state, indexable

from .._core.checks import check_int, counted
from .._core.threads import ThreadPool
from .._input.dask_blocks import fetched
from .._input.forms import as_rows
from .._input.per_row import as_labels
from .._kmeans.lloyd.data import open_local
from .._kmeans.seeding.kmeanspp import plus_plus_rows
from .._metrics.silhouette import silhouette
from ._base import as_table, check_n_clusters, sample_weights, seed_of


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Greedy k-means++, in place of ``sklearn.cluster.kmeans_plusplus``.

    Parameters
    ----------
    X, n_clusters, sample_weight, random_state, n_local_trials
        As in scikit-learn. At most 24 local trials are made.
    x_squared_norms : array of shape (n,), optional
        Not needed, so only its length is checked.

    Returns
    -------
    centers : float64 array of shape (n_clusters, d)
    indices : array of shape (n_clusters,)
        The rows of `X` that they are.

    Examples
    --------
    >>> from fastclust.sklearn import kmeans_plusplus
    >>> centers, indices = kmeans_plusplus([[0], [9]], 2)
    >>> sorted(zip(indices.tolist(), centers.tolist()))
    [(0, [0.0]), (1, [9.0])]
    """
    X, sample_weight = fetched(X, sample_weight)
    rows = as_rows(as_table(X))
    k, weights = check_n_clusters(n_clusters, rows.n), sample_weights(sample_weight, rows.n)
    if x_squared_norms is not None and len(x_squared_norms) != rows.n:
        raise ValueError(f"x_squared_norms has length {len(x_squared_norms)}, but X has {rows.n}")
    trials = None if n_local_trials is None else check_int("n_local_trials", n_local_trials, 1)
    with ThreadPool() as pool:
        points = open_local(rows, "sqeuclidean", weights, pool).points
        chosen = plus_plus_rows(points, k, np.random.default_rng(seed_of(random_state)), pool, trials=trials)
    return rows.dense(chosen), chosen


def silhouette_samples(X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any) -> np.ndarray:
    """`fastclust.silhouette`, in place of ``sklearn.metrics.silhouette_samples``.

    Parameters
    ----------
    X, labels, metric, **kwds
        As in scikit-learn. So -1 is a cluster like any other, and labels go by position.

    Returns
    -------
    float64 array of shape (n,)

    Examples
    --------
    >>> from fastclust.sklearn import silhouette_samples
    >>> silhouette_samples([[0], [1], [5]], [0, 0, -1]).tolist()
    [0.8, 0.75, 0.0]
    """
    X, labels = _table_and_labels(X, labels, metric)
    if not 1 < (count := len(np.unique(labels))) < len(labels):
        raise ValueError(
            f"labels name {counted(count, 'cluster')}, but a silhouette needs from 2 to n_samples - 1"
        )
    kwds.pop("n_jobs", None)  # all CPUs are used anyway
    kwds.pop("working_memory", None)
    if metric == "nan_euclidean":
        metric, kwds["missing"] = "euclidean", "pairwise"
    return silhouette(X, labels, metric=metric, noise=None, **kwds)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """The mean silhouette, in place of ``sklearn.metrics.silhouette_score``.

    Parameters
    ----------
    X, labels, metric, sample_size, random_state, **kwds
        As in scikit-learn. The same `random_state` draws the same sample.

    Examples
    --------
    >>> from fastclust.sklearn import silhouette_score
    >>> silhouette_score([[0], [1], [5], [5]], [0, 0, 1, 1])
    0.8875
    """
    if sample_size is not None:
        X, labels = _table_and_labels(X, labels, metric)
        size = check_int("sample_size", sample_size, 1)
        chosen = check_random_state(random_state).permutation(len(labels))[:size]
        if metric == "precomputed":
            X = np.asanyarray(X)[np.ix_(chosen, chosen)]
        else:
            X = _safe_indexing(*indexable(X), chosen)
        labels = labels[chosen]
    return float(silhouette_samples(X, labels, metric=metric, **kwds).mean())


def _table_and_labels(X: Any, labels: Any, metric: Any) -> tuple[Any, np.ndarray]:
    X, labels = fetched(X, labels)
    X = as_table(X)
    if metric == "precomputed" and issparse(X):  # scikit-learn reads its gaps as distances of 0
        X = X.toarray()
    return X, as_labels(labels, X.shape[0])
