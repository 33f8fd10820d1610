"""What `kmedoids` returns, and the nearest medoid of new rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import counted
from .._core.progress import Progress, Report, portion, reporting
from .._core.threads import ThreadPool
from .._input.forms import as_rows, in_memory, is_flat
from .._input.names import column_names, match_names, pick_columns
from .._metrics import Metric, Prototypes, Space, as_space, check_metric, pool_for
from .._metrics.precomputed import is_distance_matrix
from .._neighbors.search import nearest
from .._storage.archive import File
from .._storage.schema import save
from .sampling import Clustering

# The summary lists this many clusters.
LISTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class KMedoidsResult:
    """A k-medoids fit. Its clusters are numbered by falling size.

    Attributes
    ----------
    medoids : int64 array of shape (k,)
        Their row numbers in X.
    labels : int32 array of shape (n,)
        The nearest medoid of each row, or None if the fit was saved without them.
    cost : float
        The weighted sum of each row's distance to its medoid.
    sizes : int64 array of shape (k,)
        The rows in each cluster.
    centers : float64 array of shape (k, d), or None
        The medoids' values in the units of X, unless X held distances. Under Gower a column of categories
        holds places in its entry of `categories`.
    metric, params, missing
        As given, with what the metric has learnt from X, such as ``V`` or ``VI``.
    scales : float64 array of shape (d,), or None
        Each column's standard deviation under ``scale=True``, or its range under Gower.
    categories : tuple or None
        Under Gower, for each column the medoids' categories; "time" or "duration"; or None for numbers.
    columns : tuple or None
        The column names, if X was a frame.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.kmedoids([0, 1, 2, 10, 12], 2).predict([3, 9])
    array([0, 1], dtype=int32)
    """

    medoids: np.ndarray
    labels: Any
    cost: float
    sizes: np.ndarray
    centers: np.ndarray | None
    metric: Metric
    params: dict[str, Any]
    missing: str
    scales: np.ndarray | None
    categories: tuple[Any, ...] | None
    columns: tuple[Any, ...] | None

    def __post_init__(self) -> None:
        name = check_metric(self.metric, self.params, self.missing, False)
        if (self.centers is None) != (name == "precomputed") or (self.categories is None) == (
            name == "gower"
        ):
            raise ValueError(f"the centres or categories do not suit the metric {name!r}")
        if self.centers is not None:
            gaps = np.isnan(self.centers) & (self.missing == "pairwise" or name == "gower")
            if not (np.isfinite(self.centers) | gaps).all():
                raise ValueError("a centre is not finite")
        if self.medoids.max() >= self.sizes.sum():
            raise ValueError("a medoid names no row")

    def predict(self, X: Any, *, threads: int | None = None, progress: Progress = False) -> np.ndarray:
        """The nearest medoid of each row. A frame's columns are matched by name.

        Under ``"precomputed"``, X holds the distances from each new row to all the fitted rows.
        """
        with pool_for(self.metric, threads) as pool, reporting(progress, "predict") as report:
            if self.centers is None:
                labels = self._nearest_by_distances(in_memory(X), pool)
            else:
                labels = nearest_prototypes(self._prototypes(), X, pool, portion(report, 0, 0.99))[0]
            report(1000, 1000)
            return labels

    def save(self, path: File, *, labels: bool = True) -> None:
        """Write the fit for `fastclust.load`, with or without its training labels."""
        if callable(self.metric):
            raise TypeError("a fit under a function cannot be saved, since a file holds no code; pickle it")
        save(path, "kmedoids", vars(self) | {"labels": self.labels if labels else None})

    def _prototypes(self) -> Prototypes:
        assert self.metric is not None and self.centers is not None
        return Prototypes(
            self.metric, self.params, self.missing, self.scales, self.categories, self.centers, self.columns
        )

    def _nearest_by_distances(self, X: Any, pool: ThreadPool) -> np.ndarray:
        n = int(self.sizes.sum())
        places = match_names(column_names(X), self.columns, "the columns of X", "the fitted rows")
        X = X if places is None else pick_columns(X, places.tolist())
        if hasattr(X, "tocsr") or is_flat(X) or is_distance_matrix(rows := as_rows(X), pool):
            space = as_space(X, "precomputed", {}, pool=pool)
            _check_width(space.n, n)
            return nearest_items(space, self.medoids, pool)[0]
        _check_width(rows.d, n)
        rows.check_values(pool, False)
        distances = rows.values[:, self.medoids]
        for row, place in np.argwhere(distances < -1e-6 * distances.max())[:1]:
            raise ValueError(
                f"precomputed distances must be at least 0, but X has {distances[row, place]} "
                f"in {rows.label(row)}, {rows.column_label(self.medoids[place])}"
            )
        return distances.argmin(axis=1).astype(np.int32)

    def __repr__(self) -> str:
        k, name = len(self.medoids), getattr(self.metric, "__name__", self.metric)
        more = ", ..." * (k > LISTED)
        return (
            f"KMedoidsResult: {counted(k, 'cluster')} of {counted(self.sizes.sum(), 'row')}\n"
            f"  cost     {self.cost:.6g} ({name})\n"
            f"  sizes    {', '.join(f'{size:,}' for size in self.sizes[:LISTED])}{more}\n"
            f"  medoids  rows {', '.join(map(str, self.medoids[:LISTED]))}{more}"
        )


def _check_width(width: int, n: int) -> None:
    if width != n:
        raise ValueError(
            f"X must have shape (m, {n}), with a distance to each fitted row, but has {width} a row"
        )


def nearest_prototypes(
    prototypes: Prototypes, X: Any, pool: ThreadPool, report: Report
) -> tuple[np.ndarray, np.ndarray]:
    """The label of each row of X, and its distance."""
    labels, distances = nearest(prototypes.space_with(X, pool), 1, pool, report)
    return labels[:, 0].astype(np.int32), distances[:, 0]


def nearest_items(space: Space, medoids: np.ndarray, pool: ThreadPool) -> tuple[np.ndarray, np.ndarray]:
    """The same for the items of a space, among which the medoids are."""
    ranked = Clustering.unranked(len(medoids), np.arange(space.n, dtype=np.int64), np.ones(space.n))
    ranked.rank(space.source, medoids.copy(), pool)
    return ranked.labels, space.restore(ranked.near)
