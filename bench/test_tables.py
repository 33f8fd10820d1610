"""Tables in mixed units and with categories: Gower's distance, `scale=True` and `describe`."""

from importlib import import_module

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture

NUMBERS, TEXTS = 8, 4


def in_units(n, d=NUMBERS):
    return mixture(n, d) * np.logspace(0, 5, d)


def customers(n):
    frame = import_module("pandas").DataFrame(in_units(n, NUMBERS + TEXTS)).add_prefix("column ")
    for name in frame.columns[NUMBERS:]:
        frame[name] = np.array(list("abcde"))[(frame[name].rank(pct=True) * 4.99).astype(int)]
    return frame


def gower_by_scipy(distance, frame):
    """Without gaps it is a sum of two of SciPy's metrics."""
    numbers = frame.iloc[:, :NUMBERS].to_numpy()
    codes = np.column_stack([frame[name].factorize()[0] for name in frame.columns[NUMBERS:]])
    found = distance.pdist(np.ascontiguousarray(numbers / np.ptp(numbers, axis=0)), "cityblock")
    found += distance.pdist(codes, "hamming") * TEXTS
    found /= NUMBERS + TEXTS
    return found


def gower_tree(method):
    def theirs(distance, frame):
        distances = gower_by_scipy(distance, frame)
        return import_module("fastcluster").linkage(distances, method, preserve_input=False)

    return Case(
        f"{method} gower, {{n}} x {NUMBERS + TEXTS}",
        table="tables",
        data=customers,
        rows=10_000,
        quick=4000,
        ours=lambda frame: fc.linkage(frame, method, "gower"),
        peers=[Peer("SciPy, fastcluster", "scipy.spatial.distance", theirs)],
        score=lambda matrix, frame: matrix[:, 2].sum(),
    )


def scaled_tree(method, rows, d):
    """`scale=True` may add a fifth to the time of the same tree of rows that are already scaled."""
    return Case(
        f"{method}, scale=True, {{n}} x {d}",
        table="tables",
        data=lambda n: in_units(n, d),
        rows=rows,
        quick=rows // 4,
        ours=lambda X: fc.linkage(X, method, scale=True),
        peers=[Peer("a scaled copy", "fastclust", lambda m, X: m.linkage(X, method), prepare=standardized)],
        score=lambda matrix, X: matrix[:, 2].sum(),
        target=1 / 1.2,
    )


def standardized(module, X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def described_by_pandas(pandas, X, labels):
    frame = pandas.DataFrame(X)
    means = frame.groupby(labels).mean()
    distances = pandas.Series(np.linalg.norm(X - means.to_numpy()[labels], axis=1)).groupby(labels)
    return distances.mean().to_numpy(), distances.nsmallest(3)


def cases():
    yield Case(
        f"pdist gower, {{n}} x {NUMBERS + TEXTS}",
        table="tables",
        data=customers,
        rows=10_000,
        quick=4000,
        ours=lambda frame: fc.pdist(frame, "gower"),
        peers=[Peer("SciPy", "scipy.spatial.distance", gower_by_scipy)],
        score=lambda distances, frame: distances.sum(),
    )
    yield gower_tree("single")
    yield gower_tree("average")
    yield scaled_tree("single", 500_000, 3)
    yield scaled_tree("ward", 20_000, 32)
    yield Case(
        "describe, {n} x 32, k=20",
        table="tables",
        data=lambda n: (mixture(n, 32), np.arange(n) % 20),
        rows=1_000_000,
        quick=200_000,
        ours=lambda X, labels: (fc.describe(X, labels).radii,),
        peers=[Peer("pandas", "pandas", described_by_pandas)],
        score=lambda found, X, labels: found[0],
    )


test_tables = suite(cases())
