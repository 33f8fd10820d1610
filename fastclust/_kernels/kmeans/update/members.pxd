from libc.stdint cimport int32_t, int64_t


cdef class Members:
    cdef const double[::1] weights
    cdef int32_t[::1] order
    cdef int64_t[::1] starts  # of each cluster in `order`

    cdef double weight(self, Py_ssize_t c) noexcept nogil


cdef inline double weight_of(Members members, Py_ssize_t i) noexcept nogil:
    return 1 if members.weights is None else members.weights[i]
