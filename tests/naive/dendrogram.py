"""Trees as plain lists of leaves, and a source of arbitrary ones."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st


def random_matrix(n, rng, heights=None):
    """A linkage matrix of any shape, with rising heights unless they are given."""
    alive, sizes, matrix = list(range(n)), [1] * n, np.empty((n - 1, 4))
    matrix[:, 2] = np.sort(rng.random(n - 1)) if heights is None else heights
    for i in range(n - 1):
        a, b = (alive.pop(rng.integers(len(alive))) for _ in range(2))
        alive.append(n + i)
        sizes.append(sizes[a] + sizes[b])
        matrix[i, [0, 1, 3]] = a, b, sizes[-1]
    return matrix


def chain_matrix(n):
    """The deepest tree: each merge adds one leaf."""
    steps = np.arange(n - 1)
    return np.column_stack([np.append(0, n + steps[:-1]), steps + 1, steps + 1.0, steps + 2])


@st.composite
def matrices(draw, most=30):
    """Trees with ties, and half of them with inversions."""
    n = draw(st.integers(2, most))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    heights = rng.integers(draw(st.sampled_from([1, 4, 1000])), size=n - 1) / 4
    return random_matrix(n, rng, np.sort(heights) if draw(st.booleans()) else heights)


def members(matrix):
    """The leaves of each node, from left to right."""
    nodes = [[leaf] for leaf in range(len(matrix) + 1)]
    for a, b in matrix[:, :2].astype(int):
        nodes.append(nodes[a] + nodes[b])
    return nodes


def labels_after(matrix, merges, min_size=1):
    """The clusters after the first `merges` merges, numbered by first row."""
    n = len(matrix) + 1
    merged = set(matrix[:merges, :2].ravel())
    clusters = [leaves for node, leaves in enumerate(members(matrix)[: n + merges]) if node not in merged]
    labels = np.full(n, -1)
    for number, leaves in enumerate(sorted((c for c in clusters if len(c) >= min_size), key=min)):
        labels[leaves] = number
    return labels


def path_length(distances, order):
    return distances[order[:-1], order[1:]].sum()


def shortest_path_by_search(matrix, distances):
    """Try every order that the tree allows."""
    orders = [[[leaf]] for leaf in range(len(matrix) + 1)]
    for a, b in matrix[:, :2].astype(int):
        orders.append([both for x in orders[a] for y in orders[b] for both in (x + y, y + x)])
    return min(path_length(distances, order) for order in orders[-1])


def shortest_path_by_tables(matrix, distances):
    """For each node, a table of the shortest path between any two of its leaves; inf where there is none."""

    def min_plus(a, b):
        return np.array([(row[:, None] + b).min(axis=0) for row in a])

    nodes, tables = members(matrix), dict.fromkeys(range(len(matrix) + 1), np.zeros((1, 1)))
    for node, (a, b) in enumerate(matrix[:, :2].astype(int), len(matrix) + 1):
        left, right = tables.pop(a), tables.pop(b)
        across = min_plus(min_plus(left, distances[np.ix_(nodes[a], nodes[b])]), right)
        tables[node] = np.block([[left + np.inf, across], [across.T, right + np.inf]])
    return across.min()


def stable_clusters(matrix, min_size):
    """HDBSCAN's labels by the definition, in exact arithmetic."""
    n, nodes = len(matrix) + 1, members(matrix)
    levels = [0.0] * n
    for a, b, height, _ in matrix:
        levels.append(max(height, levels[int(a)], levels[int(b)]))

    def best(node, birth):
        """The greatest stability within this cluster, and the clusters that reach it."""
        top, own, large = node, 0, [node]
        while len(large) == 1:
            [node] = large
            sides = matrix[node - n, :2].astype(int) if levels[node] else []
            large = [side for side in sides if len(nodes[side]) >= min_size]
            leaving = len(nodes[node]) - (len(nodes[large[0]]) if len(large) == 1 else 0)
            own += leaving * (1 / Fraction(levels[node]) - birth) if levels[node] else np.inf
        below = [best(part, 1 / Fraction(levels[node])) for part in large]
        total = sum(stability for stability, _ in below)
        if top < 2 * n - 2 and own >= total:
            return own, [nodes[top]]
        return total, [cluster for _, clusters in below for cluster in clusters]

    labels = np.full(n, -1)
    for number, rows in enumerate(sorted(best(2 * n - 2, 0)[1], key=min)):
        labels[rows] = number
    return labels


def genie_cuts(edges, gini, weights):
    """The labels after each of Genie's merges, from the sorted edges of a spanning tree."""
    labels, edges = np.arange(len(weights)), list(edges)
    while edges:
        sizes = np.bincount(labels, weights)
        index = np.abs(sizes - sizes[:, None]).sum() / 2 / ((len(sizes) - 1) * sizes.sum())
        touches = [index <= gini or sizes[labels[edge]].min() == sizes.min() for edge in edges]
        low, high = sorted(labels[edges.pop(touches.index(True))])
        labels = np.where(labels == high, low, labels - (labels > high))
        yield labels
