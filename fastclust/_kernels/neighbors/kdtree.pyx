"""The steps that build a kd-tree. `fastclust._kdtree` puts them together.

Building is a sort of row numbers. A range of them is divided at the midpoints of its box, several levels at
once, by a counting sort over a grid. Each division leaves its depth in `cuts`, at the place where the range
parted. The nodes are read off those depths at the end, so tasks share nothing but disjoint ranges.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from ..core.simd cimport LANES64, f64v, highest64, load64, lowest64, max64, min64, splat64
from ..rows.row_reader cimport RowReader, Table, prefetch_row, read_row

import numpy as np


cdef enum:
    GRID_BITS = 12
    GRID_CELLS = 1 << GRID_BITS
    # Cuts below this depth count as equal, and are joined into a balanced tree.
    DEEPEST_CUT = MAX_DEPTH - 32
    PREFETCH_ROWS = 64
    BATCH_ROWS = 512


cdef inline void mark_cut(uint8_t* cuts, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop) noexcept nogil:
    # The deeper of the cuts round a range is the one that made it.
    cuts[middle] = min(max(cuts[start], cuts[stop]) + 1, DEEPEST_CUT)


@cython.final
cdef class Columns:
    """Room for some rows, column after column."""

    cdef RowReader reader
    cdef double[:, ::1] values
    cdef double[::1] scratch
    cdef Py_ssize_t count

    def __init__(self, RowReader reader, Py_ssize_t capacity):
        self.reader = reader
        # The padding keeps columns from falling into the same cache sets.
        self.values = np.empty((reader.table.d, capacity + 8))
        self.scratch = np.empty(reader.table.d)

    cdef void load(self, const int32_t* chosen, Py_ssize_t count) noexcept nogil:
        cdef Table table = self.reader.table
        cdef double* values = &self.values[0, 0]
        cdef const double* row
        cdef Py_ssize_t r, j, step = self.values.shape[1]
        cdef bint scattered = chosen[count - 1] - chosen[0] > 2 * count
        self.count = count
        for r in range(count):
            if scattered and r + PREFETCH_ROWS < count:
                prefetch_row(&table, chosen[r + PREFETCH_ROWS])
            if table.plain32:
                for j in range(table.d):
                    values[j * step + r] = (<const float*>(table.data + chosen[r] * table.row_step))[j]
            else:
                row = read_row(&table, chosen[r], &self.scratch[0])
                for j in range(table.d):
                    values[j * step + r] = row[j]

    cdef void extend_box(self, double* box) noexcept nogil:
        cdef Py_ssize_t r, j, d = self.values.shape[0]
        cdef const double* column
        cdef f64v low, high
        for j in range(d):
            column = &self.values[j, 0]
            low, high = splat64(box[j]), splat64(box[d + j])
            for r in range(self.count // LANES64):
                low = min64(low, load64(column + r * LANES64))
                high = max64(high, load64(column + r * LANES64))
            for r in range(self.count - self.count % LANES64, self.count):
                low, high = min64(low, splat64(column[r])), max64(high, splat64(column[r]))
            box[j], box[d + j] = lowest64(low), highest64(high)

    cdef void box_of(self, const int32_t* places, Py_ssize_t count, double* box) noexcept nogil:
        cdef Py_ssize_t r, j, d = self.values.shape[0]
        cdef const double* column
        cdef double low, high
        for j in range(d):
            column = &self.values[j, 0]
            low = high = column[places[0]]
            for r in range(1, count):
                low, high = min(low, column[places[r]]), max(high, column[places[r]])
            box[j], box[d + j] = low, high


cdef inline void clear_box(double* box, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        box[j], box[d + j] = INFINITY, -INFINITY


def measure(RowReader reader, const int32_t[::1] chosen):
    """The box of the chosen rows."""
    cdef Columns columns = Columns(reader, BATCH_ROWS)
    cdef double[:, ::1] box = np.empty((2, reader.table.d))
    cdef Py_ssize_t first = 0
    with nogil:
        clear_box(&box[0, 0], reader.table.d)
        while first < chosen.shape[0]:
            columns.load(&chosen[first], min(BATCH_ROWS, chosen.shape[0] - first))
            columns.extend_box(&box[0, 0])
            first += BATCH_ROWS
    return box.base


# A column that a grid divides. Its slice number is a field of the cell number.
cdef struct Axis:
    Py_ssize_t column
    int bits, shift
    double low, width


@cython.final
cdef class Grid:
    """A box halved several times, each time across its widest column, and its cells grouped into pieces."""

    cdef Axis[GRID_BITS] axes
    cdef Py_ssize_t n_axes, n_cells, n_pieces
    cdef uint16_t[GRID_CELLS] cell_at       # the cells in the order of the halvings
    cdef int32_t[GRID_CELLS + 1] cell_start  # where their rows start, in that order
    cdef uint16_t[GRID_CELLS] piece_of
    cdef int32_t[GRID_CELLS + 1] piece_start

    def cover(self, const double[:, ::1] box):
        """Lay the finest grid over `box`. False if the box is a point."""
        return self.lay(&box[0, 0], box.shape[1], GRID_BITS)

    def count(self, RowReader reader, const int32_t[::1] chosen, uint16_t[::1] cells):
        """Write the cell of each chosen row, and return how many rows each cell got."""
        cdef Columns columns = Columns(reader, BATCH_ROWS)
        cdef int32_t[::1] counts = np.zeros(self.n_cells, np.int32)
        cdef Py_ssize_t first = 0
        with nogil:
            while first < chosen.shape[0]:
                columns.load(&chosen[first], min(BATCH_ROWS, chosen.shape[0] - first))
                self.locate(columns, &cells[first], &counts[0])
                first += BATCH_ROWS
        return counts.base

    def plan(self, const int32_t[:, ::1] counts, Py_ssize_t limit, uint8_t[::1] cuts):
        """Group cells into pieces of up to `limit` rows. Returns where each part starts in each piece."""
        cdef const int32_t[::1] totals = np.sum(counts, axis=0, dtype=np.int32)
        self.group(&totals[0], limit, &cuts[0])
        cdef int32_t[:, ::1] starts = np.empty((counts.shape[0] + 1, self.n_pieces), np.int32)
        cdef Py_ssize_t part, cell
        memcpy(&starts[0, 0], self.piece_start, self.n_pieces * sizeof(int32_t))
        for part in range(counts.shape[0]):
            memcpy(&starts[part + 1, 0], &starts[part, 0], self.n_pieces * sizeof(int32_t))
            for cell in range(self.n_cells):
                if counts[part, cell]:
                    starts[part + 1, self.piece_of[cell]] += counts[part, cell]
        return starts.base

    def scatter(self, const int32_t[::1] chosen, const uint16_t[::1] cells, starts, int32_t[::1] out):
        """Move one part's rows to their pieces."""
        cdef int32_t[::1] cursors = starts.copy()
        with nogil:
            self.deal(&chosen[0], &cells[0], chosen.shape[0], &cursors[0], &out[0])

    cdef bint lay(self, const double* box, Py_ssize_t d, int bits) noexcept nogil:
        cdef Axis* halved[GRID_BITS]
        cdef Py_ssize_t level, j, a, cell, widest = 0
        cdef double width, greatest
        cdef int[GRID_BITS] bit_of
        self.n_axes = 0
        for level in range(bits):
            greatest = -1
            for j in range(d):
                width, a = box[d + j] - box[j], self.axis_of(j)
                if width > 0:
                    width = width / (1 << self.axes[a].bits) if a < self.n_axes else width
                    if width > greatest:
                        widest, greatest = j, width
            if greatest < 0:
                return False
            a = self.axis_of(widest)
            if a == self.n_axes:
                self.axes[a] = Axis(widest, 0, 0, box[widest], box[d + widest] - box[widest])
                self.n_axes += 1
            self.axes[a].bits += 1
            halved[level], bit_of[level] = &self.axes[a], self.axes[a].bits
        for a in range(1, self.n_axes):
            self.axes[a].shift = self.axes[a - 1].shift + self.axes[a - 1].bits
        self.cell_at[0], self.n_cells = 0, 1
        for level in reversed(range(bits)):
            j = 1 << (halved[level].shift + halved[level].bits - bit_of[level])
            for cell in range(self.n_cells):
                self.cell_at[self.n_cells + cell] = self.cell_at[cell] + j
            self.n_cells *= 2
        return True

    cdef inline Py_ssize_t axis_of(self, Py_ssize_t column) noexcept nogil:
        cdef Py_ssize_t a = 0
        while a < self.n_axes and self.axes[a].column != column:
            a += 1
        return a

    cdef void locate(self, Columns columns, uint16_t* cells, int32_t* counts) noexcept nogil:
        # Rows outside the box go to its edge cells, so a sample's box will do.
        cdef Py_ssize_t a, r, count = columns.count
        cdef const double* column
        cdef Axis axis
        cdef double slices
        memset(cells, 0, count * sizeof(uint16_t))
        for a in range(self.n_axes):
            axis = self.axes[a]
            column, slices = &columns.values[axis.column, 0], 1 << axis.bits
            for r in range(count):
                cells[r] |= slice_of((column[r] - axis.low) / axis.width * slices, slices - 1) << axis.shift
        for r in range(count):
            counts[cells[r]] += 1

    cdef void group(self, const int32_t* counts, Py_ssize_t limit, uint8_t* cuts) noexcept nogil:
        cdef Py_ssize_t rank
        self.cell_start[0] = self.n_pieces = 0
        for rank in range(self.n_cells):
            self.cell_start[rank + 1] = self.cell_start[rank] + counts[self.cell_at[rank]]
        self.halve(0, self.n_cells, limit, cuts)
        self.piece_start[self.n_pieces] = self.cell_start[self.n_cells]

    cdef void halve(self, Py_ssize_t first, Py_ssize_t size, Py_ssize_t limit, uint8_t* cuts) noexcept nogil:
        cdef Py_ssize_t rank, start = self.cell_start[first], stop = self.cell_start[first + size]
        cdef Py_ssize_t middle = self.cell_start[first + size // 2]
        if size == 1 or stop - start <= limit:
            for rank in range(first, first + size):
                self.piece_of[self.cell_at[rank]] = self.n_pieces
            self.piece_start[self.n_pieces] = start
            self.n_pieces += 1
            return
        if start < middle < stop:
            mark_cut(cuts, start, middle, stop)
        if start < middle:
            self.halve(first, size // 2, limit, cuts)
        if middle < stop:
            self.halve(first + size // 2, size // 2, limit, cuts)

    cdef inline void deal(
        self, const int32_t* items, const uint16_t* cells, Py_ssize_t count, int32_t* cursors, int32_t* out
    ) noexcept nogil:
        # Without `items`, their places are dealt.
        cdef Py_ssize_t r, piece
        for r in range(count):
            piece = self.piece_of[cells[r]]
            out[cursors[piece]] = items[r] if items else r
            cursors[piece] += 1


cdef inline int32_t slice_of(double place, double last) noexcept nogil:
    place = place if place < last else last
    return <int32_t>(place if place > 0 else 0)


@cython.final
cdef class Divider:
    """Divides ranges of up to `capacity` rows, which fit the cache, down to leaves."""

    cdef Columns columns
    cdef Grid grid
    cdef int32_t[::1] order, places, moved, starts
    cdef int32_t[:, ::1] waiting
    cdef uint16_t[::1] cells
    cdef uint8_t[::1] cuts
    cdef double[:, :, ::1] boxes
    cdef Py_ssize_t leaf_size, n_leaves, n_waiting

    def __init__(self, RowReader reader, order, cuts, Py_ssize_t leaf_size, Py_ssize_t capacity):
        self.order, self.cuts, self.leaf_size = order, cuts, leaf_size
        self.columns, self.grid = Columns(reader, capacity), Grid()
        self.places, self.moved, self.starts = np.empty((3, capacity), np.int32)
        self.waiting = np.empty((capacity // leaf_size + 1, 2), np.int32)
        self.cells = np.empty(capacity, np.uint16)
        self.boxes = np.empty((capacity, 2, reader.table.d))

    def leaves(self, Py_ssize_t start, Py_ssize_t stop):
        """Sort this range. Returns the starts and boxes of its leaves, in no order."""
        with nogil:
            self.n_leaves = self.n_waiting = 0
            self.divide(start, stop)
            while self.n_waiting:
                self.n_waiting -= 1
                self.divide(self.waiting[self.n_waiting, 0], self.waiting[self.n_waiting, 1])
        return self.starts.base[: self.n_leaves].copy(), self.boxes.base[: self.n_leaves].copy()

    cdef void divide(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t r, piece, first, size, count = stop - start, d = self.boxes.shape[2]
        cdef double* box = &self.boxes[self.n_leaves, 0, 0]
        cdef int32_t[GRID_CELLS] counts
        cdef int bits = 2
        while self.leaf_size << bits < 8 * count and bits < GRID_BITS:
            bits += 1
        self.columns.load(&self.order[start], count)
        clear_box(box, d)
        self.columns.extend_box(box)
        if count <= self.leaf_size:
            self.add_leaf(start)
            return
        if not self.grid.lay(box, d, bits):
            self.divide_equal_rows(start, stop, box)
            return
        memset(counts, 0, self.grid.n_cells * sizeof(int32_t))
        self.grid.locate(self.columns, &self.cells[0], counts)
        self.grid.group(counts, self.leaf_size, &self.cuts[start])
        memcpy(counts, self.grid.piece_start, self.grid.n_pieces * sizeof(int32_t))
        self.grid.deal(NULL, &self.cells[0], count, counts, &self.places[0])
        for r in range(count):
            self.moved[r] = self.order[start + self.places[r]]
        memcpy(&self.order[start], &self.moved[0], count * sizeof(int32_t))
        for piece in range(self.grid.n_pieces):
            first = self.grid.piece_start[piece]
            size = self.grid.piece_start[piece + 1] - first
            if size <= self.leaf_size:
                self.columns.box_of(&self.places[first], size, self.add_leaf(start + first))
            else:
                self.waiting[self.n_waiting, 0] = start + first
                self.waiting[self.n_waiting, 1] = start + first + size
                self.n_waiting += 1

    cdef void divide_equal_rows(self, Py_ssize_t start, Py_ssize_t stop, const double* box) noexcept nogil:
        cdef Py_ssize_t size = 2 * self.boxes.shape[2] * sizeof(double)
        self.add_leaf(start)
        while start + self.leaf_size < stop:
            start += self.leaf_size
            self.cuts[start] = DEEPEST_CUT
            memcpy(self.add_leaf(start), box, size)

    cdef inline double* add_leaf(self, Py_ssize_t start) noexcept nogil:
        self.starts[self.n_leaves] = start
        self.n_leaves += 1
        return &self.boxes[self.n_leaves - 1, 0, 0]


# The leaves from left to right, and the arrays that their tree is written to.
cdef struct Joining:
    Py_ssize_t d
    const int32_t* starts
    const uint8_t* depths  # of the cut before each leaf
    const double* leaf_boxes
    int32_t* leaves
    Node* nodes
    double* boxes


cdef void join(
    const Joining* tree, Py_ssize_t node, Py_ssize_t parent, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t j, right, middle = first + 1, d = tree.d
    cdef double* box = tree.boxes + 2 * d * node
    cdef uint8_t shallowest = DEEPEST_CUT
    if last - first == 1:
        tree.nodes[node] = Node(tree.starts[first], tree.starts[last], 0, parent)
        tree.leaves[first] = node
        memcpy(box, tree.leaf_boxes + 2 * d * first, 2 * d * sizeof(double))
        return
    for j in range(first + 1, last):
        shallowest = min(shallowest, tree.depths[j])
    if shallowest == DEEPEST_CUT:
        middle = (first + last) // 2
    while tree.depths[middle] != shallowest:
        middle += 1
    right = node + 2 * (middle - first)
    tree.nodes[node] = Node(tree.starts[first], tree.starts[last], right, parent)
    join(tree, node + 1, node, first, middle)
    join(tree, right, node, middle, last)
    for j in range(d):
        box[j] = min(box[2 * d + j], tree.boxes[2 * d * right + j])
        box[d + j] = max(box[3 * d + j], tree.boxes[2 * d * right + d + j])


cdef class KdTree:
    """Nested boxes over the rows. It holds their order, not their values: see kdtree.pxd."""

    DEEPEST = DEEPEST_CUT

    def __init__(
        self, const int32_t[::1] order, const int32_t[::1] starts, const uint8_t[::1] depths,
        const double[:, :, ::1] leaf_boxes,
    ):
        cdef Py_ssize_t n_leaves = leaf_boxes.shape[0]
        self.n, self.d, self.n_nodes = order.shape[0], leaf_boxes.shape[2], 2 * n_leaves - 1
        cdef int32_t[:, ::1] nodes = np.empty((self.n_nodes, 4), np.int32)
        cdef double[:, :, ::1] boxes = np.empty((self.n_nodes, 2, self.d))
        cdef int32_t[::1] leaves = np.empty(n_leaves, np.int32)
        cdef Joining tree = Joining(
            self.d, &starts[0], &depths[0], &leaf_boxes[0, 0, 0], &leaves[0], <Node*>&nodes[0, 0],
            &boxes[0, 0, 0],
        )
        with nogil:
            join(&tree, 0, -1, 0, n_leaves)
        self.order, self.nodes, self.boxes, self.leaves = order.base, nodes.base, boxes.base, leaves.base
        self.row_at, self.node_at, self.box_at, self.leaf_at = &order[0], tree.nodes, tree.boxes, tree.leaves
