"""What all filters share, and those in floating point. filter.pxd has the contract."""

cimport cython
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport (
    LANES32, LANES64, f32v, f64v, load32, min32, narrow, splat32, splat64, sqrt32, store32,
)
from ..core.tile cimport (
    ABSOLUTES, PANEL32, PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, lane_of, product_slack, round_up,
    squared_length, tile_differences, tile_products,
)
from ..rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address

import numpy as np

PANEL_WIDTH = PANEL32

cdef enum:
    LISTED = 8 * TILE_ROWS  # rows that are encoded in one call


cdef inline void frame_values(Filter filter, const double* values, float* out) noexcept nogil:
    cdef const double* origin = &filter.origin[0]
    cdef double scale = filter.scale
    cdef Py_ssize_t j, d = filter.d
    for j in range(d):
        out[j] = clamped(<float>((values[j] - origin[j]) * scale))
    for j in range(d, filter.padded_d):
        out[j] = 0


cdef class Filter:
    """Works in a frame, `(x - origin) * scale`. The scale is a power of two that brings most rows near 1."""

    def __init__(self, const double[::1] origin, double scale, bint manhattan=False):
        cdef Py_ssize_t j
        self.origin, self.scale, self.d = origin, scale, origin.shape[0]
        self.norm, self.squared = ABSOLUTES if manhattan else SQUARES, not manhattan
        self.padded_d = round_up(self.d, max(LANES32, 4))
        self.scratch_size = 2 * self.padded_d
        # Float32 rows are framed in float32, still with one rounding, if the frame is exact in it.
        self.scaled_origin = np.empty(self.d, np.float32)
        self.frames_in_float32 = 1e-30 < scale < 1e30
        for j in range(self.d):
            self.scaled_origin[j] = clamped(origin[j] * scale)
            self.frames_in_float32 &= self.scaled_origin[j] == origin[j] * scale

    cdef int set_stride(self, Py_ssize_t value_bytes) except -1:
        self.stride = self.slot_bytes = sizeof(Code) + value_bytes
        self.blank_room = np.zeros(self.stride // 4, np.float32)
        self.blank_room[0] = INFINITY
        self.blank = <const Code*>&self.blank_room[0]
        return 0

    cdef void frame_row(self, const Table* table, Py_ssize_t i, float* out, double* scratch) noexcept nogil:
        """Write `padded_d` floats."""
        if not (table.plain32 and self.frames_in_float32):
            frame_values(self, read_row(table, i, scratch), out)
            return
        cdef const float* values = <const float*>row_address(table, i)
        cdef const float* origin = &self.scaled_origin[0]
        cdef float scale = self.scale
        cdef Py_ssize_t j, d = self.d
        for j in range(d):
            out[j] = clamped(values[j] * scale - origin[j])
        for j in range(d, self.padded_d):
            out[j] = 0

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        """Write the code of these framed values, which it may overwrite."""

    cdef void encode_values(
        self, const double* values, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        frame_values(self, values, <float*>scratch)
        self.encode_framed(<float*>scratch, reference, code)

    cdef void encode(
        self, const Table* table, Py_ssize_t i, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        self.frame_row(table, i, <float*>scratch, scratch + self.padded_d)
        self.encode_framed(<float*>scratch, reference, code)

    cdef void encode_rows(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, bint reference, char* codes,
        double* scratch,
    ) noexcept nogil:
        """Encode these rows, one after another. Some filters are quicker with TILE_ROWS or more at once."""
        cdef Py_ssize_t r
        for r in range(count):
            if r + 4 < count:
                prefetch_row(table, rows[r + 4])
            self.encode(table, rows[r], reference, <Code*>(codes + r * self.stride), scratch)

    cdef void lay(self, const Code* code, char* panels, Py_ssize_t slot) noexcept nogil:
        """Copy a reference's code into a slot."""
        cdef int32_t* lane = <int32_t*>panel_of(self, panels, slot) + slot % PANEL32
        cdef Py_ssize_t word
        for word in range(self.stride // 4):
            lane[word * PANEL32] = (<const int32_t*>code)[word]

    cdef void fill(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, char* panel, double* scratch
    ) noexcept nogil:
        """Make one panel of these rows, and blank slots. `scratch` holds `fill_scratch_size` doubles."""
        cdef char* codes = <char*>(scratch + self.scratch_size)
        cdef Py_ssize_t slot, size
        for slot in range(count):
            if slot % TILE_ROWS == 0:
                size = min(count - slot, <Py_ssize_t>TILE_ROWS)
                self.encode_rows(table, rows + slot, size, True, codes, scratch)
            self.lay(<const Code*>(codes + slot % TILE_ROWS * self.stride), panel, slot)
        for slot in range(count, PANEL32):
            self.lay(self.blank, panel, slot)

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        """Score the tile's queries against slots `first` to `last`: whole panels, and at most SLICE."""

    cdef float score_pair(self, const Code* query, const Code* reference) noexcept nogil:
        """For the integer filters: as `scan`, with a reference that lies in no panel."""

    cdef float refine(self, const Code* query, const char* panels, Py_ssize_t slot) noexcept nogil:
        """For a one-sided filter: a closer score of one pair, which has a ceiling."""


cdef class Codes(Step):
    """If they are to be `kept`, run it as a step over the rows first."""

    def __init__(self, Filter filter, RowReader reader, bint kept=False):
        self.filter, self.reader, self.table = filter, reader, &reader.table
        self.scratch_bytes = 8 * filter.scratch_size
        if kept:
            self.room = np.empty(self.table.n * filter.stride, np.int8)
            self.kept = &self.room[0]

    cdef int run(self, Task* task) except -1 nogil:
        cdef int32_t[LISTED] rows
        cdef Py_ssize_t r, count, start = task.start
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>LISTED)
            for r in range(count):
                rows[r] = start + r
            self.filter.encode_rows(
                self.table, rows, count, False, self.kept + start * self.filter.stride, <double*>task.scratch
            )
            start += count
        return 0


cdef class Panels(Step):
    """Run it as a step over the slots, in multiples of PANEL_WIDTH, to fill them."""

    def __init__(self, Filter filter, RowReader reader, const int32_t[::1] rows):
        self.filter, self.reader, self.rows = filter, reader, rows
        self.count, self.width = rows.shape[0], round_up(rows.shape[0], PANEL32)
        self.scratch_bytes = 8 * fill_scratch_size(filter)
        # Aligned, so that no vector straddles two cache lines.
        self.room = np.zeros(self.width * filter.slot_bytes + 64, np.int8)
        self.values = &self.room[-<size_t>&self.room[0] % 64]

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t count, first = task.start
        cdef char* panel
        while first < task.stop:
            count = min(self.count - first, <Py_ssize_t>PANEL32)
            panel = <char*>panel_of(self.filter, self.values, first)
            self.filter.fill(&self.reader.table, &self.rows[first], count, panel, <double*>task.scratch)
            first += PANEL32
        return 0

    def limits(self, Codes queries, Py_ssize_t i):
        """The least and the most that the distance from a query to each slot may be. It serves tests."""
        cdef Filter filter = self.filter
        cdef double[::1] scratch = np.empty(fill_scratch_size(filter))
        cdef double[:, ::1] limits = np.empty((2, self.count))
        cdef const Code* query = code_of(queries, i, <char*>&scratch[filter.scratch_size], &scratch[0])
        cdef Py_ssize_t r, slot
        cdef float first, score
        cdef Tile tile
        tile.count, tile.scratch = 1, &scratch[0]
        for r in range(TILE_ROWS):
            tile.codes[r] = query
        for slot in range(self.count):
            if slot % SLICE == 0:
                filter.scan(&tile, self.values, slot, min(slot + SLICE, self.width))
            first = tile.scores[0][slot % SLICE]
            score = filter.refine(query, self.values, slot) if filter.one_sided else first
            limits[0, slot] = max(first, score, 0)
            limits[1, slot] = ceiling(filter, query, self.values, slot, score)
        return (np.sqrt(limits) if filter.squared else np.asarray(limits)) / filter.scale


@cython.final
cdef class Float32Filter(Filter):
    """|x|^2 + |y|^2 - 2 x.y in float32. `product_slack` in tile.pxd derives its error."""

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.set_stride(self.d * sizeof(float))

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        cdef float size = squared_length(values, self.padded_d)
        split_size(size, is_clamped(size), product_slack(self.d), code)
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


@cython.final
cdef class DifferenceFilter(Filter):
    """Direct differences in float32, which stay sharp far from the origin. Its scores have no `ceiling`.

    With u = 2^-24, rounding to float32 moves a row by at most u times its length, and its offset takes twice
    that from the distance. A square is rounded d + 2 times, which the root halves, and three roundings
    follow. `shrinkage` takes back more than that. Underflow is worth less than 1e-15.
    """

    cdef float shrinkage

    def __init__(self, origin, scale):
        super().__init__(origin, scale)
        self.squared, self.shrinkage = False, 1 - (self.d + 8) * 2.0 ** -24
        self.set_stride(self.d * sizeof(float))

    cdef void encode_framed(self, float* values, bint reference, Code* code) noexcept nogil:
        code.size = squared_length(values, self.padded_d)
        code.offset = -(2.0 ** -23 * sqrtf(code.size) + 1e-15)
        code.error = INFINITY if is_clamped(code.size) else -2 * code.offset
        memcpy(code + 1, values, self.d * sizeof(float))

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        if tile.count == 1:
            scan_differences(1, self, tile, panels, first, last)
        else:
            scan_differences(TILE_ROWS, self, tile, panels, first, last)


cdef inline void scan_differences(
    Py_ssize_t height, DifferenceFilter filter, Tile* tile, const char* panels, Py_ssize_t first,
    Py_ssize_t last,
) noexcept nogil:
    cdef const Heads* panel
    cdef f32v[TILE_SUMS] sums
    cdef f32v value
    cdef Py_ssize_t r, j, at, slot = first
    while slot < last:
        panel = panel_of(filter, panels, slot)
        for r in range(2 * height):
            sums[r] = splat32(0)
        for j in range(filter.d):
            for r in range(2 * height):
                value = splat32((<const float*>(tile.codes[r // 2] + 1))[j])
                value -= load32(<const float*>(panel + 1) + j * PANEL32 + r % 2 * LANES32)
                sums[r] += value * value
        for r in range(2 * height):
            at = r % 2 * LANES32
            value = load32(&panel.offsets[at]) + splat32(tile.codes[r // 2].offset)
            value += sqrt32(sums[r]) * splat32(filter.shrinkage)
            store32(&tile.scores[r // 2][slot - first + at], value)
        slot += PANEL32


@cython.final
cdef class Float64Filter(Filter):
    """Direct differences in float64, for either norm. No distance from the origin loosens its bound.

    The sum is within a relative (d + 2) 2^-53 of the truth. It is lessened by a relative 2^-22, which covers
    that and two float32 roundings of 2^-24: to narrow it, and to add the offset. `raised` gives it all back.
    """

    def __init__(self, origin, scale, manhattan=False):
        super().__init__(origin, scale, manhattan)
        self.set_stride(self.d * sizeof(double))

    cdef void encode_values(
        self, const double* values, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        split_size(0, False, 0, code)
        memcpy(code + 1, values, self.d * sizeof(double))

    cdef void encode(
        self, const Table* table, Py_ssize_t i, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        self.encode_values(read_row(table, i, scratch), reference, code, NULL)

    cdef void lay(self, const Code* code, char* panels, Py_ssize_t slot) noexcept nogil:
        # After the heads come panels of doubles, which may be narrower.
        cdef Heads* panel = panel_of(self, panels, slot)
        cdef double* lane = <double*>(panel + 1) + lane_of(slot % PANEL32, PANEL64, self.d)
        cdef Py_ssize_t j
        panel.offsets[slot % PANEL32], panel.errors[slot % PANEL32] = code.offset, code.error
        for j in range(self.d):
            lane[j * PANEL64] = (<const double*>(code + 1))[j]

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef const double* rows[TILE_ROWS]
        cdef const double* lanes
        cdef f64v[TILE_SUMS] sums
        cdef f64v factor = splat64(self.scale * (self.scale if self.squared else 1) * (1 - 2.0 ** -22))
        cdef f32v offsets
        cdef Py_ssize_t r, v, slot = first
        cdef float* scores
        for r in range(TILE_ROWS):
            rows[r] = <const double*>(tile.codes[r] + 1)
        while slot < last:
            lanes = <const double*>(panel_of(self, panels, slot) + 1) + slot % PANEL32 * self.d
            if self.squared:
                tile_differences(SQUARES, lanes, rows, self.d, sums)
            else:
                tile_differences(ABSOLUTES, lanes, rows, self.d, sums)
            for r in range(TILE_ROWS):
                for v in range(2):
                    narrow(&tile.scores[r][slot - first + v * LANES64], sums[2 * r + v] * factor)
            slot += PANEL64
        for v in range((last - first) // LANES32):
            offsets = load32(&panel_of(self, panels, first + v * LANES32).offsets[v % 2 * LANES32])
            for r in range(tile.count):
                scores = &tile.scores[r][v * LANES32]
                store32(scores, min32(load32(scores), splat32(1e36)) + offsets)
