"""How well each row fits its cluster."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.progress import Progress, Report, reporting
from .._core.threads import LONGEST_TASK_NS, ThreadPool
from .._input.dask_blocks import fetched
from .._input.per_row import NOISE, as_labels
from .._kernels.distances.silhouette import AllPairs, NearClusters
from .._kernels.distances.source import Shape
from . import Metric, Space, as_space
from .all_pairs import run_sweep
from .moments import Moments

# The silhouettes of bench/test_distances.py set these. Rows are those of an average cluster.
FEWEST_ROWS_FOR_MEANS = 8
FEWEST_ROWS_FOR_BOUNDS = 64
SMALL = 1000
MOST_MEASURED_SHARE = 0.42  # of all ordered pairs, of which a sweep measures half
PROBES = 48
CHUNKS_IN_A_REPORT = 32
EXACT_CHUNK = 2**15  # rows times clusters

# Of each sorted row: the mean distance to its cluster, itself included, and that to the nearest other.
Means = tuple[np.ndarray, np.ndarray]


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: Any = NOISE,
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
        Numbers or names of at least two clusters.
    noise : label or None, default -1
        Rows with this label belong to no cluster: they get no silhouette, and count in no other row's.
        With None every label is a cluster.
    metric, missing, threads, progress, **params
        As for `pdist`.

    Returns
    -------
    ndarray of float64, of shape (n,)
        Values from -1 to 1. Their mean scores the clustering. If some rows are noise, this is a masked
        array that hides them, so that ``.mean()`` is that of the others.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.silhouette([0, 1, 5, 20], ["a", "a", "b", "c"])
    array([0.8 , 0.75, 0.  , 0.  ])
    >>> fc.silhouette([0, 1, 5, 20], [0, 0, 1, -1]).tolist()
    [0.8, 0.75, 0.0, None]
    """
    with ThreadPool(threads) as pool, reporting(progress, "silhouette") as report:
        X, labels = fetched(X, labels)
        space = as_space(X, metric, params, missing=missing, pool=pool)
        order, sizes = _sort_by_label(as_labels(labels, space.n, space.index), noise)
        own, nearest = _from_moments(space, order, sizes, pool, report) or _from_pairs(
            space, order, sizes, pool, report
        )
    own *= np.repeat(sizes / np.maximum(sizes - 1, 1), sizes)
    larger = np.maximum(own, nearest)
    scored = (larger > 0) & np.repeat(sizes > 1, sizes)
    values = np.full(space.n, np.nan)
    values[order] = 0
    values[order[scored]] = (nearest - own)[scored] / larger[scored]
    return values if len(order) == space.n else np.ma.masked_invalid(values)


def _sort_by_label(values: np.ndarray, noise: Any) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are not noise, cluster after cluster, and the sizes of the clusters."""
    try:
        order = np.argsort(values, kind="stable").astype(np.int64, copy=False)
    except TypeError as error:
        raise TypeError(f"labels must be all numbers or all names: {error}") from error
    order = order[values[order] != noise]
    ordered = values[order]
    sizes = np.diff(np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])))
    if len(sizes) < 2:
        raise ValueError("labels name only one cluster, but a silhouette needs at least two")
    return order, sizes.astype(np.int64, copy=False)


def _from_pairs(
    space: Space, order: np.ndarray, sizes: np.ndarray, pool: ThreadPool, report: Report
) -> Means:
    stops = np.cumsum(sizes)
    own, nearest = np.empty(len(order)), np.full(len(order), np.inf)
    bounds = np.repeat(stops - sizes, sizes), np.repeat(stops, sizes)
    run_sweep(AllPairs(space.source, order, *bounds, own, nearest), pool, report)
    return own, nearest


def _from_moments(
    space: Space, order: np.ndarray, sizes: np.ndarray, pool: ThreadPool, report: Report
) -> Means | None:
    """None if the clusters' moments would spare no work."""
    n, k = len(order), len(sizes)
    fewest = k * FEWEST_ROWS_FOR_MEANS if space.linear else max(k * FEWEST_ROWS_FOR_BOUNDS, SMALL)
    if space.norm is None or space.shape == Shape.ARC or n < fewest:
        return None
    ends, labels = np.concatenate([[0], np.cumsum(sizes)]), np.repeat(np.arange(k, dtype=np.int64), sizes)
    moments, own, nearest = Moments(space, order, ends), np.empty(n), np.empty(n)
    exact, source = moments.exact, moments.source
    search = NearClusters(source, ends, labels, own, nearest)

    def settle(rows: np.ndarray) -> int:
        bounds, home = moments.bounds(rows), (labels[rows], np.arange(len(rows)))
        own[rows], bounds[home] = bounds[home], np.inf
        nearest[rows] = bounds.min(axis=0)
        return 0 if exact else search.visit(rows, bounds)

    if exact:
        step = max(EXACT_CHUNK // k, source.side)
    else:
        step = min(source.side, max(int(3 * LONGEST_TASK_NS / n / source.pair_ns), 8))
        probes = np.linspace(0, n - 1, min(step, PROBES), dtype=np.int64)
        if space.linear or settle(probes) > MOST_MEASURED_SHARE * len(probes) * n:
            return None
    chunks = np.split(np.arange(n, dtype=np.int64), range(step, n, step))
    for done in range(0, len(chunks), CHUNKS_IN_A_REPORT * pool.size):
        report(done, len(chunks))
        pool.map(settle, chunks[done : done + CHUNKS_IN_A_REPORT * pool.size])
    report(len(chunks), len(chunks))
    return own, nearest
