"""Middles that are found one cluster at a time, from a list of its rows: medians, and means of sparse rows."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from .reader cimport Reader, Table, prefetch_row, read_row, row_size
from .share cimport anchored_mean

import numpy as np

# Values of a cluster that are gathered at once, unless one column alone holds more.
cdef Py_ssize_t GATHERED = 2 ** 20


cdef inline double middle_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline Py_ssize_t to_front(
    double* values, double* weights, Py_ssize_t count, double limit, bint inclusive, double* mass
) noexcept nogil:
    # Moves the values below `limit` to the front without a branch, and gives their number and weight.
    cdef Py_ssize_t i, front = 0
    cdef double value, weight, total = 0
    cdef bint below
    for i in range(count):
        value = values[i]
        below = value <= limit if inclusive else value < limit
        values[i], values[front] = values[front], value
        if weights != NULL:
            weight = weights[i]
            weights[i], weights[front] = weights[front], weight
            total += weight * below
        front += below
    mass[0] = front if weights == NULL else total
    return front


cdef inline double select_median(double* values, double* weights, Py_ssize_t count, double half) noexcept nogil:
    # `half` is half the weight. Where the lower values weigh just that, the median lies midway to the next.
    cdef double pivot, mass, above = INFINITY
    cdef Py_ssize_t i, front
    cdef uint64_t state = 1
    while True:
        state = state * 6364136223846793005ull + 1442695040888963407ull
        pivot = middle_of_three(
            values[(state >> 33) * count >> 31], values[count // 2], values[(state >> 8 & 0x7FFFFFFF) * count >> 31]
        )
        front = to_front(values, weights, count, pivot, False, &mass)
        if mass >= half and front > 0:
            count, above = front, pivot
            continue
        if front == 0:
            front = to_front(values, weights, count, pivot, True, &mass)
            if mass == half:
                for i in range(front, count):
                    above = min(above, values[i])
                return (pivot + above) / 2 if above < INFINITY else pivot
            if mass > half or front == count:
                return pivot
        values, count, half = values + front, count - front, half - mass
        weights = NULL if weights == NULL else weights + front


cdef double median(double* values, double* weights, Py_ssize_t count, double mass) noexcept nogil:
    if weights == NULL:
        return select_median(values, NULL, count, mass / 2)
    return select_median(values, weights, count, mass / 2)


@cython.final
cdef class Members:
    """The rows of positive weight, cluster by cluster. The methods leave an empty cluster's `out` alone."""

    cdef Reader reader
    cdef const double[::1] weights
    cdef int32_t[::1] order
    cdef int64_t[::1] starts

    def __init__(self, Reader reader, const double[::1] weights, const int32_t[::1] labels, Py_ssize_t k):
        cdef Py_ssize_t i, c
        self.reader, self.weights = reader, weights
        self.order, self.starts = np.empty(labels.shape[0], np.int32), np.zeros(k + 2, np.int64)
        with nogil:
            for i in range(labels.shape[0]):
                self.starts[labels[i] + 2] += self.weight(i) > 0
            for c in range(k):
                self.starts[c + 2] += self.starts[c + 1]
            for i in range(labels.shape[0]):
                if self.weight(i) > 0:
                    self.order[self.starts[labels[i] + 1]] = i
                    self.starts[labels[i] + 1] += 1

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef double mass(self, Py_ssize_t c) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t place
        for place in range(self.starts[c], self.starts[c + 1]):
            total += self.weight(self.order[place])
        return total

    def sparse_means(self, double[:, ::1] out, Py_ssize_t first, Py_ssize_t last):
        cdef const Table* table = &self.reader.table
        cdef double[::1] scratch = np.empty(table.d)
        cdef double[:, ::1] sums = np.empty((table.d, 3))  # anchor, offsets, weight
        cdef const double* values
        cdef double* column
        cdef double mass
        cdef Py_ssize_t c, place, i, j
        with nogil:
            for c in range(first, last):
                mass = self.mass(c)
                memset(&sums[0, 0], 0, 3 * table.d * sizeof(double))
                for place in range(self.starts[c], self.starts[c + 1]):
                    i = self.order[place]
                    values = read_row(table, i, &scratch[0])
                    for j in range(row_size(table, i)):
                        column = &sums[table.columns[table.starts[i] + j], 0]
                        column[0] = values[j] if column[2] == 0 else column[0]
                        column[1] += self.weight(i) * (values[j] - column[0])
                        column[2] += self.weight(i)
                for j in range(table.d if mass > 0 else 0):
                    out[c, j] = anchored_mean(sums[j, 0], sums[j, 1], sums[j, 2], mass)

    def largest(self):
        return np.diff(self.starts).max()

    def dense_medians(self, double[:, ::1] out, first, last, first_column, last_column):
        for c in range(first, last):
            self.dense_median(out, c, first_column, last_column)

    def sparse_medians(self, double[:, ::1] out, first, last):
        for c in range(first, last):
            self.sparse_median(out, c)

    cdef dense_median(self, double[:, ::1] out, Py_ssize_t c, Py_ssize_t first, Py_ssize_t last):
        cdef Py_ssize_t place, j, start = self.starts[c], size = self.starts[c + 1] - start
        if size == 0:
            return
        cdef Table table = self.reader.table
        cdef Py_ssize_t width = min(max(GATHERED // size, 1), last - first)
        cdef double[:, ::1] columns = np.empty((width, size | 8))  # no power of two, which would alias
        cdef double[::1] scratch = np.empty(width)
        cdef double[::1] weights = np.empty(1 if self.weights is None else size)
        cdef const double* values
        cdef double mass = self.mass(c)
        with nogil:
            while first < last:
                table.data = self.reader.table.data + first * table.column_step
                table.d = min(width, last - first)
                for place in range(size):
                    prefetch_row(&table, self.order[start + min(place + 8, size - 1)])
                    values = read_row(&table, self.order[start + place], &scratch[0])
                    for j in range(table.d):
                        columns[j, place] = values[j]
                for j in range(table.d):
                    for place in range(0 if self.weights is None else size):
                        weights[place] = self.weights[self.order[start + place]]
                    out[c, first + j] = median(&columns[j, 0], NULL if self.weights is None else &weights[0], size, mass)
                first += width

    cdef sparse_median(self, double[:, ::1] out, Py_ssize_t c):
        # A column's zeros count as one value with all their weight.
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t place, i, j, at, column
        cdef double mass = self.mass(c)
        if mass == 0:
            return
        cdef int64_t[::1] ends = np.zeros(table.d + 1, np.int64)
        cdef double[::1] scratch = np.empty(table.d)
        cdef double[::1] stored = np.zeros(table.d)
        with nogil:
            for place in range(self.starts[c], self.starts[c + 1]):
                i = self.order[place]
                for j in range(table.starts[i], table.starts[i + 1]):
                    ends[table.columns[j] + 1] += 1
                    stored[table.columns[j]] += self.weight(i)
            for j in range(table.d):
                ends[j + 1] += ends[j] + 1
        cdef double[::1] values = np.empty(ends[table.d]), weights = np.empty(ends[table.d])
        cdef const double* row
        with nogil:
            for place in range(self.starts[c], self.starts[c + 1]):
                i = self.order[place]
                row = read_row(table, i, &scratch[0])
                for j in range(row_size(table, i)):
                    column = table.columns[table.starts[i] + j]
                    values[ends[column]], weights[ends[column]] = row[j], self.weight(i)
                    ends[column] += 1
            at = 0
            for j in range(table.d):
                values[ends[j]], weights[ends[j]] = 0, mass - stored[j]
                if 2 * stored[j] < mass:
                    out[c, j] = 0
                else:
                    out[c, j] = median(&values[at], &weights[at], ends[j] - at + (stored[j] < mass), mass)
                at = ends[j] + 1
