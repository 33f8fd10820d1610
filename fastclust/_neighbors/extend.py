"""Labels for new rows, from those of their nearest neighbours."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_number
from .._core.progress import Progress, portion, reporting
from .._input.dask_blocks import fetched
from .._input.per_row import NOISE, as_labels
from .._metrics import Metric, as_space, pool_for
from .search import nearest


def extend_labels(
    X: Any,
    labels: Any,
    new: Any,
    *,
    metric: Metric = None,
    scale: bool = False,
    max_distance: float | None = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> np.ndarray:
    """Give each new row the label of its nearest row of `X`. This is how a tree's clusters take new rows.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows that were clustered. Scales, ranges and other statistics of the metric come from them alone.
    labels : array of shape (n,)
        Numbers or names. Noise, -1, is passed on like any other label.
    new : array, frame or sparse matrix of shape (m, d)
        A frame's columns are matched by name.
    max_distance : float, optional
        A new row that is farther than this from every row of `X` gets -1.
    metric, scale, missing, threads, progress, **params
        As in `agglomerate`. Use those that made the clusters.

    Returns
    -------
    ndarray of shape (m,)
        Of equally near rows, the first decides. If `max_distance` is given, names come as objects.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.extend_labels([0, 1, 10, 11], [0, 0, 1, 1], [2, 9, 50], max_distance=5).tolist()
    [0, 1, -1]
    """
    if max_distance is not None:
        max_distance = check_number("max_distance", max_distance)
    if new is None:
        raise TypeError("new must be the rows to label, not None")
    with pool_for(metric, threads) as pool, reporting(progress, "extend_labels") as report:
        X, labels = fetched(X, labels)
        space = as_space(
            X, metric, params, scale=scale, missing=missing, queries=new, query_name="new", pool=pool
        )
        labels = as_labels(labels, space.parts[0].n, space.index)
        indices, distances = nearest(space, 1, pool, portion(report, 0, 0.99))
        report(1000, 1000)
    found = labels[indices[:, 0]]
    if max_distance is not None:
        found = found.astype(
            {"i": found.dtype, "f": found.dtype, "u": np.int64}.get(found.dtype.kind, object)
        )
        found[distances[:, 0] > max_distance] = NOISE
    return found
