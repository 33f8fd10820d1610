"""The means and costs of clusters of sparse rows, from sums of their stored values, column by column.

If the sums are kept, only rows that change cluster are read again, until rounding may have spoilt them.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ...core.simd cimport prefetch
from ...distances.centers cimport Centers, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_size
from .members cimport Members, weight_of
from .shard cimport MOST_TURNOVER, anchored_mean

import numpy as np


cdef enum:
    MOST_CANCELLING = 256  # a cost so many times smaller than the terms of its formula is summed row by row
    LISTED = 256
    SUMS = 128


# A cluster's stored values in one column, as offsets from the first of them.
cdef struct Column:
    double anchor, count, weight, offsets


cdef struct Account:
    double squares                            # of the offsets in all columns
    double weight_turnover, squares_turnover  # counting rows that left as positive


cdef struct Totals:
    double cost, terms  # about the centre
    double scatter      # the cost about the mean

COLUMN_BYTES = sizeof(Column)


cdef inline void enter(
    Column* columns, Account* account, const Table* table, Py_ssize_t i, double weight, double* scratch
) noexcept nogil:
    # A negative weight takes the row out.
    cdef const int32_t* places = table.columns + table.starts[i]
    cdef const double* values = read_row(table, i, scratch)
    cdef Column* column
    cdef double empty, offset, squares = 0, step = 1 if weight > 0 else -1
    cdef Py_ssize_t j
    for j in range(row_size(table, i)):
        column = columns + places[j]
        empty = (fabs(1 - column.count) + (1 - column.count)) / 2  # as a branch it would be a coin toss
        column.anchor += values[j] * empty
        offset = values[j] - column.anchor
        column.count += step
        column.weight += weight
        column.offsets += weight * offset
        squares += offset * offset
        if weight < 0 and column.count == 0:
            memset(column, 0, sizeof(Column))
    account.squares += weight * squares
    account.weight_turnover += abs(weight)
    account.squares_turnover += abs(weight) * squares


cdef inline double cost_about(const Column* column, double weight, double center, double mass) noexcept nogil:
    # Less the squares of its offsets.
    cdef double offset = center - column.anchor
    return offset * (weight * offset - 2 * column.offsets) + (mass - weight) * center * center


@cython.final
cdef class SparseTally:
    """After `labels` change, call `note_labels`, and then `appraise` each cluster."""

    cdef RowReader reader
    cdef Centers centers
    cdef object weights, labels
    cdef Members members, former_members
    cdef const int32_t[::1] noted, formerly_noted  # copies of the labels, if the sums are kept
    cdef double[:, :, ::1] columns                 # of each cluster, or None
    cdef double[:, ::1] accounts, mean_view, totals
    cdef readonly bint kept
    cdef readonly object means, cluster_weights, costs      # an empty cluster's mean is its centre

    def __init__(self, RowReader reader, weights, labels, Centers centers, bint kept):
        self.reader, self.weights, self.labels, self.centers = reader, weights, labels, centers
        self.columns = np.empty((centers.k, centers.d, sizeof(Column) // 8)) if kept else None
        self.kept, self.accounts, self.noted = kept, np.empty((centers.k, 3)), None
        self.mean_view = self.means = np.empty((centers.k, centers.d))
        self.totals = self.cluster_weights, self.costs = np.empty((2, centers.k))

    def note_labels(self):
        if self.kept:
            self.former_members, self.formerly_noted = self.members, self.noted
            self.noted = self.labels.copy()
        self.members = Members(self.reader, self.weights, self.labels, self.centers.k)

    def appraise(self, Py_ssize_t first, Py_ssize_t last):
        """Write the mean, mass and cost of these clusters."""
        cdef Py_ssize_t c, d = self.centers.d
        cdef double[::1] room = np.empty(d * (1 + (0 if self.kept else sizeof(Column) // 8)))
        cdef Column* columns = <Column*>(&room[0] + d)
        with nogil:
            for c in range(first, last):
                if self.kept:
                    columns = <Column*>&self.columns[c, 0, 0]
                self.appraise_cluster(c, columns, &room[0])

    cdef void appraise_cluster(self, Py_ssize_t c, Column* columns, double* scratch) noexcept nogil:
        cdef Account* account = <Account*>&self.accounts[c, 0]
        cdef double mass = self.members.mass(c)
        cdef bint sound = self.former_members is not None
        cdef Totals totals
        if sound:
            self.enter_rows(self.former_members, c, &self.noted[0], -1, columns, scratch)
            self.enter_rows(self.members, c, &self.formerly_noted[0], 1, columns, scratch)
            totals = self.find_mean(c, columns, mass)
            sound = account.squares_turnover <= MOST_TURNOVER * totals.scatter
            sound &= account.weight_turnover <= MOST_TURNOVER * mass
        if not sound:
            memset(columns, 0, self.centers.d * sizeof(Column))
            account[0] = Account(0, 0, 0)
            self.enter_rows(self.members, c, NULL, 1, columns, scratch)
            totals = self.find_mean(c, columns, mass)
        self.totals[0, c], self.totals[1, c] = mass, totals.cost
        if totals.terms > MOST_CANCELLING * totals.cost:
            self.totals[1, c] = self.cost_by_rows(c, scratch)

    cdef void enter_rows(
        self, Members members, Py_ssize_t c, const int32_t* elsewhen, double sign, Column* columns,
        double* scratch,
    ) noexcept nogil:
        # The members of cluster c, less those that the labels `elsewhen` also put in it.
        cdef const Table* table = &self.reader.table
        cdef Account account = (<Account*>&self.accounts[c, 0])[0]
        cdef int32_t[LISTED] rows
        cdef Py_ssize_t r, count, place = members.starts[c], end = members.starts[c + 1]
        while place < end:
            count = 0
            while place < end and count < LISTED:
                rows[count] = members.order[place]
                count += elsewhen == NULL or elsewhen[rows[count]] != c
                place += 1
            for r in range(count):
                prefetch(table.starts + rows[min(r + 12, count - 1)])
                prefetch_row(table, rows[min(r + 4, count - 1)])
                enter(columns, &account, table, rows[r], sign * weight_of(members, rows[r]), scratch)
        (<Account*>&self.accounts[c, 0])[0] = account

    cdef Totals find_mean(self, Py_ssize_t c, const Column* columns, double mass) noexcept nogil:
        cdef Py_ssize_t j, size, first = 0, d = self.centers.d
        cdef const double* center = self.centers.values + c * d
        cdef double* mean = &self.mean_view[c, 0]
        cdef double count = self.members.starts[c + 1] - self.members.starts[c]
        cdef double weight, squares = self.accounts[c, 0]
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
                weight = column.weight
                weight = mass if column.count == count else weight  # whatever the order of the sums
                mean[first + j] = anchored_mean(column.anchor, column.offsets, weight, mass)
                costs[j] += cost_about(column, weight, center[first + j], mass)
                scatters[j] += cost_about(column, weight, mean[first + j], mass)
            first += size
        cdef Totals totals = Totals(squares, squares + mass * self.centers.sizes[c, 0], squares)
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
