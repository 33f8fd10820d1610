"""Estimators with scikit-learn's names, parameters and attributes. docs/moving.md lists each difference."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, check_memory, validate_data

from ._core.checks import check_choice, check_int, check_number, check_weights
from ._hierarchy.agglomerate import METHODS, agglomerate
from ._input.forms import REAL_KINDS, as_rows, as_start
from ._input.rows import Rows
from ._kmeans import steps
from ._kmeans.api import fit_kmeans
from ._kmeans.search.minibatch import partial_step, usual_batch_rows

__all__ = ["AgglomerativeClustering", "KMeans", "MiniBatchKMeans"]


class _Estimator(ClusterMixin, BaseEstimator):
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


class _Centers(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """What the two kinds of k-means share."""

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
        return -steps.cost(X, centers, weights=_weights(sample_weight, X))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _centers(self) -> Rows:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        return as_rows(self.cluster_centers_, "cluster_centers_")

    def _seed(self) -> Any:
        state = self.random_state
        if isinstance(state, (int, np.integer, np.random.Generator)):
            return state
        return check_random_state(state).randint(2**31 - 1)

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


class KMeans(_Centers):
    """`fastclust.kmeans` in place of ``sklearn.cluster.KMeans``.

    Parameters
    ----------
    n_clusters, init, n_init, max_iter, verbose, random_state, copy_x
        As in scikit-learn. X is never written to, whatever `copy_x` says.
    tol : float, optional
        Relative to the cost, as in `fastclust.kmeans`.
    algorithm : {"auto", "lloyd", "elkan"}
        The default searches for a lower cost. The other two are Lloyd's loop alone.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    result_ : KMeansResult
        The fit itself, to plot or save.

    Examples
    --------
    >>> from fastclust.sklearn import KMeans
    >>> KMeans(2, random_state=0).fit([[0], [1], [2], [10]]).cluster_centers_.tolist()
    [[1.0], [10.0]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float | None = None,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = (
            n_clusters,
            init,
            n_init,
            max_iter,
            tol,
        )
        self.verbose, self.random_state, self.copy_x, self.algorithm = (
            verbose,
            random_state,
            copy_x,
            algorithm,
        )

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMeans:
        """Cluster the rows of `X`."""
        searching = check_choice("algorithm", self.algorithm, ("auto", "lloyd", "elkan")) == "auto"
        X, algorithm = self._checked(X, reset=True), "auto" if searching else "lloyd"
        self._fit(X, _weights(sample_weight, X), algorithm=algorithm, max_iter=self.max_iter, tol=self.tol)
        return self


class MiniBatchKMeans(_Centers):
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
        n, weights = X.shape[0], _weights(sample_weight, X)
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
        first = not hasattr(self, "_masses")
        X = self._checked(X, reset=first)
        weights = _weights(sample_weight, X)
        centers = self._first_centers(X, weights) if first else self.cluster_centers_
        masses, done = (np.zeros(len(centers)), 0) if first else (self._masses, self.n_steps_)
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


class AgglomerativeClustering(_Estimator):
    """`fastclust.agglomerate` and a cut, in place of ``sklearn.cluster.AgglomerativeClustering``.

    Parameters
    ----------
    n_clusters, memory, compute_full_tree, distance_threshold, compute_distances
        As in scikit-learn. The full tree and its distances are always computed.
    metric, linkage
        Any metric and method of `fastclust.agglomerate`.
    connectivity : None
        Any other value is refused.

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

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters, self.metric, self.memory, self.connectivity = (
            n_clusters,
            metric,
            memory,
            connectivity,
        )
        self.compute_full_tree, self.linkage = compute_full_tree, linkage
        self.distance_threshold, self.compute_distances = distance_threshold, compute_distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags

    def fit(self, X: Any, y: Any = None) -> AgglomerativeClustering:
        """Build the tree of the rows of `X`, and cut it."""
        if self.connectivity is not None:
            raise ValueError("connectivity cannot be honoured: fastclust always merges the closest clusters")
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("exactly one of n_clusters and distance_threshold must be None")
        method, X = check_choice("linkage", self.linkage, METHODS), self._checked(X, reset=True)
        if self.n_clusters is None:
            # scikit-learn makes no merge at the threshold itself.
            height = np.nextafter(check_number("distance_threshold", self.distance_threshold), -1)
            cut = {"height": height} if height >= 0 else {"k": X.shape[0]}
        else:
            cut = {"k": self._k(X)}
        build = agglomerate if self.memory is None else check_memory(self.memory).cache(agglomerate)
        tree = self.dendrogram_ = build(X, method, self.metric)
        self.labels_ = tree.cut(**cut).astype(np.intp)
        self.n_clusters_, self.n_leaves_ = int(self.labels_.max()) + 1, len(self.labels_)
        self.children_, self.distances_ = tree.matrix[:, :2].astype(np.intp), tree.heights.copy()
        self.n_connected_components_ = 1
        return self


def _weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    n = X.shape[0]
    return check_weights(np.full(n, sample_weight) if isinstance(sample_weight, Real) else sample_weight, n)
