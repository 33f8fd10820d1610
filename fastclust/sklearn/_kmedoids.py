"""`KMedoids`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._kmedoids.api import kmedoids
from ._base import Estimator, sample_weights, seed_of


class KMedoids(Estimator):
    """`fastclust.kmedoids` as an estimator.

    Parameters
    ----------
    n_clusters : int, default 8
    metric, scale, missing
        As for `fastclust.kmedoids`.
    metric_params : dict, optional
        The metric's own arguments, such as ``p``.
    random_state : int, RandomState, Generator or None

    Attributes
    ----------
    medoid_indices_ : array of shape (n_clusters,)
    cluster_centers_ : array of shape (n_clusters, n_features), or None under ``"precomputed"``
    labels_, inertia_, n_features_in_, feature_names_in_
        As in scikit-learn. The inertia is the sum of the distances in the metric.
    result_ : KMedoidsResult
        The fit itself, to save.

    Examples
    --------
    >>> from fastclust.sklearn import KMedoids
    >>> KMedoids(2, random_state=0).fit([[0], [1], [10], [2]]).medoid_indices_.tolist()
    [1, 2]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        scale: bool = False,
        missing: str = "raise",
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.metric, self.metric_params = n_clusters, metric, metric_params
        self.scale, self.missing, self.random_state = scale, missing, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.allow_nan = self.missing == "pairwise" or self.metric == "gower"
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMedoids:
        """Choose the medoids among the rows of `X`."""
        X = self._checked(X, reset=True)
        options = {"metric": self.metric, "scale": self.scale, "missing": self.missing}
        options.update(weights=sample_weights(sample_weight, X.shape[0]), seed=seed_of(self.random_state))
        fit = self.result_ = kmedoids(X, self._k(X), **options, **(self.metric_params or {}))
        self.medoid_indices_, self.cluster_centers_ = fit.medoids, fit.centers
        self.labels_, self.inertia_ = fit.labels, fit.cost
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest medoid of each row."""
        check_is_fitted(self)
        return self.result_.predict(self._checked(X, reset=False))
