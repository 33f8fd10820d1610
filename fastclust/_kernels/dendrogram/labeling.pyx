"""Union-find passes over raw merges. One turns those of every algorithm into SciPy's linkage matrix."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport prefetch, prefetch_to_write
from ..core.union_find cimport find_root
from ..rows.pages cimport touch

import numpy as np


cdef enum:
    AHEAD = 16  # merges between a prefetch and its use
    POLLED_EDGES = 1 << 20  # between two looks for Ctrl-C

# Eight bytes, so that none lies across two cache lines.
cdef struct Member:
    int32_t link     # the parent, or at a root minus the size of its cluster
    uint32_t number  # at a root, that of its cluster in the matrix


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
            if (r + 1) % POLLED_EDGES == 0:
                with gil:
                    PyErr_CheckSignals()
    return closes.base.view(bool)


def linkage_matrix(pairs, heights, Py_ssize_t stretch, bint lowest_rows, pool):
    """Merge r joins the clusters that hold the two rows `pairs[r]`. They go a `stretch` at a time.

    If those are the `lowest_rows` of their clusters, and the lower comes first, no root need be looked up.
    """
    cdef Numbering numbering = Numbering(np.ascontiguousarray(pairs), heights, stretch, lowest_rows)
    touch((numbering.rows.base, numbering.members.base), pool)
    pool.over(bind(numbering, <Method>Numbering.start_rows), len(heights) + 1, 4)
    step = bind(numbering, <Method>Numbering.turn_stretch)
    while numbering.first < len(heights) or numbering.merged:
        numbering.count = min(len(heights) - numbering.first, stretch)
        pool.over(step, max(numbering.count, numbering.merged), 6 if lowest_rows else 30)
        numbering.merge()
    return numbering.rows.base


@cython.final
cdef class Numbering:
    cdef const int64_t[:, ::1] pairs
    cdef const double[::1] heights
    cdef int32_t[:, ::1] members
    cdef uint32_t[::1] ends  # of the merges of the stretch: their roots at its start, and then their numbers
    cdef int32_t[::1] sizes
    cdef double[:, ::1] rows
    cdef bint lowest_rows
    cdef Py_ssize_t first, count  # the stretch
    cdef Py_ssize_t merged        # the length of the one before it, whose rows are yet to be written

    def __init__(
        self, const int64_t[:, ::1] pairs, const double[::1] heights, Py_ssize_t stretch, bint lowest_rows
    ):
        cdef Py_ssize_t n = heights.shape[0] + 1
        self.pairs, self.heights, self.lowest_rows = pairs, heights, lowest_rows
        self.rows = np.empty((n - 1, 4))
        self.members = np.empty((n, 2), np.int32)
        self.ends = np.empty(2 * min(stretch, n), np.uint32)
        self.sizes = np.empty(min(stretch, n), np.int32)

    cdef merge(self):
        cdef Member* members = <Member*>&self.members[0, 0]
        cdef uint32_t* ends = &self.ends[0]
        cdef int32_t* sizes = &self.sizes[0]
        cdef Py_ssize_t r, count = self.count, number = self.members.shape[0] + self.first
        cdef int32_t a, b, b_wins, size
        cdef bint lowest_rows = self.lowest_rows
        with nogil:
            for r in range(count):
                prefetch_to_write(&members[ends[2 * min(r + AHEAD, count - 1)]])
                prefetch_to_write(&members[ends[2 * min(r + AHEAD, count - 1) + 1]])
                a, b = root_of(members, ends[2 * r]), root_of(members, ends[2 * r + 1])
                sizes[r] = size = -(members[a].link + members[b].link)
                ends[2 * r], ends[2 * r + 1] = members[a].number, members[b].number
                if lowest_rows:
                    members[a] = Member(-size, number + r)
                    continue
                # The larger stays a root, so no path is longer than log n, though none is shortened.
                # Writing both is quicker than waiting to learn which.
                b_wins = -<int32_t>(members[b].link < members[a].link)
                members[a] = Member(b & b_wins | -size & ~b_wins, number + r)
                members[b] = Member(a & ~b_wins | -size & b_wins, number + r)
        self.first, self.merged = self.first + count, count

    cdef int start_rows(self, Task* task) except -1 nogil:
        # Does what needs no order.
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            (<Member*>&self.members[i, 0])[0] = Member(-1, i)
        for i in range(task.start, min(task.stop, self.rows.shape[0])):
            self.rows[i, 2] = self.heights[i]
        return 0

    cdef int turn_stretch(self, Task* task) except -1 nogil:
        self.write_rows(task.start, min(task.stop, self.merged))
        if task.start < self.count:
            self.find_ends(task.start, min(task.stop, self.count))
        return 0

    cdef void write_rows(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t r, first = self.first - self.merged
        for r in range(start, stop):
            self.rows[first + r, 0] = min(self.ends[2 * r], self.ends[2 * r + 1])
            self.rows[first + r, 1] = max(self.ends[2 * r], self.ends[2 * r + 1])
            self.rows[first + r, 3] = self.sizes[r]

    cdef void find_ends(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef const Member* members = <Member*>&self.members[0, 0]
        cdef const int64_t* rows = &self.pairs[self.first, 0]
        cdef Py_ssize_t at, last = 2 * stop - 1
        if self.lowest_rows:
            for at in range(2 * start, last + 1):
                self.ends[at] = rows[at]
            return
        # Most paths are short, and a step that proves idle costs less than a branch that cannot be predicted.
        for at in range(2 * start, last + 1):
            prefetch(&members[rows[min(at + 4 * AHEAD, last)]])
            prefetch(&members[above(members, rows[min(at + 2 * AHEAD, last)])])
            self.ends[at] = root_of(members, above(members, above(members, rows[at])))


cdef inline int32_t above(const Member* members, int32_t i) noexcept nogil:
    # The parent, or a root itself, without a branch.
    cdef int32_t link = members[i].link
    return link ^ ((link ^ i) & link >> 31)


cdef inline int32_t root_of(const Member* members, int32_t i) noexcept nogil:
    while members[i].link >= 0:
        i = members[i].link
    return i
