"""`kmedoids`: its arguments, and the labels of the medoids that the search finds."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from .._core.checks import check_int, counted
from .._core.progress import Progress, portion, reporting, silent
from .._input.forms import in_memory
from .._input.names import column_names
from .._input.per_row import as_weights
from .._kmeans.problem.labels import count_labels
from .._kmeans.seeding.starts import Seed, make_rng
from .._metrics import Metric, as_space, pool_for
from .._metrics.precomputed import refuse_lost_distances
from .result import KMedoidsResult, nearest_items, nearest_prototypes
from .search import find_medoids

# Other libraries' names, which would else get the advice that suits a tree.
OTHER_NAMES = {"n_clusters": "k", "random_state": "seed"}


def kmedoids(
    X: Any,
    k: int,
    *,
    metric: Metric = None,
    scale: bool = False,
    missing: str = "raise",
    weights: Any = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> KMedoidsResult:
    """Find `k` rows that make the sum of each row's distance to the nearest of them low, under any metric.

    Memory grows with the number of rows, not with their pairs. On up to 4,000 rows, no swap of one medoid for
    another row lowers the cost that it returns.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows, or their distances under ``metric="precomputed"``, square or condensed.
    k : int
    metric, scale, missing, **params
        As for `agglomerate`. None is Euclidean, and ``"gower"`` takes frames of mixed types.
    weights : array of shape (n,), optional
        Not negative. A row costs its weight times its distance, and is no medoid if that weight is 0.
    seed, threads, progress
        As for `kmeans`.

    Returns
    -------
    KMedoidsResult
        Every label is the nearest medoid, and the cost covers all rows.

    Examples
    --------
    >>> import fastclust as fc
    >>> fit = fc.kmedoids([[0, 0], [0, 2], [9, 9], [0, 1]], 2, metric="manhattan")
    >>> fit.medoids.tolist(), fit.labels.tolist(), fit.cost
    ([3, 2], [0, 0, 1, 0], 2.0)
    """
    for theirs, ours in OTHER_NAMES.items():
        if theirs in params and not callable(metric):
            raise TypeError(f"unexpected argument {theirs!r}: it is called {ours} here")
    k, rng = check_int("k", k, 1), make_rng(seed)
    with pool_for(metric, threads) as pool, reporting(progress, "k-medoids") as report:
        X = in_memory(X)
        space = as_space(X, metric, params, missing=missing, scale=scale, weights=weights, pool=pool)
        refuse_lost_distances(space, squared=False)
        weights = as_weights(weights, space.n, space.index)
        if k > (candidates := space.n if weights is None else np.count_nonzero(weights)):
            rows = counted(candidates, "row") + " with a weight above 0" * bool(candidates < space.n)
            raise ValueError(f"k is {k}, but X has only {rows}")
        medoids, sizes = find_medoids(space.source, weights, k, rng, pool, portion(report, 0, 0.95))

        # A new order can hand tied rows to another cluster. Each time a larger one gains, so this ends.
        medoids, prototypes = medoids[np.lexsort((medoids, -sizes))], None
        while True:
            if space.given is None:
                prototypes = space.prototypes(medoids)
                labels, distances = nearest_prototypes(prototypes, X, pool, silent)
            else:
                labels, distances = nearest_items(space, medoids, pool)
            sizes = count_labels(labels, k, pool)
            if (sizes[1:] <= sizes[:-1]).all():
                break
            medoids = medoids[np.argsort(-sizes, kind="stable")]
        report(1000, 1000)

    distances[medoids] = 0  # as in `pdist`, also where a metric puts equal rows apart
    with np.errstate(over="ignore"):
        cost = float(np.add.reduce(distances if weights is None else weights * distances))
    if cost == np.inf:
        raise ValueError("the cost is past the range of float64; divide X, or the weights, by a constant")
    if empty := np.count_nonzero(sizes == 0):
        rows, unused = counted(k - empty, "different row"), counted(empty, "cluster")
        warnings.warn(f"X has only {rows} to cluster, which leaves {unused} empty", UserWarning, stacklevel=2)
    if prototypes is None:
        return KMedoidsResult(
            medoids, labels, cost, sizes, None, "precomputed", {}, missing, None, None, column_names(X)
        )
    fitted = dict(vars(prototypes))
    return KMedoidsResult(medoids, labels, cost, sizes, fitted.pop("values"), **fitted)
