"""Linkage that keeps distances between clusters, beside fastcluster's and SciPy's."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import KINDS, mixture


def sum_of_heights(matrix, X):
    return matrix[:, 2].sum()


def linkage(name, data, rows, method, metric="euclidean", **options):
    return Case(
        f"{method}{'' if metric == 'euclidean' else ' ' + metric}, {name}",
        table="matrix linkage",
        data=data,
        rows=rows,
        warm=min(rows, 1000),
        ours=lambda X: fc.linkage(X, method, metric),
        peers=[
            Peer("fastcluster", "fastcluster", lambda m, X: m.linkage(X, method, metric)),
            Peer(
                "SciPy", "scipy.cluster.hierarchy", lambda m, X: m.linkage(X, method, metric), full_only=True
            ),
        ],
        score=sum_of_heights,
        **options,
    )


def rows_of(kind, d):
    return lambda n: kind(n, d)


def distances_of(kind, d):
    return lambda n: fc.pdist(kind(n, d))


def within_memory(method, **options):
    return Case(
        f"{method}, {{n}} x 8, max_memory of 10 kB a row",
        table="matrix linkage",
        data=rows_of(mixture, 8),
        rows=200_000,
        ours=lambda X: fc.linkage(X, method, max_memory=1e4 * len(X)),
        score=sum_of_heights,
        warm=2000,
        most_memory=2e9,
        **options,
    )


def cases():
    yield linkage("{n} x 8", rows_of(mixture, 8), 200, "average", target=1.5)
    for method, quick in (("average", 7000), ("complete", 0), ("weighted", 0)):
        yield linkage("{n} x 32", rows_of(mixture, 32), 15_000, method, quick=quick, target=8)
    yield linkage("{n} x 40", rows_of(mixture, 40), 12_000, "average", "cityblock", quick=0, target=8)
    yield linkage("given {n} distances", distances_of(mixture, 32), 15_000, "average", quick=6000, target=4)
    yield linkage("given {n} distances", distances_of(mixture, 32), 6000, "ward", quick=0)
    yield within_memory("average", quick=20_000)
    yield within_memory("complete", quick=0)
    yield within_memory("weighted", quick=0)

    for n in (1000, 5000):
        for d in (1, 8, 1000):
            yield linkage(f"{{n}} x {d} mixture", rows_of(mixture, d), n, "complete", sweep=True)
    for n in (30, 300):
        yield linkage("{n} x 8 mixture", rows_of(mixture, 8), n, "complete", sweep=True)
        for method in ("single", "average", "centroid"):
            yield linkage("given {n} mixture", distances_of(mixture, 8), n, method, sweep=True)
    for method, most in (("single", 512), ("ward", 2200), ("centroid", 2800)):
        for n in (most, most + 1):
            yield linkage("given {n} mixture", distances_of(mixture, 8), n, method, sweep=True)
    for metric in ("cityblock", "cosine", "canberra"):
        yield linkage("{n} x 32 mixture", rows_of(mixture, 32), 5000, "weighted", metric, sweep=True)
    for name, kind in KINDS.items():
        for d in (2, 100):
            yield linkage(f"{{n}} x {d} {name}", rows_of(kind, d), 5000, "average", sweep=True)
        yield linkage(f"given {{n}} {name}", distances_of(kind, 30), 5000, "centroid", sweep=True)
    yield linkage("{n} growing gaps", lambda n: np.arange(n)[:, None] ** 2.5, 5000, "average", sweep=True)
    yield linkage(
        "given {n} equal distances", lambda n: np.ones(n * (n - 1) // 2), 5000, "average", sweep=True
    )


test_matrix_linkage = suite(cases())
