"""The public search for nearest neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_int
from .._core.progress import Progress, portion, reporting
from .._metrics import Metric, as_space, pool_for
from .._metrics.precomputed import refuse_lost_distances
from .search import nearest


def neighbors(
    X: Any,
    n: int,
    *,
    queries: Any = None,
    metric: Metric = None,
    scale: bool = False,
    missing: str = "raise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """The `n` nearest rows of `X`, exactly: for each row of `X`, or for each of the `queries`.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (rows, d)
        The rows to search, or their distances under ``metric="precomputed"``.
    n : int
        The number of neighbours.
    queries : array, frame or sparse matrix of shape (m, d), optional
        By default each row of `X` is a query, and is not its own neighbour. A frame's columns are matched by
        name. Scales, ranges and other statistics of the metric come from `X` alone.
    metric, scale, missing, threads, progress, **params
        As in `agglomerate`.

    Returns
    -------
    indices : ndarray of int64, of shape (m, n)
        Positions in `X`, the nearest first. Of equally near rows, the lowest comes first.
    distances : ndarray of shape (m, n)

    Examples
    --------
    >>> import fastclust as fc
    >>> indices, distances = fc.neighbors([0, 1, 3, 7], 2)
    >>> indices.tolist()
    [[1, 2], [0, 2], [1, 0], [2, 1]]
    >>> fc.neighbors([0, 1, 3, 7], 1, queries=[5, 6])
    (array([[2],
           [3]]), array([[2.],
           [1.]]))
    """
    n = check_int("n", n, 1)
    with pool_for(metric, threads) as pool, reporting(progress, "neighbors") as report:
        space = as_space(X, metric, params, scale=scale, missing=missing, queries=queries, pool=pool)
        refuse_lost_distances(space, squared=False)
        most = space.n - 1 if queries is None else space.parts[0].n
        if n > most:
            rows = "the other rows of X" if queries is None else "the rows of X"
            raise ValueError(f"n must be at most {most}, the number of {rows}, not {n}")
        found = nearest(space, n, pool, portion(report, 0, 0.99))
        report(1000, 1000)
        return found
