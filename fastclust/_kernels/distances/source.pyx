"""Sources of distances: each fills blocks of exact float64 distances between numbered items.

A pair gets the same bits in either order and in any block, and an item is at distance 0 from itself.
"""

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport LANES64, abs64, f64v, load64, splat64, store64
from ..core.tile cimport (
    ABSOLUTES, LARGEST, PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, Norm, Real, column_sums, tile_differences,
)
from ..rows.row_reader cimport RowReader, prefetch_row, read_row

import numpy as np


cdef enum:
    PACKED_VALUES = 16384  # panels of 128 KB
    # A row that is not float64 is converted for each set of panels, so those may be larger.
    CONVERTED_PACKED_VALUES = 40960
    COMPARED_SIDE = 32
    HALF_TILE = TILE_ROWS // 2
    LONGEST_BLOCK_NS = 4000000

cdef double UNKNOWN_ONE = float("1")  # so that the compiler keeps a product with it

NORMS = <int>SQUARES, <int>ABSOLUTES, <int>LARGEST


cdef class Source:
    def __init__(self, Py_ssize_t n, double pair_ns, Py_ssize_t scratch_size=1):
        cdef Py_ssize_t side = <Py_ssize_t>sqrt(LONGEST_BLOCK_NS / pair_ns)
        self.n, self.pair_ns, self.scratch_size = n, pair_ns, scratch_size
        self.side = min(side - side % 48 if side >= 48 else max(side, 16), LONGEST_SIDE)

    cdef int fill(self, const Block* block) except -1 nogil:
        raise NotImplementedError

    def block(self, const int64_t[::1] rows, const int64_t[::1] others):
        """The distances of `rows` to `others`."""
        result = np.empty((rows.shape[0], others.shape[0]))
        if result.size == 0:
            return result
        cdef double[:, ::1] out = result
        cdef double[::1] scratch = np.empty(self.scratch_size)
        cdef Block block = Block(
            &rows[0], rows.shape[0], &others[0], others.shape[0], &out[0, 0], out.shape[1], &scratch[0], False
        )
        with nogil:
            self.fill(&block)
        return result


def apply_shape(Shape shape, double[::1] sums):
    """Turn sums into distances in place, just as a `NormSource` does."""
    cdef double[LANES64] last
    cdef Py_ssize_t j, whole = sums.shape[0] - sums.shape[0] % LANES64
    with nogil:
        for j in range(whole // LANES64):
            store64(&sums[j * LANES64], shaped(shape, load64(&sums[j * LANES64])))
        for j in range(whole, sums.shape[0]):
            store64(last, shaped(shape, splat64(sums[j])))
            sums[j] = last[0]


cdef class RowSource(Source):
    """Distances between dense rows: those of an array, or of a tuple of one or two readers."""

    def __init__(self, rows, double fixed_ns, double column_ns):
        cdef RowReader reader
        cdef Py_ssize_t values = PACKED_VALUES, n = 0
        if not isinstance(rows, tuple):
            rows = (RowReader(rows, rows.shape[1], None, None, 1, False),)
        self.readers = rows
        for part, reader in enumerate(self.readers):
            self.tables[part], self.d, n = reader.table, reader.table.d, n + reader.table.n
            values = values if reader.table.plain64 else CONVERTED_PACKED_VALUES
        self.packed_rows = max(min(values // self.d, LONGEST_SIDE) // PANEL64, 1) * PANEL64
        slots = max(<int>PANEL64, <int>TILE_ROWS)
        Source.__init__(self, n, fixed_ns + column_ns * self.d, (self.packed_rows + slots) * self.d)

    cdef const double* row(self, int64_t i, double* scratch, Py_ssize_t slot) noexcept nogil:
        return row_of(self, i, scratch, slot)

    cdef void pack(self, const int64_t* chosen, Py_ssize_t count, double* scratch) noexcept nogil:
        cdef const double* rows[PANEL64]
        cdef Py_ssize_t p, lane, at, j, d = self.d
        for p in range((count + PANEL64 - 1) // PANEL64):
            for lane in range(PANEL64):
                at = p * PANEL64 + lane
                if at + PANEL64 < count and chosen[at + PANEL64] < self.tables[0].n:
                    prefetch_row(&self.tables[0], chosen[at + PANEL64])
                rows[lane] = row_of(self, chosen[at], scratch, lane) if at < count else rows[0]
            for j in range(d):
                for lane in range(PANEL64):
                    scratch[(p * d + j) * PANEL64 + lane] = rows[lane][j]


cdef inline const double* row_of(
    RowSource source, int64_t i, double* scratch, Py_ssize_t slot
) noexcept nogil:
    cdef bint second = i >= source.tables[0].n
    scratch += (source.packed_rows + slot) * source.d
    return read_row(&source.tables[second], i - source.tables[0].n if second else i, scratch)


cdef class NormSource(RowSource):
    """Dense rows, at a distance that is a `Shape` of a `Norm` of their differences, summed in order."""

    cdef Norm norm
    cdef Shape shape

    def __init__(self, rows, int norm, Shape shape):
        self.norm, self.shape = <Norm>norm, shape
        RowSource.__init__(self, rows, 8 if shape == ARC else 0.7, 0.05)

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t first = 0, count, top
        while first < block.n_others:
            count, top = min(self.packed_rows, block.n_others - first), 0
            self.pack(block.others + first, count, block.scratch)
            while top < (first + count if block.upper else block.n_rows):
                top += fill_strip(self, block, top, first, count)
            first += count
        return 0


cdef inline void add_absolutes(
    const double* panel, const double** rows, Py_ssize_t d, f64v* sums
) noexcept nogil:
    # Under AVX2 the adders limit a tile of absolute differences while the multipliers idle. Adding a product
    # with 1 gives the same bits and uses those. Half a tile leaves a register for the 1.
    cdef f64v[2 * HALF_TILE] held
    cdef f64v one = splat64(UNKNOWN_ONE)
    cdef Py_ssize_t r, v, j
    for r in range(2 * HALF_TILE):
        held[r] = splat64(0)
    for j in range(d):
        for r in range(HALF_TILE):
            for v in range(2):
                held[2 * r + v] += one * abs64(splat64(rows[r][j]) - load64(panel + (2 * j + v) * LANES64))
    for r in range(2 * HALF_TILE):
        sums[r] = held[r]


cdef inline void add_up(
    Norm norm, const double* panel, const double** rows, Py_ssize_t height, Py_ssize_t d, f64v* sums
) noexcept nogil:
    if height == 1:
        column_sums(norm, panel, PANEL64, rows[0], d, sums)
    elif norm == ABSOLUTES and LANES64 == 4:
        add_absolutes(panel, rows, d, sums)
        add_absolutes(panel, rows + HALF_TILE, d, sums + 2 * HALF_TILE)
    else:
        tile_differences(norm, panel, rows, d, sums)


cdef Py_ssize_t fill_strip(
    NormSource source, const Block* block, Py_ssize_t top, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    # Some rows from `top` against the `count` packed others, which start at `first`. Returns how many: a
    # tile's, or one where a tile would be mostly idle.
    cdef Py_ssize_t d = source.d, r, c
    cdef Py_ssize_t height = min(<Py_ssize_t>TILE_ROWS, block.n_rows - top) if block.n_rows - top > 2 else 1
    cdef Py_ssize_t left = max(top - first, 0) // PANEL64 * PANEL64 if block.upper else 0
    cdef const double* rows[TILE_ROWS]
    cdef f64v[TILE_SUMS] sums
    cdef double[PANEL64] edge
    cdef double* out
    cdef double* target
    for r in range(TILE_ROWS):
        rows[r] = row_of(source, block.rows[top + r], block.scratch, r) if r < height else rows[0]
    while left < count:
        if source.norm == SQUARES:
            add_up(SQUARES, block.scratch + left * d, rows, height, d, sums)
        elif source.norm == ABSOLUTES:
            add_up(ABSOLUTES, block.scratch + left * d, rows, height, d, sums)
        else:
            add_up(LARGEST, block.scratch + left * d, rows, height, d, sums)
        for r in range(height):
            out = block.out + (top + r) * block.stride + first + left
            target = out if left + PANEL64 <= count else edge
            store64(target, shaped(source.shape, sums[2 * r]))
            store64(target + LANES64, shaped(source.shape, sums[2 * r + 1]))
            if target != out:
                for c in range(count - left):
                    out[c] = edge[c]
        left += PANEL64
    return height


cdef class PrecomputedSource(Source):
    """The user's distances, condensed or as a flat square of which the upper triangle counts."""

    cdef object values  # float32 or float64
    cdef const void* data
    cdef bint single
    cdef int64_t[::1] starts  # the distance of rows i < j stands at `starts[i] + j`
    cdef double scale, tolerance

    def __init__(self, values, Py_ssize_t n, double scale):
        cdef bint square = len(values) == n * n
        cdef Py_ssize_t i
        self.values, self.data, self.single = values, <void*><size_t>values.ctypes.data, values.itemsize == 4
        self.scale, self.starts = scale, np.empty(n, np.int64)
        for i in range(n):
            self.starts[i] = i * n if square else condensed_start(n, i)
        Source.__init__(self, n, 2)

    cdef int fill(self, const Block* block) except -1 nogil:
        if self.single:
            gather(self, <const float*>self.data, block)
        else:
            gather(self, <const double*>self.data, block)
        return 0

    def asymmetries(self, double tolerance):
        """A step over a square's rows. A task gives some i < j at which it is this asymmetric, or zeros."""
        self.tolerance = tolerance
        return bind(self, <Method>PrecomputedSource.compare_halves, 0, 2)

    cdef int compare_halves(self, Task* task) except -1 nogil:
        if self.single:
            find_asymmetry(<const float*>self.data, self.n, self.tolerance, task)
        else:
            find_asymmetry(<const double*>self.data, self.n, self.tolerance, task)
        return 0


cdef inline void gather(PrecomputedSource source, const Real* values, const Block* block) noexcept nogil:
    cdef Py_ssize_t width = block.n_others, r, c
    cdef int64_t i, low, high, left = block.others[0] if width else 0
    cdef const int64_t* starts = &source.starts[0]
    cdef const int64_t* others = block.others
    cdef bint consecutive = width and others[width - 1] == left + width - 1
    cdef double scale = source.scale
    cdef const Real* run
    cdef double* out
    if consecutive:
        for c in range(width):
            consecutive &= others[c] == left + c
    for r in range(block.n_rows):
        i, out = block.rows[r], block.out + r * block.stride
        if consecutive and i < left:
            run = values + (starts[i] + left)
            for c in range(width):
                out[c] = run[c] * scale
        else:
            for c in range(r if block.upper else 0, width):
                low, high = min(i, others[c]), max(i, others[c])
                out[c] = values[starts[low] + high] * scale if low != high else 0


cdef inline void find_asymmetry(
    const Real* square, Py_ssize_t n, double tolerance, Task* task
) noexcept nogil:
    cdef Py_ssize_t left = task.start, i, j
    while left < n:
        for i in range(task.start, task.stop):
            for j in range(max(left, i + 1), min(left + COMPARED_SIDE, n)):
                if fabs(<double>square[i * n + j] - square[j * n + i]) > tolerance:
                    task.result[0], task.result[1] = i, j
                    return
        left += COMPARED_SIDE


cdef class CallableSource(Source):
    """Distances from `distance(i, j)`, which is only asked about i < j."""

    cdef object distance

    def __init__(self, distance, Py_ssize_t n):
        self.distance = distance
        Source.__init__(self, n, 3000)

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef int64_t i, j
        with gil:
            for r in range(block.n_rows):
                for c in range(r if block.upper else 0, block.n_others):
                    i, j = block.rows[r], block.others[c]
                    block.out[r * block.stride + c] = self.distance(min(i, j), max(i, j)) if i != j else 0
        return 0
