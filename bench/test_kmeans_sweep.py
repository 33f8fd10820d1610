"""Ten Lloyd iterations over shapes, dtypes and kinds of data, with a case on each side of each switch."""

import numpy as np

from .cases import Case, short_count, suite
from .data import KINDS, documents
from .kmeans_peers import cost_of, faiss_lloyd, our_lloyd, sklearn_lloyd, with_start

ITERATIONS = 10

BY_COLUMNS = [(50_000, d, 50) for d in (1, 2, 4, 5, 8, 16, 32, 64, 128)] + [
    (20_000, 256, 50),
    (20_000, 257, 50),
    (10_000, 1536, 50),
]
BY_CENTERS = [(50_000, d, k) for d in (2, 16, 128) for k in (2, 3, 4, 16)] + [
    (30_000, 16, 512),
    (30_000, 16, 513),
    (30_000, 16, 1024),
    (30_000, 16, 1025),
    (100_000, 8, 2000),
    (30_000, 3, 10_000),
    (20_000, 32, 10_000),
]
BY_CENTERS += [(50_000, 3, 12), (50_000, 3, 13), (50_000, 4, 24), (50_000, 4, 25)]
BY_ROWS = [(n, d, 10) for d in (2, 100) for n in (100, 300, 2000, 14_999, 15_000)] + [
    (10_000_000, 2, 10),
    (10_000_000, 8, 4),
]
BY_KIND = [(50_000, 2, 50), (50_000, 16, 50), (20_000, 200, 50), (10_000, 768, 50)]
SMALL = [(100, 1000, 5), (1000, 400, 10), (3000, 10, 200), (5000, 64, 300)]
SPARSE = [(300, 1000, 5), (30_000, 200, 5), (30_000, 1536, 2), (30_000, 1536, 200)]
SHORT_SPARSE = [(30_000, 300, 8, 24), (30_000, 300, 8, 25), (30_000, 300, 9, 24)]
WIDE_SPARSE = [
    (1000, 30_000, 2),
    (3000, 30_000, 5),
    (30_000, 30_000, 2),
    (30_000, 30_000, 20),
    (3000, 500_000, 10),
]


def case(kind, n, d, k, dtype):
    # Peers that expand squares in float32 lose these kinds. Their time counts all the same.
    wrong = kind in ("far groups", "sentinel") or k >= 10_000
    return Case(
        f"Lloyd {kind} {{n}} x {d}, k={k}, {np.dtype(dtype).name}",
        table="kmeans",
        data=lambda n: with_start(KINDS[kind](n, d, max(4, k // 2), dtype), k),
        ours=lambda X, start: our_lloyd(X, start, ITERATIONS),
        peers=[
            sklearn_lloyd(iterations=ITERATIONS, approximate=wrong),
            faiss_lloyd(iterations=ITERATIONS, approximate=True),
        ],
        score=cost_of,
        rtol=1e-2,
        rows=n,
        warm=max(n // 20, min(n, 2000), k),
        sweep=True,
    )


def sparse_case(n, d, k, values=56):
    return Case(
        f"Lloyd sparse {{n}} x {short_count(d)}, {values} values a row, k={k}",
        table="kmeans",
        data=lambda n: with_start(documents(n, d, values), k),
        ours=lambda X, start: our_lloyd(X, start, ITERATIONS),
        peers=[sklearn_lloyd(iterations=ITERATIONS)],
        score=cost_of,
        rtol=1e-2,
        rows=n,
        sweep=True,
    )


test_sweep = suite(
    [
        *(case("mixture", *shape, np.float32) for shape in BY_COLUMNS + BY_CENTERS + BY_ROWS),
        *(case(kind, *shape, np.float32) for kind in KINDS if kind != "mixture" for shape in BY_KIND),
        *(case(kind, *shape, np.float64) for kind in ("mixture", "far groups") for shape in BY_KIND),
        *(case(kind, *shape, np.float64) for kind in ("mixture", "far groups") for shape in SMALL),
        *(case("mixture", n, 400, 10, np.float32) for n in (1000, 1001)),
        *(sparse_case(*shape) for shape in SPARSE + SHORT_SPARSE + WIDE_SPARSE),
    ]
)
