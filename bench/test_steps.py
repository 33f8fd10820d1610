"""The single steps of k-means and its options, on tiny, usual and large input."""

from functools import partial
from importlib import import_module

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import documents, mixture, separated
from .kmeans_peers import cost_of, our_lloyd, with_start

SIZES = 100, 10_000, 100_000
ITERATIONS = 10
VQ = "scipy.cluster.vq"


def case(name, rows, d, k, ours, peers, data=mixture, **options):
    return Case(
        f"{name} {{n}} x {d}, k={k}",
        table="steps",
        data=lambda n: with_start(data(n, d), k),
        rows=rows,
        warm=min(rows, 3000),
        ours=ours,
        peers=peers,
        sweep=True,
        **{"score": cost_of} | options,
    )


def searches(finish):
    """The peers' distances to the nearest centre, and what `finish` makes of them."""
    return [
        Peer("SciPy vq", VQ, lambda m, X, C: finish(m.vq(X, C)[1])),
        Peer("SciPy KDTree", "scipy.spatial", lambda m, X, C: finish(m.KDTree(C).query(X, workers=2)[0])),
        Peer(
            "scikit-learn",
            "sklearn.metrics",
            lambda m, X, C: finish(m.pairwise_distances_argmin_min(X, C)[1]),
        ),
    ]


def total(values, *data):
    return np.sum(values)


def assign(*shape):
    return case("assign", *shape, lambda X, C: fc.assign(X, C)[1], searches(np.square), score=total)


def cost(*shape):
    return case("cost", *shape, fc.cost, searches(lambda distances: distances @ distances), score=total)


def update(rows, d, k):
    labels = np.arange(rows) % k

    def theirs(neighbors, X, C):
        return neighbors.NearestCentroid().fit(X, labels[: len(X)]).centroids_

    def by_product(sparse, X, C):
        some = labels[: len(X)]
        members = sparse.csc_array((np.ones(len(X)), some, np.arange(len(X) + 1)))
        return members @ X / np.bincount(some)[:, None]

    peers = [
        Peer("scikit-learn NearestCentroid", "sklearn.neighbors", theirs),
        Peer("a sparse product, with no checks", "scipy.sparse", by_product, sets_target=False),
    ]
    return case("update_centers", rows, d, k, lambda X, C: fc.update_centers(X, labels[: len(X)], k), peers)


def seed(*shape, name="", **options):
    def theirs(cluster, X, C, seed):
        return cluster.kmeans_plusplus(X, len(C), random_state=seed)[0]

    def ours(X, C, seed):
        return fc.seed_centers(X, len(C), seed=seed)

    peers = [Peer("scikit-learn", "sklearn.cluster", theirs)]
    return case(f"seed_centers{name}", *shape, ours, peers, seeds=5, rtol=0.2, **options)


def lloyd(*shape):
    peer = Peer("SciPy kmeans2", VQ, lambda m, X, C: m.kmeans2(X, C, ITERATIONS, minit="matrix")[0])
    return case("Lloyd", *shape, lambda X, C: our_lloyd(X, C, ITERATIONS), [peer])


def weighted(*shape):
    def theirs(cluster, X, C):
        model = cluster.KMeans(len(C), init=C, max_iter=ITERATIONS, tol=0)
        return model.fit(X, sample_weight=np.abs(X[:, 0])).cluster_centers_

    def ours(X, C):
        return our_lloyd(X, C, ITERATIONS, weights=np.abs(X[:, 0]))

    return case("weighted Lloyd", *shape, ours, [Peer("scikit-learn", "sklearn.cluster", theirs)])


def restarts(*shape):
    def theirs(cluster, X, C):
        return cluster.KMeans(len(C), n_init=10, random_state=0).fit(X).cluster_centers_

    def ours(X, C):
        return fc.kmeans(X, len(C), algorithm="lloyd", restarts=10).centers

    peers = [Peer("scikit-learn", "sklearn.cluster", theirs)]
    return case("ten restarts", *shape, ours, peers, agree="lower", rtol=0.03)


def elbow(rows, d, k):
    def theirs(cluster, X, C):
        # Tiny data gets a search for the optimum, which ten starts come near.
        starts, sample = 10 if rows < 1000 else 1, 2500 if len(X) > 5000 else None
        fits = [cluster.KMeans(size, n_init=starts, random_state=0).fit(X) for size in range(1, k + 1)]
        for fit in fits[1:]:
            import_module("sklearn.metrics").silhouette_score(X, fit.labels_, sample_size=sample)
        return [fit.inertia_ for fit in fits]

    def ours(X, C):
        return fc.elbow(X, range(1, k + 1)).costs

    peers = [Peer("scikit-learn, with silhouettes", "sklearn.cluster", theirs)]
    return case("elbow", rows, d, k, ours, peers, score=total, agree="lower", rtol=1e-3)


def fitted(method, name, rows, d, k, data=mixture):
    """A method of the estimator, once it is fitted."""

    def prepare(module, X, C):
        return getattr(module.KMeans(k, init=C, max_iter=1).fit(C), method), X

    def score(result, X, C):  # labels may differ where centres tie
        if method == "predict":
            result = fc.kmeans(C, k, init=C, max_iter=0).transform(X)[np.arange(len(result)), result]
        return total(result)

    peer = Peer("scikit-learn", "sklearn.cluster", lambda _, call, X: call(X), prepare=prepare)
    options = {"prepare": lambda *data: prepare(import_module("fastclust.sklearn"), *data), "rtol": 1e-6}
    return case(f"{method}{name}", rows, d, k, lambda call, X: call(X), [peer], data, score=score, **options)


def sparse_metric(metric, rows):
    """No peer has these metrics, so scikit-learn under its own is only a yardstick."""

    def theirs(cluster, X, C):
        return cluster.KMeans(len(C), init=C, max_iter=ITERATIONS, tol=0).fit(X).cluster_centers_

    def ours(X, C):
        return our_lloyd(X, C, ITERATIONS, metric=metric)

    peers = [Peer("scikit-learn, squared", "sklearn.cluster", theirs, approximate=True)]
    return case(f"Lloyd {metric} sparse", rows, 5000, 20, ours, peers, documents, target=0)


def cases():
    for step in assign, cost, update, seed, lloyd, weighted, restarts, elbow:
        for rows in SIZES:
            yield step(rows, 8, 10)
    yield assign(200_000, 2, 1000)
    for k in 7, 8, 200:
        yield fitted("transform", "", 10_000, 100, k)
    for rows, d, k in (100_000, 2, 5), (10_000, 300, 2), (10_000, 400, 100):
        yield fitted("predict", "", rows, d, k)
    for d, k in (6, 100), (100, 20):
        yield fitted("predict", " separated", 10_000, d, k, partial(separated, clusters=k // 2))
    for k in 5, 100:
        yield seed(100_000, 20_000, k, name=" 3 values a row", data=partial(documents, values_per_row=3))
    for name, d, values in (" sparse", 20_000, 56), (" short sparse", 300, 10):
        data = partial(documents, values_per_row=values)
        for k in 3, 20:
            yield seed(30_000, d, k, name=name, data=data)
            for rows in 1000, 30_000:
                yield fitted("predict", name, rows, d, k, data)
                yield fitted("transform", name, rows, d, k, data)
    for metric in "cosine", "euclidean", "manhattan":
        for rows in 3000, 30_000:
            yield sparse_metric(metric, rows)


test_steps = suite(cases())
