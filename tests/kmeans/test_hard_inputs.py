"""Ordinary inputs on which a k-means in float32, or with expanded squares, goes silently wrong."""

import numpy as np
import pytest
import scipy.sparse as sp

import fastclust as fc
from fastclust._core.threads import SERIAL
from fastclust._kmeans.lloyd.data import open_data

from ..naive import kmeans as naive
from .tables import col, planted, same_partition

shapes = pytest.mark.parametrize("shape", [(60, 2), (20_000, 2), (20_000, 16), (20_000, 200)], ids=str)
algorithms = pytest.mark.parametrize("algorithm", ["auto", "lloyd", "minibatch"])


def troubled(kind, n, d):
    X, truth = planted(n, d, 4, spread=0.3)
    match kind:
        case "float32 timestamps":
            return (X * 1e3 + 1.7e9).astype(np.float32), truth
        case "float64 offset":
            return X + 1.7e12, truth
        case "two cities":
            return (X * 1e-4 + np.where(truth % 2, 48.85, -122.33)[:, None]).astype(np.float32), truth
        case "sentinel":
            X[7], truth[7] = 99999999, 4
            return X, truth
        case "mixed scales":
            X *= 1e-3
            X[:, -1] = 1e6 * (truth % 2)
            return X, truth
        case "float32 1e30":
            return (X * 1e30).astype(np.float32), truth
        case "float32 1e-30":
            return (X * 1e-30).astype(np.float32), truth
    return X * 1e-165, truth


@shapes
@pytest.mark.parametrize(
    "kind",
    [
        "float32 timestamps",
        "float64 offset",
        "two cities",
        "sentinel",
        "mixed scales",
        "float32 1e30",
        "float32 1e-30",
        "1e-165",
    ],
)
def test_planted_clusters_are_found(kind, shape):
    X, truth = troubled(kind, *shape)
    for algorithm in ("auto", "lloyd", "minibatch"):
        fit = fc.kmeans(X, truth.max() + 1, algorithm=algorithm)
        assert same_partition(fit.labels, truth), algorithm
    np.testing.assert_array_equal(fit.predict(X), fit.labels)
    np.testing.assert_array_equal(fc.assign(X, fit.centers)[0], fit.labels)
    assert fit.cost == pytest.approx(naive.cost(X, fit.centers), rel=1e-11, abs=1e-320)
    assert fc.cost(X, fit.centers) == pytest.approx(fit.cost, rel=1e-11, abs=0)


@algorithms
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("X", [1e9 + col(0, 1, 2, 3), np.float32(1e5 + col(0, 1, 2, 3))])
def test_two_pairs_at_an_offset(X, form, algorithm):
    fit = fc.kmeans(form(X), 2, algorithm=algorithm, restarts=10)
    assert fit.cost == 1 and same_partition(fit.labels, np.array([0, 0, 1, 1]))
    np.testing.assert_array_equal(fit.predict(form(X)), fit.labels)


@shapes
def test_far_groups_converge_under_the_default_tol(shape):
    X = planted(*shape, 6, spread=4)[0]
    X[::2] += 1e8
    start = X[:12]
    fit, settled = fc.kmeans(X, 12, init=start), fc.kmeans(X, 12, init=start, tol=0)
    assert fit.converged and fit.n_iter > 1 and fit.cost <= 1.01 * settled.cost


@pytest.mark.parametrize("metric", naive.METRICS[:3])
@pytest.mark.parametrize("scale", [1e200, 1e-165])
def test_extreme_scales(metric, scale):
    X = col(0, 1, 3, 7) * scale
    if metric == "sqeuclidean" and scale > 1:
        for call in (lambda: fc.kmeans(X, 2), lambda: fc.cost(X, X[:1]), lambda: fc.assign(X, X[:1])):
            with pytest.raises(ValueError, match="past the range of float64"):
                call()
        return
    fit = fc.kmeans(X, 2, metric=metric)
    assert fit.labels.tolist() == fit.predict(X).tolist() == [0, 0, 0, 1]
    assert fit.centers[1, 0] == X[3, 0]
    assert fit.cost == pytest.approx(0 if metric == "sqeuclidean" else 3 * scale, rel=1e-15, abs=0)


@pytest.mark.parametrize("scale", [1e300, 1e-310])
def test_cosine_at_extreme_scales(scale):
    X = np.array([[1, 0], [2, 0.1], [0, 1], [0.1, 3]])
    assert fc.kmeans(X * scale, 2, metric="cosine").cost == pytest.approx(
        fc.kmeans(X, 2, metric="cosine").cost
    )


def test_a_float32_fit_predicts_a_list():
    assert fc.kmeans(np.float32(col(0, 1, 2, 10)), 2).predict([[0.5]]).tolist() == [0]


def test_a_start_that_no_row_wants_is_replaced():
    fit = fc.kmeans(col(0, 1, 10, 11), 3, init=col(0, 10, 99))
    assert fit.cost == 0.5 and fit.sizes.min() == 1


@algorithms
@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("shape", [(30, 1), (30, 2), (21_000, 2), (21_000, 16)], ids=str)
def test_fewer_different_rows_than_clusters(shape, init, metric, algorithm):
    X = np.resize(np.random.default_rng(0).normal(size=(3, shape[1])), shape)
    for form in (np.asarray, sp.csr_array):
        with pytest.warns(UserWarning, match="different row") as caught:
            fit = fc.kmeans(form(X), 8, algorithm=algorithm, metric=metric, init=init)
        assert len(caught) == 1 and caught[0].filename == __file__
        assert fit.cost == 0 and fit.converged and (fit.n_iter <= 2 or algorithm == "minibatch")


def test_the_cosine_centre_has_unit_length():
    np.testing.assert_allclose(fc.kmeans(np.eye(2), 1, metric="cosine").centers, [[0.5**0.5] * 2])


def hashed(X, d=20_000):
    """The same rows among many empty columns, and where their columns went."""
    columns = np.sort(np.random.default_rng(1).choice(d, X.shape[1], replace=False))
    return sp.csr_array((X.data, columns[X.indices], X.indptr), (X.shape[0], d)), columns


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_empty_sparse_columns_count_only_where_a_given_center_has_values(metric, form):
    narrow = sp.random_array((200, 40), density=0.4, format="csr", rng=0)
    wide, columns = hashed(narrow)
    start = wide[:4].toarray()
    start[0, np.setdiff1d(np.arange(5000, 5100), columns)] = 0.1
    for updates in 0, 1, 30:
        fit = fc.kmeans(wide, 4, metric=metric, init=form(start), max_iter=updates)
        dense = fc.kmeans(wide.toarray(), 4, metric=metric, init=start, max_iter=updates)
        np.testing.assert_array_equal(fit.labels, dense.labels)
        np.testing.assert_array_equal(fit.labels, fit.predict(wide))
        np.testing.assert_allclose(fit.centers, dense.centers, atol=1e-6)
        assert fit.cost == pytest.approx(dense.cost)


def test_every_fit_of_hashed_columns_has_the_full_width():
    wide, columns = hashed(sp.random_array((200, 40), density=0.4, format="csr", rng=0))
    assert open_data(wide, "sqeuclidean", None, SERIAL).points.d < 300
    seeds = fc.seed_centers(wide, 5)
    np.testing.assert_array_equal(seeds, fc.seed_centers(wide.toarray(), 5))
    fits = [fc.kmeans(wide, 5, algorithm=algorithm) for algorithm in ("auto", "lloyd", "minibatch")]
    for fit in [*fits, *fc.elbow(wide, [2, 3]).fits]:
        assert not np.delete(fit.centers, columns, axis=1).any()
        assert fit.cost == pytest.approx(fc.cost(wide, fit.centers))


def test_wide_sparse_indices():
    narrow = sp.random_array((300, 50), density=0.2, format="csr", rng=0)
    wide = narrow.copy()
    wide.indices, wide.indptr = narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)
    np.testing.assert_array_equal(fc.kmeans(wide, 4).centers, fc.kmeans(narrow, 4).centers)


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan"])
@pytest.mark.parametrize("offset", [1e5, 1.7e9, 1.7e12, 1.7e15])
def test_sparse_rows_with_columns_of_timestamps(offset, metric):
    rng = np.random.default_rng(0)
    X = rng.random((500, 100)) * (rng.random((500, 100)) < 0.2)
    X[:, :2] = offset * np.array([1, 1.1]) + rng.normal(size=(500, 2))
    labels, costs = fc.assign(sp.csr_array(X), X[:8], metric=metric)
    expected = fc.assign(X, X[:8], metric=metric)
    np.testing.assert_array_equal(labels, expected[0])
    np.testing.assert_allclose(costs, expected[1], rtol=1e-11)
    assert not costs[:8].any()
    sparse, dense = (
        fc.kmeans(rows, 8, metric=metric, init=X[:8], max_iter=1).centers for rows in (sp.csr_array(X), X)
    )
    np.testing.assert_allclose(sparse, dense, rtol=2e-16, atol=1e-3)


@algorithms
def test_sparse_rows_with_no_values(algorithm):
    X = sp.vstack([sp.csr_array((3000, 9)), sp.csr_array(np.ones((1, 9)))])
    assert fc.kmeans(X, 2, algorithm=algorithm).sizes.tolist() == [3000, 1]
    assert fc.kmeans(sp.csr_array((3000, 9)), 1, algorithm=algorithm).cost == 0


def test_a_value_that_would_erase_the_others_is_refused():
    clean = np.random.default_rng(0).normal(size=(50, 3))
    X = np.r_[clean, [[np.finfo(float).max] * 3]]
    calls = [fc.mst, fc.pdist, fc.kmeans(clean, 4).predict, lambda X: fc.kmeans(X, 4)]
    for call in [*calls, lambda X: fc.cost(clean, X[-2:]), lambda X: fc.agglomerate(X, "ward")]:
        with pytest.raises(ValueError, match=r"row 0, column 0.*as large as 1.8e\+308"):
            call(X)
    X[-1] = 1e250
    assert fc.kmeans(X, 2).cost == pytest.approx(fc.kmeans(clean, 1).cost)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_weights_of_a_wide_range(form):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(5000, 3)) + 1e9, 10 ** rng.uniform(-15, 15, 5000)
    X[0], weights[0] = 1, 1e-12
    for k in (1, 4):
        fit = fc.kmeans(form(X), k, weights=weights)
        assert fit.cost == pytest.approx(naive.cost(X, fit.centers, weights=weights), rel=1e-11)


def test_manhattan_refuses_values_that_a_huge_one_would_erase():
    fit = fc.kmeans([1e-100, 2e-100, 1e300], 3, metric="manhattan")
    assert sorted(fit.centers[:, 0]) == [1e-100, 2e-100, 1e300]
    with pytest.raises(ValueError, match="1e-200 in row 0, column 0"):
        fc.kmeans([1e-200, 2e-200, 1e300], 3, metric="manhattan")


def test_a_batch_of_medians_may_weigh_nothing():
    X, weights = planted(5000, 2, 3)[0], np.zeros(5000)
    weights[[5, 2000, 4000]] = 1
    fit = fc.kmeans(X, 3, metric="manhattan", algorithm="minibatch", weights=weights)
    assert fit.cost == 0


@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
@pytest.mark.parametrize("offsets", [[1e12], [1e22], [1e40, 1e22], [1e9, 1e3]], ids=str)
def test_sparse_rows_beside_constant_columns(offsets, metric):
    X = sp.random(200, 300, 0.1, random_state=0).toarray()
    centers = X.reshape(8, 25, -1).mean(axis=1)
    X[:, : len(offsets)] = centers[:, : len(offsets)] = offsets
    labels, distances = fc.assign(sp.csr_array(X), centers, metric=metric)
    expected = naive.distances(X, centers, metric)
    np.testing.assert_array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(distances, expected.min(axis=1), rtol=1e-12)
