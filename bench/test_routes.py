"""What each route gains: the same call with the route switched off. One that gains too little should go."""

from dataclasses import replace

import numpy as np

import fastclust as fc
from fastclust._core.threads import ThreadPool
from fastclust._kmeans.assign.choice import NearestCenters
from fastclust._kmeans.lloyd.data import open_local

from .cases import Case, Peer, suite
from .data import documents, mixture, separated
from .kmeans_peers import cost_of, our_lloyd, with_start

LEAST_GAIN = 1.3


def route(job, route, shape, data, call, score, *, same_answer=True, rtol=1e-9):
    """`call(*data())` takes `route` for `job`, as `routes.choose` names them."""

    def without(routes, *arguments):
        with routes.switched_off(job, route):
            return call(*arguments)

    return Case(
        f"{job} by {route}: {shape}",
        table="routes",
        data=data,
        ours=call,
        peers=[Peer("the next route", "fastclust._core.routes", without, approximate=not same_answer)],
        score=score,
        rtol=rtol,
        target=LEAST_GAIN,
        sweep=True,
    )


# k-means: assignment


def by_lloyd(job, name, shape, data, k):
    return route(job, name, f"{shape}, k={k}", lambda: with_start(data(), k), our_lloyd, cost_of)


def by_one_pass(job, name, shape, data, k):
    def predict(X, start):
        return fc.kmeans(start, k, init=start, max_iter=0).predict(X)

    return route(job, name, f"one pass, {shape}, k={k}", lambda: with_start(data(), k), predict, label_sum)


def label_sum(labels, *data):
    return labels.sum()


def hinted_rows():
    X, start = with_start(mixture(100_000, 768, 4000, np.float32), 8192)
    return X, start.astype(float), fc.assign(X, start)[0]


def hinted_pass(X, start, hints):
    with ThreadPool() as pool:
        assigner = NearestCenters(open_local(X, "sqeuclidean", None, pool).points, pool, True, hints)
        assigner.assign(start)
    return assigner.labels


test_assignment = suite(
    [
        by_lloyd("assignment", "kdtree", "1M x 2", lambda: mixture(1_000_000, 2), 100),
        by_lloyd("assignment", "blocks", "500k x 32", lambda: mixture(500_000, 32), 100),
        by_one_pass("assignment", "brute_force", "sparse 2M x 300", lambda: documents(2_000_000, 300, 12), 4),
        by_one_pass("assignment", "brute_force", "10M x 2", lambda: mixture(10_000_000, 2), 3),
        by_lloyd("bounds", "yinyang", "100k x 128", lambda: mixture(100_000, 128, 500), 1000),
        by_one_pass("filter", "int8", "50k x 384", lambda: mixture(50_000, 384, 1000), 2000),
        by_lloyd("filter", "int16", "70k x 784", lambda: mixture(70_000, 784, 5), 10),
        by_one_pass("filter", "float32", "500k x 20", lambda: mixture(500_000, 20), 2000),
        route("coordinates", "principal", "100k x 768, k=8192", hinted_rows, hinted_pass, label_sum),
    ]
)


# k-means: seeding, updates and search


def seeding(name, shape, data):
    return route("seeding", name, f"{shape}, k=150", data, lambda X: fc.seed_centers(X, 150), cost_of)


test_seeding = suite(
    [
        seeding("kd_tree", "1M x 2", lambda: mixture(1_000_000, 2)),
        seeding("blocks", "1M x 12", lambda: mixture(1_000_000, 12)),
    ]
)
test_block_order = suite(
    [
        route(
            "block order",
            "by_cluster",
            "500k x 32, k=100",
            lambda: with_start(mixture(500_000, 32), 100),
            our_lloyd,
            cost_of,
        )
    ]
)


def search(name, shape, data, k, **options):
    def call(X):
        return fc.kmeans(X, k, **options).cost

    return route("search", name, f"{shape}, k={k}", data, call, lambda cost, X: cost, same_answer=False)


test_search = suite(
    [
        search("growing", "100k x 128", lambda: mixture(100_000, 128, 500, np.float32), 1000),
        search("merging", "sparse 8k x 10k", lambda: documents(8000, 10_000), 200, metric="cosine"),
        route(
            "several k",
            "together",
            "100k x 16, k=1 to 30",
            lambda: mixture(100_000, 16, dtype=np.float32),
            lambda X: fc.elbow(X, range(1, 31)).costs.sum(),
            lambda cost, X: cost,
            same_answer=False,
        ),
    ]
)


def default_cost(X):
    return fc.kmeans(X, 32).cost


test_one_column = suite(
    [
        route(
            "one column",
            "narrowed",
            "3M, k=32",
            lambda: mixture(3_000_000, 1),
            default_cost,
            lambda cost, X: cost,
        )
    ]
)


def sparse_lloyd(job, name, n, d, k):
    shape = f"{n // 1000}k x {d // 1000}k, k={k}"
    return route(job, name, shape, lambda: with_start(documents(n, d), k), our_lloyd, cost_of)


test_sparse_updates = suite(
    [
        sparse_lloyd("sparse sums", "kept", 200_000, 2000, 8),
        sparse_lloyd("sparse columns", "used", 3000, 1_000_000, 8),
    ]
)

# Neighbours and spanning trees


def spanning(job, name, n, d, kind=mixture, metric="euclidean"):
    shape = f"mst {n:,} x {d} {kind.__name__}"
    return route(
        job, name, shape, lambda: kind(n, d), lambda X: fc.mst(X, metric), lambda tree, X: tree[1].sum()
    )


def dense_spanning(n, d, min_samples):
    def call(X):
        return fc.mst(X, min_samples=min_samples)

    shape = f"mst {n:,} x {d}, min_samples={min_samples:,}"
    return route(
        "many_neighbors", "selection", shape, lambda: mixture(n, d), call, lambda tree, X: tree[1].sum()
    )


def of_sentences(job, name, n, k):
    def call(X):
        return fc.neighbors(X, k, metric="cosine")[1]

    shape = f"{k} neighbours of {n:,} sentences"
    case = route(job, name, shape, lambda arrays: arrays["X"][:n], call, lambda distances, X: distances.sum())
    return replace(case, dataset="sentences", warm=n)  # fewer rows would not come to the route


test_neighbors = suite(
    [
        spanning("neighbors", "kdtree", 100_000, 6),
        dense_spanning(20_000, 2, 500),
        dense_spanning(4000, 32, 500),
        spanning("manhattan_filter", "int16", 15_000, 64, metric="manhattan"),
        spanning("tile_order", "groups", 30_000, 64),
        spanning("pair_filter", "int16", 50_000, 90),
        spanning("pair_filter", "differences", 20_000, 64, separated),
        of_sentences("pair_filter", "int8", 30_000, 15),
        of_sentences("pair_scan", "axes", 200_000, 1),
    ]
)

# Linkages


def linkage(job, name, method, n, d):
    def call(X):
        return fc.linkage(X, method)

    return route(job, name, f"{method} {n:,} x {d}", lambda: mixture(n, d), call, lambda Z, X: Z[:, 2].sum())


test_linkage = suite(
    [
        linkage("linkage", "matrix", "ward", 400, 100),
        linkage("linkage", "kdtree", "ward", 50_000, 3),
        linkage("linkage", "lists", "ward", 15_000, 64),
        linkage("linkage", "kdtree", "complete", 20_000, 3),
        linkage("scan", "int8", "median", 15_000, 384),
        linkage("linkage pass", "lists", "average", 15_000, 32),
    ]
)


# Distances and silhouettes


def silhouette(name, metric):
    def data():
        X = mixture(15_000, 32)
        return X, fc.assign(X, X[:50])[0]

    def call(X, labels):
        return fc.silhouette(X, labels, metric=metric)

    return route("silhouette", name, f"{metric} 15k x 32, k=50", data, call, lambda found, *_: found.mean())


test_distances = suite(
    [
        silhouette("means", "cosine"),
        silhouette("bounds", "euclidean"),
        route("rows", "sparse", "pdist 2,000 x 3,000", lambda: documents(2000, 3000), fc.pdist, label_sum),
    ]
)
