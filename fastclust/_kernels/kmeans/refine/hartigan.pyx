"""Single-row moves (Hartigan), with annealing, and random swaps of centres (Fränti and Kivijärvi).

A row moves when that lowers the cost once both means have followed it, which Lloyd's loop cannot foresee. The
means drift as they are updated, so this only proposes centres: the caller measures them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ...core.simd cimport LANES64, count_bits, f64v, load64, not_above64, splat64, store64
from ...core.tile cimport SQUARES, direct, lane_gaps, lane_of
from ...rows.row_reader cimport RowReader, read_row

import numpy as np

# A descent is given up when this many more sweeps, each as good as the last, would not beat the record.
cdef double HOPEFUL_SWEEPS = 6


@cython.final
cdef class Hartigan:
    """Changes `labels`, `means` and the clusters' `totals` of weight."""

    cdef RowReader reader
    cdef const double[::1] weights
    cdef int32_t[::1] labels
    cdef double[:, ::1] means
    cdef double[::1] totals, scratch
    cdef Py_ssize_t n, k, d, vectors
    cdef double[::1] panels, lane_totals, rdists  # the means and totals in lanes, and one row's distances

    def __init__(self, RowReader reader, weights, labels, means, totals):
        self.reader, self.weights, self.labels = reader, weights, labels
        self.means, self.totals, self.n, (self.k, self.d) = means, totals, len(labels), means.shape
        self.vectors, self.scratch = (self.k + LANES64 - 1) // LANES64, np.empty(self.d)
        self.panels = np.full(self.vectors * LANES64 * self.d, INFINITY)
        self.lane_totals, self.rdists = np.ones((2, self.vectors * LANES64))

    def anneal(self, const double[::1] heats, const double[::1] noise):
        """A sweep for each heat, in which a move may raise a row's cost by that times the next `noise`."""
        cdef Py_ssize_t sweep, i, c, drawn = 0
        with nogil:
            for c in range(self.k):
                self.pack(c)
            for sweep in range(heats.shape[0]):
                for i in range(self.n):
                    drawn = drawn + 1 if drawn + 1 < noise.shape[0] else 0
                    self.move(i, heats[sweep] * noise[drawn])

    def swap(self, const double[:, ::1] uniforms, Py_ssize_t sweeps):
        """Keep the best of as many swaps as fit in `sweeps` passes. Each takes two uniform numbers."""
        cdef int32_t[::1] labels = np.array(self.labels)
        cdef double[:, ::1] means = np.array(self.means)
        cdef Py_ssize_t trial, n = self.n, k = self.k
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
                    memcpy(&labels[0], &self.labels[0], n * sizeof(int32_t))
                    memcpy(&means[0, 0], &self.means[0, 0], k * self.d * sizeof(double))
                else:  # the next swap counts the totals again
                    memcpy(&self.labels[0], &labels[0], n * sizeof(int32_t))
                    memcpy(&self.means[0, 0], &means[0, 0], k * self.d * sizeof(double))

    cdef inline double move(self, Py_ssize_t i, double slack) noexcept nogil:
        # Moves row i to the cheapest other cluster if that loses under `slack`, and returns what it saved.
        cdef Py_ssize_t c, own = self.labels[i], target = own
        cdef double weight = self.weight(i), rest = self.totals[own] - weight
        if weight == 0 or rest <= 1e-9 * weight:
            return 0
        cdef const double* values = self.row(i)
        self.measure(values)
        cdef double saving = self.rdists[own] * self.totals[own] / rest, price = saving + slack
        if not self.has_taker(weight, price):
            return 0
        for c in range(self.k):
            if c != own and self.rdists[c] * self.totals[c] < price * (self.totals[c] + weight):
                target, price = c, self.rdists[c] * self.totals[c] / (self.totals[c] + weight)
        if target == own:
            return 0
        self.transfer(values, -weight, own)
        self.transfer(values, weight, target)
        self.labels[i] = target
        self.pack(own)
        self.pack(target)
        return weight * (saving - price)

    cdef void relocate(self, Py_ssize_t moved, Py_ssize_t row) noexcept nogil:
        # Puts a centre on a row. Its old rows go to their nearest centre, and others come if it is nearer.
        cdef int32_t* labels = &self.labels[0]
        cdef Py_ssize_t i, c
        memcpy(&self.means[moved, 0], self.row(row), self.d * sizeof(double))
        for c in range(self.k):
            self.pack(c)
        memset(&self.totals[0], 0, self.k * sizeof(double))
        for i in range(self.n):
            self.measure(self.row(i))
            if labels[i] == moved:
                for c in range(self.k):
                    labels[i] = c if self.rdists[c] < self.rdists[labels[i]] else labels[i]
            labels[i] = moved if self.rdists[moved] < self.rdists[labels[i]] else labels[i]
            if self.weight(i) > 0:
                self.transfer(self.row(i), self.weight(i), labels[i])

    cdef double descend(self, double record, Py_ssize_t* sweeps) noexcept nogil:
        cdef double cost = 0, saved = INFINITY
        cdef Py_ssize_t i, c
        for c in range(self.k):
            self.pack(c)
        for i in range(self.n):
            cost += self.weight(i) * self.rdist(self.row(i), self.labels[i])
        sweeps[0] -= 1
        while saved > 1e-12 * cost and cost - HOPEFUL_SWEEPS * saved < record and sweeps[0] > 0:
            saved = 0
            for i in range(self.n):
                saved += self.move(i, 0)
            cost -= saved
            sweeps[0] -= 1
        return cost

    cdef inline bint has_taker(self, double weight, double price) noexcept nogil:
        # Few rows move, and this tells which for a vector of clusters at once. A row's own always passes.
        cdef Py_ssize_t v, takers = 0
        cdef f64v totals, rdists
        for v in range(self.vectors):
            totals, rdists = load64(&self.lane_totals[v * LANES64]), load64(&self.rdists[v * LANES64])
            takers += count_bits(not_above64(rdists * totals, splat64(price) * (totals + splat64(weight))))
        return takers > 1

    cdef inline void measure(self, const double* values) noexcept nogil:
        cdef Py_ssize_t v, d = self.d
        for v in range(self.vectors):
            store64(&self.rdists[v * LANES64], lane_gaps(SQUARES, values, &self.panels[v * LANES64 * d], d))

    cdef inline void pack(self, Py_ssize_t c) noexcept nogil:
        cdef Py_ssize_t j, first = lane_of(c, LANES64, self.d)
        self.lane_totals[c] = self.totals[c]
        for j in range(self.d):
            self.panels[first + j * LANES64] = self.means[c, j]

    cdef inline void transfer(self, const double* values, double weight, Py_ssize_t c) noexcept nogil:
        self.totals[c] += weight
        cdef double* mean = &self.means[c, 0]
        cdef double share = weight / self.totals[c]
        cdef Py_ssize_t j
        for j in range(self.d):
            mean[j] += share * (values[j] - mean[j])

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef inline const double* row(self, Py_ssize_t i) noexcept nogil:
        return read_row(&self.reader.table, i, &self.scratch[0])

    cdef inline double rdist(self, const double* values, Py_ssize_t c) noexcept nogil:
        return direct(SQUARES, values, &self.means[c, 0], self.d)
