from libc.stdint cimport int32_t, uint32_t

from .reader cimport Reader
from .simd cimport LANES32, f32v, splat32, sqrt32


cdef enum:
    STRIP_VECTORS = 8  # sums enough to hide the latency of a multiply-add
    STRIP = STRIP_VECTORS * LANES32
    LEAF = STRIP + (STRIP < 64) * (64 - STRIP)
    STEPS = 32000      # in the length of a packed row: each value fits 16 bits, and a product of two rows 32


# The rows in some order, cut into leaves of up to LEAF. A row is kept as its offset from its leaf's origin,
# times `scale`, in whole steps of its own. No value is off by more than 0.52 of a step.
cdef class Leaves:
    cdef Reader reader
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t d, pairs
    cdef double scale
    cdef const int32_t[::1] order   # the row at each place, or None for the rows' own order
    cdef const int32_t[::1] starts  # the first place of each leaf, and n
    cdef int32_t* values            # from start * pairs, a leaf's pairs of columns one after another
    cdef object room
    cdef float[::1] steps
    cdef double[:, ::1] origins

    cdef void pack_leaf(self, Py_ssize_t leaf, float* offsets, double* scratch) noexcept nogil


cdef inline Py_ssize_t row_at(Leaves leaves, Py_ssize_t place) noexcept nogil:
    return place if leaves.order is None else leaves.order[place]


cdef inline f32v step_for(f32v squared_length) noexcept nogil:
    return sqrt32(squared_length + splat32(1e-34)) * splat32(1.0 / STEPS)


cdef inline f32v in_steps(f32v values, f32v steps_per_unit) noexcept nogil:
    # The sum leaves the nearest integer in the low bits of each float, for `pair_of`.
    return values * steps_per_unit + splat32(3 << 22)


cdef inline int32_t pair_of(uint32_t even, uint32_t odd) noexcept nogil:
    return (even & 0xFFFF) | odd << 16
