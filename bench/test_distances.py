"""`pdist` beside SciPy's, and `silhouette` beside scikit-learn's."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import KINDS, documents, mixture

DISTANCE = "scipy.spatial.distance"
# How to make rows for a metric out of a mixture.
SUITED = {
    "hamming": np.round,
    "jensenshannon": np.abs,
    **dict.fromkeys(("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule"), np.signbit),
}
PLAIN = (
    *("braycurtis", "canberra", "chebyshev", "cityblock", "correlation"),
    *("cosine", "euclidean", "mahalanobis", "seuclidean"),
)


def pdist(metric, rows, d, params=None, **options):
    params = params or {}
    return Case(
        f"pdist {metric}{''.join(f' {key}={value}' for key, value in params.items())}, {{n}} x {d}",
        table="distances",
        data=lambda n: SUITED.get(metric, np.asarray)(mixture(n, d)),
        rows=rows,
        warm=min(rows, 500),
        ours=lambda X: fc.pdist(X, metric, **params),
        peers=[Peer("SciPy", DISTANCE, lambda m, X: m.pdist(X, metric, **params))],
        score=lambda y, X: np.nansum(y),
        **options,
    )


def labelled(X, k):
    """The rows with the number of the nearest of k centres, after five steps of k-means on a sample."""

    def nearest(rows):
        return ((centers**2).sum(axis=1) / 2 - rows @ centers.T).argmin(axis=1)

    sample, centers = X[:3000], X[:k]
    for _ in range(5):
        labels = nearest(sample)
        centers = np.array([sample[labels == label].mean(axis=0) for label in np.unique(labels)])
    return X, nearest(X)


def silhouette(name, data, rows, metric="euclidean", **options):
    def theirs(m, X, labels):
        return m.silhouette_samples(X, labels, metric=metric)

    return Case(
        f"silhouette {metric}, {name}",
        table="silhouette",
        data=data,
        rows=rows,
        warm=min(rows, 1000),
        ours=lambda X, labels: fc.silhouette(X, labels, metric=metric),
        peers=[Peer("scikit-learn", "sklearn.metrics", theirs)],
        score=lambda values, X, labels: 1 + values.mean(),
        rtol=1e-6,  # scikit-learn takes distances from dot products
        **options,
    )


def clustered(d, k, kind=mixture):
    return lambda n: labelled(kind(n, d), k)


def cases():
    yield pdist("euclidean", 200, 8)
    yield pdist("euclidean", 15_000, 32, quick=4000)
    yield pdist("cosine", 3000, 384, quick=1500)
    yield pdist("cityblock", 3000, 32)
    yield pdist("jaccard", 3000, 32)
    for metric in (*PLAIN, *SUITED):
        for d in (4, 100):
            yield pdist(metric, 1000, d, sweep=True)
    for metric in "euclidean", "correlation", "seuclidean", "hamming":
        for rows in 5, 20:
            yield pdist(metric, rows, 2000, sweep=True)
    for p in (3, 2.5):
        yield pdist("minkowski", 1000, 32, {"p": p}, sweep=True)

    for k, quick in ((50, 10_000), (10, 0)):
        yield silhouette(f"{{n}} x 32, k={k}", clustered(32, k), 30_000, quick=quick, target=15)
    yield silhouette("{n} x 32, k=50", clustered(32, 50), 30_000, "cosine", quick=5000)
    yield silhouette("{n} x 16, k=10", clustered(16, 10), 3000)
    yield silhouette(
        "sparse {n} x 30k, k=20", lambda n: (documents(n, 30_000), np.arange(n) % 20), 3000, "cosine"
    )
    for d in (2, 1000):
        for k in (2, 30, 500):
            yield silhouette(f"{{n}} x {d}, k={k}", clustered(d, k), 4000, sweep=True)
    for name, kind in KINDS.items():
        yield silhouette(f"{name} {{n}} x 8", clustered(8, 20, kind), 4000, "cityblock", sweep=True)


test_distances = suite(cases())
