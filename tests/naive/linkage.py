"""Linkage by its definition, on a full matrix."""

import numpy as np
from scipy.spatial.distance import squareform

SQUARED = ("ward", "centroid", "median")
# The distance of every cluster to the union of a and b, from those to a and b (Lance and Williams).
UPDATES = {
    "single": lambda a, b, ab, wa, wb, w: np.minimum(a, b),
    "complete": lambda a, b, ab, wa, wb, w: np.maximum(a, b),
    "average": lambda a, b, ab, wa, wb, w: (wa * a + wb * b) / (wa + wb),
    "weighted": lambda a, b, ab, wa, wb, w: (a + b) / 2,
    "ward": lambda a, b, ab, wa, wb, w: ((wa + w) * a + (wb + w) * b - w * ab) / (wa + wb + w),
    "centroid": lambda a, b, ab, wa, wb, w: (wa * a + wb * b - wa * wb * ab / (wa + wb)) / (wa + wb),
    "median": lambda a, b, ab, wa, wb, w: (a + b) / 2 - ab / 4,
}


def replay(matrix, distances, method, weights=None, rtol=1e-9, atol=1e-12):
    """Assert that each merge joins a closest pair at its distance. Ties may have gone either way."""
    D = squareform(distances) ** (2.0 if method in SQUARED else 1.0)
    n = len(D)
    w = np.ones(n) if weights is None else np.array(weights, float)
    if method == "ward":
        D *= 2 * np.outer(w, w) / np.add.outer(w, w)
    np.fill_diagonal(D, np.inf)
    least = D.min(axis=1)
    clusters = {i: (i, 1) for i in range(n)}
    assert matrix.shape == (n - 1, 4)
    for step, (left, right, height, size) in enumerate(matrix.tolist()):
        assert left < right
        (a, size_a), (b, size_b) = clusters.pop(left), clusters.pop(right)
        assert size == size_a + size_b
        clusters[n + step] = a, size
        slack = rtol * abs(D[a, b]) + atol
        assert D[a, b] <= least.min() + slack, f"merge {step} is not of a closest pair"
        assert abs((height**2 if method in SQUARED else height) - D[a, b]) <= slack, f"height {step} is wrong"
        merged = UPDATES[method](D[a], D[b], D[a, b], w[a], w[b], w)
        merged[[a, b]] = np.inf
        lost = ((least == D[a]) | (least == D[b])) & (merged > least)
        lost[[a, b]] = True
        D[a] = D[:, a] = merged
        D[b] = D[:, b] = np.inf
        w[a] += w[b]
        least = np.minimum(least, merged)
        least[lost] = D[lost].min(axis=1)


def kruskal(distances):
    """The edges and lengths of the spanning tree that takes tied edges in the order of their rows."""
    n = len(squareform(distances))
    pairs = np.column_stack(np.triu_indices(n, 1))
    waiting = np.argsort(distances, kind="stable")
    labels, chosen = np.arange(n), []
    while len(waiting):
        for edge in waiting[: 4 * n]:
            a, b = labels[pairs[edge]]
            if a != b:
                labels[labels == a] = b
                chosen.append(edge)
        waiting = waiting[labels[pairs[waiting, 0]] != labels[pairs[waiting, 1]]]
    return pairs[chosen], distances[chosen]


def replay_along(matrix, distances, method, adjacent, weights=None, edges_only=False):
    """Assert that each merge joins a closest adjacent pair, and that components are joined last."""
    D, adjacent = squareform(distances) ** (2.0 if method in SQUARED else 1.0), adjacent.copy()
    n = len(D)
    w = np.ones(n) if weights is None else np.array(weights, float)
    if method == "ward":
        D *= 2 * np.outer(w, w) / np.add.outer(w, w)
    slots, top = list(range(n)), 0
    assert matrix.shape == (n - 1, 4)
    for step, (left, right, height, _) in enumerate(matrix.tolist()):
        a, b, value = slots[int(left)], slots[int(right)], height**2 if method in SQUARED else height
        slots.append(a)
        slack = 1e-9 * abs(D[a, b]) + 1e-12
        if adjacent.any():
            assert adjacent[a, b], f"merge {step} is of clusters that are not adjacent"
            assert D[a, b] <= D[adjacent].min() + slack, f"merge {step} is not of a closest pair"
            assert abs(value - D[a, b]) <= slack, f"height {step} is wrong"
            top = max(top, height)
        else:
            assert height > top and (edges_only or value >= D[a, b] - slack), f"join {step} is too low"
        merged = UPDATES[method](D[a], D[b], D[a, b], w[a], w[b], w)
        if edges_only:
            merged = np.where(adjacent[a] & adjacent[b], merged, np.where(adjacent[a], D[a], D[b]))
        D[a] = D[:, a] = merged
        adjacent[a] = adjacent[:, a] = adjacent[a] | adjacent[b]
        adjacent[b] = adjacent[:, b] = adjacent[a, a] = False
        w[a] += w[b]
