"""k-means on Dask arrays and on mapped files."""

import tempfile
from importlib.util import find_spec

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture
from .kmeans_peers import ITERATIONS, cost_of, our_lloyd, with_start

BLOCKS = 8
IN_MEMORY = Peer("ours in memory", "fastclust", lambda _, X, start: our_lloyd(X, start))
SCALE = {
    "table": "scale",
    "data": lambda n: with_start(mixture(n, 32, 50, np.float32), 100),
    "score": cost_of,
    "rtol": 1e-3,
    "rows": 2_000_000,
}


def in_blocks(X, start):
    import dask.array as da

    return da.from_array(X, (len(X) // BLOCKS, -1)), start


def in_file(X, start):
    with tempfile.TemporaryFile() as file:
        X.tofile(file)
        return np.memmap(file, X.dtype, "r", shape=X.shape), start


def with_labels(X, start):
    fit = fc.kmeans(X, len(start), init=start, max_iter=ITERATIONS, tol=0)
    fit.labels.compute()
    return fit.centers


def medians(X, start):
    return our_lloyd(X, start, 3, metric="manhattan")


def dask_ml(cluster, X, start):
    model = cluster.KMeans(len(start), init=start, max_iter=ITERATIONS, tol=0).fit(X)
    model.labels_.compute()
    return model.cluster_centers_


DASK_ML = Peer("dask-ml", "dask_ml.cluster", dask_ml, prepare=lambda _, *data: in_blocks(*data))
DASK = {"prepare": in_blocks, "ours": with_labels}

test_mapped = suite(
    [
        Case(
            "mapped {n} x 32, k=100",
            prepare=in_file,
            ours=our_lloyd,
            peers=[IN_MEMORY],
            quick=200_000,
            target=0.5,
            **SCALE,
        )
    ]
)
if find_spec("dask"):
    test_dask = suite(
        [
            Case("Dask {n} x 32, k=100", peers=[DASK_ML], quick=200_000, target=8, **DASK, **SCALE),
            Case(
                "Dask {n} x 32, k=100, against memory",
                peers=[IN_MEMORY],
                quick=0,
                target=0.5,
                **DASK,
                **SCALE,
            ),
            Case(
                "Dask manhattan {n} x 32, k=100, against memory",
                prepare=in_blocks,
                ours=medians,
                peers=[Peer("ours in memory", "fastclust", lambda _, *data: medians(*data))],
                target=0,
                sweep=True,
                **SCALE | {"rows": 400_000},
            ),
        ]
    )
