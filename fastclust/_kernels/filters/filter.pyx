"""Filters: quick scores of rows against centres, each with a proven bound on its error."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.simd cimport (
    LANES32, LANES64, f32v, f64v, hold32, load32, min32, narrow, prefetch, splat32, splat64, store32, total32,
)
from ..core.tile cimport (
    ABSOLUTES, PANEL32, PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, lane_of, product_slack, round_up,
    squared_length, tile_differences, tile_products,
)
from ..distances.centers cimport Centers
from ..rows.row_reader cimport RowReader, read_row, row_address

import numpy as np

PANEL_WIDTH = PANEL32

cdef enum:
    ACROSS_ROWS = 3 + 3 * (LANES32 == 16)  # AVX-512 has twice the registers
    ACROSS_CENTERS = 4
    FOLD_COLUMNS = 8 * LANES32  # adding up a vector's lanes takes as long as the products of so many


cdef class Filter:
    """Works in a frame, `(x - origin) * scale`, in which a usual row has a size near 1."""

    def __init__(
        self, RowReader reader, Centers centers, const int32_t[::1] slots, double[::1] origin, double scale
    ):
        cdef Py_ssize_t j
        self.reader, self.table, self.centers, self.slots = reader, &reader.table, centers, slots
        self.d, self.padded_d = centers.d, round_up(centers.d, max(LANES32, 4))
        self.width = round_up(centers.k, PANEL32)
        self.origin, self.scale, self.squared = origin, scale, centers.norm == SQUARES
        self.offsets = np.full(self.width, INFINITY, np.float32)
        self.errors = np.empty(self.width, np.float32)
        self.owners = []
        # Float32 rows can be framed in float32, with one rounding, if the frame is exact in it.
        self.scaled_origin = np.empty(self.d, np.float32)
        self.single = self.table.plain32 and 1e-30 < scale < 1e30
        for j in range(self.d if self.single else 0):
            self.scaled_origin[j] = clamped(origin[j] * scale)
            self.single &= self.scaled_origin[j] == origin[j] * scale

    cdef void* allocate(self, Py_ssize_t bytes_per_slot) except NULL:
        # Zeroed, and aligned so that no vector straddles two cache lines.
        cdef unsigned char[::1] room = np.zeros(self.width * bytes_per_slot + 64, np.uint8)
        self.owners.append(room)
        return &room[-<size_t>&room[0] % 64]

    cdef float frame_values(self, const double* values, float* out) noexcept nogil:
        # Writes `padded_d` floats, and returns their squared length.
        cdef const double* origin = &self.origin[0]
        cdef double scale = self.scale
        cdef Py_ssize_t j, d = self.d
        for j in range(d):
            out[j] = clamped(<float>((values[j] - origin[j]) * scale))
        for j in range(self.d, self.padded_d):
            out[j] = 0
        return squared_length(out, self.padded_d)

    cdef float frame_row(self, Py_ssize_t i, float* out, double* scratch) noexcept nogil:
        if not self.single:
            return Filter.frame_values(self, read_row(self.table, i, scratch), out)
        cdef const float* values = <const float*>row_address(self.table, i)
        cdef const float* origin = &self.scaled_origin[0]
        cdef float scale = self.scale
        cdef Py_ssize_t j, d = self.d
        for j in range(d):
            out[j] = clamped(values[j] * scale - origin[j])
        for j in range(self.d, self.padded_d):
            out[j] = 0
        return squared_length(out, self.padded_d)

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        """Write the code of row i."""

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        """Write a centre into the panels, with its offset and error."""

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        """Score the tile's rows against slots `first` to `last`: whole panels, and at most SLICE."""

    def encode_rows(self, unsigned char[:, ::1] codes, Py_ssize_t start, Py_ssize_t stop):
        cdef double[::1] scratch = np.empty(scratch_size(self))
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.encode(i, <Code*>&codes[i, 0], &scratch[0])

    def use_codes(self, const unsigned char[:, ::1] codes):
        """Take rows from what `encode_rows` wrote, in place of encoding each on every visit."""
        self.owners.append(codes)
        self.cached = <const char*>&codes[0, 0]

    def pack_centers(self, bint moved_only, Py_ssize_t first, Py_ssize_t last):
        cdef double[::1] scratch = np.empty(scratch_size(self))
        cdef Py_ssize_t slot
        with nogil:
            for slot in range(first, last):
                if is_stale(self, slot, moved_only):
                    self.pack(slot, self.centers.values + self.slots[slot] * self.d, &scratch[0])

    def bracket(self, Py_ssize_t i):
        """The least and the most that the gap from row i to each slot may be, for tests of the bound."""
        cdef double[::1] scratch = np.empty(scratch_size(self) + self.stride)
        cdef double[:, ::1] limits = np.empty((2, self.centers.k))
        cdef Py_ssize_t r, slot
        cdef float score
        cdef Tile tile
        tile.count = 1
        for r in range(TILE_ROWS):
            tile.rows[r] = tile.rows[TILE_ROWS + r] = i
            tile.codes[r] = code_of(self, i, <char*>&scratch[scratch_size(self)], &scratch[0])
        for slot in range(self.centers.k):
            if slot % SLICE == 0:
                self.scan(&tile, slot, min(slot + SLICE, self.width), &scratch[0])
            score = tile.scores[0][slot % SLICE]
            limits[0, slot] = max(score, 0)
            limits[1, slot] = ceiling(self, tile.codes[0], slot, score)
        lengths = np.sqrt(limits) if self.squared else np.asarray(limits)
        return (lengths / self.scale) ** (2 if self.centers.norm == SQUARES else 1)


cdef inline void add_across(
    const float** rows, const char** upcoming, Py_ssize_t fetched, Py_ssize_t pace, const float* centers,
    Py_ssize_t count, Py_ssize_t d, Py_ssize_t stride, float* scores,
) noexcept nogil:
    # The last vector of a row overlaps the one before, and there the centres hold zeros.
    # Meanwhile the `upcoming` rows are fetched, `pace` bytes at a time.
    cdef f32v[ACROSS_ROWS][ACROSS_CENTERS] sums
    cdef f32v[ACROSS_CENTERS] some
    cdef f32v values
    cdef Py_ssize_t v, r, c
    for r in range(ACROSS_ROWS):
        for c in range(count):
            sums[r][c] = splat32(0)
    for v in range((d + LANES32 - 1) // LANES32):
        for c in range(count):
            some[c] = load32(centers + c * stride + v * LANES32)
        for r in range(ACROSS_ROWS):
            values = hold32(load32(rows[r] + min(v * LANES32, d - LANES32)))
            prefetch(upcoming[r] + fetched + v * pace)
            for c in range(count):
                sums[r][c] += values * some[c]
    for r in range(ACROSS_ROWS):
        for c in range(count):
            scores[r * SLICE + c] += total32(sums[r][c])


cdef inline void scan_across(
    Float32Filter filter, Tile* tile, const float** rows, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef const char* upcoming[ACROSS_ROWS]
    cdef const float* centers
    cdef float* scores
    cdef f32v offsets
    cdef Py_ssize_t part, top, block, fetched, v, r, d = filter.d, stride = filter.padded_d
    cdef Py_ssize_t count = min(last, filter.centers.k) - first
    cdef Py_ssize_t blocks = (count + ACROSS_CENTERS - 1) // ACROSS_CENTERS, pace = sizeof(f32v) // blocks + 1
    for v in range((last - first) // LANES32):
        offsets = load32(&filter.offsets[first + v * LANES32])
        for r in range(TILE_ROWS):
            store32(&tile.scores[r][v * LANES32], offsets + splat32(tile.codes[r].offset))
    for part in range((tile.count + ACROSS_ROWS - 1) // ACROSS_ROWS):
        top = part * ACROSS_ROWS
        for r in range(ACROSS_ROWS):
            upcoming[r] = row_address(filter.table, tile.rows[top + r + ACROSS_ROWS * filter.in_place])
        for block in range(blocks):
            centers = <const float*>filter.panels + (first + block * ACROSS_CENTERS) * stride
            scores, fetched = &tile.scores[top][block * ACROSS_CENTERS], block * pace * (stride // LANES32)
            if count - block * ACROSS_CENTERS > 2:
                add_across(rows + top, upcoming, fetched, pace, centers, ACROSS_CENTERS, d, stride, scores)
            else:
                add_across(rows + top, upcoming, fetched, pace, centers, 2, d, stride, scores)


cdef class Float32Filter(Filter):
    """|x|^2 + |c|^2 - 2 x.c in float32."""

    cdef bint in_place
    cdef bint across  # whether columns lie in the lanes, since the centres would leave a panel mostly empty

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stride = sizeof(Code) + self.padded_d * sizeof(float)
        self.panels = self.allocate(self.padded_d * sizeof(float))
        self.across = self.d >= LANES32 and (
            round_up(self.centers.k, ACROSS_CENTERS) * (self.d + FOLD_COLUMNS) < 0.8 * self.width * self.d
        )

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef float size = Filter.frame_row(self, i, <float*>(code + 1), scratch)
        split_size(size, is_clamped(size), product_slack(self.d), &code.offset, &code.error)

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        cdef float* lane = <float*>self.panels + lane_of(slot, PANEL32, self.d)
        cdef float* row = <float*>self.panels + slot * self.padded_d
        cdef float* framed = <float*>scratch
        cdef float factor = -2 * (self.scale if self.in_place else 1)
        cdef Py_ssize_t j
        cdef float size = Filter.frame_values(self, center, framed)
        split_size(size, is_clamped(size), product_slack(self.d), &self.offsets[slot], &self.errors[slot])
        for j in range(self.d):
            if self.across:
                row[j if j < self.d - self.d % LANES32 else j + self.padded_d - self.d] = factor * framed[j]
            else:
                lane[j * PANEL32] = factor * framed[j]

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef const float* rows[TILE_ROWS]
        cdef const float* offsets = &self.offsets[0]
        cdef f32v[TILE_SUMS] sums
        cdef Py_ssize_t r, half, slot = first
        for r in range(TILE_ROWS):
            if self.in_place:
                rows[r] = <const float*>row_address(self.table, tile.rows[r])
            else:
                rows[r] = <const float*>(tile.codes[r] + 1)
        if self.across:
            scan_across(self, tile, rows, first, last)
            return
        while slot < last:
            tile_products(<float*>self.panels + slot * self.d, rows, self.d, sums)
            for r in range(TILE_ROWS):
                for half in range(2):
                    store32(
                        &tile.scores[r][slot - first + half * LANES32],
                        sums[2 * r + half] + load32(offsets + slot + half * LANES32)
                        + splat32(tile.codes[r].offset),
                    )
            slot += PANEL32


cdef class InPlaceFilter(Float32Filter):
    """The same without a copy, so that reading X overlaps the products.

    For plain float32 rows, an origin of 0, and a moderate scale in which nothing would be clamped.
    """

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stride, self.in_place = sizeof(Code), True

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef const float* values = <const float*>row_address(self.table, i)
        cdef Py_ssize_t j, whole = self.d - self.d % LANES32
        cdef float size = squared_length(values, whole)
        for j in range(whole, self.d):
            size += values[j] * values[j]
        size *= <float>(self.scale * self.scale)
        split_size(size, False, product_slack(self.d), &code.offset, &code.error)
        code.error += <float>(self.d * 2e-38 * self.scale * self.scale)  # what underflow may have taken


cdef class DirectFilter(Filter):
    """Direct differences in float64, which no offset blunts. Only the finished gap is rounded."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.stride = sizeof(Code) + self.d * sizeof(double)
        self.panels = self.allocate(self.d * sizeof(double))

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef const double* values = read_row(self.table, i, <double*>(code + 1))
        if values != <double*>(code + 1):
            memcpy(code + 1, values, self.d * sizeof(double))
        code.error = 0

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        cdef double* lane = <double*>self.panels + lane_of(slot, PANEL64, self.d)
        cdef Py_ssize_t j
        for j in range(self.d):
            lane[j * PANEL64] = center[j]
        self.offsets[slot], self.errors[slot] = -underflow(), 2 * underflow()

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef const double* rows[TILE_ROWS]
        cdef f64v[TILE_SUMS] sums
        cdef f64v factor = splat64(self.scale * (self.scale if self.squared else 1) * (1 - 2.0 ** -22))
        cdef Py_ssize_t r, v, slot = first
        cdef float* scores
        for r in range(TILE_ROWS):
            rows[r] = <const double*>(tile.codes[r] + 1)
        while slot < last:
            if self.squared:
                tile_differences(SQUARES, <double*>self.panels + slot * self.d, rows, self.d, sums)
            else:
                tile_differences(ABSOLUTES, <double*>self.panels + slot * self.d, rows, self.d, sums)
            for r in range(TILE_ROWS):
                for v in range(2):
                    narrow(&tile.scores[r][slot - first + v * LANES64], sums[2 * r + v] * factor)
            slot += PANEL64
        for r in range(tile.count):
            for v in range((last - first) // LANES32):
                scores = &tile.scores[r][v * LANES32]
                store32(
                    scores, min32(load32(scores), splat32(1e36)) + load32(&self.offsets[first + v * LANES32])
                )
