"""Finds nearest clusters in whole rows of their matrix, of which not all need be held.

A merge rewrites one row and no column. Instead it enters a log, and a row replays the log when it is next
read. So memory is never written down a column, and each row can be brought up to date by another thread.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint64_t

from ...core.simd cimport LANES64, f64v, first_bit, load64, lowest64, min64, not_above64, splat64
from ..clusters cimport AVERAGE, CENTROID, COMPLETE, MEDIAN, WARD, Merge, Method, lance_williams
from ..merge_loop cimport NEVER, MergeLoop, set_nearest

import numpy as np


cdef enum:
    STRETCH = 4 * LANES64


@cython.final
cdef class MatrixLoop(MergeLoop):
    """`rows[slots[i]]` holds the costs of cluster i, and infinity for itself and for those absorbed.

    For each slot, `replayed` is the time up to which its row knows the merges, and `last_read` counts reads.
    A slot of -1 means that the row is not held: the caller then loads the row that is `wanted`.
    """

    cdef readonly object rows, slots, replayed, last_read
    cdef readonly Py_ssize_t latest  # the cluster whose row was last read, unless all are held
    cdef double[:, ::1] row_at
    cdef int64_t[::1] slot_of, replayed_at, last_read_at
    cdef double[::1] weights         # as they were before this round
    cdef object storage
    cdef Merge* log                  # from the time `began`
    cdef Py_ssize_t began, noted, reads

    def __init__(self, clusters, rows, pool, earlier, chosen):
        """If there is a row for each cluster, the caller fills them all."""
        MergeLoop.__init__(self, clusters, pool, earlier, chosen)
        cdef char[::1] storage = np.empty(self.n * sizeof(Merge), np.int8)
        self.storage, self.log, self.began, self.noted = storage, <Merge*>&storage[0], self.now, self.now
        self.rows = self.row_at = rows
        self.slots = self.slot_of = np.arange(self.n) if len(rows) == self.n else np.full(self.n, -1)
        self.replayed = self.replayed_at = np.full(len(rows), self.now)
        self.last_read = self.last_read_at = np.zeros(len(rows), np.int64)
        self.weights, self.keeps_later = clusters.moments[:, 0].copy(), True
        self.search_ns, self.merge_ns = 20 + self.n, 50 + 2 * self.n

    def end_round(self):
        self.note_log()

    cdef int search(self, Py_ssize_t i, double limit, double* scratch) except -1 nogil:
        if not self.can_merge(i):
            return 0
        cdef const double* row = self.updated_row(i)
        cdef Py_ssize_t first = self.first_left, nearest = first + first_least(row + first, self.n - first)
        if not row[nearest] < INFINITY:
            raise ValueError("sums of distances are beyond the range of float64; scale them down")
        set_nearest(self, i, nearest, row[nearest])
        return 1

    cdef bint can_merge(self, Py_ssize_t i) noexcept nogil:
        if self.row_at.shape[0] == self.n:
            return True
        if self.slot_of[i] < 0:
            self.wanted = i
            return False
        self.reads += 1
        self.last_read_at[self.slot_of[i]], self.latest = self.reads, i
        return True

    cdef void note_merge(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef Py_ssize_t first = self.first_left, count = self.n - first
        cdef const double* other = self.updated_row(merge.gone) + first
        cdef double* row = self.updated_row(merge.kept) + first
        cdef Method method = self.clusters.method
        if method == COMPLETE:  # a constant method lets the loop use vectors
            combine(COMPLETE, merge[0], row, other, &self.weights[first], count)
        elif method == WARD:
            combine(WARD, merge[0], row, other, &self.weights[first], count)
        elif method == CENTROID or method == MEDIAN:
            combine(CENTROID, merge[0], row, other, &self.weights[first], count)
        else:
            combine(AVERAGE, merge[0], row, other, &self.weights[first], count)
        self.log[self.state[merge.kept].born - 1 - self.began] = merge[0]
        if not self.in_round:
            self.note_log()

    cdef void note_log(self) noexcept nogil:
        # Lets rows see the newest merges.
        cdef const Merge* merge
        while self.noted < self.now:
            merge = &self.log[self.noted - self.began]
            self.slot_of[merge.gone] = -1
            self.weights[merge.kept] = self.clusters.moments_of[merge.kept].weight
            self.noted += 1
        while self.state[self.first_left].born == NEVER:
            self.first_left += 1

    cdef double* updated_row(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t slot = self.slot_of[i], replayed = self.replayed_at[slot]
        cdef Py_ssize_t count = self.noted - replayed
        cdef const Merge* merges = self.log + (replayed - self.began)
        cdef double* row = &self.row_at[slot, 0]
        cdef Method method = self.clusters.method
        cdef volatile double _fetched
        cdef Py_ssize_t line
        if count > self.n // 64:  # much of the row is needed, and it comes quicker in order
            for line in range(self.first_left // 8, self.n // 8):
                _fetched = row[8 * line]
        if method == COMPLETE:
            replay(COMPLETE, merges, count, row, self.weights[i])
        elif method == WARD:
            replay(WARD, merges, count, row, self.weights[i])
        elif method == CENTROID or method == MEDIAN:
            replay(CENTROID, merges, count, row, self.weights[i])
        else:
            replay(AVERAGE, merges, count, row, self.weights[i])
        self.replayed_at[slot] = self.noted
        return row


cdef inline void combine(
    Method method, Merge merge, double* row, const double* other, const double* weights, Py_ssize_t count
) noexcept nogil:
    # Turns the kept cluster's costs into the merged one's.
    cdef Py_ssize_t j
    for j in range(count):
        row[j] = lance_williams(method, merge, row[j], other[j], weights[j])


cdef inline void replay(
    Method method, const Merge* merges, Py_ssize_t count, double* row, double weight
) noexcept nogil:
    # Brings the costs of a cluster of this weight up to date with the merges of others.
    cdef Py_ssize_t e, kept, gone
    for e in range(count):
        kept, gone = merges[e].kept, merges[e].gone
        row[kept], row[gone] = lance_williams(method, merges[e], row[kept], row[gone], weight), INFINITY


cdef inline Py_ssize_t first_least(const double* values, Py_ssize_t count) noexcept nogil:
    # The last stretch overlaps the one before, so there are no odd ends.
    cdef Py_ssize_t j, v, at = 0, last = count - STRETCH
    cdef f64v[4] lows
    cdef uint64_t found = 0
    if last < 0:
        for j in range(1, count):
            at = j if values[j] < values[at] else at
        return at
    for v in range(4):
        lows[v] = splat64(INFINITY)
    for j in range((count + STRETCH - 1) // STRETCH):
        for v in range(4):
            lows[v] = min64(lows[v], load64(values + min(j * STRETCH, last) + v * LANES64))
    cdef double low = lowest64(min64(min64(lows[0], lows[1]), min64(lows[2], lows[3])))
    j = 0
    while not found:
        at, j = min(j, last), j + STRETCH
        for v in range(4):
            found |= <uint64_t>not_above64(load64(values + at + v * LANES64), splat64(low)) << v * LANES64
    return at + first_bit(found)
