"""Exact assignment to many centres in many columns: heavy tails, and real embeddings in each dtype."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite, without_vnni
from .data import heavy_tailed
from .kmeans_peers import cost_of, our_lloyd, super_kmeans, with_start

ITERATIONS = 15


def heavy_mixture(n, d, clusters, dtype):
    """As `data.mixture`, with noise from Student's t of three degrees of freedom."""
    rng = np.random.default_rng(0)
    X = 0.7 * rng.standard_t(3, (n, d)).astype(dtype)
    X += rng.standard_normal((clusters, d)).astype(dtype)[rng.integers(clusters, size=n)]
    rotation = np.linalg.qr(rng.standard_normal((d, d)))[0]
    return X @ (rotation / np.sqrt(1 + np.arange(d))[:, None]).astype(dtype)


def heavy_lloyd(name, kind):
    def theirs(module, X, start):
        whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "early_termination": False}
        return super_kmeans(module, X, len(start), hierarchical=False, iters=ITERATIONS, **whole)

    return Case(
        f"Lloyd {name} {{n}} x 512, k=800, {ITERATIONS} iterations",
        table="embeddings",
        data=lambda n: with_start(kind(n, 512, 400, np.float32), 800),
        ours=lambda X, start: our_lloyd(X, start, ITERATIONS),
        peers=[Peer("SuperKMeans flat, own start", "superkmeans", theirs, approximate=True)],
        score=cost_of,
        rows=60_000,
        quick=0,
        target=without_vnni(3),
    )


def exact_pass(dtype, factor):
    def data(arrays):
        return with_start((arrays["X"][:50_000] * factor).astype(dtype), 4096)

    def theirs(faiss, X, start):
        return faiss.knn(X.astype(np.float32, copy=False), start.astype(np.float32), 1)[1][:, 0]

    return Case(
        f"assign 50k sentences, k=4,096, {np.dtype(dtype).name}",
        table="embeddings",
        dataset="sentences",
        data=data,
        ours=lambda X, start: fc.assign(X, start)[0],
        peers=[Peer("faiss flat", "faiss", theirs)],
        score=lambda labels, X, start: np.square(X - start[labels].astype(float)).sum(),
        rtol=1e-6,
    )


test_heavy_tails = suite(
    [heavy_lloyd("heavy mixture", heavy_mixture), heavy_lloyd("heavy-tailed", heavy_tailed)]
)
test_exact_pass = suite([exact_pass(np.float32, 1), exact_pass(np.float16, 1), exact_pass(np.int8, 300)])
