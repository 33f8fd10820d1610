"""The filter for sparse queries and dense references: their two sizes, corrected at each stored value.

A size is a sum of squares or of absolute values, taken in float64. Let S be the sum of the two, m the most
values in a query, and u = 2^-24. In units of u S the float32 score is off by at most:
  4    for framing the values, as in `product_slack`
  4    for each size in float32, and taking the slack off it
  1    for their sum
  4    for the corrections: a product, or three differences that add up to at most S, S and 2 S
  2 m  for adding them, to partial sums of at most 2 S
The slack is over twice that, which covers the terms in u^2.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..core.simd cimport (
    LANES32, LANES64, abs32, f32v, f64v, load32, prefetch, splat32, splat64, store32, total64, widen,
)
from ..core.tile cimport PANEL32, Real, add_difference, add_differences, product_slack
from ..rows.row_reader cimport RowReader, Table, read_row, row_address, row_size
from .filter cimport Code, Filter, Heads, Tile, clamped, is_clamped, panel_of, split_size

import numpy as np


cdef enum:
    STRETCH = 256  # columns of a panel that stay in the cache while all its slots are written


cdef struct SparseCode:
    Code head
    int64_t row


cdef inline void frame(const Real* values, Py_ssize_t count, double scale, float* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = clamped(<float>(values[j] * scale))


cdef inline f32v correct(bint squared, f32v total, f32v value, f32v reference) noexcept nogil:
    if squared:
        return total + (splat32(-2) * value) * reference
    return total + (abs32(value - reference) - abs32(reference) - abs32(value))


cdef inline void correct_panel(
    bint squared, int halves, const float* panel, Py_ssize_t pitch, const int32_t* columns,
    const float* values, Py_ssize_t count, const int32_t* upcoming, float* scores,
) noexcept nogil:
    cdef f32v value, left = load32(scores), right = load32(scores + LANES32) if halves == 2 else splat32(0)
    cdef const float* lanes
    cdef Py_ssize_t j
    for j in range(count):
        lanes, value = panel + columns[j] * pitch, splat32(values[j])
        left = correct(squared, left, value, load32(lanes))
        if halves == 2:
            prefetch(panel + upcoming[j] * pitch)
            prefetch(panel + upcoming[j] * pitch + PANEL32 - 1)
            right = correct(squared, right, value, load32(lanes + LANES32))
        else:
            left, right = right, left  # in turn, so that neither waits
    if halves == 2:
        store32(scores + LANES32, right)
    store32(scores, left if halves == 2 else left + right)


@cython.final
cdef class SparseFilter(Filter):
    """For the rows of this reader against `count` references. An origin would fill in their zeros."""

    cdef RowReader reader
    cdef double slack
    # Floats from one column of a panel to the next. Few references lie close, so that they stay in the cache.
    # The lanes past them then read other columns, and score infinity all the same.
    cdef Py_ssize_t pitch

    def __init__(self, RowReader reader, Py_ssize_t count, double scale, bint manhattan):
        super().__init__(np.zeros(reader.table.d), scale, manhattan)
        cdef Py_ssize_t i, longest = 0
        for i in range(reader.table.n):
            longest = max(longest, row_size(&reader.table, i))
        self.reader, self.slack = reader, 2 * product_slack(longest)
        self.pitch = min(count, <Py_ssize_t>PANEL32)
        self.stride, self.scratch_size = sizeof(SparseCode), 2 * longest + 1
        self.slot_bytes = sizeof(Code) + (self.d * self.pitch // PANEL32 + 2) * sizeof(float)

    cdef inline const float* frame_stored(self, Py_ssize_t i, double* scratch) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t count = row_size(table, i)
        cdef float* out = <float*>(scratch + count)
        if table.plain_size == 4:
            frame(<const float*>row_address(table, i), count, self.scale, out)
        else:
            frame(read_row(table, i, scratch), count, self.scale, out)
        return out

    cdef inline double size_of(self, const float* values, Py_ssize_t count) noexcept nogil:
        cdef f64v lanes = splat64(0)
        cdef Py_ssize_t j
        for j in range(count // LANES64):
            lanes = add_differences(self.norm, lanes, widen(values + j * LANES64))
        cdef double size = total64(lanes)
        for j in range(count - count % LANES64, count):
            size = add_difference(self.norm, size, values[j])
        return size

    cdef inline void split(self, double size, Code* code) noexcept nogil:
        split_size(size, is_clamped(size if self.squared else size * size), self.slack, code)

    cdef void encode(
        self, const Table* table, Py_ssize_t i, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        self.split(self.size_of(self.frame_stored(i, scratch), row_size(table, i)), code)
        (<SparseCode*>code).row = i

    cdef void fill(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, char* panel, double* scratch
    ) noexcept nogil:
        # The references must be plain float64.
        cdef Heads* heads = <Heads*>panel
        cdef double[PANEL32] sizes
        cdef float[STRETCH] values
        cdef float* lane
        cdef Code code
        cdef Py_ssize_t slot, j, columns, left = 0, pitch = self.pitch
        for slot in range(PANEL32):
            sizes[slot], heads.offsets[slot] = 0, INFINITY
        while left < self.d:
            columns = min(<Py_ssize_t>STRETCH, self.d - left)
            for slot in range(count):
                frame(<const double*>row_address(table, rows[slot]) + left, columns, self.scale, values)
                sizes[slot] += self.size_of(values, columns)
                lane = <float*>(heads + 1) + left * pitch + slot
                for j in range(columns):
                    lane[j * pitch] = values[j]
            left += columns
        for slot in range(count):
            self.split(sizes[slot], &code)
            heads.offsets[slot], heads.errors[slot] = code.offset, code.error

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef Py_ssize_t r
        for r in range(tile.count):
            self.scan_row(tile, r, panels, first, last)

    cdef inline void scan_row(
        self, Tile* tile, Py_ssize_t r, const char* panels, Py_ssize_t first, Py_ssize_t last
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t row = (<const SparseCode*>tile.codes[r]).row, count = row_size(table, row)
        cdef Py_ssize_t ahead = (<const SparseCode*>tile.codes[r + 1]).row if r + 1 < tile.count else row + 1
        cdef const float* values = self.frame_stored(row, tile.scratch)
        cdef const int32_t* columns = table.columns + table.starts[row]
        # About the next row's columns, whose lanes are fetched early. After the tile, that is a guess.
        cdef Py_ssize_t after = min(table.starts[ahead], table.starts[table.n] - count)
        cdef const int32_t* upcoming = table.columns + after
        cdef const Heads* panel
        cdef const float* lanes
        cdef float* scores
        cdef Py_ssize_t j, slot = first
        while slot < last:
            panel, scores = panel_of(self, panels, slot), &tile.scores[r][slot - first]
            lanes = <const float*>(panel + 1)
            for j in range(PANEL32):
                scores[j] = panel.offsets[j] + tile.codes[r].offset
            if not self.squared:
                correct_panel(False, 2, lanes, self.pitch, columns, values, count, upcoming, scores)
            elif self.pitch > LANES32:
                correct_panel(True, 2, lanes, self.pitch, columns, values, count, upcoming, scores)
            else:
                correct_panel(True, 1, lanes, self.pitch, columns, values, count, upcoming, scores)
            slot += PANEL32
