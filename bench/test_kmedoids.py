"""k-medoids beside FasterPAM, which needs the matrix, and beside OneBatchPAM, which does not."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture

K = 50


def cost_of(medoids, X):
    return sum(cdist(rows, X[medoids]).min(axis=1).sum() for rows in np.array_split(X, len(X) // 10_000 + 1))


def faster_pam(kmedoids, X):
    return kmedoids.fasterpam(pairwise_distances(X.astype(np.float32)), K, random_state=0, n_cpu=2).medoids


def one_batch_pam(onebatch, X):
    model = onebatch.OneBatchPAM(n_medoids=K, distance="euclidean", n_jobs=2, random_state=0)
    return model.fit(X.astype(np.float32)).medoid_indices_


def case(rows, quick, peer, target, rtol):
    return Case(
        f"kmedoids {{n}} x 32, k={K}",
        table="tables",
        data=lambda n: mixture(n, 32, K // 2),
        ours=lambda X: fc.kmedoids(X, K).medoids,
        peers=[peer],
        score=cost_of,
        agree="lower",
        rtol=rtol,
        rows=rows,
        quick=quick,
        target=target,
        most_memory=20e6 + 200 * rows,
    )


test_kmedoids = suite(
    [
        case(20_000, 5000, Peer("FasterPAM, with its matrix", "kmedoids", faster_pam), 10, 0.002),
        case(500_000, 0, Peer("OneBatchPAM", "onebatch", one_batch_pam), 2, -0.02),
    ]
)
