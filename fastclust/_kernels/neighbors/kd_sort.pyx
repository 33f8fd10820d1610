"""The steps that sort rows into the leaves of a kd-tree. `_neighbors/kdtree.py` puts them together.

Only row numbers are sorted. A range of them is divided at the midpoints of its box, several levels at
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
from .kdtree cimport DEEPEST_CUT, missing_place

import numpy as np


cdef enum:
    GRID_BITS = 12
    GRID_CELLS = 1 << GRID_BITS
    PREFETCH_ROWS = 64
    BATCH_ROWS = 512
    PIECE = 8192  # one thread finishes a range of this many rows in its cache
    COLUMN_PADDING = 8  # keeps columns from falling into the same cache sets

PIECE_ROWS, DEEPEST = PIECE, DEEPEST_CUT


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
    cdef double value, missing = missing_place()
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
cdef class RowNumbers(Step):
    """Writes 0, 1, 2 and so on, so that all threads share the first touch of `order`."""

    cdef int32_t[::1] order

    def __init__(self, order):
        self.order = order

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.order[i] = i
        return 0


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
        group_cells(&self.grid, &totals[0], PIECE, &cuts[0])
        starts = np.array(<int32_t[: self.grid.n_pieces + 1]>&self.grid.piece_start[0])
        self.cursors = cursors = np.zeros((parts + 1, len(starts)), np.int32)
        pool.over(bind(self, <Method>LongRange.count_pieces), parts, 2 * GRID_CELLS)
        cursors[0] = starts
        cursors.cumsum(axis=0, out=cursors)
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

    cdef int count_pieces(self, Task* task) except -1 nogil:
        cdef Py_ssize_t part, cell
        for part in range(task.start, task.stop):
            for cell in range(GRID_CELLS):
                if self.counts[part, cell]:  # an empty cell may belong to no piece
                    self.cursors[part + 1, self.grid.piece_of[cell]] += self.counts[part, cell]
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


# A thread's room for one piece. Its arrays follow it.
cdef struct Room:
    Grid grid
    int32_t[GRID_CELLS] counts
    double* box        # and then the columns of the rows
    int32_t* waiting   # the start and stop of each range that is too long for a leaf
    int32_t* unsorted
    uint16_t* cells


@cython.final
cdef class Pieces(Step):
    """Divides each piece of `order`, from `starts[i]` to the next start, down to leaves."""

    cdef RowReader reader
    cdef const int32_t[::1] starts
    cdef int32_t[::1] order
    cdef uint8_t[::1] cuts
    cdef Py_ssize_t leaf_size, longest

    def __init__(self, RowReader reader, order, starts, cuts, Py_ssize_t leaf_size):
        self.reader, self.order, self.starts, self.cuts = reader, order, starts, cuts
        self.leaf_size, self.longest = leaf_size, np.diff(starts).max() + 2  # with room for the box
        self.scratch_bytes = sizeof(Room) + columns_bytes(self.longest, reader.table.d) + 10 * self.longest

    cdef int run(self, Task* task) except -1 nogil:
        cdef Room* room = <Room*>task.scratch
        cdef Py_ssize_t i, start, piece, top
        cdef const int32_t* bounds = room.grid.piece_start
        room.box = <double*>(room + 1)
        room.waiting = <int32_t*>(<char*>room.box + columns_bytes(self.longest, self.reader.table.d))
        room.unsorted = room.waiting + self.longest
        room.cells = <uint16_t*>(room.unsorted + self.longest)
        for i in range(task.start, task.stop):
            room.waiting[0], room.waiting[1] = self.starts[i], self.starts[i + 1]
            top = 2 if self.starts[i + 1] - self.starts[i] > self.leaf_size else 0
            while top:
                top -= 2
                start = room.waiting[top]
                for piece in range(self.divide(room, start, room.waiting[top + 1] - start)):
                    if bounds[piece + 1] - bounds[piece] > self.leaf_size:
                        room.waiting[top] = start + bounds[piece]
                        room.waiting[top + 1] = start + bounds[piece + 1]
                        top += 2
        return 0

    cdef Py_ssize_t divide(self, Room* room, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        # Returns how many pieces the grid made. Equal rows need none, and are cut into leaves as they lie.
        cdef Py_ssize_t leaf, d = self.reader.table.d
        cdef double* box = room.box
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
