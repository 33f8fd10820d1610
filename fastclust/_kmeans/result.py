"""What `kmeans` returns."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._input.rows import Rows
from .._plot.fit import plot_fit
from .._storage.archive import File
from .._storage.schema import save
from . import steps
from .lloyd.data import Data
from .lloyd.loop import Run

# The summary lists the sizes of this many clusters.
LISTED_SIZES = 10


@dataclass(frozen=True, eq=False, repr=False)
class KMeansResult:
    """A k-means fit.

    Attributes
    ----------
    centers : float64 array of shape (k, d)
    labels : int32 array of shape (n,)
        The nearest centre of each row. A Dask array if X was one, and None if the fit was saved without them.
    cost : float
        The weighted sum of each row's distance to its centre.
    sizes : int64 array of shape (k,)
        The rows in each cluster.
    n_iter : int
        Centre updates in the last run of Lloyd's loop, or the batches of ``"minibatch"``.
    converged : bool
        Whether that run met `tol`.
    history : float64 array of shape (n_iter + 1,)
        Its cost at the start and after each update. After batches it holds only the final cost.
    restart_costs : float64 array
        The cost that each restart reached.
    metric : str
    columns : tuple or None
        The column names, if X was a frame.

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

    def predict(self, X: Any, *, threads: int | None = None) -> Any:
        """The nearest centre of each row. A frame's columns are matched by name."""
        return steps.predict(X, self._center_rows(), self.metric, threads)

    def transform(self, X: Any, *, threads: int | None = None) -> Any:
        """The (n, k) distances from each row to each centre, in the fit's metric: squared by default."""
        return steps.transform(X, self._center_rows(), self.metric, threads)

    def plot(self, X: Any, ax: Any = None) -> Any:
        """Draw the rows of `X` and the centres, and return the matplotlib axes."""
        return plot_fit(self, X, ax)

    def save(self, path: File, *, labels: bool = True) -> None:
        """Write the fit for `fastclust.load`, with or without its training labels."""
        save(path, "kmeans", vars(self) | {"labels": self.labels if labels else None})

    def _center_rows(self) -> Rows:
        k, d = self.centers.shape
        return Rows(self.centers, k, d, name="the fit", columns=self.columns)

    def __repr__(self) -> str:
        k, d = self.centers.shape
        sizes = ", ".join(f"{size:,}" for size in self.sizes[:LISTED_SIZES]) + ", ..." * (k > LISTED_SIZES)
        if k > LISTED_SIZES:
            sizes += f" (smallest {self.sizes.min():,}, median {np.median(self.sizes):,.0f})"
        count = f"{self.n_iter:,} iteration{'s' * (self.n_iter != 1)}"
        ending = "converged" if self.converged else f"not converged after {count}"
        return (
            f"KMeansResult: {k:,} clusters of {self.sizes.sum():,} rows x {d:,} columns\n"
            f"  cost   {self.cost:.6g} ({self.metric}), {ending}\n"
            f"  sizes  {sizes}"
        )


def result_of(run: Run, data: Data, by_size: bool) -> KMeansResult:
    history = data.units.costs_out(np.array(run.history))
    centers, labels, sizes = run.partition.numbered(by_size)
    return KMeansResult(
        centers=data.units.centers_out(centers),
        labels=labels,
        cost=float(history[-1]),
        sizes=sizes,
        n_iter=len(history) - 1,
        converged=run.converged,
        history=history,
        restart_costs=history[-1:].copy(),
        metric=data.units.objective.name,
        columns=data.columns,
    )


def warn_if_short(fit: KMeansResult, stacklevel: int) -> None:
    if fit.cost == 0 and (used := np.count_nonzero(fit.sizes)) < len(fit.sizes):
        message = (
            f"X has only {used} different rows that count, so {len(fit.sizes) - used} clusters are empty"
        )
        warnings.warn(message, UserWarning, stacklevel)
