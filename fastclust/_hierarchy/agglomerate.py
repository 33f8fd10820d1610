"""The public calls that build trees, and the choice of their algorithm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import check_choice, check_number
from .._core.progress import Progress, Report, reporting
from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.dask_blocks import fetched, is_dask
from .._input.forms import is_flat
from .._metrics import Metric, Space, as_space, pool_for
from .._metrics.precomputed import refuse_lost_distances
from .dendrogram import Dendrogram
from .density import equal_rows_first
from .genie import check_counts, check_gini, genie_merges
from .graph.constrained import constrained_merges, graph_merges, spanning_forest
from .graph.edges import DistanceGraph, edges_of, is_distance_graph
from .linkage.choice import linkage_merges
from .merges import Merges
from .mst.spanning import Density, tree_and_cores
from .weights import in_unit, restore_unit, tree_weights

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")  # SciPy's
EUCLIDEAN_METHODS = ("ward", "centroid", "median")
UNIT_ROWS = "pass unit rows, X / numpy.linalg.norm(X, axis=1, keepdims=True), to this method with no metric"


def agglomerate(
    X: Any,
    method: str = "single",
    metric: Metric = None,
    *,
    weights: Any = None,
    min_samples: int | None = None,
    connectivity: Any = None,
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
        Any metric of `pdist`, or "precomputed" for square, condensed or sparse distances. The default is
        Euclidean, but refuses an `X` that is plainly a distance matrix.
    weights : array of shape (n,), optional
        Positive numbers. A row counts as that many equal rows, which changes "ward", "centroid", "average"
        and "genie", and the stable clusters of any tree. Genie takes only whole numbers.
    min_samples : int, optional
        For "single" and "genie": two rows are no nearer than either's core distance, which is that to its
        `min_samples`-th nearest row, counting itself and any `weights`. So sparse noise joins last.
    connectivity : adjacency matrix, array of shape (m, 2) or int, optional
        Only clusters that this graph makes adjacent merge. An int joins each row to that many nearest rows.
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
    rule = _Rule(method, min_samples, connectivity, gini, max_memory)
    with pool_for(metric, threads) as pool, reporting(progress, "agglomerate") as report:
        if is_distance_graph(X, metric):
            return _tree_of_graph(DistanceGraph.checked(X, scale, params), rule, weights, pool, report)
        if rule.is_spanning and _stays_on_dask(X, metric, scale, min_samples) and not is_dask(weights):
            edges = _dask_merges(X, metric, params, missing, threads, report)
            weights = rule.checked_weights(weights, len(edges.heights) + 1)
            return Dendrogram._trusted(rule.matrix(edges, weights, pool), None, weights)
        if is_dask(X) and hasattr(X, "chunks"):
            advice = "only plain single linkage and Genie, without Dask weights, leave it there"
            require_memory(X.nbytes, f"{method} linkage of a Dask array", advice)
        X, weights = fetched(X, weights)
        space = as_space(X, metric, params, scale=scale, weights=weights, missing=missing, pool=pool)
        if method in EUCLIDEAN_METHODS and space.metric not in ("euclidean", "precomputed"):
            advice = UNIT_ROWS if space.metric == "cosine" else "'average' takes any metric"
            raise ValueError(
                f"method {method!r} works with means, so its metric must be Euclidean, not {metric!r}; "
                + advice
            )
        return _tree_of_space(space, rule, weights, pool, report)


@dataclass
class _Rule:
    """The arguments that say which clusters merge next, checked against each other."""

    method: str
    min_samples: int | None
    connectivity: Any
    gini: Any
    max_memory: float | None

    def __post_init__(self) -> None:
        method = check_choice("method", self.method, (*METHODS, "genie"))
        self.gini = check_gini(self.gini, method)
        if self.connectivity is not None and (method == "genie" or self.min_samples is not None):
            raise ValueError("connectivity cannot be combined with 'genie' or min_samples; leave one out")
        if self.min_samples is not None and not self.is_spanning:
            raise ValueError(f"min_samples serves only 'single' and 'genie', not {method!r}; leave it out")
        if self.max_memory is not None:
            check_number("max_memory", self.max_memory)

    @property
    def is_spanning(self) -> bool:
        """Whether the merges follow the minimum spanning tree of all rows."""
        return self.method in ("single", "genie") and self.connectivity is None

    def checked_weights(self, weights: Any, n: int, index: Any = None) -> np.ndarray | None:
        checked = tree_weights(weights, n, index)
        check_counts(checked, self.method)
        return checked

    def matrix(self, merges: Merges, weights: np.ndarray | None, pool: ThreadPool) -> np.ndarray:
        if self.method == "genie":
            merges = genie_merges(merges, self.gini, weights)
        return merges.matrix(pool, lowest_rows=self.connectivity is None and not self.is_spanning)


def _tree_of_space(space: Space, rule: _Rule, weights: Any, pool: ThreadPool, report: Report) -> Dendrogram:
    method, cores = rule.method, None
    refuse_lost_distances(space, squared=method in EUCLIDEAN_METHODS)
    weights = rule.checked_weights(weights, space.n, space.index)
    scaled, unit = in_unit(weights, method)
    if rule.connectivity is not None:
        merges = constrained_merges(
            space, method, edges_of(rule.connectivity, space, pool), scaled, pool, report
        )
    elif rule.is_spanning or space.n == 1:
        merges, cores = tree_and_cores(
            space, Density.checked(rule.min_samples, weights, space.n), pool, report
        )
        merges = merges if cores is None else equal_rows_first(merges, space, pool)
    else:
        merges = linkage_merges(space, method, scaled, rule.max_memory, pool, report)
    matrix = rule.matrix(merges, weights, pool)
    restore_unit(matrix[:, 2], method, unit)
    return Dendrogram._trusted(matrix, space.index, weights, None if weights is None else cores)


def _tree_of_graph(
    graph: DistanceGraph, rule: _Rule, weights: Any, pool: ThreadPool, report: Report
) -> Dendrogram:
    if rule.method in (*EUCLIDEAN_METHODS, "genie") or rule.connectivity is not None:
        refused = "connectivity" if rule.connectivity is not None else f"method {rule.method!r}"
        raise ValueError(
            f"{refused} needs all distances, but a sparse matrix of precomputed ones has only some; "
            "pass the rows, or use single, complete, average or weighted linkage on the matrix alone"
        )
    weights = rule.checked_weights(weights, graph.n)
    graph, cores = graph.mutually_reachable(Density.checked(rule.min_samples, weights, graph.n))
    merges = graph_merges(graph, rule.method, in_unit(weights, rule.method)[0], pool, report)
    return Dendrogram._trusted(merges.matrix(), None, weights, None if weights is None else cores)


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
        unshared = "weights", "min_samples", "connectivity", "gini", "max_memory"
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
        if is_distance_graph(X, metric):
            graph = DistanceGraph.checked(X, scale, params)
            graph, _ = graph.mutually_reachable(Density.checked(min_samples, None, graph.n))
            edges, lengths = spanning_forest(graph, pool)[0]
        elif _stays_on_dask(X, metric, scale, min_samples):
            edges, lengths = _dask_merges(X, metric, params, missing, threads, report)
        else:
            space = as_space(X, metric, params, scale=scale, missing=missing, pool=pool)
            refuse_lost_distances(space, squared=False)
            density = Density.checked(min_samples, None, space.n)
            edges, lengths = tree_and_cores(space, density, pool, report)[0]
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
