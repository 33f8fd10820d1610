cimport cython
from libc.stdint cimport int32_t, uint64_t

from ..core.bitmask cimport first_bits
from ..core.dispatcher cimport Task
from ..core.simd cimport LANES32, load32, not_above32, splat32
from ..filters.filter cimport Filter
from ..neighbors.points cimport Points


cdef enum:
    VECTORS = 4  # of keys, which are tested at once
    PANEL = VECTORS * LANES32


# Bounds the costs of one point with all others from below. Those that are left fill the first `count` places.
@cython.final
cdef class ScanFilter:
    cdef Points points
    cdef Filter filter
    cdef object pool
    cdef Py_ssize_t count
    cdef Py_ssize_t place  # of the point that is scanned for
    cdef double unit       # a key times this is no more than the cost
    cdef float[::1] keys, addends, divisors
    cdef int32_t[::1] item_at, place_of
    cdef char[::1] panels, code
    cdef const double[::1] origin
    cdef double[::1] scratch

    cdef void add(self, Py_ssize_t i) noexcept nogil
    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil
    cdef float scan(self, Py_ssize_t i) except? -1 nogil
    cdef int write_keys(self, Task* task) except -1 nogil


cdef inline uint64_t keys_within(ScanFilter filter, Py_ssize_t first, float limit) noexcept nogil:
    # A bit for each place of the panel that starts at `first`.
    cdef const float* keys = &filter.keys[first]
    cdef uint64_t hits = 0
    cdef Py_ssize_t v
    for v in range(VECTORS):
        hits |= <uint64_t>not_above32(load32(keys + v * LANES32), splat32(limit)) << v * LANES32
    return hits & first_bits(filter.count - first)
