"""The filter for sparse rows: the sizes of row and centre, corrected at each stored value, in float32."""

cimport cython
from libc.stdint cimport int32_t

from ..core.simd cimport (
    LANES32, LANES64, abs32, f32v, f64v, load32, prefetch, splat32, splat64, store32, total64, widen,
)
from ..core.tile cimport PANEL32, Norm, Real, add_difference, add_differences, lane_of, product_slack
from ..rows.row_reader cimport Table, read_row, row_address, row_size
from .filter cimport Code, Filter, Tile, clamped, is_clamped, is_stale, split_size

import numpy as np


cdef enum:
    STRETCH = 256


cdef inline void frame(const Real* values, Py_ssize_t count, double scale, float* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        out[j] = clamped(<float>(values[j] * scale))


cdef inline void frame_stored(Filter filter, Py_ssize_t i, float* out, double* scratch) noexcept nogil:
    cdef const Table* table = filter.table
    if table.plain_size == 4:
        frame(<const float*>row_address(table, i), row_size(table, i), filter.scale, out)
    elif table.plain_size == 8:
        frame(<const double*>row_address(table, i), row_size(table, i), filter.scale, out)
    else:
        frame(read_row(table, i, scratch), row_size(table, i), filter.scale, out)


cdef inline f32v correct(bint squared, f32v total, f32v value, f32v center) noexcept nogil:
    if squared:
        return total + (splat32(-2) * value) * center
    return total + (abs32(value - center) - abs32(center) - abs32(value))


cdef inline Py_ssize_t pitch_of(Filter filter) noexcept nogil:
    # Floats from one column of a panel to the next. Few centres lie close, so that they stay in the cache;
    # the lanes past them then read other columns, and score infinity all the same.
    return min(filter.centers.k, <Py_ssize_t>PANEL32)


cdef inline void correct_panel(
    bint squared, int halves, Filter filter, const float* panel, const int32_t* columns, const float* values,
    Py_ssize_t count, const int32_t* upcoming, f32v* sums,
) noexcept nogil:
    cdef f32v value, left = sums[0], right = sums[1] if halves == 2 else splat32(0)
    cdef const float* lanes
    cdef Py_ssize_t j, pitch = pitch_of(filter)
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
        sums[0], sums[1] = left, right
    else:
        sums[0] = left + right


cdef inline void scan_row(
    Filter filter, Tile* tile, Py_ssize_t r, const float* values, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef const Table* table = filter.table
    cdef const int32_t* columns = table.columns + table.starts[tile.rows[r]]
    cdef Py_ssize_t half, slot = first, count = row_size(table, tile.rows[r])
    # About the next row's columns, whose lanes are fetched early.
    cdef Py_ssize_t after = min(table.starts[tile.rows[r + 1]], table.starts[table.n] - count)
    cdef const int32_t* upcoming = table.columns + after
    cdef const float* panel
    cdef f32v[2] sums
    while slot < last:
        panel = <float*>filter.panels + slot * filter.d
        for half in range(2):
            sums[half] = load32(&filter.offsets[slot + half * LANES32]) + splat32(tile.codes[r].offset)
        if not filter.squared:
            correct_panel(False, 2, filter, panel, columns, values, count, upcoming, sums)
        elif filter.centers.k > LANES32:
            correct_panel(True, 2, filter, panel, columns, values, count, upcoming, sums)
        else:
            correct_panel(True, 1, filter, panel, columns, values, count, upcoming, sums)
        for half in range(2):
            store32(&tile.scores[r][slot - first + half * LANES32], sums[half])
        slot += PANEL32


@cython.final
cdef class SparseFilter(Filter):
    """Ignores the frame's origin, which would make the rows dense."""

    cdef double slack

    def __init__(self, *arguments):
        super().__init__(*arguments)
        cdef Py_ssize_t i, longest = 0
        for i in range(self.table.n):
            longest = max(longest, row_size(self.table, i))
        self.slack = 2 * product_slack(longest)
        self.stride = sizeof(Code)
        self.panels = self.allocate((self.d * pitch_of(self) // PANEL32 + 2) * sizeof(float))

    cdef inline double size_of(self, const float* values, Py_ssize_t count) noexcept nogil:
        cdef Norm norm = self.centers.norm
        cdef f64v lanes = splat64(0)
        cdef Py_ssize_t j
        for j in range(count // LANES64):
            lanes = add_differences(norm, lanes, widen(values + j * LANES64))
        cdef double size = total64(lanes)
        for j in range(count - count % LANES64, count):
            size = add_difference(norm, size, values[j])
        return size

    cdef inline void split(self, double size, float* offset, float* error) noexcept nogil:
        split_size(size, is_clamped(size if self.squared else size * size), self.slack, offset, error)

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef float* values = <float*>(scratch + self.d)
        frame_stored(self, i, values, scratch)
        self.split(self.size_of(values, row_size(self.table, i)), &code.offset, &code.error)

    def pack_centers(self, bint moved_only, Py_ssize_t first, Py_ssize_t last):
        # A stretch of columns at a time, so that its part of the panel stays in the cache for all centres.
        cdef double[::1] sizes = np.zeros(last - first)
        cdef float[STRETCH] values
        cdef float* lane
        cdef Py_ssize_t slot, j, count, left = 0, d = self.d, pitch = pitch_of(self)
        with nogil:
            while left < d:
                count = min(<Py_ssize_t>STRETCH, d - left)
                for slot in range(first, last):
                    if not is_stale(self, slot, moved_only):
                        continue
                    frame(self.centers.values + self.slots[slot] * d + left, count, self.scale, values)
                    sizes[slot - first] += self.size_of(values, count)
                    lane = <float*>self.panels + lane_of(slot, PANEL32, d) + left * pitch
                    for j in range(count):
                        lane[j * pitch] = values[j]
                left += count
            for slot in range(first, last):
                if is_stale(self, slot, moved_only):
                    self.split(sizes[slot - first], &self.offsets[slot], &self.errors[slot])

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef float* values = <float*>(scratch + self.d)
        cdef Py_ssize_t r
        for r in range(tile.count):
            frame_stored(self, tile.rows[r], values, scratch)
            scan_row(self, tile, r, values, first, last)
