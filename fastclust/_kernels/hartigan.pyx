"""Single-row moves (Hartigan), and for tiny data random swaps of centres (Fränti and Kivijärvi).

A row moves when that lowers the cost once both means have followed it, which Lloyd's loop cannot foresee. The
means drift as they are updated, so this only proposes centres: the caller measures them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from .reader cimport Reader, prefetch_row, read_row
from .tile cimport SQUARES, direct

import numpy as np

# A descent is given up when this many more sweeps, each as good as the last, would not beat the record.
cdef double HOPEFUL_SWEEPS = 6


@cython.final
cdef class Hartigan:
    """Changes `labels`, `means` and `masses`. A row tries only the `neighbors` of its cluster."""

    cdef Reader reader
    cdef const double[::1] weights
    cdef int32_t[::1] labels
    cdef const int32_t[:, ::1] neighbors
    cdef double[:, ::1] means
    cdef double[::1] masses, scratch
    cdef Py_ssize_t d

    def __init__(self, Reader reader, const double[::1] weights, labels, means, masses, neighbors):
        self.reader, self.weights, self.labels, self.d = reader, weights, labels, reader.table.d
        self.means, self.masses, self.neighbors, self.scratch = means, masses, neighbors, np.empty(self.d)

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef inline const double* row(self, Py_ssize_t i) noexcept nogil:
        return read_row(&self.reader.table, i, &self.scratch[0])

    cdef inline double gap(self, const double* values, Py_ssize_t c) noexcept nogil:
        return direct(SQUARES, values, &self.means[c, 0], self.d)

    cdef inline void transfer(self, const double* values, double weight, Py_ssize_t c) noexcept nogil:
        self.masses[c] += weight
        cdef double* mean = &self.means[c, 0]
        cdef double share = weight / self.masses[c]
        cdef Py_ssize_t j
        for j in range(self.d):
            mean[j] += share * (values[j] - mean[j])

    def sweep(self, const int64_t[::1] rows):
        """Move each of these rows where it costs least, and return what that saved."""
        cdef double saved = 0
        cdef Py_ssize_t place
        with nogil:
            for place in range(rows.shape[0]):
                prefetch_row(&self.reader.table, rows[min(place + 2, rows.shape[0] - 1)])
                saved += self.move(rows[place])
        return saved

    cdef inline double move(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place, c, own = self.labels[i], target = own
        cdef double weight = self.weight(i), rest = self.masses[own] - weight, pull
        if weight == 0 or rest <= 1e-9 * weight:
            return 0
        cdef const double* values = self.row(i)
        cdef double release = self.gap(values, own) * self.masses[own] / rest, price = release
        for place in range(self.neighbors.shape[1]):
            c = self.neighbors[own, place]
            pull = self.gap(values, c) * self.masses[c]
            if pull < price * (self.masses[c] + weight):
                target, price = c, pull / (self.masses[c] + weight)
        if target != own:
            self.transfer(values, -weight, own)
            self.transfer(values, weight, target)
            self.labels[i] = target
        return weight * (release - price)

    def swap(self, const double[:, ::1] uniforms, Py_ssize_t sweeps):
        """Keep the best of as many random swaps as fit in `sweeps` passes. Each takes two uniform numbers."""
        cdef int32_t[::1] best = np.array(self.labels)
        cdef Py_ssize_t trial, n = best.shape[0], k = self.means.shape[0]
        cdef double cost, record = INFINITY
        with nogil:
            for trial in range(uniforms.shape[0]):
                if sweeps <= 0:
                    break
                if trial:
                    self.relocate(<Py_ssize_t>(uniforms[trial, 0] * k), <Py_ssize_t>(uniforms[trial, 1] * n))
                cost = self.descend(record, &sweeps)
                if cost < record:
                    record = cost
                    memcpy(&best[0], &self.labels[0], n * sizeof(int32_t))
                else:
                    memcpy(&self.labels[0], &best[0], n * sizeof(int32_t))
                    self.recount()

    cdef void relocate(self, Py_ssize_t moved, Py_ssize_t row) noexcept nogil:
        # Puts a centre on a row. Its old rows go to their nearest centre, and others come if it is nearer.
        cdef const double* values
        cdef Py_ssize_t i, c
        cdef double gap, least
        cdef bint orphan
        memcpy(&self.means[moved, 0], self.row(row), self.d * sizeof(double))
        for i in range(self.labels.shape[0]):
            values, orphan = self.row(i), self.labels[i] == moved
            least = self.gap(values, self.labels[i])
            for c in range(0 if orphan else moved, self.means.shape[0] if orphan else moved + 1):
                gap = self.gap(values, c)
                if gap < least:
                    least, self.labels[i] = gap, c
        self.recount()

    cdef void recount(self) noexcept nogil:
        cdef Py_ssize_t i
        memset(&self.masses[0], 0, self.masses.shape[0] * sizeof(double))
        for i in range(self.labels.shape[0]):
            if self.weight(i) > 0:
                self.transfer(self.row(i), self.weight(i), self.labels[i])

    cdef double descend(self, double record, Py_ssize_t* sweeps) noexcept nogil:
        cdef double cost = 0, saved = INFINITY
        cdef Py_ssize_t i
        for i in range(self.labels.shape[0]):
            cost += self.weight(i) * self.gap(self.row(i), self.labels[i])
        sweeps[0] -= 1
        while saved > 1e-12 * cost and cost - HOPEFUL_SWEEPS * saved < record and sweeps[0] > 0:
            saved = 0
            for i in range(self.labels.shape[0]):
                saved += self.move(i)
            cost -= saved
            sweeps[0] -= 1
        return cost
