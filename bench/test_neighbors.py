"""Neighbours, spanning trees of densities, and exact trees of real embeddings.

No peer builds those trees without hours or a matrix. Their yardstick is the time that BLAS takes for the
float32 products of all pairs alone.
"""

from dataclasses import replace

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite, without_vnni
from .data import mixture, perturbed_copies
from .test_density import heavy

K = 15
YARDSTICK_BLOCK = 4096
MILLION = 1_000_000


def first_rows(n):
    return lambda arrays: np.ascontiguousarray(arrays["X"][:n], np.float32)


def all_products(numpy, X):
    """Each pair once: n^2 d operations."""
    out = np.empty((YARDSTICK_BLOCK, YARDSTICK_BLOCK), np.float32)
    blocks = np.split(X, range(YARDSTICK_BLOCK, len(X), YARDSTICK_BLOCK))
    for i, left in enumerate(blocks):
        for right in blocks[i:]:  # of a block with itself, BLAS makes only one triangle
            np.matmul(left, right.T, out=out[: len(left), : len(right)])
    return np.zeros((1, 4))


YARDSTICK = Peer("float32 products of all pairs", "numpy", all_products, approximate=True)
SCALED_YARDSTICK = replace(
    YARDSTICK,
    name="float32 products, 100 times those of a tenth of the rows",
    prepare=lambda numpy, X: X[: len(X) // 10],
    share=1 / 100,
)
OUR_WARD = Peer("our Ward", "fastclust", lambda m, X: m.linkage(X, "ward"))


def tree(method, metric, dataset, rows, target, peer=YARDSTICK, **options):
    """A row of the table. A million rows are copies, each about as far off as a near neighbour."""
    million = rows >= MILLION
    return Case(
        f"{method}{' ' + metric if metric else ''}, {{n}} {'perturbed ' * million}{dataset}",
        table="trees of embeddings",
        dataset=dataset,
        data=(lambda arrays: perturbed_copies(arrays["X"], 0.5)) if million else first_rows(rows),
        rows=rows,
        ours=lambda X: fc.linkage(X, method, metric),
        peers=[peer],
        score=lambda matrix, X: matrix[:, 2].sum(),
        target=target,
        **({"quick": 0, "most_memory": 3e9} if million else {}) | options,
    )


test_trees_of_embeddings = suite(
    [
        tree("single", "cosine", "sentences", 100_000, without_vnni(3)),
        tree("single", "cosine", "tokens", 60_000, without_vnni(2)),
        tree("average", "cosine", "sentences", 100_000, without_vnni(2)),
        tree("ward", None, "sentences", 50_000, without_vnni(2)),
        tree("average", "cosine", "tokens", 60_000, without_vnni(1.5)),
        tree("ward", None, "tokens", 60_000, without_vnni(1)),
        tree("centroid", None, "sentences", 30_000, 1 / 3, OUR_WARD),
        tree("median", None, "sentences", 30_000, 1 / 3, OUR_WARD),
        tree("complete", "cosine", "sentences", 30_000, without_vnni(0.3)),
        tree("average", None, "sentences", 30_000, without_vnni(0.3)),
        tree("single", "cosine", "sentences", MILLION, without_vnni(3), SCALED_YARDSTICK),
        tree("average", "cosine", "sentences", MILLION, without_vnni(2), SCALED_YARDSTICK),
        tree("ward", None, "sentences", MILLION, without_vnni(2), SCALED_YARDSTICK),
        Case(
            "complete, {n} x 2",
            table="trees of embeddings",
            data=lambda n: mixture(n, 2),
            rows=MILLION,
            quick=200_000,
            ours=lambda X: fc.linkage(X, "complete"),
            peers=[OUR_WARD],
            score=lambda matrix, X: matrix[:, 2].sum(),
            target=1 / 10,
        ),
    ]
)


def flat_index(faiss, X):
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X)
    return np.sqrt(index.search(X, K + 1)[0][:, 1:].clip(0))


def neighbors(name, peer, **options):
    return Case(
        f"{K} neighbours of {name}",
        table="neighbours",
        ours=lambda X: fc.neighbors(X, K)[1],
        peers=[peer],
        score=lambda distances, X: distances[:, -1].sum(dtype=np.float64),
        **options,
    )


def density_tree(name, data, rows, quick):
    return Case(
        f"mst, min_samples=11, {name}",
        table="neighbours",
        data=data,
        rows=rows,
        quick=quick,
        ours=lambda X: fc.mst(X, min_samples=11)[1],
        peers=[Peer("quitefastmst", "quitefastmst", lambda m, X: m.mst_euclid(X, M=10)[0])],
        score=lambda lengths, X: lengths.sum(),
        rtol=1e-6,  # the peer perturbs tied lengths
        target=2,
    )


test_neighbors = suite(
    [
        neighbors(
            "{n} sentences",
            Peer("faiss flat", "faiss", flat_index),
            dataset="sentences",
            data=first_rows(50_000),
            rows=50_000,
            rtol=1e-5,
            target=without_vnni(8),
            headline=True,
        ),
        neighbors(
            "{n} x 3",
            Peer("quitefastmst", "quitefastmst", lambda m, X: m.knn_euclid(X, K)[0]),
            data=lambda n: mixture(n, 3),
            rows=MILLION,
            quick=300_000,
            target=without_vnni(2),
        ),
        density_tree("heavy {n} x 2", heavy, MILLION, 300_000),
        density_tree("mixture {n} x 5", lambda n: mixture(n, 5), 300_000, 100_000),
    ]
)
