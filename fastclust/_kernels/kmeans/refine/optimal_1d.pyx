"""The cheapest way to cut sorted values into clusters, when each pays a penalty beside its sum of squares.

Of two starts for the last cluster, the later one wins from some end onward and never loses again. So a queue
of starts, each with the first end that it wins, solves the recurrence in about linear time.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t

import numpy as np


# Of the values before a place, as offsets from the mean of their stretch.
cdef struct Prefix:
    double weight, total, squares
    double least  # what they cost at the least, with the penalties


cdef inline int heed_signals(size_t step) except -1 nogil:
    # These loops cannot be cut into tasks, so they look for Ctrl-C themselves.
    if step % 2 ** 19 == 2 ** 19 - 1:
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline double scatter(const Prefix* start, const Prefix* end) noexcept nogil:
    # The weight of a few light values can vanish in the rounding of the prefixes, while their total does not.
    cdef double weight = max(end.weight - start.weight, 1e-16 * end.weight + 1e-300)
    cdef double total = end.total - start.total
    return (end.squares - start.squares) - total * total / weight


cdef inline bint overtakes(const Prefix* later, const Prefix* earlier, const Prefix* end) noexcept nogil:
    return later.least + scatter(later, end) < earlier.least + scatter(earlier, end)


@cython.final
cdef class PenalizedCuts:
    """Different `values`, ascending, with positive `weights`."""

    cdef const double[::1] values, weights
    cdef double[:, ::1] prefixes
    cdef int32_t[::1] starts, queue, wins_from
    cdef unsigned char[::1] cuts

    def __init__(self, const double[::1] values, const double[::1] weights):
        self.values, self.weights = values, weights
        self.prefixes = np.empty((values.shape[0] + 1, sizeof(Prefix) // 8))
        self.starts, self.queue, self.wins_from = np.empty((3, values.shape[0] + 1), np.int32)

    def cut(self, double penalty):
        """The places where the best clusters begin, and their sum of squares.

        And for each place, what the values before it cost at the least, with the penalties.
        """
        cdef Py_ssize_t i, place, first = 0, n = self.values.shape[0]
        cdef double gap = 0, a = 0, b = 0, cost = 0
        cdef double[::1] least = np.zeros(n + 1)
        cdef const Prefix* prefixes = <Prefix*>&self.prefixes[0, 0]
        self.cuts = np.zeros(n, np.uint8)
        with nogil:
            # No cluster spans a gap that costs more than the penalty. Starting afresh keeps the sums' digits.
            for i in range(1, n + 1):
                if i < n:
                    gap, a, b = self.values[i] - self.values[i - 1], self.weights[i - 1], self.weights[i]
                if i == n or gap * gap * a * b > penalty * (a + b):
                    self.sum_up(first, i)
                    self.solve(i - first, penalty)
                    cost += self.trace(first, i - first)
                    for place in range(first + 1, i + 1):
                        least[place] = least[first] + prefixes[place - first].least
                    first = i
        return np.flatnonzero(self.cuts), cost, least.base

    cdef int sum_up(self, Py_ssize_t first, Py_ssize_t last) except -1 nogil:
        cdef Prefix* prefixes = <Prefix*>&self.prefixes[0, 0]
        cdef long double weight = 0, total = 0, squares = 0
        cdef double offset, mean = self.values[first]
        cdef Py_ssize_t i
        for i in range(first, last):
            weight += self.weights[i]
            total += self.weights[i] * (self.values[i] - mean)
        mean += <double>(total / weight)
        weight = total = 0
        prefixes[0] = Prefix(0, 0, 0, 0)
        for i in range(first, last):
            heed_signals(i)
            offset = self.values[i] - mean
            weight += self.weights[i]
            total += self.weights[i] * offset
            squares += self.weights[i] * offset * offset
            prefixes[i - first + 1] = Prefix(<double>weight, <double>total, <double>squares, 0)
        return 0

    cdef int solve(self, Py_ssize_t size, double penalty) except -1 nogil:
        cdef Prefix* at = <Prefix*>&self.prefixes[0, 0]
        cdef int32_t* queue = &self.queue[0]
        cdef int32_t* wins_from = &self.wins_from[0]
        cdef Py_ssize_t i, loses, wins, step, head = 0, tail = 0
        queue[0], wins_from[0] = 0, 1
        for i in range(1, size + 1):
            heed_signals(i)
            while head < tail and wins_from[head + 1] <= i:
                head += 1
            self.starts[i] = queue[head]
            at[i].least = at[queue[head]].least + scatter(at + queue[head], at + i) + penalty
            if i == size or not overtakes(at + i, at + queue[tail], at + size):
                continue
            while tail >= head and overtakes(at + i, at + queue[tail], at + max(wins_from[tail], i + 1)):
                tail -= 1
            wins = i + 1
            if tail >= head:  # gallop, then bisect, to the first end that it wins
                loses, step = max(wins_from[tail], i + 1), 1
                while loses + step < size and not overtakes(at + i, at + queue[tail], at + loses + step):
                    loses, step = loses + step, 2 * step
                wins = min(loses + step, size)
                while wins - loses > 1:
                    if overtakes(at + i, at + queue[tail], at + (loses + wins) // 2):
                        wins = (loses + wins) // 2
                    else:
                        loses = (loses + wins) // 2
            tail += 1
            queue[tail], wins_from[tail] = i, wins
        return 0

    cdef double trace(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        cdef const Prefix* at = <Prefix*>&self.prefixes[0, 0]
        cdef double cost = 0
        while end > 0:
            cost += max(scatter(at + self.starts[end], at + end), 0.0)
            end = self.starts[end]
            self.cuts[first + end] = True
        return cost
