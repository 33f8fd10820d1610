"""Passes over the rows that measure each cluster about a given point. Their results add up across blocks."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t

from ...core.simd cimport LANES64, load64, multiply_add, splat64, store64
from ...core.tile cimport Real, load_wide
from ...distances.centers cimport Centers, open_row, rdist
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address, row_size
from .shard cimport SWEEP, Share, book_of, count_books, sift

import numpy as np


cdef enum:
    BATCH = 16  # rows that go through each stage together, so that no root or quotient is waited for


# A row of positive weight.
cdef struct Entry:
    Py_ssize_t row, label
    double weight
    double* record
    double* scratch


cdef class Survey:
    """Subclasses fill `findings`, which has a row for each book and cluster."""

    cdef RowReader reader
    cdef const Table* table
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef Centers centers
    cdef double[:, :, ::1] records
    cdef readonly Py_ssize_t books
    cdef readonly object findings

    def __init__(
        self, RowReader reader, const double[::1] weights, const int32_t[::1] labels, Centers centers,
        Py_ssize_t size,
    ):
        self.reader, self.table, self.weights, self.labels = reader, &reader.table, weights, labels
        self.centers = centers
        self.books = count_books(labels.shape[0], centers.k) if self.table.starts == NULL else 1
        # A spare cache line parts the threads. Zeros are written here, since a page that threads
        # first read and then write is faulted twice, and stops every core.
        self.records = records = np.full((self.books, centers.k, size + 8), 0.0)
        self.findings = records[:, :, :size]

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        """Count these rows, in order, in the records of their clusters."""

    def absorb(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t book, Py_ssize_t first, Py_ssize_t last):
        """Count those of the book's rows in this range that belong to these clusters."""
        cdef double[:, ::1] scratch = np.empty((BATCH, self.table.d))
        cdef double[:, ::1] records = self.records[book]
        cdef const int32_t* labels = &self.labels[0]
        cdef Table table = self.table[0]
        cdef int32_t[SWEEP] found
        cdef Entry[BATCH] entries
        cdef Py_ssize_t place, count, end, i, held = 0
        cdef double weight
        with nogil:
            while start < stop:
                end, count = min((start // SWEEP + 1) * SWEEP, stop), 0
                if book_of(start, self.books) == book:
                    count = sift(Share(first, last), labels, start, end, found)
                for place in range(count):
                    prefetch_row(&table, found[min(place + 2 * BATCH, count - 1)])
                    i = found[place]
                    weight = 1 if self.weights is None else self.weights[i]
                    entries[held] = Entry(i, labels[i], weight, &records[labels[i], 0], &scratch[held, 0])
                    held += weight > 0
                    if held == BATCH:
                        self.add(entries, BATCH)
                        held = 0
                start = end
            self.add(entries, held)


cdef inline void find_gaps(
    Survey survey, const Entry* entries, Py_ssize_t count, const double** values, double* gaps
) noexcept nogil:
    cdef Table table = survey.table[0]
    cdef Py_ssize_t r
    for r in range(count):
        values[r] = open_row(&table, entries[r].row, entries[r].scratch)
        gaps[r] = rdist(survey.centers, entries[r].label, &table, entries[r].row, values[r])


cdef class Gaps(Survey):
    """Finds each cluster's mass, and the weighted sum of its gaps."""

    def __init__(self, reader, weights, labels, centers):
        super().__init__(reader, weights, labels, centers, 2)

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef const double* values[BATCH]
        cdef double[BATCH] gaps
        cdef Py_ssize_t r
        find_gaps(self, entries, count, values, gaps)
        for r in range(count):
            entries[r].record[0] += entries[r].weight
            entries[r].record[1] += entries[r].weight * gaps[r]


# Followed in memory by the d values of the pull.
cdef struct Balance:
    double mass, cost
    double stiffness            # the sum of weight / distance, over the rows that pull
    double pinned               # the weight of the rows equal to the pivot, which do not pull
    double nearest, nearest_row


cdef inline void add_pull(
    double* pull, const Real* values, const double* center, double strength, Py_ssize_t d
) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j + LANES64 <= d:
        store64(pull + j, load64(pull + j) + splat64(strength) * (load_wide(values + j) - load64(center + j)))
        j += LANES64
    while j < d:
        pull[j] = multiply_add(strength, values[j] - center[j], pull[j])
        j += 1


@cython.final
cdef class Pulls(Survey):
    """Finds a `Balance` for each cluster, and the weighted sum of the unit vectors toward its rows.

    For sparse rows the pull covers only stored values, and d more values give their share of the stiffness.
    """

    cdef Centers pivots

    def __init__(self, RowReader reader, weights, labels, Centers centers, Centers pivots):
        size = sizeof(Balance) // 8 + centers.d * (1 if reader.table.starts == NULL else 2)
        super().__init__(reader, weights, labels, centers, size)
        self.pivots = pivots
        self.findings[:, :, 4] = INFINITY

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef const double* values[BATCH]
        cdef double[BATCH] distances, strengths
        cdef Py_ssize_t r
        find_gaps(self, entries, count, values, distances)
        for r in range(count):
            distances[r] = sqrt(distances[r])
            strengths[r] = entries[r].weight / distances[r]  # infinite on the centre
        for r in range(count):
            self.add_row(entries + r, values[r], distances[r], strengths[r])

    cdef inline void add_row(
        self, const Entry* entry, const double* values, double distance, double strength
    ) noexcept nogil:
        cdef Py_ssize_t j, column, i = entry.row, c = entry.label, d = self.centers.d
        cdef Balance* balance = <Balance*>entry.record
        cdef double* pull = <double*>(balance + 1)
        cdef const double* center = self.centers.values + c * d
        balance.mass += entry.weight
        balance.cost += entry.weight * distance
        if distance < balance.nearest:
            balance.nearest, balance.nearest_row = distance, i
        # The pivots' last shift was from the centres, so it tells which rows might equal them.
        if abs(distance - self.pivots.shifts[c]) <= 1e-9 * distance + 1e-150:
            if rdist(self.pivots, c, self.table, i, values) == 0:
                balance.pinned += entry.weight
                return
        balance.stiffness += strength
        if distance == 0:
            return
        if values == NULL:
            add_pull(pull, <const float*>row_address(self.table, i), center, strength, d)
        elif self.table.starts == NULL:
            add_pull(pull, values, center, strength, d)
        else:
            for j in range(row_size(self.table, i)):
                column = self.table.columns[self.table.starts[i] + j]
                pull[column] += strength * (values[j] - center[column])
                pull[d + column] += strength


cdef class Ranks(Survey):
    """Finds, for each column, the weight of the values up to the centre's, the last of them, and the next."""

    def __init__(self, reader, weights, labels, Centers centers):
        super().__init__(reader, weights, labels, centers, 3 * centers.d)
        self.findings[:, :, centers.d:] = np.repeat([-INFINITY, INFINITY], centers.d)

    cdef void add(self, const Entry* entries, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t r, j, d = self.centers.d
        cdef const double* center
        cdef const double* values
        cdef double* record
        cdef double weight
        for r in range(count):
            record, weight = entries[r].record, entries[r].weight
            center = self.centers.values + entries[r].label * d
            values = read_row(self.table, entries[r].row, entries[0].scratch)
            for j in range(d):
                record[j] += weight if values[j] <= center[j] else 0
                record[d + j] = max(record[d + j], values[j] if values[j] <= center[j] else -INFINITY)
                record[2 * d + j] = min(record[2 * d + j], INFINITY if values[j] <= center[j] else values[j])
