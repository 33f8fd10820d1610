"""Sources of distances: each fills blocks of exact float64 distances between numbered items.

A pair gets the same bits in either order and in any block, and an item is at distance 0 from itself.
"""

from libc.math cimport asin, sqrt
from libc.stdint cimport int64_t

from ..core.arrays cimport Grid, grid_of
from ..core.minmax cimport Extent, extent_of
from ..core.simd cimport LANES64, f64v, load64, min64, splat64, sqrt64, store64
from ..core.tile cimport (
    ABSOLUTES, LARGEST, PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, Norm, Real, column_sums, tile_differences,
)

import numpy as np


cdef enum:
    PACKED_VALUES = 16384  # panels of 128 KB
    LONGEST_BLOCK_NS = 4000000

NORMS = <int>SQUARES, <int>ABSOLUTES, <int>LARGEST


cdef class Source:
    def __init__(self, Py_ssize_t n, double pair_ns, Py_ssize_t scratch_size=1):
        self.n, self.scratch_size = n, scratch_size
        self.set_cost(pair_ns)

    cdef void set_cost(self, double pair_ns) noexcept nogil:
        cdef Py_ssize_t side = <Py_ssize_t>sqrt(LONGEST_BLOCK_NS / pair_ns)
        self.pair_ns = pair_ns
        self.side = min(side - side % 48 if side >= 48 else max(side, 16), LONGEST_SIDE)

    cdef int fill(self, const Block* block) except -1 nogil:
        with gil:
            raise NotImplementedError

    def new_scratch(self):
        return np.zeros(self.scratch_size)

    def block(self, const int64_t[::1] rows, const int64_t[::1] others):
        """The distances of `rows` to `others`."""
        result = np.empty((rows.shape[0], others.shape[0]))
        if result.size == 0:
            return result
        cdef double[:, ::1] out = result
        cdef double[::1] scratch = self.new_scratch()
        cdef Block block = Block(
            &rows[0], rows.shape[0], &others[0], others.shape[0], &out[0, 0], out.shape[1], &scratch[0], False
        )
        with nogil:
            self.fill(&block)
        return result


cdef void pack(
    const double* points, Py_ssize_t d, const int64_t* chosen, Py_ssize_t count, double* panel
) noexcept nogil:
    # The first of the `count` chosen rows as one panel; the last row fills any lanes that are left.
    cdef const double* rows[PANEL64]
    cdef Py_ssize_t lane, j
    for lane in range(PANEL64):
        rows[lane] = points + chosen[min(lane, count - 1)] * d
    for j in range(d):
        for lane in range(PANEL64):
            panel[j * PANEL64 + lane] = rows[lane][j]


cdef void pack_panels(
    const double* points, Py_ssize_t d, const int64_t* chosen, Py_ssize_t count, double* panels
) noexcept nogil:
    cdef Py_ssize_t p
    for p in range((count + PANEL64 - 1) // PANEL64):
        pack(points, d, chosen + p * PANEL64, count - p * PANEL64, panels + p * PANEL64 * d)


cdef Py_ssize_t packed_rows(Py_ssize_t d) noexcept nogil:
    # How many rows to hold in panels at once.
    return max(min(PACKED_VALUES // d, LONGEST_SIDE) // PANEL64, 1) * PANEL64


cdef inline f64v shaped(Shape shape, f64v sums) noexcept nogil:
    cdef double[LANES64] lanes
    cdef Py_ssize_t lane
    if shape == ROOT:
        return sqrt64(sums)
    if shape == SUM:
        return sums
    if shape == HALF:
        return min64(sums * splat64(0.5), splat64(2))
    store64(lanes, min64(sqrt64(sums) * splat64(0.5), splat64(1)))
    for lane in range(LANES64):
        lanes[lane] = 2 * asin(lanes[lane])
    return load64(lanes)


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
    """Distances between rows of C-ordered float64."""

    cdef int hold(self, points, double fixed_ns, double column_ns) except -1:
        # In place of `__init__`, whose calls would be a third of the time of a tiny tree.
        cdef Grid grid = grid_of(points)
        assert grid.packed
        self.owner, self.points, self.n, self.d = points, <const double*>grid.data, grid.n, grid.d
        self.scratch_size = packed_rows(self.d) * self.d
        self.set_cost(fixed_ns + column_ns * self.d)
        return 0

    def new_scratch(self):
        return np.empty(self.scratch_size)

    cdef int measure(
        self, int64_t row, const double* panels, const int64_t* others, Py_ssize_t count, double* out
    ) except -1 nogil:
        with gil:
            raise NotImplementedError


cdef class NormSource(RowSource):
    """Dense rows, at a distance that is a `Shape` of a `Norm` of their differences."""

    cdef Norm norm
    cdef Shape shape

    def __init__(self, points, int norm, Shape shape):
        self.norm, self.shape = <Norm>norm, shape
        self.hold(points, 8 if shape == ARC else 0.7, 0.05)

    cdef int measure(
        self, int64_t row, const double* panels, const int64_t* others, Py_ssize_t count, double* out
    ) except -1 nogil:
        if self.norm == SQUARES:
            write_sums(SQUARES, self.points + row * self.d, panels, self.d, count, out)
        elif self.norm == ABSOLUTES:
            write_sums(ABSOLUTES, self.points + row * self.d, panels, self.d, count, out)
        else:
            write_sums(LARGEST, self.points + row * self.d, panels, self.d, count, out)
        return 0

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t d = self.d, first = 0, count, r
        while first < block.n_others:
            count = min(packed_rows(d), block.n_others - first)
            pack_panels(self.points, d, block.others + first, count, block.scratch)
            for r in range((block.n_rows + TILE_ROWS - 1) // TILE_ROWS):
                self.fill_strip(block, r * TILE_ROWS, first, count)
            first += count
        return 0

    cdef void fill_strip(
        self, const Block* block, Py_ssize_t top, Py_ssize_t first, Py_ssize_t count
    ) noexcept nogil:
        # One tile's rows against the `count` packed others, which start at `first`.
        cdef Py_ssize_t d = self.d, r, c
        cdef Py_ssize_t height = min(<Py_ssize_t>TILE_ROWS, block.n_rows - top)
        cdef Py_ssize_t left = max(top - first, 0) // PANEL64 * PANEL64 if block.upper else 0
        cdef const double* rows[TILE_ROWS]
        cdef f64v[TILE_SUMS] sums
        cdef double[PANEL64] edge
        cdef double* out
        cdef double* target
        for r in range(TILE_ROWS):
            rows[r] = self.points + block.rows[top + min(r, height - 1)] * d
        while left < count:
            if self.norm == SQUARES:
                tile_differences(SQUARES, block.scratch + left * d, rows, d, sums)
            elif self.norm == ABSOLUTES:
                tile_differences(ABSOLUTES, block.scratch + left * d, rows, d, sums)
            else:
                tile_differences(LARGEST, block.scratch + left * d, rows, d, sums)
            for r in range(height):
                out = block.out + (top + r) * block.stride + first + left
                target = out if left + PANEL64 <= count else edge
                store64(target, shaped(self.shape, sums[2 * r]))
                store64(target + LANES64, shaped(self.shape, sums[2 * r + 1]))
                if target != out:
                    for c in range(count - left):
                        out[c] = edge[c]
            left += PANEL64


cdef inline void write_sums(
    Norm norm, const double* point, const double* panels, Py_ssize_t d, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t p
    for p in range((count + PANEL64 - 1) // PANEL64):
        column_sums(norm, panels + p * PANEL64 * d, PANEL64, point, d, <f64v*>(out + p * PANEL64))


cdef class PrecomputedSource(Source):
    """The user's distances, condensed or as a flat square of which the upper triangle counts."""

    cdef const float[::1] singles
    cdef const double[::1] doubles
    cdef int64_t[::1] starts  # the distance of rows i < j stands at `starts[i] + j`
    cdef bint single
    cdef double scale

    def __init__(self, values, Py_ssize_t n, double scale):
        cdef bint square = len(values) == n * n
        cdef Py_ssize_t i
        self.single, self.scale, self.starts = values.itemsize == 4, scale, np.empty(n, np.int64)
        for i in range(n):
            self.starts[i] = i * n if square else condensed_start(n, i)
        if self.single:
            self.singles = values
        else:
            self.doubles = values
        Source.__init__(self, n, 2)

    cdef int fill(self, const Block* block) except -1 nogil:
        if self.n == 1:
            gather(self, <const double*>NULL, block)
        elif self.single:
            gather(self, &self.singles[0], block)
        else:
            gather(self, &self.doubles[0], block)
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
    for c in range(width if consecutive else 0):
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


def extent(const Real[::1] values, Py_ssize_t start, Py_ssize_t stop):
    """The least and the largest of 0 and these values. The largest is inf if a value is not finite."""
    cdef Extent found
    with nogil:
        found = extent_of(&values[0] + start, stop - start)
    return found.least, found.largest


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
