"""`MiniBatchKMeans`."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_int
from .._input.forms import as_rows, as_start
from .._kmeans import steps
from .._kmeans.search.minibatch import partial_step, usual_batch_rows
from ._base import sample_weights
from ._centers import CenterEstimator


class MiniBatchKMeans(CenterEstimator):
    """``fastclust.kmeans(algorithm="minibatch")`` in place of ``sklearn.cluster.MiniBatchKMeans``.

    Parameters
    ----------
    n_clusters, init, max_iter, verbose, compute_labels, random_state, init_size, n_init
        As in scikit-learn.
    batch_size : int, optional
        By default three rows for each centre, and at least 1,024.
    tol, max_no_improvement, reassignment_ratio
        `fit` follows a schedule of its own, and so refuses other values than the defaults, or None for
        `max_no_improvement`. `partial_fit` reassigns no centre, so it takes a `reassignment_ratio` of 0 too.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_steps_, n_features_in_, feature_names_in_
        As in scikit-learn.
    result_ : KMeansResult
        The fit itself, after `fit`.

    Examples
    --------
    >>> from fastclust.sklearn import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [9]])
    >>> model.partial_fit([[0], [10]]).partial_fit([[2], [12]]).cluster_centers_.tolist()
    [[1.0], [11.0]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int | None = None,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters, self.init, self.max_iter, self.batch_size = n_clusters, init, max_iter, batch_size
        self.verbose, self.compute_labels, self.random_state = verbose, compute_labels, random_state
        self.tol, self.max_no_improvement, self.init_size = tol, max_no_improvement, init_size
        self.n_init, self.reassignment_ratio = n_init, reassignment_ratio

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Cluster the rows of `X`, from the start."""
        self._honour(tol=[0], max_no_improvement=[10, None], reassignment_ratio=[0.01])
        X = self._checked(X, reset=True)
        n, weights = X.shape[0], sample_weights(sample_weight, X)
        batch = usual_batch_rows(self._k(X)) if self.batch_size is None else self.batch_size
        batches_a_pass = -(-n // check_int("batch_size", batch, 1))
        most = check_int("max_iter", self.max_iter, 1) * batches_a_pass
        self._fit(X, weights, algorithm="minibatch", max_iter=most, batch_size=batch)
        self.n_steps_, self.n_iter_ = self.n_iter_, -(-self.n_iter_ // batches_a_pass)
        sizes = self.result_.sizes
        self._masses = 1.0 * sizes if weights is None else np.bincount(self.labels_, weights, len(sizes))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Move each centre to the mean of all rows that it has won, now with those of `X`."""
        self._honour(reassignment_ratio=[0.01, 0])
        first = not hasattr(self, "cluster_centers_")
        X = self._checked(X, reset=first or not hasattr(self, "n_features_in_"))
        weights = sample_weights(sample_weight, X)
        centers = self._first_centers(X, weights) if first else self.cluster_centers_
        masses, done = getattr(self, "_masses", np.zeros(0)), getattr(self, "n_steps_", 0)
        if len(masses) != len(centers):  # they are new, or were set by hand
            masses = np.zeros(len(centers))
        rows = as_rows(X)
        centers, masses = partial_step(
            rows, centers, masses, metric="sqeuclidean", weights=weights, threads=None
        )
        self.cluster_centers_, self._masses, self.n_steps_ = centers, masses, done + 1
        self.__dict__.pop("result_", None)
        if self.compute_labels:
            self.labels_, distances = steps.assign(rows, centers)
            self.inertia_ = float((distances if weights is None else distances * weights).sum())
        return self

    def _honour(self, **choices: list[Any]) -> None:
        for name, values in choices.items():
            if getattr(self, name) not in values:
                raise ValueError(
                    f"{name}={getattr(self, name)!r} cannot be honoured, since fastclust schedules "
                    f"its batches differently; use {' or '.join(map(repr, values))}"
                )

    def _drawn_starts(self, X: Any, weights: Any, count: int) -> list[Any] | None:
        if self.init_size is None or not isinstance(self.init, str):
            return super()._drawn_starts(X, weights, count)
        rows, k, rng = as_rows(X), self._k(X), np.random.default_rng(self._seed())
        rows.magnitude()  # so that a fault is named by its row in X
        present = np.arange(rows.n) if weights is None else np.flatnonzero(weights)
        size = min(check_int("init_size", self.init_size, k), len(present))
        samples = (rng.choice(present, size, replace=False) for _ in range(count))
        return [
            steps.seed_centers(
                rows.take(chosen),
                k,
                init=self.init,
                weights=weights if weights is None else weights[chosen],
                seed=rng,
            )
            for chosen in samples
        ]

    def _first_centers(self, X: Any, weights: Any) -> np.ndarray:
        [start] = self._drawn_starts(X, weights, 1) or [self.init]
        if isinstance(start, str):
            return steps.seed_centers(X, self._k(X), init=start, weights=weights, seed=self._seed())
        given = as_start(start, X)
        if given.n != self.n_clusters:
            raise ValueError(f"init has {given.n} centres, but n_clusters is {self.n_clusters}")
        return given.dense()
