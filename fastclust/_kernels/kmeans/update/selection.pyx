"""Weighted medians by selection."""

from libc.math cimport INFINITY, fabs, pow, sqrt
from libc.stdint cimport int32_t, uint64_t

from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, max64, min64, not_above64, pick64, splat64, store64,
)
from ...core.tile cimport middle_of_three
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row

import numpy as np


cdef enum:
    FEWEST_SAMPLED = 500  # a shorter list of rows is gathered whole
    BATCH = 64 // LANES64  # rows whose values in one vector of columns have a bit each
    MISSED = -1            # the count of a window that does not hold its median

# Two halves whose weights differ by less than this share are even, whatever order they were summed in.
cdef double EVEN_SHARE = 1e-10
EVEN = EVEN_SHARE
# A window reaches this many standard errors to each side, so about one in 400 misses.
cdef double WINDOW_ERRORS = 3
# A row that joins or leaves moves a median by half a rank, but seldom do all push one way.
cdef double DRIFT = 0.25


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
    def __init__(self, RowReader reader, const double[::1] weights, Py_ssize_t width, Py_ssize_t most_rows):
        self.reader, self.weights = reader, weights
        self.values = np.empty((width, most_rows | 8))  # no power of two, which would alias
        self.value_weights = None if weights is None else np.empty((width, most_rows | 8))
        self.counts = np.empty(width, np.intp)
        self.low, self.high, self.below = np.zeros((3, width + LANES64))
        self.batch = np.zeros((BATCH, width + LANES64))

    cdef void find_medians(
        self, Py_ssize_t first, Py_ssize_t width, double mass, double* medians, double* spacings
    ) noexcept nogil:
        cdef Py_ssize_t j
        cdef double depth, before
        self.place(first, width, medians, spacings)
        self.gather(first, width, 1)
        for j in range(width):
            depth, spacings[j] = mass / 2 - self.below[j], (self.high[j] - self.low[j]) / (self.counts[j] + 1)
            if self.weights is not None:
                medians[j] = select(&self.values[j, 0], &self.value_weights[j, 0], self.counts[j], depth)
            elif 0 < depth < self.counts[j]:
                medians[j] = select(&self.values[j, 0], NULL, self.counts[j], depth)
            else:
                self.counts[j] = MISSED
        for j in range(width):
            if self.counts[j] == MISSED:  # only now, since gathering spoils what the others have found
                self.low[0], self.high[0] = -INFINITY, INFINITY
                self.gather(first + j, 1, 1)
                before, medians[j] = medians[j], select(&self.values[0, 0], NULL, self.size, mass / 2)
                spacings[j] += fabs(medians[j] - before) / (self.turnover + 1)

    cdef void place(
        self, Py_ssize_t first, Py_ssize_t width, const double* medians, const double* spacings
    ) noexcept nogil:
        cdef Py_ssize_t j, count, every = <Py_ssize_t>pow(self.size, 1.0 / 3)
        cdef double ranks = DRIFT * self.turnover + WINDOW_ERRORS * (sqrt(self.turnover) / 2 + 4)
        for j in range(width):
            self.low[j], self.high[j] = -INFINITY, INFINITY
        if self.weights is not None or self.size < FEWEST_SAMPLED:
            return
        if spacings[0] < INFINITY and ranks < WINDOW_ERRORS * sqrt(self.size * every) / 2:
            for j in range(width):
                self.low[j], self.high[j] = medians[j] - ranks * spacings[j], medians[j] + ranks * spacings[j]
            return
        self.gather(first, width, every)
        count = self.counts[0]
        ranks = min(WINDOW_ERRORS * sqrt(count) / 2, count / 2.0 - 1)
        for j in range(width):
            self.low[j] = select(&self.values[j, 0], NULL, count, count / 2.0 - ranks)
            self.high[j] = select(&self.values[j, 0], NULL, count, count / 2.0 + ranks)

    cdef void gather(self, Py_ssize_t first, Py_ssize_t width, Py_ssize_t every) noexcept nogil:
        cdef Table table = self.reader.table
        cdef Py_ssize_t j, r, count, place = 0, ahead = every * 4 * BATCH
        table.data, table.d = table.data + first * table.column_step, width
        table.plain64 = table.plain_size = 0  # each row goes to the batch, which can be read past its end
        for j in range(width):
            self.counts[j], self.below[j] = 0, 0
        while place < self.size:
            count = min(<Py_ssize_t>BATCH, (self.size - place + every - 1) // every)
            for r in range(count):
                prefetch_row(&table, self.rows[min(place + r * every + ahead, self.size - 1)])
                read_row(&table, self.rows[place + r * every], &self.batch[r, 0])
            for j in range((width + LANES64 - 1) // LANES64):
                sift_columns(self, j * LANES64, width, count, self.rows + place)
            place += every * BATCH


cdef inline void sift_columns(
    Windows windows, Py_ssize_t left, Py_ssize_t width, Py_ssize_t count, const int32_t* rows
) noexcept nogil:
    # One vector of columns of the batch. With weights no rows are skipped.
    cdef const double* batch = &windows.batch[0, left]
    cdef double* values = &windows.values[left, 0]
    cdef Py_ssize_t* counts = &windows.counts[left]
    cdef Py_ssize_t step = windows.batch.shape[1], stride = windows.values.shape[1]
    cdef f64v low = load64(&windows.low[left]), high = load64(&windows.high[left])
    cdef f64v some, below = load64(&windows.below[left])
    cdef uint64_t within = 0, present = (1 << min(width - left, <Py_ssize_t>LANES64)) - 1
    cdef bint weighted = windows.weights is not None
    cdef size_t r, j
    for r in range(count):
        some = load64(batch + r * step)
        below += pick64(some, low, splat64(1), splat64(0))
        within |= (not_above64(max64(low, some), min64(some, high)) & present) << r * LANES64
    store64(&windows.below[left], below)
    while within:
        r, j = <size_t>first_bit(within) // LANES64, <size_t>first_bit(within) % LANES64
        within &= within - 1
        values[j * stride + counts[j]] = batch[r * step + j]
        if weighted:
            windows.value_weights[left + j, counts[j]] = windows.weights[rows[r]]
        counts[j] += 1
