"""What the two kinds of k-means share."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._core.checks import check_int
from .._input.forms import as_rows
from .._input.rows import Rows
from .._kmeans import steps
from .._kmeans.result import KMeansResult, warn_if_short
from ._base import Estimator, as_floats


class CenterEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    metric = "sqeuclidean"  # of an estimator that has no such parameter

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Cluster the rows of `X`, and return their distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row."""
        centers = self._centers()
        return steps.predict(self._checked(X, reset=False), centers, self.metric, None)

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre: Euclidean, not squared, under the default metric."""
        centers = self._centers()
        return steps.transform(self._checked(X, reset=False), centers, self.metric.removeprefix("sq"), None)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The negative of the cost of `X`."""
        centers, (X, weights) = self._centers(), self._checked_with_weights(X, sample_weight, reset=False)
        return -steps.cost(X, centers, metric=self.metric, weights=weights)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _centers(self) -> Rows:
        check_is_fitted(self, "cluster_centers_")
        return as_rows(self.cluster_centers_, "cluster_centers_")

    def _restarts(self, of_a_function: int) -> int | None:
        """None leaves it to the size of the data."""
        if isinstance(self.n_init, str) and self.n_init == "auto":
            return of_a_function if callable(self.init) else None
        if check_int("n_init", self.n_init, 1) == 1 or isinstance(self.init, str) or callable(self.init):
            return self.n_init
        warnings.warn(f"init is an array, so it is run once, not {self.n_init} times", RuntimeWarning, 3)
        return 1

    def _called_starts(self, samples: Iterable[Rows], k: int) -> list[Any]:
        """What the function `init` gives for each sample."""
        state = check_random_state(self.random_state)
        return [self.init(as_floats(rows), k, random_state=state) for rows in samples]

    def _keep_best(self, fits: Iterable[KMeansResult]) -> None:
        fit = min(fits, key=lambda fit: fit.cost)
        warn_if_short(fit, 4, ConvergenceWarning)
        self.result_, self.cluster_centers_, self.labels_ = fit, fit.centers, fit.labels
        self.inertia_, self.n_iter_ = fit.cost, fit.n_iter
