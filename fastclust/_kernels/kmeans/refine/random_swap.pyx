"""For tiny data, random swaps of centres (Fränti and Kivijärvi), each followed by single-row moves."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ...core.simd cimport LANES64, count_bits, f64v, load64, not_above64, splat64, store64
from ...core.tile cimport SQUARES, lane_gaps, lane_of
from .hartigan cimport Hartigan, gap_to, transfer, values_at, weight_at

import numpy as np

# A descent is given up when this many more sweeps, each as good as the last, would not beat the record.
cdef double HOPEFUL_SWEEPS = 6


@cython.final
cdef class RandomSwaps:
    """Changes the clusters of `mover`, to which all clusters must be neighbours."""

    cdef Hartigan mover
    cdef Py_ssize_t n, k, d, vectors
    cdef double[::1] panels, cluster_weights, gaps  # the means and their cluster_weights in lanes, and one row's gaps from them

    def __init__(self, Hartigan mover):
        self.mover, self.n, self.k, self.d = mover, mover.labels.shape[0], mover.means.shape[0], mover.d
        self.vectors = (self.k + LANES64 - 1) // LANES64
        self.panels = np.full(self.vectors * LANES64 * self.d, INFINITY)
        self.cluster_weights, self.gaps = np.ones((2, self.vectors * LANES64))

    def run(self, const double[:, ::1] uniforms, Py_ssize_t sweeps):
        """Keep the best of as many swaps as fit in `sweeps` passes. Each takes two uniform numbers."""
        cdef int32_t[::1] labels = np.array(self.mover.labels)
        cdef double[:, ::1] means = np.array(self.mover.means)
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
                    memcpy(&labels[0], &self.mover.labels[0], n * sizeof(int32_t))
                    memcpy(&means[0, 0], &self.mover.means[0, 0], k * self.d * sizeof(double))
                else:  # the next swap counts the cluster_weights again
                    memcpy(&self.mover.labels[0], &labels[0], n * sizeof(int32_t))
                    memcpy(&self.mover.means[0, 0], &means[0, 0], k * self.d * sizeof(double))

    cdef void relocate(self, Py_ssize_t moved, Py_ssize_t row) noexcept nogil:
        # Puts a centre on a row. Its old rows go to their nearest centre, and others come if it is nearer.
        cdef int32_t* labels = &self.mover.labels[0]
        cdef const double* values
        cdef Py_ssize_t i, c
        memcpy(&self.mover.means[moved, 0], values_at(self.mover, row), self.d * sizeof(double))
        for c in range(self.k):
            self.pack(c)
        memset(&self.mover.cluster_weights[0], 0, self.k * sizeof(double))
        for i in range(self.n):
            values = values_at(self.mover, i)
            self.measure(values)
            for c in range(self.k if labels[i] == moved else 0):
                labels[i] = c if self.gaps[c] < self.gaps[labels[i]] else labels[i]
            labels[i] = moved if self.gaps[moved] < self.gaps[labels[i]] else labels[i]
            if weight_at(self.mover, i) > 0:
                transfer(self.mover, values, weight_at(self.mover, i), labels[i])

    cdef double descend(self, double record, Py_ssize_t* sweeps) noexcept nogil:
        cdef const int32_t* labels = &self.mover.labels[0]
        cdef double cost = 0, saved = INFINITY
        cdef Py_ssize_t i, c
        for c in range(self.k):
            self.pack(c)
        for i in range(self.n):
            cost += weight_at(self.mover, i) * gap_to(self.mover, values_at(self.mover, i), labels[i])
        sweeps[0] -= 1
        while saved > 1e-12 * cost and cost - HOPEFUL_SWEEPS * saved < record and sweeps[0] > 0:
            saved = 0
            for i in range(self.n):
                if self.may_move(i):
                    c = labels[i]
                    saved += self.mover.move(i)
                    self.pack(c)
                    self.pack(labels[i])
            cost -= saved
            sweeps[0] -= 1
        return cost

    cdef inline bint may_move(self, Py_ssize_t i) noexcept nogil:
        # Few rows move, and this tells which for a vector of clusters at once. A row's own always passes.
        cdef Py_ssize_t v, takers = 0, own = self.mover.labels[i]
        cdef double weight = weight_at(self.mover, i)
        self.measure(values_at(self.mover, i))
        cdef f64v cluster_weights, release = splat64(self.gaps[own] * self.cluster_weights[own] / (self.cluster_weights[own] - weight))
        for v in range(self.vectors):
            cluster_weights = load64(&self.cluster_weights[v * LANES64])
            takers += count_bits(
                not_above64(load64(&self.gaps[v * LANES64]) * cluster_weights, release * (cluster_weights + splat64(weight)))
            )
        return takers > 1

    cdef inline void measure(self, const double* values) noexcept nogil:
        cdef Py_ssize_t v, d = self.d
        for v in range(self.vectors):
            store64(&self.gaps[v * LANES64], lane_gaps(SQUARES, values, &self.panels[v * LANES64 * d], d))

    cdef inline void pack(self, Py_ssize_t c) noexcept nogil:
        cdef Py_ssize_t j, first = lane_of(c, LANES64, self.d)
        self.cluster_weights[c] = self.mover.cluster_weights[c]
        for j in range(self.d):
            self.panels[first + j * LANES64] = self.mover.means[c, j]
