"""The farthest pair of rows of two clusters, in few columns.

The merges that made a cluster are a tree of bounding boxes, and complete linkage keeps that tree compact and
shallow. So branch and bound in two such trees reads few of their rows.
"""

cimport cython

from ...core.tile cimport ABSOLUTES, SQUARES, add_difference

import numpy as np


cdef struct Search:
    const double* parts
    Py_ssize_t d
    Norm norm
    bint unit
    double largest, limit


@cython.final
cdef class MergeBoxes:
    """For the merges of `n` rows. A cost is the sum of the `norm`, without its root.

    `unit` says that no row is longer than 1, but for rounding.
    """

    def __init__(self, Py_ssize_t n, Py_ssize_t d, int norm, bint unit):
        self.parts, self.d, self.norm, self.unit = np.empty((n - 1, 2, LOWS + 2 * d)), d, <Norm>norm, unit

    cdef void describe(self, Py_ssize_t merge, const double* row, double* part) noexcept nogil:
        # Writes the part of the cluster that this merge made, or else of the row.
        cdef Py_ssize_t j, d = self.d
        part[MERGE], part[SIDES] = merge, 0
        for j in range(LOWS, LOWS + d):
            if merge < 0:
                part[j] = part[d + j] = row[j - LOWS]
            else:
                part[j] = min(self.parts[merge, 0, j], self.parts[merge, 1, j])
                part[d + j] = max(self.parts[merge, 0, d + j], self.parts[merge, 1, d + j])
                part[SIDES] += part[d + j] - part[j]

    cdef double farthest(self, const double* a, const double* b, double limit) noexcept nogil:
        # The cost of two parts, or else something between `limit` and it.
        cdef Search search = Search(&self.parts[0, 0, 0], self.d, self.norm, self.unit, 0, limit)
        cdef Py_ssize_t j
        for j in range(LOWS, LOWS + self.d):  # rows lie on each face of a box
            search.largest = max(search.largest, add_difference(self.norm, 0, widest(a + j, b + j, self.d)))
        descend(&search, a, b, corners(&search, a, b))
        return search.largest

    cdef double squared_ceiling(self, double cost) noexcept nogil:
        # The greatest squared Euclidean distance of two rows at this cost, with room for underflow.
        if self.norm == SQUARES:
            return cost
        return cost * cost * (1 if self.norm == ABSOLUTES else self.d) + 1e-300


cdef inline double widest(const double* a, const double* b, Py_ssize_t d) noexcept nogil:
    return max(a[d] - b[0], b[d] - a[0])


cdef inline double corners(const Search* search, const double* a, const double* b) noexcept nogil:
    # The cost of the farthest corners. Rounding is monotonic, so no two rows of the boxes exceed it.
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(LOWS, LOWS + search.d):
        total = add_difference(search.norm, total, widest(a + j, b + j, search.d))
    return min(total, antipodal_bound(a, b, search.d)) if search.unit and total > 2 else total


cdef inline double antipodal_bound(const double* a, const double* b, Py_ssize_t d) noexcept nogil:
    # Near opposite points of a sphere the distance hardly changes, so corners rule out few boxes. But
    # |x - y|^2 = 2 |x|^2 + 2 |y|^2 - |x + y|^2, and the boxes bound the last term well.
    cdef double least, total = 4 + 2.0 ** -40  # far more than the rounding of the lengths and the sums
    cdef Py_ssize_t j
    for j in range(LOWS, LOWS + d):
        least = max(a[j] + b[j], -(a[d + j] + b[d + j]), 0)
        total -= least * least
    return total


cdef void descend(Search* search, const double* a, const double* b, double bound) noexcept nogil:
    # Splits the larger box, and tries its farther part first.
    cdef Py_ssize_t stride = LOWS + 2 * search.d
    cdef const double* first
    cdef double first_bound
    while bound > search.largest and search.largest <= search.limit:
        if a[SIDES] < b[SIDES]:
            a, b = b, a
        if a[SIDES] == 0:
            search.largest = bound
            return
        first = search.parts + <Py_ssize_t>a[MERGE] * 2 * stride
        a = first + stride
        first_bound, bound = corners(search, first, b), corners(search, a, b)
        if first_bound < bound:
            first, a, first_bound, bound = a, first, bound, first_bound
        descend(search, first, b, first_bound)
