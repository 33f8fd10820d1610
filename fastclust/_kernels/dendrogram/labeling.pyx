"""Union-find passes over raw merges. One turns those of every algorithm into SciPy's linkage matrix."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..core.simd cimport prefetch

import numpy as np


cdef enum:
    AHEAD = 16

cdef struct Member:
    int32_t parent    # or minus the size of its cluster, at the root
    uint32_t cluster  # at the root, its number in the matrix


cdef inline int32_t root_of(Member* members, int32_t i) noexcept nogil:
    cdef int32_t parent
    while members[i].parent >= 0:
        parent = members[i].parent
        if members[parent].parent >= 0:
            members[i].parent = members[parent].parent
        i = parent
    return i


cdef inline int32_t link(Member* members, int32_t a, int32_t b) noexcept nogil:
    # Of two roots the larger stays one, and is returned.
    cdef int32_t root = b if members[a].parent > members[b].parent else a
    members[root].parent = members[a].parent + members[b].parent
    members[a ^ b ^ root].parent = root
    return root


def closes_cycle(const int64_t[:, ::1] pairs, Py_ssize_t n):
    """For each edge, whether earlier edges already connect its two rows."""
    cdef int32_t[:, ::1] storage = np.full((n, 2), -1, np.int32)
    cdef Member* members = <Member*>&storage[0, 0]
    cdef uint8_t[::1] closes = np.empty(pairs.shape[0], np.uint8)
    cdef Py_ssize_t r
    cdef int32_t a, b
    with nogil:
        for r in range(pairs.shape[0]):
            a, b = root_of(members, pairs[r, 0]), root_of(members, pairs[r, 1])
            closes[r] = a == b
            if a != b:
                link(members, a, b)
    return closes.base.view(bool)


@cython.final
cdef class Numbering:
    """Merge r joins the clusters that hold the two rows `pairs[r]`. Ranges must be written in order."""

    cdef const int64_t[:, ::1] pairs
    cdef const double[::1] heights
    cdef int32_t[:, ::1] members
    cdef readonly object matrix

    def __init__(self, const int64_t[:, ::1] pairs, const double[::1] heights):
        cdef Py_ssize_t i, n = heights.shape[0] + 1
        self.pairs, self.heights = pairs, heights
        self.members, self.matrix = np.empty((n, 2), np.int32), np.empty((n - 1, 4))
        for i in range(n):
            self.members[i, 0], self.members[i, 1] = -1, i

    def write(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Member* members = <Member*>&self.members[0, 0]
        cdef double[:, ::1] matrix = self.matrix
        cdef Py_ssize_t r, end, n = self.members.shape[0]
        cdef int32_t a, b
        with nogil:
            for r in range(start, stop):
                for end in range(2 if r + 2 * AHEAD < stop else 0):
                    prefetch(&members[self.pairs[r + 2 * AHEAD, end]])
                    prefetch(&members[max(members[self.pairs[r + AHEAD, end]].parent, 0)])
                a, b = root_of(members, self.pairs[r, 0]), root_of(members, self.pairs[r, 1])
                matrix[r, 0] = min(members[a].cluster, members[b].cluster)
                matrix[r, 1] = max(members[a].cluster, members[b].cluster)
                a = link(members, a, b)
                members[a].cluster = n + r
                matrix[r, 2], matrix[r, 3] = self.heights[r], -members[a].parent
