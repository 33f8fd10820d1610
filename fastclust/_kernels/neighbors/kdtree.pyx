"""The steps that build a kd-tree. `_neighbors/kdtree.py` puts them together.

Building is a sort of row numbers. A range of them is divided at the midpoints of its box, several levels at
once, by a counting sort over a grid. Each division leaves its depth in `cuts`, at the place where the range
parted. The nodes are read off those depths at the end, so tasks share nothing but disjoint ranges.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Method, Step, Task, bind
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
    PIECE = 8192  # one thread finishes a range of this many rows in its cache
    COLUMN_PADDING = 8  # keeps columns from falling into the same cache sets

PIECE_ROWS = PIECE
# Where a missing value lies: so far beyond all others that the first cuts part the rows that lack a column.
MISSING = 2.0 ** 505
cdef double missing_place = MISSING


cdef inline void mark_cut(uint8_t* cuts, Py_ssize_t start, Py_ssize_t middle, Py_ssize_t stop) noexcept nogil:
    # The deeper of the cuts round a range is the one that made it.
    cuts[middle] = min(max(cuts[start], cuts[stop]) + 1, DEEPEST_CUT)


# Some rows, column after column, and after them room to convert one more.
cdef struct Columns:
    double* values
    Py_ssize_t stride, count


cdef inline Py_ssize_t columns_bytes(Py_ssize_t rows, Py_ssize_t d) noexcept nogil:
    return (rows + COLUMN_PADDING + 1) * d * sizeof(double)


cdef Columns load_columns(
    const Table* source, const int32_t* chosen, Py_ssize_t count, Py_ssize_t following, double* values
) noexcept nogil:
    # `following` further rows of `chosen` will be wanted next.
    cdef Table table = source[0]
    cdef const double* row
    cdef double value, missing = missing_place
    cdef Py_ssize_t r, j, stride = count + COLUMN_PADDING
    cdef bint scattered = chosen[count - 1] - chosen[0] > 2 * count
    for r in range(count):
        if scattered and r + PREFETCH_ROWS < count + following:
            prefetch_row(&table, chosen[r + PREFETCH_ROWS])
        if table.plain32:
            for j in range(table.d):
                value = (<const float*>(table.data + chosen[r] * table.row_step))[j]
                values[j * stride + r] = value if value == value else missing
        else:
            row = read_row(&table, chosen[r], values + table.d * stride)
            for j in range(table.d):
                values[j * stride + r] = row[j] if row[j] == row[j] else missing
    return Columns(values, stride, count)


cdef inline void clear_box(double* box, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        box[j], box[d + j] = INFINITY, -INFINITY


cdef void extend_box(double* box, Py_ssize_t d, Columns columns) noexcept nogil:
    cdef Py_ssize_t r, j
    cdef double* column
    cdef f64v low, high
    for j in range(d):
        column = columns.values + j * columns.stride
        for r in range(LANES64):
            column[columns.count + r] = column[0]
        low, high = splat64(box[j]), splat64(box[d + j])
        for r in range((columns.count + LANES64 - 1) // LANES64):
            low = min64(low, load64(column + r * LANES64))
            high = max64(high, load64(column + r * LANES64))
        box[j], box[d + j] = lowest64(low), highest64(high)


@cython.final
cdef class RangeBoxes(Step):
    """Item i is the range of `order` from `starts[i]` to the next start, and gets the box of its rows."""

    cdef RowReader reader
    cdef const int32_t[::1] order, starts
    cdef double[:, :, ::1] out
    cdef readonly object boxes

    def __init__(self, RowReader reader, order, starts):
        self.reader, self.order, self.starts = reader, order, starts
        self.out = self.boxes = np.empty((len(starts) - 1, 2, reader.table.d))
        self.scratch_bytes = columns_bytes(BATCH_ROWS, reader.table.d)

    cdef int run(self, Task* task) except -1 nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t i, count, first = self.starts[task.start], last = self.starts[task.stop]
        cdef Columns columns
        for i in range(task.start, task.stop):
            clear_box(&self.out[i, 0, 0], table.d)
            while first < self.starts[i + 1]:
                count = min(BATCH_ROWS, self.starts[i + 1] - first)
                columns = load_columns(
                    table, &self.order[first], count, last - first - count, <double*>task.scratch
                )
                extend_box(&self.out[i, 0, 0], table.d, columns)
                first += count
        return 0


# A column that a grid divides. Its slice number is a field of the cell number.
cdef struct Axis:
    Py_ssize_t column
    int bits, shift
    double low, width

# A box halved several times, each time across its widest column, and its cells grouped into pieces.
cdef struct Grid:
    Axis[GRID_BITS] axes
    Py_ssize_t n_axes, n_cells, n_pieces
    uint16_t[GRID_CELLS] cell_at        # the cells in the order of the halvings
    int32_t[GRID_CELLS + 1] cell_start  # where their rows start, in that order
    uint16_t[GRID_CELLS] piece_of
    int32_t[GRID_CELLS + 1] piece_start


cdef inline Py_ssize_t axis_of(const Grid* grid, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t a = 0
    while a < grid.n_axes and grid.axes[a].column != column:
        a += 1
    return a


cdef bint lay_grid(Grid* grid, const double* box, Py_ssize_t d, int bits) noexcept nogil:
    # False if the box is a point.
    cdef Axis* halved[GRID_BITS]
    cdef Py_ssize_t level, j, a, cell, widest = 0
    cdef double width, greatest
    cdef int[GRID_BITS] bit_of
    grid.n_axes = 0
    for level in range(bits):
        greatest = -1
        for j in range(d):
            width, a = box[d + j] - box[j], axis_of(grid, j)
            if width > 0:
                width = width / (1 << grid.axes[a].bits) if a < grid.n_axes else width
                if width > greatest:
                    widest, greatest = j, width
        if greatest < 0:
            return False
        a = axis_of(grid, widest)
        if a == grid.n_axes:
            grid.axes[a] = Axis(widest, 0, 0, box[widest], box[d + widest] - box[widest])
            grid.n_axes += 1
        grid.axes[a].bits += 1
        halved[level], bit_of[level] = &grid.axes[a], grid.axes[a].bits
    for a in range(1, grid.n_axes):
        grid.axes[a].shift = grid.axes[a - 1].shift + grid.axes[a - 1].bits
    grid.cell_at[0], grid.n_cells = 0, 1
    for level in reversed(range(bits)):
        j = 1 << (halved[level].shift + halved[level].bits - bit_of[level])
        for cell in range(grid.n_cells):
            grid.cell_at[grid.n_cells + cell] = grid.cell_at[cell] + j
        grid.n_cells *= 2
    return True


cdef inline int32_t slice_of(double place, double last) noexcept nogil:
    place = place if place < last else last
    return <int32_t>(place if place > 0 else 0)


cdef void locate(const Grid* grid, Columns columns, uint16_t* cells, int32_t* counts) noexcept nogil:
    # Rows outside the box go to its edge cells, so a sample's box will do.
    cdef Py_ssize_t a, r
    cdef const double* column
    cdef Axis axis
    cdef double slices
    memset(cells, 0, columns.count * sizeof(uint16_t))
    for a in range(grid.n_axes):
        axis = grid.axes[a]
        column, slices = columns.values + axis.column * columns.stride, 1 << axis.bits
        for r in range(columns.count):
            cells[r] |= slice_of((column[r] - axis.low) / axis.width * slices, slices - 1) << axis.shift
    for r in range(columns.count):
        counts[cells[r]] += 1


cdef void group_cells(Grid* grid, const int32_t* counts, Py_ssize_t limit, uint8_t* cuts) noexcept nogil:
    # Into pieces of up to `limit` rows, or of one cell.
    cdef Py_ssize_t rank
    grid.cell_start[0] = grid.n_pieces = 0
    for rank in range(grid.n_cells):
        grid.cell_start[rank + 1] = grid.cell_start[rank] + counts[grid.cell_at[rank]]
    halve(grid, 0, grid.n_cells, limit, cuts)
    grid.piece_start[grid.n_pieces] = grid.cell_start[grid.n_cells]


cdef void halve(
    Grid* grid, Py_ssize_t first, Py_ssize_t size, Py_ssize_t limit, uint8_t* cuts
) noexcept nogil:
    cdef Py_ssize_t rank, start = grid.cell_start[first], stop = grid.cell_start[first + size]
    cdef Py_ssize_t middle = grid.cell_start[first + size // 2]
    if size == 1 or stop - start <= limit:
        for rank in range(first, first + size):
            grid.piece_of[grid.cell_at[rank]] = grid.n_pieces
        grid.piece_start[grid.n_pieces] = start
        grid.n_pieces += 1
        return
    if start < middle < stop:
        mark_cut(cuts, start, middle, stop)
    if start < middle:
        halve(grid, first, size // 2, limit, cuts)
    if middle < stop:
        halve(grid, first + size // 2, size // 2, limit, cuts)


cdef inline void deal(
    const Grid* grid, const int32_t* rows, const uint16_t* cells, Py_ssize_t count, int32_t* cursors,
    int32_t* out,
) noexcept nogil:
    cdef Py_ssize_t r, piece
    for r in range(count):
        piece = grid.piece_of[cells[r]]
        out[cursors[piece]] = rows[r]
        cursors[piece] += 1


@cython.final
cdef class LongRange:
    """Sorts `order` into pieces by one grid. The items of its steps are the parts between `starts`."""

    cdef RowReader reader
    cdef Grid grid
    cdef const int32_t[::1] starts
    cdef int32_t[::1] order, unsorted
    cdef uint16_t[::1] cells
    cdef int32_t[:, ::1] counts, cursors  # of each part, in each cell and in each piece

    def __init__(self, RowReader reader, order, starts):
        self.reader, self.order, self.starts = reader, order, starts
        self.unsorted, self.cells = np.empty_like(order), np.empty(len(order), np.uint16)
        self.counts = np.zeros((len(starts) - 1, GRID_CELLS), np.int32)

    def cover(self, const double[:, ::1] box):
        """Lay the grid over `box`. False if the box is a point."""
        return lay_grid(&self.grid, &box[0, 0], box.shape[1], GRID_BITS)

    def sort(self, uint8_t[::1] cuts, pool):
        """Returns where each piece starts, and the end."""
        parts, n = len(self.counts), len(self.order)
        scratch = columns_bytes(BATCH_ROWS, self.reader.table.d)
        pool.over(bind(self, <Method>LongRange.count_parts, scratch), parts, 4 * n / parts)
        cdef const int32_t[::1] totals = np.add.reduce(self.counts.base, axis=0, dtype=np.int32)
        cdef Py_ssize_t part, cell
        group_cells(&self.grid, &totals[0], PIECE, &cuts[0])
        self.cursors = np.empty((self.counts.shape[0], self.grid.n_pieces + 1), np.int32)
        cdef size_t size = self.cursors.shape[1] * sizeof(int32_t)
        memcpy(&self.cursors[0, 0], self.grid.piece_start, size)
        for part in range(1, self.counts.shape[0]):
            memcpy(&self.cursors[part, 0], &self.cursors[part - 1, 0], size)
            for cell in range(GRID_CELLS):
                if self.counts[part - 1, cell]:
                    self.cursors[part, self.grid.piece_of[cell]] += self.counts[part - 1, cell]
        starts = self.cursors.base[0].copy()
        pool.over(bind(self, <Method>LongRange.scatter_parts), parts, 2 * n / parts)
        return starts

    cdef int count_parts(self, Task* task) except -1 nogil:
        cdef Py_ssize_t part, count, first = self.starts[task.start], last = self.starts[task.stop]
        cdef Columns columns
        memcpy(&self.unsorted[first], &self.order[first], (last - first) * sizeof(int32_t))
        for part in range(task.start, task.stop):
            while first < self.starts[part + 1]:
                count = min(BATCH_ROWS, self.starts[part + 1] - first)
                columns = load_columns(
                    &self.reader.table, &self.order[first], count, last - first - count, <double*>task.scratch
                )
                locate(&self.grid, columns, &self.cells[first], &self.counts[part, 0])
                first += count
        return 0

    cdef int scatter_parts(self, Task* task) except -1 nogil:
        cdef Py_ssize_t part, first
        for part in range(task.start, task.stop):
            first = self.starts[part]
            deal(
                &self.grid, &self.unsorted[first], &self.cells[first], self.starts[part + 1] - first,
                &self.cursors[part, 0], &self.order[0],
            )
        return 0


# A thread's room for one piece. The box and the columns of its rows follow.
cdef struct Room:
    Grid grid
    int32_t[GRID_CELLS] counts
    int32_t[PIECE] unsorted
    uint16_t[PIECE] cells
    int32_t waiting[PIECE][2]  # ranges that are too long for a leaf


@cython.final
cdef class Pieces(Step):
    """Divides each piece of `order`, from `starts[i]` to the next start, down to leaves."""

    cdef RowReader reader
    cdef const int32_t[::1] starts
    cdef int32_t[::1] order
    cdef uint8_t[::1] cuts
    cdef Py_ssize_t leaf_size

    def __init__(self, RowReader reader, order, starts, cuts, Py_ssize_t leaf_size):
        self.reader, self.order, self.starts, self.cuts = reader, order, starts, cuts
        self.leaf_size = leaf_size
        self.scratch_bytes = sizeof(Room) + columns_bytes(min(len(order), PIECE) + 2, reader.table.d)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Room* room = <Room*>task.scratch
        cdef Py_ssize_t i, start, piece, n_waiting
        cdef const int32_t* bounds = room.grid.piece_start
        for i in range(task.start, task.stop):
            room.waiting[0][0], room.waiting[0][1] = self.starts[i], self.starts[i + 1]
            n_waiting = self.starts[i + 1] - self.starts[i] > self.leaf_size
            while n_waiting:
                n_waiting -= 1
                start = room.waiting[n_waiting][0]
                for piece in range(self.divide(room, start, room.waiting[n_waiting][1] - start)):
                    if bounds[piece + 1] - bounds[piece] > self.leaf_size:
                        room.waiting[n_waiting][0] = start + bounds[piece]
                        room.waiting[n_waiting][1] = start + bounds[piece + 1]
                        n_waiting += 1
        return 0

    cdef Py_ssize_t divide(self, Room* room, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        # Returns how many pieces the grid made. Equal rows need none, and are cut into leaves as they lie.
        cdef Py_ssize_t leaf, d = self.reader.table.d
        cdef double* box = <double*>(room + 1)
        cdef Columns columns = load_columns(&self.reader.table, &self.order[start], count, 0, box + 2 * d)
        cdef int bits = 2
        while self.leaf_size << bits < 8 * count and bits < GRID_BITS:
            bits += 1
        clear_box(box, d)
        extend_box(box, d, columns)
        if not lay_grid(&room.grid, box, d, bits):
            for leaf in range(1, (count + self.leaf_size - 1) // self.leaf_size):
                self.cuts[start + leaf * self.leaf_size] = DEEPEST_CUT
            return 0
        memset(room.counts, 0, room.grid.n_cells * sizeof(int32_t))
        locate(&room.grid, columns, room.cells, room.counts)
        group_cells(&room.grid, room.counts, self.leaf_size, &self.cuts[start])
        memcpy(room.counts, room.grid.piece_start, room.grid.n_pieces * sizeof(int32_t))
        memcpy(room.unsorted, &self.order[start], count * sizeof(int32_t))
        deal(&room.grid, room.unsorted, room.cells, count, room.counts, &self.order[start])
        return room.grid.n_pieces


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
