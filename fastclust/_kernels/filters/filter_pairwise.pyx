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
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, product_slack, squared_length, tile_products
from .filter cimport Code, Filter, Heads, Tile, is_clamped, panel_of, split_size


@cython.final
cdef class PairwiseFilter(Filter):
    """A code's values are followed by a bit for each column that it lacks. References lack none."""

    cdef Py_ssize_t words

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.words, self.symmetric = (self.d + 31) // 32, False
        self.set_stride((self.d + self.words) * sizeof(float))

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
        cdef const float* rows[TILE_ROWS]
        cdef const Heads* panel
        cdef f32v[TILE_SUMS] sums
        cdef f32v offsets
        cdef Py_ssize_t r, half, slot = first
        for r in range(TILE_ROWS):
            rows[r] = <const float*>(tile.codes[r] + 1)
        while slot < last:
            panel = panel_of(self, panels, slot)
            tile_products(<const float*>(panel + 1), rows, self.d, sums)
            for r in range(TILE_ROWS):
                for half in range(2):
                    offsets = load32(&panel.offsets[half * LANES32]) + splat32(tile.codes[r].offset)
                    store32(
                        &tile.scores[r][slot - first + half * LANES32],
                        offsets - splat32(2) * sums[2 * r + half],
                    )
            slot += PANEL32
        for r in range(tile.count):
            self.drop_missing(<const uint32_t*>rows[r] + self.d, panels, first, last, tile.scores[r])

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
