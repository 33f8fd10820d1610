"""Weighted medians by selection."""

from libc.math cimport INFINITY, NAN, isnan, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, not_above64, pick64, splat64, store64,
)
from ...core.tile cimport middle_of_three
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_size
from .members cimport Members, weight_of


cdef enum:
    FEWEST_SAMPLED = 500   # a shorter list of rows is gathered whole
    BATCH = 64 // LANES64  # rows whose values in one vector of columns have a bit each
    WIDEST = 64            # columns that are gathered at once

# Two halves whose weights differ by less than this share are even, whatever order they were summed in.
cdef double EVEN_SHARE = 1e-10
EVEN, MOST_COLUMNS = EVEN_SHARE, WIDEST
# A window reaches this many standard errors to each side, so about one in 400 misses.
cdef double WINDOW_ERRORS = 3


cdef inline Py_ssize_t to_front(
    double* values, double* weights, Py_ssize_t count, double limit, bint inclusive, double* front_weight
) noexcept nogil:
    # Moves the values below `limit` to the front without a branch, and gives their number and weight.
    cdef Py_ssize_t i, front = 0
    cdef double value, weight, total = 0
    cdef bint below
    for i in range(count):
        value = values[i]
        below = value <= limit if inclusive else value < limit
        values[i], values[front] = values[front], value
        if weights != NULL:
            weight = weights[i]
            weights[i], weights[front] = weights[front], weight
            total += weight * below
        front += below
    front_weight[0] = front if weights == NULL else total
    return front


cdef inline double quickselect(double* values, double* weights, Py_ssize_t count, double half) noexcept nogil:
    # The value at a depth of `half` in weight; midway between two if the lower values weigh just that.
    cdef double pivot, front_weight, above = INFINITY, rounding = 0 if weights == NULL else EVEN_SHARE * half
    cdef Py_ssize_t i, front
    cdef uint64_t state = 1
    while True:
        state = state * 6364136223846793005ull + 1442695040888963407ull
        pivot = middle_of_three(
            values[(state >> 33) * count >> 31],
            values[count // 2],
            values[(state >> 8 & 0x7FFFFFFF) * count >> 31]
        )
        front = to_front(values, weights, count, pivot, False, &front_weight)
        if front_weight >= half - rounding and front > 0:
            count, above = front, pivot
            continue
        if front == 0:
            front = to_front(values, weights, count, pivot, True, &front_weight)
            if abs(front_weight - half) <= rounding:
                for i in range(front, count):
                    above = min(above, values[i])
                return (pivot + above) / 2 if above < INFINITY else pivot
            if front_weight > half or front == count:
                return pivot
        values, count, half = values + front, count - front, half - front_weight
        weights = NULL if weights == NULL else weights + front


cdef double select(double* values, double* weights, Py_ssize_t count, double depth) noexcept nogil:
    if weights == NULL:  # so that the compiler makes a copy without them
        return quickselect(values, NULL, count, depth)
    return quickselect(values, weights, count, depth)


# Some adjacent columns of a cluster's rows. Of each column only the values strictly within a window are
# gathered, and the others are counted. So many equal values take no room.
cdef struct Windows:
    Table table  # of those columns alone
    const int32_t* rows
    Py_ssize_t size
    const double* row_weights  # or NULL. With them the windows are unbounded.
    double* values             # `stride` places for each column, of which the last takes any overflow
    double* weights
    Py_ssize_t stride
    Py_ssize_t[WIDEST] counts
    double[WIDEST] low, high
    double[WIDEST] below, up_to_low, above  # counts


cdef inline Table columns_of(Table table, Py_ssize_t first, Py_ssize_t width) noexcept nogil:
    table.data, table.d = table.data + first * table.column_step, width
    if table.factors != NULL:
        table.factors += first
    if table.origin != NULL:
        table.origin += first
    table.plain64 = table.plain_size = 0  # so that each row is copied, to where it can be read past its end
    return table


cdef inline void sift_columns(
    Windows* windows, Py_ssize_t left, const double* batch, const int32_t* rows, Py_ssize_t count
) noexcept nogil:
    # One vector of columns, of `count` rows that lie WIDEST apart in the batch.
    cdef f64v low = load64(&windows.low[left]), high = load64(&windows.high[left])
    cdef f64v below = load64(&windows.below[left]), above = load64(&windows.above[left])
    cdef f64v some, up_to_low = load64(&windows.up_to_low[left]), one = splat64(1), zero = splat64(0)
    cdef uint64_t within = 0, present = (1 << min(windows.table.d - left, <Py_ssize_t>LANES64)) - 1
    cdef size_t r, j, place
    for r in range(count):
        some = load64(batch + r * WIDEST + left)
        below += pick64(some, low, one, zero)
        up_to_low += pick64(low, some, zero, one)
        above += pick64(high, some, one, zero)
        within |= (~(not_above64(some, low) | not_above64(high, some)) & present) << r * LANES64
    store64(&windows.below[left], below)
    store64(&windows.up_to_low[left], up_to_low)
    store64(&windows.above[left], above)
    while within:
        r, j = <size_t>first_bit(within) // LANES64, left + <size_t>first_bit(within) % LANES64
        within &= within - 1
        place = j * windows.stride + min(windows.counts[j], windows.stride - 1)
        windows.values[place] = batch[r * WIDEST + j]
        if windows.row_weights != NULL:
            windows.weights[place] = windows.row_weights[rows[r]]
        windows.counts[j] += 1


cdef void gather(Windows* windows, Py_ssize_t every, double* batch) noexcept nogil:
    # From one row in `every`.
    cdef Table table = windows.table
    cdef Py_ssize_t j, r, count, place = 0, ahead = every * 4 * BATCH
    for j in range(table.d):
        windows.counts[j] = 0
        windows.below[j] = windows.up_to_low[j] = windows.above[j] = 0
    while place < windows.size:
        count = min(<Py_ssize_t>BATCH, (windows.size - place + every - 1) // every)
        for r in range(count):
            prefetch_row(&table, windows.rows[min(place + r * every + ahead, windows.size - 1)])
            read_row(&table, windows.rows[place + r * every], batch + r * WIDEST)
        for j in range((table.d + LANES64 - 1) // LANES64):
            sift_columns(windows, j * LANES64, batch, windows.rows + place, count)
        place += every * BATCH


cdef double window_median(Windows* windows, Py_ssize_t j) noexcept nogil:
    # Without weights. NaN if the window has missed it, or has overflowed.
    cdef double* values = windows.values + j * windows.stride
    cdef Py_ssize_t count = windows.counts[j]
    cdef double half = windows.size / 2.0, depth = half - windows.up_to_low[j]
    if max(windows.below[j], windows.above[j]) >= half or count + 2 > windows.stride:
        return NAN
    if not 0 <= depth <= count:
        return windows.low[j] if depth < 0 else windows.high[j]
    values[count], values[count + 1] = windows.low[j], windows.high[j]
    return select(values, NULL, count + 2, depth + 1)


cdef inline Py_ssize_t window_places(Py_ssize_t size, bint weighted) noexcept nogil:
    # Twice what a window usually holds. At a power of two the columns would share cache sets.
    if weighted or size < FEWEST_SAMPLED:
        return size + 2 | 8
    return max(<Py_ssize_t>(2 * WINDOW_ERRORS * pow(size, 2.0 / 3)), <Py_ssize_t>FEWEST_SAMPLED) + 2 | 8


cdef void sample_windows(Windows* windows, double* batch) noexcept nogil:
    # As in Floyd and Rivest's selection.
    gather(windows, <Py_ssize_t>pow(windows.size, 1.0 / 3), batch)
    cdef Py_ssize_t j, count = windows.counts[0]
    cdef double ranks = min(WINDOW_ERRORS * sqrt(count) / 2, count / 2.0 - 1)
    for j in range(windows.table.d):
        windows.low[j] = select(windows.values + j * windows.stride, NULL, count, count / 2.0 - ranks)
        windows.high[j] = select(windows.values + j * windows.stride, NULL, count, count / 2.0 + ranks)


cdef void find_medians(Windows* windows, double* batch, double* medians) noexcept nogil:
    # Without weights.
    cdef Windows whole
    cdef Py_ssize_t j, d = windows.table.d
    if windows.size >= FEWEST_SAMPLED:
        sample_windows(windows, batch)
    gather(windows, 1, batch)
    for j in range(d):
        medians[j] = window_median(windows, j)
    for j in range(d):
        if isnan(medians[j]):  # only now, since a whole column overwrites the others
            whole = windows[0]
            whole.table, whole.stride = columns_of(windows.table, j, 1), windows.size
            whole.low[0], whole.high[0] = -INFINITY, INFINITY
            gather(&whole, 1, batch)
            medians[j] = select(whole.values, NULL, whole.size, whole.size / 2.0)


cdef void weighted_medians(Windows* windows, double weight, double* batch, double* medians) noexcept nogil:
    cdef Py_ssize_t j, at
    gather(windows, 1, batch)
    for j in range(windows.table.d):
        at = j * windows.stride
        medians[j] = select(windows.values + at, windows.weights + at, windows.size, weight / 2)


cdef class DenseMedians(Step):
    """A step over each `width` columns of each cluster in turn. Empty clusters are left as they are."""

    cdef RowReader reader
    cdef Members members
    cdef double[:, ::1] medians
    cdef Py_ssize_t width

    def __init__(self, RowReader reader, Members members, medians, Py_ssize_t width):
        self.reader, self.members, self.medians, self.width = reader, members, medians, width
        cdef bint weighted = members.weights is not None
        cdef Py_ssize_t places = width * (window_places(members.largest, weighted) + 8)
        self.scratch_bytes = (2 * places if weighted else max(places, members.largest)) * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t item, c, j, left, d = self.reader.table.d, pieces = (d + self.width - 1) // self.width
        cdef double[BATCH * WIDEST] batch
        cdef double* medians
        cdef Windows windows
        memset(batch, 0, sizeof(batch))
        memset(&windows, 0, sizeof(windows))
        windows.row_weights = NULL if self.members.weights is None else &self.members.weights[0]
        for item in range(task.start, task.stop):
            c, left = item // pieces, item % pieces * self.width
            windows.size = self.members.starts[c + 1] - self.members.starts[c]
            if not windows.size:
                continue
            windows.table = columns_of(self.reader.table, left, min(self.width, d - left))
            windows.rows = &self.members.order[0] + self.members.starts[c]
            windows.stride = window_places(windows.size, windows.row_weights != NULL)
            windows.values = <double*>task.scratch
            windows.weights = windows.values + self.width * windows.stride
            medians = &self.medians[c, left]
            for j in range(windows.table.d):
                windows.low[j], windows.high[j] = -INFINITY, INFINITY
            if windows.row_weights == NULL:
                find_medians(&windows, batch, medians)
            else:
                weighted_medians(&windows, self.members.weight(c), batch, medians)
        return 0


cdef struct SparseColumn:
    double weight  # of the rows that store a value
    int64_t count, start


cdef class SparseMedians(Step):
    """A step over the clusters. A column's zeros count as one value with all their weight."""

    cdef RowReader reader
    cdef Members members
    cdef double[:, ::1] medians

    def __init__(self, RowReader reader, Members members, medians):
        self.reader, self.members, self.medians = reader, members, medians
        self.scratch_bytes = reader.table.d * (sizeof(double) + sizeof(SparseColumn))

    cdef int run(self, Task* task) except -1 nogil:
        cdef double* row = <double*>task.scratch
        cdef Py_ssize_t c
        for c in range(task.start, task.stop):
            if self.members.starts[c] < self.members.starts[c + 1]:
                self.find_median(c, <SparseColumn*>(row + self.reader.table.d), row)
        return 0

    cdef int find_median(self, Py_ssize_t c, SparseColumn* columns, double* scratch) except -1 nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t place, i, j, at, total = 0
        cdef double weight = self.members.weight(c)
        cdef SparseColumn* column
        cdef const double* row
        memset(columns, 0, table.d * sizeof(SparseColumn))
        for place in range(self.members.starts[c], self.members.starts[c + 1]):
            i = self.members.order[place]
            for j in range(table.starts[i], table.starts[i + 1]):
                columns[table.columns[j]].count += 1
                columns[table.columns[j]].weight += weight_of(self.members, i)
        for j in range(table.d):
            columns[j].start, total, columns[j].count = total, total + columns[j].count + 1, 0
        cdef double* values = <double*>malloc(2 * total * sizeof(double))
        if values == NULL:
            raise MemoryError("no memory is left for the values of a cluster; try fewer threads")
        cdef double* weights = values + total
        for place in range(self.members.starts[c], self.members.starts[c + 1]):
            i = self.members.order[place]
            row = read_row(table, i, scratch)
            for j in range(row_size(table, i)):
                column = columns + table.columns[table.starts[i] + j]
                at, column.count = column.start + column.count, column.count + 1
                values[at], weights[at] = row[j], weight_of(self.members, i)
        for j in range(table.d):
            column, at = columns + j, columns[j].start
            self.medians[c, j] = 0
            if column.weight >= 0.49 * weight:  # or the zeros hold the middle
                values[at + column.count], weights[at + column.count] = 0, weight - column.weight
                column.count += column.weight < weight
                self.medians[c, j] = select(values + at, weights + at, column.count, weight / 2)
        free(values)
        return 0
