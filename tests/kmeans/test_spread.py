"""k-means on Dask arrays."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import fastclust as fc
from fastclust._core import routes
from fastclust._kmeans.lloyd.on_dask import Block, _Arguments

from ..naive import kmeans as naive
from .tables import planted, same_partition, table

X = table("blobs", 6000, 5)


def assert_same_fit(fit, expected):
    assert isinstance(fit.labels, da.Array)
    np.testing.assert_array_equal(fit.labels.compute(), expected.labels)
    np.testing.assert_allclose(fit.centers, expected.centers, rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(fit.sizes, expected.sizes)
    assert fit.cost == pytest.approx(expected.cost, rel=1e-11)
    assert (fit.n_iter, fit.converged) == (expected.n_iter, expected.converged)


@pytest.mark.parametrize("metric", naive.METRICS)
def test_lloyd_gives_the_fit_in_memory(metric):
    weights = np.r_[np.zeros(600), np.arange(5400) % 3]
    options = {"init": X[[0, 1, 2, 3, 3]], "metric": metric, "max_iter": 4}
    fit = fc.kmeans(da.from_array(X, (500, 2)), 5, weights=da.from_array(weights, 700), **options)
    assert_same_fit(fit, fc.kmeans(X, 5, weights=weights, **options))


def test_unknown_sizes_empty_blocks_and_an_offset():
    kept = (np.arange(6000) // 1000 != 2) & (X[:, 0] > -2)
    rows = da.from_array(X + 1e9, (1000, 3))[da.from_array(kept, 1000)]
    assert np.isnan(rows.shape[0])
    start = X[:4] + 1e9
    assert_same_fit(fc.kmeans(rows, 4, init=start), fc.kmeans(X[kept] + 1e9, 4, init=start))
    assert np.isnan(rows.shape[0])


def test_sparse_blocks():
    blocks = da.from_array(X, (2000, 5)).map_blocks(sp.csr_matrix)
    assert_same_fit(fc.kmeans(blocks, 4, init=X[:4]), fc.kmeans(X, 4, init=X[:4]))
    with pytest.raises(TypeError, match="dense blocks"):
        fc.kmeans(blocks, 4, init=X[:4], metric="manhattan")


def test_sparse_blocks_keep_no_sums_between_iterations():
    with pytest.raises(LookupError), routes.forced("sparse sums", "kept"):
        fc.kmeans(da.from_array(X, (2000, 5)).map_blocks(sp.csr_matrix), 4, init=X[:4], max_iter=2)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_sparse_blocks_of_one_column(metric):
    column, options = np.maximum(X[:, :1], 0), {"init": [[0], [1], [3]], "metric": metric, "max_iter": 3}
    blocks = da.from_array(column, 2000).map_blocks(sp.csr_matrix)
    assert_same_fit(fc.kmeans(blocks, 3, **options), fc.kmeans(column, 3, **options))


def test_a_frame_keeps_its_columns():
    frame = pd.DataFrame(X, columns=list("abcde"))
    fit = fc.kmeans(dd.from_pandas(frame, npartitions=3), 4, init=X[:4])
    assert fit.columns == tuple("abcde")
    shuffled = dd.from_pandas(frame[list("edcba")], npartitions=2)
    np.testing.assert_array_equal(fit.predict(shuffled).compute(), fit.labels.compute())


def test_the_single_steps_are_lazy_and_equal():
    rows, fit = da.from_array(X, (700, 2)), fc.kmeans(X, 4)
    lazy = [*fc.assign(rows, fit.centers), fit.predict(rows), fit.transform(rows)]
    assert all(isinstance(array, da.Array) for array in lazy)
    for result, expected in zip(
        dask.compute(*lazy), [*fc.assign(X, fit.centers), fit.labels, fit.transform(X)], strict=True
    ):
        np.testing.assert_array_equal(result, expected)
    assert fc.cost(rows, fit.centers) == pytest.approx(fit.cost, rel=1e-12)


@pytest.mark.parametrize("algorithm", ["auto", "lloyd", "minibatch"])
def test_seeded_fits_find_every_cluster_and_three_far_rows(algorithm):
    rows, truth = planted(120_000, 6, 7)
    rows[-3:], truth[-3:] = 5000, 7
    fit = fc.kmeans(da.from_array(rows, (25_000, 6)), 8, algorithm=algorithm)
    assert same_partition(fit.labels.compute(), truth) and (np.diff(fit.sizes) <= 0).all()


def test_seeding_takes_a_few_passes(monkeypatch):
    monkeypatch.setattr("fastclust._kmeans.lloyd.on_dask.KEPT_SHARE", 0)
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    rows = da.from_array(planted(60_000, 3, 4)[0], (20_000, 3)).map_blocks(read, meta=np.empty((0, 0)))
    assert len(np.unique(fc.seed_centers(rows, 100), axis=0)) == 100
    assert sum(reads) == 3 * 60_000


def test_elbow_and_one_column():
    rows = planted(9000, 3, 3)[0]
    assert fc.elbow(da.from_array(rows, (2500, 3)), range(2, 6)).k == 3
    assert fc.kmeans(da.from_array(rows[:, 0], 2500), 7).cost == pytest.approx(fc.kmeans(rows[:, 0], 7).cost)


def test_on_a_cluster(dask_client):
    rows = da.from_array(X, (1000, 5))
    assert_same_fit(fc.kmeans(rows, 5, init=X[:5], max_iter=5), fc.kmeans(X, 5, init=X[:5], max_iter=5))
    spoilt = X.copy()
    spoilt[4321, 3] = np.nan
    for call in (lambda rows: fc.kmeans(rows, 2), lambda rows: fc.assign(rows, X[:2])[0].compute()):
        with pytest.raises(ValueError, match="row 4321, column 3"):
            call(da.from_array(spoilt, (1000, 2)))


def test_arrays_that_arrive_unaligned_are_aligned_for_the_kernels():
    sent = _Arguments((X[:3],)), Block.open(sp.csr_array(X), 0, None, np.ones(len(X)))
    buffers = []
    outline = pickle.dumps(sent, 5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(b"\0" + buffer.raw()))[1:] for buffer in buffers]
    arguments, block = pickle.loads(outline, buffers=shifted)
    assert not block.rows.values.flags.aligned
    for array in arguments.values[0], block.weights, block.rows.starts, block.rows.indices:
        assert array.flags.aligned
    np.testing.assert_array_equal(block.rows.dense(), X)


def test_blocks_stay_on_their_workers(dask_client):
    rows = da.random.default_rng(0).random((400_000, 16), chunks=(100_000, 16))

    def received():
        return sum(
            dask_client.run(
                lambda dask_worker: sum(entry["total"] for entry in dask_worker.transfer_incoming_log)
            ).values()
        )

    before = received()
    fc.kmeans(rows, 10, init=np.random.default_rng(0).random((10, 16)), max_iter=8)
    assert received() - before < rows.nbytes / 40


def test_losing_a_worker_changes_nothing(dask_client):
    rows = da.random.default_rng(0).random((40_000, 4), chunks=(5000, 4))
    options = {"init": np.random.default_rng(0).random((12, 4)), "max_iter": 6, "tol": 0}
    expected = fc.kmeans(rows, 12, **options)
    reports = []

    def end_a_worker(done, total):
        reports.append(done)
        if len(reports) == 3:
            holdings = dask_client.has_what()
            dask_client.restart_workers([max(holdings, key=lambda worker: len(holdings[worker]))])

    workers = set(dask_client.has_what())
    fit = fc.kmeans(rows, 12, progress=end_a_worker, **options)
    assert set(dask_client.has_what()) != workers
    np.testing.assert_array_equal(fit.centers, expected.centers)
    np.testing.assert_array_equal(fit.history, expected.history)
    np.testing.assert_array_equal(fit.labels.compute(), expected.labels.compute())
