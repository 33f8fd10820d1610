import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastclust as fc
from fastclust._hierarchy.mst import on_dask

from .tables import blobs, grid


def assert_same_tree(dask_rows, X, metric=None):
    (edges, lengths), expected = fc.mst(dask_rows, metric), fc.mst(X, metric)
    assert_array_equal(edges, expected[0])
    assert_allclose(lengths, expected[1], rtol=1e-12)


@pytest.mark.parametrize("X", [blobs(6000, 2), blobs(3000, 40), grid(3000, 2)], ids=["few", "many", "ties"])
def test_workers_give_the_tree_of_the_array(dask_client, X):
    assert_same_tree(da.from_array(X, chunks=(800, -1)), X)
    assert_allclose(fc.linkage(da.from_array(X, chunks=(1700, -1))), fc.linkage(X), rtol=1e-12)


def test_an_error_names_its_row_in_the_whole_array(dask_client):
    X = blobs(900, 3)
    X[777, 1] = np.nan
    with pytest.raises(ValueError, match="row 777, column 1"):
        fc.agglomerate(da.from_array(X, chunks=200))


@pytest.mark.parametrize("chunks", [-1, (7, 2), ((0, 1, 0, 299, 0), 3)], ids=["one", "small", "empty"])
def test_any_chunks(chunks):
    X = blobs(300, 3)
    assert_same_tree(da.from_array(X, chunks=chunks), X)


def test_unknown_sizes_one_column_and_one_row():
    X = blobs(500, 3)
    rows = da.from_array(X, chunks=(100, 3))
    assert_same_tree(rows[rows[:, 0] > 0], X[X[:, 0] > 0])
    assert_same_tree(rows[:, 0], X[:, 0])
    assert_same_tree(rows[:1], X[:1])


@pytest.mark.parametrize("metric", ["cosine", "canberra", "seuclidean", "mahalanobis"])
def test_metrics_see_all_rows(metric):
    X = np.sort(blobs(300, 4), axis=0)
    assert_same_tree(da.from_array(X, chunks=(100, 4)), X, metric)


def test_lengths_that_tie_only_once_rounded_have_one_order():
    X = np.round(np.random.default_rng(0).lognormal(2, 1, (3000, 2)), 1)
    assert_same_tree(da.from_array(X, chunks=(700, 2)), X)
    assert_array_equal(fc.mst(fc.pdist(X), "precomputed")[0], fc.mst(X)[0])


def test_sparse_blocks_stay_sparse():
    """Made dense, two blocks would take 3 TB."""
    rng, d = np.random.default_rng(0), 10**9
    places = np.arange(400).repeat(9), rng.integers(40, size=3600) * (d // 40)
    X = sparse.csr_matrix((rng.random(3600), places), shape=(400, d))
    blocks = [dask.delayed(X[at : at + 200]) for at in (0, 200)]
    rows = da.concatenate([da.from_delayed(block, (200, d), meta=X[:0, :0]) for block in blocks])
    assert_same_tree(rows, X, "cosine")


def test_steps_report_progress(monkeypatch):
    monkeypatch.setattr(on_dask, "PAIRS_IN_A_STEP", 4)
    X, reports = blobs(500, 2), []
    with dask.config.set(scheduler="synchronous"):
        edges, _ = fc.mst(da.from_array(X, chunks=100), progress=lambda *report: reports.append(report))
    assert_array_equal(edges, fc.mst(X)[0])
    assert reports == [(0, 10), (4, 10), (8, 10), (10, 10)]


def test_other_methods_compute_the_array_if_it_fits():
    X = blobs(100, 3)
    assert_array_equal(fc.linkage(da.from_array(X, chunks=30), "ward"), fc.linkage(X, "ward"))
    with pytest.raises(MemoryError, match="single linkage"):
        fc.agglomerate(da.zeros((10**9, 10**5), chunks=(10**8, -1)), "ward")
