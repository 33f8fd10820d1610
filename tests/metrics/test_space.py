"""Scaled columns, queries, subsets and prototypes, under every metric."""

import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, squareform

import fastclust as fc
from fastclust._core.threads import SERIAL
from fastclust._kernels.distances.sparse_source import SparseSource
from fastclust._metrics import as_space
from fastclust._metrics.catalog import TAKE_SCALE

from ..naive import distances as naive

UNITS = np.array([1e-3, 1, 1e6, 30])
X = naive.rows_for("euclidean", 60, 4) * UNITS
OLD, NEW = np.arange(40), np.arange(40, 60)


@pytest.mark.parametrize("metric", TAKE_SCALE)
@pytest.mark.parametrize("params", [{}, {"w": [1, 2, 0.5, 3]}, {"w": [1, 0, 2, 1]}])
def test_scale_divides_by_the_standard_deviations(metric, params):
    params = params | ({"p": 3} if metric == "minkowski" else {})
    expected = naive.pdist(X / X.std(axis=0), metric, **params)
    for form in X, pd.DataFrame(X), sparse.csr_array(X):
        assert_allclose(fc.pdist(form, metric, scale=True, **params), expected, rtol=1e-11)


def test_scale_passes_over_constant_columns_offsets_and_missing_values():
    whole = np.round(X / UNITS * 100)
    expected = naive.pdist(whole / whole.std(axis=0))
    assert_allclose(fc.pdist(np.c_[whole + 1e15, [0.1] * 60], scale=True), expected, rtol=1e-12)
    whole[::3, 1] = np.nan
    expected = naive.pairwise_pdist(whole / np.nanstd(whole, axis=0), "euclidean")
    assert_allclose(fc.pdist(whole, scale=True, missing="pairwise"), expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["single", "ward", "centroid", "average", "complete"])
@pytest.mark.parametrize("shape", [(3000, 2), (700, 40)])
def test_scaled_trees(method, shape):
    rows, weights = (
        naive.rows_for("euclidean", *shape) * np.resize(UNITS, shape[1]),
        1 + np.arange(shape[0]) % 3,
    )
    expected = fc.agglomerate(rows / rows.repeat(weights, axis=0).std(axis=0), method, weights=weights)
    found = fc.agglomerate(pd.DataFrame(rows), method, weights=weights, scale=True)
    assert_allclose(found.matrix, expected.matrix, rtol=1e-10)


def test_scale_in_the_other_calls_that_build_trees():
    scaled, weights = X / X.std(axis=0), np.arange(1, 61) ** 3
    assert_allclose(fc.mst(X, scale=True)[1], fc.mst(scaled)[1])
    assert_allclose(fc.linkage(X, "ward", None, True, scale=True), fc.linkage(scaled, "ward", None, True))
    tree = fc.agglomerate(pd.DataFrame(X), "ward", weights=weights, scale=True)
    expected = tree.reorder(X / np.sqrt(np.cov(X.T, aweights=weights).diagonal()))
    assert_array_equal(tree.reorder(pd.DataFrame(X)[::-1], scale=True).matrix, expected.matrix)


@pytest.mark.parametrize("options", [{"scale": True}, {"metric": "gower"}])
def test_a_dask_array_is_scaled_as_a_whole(options):
    assert_array_equal(fc.mst(da.from_array(X, (9, 4)), **options)[1], fc.mst(X, **options)[1])
    assert_array_equal(fc.linkage(da.from_array(X, (9, 4)), **options), fc.linkage(X, **options))


def test_scaled_silhouettes():
    rows, labels = naive.rows_for("euclidean", 1200, 4) * UNITS, np.arange(1200) % 5
    rows += 9 * UNITS * labels[:, None]
    for metric in "euclidean", "sqeuclidean":
        expected = fc.silhouette(rows / rows.std(axis=0), labels, metric=metric)
        assert_allclose(fc.silhouette(rows, labels, metric=metric, scale=True), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("metric", "scale", "message"),
    [
        ("gower", True, "already ignores the units"),
        ("jaccard", True, "scale=True needs one of"),
        ("precomputed", True, "scale=True needs one of"),
        (max, True, "scale=True needs one of"),
        ("euclidean", "yes", "scale must be True or False"),
    ],
)
def test_scale_is_refused_where_it_has_no_meaning(metric, scale, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fc.pdist(X, metric, scale=scale)


@pytest.mark.parametrize("metric", [*naive.METRICS, lambda x, y: abs(x - y).sum()])
def test_queries_subsets_and_prototypes(metric):
    rows = naive.rows_for(metric, 60, 9)
    learnt = {
        "seuclidean": {"V": rows[OLD].var(axis=0, ddof=1)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(rows[OLD].T))},
    }
    square = squareform(naive.pdist(rows, metric, **learnt.get(metric, {})))
    space, some = as_space(rows[OLD], metric, {}, queries=rows[NEW]), np.array([31, 2, 17])
    assert_allclose(space.block(np.r_[OLD, NEW], NEW), square[:, NEW], rtol=1e-11, atol=1e-14)
    assert_array_equal(space.take(some).block([0, 1, 2], [0, 1, 2]), space.block(some, some))
    kept = space.prototypes(np.array([17, 31]))
    kept = kept if callable(metric) else pickle.loads(pickle.dumps(kept))
    found = kept.space_with(rows[NEW], SERIAL).block([0, 1], np.arange(2, 22))
    assert_allclose(found, square[[17, 31]][:, NEW], rtol=1e-11, atol=1e-14)


def test_queries_are_matched_by_name_and_scaled_as_x():
    frame, weights = pd.DataFrame(X, columns=list("abcd")), np.arange(40) % 3
    space = as_space(frame[:40], None, {}, scale=True, weights=weights, queries=frame[40:][list("dcba")])
    scaled = X / X[OLD].repeat(weights, axis=0).std(axis=0)
    assert_allclose(space.block(OLD, NEW), cdist(scaled[OLD], scaled[NEW]), rtol=1e-12)
    with pytest.raises(ValueError, match="queries has 3 columns, but X has 4"):
        as_space(frame, None, {}, queries=X[:, :3])
    with pytest.raises(ValueError, match="row 0 of queries is constant"):
        as_space(X, "correlation", {}, queries=np.ones((1, 4)))


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
def test_sparse_rows_stay_sparse_with_scales_and_queries(metric):
    rows = sparse.random(250, 3000, 0.01, "csr", random_state=0)
    deviations = rows[:200].toarray().std(axis=0)
    scaled, items = rows.toarray() / np.where(deviations > 0, deviations, np.inf), np.arange(250)
    for queries in rows[200:], rows[200:210].toarray():
        space = as_space(rows[:200], metric, {}, scale=True, queries=queries)
        assert isinstance(space.source, SparseSource)
        found = space.block(items[:200], items[200:210])
        assert_allclose(found, cdist(scaled[:200], scaled[200:210], metric), rtol=1e-11)


def test_a_subset_keeps_the_names_of_its_rows():
    space = as_space(pd.DataFrame([[1], [2], [-2]], list("abc")), "braycurtis", {})
    with pytest.raises(ValueError, match="rows 'b' and 'c' of X"):
        space.take(np.array([1, 2])).block([0], [1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(("metric", "scale"), [("cosine", False), ("euclidean", True)])
def test_rows_are_read_where_they_lie(dtype, metric, scale):
    rows, items = (naive.rows_for(metric, 20_000, 40) * 9).astype(dtype), np.arange(0, 20_000, 333)
    tracemalloc.start()
    try:
        space = as_space(rows, metric, {}, scale=scale)
        assert tracemalloc.get_traced_memory()[1] < rows.size
    finally:
        tracemalloc.stop()
    square = space.for_all_pairs().block(items, items)
    assert_array_equal(space.block(items, items), square)
    assert_array_equal(space.block(items[7:8], items), square[7:8])
