"""What all the estimators share."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from .._core.checks import check_int
from .._input.forms import REAL_KINDS
from .._input.per_row import as_weights


class Estimator(ClusterMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """`X` in a form that fastclust reads, after scikit-learn's checks of its shape and column names."""
        shape = getattr(X, "shape", ())
        is_table = len(shape) == 2 and 0 not in shape
        # `check_array` would drop a mask, copy a frame, load a Dask array, and take longer than a small call.
        if not (is_table and (hasattr(X, "columns") or getattr(X.dtype, "kind", "O") in REAL_KINDS)):
            X = check_array(X, accept_sparse=True, ensure_all_finite=False, estimator=self, input_name="X")
        if type(X) is np.ndarray and not reset and self._expects_plain(X.shape[1]):
            return X
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _k(self, X: Any) -> int:
        if check_int("n_clusters", self.n_clusters, 1) > X.shape[0]:
            raise ValueError(f"n_clusters={self.n_clusters} is more than n_samples={X.shape[0]}")
        return int(self.n_clusters)

    def _expects_plain(self, d: int) -> bool:
        return getattr(self, "n_features_in_", None) == d and not hasattr(self, "feature_names_in_")


def sample_weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    n = X.shape[0]
    return as_weights(np.full(n, sample_weight) if isinstance(sample_weight, Real) else sample_weight, n)


def seed_of(random_state: Any) -> Any:
    if isinstance(random_state, (int, np.integer, np.random.Generator)):
        return random_state
    return check_random_state(random_state).randint(2**31 - 1)
