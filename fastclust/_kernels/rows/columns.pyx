"""Statistics of each column, in one pass. NaN, and rows that weigh 0, are passed over."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, abs64, f64v, load64, max64, min64, pick64, splat64, store64
from .row_reader cimport RowReader, Table, prefetch_row, read_row, row_size, rows_ahead

import numpy as np


cdef enum:
    WEIGHT, MEAN, SQUARES, LOW, HIGH, LEAST
    STORED  # the weight of the values that sparse rows hold


@cython.final
cdef class Moments(Step):
    """Each item is a shard: the positions from `starts[s]` to `stops[s]` of `order`, or of all rows.

    `out[s]` gets the total weight, mean and sum of squared deviations of `value * units - origins[s]`, and
    then the lowest value, the highest, and the one nearest to 0 that is not 0 (or else inf). Welford's
    updates leave exact zeros for a constant column.
    """

    cdef RowReader reader
    cdef const int32_t[::1] order
    cdef const Py_ssize_t[::1] starts, stops
    cdef const double[::1] weights, units
    cdef const double[:, ::1] origins
    cdef readonly double[:, :, ::1] out

    def __init__(self, RowReader reader, order, starts, stops, weights, units, origins):
        self.reader, self.order, self.starts, self.stops = reader, order, starts, stops
        self.weights, self.units, self.origins = weights, units, origins
        self.out = np.empty((len(starts), STORED, reader.table.d))
        self.scratch_bytes = (STORED + 2) * reader.table.d * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        # Narrow shards of `out` would share cache lines, so the statistics grow in the scratch.
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t s, p, i, j, d = table.d, ahead = rows_ahead(table)
        cdef double* state = <double*>task.scratch
        cdef double weight, total
        for s in range(task.start, task.stop):
            memset(state, 0, (STORED + 1) * d * sizeof(double))
            for j in range(d):
                state[LOW * d + j], state[HIGH * d + j], state[LEAST * d + j] = INFINITY, -INFINITY, INFINITY
            total = 0
            for p in range(self.starts[s], self.stops[s]):
                i = p
                if self.order is not None:
                    i = self.order[p]
                    prefetch_row(table, self.order[min(p + ahead, self.order.shape[0] - 1)])
                weight = 1 if self.weights is None else self.weights[i]
                if weight > 0:
                    self.add_row(s, i, read_row(table, i, state + (STORED + 1) * d), weight, state)
                    total += weight
            for j in range(d):  # The zeros that sparse rows leave out come last, as one heavy value.
                if table.starts != NULL and total > state[STORED * d + j]:
                    self.add_value(s, j, 0, total - state[STORED * d + j], state)
            memcpy(&self.out[s, 0, 0], state, STORED * d * sizeof(double))
        return 0

    cdef inline void add_row(
        self, Py_ssize_t s, Py_ssize_t i, const double* row, double weight, double* state
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef const double* origin = &self.origins[s, 0]
        cdef const double* units = &self.units[0]
        cdef Py_ssize_t v, j, at, d = table.d, whole = d // LANES64 if table.starts == NULL else 0
        cdef f64v zero = splat64(0), some, shift, present, before, step, least
        cdef double* own
        for v in range(whole):
            j = v * LANES64
            some, own = load64(row + j), state + j
            shift = some * load64(units + j) - load64(origin + j) - load64(own + MEAN * d)
            present, before = pick64(abs64(some), splat64(INFINITY), splat64(weight), zero), load64(own)
            shift = pick64(zero, present, shift, zero)
            step = present / (before + splat64(weight)) * shift
            store64(own, before + present)
            store64(own + MEAN * d, load64(own + MEAN * d) + step)
            store64(own + SQUARES * d, load64(own + SQUARES * d) + before * step * shift)
            store64(own + LOW * d, min64(some, load64(own + LOW * d)))  # in this order NaN is passed over
            store64(own + HIGH * d, max64(some, load64(own + HIGH * d)))
            least, some = load64(own + LEAST * d), pick64(zero, abs64(some), some, splat64(INFINITY))
            store64(own + LEAST * d, pick64(abs64(some), abs64(least), some, least))
        for at in range(whole * LANES64, row_size(table, i)):
            j = at
            if table.starts != NULL:
                j = table.columns[table.starts[i] + at]
                state[STORED * d + j] += weight
            if row[at] == row[at]:
                self.add_value(s, j, row[at], weight, state)

    cdef inline void add_value(
        self, Py_ssize_t s, Py_ssize_t j, double value, double weight, double* state
    ) noexcept nogil:
        cdef Py_ssize_t d = self.reader.table.d
        cdef double* own = state + j
        cdef double shift = value * self.units[j] - self.origins[s, j] - own[MEAN * d]
        cdef double before = own[WEIGHT], step = weight / (before + weight) * shift
        own[WEIGHT] = before + weight
        own[MEAN * d] += step
        own[SQUARES * d] += before * step * shift
        own[LOW * d], own[HIGH * d] = min(value, own[LOW * d]), max(value, own[HIGH * d])
        own[LEAST * d] = value if 0 < fabs(value) < fabs(own[LEAST * d]) else own[LEAST * d]
