"""Statistics of each column, over shards of the rows. NaN, and rows that weigh 0, are passed over."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, abs64, f64v, load64, max64, pick64, splat64, store64
from .row_reader cimport RowReader, Table, prefetch_row, read_row, row_size, rows_ahead


cdef class ColumnPass(Step):
    """Each item is a shard: the positions from `cuts[s]` to `cuts[s + 1]` of `order`, or of all rows.

    `out[s]` has a row for each statistic. They start as zeros.
    """

    cdef RowReader reader
    cdef const int64_t[::1] order, cuts
    cdef const double[::1] weights
    cdef double[:, :, ::1] out
    cdef bint ordered, weighted

    def __init__(self, RowReader reader, order, cuts, weights, double[:, :, ::1] out):
        self.reader, self.order, self.cuts, self.weights, self.out = reader, order, cuts, weights, out
        self.ordered, self.weighted = order is not None, weights is not None
        self.scratch_bytes = (out.shape[1] + 1) * reader.table.d * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        # Narrow shards of `out` would share cache lines, so the statistics grow in the scratch.
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t s, p, i, stop, size = self.out.shape[1] * table.d, ahead = rows_ahead(table)
        cdef double* state = <double*>task.scratch
        cdef double weight, total
        for s in range(task.start, task.stop):
            memset(state, 0, size * sizeof(double))
            stop, total = self.cuts[s + 1], 0
            for p in range(self.cuts[s], stop):
                i = p
                if self.ordered:
                    i = self.order[p]
                    prefetch_row(table, self.order[min(p + ahead, stop - 1)])
                weight = self.weights[i] if self.weighted else 1
                if weight > 0:
                    self.add(s, i, read_row(table, i, state + size), weight, state)
                    total += weight
            self.finish(s, total, state)
            memcpy(&self.out[s, 0, 0], state, size * sizeof(double))
        return 0

    cdef void add(
        self, Py_ssize_t s, Py_ssize_t i, const double* row, double weight, double* state
    ) noexcept nogil:
        pass

    cdef void finish(self, Py_ssize_t s, double total, double* state) noexcept nogil:
        pass


cdef class Extremes(ColumnPass):
    """The largest absolute value, and the value nearest to 0 that is not 0 (if there is one)."""

    cdef void add(
        self, Py_ssize_t s, Py_ssize_t i, const double* row, double weight, double* state
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef double* smallest = state + table.d
        cdef Py_ssize_t v, j, at, whole = table.d // LANES64 if table.starts == NULL else 0
        cdef f64v zero = splat64(0), some, least, bar
        for v in range(whole):
            j = v * LANES64
            some, least = load64(row + j), load64(smallest + j)
            store64(state + j, max64(abs64(some), load64(state + j)))
            bar = pick64(zero, abs64(least), abs64(least), splat64(INFINITY))
            store64(smallest + j, pick64(zero, abs64(some), pick64(abs64(some), bar, some, least), least))
        for at in range(whole * LANES64, row_size(table, i)):
            j = at if table.starts == NULL else table.columns[table.starts[i] + at]
            if fabs(row[at]) > state[j]:
                state[j] = fabs(row[at])
            if fabs(row[at]) > 0 and (smallest[j] == 0 or fabs(row[at]) < fabs(smallest[j])):
                smallest[j] = row[at]


cdef class Moments(ColumnPass):
    """The total weight, mean and sum of squared deviations of `value * units - origins[groups[s]]`.

    Welford's updates, which leave exact zeros for a constant column. Sparse rows need a fourth statistic:
    the weight of the stored values.
    """

    cdef const double[::1] units
    cdef const double[:, ::1] origins
    cdef const int64_t[::1] groups

    def __init__(self, reader, order, cuts, weights, out, units, origins, groups):
        ColumnPass.__init__(self, reader, order, cuts, weights, out)
        self.units, self.origins, self.groups = units, origins, groups

    cdef void add(
        self, Py_ssize_t s, Py_ssize_t i, const double* row, double weight, double* state
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef const double* origin = &self.origins[self.groups[s], 0]
        cdef const double* units = &self.units[0]
        cdef Py_ssize_t v, j, at, d = table.d, whole = d // LANES64 if table.starts == NULL else 0
        cdef f64v zero = splat64(0), infinity = splat64(INFINITY), shift, present, before, share
        for v in range(whole):
            j = v * LANES64
            shift = load64(row + j) * load64(units + j) - load64(origin + j) - load64(state + d + j)
            present, before = pick64(abs64(shift), infinity, splat64(weight), zero), load64(state + j)
            shift, share = pick64(zero, present, shift, zero), present / (before + splat64(weight))
            store64(state + j, before + present)
            store64(state + d + j, load64(state + d + j) + share * shift)
            store64(state + 2 * d + j, load64(state + 2 * d + j) + before * share * shift * shift)
        for at in range(whole * LANES64, row_size(table, i)):
            j = at
            if table.starts != NULL:
                j = table.columns[table.starts[i] + at]
                state[3 * d + j] += weight
            if row[at] == row[at]:
                welford(state + j, d, row[at] * units[j] - origin[j], weight)

    cdef void finish(self, Py_ssize_t s, double total, double* state) noexcept nogil:
        # The zeros that sparse rows leave out come last, as one heavy value.
        cdef Py_ssize_t j, d = self.reader.table.d
        if self.reader.table.starts != NULL:
            for j in range(d):
                if total > state[3 * d + j]:
                    welford(state + j, d, -self.origins[self.groups[s], j], total - state[3 * d + j])


cdef inline void welford(double* state, Py_ssize_t d, double value, double weight) noexcept nogil:
    cdef double before = state[0], share = weight / (before + weight), shift = value - state[d]
    state[0] = before + weight
    state[d] += share * shift
    state[2 * d] += before * share * shift * shift
