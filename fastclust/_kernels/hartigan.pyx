"""Single-row moves (Hartigan) and random swaps of centres (Fränti), for data so small that Python would be the cost.

A row moves when that lowers the cost once both means have followed it, which Lloyd's loop cannot foresee.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .screen cimport round_up
from .simd cimport LANES64, f64v, load64, splat64, store64

import numpy as np


@cython.final
cdef class Hartigan:
    """Dense `rows` near the origin, with positive `weights`. Its arithmetic only proposes; it proves nothing."""

    cdef const double[:, ::1] rows
    cdef const double[::1] weights
    cdef int32_t[::1] labels, best_labels, counts
    cdef double[:, ::1] means  # a column for each cluster
    cdef double[::1] masses, gaps
    cdef Py_ssize_t k, sweeps_left

    def __init__(self, const double[:, ::1] rows, const double[::1] weights, labels, Py_ssize_t k):
        self.rows, self.weights, self.k = rows, weights, k
        self.labels, self.best_labels, self.counts = labels.copy(), labels.copy(), np.empty(k, np.int32)
        self.means = np.empty((rows.shape[1], round_up(k, LANES64)))
        self.masses, self.gaps = np.empty((2, self.means.shape[1]))

    def improve(self, const double[:, ::1] uniforms, Py_ssize_t sweeps):
        """The best labels found within `sweeps` passes over the rows. Each swap takes two uniform numbers."""
        cdef Py_ssize_t swap
        cdef double cost, least
        self.sweeps_left = sweeps
        with nogil:
            least = self.descend(INFINITY)
            self.best_labels[:] = self.labels
            for swap in range(uniforms.shape[0]):
                if self.sweeps_left <= 0:
                    break
                self.swap(<Py_ssize_t>(uniforms[swap, 0] * self.k), <Py_ssize_t>(uniforms[swap, 1] * self.rows.shape[0]))
                cost = self.descend(least)
                if cost < least:
                    least = cost
                    self.best_labels[:] = self.labels
                else:
                    self.labels[:] = self.best_labels
        return np.asarray(self.best_labels)

    cdef void swap(self, Py_ssize_t c, Py_ssize_t row) noexcept nogil:
        # Puts a centre on a row, and gives each row to its nearest.
        cdef Py_ssize_t i, j
        self.recount()
        for j in range(self.rows.shape[1]):
            self.means[j, c] = self.rows[row, j]
        for i in range(self.rows.shape[0]):
            self.measure(i)
            for c in range(self.k):
                self.labels[i] = c if self.gaps[c] < self.gaps[self.labels[i]] else self.labels[i]
        self.sweeps_left -= 2

    cdef void recount(self) noexcept nogil:
        cdef Py_ssize_t i
        self.means[:, :] = 0
        self.masses[:] = 0
        self.counts[:] = 0
        for i in range(self.rows.shape[0]):
            self.transfer(i, self.labels[i], 1)

    cdef inline void transfer(self, Py_ssize_t i, Py_ssize_t c, int sign) noexcept nogil:
        self.counts[c] += sign
        self.masses[c] += sign * self.weights[i]
        cdef double share = sign * self.weights[i] / self.masses[c]
        cdef Py_ssize_t j
        for j in range(self.rows.shape[1]):
            self.means[j, c] += share * (self.rows[i, j] - self.means[j, c])

    cdef inline void measure(self, Py_ssize_t i) noexcept nogil:
        cdef const double* row = &self.rows[i, 0]
        cdef const double* means = &self.means[0, 0]
        cdef Py_ssize_t j, c = 0, d = self.rows.shape[1], width = self.means.shape[1]
        cdef f64v offset, squares
        while c < width:
            squares = splat64(0)
            for j in range(d):
                offset = splat64(row[j]) - load64(means + j * width + c)
                squares += offset * offset
            store64(&self.gaps[c], squares)
            c += LANES64

    cdef double descend(self, double record) noexcept nogil:
        # Moves rows until none gains, or until the pace cannot beat the record. Returns the cost.
        cdef Py_ssize_t i, c, own, target
        cdef double weight, price, release, cost = 0, gain = INFINITY
        self.recount()
        for i in range(self.rows.shape[0]):
            for c in range(self.rows.shape[1]):
                price = self.rows[i, c] - self.means[c, self.labels[i]]
                cost += self.weights[i] * price * price
        while gain > 1e-12 * cost and cost - 6 * gain < record and self.sweeps_left > 0:
            gain = 0
            for i in range(self.rows.shape[0]):
                own, weight = self.labels[i], self.weights[i]
                if self.counts[own] == 1 or self.masses[own] - weight <= 1e-9 * weight:
                    continue
                self.measure(i)
                target = own
                price = release = self.gaps[own] * self.masses[own] / (self.masses[own] - weight)
                self.gaps[own] = INFINITY
                for c in range(self.k):
                    if self.gaps[c] * self.masses[c] < price * (self.masses[c] + weight):
                        target, price = c, self.gaps[c] * self.masses[c] / (self.masses[c] + weight)
                if target != own:
                    self.transfer(i, own, -1)
                    self.transfer(i, target, 1)
                    self.labels[i] = target
                    gain += weight * (release - price)
            cost -= gain
            self.sweeps_left -= 1
        return cost
