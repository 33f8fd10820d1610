"""The calls that build a linkage matrix."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster

from .._hierarchy import agglomerate
from .._metrics.pdist import pdist
from ._inputs import rows_or_distances, unpacked

# What fastcluster's `extraarg` is to each metric that takes one.
EXTRA_ARGUMENTS = {"minkowski": "p", "seuclidean": "V", "mahalanobis": "VI"}


def linkage(
    y: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    preserve_input: bool = True,
    **options: Any,
) -> np.ndarray:
    """The linkage matrix of rows or of condensed distances, as in SciPy and fastcluster.

    Parameters
    ----------
    y, method, metric, optimal_ordering, **options
        As in `fastclust.linkage`.
    preserve_input : bool
        fastcluster's leave to write to `y`, which is never needed.

    Examples
    --------
    >>> linkage([1.0, 5.0, 4.0], "complete")
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    y, metric = rows_or_distances(y, metric)
    Z = agglomerate.linkage(y, method, metric, optimal_ordering, **options)
    if Z[-1, 0] > Z[-1, 1]:  # SciPy never swaps the two branches at the top
        Z[:, :2] = Z[:, 1::-1].copy()
    return Z


def _linkage_by(method: str) -> Callable[[Any], np.ndarray]:
    def call(y: Any) -> np.ndarray:
        y, metric = rows_or_distances(y, "euclidean")
        return agglomerate.linkage(y, method, metric)

    call.__name__ = call.__qualname__ = method
    call.__doc__ = f'The same as ``linkage(y, "{method}")``.'
    return call


single = _linkage_by("single")
complete = _linkage_by("complete")
average = _linkage_by("average")
weighted = _linkage_by("weighted")
ward = _linkage_by("ward")
centroid = _linkage_by("centroid")
median = _linkage_by("median")


def linkage_vector(
    X: Any, method: str = "single", metric: Any = "euclidean", extraarg: Any = None
) -> np.ndarray:
    """The linkage matrix of rows, as in fastcluster, but under any method.

    `extraarg` is the ``p`` of "minkowski", the ``V`` of "seuclidean" or the ``VI`` of "mahalanobis".

    Examples
    --------
    >>> linkage_vector([[0, 0], [3, 4]], "single", "minkowski", 1)
    array([[0., 1., 7., 2.]])
    """
    if np.ndim(X := unpacked(X)) != 2:
        raise ValueError("X must be a table of rows; linkage takes condensed distances")
    if extraarg is not None and metric not in EXTRA_ARGUMENTS:
        raise ValueError(f"extraarg serves only {', '.join(EXTRA_ARGUMENTS)}, not {metric!r}")
    params = {} if extraarg is None else {EXTRA_ARGUMENTS[metric]: extraarg}
    return agglomerate.linkage(X, method, metric, **params)


def fclusterdata(
    X: Any,
    t: float,
    criterion: str = "inconsistent",
    metric: Any = "euclidean",
    depth: int = 2,
    method: str = "single",
    R: Any = None,
) -> np.ndarray:
    """SciPy's `fcluster` of the rows' tree, which is built without a matrix where the method allows.

    Examples
    --------
    >>> fclusterdata([[0], [1], [5]], 2, "distance").tolist()
    [1, 1, 2]
    """
    if np.ndim(X := unpacked(X)) != 2:
        raise TypeError("X must be a table of rows")
    if method in agglomerate.EUCLIDEAN_METHODS and metric != "euclidean":
        X = pdist(X, metric)  # SciPy takes any distances here for Euclidean ones
    return fcluster(agglomerate.linkage(X, method, metric), t, criterion, depth, R)
