"""Every route to the nearest centre, at every iteration, against the naive reference."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import fastclust as fc
from fastclust._core import routes, tuning
from fastclust._core.threads import SERIAL
from fastclust._input.forms import as_rows
from fastclust._kernels.neighbors.box_tree import TREE_COLUMNS
from fastclust._kmeans import steps
from fastclust._kmeans.assign.choice import NearestCenters
from fastclust._kmeans.lloyd.data import open_local
from fastclust._neighbors.filters import serving_filters
from fastclust._neighbors.principal import has_axes

from ..naive import kmeans as naive
from .tables import KINDS, center_counts, column_counts, row_counts, seeds, table

ROUTES = ["brute_force", "kdtree", "blocks", "sorted blocks", *serving_filters(1)]
ROUTES += ["sparse brute_force", "sparse yinyang"]


@contextmanager
def taking(route, X, metric="sqeuclidean"):
    """Sends every search down this route, and gives X in the form that it needs."""
    with ExitStack() as stack:
        if route in serving_filters(1):
            if metric != "manhattan" and (metric, X.shape[1]) != ("euclidean", 1):
                stack.enter_context(routes.forced("filter", route))
            route = "yinyang"
        stack.enter_context(routes.forced("assignment", route.split()[-1]))
        stack.enter_context(mock.patch.multiple(tuning.Blocks, EACH_ORIGIN=3, SORTED_ROWS=100))
        if route == "sorted blocks":
            stack.enter_context(routes.forced("block order", "by_cluster"))
        yield sp.csr_array(X) if route.startswith("sparse") else X


def rows_for(kind, n, d, seed, single, holes=False):
    X = table(kind, n, d, seed)
    if holes:
        X[:, 1:] *= np.random.default_rng(seed).random((n, d - 1)) < 0.4
    return X.astype(np.float32) if single else X


@pytest.mark.parametrize("route", ROUTES)
@given(
    st.sampled_from(KINDS),
    row_counts,
    column_counts,
    center_counts,
    st.sampled_from(naive.METRICS),
    st.booleans(),
    seeds,
)
def test_each_iteration_is_exact_and_never_raises_the_cost(route, kind, n, d, k, metric, single, seed):
    X = rows_for(
        kind,
        n,
        min(d, TREE_COLUMNS) if route == "kdtree" else d,
        seed,
        single,
        holes=route.startswith("sparse"),
    )
    start = X[np.random.default_rng(seed).integers(n, size=k)]
    with taking(route, X, metric) as rows:
        data = open_local(rows, metric, None, SERIAL)
        partition = data.partition(data.units.centers_in(as_rows(start)))
        last = np.inf
        for _ in range(6):
            exact = data.points.pick(None)
            gaps = "sqeuclidean" if metric == "cosine" else metric
            naive.assert_nearest(exact, partition.centers, partition.labels, gaps)
            assert partition.cost == pytest.approx(
                naive.cost(exact, partition.centers, gaps), rel=1e-11, abs=0
            )
            # A centre is rounded to float64, which can cost as much as it lies off.
            rounding = n * (d * np.spacing(np.abs(exact).max())) ** data.units.objective.degree
            assert partition.cost <= last * (1 + 1e-12) + rounding
            last = partition.cost
            partition.reassign(partition.next_centers())


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
@given(row_counts, column_counts, center_counts, seeds)
def test_ties_go_to_the_lowest_index_however_the_centres_jump(route, metric, n, d, k, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(4, size=(n, min(d, TREE_COLUMNS) if route == "kdtree" else d))
    centers = rng.integers(8, size=(k, X.shape[1])) / 2
    with taking(route, X, metric) as rows:
        partition = open_local(rows, metric, None, SERIAL, as_rows(centers)).partition(centers)
        for _ in range(4):
            expected = naive.distances(X, centers, metric).argmin(axis=1)
            np.testing.assert_array_equal(partition.labels, expected)
            np.testing.assert_array_equal(fc.assign(rows, centers, metric=metric)[0], expected)
            centers[rng.integers(k), rng.integers(X.shape[1])] = rng.integers(8) / 2
            partition.reassign(centers)


@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
@given(st.sampled_from(KINDS), column_counts | st.just(1500), st.sampled_from([1e-7, 1e-5, 1e-3]), seeds)
def test_blocks_part_centres_that_are_almost_equally_near(metric, kind, d, apart, seed):
    X, rng = table(kind, 129, d, seed), np.random.default_rng(seed)
    # Near the rows' origin and far from it, since each has its own bound.
    centers = np.repeat([np.median(X, axis=0), X[1], 30 * X[2]], 3, axis=0)[: rng.choice([3, 9])]
    centers += apart * X.std(axis=0) * rng.normal(size=centers.shape)
    with taking("blocks", X):
        labels, _ = fc.assign(X, centers, metric=metric)
    naive.assert_nearest(X, centers, labels, metric)


@pytest.mark.parametrize("kind", ["blobs", "integers", "heavy", "duplicates"])
def test_medians_stay_exact_while_their_windows_narrow(kind):
    X = table(kind, 40_000, 5)
    partition = open_local(X, "manhattan", None, SERIAL).partition(X[:6] + 0.25)
    for step in range(12):
        medians = partition.next_centers()
        np.testing.assert_array_equal(
            medians, [np.median(X[partition.labels == c], axis=0) for c in range(6)]
        )
        partition.reassign(medians + 0.3 * (step == 7))  # a jolt, so that some windows miss


@pytest.mark.parametrize("size", [700, 2000])
def test_a_window_that_misses_spoils_no_other_median(size):
    clusters = np.random.default_rng(0).normal(size=(400, size, 8))
    labels = np.arange(400).repeat(size)
    medians = fc.update_centers(clusters.reshape(-1, 8), labels, 400, metric="manhattan")
    np.testing.assert_array_equal(medians, np.median(clusters, axis=1))


@pytest.mark.parametrize("kind", ["blobs", "integers", "far groups", "sentinel"])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(40_000, 2, 30), (20_000, 3, 200), (40_000, 12, 24), (6000, 100, 70), (4000, 300, 40), (3000, 30, 600)],
)
def test_large_fits_follow_the_textbook(kind, n, d, k):
    X = table(kind, n, d)
    if kind == "sentinel":
        X[n // 2] = 99999999
    start = X[:k] + np.random.default_rng(0).normal(scale=0.01, size=(k, d))
    steps = list(naive.lloyd(X, start, 7 if kind == "blobs" else 2))
    assert len(steps) > 1 or kind != "blobs"
    fit = fc.kmeans(X, k, init=start, max_iter=len(steps) - 1, tol=0, threads=3)
    np.testing.assert_array_equal(fit.labels, steps[-1][1])
    np.testing.assert_allclose(fit.centers, steps[-1][0], rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "kind, k, once, route",
    [
        ("blobs", 100, True, "StreamedBlocks"),
        ("far groups", 100, True, "BruteForce"),
        ("blobs", 300, False, "KeptBlocks"),
        ("far groups", 300, False, "Yinyang"),
    ],
)
def test_far_groups_are_kept_out_of_blocks_that_would_blur_them(kind, k, once, route):
    X = table(kind, 36_000 if once else 12_000, 8)  # long enough for the probe, at any vector width
    assigner = NearestCenters(open_local(X, "sqeuclidean", None, SERIAL).points, SERIAL, once)
    assigner.assign(X[:k])
    assert type(assigner._search).__name__ == route
    naive.assert_nearest(X, X[:k], assigner.labels, "sqeuclidean")


@pytest.mark.parametrize("metric", ["sqeuclidean", "manhattan"])
@pytest.mark.parametrize("k", [2, 3, 8, 19])
def test_sparse_lanes_that_overlap_the_next_column_are_exact(k, metric):
    rng = np.random.default_rng(k)
    X, centers = (rng.integers(1, 4, (n, 33_000)) * (rng.random((n, 33_000)) < 0.2) for n in (40, k))
    X[:, -1] = centers[:, -1] = 2
    distances = naive.distances(X, centers, metric)
    with taking("sparse brute_force", X) as rows:
        np.testing.assert_array_equal(fc.assign(rows, centers, metric=metric)[0], distances.argmin(axis=1))
    np.testing.assert_array_equal(steps.transform(rows, as_rows(centers), metric, None), distances)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("view", [np.s_[::-1], np.s_[::2, :9], np.s_[:, ::2], np.s_[:, 3:4]])
def test_strips_read_rows_wherever_they_lie(view, dtype):
    X = table("integers", 150, 14).astype(dtype)[view]
    with taking("brute_force", X):
        labels, _ = fc.assign(X, X[:7])
    np.testing.assert_array_equal(labels, naive.distances(X, X[:7]).argmin(axis=1))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@given(
    st.sampled_from(KINDS), row_counts, column_counts, center_counts, st.sampled_from(naive.METRICS), seeds
)
def test_transform_keeps_its_digits_and_agrees_with_predict(form, kind, n, d, k, metric, seed):
    X = rows_for(kind, n, d, seed, single=seed % 2, holes=True)
    centers = X[np.random.default_rng(seed).integers(n, size=k)]
    distances = steps.transform(form(X), as_rows(centers), metric, None)
    rounding = 1e-15 * (metric == "cosine")  # of unit rows
    np.testing.assert_allclose(distances, naive.distances(X, centers, metric), rtol=1e-12, atol=rounding)
    labels = steps.predict(form(X), as_rows(centers), metric, None)
    np.testing.assert_array_equal(distances[np.arange(n), labels], distances.min(axis=1))


@pytest.mark.skipif(not has_axes(64), reason="this CPU variant has no int8 filter")
@pytest.mark.parametrize("hints", [None, "right", "wrong"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize("decay", [0.85, 0.97, 1])  # the first width serves; a later one; none
def test_principal_coordinates_find_the_nearest_centre_from_any_hints(decay, dtype, hints):
    rng = np.random.default_rng(0)
    X = (25 * rng.normal(size=(700, 100)) * decay ** np.arange(100)).astype(dtype)
    centers = X[rng.integers(700, size=300)].astype(float)  # some are equal
    centers[::2] += rng.normal(size=(150, 100))
    nearest = naive.distances(X, centers).argmin(axis=1)
    hints = {None: None, "right": nearest, "wrong": rng.integers(-1, 300, 700)}[hints]
    assigner = NearestCenters(open_local(X, "sqeuclidean", None, SERIAL).points, SERIAL, True, hints)
    with routes.forced("assignment", "yinyang"), routes.forced("coordinates", "principal"):
        assigner.assign(centers)
    np.testing.assert_array_equal(assigner.labels, nearest)
