"""`AgglomerativeClustering`."""

from __future__ import annotations

import inspect
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import squareform
from sklearn.utils.validation import check_memory

from .._core.checks import check_choice, check_number
from .._hierarchy.agglomerate import METHODS
from .._input.forms import as_rows
from ._base import Estimator, as_floats
from ._connectivity import build_tree


@dataclass(eq=False, repr=False)
class AgglomerativeClustering(Estimator):
    """`fastclust.agglomerate` and a cut, in place of ``sklearn.cluster.AgglomerativeClustering``.

    Parameters
    ----------
    n_clusters, memory, compute_full_tree, distance_threshold, compute_distances
        As in scikit-learn. The full tree and its distances are always computed.
    metric, linkage
        Any metric and method of `fastclust.agglomerate`. A function that can take one argument gets all of X,
        as in scikit-learn, and returns the matrix of distances.
    connectivity : matrix or callable, optional
        As in scikit-learn: complete and average linkage see only its edges, and components are linked by
        their closest rows.

    Attributes
    ----------
    n_clusters_, labels_, n_leaves_, n_connected_components_, children_, distances_, n_features_in_
        As in scikit-learn.
    dendrogram_ : Dendrogram
        The tree itself, to cut again, plot or save.

    Examples
    --------
    >>> from fastclust.sklearn import AgglomerativeClustering
    >>> AgglomerativeClustering(2).fit_predict([[0], [1], [10], [2]]).tolist()
    [0, 0, 1, 0]
    """

    n_clusters: int | None = 2
    _: KW_ONLY
    metric: Any = "euclidean"
    memory: Any = None
    connectivity: Any = None
    compute_full_tree: bool | str = "auto"
    linkage: str = "ward"
    distance_threshold: float | None = None
    compute_distances: bool = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> AgglomerativeClustering:
        """Build the tree of the rows of `X`, and cut it. A weight above 0 acts as so many copies of a row."""
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("exactly one of n_clusters and distance_threshold must be None")
        method, metric = check_choice("linkage", self.linkage, METHODS), self.metric
        X, weights = self._checked_with_weights(X, sample_weight, reset=True)
        k = None if self.n_clusters is None else self._k(X)
        threshold = 0 if k else check_number("distance_threshold", self.distance_threshold)
        graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        if graph is None and method != "ward" and _takes_a_table(metric):
            X, metric = _upper_triangle(metric(as_floats(as_rows(X))), X.shape[0]), "precomputed"
        tree, components = check_memory(self.memory).cache(build_tree)(X, method, metric, graph, weights)
        self.dendrogram_, self.n_connected_components_ = tree, components
        self.labels_ = tree.cut(k or 1 + int((tree.heights >= threshold).sum())).astype(np.intp)
        self.n_clusters_, self.n_leaves_ = int(self.labels_.max()) + 1, len(self.labels_)
        self.children_, self.distances_ = tree.matrix[:, :2].astype(np.intp), tree.heights.copy()
        return self


def _takes_a_table(metric: Any) -> bool:
    """Whether `metric` is a function that needs no second argument."""
    try:
        inspect.signature(metric).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _upper_triangle(distances: Any, n: int) -> np.ndarray:
    if np.shape(distances) != (n, n):
        raise ValueError(f"metric must return a matrix of shape ({n}, {n}), not {np.shape(distances)}")
    return squareform(np.asarray(distances, np.float64), checks=False)
