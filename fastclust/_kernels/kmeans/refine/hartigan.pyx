"""Single-row moves (Hartigan).

A row moves when that lowers the cost once both means have followed it, which Lloyd's loop cannot foresee. The
means drift as they are updated, so this only proposes centres: the caller measures them.
"""

cimport cython
from libc.stdint cimport int64_t

from ...rows.row_reader cimport RowReader, prefetch_row

import numpy as np


@cython.final
cdef class Hartigan:
    """Changes `labels`, `means` and `cluster_weights`. A row tries only the `neighbors` of its cluster."""

    def __init__(self, RowReader reader, const double[::1] weights, labels, means, cluster_weights, neighbors):
        self.reader, self.weights, self.labels, self.d = reader, weights, labels, reader.table.d
        self.means, self.cluster_weights, self.neighbors, self.scratch = means, cluster_weights, neighbors, np.empty(self.d)

    def sweep(self, const int64_t[::1] rows):
        """Move each of these rows where it costs least, and return what that saved."""
        cdef double saved = 0
        cdef Py_ssize_t place
        with nogil:
            for place in range(rows.shape[0]):
                prefetch_row(&self.reader.table, rows[min(place + 2, rows.shape[0] - 1)])
                saved += self.move(rows[place])
        return saved

    cdef double move(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place, c, own = self.labels[i], target = own
        cdef double weight = weight_at(self, i), rest = self.cluster_weights[own] - weight, pull
        if weight == 0 or rest <= 1e-9 * weight:
            return 0
        cdef const double* values = values_at(self, i)
        cdef double release = gap_to(self, values, own) * self.cluster_weights[own] / rest, price = release
        for place in range(self.neighbors.shape[1]):
            c = self.neighbors[own, place]
            pull = gap_to(self, values, c) * self.cluster_weights[c]
            if pull < price * (self.cluster_weights[c] + weight):
                target, price = c, pull / (self.cluster_weights[c] + weight)
        if target != own:
            transfer(self, values, -weight, own)
            transfer(self, values, weight, target)
            self.labels[i] = target
        return weight * (release - price)
