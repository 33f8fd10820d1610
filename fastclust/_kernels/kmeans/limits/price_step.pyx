"""A damped Newton step on the prices, from the rows that lie near the borders between clusters.

Raising the price of a against that of b by x moves about x times their border's density from a to b. With
these linear loads, each cluster in turn takes the price that meets its limits, until none has far to go
(over-relaxed Gauss-Seidel). The step is only a guess: no result's exactness depends on it.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from ...core.dispatcher cimport Step, Task

import numpy as np


cdef enum:
    MOST_SWEEPS = 300
    MOST_VISITS = 50_000_000  # of borders, in all sweeps
    BORDER_ROWS = 300         # of a cluster, from which its densities are estimated, unless more must move
    WIDTH_CHANGE = 4          # the largest factor in one step

cdef double RELAXATION = 1.6
cdef double TOLERANCE = 0.003    # the last sweep moves less than this share of the excess
cdef double LEAST_DAMPING = 0.1  # of a cluster that meets its limits, over the mean


cdef inline double miss(double load, double price, double low, double high) noexcept nogil:
    return fabs(load - min(max(load, high if price > 0 else low), low if price < 0 else high))


def excess_of(const double[::1] loads, const double[::1] prices, double low, double high):
    """By how much the clusters miss the loads that their prices ask for, all together."""
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(loads.shape[0]):
        total += miss(loads[c], prices[c], low, high)
    return total


@cython.final
cdef class PriceStep(Step):
    """A step of one item, which finds the next `prices`, and `widths` that suit the step after.

    A cluster without borders would change its price by about `radius` times its width. The result is the mean
    radius that the clusters have used, weighted by their misses.
    """

    cdef const int64_t[:, ::1] borders
    cdef const double[::1] old_prices, old_widths, loads
    cdef readonly object prices, widths
    cdef double[::1] new_prices, new_widths, changes
    cdef double[::1] stiffness  # the load that a cluster loses for each unit of its price, with the damping
    cdef int64_t[::1] starts    # of each cluster's neighbours and densities
    cdef int32_t[::1] neighbors
    cdef double[::1] densities
    cdef double low, high, radius, row, excess
    cdef Py_ssize_t k

    def __init__(self, prices, loads, widths, borders, double low, double high, double radius, double row):
        """The widths and borders are those of a `PricedSearch`, in which a mean row counts as `row`."""
        self.old_prices, self.loads, self.old_widths, self.borders = prices, loads, widths, borders
        self.low, self.high, self.radius, self.row = low, high, radius, row
        self.k, self.excess, self.results = len(prices), excess_of(loads, prices, low, high), 1
        self.prices, self.widths, self.changes, self.stiffness = np.zeros((4, self.k))
        self.new_prices, self.new_widths = self.prices, self.widths
        cdef Py_ssize_t a, b, size = 1
        for a in range(self.k):
            for b in range(self.k):
                size += self.borders[a, b] != 0
        size = min(2 * size, self.k * self.k)
        self.starts = np.zeros(self.k + 1, np.int64)
        self.neighbors, self.densities = np.empty(size, np.int32), np.empty(size)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c
        for c in range(self.k):
            self.list_borders(c)
        for _ in range(min(<Py_ssize_t>MOST_SWEEPS, MOST_VISITS // (self.starts[self.k] + self.k) + 1)):
            if not self.sweep() > TOLERANCE * self.excess:
                break
        for c in range(self.k):
            self.new_prices[c] = self.old_prices[c] + self.changes[c]
            task.result[0] += self.miss(c) / self.excess * fabs(self.changes[c]) / self.old_widths[c]
        return 0

    cdef inline double miss(self, Py_ssize_t c) noexcept nogil:
        return miss(self.loads[c], self.old_prices[c], self.low, self.high)

    cdef void list_borders(self, Py_ssize_t a) noexcept nogil:
        cdef const double* widths = &self.old_widths[0]
        cdef Py_ssize_t b, count = self.starts[a]
        cdef double counted = 0, density
        cdef double pull = self.miss(a) + LEAST_DAMPING * self.excess / self.k
        cdef double stiffness = pull / (self.radius * widths[a])
        for b in range(self.k):
            if (self.borders[a, b] or self.borders[b, a]) and a != b:
                density = (self.borders[a, b] / widths[a] + self.borders[b, a] / widths[b]) / 2
                self.neighbors[count], self.densities[count] = b, density
                stiffness += density
                counted += self.borders[a, b]
                count += 1
        self.starts[a + 1], self.stiffness[a] = count, stiffness
        cdef double wanted = min(max(self.miss(a), BORDER_ROWS * self.row), max(self.loads[a], 0) / 2)
        cdef double factor = (wanted + self.row) / (counted + self.row)
        self.new_widths[a] = widths[a] * min(max(factor, 1.0 / WIDTH_CHANGE), <double>WIDTH_CHANGE)

    cdef double sweep(self) noexcept nogil:
        # Returns the amount that it has moved.
        cdef const double* stiffness = &self.stiffness[0]
        cdef double* changes = &self.changes[0]
        cdef Py_ssize_t c, border
        cdef double load, price, slope, new, moved = 0
        for c in range(self.k):
            load = self.loads[c] - stiffness[c] * changes[c]
            for border in range(self.starts[c], self.starts[c + 1]):
                load += self.densities[border] * changes[self.neighbors[border]]
            price, slope = self.old_prices[c] + changes[c], RELAXATION / stiffness[c]
            new = max(price + slope * (load - self.high), 0) + min(price + slope * (load - self.low), 0)
            changes[c] = new - self.old_prices[c]
            moved += fabs(new - price) * stiffness[c]
        return moved
