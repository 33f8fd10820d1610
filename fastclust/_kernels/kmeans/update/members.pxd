from libc.stdint cimport int32_t, int64_t

from ...core.dispatcher cimport Task


cdef class Members:
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef int32_t[::1] order
    cdef int64_t[::1] starts     # of each cluster in `order`
    cdef int32_t[:, ::1] places  # for each chunk and cluster: a count, and then where its next row goes
    cdef Py_ssize_t k
    cdef bint placing
    cdef readonly Py_ssize_t chunks, largest

    cdef int visit(self, Task* task) except -1 nogil
    cdef double weight(self, Py_ssize_t c) noexcept nogil


cdef inline double weight_of(Members members, Py_ssize_t i) noexcept nogil:
    return 1 if members.weights is None else members.weights[i]
