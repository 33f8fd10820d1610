"""`MiniBatchKMeans`."""

from __future__ import annotations

import math
import warnings
from dataclasses import KW_ONLY, dataclass, replace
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
from .._kmeans.lloyd.data import open_data, open_local
from .._kmeans.lloyd.loop import Run
from .._kmeans.result import KMeansResult, result_of
from .._kmeans.seeding.sampling import sample_or_all
from ._base import seed_of
from ._batches import RunningMeans, Schedule
from ._centers import CenterEstimator

# As in scikit-learn: the starts of a function under n_init="auto", and the batches that make an init_size.
FUNCTION_STARTS = 3
INIT_BATCHES = 3
# Batches of a Dask array are drawn from a sample of this many rows.
FETCHED_ROWS = 1_000_000


@dataclass(eq=False, repr=False)
class MiniBatchKMeans(CenterEstimator):
    """``fastclust.kmeans(algorithm="minibatch")`` in place of ``sklearn.cluster.MiniBatchKMeans``.

    Parameters
    ----------
    n_clusters, init, max_iter, verbose, compute_labels, random_state, init_size, n_init
        As in scikit-learn.
    batch_size, tol, max_no_improvement, reassignment_ratio
        As in scikit-learn, but a batch is by default three rows for each centre, and at least 1,024. While
        all four have their defaults, `fit` takes a quicker way: a few passes over one sample.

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

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    max_iter: int = 100
    batch_size: int | None = None
    verbose: int = 0
    compute_labels: bool = True
    random_state: Any = None
    tol: float = 0.0
    max_no_improvement: int | None = 10
    init_size: int | None = None
    n_init: int | str = "auto"
    reassignment_ratio: float = 0.01

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> MiniBatchKMeans:
        """Cluster the rows of `X`, from the start."""
        X, weights = self._checked_with_weights(X, sample_weight, reset=True)
        n, k, rng = X.shape[0], self._k(X), np.random.default_rng(seed_of(self.random_state))
        batch = self._batch_rows(k)
        most_steps = check_int("max_iter", self.max_iter, 1) * n // min(batch, n)
        restarts = self._restarts(FUNCTION_STARTS)
        rules = self.tol, self.max_no_improvement, self.reassignment_ratio
        if self.batch_size is None and rules == (0, 10, 0.01):
            options = {"weights": weights, "restarts": restarts, "seed": rng, "progress": bool(self.verbose)}
            options |= {"algorithm": "minibatch", "max_iter": most_steps}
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
        reset = first or not hasattr(self, "n_features_in_")
        X, weights = self._checked_with_weights(X, sample_weight, reset)
        if first or not hasattr(self, "_rng"):
            self._rng, self._unchecked_rows = np.random.default_rng(seed_of(self.random_state)), 0
        if first:
            self._restarts(1)  # for its checks
            [given] = self._starts(X, weights, 1, self._rng)
        else:
            given = self._centers()
        if first or len(getattr(self, "_masses", ())) != given.n:
            self._masses, self._set_by_hand = np.zeros(given.n), not first
        rows, weights = as_rows(X), in_memory(weights)
        with ThreadPool() as pool:
            points = open_local(rows, self.metric, weights, pool, given).points
            units = points.units
            won = self._masses * units.weight_scale
            means = RunningMeans(units.centers_in(given), won, self.reassignment_ratio, self._rng)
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
        return max(3 * k, 1024) if self.batch_size is None else check_int("batch_size", self.batch_size, 1)

    def _scheduled_fit(
        self, X: Any, weights: Any, given: Rows, schedule: Schedule, rng: np.random.Generator
    ) -> KMeansResult:
        with ThreadPool() as pool, reporting(bool(self.verbose), "k-means") as report:
            data = open_data(X, self.metric, weights, pool, given)
            points = sample_or_all(data, given.n, FETCHED_ROWS if is_dask(X) else data.n, rng)
            centers = data.units.centers_in(given)
            means = RunningMeans(centers, np.zeros(given.n), self.reassignment_ratio, rng)
            count, converged = schedule.run(means, points, pool, report)
            partition = data.partition(means.centers, once=True)
            fit = result_of(Run(partition, [partition.cost], converged), data, isinstance(self.init, str))
        return replace(fit, n_iter=count)

    def _starts(self, X: Any, weights: Any, count: int, rng: np.random.Generator) -> list[Rows]:
        """`count` sets of centres, each from its own sample of `init_size` rows. An array `init` is one."""
        k, starts = check_int("n_clusters", self.n_clusters, 1), [self.init]
        if callable(self.init):
            starts = self._called_starts((rows for rows, _ in self._samples(X, weights, count, rng)), k)
        elif isinstance(self.init, str):
            samples = self._samples(X, weights, count, rng)
            starts = [steps.seed_centers(rows, k, init=self.init, weights=w, seed=rng) for rows, w in samples]
        starts = [as_start(start, X) for start in starts]
        if wrong := [start.n for start in starts if start.n != k]:
            raise ValueError(f"n_clusters is {k}, but the number of centres in init is {wrong[0]}")
        return starts

    def _samples(self, X: Any, weights: Any, count: int, rng: np.random.Generator) -> list[tuple[Rows, Any]]:
        """Rows with their weights. Rows of no weight are drawn only if the others are too few."""
        k, weights = self._k(X), in_memory(weights)
        size = max(INIT_BATCHES * self._batch_rows(k), k) if self.init_size is None else self.init_size
        if check_int("init_size", size, 1) < k:
            message = f"init_size={size} is less than n_clusters={k}, so {3 * k} is used"
            warnings.warn(message, RuntimeWarning, 4)
            size = 3 * k
        enough = weights is not None and np.count_nonzero(weights) >= k
        counted = np.flatnonzero(weights) if enough else np.arange(X.shape[0])
        samples = [np.sort(rng.choice(counted, min(size, len(counted)), replace=False)) for _ in range(count)]
        X = X if is_dask(X) else as_rows(X)
        return [(_rows_at(X, chosen), None if weights is None else weights[chosen]) for chosen in samples]


def _rows_at(X: Any, chosen: np.ndarray) -> Rows:
    """Of `Rows` or a Dask array. A fault among the former is named by its row in X."""
    return as_rows(X[chosen]) if is_dask(X) else replace(X.take(chosen), taken_from=(X, chosen))
