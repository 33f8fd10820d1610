"""The default call: its time, at a cost no higher than the peer's."""

from importlib import import_module

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import heavy_tailed, mixture, photo_patches, uniform
from .kmeans_peers import cost_of, sklearn_default, super_kmeans

LOWER = {"table": "default", "score": cost_of, "agree": "lower"}


def ours(X, k, seed=0, **options):
    return fc.kmeans(X, k, seed=seed, **options).centers


def breathing(module, X, k, seed):
    return module.BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_


def public(name, k):
    return Case(
        f"{name}, k={k}",
        dataset=name.lower(),
        data=lambda arrays: (arrays["X"].astype(float), k),
        ours=ours,
        peers=[Peer("bkmeans", "bkmeans", breathing), sklearn_default(sets_target=False)],
        rtol=1e-3,
        seeds=5,
        target=8,
        **LOWER,
    )


def made(kind, n, d, k, target=1, quick=None, dtype=np.float64, **options):
    return Case(
        f"default, {kind.__name__.replace('_', ' ')} {{n}} x {d}, k={k}",
        data=lambda n: (kind(n, d, max(4, k // 2), dtype), k),
        ours=ours,
        peers=[sklearn_default()],
        rows=n,
        quick=quick,
        rtol=1e-4,
        seeds=5,
        target=target,
        **LOWER,
        **options,
    )


def e_means(kind, X, k):
    model = kind(X.shape[1], k)
    model.train(X)
    model.assign(X)
    return np.asarray(model.centroids)


def e_means_in_numpy(module, X, k):
    return e_means(module.NumpyEmeans, X, k)


def e_means_in_torch(torch, X, k):
    return e_means(import_module("faiss.contrib.e_means.e_means_torch").Emeans, torch.from_numpy(X), k)


def optimal_groups(ckmeans, X, k):
    return [group.mean() for group in ckmeans.ckmeans(X[:, 0], k)]


def sklearn_loop(cluster, X):
    return [cluster.KMeans(k, random_state=0).fit(X).cluster_centers_ for k in range(1, 31)]


test_default = suite(
    [
        public("A3", 50),
        public("Birch2", 100),
        public("letter", 26),
        public("skin", 25),
        made(mixture, 500_000, 32, 100, target=8, quick=30_000, dtype=np.float32, headline=True),
        made(mixture, 2000, 10, 5),
        Case(
            "default, iris, k=10",
            data=lambda: (import_module("sklearn.datasets").load_iris().data, 10),
            ours=ours,
            peers=[Peer("bkmeans", "bkmeans", breathing), sklearn_default(sets_target=False)],
            seeds=5,
            **LOWER,
        ),
        made(uniform, 50_000, 8, 30, quick=0),
        made(heavy_tailed, 50_000, 16, 20, quick=0),
        Case(
            "default, {n} photo patches x 192, k=1000",
            data=lambda n: (photo_patches(n), 1000),
            ours=ours,
            peers=[
                Peer("faiss e-means, NumPy", "faiss.contrib.e_means", e_means_in_numpy),
                Peer("faiss e-means, torch", "torch", e_means_in_torch),
            ],
            rows=200_000,
            quick=0,
            target=3,
            **LOWER,
        ),
        Case(
            "minibatch, {n} photo patches x 192, k=1000",
            data=lambda n: (photo_patches(n), 1000),
            ours=lambda X, k: ours(X, k, algorithm="minibatch"),
            peers=[Peer("SuperKMeans", "superkmeans", super_kmeans)],
            rows=200_000,
            quick=0,
            target=2,
            **LOWER,
        ),
        Case(
            "optimum of {n} x 1, k=32",
            data=lambda n: (mixture(n, 1, 16), 32),
            ours=ours,
            peers=[Peer("ckmeans", "ckmeans", optimal_groups)],
            rows=1_000_000,
            quick=200_000,
            target=2,
            **LOWER,
        ),
        Case(
            "elbow {n} x 16, k=1 to 30",
            table="default",
            data=lambda n: mixture(n, 16, 10),
            ours=lambda X: [fit.centers for fit in fc.elbow(X, range(1, 31)).fits],
            peers=[Peer("a loop of scikit-learn", "sklearn.cluster", sklearn_loop)],
            score=lambda fits, X: sum(cost_of(centers, X) for centers in fits),
            agree="lower",
            rows=200_000,
            quick=0,
            target=8,
        ),
    ]
)
