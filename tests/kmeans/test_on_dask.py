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
from fastclust._kmeans.lloyd.dask_tasks import Arguments, Block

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


def merged():
    """A frame whose rows come in another order each time, and the same rows in memory."""
    rng = np.random.default_rng(0)
    left = pd.DataFrame({"key": rng.permutation(600), "x": X[:600, 0], "y": X[:600, 1]})
    right = left.assign(w=np.exp(left.x), label=(left.y > 0) * 1)[["key", "w", "label"]].sample(
        frac=1, random_state=0
    )
    both = dd.from_pandas(left, npartitions=3).merge(dd.from_pandas(right, npartitions=3), on="key")
    return both.map_partitions(lambda part: part.sample(frac=1)), left.merge(right, on="key")


def drawn_anew(chunks=3):
    """Other rows each time."""
    draw = dask.delayed(lambda: np.random.default_rng().random((200, 3)))
    return da.concatenate([da.from_delayed(draw(), (200, 3), float) for _ in range(chunks)])


@pytest.mark.parametrize(
    "call",
    [
        lambda f: fc.kmeans(f[["x", "y"]], 1, weights=f.w).centers,
        lambda f: fc.elbow(f[["x", "y"]], [1], weights=f.w).costs,
        lambda f: fc.cost(f[["x", "y"]], [[0, 0]], weights=f.w),
        lambda f: fc.seed_centers(f[["x", "y"]], 1, weights=(f.key == 7) * 1),
        lambda f: fc.update_centers(f[["x", "y"]], f.label, 2, weights=f.w),
        lambda f: fc.agglomerate(f[["x", "y"]], weights=f.w).heights,
        lambda f: fc.silhouette(f[["x", "y"]], f.label).mean(),
    ],
)
def test_weights_and_labels_meet_their_own_rows(call):
    lazy, in_memory = merged()
    np.testing.assert_allclose(call(lazy), call(in_memory), rtol=1e-9)


def test_weights_from_the_same_random_array_meet_their_own_rows():
    rows = drawn_anew()
    assert fc.kmeans(rows[:, :2], 1, weights=rows[:, 0] > 0.9).centers[0, 0] > 0.9


@pytest.mark.parametrize("form", [lambda w: w, lambda w: dd.from_pandas(w, npartitions=2, sort=False)])
def test_weights_in_another_order_are_refused(form):
    frame = pd.DataFrame(X[:100], index=np.arange(100) + 7)
    with pytest.raises(ValueError, match="another order"):
        fc.kmeans(
            dd.from_pandas(frame, npartitions=2),
            2,
            weights=form(frame[0].abs().sample(frac=1, random_state=0)),
        )


@pytest.mark.parametrize("fetched_bytes", [0, 1e9])
def test_labels_are_those_of_the_blocks_that_were_fitted(fetched_bytes, monkeypatch):
    monkeypatch.setattr("fastclust._kmeans.lloyd.on_dask.FETCHED_LABEL_BYTES", fetched_bytes)
    rows = drawn_anew()
    fit = fc.kmeans(rows[rows[:, 0] > 0.3], 4)
    assert fit.labels.dtype == fit.labels.compute().dtype == np.int32
    np.testing.assert_array_equal(np.bincount(fit.labels.compute()), fit.sizes)


def test_labels_outlive_their_files_and_fit_beside_their_frame(tmp_path):
    dd.from_pandas(pd.DataFrame(X, columns=list("abcde")), npartitions=6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    fit = fc.kmeans(frame[["a"]], 3)
    assert fit.labels.npartitions == frame.npartitions
    for path in tmp_path.iterdir():
        path.unlink()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fit)).labels.compute(), fit.predict(X[:, 0]))


def test_blocks_that_change_and_cannot_be_kept_are_refused(monkeypatch):
    monkeypatch.setattr("fastclust._kmeans.lloyd.on_dask.KEPT_SHARE", 0)
    with pytest.raises(ValueError, match="other rows when it was computed again"):
        fc.kmeans(drawn_anew(), 2)


def test_results_keep_the_empty_chunks_of_their_source():
    frame = pd.DataFrame(X[:90, :2], columns=["a", "b"]).assign(c=np.arange(90) // 30)
    lazy = dd.from_pandas(frame, npartitions=3).query("c != 1")
    fit = fc.kmeans(lazy, 3, weights=lazy.a.abs())
    both = lazy.assign(fitted=fit.labels, predicted=fit.predict(lazy)).compute()
    assert both.fitted.tolist() == both.predicted.tolist() == fit.predict(both).tolist()
    assert fit.transform(lazy).chunks == ((30, 0, 30), (3,))
    np.testing.assert_array_equal(fit.transform(lazy).compute(), fit.transform(both))


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: fc.kmeans(rows, 2),
        lambda rows: fc.update_centers(rows, np.arange(40) % 2, 2),
        lambda rows: fc.assign(rows, X[:2, :2])[0].compute(),
        lambda rows: fc.agglomerate(rows, "ward"),
        fc.pdist,
        fc.mst,
    ],
)
def test_masked_and_null_values_are_missing(call):
    values = np.arange(80).reshape(40, 2)
    nullable = pd.DataFrame(values).astype("Int64").mask(values == 51)
    for rows in da.ma.masked_equal(da.from_array(values, 15), 51), dd.from_pandas(nullable, npartitions=3):
        with pytest.raises(ValueError, match=r"missing value.*row 25, column 1"):
            call(rows)


@pytest.mark.parametrize("method", ["single", "average"])
def test_null_values_are_passed_over_in_pairs(method):
    frame = pd.DataFrame(X[:40]).astype("Float64").mask(np.eye(40, 5, dtype=bool))
    lazy = fc.agglomerate(dd.from_pandas(frame, npartitions=3), method, missing="pairwise")
    np.testing.assert_allclose(lazy.heights, fc.agglomerate(frame, method, missing="pairwise").heights)


def test_on_a_cluster(dask_client):
    rows = da.from_array(X, (1000, 5))
    assert_same_fit(fc.kmeans(rows, 5, init=X[:5], max_iter=5), fc.kmeans(X, 5, init=X[:5], max_iter=5))
    spoilt = X.copy()
    spoilt[4321, 3] = np.nan
    for call in (lambda rows: fc.kmeans(rows, 2), lambda rows: fc.assign(rows, X[:2])[0].compute()):
        with pytest.raises(ValueError, match="row 4321, column 3"):
            call(da.from_array(spoilt, (1000, 2)))


def test_arrays_that_arrive_unaligned_are_aligned_for_the_kernels():
    sent = Arguments((X[:3],)), Block.open(sp.csr_array(X), range(len(X)), np.ones(len(X)))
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
