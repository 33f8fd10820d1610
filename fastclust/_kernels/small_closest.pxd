from libc.stdint cimport int64_t

from .clusters cimport Method
from .small cimport Tree


cdef inline Py_ssize_t closest_rows(Py_ssize_t n) noexcept nogil:
    # Of `stride_for(n)` doubles, in the room of a run. Most are never touched.
    return 8 + n // 2


# The distance of rows i < j stands at `upper[starts[i] + j]`, which must be readable for any j of the last
# vector before `max(n, LANES64)`. Stops short if a distance overflows.
cdef void merge_closest(
    Tree* tree, Method method, const double* upper, const int64_t* starts, double* room
) noexcept nogil
