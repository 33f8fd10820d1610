import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastclust as fc
from fastclust.sklearn import HDBSCAN


def spots(n=600, seed=0):
    """Clusters of several widths, some of them close together, in noise."""
    rng = np.random.default_rng(seed)
    spot = rng.integers(9, size=n)
    X = rng.uniform(0, 30, (9, 2))[spot] + rng.normal(size=(n, 2)) * rng.uniform(0.2, 1.5, 9)[spot, None]
    X[::8] = rng.uniform(-5, 35, X[::8].shape)
    return X


X = spots()


def both(X, **options):
    return HDBSCAN(**options).fit(X), cluster.HDBSCAN(copy=True, **options).fit(X)


def assert_same_clusters(ours, theirs):
    assert_array_equal(np.minimum(ours, 0), np.minimum(theirs, 0))
    assert adjusted_rand_score(ours, theirs) == 1


@parametrize_with_checks([HDBSCAN()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_cluster_size": 2},
        {"min_cluster_size": 400},
        {"max_cluster_size": 40},
    ],
)
def test_without_ties_every_selection_is_scikit_learns(method, single, options):
    for rows in X, np.random.default_rng(0).normal(size=(500, 3)):
        ours, theirs = both(
            rows, min_samples=1, cluster_selection_method=method, allow_single_cluster=single, **options
        )
        assert_same_clusters(ours.labels_, theirs.labels_)
        assert_allclose(ours.probabilities_, theirs.probabilities_)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("epsilon", [0.3, 1.0, 2.0])
def test_epsilon_joins_the_clusters_that_part_below_it(method, epsilon):
    """scikit-learn 1.9 fails on these under NumPy 2.4, so they are held against the definition."""
    fine = HDBSCAN(8, 1, cluster_selection_method=method).fit(X)
    labels = HDBSCAN(8, 1, epsilon, cluster_selection_method=method).fit_predict(X)
    clustered = np.flatnonzero(fine.labels_ >= 0)
    own, heights = fine.labels_[clustered], squareform(fine.dendrogram_.cophenetic())
    joined = (own == own[:, None]) | (heights[np.ix_(clustered, clustered)] < epsilon)
    assert_array_equal(labels[clustered] == labels[clustered, None], joined)
    assert labels[clustered].min() == 0


def test_an_epsilon_above_every_split_reaches_the_root_only_if_allowed():
    assert HDBSCAN(8, 1, 50.0).fit_predict(X).max() == 1
    assert not HDBSCAN(8, 1, 50.0, allow_single_cluster=True).fit_predict(X).any()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples": 5},
        {"alpha": 0.6},
        {"alpha": 1.5},
        {"metric": "infinity"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"metric": "mahalanobis", "metric_params": {"V": np.diag([1.0, 1.5])}, "algorithm": "ball_tree"},
    ],
)
def test_under_density_only_tied_rows_differ(options):
    ours, theirs = both(X, min_cluster_size=20, **options)
    assert ours.labels_.max() == theirs.labels_.max() > 2
    # A row whose core distance is the height of a split may join either side, or neither.
    partners = [
        np.bincount(theirs.labels_[ours.labels_ == c] + 1).argmax() - 1 for c in np.unique(ours.labels_)
    ]
    tied = np.take(partners, ours.labels_ + 1) != theirs.labels_
    assert tied.sum() <= 2 * ours.labels_.max()
    assert sorted(partners) == list(np.unique(theirs.labels_))
    their_tree = fc.Dendrogram(theirs._single_linkage_tree_.tolist())
    assert_allclose(ours.dendrogram_.heights, their_tree.heights)
    assert_same_clusters(their_tree.stable_clusters(20), theirs.labels_)
    assert_same_clusters(ours.dbscan_clustering(1.5), theirs.dbscan_clustering(1.5))
    if "alpha" not in options:
        assert_array_equal(ours.dendrogram_.stable_clusters(20), ours.labels_)


def test_parameters_attributes_and_centres():
    ours, theirs = both(X, min_cluster_size=30, min_samples=1, store_centers="both")
    assert ours.get_params().keys() == theirs.get_params().keys()
    assert [name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)] == []
    same = theirs.labels_[np.unique(ours.labels_, return_index=True)[1][1:]]
    assert_allclose(ours.centroids_, theirs.centroids_[same])
    assert_array_equal(ours.medoids_, theirs.medoids_[same])
    assert HDBSCAN(500, store_centers="both").fit(X).medoids_.shape == (0, 2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_rows_that_are_not_finite_are_set_aside(form):
    faulty = np.vstack([[[np.inf, 0], [0, np.nan], [np.nan, -np.inf]], X])
    model, clean = (
        HDBSCAN(20, store_centers="both").fit(form(faulty)),
        HDBSCAN(20, store_centers="both").fit(X),
    )
    assert model.labels_.tolist() == [-2, -3, -3, *clean.labels_]
    assert_allclose(model.probabilities_, [0, np.nan, np.nan, *clean.probabilities_])
    assert_allclose(model.centroids_, clean.centroids_)
    assert model.dbscan_clustering(0)[:4].tolist() == [-2, -3, -3, -1]


def test_gower_takes_text_and_gaps():
    frame = pd.DataFrame({"x": [np.nan, *X[1:40, 0]], "kind": ["a", "b"] * 20, "size": ["s", "t"] * 20})
    assert HDBSCAN(12, 3, metric="gower").fit_predict(frame).tolist() == [0, 1] * 20


def test_given_distances_may_be_absent_or_infinite():
    distances, expected = pairwise_distances(X), HDBSCAN(20).fit_predict(X)
    assert_array_equal(HDBSCAN(20, metric="precomputed").fit_predict(distances), expected)
    graph = sparse.csr_array(distances * (distances <= 20))
    assert_array_equal(HDBSCAN(20, metric="precomputed").fit_predict(graph), expected)
    distances[distances > 20] = np.inf
    assert_array_equal(HDBSCAN(20, metric="precomputed").fit_predict(distances), expected)


@pytest.mark.parametrize("alpha", [1, 2])
def test_equal_rows_get_one_label_and_a_finite_probability(alpha):
    model = HDBSCAN(5, alpha=alpha, store_centers="centroid").fit(np.vstack([X[:200]] * 2 + [X[:9]] * 5))
    assert_array_equal(model.labels_[:200], model.labels_[200:400])
    assert np.isfinite(model.probabilities_).all()
    assert np.isfinite(model.centroids_).all()


@pytest.mark.parametrize(
    "options",
    [
        {"min_cluster_size": 1},
        {"min_samples": 601},
        {"alpha": 0},
        {"cluster_selection_method": "best"},
        {"store_centers": "both", "metric": "precomputed"},
    ],
)
def test_refusals_name_the_parameter(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        HDBSCAN(**options).fit(X)
