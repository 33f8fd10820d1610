"""A sample sort of edges: they are dealt into buckets between those of a sample, which sort alone."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t, uint64_t

from ..core.dispatcher cimport Method, Task, bind
from ..rows.key_sort cimport Key, precedes, sort_keys
from ..rows.pages cimport touch

import numpy as np


cdef enum:
    PART_EDGES = 16384
    MOST_PARTS = 256
    BUCKETS = 256
    SAMPLE = 16 * BUCKETS


def sort_edges(pairs, lengths, pool, bint ties_by_row):
    """Sorted copies. Equal lengths stay in their order, or else go by their first row, then their second."""
    cdef Py_ssize_t n = len(lengths), parts = min(n // PART_EDGES + 1, MOST_PARTS)
    if n == 0:
        return pairs, lengths
    pairs, lengths = np.ascontiguousarray(pairs), np.ascontiguousarray(lengths)
    cdef EdgeSort sort = EdgeSort(pairs, lengths, ties_by_row, parts)
    touch((sort.keys.base, sort.pairs_out.base, sort.lengths_out.base), pool)
    pool.over(bind(sort, <Method>EdgeSort.count_parts), parts, 8 * n / parts)
    counts = sort.cursors.base.T
    counts[:] = counts.cumsum().reshape(counts.shape) - counts
    pool.over(bind(sort, <Method>EdgeSort.scatter_parts), parts, 5 * n / parts)
    pool.over(bind(sort, <Method>EdgeSort.sort_buckets), len(counts), 15 * n / len(counts))
    return sort.pairs_out.base, sort.lengths_out.base.view(np.float64)


@cython.final
cdef class EdgeSort:
    cdef const int64_t[:, ::1] pairs
    cdef const uint64_t[::1] lengths
    cdef int64_t[:, ::1] pairs_out, cursors  # of each part in each bucket
    cdef uint64_t[::1] lengths_out
    cdef uint64_t[:, ::1] keys
    cdef uint8_t[::1] bucket_of
    cdef Key[BUCKETS] bounds
    cdef bint ties_by_row

    def __init__(self, pairs, lengths, bint ties_by_row, Py_ssize_t parts):
        """A single part goes into a single bucket."""
        cdef Py_ssize_t n = len(lengths)
        self.pairs, self.lengths, self.ties_by_row = pairs, lengths.view(np.uint64), ties_by_row
        self.pairs_out, self.lengths_out = np.empty((n, 2), np.int64), np.empty(n, np.uint64)
        self.keys, self.bucket_of = np.empty((n, 2), np.uint64), np.zeros(n, np.uint8)
        self.cursors = np.zeros((parts, BUCKETS if parts > 1 else 1), np.int64)
        if parts > 1:
            self.draw_bounds()

    cdef draw_bounds(self):
        cdef uint64_t[:, ::1] room = np.empty((2 * SAMPLE, 2), np.uint64)
        cdef Key* sample = <Key*>&room[0, 0]
        cdef Py_ssize_t r
        for r in range(SAMPLE):
            sample[r] = self.key_of(r * self.lengths.shape[0] // SAMPLE)
        sort_keys(sample, SAMPLE, sample + SAMPLE)
        for r in range(BUCKETS):
            self.bounds[r] = sample[r * (SAMPLE // BUCKETS)]

    cdef inline Key key_of(self, Py_ssize_t r) noexcept nogil:
        cdef uint64_t tie = self.pairs[r, 0] << 32 | self.pairs[r, 1] if self.ties_by_row else r
        return Key(self.lengths[r] & INT64_MAX, tie)

    cdef inline Py_ssize_t start_of(self, Py_ssize_t part) noexcept nogil:
        return part * self.lengths.shape[0] // self.cursors.shape[0]

    cdef int count_parts(self, Task* task) except -1 nogil:
        cdef Py_ssize_t part, r, bucket, half
        cdef Key key
        for part in range(task.start, task.stop):
            for r in range(self.start_of(part), self.start_of(part + 1)):
                key, bucket, half = self.key_of(r), 0, self.cursors.shape[1] // 2
                while half:
                    bucket += half & -<Py_ssize_t>precedes(self.bounds[bucket + half], key)
                    half >>= 1
                self.bucket_of[r] = bucket
            for r in range(self.start_of(part), self.start_of(part + 1)):
                self.cursors[part, self.bucket_of[r]] += 1
        return 0

    cdef int scatter_parts(self, Task* task) except -1 nogil:
        cdef Py_ssize_t part, r
        cdef int64_t* cursor
        for part in range(task.start, task.stop):
            for r in range(self.start_of(part), self.start_of(part + 1)):
                cursor = &self.cursors[part, self.bucket_of[r]]
                (<Key*>&self.keys[cursor[0], 0])[0] = self.key_of(r)
                cursor[0] += 1
        return 0

    cdef int sort_buckets(self, Task* task) except -1 nogil:
        cdef const int64_t* stops = &self.cursors[self.cursors.shape[0] - 1, 0]
        cdef Key* keys = <Key*>&self.keys[0, 0]
        cdef Py_ssize_t bucket, r, start
        cdef uint64_t tie
        for bucket in range(task.start, task.stop):
            start = stops[bucket - 1] if bucket else 0
            sort_keys(keys + start, stops[bucket] - start, <Key*>&self.pairs_out[0, 0] + start)
            for r in range(start, stops[bucket]):
                self.lengths_out[r], tie = keys[r].length, keys[r].tie
                if self.ties_by_row:
                    self.pairs_out[r, 0], self.pairs_out[r, 1] = tie >> 32, tie & 0xFFFFFFFFU
                else:
                    self.pairs_out[r, 0], self.pairs_out[r, 1] = self.pairs[tie, 0], self.pairs[tie, 1]
        return 0
