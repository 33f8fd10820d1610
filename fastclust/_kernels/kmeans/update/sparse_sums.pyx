"""The means and costs of clusters of sparse rows, from sums of their stored values, column by column.

If the sums are kept, only rows that change cluster are read again, until rounding may have spoilt them.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport prefetch
from ...distances.centers cimport Centers, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_size
from .cluster_passes cimport MOST_TURNOVER, anchored_mean
from .members cimport Members, weight_of

import numpy as np


cdef enum:
    MOST_CANCELLING = 256  # a cost so many times smaller than the terms of its formula is summed row by row
    LISTED = 256
    SUMS = 128


# A cluster's stored values in one column, as offsets from the first of them.
cdef struct Column:
    double anchor, count, weight, offsets


cdef struct Sums:
    double squares                            # of the offsets in all columns
    double weight_turnover, squares_turnover  # counting rows that left as positive


cdef struct Totals:
    double cost, terms  # about the centre
    double scatter      # the cost about the mean

COLUMN_BYTES = sizeof(Column)


cdef inline void enter(
    Column* columns, Sums* sums, const Table* table, Py_ssize_t i, double weight, double* scratch
) noexcept nogil:
    # A negative weight takes the row out.
    cdef const int32_t* places = table.columns + table.starts[i]
    cdef const double* values = read_row(table, i, scratch)
    cdef Column* column
    cdef double empty, offset, squares = 0, step = 1 if weight > 0 else -1
    cdef Py_ssize_t j
    for j in range(row_size(table, i)):
        column = columns + places[j]
        empty = (fabs(1 - column.count) + (1 - column.count)) / 2  # count == 0, without a branch
        column.anchor += values[j] * empty
        offset = values[j] - column.anchor
        column.count += step
        column.weight += weight
        column.offsets += weight * offset
        squares += offset * offset
        if weight < 0 and column.count == 0:
            memset(column, 0, sizeof(Column))
    sums.squares += weight * squares
    sums.weight_turnover += abs(weight)
    sums.squares_turnover += abs(weight) * squares


cdef inline double cost_about(
    const Column* column, double stored, double center, double weight
) noexcept nogil:
    # Less the squares of its offsets. Rows of weight `stored` have a value here, and the others 0.
    cdef double offset = center - column.anchor
    return offset * (stored * offset - 2 * column.offsets) + (weight - stored) * center * center


@cython.final
cdef class SparseSums(Step):
    cdef RowReader reader
    cdef Centers centers
    cdef Members members, former_members
    cdef const int32_t[::1] labels
    cdef int32_t[::1] counted       # the labels that kept sums stand for
    cdef double[:, :, ::1] columns  # of each cluster, if the sums are kept
    cdef double[:, ::1] all_sums, mean_view, weights_and_costs
    cdef readonly object means, cluster_weights, costs  # an empty cluster's mean is its centre

    def __init__(self, RowReader reader, labels, Centers centers, bint kept):
        self.reader, self.labels, self.centers, self.columns = reader, labels, centers, None
        self.scratch_bytes = centers.d * (sizeof(double) + (0 if kept else sizeof(Column)))
        if kept:
            self.columns = np.empty((centers.k, centers.d, sizeof(Column) // sizeof(double)))
            self.counted = np.empty(len(labels), np.int32)
        self.all_sums = np.empty((centers.k, sizeof(Sums) // sizeof(double)))
        self.mean_view = self.means = np.empty((centers.k, centers.d))
        self.weights_and_costs = self.cluster_weights, self.costs = np.empty((2, centers.k))

    def update(self, Members members):
        """A step over the clusters, which writes their means, weights and costs under the present labels."""
        self.former_members, self.members = None if self.columns is None else self.members, members
        return self

    cdef int run(self, Task* task) except -1 nogil:
        cdef double* row = <double*>task.scratch
        cdef Column* spare = <Column*>(row + self.centers.d)
        cdef Py_ssize_t c
        for c in range(task.start, task.stop):
            self.update_cluster(c, spare if self.columns is None else <Column*>&self.columns[c, 0, 0], row)
        return 0

    cdef void update_cluster(self, Py_ssize_t c, Column* columns, double* scratch) noexcept nogil:
        cdef Sums* sums = <Sums*>&self.all_sums[c, 0]
        cdef double weight = self.members.weight(c)
        cdef bint sound = self.former_members is not None
        cdef Totals totals
        cdef Py_ssize_t place
        if sound:
            self.enter_rows(self.former_members, c, &self.labels[0], -1, columns, scratch)
            self.enter_rows(self.members, c, &self.counted[0], 1, columns, scratch)
            totals = self.find_mean(c, columns, weight)
            sound = sums.squares_turnover <= MOST_TURNOVER * totals.scatter
            sound &= sums.weight_turnover <= MOST_TURNOVER * weight
        if not sound:
            memset(columns, 0, self.centers.d * sizeof(Column))
            sums[0] = Sums(0, 0, 0)
            self.enter_rows(self.members, c, NULL, 1, columns, scratch)
            totals = self.find_mean(c, columns, weight)
        if self.columns is not None:
            for place in range(self.members.starts[c], self.members.starts[c + 1]):
                self.counted[self.members.order[place]] = c
        if totals.terms > MOST_CANCELLING * totals.cost:
            totals.cost = self.cost_by_rows(c, scratch)
        self.weights_and_costs[0, c], self.weights_and_costs[1, c] = weight, totals.cost

    cdef void enter_rows(
        self, Members members, Py_ssize_t c, const int32_t* other_labels, double sign, Column* columns,
        double* scratch,
    ) noexcept nogil:
        # The members of cluster c, less those that these other labels also put in it.
        cdef const Table* table = &self.reader.table
        cdef Sums sums = (<Sums*>&self.all_sums[c, 0])[0]
        cdef int32_t[LISTED] rows
        cdef Py_ssize_t r, count, place = members.starts[c], end = members.starts[c + 1]
        while place < end:
            count = 0
            while place < end and count < LISTED:
                rows[count] = members.order[place]
                count += other_labels == NULL or other_labels[rows[count]] != c
                place += 1
            for r in range(count):
                prefetch(table.starts + rows[min(r + 12, count - 1)])
                prefetch_row(table, rows[min(r + 4, count - 1)])
                enter(columns, &sums, table, rows[r], sign * weight_of(members, rows[r]), scratch)
        (<Sums*>&self.all_sums[c, 0])[0] = sums

    cdef Totals find_mean(self, Py_ssize_t c, const Column* columns, double weight) noexcept nogil:
        cdef Py_ssize_t j, size, first = 0, d = self.centers.d
        cdef const double* center = self.centers.values + c * d
        cdef double* mean = &self.mean_view[c, 0]
        cdef double count = self.members.starts[c + 1] - self.members.starts[c]
        cdef double stored, squares = (<Sums*>&self.all_sums[c, 0]).squares
        cdef double[SUMS] costs, scatters  # of neighbouring columns, so that the compiler can use vectors
        cdef const Column* column
        if count == 0:
            memcpy(mean, center, d * sizeof(double))
            return Totals(0, 0, 0)
        for j in range(SUMS):
            costs[j] = scatters[j] = 0
        while first < d:
            size = min(d - first, <Py_ssize_t>SUMS)
            for j in range(size):
                column = columns + first + j
                stored = column.weight
                stored = weight if column.count == count else stored  # whatever the order of the sums
                mean[first + j] = anchored_mean(column.anchor, column.offsets, stored, weight)
                costs[j] += cost_about(column, stored, center[first + j], weight)
                scatters[j] += cost_about(column, stored, mean[first + j], weight)
            first += size
        cdef Totals totals = Totals(squares, squares + weight * self.centers.sizes[c, 0], squares)
        for j in range(min(d, <Py_ssize_t>SUMS)):
            totals.cost += costs[j]
            totals.scatter += scatters[j]
        return totals

    cdef double cost_by_rows(self, Py_ssize_t c, double* scratch) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t place, i
        cdef double cost = 0
        for place in range(self.members.starts[c], self.members.starts[c + 1]):
            i = self.members.order[place]
            cost += weight_of(self.members, i) * rdist(self.centers, c, table, i, read_row(table, i, scratch))
        return cost
