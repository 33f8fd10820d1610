from .clusters cimport Method


cdef enum:
    SPARE_ROWS = 6  # after the distances, for the arrays of a run


# Rows of `width` distances, with infinity on the diagonal and past column n. The merges go to SciPy's `matrix`.
cdef struct Square:
    Py_ssize_t n, width, stride, merges
    double* distances
    double* matrix


# Both stop short if a distance overflows.
cdef void merge_closest(Square* square, Method method) noexcept nogil
cdef void merge_single(Square* square) noexcept nogil
