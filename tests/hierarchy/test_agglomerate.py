import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc
from fastclust._hierarchy.agglomerate import METHODS

from .tables import blobs

WITHOUT_MATRIX = [("single", None), ("ward", None), ("centroid", None), ("average", "sqeuclidean")]


@pytest.mark.parametrize("method", METHODS)
def test_scipy_takes_the_result_and_gives_the_same(method):
    X = blobs(60, 3)
    tree, expected = fc.agglomerate(X, method), hierarchy.linkage(X, method)
    assert hierarchy.is_valid_linkage(tree, throw=True)
    assert_allclose(tree.matrix, expected, rtol=1e-9)
    assert_allclose(fc.linkage(pdist(X), method), expected, rtol=1e-9)
    assert_array_equal(hierarchy.fcluster(tree, 5, "maxclust"), hierarchy.fcluster(expected, 5, "maxclust"))
    assert hierarchy.dendrogram(tree, no_plot=True)["leaves"] == tree.leaves().tolist()


@pytest.mark.parametrize("method", METHODS)
def test_one_row_and_two(method):
    assert fc.agglomerate([[1, 2]], method).leaves().tolist() == [0]
    assert fc.linkage([[0, 0], [3, 4]], method).tolist() == [[0, 1, 5, 2]]


def test_one_row_has_no_edges():
    edges, lengths = fc.mst([[1, 2]])
    assert (edges.shape, lengths.shape) == ((0, 2), (0,))


def test_only_linkage_takes_a_vector_for_distances():
    assert fc.agglomerate([1, 5, 4]).heights.tolist() == [1, 3]
    assert fc.linkage([1, 5, 4], metric="euclidean")[:, 2].tolist() == [1, 4]


@pytest.mark.parametrize("form", [np.array, pdist])
def test_optimal_ordering(form):
    X = np.array([[5, 8], [4, 9], [4, 6], [9, 7]])
    path = X[hierarchy.leaves_list(fc.linkage(form(X), "average", optimal_ordering=True, threads=1))]
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() == pytest.approx(8.5373, abs=1e-4)


def test_an_index_names_the_leaves():
    assert list(fc.agglomerate(pd.DataFrame({"x": [0, 1, 3]}, index=list("abc"))).names) == list("abc")


@pytest.mark.parametrize(
    ("X", "method", "options", "heights"),
    [
        ([0, 1, 5], "ward", {"weights": [3, 1, 1]}, [1.22474, 6.00833]),
        ([1, 5, 4], "ward", {"metric": "precomputed"}, [1, 5.19615]),
        (sparse.csr_array([[1, 0], [1, 1], [0, 3]]), "average", {"metric": "cosine"}, [0.29289, 0.64645]),
        ([[0, 0], [2, 0], [1, 1.8]], "centroid", {}, [2, 1.8]),
        (
            [[1, 2, 3, np.nan], [2, 4, 6, 8], [4, 3, 2, 1]],
            "single",
            {"metric": "correlation", "missing": "pairwise"},
            [0, 2],
        ),
    ],
)
def test_known_heights(X, method, options, heights):
    assert_allclose(fc.agglomerate(X, method, **options).heights, heights, atol=1e-5)


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize("n", [30, 3000])
def test_parallel_rows_give_no_negative_height(n, method):
    heights = fc.agglomerate(np.outer(np.arange(1, n), [0.1, 0.7, 0.3]), method, "cosine").heights
    assert 0 <= heights.min() <= heights.max() < 1e-15


@pytest.mark.parametrize("method", ["single", "ward", "median"])
@pytest.mark.parametrize(("n", "d"), [(50, 2), (20_000, 2), (2500, 16), (1500, 200)])
def test_offset_and_scale_change_nothing(n, d, method):
    X = (blobs(n, d) + 1.7e12) - 1.7e12
    expected = fc.agglomerate(X, method)
    variants = [(X + 1.7e12, 1), *((X * scale, scale) for scale in (2.0**660, 2.0**-560))]
    variants += [(np.float32(X * scale), scale) for scale in (2.0**100, 2.0**-100)]
    for variant, scale in variants:  # the offset rounds X to a grid, so tied merges may swap places
        tree = fc.agglomerate(variant, method)
        assert_allclose(tree.heights, expected.heights * scale, rtol=1e-9)
        assert_array_equal(tree.cut(20), expected.cut(20))


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("d", [2, 16, 200])
def test_planted_clusters_survive_hard_numbers(d, method):
    n = 20_000 if d == 2 else 2400
    planted, noise = np.arange(n) % 4, np.random.default_rng(0).normal(size=(n, d))
    cities = np.float32(
        np.where(planted < 2, 48.8, -33.9)[:, None] + 0.002 * (planted % 2)[:, None] + 2e-5 * noise
    )
    scales = 1e-3 * (noise + 100 * (planted % 2)[:, None])
    scales[:, 0] = 1e6 * (planted // 2)
    for X in cities, scales:
        assert_array_equal(fc.agglomerate(X, method).cut(4), planted)
    for sentinel in 99999999, 1e140:
        X = noise + 100 * planted[:, None]
        X[-1] = sentinel
        assert_array_equal(fc.agglomerate(X, method).cut(5), [*planted[:-1], 4])


@pytest.mark.parametrize(("method", "metric"), WITHOUT_MATRIX)
@pytest.mark.parametrize("d", [2, 24])
def test_memory_is_linear_progress_rises_and_rows_are_only_read(d, method, metric):
    X, reports = blobs(5000, d), []
    X.flags.writeable = False
    tracemalloc.start()
    fc.agglomerate(X, method, metric, progress=lambda done, total: reports.append(done / total))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * len(X)
    assert reports == sorted(reports)
    assert reports[0] < reports[-1] == 1


@pytest.mark.parametrize(("method", "metric"), WITHOUT_MATRIX)
def test_progress_ends_though_rows_are_equal(method, metric):
    reports = []
    fc.agglomerate(
        np.zeros((5000, 2)), method, metric, progress=lambda done, total: reports.append(done / total)
    )
    assert reports[-1] == 1


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, np.int16, np.float16, lambda X: X.astype(">f8"), np.ndarray.tolist, sparse.coo_array],
)
def test_forms_give_the_result_of_the_clean_array(form, method):
    X = np.round(20 * blobs(1200, 3))
    assert_array_equal(fc.linkage(form(X), method), fc.linkage(X, method))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[0, 1], [2, np.nan]], {}, "NaN.*row 1, column 1"),
        (np.ma.masked_equal([[0, 1], [2, 3]], 2), {}, "row 1, column 0"),
        (np.empty((0, 2)), {}, "no rows"),
        (squareform([1, 2, 3]), {}, "distance matrix"),
        ([[1, 1], [0, 0]], {"metric": "cosine"}, "row 1 .* zeros"),
        ([0, 1], {"method": "wart"}, "method must be one of"),
        ([0, 1], {"method": "ward", "metric": "manhattan"}, "'ward'.*Euclidean, not 'manhattan'"),
        ([0, 1], {"method": "median", "metric": "sqeuclidean"}, "Euclidean"),
        ([0, 1], {"weights": [1, 0]}, "weights.*row 1"),
        ([0, 1], {"weights": [1, 1, 1]}, "weights must have shape"),
        ([0, 1], {"method": "ward", "weights": [1, 1e-200]}, "weights must lie within"),
        ([0, 1e300], {"method": "ward", "weights": [1e300, 1e300]}, "range of float64"),
        ([0, 1], {"max_memory": -1}, "max_memory"),
        ([-1e308, 1e308], {}, "range of float64"),
    ],
)
def test_refusals_name_the_cause(X, options, message):
    with pytest.raises(ValueError, match=message):
        fc.agglomerate(X, **options)


@pytest.mark.parametrize("method", ["single", "complete", "weighted", "median"])
def test_weights_that_do_not_count_may_span_any_range(method):
    X, weights = blobs(300, 2), np.resize([1e-60, 1, 1e60], 300)
    assert_array_equal(fc.linkage(X, method, weights=weights), fc.linkage(X, method))
