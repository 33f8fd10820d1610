from libc.stdint cimport int32_t

from .reader cimport Reader
from .simd cimport LANES32


cdef enum:
    STRIP_VECTORS = 8  # sums enough to hide the latency of a multiply-add
    STRIP = STRIP_VECTORS * LANES32
    LEAF = STRIP + (STRIP < 64) * (64 - STRIP)


# The rows in some order, cut into leaves of up to LEAF. A row is kept as its offset from its leaf's origin,
# times `scale`, in 16-bit multiples of its own step. No value is off by more than 0.52 of a step.
cdef class Leaves:
    cdef Reader reader
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t d, pairs
    cdef double scale
    cdef const int32_t[::1] order   # the row at each place, or None for the rows' own order
    cdef const int32_t[::1] starts  # the first place of each leaf, and n
    cdef int32_t[::1] values        # from start * pairs, a leaf's pairs of columns one after another
    cdef float[::1] steps
    cdef double[:, ::1] origins

    cdef void pack_leaf(self, Py_ssize_t leaf, float* offsets, double* scratch) noexcept nogil


cdef inline Py_ssize_t row_at(Leaves leaves, Py_ssize_t place) noexcept nogil:
    return place if leaves.order is None else leaves.order[place]
