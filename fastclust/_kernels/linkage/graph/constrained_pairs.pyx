"""The costs of a graph's edges, from the distances between rows."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memset

from ...core.dispatcher cimport Method as StepMethod, Step, Task, bind
from ...distances.source cimport Block, Source
from ..clusters cimport COMPLETE, Clusters, Merge, Method, Moments, gone_share, is_squared, unite_moments

import numpy as np


cdef enum:
    SIDE = 48  # of a block of distances
    SHARED_NS = 200000


@cython.final
cdef class RowLists(Clusters):
    """Clusters as linked lists of rows, under any metric. Even two of them are compared on all threads.

    The rows of a cluster have shares that sum to 1. The distance of two is the largest, or else the mean by
    those shares, over their pairs of rows. That of their means is the mean square less both variances.
    """

    cdef Source source
    cdef object pool
    cdef int64_t[::1] next_row  # or -1. The list of a cluster starts at the row of its own number.
    cdef double[::1] shares
    cdef int64_t[::1] rows      # first `own_rows` of one cluster, then those of the ones it is compared with
    cdef double[::1] totals     # of each of the latter
    cdef Py_ssize_t own_rows

    def __init__(self, Method method, moments, Source source, pool):
        Clusters.__init__(self, method, moments, source.pair_ns, SIDE * SIDE + source.scratch_size)
        self.source, self.pool = source, pool
        self.next_row, self.shares = np.full(self.n, -1, np.int64), np.ones(self.n)
        self.rows, self.totals = np.empty(self.n, np.int64), np.empty(self.n)

    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef double divisor = self.moments_of[merge.kept].divisor + self.moments_of[merge.gone].divisor
        cdef double kept_share = merge.kept_weight / (merge.kept_weight + merge.gone_weight)
        self.rescale(merge.gone, gone_share(merge))
        self.next_row[self.rescale(merge.kept, kept_share)] = merge.gone
        unite_moments(self, merge, merge.cost * divisor if is_squared(self.method) else 0)

    cdef int64_t rescale(self, int64_t row, double factor) noexcept nogil:
        # The shares of a cluster. Returns its last row.
        while True:
            self.shares[row] *= factor
            if self.next_row[row] < 0:
                return row
            row = self.next_row[row]

    cdef int costs_from(
        self, int64_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) except -1 nogil:
        cdef Py_ssize_t c, row, stop = self.gather(i, 0)
        cdef Moments own = self.moments_of[i], other
        self.own_rows = stop
        for c in range(count):
            stop = self.gather(others[c], stop)
        self.total_all(stop - self.own_rows, scratch)
        for c in range(count - 1, -1, -1):  # back through the rows, of which a cluster's own is its first
            out[c], row, other = 0, -1, self.moments_of[others[c]]
            while row != others[c]:
                stop -= 1
                row = self.rows[stop]
                out[c] = folded(self.method, out[c], self.shares[row], self.totals[stop])
            out[c] = max(out[c] - own.variance - other.variance, 0) / (own.divisor + other.divisor)
        return 0

    cdef Py_ssize_t gather(self, int64_t row, Py_ssize_t stop) noexcept nogil:
        while row >= 0:
            self.rows[stop], row, stop = row, self.next_row[row], stop + 1
        return stop

    cdef int total_all(self, Py_ssize_t count, double* scratch) except -1 nogil:
        cdef double row_ns = self.own_rows * (self.source.pair_ns + 0.3)
        cdef Task task = Task(0, count, 0, scratch, NULL)
        if count * row_ns < SHARED_NS:
            return self.total_some(&task)
        with gil:
            step = bind(self, <StepMethod>RowLists.total_some, self.scratch_size * sizeof(double))
            self.pool.over(step, count, row_ns, min(SIDE, 1 + int(5e6 / row_ns)))
        return 0

    cdef int total_some(self, Task* task) except -1 nogil:
        # For these of the other rows, the largest or the mean distance, or its square, to the own rows.
        cdef double* tile = <double*>task.scratch
        cdef Block block = Block(NULL, 0, NULL, 0, tile, SIDE, tile + SIDE * SIDE, False)
        cdef Py_ssize_t first = self.own_rows + task.start, stop = self.own_rows + task.stop, own, r, c
        cdef Method method = self.method
        cdef double share, distance
        cdef double* totals = &self.totals[0]
        while first < stop:
            block.others, block.n_others, own = &self.rows[first], min(stop - first, SIDE), 0
            memset(totals + first, 0, block.n_others * sizeof(double))
            while own < self.own_rows:
                block.rows, block.n_rows = &self.rows[own], min(self.own_rows - own, SIDE)
                self.source.fill(&block)
                for r in range(block.n_rows):
                    share = self.shares[block.rows[r]]
                    for c in range(block.n_others):
                        distance = tile[r * SIDE + c] ** 2 if is_squared(method) else tile[r * SIDE + c]
                        totals[first + c] = folded(method, totals[first + c], share, distance)
                own += SIDE
            first += SIDE
        return 0


cdef inline double folded(Method method, double total, double share, double value) noexcept nogil:
    return max(total, value) if method == COMPLETE else total + share * value


@cython.final
cdef class EdgeLengths(Step):
    """Writes the distance between the ends of each edge. Edges that share their first end make one block."""

    cdef Source source
    cdef const int64_t[::1] firsts, seconds
    cdef double[::1] lengths

    def __init__(self, Source source, firsts, seconds, lengths):
        self.source, self.firsts, self.seconds, self.lengths = source, firsts, seconds, lengths
        self.scratch_bytes = source.scratch_size * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Block block = Block(NULL, 1, NULL, 0, NULL, 0, <double*>task.scratch, False)
        cdef Py_ssize_t stop, e = task.start
        for stop in range(task.start + 1, task.stop + 1):
            if stop == task.stop or self.firsts[stop] != self.firsts[e]:
                block.rows, block.others, block.out = &self.firsts[e], &self.seconds[e], &self.lengths[e]
                block.n_others, e = stop - e, stop
                self.source.fill(&block)
        return 0
