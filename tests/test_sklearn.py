import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_set_output_transform_pandas,
    check_set_output_transform_polars,
    check_transformer_get_feature_names_out_pandas,
    parametrize_with_checks,
)

import fastclust as fc
from fastclust.sklearn import AgglomerativeClustering, KMeans, KMedoids, MiniBatchKMeans

from .calls import clustered

ESTIMATORS = [KMeans, MiniBatchKMeans, AgglomerativeClustering]
X = clustered(400, 5)


def failed_by_scikit_learn_too(estimator):
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, "random starts differ between weighted and repeated rows")


@parametrize_with_checks(
    [kind() for kind in [*ESTIMATORS, KMedoids]], expected_failed_checks=failed_by_scikit_learn_too
)
@pytest.mark.filterwarnings("ignore:.*different rows")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize(
    "check",
    [
        check_dataframe_column_names_consistency,
        check_set_output_transform_pandas,
        check_set_output_transform_polars,
        check_transformer_get_feature_names_out_pandas,
    ],
)
def test_checks_with_frames(kind, check):
    check(kind.__name__, kind())


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_and_attribute_of_scikit_learns_exists(kind):
    frame = pd.DataFrame(X, columns=list("abcde"))
    ours, theirs = kind().fit(frame), getattr(cluster, kind.__name__)().fit(frame)
    assert ours.get_params().keys() == theirs.get_params().keys()
    for name in dir(theirs):
        if not name.startswith("_"):
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name)), name


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("algorithm", ["lloyd", "elkan"])
def test_kmeans_from_given_centres_is_scikit_learns(form, algorithm):
    options = {"init": X[:6], "n_init": 1, "tol": 0, "algorithm": algorithm}
    weights, rows = np.arange(len(X)) % 3 + 0.5, form(X)
    ours, theirs = (kind(6, **options).fit(rows, sample_weight=weights) for kind in (KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(ours.predict(rows), theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert_allclose(ours.transform(rows), theirs.transform(rows))
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(rows, sample_weight=2.0) == pytest.approx(theirs.score(rows, sample_weight=2.0))


def test_default_kmeans_is_the_plain_call():
    iris = load_iris().data
    model = KMeans(3, random_state=7).fit(iris)
    assert model.inertia_ == pytest.approx(78.8514, abs=1e-4)
    assert_array_equal(model.labels_, fc.kmeans(iris, 3, seed=7).labels)


def test_random_states_and_restarts():
    def centers(state):
        return KMeans(20, algorithm="lloyd", random_state=state).fit(X).cluster_centers_.tobytes()

    state = np.random.RandomState(0)
    assert centers(np.random.RandomState(0)) == centers(state) != centers(state)
    np.random.seed(0)
    assert centers(None) == centers(np.random.RandomState(0))
    assert len(KMeans(n_init=4).fit(X).result_.restart_costs) == 4


def test_a_callable_start_is_called_for_each_restart():
    starts = []

    def init(rows, k, random_state):
        starts.append(rows[random_state.choice(len(rows), k, replace=False)])
        return starts[-1]

    model = KMeans(9, init=init, n_init=3, tol=0, random_state=0).fit(X)
    costs = [fc.kmeans(X, 9, init=start, tol=0).cost for start in starts]
    assert len(set(costs)) == 3
    assert model.inertia_ == min(costs)


def test_centres_set_by_hand_are_used():
    model = KMeans(2).fit(X)
    model.cluster_centers_ = X[:2]
    assert model.predict(X[:2]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 256}, {"n_init": 3, "max_no_improvement": None, "init_size": 500}]
)
def test_minibatch_costs_no_more_than_scikit_learns(options):
    rows = clustered(20_000, 5)
    ours = MiniBatchKMeans(12, random_state=0, **options).fit(rows)
    theirs = cluster.MiniBatchKMeans(12, random_state=0).fit(rows)
    assert ours.inertia_ == pytest.approx(-ours.score(rows))
    assert ours.inertia_ < 1.02 * theirs.inertia_


def test_partial_fit_keeps_scikit_learns_running_means():
    ours, theirs = (
        kind(4, init=X[:4], n_init=1, reassignment_ratio=0)
        for kind in (MiniBatchKMeans, cluster.MiniBatchKMeans)
    )
    for batch in [*np.split(X, 4), X[:1]]:
        ours = pickle.loads(pickle.dumps(ours.partial_fit(batch)))
        theirs.partial_fit(batch)
        assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
        assert_array_equal(ours.labels_, theirs.labels_)
        assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.n_steps_ == 5


@pytest.mark.parametrize("fitted_clusters", [None, 3])
def test_partial_fit_goes_on_from_centres_set_by_hand(fitted_clusters):
    model = MiniBatchKMeans(fitted_clusters).fit(X[:, :1]) if fitted_clusters else MiniBatchKMeans(2)
    model.cluster_centers_ = np.array([[100.0], [0.0]])
    assert model.partial_fit([[1], [3]]).cluster_centers_.tolist() == [[100], [2]]
    assert model.n_features_in_ == 1


def test_partial_fit_goes_on_from_a_fit():
    model = MiniBatchKMeans(1).fit(X).partial_fit(X[:100] + 10)
    assert_allclose(model.cluster_centers_[0], np.vstack([X, X[:100] + 10]).mean(axis=0), atol=0.1)


@pytest.mark.parametrize(
    ("linkage", "metric"),
    [
        ("ward", "euclidean"),
        ("complete", "l1"),
        ("average", "cosine"),
        ("single", "l2"),
        ("average", "precomputed"),
    ],
)
def test_agglomerative_is_scikit_learns(linkage, metric):
    rows = pairwise_distances(X) if metric == "precomputed" else X
    options = {"linkage": linkage, "metric": metric, "compute_distances": True}
    ours, theirs = (
        kind(5, **options).fit(rows) for kind in (AgglomerativeClustering, cluster.AgglomerativeClustering)
    )
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_allclose(ours.distances_, theirs.distances_)


def test_merges_at_the_distance_threshold_are_not_made():
    model = AgglomerativeClustering(None, distance_threshold=2, linkage="single").fit([[0], [1], [3], [7]])
    assert (model.labels_.tolist(), model.n_clusters_) == ([0, 0, 1, 2], 3)


def test_memory_caches_the_tree(tmp_path):
    first, second = (AgglomerativeClustering(k, memory=str(tmp_path)).fit(X) for k in (2, 5))
    assert len(list(tmp_path.rglob("output.pkl"))) == 1
    assert_array_equal(second.labels_, first.dendrogram_.cut(5))


def test_pipeline_grid_search_and_set_output():
    frame = load_iris(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0)).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}, cv=KFold(2, shuffle=True, random_state=0))
    assert list(search.fit(frame).transform(frame)) == ["kmeans0", "kmeans1", "kmeans2", "kmeans3"]
    assert set(make_pipeline(StandardScaler(), AgglomerativeClustering(3)).fit_predict(frame)) == {0, 1, 2}


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KMeans(0), "n_clusters"),
        (KMeans(401), "n_clusters=401"),
        (KMeans(n_init=0), "n_init"),
        (KMeans(algorithm="full"), "algorithm"),
        (KMeans(init=X[:3]), "init"),
        (MiniBatchKMeans(batch_size=0), "batch_size"),
        (MiniBatchKMeans(init_size=3), "init_size"),
        (MiniBatchKMeans(tol=0.1), "tol=0.1 cannot be honoured"),
        (MiniBatchKMeans(max_no_improvement=3), "max_no_improvement=3"),
        (MiniBatchKMeans(reassignment_ratio=0.5), "reassignment_ratio=0.5"),
        (AgglomerativeClustering(connectivity=sparse.eye(399)), "connectivity"),
        (AgglomerativeClustering(linkage="mean"), "linkage"),
        (AgglomerativeClustering(metric="cosine"), "Euclidean"),
        (AgglomerativeClustering(None), "n_clusters and distance_threshold"),
        (AgglomerativeClustering(distance_threshold=1), "n_clusters and distance_threshold"),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_masks_and_text_are_refused(kind):
    with pytest.raises(ValueError, match=r"missing.*row 3, column 1"):
        kind().fit(np.ma.masked_equal(X, X[3, 1]))
    with pytest.raises(TypeError, match="'code'"):
        kind().fit(pd.DataFrame(X).rename(columns=str).assign(code="12"))


@pytest.mark.parametrize(
    ("kind", "call"), [(KMeans, "fit"), (MiniBatchKMeans, "fit"), (MiniBatchKMeans, "partial_fit")]
)
def test_a_frame_of_starting_centers_is_matched_by_name(kind, call):
    frame = pd.DataFrame({"a": [0, 0, 9, 9], "b": [7, 7, 0, 0]})
    model = getattr(kind(2, init=frame.loc[[0, 2], ["b", "a"]]), call)(frame)
    assert model.cluster_centers_.tolist() == [[0, 7], [9, 0]]
    assert model.labels_.tolist() == model.predict(frame).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"init lacks the fitted columns \['b'\]"):
        getattr(kind(2, init=frame.loc[[0, 2], ["a"]]), call)(frame)


def test_a_frame_of_starting_centers_without_names_is_matched_by_position():
    named = pd.DataFrame({"a": [0, 0, 9, 9], "b": [7, 7, 0, 0]})
    unnamed = pd.DataFrame(named.to_numpy())
    for X, start in (named, unnamed), (unnamed, named), (named.to_numpy(), named), (unnamed, unnamed[[1, 0]]):
        assert KMeans(2, init=start.loc[[0, 2]]).fit(X).cluster_centers_.tolist() == [[0, 7], [9, 0]]
