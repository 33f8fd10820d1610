"""Single linkage and the linkages that need no matrix, beside quitefastmst, fastcluster and SciPy."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import KINDS, documents, mixture

VECTOR_METHODS = ("single", "ward", "centroid", "median")
# Up to this many rows the sweep also times the peers that need a matrix.
MOST_ROWS_FOR_A_MATRIX = 15_000


def rows_of(d, kind=mixture, dtype=np.float64):
    return lambda n: kind(n, d, dtype=dtype)


def sum_of_heights(matrix, X):
    return matrix[:, 2].sum()


def mst(name, data, rows, **options):
    return Case(
        f"mst {name}",
        table="trees",
        data=data,
        rows=rows,
        ours=lambda X: fc.mst(X)[1],
        peers=[Peer("quitefastmst", "quitefastmst", lambda m, X: m.mst_euclid(X)[0])],
        score=lambda lengths, X: lengths.sum(dtype=np.float64),
        **options,
    )


def linkage(method, name, data, rows, metric="euclidean", **options):
    peers = []
    if method in VECTOR_METHODS and metric != "precomputed":
        spelt = metric.replace("chebyshev", "chebychev")
        peers.append(
            Peer("fastcluster vector", "fastcluster", lambda m, X: m.linkage_vector(X, method, spelt))
        )
    if not peers or rows <= MOST_ROWS_FOR_A_MATRIX:
        peers.append(Peer("fastcluster", "fastcluster", lambda m, X: m.linkage(X, method, metric)))
        scipy = Peer(
            "SciPy", "scipy.cluster.hierarchy", lambda m, X: m.linkage(X, method, metric), full_only=True
        )
        peers.append(scipy)
    return Case(
        f"{method}{'' if metric in ('euclidean', 'precomputed') else ' ' + metric} {name}",
        table="trees",
        data=data,
        rows=rows,
        warm=min(rows, 1000),
        ours=lambda X: fc.linkage(X, method, metric),
        peers=peers,
        score=sum_of_heights,
        **options,
    )


def at_scale(method, name, data, rows, metric=None, **options):
    """A size that no peer reaches. Its peers are other calls of ours, as yardsticks for time."""
    return Case(
        f"{method}{' ' + metric if metric else ''} {name}",
        table="trees at scale",
        data=data,
        rows=rows,
        ours=lambda X: fc.linkage(X, method, metric),
        score=sum_of_heights,
        **options,
    )


def with_no_data(n):
    X = mixture(n, 3)
    X[::2, 0] = 1e20
    return X


def on_dask(X):
    import dask.array as da

    return fc.linkage(da.from_array(X, chunks=(len(X) // 4, -1), name=False))


def beside_peers():
    yield mst("{n} x 2", rows_of(2), 1_000_000, quick=300_000, target=2.5, headline=True)
    yield mst("{n} x 3", rows_of(3), 1_000_000, quick=0, target=2.5)
    yield mst("{n} x 8", rows_of(8), 200_000, quick=40_000, target=4)
    yield mst("{n} x 16", rows_of(16), 50_000, quick=15_000, target=15)
    yield mst("{n} x 128, float32", rows_of(128, dtype=np.float32), 30_000, quick=8000, target=15, rtol=1e-6)
    yield linkage("ward", "{n} x 2", rows_of(2), 50_000, quick=15_000, target=50, headline=True)
    yield linkage("ward", "{n} x 32", rows_of(32), 20_000, quick=6000, target=20)
    yield linkage("centroid", "{n} x 2", rows_of(2), 30_000, quick=15_000, target=15)
    yield linkage("median", "{n} x 2", rows_of(2), 30_000, quick=0, target=15)
    yield linkage("average", "{n} x 384", rows_of(384), 10_000, "cosine", quick=3000, target=15)
    given = "from {n} given distances"
    yield linkage(
        "single", given, lambda n: fc.pdist(mixture(n, 32)), 15_000, "precomputed", quick=7000, target=4
    )


def beyond_peers():
    tenth = Peer("a tenth of the rows", "fastclust", lambda m, X: m.linkage(X[: len(X) // 10]))
    single = Peer("single linkage", "fastclust", lambda m, X: m.linkage(X))
    yield at_scale(
        "single", "{n} x 2", rows_of(2), 10_000_000, quick=0, peers=[tenth], target=1 / 13, most_memory=2e9
    )
    for method, quick in ("ward", 200_000), ("centroid", 200_000), ("median", 0):
        options = {"quick": quick, "peers": [single], "target": 1 / 5, "most_memory": 1e9}
        yield at_scale(method, "{n} x 3", rows_of(3), 1_000_000, **options)
    for method, metric in ("ward", None), ("average", "cosine"):
        yield at_scale(
            method, "{n} x 128", rows_of(128), 200_000, metric, quick=0, warm=2000, most_memory=1e9
        )
    yield at_scale(
        "average", "{n} sparse documents", lambda n: documents(n, 30_000), 20_000, "cosine", quick=0
    )
    for d, rows, target in (2, 1_000_000, 1 / 4), (64, 30_000, 1 / 2):
        yield Case(
            f"single {{n}} x {d}, four Dask blocks",
            table="trees at scale",
            data=rows_of(d),
            rows=rows,
            quick=0,
            ours=on_dask,
            peers=[Peer("in memory", "fastclust", lambda m, X: m.linkage(X))],
            score=sum_of_heights,
            target=target,
        )


def sweep():
    for method in "single", "ward", "centroid":
        for n, d in (
            (30, 8),
            (100, 1),
            (192, 8),
            (200, 8),
            (400, 1),
            (1000, 2),
            (1000, 8),
            (1000, 1000),
            (5000, 1),
            (5000, 6),
            (5000, 12),
            (5000, 200),
        ):
            yield linkage(method, f"{{n}} x {d} mixture", rows_of(d), n, sweep=True)
        gaps = "{n} growing gaps"
        yield linkage(method, gaps, lambda n: np.arange(n)[:, None] ** 2.5, 5000, sweep=True)
    for name, kind in KINDS.items():
        for n, d in (200_000, 2), (50_000, 6), (10_000, 64):
            yield mst(f"{{n}} x {d} {name}", rows_of(d, kind), n, sweep=True)
        for method in "ward", "median":
            for d in 3, 64:
                yield linkage(method, f"{{n}} x {d} {name}", rows_of(d, kind), 4000, sweep=True)
    yield mst("{n} x 3 with no-data values", with_no_data, 200_000, sweep=True)
    yield linkage("ward", "{n} x 3 with no-data values", with_no_data, 30_000, sweep=True)
    yield linkage("ward", "{n} x 2 mixture", rows_of(2), 10, sweep=True)
    for metric in "cosine", "correlation", "seuclidean", "mahalanobis":
        for n in 30, 100:
            yield linkage("single", "{n} x 8 mixture", rows_of(8), n, metric, sweep=True)
    for metric in "cityblock", "chebyshev", "cosine", "canberra", "hamming":
        for d in 3, 32:
            yield linkage("single", f"{{n}} x {d} mixture", rows_of(d), 5000, metric, sweep=True)


test_trees = suite([*beside_peers(), *beyond_peers(), *sweep()])
