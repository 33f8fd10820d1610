"""Union-find passes over raw merges. One turns those of every algorithm into SciPy's linkage matrix."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..core.simd cimport prefetch
from ..core.union_find cimport find_root

import numpy as np


cdef enum:
    AHEAD = 16  # merges between a prefetch and its use
    NUMBER = 0  # the columns of `Numbering.clusters`
    SIZE = 1


def closes_cycle(const int64_t[:, ::1] pairs, Py_ssize_t n):
    """For each edge, whether earlier edges already connect its two rows."""
    cdef int32_t[::1] parent = np.arange(n, dtype=np.int32)
    cdef uint8_t[::1] closes = np.empty(pairs.shape[0], np.uint8)
    cdef Py_ssize_t r
    cdef int32_t a, b
    with nogil:
        for r in range(pairs.shape[0]):
            a, b = find_root(&parent[0], pairs[r, 0]), find_root(&parent[0], pairs[r, 1])
            closes[r] = a == b
            parent[max(a, b)] = min(a, b)
    return closes.base.view(bool)


@cython.final
cdef class Numbering:
    """Merge r joins the clusters that hold the two rows `pairs[r]`. Ranges must be written in order."""

    cdef const int64_t[:, ::1] pairs
    cdef const double[::1] heights
    cdef int32_t[::1] parent
    cdef uint32_t[:, ::1] clusters  # at each root, its cluster's number in the matrix and its size
    cdef readonly object matrix

    def __init__(self, const int64_t[:, ::1] pairs, const double[::1] heights):
        cdef Py_ssize_t i, n = heights.shape[0] + 1
        self.pairs, self.heights, self.matrix = pairs, heights, np.empty((n - 1, 4))
        self.parent, self.clusters = np.empty(n, np.int32), np.empty((n, 2), np.uint32)
        for i in range(n):
            self.parent[i], self.clusters[i, NUMBER], self.clusters[i, SIZE] = i, i, 1

    def write(self, Py_ssize_t start, Py_ssize_t stop):
        cdef int32_t* parent = &self.parent[0]
        cdef uint32_t[:, ::1] clusters = self.clusters
        cdef double[:, ::1] matrix = self.matrix
        cdef Py_ssize_t r, end, n = clusters.shape[0]
        cdef int32_t a, b, near
        with nogil:
            for r in range(start, stop):
                for end in range(2):
                    prefetch(&parent[self.pairs[min(r + 2 * AHEAD, n - 2), end]])
                    near = parent[self.pairs[min(r + AHEAD, n - 2), end]]
                    prefetch(&parent[near])
                    prefetch(&clusters[near, NUMBER])
                a, b = find_root(parent, self.pairs[r, 0]), find_root(parent, self.pairs[r, 1])
                matrix[r, 0] = min(clusters[a, NUMBER], clusters[b, NUMBER])
                matrix[r, 1] = max(clusters[a, NUMBER], clusters[b, NUMBER])
                a, b = (a, b) if clusters[a, SIZE] >= clusters[b, SIZE] else (b, a)
                parent[b], clusters[a, NUMBER] = a, n + r
                clusters[a, SIZE] += clusters[b, SIZE]
                matrix[r, 2], matrix[r, 3] = self.heights[r], clusters[a, SIZE]
