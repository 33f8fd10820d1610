"""`MiniBatchKMeans`."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.checks import check_int, check_number
from .._core.progress import reporting
from .._core.threads import ThreadPool
from .._input.dask_blocks import is_dask
from .._input.forms import as_rows, as_start, in_memory
from .._input.rows import Rows
from .._kmeans import steps
from .._kmeans.api import fit_kmeans
from .._kmeans.lloyd.data import LocalData, open_data, open_local
from .._kmeans.lloyd.loop import Run
from .._kmeans.result import KMeansResult, result_of
from .._kmeans.search.minibatch import usual_batch_rows
from .._kmeans.seeding.sampling import sample_or_all
from ._base import seed_of
from ._batches import RunningMeans, Schedule
from ._centers import CenterEstimator

# As in scikit-learn: the starts of a function under n_init="auto", and the batches that make an init_size.
FUNCTION_STARTS = 3
INIT_BATCHES = 3
# Batches of a Dask array are drawn from a sample of this many rows.
FETCHED_ROWS = 1_000_000


class MiniBatchKMeans(CenterEstimator):
    """``fastclust.kmeans(algorithm="minibatch")`` in place of ``sklearn.cluster.MiniBatchKMeans``.

    Parameters
    ----------
    n_clusters, init, max_iter, verbose, compute_labels, random_state, init_size, n_init
        As in scikit-learn.
    batch_size : int, optional
        By default three rows for each centre, and at least 1,024.
    tol, max_no_improvement, reassignment_ratio
        As in scikit-learn. While all three have their defaults, `fit` follows a quicker schedule of its own.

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

    _set_by_hand = False  # whether `cluster_centers_` was, in which case no centre is moved for want of rows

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
        X, weights = self._checked_with_weights(X, sample_weight, reset=True)
        n, k, rng = X.shape[0], self._k(X), np.random.default_rng(seed_of(self.random_state))
        batch = self._batch_rows(k)
        most_steps = check_int("max_iter", self.max_iter, 1) * n // min(batch, n)
        restarts = self._restarts(FUNCTION_STARTS)
        if (self.tol, self.max_no_improvement, self.reassignment_ratio) == (0, 10, 0.01):
            options = {"weights": weights, "restarts": restarts, "seed": rng, "progress": bool(self.verbose)}
            options |= {"algorithm": "minibatch", "max_iter": most_steps, "batch_size": batch}
            drawn = callable(self.init) or self.init_size is not None
            starts = self._starts(X, weights, restarts or 1, rng) if drawn else [self.init]
            self._keep_best(fit_kmeans(X, k, init=start, **options) for start in starts)
        else:
            limit = self.max_no_improvement
            patience = math.inf if limit is None else check_int("max_no_improvement", limit, 0)
            schedule = Schedule(min(batch, n), most_steps, check_number("tol", self.tol), patience)
            starts = self._starts(X, weights, restarts or 1, rng)
            self._keep_best(self._scheduled_fit(X, weights, start, schedule, rng) for start in starts)
        self.n_steps_, self.n_iter_ = self.n_iter_, -(-self.n_iter_ * min(batch, n) // n)
        sizes, weights = self.result_.sizes, in_memory(weights)
        self._masses = 1.0 * sizes if weights is None else np.bincount(in_memory(self.labels_), weights, k)
        self._set_by_hand = False
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Move each centre to the mean of all rows that it has won, now with those of `X`."""
        first = not hasattr(self, "cluster_centers_")
        X, weights = self._checked_with_weights(
            X, sample_weight, first or not hasattr(self, "n_features_in_")
        )
        if first or not hasattr(self, "_rng"):
            self._rng, self._unchecked_rows = np.random.default_rng(seed_of(self.random_state)), 0
        if first:
            self._restarts(1)  # for its checks
            given = self._given(self._starts(X, weights, 1, self._rng)[0], X)
        else:
            given = self._centers()
        if first or len(getattr(self, "_masses", ())) != given.n:
            self._masses, self._set_by_hand = np.zeros(given.n), not first
        rows, weights = as_rows(X), in_memory(weights)
        with ThreadPool() as pool:
            points = open_local(rows, self.metric, weights, pool, given).points
            units = points.units
            means = self._running_means(units.centers_in(given), self._masses * units.weight_scale, self._rng)
            means.unchecked_rows, means.keep_unused = self._unchecked_rows, self._set_by_hand
            means.learn(points, pool)
        self.cluster_centers_ = units.centers_out(means.centers)
        self._masses, self._unchecked_rows = means.weights / units.weight_scale, means.unchecked_rows
        self.n_steps_ = 1 if first else getattr(self, "n_steps_", 0) + 1
        self.__dict__.pop("result_", None)
        if self.compute_labels:
            self.labels_, distances = steps.assign(rows, self.cluster_centers_)
            self.inertia_ = float((distances if weights is None else distances * weights).sum())
        return self

    def _batch_rows(self, k: int) -> int:
        return usual_batch_rows(k) if self.batch_size is None else check_int("batch_size", self.batch_size, 1)

    def _running_means(
        self, centers: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> RunningMeans:
        return RunningMeans(
            centers, weights, check_number("reassignment_ratio", self.reassignment_ratio), rng
        )

    def _scheduled_fit(
        self, X: Any, weights: Any, start: Any, schedule: Schedule, rng: np.random.Generator
    ) -> KMeansResult:
        given = self._given(start, X)
        with ThreadPool() as pool, reporting(bool(self.verbose), "k-means") as report:
            data = open_data(X, self.metric, weights, pool, given)
            points = sample_or_all(
                data, given.n, data.n if isinstance(data, LocalData) else FETCHED_ROWS, rng
            )
            means = self._running_means(data.units.centers_in(given), np.zeros(given.n), rng)
            count, converged = schedule.run(means, points, pool, report)
            partition = data.partition(means.centers, once=True)
            fit = result_of(Run(partition, [partition.cost], converged), data, isinstance(self.init, str))
        return replace(fit, n_iter=count)

    def _given(self, start: Any, X: Any) -> Rows:
        given = as_start(start, X)
        if given.n != self.n_clusters:
            raise ValueError(f"init has {given.n} centres, but n_clusters is {self.n_clusters}")
        return given

    def _starts(self, X: Any, weights: Any, count: int, rng: np.random.Generator) -> list[Any]:
        """`count` sets of centres, each from its own sample of `init_size` rows. An array `init` is one."""
        if not (isinstance(self.init, str) or callable(self.init)):
            return [self.init]
        k, weights = self._k(X), in_memory(weights)
        size = max(INIT_BATCHES * self._batch_rows(k), k) if self.init_size is None else self.init_size
        if check_int("init_size", size, 1) < k:
            warnings.warn(
                f"init_size={size} is less than n_clusters={k}, so {3 * k} is used", RuntimeWarning, 3
            )
            size = 3 * k
        enough = weights is not None and np.count_nonzero(weights) >= k
        counted = np.flatnonzero(weights) if enough else np.arange(X.shape[0])
        samples = [np.sort(rng.choice(counted, min(size, len(counted)), replace=False)) for _ in range(count)]
        if is_dask(X):
            parts = [as_rows(X[chosen]) for chosen in samples]
        else:
            rows = as_rows(X)
            rows.magnitude()  # so that a fault is named by its row in X
            parts = [rows.take(chosen) for chosen in samples]
        if callable(self.init):
            return self._called_starts(parts, k)
        return [
            steps.seed_centers(
                part, k, init=self.init, weights=None if weights is None else weights[chosen], seed=rng
            )
            for part, chosen in zip(parts, samples, strict=True)
        ]
