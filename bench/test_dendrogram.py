"""The methods of a tree, beside SciPy's."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite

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


def cases():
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
