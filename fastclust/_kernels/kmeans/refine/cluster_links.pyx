"""Each cluster's nearest others, found from earlier lists of them (as in NN-descent), and so not exact."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from ...core.dispatcher cimport Step, Task
from ...core.tile cimport SQUARES, direct


@cython.final
cdef class Links(Step):
    """A step over the slots of a `LocalSearch`.

    It lists each cluster's `nearest`, and lowers its `prices` to that of its cheapest merge, with `partners`.
    It tries the `old` neighbours, those of the nearest of them, and what `pairs` says that any of these, or
    the cluster itself, has just split from or merged with. Lists come filled with -1, which stands for none.
    """

    cdef const double[:, ::1] means
    cdef const double[::1] totals, lengths
    cdef const int32_t[:, ::1] old
    cdef const int32_t[::1] pairs
    cdef int32_t[:, ::1] nearest
    cdef int32_t[::1] partners
    cdef double[::1] prices

    def __init__(self, means, totals, lengths, old, pairs, nearest, partners, prices):
        self.means, self.totals, self.lengths, self.old, self.pairs = means, totals, lengths, old, pairs
        self.nearest, self.partners, self.prices = nearest, partners, prices
        self.scratch_bytes = 8 * nearest.shape[1] + 4 * len(means)

    cdef int run(self, Task* task) except -1 nogil:
        cdef double* rdists = <double*>task.scratch
        cdef int* seen = <int*>(rdists + self.nearest.shape[1])  # the last cluster to have tried each
        cdef Py_ssize_t c, j
        memset(seen, -1, self.means.shape[0] * sizeof(int))
        for c in range(task.start, task.stop):
            for j in range(self.nearest.shape[1]):
                rdists[j] = INFINITY
            if self.totals[c] > 0:
                self.try_around(c, c, rdists, seen)
                self.try_around(c, self.pairs[c], rdists, seen)
                self.try_around(c, self.nearest[c, 0], rdists, seen)
        return 0

    cdef void try_around(self, Py_ssize_t c, Py_ssize_t guide, double* rdists, int* seen) noexcept nogil:
        cdef Py_ssize_t j, other
        if guide < 0:
            return
        self.try_one(c, guide, rdists, seen)
        for j in range(self.old.shape[1]):
            other = self.old[guide, j]
            if other >= 0:
                self.try_one(c, other, rdists, seen)
                self.try_one(c, self.pairs[other], rdists, seen)

    cdef inline void try_one(self, Py_ssize_t c, Py_ssize_t other, double* rdists, int* seen) noexcept nogil:
        if other < 0 or other == c or self.totals[other] == 0 or seen[other] == c:
            return
        seen[other] = c
        cdef double rdist = direct(SQUARES, &self.means[c, 0], &self.means[other, 0], self.means.shape[1])
        cdef double lightness = self.lengths[other] / self.totals[c] + self.lengths[c] / self.totals[other]
        cdef double price = rdist / lightness  # Ward's, and on the sphere its first order
        if price < self.prices[c]:
            self.partners[c], self.prices[c] = other, price
        cdef int32_t* nearest = &self.nearest[c, 0]
        cdef Py_ssize_t place = self.nearest.shape[1] - 1
        if rdist < rdists[place]:
            while place > 0 and rdist < rdists[place - 1]:
                rdists[place], nearest[place] = rdists[place - 1], nearest[place - 1]
                place -= 1
            rdists[place], nearest[place] = rdist, other
