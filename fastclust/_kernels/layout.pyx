"""Passes over a checked tree. Leaves are nodes 0 to n-1, and merge i makes node n+i."""

from libc.stdint cimport int64_t

import numpy as np


def place_nodes(const int64_t[:, ::1] children, const int64_t[::1] sizes, int64_t[::1] starts):
    """Write where each node's run of leaves starts, with each first child on the left."""
    cdef Py_ssize_t i, n = children.shape[0] + 1
    with nogil:
        starts[2 * n - 2] = 0
        for i in range(n - 2, -1, -1):
            starts[children[i, 0]] = starts[n + i]
            starts[children[i, 1]] = starts[n + i] + sizes[children[i, 0]]


def raise_to_children(const int64_t[:, ::1] children, double[::1] heights):
    """Raise the height of each node to the greatest in its subtree."""
    cdef Py_ssize_t i, n = children.shape[0] + 1
    with nogil:
        for i in range(n - 1):
            heights[n + i] = max(heights[n + i], heights[children[i, 0]], heights[children[i, 1]])


def cophenetic_rows(
    const int64_t[::1] places, const int64_t[::1] joins, const double[::1] heights, double[::1] out,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Write these rows of the condensed form. `joins[p]` is the merge that joins places p and p+1."""
    cdef Py_ssize_t i, j, p, n = places.shape[0]
    cdef double[::1] by_place = np.empty(n)
    cdef int64_t latest
    cdef double* row
    with nogil:
        for i in range(start, min(stop, n - 1)):
            # Two leaves first meet at the latest of the merges that lie between them.
            latest = 0
            for p in range(places[i], n - 1):
                latest = max(latest, joins[p])
                by_place[p + 1] = heights[latest]
            latest = 0
            for p in range(places[i] - 1, -1, -1):
                latest = max(latest, joins[p])
                by_place[p] = heights[latest]
            row = &out[i * (2 * n - i - 1) // 2]
            for j in range(i + 1, n):
                row[j - i - 1] = by_place[places[j]]
