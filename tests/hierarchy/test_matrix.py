"""Linkage from distances, by each route: the whole matrix, lists first, and only some rows of the matrix."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import fastclust as fc
from fastclust._hierarchy.linkage.row_cache import RowCache

from ..naive import distances as naive
from ..naive.linkage import replay

ANY_METRIC = ("average", "complete", "weighted")
METHODS = (*ANY_METRIC, "ward", "centroid", "median")
# Bytes for each row: no limit, room for a matrix after some passes, and the least that is accepted.
ROOMS = (None, 1500, 440)


def linkage(X, method, metric, room, **options):
    n = len(X) if np.ndim(X) == 2 else len(squareform(X))
    return fc.agglomerate(X, method, metric, max_memory=room and room * n, **options).matrix


def assert_same_tree(found, expected):
    assert_array_equal(found[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(found[:, 2], expected[:, 2], rtol=1e-10)


def hard_rows(kind, n):
    rng = np.random.default_rng(0)
    if kind == "grid":
        return np.column_stack(np.divmod(np.arange(n), 20))
    if kind == "equal":
        return np.ones((n, 2))
    if kind == "duplicates":
        return rng.random((n // 20, 3))[rng.integers(n // 20, size=n)]
    if kind == "growing gaps":
        return 1.1 ** np.arange(n)[:, None]
    if kind == "star":  # one cluster takes the rows one by one
        return np.diag(1 + rng.random(n))[:, ::-1]
    if kind == "far groups":
        return rng.random((n, 3)) + 1e9 * (np.arange(n)[:, None] % 2)
    return np.eye(n)


@pytest.mark.parametrize("room", ROOMS)
@pytest.mark.parametrize("d", [2, 40])
@pytest.mark.parametrize("method", METHODS)
def test_equals_scipy(method, d, room):
    X = naive.rows_for("euclidean", 600, d)
    y = naive.pdist(X)
    y.flags.writeable = False
    expected = hierarchy.linkage(y, method)
    assert_same_tree(linkage(y, method, "precomputed", room), expected)
    if method in ANY_METRIC:
        assert_same_tree(linkage(X, method, "euclidean", room), expected)


@pytest.mark.parametrize("metric", naive.METRICS)
def test_every_metric(metric):
    X = naive.rows_for(metric, 150, 12)
    for method, room in zip(ANY_METRIC * 2, (*ROOMS, *ROOMS[::-1]), strict=True):
        replay(linkage(X, method, metric, room), naive.pdist(X, metric), method)


@pytest.mark.parametrize("room", ROOMS)
@pytest.mark.parametrize(
    "kind", ["grid", "equal", "duplicates", "growing gaps", "star", "far groups", "simplex"]
)
def test_hard_rows_pass_a_replay(kind, room):
    X = hard_rows(kind, 300)
    y = naive.pdist(X)
    for method in METHODS:
        replay(linkage(y, method, "precomputed", room), y, method)
    for method in ANY_METRIC:
        replay(linkage(X, method, "euclidean", room), y, method)


@pytest.mark.parametrize("kind", ["grid", "equal", "duplicates", "far groups"])
@pytest.mark.parametrize("method", ANY_METRIC)
def test_hard_rows_in_the_float32_filter(method, kind):
    X = hard_rows(kind, 1200)
    replay(linkage(X, method, "euclidean", 3000), naive.pdist(X), method)


@given(st.data(), st.integers(2, 70), st.sampled_from(METHODS), st.sampled_from(ROOMS))
def test_ties_and_weights(data, n, method, room):
    X = data.draw(arrays(float, (n, 2), elements=st.integers(0, 4), fill=st.nothing()))
    weights = data.draw(st.none() | arrays(float, n, elements=st.sampled_from([0.1, 1, 2, 70])))
    weights = None if method in ("weighted", "median") else weights
    y = naive.pdist(X)
    replay(linkage(y, method, "precomputed", room, weights=weights), y, method, weights)


@given(st.data(), st.integers(2, 70), st.sampled_from(METHODS[:4]), st.sampled_from(ROOMS))
def test_distances_need_not_be_a_metric(data, n, method, room):
    y = data.draw(arrays(np.float32, n * (n - 1) // 2, elements=st.sampled_from([0, 1, 2, 50])))
    replay(linkage(squareform(y), method, "precomputed", room), y.astype(float), method)


@pytest.mark.parametrize("room", ROOMS)
@pytest.mark.parametrize("method", ["average", "ward", "centroid"])
def test_weights_act_as_repeated_rows(method, room):
    X, weights = naive.rows_for("euclidean", 300, 3), np.random.default_rng(1).integers(1, 4, 300)
    expected = hierarchy.linkage(X.repeat(weights, axis=0), method)[-299:, 2]
    for unit in (1, 1e200, 1e-200):
        found = linkage(naive.pdist(X), method, "precomputed", room, weights=weights * unit)[:, 2]
        assert_allclose(found, expected * (unit**0.5 if method == "ward" else 1), rtol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e200, 1e-165, 1e306])
def test_extreme_scales(method, factor):
    y = naive.pdist(naive.rows_for("euclidean", 100, 2))
    expected = hierarchy.linkage(y, method) * [1, 1, factor, 1]
    assert_same_tree(linkage(y * factor, method, "precomputed", 440), expected)


@pytest.mark.parametrize(("method", "room"), [("average", None), ("complete", 2000), ("weighted", 440)])
def test_threads_do_not_change_the_bits(method, room):
    X = np.random.default_rng(0).standard_t(2, (4500 if room is None else 2000, 6))
    expected = linkage(X, method, None, room, threads=1)
    assert_same_tree(expected, hierarchy.linkage(X, method))
    for threads in (2, 3, 8):
        assert_array_equal(linkage(X, method, None, room, threads=threads), expected)


@pytest.mark.parametrize("room", ROOMS)
def test_sparse_rows_missing_values_and_callables(room):
    def check(X, method, metric, y, **options):
        found = fc.agglomerate(X, method, metric, max_memory=room and room * X.shape[0], **options)
        replay(found.matrix, y, method)

    documents = sparse.random(250, 3000, 0.01, random_state=0)
    check(documents, "average", "cosine", naive.pdist(documents.toarray(), "cosine"))
    check(documents, "ward", None, naive.pdist(documents.toarray()))
    genes = naive.rows_for("correlation", 70, 12)
    check(genes, "complete", lambda x, y: abs(x - y).max(), naive.pdist(genes, "chebyshev"))
    genes[np.arange(70), np.arange(70) % 12] = np.nan
    check(genes, "average", "correlation", naive.pairwise_pdist(genes, "correlation"), missing="pairwise")


def test_known_heights():
    assert_allclose(fc.linkage([1, 5, 4], "ward")[:, 2], [1, 5.19615], rtol=1e-5)
    documents = sparse.csr_array([[1, 0], [1, 1], [0, 3]])
    assert_allclose(fc.agglomerate(documents, "average", "cosine").heights, [0.29289, 0.64645], rtol=1e-4)


@pytest.mark.parametrize("room", ROOMS)
def test_the_average_of_equal_distances_is_exact(room):
    assert (linkage(np.ones(300 * 299 // 2), "average", "precomputed", room)[:, 2] == 1).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["star", "simplex", "growing gaps", "equal"])
def test_rows_that_are_not_held_are_computed_few_times(kind, method, monkeypatch):
    n, members, load = 400, [], RowCache.load

    def counted(cache, report):
        before = cache.loop.slots >= 0
        load(cache, report)
        members.append(cache.clusters.sizes[(cache.loop.slots >= 0) & ~before].sum())

    monkeypatch.setattr(RowCache, "load", counted)
    linkage(naive.pdist(hard_rows(kind, n)), method, "precomputed", 440)
    assert sum(members) < 20 * n


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_memory_stays_within_the_limit(metric):
    X = np.random.default_rng(0).random((8000, 4))
    tracemalloc.start()
    try:
        fc.agglomerate(X, "complete", metric, max_memory=12e6, threads=2)
        assert tracemalloc.get_traced_memory()[1] < 12e6
    finally:
        tracemalloc.stop()


def test_what_cannot_fit_is_refused_before_any_work():
    def never(x, y):
        raise AssertionError

    with pytest.raises(MemoryError, match=r"average linkage of 5000 rows needs .* max_memory"):
        fc.agglomerate(np.arange(5000), "average", never, max_memory=1e6)


def test_overflows_are_refused():
    with pytest.raises(ValueError, match="range of float64"):
        fc.agglomerate(np.eye(9), "average", "canberra", w=np.full(9, 1.9e307))
    with pytest.raises(ValueError, match="weights must lie within"):
        fc.agglomerate([0, 1, 5], "average", weights=[1, 1e-200, 1])


@pytest.mark.parametrize("method", ["single", *METHODS])
def test_distances_that_vanish_beside_a_huge_one_are_refused(method):
    small = np.array([3, 2, 0, 1, 0, 0]) * (1 if method in METHODS[3:] else 1e-200)
    with pytest.raises(ValueError, match="may stand for no data, but that of row 0, column 1"):
        fc.linkage(np.where(small, small, 1e300), method)
    assert_allclose(fc.linkage([3, 2, 1e200, 1, 1e200, 1e200], method)[0], [1, 2, 1, 2])
