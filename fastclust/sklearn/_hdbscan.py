"""`HDBSCAN`."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import ClusterMixin

from .._core.checks import check_choice, check_int, check_number
from .._hierarchy.agglomerate import agglomerate
from .._hierarchy.cut import Cut, by_first_row
from .._hierarchy.dendrogram import Dendrogram
from .._hierarchy.density import ROOT, CondensedTree, equal_rows_first
from .._hierarchy.mst.spanning import Density, tree_and_cores
from .._input.forms import as_rows
from .._input.per_row import NOISE, by_cluster
from .._kmeans.steps import update_centers
from .._metrics import Space, as_space, pool_for
from ._base import Estimator

INFINITE, MISSING = -2, -3
# scikit-learn's names. Rows with NaN are set aside, so "nan_euclidean" never meets one.
METRIC_NAMES = {"p": "minkowski", "infinity": "chebyshev", "nan_euclidean": "euclidean"}
FAR = 2.0**100  # times the largest given distance, stands for an infinite one
BLOCK_VALUES = 2**18


@dataclass(eq=False, repr=False)
class HDBSCAN(Estimator):
    """A density tree and its stable clusters, in place of ``sklearn.cluster.HDBSCAN``.

    Parameters
    ----------
    min_cluster_size, min_samples, cluster_selection_epsilon, max_cluster_size, metric_params, alpha
        As in scikit-learn.
    metric : str or callable
        Any metric of `fastclust.agglomerate`.
    algorithm, leaf_size, copy
        These have no effect: the search is chosen from the data, and X is never written to.
    n_jobs : int, optional
        The number of threads. By default, or if negative, all that the process may use.
    cluster_selection_method, allow_single_cluster, store_centers
        As in scikit-learn.

    Attributes
    ----------
    labels_, probabilities_, centroids_, medoids_, n_features_in_
        As in scikit-learn. Clusters are numbered by their first row.
    dendrogram_ : Dendrogram
        The tree of the finite rows, to cut again, plot or save.

    Examples
    --------
    >>> from fastclust.sklearn import HDBSCAN
    >>> HDBSCAN(3).fit_predict([[0], [1], [2], [20], [23], [26], [90]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    min_cluster_size: int = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: str = "eom"
    allow_single_cluster: bool = False
    store_centers: str | None = None
    copy: bool = True

    fit_predict = ClusterMixin.fit_predict  # which takes no weights

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def fit(self, X: Any, y: Any = None) -> HDBSCAN:
        """Cluster the rows of `X`. Those with an infinite value get -2, and those with a missing one -3."""
        self._check_parameters()
        X = self._checked(X, reset=True)
        X, self._faults = _finite_rows(X, self.metric)
        n = np.count_nonzero(self._faults == 0)
        min_samples = self.min_cluster_size if self.min_samples is None else self.min_samples
        if n < max(min_samples, 2):
            raise ValueError(f"min_samples={min_samples} needs more finite rows than n_samples={n}")

        metric = METRIC_NAMES.get(self.metric, self.metric) if isinstance(self.metric, str) else self.metric
        params, threads = self.metric_params or {}, self.n_jobs if (self.n_jobs or 0) > 0 else None
        if metric == "mahalanobis" and "V" in params:  # scikit-learn's trees also take the covariance
            params = {"VI": np.linalg.inv(params["V"])}
        self.dendrogram_ = _density_tree(X, metric, params, min_samples, self.alpha, threads)
        condensed = CondensedTree(self.dendrogram_._layout, self.min_cluster_size)
        members = self._members(condensed)
        labels, strengths = by_first_row(members), condensed.strengths(members)
        self.labels_ = self._of_all_rows(labels)
        self.probabilities_ = np.where(self._faults == MISSING, np.nan, 0)
        self.probabilities_[self._faults == 0] = strengths
        if self.store_centers in ("centroid", "both"):
            k, self.centroids_ = labels.max() + 1, np.empty((0, X.d))
            if k:
                self.centroids_ = update_centers(X, labels, k, weights=strengths, threads=threads)
        if self.store_centers in ("medoid", "both"):
            _, order, starts = by_cluster(labels, NOISE)
            with pool_for(metric, threads) as pool:
                space, clusters = as_space(X, metric, params, pool=pool), np.split(order, starts)[1:-1]
                self.medoids_ = X.dense([_medoid(space, rows, strengths[rows]) for rows in clusters])
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> np.ndarray:
        """The labels of DBSCAN at this distance, with its border points as noise."""
        tree, height = self.dendrogram_._layout, check_number("cut_distance", cut_distance)
        undone = np.flatnonzero(tree.levels >= height)  # scikit-learn makes no merge at the distance itself
        cut = Cut(undone, height, check_int("min_cluster_size", min_cluster_size, 1))
        return self._of_all_rows(cut.labels(tree))

    def _check_parameters(self) -> None:
        check_int("min_cluster_size", self.min_cluster_size, 2)
        check_number("cluster_selection_epsilon", self.cluster_selection_epsilon)
        check_choice("cluster_selection_method", self.cluster_selection_method, ("eom", "leaf"))
        check_choice("algorithm", self.algorithm, ("auto", "brute", "kd_tree", "ball_tree"))
        for name in "min_samples", "max_cluster_size", "leaf_size":
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), 1)
        if not 0 < check_number("alpha", self.alpha) < math.inf:
            raise ValueError(f"alpha must be above 0 and finite, not {self.alpha}")
        if self.store_centers is not None:
            check_choice("store_centers", self.store_centers, ("centroid", "medoid", "both"))
            if self.metric in ("precomputed", "gower"):
                raise ValueError(f"store_centers needs rows of numbers, but the metric is {self.metric!r}")

    def _members(self, tree: CondensedTree) -> np.ndarray:
        """The chosen cluster of each row, or -1."""
        epsilon, with_root = self.cluster_selection_epsilon, bool(self.allow_single_cluster)
        if self.cluster_selection_method == "leaf":
            marked = tree.finest()
        else:
            marked = tree.most_stable(self.max_cluster_size or math.inf, with_root)
        marked = tree.raised_to(epsilon, marked, with_root)
        members = tree.members(marked)
        if marked[ROOT]:  # it holds every row, so only those count that stay in it to the end, or to epsilon
            members[tree.exits > (epsilon or tree.deaths()[ROOT])] = NOISE
        return members

    def _of_all_rows(self, labels: np.ndarray) -> np.ndarray:
        every = self._faults.astype(np.intp)
        every[self._faults == 0] = labels
        return every


def _density_tree(
    X: Any, metric: Any, params: dict[str, Any], min_samples: int, alpha: float, threads: int | None
) -> Dendrogram:
    if alpha == 1 or metric == "precomputed":  # there scikit-learn divides the core distances too
        tree = agglomerate(X, "single", metric, min_samples=min_samples, threads=threads, **params)
        tree.heights[:] /= alpha
        return tree
    # The largest of two core distances and d / alpha is that of alpha times them and d, over alpha.
    with pool_for(metric, threads) as pool:
        space = as_space(X, metric, params, pool=pool)
        edges, _ = tree_and_cores(space, Density(min_samples, factor=alpha), pool)
        edges = equal_rows_first(edges, space, pool)
    return Dendrogram._trusted(edges._replace(heights=edges.heights / alpha).matrix(), space.index)


def _finite_rows(X: Any, metric: Any) -> tuple[Any, np.ndarray]:
    """Those rows, and for each of all rows 0, `INFINITE` or `MISSING`."""
    faults = np.zeros(X.shape[0], np.int8)
    if metric in ("precomputed", "gower"):  # these have their own meaning for what is not finite
        return X if metric == "gower" else _without_infinity(X), faults
    if np.isfinite((rows := as_rows(X)).values).all():
        return rows, faults
    for fault, is_faulty in (INFINITE, np.isinf), (MISSING, np.isnan):
        places = np.nonzero(is_faulty(rows.values))[0]
        faults[places if rows.starts is None else rows.starts.searchsorted(places, "right") - 1] = fault
    return rows.take(np.flatnonzero(faults == 0)), faults


def _without_infinity(distances: Any) -> Any:
    if not isinstance(distances, np.ndarray) or distances.max() != np.inf:
        return distances
    finite = np.isfinite(distances)
    return np.where(finite, distances.astype(np.float64), FAR * float(distances.max(where=finite, initial=1)))


def _medoid(space: Space, members: np.ndarray, strengths: np.ndarray) -> int:
    """The member with the least weighted sum of distances to the others."""

    def sums(block: np.ndarray) -> np.ndarray:
        return (space.block(block, members) * strengths).sum(axis=1)

    step = BLOCK_VALUES // len(members) + 1
    blocks = [members[i : i + step] for i in range(0, len(members), step)]
    return members[np.concatenate(space.pool.map(sums, blocks, len(members) ** 2 * space.pair_ns)).argmin()]
