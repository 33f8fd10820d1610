"""Rows that the tests of trees share."""

import numpy as np


def blobs(n, d, seed=0, gap=4):
    rng = np.random.default_rng(seed)
    return gap * rng.normal(size=(12, d))[rng.integers(12, size=n)] + rng.normal(size=(n, d))


def embeddings(n, d, hubs=False):
    """Weak topics and no gaps, so that one cluster swallows the rest. Short rows are `hubs`."""
    rng = np.random.default_rng(0)
    X = 0.5 * rng.normal(size=(n // 10, d))[rng.integers(n // 10, size=n)] + rng.normal(size=(n, d))
    return X / np.linalg.norm(X, axis=1, keepdims=True) * (rng.lognormal(0, 0.3, (n, 1)) if hubs else 1)


def with_sentinel(n, d):
    X = blobs(n, d)
    X[n // 2] = 99999999
    return X


def grid(n, d):
    return np.random.default_rng(0).integers(max(round(n ** (1 / d)), 2), size=(n, d)).astype(float)


UNTIED = {
    "blobs": blobs,
    "separated": lambda n, d: blobs(n, d, gap=300),
    "heavy tails": lambda n, d: np.random.default_rng(0).standard_t(1.5, (n, d)),
    "far groups": lambda n, d: blobs(n, d) + 1e7 * (np.arange(n) % 2)[:, None],
    "sentinel": with_sentinel,
}
TIED = {
    "grid": grid,
    "duplicates": lambda n, d: blobs(n // 10, d)[np.random.default_rng(0).integers(n // 10, size=n)],
    "no data": lambda n, d: np.where(np.random.default_rng(0).random((n, d)) < 0.3 / d, 1e20, blobs(n, d)),
    "all equal": lambda n, d: np.full((n, d), 0.1),
    "growing gaps": lambda n, d: np.outer(np.arange(n) ** 2, np.ones(d)),
    "one-hot": lambda n, d: np.eye(d)[np.arange(n) % d] * (1 + np.arange(n) // d % 2)[:, None],
}
