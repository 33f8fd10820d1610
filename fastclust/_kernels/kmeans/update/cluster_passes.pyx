"""Passes over the rows that measure each cluster about a given point. Their results add up across blocks."""

cimport cython
from libc.math cimport INFINITY, isnan, sqrt
from libc.stdint cimport INT32_MIN, int32_t
from libc.string cimport memcpy, memmove, memset

from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.simd cimport LANES64, load64, multiply_add, splat64, store64
from ...core.tile cimport SQUARES, Real, load_wide
from ...distances.centers cimport Centers, dense_rdist, open_row, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address, row_size

import numpy as np


cdef enum:
    MOST_SHARDS = 64
    ROWS_A_RECORD = 256  # at the least, so that merging the shards is little work beside filling them
    BATCH = 16           # rows that go through each stage together, so that no root or quotient is waited for

BLOCK_ROWS = BLOCK


cdef class ClusterPass(Step):
    """Run `over_rows` on ranges that cover all rows in order, and then `merge`, which fills `totals`."""

    def __init__(self, RowReader reader, weights, labels, Centers centers, Py_ssize_t record_size):
        cdef const Table* table = &reader.table
        cdef Py_ssize_t dense_rows = table.n if table.starts == NULL else table.starts[table.n] // table.d
        self.reader, self.weights, self.labels, self.centers = reader, weights, labels, centers
        cdef Py_ssize_t most = min(dense_rows // max(centers.k * ROWS_A_RECORD, BLOCK), MOST_SHARDS)
        self.shards = 1
        while 2 * self.shards <= most:
            self.shards *= 2
        # The totals follow the shards, unless there is only one. A spare cache line parts the threads.
        self.records = records = np.empty((self.shards + (self.shards > 1), centers.k, record_size + 8))
        self.totals = records[len(records) - 1, :, :record_size]
        self.scratch_bytes, self.fresh = table.d * sizeof(double), True

    def over_rows(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t groups):
        """A step over `shards * groups` parts. `groups` is a power of two, and `start` in shard 0."""
        self.start, self.stop, self.groups = start, stop, groups
        return self

    def merge(self):
        """A step over the clusters."""
        self.fresh = False
        return bind(self, <Method>ClusterPass.merge_clusters, self.scratch_bytes, 1)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t item, c
        cdef Part part
        for item in range(task.start, task.stop):
            part = Part(item // self.groups, INT32_MIN | self.groups - 1, item % self.groups)
            if self.fresh and self.start == 0:
                for c in range(self.centers.k):
                    if serves(part, c):
                        self.begin(&self.records[part.shard, c, 0], c)
            self.add_rows(part, <double*>task.scratch)
        return 0

    cdef void begin(self, double* record, Py_ssize_t c) noexcept nogil:
        """Write the record of no rows."""
        memset(record, 0, self.records.shape[2] * sizeof(double))

    cdef void add_rows(self, Part part, double* scratch) noexcept nogil:
        pass

    cdef void add_record(self, double* total, const double* record) noexcept nogil:
        """Count the rows of another shard."""

    cdef void finish(self, double* total, Py_ssize_t c, Task* task) noexcept nogil:
        """Complete a record that holds all rows."""

    cdef int merge_clusters(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, shard
        cdef double* total
        for c in range(task.start, task.stop):
            total = &self.records[self.records.shape[0] - 1, c, 0]
            if self.shards > 1:
                self.begin(total, c)
                for shard in range(self.shards):
                    self.add_record(total, &self.records[shard, c, 0])
            self.finish(total, c, task)
        return 0


# A row of positive weight.
cdef struct Entry:
    Py_ssize_t row, label
    double weight
    double* record
    double* scratch


cdef class FullPass(ClusterPass):
    """Starts from nothing and reads every row."""

    def __init__(self, RowReader reader, weights, labels, centers, record_size):
        super().__init__(reader, weights, labels, centers, record_size)
        self.scratch_bytes *= BATCH

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        """Count these rows, in order, in the records of their clusters."""

    cdef void add_rows(self, Part part, double* scratch) noexcept nogil:
        cdef const int32_t* labels = &self.labels[0]
        cdef Table table = self.reader.table
        cdef int32_t[BLOCK] rows
        cdef Entry[BATCH] entries
        cdef Py_ssize_t place, count, i, c, held = 0, start = self.start + part.shard * BLOCK
        cdef double weight
        while start < self.stop:
            count = 0
            for i in range(start, min(start + BLOCK, self.stop)):
                rows[count] = i
                count += serves(part, labels[i])
            for place in range(count):
                prefetch_row(&table, rows[min(place + 2 * BATCH, count - 1)])
                i = rows[place]
                c, weight = labels[i], 1 if self.weights is None else self.weights[i]
                entries[held] = Entry(i, c, weight, &self.records[part.shard, c, 0], scratch + held * table.d)
                held += weight > 0
                if held == BATCH:
                    self.add(entries, BATCH)
                    held = 0
            start += self.shards * BLOCK
        self.add(entries, held)


cdef inline void find_rdists(
    FullPass owner, const Entry* entries, Py_ssize_t count, const double** values, double* rdists
) noexcept nogil:
    cdef Table table = owner.reader.table
    cdef Py_ssize_t r
    for r in range(count):
        values[r] = open_row(&table, entries[r].row, entries[r].scratch)
        rdists[r] = rdist(owner.centers, entries[r].label, &table, entries[r].row, values[r])


cdef class CostPass(FullPass):
    """Finds each cluster's weight, and the weighted sum of its rdists."""

    def __init__(self, reader, weights, labels, centers):
        super().__init__(reader, weights, labels, centers, 2)

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef const double* values[BATCH]
        cdef double[BATCH] rdists
        cdef Py_ssize_t r
        find_rdists(self, entries, count, values, rdists)
        for r in range(count):
            entries[r].record[0] += entries[r].weight
            entries[r].record[1] += entries[r].weight * rdists[r]

    cdef void add_record(self, double* total, const double* record) noexcept nogil:
        total[0] += record[0]
        total[1] += record[1]


# The fields of `geometric.WeiszfeldSums`. The numerator and the nearest row follow, d values each.
cdef struct WeiszfeldSums:
    double weight, cost, denominator, pinned, nearest
    double pivot_distance  # from the centre
    Py_ssize_t nearest_row

WEISZFELD_HEAD = sizeof(WeiszfeldSums) // sizeof(double)


cdef inline void add_offsets(
    double* sums, const Real* values, const double* center, double factor, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + LANES64 <= d:
        store64(sums + j, load64(sums + j) + splat64(factor) * (load_wide(values + j) - load64(center + j)))
        j += LANES64
    while j < d:
        sums[j] = multiply_add(factor, values[j] - center[j], sums[j])
        j += 1


@cython.final
cdef class WeiszfeldPass(FullPass):
    """Finds each cluster's `WeiszfeldSums`.

    Sparse rows add only to their stored columns. Until `finish` allows for the others, the room of the
    nearest row holds each column's part of the denominator.
    """

    cdef Centers pivots

    def __init__(self, reader, weights, labels, Centers centers, Centers pivots):
        super().__init__(reader, weights, labels, centers, WEISZFELD_HEAD + 2 * centers.d)
        self.pivots = pivots

    cdef void begin(self, double* record, Py_ssize_t c) noexcept nogil:
        cdef Py_ssize_t d = self.centers.d
        cdef double apart = dense_rdist(SQUARES, self.centers.values + c * d, self.pivots.values + c * d, d)
        ClusterPass.begin(self, record, c)
        (<WeiszfeldSums*>record)[0] = WeiszfeldSums(0, 0, 0, 0, INFINITY, sqrt(apart), -1)

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef const double* values[BATCH]
        cdef double[BATCH] distances, factors
        cdef Py_ssize_t r
        find_rdists(self, entries, count, values, distances)
        for r in range(count):
            distances[r] = sqrt(distances[r])
            factors[r] = entries[r].weight / distances[r]  # infinite on the centre
        for r in range(count):
            self.add_row(entries + r, values[r], distances[r], factors[r])

    cdef inline void add_row(
        self, const Entry* entry, const double* values, double distance, double factor
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t j, column, i = entry.row, c = entry.label, d = self.centers.d
        cdef WeiszfeldSums* sums = <WeiszfeldSums*>entry.record
        cdef double* numerator = <double*>(sums + 1)
        cdef const double* center = self.centers.values + c * d
        sums.weight += entry.weight
        sums.cost += entry.weight * distance
        if distance < sums.nearest:
            sums.nearest, sums.nearest_row = distance, i
        # Only a row that is as far from the centre as the pivot can equal it.
        if abs(distance - sums.pivot_distance) <= 1e-9 * distance + 1e-150:
            if rdist(self.pivots, c, table, i, values) == 0:
                sums.pinned += entry.weight
                return
        sums.denominator += factor
        if distance == 0:
            return
        if values == NULL:
            add_offsets(numerator, <const float*>row_address(table, i), center, factor, d)
        elif table.starts == NULL:
            add_offsets(numerator, values, center, factor, d)
        else:
            for j in range(row_size(table, i)):
                column = table.columns[table.starts[i] + j]
                numerator[column] += factor * (values[j] - center[column])
                numerator[d + column] += factor

    cdef void add_record(self, double* total, const double* record) noexcept nogil:
        cdef WeiszfeldSums* sums = <WeiszfeldSums*>total
        cdef const WeiszfeldSums* more = <const WeiszfeldSums*>record
        cdef Py_ssize_t j
        sums.weight += more.weight
        sums.cost += more.cost
        sums.denominator += more.denominator
        sums.pinned += more.pinned
        if more.nearest < sums.nearest:
            sums.nearest, sums.nearest_row = more.nearest, more.nearest_row
        for j in range(self.centers.d * (1 if self.reader.table.starts == NULL else 2)):
            (<double*>(sums + 1))[j] += (<const double*>(more + 1))[j]

    cdef void finish(self, double* total, Py_ssize_t c, Task* task) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef WeiszfeldSums* sums = <WeiszfeldSums*>total
        cdef Py_ssize_t j, i = sums.nearest_row, d = table.d
        cdef double* numerator = <double*>(sums + 1)
        cdef double* row = numerator + d
        cdef const double* center = self.centers.values + c * d
        cdef const double* values = center if i < 0 else read_row(table, i, <double*>task.scratch)
        if i < 0 or table.starts == NULL:
            memcpy(row, values, d * sizeof(double))
            return
        if sums.denominator < INFINITY:
            for j in range(d):
                numerator[j] -= (sums.denominator - row[j]) * center[j]
        memset(row, 0, d * sizeof(double))
        for j in range(row_size(table, i)):
            row[table.columns[table.starts[i] + j]] = values[j]


cdef class RankPass(FullPass):
    """Finds the three vectors of `medians.Ranks`, with the centres as pivots."""

    def __init__(self, reader, weights, labels, Centers centers):
        super().__init__(reader, weights, labels, centers, 3 * centers.d)

    cdef void begin(self, double* record, Py_ssize_t c) noexcept nogil:
        cdef Py_ssize_t j, d = self.centers.d
        for j in range(d):
            record[j], record[d + j], record[2 * d + j] = 0, -INFINITY, INFINITY

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t r, j, d = self.centers.d
        cdef const double* center
        cdef const double* values
        cdef double* record
        cdef double weight
        for r in range(count):
            record, weight = entries[r].record, entries[r].weight
            center = self.centers.values + entries[r].label * d
            values = read_row(&self.reader.table, entries[r].row, entries[0].scratch)
            for j in range(d):
                record[j] += weight if values[j] <= center[j] else 0
                record[d + j] = max(record[d + j], values[j] if values[j] <= center[j] else -INFINITY)
                record[2 * d + j] = min(record[2 * d + j], INFINITY if values[j] <= center[j] else values[j])

    cdef void add_record(self, double* total, const double* record) noexcept nogil:
        cdef Py_ssize_t j, d = self.centers.d
        for j in range(d):
            total[j] += record[j]
            total[d + j] = max(total[d + j], record[d + j])
            total[2 * d + j] = min(total[2 * d + j], record[2 * d + j])


cdef class Farthest(Step):
    """A step over the rows, which finds the `count` largest different rdists from a row to its centre.

    A task's results are those, falling and filled up with 0, and then the first row that has each.
    """

    cdef RowReader reader
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef Centers centers

    def __init__(self, RowReader reader, weights, labels, Centers centers, Py_ssize_t count):
        self.reader, self.weights, self.labels, self.centers = reader, weights, labels, centers
        self.scratch_bytes, self.results = centers.d * sizeof(double), 2 * count

    cdef int run(self, Task* task) except -1 nogil:
        cdef Table table = self.reader.table
        cdef Py_ssize_t i, place, last = self.results // 2 - 1
        cdef double* rdists = task.result
        cdef double* rows = rdists + last + 1
        cdef double found
        for i in range(task.start, task.stop):
            found = rdist(self.centers, self.labels[i], &table, i, open_row(&table, i, <double*>task.scratch))
            if found > rdists[last] and (self.weights is None or self.weights[i] > 0):
                place = last
                while place > 0 and rdists[place - 1] <= found:
                    place -= 1
                if rdists[place] != found:
                    memmove(rdists + place + 1, rdists + place, (last - place) * sizeof(double))
                    memmove(rows + place + 1, rows + place, (last - place) * sizeof(double))
                    rdists[place], rows[place] = found, i
        return 0


cdef class FirstEmptyRow(Step):
    """A step over dense rows. Its result is the first that has only missing values, or else their number."""

    cdef RowReader reader

    def __init__(self, RowReader reader):
        self.reader, self.scratch_bytes, self.results = reader, reader.table.d * sizeof(double), 1

    cdef int run(self, Task* task) except -1 nogil:
        cdef Table table = self.reader.table
        cdef Py_ssize_t i, j
        cdef const double* values
        for i in range(task.start, task.stop):
            values = read_row(&table, i, <double*>task.scratch)
            j = 0
            while j < table.d and isnan(values[j]):
                j += 1
            if j == table.d:
                task.result[0] = i
                return 0
        task.result[0] = table.n
        return 0
