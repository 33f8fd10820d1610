from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from ..core.simd cimport LANES32, f32v, splat32, sqrt32
from ..rows.row_reader cimport RowReader


cdef enum:
    LEAF_VECTORS = 8 + (LANES32 == 4) * 8 + (LANES32 == 1) * 56  # at least 64 rows
    LEAF = LEAF_VECTORS * LANES32
    STEPS = 32000  # in the length of a packed row: each value fits 16 bits, and a product of two rows 32


# A row is its offset from its leaf's origin, times `scale`, in whole steps of its own. No value is off by
# more than 0.52 of a step. A short leaf is read as if it were full.
cdef struct Packed:
    Py_ssize_t size
    int32_t* pairs  # two columns of one row in each, at `[column // 2 * size + row]`
    float* steps


# The rows in some order, cut into leaves of up to LEAF.
cdef class RowBlocks:
    cdef RowReader reader
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t d, pairs
    cdef double scale
    cdef const int32_t[::1] order      # the row at each place, or None for the rows' own order
    cdef const int32_t[::1] starts     # the first place of each leaf, and n
    cdef const double[:, ::1] origins
    cdef const int32_t[::1] origin_of  # each leaf
    cdef int32_t* values               # the pairs of all leaves, or NULL if they are not kept
    cdef float* steps
    cdef readonly object room
    cdef object __weakref__

    cdef Py_ssize_t scratch_size(self) noexcept
    cdef Packed open(self, Py_ssize_t leaf, double* scratch) noexcept nogil
    cdef Packed kept(self, Py_ssize_t leaf) noexcept nogil
    cdef void pack_leaf(self, Py_ssize_t leaf, Packed packed, double* scratch) noexcept nogil


cdef inline Py_ssize_t row_at(RowBlocks leaves, Py_ssize_t place) noexcept nogil:
    return place if leaves.order is None else leaves.order[place]


cdef inline int32_t product_loss(Py_ssize_t d) noexcept nogil:
    # The most that packing changes the product of two rows, in the product of their steps.
    return <int32_t>(1.05 * sqrt(d) * STEPS + d)


cdef inline f32v step_for(f32v squared_length) noexcept nogil:
    return sqrt32(squared_length + splat32(1e-34)) * splat32(1.0 / STEPS)


cdef inline f32v in_steps(f32v values, f32v steps_per_unit) noexcept nogil:
    # The sum leaves the nearest integer in the low bits of each float, for `pair_of`.
    return values * steps_per_unit + splat32(3 << 22)


cdef inline int32_t pair_of(uint32_t even, uint32_t odd) noexcept nogil:
    return (even & 0xFFFF) | odd << 16
