"""What the two kinds of k-means share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.checks import check_int
from .._input.forms import as_rows
from .._input.rows import Rows
from .._kmeans import steps
from .._kmeans.api import fit_kmeans
from ._base import Estimator, sample_weights, seed_of


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row."""
        centers = self._centers()
        return steps.predict(self._checked(X, reset=False), centers, "sqeuclidean", None)

    def transform(self, X: Any) -> np.ndarray:
        """The Euclidean distance from each row to each centre."""
        centers = self._centers()
        return steps.transform(self._checked(X, reset=False), centers, "euclidean", None)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the cost of `X`."""
        centers, X = self._centers(), self._checked(X, reset=False)
        return -steps.cost(X, centers, weights=sample_weights(sample_weight, X))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _centers(self) -> Rows:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        return as_rows(self.cluster_centers_, "cluster_centers_")

    def _seed(self) -> Any:
        return seed_of(self.random_state)

    def _drawn_starts(self, X: Any, weights: Any, count: int) -> list[Any] | None:
        """Starting centres, where they have to be drawn here and not within the fit."""
        if not callable(self.init):
            return None
        state = check_random_state(self.random_state)
        return [self.init(X, self._k(X), random_state=state) for _ in range(count)]

    def _fit(self, X: Any, weights: Any, **options: Any) -> None:
        k, restarts = self._k(X), None if self.n_init == "auto" else check_int("n_init", self.n_init, 1)
        options.update(restarts=restarts, weights=weights, seed=self._seed(), progress=bool(self.verbose))
        starts = self._drawn_starts(X, weights, restarts or 1) or [self.init]
        fit = min((fit_kmeans(X, k, init=start, **options) for start in starts), key=lambda fit: fit.cost)
        self.result_, self.cluster_centers_, self.labels_ = fit, fit.centers, fit.labels
        self.inertia_, self.n_iter_ = fit.cost, fit.n_iter
