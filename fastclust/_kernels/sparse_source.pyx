"""Distances between sparse rows: the sizes of the two rows, less what they have in common."""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, int64_t

from .reader cimport Reader, convert_row
from .simd cimport LANES64, abs64, f64v, load64, splat64, store64
from .source cimport HALF, ROOT, Block, Shape, Source
from .tile cimport PANEL64, SQUARES, Norm, add_gap

import numpy as np

# A difference below this share of its terms has lost too many digits, so the pair is summed directly.
cdef double CANCELLED = 1.0 / 64


cdef class SparseSource(Source):
    """The rows of a sparse `reader`, with their `columns` numbered below `d`. The norm is not LARGEST.

    The scratch is one dense panel, which holds zeros between calls.
    """

    cdef Reader reader
    cdef const int64_t* starts
    cdef const int32_t[::1] columns
    cdef double[::1] values, sizes
    cdef Norm norm
    cdef Shape shape

    def __init__(self, Reader reader, const int32_t[::1] columns, Py_ssize_t d, int norm, Shape shape):
        cdef Py_ssize_t n = reader.table.n, i, at
        self.reader, self.starts, self.columns = reader, reader.table.starts, columns
        self.norm, self.shape = <Norm>norm, shape
        self.values, self.sizes = np.empty(columns.shape[0] + 1), np.zeros(n)
        with nogil:
            for i in range(n):
                convert_row(&reader.table, i, &self.values[self.starts[i]])
                for at in range(self.starts[i], self.starts[i + 1]):
                    self.sizes[i] = add_gap(self.norm, self.sizes[i], self.values[at])
        Source.__init__(self, n, 4 + 0.2 * columns.shape[0] / n, PANEL64 * d)

    def arrays(self):
        """The starts, columns and values of the rows as they are compared, and the number of columns."""
        values = self.values.base[: self.columns.shape[0]]
        return self.reader.owners[1].base, self.columns.base, values, self.scratch_size // PANEL64

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef double[PANEL64] common
        cdef Py_ssize_t left = 0, width, r, c
        while left < block.n_others:
            width = min(<Py_ssize_t>PANEL64, block.n_others - left)
            self.scatter(block.others + left, width, 1, block.scratch)
            for r in range(left + width if block.upper else block.n_rows):
                self.overlap(block.rows[r], block.scratch, common)
                for c in range(width):
                    block.out[r * block.stride + left + c] = self.distance(
                        block.rows[r], block.others[left + c], common[c]
                    )
            self.scatter(block.others + left, width, 0, block.scratch)
            left += width
        return 0

    cdef void scatter(
        self, const int64_t* rows, Py_ssize_t count, double factor, double* panel
    ) noexcept nogil:
        cdef Py_ssize_t lane, at
        for lane in range(count):
            for at in range(self.starts[rows[lane]], self.starts[rows[lane] + 1]):
                panel[<Py_ssize_t>self.columns[at] * PANEL64 + lane] = factor * self.values[at]

    cdef void overlap(self, int64_t i, const double* panel, double* common) noexcept nogil:
        # A column that either row lacks adds exactly 0, so it does not matter which row is in the panel.
        cdef f64v[2] sums
        cdef f64v x, y
        cdef Py_ssize_t at, half
        sums[0] = sums[1] = splat64(0)
        for at in range(self.starts[i], self.starts[i + 1]):
            x = splat64(self.values[at])
            for half in range(2):
                y = load64(panel + <Py_ssize_t>self.columns[at] * PANEL64 + half * LANES64)
                if self.norm == SQUARES:
                    sums[half] += x * y
                else:
                    sums[half] += (abs64(x) + abs64(y) - abs64(x - y)) * splat64(0.5)
        store64(common, sums[0])
        store64(common + LANES64, sums[1])

    cdef inline double distance(self, int64_t i, int64_t j, double common) noexcept nogil:
        cdef double sizes = 2 if self.shape == HALF else self.sizes[i] + self.sizes[j]
        cdef double total = sizes - 2 * common
        if total < CANCELLED * sizes:
            total = self.direct(i, j)
        return sqrt(total) if self.shape == ROOT else min(total / 2, 2) if self.shape == HALF else total

    cdef double direct(self, int64_t i, int64_t j) noexcept nogil:
        cdef int64_t a = self.starts[i], a_stop = self.starts[i + 1]
        cdef int64_t b = self.starts[j], b_stop = self.starts[j + 1]
        cdef bint in_a, in_b
        cdef double total = 0, gap
        while a < a_stop or b < b_stop:
            in_a = a < a_stop and (b == b_stop or self.columns[a] <= self.columns[b])
            in_b = b < b_stop and (a == a_stop or self.columns[b] <= self.columns[a])
            gap = fabs((self.values[a] if in_a else 0) - (self.values[b] if in_b else 0))
            total = add_gap(self.norm, total, gap)
            a, b = a + in_a, b + in_b
        return total
