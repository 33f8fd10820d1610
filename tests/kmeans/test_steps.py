import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.optimize import minimize

import fastclust as fc
from fastclust._core import routes
from fastclust._core.threads import SERIAL
from fastclust._kmeans.lloyd.data import open_local
from fastclust._kmeans.update import medians

from ..naive import kmeans as naive
from .tables import KINDS, center_counts, col, column_counts, row_counts, seeds, table

forms = st.sampled_from([np.asarray, np.asfortranarray, sp.csr_array])


@given(
    st.sampled_from(KINDS),
    row_counts,
    column_counts,
    center_counts,
    st.sampled_from(naive.METRICS[:3]),
    forms,
    seeds,
)
def test_assign_and_cost(kind, n, d, k, metric, form, seed):
    X, centers = table(kind, n, d, seed), table(kind, k, d, seed + 1)
    weights = np.random.default_rng(seed).random(n)
    labels, distances = fc.assign(form(X), centers, metric=metric)
    naive.assert_nearest(X, centers, labels, metric)
    np.testing.assert_allclose(distances, naive.distances(X, centers, metric).min(axis=1), rtol=1e-12)
    expected = naive.cost(X, centers, metric, weights)
    assert fc.cost(form(X), centers, metric=metric, weights=weights) == pytest.approx(
        expected, rel=1e-12, abs=0
    )


@given(
    st.sampled_from(KINDS),
    row_counts,
    column_counts,
    st.sampled_from(["sqeuclidean", "manhattan", "cosine"]),
    forms,
    st.booleans(),
    seeds,
)
def test_update_centers(kind, n, d, metric, form, weighted, seed):
    rng = np.random.default_rng(seed)
    X, labels = table(kind, n, d + 1, seed), np.arange(n) % 3
    X[:, 1:] *= rng.random((n, d)) < 0.6
    copies = np.r_[1, 1, 1, rng.integers(4, size=n - 3)] if weighted else np.ones(n, int)
    centers = fc.update_centers(form(X), labels, 3, metric=metric, weights=copies if weighted else None)
    for c in range(3):
        members = X[labels == c].repeat(copies[labels == c], axis=0)
        rounding = 0 if metric == "manhattan" else 1e-13 * np.abs(members).max()
        if metric == "cosine":  # rows that nearly cancel leave their direction few digits
            length = np.linalg.norm(naive.unit(members).mean(axis=0))
            assume(length > 0)
            rounding = 1e-13 / length
        np.testing.assert_allclose(centers[c], naive.center(members, metric), rtol=0, atol=rounding)


@given(st.sampled_from(KINDS), row_counts, st.integers(1, 5), seeds)
@pytest.mark.filterwarnings("ignore:.*different row")
def test_medians_by_counting_equal_those_by_selection(kind, n, d, seed):
    X = table(kind, n, d, seed)
    weights = np.r_[1, np.random.default_rng(seed).integers(3, size=n - 1)]
    options = {"init": X[[0, 1, 2, 2]], "metric": "manhattan", "weights": weights, "max_iter": 1}
    selected = fc.kmeans(X, 4, **options)
    assume(selected.n_iter)
    with routes.forced("medians", "counting"):
        np.testing.assert_array_equal(fc.kmeans(X, 4, **options).centers, selected.centers)


@pytest.mark.parametrize("n", [1201, 4000])
@pytest.mark.parametrize("task_values", [5000, 2**24])
def test_medians_within_windows(n, task_values, monkeypatch):
    monkeypatch.setattr(medians, "TASK_VALUES", task_values)
    rng, labels = np.random.default_rng(0), np.arange(n) % 2
    ties = [rng.permuted(np.arange(n // 2 + 1) % m).repeat(2)[:n] for m in (1, 2, 2, 3, 4, 10, 50)]
    # Every sample of these misleads: the window misses, or takes in nearly all values.
    periodic = [
        np.where(np.arange(n) // 2 % m, rng.random(n), rng.normal(size=n) * size + shift)
        for m in (8, 12)
        for size, shift in [(1, 9), (1e6, 0)]
    ]
    X = np.c_[rng.normal(size=(n, 60)), np.transpose(ties + periodic)]
    expected = [np.median(X[labels == c], axis=0) for c in range(2)]
    np.testing.assert_array_equal(fc.update_centers(X, labels, 2, metric="manhattan"), expected)


@pytest.mark.parametrize("kind", ["blobs", "integers", "heavy"])
def test_medians_within_windows_about_the_last_ones(kind):
    X = table(kind, 4000, 5)
    partition = open_local(X, "manhattan", None, SERIAL).partition(X[:3])
    for step in range(12):
        expected = [np.median(X[partition.labels == c], axis=0) for c in range(3)]
        np.testing.assert_array_equal(partition.medians(), expected)
        partition.reassign(X[3:6] if step == 8 else np.array(expected))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("metric", naive.METRICS)
def test_shards_and_groups_of_clusters_change_no_bit(metric, form):
    X, weights = table("blobs", 9000, 40), np.arange(9000) % 3
    options = {"init": X[[*range(7), 0]], "metric": metric, "weights": weights, "max_iter": 2}
    alone, shared = (fc.kmeans(form(X), 8, threads=threads, **options) for threads in (1, 32))
    assert alone.centers.tobytes() == shared.centers.tobytes() and alone.cost == shared.cost
    assert shared.cost == pytest.approx(naive.cost(X, shared.centers, metric, weights), rel=1e-12)


@given(
    st.sampled_from(["blobs", "integers", "duplicates", "heavy"]),
    st.integers(1, 40),
    st.integers(2, 5),
    forms,
    seeds,
)
def test_no_point_beats_the_geometric_median(kind, n, d, form, seed):
    X, weights = table(kind, n, d, seed), np.random.default_rng(seed).integers(1, 5, n)

    def cost(point):
        return weights @ np.linalg.norm(X - point, axis=1)

    median = fc.update_centers(form(X), np.zeros(n, int), 1, metric="euclidean", weights=weights)[0]
    assert cost(median) <= min(minimize(cost, X.mean(axis=0)).fun, *map(cost, X)) * (1 + 1e-7)


def test_a_geometric_median_on_a_row_is_that_row():
    X = [[0.1, 0.2], [3, 0], [0, 5], [-2, -2]]
    median = fc.update_centers(X, [0] * 4, 1, metric="euclidean", weights=[3, 1, 1, 1])
    assert median.tolist() == [[0.1, 0.2]]


def test_an_empty_cluster_takes_the_farthest_row():
    assert fc.update_centers(col(0, 1, 2, 9), [0, 0, 0, 0], 3).tolist() == [[3], [9], [0]]


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_noise_is_left_out(metric, form):
    X, labels, weights = table("blobs", 90, 3), np.arange(90) % 3 - 1, np.arange(90) % 4 + 0.5
    X[labels < 0] *= 1e6
    for used in None, weights:
        kept = None if used is None else used[labels >= 0]
        expected = fc.update_centers(X[labels >= 0], labels[labels >= 0], 3, metric=metric, weights=kept)
        centers = fc.update_centers(form(X), labels, 3, metric=metric, weights=used)
        np.testing.assert_allclose(centers, expected, atol=1e-8)


def test_opposite_rows_have_a_unit_centre():
    center = fc.update_centers([[2, 0], [-1, 0]], [0, 0], 1, metric="cosine")
    assert np.linalg.norm(center) == 1


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        ([0, 1], ValueError, "shape"),
        ([0, 2, 1], ValueError, "row 1 has 2"),
        ([0, 0, -2], ValueError, "row 2 has -2"),
        ([-1, -1, -1], ValueError, "no cluster"),
        ([0.0, 1, 1], TypeError, "integers"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=message):
        fc.update_centers(col(1, 2, 3), labels, 2)


def test_one_flat_row_gets_a_hint():
    with pytest.raises(ValueError, match=r"shape \(1, d\)"):
        fc.kmeans(np.eye(3), 2).predict([1, 0, 0])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_equal_fractional_weights_leave_medians_alone(form):
    X, labels, weights = table("blobs", 3000, 3), np.arange(3000) % 10, np.full(3000, 0.1)
    expected = fc.update_centers(X, labels, 10, metric="manhattan")
    np.testing.assert_array_equal(
        fc.update_centers(form(X), labels, 10, metric="manhattan", weights=weights), expected
    )
    with routes.forced("medians", "counting"):
        counted = fc.update_centers(X, labels, 10, metric="manhattan", weights=weights)
    np.testing.assert_array_equal(counted, expected)


def test_the_geometric_median_of_a_thin_cluster():
    X = np.random.default_rng(0).exponential(size=(5000, 2)) * [1, 0.003]
    offsets = X - fc.update_centers(X, np.zeros(5000, int), 1, metric="euclidean")
    assert np.abs(naive.unit(offsets).mean(axis=0)).max() < 1e-7
