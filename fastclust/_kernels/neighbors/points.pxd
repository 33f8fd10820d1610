from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Task
from ..distances.source cimport Shape


# The key of two points is a `Shape` of (squared distance + both addends) / (sum of both divisors).
cdef struct Terms:
    double addend, divisor  # 0 and 1/2 for a single row


cdef class Points:
    cdef readonly Py_ssize_t n, d
    cdef Shape shape
    cdef int32_t[::1] versions  # whoever moves a point raises its version, and filters round it again
    cdef const int64_t[::1] chosen
    cdef double[::1] zeros
    cdef double[:, ::1] taken

    # Writes point i less `origin`.
    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil
    cdef int read_chosen(self, Task* task) except -1 nogil
