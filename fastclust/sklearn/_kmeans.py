"""`KMeans`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._core.checks import check_choice
from .._input.forms import as_rows
from .._kmeans.api import fit_kmeans
from ._base import seed_of
from ._centers import CenterEstimator

FUNCTION_STARTS = 10  # scikit-learn's n_init="auto" for a function as init


@dataclass(eq=False, repr=False)
class KMeans(CenterEstimator):
    """`fastclust.kmeans` in place of ``sklearn.cluster.KMeans``.

    Parameters
    ----------
    n_clusters, init, n_init, max_iter, verbose, random_state, copy_x
        As in scikit-learn. X is never written to, whatever `copy_x` says.
    tol : float, optional
        Relative to the cost, as in `fastclust.kmeans`.
    algorithm : {"auto", "lloyd", "elkan"}
        The default searches for a lower cost. The other two are Lloyd's loop alone.
    metric : {"sqeuclidean", "euclidean", "manhattan", "cosine"}
        As in `fastclust.kmeans`. `predict`, `transform`, `score` and `inertia_` follow it.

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

    n_clusters: int = 8
    _: KW_ONLY
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float | None = None
    verbose: int = 0
    random_state: Any = None
    copy_x: bool = True
    algorithm: str = "auto"
    metric: str = "sqeuclidean"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMeans:
        """Cluster the rows of `X`."""
        searching = check_choice("algorithm", self.algorithm, ("auto", "lloyd", "elkan")) == "auto"
        X, weights = self._checked_with_weights(X, sample_weight, reset=True)
        k, restarts, starts = self._k(X), self._restarts(FUNCTION_STARTS), [self.init]
        if callable(self.init):
            starts = self._called_starts([as_rows(X)] * (restarts or 1), k)
        options: dict[str, Any] = {
            "metric": self.metric,
            "algorithm": "auto" if searching else "lloyd",
            "restarts": restarts,
            "max_iter": self.max_iter,
            "tol": self.tol,
            "weights": weights,
            "seed": seed_of(self.random_state),
            "progress": bool(self.verbose),
        }
        self._keep_best(fit_kmeans(X, k, init=start, **options) for start in starts)
        # scikit-learn also counts the pass which shows that the last update changed no label.
        *earlier, last = self.result_.history
        self.n_iter_ = min(self.n_iter_ + (not earlier or bool(last < earlier[-1])), self.max_iter)
        return self
