"""Passes over the rows that measure each cluster about a given point. Their results add up across blocks."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from .centers cimport Centers, gap
from .reader cimport Reader, Table, prefetch_row, read_row, row_size
from .share cimport SWEEP, Share, book_of, count_books, sift

import numpy as np


cdef class Survey:
    """Subclasses fill `findings`, which has a row for each book and cluster."""

    cdef Reader reader
    cdef const Table* table
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef Centers centers
    cdef double[:, :, ::1] records
    cdef readonly Py_ssize_t books
    cdef readonly object findings

    def __init__(
        self, Reader reader, const double[::1] weights, const int32_t[::1] labels, Centers centers,
        Py_ssize_t size,
    ):
        self.reader, self.table, self.weights, self.labels = reader, &reader.table, weights, labels
        self.centers = centers
        self.books = count_books(labels.shape[0], centers.k) if self.table.starts == NULL else 1
        # A spare cache line parts the threads.
        self.records = records = np.zeros((self.books, centers.k, size + 8))
        self.findings = records[:, :, :size]

    cdef void add(self, double* record, Py_ssize_t i, const double* values, double weight) noexcept nogil:
        """Count row i in the record of its cluster."""

    def absorb(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t book, Py_ssize_t first, Py_ssize_t last):
        """Count those of the book's rows in this range that belong to these clusters."""
        cdef double[::1] scratch = np.empty(self.table.d)
        cdef int32_t[SWEEP] found
        cdef Py_ssize_t place, count, end, i
        cdef const double* values
        cdef double weight
        with nogil:
            while start < stop:
                end, count = min((start // SWEEP + 1) * SWEEP, stop), 0
                if book_of(start, self.books) == book:
                    count = sift(Share(first, last), &self.labels[0], start, end, found)
                for place in range(count):
                    prefetch_row(self.table, found[min(place + 8, count - 1)])
                    i = found[place]
                    weight = 1 if self.weights is None else self.weights[i]
                    if weight > 0:
                        values = read_row(self.table, i, &scratch[0])
                        self.add(&self.records[book, self.labels[i], 0], i, values, weight)
                start = end


cdef class Gaps(Survey):
    """Finds each cluster's mass, and the weighted sum of its gaps."""

    def __init__(self, reader, weights, labels, centers):
        super().__init__(reader, weights, labels, centers, 2)

    cdef void add(self, double* record, Py_ssize_t i, const double* values, double weight) noexcept nogil:
        record[0] += weight
        record[1] += weight * gap(self.centers, self.labels[i], self.table, i, values)


# Followed in memory by the d values of the pull.
cdef struct Balance:
    double mass, cost
    double stiffness            # the sum of weight / distance, over the rows that pull
    double pinned               # the weight of the rows equal to the pivot, which do not pull
    double nearest, nearest_row


cdef class Pulls(Survey):
    """Finds a `Balance` for each cluster, and the weighted sum of the unit vectors toward its rows.

    For sparse rows the pull lacks the term `-stiffness * centre`.
    """

    cdef Centers pivots

    def __init__(self, reader, weights, labels, Centers centers, Centers pivots):
        super().__init__(reader, weights, labels, centers, sizeof(Balance) // 8 + centers.d)
        self.pivots = pivots
        self.findings[:, :, 4] = INFINITY

    cdef void add(self, double* record, Py_ssize_t i, const double* values, double weight) noexcept nogil:
        cdef Py_ssize_t j, c = self.labels[i]
        cdef Balance* balance = <Balance*>record
        cdef double* pull = <double*>(balance + 1)
        cdef const double* center = self.centers.values + c * self.centers.d
        cdef double distance = sqrt(gap(self.centers, c, self.table, i, values))
        balance.mass += weight
        balance.cost += weight * distance
        if distance < balance.nearest:
            balance.nearest, balance.nearest_row = distance, i
        # The pivots' last shift was from the centres, so it tells which rows might equal them.
        if abs(distance - self.pivots.shifts[c]) <= 1e-9 * distance + 1e-150:
            if gap(self.pivots, c, self.table, i, values) == 0:
                balance.pinned += weight
                return
        weight = weight / distance if distance > 0 else INFINITY
        balance.stiffness += weight
        if distance > 0 and self.table.starts == NULL:
            for j in range(self.centers.d):
                pull[j] += weight * (values[j] - center[j])
        elif distance > 0:
            for j in range(row_size(self.table, i)):
                pull[self.table.columns[self.table.starts[i] + j]] += weight * values[j]


cdef class Ranks(Survey):
    """Finds, for each column, the weight of the values up to the centre's, the last of them, and the next."""

    def __init__(self, reader, weights, labels, Centers centers):
        super().__init__(reader, weights, labels, centers, 3 * centers.d)
        self.findings[:, :, centers.d:] = np.repeat([-INFINITY, INFINITY], centers.d)

    cdef void add(self, double* record, Py_ssize_t i, const double* values, double weight) noexcept nogil:
        cdef Py_ssize_t j, d = self.centers.d
        cdef const double* center = self.centers.values + self.labels[i] * d
        for j in range(d):
            record[j] += weight if values[j] <= center[j] else 0
            record[d + j] = max(record[d + j], values[j] if values[j] <= center[j] else -INFINITY)
            record[2 * d + j] = min(record[2 * d + j], INFINITY if values[j] <= center[j] else values[j])
