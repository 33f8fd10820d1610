"""Passes over a tree. Leaves are nodes 0 to n-1, and merge i makes node n+i."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from ..core.dispatcher cimport Step, Task

import numpy as np


def read_matrix(const double[:, :] matrix, int64_t[:, ::1] children, int64_t[::1] sizes, double[::1] heights):
    """Write what a linkage matrix holds. Other kernels trust the result, so any fault is refused here."""
    cdef Py_ssize_t i, side, child, n = matrix.shape[0] + 1
    cdef uint8_t[::1] joined = np.zeros(2 * n, np.uint8)
    with nogil:
        sizes[:n], heights[:n] = 1, 0
        for i in range(n - 1):
            for side in range(2):
                if not (0 <= matrix[i, side] < n + i and matrix[i, side] == <int64_t>matrix[i, side]):
                    refuse(matrix, i, "joins a cluster that does not exist by then")
                child = <int64_t>matrix[i, side]
                if joined[child]:
                    refuse(matrix, i, "joins a cluster that is already joined")
                children[i, side], joined[child] = child, True
            sizes[n + i], heights[n + i] = sizes[children[i, 0]] + sizes[children[i, 1]], matrix[i, 2]
            if not 0 <= heights[n + i] < INFINITY:
                refuse(matrix, i, "has a height that is negative, NaN or infinite")
            if sizes[n + i] != matrix[i, 3]:
                refuse(matrix, i, "has a size that is not the sum of its clusters' sizes")


cdef int refuse(const double[:, :] matrix, Py_ssize_t row, const char* fault) except -1 with gil:
    raise ValueError(f"row {row} of the linkage matrix, {list(matrix[row])}, {fault.decode()}")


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


cdef class CopheneticRows(Step):
    """Writes rows 0 to n-2 of the condensed form. `joins[p]` is the merge that joins places p and p+1."""

    cdef const int64_t[::1] places, joins
    cdef const double[::1] heights
    cdef double[::1] out

    def __init__(self, places, joins, heights, out):
        self.places, self.joins, self.heights, self.out = places, joins, heights, out
        self.scratch_bytes = len(places) * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i, j, p, n = self.places.shape[0]
        cdef double* by_place = <double*>task.scratch
        cdef double* row
        cdef int64_t latest
        for i in range(task.start, task.stop):
            # Two leaves first meet at the latest of the merges that lie between them.
            latest = 0
            for p in range(self.places[i], n - 1):
                latest = max(latest, self.joins[p])
                by_place[p + 1] = self.heights[latest]
            latest = 0
            for p in range(self.places[i] - 1, -1, -1):
                latest = max(latest, self.joins[p])
                by_place[p] = self.heights[latest]
            row = &self.out[i * (2 * n - i - 1) // 2]
            for j in range(i + 1, n):
                row[j - i - 1] = by_place[self.places[j]]
        return 0
