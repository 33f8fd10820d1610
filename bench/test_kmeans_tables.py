"""What `scale=True` and missing values add to a fit of whole, standardised rows."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture


def case(n, d, k, dtype, lloyd, slowdown, **option):
    def data(n):
        X = mixture(n, d, max(4, k // 2), dtype)
        X /= X.std(axis=0, dtype=float)
        gaps = np.random.default_rng(0).random(X.shape) < (0.1 if "missing" in option else 0)
        gaps[gaps.all(axis=1)] = False
        return X, np.where(gaps, np.nan, X)

    def fit(X, rows, **option):
        return fc.kmeans(rows, k, **option, **({"init": X[:k], "max_iter": 20, "tol": 0} if lloyd else {}))

    kind = "10% missing" if "missing" in option else "scaled"
    return Case(
        f"{'Lloyd' if lloyd else 'default'} {{n}} x {d}, k={k}, {kind}",
        table="kmeans metrics",
        data=data,
        ours=lambda X, rows: fit(X, rows, **option),
        peers=[Peer("ours without it", "fastclust", lambda _, X, rows: fit(X, X))],
        score=lambda fit, X, rows: fit.cost,
        rows=n,
        quick=n // 5,
        target=1 / slowdown,
    )


SHAPES = [(1_000_000, 2, 100, np.float64), (500_000, 16, 8, np.float64), (500_000, 32, 100, np.float32)]
RUNS = [(*shape, lloyd) for shape in SHAPES for lloyd in (False, True)]

test_scale = suite(case(*run, 1.2, scale=True) for run in RUNS)
test_missing = suite(case(*run, 3, missing="pairwise") for run in RUNS)
