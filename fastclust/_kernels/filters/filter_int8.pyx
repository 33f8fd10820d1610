"""The int8 filter, for CPUs that multiply bytes faster than floats.

Each row and centre is rounded to bytes with a step of its own. The distance of the rounded pair is known
almost exactly, and the true one differs from it by no more than the lengths of what the two roundings lost.
"""

from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..core.simd cimport (
    BYTE_OFFSET, BYTE_PRODUCTS, LANES32, abs32, dot4, f32v, highest32, i32v, load32, max32, rough_rsqrt32,
    splat32, splat_int, store32, to_float, total32,
)
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, lane_of, round_up
from .filter cimport Code, Filter, Tile, is_clamped

import numpy as np

SPEEDUP = BYTE_PRODUCTS
MOST_COLUMNS = 2**15  # so that the sums fit 32 bits


cdef inline int32_t round_to_bytes(
    float* values, Py_ssize_t padded_d, float size, int most, int offset, Code* code, uint8_t* out
) noexcept nogil:
    # Fills the code's head, spoils `values`, and returns the sum of the bytes less their offsets.
    cdef f32v largest = splat32(1e-15), losses = splat32(0), some, whole
    cdef Py_ssize_t v, j
    cdef int32_t byte, total = 0, squares = 0
    for v in range(padded_d // LANES32):
        largest = max32(largest, abs32(load32(values + v * LANES32)))
    cdef float step = highest32(largest) / most
    cdef f32v steps_per_unit = splat32(1 / step), rounder = splat32(3 << 22)
    for v in range(padded_d // LANES32):
        some = load32(values + v * LANES32)
        whole = (some * steps_per_unit + rounder) - rounder
        some = some - whole * splat32(step)
        losses += some * some
        store32(values + v * LANES32, whole)
    for j in range(padded_d):
        byte = <int32_t>values[j]
        out[j] = <uint8_t>(byte + offset)
        total += byte
        squares += byte * byte
    # The eight roundings in `scan` can move a distance by 7e-4 of the two lengths, and its root by 3.7e-4.
    cdef float loss = <float>1.01 * sqrtf(total32(losses)) + <float>1.1e-3 * sqrtf(size) + <float>1e-14
    code.step, code.size = step, <float>(<double>step * step * squares)
    code.offset, code.error = -loss, INFINITY if is_clamped(size) else 2 * loss
    return total


cdef inline void tile_bytes(
    const int32_t* panel, const int32_t** rows, Py_ssize_t words, const int32_t* starts, i32v* sums
) noexcept nogil:
    # As `tile_products`, four columns to a lane.
    cdef i32v[TILE_SUMS] held
    cdef const i32v* lanes = <const i32v*>panel
    cdef Py_ssize_t r, j
    for r in range(TILE_SUMS):
        held[r] = (<const i32v*>starts)[r % 2]
    for j in range(words):
        for r in range(TILE_ROWS):
            held[2 * r] = dot4(held[2 * r], splat_int(rows[r][j]), lanes[2 * j])
            held[2 * r + 1] = dot4(held[2 * r + 1], splat_int(rows[r][j]), lanes[2 * j + 1])
    for r in range(TILE_SUMS):
        sums[r] = held[r]


cdef class Int8Filter(Filter):
    cdef Py_ssize_t words
    cdef float[::1] sizes, steps
    cdef int32_t[::1] corrections  # what undoes BYTE_OFFSET in a product with each slot

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.squared, self.words = False, round_up(self.d, 4) // 4
        self.stride = sizeof(Code) + self.padded_d
        self.panels = self.allocate(4 * self.words)
        self.sizes, self.steps = np.zeros((2, self.width), np.float32)
        self.corrections = np.zeros(self.width, np.int32)

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef float* values = <float*>(scratch + self.padded_d)
        cdef float size = self.frame_row(i, values, scratch)
        round_to_bytes(values, self.padded_d, size, 127, BYTE_OFFSET, code, <uint8_t*>(code + 1))

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        cdef int32_t* lane = <int32_t*>self.panels + lane_of(slot, PANEL32, self.words)
        cdef uint8_t* rounded = <uint8_t*>(scratch + self.padded_d)
        cdef float size = self.frame_values(center, <float*>scratch)
        cdef int most = 63 if BYTE_PRODUCTS == 2 else 127
        cdef Py_ssize_t j
        cdef Code code
        cdef int32_t total = round_to_bytes(<float*>scratch, self.padded_d, size, most, 0, &code, rounded)
        self.corrections[slot] = -BYTE_OFFSET * total
        self.sizes[slot], self.steps[slot] = code.size, -2 * code.step
        self.offsets[slot], self.errors[slot] = code.offset, code.error
        for j in range(self.words):
            memcpy(lane + j * PANEL32, rounded + 4 * j, 4)

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef const int32_t* rows[TILE_ROWS]
        cdef const Code* code
        cdef i32v[TILE_SUMS] sums
        cdef f32v steps, sizes, offsets, square, score
        cdef Py_ssize_t r, half, at, slot = first
        for r in range(TILE_ROWS):
            rows[r] = <const int32_t*>(tile.codes[r] + 1)
        while slot < last:
            tile_bytes(
                <int32_t*>self.panels + slot * self.words, rows, self.words, &self.corrections[slot], sums
            )
            for half in range(2):
                at = slot + half * LANES32
                steps, sizes = load32(&self.steps[at]), load32(&self.sizes[at])
                offsets = load32(&self.offsets[at])
                for r in range(TILE_ROWS):
                    code = tile.codes[r]
                    square = sizes + splat32(code.size)
                    square += to_float(sums[2 * r + half]) * (steps * splat32(code.step))
                    square = max32(square, splat32(1e-30))
                    score = square * rough_rsqrt32(square) + (offsets + splat32(code.offset))
                    store32(&tile.scores[r][at - first], score)
            slot += PANEL32
