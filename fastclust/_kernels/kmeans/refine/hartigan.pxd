cimport cython
from libc.stdint cimport int32_t

from ...core.tile cimport SQUARES, direct
from ...rows.row_reader cimport RowReader, read_row


@cython.final
cdef class Hartigan:
    cdef RowReader reader
    cdef const double[::1] weights
    cdef int32_t[::1] labels
    cdef const int32_t[:, ::1] neighbors
    cdef double[:, ::1] means
    cdef double[::1] cluster_weights, scratch
    cdef Py_ssize_t d

    # Moves row i where it costs least, and returns what that saved.
    cdef double move(self, Py_ssize_t i) noexcept nogil


cdef inline double weight_at(Hartigan mover, Py_ssize_t i) noexcept nogil:
    return 1 if mover.weights is None else mover.weights[i]


cdef inline const double* values_at(Hartigan mover, Py_ssize_t i) noexcept nogil:
    return read_row(&mover.reader.table, i, &mover.scratch[0])


cdef inline double gap_to(Hartigan mover, const double* values, Py_ssize_t c) noexcept nogil:
    return direct(SQUARES, values, &mover.means[c, 0], mover.d)


cdef inline void transfer(Hartigan mover, const double* values, double weight, Py_ssize_t c) noexcept nogil:
    mover.cluster_weights[c] += weight
    cdef double* mean = &mover.means[c, 0]
    cdef double share = weight / mover.cluster_weights[c]
    cdef Py_ssize_t j
    for j in range(mover.d):
        mean[j] += share * (values[j] - mean[j])
