"""How well each row fits its cluster."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._kernels.silhouette import MeanDistances
from ._kernels.source import NormSource, Shape
from ._metrics import SQUARES, Metric, Space, as_space
from ._metrics.waves import run_sweep
from ._progress import Progress, Report, reporting
from ._threads import Team

# Means stand in for clusters of at least this many rows on average: bench/test_distances.py.
FEWEST_ROWS_FOR_MEANS = 8
# The share of a distance that the rounding of a mean may cost.
MOST_ERROR = 1e-12
BLOCK_VALUES = 2**16


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    missing: str = "raise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> np.ndarray:
    """The exact silhouette of each row, in memory proportional to the number of rows.

    With ``a`` a row's mean distance to the rest of its cluster, and ``b`` that to the nearest other cluster,
    its silhouette is ``(b - a) / max(a, b)``. It is 0 for a row that is alone in its cluster.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows, or their distances under ``metric="precomputed"``.
    labels : array of shape (n,)
        Numbers or names of at least two clusters. A label of -1 is a cluster like any other.
    metric, missing, threads, progress, **params
        As for `pdist`.

    Returns
    -------
    ndarray of float64, of shape (n,)
        Values from -1 to 1. Their mean scores the clustering.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.silhouette([0, 1, 5, 20], ["a", "a", "b", "c"])
    array([0.8 , 0.75, 0.  , 0.  ])
    """
    with Team(threads) as team, reporting(progress, "silhouette") as report:
        space = as_space(X, metric, params, missing=missing, team=team)
        order, sizes = _sort_by_label(labels, space.n)
        own, nearest = _from_means(space, order, sizes, team, report) or _from_pairs(
            space, order, sizes, team, report
        )
    larger = np.maximum(own, nearest)
    scored = (larger > 0) & np.repeat(sizes > 1, sizes)
    values = np.zeros(space.n)
    values[order[scored]] = (nearest - own)[scored] / larger[scored]
    return values


def _sort_by_label(labels: Any, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows, cluster after cluster, and the sizes of the clusters."""
    values = np.asarray(labels)
    if values.shape != (n,):
        raise ValueError(f"labels must have shape ({n},), one for each row, not {values.shape}")
    try:
        absent = (values != values) | (np.ma.getmaskarray(labels) if np.ma.isMA(labels) else False)
        order = np.argsort(values, kind="stable").astype(np.int64, copy=False)
    except TypeError as error:
        raise TypeError(f"labels must be all numbers or all names, with none missing: {error}") from error
    if absent.any():
        raise ValueError(f"labels has a missing value in row {absent.argmax()}")
    ordered = values[order]
    sizes = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
    if len(sizes) < 2:
        raise ValueError("labels name only one cluster, but a silhouette needs at least two")
    return order, sizes.astype(np.int64, copy=False)


def _from_pairs(
    space: Space, order: np.ndarray, sizes: np.ndarray, team: Team, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    stops = np.cumsum(sizes)
    own, nearest = np.empty(space.n), np.full(space.n, np.inf)
    bounds = np.repeat(stops - sizes, sizes), np.repeat(stops, sizes)
    run_sweep(MeanDistances(space.source, order, *bounds, own, nearest), team, report)
    return own, nearest


def _from_means(
    space: Space, order: np.ndarray, sizes: np.ndarray, team: Team, report: Report
) -> tuple[np.ndarray, np.ndarray] | None:
    """A mean squared distance to a cluster is that to its mean plus its variance. None if that does not serve."""
    n, k = space.n, len(sizes)
    if space.points is None or not space.linear or n < FEWEST_ROWS_FOR_MEANS * k:
        return None
    starts, clusters = np.cumsum(sizes) - sizes, np.repeat(np.arange(k), sizes)
    points = np.empty((n + k, space.points.shape[1]))
    rows, means = points[:n], points[n:]
    np.take(space.points, order, axis=0, out=rows, mode="clip")
    variances = np.empty(k)
    for cluster, members in enumerate(np.split(rows, starts[1:])):
        gaps = members - members[0]
        shift = gaps.mean(axis=0)
        gaps -= shift
        means[cluster], variances[cluster] = members[0] + shift, np.einsum("ij,ij", gaps, gaps) / len(gaps)
    rounding = (2.0**-52 * np.linalg.norm(means, axis=1) / MOST_ERROR) ** 2
    if ((variances > 0) & (rounding > variances)).any():
        return None
    source = NormSource(points, SQUARES, Shape.SUM)
    own, nearest, centers = np.empty(n), np.empty(n), np.arange(n, n + k, dtype=np.int64)

    def compare(start: int) -> None:
        span = slice(start, min(start + step, n))
        distances = source.block(np.arange(span.start, span.stop, dtype=np.int64), centers) + variances
        home = np.arange(len(distances)), clusters[span]
        own[span] = distances[home]
        distances[home] = np.inf
        nearest[span] = distances.min(axis=1)

    step = max(BLOCK_VALUES // k, 48)
    team.map(compare, range(0, n, step))
    report(1, 1)
    return own * (sizes / np.maximum(sizes - 1, 1))[clusters], nearest
