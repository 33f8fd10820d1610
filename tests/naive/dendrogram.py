"""Trees as plain lists of leaves, and a source of arbitrary ones."""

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
