"""Each row's mean distance to its own cluster and to the nearest other, from one sweep."""

from libc.stdint cimport int64_t

from .simd cimport LANES64, f64v, load64, splat64, total64
from .source cimport Block
from .sweep cimport Sweep, complete_square

import numpy as np


cdef inline double add_up(const double* values, Py_ssize_t count) noexcept nogil:
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef double total = 0
    cdef Py_ssize_t j, steps = count // (2 * LANES64)
    if steps:
        for j in range(steps):
            even += load64(values + 2 * j * LANES64)
            odd += load64(values + (2 * j + 1) * LANES64)
        total = total64(even + odd)
    for j in range(steps * 2 * LANES64, count):
        total += values[j]
    return total


cdef class MeanDistances(Sweep):
    """The items are sorted by cluster, and the cluster at position p runs from `starts[p]` to `stops[p]`.

    An item meets the others in order, so it needs just one running sum, which ends with each cluster.
    """

    cdef const int64_t[::1] starts, stops
    cdef double[::1] running, own, nearest

    def __init__(self, source, items, starts, stops, own, nearest):
        Sweep.__init__(self, source, items)
        self.starts, self.stops, self.own, self.nearest = starts, stops, own, nearest
        self.running = np.zeros(self.n)

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        cdef double* running = &self.running[left]
        cdef const double* row
        cdef Py_ssize_t r, c, stop, width = block.n_others
        self.source.fill(block)
        if block.upper:
            complete_square(block, 0)
        for r in range(block.n_rows):
            row = block.out + r * block.stride
            for c in range(width):
                running[c] += row[c]
            if self.stops[top + r] == top + r + 1:
                for c in range(width):
                    self.close(left + c, top + r)
            c = width if block.upper else 0
            while c < width:
                stop = self.stops[left + c] - left
                self.running[top + r] += add_up(row + c, min(stop, width) - c)
                if stop <= width:
                    self.close(top + r, left + c)
                c = stop
        return 0

    cdef inline void close(self, Py_ssize_t item, Py_ssize_t member) noexcept nogil:
        # The item has met all of the member's cluster.
        cdef int64_t size = self.stops[member] - self.starts[member]
        if self.starts[item] == self.starts[member]:
            self.own[item] = self.running[item] / max(size - 1, 1)
        else:
            self.nearest[item] = min(self.nearest[item], self.running[item] / size)
        self.running[item] = 0
