"""`scale=True` and `missing="pairwise"`."""

import io

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import fastclust as fc
from fastclust._core import routes
from fastclust._core.threads import SERIAL
from fastclust._kmeans.lloyd.data import open_local
from fastclust._kmeans.problem.measure import Measure

from ..naive import kmeans as naive
from .tables import KINDS, planted, same_partition, table

ALGORITHMS = ["auto", "lloyd", "minibatch"]
UNITS = np.array([1e-6, 1, 3e4, 7, 1e9])
X = table("blobs", 3000, 5) * UNITS
WEIGHTS = np.arange(3000) % 3


def on_dask(rows):
    return da.from_array(rows, (1100, -1))


def with_gaps(rows, share=0.2):
    rng = np.random.default_rng(0)
    gaps = rng.random(rows.shape) < share
    gaps[np.arange(len(rows)), rng.integers(rows.shape[1], size=len(rows))] = False
    return np.where(gaps, np.nan, rows)


def present_distances(rows, centers):
    return np.stack([np.nansum((rows - center) ** 2, axis=1) for center in centers], axis=1)


def present_means(rows, labels, centers, weights):
    means = centers.copy()
    for c, j in np.ndindex(centers.shape):
        counted = (labels == c) & ~np.isnan(rows[:, j]) & (weights > 0)
        if counted.any():
            means[c, j] = np.average(rows[counted, j], weights=weights[counted])
    return means


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, on_dask])
def test_scaled_lloyd_is_lloyd_on_a_scaled_copy(metric, form):
    deviations = X.repeat(WEIGHTS, axis=0).std(axis=0)
    options = {"metric": metric, "weights": WEIGHTS, "max_iter": 2}
    fit = fc.kmeans(form(X), 4, init=X[:4] * 1.01, scale=True, **options)
    expected = fc.kmeans(X / deviations, 4, init=X[:4] * 1.01 / deviations, **options)
    assert_allclose(fit.scales, deviations, rtol=1e-12)
    assert_allclose(fit.centers / deviations, expected.centers, atol=1e-9)
    assert_array_equal(fit.labels, expected.labels)
    assert fit.cost == pytest.approx(expected.cost, rel=1e-10)
    for rows in X, sp.csr_array(X):
        assert_allclose(fit.transform(rows), expected.transform(X / deviations), atol=1e-8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["integers", "offset", "huge", "tiny", "sentinel"])
def test_scaled_labels_are_exact_for_the_returned_centres(kind, algorithm):
    rows = table(kind, 2500, 3) * [1, 3, 1e5]
    fit = fc.kmeans(rows, 7, scale=True, algorithm=algorithm)
    distances = np.stack(
        [(((rows - center) / fit.scales) ** 2).sum(axis=1) for center in fit.centers], axis=1
    )
    assert_allclose(distances[np.arange(len(rows)), fit.labels], distances.min(axis=1), rtol=1e-12)
    assert fit.cost == pytest.approx(distances.min(axis=1).sum(), rel=1e-11)
    assert_array_equal(fit.predict(rows), fit.labels)
    assert_array_equal(fit.sizes, np.sort(np.bincount(fit.labels, minlength=7))[::-1])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_a_constant_column_counts_for_nothing(form):
    fit = fc.kmeans(form(np.c_[[0, 1, 9, 10], [0.3] * 4]), 2, scale=True)
    assert fit.centers[:, 1].tolist() == [0.3, 0.3] and fit.scales[1] == 0
    assert_array_equal(fit.transform([[2, 1e9]]), fit.transform([[2, 0.3]]))


def test_scales_of_hashed_features_cover_the_empty_columns():
    rows = sp.random_array((300, 40), density=0.3, rng=0, format="csr")
    wide = sp.csr_array((rows.data, rows.indices * 100, rows.indptr), shape=(300, 4000))
    fit, expected = (fc.kmeans(X, 3, init=X[:3], scale=True) for X in (wide, rows))
    assert_allclose(fit.centers[:, ::100], expected.centers, atol=1e-12)
    assert_array_equal(fit.predict(wide), fit.labels)


@pytest.mark.parametrize(
    ("route", "d", "k", "dtype"),
    [
        ("kdtree", 4, 40, "f4"),
        ("kdtree", 2, 9, "f8"),
        ("blocks", 3, 40, "f8"),
        ("blocks", 33, 7, "f4"),
        ("yinyang", 2, 40, "f8"),
        ("yinyang", 9, 5, "f4"),
        ("yinyang", 67, 20, "f8"),
        ("brute_force", 9, 5, "f4"),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_each_step_with_missing_values(kind, d, k, dtype, route):
    whole = table(kind, 500, d).astype(dtype)
    weights = np.random.default_rng(0).random(500) ** 8 * (WEIGHTS[:500] > 0)
    data = open_local(with_gaps(whole), Measure(missing="pairwise"), weights, SERIAL)
    rows = with_gaps(whole).astype(float) * data.units.scale
    with routes.forced("assignment", route):
        partition = data.partition(whole[:k].astype(float) * data.units.scale)
    for _ in range(4):
        distances = present_distances(rows, partition.centers)
        own = distances[np.arange(500), partition.labels]
        assert_allclose(own, distances.min(axis=1), rtol=1e-13)
        assert_allclose(partition.costs, np.bincount(partition.labels, own * weights, k), rtol=1e-10)
        if d < 10:
            means = present_means(rows, partition.labels, partition.centers, weights)
            assert (abs(partition.means() - means) <= 1e-12 * np.nanmax(abs(rows), axis=0)).all()
        partition.reassign(partition.next_centers())


@pytest.mark.parametrize(("route", "d"), [("kdtree", 2), ("kdtree", 4), ("blocks", 9)])
@pytest.mark.parametrize("kind", ["integers", "huge", "heavy"])
def test_many_incomplete_rows_get_the_labels_of_brute_force(kind, route, d):
    rows = with_gaps(table(kind, 20_000, d))
    with routes.forced("assignment", route):
        fit = fc.kmeans(rows, 20, missing="pairwise", scale=d == 4, algorithm="lloyd", max_iter=9, restarts=1)
    with routes.forced("assignment", "brute_force"):
        assert_array_equal(fit.predict(rows), fit.labels)


def test_a_light_column_recovers_after_a_heavy_row_has_left():
    rows, weights = [[0, 5], [0, np.nan], [1, 0.3], [9, 9]], [1e20, 1e20, 1, 1]
    data = open_local(rows, Measure(missing="pairwise"), weights, SERIAL)
    partition = data.partition(np.array([[0.0, 3], [9, 9]]))
    partition.reassign(np.array([[0.0, 0], [1, 5]]))
    assert partition.labels.tolist() == [1, 0, 0, 1] and partition.means()[0, 1] == 0.3


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_fits_with_missing_values_find_the_clusters(algorithm, scale):
    truth = np.arange(5000) % 4
    rows = with_gaps(np.random.default_rng(0).normal(size=(5000, 3)) + 30.0 * truth[:, None] + 500)
    fit = fc.kmeans(rows, 4, missing="pairwise", scale=scale, algorithm=algorithm)
    assert same_partition(fit.labels, truth)
    scales = np.nanstd(rows, axis=0) if scale else 1
    distances = present_distances(rows / scales, fit.centers / scales)
    assert_allclose(fit.transform(rows), distances, rtol=1e-8, atol=1e-12)
    assert fit.cost == pytest.approx(distances.min(axis=1).sum(), rel=1e-9)
    assert_array_equal(fit.predict(rows), fit.labels)


def test_missing_values_in_shards_and_on_dask():
    rows, weights = with_gaps(table("blobs", 4400, 5)), np.arange(4400) % 3
    rows[:1100, 2] = np.nan
    rows[:1100, 0] = 1
    options = {"init": np.eye(4, 5), "missing": "pairwise", "scale": True, "weights": weights}
    start = fc.kmeans(rows, 4, max_iter=0, **options)
    for form in np.asarray, on_dask:
        fit = fc.kmeans(form(rows), 4, max_iter=1, **options)
        assert_allclose(fit.centers, present_means(rows, start.labels, start.centers, weights), atol=1e-12)
        assert_array_equal(fit.predict(form(rows)), fit.labels)


def test_whole_rows_give_the_usual_fit_which_then_takes_gaps():
    fit = fc.kmeans(X, 4, missing="pairwise")
    assert fit.centers.tobytes() == fc.kmeans(X, 4).centers.tobytes()
    rows = with_gaps(X[:50])
    assert_array_equal(fit.predict(rows), present_distances(rows, fit.centers).argmin(axis=1))


def test_elbow_and_a_saved_fit_of_a_table():
    rows = with_gaps(np.random.default_rng(0).normal(size=(300, 5)) + 9 * (np.arange(300) % 3)[:, None], 0.1)
    frame = pd.DataFrame(rows * UNITS, columns=list("abcde")).astype("Float64")
    curve = fc.elbow(frame, range(1, 7), scale=True, missing="pairwise")
    assert curve.k == 3 and curve.silhouettes[2] > 0.5
    fit, file = curve.fits[2], io.BytesIO()
    fit.save(file)
    loaded = fc.load(io.BytesIO(file.getvalue()))
    assert_array_equal(loaded.transform(frame[list("edcba")]), fit.transform(frame))
    assert str(loaded) == str(fit) and "scaled" in str(fit)


def test_the_silhouettes_of_elbow_are_scaled():
    rows = planted(200, 5, 3)[0] * UNITS
    curve = fc.elbow(rows, [3], scale=True)
    assert curve.silhouettes[0] == pytest.approx(
        fc.silhouette(rows / rows.std(axis=0), curve.fits[0].labels).mean()
    )


@pytest.mark.parametrize("n", [100, 40_000])
def test_the_summary_names_a_column_with_nearly_all_the_variance(n):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 3)), columns=["age", "income", "visits"])
    assert "note" not in str(fc.kmeans(frame.add([0, 1e9, 0]), 2))
    assert "column 'income' holds nearly all" in str(fc.kmeans(frame * [1, 20, 1], 2))
    assert "note" not in str(fc.kmeans(frame * [1, 20, 1], 2, scale=True))


@pytest.mark.parametrize(
    ("rows", "options", "error", "message"),
    [
        ([[1, 2], [np.nan, np.nan]], {}, ValueError, "row 1 of X has no value"),
        ([[1, np.nan], [2, np.nan]], {}, ValueError, "column 1 of X has no value"),
        ([[1, np.nan], [2, 3]], {"weights": [1, 0]}, ValueError, "column 1 of X has no value"),
        ([[1, np.nan], [2, np.inf]], {}, ValueError, "infinite"),
        (sp.csr_array([[1, np.nan], [2, 3]]), {}, ValueError, "dense rows"),
        ([[1, 2]], {"metric": "cosine"}, ValueError, "only the default metric"),
        ([[1, 2]], {"init": [[1, np.nan]]}, ValueError, "init has a missing value"),
        ([[1, 2]], {"missing": "drop"}, ValueError, "missing must be one of"),
        ([[1, 2]], {"scale": "yes"}, TypeError, "scale must be True or False"),
        (
            [[1, 0], [1, 2]],
            {"scale": True, "metric": "cosine", "missing": "raise"},
            ValueError,
            "once scaled",
        ),
    ],
)
def test_refusals(rows, options, error, message):
    with pytest.raises(error, match=message):
        fc.kmeans(rows, 1, **{"missing": "pairwise", **options})
