"""The shortest path through the leaves of a tree, by dynamic programming (Bar-Joseph and others, 2001).

Leaves go by their places. Row i of one square array starts with the distances of leaf i to the leaves before
it, and row n - 1 - i ends with the lengths of its paths to them.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport LANES64, f64v, load64, lowest64, min64, splat64, store64
from ..core.tile cimport PANEL64, TILE_ROWS, TILE_SUMS

import numpy as np


cdef enum:
    DEPTH = 192  # of a packed panel, which stays in the first-level cache
    BAND = 96    # rows that share each packing
    THIN = LANES64  # with so few columns at least half the tile would be idle

BAND_ROWS, STRIP_ROWS = BAND, TILE_ROWS


cdef struct Span:  # of places
    Py_ssize_t start, size


cdef struct Block:
    double* data
    Py_ssize_t row_step, column_step


cdef inline double* entry(Block block, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    return block.data + row * block.row_step + column * block.column_step


cdef inline void tile_min_plus(
    const double* panel, const double** rows, Py_ssize_t step, Py_ssize_t depth, double* out
) noexcept nogil:
    cdef f64v[TILE_SUMS] held
    cdef f64v value
    cdef Py_ssize_t r, k
    for r in range(TILE_SUMS):
        held[r] = splat64(INFINITY)
    for k in range(depth):
        for r in range(TILE_ROWS):
            value = splat64(rows[r][k * step])
            held[2 * r] = min64(held[2 * r], value + load64(panel + k * PANEL64))
            held[2 * r + 1] = min64(held[2 * r + 1], value + load64(panel + k * PANEL64 + LANES64))
    for r in range(TILE_SUMS):
        store64(out + r * LANES64, held[r])


cdef inline double least_sum(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    cdef f64v lanes = splat64(INFINITY)
    cdef Py_ssize_t k
    for k in range(count // LANES64):
        lanes = min64(lanes, load64(a + k * LANES64) + load64(b + k * LANES64))
    cdef double least = lowest64(lanes)
    for k in range(count - count % LANES64, count):
        least = min(least, a[k] + b[k])
    return least


cdef void thin_min_plus(
    Block out, Block a, Block b, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t columns
) noexcept nogil:
    # Either the columns of `a` are contiguous, or its rows and the columns of `b`.
    cdef const double* column
    cdef double* target
    cdef double value
    cdef Py_ssize_t i, j, k
    for j in range(columns):
        target = entry(out, 0, j)
        if a.row_step != 1:
            for i in range(rows):
                target[i] = least_sum(entry(a, i, 0), entry(b, 0, j), depth)
            continue
        for i in range(rows):
            target[i] = INFINITY
        for k in range(depth):
            column, value = entry(a, 0, k), entry(b, k, j)[0]
            for i in range(rows):
                target[i] = min(target[i], column[i] + value)


cdef void min_plus(
    Block out, Block a, Block b, Py_ssize_t rows, Py_ssize_t depth, Py_ssize_t columns
) noexcept nogil:
    # out[i, j] = the least a[i, k] + b[k, j]. The columns of `out` are contiguous.
    cdef double[DEPTH * PANEL64] panel
    cdef double[TILE_ROWS * PANEL64] tile
    cdef const double* starts[TILE_ROWS]
    cdef double* target
    cdef Py_ssize_t i, j, k, r, c, q, layer, strip, band, width, deep
    if columns <= THIN:
        thin_min_plus(out, a, b, rows, depth, columns)
        return
    for layer in range((depth + DEPTH - 1) // DEPTH):
        k = layer * DEPTH
        deep = min(DEPTH, depth - k)
        for strip in range((columns + PANEL64 - 1) // PANEL64):
            j = strip * PANEL64
            width = min(PANEL64, columns - j)
            for q in range(deep):
                for c in range(PANEL64):
                    panel[q * PANEL64 + c] = entry(b, k + q, j + min(c, width - 1))[0]
            for band in range((rows + TILE_ROWS - 1) // TILE_ROWS):
                i = band * TILE_ROWS
                for r in range(TILE_ROWS):
                    starts[r] = entry(a, min(i + r, rows - 1), k)
                tile_min_plus(panel, starts, a.column_step, deep, tile)
                for c in range(width):
                    target = entry(out, i, j + c)
                    for r in range(min(TILE_ROWS, rows - i)):
                        target[r] = min(target[r], tile[r * PANEL64 + c]) if k else tile[r * PANEL64 + c]


cdef class LeafPaths:
    """`square` has the distances, and more columns than rows. No right child is larger than its left."""

    cdef double[:, ::1] square
    cdef const int64_t[:, ::1] children
    cdef const int64_t[::1] sizes, starts
    cdef Py_ssize_t n, first, last

    def __init__(self, square, children, sizes, starts):
        self.square, self.children, self.sizes, self.starts = square, children, sizes, starts
        self.n = len(square)
        self.square[:, self.n] = 0  # the paths from a leaf to itself

    cdef Span half(self, Py_ssize_t node, Py_ssize_t side) noexcept nogil:
        # A path through a node has one end in each half. A leaf is both of its own halves.
        node = node if node < self.n else self.children[node - self.n, side]
        return Span(self.starts[node], self.sizes[node])

    cdef Span far_half(self, Py_ssize_t node, Py_ssize_t place) noexcept nogil:
        return self.half(node, place < self.half(node, 1).start)

    cdef Block paths(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        # The length of the shortest path between two leaves through all leaves of their lowest common node.
        # Those to the leaves before a leaf lie side by side, since a chain of merges reads and writes those.
        cdef Py_ssize_t step = -self.square.shape[1] - 1, late = max(row, column)
        cdef double* data = &self.square[self.n - 1 - late, self.n - late + min(row, column)]
        return Block(data, 1, step) if row <= column else Block(data, step, 1)

    cdef Block distances(self, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
        return Block(&self.square[right, left], 1, self.square.shape[1])

    cdef void join_band(self, Span band, Span exits, Py_ssize_t right, double* scratch) noexcept nogil:
        # From each leaf of the band through the left child to an exit, across to an entrance of the right
        # child, and through that to each end.
        cdef Span across = Span(self.starts[right], self.sizes[right]), ends, entrances
        cdef Py_ssize_t side
        min_plus(
            Block(scratch, 1, BAND), self.paths(band.start, exits.start),
            self.distances(exits.start, across.start), band.size, exits.size, across.size,
        )
        for side in range(min(across.size, 2)):
            ends, entrances = self.half(right, side), self.half(right, 1 - side)
            min_plus(
                self.paths(band.start, ends.start),
                Block(scratch + (entrances.start - across.start) * BAND, 1, BAND),
                self.paths(entrances.start, ends.start), band.size, entrances.size, ends.size,
            )

    def join(self, Py_ssize_t first, Py_ssize_t last):
        """A step over the leaves of a left child, for merges `first` to `last`. Several must be one task."""
        self.first, self.last = first, last
        return bind(self, <Method>LeafPaths.join_leaves, BAND * self.n // 2 * sizeof(double))

    cdef int join_leaves(self, Task* task) except -1 nogil:
        cdef Py_ssize_t merge, left, end
        cdef Span band, exits
        for merge in range(self.first, self.last + 1):
            left = self.children[merge, 0]
            band.start = self.starts[left] + task.start
            end = self.starts[left] + min(task.stop, self.sizes[left])
            while band.start < end:
                exits = self.far_half(left, band.start)
                band.size = min(BAND, end - band.start)
                if band.start < exits.start:  # a band stays within one half
                    band.size = min(band.size, exits.start - band.start)
                self.join_band(band, exits, self.children[merge, 1], <double*>task.scratch)
                band.start += band.size
        return 0

    cdef (Py_ssize_t, Py_ssize_t) crossing(
        self, Py_ssize_t merge, Py_ssize_t first, Py_ssize_t last, double* to_exit
    ) noexcept nogil:
        # Where the shortest path from `first`, on the left, to `last` leaves one child and enters the other.
        cdef Span exits = self.far_half(self.children[merge, 0], first)
        cdef Span entrances = self.far_half(self.children[merge, 1], last)
        cdef Block to_exits = self.paths(first, exits.start)
        cdef Block from_entrances = self.paths(entrances.start, last)
        cdef Py_ssize_t e, k, way_out = 0, way_in = 0
        cdef const double* across
        cdef double length, best = INFINITY
        for e in range(exits.size):
            to_exit[e] = entry(to_exits, 0, e)[0]
        for k in range(entrances.size):
            length = least_sum(to_exit, &self.square[entrances.start + k, exits.start], exits.size)
            length += entry(from_entrances, k, 0)[0]
            if length < best:
                best, way_in = length, k
        across = &self.square[entrances.start + way_in, exits.start]
        best = least_sum(to_exit, across, exits.size)
        while to_exit[way_out] + across[way_out] > best:
            way_out += 1
        return exits.start + way_out, entrances.start + way_in

    cdef (Py_ssize_t, Py_ssize_t) best_ends(self) noexcept nogil:
        cdef Span left = self.half(2 * self.n - 2, 0), right = self.half(2 * self.n - 2, 1)
        cdef Block lengths = self.paths(left.start, right.start)
        cdef Py_ssize_t i, j, first = 0, last = 0
        cdef double best = INFINITY
        for j in range(right.size):
            for i in range(left.size):
                if entry(lengths, i, j)[0] < best:
                    best, first, last = entry(lengths, i, j)[0], i, j
        return left.start + first, right.start + last

    def trace(self, uint8_t[::1] flipped):
        """Mark the merges whose right child comes first on the shortest path through all leaves."""
        cdef int64_t[:, ::1] ends = np.empty((2 * self.n - 1, 2), np.int64)
        cdef double[::1] scratch = np.empty(self.n)
        cdef Py_ssize_t merge, first, last, left, right, way_out, way_in
        cdef bint flip
        with nogil:
            ends[2 * self.n - 2, 0], ends[2 * self.n - 2, 1] = self.best_ends()
            for merge in range(self.n - 2, -1, -1):
                left, right = self.children[merge, 0], self.children[merge, 1]
                flip = flipped[merge] = ends[self.n + merge, 0] > ends[self.n + merge, 1]
                first, last = ends[self.n + merge, flip], ends[self.n + merge, 1 - flip]
                way_out, way_in = self.crossing(merge, first, last, &scratch[0])
                ends[left, flip], ends[left, 1 - flip] = first, way_out
                ends[right, flip], ends[right, 1 - flip] = way_in, last
