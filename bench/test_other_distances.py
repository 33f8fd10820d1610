"""Distances and trees that no one peer offers, beside the pairs of tools that users put together for them."""

from importlib import import_module

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import documents, heavy_tailed, mixture

PAIRWISE = "sklearn.metrics.pairwise"


def with_gaps(n):
    X = mixture(n, 32)
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    return X


def places(n):
    return np.tanh(mixture(n, 2))


def largest_gap(x, y):
    return abs(x - y).max()


def condensed(square):
    return import_module("scipy.spatial.distance").squareform(np.asarray(square), checks=False)


def by_sklearn(metric):
    return Peer("scikit-learn", PAIRWISE, lambda m, X: condensed(m.pairwise_distances(X, metric=metric)))


def by_pandas(method):
    return Peer("pandas", "pandas", lambda m, X: 1 - condensed(m.DataFrame(X.T).corr(method)))


BY_RANKS = Peer("SciPy", "scipy.stats", lambda m, X: 1 - condensed(np.corrcoef(m.rankdata(X, axis=1))))
BY_FUNCTION = Peer("SciPy", "scipy.spatial.distance", lambda m, X: m.pdist(X, largest_gap))
# The rows, our arguments, the peer, and the numbers of rows.
KINDS = {
    "missing x 32": (with_gaps, {"missing": "pairwise"}, by_sklearn("nan_euclidean"), (50, 500, 5000)),
    "correlation, missing x 32": (
        with_gaps,
        {"metric": "correlation", "missing": "pairwise"},
        by_pandas("pearson"),
        (50, 500, 3000),
    ),
    "haversine": (places, {"metric": "haversine"}, by_sklearn("haversine"), (50, 500, 5000)),
    "spearman x 32": (lambda n: mixture(n, 32), {"metric": "spearman"}, BY_RANKS, (50, 500, 5000)),
    "a function x 8": (lambda n: mixture(n, 8), {"metric": largest_gap}, BY_FUNCTION, (50, 500)),
    **{
        f"{metric}, sparse x 30k": (
            lambda n: documents(n, 30_000),
            {"metric": metric},
            by_sklearn(metric),
            (50, 500, 4000),
        )
        for metric in ("euclidean", "manhattan", "cosine")
    },
}
SHARED = {"table": "other distances", "sweep": True, "rtol": 1e-6}


def pdist(name, data, options, peer, rows):
    return Case(
        f"pdist {name}, {{n}} rows",
        data=data,
        rows=rows,
        warm=min(rows, 200),
        ours=lambda X: fc.pdist(X, **options),
        peers=[peer],
        score=lambda y, X: y.sum(),
        **SHARED,
    )


def linkage(method, name, data, options, peer, rows):
    def theirs(module, X):
        return import_module("fastcluster").linkage(peer.call(module, X), method, preserve_input=False)

    return Case(
        f"{method} {name}, {{n}} rows",
        data=data,
        rows=rows,
        warm=min(rows, 200),
        ours=lambda X: fc.linkage(X, method, **options),
        peers=[Peer(f"{peer.name}, fastcluster", peer.module, theirs)],
        score=lambda matrix, X: matrix[:, 2].sum(),
        **SHARED | {"rtol": 1e-2},  # ties may part the trees
    )


def beside_plain_call(name, data, method, slowdown, **options):
    return Case(
        f"{method} {name}",
        data=data,
        rows=10_000,
        ours=lambda X: fc.linkage(X, method, **{key: make(X) for key, make in options.items()}),
        peers=[Peer("without it", "fastclust", lambda m, X: m.linkage(X, method))],
        score=lambda matrix, X: matrix[:, 2].sum(),
        target=1 / slowdown,
        **SHARED,
    )


def cases():
    for name, (data, options, peer, sizes) in KINDS.items():
        for rows in sizes:
            yield pdist(name, data, options, peer, rows)
            for method in "single", "average":
                yield linkage(method, name, data, options, peer, rows)
    for method in "ward", "average":
        rows = "{n} x 8 with weights", lambda n: mixture(n, 8)
        yield beside_plain_call(*rows, method, 2, weights=lambda X: np.exp(X[:, 0]))
    stalling = "{n} x 50 heavy tailed, a tenth of the matrix held", lambda n: heavy_tailed(n, 50)
    yield beside_plain_call(
        *stalling, "average", 10, max_memory=lambda X: 1e5 + 0.8 * len(X) ** 2 + 500 * len(X)
    )


test_other_distances = suite(cases())
