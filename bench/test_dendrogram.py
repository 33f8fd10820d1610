"""The methods of a tree, beside SciPy's."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture

HIERARCHY = "scipy.cluster.hierarchy"


def random_tree(n):
    """A linkage matrix whose every level pairs off random clusters."""
    rng = np.random.default_rng(0)
    matrix, sizes, alive, made = np.empty((n - 1, 4)), np.ones(2 * n - 1), np.arange(n), 0
    while len(alive) > 1:
        alive, count = rng.permutation(alive), max(len(alive) // 3, 1)
        pairs, new = alive[: 2 * count].reshape(-1, 2), np.arange(made, made + count)
        matrix[new, :2] = pairs
        matrix[new, 3] = sizes[n + new] = sizes[pairs].sum(axis=1)
        alive, made = np.concatenate([alive[2 * count :], n + new]), made + count
    matrix[:, 2] = np.sort(rng.random(n - 1))
    return matrix


def cluster_sizes(labels, matrix):
    return np.sort(np.unique(labels, return_counts=True)[1])


def method(name, rows, ours, theirs, score=lambda result, matrix: result, quick=None):
    """A fresh tree for each call, so that ours checks the matrix as SciPy does."""
    return Case(
        name + ", {n} leaves",
        table="dendrogram",
        data=random_tree,
        rows=rows,
        quick=quick,
        ours=lambda matrix: ours(fc.Dendrogram(matrix)),
        peers=[Peer("SciPy", HIERARCHY, theirs)],
        score=score,
    )


def path_length(matrix, X, _):
    return np.linalg.norm(np.diff(X[fc.Dendrogram(matrix).leaves()], axis=0), axis=1).sum()


def leaf_order(linkage, rows, **options):
    def data(n):
        from scipy.cluster import hierarchy

        X = mixture(n, 32)
        return X, hierarchy.linkage(X, linkage)

    return Case(
        f"optimal leaf order, {linkage}, {{n}} leaves",
        table="dendrogram",
        data=data,
        rows=rows,
        warm=100,
        ours=lambda X, matrix: fc.Dendrogram(matrix).reorder(X),
        peers=[Peer("SciPy", HIERARCHY, lambda h, X, Z: h.optimal_leaf_ordering(Z, X))],
        score=path_length,
        agree="lower",
        **options,
    )


def cases():
    yield leaf_order("average", 20)
    yield leaf_order("average", 2000, quick=1000, target=20)
    yield leaf_order("ward", 2000, quick=0, target=20)
    yield leaf_order("single", 2000, quick=0, target=20)
    for n, quick in ((100, None), (100_000, None), (1_000_000, 0)):
        yield method(
            "cut(10)",
            n,
            lambda t: t.cut(10),
            lambda h, Z: h.fcluster(Z, 10, "maxclust"),
            cluster_sizes,
            quick,
        )
        yield method("leaves", n, lambda t: t.leaves(), lambda h, Z: h.leaves_list(Z), quick=quick)
    for n in (100, 5000):
        yield method(
            "cophenetic", n, lambda t: t.cophenetic(), lambda h, Z: h.cophenet(Z), lambda y, Z: y[::97]
        )


test_dendrogram = suite(cases())
