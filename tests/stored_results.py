"""Public results on fixed data, in sizes that reach each route, summed up in a few numbers each.

`python -m tests.stored_results` writes those of the installed fastclust to fixtures/results.json.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import fastclust as fc

FILE = Path(__file__).parent / "fixtures/results.json"


def mixture(n, d, dtype=np.float64):
    random = np.random.RandomState(n + d)  # unlike a Generator's, its stream is frozen
    return (2 * random.normal(size=(20, d))[random.randint(20, size=n)] + random.normal(size=(n, d))).astype(
        dtype
    )


def documents(n, d, words):
    random = np.random.RandomState(n + d)
    places = np.repeat(np.arange(n), words), (d * random.rand(n * words) ** 3).astype(int)
    return sparse.csr_array((random.rand(n * words) + 0.1, places), shape=(n, d))


def summary(*arrays):
    """Of each array its sum, and a sum that also depends on the order."""
    flat = [np.ravel(array).astype(np.float64) for array in arrays]
    return [float(total) for a in flat for total in (np.abs(a).sum(), np.abs(a) @ (np.arange(len(a)) % 97))]


def lloyd(X, k, metric="sqeuclidean", weighted=False):
    weights = 1 + np.arange(X.shape[0]) % 3 if weighted else None
    fit = fc.kmeans(X, k, init=X[:k], metric=metric, weights=weights, max_iter=12, tol=0)
    return summary(fit.centers, fit.labels, fit.history, fit.predict(X[::2]), fit.transform(X[:300]))


def seeds(X, k):
    return summary(fc.seed_centers(X, k))


def tree(X, method, metric=None, **options):
    tree = fc.agglomerate(X, method, metric, **options)
    return summary(tree.heights, tree.cut(40))


def silhouette(X, k, metric):
    return summary(fc.silhouette(X, fc.assign(X, X[:k])[0], metric=metric))


def cases():
    """Each name with its data, and the call that sums up a result."""
    for n, d, k in (300, 3, 4), (30_000, 2, 60), (20_000, 16, 30), (6000, 300, 20), (8000, 64, 700):
        for dtype in "float32", "float64":
            yield f"lloyd {n} x {d}, k={k}, {dtype}", partial(mixture, n, d, dtype), partial(lloyd, k=k)
        yield f"seeds {n} x {d}, k={k}", partial(mixture, n, d), partial(seeds, k=k)
    for metric in "sqeuclidean", "cosine", "manhattan", "euclidean":
        for d in 3, 40:
            call = partial(lloyd, k=15, metric=metric, weighted=True)
            yield f"weighted lloyd {metric}, d={d}", partial(mixture, 5000, d), call
    for k in 3, 50:
        yield f"sparse lloyd, k={k}", partial(documents, 4000, 2000, 15), partial(lloyd, k=k)
        yield f"sparse seeds, k={k}", partial(documents, 4000, 2000, 15), partial(seeds, k=k)
    for method in "single", "complete", "average", "weighted", "ward", "centroid", "median":
        for n, d in (100, 3), (1500, 8), (6000, 2), (3000, 50):
            yield f"{method} {n} x {d}", partial(mixture, n, d), partial(tree, method=method)
    for method in "single", "average", "complete":
        for metric in "cosine", "cityblock", "canberra":
            yield (
                f"{method} {metric}",
                partial(mixture, 3000, 20),
                partial(tree, method=method, metric=metric),
            )
        call = partial(tree, method=method, metric="precomputed")
        yield f"{method} given", lambda: fc.pdist(mixture(3000, 5)), call
        yield f"{method} sparse", partial(documents, 2500, 3000, 15), partial(tree, method=method)
    yield "average in 3 MB", partial(mixture, 3000, 6), partial(tree, method="average", max_memory=3e6)
    for n, d in (20_000, 3), (9000, 40):
        yield f"mst {n} x {d}", partial(mixture, n, d), lambda X: summary(*fc.mst(X))
    for metric in "euclidean", "cosine", "cityblock":
        yield f"silhouette {metric}", partial(mixture, 4000, 8), partial(silhouette, k=10, metric=metric)
    for metric in "correlation", "seuclidean", "mahalanobis", "spearman", "chebyshev", "braycurtis":
        yield f"pdist {metric}", partial(mixture, 400, 12), lambda X, m=metric: summary(fc.pdist(X, m))


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(call(data()))}" for name, data, call in cases()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
