"""Distances between clusters in whole rows, of which not all need be held.

A merge rewrites one row and no column. Instead it enters a log, and a row replays the log when it is next
read. So memory is never written down a column, and seldom read that way.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .lance_williams cimport Logged, Merge, replay, update_row
from .nn_chain cimport NOT_YET, Finder, Link, least

import numpy as np


cdef enum:
    # The sweep of bench/test_matrix_linkage.py sets these.
    CACHED_SIDE = 1200   # a smaller matrix stays in the cache
    MISS_IN_UPDATES = 6  # what a read down a column of a larger one costs


cdef class LazyMatrix(Finder):
    """`rows[slots[p]]` holds the distances from position p, and infinity for itself and for those gone.

    A slot of -1 means that the row is not held. The caller then loads the row that is `wanted`.
    """

    cdef double[:, ::1] rows
    cdef int64_t[::1] slots, replayed, last_read
    cdef double[::1] masses
    cdef object storage
    cdef Logged* log
    cdef readonly Py_ssize_t log_size, wanted, latest
    cdef Py_ssize_t first  # all earlier positions are gone
    cdef int64_t reads
    cdef unsigned char[::1] is_young
    cdef Py_ssize_t young  # clusters that were made in this matrix and are still there

    def __init__(self, clusters, items, rows, slots, replayed, last_read):
        """`replayed` and `last_read` have one entry for each slot."""
        Finder.__init__(self, clusters, items)
        self.rows, self.slots, self.replayed, self.last_read = rows, slots, replayed, last_read
        self.masses, self.storage = np.empty(self.n), np.empty(self.n * sizeof(Logged), np.uint8)
        self.is_young = np.zeros(self.n, np.uint8)
        cdef unsigned char[::1] storage = self.storage
        self.log = <Logged*>&storage[0]
        cdef Py_ssize_t p
        for p in range(self.n):
            self.masses[p] = self.clusters.records[self.items[p]].mass

    cdef double* row(self, Py_ssize_t position) noexcept nogil:
        cdef int64_t slot = self.slots[position]
        if slot < 0:
            self.wanted = position
            return NULL
        cdef double* row = &self.rows[slot, 0]
        cdef const Logged* entries = self.log + self.replayed[slot]
        cdef Py_ssize_t count = self.log_size - self.replayed[slot]
        if self.rows.shape[0] == self.n and (self.n <= CACHED_SIDE or self.young * MISS_IN_UPDATES < count):
            self.look_up(entries, count, position)
        else:
            self.recompute(entries, count, row, self.masses[position])
        self.reads += 1
        self.replayed[slot], self.last_read[slot], self.latest = self.log_size, self.reads, position
        return row

    cdef void look_up(self, const Logged* entries, Py_ssize_t count, Py_ssize_t position) noexcept nogil:
        # A younger cluster's row has the distance already. One that is gone reads the diagonal instead.
        cdef double* row = &self.rows[position, 0]
        cdef const double* column = &self.rows[0, position]
        cdef const int64_t* slots = &self.slots[0]
        cdef Py_ssize_t e, kept, n = self.n
        for e in range(count):
            kept = entries[e].kept
            row[kept] = column[(kept if slots[kept] >= 0 else position) * n]
            row[entries[e].dropped] = INFINITY

    cdef void recompute(
        self, const Logged* entries, Py_ssize_t count, double* row, double mass
    ) noexcept nogil:
        cdef volatile double _fetched
        cdef Py_ssize_t line
        if count > self.n // 64:  # much of the row is needed, and it comes quicker in order
            for line in range(self.first // 8, self.n // 8):
                _fetched = row[8 * line]
        replay(self.clusters.method, entries, count, row, mass)

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil:
        cdef const double* row = self.row(position)
        link[0] = Link(NOT_YET, 0)
        if row != NULL:
            link[0] = least(row + self.first, self.n - self.first)
            link.position += self.first
        return 0

    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil:
        cdef const double* other = self.row(dropped)
        cdef double* row = self.row(kept)
        if row == NULL or other == NULL:
            return 0
        cdef Merge merge = self.clusters.join(self.items[kept], self.items[dropped], distance)
        cdef Py_ssize_t first = self.first, count = self.n - first
        update_row(self.clusters.method, merge, row + first, other + first, &self.masses[first], count)
        self.masses[kept] = self.clusters.records[self.items[kept]].mass
        cdef Logged* entry = self.log + self.log_size
        entry.kept, entry.dropped, entry.merge = kept, dropped, merge
        self.log_size += 1
        self.young += 1 - self.is_young[kept] - self.is_young[dropped]
        self.is_young[kept] = True
        self.replayed[self.slots[kept]], self.slots[dropped] = self.log_size, -1
        while self.clusters.records[self.items[self.first]].count == 0:
            self.first += 1
        return 1
