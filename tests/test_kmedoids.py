"""k-medoids against the definitions, under each metric and on each size of search."""

import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform

import fastclust as fc
from fastclust._core import tuning
from fastclust._core.threads import ThreadPool
from fastclust._kernels.kmedoids.swaps import best_of_each_cluster
from fastclust._kmedoids.sampling import Clustering
from fastclust._kmedoids.search import _move_to_central_rows
from fastclust._metrics import as_space
from fastclust.sklearn import KMedoids

from .calls import clustered
from .kmeans.tables import planted, same_partition
from .naive import distances
from .naive import kmedoids as naive


def assert_exact(fit, square, weights=None, swap_optimal=True):
    n, k = len(square), len(fit.medoids)
    weights = np.ones(n) if weights is None else weights
    assert len(set(fit.medoids.tolist())) == k and weights[fit.medoids].all()
    to_medoids = square[:, fit.medoids]
    np.testing.assert_allclose(to_medoids[np.arange(n), fit.labels], to_medoids.min(axis=1), 1e-9, 1e-12)
    assert fit.cost == pytest.approx(naive.cost(square, fit.medoids, weights), rel=1e-9)
    assert_array_equal(fit.sizes, np.bincount(fit.labels, minlength=k))
    assert (np.diff(fit.sizes) <= 0).all()
    if swap_optimal:
        assert naive.lowest_cost_after_a_swap(square, fit.medoids, weights) >= fit.cost * (1 - 1e-9)


def reloaded(fit, **options):
    file = io.BytesIO()
    fit.save(file, **options)
    return fc.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("metric", distances.METRICS)
def test_no_swap_lowers_the_cost_and_a_saved_fit_predicts_its_labels(metric):
    X, params = distances.rows_for(metric, 130, 9), {"p": 3} if metric == "minkowski" else {}
    fit = fc.kmedoids(X, 4, metric=metric, **params)
    assert_exact(fit, squareform(distances.pdist(X, metric, **params)))
    assert_array_equal(fit.centers, X[fit.medoids])
    # Fewer rows have other variances, which must not count.
    assert_array_equal(reloaded(fit).predict(X[:20]), fit.labels[:20])


@pytest.mark.parametrize("k", [1, 2, 7, 100])
@pytest.mark.parametrize("weighted", [False, True])
def test_ties_go_to_the_lowest_cluster_in_every_form(k, weighted):
    rng = np.random.default_rng(k)
    X, weights = rng.integers(8, size=(230, 3)), rng.integers(4, size=230) if weighted else None
    square = cdist(X, X, "cityblock")
    fit = fc.kmedoids(X, k, metric="manhattan", weights=weights)
    assert_exact(fit, square, weights)
    assert_array_equal(fit.labels, square[:, fit.medoids].argmin(axis=1))
    forms = [(sp.csr_array(X), "manhattan"), (square.astype("f4"), "precomputed")]
    for form, metric in [*forms, (squareform(square), "precomputed")]:
        other = fc.kmedoids(form, k, metric=metric, weights=weights)
        assert_array_equal(other.medoids, fit.medoids)
        assert_array_equal(other.labels, fit.labels)
        assert_array_equal(reloaded(other, labels=False).predict(form), fit.labels)
    assert_array_equal(other.predict(square[:5]), fit.labels[:5])


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rows_get_the_best_medoids(seed):
    X = np.random.default_rng(seed).normal(size=(14, 2))
    assert fc.kmedoids(X, 3).cost == pytest.approx(naive.lowest_cost(cdist(X, X), 3))


@pytest.mark.parametrize("swapped_rows", [20_000, 300])
@pytest.mark.parametrize("weighted", [False, True])
def test_searches_on_samples_come_near_the_full_one(swapped_rows, weighted, monkeypatch):
    X, truth = planted(1500, 4, 6)
    X[:3], truth[:3] = X[:3] / 20 - 3000, 6  # a tiny far cluster, which a uniform sample would miss
    weights = np.random.default_rng(0).lognormal(size=len(X)) if weighted else None
    full = fc.kmedoids(X, 7, weights=weights, threads=1)
    for name, value in {
        "SWAPPED_ROWS": swapped_rows,
        "SCREENED_ROWS": 1,
        "SCREENED_ROWS_A_MEDOID": 10,
    }.items():
        monkeypatch.setattr(tuning.Medoids, name, value)
    fit = fc.kmedoids(X, 7, weights=weights, threads=1)
    assert_exact(fit, cdist(X, X), weights, swap_optimal=False)
    assert same_partition(fit.labels, truth) and fit.cost <= 1.002 * full.cost


@pytest.mark.parametrize("weighted", [False, True])
def test_halving_finds_the_central_row_of_large_and_tiny_clusters_with_ties(weighted):
    # Up to 32 rows all meet each other. More rows have a middle that samples can tell.
    rng, sizes = np.random.default_rng(0), [3300, 1100, 200, 32, 8, 2, 1]
    labels = rng.permutation(np.arange(len(sizes), dtype=np.int32).repeat(sizes))
    X = rng.binomial(4, 0.5, (len(labels), 2)) + 100.0 * labels[:, None]
    weights = rng.integers(1, 4, len(X)) ** 2.0 if weighted else np.ones(len(X))
    whole = Clustering(len(sizes), np.arange(len(X)), weights, labels, None, None)
    medoids = np.unique(labels, return_index=True)[1]
    with ThreadPool(2) as pool:
        _move_to_central_rows(as_space(X, "manhattan", {}, pool=pool).source, whole, medoids, rng, pool)
    for c, medoid in enumerate(medoids):
        members = labels == c
        costs = cdist([X[medoid], *np.unique(X[members], axis=0)], X[members], "cityblock") @ weights[members]
        assert members[medoid] and costs[0] == costs.min()


def test_a_shortlist_has_the_least_changes_of_each_cluster_and_ties_go_to_the_first():
    rng = np.random.default_rng(0)
    labels, changes = rng.integers(9, size=60, dtype=np.int32), rng.choice([-2, -1, 0, 3, np.inf], 60)
    by_change = [place for place in changes.argsort(kind="stable") if changes[place] < np.inf]
    expected = [place for c in range(10) for place in [p for p in by_change if labels[p] == c][:5]]
    assert best_of_each_cluster(labels, changes, 10, 5).tolist() == sorted(expected)


def test_many_rows_need_no_matrix_and_no_thread_count_changes_the_fit():
    X, reports = clustered(31_000, 2), []
    tracemalloc.start()
    fit = fc.kmedoids(X, 3, threads=1, progress=lambda done, total: reports.append(done / total))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * len(X)
    assert reports == sorted(reports) and reports[-1] == 1
    assert_array_equal(fit.labels, cdist(X, fit.centers).argmin(axis=1))
    other = fc.kmedoids(X, 3, threads=3)
    assert (other.cost, other.medoids.tolist()) == (fit.cost, fit.medoids.tolist())


def test_a_mixed_frame_under_gower_keeps_its_ranges_and_categories():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.uniform(20, 80, 90), "plan": rng.choice(["a", "b", "c"], 90)})
    frame["active"], frame.loc[::7, "age"] = rng.random(90) < 0.5, np.nan
    fit = fc.kmedoids(frame, 5, metric="gower")
    assert_exact(fit, squareform(fc.pdist(frame, "gower")))
    for kept in reloaded(fit), pickle.loads(pickle.dumps(fit)):
        assert_array_equal(kept.predict(frame.iloc[3:8, ::-1]), fit.labels[3:8])
    estimator = KMedoids(5, metric="gower", random_state=0).fit(frame)
    assert_array_equal(estimator.medoid_indices_, fit.medoids)
    assert_array_equal(estimator.predict(frame[:9]), fit.labels[:9])


def test_scales_and_gaps_are_kept_for_new_rows():
    X = clustered(120, 4) * [1, 1e4, 1e-3, 5]
    X[::5, 1] = np.nan
    fit = fc.kmedoids(X, 4, scale=True, missing="pairwise")
    assert_exact(fit, squareform(distances.pairwise_pdist(X / np.nanstd(X, axis=0), "euclidean")))
    assert_array_equal(reloaded(fit).predict(X[:11]), fit.labels[:11])


def test_a_function_is_asked_about_each_pair_once_and_cannot_be_saved():
    X, calls = clustered(40, 2), []
    fit = fc.kmedoids(X, 3, metric=lambda x, y: calls.append(1) or np.abs(x - y).sum())
    assert_exact(fit, squareform(pdist(X, "cityblock")))
    assert len(calls) < 40 * 39 / 2 + 10 * 40 * 3
    with pytest.raises(TypeError, match="cannot be saved"):
        fit.save(io.BytesIO())


@pytest.mark.parametrize(("factor", "weight"), [(1e-200, 1), (1e200, 1), (1, 1e-300), (1e-9, 1e300)])
def test_the_medoids_do_not_depend_on_units(factor, weight):
    X = clustered(60, 3)
    usual, fit = fc.kmedoids(X, 4), fc.kmedoids(X * factor, 4, weights=np.full(60, weight))
    assert_array_equal(fit.medoids, usual.medoids)
    assert fit.cost == pytest.approx(usual.cost * factor * weight, rel=1e-12, abs=0)


def test_light_rows_count_beside_the_heaviest(monkeypatch):
    assert fc.kmedoids([0, 1, 2, 9], 3, weights=[1e300, 1e-300, 1e-300, 1e-300]).cost == 1e-300
    monkeypatch.setattr(tuning.Medoids, "SWAPPED_ROWS", 1)
    weights = np.maximum(1e-20 ** np.arange(400.0), 1e-190)
    assert sorted(fc.kmedoids(np.arange(400), 8, weights=weights).medoids) == list(range(8))


def test_too_few_different_rows_leave_empty_clusters():
    with pytest.warns(UserWarning, match="only 2 different rows"):
        fit = fc.kmedoids([5, 5, 5, 7], 3)
    assert (fit.cost, fit.sizes.tolist(), len(set(fit.medoids))) == (0, [3, 1, 0], 3)
    assert fc.kmedoids([[1, 2]], 1).medoids.tolist() == [0]


def test_refusals():
    X = clustered(6, 2)
    given = fc.kmedoids(cdist(X, X), 2, metric="precomputed")
    for call, message in [
        (lambda: fc.kmedoids(X, 7), "only 6 rows"),
        (lambda: fc.kmedoids(X, 3, weights=[1, 1, 0, 0, 0, 0]), "only 2 rows with a weight"),
        (lambda: fc.kmedoids(cdist(X, X), 2), "looks like a distance matrix"),
        (lambda: fc.kmedoids(X * 1e300, 2, weights=np.full(6, 1e300)), "past the range"),
        (lambda: fc.kmedoids(X, 2).predict(X[:, :1]), "1 column,"),
        (lambda: given.predict(X), r"shape \(m, 6\)"),
        (lambda: given.predict(-cdist(X[:2], X)), "at least 0"),
        (lambda: given.predict(np.full((1, 6), np.nan)), "missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("metric", "nearness"),
        ("metric", "gower"),
        ("medoids", [0, 9]),
        ("params", [91, 49, 93]),
        ("centers", [[0, 1], [np.nan, 1]]),
    ],
)
def test_a_damaged_file_is_refused(name, value, tmp_path):
    fc.kmedoids(clustered(6, 2), 2).save(tmp_path / "fit.npz")
    with np.load(tmp_path / "fit.npz") as arrays:
        changed = np.array(value, None if name == "metric" else arrays[name].dtype)
        np.savez(tmp_path / "bad.npz", **{**arrays, name: changed})
    with pytest.raises(ValueError, match="damaged"):
        fc.load(tmp_path / "bad.npz")


def test_a_frame_of_distances_is_matched_by_name(tmp_path):
    names = [f"r{i}" for i in range(30)]
    square = pd.DataFrame(squareform(pdist(clustered(30, 2))), names, names)
    fit = fc.kmedoids(square, 3, metric="precomputed")
    fit.save(tmp_path / "fit.npz")
    for model in fit, fc.load(tmp_path / "fit.npz"):
        assert_array_equal(model.predict(square.sort_index(axis=1)), fit.labels)
        assert_array_equal(model.predict(square.iloc[::-1, ::-1]), fit.labels[::-1])
        assert_array_equal(model.predict(pd.DataFrame(square.to_numpy()[:4])), fit.labels[:4])
    with pytest.raises(ValueError, match=r"lack \['r3'\]"):
        fit.predict(square.rename(columns={"r3": "other"}))


def test_scikit_learns_name_for_the_seed_is_answered_with_ours():
    with pytest.raises(TypeError, match="'random_state': it is called seed"):
        fc.kmedoids(clustered(6, 2), 2, random_state=0)
