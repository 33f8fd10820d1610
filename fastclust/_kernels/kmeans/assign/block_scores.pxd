from libc.stdint cimport int32_t

from ...core.simd cimport LANES32, f32v, load32, min32, splat32
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport BLOCK, PackedBlock, RowBlocks


# One task's scores, and what it needs to find them. A score is a lower bound on the rdist of a row and a
# centre, in the blocks' scale.
cdef struct Scores:
    Py_ssize_t size      # rows in the block that was scored last
    float* values        # BLOCK for each candidate; those past the last row mean nothing
    float* errors[2]     # for each row: the two upper bounds are (score + error) * growth
    float growths[2]
    # A centre is packed, as an offset from the origin, when it is first needed during a visit to that origin.
    int32_t origin, visit
    int32_t* visit_of    # each centre's last packing
    Py_ssize_t unpacked  # centres, in this visit
    void* packed         # pairs of integers under SQUARES, else floats
    int32_t* squares     # of those integers, for incomplete rows
    float* steps
    float* terms         # each centre's own part in its scores
    float largest_step   # in this visit
    # Temporaries.
    int32_t* listed      # k
    float* listed_steps  # k
    float* offsets       # of the listed centres under SQUARES, else of a strip of rows
    PackedBlock block    # these two only if the blocks are not kept
    void* staging


cdef class BlockScorer:
    cdef RowBlocks blocks
    cdef Centers centers
    cdef Py_ssize_t stride  # floats in an offset
    cdef float slack        # for float32
    cdef int32_t loss       # for packing

    cdef void lay_out(self, Scores* scores, size_t* cursor) noexcept nogil
    cdef void reset(self, Scores* scores) noexcept nogil
    cdef void score(
        self, Scores* scores, Py_ssize_t block, const int32_t* candidates, Py_ssize_t count
    ) noexcept nogil


cdef inline void* take(size_t* cursor, Py_ssize_t size) noexcept nogil:
    # The next `size` bytes of a buffer, in whole cache lines. A cursor that starts at 0 measures the buffer.
    cdef size_t start = cursor[0]
    cursor[0] += (size + 63) // 64 * 64
    return <void*>start


cdef inline f32v upper_bounds(const Scores* scores, Py_ssize_t r, f32v lower) noexcept nogil:
    # The most that the rdists may be, for the vector of rows from r that has these scores.
    return min32(
        (lower + load32(scores.errors[0] + r)) * splat32(scores.growths[0]),
        (lower + load32(scores.errors[1] + r)) * splat32(scores.growths[1]),
    )


cdef inline f32v incomplete_upper_bounds(
    const Scores* scores, Py_ssize_t r, f32v lower, const float* centers
) noexcept nogil:
    # The same for incomplete rows, whose bounds depend on the centre that each score belongs to.
    cdef float[LANES32] terms
    cdef Py_ssize_t lane
    for lane in range(LANES32):
        terms[lane] = scores.terms[<int32_t>centers[lane]]
    return lower + load32(scores.errors[0] + r) + load32(scores.errors[1] + r) * load32(terms)
