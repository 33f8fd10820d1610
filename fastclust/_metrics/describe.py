"""What each cluster is: its size, its typical values, its radius and its most central rows."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.checks import check_choice, check_int
from .._core.progress import Progress, Report, reporting
from .._core.threads import ThreadPool
from .._input.columns import group_moments
from .._input.dask_blocks import fetched
from .._input.forms import as_rows
from .._input.mixed import Categories, coded_rows, is_coded
from .._input.per_row import NOISE, as_labels, by_cluster
from .._input.rows import Rows, safe_scale
from . import Metric, Space, as_space, pool_for
from .catalog import BOOLEAN, TAKE_MISSING, metric_name
from .summary import ClusterSummary

# Under these a mean is no centre, so the most central row stands in for it.
WITHOUT_MEANS = (*BOOLEAN, "hamming", "callable", "precomputed")
# That row is the nearest on average to this many of its cluster, evenly spaced.
MOST_COMPARED_ROWS = 1000
BLOCK_DISTANCES = 2**16


def describe(
    X: Any,
    labels: Any,
    *,
    metric: Metric = None,
    scale: bool = False,
    examples: int = 3,
    missing: str = "pairwise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> ClusterSummary:
    """Summarise the clusters of any fit or cut.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows. They may have text, categories, missing values, and columns that were not clustered.
    labels : array of shape (n,)
        Numbers or names. Rows labelled -1 are noise, and are left out.
    metric : str or callable, optional
        As for `pdist`. It decides only the radii and the examples. The default is Euclidean over the columns
        of numbers, or Gower if there is none.
    scale : bool, default False
        Whether those distances measure each column in its standard deviations. Means keep the units of `X`.
    examples : int, default 3
        How many of each cluster's rows to name.
    missing : {"pairwise", "raise"}, default "pairwise"
        Whether missing values are passed over, where the metric can do that, or are an error.
    threads, progress, **params
        As for `pdist`.

    Returns
    -------
    ClusterSummary
        It prints as a table.

    Examples
    --------
    >>> import fastclust as fc
    >>> rows = [[20, "Bern"], [24, "Bern"], [31, "Graz"], [60, "Lyon"], [64, "Lyon"]]
    >>> fc.describe(rows, [0, 0, 0, 1, 1], examples=1)
    ClusterSummary: 2 clusters of 5 rows
    cluster  size  radius   0     1  examples
          0     3       4  25  Bern  1
          1     2       2  62  Lyon  3
    """
    examples, name = check_int("examples", examples, 0), metric_name(metric)
    check_choice("missing", missing, ("pairwise", "raise"))
    with pool_for(metric, threads) as pool, reporting(progress, "describe") as report:
        X, labels = fetched(X, labels)
        missing = missing if name in (*TAKE_MISSING, "callable") else "raise"
        measured = partial(as_space, params=params, missing=missing, scale=scale, pool=pool)
        if name == "precomputed":
            space = measured(X, metric)
            clusters, order, ends = _clusters(labels, space.n, space.index)
            means = columns = None
        else:
            rows, categories = _read(X, metric)
            clusters, order, ends = _clusters(labels, rows.n, rows.index)
            centers = _centers(rows, categories, order, ends, name, pool)
            means, columns = _decoded(centers, categories), rows.columns
            numbers = [j for j, kind in enumerate(categories) if kind is None]
            if name == "gower" or not numbers:
                metric, queries = "gower", means
            elif len(numbers) < rows.d:
                X, queries = rows.holding(rows.values[:, numbers], numbers), centers[:, numbers]
            else:
                X, queries = rows, centers
            space = measured(
                X, metric, queries=None if name in WITHOUT_MEANS else queries, query_name="the means"
            )
        radii, central = _central_rows(space, order, ends, examples, report)
    named = [rows.tolist() if space.index is None else space.index[rows].tolist() for rows in central]
    return ClusterSummary(clusters, np.diff(ends), means, radii, named, columns)


def _read(X: Any, metric: Metric) -> tuple[Rows, Categories]:
    if metric_name(metric) == "gower":
        return coded_rows(X)
    try:
        rows = as_rows(X)
    except TypeError:
        if metric is not None:
            raise
        return coded_rows(X)
    return rows, (None,) * rows.d


def _clusters(labels: Any, n: int, index: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    clusters, order, ends = by_cluster(as_labels(labels, n, index), NOISE)
    if not len(clusters):
        raise ValueError("labels name no cluster to describe: all rows are noise")
    return clusters, order, ends


def _centers(
    rows: Rows, categories: Categories, order: np.ndarray, ends: np.ndarray, metric: str, pool: ThreadPool
) -> np.ndarray:
    """Each cluster's means, or commonest codes. NaN where it has no value in a column."""
    if metric == "haversine":
        points = as_space(rows, metric, {}, pool=pool).parts[0]
        x, y, z = _means(points, order, ends, pool).T
        return np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    centers = _means(rows, order, ends, pool)
    for j in (j for j, own in enumerate(categories) if is_coded(own)):
        for cluster, codes in enumerate(np.split(rows.values[order, j], ends[1:-1])):
            if len(present := codes[codes == codes]):
                found, counts = np.unique(present, return_counts=True)
                centers[cluster, j] = found[counts.argmax()]
    return centers


def _means(rows: Rows, order: np.ndarray, ends: np.ndarray, pool: ThreadPool) -> np.ndarray:
    scale = safe_scale(rows.check_values(pool)[0])
    origins = np.nan_to_num(rows.dense(order[ends[:-1]], scale))
    counts, shifts, *_ = group_moments(rows, rows.reader(scale), order, ends, origins, pool)
    return np.where(counts > 0, (origins + shifts) / scale, np.nan)


def _decoded(centers: np.ndarray, categories: Categories) -> np.ndarray:
    """The centres in the table's own terms."""
    if all(kind is None for kind in categories):
        return centers
    means = centers.astype(object)
    for (cluster, j), value in np.ndenumerate(centers):
        if (kind := categories[j]) is not None and np.isnan(value):
            means[cluster, j] = None
        elif is_coded(kind):
            means[cluster, j] = kind[int(value)]
        elif kind is not None:
            ticks = np.timedelta64(round(value * 1e6), "us")
            means[cluster, j] = (ticks if kind == "duration" else np.datetime64(0, "us") + ticks).item()
    return means


def _central_rows(
    space: Space, order: np.ndarray, ends: np.ndarray, count: int, report: Report
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each cluster's radius and most central rows. If the space has queries, they are the centres."""
    if len(space.parts) == 2:
        missing = _missing_shares(space)
        kept = missing[order] < 1  # A row that lacks every measured value is at no distance from its centre.
        order, ends = order[kept], np.r_[0, np.cumsum(kept)][ends]
        clusters = np.split(order, ends[1:-1])
        centers = np.arange(space.parts[0].n, space.n)[:, None]
        distances = _mean_distances(space, order, ends, list(centers), report)
        # One that lacks most is near to any centre, and so makes a poor example.
        pairs = zip(clusters, distances, strict=True)
        remoteness = [np.where(missing[rows] > 0.5, np.inf, own) for rows, own in pairs]
    else:
        clusters = np.split(order, ends[1:-1])
        samples = [rows[:: -(-len(rows) // MOST_COMPARED_ROWS)] for rows in clusters]
        remoteness = _mean_distances(space, order, ends, samples, report)
        medoids = [rows[[own.argmin()]] for rows, own in zip(clusters, remoteness, strict=True)]
        distances = _mean_distances(space, order, ends, medoids, None)
    report(len(order) or 1, len(order) or 1)
    central = [rows[_lowest(own, count)] for rows, own in zip(clusters, remoteness, strict=True)]
    return np.array([(own / len(own)).sum() if len(own) else np.nan for own in distances]), central


def _missing_shares(space: Space) -> np.ndarray:
    rows = space.parts[0]
    return np.zeros(rows.n) if space.has_points or rows.sparse else np.isnan(rows.values).mean(axis=1)


def _mean_distances(
    space: Space, order: np.ndarray, ends: np.ndarray, targets: list[np.ndarray], report: Report | None
) -> list[np.ndarray]:
    """For each cluster, the mean distance of each of its rows to its `targets`."""
    found, most = np.empty(len(order)), max(map(len, targets))

    def measure(start: int, stop: int) -> None:
        first, last = ends.searchsorted([start, stop - 1], "right")
        for cluster, (low, high) in enumerate(pairwise([start, *ends[first:last], stop]), first - 1):
            step = BLOCK_DISTANCES // len(targets[cluster])
            for top in range(low, high, step):
                part = slice(top, min(top + step, high))
                found[part] = space.block(targets[cluster], order[part]).mean(axis=0)

    space.pool.over(measure, len(order), (most + 20) * space.pair_ns, report=report)
    return np.split(found, ends[1:-1])


def _lowest(values: np.ndarray, count: int) -> np.ndarray:
    """Where the `count` lowest values are, with ties in order."""
    bar = np.partition(values, count)[count] if count < len(values) else np.inf
    places = np.flatnonzero(values <= bar)
    return places[values[places].argsort(kind="stable")[:count]]
