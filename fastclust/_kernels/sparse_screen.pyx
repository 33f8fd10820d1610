"""The screen for sparse rows: the sizes of row and centre, corrected at each stored value, in float32."""

from libc.stdint cimport int32_t

from .reader cimport Table, read_row, row_address, row_size
from .screen cimport Code, Screen, Tile, clamped, is_clamped, split_size
from .simd cimport (
    LANES32, LANES64, abs32, f32v, f64v, load32, prefetch, splat32, splat64, store32, total64, widen,
)
from .tile cimport PANEL32, Norm, Real, add_gap, add_gaps, product_slack


cdef inline float framed(double value, double scale) noexcept nogil:
    return clamped(<float>(value * scale))


cdef inline f32v correct(bint squared, f32v total, f32v value, f32v center) noexcept nogil:
    if squared:
        return total + (splat32(-2) * value) * center
    return total + (abs32(value - center) - abs32(center) - abs32(value))


cdef inline void correct_panel(
    bint squared, const float* panel, const int32_t* columns, const Real* values, Py_ssize_t count,
    double scale, const int32_t* upcoming, f32v* sums,
) noexcept nogil:
    cdef f32v value, left = sums[0], right = sums[1]
    cdef const float* lanes
    cdef Py_ssize_t j
    for j in range(count):
        lanes = panel + <Py_ssize_t>columns[j] * PANEL32
        prefetch(panel + <Py_ssize_t>upcoming[j] * PANEL32)
        prefetch(panel + <Py_ssize_t>upcoming[j] * PANEL32 + PANEL32 - 1)
        value = splat32(framed(values[j], scale))
        left = correct(squared, left, value, load32(lanes))
        right = correct(squared, right, value, load32(lanes + LANES32))
    sums[0], sums[1] = left, right


cdef inline void scan_row(
    Screen screen, Tile* tile, Py_ssize_t r, const Real* values, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef const Table* table = screen.table
    cdef const int32_t* columns = table.columns + table.starts[tile.rows[r]]
    cdef Py_ssize_t half, slot = first, count = row_size(table, tile.rows[r])
    # About the next row's columns, whose lanes are fetched early.
    cdef Py_ssize_t after = min(table.starts[tile.rows[r + 1]], table.starts[table.n] - count)
    cdef const int32_t* upcoming = table.columns + after
    cdef const float* panel
    cdef f32v[2] sums
    while slot < last:
        panel = <float*>screen.panels + slot * screen.d
        for half in range(2):
            sums[half] = load32(&screen.offsets[slot + half * LANES32]) + splat32(tile.codes[r].offset)
        if screen.squared:
            correct_panel(True, panel, columns, values, count, screen.scale, upcoming, sums)
        else:
            correct_panel(False, panel, columns, values, count, screen.scale, upcoming, sums)
        for half in range(2):
            store32(&tile.scores[r][slot - first + half * LANES32], sums[half])
        slot += PANEL32


cdef class SparseScreen(Screen):
    """Ignores the frame's origin, which would make the rows dense."""

    cdef double slack

    def __init__(self, *arguments):
        super().__init__(*arguments)
        cdef Py_ssize_t i, longest = 0
        for i in range(self.table.n):
            longest = max(longest, row_size(self.table, i))
        self.slack = 2 * product_slack(longest)
        self.stride = sizeof(Code)
        self.panels = self.allocate(self.d * sizeof(float))

    cdef void frame(self, const double* values, Py_ssize_t count, float* out) noexcept nogil:
        cdef double scale = self.scale
        cdef Py_ssize_t j
        for j in range(count):
            out[j] = framed(values[j], scale)

    cdef void measure(
        self, const float* values, Py_ssize_t count, float* offset, float* error
    ) noexcept nogil:
        cdef Norm norm = self.centers.norm
        cdef f64v lanes = splat64(0)
        cdef Py_ssize_t j
        for j in range(count // LANES64):
            lanes = add_gaps(norm, lanes, widen(values + j * LANES64))
        cdef double size = total64(lanes)
        for j in range(count - count % LANES64, count):
            size = add_gap(norm, size, values[j])
        split_size(size, is_clamped(size if self.squared else size * size), self.slack, offset, error)

    cdef void encode(self, Py_ssize_t i, Code* code, double* scratch) noexcept nogil:
        cdef float* values = <float*>(scratch + self.d)
        self.frame(read_row(self.table, i, scratch), row_size(self.table, i), values)
        self.measure(values, row_size(self.table, i), &code.offset, &code.error)

    cdef void pack(self, Py_ssize_t slot, const double* center, double* scratch) noexcept nogil:
        cdef float* lane = <float*>self.panels + slot // PANEL32 * PANEL32 * self.d + slot % PANEL32
        cdef float* values = <float*>scratch
        cdef Py_ssize_t j
        self.frame(center, self.d, values)
        self.measure(values, self.d, &self.offsets[slot], &self.errors[slot])
        for j in range(self.d):
            lane[j * PANEL32] = values[j]

    cdef void scan(self, Tile* tile, Py_ssize_t first, Py_ssize_t last, double* scratch) noexcept nogil:
        cdef Py_ssize_t r, i
        for r in range(tile.count):
            i = tile.rows[r]
            if self.table.plain_size == 4:
                scan_row(self, tile, r, <const float*>row_address(self.table, i), first, last)
            elif self.table.plain_size == 8:
                scan_row(self, tile, r, <const double*>row_address(self.table, i), first, last)
            else:
                scan_row(self, tile, r, read_row(self.table, i, scratch), first, last)
