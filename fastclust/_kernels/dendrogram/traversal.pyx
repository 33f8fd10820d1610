"""Passes over a tree. Leaves are nodes 0 to n-1, and merge i makes node n+i."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

import numpy as np


cpdef enum Fault:
    NONE
    UNKNOWN_CLUSTER
    JOINED_CLUSTER
    BAD_HEIGHT
    WRONG_SIZE


def read_matrix(const double[:, :] matrix, int64_t[:, ::1] children, int64_t[::1] sizes, double[::1] heights):
    """Write what a linkage matrix holds, up to its first faulty row. Returns that row and its fault."""
    cdef Py_ssize_t i = 0, side, n = matrix.shape[0] + 1
    cdef uint8_t[::1] joined = np.zeros(2 * n, np.uint8)
    cdef Fault fault = NONE
    cdef double given
    with nogil:
        sizes[:n], heights[:n] = 1, 0
        for i in range(n - 1):
            sizes[n + i], heights[n + i] = 0, matrix[i, 2]
            for side in range(2):
                given = matrix[i, side]
                if not (0 <= given < n + i and given == <int64_t>given):
                    fault = UNKNOWN_CLUSTER
                    break
                children[i, side] = <int64_t>given
                sizes[n + i] += sizes[children[i, side]]
                fault = JOINED_CLUSTER if joined[children[i, side]] else fault
                joined[children[i, side]] = True
            if fault == NONE and not 0 <= heights[n + i] < INFINITY:
                fault = BAD_HEIGHT
            if fault == NONE and sizes[n + i] != matrix[i, 3]:
                fault = WRONG_SIZE
            if fault != NONE:
                break
    return i, fault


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
