"""The centres of a run, and their exact distances to rows."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcmp, memcpy

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, f64v, load64, pick64, splat64, total64
from ..core.tile cimport ABSOLUTES, SQUARES, Norm, Real, add_difference, add_differences, load_wide
from ..rows.row_reader cimport RowReader, Table, row_size

import numpy as np


cdef enum:
    SUMS = 64
    FEWEST_FOR_LANES = 16  # stored values

# Shares of a centre's size. An rdist that is found by subtraction from that loses at most two bits in plain
# sums if it is over the first, and keeps enough digits in long sums if it is over the second.
cdef double QUICK_SHARE = 0.25
cdef double LEAST_SHARE = 1e-19
# A column with a smaller share of the size is light. A row with such a small rdist lacks no other.
cdef double LIGHT_SHARE = 1e-12


# A sum with what rounding took from it, good to some 30 digits.
cdef struct LongSum:
    double high, low


cdef inline void add_exactly(double* high, double* low, double term) noexcept nogil:
    cdef double total = high[0] + term, taken = total - high[0]
    low[0] += (high[0] - (total - taken)) + (term - taken)
    high[0] = total


cdef inline double term_of(Norm norm, double value) noexcept nogil:
    return min(add_difference(norm, 0, value), DBL_MAX)  # bare, the product might fuse with one sum only


cdef inline double term_below(Norm norm, double value, double ceiling) noexcept nogil:
    return term_of(norm, value) if term_of(norm, value) < ceiling else 0


cdef inline LongSum size_of(Norm norm, const double* values, Py_ssize_t d, double ceiling) noexcept nogil:
    # Neighbouring columns go to different sums, so that the compiler can take them in vectors.
    cdef double[SUMS] highs, lows
    cdef Py_ssize_t j, first = 0
    for j in range(SUMS):
        highs[j] = lows[j] = 0
    while first < d:
        for j in range(min(d - first, <Py_ssize_t>SUMS)):
            add_exactly(&highs[j], &lows[j], term_below(norm, values[first + j], ceiling))
        first += SUMS
    cdef LongSum total = LongSum(0, 0)
    for j in range(min(d, <Py_ssize_t>SUMS)):
        add_exactly(&total.high, &total.low, highs[j])
        total.low += lows[j]
    cdef LongSum size = LongSum(total.high, 0)  # so that the order of the sum leaves no trace in `high`
    add_exactly(&size.high, &size.low, total.low)
    return size


cdef void measure(Centers centers, Py_ssize_t c) noexcept nogil:
    cdef Norm norm = centers.norm
    cdef Py_ssize_t j, d = centers.d, nonzeros = 0, heavy = 0
    cdef const double* center = centers.values + c * d
    cdef LongSum* sizes = <LongSum*>&centers.sizes[c, 0]
    sizes[0] = size_of(norm, center, d, INFINITY)
    cdef double ceiling = LIGHT_SHARE * sizes[0].high
    for j in range(d):
        nonzeros += center[j] != 0
        heavy += term_of(norm, center[j]) >= ceiling
    centers.nonzeros[c] = nonzeros
    sizes[1] = size_of(norm, center, d, ceiling) if heavy < nonzeros else LongSum(0, 0)


cdef inline double difference(LongSum whole, LongSum part) noexcept nogil:
    return max(0.0, (whole.high - part.high) + (whole.low - part.low))


cdef double careful_sparse_rdist(
    Centers centers, Py_ssize_t c, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil:
    # As `quick_sparse_rdist`, where its subtraction would lose digits.
    cdef Norm norm = centers.norm
    cdef const int32_t* columns = table.columns + table.starts[i]
    cdef const double* center = centers.values + c * centers.d
    cdef Py_ssize_t j, place = 0, nonzeros = 0, count = row_size(table, i)
    cdef const LongSum* sizes = <const LongSum*>&centers.sizes[c, 0]
    cdef LongSum shared = LongSum(0, 0)
    cdef double total = 0
    for j in range(count):
        total = add_difference(norm, total, values[j] - center[columns[j]])
        add_exactly(&shared.high, &shared.low, term_of(norm, center[columns[j]]))
        nonzeros += center[columns[j]] != 0
    if nonzeros == centers.nonzeros[c]:
        return total
    cdef double rest = difference(sizes[0], shared)
    if total + rest > LEAST_SHARE * sizes[0].high:
        return total + rest
    # As beside a column with a large offset.
    cdef double ceiling = LIGHT_SHARE * sizes[0].high
    cdef LongSum light = LongSum(0, 0)
    for j in range(count):
        add_exactly(&light.high, &light.low, term_below(norm, center[columns[j]], ceiling))
    rest = difference(sizes[1], light)
    if total + rest > LEAST_SHARE * sizes[1].high:
        return total + rest
    for j in range(centers.d):
        if place < count and columns[place] == j:
            place += 1
        else:
            total = add_difference(norm, total, center[j])
    return total


cdef inline double quick_sparse_rdist(
    Norm norm, const double* values, const int32_t* columns, Py_ssize_t count, const double* center,
    double size,
) noexcept nogil:
    # The columns that the row lacks count as the centre's whole size less its size in the others.
    cdef double[LANES64] picked
    cdef f64v rdist_lanes = splat64(0), size_lanes = splat64(0)
    cdef double rdists = 0, shared = 0
    cdef Py_ssize_t j, lane, whole = count - count % LANES64 if count >= FEWEST_FOR_LANES else 0
    for j in range(whole // LANES64):
        for lane in range(LANES64):
            picked[lane] = center[columns[j * LANES64 + lane]]
        rdist_lanes = add_differences(norm, rdist_lanes, load64(values + j * LANES64) - load64(picked))
        size_lanes = add_differences(norm, size_lanes, load64(picked))
    if whole:
        rdists, shared = total64(rdist_lanes), total64(size_lanes)
    for j in range(whole, count):
        rdists = add_difference(norm, rdists, values[j] - center[columns[j]])
        shared = add_difference(norm, shared, center[columns[j]])
    return rdists + (size - shared)


cdef inline double present_squares(const Real* x, const double* y, Py_ssize_t d) noexcept nogil:
    cdef f64v offsets, lanes = splat64(0)
    cdef double offset, total
    cdef Py_ssize_t j, vectors = d // LANES64 if d > 4 else 0  # else the bits of `direct` on those present
    for j in range(vectors):
        offsets = load_wide(x + j * LANES64) - load64(y + j * LANES64)
        lanes = add_differences(SQUARES, lanes, pick64(splat64(-INFINITY), offsets, offsets, splat64(0)))
    total = total64(lanes)
    for j in range(vectors * LANES64, d):
        offset = x[j] - y[j]
        total = add_difference(SQUARES, total, offset if offset == offset else 0)
    return total


cdef double present_rdist(
    const double* center, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil:
    # For a dense row with missing values: the squared differences in the columns that it has.
    if values == NULL:
        return present_squares(<const float*>(table.data + i * table.row_step), center, table.d)
    return present_squares(values, center, table.d)


cdef double sparse_rdist(
    Centers centers, Py_ssize_t c, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil:
    cdef const int32_t* columns = table.columns + table.starts[i]
    cdef const double* center = centers.values + c * centers.d
    cdef double found, size = centers.sizes[c, 0]
    if centers.norm == SQUARES:
        found = quick_sparse_rdist(SQUARES, values, columns, row_size(table, i), center, size)
    else:
        found = quick_sparse_rdist(ABSOLUTES, values, columns, row_size(table, i), center, size)
    return found if found > QUICK_SHARE * size else careful_sparse_rdist(centers, c, table, i, values)


@cython.final
cdef class Move(Step):
    cdef Centers centers
    cdef const double[:, ::1] targets
    cdef double[::1] shifts

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, d = self.centers.d
        cdef double* center
        cdef double shift
        for c in range(task.start, task.stop):
            center, self.shifts[c] = self.centers.values + c * d, 0
            if memcmp(center, &self.targets[c, 0], d * sizeof(double)):
                shift = dense_rdist(self.centers.norm, center, &self.targets[c, 0], d)
                # No less than the distance that it went, even if the square of that vanishes.
                self.shifts[c] = (sqrt(shift) if self.centers.norm == SQUARES else shift) + 1e-160
                memcpy(center, &self.targets[c, 0], d * sizeof(double))
                if self.centers.sizes is not None:
                    measure(self.centers, c)
        return 0


cdef class Centers:
    """They live in this `array`, which `move` overwrites."""

    def __init__(self, array, bint manhattan, bint sparse):
        cdef double[:, ::1] view = array
        cdef Py_ssize_t c
        self.array, self.k, self.d, self.values = array, view.shape[0], view.shape[1], &view[0, 0]
        self.norm = ABSOLUTES if manhattan else SQUARES
        self.sizes = None
        if sparse:
            self.sizes, self.nonzeros = np.empty((self.k, 4)), np.empty(self.k, np.int32)
            for c in range(self.k):
                PyErr_CheckSignals()
                with nogil:
                    measure(self, c)

    def move(self, const double[:, ::1] targets, double[::1] shifts):
        """A step over the centres: moves each to its target, and writes how far it went to `shifts`."""
        cdef Move step = Move()
        step.centers, step.targets, step.shifts = self, targets, shifts
        return step


@cython.final
cdef class RowCosts(Step):
    """A step over rows, counted from `start`: the rdist of each to the centre of its label.

    That, or its `root`, is multiplied by any weight and written to any `out`. A task's result is their sum.
    """

    cdef RowReader reader
    cdef Centers centers
    cdef const int32_t[::1] labels
    cdef const double[::1] weights
    cdef double[::1] out
    cdef Py_ssize_t start
    cdef bint root

    def __init__(self, RowReader reader, Centers centers, labels, start, out, weights=None, root=False):
        self.reader, self.centers, self.labels, self.start, self.out = reader, centers, labels, start, out
        self.weights, self.root, self.scratch_bytes, self.results = weights, root, 8 * centers.d, 1

    cdef int run(self, Task* task) except -1 nogil:
        cdef const Table* table = &self.reader.table
        cdef LongSum total = LongSum(0, 0)
        cdef double cost
        cdef Py_ssize_t i
        for i in range(self.start + task.start, self.start + task.stop):
            cost = rdist(self.centers, self.labels[i], table, i, open_row(table, i, <double*>task.scratch))
            if self.root:
                cost = sqrt(cost)
            if self.weights is not None:
                cost *= self.weights[i]
            if self.out is not None:
                self.out[i - self.start] = cost
            add_exactly(&total.high, &total.low, cost)
        task.result[0] = total.high + total.low
        return 0
