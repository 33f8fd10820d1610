"""The points behind a source of Euclidean distances, from which a filter can bound them."""

cimport cython
from libc.stdint cimport int64_t

from ..distances.source cimport SUM
from ..rows.row_reader cimport RowReader, read_row

import numpy as np


cdef class Points:
    def __init__(self, Py_ssize_t n, Py_ssize_t d, Shape shape=SUM):
        self.n, self.d, self.shape, self.versions = n, d, shape, np.zeros(n, np.int32)

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        return Terms(0, 0.5)

    def take(self, const int64_t[::1] chosen):
        cdef double[:, ::1] out = np.empty((chosen.shape[0], self.d))
        cdef double[::1] origin = np.zeros(self.d)
        for r in range(chosen.shape[0]):
            self.read(chosen[r], &origin[0], &out[r, 0])
        return out.base


@cython.final
cdef class RowPoints(Points):
    """Dense rows of any dtype, read where they lie."""

    cdef RowReader reader

    def __init__(self, RowReader reader, Shape shape):
        Points.__init__(self, reader.table.n, reader.table.d, shape)
        self.reader = reader

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        cdef const double* row = read_row(&self.reader.table, i, out)
        cdef Py_ssize_t j
        for j in range(self.d):
            out[j] = row[j] - origin[j]
        return Terms(0, 0.5)
