from libc.stdint cimport int32_t

from ...rows.row_reader cimport RowReader


cdef double select(double* values, double* weights, Py_ssize_t count, double depth) noexcept nogil


# Finds the medians of some columns of a list of rows. Only the values in a window around each are gathered.
# The window comes from the last median if few rows have changed since, and otherwise from a sample.
cdef class Windows:
    cdef RowReader reader
    cdef const double[::1] weights
    cdef const int32_t* rows
    cdef Py_ssize_t size
    cdef double turnover  # rows that have joined or left the list since the last medians
    cdef double[:, ::1] values, value_weights  # for each column, those within its window
    cdef Py_ssize_t[::1] counts
    cdef double[::1] low, high, below
    cdef double[:, ::1] batch

    # `spacings` are the usual gaps between the values near each median. Both arrays are read and written.
    cdef void find_medians(
        self, Py_ssize_t first, Py_ssize_t width, double mass, double* medians, double* spacings
    ) noexcept nogil
    cdef void place(
        self, Py_ssize_t first, Py_ssize_t width, const double* medians, const double* spacings
    ) noexcept nogil
    cdef void gather(self, Py_ssize_t first, Py_ssize_t width, Py_ssize_t every) noexcept nogil
