"""The float32 filter for queries with missing values, whose distance covers only the columns that they have.

A query is scored with 0 in those columns, and then loses the square of the reference's value in each of them.
Beside the error of `product_slack(d)`, the squares are wrong by 3 units of 2^-24 of the reference's size, and
each of at most d subtractions by 2 units of the sum of both sizes. `product_slack(2 d + 2)` covers all that.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from ..core.simd cimport LANES32, f32v, first_bit, load32, not_above32, pick32, splat32, store32
from ..core.tile cimport PANEL32, product_slack, squared_length
from .filter cimport Code, Filter, Tile, is_clamped, panel_of, split_size

from .filter import Float32Filter


@cython.final
cdef class PairwiseFilter(Filter):
    """A code's values are followed by a bit for each column that it lacks. References lack none."""

    cdef Filter complete  # scans the values as if none were missing
    cdef Py_ssize_t words

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.words = (self.d + 31) // 32
        self.set_stride((self.d + self.words) * sizeof(float))
        self.complete = Float32Filter(origin, scale)
        self.complete.slot_bytes = self.slot_bytes

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        cdef uint32_t* missing = <uint32_t*>(code + 1) + self.d
        cdef f32v some, lowest = splat32(-INFINITY)  # only NaN is not above it
        cdef size_t v, j
        memset(missing, 0, self.words * sizeof(uint32_t))
        for v in range((self.d + LANES32 - 1) // LANES32):
            j = v * LANES32
            some = load32(values + j)
            missing[j // 32] |= not_above32(some, lowest) << j % 32
            store32(values + j, pick32(lowest, some, some, splat32(0)))
        cdef float size = squared_length(values, self.padded_d)
        split_size(size, is_clamped(size), product_slack(2 * self.d + 2), code)
        memcpy(code + 1, values, self.d * sizeof(float))

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef const uint32_t* missing
        cdef Py_ssize_t r
        self.complete.scan(tile, panels, first, last)
        for r in range(tile.count):
            missing = <const uint32_t*>(tile.codes[r] + 1) + self.d
            self.drop_missing(missing, panels, first, last, tile.scores[r])

    cdef inline void drop_missing(
        self, const uint32_t* missing, const char* panels, Py_ssize_t first, Py_ssize_t last, float* scores
    ) noexcept nogil:
        cdef const float* values = <const float*>(panel_of(self, panels, first) + 1)
        cdef const float* column
        cdef Py_ssize_t word, panel, half, at, panel_step = PANEL32 * self.slot_bytes // sizeof(float)
        cdef uint32_t bits
        cdef f32v some
        for word in range(self.words):
            bits = missing[word]
            while bits:
                column = values + (32 * word + first_bit(bits)) * PANEL32
                bits &= bits - 1
                for panel in range((last - first) // PANEL32):
                    for half in range(2):
                        some = load32(column + panel * panel_step + half * LANES32)
                        at = panel * PANEL32 + half * LANES32
                        store32(scores + at, load32(scores + at) - some * some)
