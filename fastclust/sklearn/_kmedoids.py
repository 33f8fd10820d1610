"""`KMedoids`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._kmedoids.api import kmedoids
from ._base import Estimator, seed_of


@dataclass(eq=False, repr=False)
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

    n_clusters: int = 8
    _: KW_ONLY
    metric: Any = "euclidean"
    metric_params: dict[str, Any] | None = None
    scale: bool = False
    missing: str = "raise"
    random_state: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        tags.input_tags.allow_nan = self.missing == "pairwise" or self.metric == "gower"
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMedoids:
        """Choose the medoids among the rows of `X`."""
        X, weights = self._checked_with_weights(X, sample_weight, reset=True)
        options = {"metric": self.metric, "scale": self.scale, "missing": self.missing, "weights": weights}
        params = self.metric_params or {}
        fit = self.result_ = kmedoids(X, self._k(X), seed=seed_of(self.random_state), **options, **params)
        self.medoid_indices_, self.cluster_centers_ = fit.medoids, fit.centers
        self.labels_, self.inertia_ = fit.labels, fit.cost
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest medoid of each row."""
        check_is_fitted(self)
        return self.result_.predict(self._checked(X, reset=False))
