from libc.stdint cimport int32_t, uint64_t

from ...core.bitmask cimport first_bits
from ...core.simd cimport LANES32, f32v, load32, not_above32, splat32
from .centroids cimport DenseMeans


cdef enum:
    VECTORS = 4  # sums enough to hide most of their latency
    PANEL = VECTORS * LANES32


# The clusters that are left fill the first `count` places.
cdef class Scanner:
    cdef DenseMeans means
    cdef Py_ssize_t count
    cdef float* panels      # for each: the spreads less their slack, the eases, and the columns
    cdef float* keys        # from the last `scan`, for each place; infinite or NaN past the last
    cdef double unit        # a key times this is no more than the cost
    cdef int32_t* item_at
    cdef int32_t* place_of
    cdef double* center
    cdef double scale
    cdef object room

    cdef void add(self, Py_ssize_t i) noexcept nogil
    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil
    cdef void write(self, Py_ssize_t i) noexcept nogil
    cdef f32v scan(self, Py_ssize_t i) noexcept nogil


cdef inline uint64_t keys_within(Scanner scanner, Py_ssize_t first, float reach) noexcept nogil:
    # A bit for each place of the panel that starts at `first`.
    cdef const float* keys = scanner.keys + first
    cdef uint64_t hits = 0
    cdef Py_ssize_t v
    for v in range(VECTORS):
        hits |= <uint64_t>not_above32(load32(keys + v * LANES32), splat32(reach)) << v * LANES32
    return hits & first_bits(scanner.count - first)
