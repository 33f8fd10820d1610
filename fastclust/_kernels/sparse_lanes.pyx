"""Sparse rows against all centres at once, a vector of centres at a time, in float64.

A gap is the centre's size, changed at each stored value. Unlike `sparse_gap` this takes plain sums, so it is
only an estimate, to within the rounding of that size.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .bits cimport list_few_bits
from .centers cimport Centers, Effort, closest, sparse_gap
from .reader cimport Reader, Table, read_row, row_size
from .simd cimport LANES64, abs64, f64v, load64, lowest64, min64, not_above64, splat64, store64
from .tile cimport ABSOLUTES, CANCELLING, SQUARES, Norm

import numpy as np


cdef struct Row:
    const double* values
    const int32_t* columns
    Py_ssize_t count


cdef inline f64v add_change(
    Norm norm, f64v sums, Row row, Py_ssize_t j, const double* lanes, Py_ssize_t pitch
) noexcept nogil:
    cdef f64v value = splat64(row.values[j]), center = load64(lanes + row.columns[j] * pitch)
    if norm == SQUARES:
        return sums + value * (value - splat64(2) * center)
    return sums + (abs64(value - center) - abs64(center))


cdef inline f64v change_of_size(Norm norm, Row row, const double* lanes, Py_ssize_t pitch) noexcept nogil:
    # The terms' sizes add up to at most five times the gap and the centre's size.
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef Py_ssize_t j
    for j in range(row.count // 2):
        even = add_change(norm, even, row, 2 * j, lanes, pitch)
        odd = add_change(norm, odd, row, 2 * j + 1, lanes, pitch)
    if row.count % 2:
        even = add_change(norm, even, row, row.count - 1, lanes, pitch)
    return even + odd


@cython.final
cdef class SparseLanes:
    """`pack` all columns whenever the centres have moved."""

    cdef Reader reader
    cdef Centers centers
    cdef Py_ssize_t k, vectors
    cdef double[::1] columns, sizes  # lanes past the last centre read the next column, and have a huge size

    def __init__(self, Reader reader, Centers centers):
        self.reader, self.centers, self.k = reader, centers, centers.k
        self.vectors = (self.k + LANES64 - 1) // LANES64
        self.columns, self.sizes = np.empty(centers.d * self.k + LANES64), np.full(self.k + LANES64, 1e305)
        self.columns[centers.d * self.k:] = 0

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        cdef Py_ssize_t c, j, k = self.k, d = self.centers.d
        cdef double* columns = &self.columns[0]
        with nogil:
            for c in range(k if first == 0 else 0):
                self.sizes[c] = self.centers.sizes[c, 0]
            for j in range(first, last):
                for c in range(k):
                    columns[j * k + c] = self.centers.values[c * d + j]

    cdef inline Py_ssize_t estimate(self, Row row, double* gaps, int32_t* listed) noexcept nogil:
        # Also lists the centres that may be nearest, and counts them.
        cdef f64v some, rounding = splat64((row.count + 4) * 2.0 ** -49), least = splat64(INFINITY)
        cdef const double* sizes = &self.sizes[0]
        cdef Py_ssize_t c, v, count = 0
        cdef unsigned lanes
        for v in range(self.vectors):
            c = v * LANES64
            if self.centers.norm == SQUARES:
                some = load64(sizes + c) + change_of_size(SQUARES, row, &self.columns[c], self.k)
            else:
                some = load64(sizes + c) + change_of_size(ABSOLUTES, row, &self.columns[c], self.k)
            store64(gaps + c, some)
            least = min64(least, some + rounding * (abs64(some) + load64(sizes + c)))
        least = splat64(lowest64(least) + 1e-300)
        for v in range(self.vectors):
            some = load64(gaps + v * LANES64)
            lanes = not_above64(some - rounding * (abs64(some) + load64(sizes + v * LANES64)), least)
            count += list_few_bits(lanes, v * LANES64, listed + count)
        return count

    def search(self, int32_t[::1] labels, Py_ssize_t start, Py_ssize_t stop):
        cdef const Table* table = &self.reader.table
        cdef double[::1] room = np.empty(2 * self.k + LANES64 + table.d)
        cdef int32_t* listed = <int32_t*>&room[0]
        cdef double* gaps = &room[self.k]
        cdef Effort effort = Effort(0, 0, 0, 0)
        cdef Py_ssize_t i, count, place
        cdef Row row
        with nogil:
            for i in range(start, stop):
                row = row_of(table, i, gaps + self.k + LANES64)
                count, place = self.estimate(row, gaps, listed), 0
                if count > 1:
                    place = closest(self.centers, listed, count, table, i, row.values, gaps, &effort)
                effort.moved += listed[place] != labels[i]
                labels[i] = listed[place]
        return effort

    def all_gaps(self, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """As `Centers.all_gaps`. Those that have lost digits, or decide a close call, are its very own."""
        cdef const Table* table = &self.reader.table
        cdef double[::1] room = np.empty(2 * self.k + LANES64 + table.d)
        cdef int32_t* listed = <int32_t*>&room[0]
        cdef double* gaps = &room[self.k]
        cdef Py_ssize_t i, c, count
        cdef Row row
        with nogil:
            for i in range(start, stop):
                row = row_of(table, i, gaps + self.k + LANES64)
                count = self.estimate(row, gaps, listed)
                for c in range(count if count > 1 else 0):
                    gaps[listed[c]] = -1
                for c in range(self.k):
                    if gaps[c] * CANCELLING < self.sizes[c]:
                        gaps[c] = sparse_gap(self.centers, c, table, i, row.values)
                    out[i, c] = gaps[c]


cdef inline Row row_of(const Table* table, Py_ssize_t i, double* scratch) noexcept nogil:
    return Row(read_row(table, i, scratch), table.columns + table.starts[i], row_size(table, i))
