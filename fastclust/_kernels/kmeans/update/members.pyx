"""The rows of each cluster as a list, and the medians that are found from it."""

from libc.stdint cimport int32_t, int64_t

from ...rows.row_reader cimport RowReader, Table, read_row, row_size
from .selection cimport Windows, select

import numpy as np

# Values of a cluster that are gathered at once, unless one column alone holds more.
cdef Py_ssize_t GATHERED = 2 ** 20


cdef class Members:
    """The rows of positive weight, cluster by cluster. The methods leave an empty cluster's `out` alone."""

    def __init__(self, RowReader reader, const double[::1] weights, const int32_t[::1] labels, Py_ssize_t k):
        cdef Py_ssize_t i, c
        self.reader, self.weights = reader, weights
        self.order, self.starts = np.empty(labels.shape[0], np.int32), np.zeros(k + 2, np.int64)
        cdef int64_t* starts = &self.starts[0]
        cdef int32_t* order = &self.order[0]
        cdef bint weighted = weights is not None
        with nogil:
            for i in range(labels.shape[0]):
                starts[labels[i] + 2] += not weighted or weights[i] > 0
            for c in range(k):
                starts[c + 2] += starts[c + 1]
            for i in range(labels.shape[0]):
                if not weighted or weights[i] > 0:
                    c = labels[i] + 1
                    order[starts[c]], starts[c] = i, starts[c] + 1

    cdef double mass(self, Py_ssize_t c) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t place
        if self.weights is None:
            return self.starts[c + 1] - self.starts[c]
        for place in range(self.starts[c], self.starts[c + 1]):
            total += weight_of(self, self.order[place])
        return total

    def largest(self):
        return np.diff(self.starts).max()

    def sparse_medians(self, double[:, ::1] out, first, last):
        for c in range(first, last):
            self.sparse_median(out, c)

    def dense_medians(
        self, double[:, ::1] medians, double[:, ::1] spacings, const int64_t[::1] turnover,
        Py_ssize_t first, Py_ssize_t last, Py_ssize_t left, Py_ssize_t right,
    ):
        """Update the medians of these clusters in the columns from `left` to `right`: see `Windows`."""
        cdef Py_ssize_t c, j, largest = 1
        for c in range(first, last):
            largest = max(largest, self.starts[c + 1] - self.starts[c])
        cdef Py_ssize_t width = min(max(GATHERED // largest, 1), right - left)
        cdef Windows windows = Windows(self.reader, self.weights, width, largest)
        with nogil:
            for c in range(first, last):
                j, windows.size, windows.turnover = left, self.starts[c + 1] - self.starts[c], turnover[c]
                while j < right and windows.size and turnover[c]:
                    windows.rows = &self.order[self.starts[c]]
                    windows.find_medians(
                        j, min(width, right - j), self.mass(c), &medians[c, j], &spacings[c, j]
                    )
                    j += width

    cdef sparse_median(self, double[:, ::1] out, Py_ssize_t c):
        # A column's zeros count as one value with all their weight.
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t place, i, j, at, column
        cdef double mass = self.mass(c)
        if mass == 0:
            return
        cdef int64_t[::1] ends = np.zeros(table.d + 1, np.int64)
        cdef double[::1] scratch = np.empty(table.d)
        cdef double[::1] stored = np.zeros(table.d)
        with nogil:
            for place in range(self.starts[c], self.starts[c + 1]):
                i = self.order[place]
                for j in range(table.starts[i], table.starts[i + 1]):
                    ends[table.columns[j] + 1] += 1
                    stored[table.columns[j]] += weight_of(self, i)
            for j in range(table.d):
                ends[j + 1] += ends[j] + 1
        cdef double[::1] values = np.empty(ends[table.d]), weights = np.empty(ends[table.d])
        cdef const double* row
        with nogil:
            for place in range(self.starts[c], self.starts[c + 1]):
                i = self.order[place]
                row = read_row(table, i, &scratch[0])
                for j in range(row_size(table, i)):
                    column = table.columns[table.starts[i] + j]
                    values[ends[column]], weights[ends[column]] = row[j], weight_of(self, i)
                    ends[column] += 1
            at = 0
            for j in range(table.d):
                values[ends[j]], weights[ends[j]] = 0, mass - stored[j]
                if stored[j] < 0.49 * mass:
                    out[c, j] = 0
                else:
                    out[c, j] = select(&values[at], &weights[at], ends[j] - at + (stored[j] < mass), mass / 2)
                at = ends[j] + 1
