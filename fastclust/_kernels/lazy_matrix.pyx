"""Distances between clusters in whole rows, of which not all need be held.

A merge rewrites one row and no column. Instead it enters a log, and a row replays the log when it is next
read. So memory is only ever read along rows.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .clusters cimport AVERAGE, CENTROID, COMPLETE, MEDIAN, WARD, Merge, Method, updated
from .merge_order cimport NOT_YET, Finder, Link, least

import numpy as np


cdef enum:
    CACHED_SIDE = 1000  # a smaller matrix stays in the cache

cdef struct Entry:
    int kept, dropped
    Merge merge


cdef class LazyMatrix(Finder):
    """`rows[slots[p]]` holds the distances from position p, and infinity for itself and for those gone.

    A slot of -1 means that the row is not held. The caller then loads the row that is `wanted`.
    """

    cdef double[:, ::1] rows
    cdef int64_t[::1] slots, replayed, last_read
    cdef double[::1] masses
    cdef object storage
    cdef Entry* log
    cdef readonly Py_ssize_t log_size, wanted, latest
    cdef int64_t reads

    def __init__(self, clusters, items, rows, slots, replayed, last_read):
        """`replayed` and `last_read` have one entry for each slot."""
        Finder.__init__(self, clusters, items)
        self.rows, self.slots, self.replayed, self.last_read = rows, slots, replayed, last_read
        self.masses, self.storage = np.empty(self.n), np.empty(self.n * sizeof(Entry), np.uint8)
        cdef unsigned char[::1] storage = self.storage
        self.log = <Entry*>&storage[0]
        cdef Py_ssize_t p
        for p in range(self.n):
            self.masses[p] = self.clusters.records[self.items[p]].mass

    cdef double* row(self, Py_ssize_t position) noexcept nogil:
        cdef int64_t slot = self.slots[position]
        if slot < 0:
            self.wanted = position
            return NULL
        cdef double* row = &self.rows[slot, 0]
        cdef const Entry* entry = self.log + self.replayed[slot]
        cdef Py_ssize_t count = self.log_size - self.replayed[slot], line
        cdef Method method = self.clusters.method
        cdef volatile double touched
        if count > self.n // 64 and self.n > CACHED_SIDE:  # the replay would fetch the row in no order
            for line in range(self.n // 8):
                touched = row[8 * line]
        if method == COMPLETE:
            replay(COMPLETE, entry, count, row, 0)
        elif method == WARD:
            replay(WARD, entry, count, row, self.masses[position])
        elif method == CENTROID or method == MEDIAN:
            replay(CENTROID, entry, count, row, 0)
        else:
            replay(AVERAGE, entry, count, row, 0)
        self.reads += 1
        self.replayed[slot], self.last_read[slot], self.latest = self.log_size, self.reads, position
        return row

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil:
        cdef const double* row = self.row(position)
        link[0] = Link(NOT_YET, 0) if row == NULL else least(row, self.n)
        return 0

    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil:
        cdef const double* other = self.row(dropped)
        cdef double* row = self.row(kept)
        if row == NULL or other == NULL:
            return 0
        cdef Merge merge = self.clusters.join(self.items[kept], self.items[dropped], distance)
        cdef Method method = self.clusters.method
        cdef const double* masses = &self.masses[0]
        cdef Py_ssize_t p, n = self.n
        if method == COMPLETE:
            for p in range(n):
                row[p] = updated(COMPLETE, merge, row[p], other[p], 0)
        elif method == WARD:
            for p in range(n):
                row[p] = updated(WARD, merge, row[p], other[p], masses[p])
        elif method == CENTROID or method == MEDIAN:
            for p in range(n):
                row[p] = updated(CENTROID, merge, row[p], other[p], 0)
        else:
            for p in range(n):
                row[p] = updated(AVERAGE, merge, row[p], other[p], 0)
        self.masses[kept] = self.clusters.records[self.items[kept]].mass
        cdef Entry* entry = self.log + self.log_size
        entry.kept, entry.dropped, entry.merge = kept, dropped, merge
        self.log_size += 1
        self.replayed[self.slots[kept]], self.slots[dropped] = self.log_size, -1
        return 1


cdef inline void replay(Method method, const Entry* log, Py_ssize_t count, double* row, double mass) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(count):
        row[log[e].kept] = updated(method, log[e].merge, row[log[e].kept], row[log[e].dropped], mass)
        row[log[e].dropped] = INFINITY
