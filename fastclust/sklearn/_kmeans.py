"""`KMeans`."""

from __future__ import annotations

from typing import Any

from .._core.checks import check_choice
from ._base import sample_weights
from ._centers import CenterEstimator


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
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMeans:
        """Cluster the rows of `X`."""
        searching = check_choice("algorithm", self.algorithm, ("auto", "lloyd", "elkan")) == "auto"
        X, algorithm = self._checked(X, reset=True), "auto" if searching else "lloyd"
        self._fit(
            X, sample_weights(sample_weight, X), algorithm=algorithm, max_iter=self.max_iter, tol=self.tol
        )
        return self
