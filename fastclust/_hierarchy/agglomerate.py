"""The public calls that build trees, and the choice of their algorithm."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_choice, check_number
from .._core.progress import Progress, Report, reporting
from .._core.resources import require_memory
from .._input.dask_blocks import fetched, is_dask
from .._input.forms import is_flat
from .._metrics import Metric, as_space, pool_for
from .._metrics.precomputed import refuse_lost_distances
from .dendrogram import Dendrogram
from .genie import check_counts, check_gini, genie_merges
from .linkage.choice import linkage_merges
from .merges import Merges
from .mst.spanning import Density, tree_and_cores
from .weights import in_unit, restore_unit, tree_weights

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")  # SciPy's
SPANNING_METHODS = ("single", "genie")
EUCLIDEAN_METHODS = ("ward", "centroid", "median")
UNIT_ROWS = "pass unit rows, X / numpy.linalg.norm(X, axis=1, keepdims=True), to this method with no metric"


def agglomerate(
    X: Any,
    method: str = "single",
    metric: Metric = None,
    *,
    weights: Any = None,
    min_samples: int | None = None,
    gini: float | None = None,
    scale: bool = False,
    missing: str = "raise",
    max_memory: float | None = None,
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> Dendrogram:
    """Merge the two closest clusters again and again, from single rows up to one cluster.

    Parameters
    ----------
    X : array, frame or sparse matrix of shape (n, d)
        The rows, or their distances under ``metric="precomputed"``. Single and Genie also take a Dask array.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median", "genie"}
        The distance of two clusters, as SciPy defines it; by default "single". Ward, centroid and median need
        Euclidean distances. Genie is single linkage that keeps the clusters' sizes from growing too unequal.
    metric : str or callable, optional
        Any metric of `pdist`, or "precomputed" for square or condensed distances. The default is Euclidean,
        but refuses an `X` that is plainly a distance matrix.
    weights : array of shape (n,), optional
        Positive numbers. A row counts as that many equal rows, which changes "ward", "centroid", "average"
        and "genie", and the stable clusters of any tree. Genie takes only whole numbers.
    min_samples : int, optional
        For "single" and "genie": two rows are no nearer than either's core distance, which is that to its
        `min_samples`-th nearest row, counting itself and any `weights`. So sparse noise joins last.
    gini : float, default 0.3
        While the Gini index of the sizes is above this, Genie merges a smallest cluster first.
    scale : bool, default False
        Whether to measure each column in its standard deviations, under the `weights`.
    missing : {"raise", "pairwise"}, default "raise"
        Whether NaN is an error, or each pair is compared on the columns that both rows have.
    max_memory : float, optional
        Bytes for the methods that keep distances. By default half of what the process has left.
    threads : int, optional
        By default ``OMP_NUM_THREADS``, or else all CPUs that the process may use.
    progress : bool or callable, default False
        True for a bar, or a function ``progress(done, total)``.
    **params
        The metric's parameters, such as ``p``, ``w``, ``V`` and ``VI``.

    Returns
    -------
    Dendrogram

    Examples
    --------
    >>> import fastclust as fc
    >>> tree = fc.agglomerate([0, 1, 3, 7], "single")
    >>> tree.heights
    array([1., 2., 4.])
    >>> tree.cut(2).tolist()
    [0, 0, 0, 1]
    """
    check_choice("method", method, (*METHODS, "genie"))
    gini = check_gini(gini, method)
    if min_samples is not None and method not in SPANNING_METHODS:
        raise ValueError(f"min_samples serves only 'single' and 'genie', not {method!r}; leave it out")
    if max_memory is not None:
        check_number("max_memory", max_memory)
    with pool_for(metric, threads) as pool, reporting(progress, "agglomerate") as report:
        if (
            method in SPANNING_METHODS
            and _stays_on_dask(X, metric, scale, min_samples)
            and not is_dask(weights)
        ):
            edges = _dask_merges(X, metric, params, missing, threads, report)
            weights = tree_weights(weights, len(edges.heights) + 1)
            check_counts(weights, method)
            merges = genie_merges(edges, gini, weights) if method == "genie" else edges
            return Dendrogram._trusted(merges.matrix(), None, weights)
        if is_dask(X) and hasattr(X, "chunks"):
            require_memory(
                X.nbytes,
                f"{method} linkage of a Dask array",
                "only single linkage, without scale, min_samples or Dask weights, leaves it there",
            )
        X, weights = fetched(X, weights)
        space = as_space(X, metric, params, scale=scale, weights=weights, missing=missing, pool=pool)
        if method in EUCLIDEAN_METHODS and space.metric not in ("euclidean", "precomputed"):
            advice = UNIT_ROWS if space.metric == "cosine" else "'average' takes any metric"
            raise ValueError(
                f"method {method!r} works with means, so its metric must be Euclidean, not {metric!r}; "
                + advice
            )
        refuse_lost_distances(space, squared=method in EUCLIDEAN_METHODS)
        weights = tree_weights(weights, space.n, space.index)
        check_counts(weights, method)
        scaled, unit = in_unit(weights, method)
        cores = None
        if method in SPANNING_METHODS or space.n == 1:
            merges, cores = tree_and_cores(
                space, Density.checked(min_samples, weights, space.n), pool, report
            )
        else:
            merges = linkage_merges(space, method, scaled, max_memory, pool, report)
        matrix = (genie_merges(merges, gini, weights) if method == "genie" else merges).matrix()
        restore_unit(matrix[:, 2], method, unit)
        return Dendrogram._trusted(matrix, space.index, weights, None if weights is None else cores)


def linkage(
    y: Any, method: str = "single", metric: Metric = None, optimal_ordering: bool = False, **options: Any
) -> np.ndarray:
    """`agglomerate` with the call and the result of ``scipy.cluster.hierarchy.linkage``.

    Parameters
    ----------
    y : array of shape (n, d) or (n(n-1)/2,)
        Rows, or condensed distances. For those the metric is ignored, as in SciPy.
    method, metric
        As in `agglomerate`.
    optimal_ordering : bool, default False
        Whether to flip the branches so that neighbouring leaves are as close as can be.
    **options
        The keyword arguments of `agglomerate`.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row i holds the two clusters that make cluster n + i, their distance, and its number of rows.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.linkage([[0], [1], [5]], "centroid")
    array([[0. , 1. , 1. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    if is_flat(y):
        metric = "precomputed"
    tree = agglomerate(y, method, metric, **options)
    if optimal_ordering:
        unshared = "weights", "min_samples", "gini", "max_memory"
        shared = {name: value for name, value in options.items() if name not in unshared}
        tree = tree.reorder(y, metric, **shared)
    return tree.matrix


def mst(
    X: Any,
    metric: Metric = None,
    *,
    min_samples: int | None = None,
    scale: bool = False,
    missing: str = "raise",
    threads: int | None = None,
    progress: Progress = False,
    **params: Any,
) -> tuple[np.ndarray, np.ndarray]:
    """The minimum spanning tree of the rows, in memory that is linear in their number.

    Parameters
    ----------
    X : array, frame, sparse matrix or Dask array of shape (n, d)
        The rows, or their distances under ``metric="precomputed"``.
    metric, min_samples, scale, missing, threads, progress, **params
        As in `agglomerate`.

    Returns
    -------
    edges : ndarray of int64, of shape (n - 1, 2)
        The two rows of each edge, the lower first.
    lengths : ndarray of shape (n - 1,)
        Ascending. Edges of equal length are ordered by their rows.

    Examples
    --------
    >>> import fastclust as fc
    >>> edges, lengths = fc.mst([[0, 0], [3, 4], [3, 0]])
    >>> edges.tolist(), lengths.tolist()
    ([[0, 2], [1, 2]], [3.0, 4.0])
    """
    with pool_for(metric, threads) as pool, reporting(progress, "mst") as report:
        if _stays_on_dask(X, metric, scale, min_samples):
            edges, lengths = _dask_merges(X, metric, params, missing, threads, report)
            return edges, lengths
        space = as_space(X, metric, params, scale=scale, missing=missing, pool=pool)
        refuse_lost_distances(space, squared=False)
        edges, lengths = tree_and_cores(space, Density.checked(min_samples, None, space.n), pool, report)[0]
        return edges, lengths


def _stays_on_dask(X: Any, metric: Metric, scale: bool, min_samples: int | None) -> bool:
    """Whether `X` is a Dask array of rows, whose distances do not depend on the rest of it."""
    if not is_dask(X) or scale or min_samples is not None or str(metric).lower() == "gower":
        return False
    square = hasattr(X, "chunks") and X.shape == X.shape[:1] * 2
    return not square if metric is None else str(metric).lower() != "precomputed"


def _dask_merges(
    X: Any, metric: Metric, params: dict[str, Any], missing: str, threads: int | None, report: Report
) -> Merges:
    from .mst.on_dask import dask_spanning_tree

    return dask_spanning_tree(X, metric, params, missing, threads or 1, report)
