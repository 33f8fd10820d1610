cimport cython

from ...core.tile cimport Norm


# Merge m leaves two parts, which describe its two clusters. A part is `stride` values: the merge that made
# the cluster or -1 for a row, the summed sides of its bounding box, the d lows, and the d highs.
cdef enum:
    MERGE = 0
    SIDES = 1
    LOWS = 2


@cython.final
cdef class MergeBoxes:
    cdef double[:, :, ::1] parts
    cdef Py_ssize_t d
    cdef Norm norm
    cdef bint unit

    cdef void describe(self, Py_ssize_t merge, const double* row, double* part) noexcept nogil
    cdef double farthest(self, const double* a, const double* b, double limit) noexcept nogil
    cdef double squared_ceiling(self, double cost) noexcept nogil
