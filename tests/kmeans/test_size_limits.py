"""`min_size` and `max_size`, against exact solvers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog

import fastclust as fc
from fastclust._core import routes, tuning
from fastclust._core.threads import SERIAL
from fastclust._kmeans.assign.single_pass import all_rdists
from fastclust._kmeans.limits.labeling import Costs, Labeling
from fastclust._kmeans.limits.limits import check_limits
from fastclust._kmeans.lloyd.data import open_data
from fastclust._neighbors.filters import fill_panels

from ..naive import kmeans as naive
from .tables import KINDS, col, seeds, table


def least_cost(costs, low, high):
    """Each cluster is `high` seats, and spare seats go to stand-ins, who may not take the first `low`."""
    n, k = costs.shape
    spare = np.tile(np.where(np.arange(high) < low, np.inf, 0), (k * high - n, k))
    seats = np.vstack([costs.repeat(high, axis=1), spare])
    return seats[linear_sum_assignment(seats)].sum()


def least_cost_of_split_rows(costs, weights, low, high):
    n, k = costs.shape
    loads = sp.kron(weights[None], sp.eye(k))
    whole = sp.kron(sp.eye(n), np.ones((1, k)))
    limits = np.repeat([high, -low], k)
    return linprog(
        (costs * weights[:, None]).ravel(), sp.vstack([loads, -loads]), limits, whole, np.ones(n)
    ).fun


def check_cheapest(X, fit, low, high):
    costs = naive.distances(X, fit.centers, fit.metric)
    assert low <= fit.sizes.min() and fit.sizes.max() <= high
    np.testing.assert_array_equal(fit.sizes, np.bincount(fit.labels, minlength=len(fit.sizes)))
    close = {"rel": 1e-11, "abs": 1e-14 * (fit.metric == "cosine")}
    assert fit.cost == pytest.approx(costs[np.arange(len(costs)), fit.labels].sum(), **close)
    assert fit.cost == pytest.approx(least_cost(costs, low, high), **close)


@pytest.mark.filterwarnings("ignore:X has only")
@pytest.mark.parametrize("metric", naive.METRICS)
@given(
    st.sampled_from(KINDS),
    st.sampled_from([(9, 1, 3), (40, 2, 1), (60, 2, 7), (97, 3, 20), (120, 30, 5), (33, 2, 33)]),
    st.sampled_from([(0, 0), (0, 3), (2, 0), (1, 1), (99, 1)]),
    st.sampled_from([0, 1, 5]),
    st.sampled_from([np.asarray, np.float32, sp.csr_array]),
    seeds,
)
def test_labels_are_the_cheapest_within_the_limits(metric, kind, shape, slack, iterations, form, seed):
    (n, d, k), rng = shape, np.random.default_rng(seed)
    X, low, high = form(table(kind, n, d, seed)), max(n // k - slack[0], 0), -(-n // k) + slack[1]
    start = naive.dense(X)[rng.integers(n, size=k)]  # some of them equal
    fit = fc.kmeans(X, k, metric=metric, init=start, max_iter=iterations, min_size=low, max_size=high)
    check_cheapest(X, fit, low, high)


@pytest.mark.parametrize("kind", ["blobs", "integers", "heavy", "far groups"])
def test_a_sample_only_hastens_the_prices(kind):
    X = table(kind, 600, 2)
    with routes.forced("size limits", "sampled"):
        check_cheapest(X, fc.kmeans(X, 6, max_iter=3, algorithm="lloyd", min_size=95, max_size=104), 95, 104)


@pytest.mark.parametrize("far", [1e6, 1e9, 1e30])
@pytest.mark.parametrize(("low", "high"), [(38, 42), (40, 40)])
def test_the_huge_price_of_a_far_start_leaves_no_rounding_behind(far, low, high):
    X = table("blobs", 200, 2)
    for iterations in 1, 2:
        start = np.vstack([X[:4], [far, 0]])
        fit = fc.kmeans(X, 5, init=start, max_iter=iterations, min_size=low, max_size=high)
        check_cheapest(X, fit, low, high)


@pytest.mark.filterwarnings("ignore:X has only")
@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
@pytest.mark.parametrize("kind", KINDS)
def test_newtons_steps_only_hasten_the_prices(kind, metric, monkeypatch):
    monkeypatch.setattr(tuning.SizeLimits, "PATIENCE", 1e9)  # so that small data takes them
    X, (low, high) = table(kind, 300, 3), (28, 31)
    fit = fc.kmeans(X, 10, metric=metric, init=X[:10], max_iter=2, min_size=low, max_size=high)
    check_cheapest(X, fit, low, high)


def test_newtons_steps_leave_few_rows_to_the_transport_at_any_thread_count(monkeypatch):
    excesses, transport = [], Labeling.transport
    monkeypatch.setattr(
        Labeling, "transport", lambda self: excesses.append(self.now.excess) or transport(self)
    )
    X = np.random.default_rng(0).normal(size=(20_000, 4))
    for threads in 1, 2, 8:  # which have one copy of the tables of pairs, one each, and too few
        fc.kmeans(X, 20, init=X[:20], max_iter=2, min_size=950, max_size=1050, threads=threads)
    assert excesses == 3 * excesses[: len(excesses) // 3]
    assert np.bincount(fc.assign(X, X[:20])[0]).max() > 2000 and 0 < max(excesses) < 300


@pytest.mark.parametrize("kind", ["blobs", "integers", "heavy"])
@pytest.mark.parametrize("stride", [1, 5])
def test_labels_follow_changing_prices_with_ties_to_the_lowest(kind, stride):
    X, rng, k = table(kind, 3000, 3), np.random.default_rng(0), 40
    weights = rng.integers(3, size=len(X)) * 1.0
    points = open_data(X, "sqeuclidean", weights, SERIAL, None).points
    limits, centers = check_limits(None, 1e9, points, k), points.centers_at(points.pick(np.arange(k)))
    costs, prices, widths = Costs(points, centers, limits, SERIAL), np.zeros(k), np.zeros(k)
    fill_panels(costs.panels, SERIAL)
    labeling, amounts = Labeling(costs, stride), limits.amounts[::stride]
    labeling.start(
        prices, widths, np.full(len(X), -1, np.int32), stride * amounts.sum() * (np.arange(k) == 0)
    )
    exact = all_rdists(points, centers, SERIAL)[::stride]
    for size in 1, 1 / 16, 8, 1 / 256, 0, 1:
        prices = prices + size * rng.integers(-1, 2, k)
        labeling.follow(prices, widths)
        expected = (exact + np.outer(amounts > 0, prices)).argmin(axis=1)
        np.testing.assert_array_equal(labeling.labels, expected)
        np.testing.assert_array_equal(labeling.now.loads, stride * np.bincount(expected, amounts, k))


def test_more_centres_than_one_scan_holds():
    X = table("blobs", 700, 3)
    check_cheapest(X, fc.kmeans(X, 300, init=X[:300], max_iter=1, min_size=2, max_size=3), 2, 3)


@pytest.mark.parametrize("metric", naive.METRICS)
@given(
    st.sampled_from(["blobs", "integers", "duplicates"]),
    st.sampled_from([(30, 3), (80, 9)]),
    st.sampled_from([0, 0.05]),
    st.sampled_from([lambda u: u, lambda u: 1e-4 + u**4, lambda u: np.floor(4 * u), lambda u: 0.1 + 0 * u]),
    seeds,
)
def test_weights_miss_by_less_than_a_row_and_cost_no_more_than_any_fit_within(
    metric, kind, shape, slack, law, seed
):
    (n, k), rng = shape, np.random.default_rng(seed)
    X, weights = table(kind, n, 2, seed), law(rng.random(n))
    low, high = weights.sum() / k * (1 - slack), max(weights.sum() / k * (1 + slack), weights.max())
    fit = fc.kmeans(X, k, metric=metric, init=X[:k], max_iter=6, weights=weights, min_size=low, max_size=high)
    loads, costs = np.bincount(fit.labels, weights, k), naive.distances(X, fit.centers, metric)
    assert low - weights.max() < loads.min() and loads.max() < high + weights.max()
    assert fit.cost == pytest.approx(costs[np.arange(n), fit.labels] @ weights, rel=1e-9)
    assert fit.cost <= least_cost_of_split_rows(costs, weights, low, high) * (1 + 1e-6) + 1e-7
    assert (np.diff(fit.history) <= 1e-12 * fit.history[0]).all()
    np.testing.assert_array_equal(fit.labels[weights == 0], fit.predict(X)[weights == 0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["blobs", "integers"])
def test_a_fit_settles_on_the_means_of_its_labels_at_any_thread_count(kind, weighted):
    X, weights = table(kind, 6000, 3), (1.0 + np.arange(6000) % 7) / 4 if weighted else None
    options = {"min_size": 480, "max_size": 510, "weights": weights, "tol": 0}
    fit, other = (fc.kmeans(X, 12, threads=threads, **options) for threads in (1, 3))
    assert fit.converged and (np.diff(fit.sizes) <= 0).all()
    np.testing.assert_allclose(fit.centers, fc.update_centers(X, fit.labels, 12, weights=weights), atol=1e-12)
    np.testing.assert_equal(vars(fit), vars(other))


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_the_scale_of_rows_and_weights_changes_nothing(scale):
    X, weights = table("blobs", 300, 2), 1.0 + np.arange(300) % 3
    fit = fc.kmeans(X, 6, init=X[:6], weights=weights, max_size=105)
    scaled = fc.kmeans(X * scale, 6, init=X[:6] * scale, weights=weights / scale, max_size=105 / scale)
    np.testing.assert_array_equal(scaled.labels, fit.labels)


def test_limits_that_do_not_bind_change_nothing():
    X = table("integers", 500, 2)
    fit, free = fc.kmeans(X, 5, init=X[:5], min_size=0, max_size=500), fc.kmeans(X, 5, init=X[:5])
    np.testing.assert_array_equal(fit.labels, free.labels)


def test_predict_still_gives_the_nearest_centre():
    fit = fc.kmeans(col(0, 1, 2, 10), 2, init=col(0, 10), max_size=2)
    assert fit.labels.tolist() == [0, 0, 1, 1] and fit.predict(col(2)).tolist() == [0]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"min_size": 4}, ValueError, "need 12 rows, but X has 10; lower k, or lower min_size to 3"),
        ({"min_size": 3.2}, ValueError, "need 12 rows"),
        ({"max_size": 3}, ValueError, "hold 9 rows, but X has 10; raise k, or raise max_size to 4"),
        ({"min_size": 3, "max_size": 2}, ValueError, "min_size is 3, which is more than max_size"),
        ({"min_size": -1}, ValueError, "min_size must be at least 0"),
        ({"max_size": "4"}, TypeError, "max_size must be a number"),
        ({"max_size": 6, "weights": [2] * 10}, ValueError, "hold 18 in weight, but X has 20"),
        ({"max_size": 6, "weights": [1] * 9 + [7]}, ValueError, "'j'.* alone weighs 7"),
        ({"min_size": 1, "weights": [5, 5] + [0] * 8}, ValueError, "only 2 rows have weight"),
        ({"max_size": 4, "algorithm": "minibatch"}, ValueError, "minibatch"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_before_any_work(options, error, message):
    frame, calls = pd.DataFrame({"x": range(10)}, list("abcdefghij")), []
    with pytest.raises(error, match=message):
        fc.kmeans(frame, 3, progress=lambda done, total: calls.append(done), **options)
    assert not any(calls)


def test_scaled_columns_count_as_standardised_ones():
    X = table("scales", 200, 3)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    fit = fc.kmeans(X, 4, init=X[:4], scale=True, max_size=50)
    np.testing.assert_array_equal(fit.labels, fc.kmeans(Z, 4, init=Z[:4], max_size=50).labels)


def test_missing_values_and_dask_arrays_are_refused():
    with pytest.raises(ValueError, match="missing values"):
        fc.kmeans([[0, 1], [np.nan, 2], [3, 4]], 2, missing="pairwise", max_size=2)
    array = pytest.importorskip("dask.array")
    with pytest.raises(TypeError, match="compute"):
        fc.kmeans(array.zeros((10, 2)), 2, max_size=5)
