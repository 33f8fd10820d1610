"""The single steps of k-means, as public functions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._core.checks import check_choice
from .._core.progress import Progress, reporting
from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.dask_blocks import fetched, is_dask
from .._input.forms import as_rows
from .._input.per_row import NOISE, as_labels
from .._input.rows import Rows
from .._kernels.distances.centers import Centers
from .assign.assigner import Assigner
from .assign.single_pass import all_rdists, label_once, row_rdists, total_cost
from .lloyd.data import open_data, open_local
from .lloyd.local import LocalPartition
from .problem.measure import Measure
from .problem.points import Points
from .seeding.starts import INITS, Seed, check_k, make_rng, start_centers

Task = Callable[[Points, Centers, ThreadPool], tuple[np.ndarray, ...]]
NO_LABELS = np.empty(0, np.int32)


def seed_centers(
    X: Any,
    k: int,
    *,
    init: str = "k-means++",
    metric: str = "sqeuclidean",
    weights: Any = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: Progress = False,
) -> np.ndarray:
    """Choose `k` rows of `X` as starting centres.

    Parameters
    ----------
    X, k, metric, weights, seed, threads, progress
        As in `kmeans`.
    init : {"k-means++", "random"}
        k-means++ draws ``2 + ln k`` rows for each centre, each as likely as its cost, and keeps the one that
        lowers the total most.

    Returns
    -------
    ndarray of shape (k, d)
        Under ``"cosine"`` the rows have unit length.

    Examples
    --------
    >>> import fastclust as fc
    >>> sorted(fc.seed_centers([0, 0, 0, 9], 2).tolist())
    [[0.0], [9.0]]
    """
    check_choice("init", init, INITS)
    rng = make_rng(seed)
    with ThreadPool(threads) as pool, reporting(progress, "seeding") as report:
        data = open_data(X, metric, weights, pool)
        return data.units.centers_out(start_centers(data, check_k(k, data), init, rng, report))


def assign(
    X: Any, centers: Any, *, metric: str = "sqeuclidean", threads: int | None = None
) -> tuple[Any, Any]:
    """Find the nearest centre of each row. Ties go to the lowest index.

    Parameters
    ----------
    X, metric, threads
        As in `kmeans`.
    centers : array of shape (k, d)

    Returns
    -------
    labels : int32 array of shape (n,)
    distances : float64 array of shape (n,)
        In the metric, so squared by default. Both are lazy Dask arrays if `X` is one.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.assign([0, 4, 9], [1, 10])
    (array([0, 0, 1], dtype=int32), array([1., 9., 1.]))
    """
    return _per_row(_assignment, (NO_LABELS, np.empty(0)), X, as_rows(centers, "centers"), metric, threads)


def cost(
    X: Any, centers: Any, *, metric: str = "sqeuclidean", weights: Any = None, threads: int | None = None
) -> float:
    """The weighted sum of each row's distance to its nearest centre.

    Parameters
    ----------
    X, metric, weights, threads
        As in `kmeans`.
    centers : array of shape (k, d)

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.cost([0, 4, 9], [1, 10])
    11.0
    """
    given = as_rows(centers, "centers")
    with ThreadPool(threads) as pool:
        data = open_data(X, metric, weights, pool, given, keep=False)
        return data.units.costs_out(sum(data.each_block(_block_cost, data.units.centers_in(given))))


def update_centers(
    X: Any,
    labels: Any,
    k: int,
    *,
    metric: str = "sqeuclidean",
    weights: Any = None,
    threads: int | None = None,
) -> np.ndarray:
    """The centres that cost least for these labels.

    Parameters
    ----------
    X, k, metric, weights, threads
        As in `kmeans`.
    labels : integer array of shape (n,)
        From 0 to ``k - 1``. Rows with -1 are noise, and are left out.

    Returns
    -------
    ndarray of shape (k, d)
        Each cluster's mean, geometric median, median or unit mean, as the metric needs. An empty cluster
        takes the row that lies farthest from its own new centre.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.update_centers([0, 1, 8, 20], [0, 0, 0, 1], 2, metric="manhattan").tolist()
    [[1.0], [20.0]]
    """
    with ThreadPool(threads) as pool:
        X, labels, weights = fetched(X, labels, weights)
        data = open_local(X, metric, weights, pool)
        k, points = check_k(k, data), data.points
        labels = _check_labels(labels, points.rows, k)
        if labels.min() == NOISE:
            counted = (labels != NOISE) * (1.0 if points.weights is None else points.weights)
            if not counted.any():
                raise ValueError("labels are -1 for every row that has any weight, so there is no cluster")
            points, labels = Points(points.rows, points.units, counted), np.maximum(labels, 0)
        starts = np.full(k, 0 if points.weights is None else points.weights.argmax())
        if points.objective.name != "sqeuclidean":  # start from a row of each cluster
            rows = np.arange(points.n) if points.weights is None else np.flatnonzero(points.weights)
            starts[labels[rows]] = rows
        partition = LocalPartition(points, points.pick(starts), pool, True, Assigner(points, pool, labels))
        return data.units.centers_out(partition.next_centers())


def predict(X: Any, centers: Rows, metric: str | Measure, threads: int | None) -> Any:
    return _per_row(_labels, (NO_LABELS,), X, centers, metric, threads)[0]


def transform(X: Any, centers: Rows, metric: str | Measure, threads: int | None) -> Any:
    return _per_row(_distances, (np.empty((0, centers.n)),), X, centers, metric, threads)[0]


def _per_row(
    task: Task,
    like: tuple[np.ndarray, ...],
    X: Any,
    centers: Rows,
    metric: str | Measure,
    threads: int | None,
) -> Any:
    """What `task` gives for all rows: arrays whose rows are as those of `like`, and lazy if X is."""
    if is_dask(X):
        from .lloyd.on_dask import map_rows

        name = metric if isinstance(metric, str) else metric.metric
        return map_rows(partial(_on_block, task, centers, metric, 1), like, X, centers, name)
    return _on_block(task, centers, metric, threads, X)


def _on_block(
    task: Task, centers: Rows, metric: str | Measure, threads: int | None, X: Any
) -> tuple[np.ndarray, ...]:
    with ThreadPool(threads) as pool:
        points = open_local(X, metric, None, pool, centers).points
        return task(points, points.centers_at(points.units.centers_in(centers), fixed=True), pool)


def _labels(points: Points, centers: Centers, pool: ThreadPool) -> tuple[np.ndarray]:
    return (label_once(points, centers, pool),)


def _assignment(points: Points, centers: Centers, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
    labels = label_once(points, centers, pool)
    return labels, points.units.distances_out(row_rdists(points, centers, labels, pool, 0, points.n))


def _distances(points: Points, centers: Centers, pool: ThreadPool) -> tuple[np.ndarray]:
    require_memory(8 * points.n * centers.k, "transform", "pass fewer rows at a time, or use `assign`")
    return (points.units.distances_out(all_rdists(points, centers, pool)),)


def _block_cost(points: Points, pool: ThreadPool, centers: np.ndarray) -> float:
    placed = points.centers_at(centers, fixed=True)
    return total_cost(points, placed, label_once(points, placed, pool), pool)


def _check_labels(labels: Any, rows: Rows, k: int) -> np.ndarray:
    values = as_labels(labels, rows.n, rows.index)
    if values.dtype.kind not in "biu":
        raise TypeError(f"labels must be integers, not {values.dtype} values")
    if values.min() < NOISE or values.max() >= k:
        row = np.argmax((values < NOISE) | (values >= k))
        raise ValueError(
            f"labels must lie between -1, for noise, and {k - 1}, but {rows.label(row)} has {values[row]}"
        )
    return np.require(values, np.int32, ["C", "A"])
