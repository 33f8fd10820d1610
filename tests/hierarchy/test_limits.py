"""Time, memory and progress of the linkages."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy

import fastclust as fc
from fastclust._core import resources
from fastclust._hierarchy import merges
from fastclust._hierarchy.linkage import by_matrix, job
from fastclust._metrics.space import Items, Space
from fastclust.sklearn import AgglomerativeClustering

from ..naive import distances as naive
from ..naive.linkage import replay
from .tables import blobs


def peak_of(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def taken(monkeypatch):
    """How many rows each call went on with, once the copies were merged."""
    counts, take = [], Space.take
    monkeypatch.setattr(Space, "take", lambda space, rows: counts.append(len(rows)) or take(space, rows))
    return counts


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_equal_rows_are_merged_first_by_every_call(metric, taken):
    X = np.random.default_rng(0).random((60_000, 8)) < 0.5
    assert np.count_nonzero(fc.agglomerate(X, "average", metric).heights) == 255
    assert np.count_nonzero(fc.linkage(X, "single", metric)[:, 2]) == 255
    assert np.count_nonzero(fc.mst(X, metric)[1]) == 255
    assert len(set(AgglomerativeClustering(256, metric=metric, linkage="complete").fit_predict(X))) == 256
    assert taken[1::2] == [256] * 4  # each after a sample


@pytest.mark.parametrize("metric", naive.METRICS)
def test_copies_count_under_every_metric(metric):
    X = naive.rows_for(metric, 25, 12)[np.random.default_rng(0).integers(25, size=250)]
    replay(fc.linkage(X, "average", metric), fc.pdist(X, metric), "average")


def test_a_large_table_is_not_copied_for_a_few_equal_rows(taken, monkeypatch):
    X = blobs(2100, 30)
    X[:40] = X[40:80]
    expected = [fc.linkage(X, method)[40:, 2:] for method in ("ward", "centroid")]
    monkeypatch.setattr(merges, "SAMPLED_ROWS", 0)
    assert_allclose([fc.linkage(X, method)[40:, 2:] for method in ("ward", "centroid")], expected)
    assert taken[:2] == [2060] * 2
    assert max(taken[2:]) < 400  # the samples


def test_equal_rows_may_be_sparse_or_have_gaps_and_signed_zeros(taken):
    copies = np.random.default_rng(0).permutation(300) % 30
    documents = sparse.random(30, 9000, 0.002, "csr", random_state=0)[copies]
    replay(fc.linkage(documents, "average", "cosine"), naive.pdist(documents.toarray(), "cosine"), "average")
    X = blobs(30, 4)[copies]
    X[copies % 3 == 0, 0], X[:, 1] = np.nan, np.resize([0.0, -0.0], 300)
    X[::2] = np.where(np.isnan(X[::2]), -np.nan, X[::2])
    replay(fc.linkage(X, "average", missing="pairwise"), naive.pairwise_pdist(X, "euclidean"), "average")
    assert taken == [30, 30]


def test_the_default_budget_is_half_of_the_memory_that_is_left(monkeypatch):
    monkeypatch.setattr(by_matrix, "memory_left", lambda: 20e6)
    assert peak_of(lambda: fc.agglomerate(blobs(4000, 20), "complete", threads=2)) < 10e6


@pytest.mark.parametrize(
    ("method", "X"),
    [
        ("ward", blobs(40_000, 2)),
        ("median", blobs(20_000, 5)),
        ("complete", blobs(20_000, 3)),
        ("centroid", np.float32(blobs(3000, 200))),
        ("ward", sparse.random(2500, 3000, 0.005, "csr", random_state=0)),
    ],
)
def test_what_cannot_fit_is_refused_before_any_work(method, X, monkeypatch):
    def call(**options):
        return fc.agglomerate(X, method, max_memory=1e9, threads=1, **options)

    call()
    peak, reports = peak_of(call), []
    monkeypatch.setattr(job, "require_memory", lambda *a: resources.require_memory(*a[:3], limit))
    limit = 1.6 * peak
    call()
    limit = 0.85 * peak
    with pytest.raises(MemoryError, match=f"{method} linkage of {X.shape[0]} rows needs .* k-means"):
        call(progress=lambda *counts: reports.append(counts))
    assert not reports


@pytest.mark.parametrize("method", ["centroid", "median"])
def test_float32_distances_take_at_most_twice_their_size(method):
    y, found = np.float32(fc.pdist(blobs(2100, 8))), []
    assert peak_of(lambda: found.append(fc.linkage(y, method, threads=2))) <= 2 * y.nbytes
    assert_allclose(found[0], hierarchy.linkage(y, method), rtol=1e-9)


@pytest.mark.parametrize(("method", "metric"), [("complete", None), ("average", "manhattan"), ("ward", None)])
def test_progress_moves_during_the_first_pass(method, metric):
    def stop_early(done, total):
        if done:
            assert done < total / 20
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fc.agglomerate(blobs(100_000, 30), method, metric, max_memory=1e8, progress=stop_early)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8])
@pytest.mark.parametrize(
    ("method", "metric"), [("ward", None), ("average", "cosine"), ("complete", "cosine")]
)
def test_rows_are_not_copied_to_float64(method, metric, dtype, monkeypatch):
    X = (10 * blobs(400, 100)).astype(dtype)
    expected = fc.linkage(np.float64(X), method, metric, max_memory=1e6)
    monkeypatch.delattr(Items, "copy")
    assert_array_equal(fc.linkage(X, method, metric, max_memory=1e6), expected)
