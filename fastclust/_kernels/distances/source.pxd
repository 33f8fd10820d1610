from libc.math cimport asin
from libc.stdint cimport int64_t

from ..core.simd cimport LANES64, f64v, load64, min64, splat64, sqrt64, store64
from ..rows.row_reader cimport Table


cdef enum:
    LONGEST_SIDE = 192  # a block and its panels stay in a 512 KB cache: bench/test_distances.py

# How a distance follows from a norm's sum.
cpdef enum Shape:
    SUM
    ROOT
    HALF  # of unit rows: one minus their product
    ARC   # of unit rows: their angle

# A request for the distances of `rows` to `others`: `out[r * stride + c]` is that of rows[r] and others[c].
cdef struct Block:
    const int64_t* rows
    Py_ssize_t n_rows
    const int64_t* others
    Py_ssize_t n_others
    double* out
    Py_ssize_t stride
    double* scratch  # `scratch_size` doubles of this thread's, with any content
    bint upper       # rows and others are the same, and only the places c > r need be filled


cdef class Source:
    cdef readonly Py_ssize_t n
    cdef readonly double pair_ns  # about what one distance costs in a full block
    cdef readonly Py_ssize_t side  # of the square blocks that suit the cache and Ctrl-C
    cdef readonly Py_ssize_t scratch_size

    cdef int fill(self, const Block* block) except -1 nogil


cdef class RowSource(Source):
    cdef Table[2] tables  # the items are the rows of the first, and then those of the second
    cdef tuple readers
    cdef readonly Py_ssize_t d
    cdef Py_ssize_t packed_rows  # how many the scratch holds in panels

    # An item's values: in place, or in the scratch at a `slot` below TILE_ROWS, until the next `pack`.
    cdef const double* row(self, int64_t i, double* scratch, Py_ssize_t slot) noexcept nogil
    # Lay up to `packed_rows` chosen items in panels, at the start of the scratch.
    cdef void pack(self, const int64_t* chosen, Py_ssize_t count, double* scratch) noexcept nogil


cdef inline f64v shaped(Shape shape, f64v sums) noexcept nogil:
    cdef double[LANES64] lanes
    cdef Py_ssize_t lane
    if shape == ROOT:
        return sqrt64(sums)
    if shape == SUM:
        return sums
    if shape == HALF:
        return min64(sums * splat64(0.5), splat64(2))
    store64(lanes, min64(sqrt64(sums) * splat64(0.5), splat64(1)))
    for lane in range(LANES64):
        lanes[lane] = 2 * asin(lanes[lane])
    return load64(lanes)


cdef inline int64_t condensed_start(int64_t n, int64_t i) noexcept nogil:
    # The distance of rows i < j stands at `condensed_start(n, i) + j` of the condensed form.
    return i * (2 * n - i - 3) // 2 - 1
