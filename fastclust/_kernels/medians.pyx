"""Weighted medians by selection."""

from libc.math cimport INFINITY, pow, sqrt
from libc.stdint cimport uint64_t

from .reader cimport Reader, Table, prefetch_row, read_row, rows_ahead
from .simd cimport LANES64, f64v, first_bit, load64, not_above64, pick64, splat64, store64

import numpy as np


cdef enum:
    FEWEST_SAMPLED = 500  # a shorter list of rows is gathered whole

# Two halves whose weights differ by less than this share are even, whatever order they were summed in.
cdef double EVEN_SHARE = 1e-10
EVEN = EVEN_SHARE
# A window reaches this many standard errors to each side, so about one in 400 misses.
cdef double WINDOW_ERRORS = 3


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


cdef inline double quickselect(double* values, double* weights, Py_ssize_t count, double half) noexcept nogil:
    # The value at a depth of `half` in weight; midway between two if the lower values weigh just that.
    cdef double pivot, mass, above = INFINITY, rounding = 0 if weights == NULL else EVEN_SHARE * half
    cdef Py_ssize_t i, front
    cdef uint64_t state = 1
    while True:
        state = state * 6364136223846793005ull + 1442695040888963407ull
        pivot = middle_of_three(
            values[(state >> 33) * count >> 31],
            values[count // 2],
            values[(state >> 8 & 0x7FFFFFFF) * count >> 31]
        )
        front = to_front(values, weights, count, pivot, False, &mass)
        if mass >= half - rounding and front > 0:
            count, above = front, pivot
            continue
        if front == 0:
            front = to_front(values, weights, count, pivot, True, &mass)
            if abs(mass - half) <= rounding:
                for i in range(front, count):
                    above = min(above, values[i])
                return (pivot + above) / 2 if above < INFINITY else pivot
            if mass > half or front == count:
                return pivot
        values, count, half = values + front, count - front, half - mass
        weights = NULL if weights == NULL else weights + front


cdef double select(double* values, double* weights, Py_ssize_t count, double depth) noexcept nogil:
    if weights == NULL:
        return quickselect(values, NULL, count, depth)
    return quickselect(values, weights, count, depth)


cdef class Windows:
    def __init__(self, Reader reader, const double[::1] weights, Py_ssize_t width, Py_ssize_t most_rows):
        self.reader, self.weights = reader, weights
        self.values = np.empty((width, most_rows | 8))  # no power of two, which would alias
        self.value_weights = None if weights is None else np.empty((width, most_rows | 8))
        self.counts = np.empty(width, np.intp)
        self.low, self.high, self.below, self.scratch = np.zeros((4, width + LANES64))

    cdef void find_medians(self, Py_ssize_t first, Py_ssize_t width, double mass, double* out) noexcept nogil:
        cdef Py_ssize_t j, count
        cdef double depth, reach
        for j in range(width):
            self.low[j], self.high[j] = -INFINITY, INFINITY
        if self.weights is None and self.size >= FEWEST_SAMPLED:
            self.gather(first, width, <Py_ssize_t>pow(self.size, 1.0 / 3))
            count = self.counts[0]
            reach = min(WINDOW_ERRORS * sqrt(count) / 2, count / 2.0 - 1)
            for j in range(width):
                self.low[j] = select(&self.values[j, 0], NULL, count, count / 2.0 - reach)
                self.high[j] = select(&self.values[j, 0], NULL, count, count / 2.0 + reach)
        self.gather(first, width, 1)
        for j in range(width):
            depth = mass / 2 - self.below[j]
            if self.weights is not None:
                out[j] = select(&self.values[j, 0], &self.value_weights[j, 0], self.counts[j], depth)
            elif 0 < depth < self.counts[j]:
                out[j] = select(&self.values[j, 0], NULL, self.counts[j], depth)
            else:  # the window missed; the first column's room is free by now
                self.low[0], self.high[0] = -INFINITY, INFINITY
                self.gather(first + j, 1, 1)
                out[j] = select(&self.values[0, 0], NULL, self.size, mass / 2)

    cdef void gather(self, Py_ssize_t first, Py_ssize_t width, Py_ssize_t every) noexcept nogil:
        cdef Table table = self.reader.table
        cdef const double* low = &self.low[0]
        cdef const double* high = &self.high[0]
        cdef double* below = &self.below[0]
        cdef double* row = &self.scratch[0]
        cdef double* values = &self.values[0, 0]
        cdef Py_ssize_t* counts = &self.counts[0]
        cdef Py_ssize_t j, v, column, place = 0, stride = self.values.shape[1]
        cdef bint weighted = self.weights is not None
        cdef uint64_t within, lanes
        cdef f64v some
        table.data, table.d = table.data + first * table.column_step, width
        table.plain64 = False  # each row goes to `row`, which can be read past its end
        for j in range(width):
            counts[j], below[j] = 0, 0
        while place < self.size:
            prefetch_row(&table, self.rows[min(place + every * rows_ahead(&table), self.size - 1)])
            read_row(&table, self.rows[place], row)
            for column in range(0, width, 64):
                within = 0
                for v in range((min(width - column, 64) + LANES64 - 1) // LANES64):
                    j = column + v * LANES64
                    some = load64(row + j)
                    store64(
                        below + j, load64(below + j) + pick64(some, load64(low + j), splat64(1), splat64(0))
                    )
                    lanes = not_above64(load64(low + j), some) & not_above64(some, load64(high + j))
                    within |= lanes << v * LANES64
                within &= <uint64_t>-1 >> max(column + 64 - width, 0)
                while within:
                    j = column + first_bit(within)
                    within &= within - 1
                    values[j * stride + counts[j]] = row[j]
                    if weighted:
                        self.value_weights[j, counts[j]] = self.weights[self.rows[place]]
                    counts[j] += 1
            place += every
