"""The 16-bit filter: twice the products of float32 from half the bytes, with rows packed as in a leaf."""

from libc.stdint cimport int32_t, uint32_t

from ..core.simd cimport (
    LANES32, dot2, f32v, hold_pairs, i32v, load32, lowest32, splat32, splat_int, store32, to_float,
)
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, lane_of, product_slack
from .filter cimport Code, Filter, Tile, is_clamped, split_size
from .row_blocks cimport STEPS, in_steps, pair_of, product_loss, step_for

import numpy as np


cdef inline void round_to_pairs(
    Int16Filter filter, float* values, float size, Code* code, int32_t* out, Py_ssize_t stride
) noexcept nogil:
    # Fills the code's head, and spoils `values`.
    cdef f32v step = step_for(splat32(size)), per_unit = splat32(1) / step
    cdef const uint32_t* bits = <const uint32_t*>values
    cdef Py_ssize_t j
    for j in range(filter.padded_d // LANES32):
        store32(values + j * LANES32, in_steps(load32(values + j * LANES32), per_unit))
    for j in range(filter.pairs):
        out[j * stride] = pair_of(bits[2 * j], bits[2 * j + 1])
    code.step = lowest32(step)
    split_size(size, is_clamped(size), filter.slack, &code.offset, &code.error)


cdef class Int16Filter(Filter):
    cdef Py_ssize_t pairs
    cdef double slack
    cdef float[::1] steps

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.pairs = (self.d + 1) // 2
        self.slack = product_slack(self.d) + <double>product_loss(self.d) / (STEPS * STEPS)
        self.stride = sizeof(Code) + 4 * self.pairs
        self.panels = self.allocate(4 * self.pairs)
        self.steps = np.zeros(self.width, np.float32)

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef float* values = <float*>(scratch + self.padded_d)
        round_to_pairs(self, values, self.frame_row(i, values, scratch), code, <int32_t*>(code + 1), 1)

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        cdef int32_t* lane = <int32_t*>self.panels + lane_of(slot, PANEL32, self.pairs)
        cdef Code code
        cdef float size = self.frame_values(center, <float*>scratch)
        round_to_pairs(self, <float*>scratch, size, &code, lane, PANEL32)
        self.steps[slot], self.offsets[slot], self.errors[slot] = -2 * code.step, code.offset, code.error

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef const int32_t* rows[TILE_ROWS]
        cdef const i32v* lanes
        cdef i32v[TILE_SUMS] sums
        cdef i32v left, right
        cdef f32v steps, offsets
        cdef Py_ssize_t r, j, half, at, slot = first
        for r in range(TILE_ROWS):
            rows[r] = <const int32_t*>(tile.codes[r] + 1)
        while slot < last:
            lanes = <const i32v*>(<int32_t*>self.panels + slot * self.pairs)
            for r in range(TILE_SUMS):
                sums[r] = splat_int(0)
            for j in range(self.pairs):
                left, right = hold_pairs(lanes[2 * j]), hold_pairs(lanes[2 * j + 1])
                for r in range(TILE_ROWS):
                    sums[2 * r] = dot2(sums[2 * r], left, rows[r][j])
                    sums[2 * r + 1] = dot2(sums[2 * r + 1], right, rows[r][j])
            for half in range(2):
                at = slot + half * LANES32
                steps, offsets = load32(&self.steps[at]), load32(&self.offsets[at])
                for r in range(TILE_ROWS):
                    store32(
                        &tile.scores[r][at - first],
                        to_float(sums[2 * r + half]) * splat32(tile.codes[r].step) * steps
                        + (offsets + splat32(tile.codes[r].offset)),
                    )
            slot += PANEL32
