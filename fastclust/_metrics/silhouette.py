"""How well each row fits its cluster."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from .._core import routes
from .._core.progress import Progress, Report, reporting, silent
from .._core.threads import LONGEST_TASK_NS
from .._core.tuning import Silhouette
from .._input.dask_blocks import fetched
from .._input.per_row import NOISE, as_labels, by_cluster
from .._kernels.distances.silhouette import AllPairs, Silhouettes
from .._kernels.distances.source import Shape
from . import Metric, Space, as_space, pool_for
from .moments import Moments


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: Any = NOISE,
    scale: bool = False,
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
    metric, scale, missing, threads, progress, **params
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
    with pool_for(metric, threads) as pool, reporting(progress, "silhouette") as report:
        X, labels = fetched(X, labels)
        space = as_space(X, metric, params, missing=missing, scale=scale, pool=pool)
        return silhouettes_in(space, as_labels(labels, space.n, space.index), noise, report)


def silhouettes_in(space: Space, labels: Any, noise: Any = None, report: Report = silent) -> np.ndarray:
    clusters, order, ends = by_cluster(labels, noise)
    if len(clusters) < 2:
        count = "only one cluster" if len(clusters) else "no cluster"
        raise ValueError(f"labels name {count}, but a silhouette needs at least two")
    values = np.empty(space.n) if len(order) == space.n else np.full(space.n, np.nan)
    found = Silhouettes(order, ends, values)
    _find_mean_distances(space, order, ends, found, report)
    space.pool.over(found, len(order), 5)
    return values if len(order) == space.n else np.ma.masked_invalid(values)


def _find_mean_distances(
    space: Space, order: np.ndarray, ends: np.ndarray, found: Silhouettes, report: Report
) -> None:
    n, k, pool = len(order), len(ends) - 1, space.pool
    has_moments = space.has_points and space.shape != Shape.ARC and n >= Silhouette.FEWEST_ROWS_FOR_MEANS * k
    moments = Moments(space, order, ends) if has_moments else None
    near_clusters: Any = cache(lambda: moments and moments.by_bounds(found))

    def measure_by_bounds(positions: np.ndarray, together: float, report: Report | None = None) -> float:
        """The share of their pairs that it took. Rows measured `together` share each pass over a cluster."""
        together = int(min(space.source.side, max(together, Silhouette.FEWEST_IN_A_TASK)))
        pairs = pool.over(
            near_clusters()(positions), len(positions), n * space.pair_ns, together, report=report
        )
        return pairs.sum() / len(positions) / n

    def bounds_pay() -> bool:
        probes = np.linspace(0, n - 1, Silhouette.PROBES, dtype=np.int64)
        enough = n >= max(Silhouette.FEWEST_ROWS_FOR_BOUNDS * k, Silhouette.FEWEST_ROWS)
        return enough and measure_by_bounds(probes, 0) <= Silhouette.MOST_MEASURED_SHARE

    route = routes.choose(
        "silhouette",
        means=True if moments and moments.suffice else None,
        bounds=bounds_pay if moments and not space.linear else None,
        pairs=True,
    )
    if moments is None or route == "pairs":
        AllPairs(space.for_all_pairs(), found).run_on(pool, report)
    elif route == "means":
        pool.over(moments.by_means(found), n, k * space.pair_ns + space.d, space.source.side, report=report)
    else:
        measure_by_bounds(np.arange(n, dtype=np.int64), 3 * LONGEST_TASK_NS / (n * space.pair_ns), report)
    report(n, n)
