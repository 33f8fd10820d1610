"""HDBSCAN's condensed tree and its stable clusters (Campello, Moulavi and Sander, 2013).

Clusters are numbered from the root, 0, so that each comes after its parent.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


cdef double STILL_IN = -1
cdef double ROUNDING = 1e-11  # stabilities this close are equal, in whatever order their rows were summed


def condense(
    const int64_t[:, ::1] children, const double[::1] levels, const double[::1] row_weights,
    double min_size, double unit,
):
    """Follow the rows down a tree whose nodes have these `levels`, which never rise on the way.

    A side of a merge is large if it weighs `min_size`. Two large sides start new clusters, a single one
    carries its cluster on, and the rows of the others leave. Rows at distance 0 never part into clusters.
    Density is `unit` over the level.

    Returns each cluster's parent, level of birth, weight and stability, and each row's last cluster and the
    level at which it leaves that.
    """
    cdef Py_ssize_t node, child, side, home, count = 1, n = children.shape[0] + 1
    cdef double[::1] weights = np.empty(2 * n - 1), exits = np.empty(2 * n - 1)
    cdef int32_t[::1] homes = np.empty(2 * n - 1, np.int32), parents = np.empty(2 * n, np.int32)
    cdef double[::1] births = np.empty(2 * n), sizes = np.empty(2 * n), stabilities = np.zeros(2 * n)
    cdef bint splits
    with nogil:
        weights[:n] = row_weights
        for node in range(n, 2 * n - 1):
            weights[node] = weights[children[node - n, 0]] + weights[children[node - n, 1]]

        homes[2 * n - 2], exits[2 * n - 2] = 0, STILL_IN
        parents[0], births[0], sizes[0] = 0, INFINITY, weights[2 * n - 2]
        for node in range(2 * n - 2, -1, -1):
            home = homes[node]
            if node < n:
                if exits[node] == STILL_IN:  # a row so heavy that it was a large side
                    exits[node] = levels[node]
                    stabilities[home] += weights[node] * (unit / levels[node] - unit / births[home])
                continue
            splits = min(weights[children[node - n, 0]], weights[children[node - n, 1]]) >= min_size
            for side in range(2):
                child = children[node - n, side]
                homes[child], exits[child] = home, exits[node]
                if exits[node] != STILL_IN:
                    continue
                if weights[child] < min_size or levels[node] == 0:
                    exits[child] = levels[node]
                elif splits:
                    parents[count], births[count], sizes[count] = home, levels[node], weights[child]
                    homes[child] = count
                    count += 1
                else:
                    continue
                stabilities[home] += weights[child] * (unit / levels[node] - unit / births[home])
    clusters = [np.array(values) for values in (parents[:count], births[:count], sizes[:count])]
    return *clusters, np.array(stabilities[:count]), homes.base[:n], exits.base[:n]


def outlast_descendants(
    const int32_t[::1] parents, const double[::1] stabilities, const uint8_t[::1] allowed
):
    """Whether each cluster is allowed, and as stable as the best choice of clusters below it."""
    cdef double[::1] below = np.zeros(parents.shape[0])
    cdef uint8_t[::1] wins = np.empty(parents.shape[0], np.uint8)
    cdef Py_ssize_t c
    with nogil:
        for c in range(parents.shape[0] - 1, -1, -1):
            wins[c] = allowed[c] and stabilities[c] * (1 + ROUNDING) >= below[c]
            below[parents[c]] += stabilities[c] if wins[c] else below[c]
    return wins.base.view(bool)


def topmost(const int32_t[::1] parents, const uint8_t[::1] marked):
    """For each cluster the highest marked one among itself and its ancestors, or -1."""
    cdef int32_t[::1] found = np.full(parents.shape[0], -1, np.int32)
    cdef Py_ssize_t c
    with nogil:
        for c in range(parents.shape[0]):
            found[c] = c if found[parents[c]] < 0 and marked[c] else found[parents[c]]
    return found.base
