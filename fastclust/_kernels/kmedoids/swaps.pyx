"""What swapping a medoid for another row would change, from each row's two nearest medoids (FasterPAM).

Let a row be at d from the candidate, at `near` from its nearest medoid and at `far` from its second.
Whichever medoid goes, its cost changes by min(d - near, 0). If that medoid is its own, it changes by a
further clamp(d, near, far) - near. So one pass over a candidate's distances scores all its k swaps.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Method, Step, Task, bind
from ..distances.source cimport Source
from .blocks cimport SIDE, block_bytes, measure

import numpy as np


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
    cdef const int64_t[::1] candidates  # of the last trial,
    cdef double[:, ::1] columns         # and the distances to each
    cdef Py_ssize_t swapped, taken

    def __init__(self, Source source, items, weights, medoids, first, near, far):
        """It keeps the last four arrays up to date."""
        self.source, self.items, self.weights, self.medoids = source, items, weights, medoids
        self.first, self.near, self.far = first, near, far
        self.second, self.columns = np.empty(len(items), np.int32), np.empty((0, len(items)))

    def rank(self):
        return bind(self, <Method>Ranking.rank_all, block_bytes(self.source))

    def trial(self, candidates):
        """A task's results are, for each: the further change for each medoid, and then the shared one."""
        cdef Py_ssize_t count = len(candidates), k = self.medoids.shape[0]
        self.candidates = candidates
        if self.columns.shape[0] < count:
            self.columns = np.empty((count, self.items.shape[0]))
        return bind(self, <Method>Ranking.try_candidates, block_bytes(self.source), count * (k + 1))

    def swap(self, Py_ssize_t taken, Py_ssize_t place):
        """Put the candidate with this number in the last trial in this place."""
        self.medoids[place], self.swapped, self.taken = self.candidates[taken], place, taken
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

    cdef int try_candidates(self, Task* task) except -1 nogil:
        cdef double* distances = <double*>task.scratch
        cdef Py_ssize_t start = task.start, c, count, tried = self.candidates.shape[0]
        cdef Py_ssize_t k = self.medoids.shape[0]
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>SIDE)
            measure(self.source, &self.candidates[0], tried, &self.items[start], count, distances)
            for c in range(tried):
                memcpy(&self.columns[c, start], distances + c * SIDE, 8 * count)
                self.add_changes(distances + c * SIDE, start, count, task.result + c * (k + 1))
            start += SIDE
        return 0

    cdef inline void add_changes(
        self, const double* distances, Py_ssize_t start, Py_ssize_t count, double* changes
    ) noexcept nogil:
        cdef const double* weights = &self.weights[start]
        cdef const double* near = &self.near[start]
        cdef const double* far = &self.far[start]
        cdef const int32_t* first = &self.first[start]
        cdef Py_ssize_t i
        cdef double shared = 0
        for i in range(count):
            shared += weights[i] * shared_change(distances[i], near[i])
            changes[first[i]] += weights[i] * own_change(distances[i], near[i], far[i])
        changes[self.medoids.shape[0]] += shared

    cdef int follow_swap(self, Task* task) except -1 nogil:
        cdef Py_ssize_t[SIDE] orphans  # which have lost one of their two medoids
        cdef Py_ssize_t i, count = 0
        for i in range(task.start, task.stop):
            if self.swapped == self.first[i] or self.swapped == self.second[i]:
                orphans[count] = i
                count += 1
            else:
                self.meet(i, self.swapped, self.columns[self.taken, i])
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


def best_of_each_cluster(
    const int32_t[::1] labels, const double[::1] changes, Py_ssize_t k, Py_ssize_t count
):
    """The places of the `count` least changes under each label, ascending. Ties go to the first.

    An infinite change is never among them.
    """
    cdef int64_t[:, ::1] best = np.full((k, count), -1, np.int64)
    cdef double[:, ::1] least = np.full((k, count), INFINITY)
    cdef Py_ssize_t i, c, rank
    with nogil:
        for i in range(labels.shape[0]):
            c, rank = labels[i], count - 1
            if changes[i] < least[c, rank]:
                while rank and changes[i] < least[c, rank - 1]:
                    best[c, rank], least[c, rank] = best[c, rank - 1], least[c, rank - 1]
                    rank -= 1
                best[c, rank], least[c, rank] = i, changes[i]
    return np.sort(best.base[best.base >= 0])
