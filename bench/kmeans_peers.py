"""The peers' k-means. Each call returns its centres, after labelling all rows as ours does."""

import numpy as np

import fastclust as fc

from .cases import Peer

ITERATIONS = 20


def cost_of(centers, X, *rest):
    """The float64 sum of squares by NumPy alone, so that no contender is its own judge."""
    X = X if hasattr(X, "toarray") else np.asarray(X)
    centers = np.asarray(centers, np.float64).reshape(-1, X.shape[1])
    step = 2**21 // (len(centers) if hasattr(X, "toarray") else max(centers.shape)) + 1
    blocks = (X[first : first + step].astype(np.float64) for first in range(0, X.shape[0], step))
    return sum(
        _sparse_cost(rows, centers) if hasattr(X, "toarray") else _cost(rows, centers) for rows in blocks
    )


def _cost(rows, centers):
    """Products find the nearest centre. Differences give its distance, since products lose digits."""
    origin = np.median(rows[:: len(rows) // 15 + 1], axis=0)
    rows, centers = rows - origin, centers - origin
    nearest = (np.square(centers).sum(axis=1) / 2 - rows @ centers.T).argmin(axis=1)
    return np.square(rows - centers[nearest]).sum()


def _sparse_cost(rows, centers):
    return rows.power(2).sum() + (np.square(centers).sum(axis=1) - 2 * (rows @ centers.T)).min(axis=1).sum()


def with_start(X, k):
    """X, and k of its rows. They are all different, since the peers part ways over an empty cluster."""
    drawn = X[np.random.default_rng(1).permutation(X.shape[0])[: 40 * k]]
    if hasattr(X, "toarray"):
        return X, drawn[:k].toarray()
    return X, drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


def our_lloyd(X, start, iterations=ITERATIONS, **options):
    return fc.kmeans(X, len(start), init=start, max_iter=iterations, tol=0, **options).centers


def sklearn_lloyd(algorithm="lloyd", iterations=ITERATIONS, **options):
    def call(cluster, X, start):
        model = cluster.KMeans(
            len(start), init=start, n_init=1, max_iter=iterations, tol=0, algorithm=algorithm
        )
        return model.fit(X).cluster_centers_

    name = "scikit-learn" if algorithm == "lloyd" else "scikit-learn Elkan"
    return Peer(name, "sklearn.cluster", call, **options)


def faiss_lloyd(iterations=ITERATIONS, **options):
    def call(faiss, X, start):
        X, (k, d) = np.ascontiguousarray(X, np.float32), start.shape
        model = faiss.Kmeans(
            d, k, niter=iterations, max_points_per_centroid=len(X), min_points_per_centroid=1
        )
        model.train(X, init_centroids=start.astype(np.float32))
        model.assign(X)
        return model.centroids

    return Peer("faiss", "faiss", call, **options)


def _mlpack(mlpack, X, start):
    options = {"algorithm": "pelleg-moore", "max_iterations": ITERATIONS, "labels_only": True}
    options["copy_all_inputs"] = True  # or the centres that it returns lie in freed memory
    return mlpack.kmeans(input_=X, clusters=len(start), initial_centroids=start.copy(), **options)["centroid"]


def super_kmeans(module, X, k, **options):
    model = module.SuperKMeans(k, X.shape[1], **options)
    centers = model.train(X)
    model.assign_training_points(X, centers)
    return centers


def _super_flat(module, X, start):
    whole = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X), "early_termination": False}
    return super_kmeans(module, X, len(start), hierarchical=False, iters=ITERATIONS, **whole)


MLPACK = Peer("mlpack pelleg-moore", "mlpack", _mlpack)
SUPER_FLAT = Peer("SuperKMeans flat, own start", "superkmeans", _super_flat, approximate=True)


def sklearn_default(**options):
    def call(cluster, X, k, seed=0):
        return cluster.KMeans(k, random_state=seed).fit(X).cluster_centers_

    return Peer("scikit-learn", "sklearn.cluster", call, **options)
