"""Each row's mean distance to its own cluster, itself included, and to the nearest other.

The rows are sorted by cluster.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..core.simd cimport LANES64, f64v, load64, splat64, total64
from ..core.transpose cimport complete_square
from .all_pairs cimport Sweep
from .source cimport LONGEST_SIDE, Block, Source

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


cdef class AllPairs(Sweep):
    """The cluster at position p runs from `starts[p]` to `stops[p]`.

    An item meets the others in order, so it needs just one running sum, which ends with each cluster.
    """

    cdef const int64_t[::1] starts, stops
    cdef double[::1] running, own, nearest

    def __init__(self, source, items, starts, stops, own, nearest):
        Sweep.__init__(self, source, items)
        self.starts, self.stops, self.own, self.nearest = starts, stops, own, nearest
        self.running, self.in_waves = np.zeros(self.n), True

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        cdef double* running = &self.running[left]
        cdef const double* row
        cdef Py_ssize_t r, c, stop, width = block.n_others
        self.source.fill(block)
        if block.upper:
            complete_square(block.out, block.n_rows, block.stride, 0)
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
            self.own[item] = self.running[item] / size
        else:
            self.nearest[item] = min(self.nearest[item], self.running[item] / size)
        self.running[item] = 0


cdef class NearClusters:
    """Measures a row only against those clusters that a bound cannot rule out.

    Cluster c holds the items from `ends[c]` to `ends[c + 1]`.
    """

    cdef Source source
    cdef const int64_t[::1] items, ends, labels
    cdef double[::1] own, nearest

    def __init__(self, Source source, ends, labels, own, nearest):
        self.source, self.items = source, np.arange(source.n, dtype=np.int64)
        self.ends, self.labels, self.own, self.nearest = ends, labels, own, nearest

    def visit(self, const int64_t[::1] rows, const double[:, ::1] bounds):
        """Settle up to `source.side` rows, and return how many pairs that took.

        `bounds[c, r]` is not above the mean distance of row r to cluster c, and infinite for its own.
        """
        cdef const int64_t[::1] likeliest = np.argmin(bounds, axis=0).astype(np.int64)
        cdef double[::1] tile = np.empty(self.source.side * len(rows)), scratch = self.source.new_scratch()
        cdef int64_t[LONGEST_SIDE] chosen
        cdef Block block = Block(NULL, 0, &chosen[0], 0, &tile[0], rows.shape[0], &scratch[0], False)
        cdef Py_ssize_t r, c, turn, pairs = 0
        cdef bint first
        with nogil:
            for r in range(rows.shape[0]):
                self.nearest[rows[r]] = INFINITY
            for turn in range(2):
                for c in range(bounds.shape[0]):
                    block.n_others = 0
                    for r in range(rows.shape[0]):
                        first = c == likeliest[r] or c == self.labels[rows[r]]
                        if first if turn == 0 else not first and bounds[c, r] < self.nearest[rows[r]]:
                            chosen[block.n_others] = rows[r]
                            block.n_others += 1
                    if block.n_others:
                        self.measure(c, &block)
                        pairs += block.n_others * (self.ends[c + 1] - self.ends[c])
        return pairs

    cdef int measure(self, Py_ssize_t cluster, Block* block) except -1 nogil:
        # The mean distances of the block's others to the cluster.
        cdef double[LONGEST_SIDE] sums
        cdef Py_ssize_t top = self.ends[cluster], stop = self.ends[cluster + 1], size = stop - top, r, c
        cdef const double* row
        cdef int64_t i
        for c in range(block.n_others):
            sums[c] = 0
        while top < stop:
            block.rows, block.n_rows = &self.items[top], min(self.source.side, stop - top)
            self.source.fill(block)
            for r in range(block.n_rows):
                row = block.out + r * block.stride
                for c in range(block.n_others):
                    sums[c] += row[c]
            top += block.n_rows
        for c in range(block.n_others):
            i = block.others[c]
            if self.labels[i] == cluster:
                self.own[i] = sums[c] / size
            else:
                self.nearest[i] = min(self.nearest[i], sums[c] / size)
        return 0
