# A vector x of d columns is packed as a step s, about |x| / STEPS, and 16-bit integers q, about x / s.
#
# Rounding to an integer moves a value by half a step. The three float32 roundings before it (of x, of 1 / s
# and of their product) move it by 3 * 2^-24 * STEPS < 0.006 steps. So q = x / s - e, with all |e_j| < 0.52.
#
# Incomplete rows keep the lowest bit to mark a missing value, which is packed as 1 and stands for 0. All
# other values are rounded to even integers, so there |e_j| < 1.02.
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from ..core.dispatcher cimport Task
from ..core.simd cimport LANES32, f32v, splat32, sqrt32
from ..rows.row_reader cimport RowReader


cdef enum:
    BLOCK = 64 + 64 * (LANES32 == 16)  # rows: at least 8 vectors
    BLOCK_VECTORS = BLOCK // LANES32
    STEPS = 32000  # so that each integer fits 16 bits, and a product of two vectors 32


# Each row is packed as its offset from the block's origin, times `scale`. A short block is read as if full.
cdef struct PackedBlock:
    Py_ssize_t size
    int32_t* pairs  # two columns of one row in each, at `[column // 2 * size + row]`
    float* steps


# The rows in some order, cut into blocks of up to BLOCK. A row's "place" is its index in that order.
cdef class RowBlocks:
    cdef RowReader reader
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t d, pairs
    cdef double scale
    cdef bint incomplete               # whether the reader gives NaN for some values
    cdef const int32_t[::1] order      # the row at each place, or None for the rows' own order
    cdef const int32_t[::1] starts     # the first place of each block, and n
    cdef const double[:, ::1] origins
    cdef const int32_t[::1] origin_of  # each block
    cdef int32_t[::1] kept_pairs       # of all blocks, or None if they are packed anew for each use
    cdef float[::1] kept_steps
    cdef Py_ssize_t staging_bytes

    cdef PackedBlock kept(self, Py_ssize_t block) noexcept nogil
    cdef void pack_block(self, Py_ssize_t block, PackedBlock out, void* staging) noexcept nogil
    cdef int pack_blocks(self, Task* task) except -1 nogil


cdef inline Py_ssize_t row_at(RowBlocks blocks, Py_ssize_t place) noexcept nogil:
    return place if blocks.order is None else blocks.order[place]


cdef inline int32_t product_loss(Py_ssize_t d) noexcept nogil:
    # The most by which the integers' product q.p differs from X.C, where X = q + e and C = p + f are the two
    # vectors in their steps. The difference is e.C + X.f - e.f, with |e|, |f| < 0.52 sqrt(d), and with
    # |X|, |C| under 1.009 STEPS for up to 2^18 columns.
    return <int32_t>(1.05 * sqrt(d) * STEPS + d)


cdef inline f32v step_for(f32v squared_length) noexcept nogil:
    # The small term keeps the step above 0, and outweighs any squares that underflowed.
    return sqrt32(squared_length + splat32(1e-34)) * splat32(1.0 / STEPS)


cdef inline f32v in_steps(f32v values, f32v steps_per_unit) noexcept nogil:
    # The sum leaves the nearest integer in the low bits of each float, for `pair_of`.
    return values * steps_per_unit + splat32(3 << 22)


cdef inline int32_t pair_of(uint32_t even, uint32_t odd) noexcept nogil:
    return (even & 0xFFFF) | odd << 16
