"""Thousands of centres on real embeddings, beside the index builders. Each call also labels all rows.

The files in --data hold `X`: "sentences" are MiniLM vectors of 200,000 short texts, and "tokens" and
"distilbert" the token tables of paraphrase-multilingual-MiniLM-L12-v2 and distilbert-base-uncased.
"""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite, without_vnni
from .data import perturbed_copies
from .kmeans_peers import sklearn_default

ASSIGNED_SHARE = 1 / 8  # of a million rows, from which the time of one exact pass is scaled


def cost_of(centers, X, *rest):
    """In float64, to the nearest centre by float32 products, which serve for rows near the origin."""
    centers = np.asarray(centers, np.float64).reshape(-1, X.shape[1])
    rounded, total = centers.astype(np.float32), 0.0
    halves = np.square(rounded).sum(axis=1) / 2
    for rows in np.array_split(X, len(X) * len(centers) // 2**24 + 1):
        total += np.square(rows - centers[(halves - rows @ rounded.T).argmin(axis=1)]).sum()
    return total


def _hierarchical(module, X, k):
    model = module.SuperKMeans(k, X.shape[1], hierarchical=True)
    centers = model.train(X)
    model.assign(X, centers)
    return centers


def _on_a_graph(module, X, k):
    model = module.QGKMeans(X.shape[1], k, niter=10, final_assignment="exact")
    model.train(X)
    return model.centroids


SUPER = Peer("SuperKMeans hierarchical", "superkmeans", _hierarchical)
RABITQ = Peer("rabitqlib QGKMeans", "rabitqlib", _on_a_graph)


def _centers_for(X, k):
    """Fewer in the warm-up."""
    return min(k, len(X) // 10)


def against(peer, algorithm, name, k, target, lower_by=0.0, headline=False):
    return Case(
        f"{algorithm}, {name}, k={k:,}",
        table="embeddings",
        dataset=name,
        data=lambda arrays: (arrays["X"], _centers_for(arrays["X"], k)),
        ours=lambda X, k: fc.kmeans(X, k, algorithm=algorithm).centers,
        peers=[peer],
        score=cost_of,
        agree="lower",
        rtol=-lower_by,
        quick=0,
        target=without_vnni(target),
        headline=headline,
    )


def _assign_some(fc, X, k):
    centers = X[:: len(X) // k][:k]
    fc.assign(X[: int(ASSIGNED_SHARE * len(X))], centers)
    return centers


def beside_one_pass(algorithm, k, most_passes):
    return Case(
        f"{algorithm}, 1M sentences, k={k:,}",
        table="embeddings",
        dataset="sentences",
        data=lambda arrays: (X := perturbed_copies(arrays["X"], 1 / 3), _centers_for(X, k)),
        ours=lambda X, k: fc.kmeans(X, k, algorithm=algorithm).centers,
        peers=[Peer("one assign", "fastclust", _assign_some, share=ASSIGNED_SHARE)],
        score=lambda centers, X, k: cost_of(centers, X[:: len(X) // 2000]),
        quick=0,
        target=1 / most_passes,
        sweep=True,
    )


test_embeddings = suite(
    [
        against(SUPER, "minibatch", "sentences", 4096, 2, lower_by=0.03, headline=True),
        against(SUPER, "minibatch", "tokens", 16_384, 2.5, lower_by=0.03),
        against(SUPER, "minibatch", "distilbert", 2048, 2),
        against(RABITQ, "auto", "sentences", 4096, 2, lower_by=0.015),
        against(RABITQ, "auto", "tokens", 16_384, 4, lower_by=0.015),
        against(RABITQ, "auto", "distilbert", 2048, 2),
        against(sklearn_default(), "auto", "sentences", 100, 20),
        beside_one_pass("minibatch", 65_536, 1.5),
        beside_one_pass("auto", 65_536, 4),
    ]
)
