"""Labels each row by trying each centre in float64. For a few rows this beats preparing a screen."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .bits cimport list_few_bits
from .centers cimport Centers, Effort, closest
from .reader cimport Reader, Table, read_row
from .simd cimport LANES64, f64v, load64, lowest64, min64, not_above64, splat64, store64
from .tile cimport ABSOLUTES, SQUARES, Norm, lane_gaps, lane_of, with_rounding

import numpy as np

LANES = LANES64


cdef inline Py_ssize_t list_nearest(
    Norm norm, const double* row, const double* panels, Py_ssize_t vectors, Py_ssize_t d, double* gaps,
    int32_t* listed,
) noexcept nogil:
    # Lists the centres that may be nearest, whatever the order in which the columns are summed.
    cdef f64v sums, least = splat64(INFINITY)
    cdef Py_ssize_t v, count = 0
    for v in range(vectors):
        sums = lane_gaps(norm, row, panels + v * d * LANES64, d)
        store64(gaps + v * LANES64, sums)
        least = min64(least, sums)
    least = with_rounding(splat64(lowest64(least)), d)
    for v in range(vectors):
        count += list_few_bits(not_above64(load64(gaps + v * LANES64), least), v * LANES64, listed + count)
    return count


@cython.final
cdef class EveryPairSearch:
    """With `in_lanes`, which needs dense rows, a vector of centres is tried at once."""

    cdef Reader reader
    cdef Centers centers
    cdef int32_t[::1] labels
    cdef double[::1] room
    cdef Py_ssize_t vectors

    def __init__(self, Reader reader, Centers centers, int32_t[::1] labels, bint in_lanes):
        self.reader, self.centers, self.labels = reader, centers, labels
        self.vectors = (centers.k + LANES64 - 1) // LANES64 if in_lanes else 0
        self.room = np.empty(2 * centers.k + LANES64 + centers.d * (1 + self.vectors * LANES64))

    def search(self):
        cdef Py_ssize_t i, j, c, k = self.centers.k, d = self.centers.d, count = k
        cdef int32_t* listed = <int32_t*>&self.room[0]
        cdef double* gaps = &self.room[k]
        cdef double* scratch = gaps + k + LANES64
        cdef double* panels = scratch + d
        cdef const Table* table = &self.reader.table
        cdef const double* row
        cdef Effort effort = Effort(0, 0, 0, 0)
        with nogil:
            for c in range(k):
                listed[c] = c
            for c in range(self.vectors * LANES64):
                for j in range(d):
                    panels[lane_of(c, LANES64, d) + j * LANES64] = (
                        self.centers.values[c * d + j] if c < k else INFINITY
                    )
            for i in range(table.n):
                row = read_row(table, i, scratch)
                if self.vectors and self.centers.norm == SQUARES:
                    count = list_nearest(SQUARES, row, panels, self.vectors, d, gaps, listed)
                elif self.vectors:
                    count = list_nearest(ABSOLUTES, row, panels, self.vectors, d, gaps, listed)
                c = closest(self.centers, listed, count, table, i, row, gaps, &effort) if count > 1 else 0
                effort.moved += listed[c] != self.labels[i]
                self.labels[i] = listed[c]
        return effort
