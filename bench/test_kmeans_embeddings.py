"""Thousands of centres on real embeddings, beside the index builders. Each call also labels all rows.

The files in --data hold `X`: "sentences" are MiniLM vectors of 200,000 short texts, and "tokens" and
"distilbert" the token tables of paraphrase-multilingual-MiniLM-L12-v2 and distilbert-base-uncased.
"""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite, without_vnni
from .kmeans_peers import cost_of, sklearn_default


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


def against(peer, algorithm, name, k, target, lower_by=0.0, headline=False):
    return Case(
        f"{algorithm}, {name}, k={k:,}",
        table="embeddings",
        dataset=name,
        data=lambda arrays: (arrays["X"], k),
        ours=lambda X, k: fc.kmeans(X, k, algorithm=algorithm).centers,
        peers=[peer],
        score=cost_of,
        agree="lower",
        rtol=-lower_by,
        quick=0,
        target=without_vnni(target),
        headline=headline,
    )


def perturbed_copies(X, n):
    """Rows of X in turn, each with noise of a third of its length."""
    rng, rows = np.random.default_rng(0), np.resize(X, (n, X.shape[1]))
    for block in np.array_split(rows, 100):
        block += rng.standard_normal(block.shape, np.float32) * np.float32(X.std() / 3)
    return rows


def beside_one_pass(algorithm, n, k, most_passes, **options):
    return Case(
        f"{algorithm}, {n:,} sentences, k={k:,}",
        table="embeddings",
        dataset="sentences",
        data=lambda arrays: (arrays["X"] if n == len(arrays["X"]) else perturbed_copies(arrays["X"], n), k),
        ours=lambda X, k: fc.kmeans(X, k, algorithm=algorithm).centers,
        peers=[Peer("one assign", "fastclust", lambda fc, X, k: (fc.assign(X, X[:k]), X[:k])[1])],
        score=lambda centers, X, k: cost_of(centers, X[:: n // 2000]),
        quick=0,
        target=1 / most_passes,
        **options,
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
        beside_one_pass("minibatch", 1_000_000, 65_536, 1.5, sweep=True),
        beside_one_pass("auto", 1_000_000, 65_536, 4, sweep=True),
    ]
)
