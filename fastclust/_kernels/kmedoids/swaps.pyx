"""What swapping a medoid for another row would change, from each row's two nearest medoids (FasterPAM).

Let a row be at d from the candidate, at `near` from its nearest medoid and at `far` from its second.
Whichever medoid goes, its cost changes by min(d - near, 0). If that medoid is its own, it changes by a
further clamp(d, near, far) - near. So one pass over a candidate's distances scores all its k swaps.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..core.dispatcher cimport Method, Step, Task, bind
from ..distances.source cimport Block, Source

import numpy as np


cdef enum:
    SIDE = 96  # the most rows, medoids or candidates on a side of a block


cdef inline double shared_change(double d, double near) noexcept nogil:
    return min(d, near) - near


cdef inline double own_change(double d, double near, double far) noexcept nogil:
    return min(max(d, near), far) - near


cdef inline void add_row(
    const double* distances, Py_ssize_t count, double weight, double near, double far, double* shared,
    double* own,
) noexcept nogil:
    cdef Py_ssize_t c
    for c in range(count):
        shared[c] += weight * shared_change(distances[c], near)
        own[c] += weight * own_change(distances[c], near, far)


cdef inline int measure(
    Source source, const int64_t* rows, Py_ssize_t n_rows, const int64_t* others, Py_ssize_t n_others,
    double* scratch,
) except -1 nogil:
    # Leaves the distances at `scratch[row * SIDE + other]`.
    cdef Block block = Block(rows, n_rows, others, n_others, scratch, SIDE, scratch + SIDE * SIDE, False)
    return source.fill(&block)


cdef Py_ssize_t block_bytes(Source source) noexcept:
    return 8 * (SIDE * SIDE + source.scratch_size)


@cython.final
cdef class Ranking:
    """The two nearest medoids of some items of a source, by their places in `medoids`.

    Ties go to the lowest place at first, and after a swap to either. Each method gives a step over the items.
    """

    cdef Source source
    cdef const int64_t[::1] items
    cdef int64_t[::1] medoids
    cdef const double[::1] weights
    cdef int32_t[::1] first, second
    cdef double[::1] near, far
    cdef double[::1] column  # the distances to the candidate of the last trial
    cdef int64_t candidate
    cdef Py_ssize_t swapped

    def __init__(self, Source source, items, weights, medoids, first, near, far):
        """It keeps the last four arrays up to date."""
        self.source, self.items, self.weights, self.medoids = source, items, weights, medoids
        self.first, self.near, self.far = first, near, far
        self.second, self.column = np.empty(len(items), np.int32), np.empty(len(items))

    def rank(self):
        return bind(self, <Method>Ranking.rank_all, block_bytes(self.source))

    def trial(self, int64_t candidate):
        """A task's results are the further change for each medoid, and then the shared change."""
        self.candidate = candidate
        return bind(self, <Method>Ranking.try_candidate, block_bytes(self.source), self.medoids.shape[0] + 1)

    def swap(self, Py_ssize_t place):
        """Put the candidate of the last trial in this place."""
        self.medoids[place], self.swapped = self.candidate, place
        return bind(self, <Method>Ranking.follow_swap, block_bytes(self.source))

    cdef int rank_all(self, Task* task) except -1 nogil:
        cdef Py_ssize_t[SIDE] listed
        cdef Py_ssize_t start = task.start, c, count
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>SIDE)
            for c in range(count):
                listed[c] = start + c
            self.rank_items(listed, count, <double*>task.scratch)
            start += SIDE
        return 0

    cdef int rank_items(self, const Py_ssize_t* listed, Py_ssize_t count, double* scratch) except -1 nogil:
        cdef int64_t[SIDE] items
        cdef Py_ssize_t r, c, i, top = 0, height, k = self.medoids.shape[0]
        for c in range(count):
            i = listed[c]
            items[c], self.first[i], self.near[i], self.far[i] = self.items[i], 0, INFINITY, INFINITY
        while top < k:
            height = min(k - top, <Py_ssize_t>SIDE)
            measure(self.source, &self.medoids[top], height, items, count, scratch)
            for c in range(count):
                for r in range(height):
                    self.meet(listed[c], top + r, scratch[r * SIDE + c])
            top += SIDE
        return 0

    cdef inline void meet(self, Py_ssize_t i, Py_ssize_t place, double d) noexcept nogil:
        if d >= self.far[i]:
            return
        if d >= self.near[i]:
            self.second[i], self.far[i] = place, d
        else:
            self.second[i], self.far[i] = self.first[i], self.near[i]
            self.first[i], self.near[i] = place, d

    cdef int try_candidate(self, Task* task) except -1 nogil:
        cdef double* distances = <double*>task.scratch
        cdef Py_ssize_t start = task.start, i, count
        cdef double d, shared = 0
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>SIDE)
            measure(self.source, &self.candidate, 1, &self.items[start], count, distances)
            for i in range(start, start + count):
                d = self.column[i] = distances[i - start]
                shared += self.weights[i] * shared_change(d, self.near[i])
                task.result[self.first[i]] += self.weights[i] * own_change(d, self.near[i], self.far[i])
            start += SIDE
        task.result[self.medoids.shape[0]] = shared
        return 0

    cdef int follow_swap(self, Task* task) except -1 nogil:
        cdef Py_ssize_t[SIDE] orphans  # which have lost one of their two medoids
        cdef Py_ssize_t i, count = 0
        for i in range(task.start, task.stop):
            if self.swapped == self.first[i] or self.swapped == self.second[i]:
                orphans[count] = i
                count += 1
            else:
                self.meet(i, self.swapped, self.column[i])
            if count == SIDE or (count and i == task.stop - 1):
                self.rank_items(orphans, count, <double*>task.scratch)
                count = 0
        return 0


@cython.final
cdef class SwapScores(Step):
    """A step over the `candidates`: the least change in the cost of `rows` that a swap for each would make.

    The other arrays have an entry for each of the rows, as in a `Ranking` of k medoids.
    """

    cdef Source source
    cdef Py_ssize_t k
    cdef const int64_t[::1] candidates, rows
    cdef const int32_t[::1] first
    cdef const double[::1] weights, near, far
    cdef double[::1] out

    def __init__(self, Source source, Py_ssize_t k, candidates, rows, weights, first, near, far, out):
        self.source, self.k, self.candidates, self.rows = source, k, candidates, rows
        self.weights, self.first, self.near, self.far, self.out = weights, first, near, far, out
        self.scratch_bytes = 8 * (k + 1) * SIDE + block_bytes(source)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t start = task.start
        while start < task.stop:
            self.score(start, min(task.stop - start, <Py_ssize_t>SIDE), <double*>task.scratch)
            start += SIDE
        return 0

    cdef int score(self, Py_ssize_t start, Py_ssize_t count, double* scratch) except -1 nogil:
        cdef double* own = scratch  # at `[medoid * count + candidate]`
        cdef double* shared = own + self.k * count
        cdef double* distances = scratch + (self.k + 1) * SIDE
        cdef Py_ssize_t top = 0, r, c, height
        memset(own, 0, 8 * (self.k + 1) * count)
        while top < self.rows.shape[0]:
            height = min(self.rows.shape[0] - top, <Py_ssize_t>SIDE)
            measure(self.source, &self.rows[top], height, &self.candidates[start], count, distances)
            for r in range(top, top + height):
                add_row(
                    distances + (r - top) * SIDE, count, self.weights[r], self.near[r], self.far[r], shared,
                    own + self.first[r] * count,
                )
            top += SIDE
        for r in range(1, self.k):
            for c in range(count):
                own[c] = min(own[c], own[r * count + c])
        for c in range(count):
            self.out[start + c] = shared[c] + own[c]
        return 0
