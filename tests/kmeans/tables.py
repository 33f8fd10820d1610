"""Rows of the kinds that trouble k-means."""

import numpy as np
from hypothesis import strategies as st

KINDS = [
    "blobs",
    "integers",
    "duplicates",
    "offset",
    "far groups",
    "sentinel",
    "scales",
    "heavy",
    "tiny",
    "huge",
]

seeds = st.integers(0, 2**32 - 1)
# Around the edges of vectors, panels, tiles and leaves.
row_counts = st.sampled_from([7, 31, 63, 64, 65, 127, 129, 257, 400, 701])
column_counts = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 67, 150])
center_counts = st.sampled_from([1, 2, 3, 7, 15, 16, 17, 33, 65, 130])


def col(*values):
    return np.array(values, float)[:, None]


def planted(n, d, k, seed=0, spread=1.0):
    """Round clusters at least 20 apart, and the cluster of each row."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(0, 20, (k, d))
    centers[:, 0] = 20 * rng.permutation(k)
    truth = np.arange(n) % k
    return centers[truth] + spread * rng.normal(size=(n, d)), truth


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) == len(set(b.tolist()))


def table(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 2 * rng.normal(size=(5, d))[rng.integers(5, size=n)]
    match kind:
        case "integers":
            return rng.integers(1, 6, (n, d)).astype(float)
        case "duplicates":
            return X[rng.integers(n // 4 + 1, size=n)]
        case "offset":
            return X + 1e9
        case "far groups":
            return X + 1e7 * (np.arange(n) % 2)[:, None]
        case "sentinel":
            X[n // 2] = 1e30
        case "scales":
            return X * 10.0 ** rng.integers(-6, 7, d)
        case "heavy":
            return rng.standard_cauchy((n, d))
        case "tiny":
            return X * 1e-30
        case "huge":
            return X * 1e30
    return X
