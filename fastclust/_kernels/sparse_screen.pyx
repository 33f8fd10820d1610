"""The screen for sparse rows: the sizes of row and centre, corrected at each stored value, in float32."""

from libc.math cimport fabs
from libc.stdint cimport int32_t

from .reader cimport read_row, row_size
from .screen cimport Code, Screen, Tile, clamped, is_clamped, split_size
from .simd cimport LANES32, abs32, f32v, load32, splat32, store32
from .tile cimport PANEL32, product_slack


cdef inline f32v correct(bint squared, f32v total, f32v value, f32v center) noexcept nogil:
    if squared:
        return total + (splat32(-2) * value) * center
    return total + (abs32(value - center) - abs32(center) - abs32(value))


cdef inline void correct_panel(
    bint squared, const float* panel, const int32_t* columns, const float* values, Py_ssize_t count,
    f32v* sums,
) noexcept nogil:
    cdef f32v left = sums[0], right = sums[1]
    cdef const float* lanes
    cdef Py_ssize_t j
    for j in range(count):
        lanes = panel + <Py_ssize_t>columns[j] * PANEL32
        left = correct(squared, left, splat32(values[j]), load32(lanes))
        right = correct(squared, right, splat32(values[j]), load32(lanes + LANES32))
    sums[0], sums[1] = left, right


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
            out[j] = clamped(<float>(values[j] * scale))

    cdef void measure(
        self, const float* values, Py_ssize_t count, float* offset, float* error
    ) noexcept nogil:
        cdef double size = 0
        cdef Py_ssize_t j
        for j in range(count):
            size += <double>values[j] * values[j] if self.squared else fabs(values[j])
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
        cdef float* values = <float*>(scratch + self.d)
        cdef const int32_t* columns
        cdef const float* panel
        cdef f32v[2] sums
        cdef Py_ssize_t r, i, half, slot, count
        for r in range(tile.count):
            i, slot = tile.rows[r], first
            columns, count = self.table.columns + self.table.starts[i], row_size(self.table, i)
            self.frame(read_row(self.table, i, scratch), count, values)
            while slot < last:
                panel = <float*>self.panels + slot * self.d
                for half in range(2):
                    sums[half] = load32(&self.offsets[slot + half * LANES32]) + splat32(tile.codes[r].offset)
                if self.squared:
                    correct_panel(True, panel, columns, values, count, sums)
                else:
                    correct_panel(False, panel, columns, values, count, sums)
                for half in range(2):
                    store32(&tile.scores[r][slot - first + half * LANES32], sums[half])
                slot += PANEL32
