"""All pairwise distances, in SciPy's condensed form."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.progress import Progress, reporting
from .._core.resources import require_memory
from .._kernels.distances.all_pairs import CondensedWriter
from . import Metric, as_space, pool_for


def pdist(
    X: Any,
    metric: Metric = "euclidean",
    *,
    scale: bool = False,
    missing: str = "raise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> np.ndarray:
    """The distance of each pair of rows.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows.
    metric : str or callable, default "euclidean"
        A name that SciPy's ``pdist`` takes, "manhattan", "spearman", "haversine", "precomputed", a
        function of two rows, or "gower" for a table that has text, categories or missing values.
    scale : bool, default False
        Whether to measure each column in its standard deviations.
    missing : {"raise", "pairwise"}, default "raise"
        Whether NaN is an error, or each pair is compared on the columns that both rows have.
    threads : int, optional
        By default ``OMP_NUM_THREADS``, or else all CPUs that the process may use.
    progress : bool or callable, default False
        True for a bar, or a function ``progress(done, total)``.
    **params
        The metric's parameters, such as ``p``, ``w``, ``V`` and ``VI``.

    Returns
    -------
    ndarray of float64, of length n(n-1)/2
        The distances of rows (0, 1), (0, 2), ..., (1, 2), and so on.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.pdist([[0, 0], [3, 4], [3, 0]])
    array([5., 3., 4.])
    >>> fc.pdist([[0, 0], [3, 4], [3, 0]], "manhattan", w=[1, 10])
    array([43.,  3., 40.])
    """
    with pool_for(metric, threads) as pool, reporting(progress, "pdist") as report:
        space = as_space(X, metric, params, missing=missing, scale=scale, pool=pool)
        size = space.n * (space.n - 1) // 2
        advice = "agglomerate, mst and silhouette take the rows themselves and need no such array"
        require_memory(8 * size, f"pdist of {space.n} rows", advice)
        distances = np.empty(size)
        CondensedWriter(space.for_all_pairs(), distances).run_on(pool, report)
        return space.restore(distances)
