"""Twenty Lloyd iterations from the same centres, seeding, predict, and the other metrics."""

import numpy as np
from scipy.spatial.distance import cdist

import fastclust as fc

from .cases import Case, Peer, suite
from .data import documents, mixture, photo_pixels
from .kmeans_peers import MLPACK, SUPER_FLAT, cost_of, faiss_lloyd, our_lloyd, sklearn_lloyd, with_start

F32, F64 = np.float32, np.float64
# A peer that works in float32 takes another turn here and there, and ends a little elsewhere.
LLOYD = {"table": "lloyd", "ours": our_lloyd, "score": cost_of, "rtol": 1e-3}


def started(d, k, dtype):
    return lambda n: with_start(mixture(n, d, max(4, k // 2), dtype), k)


def lloyd(n, d, k, dtype, target, quick, *peers, slow=False, headline=False):
    size = n * d * np.dtype(dtype).itemsize
    return Case(
        f"Lloyd {{n}} x {d}, k={k}, {np.dtype(dtype).name}",
        data=started(d, k, dtype),
        peers=[sklearn_lloyd(full_only=slow), *peers],
        rows=n,
        quick=quick,
        target=target,
        most_memory=0.6 * size + 64 * n + 4 * 8 * k * d if size > 1e6 else None,
        headline=headline,
        **LLOYD,
    )


test_lloyd = suite(
    [
        lloyd(1000, 8, 8, F64, 5, None),
        lloyd(1_000_000, 2, 100, F64, 15, 300_000, MLPACK, headline=True),
        lloyd(1_000_000, 3, 64, F32, 10, 300_000),
        lloyd(1_000_000, 16, 8, F64, 5, 300_000),
        lloyd(500_000, 32, 100, F32, 5, 150_000, faiss_lloyd(full_only=True), headline=True),
        lloyd(70_000, 784, 10, F32, 5, 20_000, sklearn_lloyd("elkan")),
        lloyd(
            200_000,
            128,
            1000,
            F32,
            3,
            30_000,
            SUPER_FLAT,
            faiss_lloyd(full_only=True),
            slow=True,
            headline=True,
        ),
        lloyd(50_000, 768, 1000, F32, 3, 0, SUPER_FLAT, faiss_lloyd()),
        Case(
            "Lloyd sparse {n} x 30k, k=100",
            data=lambda n: with_start(documents(n, 30_000), 100),
            peers=[sklearn_lloyd()],
            rows=100_000,
            quick=0,
            target=8,
            **LLOYD,
        ),
        Case(
            "Lloyd on a photo's pixels, k=64",
            data=lambda: with_start(photo_pixels(), 64),
            peers=[sklearn_lloyd()],
            target=5,
            **LLOYD,
        ),
    ]
)


def seeding(n, d, dtype, target, quick):
    def sklearn(cluster, X):
        return cluster.kmeans_plusplus(X, 100, random_state=0)[0]

    def rust(module, X):
        return module.KMeans(100, max_iter=1, n_init=1).fit(X).cluster_centers_

    def fast(module, X):
        return module.KMeans(100, n_iter=1, random_state=0).fit(X).cluster_centers_

    return Case(
        f"k-means++ {{n}} x {d}, k=100",
        table="lloyd",
        data=lambda n: mixture(n, d, 50, dtype),
        ours=lambda X: fc.seed_centers(X, 100),
        peers=[
            Peer("scikit-learn", "sklearn.cluster", sklearn),
            # These offer no seeding alone. Their one iteration lowers the cost, so it is not compared.
            Peer("rustcluster, with one iteration", "rustcluster", rust, approximate=True),
            Peer("fastkmeanspp, with one iteration", "fastkmeanspp", fast, approximate=True),
        ],
        score=cost_of,
        rtol=0.1,
        rows=n,
        quick=quick,
        target=target,
    )


def predict(name, rows, target):
    def sklearn_model(cluster, X, start):
        return cluster.KMeans(100, init=start, n_init=1, max_iter=1).fit(start), X[:rows]

    return Case(
        name,
        table="lloyd",
        data=lambda: started(32, 100, F32)(max(rows, 5000)),
        prepare=lambda X, start: (fc.kmeans(start, 100, init=start), X[:rows]),
        ours=lambda fit, X: fit.predict(X),
        peers=[
            Peer(
                "scikit-learn", "sklearn.cluster", lambda _, model, X: model.predict(X), prepare=sklearn_model
            )
        ],
        score=lambda labels, X, start: ((X[:rows] - start[labels].astype(float)) ** 2).sum(),
        rtol=1e-6,
        target=target,
    )


test_steps = suite(
    [
        seeding(1_000_000, 2, F64, 10, 100_000),
        seeding(500_000, 32, F32, 5, 50_000),
        predict("predict 500k x 32, k=100", 500_000, 2),
        predict("predict one row x 32, k=100", 1, 10),
    ]
)


def metric(name, slowdown):
    return Case(
        f"Lloyd {name} {{n}} x 32, k=100",
        table="kmeans metrics",
        data=started(32, 100, F32),
        ours=lambda X, start: our_lloyd(X, start, metric=name),
        peers=[Peer("our default metric", "fastclust", lambda _, X, start: our_lloyd(X, start))],
        score=lambda centers, X, start: (
            cdist(X[:10_000], centers, name.replace("manhattan", "cityblock")).min(1).sum()
        ),
        rows=500_000,
        quick=100_000,
        target=1 / slowdown,
    )


test_metrics = suite([metric("cosine", 1.3), metric("euclidean", 4), metric("manhattan", 4)])


def against_products(n, d, k):
    def products(numpy, X, start):
        out = numpy.empty((4000, k), F32)
        for first in range(0, len(X), 4000):
            rows = X[first : first + 4000]
            numpy.matmul(rows, start.T, out=out[: len(rows)])
        return np.zeros(1)

    return Case(
        f"predict {{n}} x {d}, k={k}, {2e-9 * n * d * k:.3g} GFLOP",
        table="limit",
        data=started(d, k, F32),
        prepare=lambda X, start: (fc.kmeans(start, k, init=start), X),
        ours=lambda fit, X: fit.predict(X),
        peers=[Peer("OpenBLAS, the products alone", "numpy", products, approximate=True)],
        score=lambda labels, X, start: labels.sum(),
        rows=n,
        quick=0,
        target=0,
    )


test_limit = suite(
    [
        against_products(500_000, 32, 100),
        against_products(200_000, 128, 1000),
        against_products(48_000, 768, 1000),
    ]
)
