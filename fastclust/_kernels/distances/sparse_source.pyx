"""Distances between sparse rows: the sizes of the two rows, less what they have in common."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..core.tile cimport ABSOLUTES, CANCELLING, SQUARES, Norm, add_difference
from ..rows.row_reader cimport RowReader, convert_row
from .source cimport HALF, ROOT, Block, Shape, Source

import numpy as np


cdef enum:
    POSTINGS = 32768  # in one index, unless a row is longer

cdef struct Posting:
    int64_t row
    double value

# Where a column's postings lie, counted from 1.
cdef struct Run:
    uint32_t start, stop


@cython.final
cdef class SparseSource(Source):
    """The rows of one or two sparse `readers`, one after the other. The norm is not LARGEST.

    `starts` and `columns` are those of all rows together, with the columns numbered below `d`. The scratch is
    an index of some rows: a `Run` for each column, and the postings.
    """

    cdef const int64_t[::1] starts
    cdef const int32_t[::1] columns
    cdef double[::1] values, sizes
    cdef Py_ssize_t d, most_postings
    cdef Norm norm
    cdef Shape shape

    def __init__(self, tuple readers, starts, columns, Py_ssize_t d, int norm, Shape shape):
        cdef RowReader reader
        cdef Py_ssize_t n = len(starts) - 1, i = 0, row, at
        self.starts, self.columns, self.d, self.norm, self.shape = starts, columns, d, <Norm>norm, shape
        self.values, self.sizes = np.empty(len(columns) + 1), np.zeros(n)
        self.most_postings = min(POSTINGS, self.columns.shape[0])
        for reader in readers:
            with nogil:
                for row in range(reader.table.n):
                    convert_row(&reader.table, row, &self.values[self.starts[i]])
                    for at in range(self.starts[i], self.starts[i + 1]):
                        self.sizes[i] = add_difference(self.norm, self.sizes[i], self.values[at])
                    self.most_postings = max(self.most_postings, self.starts[i + 1] - self.starts[i])
                    i += 1
        Source.__init__(self, n, 3 + 0.1 * len(columns) / n, d + 2 * self.most_postings + 1)

    def arrays(self):
        """The starts, columns and values of the rows as they are compared, and the number of columns."""
        return self.starts.base, self.columns.base, self.values.base[: self.columns.shape[0]], self.d

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Run* runs = <Run*>block.scratch
        cdef Posting* postings = <Posting*>(block.scratch + self.d)
        cdef Py_ssize_t first = 0, count, r, c
        cdef double* out
        while first < block.n_others:
            self.clear(block.rows, block.n_rows, runs)
            count = self.index(block.others + first, block.n_others - first, runs, postings)
            for r in range(first + count if block.upper else block.n_rows):
                out = block.out + r * block.stride + first
                for c in range(count):
                    out[c] = 0
                if self.norm == SQUARES:
                    self.overlap(SQUARES, block.rows[r], runs, postings, out)
                else:
                    self.overlap(ABSOLUTES, block.rows[r], runs, postings, out)
                c = min(max(r - first, 0), count) if block.upper else 0
                self.finish(block.rows[r], block.others + first + c, count - c, out + c)
            first += count
        return 0

    cdef void clear(self, const int64_t* rows, Py_ssize_t count, Run* runs) noexcept nogil:
        # Only the runs that will be read are cleared, since there may be millions of columns.
        cdef Py_ssize_t r, at
        for r in range(count):
            for at in range(self.starts[rows[r]], self.starts[rows[r] + 1]):
                runs[self.columns[at]] = Run(0, 0)

    cdef Py_ssize_t index(
        self, const int64_t* rows, Py_ssize_t most, Run* runs, Posting* postings
    ) noexcept nogil:
        # Sort the values of as many of the rows as fit by column, and return how many that is.
        cdef Py_ssize_t count = 0, room = self.most_postings, free = 1, r, at
        cdef Run* run
        while count < most and self.starts[rows[count] + 1] - self.starts[rows[count]] <= room:
            room -= self.starts[rows[count] + 1] - self.starts[rows[count]]
            count += 1
        self.clear(rows, count, runs)
        for r in range(count):
            for at in range(self.starts[rows[r]], self.starts[rows[r] + 1]):
                runs[self.columns[at]].stop += 1
        for r in range(count):
            for at in range(self.starts[rows[r]], self.starts[rows[r] + 1]):
                run = &runs[self.columns[at]]
                if run.start == 0:  # it has no place yet, and `stop` is its size
                    run.start, run.stop, free = free, free, free + run.stop
                postings[run.stop - 1] = Posting(r, self.values[at])
                run.stop += 1
        return count

    cdef inline void overlap(
        self, Norm norm, int64_t i, const Run* runs, const Posting* postings, double* common
    ) noexcept nogil:
        # Shared columns are added in their order, so it does not matter which row is in the index.
        cdef Py_ssize_t at, p
        cdef Run run
        cdef double x, y
        for at in range(self.starts[i], self.starts[i + 1]):
            x, run = self.values[at], runs[self.columns[at]]
            for p in range(<Py_ssize_t>run.start - 1, <Py_ssize_t>run.stop - 1):
                y = postings[p].value
                if norm == SQUARES:
                    common[postings[p].row] += x * y
                else:
                    common[postings[p].row] += max(min(x, y), 0) - min(max(x, y), 0)

    cdef void finish(self, int64_t i, const int64_t* others, Py_ssize_t count, double* out) noexcept nogil:
        # Turns what row i has in common with each of the others into their distance.
        cdef Py_ssize_t c
        cdef double sizes
        for c in range(count):
            sizes = 2 if self.shape == HALF else self.sizes[i] + self.sizes[others[c]]
            out[c] = sizes - 2 * out[c]
            if out[c] * CANCELLING < sizes:
                out[c] = self.direct(i, others[c])
        if self.shape == ROOT:
            for c in range(count):
                out[c] = sqrt(out[c])
        elif self.shape == HALF:
            for c in range(count):
                out[c] = min(out[c] / 2, 2)

    cdef double direct(self, int64_t i, int64_t j) noexcept nogil:
        cdef int64_t a = self.starts[i], a_stop = self.starts[i + 1]
        cdef int64_t b = self.starts[j], b_stop = self.starts[j + 1]
        cdef bint in_a, in_b
        cdef double total = 0, difference
        while a < a_stop or b < b_stop:
            in_a = a < a_stop and (b == b_stop or self.columns[a] <= self.columns[b])
            in_b = b < b_stop and (a == a_stop or self.columns[b] <= self.columns[a])
            difference = (self.values[a] if in_a else 0) - (self.values[b] if in_b else 0)
            total = add_difference(self.norm, total, difference)
            a, b = a + in_a, b + in_b
        return total
