"""Each public call that takes rows, as `call(X, like, **options)`, and its result as a list of arrays.

`like` is a clean array with the values of `X`. It gives the other arguments, such as centres and labels.
"""

import numpy as np

import fastclust as fc

K = 3


def centers(like):
    return like[:K] + 0.25


def labels(like):
    return np.arange(len(like)) % K


def model(like):
    return fc.kmeans(like[:20], K, init=centers(like), max_iter=1)


def fitted(fit):
    return [fit.centers, fit.labels, fit.cost, fit.sizes, fit.history, fit.restart_costs]


def kmeans(**fixed):
    return lambda X, like, **options: fitted(fc.kmeans(X, K, **fixed, **options))


def agglomerate(*arguments):
    return lambda X, like, **options: [fc.agglomerate(X, *arguments, **options).matrix]


def elbow(X, like, **options):
    result = fc.elbow(X, [1, 2, 3], **options)
    return [result.costs, result.silhouettes[1:], result.fits[-1].labels]


def kmedoids(X, like, **options):
    fit = fc.kmedoids(X, K, **options)
    return [fit.medoids, fit.labels, fit.cost]


def describe(X, like, **options):
    summary = fc.describe(X, labels(like), **{"metric": "euclidean", "missing": "raise", **options})
    return [summary.means, summary.radii]


KMEANS_CALLS = {
    "kmeans": kmeans(),
    "kmeans lloyd": kmeans(algorithm="lloyd", restarts=2),
    "kmeans minibatch": kmeans(algorithm="minibatch"),
    "kmeans euclidean": kmeans(algorithm="lloyd", restarts=1, max_iter=5, metric="euclidean"),
    "kmeans manhattan": kmeans(algorithm="lloyd", restarts=1, max_iter=5, metric="manhattan"),
    "kmeans cosine": kmeans(algorithm="lloyd", restarts=1, max_iter=5, metric="cosine"),
    "predict": lambda X, like, **options: [model(like).predict(X, **options)],
    "transform": lambda X, like, **options: [model(like).transform(X, **options)],
    "seed_centers": lambda X, like, **options: [fc.seed_centers(X, K, **options)],
    "assign": lambda X, like, **options: list(fc.assign(X, centers(like), **options)),
    "update_centers": lambda X, like, **options: [fc.update_centers(X, labels(like), K, **options)],
    "cost": lambda X, like, **options: [fc.cost(X, centers(like), **options)],
    "elbow": elbow,
}
PAIR_CALLS = {
    "silhouette": lambda X, like, **options: [fc.silhouette(X, labels(like), **options)],
    "describe": describe,
    "kmedoids": kmedoids,
    "extend_labels": lambda X, like, **options: [fc.extend_labels(X, labels(like), like[::2], **options)],
    "pdist": lambda X, like, **options: [fc.pdist(X, **options)],
    "mst": lambda X, like, **options: list(fc.mst(X, **options)),
    "neighbors": lambda X, like, **options: list(fc.neighbors(X, 2, **options)),
    "single": agglomerate(),
    "single min_samples": lambda X, like, **options: [fc.agglomerate(X, min_samples=3, **options).matrix],
    "single cosine": agglomerate("single", "cosine"),
    "ward": agglomerate("ward"),
    "centroid": agglomerate("centroid"),
    "median": agglomerate("median"),
    "average": agglomerate("average"),
    "average cosine": agglomerate("average", "cosine"),
    "complete": agglomerate("complete"),
    "weighted": agglomerate("weighted"),
    "linkage": lambda X, like, **options: [fc.linkage(X, "ward", **options)],
    "reorder": lambda X, like, **options: [fc.agglomerate(like, "ward").reorder(X, **options).matrix],
}
CALLS = KMEANS_CALLS | PAIR_CALLS


def clustered(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(7, d))[rng.integers(7, size=n)]


def bits(results):
    return [np.asarray(result).tobytes() for result in results]
