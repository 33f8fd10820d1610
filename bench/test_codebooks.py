"""The codebooks of a product quantiser: many small fits, each on a few columns of real embeddings."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite, without_vnni

ROWS, COLUMNS, K, ITERATIONS = 65_536, 8, 256, 25


def ours(X):
    options = {"algorithm": "lloyd", "init": "random", "max_iter": ITERATIONS, "tol": 0}
    fits = [fc.kmeans(part, K, **options) for part in np.hsplit(X, X.shape[1] // COLUMNS)]
    return [fit.centers for fit in fits], [fit.labels for fit in fits]


def product_quantizer(faiss, X):
    quantizer = faiss.ProductQuantizer(X.shape[1], X.shape[1] // COLUMNS, 8)
    quantizer.cp.niter = ITERATIONS
    quantizer.train(X)
    return faiss.vector_to_array(quantizer.centroids).reshape(-1, K, COLUMNS), quantizer.compute_codes(X).T


def cost(result, X):
    parts = zip(np.hsplit(X, X.shape[1] // COLUMNS), *result, strict=True)
    return sum(((part - centers[labels].astype(float)) ** 2).sum() for part, centers, labels in parts)


test_codebooks = suite(
    [
        Case(
            f"48 codebooks of 65,536 x 8, k=256, {name}",
            table="embeddings",
            dataset=name,
            data=lambda arrays: np.ascontiguousarray(arrays["X"][:ROWS], np.float32),
            ours=ours,
            peers=[Peer("faiss ProductQuantizer", "faiss", product_quantizer)],
            warm=2000,
            score=cost,
            rtol=5e-3,  # each starts from other rows
            target=without_vnni(3),
        )
        for name in ("sentences", "tokens")
    ]
)
