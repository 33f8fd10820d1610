"""Union-find passes over raw merges. One turns those of every algorithm into SciPy's linkage matrix."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport prefetch
from ..core.union_find cimport find_root, find_root_in

import numpy as np


cdef enum:
    AHEAD = 16  # merges between a prefetch and its use
    FIELDS = 3

cdef struct Member:
    int32_t parent
    int32_t size     # at a root, of its cluster,
    uint32_t number  # and that of the cluster in the matrix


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
    """Merge r joins the clusters that hold the two rows `pairs[r]`."""

    cdef const int64_t[:, ::1] pairs
    cdef const double[::1] heights
    cdef int32_t[:, ::1] members
    cdef double[:, ::1] rows
    cdef readonly object matrix

    def __init__(self, const int64_t[:, ::1] pairs, const double[::1] heights):
        cdef Py_ssize_t n = heights.shape[0] + 1
        self.pairs, self.heights = pairs, heights
        self.matrix = self.rows = np.empty((n - 1, 4))
        self.members = np.empty((n, FIELDS), np.int32)

    def start(self):
        """The step over all rows that does what needs no order, such as the first touch of all memory."""
        return bind(self, <Method>Numbering.start_rows)

    def write(self):
        """The step over all merges, which must run on one thread."""
        return bind(self, <Method>Numbering.write_merges)

    cdef int start_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            (<Member*>&self.members[i, 0])[0] = Member(i, 1, i)
        for i in range(task.start, min(task.stop, self.rows.shape[0])):
            self.rows[i, 2] = self.heights[i]
        return 0

    cdef int write_merges(self, Task* task) except -1 nogil:
        cdef Member* members = <Member*>&self.members[0, 0]
        cdef const int64_t* pairs = &self.pairs[0, 0] if task.stop else NULL
        cdef Py_ssize_t r, end, n = self.members.shape[0]
        cdef int32_t a, b, root
        cdef bint were_roots
        for r in range(task.start, task.stop):
            if r + 2 * AHEAD < n - 1:
                for end in range(2):
                    prefetch(&members[pairs[2 * (r + 2 * AHEAD) + end]])
                    prefetch(&members[members[pairs[2 * (r + AHEAD) + end]].parent])
            a = find_root_in(<int32_t*>members, FIELDS, pairs[2 * r])
            b = find_root_in(<int32_t*>members, FIELDS, pairs[2 * r + 1])
            self.rows[r, 0] = min(members[a].number, members[b].number)
            self.rows[r, 1] = max(members[a].number, members[b].number)
            self.rows[r, 3] = members[a].size + members[b].size
            # The larger stays a root, unless both rows were roots: linkages name a cluster by its lowest row.
            were_roots = (a == pairs[2 * r]) & (b == pairs[2 * r + 1])
            root = b if (members[b].size > members[a].size) & (not were_roots) else a
            members[root] = Member(root, members[a].size + members[b].size, n + r)
            members[a ^ b ^ root].parent = root
        return 0
