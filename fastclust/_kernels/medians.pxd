from libc.stdint cimport int32_t

from .reader cimport Reader


cdef double select(double* values, double* weights, Py_ssize_t count, double depth) noexcept nogil


# Finds the medians of some columns of a list of rows. A sample puts a window around each median, and only the
# values within it are gathered.
cdef class Windows:
    cdef Reader reader
    cdef const double[::1] weights
    cdef const int32_t* rows
    cdef Py_ssize_t size
    cdef double[:, ::1] values, value_weights  # for each column, those within its window
    cdef Py_ssize_t[::1] counts
    cdef double[::1] low, high, below, scratch

    cdef void find_medians(self, Py_ssize_t first, Py_ssize_t width, double mass, double* out) noexcept nogil
    cdef void gather(self, Py_ssize_t first, Py_ssize_t width, Py_ssize_t every) noexcept nogil
