"""A filter on a few coordinates of each row, and on the length of what they leave out.

With orthonormal axes Q, let x have the coordinates Q x and a remainder of length r. Then |x - y|^2 is at
least |Q x - Q y|^2 + (r_x - r_y)^2, the squared distance of two short rows. A scan scores those, in bytes.
The few pairs that it leaves are refined one by one, from the bytes of the whole rows.

Let u = 2^-24, with m axes of d columns, and e = 1.01 sqrt(m) (d + 8) u. The short row is off by at most:
- e |x| in its coordinates. Each is a float32 sum of d products, which loses d u |x|. The other 8 units are
  for rounding the axis, for framing x, and for the root below.
- E / max(r, sqrt(E)) in r, where E = 3 e |x|^2. For r^2 is found as |x|^2 - |Q x|^2, where the
  coordinates' error is worth (2 e + e^2) |x|^2. The two sums lose (d + m + 1) u |x|^2, which is under half
  of e |x|^2 from 16 axes on.
"""

cimport cython
from libc.math cimport sqrt, sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from ..core.simd cimport LANES32, f32v, store32
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, round_up, squared_length, tile_products
from ..rows.row_reader cimport Table, prefetch_row
from .filter cimport Code, Filter, Tile, panel_of, underflow

import numpy as np

from .filter_int import Int8Filter


cdef enum:
    # The remainder is spread over so many columns, lest it set the step for all.
    REMAINDER = 4

REMAINDER_COLUMNS = REMAINDER


@cython.final
cdef class PrincipalFilter(Filter):
    """`axes` has a row for each coordinate. `usual_remainder` is taken off each remainder, to keep it small.

    A code is that of the short row, and then that of the whole. A panel holds the short codes side by side,
    and then the whole ones in turn.
    """

    cdef Filter leading, whole
    cdef Py_ssize_t count, width  # of the axes, and of their panels with room for the remainder
    cdef float[:, :, ::1] panels
    cdef float usual_remainder, slack

    def __init__(self, origin, scale, axes, float usual_remainder):
        super().__init__(origin, scale)
        self.count, self.usual_remainder = len(axes), usual_remainder
        self.leading, self.whole = Int8Filter(np.zeros(self.count + REMAINDER), 1), Int8Filter(origin, scale)
        self.squared, self.one_sided = False, True
        self.width = round_up(self.leading.padded_d, PANEL32)
        self.slack = 1.01 * sqrt(self.count) * (self.d + 8) * 2.0 ** -24
        padded = np.zeros((self.width, self.d), np.float32)
        padded[:self.count] = axes
        self.panels = padded.reshape(-1, PANEL32, self.d).transpose(0, 2, 1).copy()
        self.scratch_size = self.d + TILE_ROWS * (self.padded_d + self.width) // 2
        self.set_stride(self.leading.stride + self.whole.stride - sizeof(Code))
        self.leading.slot_bytes = self.slot_bytes
        self.blank_room[self.leading.stride // 4] = self.blank.offset

    cdef void encode_values(
        self, const double* values, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        cdef Table table
        cdef int32_t first = 0
        table.data, table.row_step, table.plain32, table.plain64 = <const char*>values, 0, False, True
        self.encode_rows(&table, &first, 1, reference, <char*>code, scratch)

    cdef void encode(
        self, const Table* table, Py_ssize_t i, bint reference, Code* code, double* scratch
    ) noexcept nogil:
        cdef int32_t row = i
        self.encode_rows(table, &row, 1, reference, <char*>code, scratch)

    cdef void encode_rows(
        self, const Table* table, const int32_t* rows, Py_ssize_t count, bint reference, char* codes,
        double* scratch,
    ) noexcept nogil:
        cdef float* framed = <float*>(scratch + self.d)
        cdef float* coordinates = framed + TILE_ROWS * self.padded_d
        cdef Code* code
        cdef Py_ssize_t r, size, done = 0
        while done < count:
            size = min(count - done, <Py_ssize_t>TILE_ROWS)
            for r in range(size):
                self.frame_row(table, rows[done + r], framed + r * self.padded_d, scratch)
            for r in range(done + size, min(done + 2 * size, count)):
                prefetch_row(table, rows[r])
            self.project(framed, size, coordinates)
            for r in range(size):
                code = <Code*>(codes + (done + r) * self.stride)
                self.finish(framed + r * self.padded_d, coordinates + r * self.width, reference, code)
            done += size

    cdef void project(self, const float* framed, Py_ssize_t size, float* coordinates) noexcept nogil:
        cdef const float* rows[TILE_ROWS]
        cdef f32v[TILE_SUMS] sums
        cdef Py_ssize_t r, panel
        for r in range(TILE_ROWS):
            rows[r] = framed + min(r, size - 1) * self.padded_d
        for panel in range(self.width // PANEL32):
            tile_products(&self.panels[panel, 0, 0], rows, self.d, sums)
            for r in range(TILE_SUMS):
                store32(coordinates + r // 2 * self.width + panel * PANEL32 + r % 2 * LANES32, sums[r])

    cdef void finish(self, float* framed, float* coordinates, bint reference, Code* code) noexcept nogil:
        cdef Code* whole = <Code*>(<char*>code + self.leading.stride)
        cdef float size = squared_length(framed, self.padded_d)
        cdef float remainder = sqrtf(max(size - squared_length(coordinates, self.width), <float>0))
        cdef float error = 3 * self.slack * size + underflow()
        cdef Py_ssize_t j
        for j in range(self.count, self.count + REMAINDER):
            coordinates[j] = (remainder - self.usual_remainder) / 2  # the root of REMAINDER
        self.leading.encode_framed(coordinates, reference, code)
        code.offset -= self.slack * sqrtf(size) + error / max(remainder, sqrtf(error))
        self.whole.encode_framed(framed, reference, whole)
        code.error = whole.error  # where `ceiling` looks for it

    cdef inline Code* whole_in(self, const char* panels, size_t slot) noexcept nogil:
        cdef char* first = <char*>panel_of(self, panels, slot) + PANEL32 * self.leading.stride
        return <Code*>(first + slot % PANEL32 * self.whole.stride)

    cdef void lay(self, const Code* code, char* panels, Py_ssize_t slot) noexcept nogil:
        self.leading.lay(code, panels, slot)
        memcpy(self.whole_in(panels, slot), <const char*>code + self.leading.stride, self.whole.stride)

    cdef void scan(self, Tile* tile, const char* panels, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        self.leading.scan(tile, panels, first, last)

    cdef float refine(self, const Code* query, const char* panels, Py_ssize_t slot) noexcept nogil:
        return self.whole.score_pair(
            <const Code*>(<const char*>query + self.leading.stride), self.whole_in(panels, slot)
        )
