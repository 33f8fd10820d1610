"""What `kmeans` returns."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._core.checks import counted
from .._core.threads import ThreadPool
from .._input.rows import Rows
from .._plot.fit import plot_fit
from .._storage.archive import File
from .._storage.schema import save
from . import steps
from .lloyd.data import Data
from .lloyd.loop import Run
from .problem.measure import Measure
from .problem.points import Points
from .problem.units import Scaling

# The summary lists the sizes of this many clusters.
LISTED_SIZES = 10
# A column is dominant if it holds this share of the variance, in a sample of about so many values.
DOMINANT_SHARE = 0.95
SAMPLE_VALUES = 2**16
LEAST_SAMPLE_ROWS, MOST_SAMPLE_ROWS = 32, 2048


@dataclass(frozen=True, eq=False, repr=False)
class KMeansResult:
    """A k-means fit.

    Attributes
    ----------
    centers : float64 array of shape (k, d)
    labels : int32 array of shape (n,)
        The nearest centre of each row, unless size limits forbid it. A Dask array if X was one, and None if
        the fit was saved without them.
    cost : float
        The weighted sum of each row's distance to its centre.
    sizes : int64 array of shape (k,)
        The rows in each cluster.
    n_iter : int
        Centre updates in the last run of Lloyd's loop, or where none follows the search, its last passes.
    converged : bool
        Whether that loop met `tol`, or ``"minibatch"`` with few centres made all its passes.
    history : float64 array of shape (n_iter + 1,)
        Its cost at the start and after each update. After a search alone it holds only the final cost.
    restart_costs : float64 array
        The cost that each restart reached.
    metric : str
    columns : tuple or None
        The column names, if X was a frame.
    scales, origin : float64 arrays of shape (d,), or None
        After ``scale=True``: rows and centres are compared as ``(x - origin) / scales``. The scales are the
        standard deviations, and a column whose scale is 0 is left out.
    missing : str
    dominant_column : int or None
        The position of a column that holds nearly all the variance of an unscaled fit.

    Examples
    --------
    >>> import fastclust as fc
    >>> fit = fc.kmeans([0, 1, 2, 10, 12], 2)
    >>> fit.predict([3, 9])
    array([0, 1], dtype=int32)
    >>> fit.transform([3])
    array([[ 4., 64.]])
    """

    centers: np.ndarray
    labels: Any
    cost: float
    sizes: np.ndarray
    n_iter: int
    converged: bool
    history: np.ndarray
    restart_costs: np.ndarray
    metric: str
    columns: tuple[Any, ...] | None
    scales: np.ndarray | None = None
    origin: np.ndarray | None = None
    missing: str = "raise"
    dominant_column: int | None = None

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """The nearest centre of each row. A frame's columns are matched by name."""
        return steps.predict(X, self._center_rows(), self._measure(), threads)

    def transform(self, X: Any, *, threads: int | None = None) -> Any:
        """The (n, k) distances from each row to each centre, in the fit's metric: squared by default."""
        return steps.transform(X, self._center_rows(), self._measure(), threads)

    def plot(self, X: Any, ax: Any = None) -> Any:
        """Draw the rows of `X` and the centres, and return the matplotlib axes."""
        return plot_fit(self, X, ax)

    def save(self, path: File, *, labels: bool = True) -> None:
        """Write the fit for `fastclust.load`, with or without its training labels."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        save(path, "kmeans", values | {"labels": self.labels if labels else None})

    def _center_rows(self) -> Rows:
        k, d = self.centers.shape
        return Rows(self.centers, k, d, name="the fit", columns=self.columns)

    def _measure(self) -> Measure:
        if self.scales is None:
            return Measure(self.metric, False, self.missing, fitted=True)
        origin = np.zeros(len(self.scales)) if self.origin is None else self.origin
        return Measure(self.metric, True, self.missing, fitted=True, scaling=Scaling(origin, self.scales))

    def __repr__(self) -> str:
        k, d = self.centers.shape
        sizes = ", ".join(f"{size:,}" for size in self.sizes[:LISTED_SIZES]) + ", ..." * (k > LISTED_SIZES)
        if k > LISTED_SIZES:
            sizes += f" (smallest {self.sizes.min():,}, median {np.median(self.sizes):,.0f})"
        count = counted(self.n_iter, "iteration")
        ending = "converged" if self.converged else f"not converged after {count}"
        shape = f"{counted(self.sizes.sum(), 'row')} x {counted(d, 'column')}"
        lines = [
            f"KMeansResult: {counted(k, 'cluster')} of {shape}",
            f"  cost   {self.cost:.6g} ({self.metric}{', scaled' * (self.scales is not None)}), {ending}",
            f"  sizes  {sizes}",
        ]
        if (column := self.dominant_column) is not None:
            name = column if self.columns is None else self.columns[column]
            lines.append(
                f"  note   column {name!r} holds nearly all the variance; scale=True evens the columns"
            )
        return "\n".join(lines)


def result_of(run: Run, data: Data, by_size: bool) -> KMeansResult:
    units, partition = data.units, run.partition
    centers = units.centers_out(partition.centers)
    if units.scaling is not None:  # The way back rounds, and the labels must be those that `predict` gives.
        rounded = units.round_trip(partition.centers)
        if not np.array_equal(rounded, partition.centers):
            partition.reassign(rounded)
    history = units.costs_out(np.array([*run.history[:-1], partition.cost]))
    order, labels, sizes = partition.numbered(by_size)
    origin, scales = units.scaling or (None, None)
    return KMeansResult(
        centers=Rows(centers, *centers.shape).dense(order, pool=data.pool) if by_size else centers,
        labels=labels,
        cost=float(history[-1]),
        sizes=sizes,
        n_iter=run.rough_updates + len(history) - 1,
        converged=run.converged,
        history=history,
        restart_costs=history[-1:].copy(),
        metric=units.objective.name,
        columns=data.columns,
        scales=scales,
        origin=origin,
        missing=units.missing,
        dominant_column=_dominant_column(data),
    )


def _dominant_column(data: Data) -> int | None:
    units = data.units
    if units.scaling is not None or units.objective.unit or not 1 < data.d <= SAMPLE_VALUES:
        return None
    share = min(max(SAMPLE_VALUES / data.d, LEAST_SAMPLE_ROWS), MOST_SAMPLE_ROWS) / data.n
    rows, weights = map(np.concatenate, zip(*data.each_block(_some_rows, share), strict=True))
    if not weights.any():
        return None
    weights /= weights.sum()
    rows -= rows[weights.argmax()].copy()  # so that a constant column has no variance at all
    rows -= np.einsum("i,ij->j", weights, rows)
    variances = np.einsum("i,ij,ij->j", weights, rows, rows)
    if not variances.max() > DOMINANT_SHARE * variances.sum():
        return None
    return int(variances.argmax() if units.used is None else np.flatnonzero(units.used)[variances.argmax()])


def _some_rows(points: Points, pool: ThreadPool, share: float) -> tuple[np.ndarray, np.ndarray]:
    """Rows and their weights. Steps of the golden ratio follow no period that the rows may have."""
    chosen = np.arange(min(math.ceil(share * points.n), points.n))
    if share < 1:
        chosen = np.sort(chosen * 0.6180339887498949 % 1 * points.n).astype(np.int64)
    return points.pick(chosen), np.ones(len(chosen)) if points.weights is None else points.weights[chosen]


def warn_if_short(fit: KMeansResult, stacklevel: int, category: type[Warning] = UserWarning) -> None:
    exact = fit.cost == 0 or (fit.scales is not None and fit.cost < 1e-24)  # scaled centres are rounded
    if exact and (used := np.count_nonzero(fit.sizes)) < len(fit.sizes):
        rows, empty = counted(used, "different row"), counted(len(fit.sizes) - used, "cluster")
        warnings.warn(f"X has only {rows} to cluster, which leaves {empty} empty", category, stacklevel)
