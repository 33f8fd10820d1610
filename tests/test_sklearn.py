import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, metrics
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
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
from fastclust.sklearn import (
    AgglomerativeClustering,
    KMeans,
    KMedoids,
    MiniBatchKMeans,
    kmeans_plusplus,
    silhouette_samples,
    silhouette_score,
)

from .calls import clustered

ESTIMATORS = [KMeans, MiniBatchKMeans, AgglomerativeClustering]
X = clustered(400, 5)


def failed_by_scikit_learn_too(estimator):
    names = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(names, "random starts differ between weighted and repeated rows")


@parametrize_with_checks(
    [kind() for kind in [*ESTIMATORS, KMedoids]], expected_failed_checks=failed_by_scikit_learn_too
)
@pytest.mark.filterwarnings("ignore:.*different row")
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
    assert ours.get_params().keys() - {"metric"} == theirs.get_params().keys() - {"metric"}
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
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.score(rows, sample_weight=2.0) == pytest.approx(theirs.score(rows, sample_weight=2.0))


@pytest.mark.parametrize("max_iter", [1, 2, 300])
@pytest.mark.parametrize("start", [[[0], [1]], [[0.5], [8.5]], [[0], [9]]])
def test_iterations_are_counted_as_in_scikit_learn(start, max_iter):
    options = {"init": np.array(start), "n_init": 1, "max_iter": max_iter}
    ours, theirs = (kind(2, **options).fit([[0], [1], [8], [9]]) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_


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


@pytest.mark.parametrize(
    ("estimator", "calls", "n"), [(KMeans(2), 10, 400), (MiniBatchKMeans(2, init_size=50), 3, 50)]
)
@pytest.mark.parametrize("form", [pd.DataFrame, sparse.coo_array])
def test_a_callable_start_gets_floats(estimator, calls, n, form):
    given = []
    estimator.set_params(init=lambda rows, k, random_state: given.append(rows) or rows[:k]).fit(
        form(X.astype(int))
    )
    kind = np.ndarray if form is pd.DataFrame else sparse.csr_matrix
    assert [(type(rows), rows.dtype, rows.shape) for rows in given] == [(kind, float, (n, 5))] * calls


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_weights_may_be_positional_and_act_as_copies(kind):
    rows, weights = np.array([[0.0], [4], [7], [10]]), [1, 1, 50, 50]
    model = kind(2) if kind is AgglomerativeClustering else kind(2, random_state=0)
    assert adjusted_rand_score(model.fit_predict(rows, None, weights), [0, 0, 0, 1]) == 1
    assert adjusted_rand_score(model.fit_predict(rows), [0, 0, 0, 1]) < 1
    if kind is not AgglomerativeClustering:
        assert model.fit_transform(rows, None, weights)[3].min() == 0


@pytest.mark.parametrize("estimator", [KMeans(3), MiniBatchKMeans(3, tol=1e-3), AgglomerativeClustering(3)])
def test_dask_frames_come_to_memory_and_arrays_work(estimator):
    frame = pd.DataFrame(X, columns=list("abcde"))
    lazy = dd.from_pandas(frame, npartitions=2)
    labels = estimator.fit_predict(lazy, sample_weight=lazy.a.abs())
    assert type(labels) is np.ndarray and labels.shape == (400,)
    assert list(estimator.feature_names_in_) == list("abcde")
    if hasattr(estimator, "predict"):
        assert_array_equal(estimator.predict(lazy), labels)
    rows = da.from_array(X, 250)
    assert set(np.asarray(estimator.fit_predict(rows, sample_weight=abs(rows[:, 0])))) == {0, 1, 2}


@pytest.mark.parametrize(
    ("estimator", "category", "message"),
    [
        (KMeans(4), ConvergenceWarning, "only 3 different rows"),
        (KMeans(2, init=[[0], [1]], n_init=2), RuntimeWarning, "run once"),
        (MiniBatchKMeans(2, init_size=1), RuntimeWarning, "6 is used"),
    ],
)
def test_warnings_have_scikit_learns_classes(estimator, category, message):
    with pytest.warns(category, match=message) as caught:
        estimator.fit([[0], [1], [2]] * 4)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_kmeans_under_another_metric(metric):
    model, fit = KMeans(4, metric=metric, random_state=0).fit(X), fc.kmeans(X, 4, metric=metric)
    assert_array_equal(model.predict(X), fit.labels)
    assert_allclose(model.transform(X), pairwise_distances(X, fit.centers, metric), atol=1e-12)
    assert model.inertia_ == fit.cost == pytest.approx(-model.score(X))


def test_an_estimator_that_was_pickled_without_a_metric_has_the_default():
    model = KMeans(2).fit(X)
    del model.metric
    assert pickle.loads(pickle.dumps(model)).get_params()["metric"] == "sqeuclidean"


def test_each_stopping_rule_ends_the_batches():
    def steps(**options):
        return MiniBatchKMeans(3, batch_size=20, max_iter=5, random_state=0, **options).fit(X).n_steps_

    assert steps(max_no_improvement=None) == 100
    assert 2 <= steps(max_no_improvement=None, tol=0.1) < steps(max_no_improvement=None, tol=1e-3) < 100
    assert steps(max_no_improvement=1) < steps(max_no_improvement=20)


def test_light_centres_are_reassigned_on_a_sorted_stream():
    rows = np.random.default_rng(0).normal(size=(6000, 2)) + 20 * np.arange(6).repeat(1000)[:, None]

    def cost(kind, ratio):
        models = [kind(6, reassignment_ratio=ratio, random_state=seed) for seed in range(3)]
        for batch in np.split(rows, 20):
            models = [model.partial_fit(batch) for model in models]
        return -sum(model.score(rows) for model in models)

    assert cost(MiniBatchKMeans, 0.3) < 0.5 * cost(MiniBatchKMeans, 0)
    assert cost(MiniBatchKMeans, 0.3) < 1.05 * cost(cluster.MiniBatchKMeans, 0.3)


@pytest.mark.parametrize("metric", [metrics.pairwise.manhattan_distances, lambda u, v: abs(u - v).sum()])
def test_a_metric_may_take_the_table_or_two_rows(metric):
    ours, expected = (
        AgglomerativeClustering(linkage="average", metric=m).fit(X[:50]) for m in (metric, "l1")
    )
    assert_allclose(ours.distances_, expected.distances_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("trials", [None, 1, 70])
def test_kmeans_plusplus_gives_rows_and_their_numbers(form, trials):
    weights = np.arange(400) % 2
    centers, indices = kmeans_plusplus(
        form(X), 9, sample_weight=weights, n_local_trials=trials, random_state=0
    )
    assert_array_equal(centers, X[indices])
    assert len(set(indices)) == 9 and weights[indices].all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "precomputed"])
def test_silhouettes_are_scikit_learns(metric):
    rows, labels = pairwise_distances(X) if metric == "precomputed" else X, np.arange(400) % 3 - 1
    expected = metrics.silhouette_samples(rows, labels, metric=metric)
    assert_allclose(silhouette_samples(rows, labels, metric=metric, n_jobs=2), expected, atol=1e-12)
    options = {"metric": metric, "sample_size": 100, "random_state": 1}
    expected = metrics.silhouette_score(rows, labels, **options)
    assert silhouette_score(rows, labels, **options) == pytest.approx(expected)
    with pytest.raises(ValueError, match="400 clusters"):
        silhouette_score(rows, range(400), metric=metric)


@pytest.mark.parametrize(
    "form",
    [
        sparse.coo_array,
        pd.DataFrame,
        pl.DataFrame,
        da.from_array,
        lambda X: pa.table(list(X.T), list("abcde")),
    ],
)
def test_a_silhouette_is_sampled_from_any_form(form):
    options = {"labels": np.arange(400) % 3, "sample_size": 50, "random_state": 1}
    assert silhouette_score(form(X), **options) == pytest.approx(silhouette_score(X, **options))


def test_centres_set_by_hand_are_used():
    model = KMeans(2).fit(X)
    model.cluster_centers_ = X[:2]
    assert model.predict(X[:2]).tolist() == [0, 1]


@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 256}, {"n_init": 3, "max_no_improvement": 5, "init_size": 500}]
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
        (KMeans(metric="chebyshev"), "metric"),
        (MiniBatchKMeans(init_size=0), "init_size"),
        (MiniBatchKMeans(tol=-1), "tol"),
        (MiniBatchKMeans(max_no_improvement=-1), "max_no_improvement"),
        (MiniBatchKMeans(reassignment_ratio=-1), "reassignment_ratio"),
        (AgglomerativeClustering(linkage="single", metric=lambda rows: rows), "metric must return"),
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
