"""What all the estimators share."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from .._core.checks import check_int
from .._input.dask_blocks import fetched, is_dask
from .._input.forms import REAL_KINDS, in_memory
from .._input.per_row import as_weights
from .._input.rows import Rows


class Estimator(ClusterMixin, BaseEstimator):
    """Subclasses are dataclasses, since scikit-learn wants an `__init__` that only stores its arguments."""

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Cluster the rows of `X`, and return their labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """`X` in a form that fastclust reads, after scikit-learn's checks of its shape and column names."""
        return validate_data(self, as_table(X, self), reset=reset, skip_check_array=True)

    def _checked_with_weights(self, X: Any, sample_weight: Any, reset: bool) -> tuple[Any, Any]:
        """Weights go by position. Those on Dask stay there with X, or come to memory with it."""
        if not _stays_on_dask(X):
            X, sample_weight = fetched(X, sample_weight)
        X = self._checked(X, reset)
        lazy = is_dask(X) and is_dask(sample_weight)
        return X, sample_weight if lazy else sample_weights(sample_weight, X.shape[0])

    def _k(self, X: Any) -> int:
        return check_n_clusters(self.n_clusters, X.shape[0])


def as_table(X: Any, estimator: Any = None) -> Any:
    """`X` with a known shape of two axes. As in scikit-learn, a Dask frame comes to memory."""
    X = X if _stays_on_dask(X) else in_memory(X)
    shape = getattr(X, "shape", ())
    is_table = len(shape) == 2 and 0 not in shape
    # `check_array` would drop a mask, copy a frame, and load a Dask array.
    if is_table and (hasattr(X, "columns") or getattr(X.dtype, "kind", "O") in REAL_KINDS):
        return X
    return check_array(X, accept_sparse=True, ensure_all_finite=False, estimator=estimator, input_name="X")


def _stays_on_dask(X: Any) -> bool:
    return is_dask(X) and hasattr(type(X), "chunks") and not math.isnan(X.size)


def check_n_clusters(n_clusters: Any, n: int) -> int:
    if check_int("n_clusters", n_clusters, 1) > n:
        raise ValueError(f"n_clusters={n_clusters} is more than n_samples={n}")
    return int(n_clusters)


def sample_weights(sample_weight: Any, n: int) -> np.ndarray | None:
    return as_weights(np.full(n, sample_weight) if isinstance(sample_weight, Real) else sample_weight, n)


def seed_of(random_state: Any) -> Any:
    """A `random_state` as a `seed` of fastclust's."""
    if isinstance(random_state, (int, np.integer, np.random.Generator)):
        return random_state
    return check_random_state(random_state).randint(2**31 - 1)


def as_floats(rows: Rows) -> Any:
    """A copy as scikit-learn gives it to a user's function: a C array or a CSR matrix, of floats."""
    rows.check_values(allow_missing=False)
    values = rows.values.astype(np.float32 if rows.values.dtype == np.float32 else np.float64, order="C")
    return csr_matrix((values, rows.indices, rows.starts), (rows.n, rows.d)) if rows.sparse else values
