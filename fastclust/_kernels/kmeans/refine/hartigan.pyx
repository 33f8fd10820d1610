"""Single-row moves (Hartigan), with annealing, and random swaps of centres (Fränti and Kivijärvi).

A row moves when that lowers the cost once both means have followed it, which Lloyd's loop cannot foresee. The
means drift as they are updated, so this only proposes centres: the caller measures them.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...core.simd cimport LANES64, count_bits, f64v, load64, not_above64, splat64, store64
from ...core.tile cimport SQUARES, lane_rdists, lane_of
from ...rows.row_reader cimport RowReader, read_row

import numpy as np

# A swap is given up when this many more sweeps, each as good as the last, would not make up its loss.
cdef double HOPEFUL_SWEEPS = 6
# The rows of so many clusters around its new place are asked to join one that is swapped.
cdef Py_ssize_t NEAR_CLUSTERS = 3
# Passing over so many rows takes as long as a visit to one.
cdef Py_ssize_t SKIPS_A_VISIT = 20


@cython.final
cdef class Hartigan:
    """Starts from these `labels`, `means` and the clusters' `totals` of weight, and changes none of them."""

    cdef RowReader reader
    cdef const double[::1] weights
    cdef Py_ssize_t n, k, d, vectors
    cdef double least_saving
    cdef Py_ssize_t visits  # to rows, that may still be made
    cdef int32_t[::1] labels, best_labels
    cdef double[::1] panels, best_panels  # the means in lanes, with the totals as a last column
    cdef double[::1] rdists, scratch      # of the row in hand
    cdef char[::1] touched                # for each cluster, whether a sweep visits its rows

    def __init__(self, RowReader reader, weights, labels, means, totals, least_saving):
        self.reader, self.weights, self.n, (self.k, self.d) = reader, weights, len(labels), means.shape
        self.vectors, self.touched = (self.k + LANES64 - 1) // LANES64, np.zeros(self.k, np.int8)
        padded = np.full((self.vectors * LANES64, self.d + 1), INFINITY)
        padded[:self.k], padded[self.k:, self.d] = np.column_stack([means, totals]), 1
        self.panels = padded.reshape(-1, LANES64, self.d + 1).transpose(0, 2, 1).flatten()
        self.labels, self.best_labels, self.best_panels = labels.copy(), labels.copy(), self.panels.copy()
        self.rdists, self.scratch = np.empty(len(padded)), np.empty(self.d)
        self.least_saving = least_saving

    def means(self):
        lanes = np.reshape(self.panels, (-1, self.d + 1, LANES64))
        return lanes.transpose(0, 2, 1).reshape(-1, self.d + 1)[:self.k, :self.d].copy()

    def search(
        self, const double[::1] heats, const double[::1] noise, const int64_t[::1] clusters,
        const int64_t[::1] rows, Py_ssize_t sweeps,
    ):
        """Descend, try annealing, and then each of the `clusters` on its row, in about `sweeps` passes."""
        cdef Py_ssize_t trial
        self.visits = sweeps * self.n
        with nogil:
            self.settle()
            if heats.shape[0]:
                self.keep_or_undo(self.anneal(heats, noise))
            for trial in range(rows.shape[0]):
                if self.visits > 0:
                    self.keep_or_undo(self.relocate(clusters[trial], rows[trial]))

    cdef void keep_or_undo(self, double saved) noexcept nogil:
        if self.descend(saved) > self.least_saving:
            self.settle()
        else:
            memcpy(&self.labels[0], &self.best_labels[0], self.n * sizeof(int32_t))
            memcpy(&self.panels[0], &self.best_panels[0], self.panels.shape[0] * sizeof(double))

    cdef void settle(self) noexcept nogil:
        memset(&self.touched[0], True, self.k)
        self.descend(0)
        memcpy(&self.best_labels[0], &self.labels[0], self.n * sizeof(int32_t))
        memcpy(&self.best_panels[0], &self.panels[0], self.panels.shape[0] * sizeof(double))

    cdef double anneal(self, const double[::1] heats, const double[::1] noise) noexcept nogil:
        # A sweep for each heat, in which a move may raise a row's cost by that times the next `noise`.
        # Like all below that move rows, it returns what that saved.
        cdef Py_ssize_t sweep, i, drawn = 0
        cdef double saved = 0
        for sweep in range(heats.shape[0]):
            for i in range(self.n):
                drawn = drawn + 1 if drawn + 1 < noise.shape[0] else 0
                saved += self.move(i, heats[sweep] * noise[drawn])
        return saved

    cdef double relocate(self, Py_ssize_t c, Py_ssize_t row) noexcept nogil:
        # Leaves the cluster with this row alone.
        cdef double saved = 0
        cdef Py_ssize_t i
        memset(&self.touched[0], False, self.k)
        cdef const double* values = self.measure(row)
        for _ in range(NEAR_CLUSTERS):
            self.touch_nearest()
        if self.labels[row] != c and self.can_leave(row):
            saved = self.transfer(row, values, c)
        for i in range(self.n):
            if self.labels[i] == c and i != row:
                saved += self.move(i, INFINITY)
        return saved

    cdef void touch_nearest(self) noexcept nogil:
        # Of those that are not touched yet, to the measured row.
        cdef Py_ssize_t c, nearest = 0
        for c in range(self.k):
            if self.touched[nearest] or (self.rdists[c] < self.rdists[nearest] and not self.touched[c]):
                nearest = c
        self.touched[nearest] = True

    cdef double descend(self, double saved) noexcept nogil:
        cdef double last = INFINITY
        cdef Py_ssize_t i
        while last > self.least_saving and saved + HOPEFUL_SWEEPS * last > 0 and self.visits > 0:
            last = 0
            for i in range(self.n):
                if self.touched[self.labels[i]]:
                    last += self.move(i, 0)
            saved += last
            self.visits -= self.n // SKIPS_A_VISIT + 1
        return saved

    cdef inline double move(self, Py_ssize_t i, double slack) noexcept nogil:
        # Moves row i to the cheapest other cluster if that loses under `slack` for each unit of its weight.
        if not self.can_leave(i):
            return 0
        cdef const double* values = self.measure(i)
        cdef Py_ssize_t c, own = self.labels[i], target = own
        cdef double weight = self.weight(i), least = self.price(own, -weight) + slack
        if self.has_taker(weight, least):
            for c in range(self.k):
                if c != own and self.rdists[c] * self.total(c) < least * (self.total(c) + weight):
                    target, least = c, self.price(c, weight)
        return 0 if target == own else self.transfer(i, values, target)

    cdef inline bint has_taker(self, double weight, double price) noexcept nogil:
        # Few rows move, and this tells which for a vector of clusters at once. A row's own always passes.
        cdef Py_ssize_t v, takers = 0
        cdef f64v totals, rdists
        for v in range(self.vectors):
            totals, rdists = load64(self.column(v * LANES64, self.d)), load64(&self.rdists[v * LANES64])
            takers += count_bits(not_above64(rdists * totals, splat64(price) * (totals + splat64(weight))))
        return takers > 1

    cdef inline const double* measure(self, Py_ssize_t i) noexcept nogil:
        cdef const double* values = read_row(&self.reader.table, i, &self.scratch[0])
        cdef Py_ssize_t v, d = self.d
        for v in range(self.vectors):
            store64(&self.rdists[v * LANES64], lane_rdists(SQUARES, values, self.column(v * LANES64, 0), d))
        self.visits -= 1
        return values

    cdef double transfer(self, Py_ssize_t i, const double* values, Py_ssize_t target) noexcept nogil:
        cdef double weight = self.weight(i)
        cdef double saved = weight * (self.price(self.labels[i], -weight) - self.price(target, weight))
        self.add(values, -weight, self.labels[i])
        self.add(values, weight, target)
        self.labels[i] = target
        return saved

    cdef inline void add(self, const double* values, double weight, Py_ssize_t c) noexcept nogil:
        cdef double* mean = self.column(c, 0)
        cdef double share = weight / (self.total(c) + weight)
        cdef Py_ssize_t j
        for j in range(self.d):
            mean[j * LANES64] += share * (values[j] - mean[j * LANES64])
        mean[self.d * LANES64] += weight
        self.touched[c] = True

    cdef inline double price(self, Py_ssize_t c, double weight) noexcept nogil:
        # What a unit of the measured row's weight adds by joining, or if that is negative saves by leaving.
        return self.rdists[c] * self.total(c) / (self.total(c) + weight)

    cdef inline bint can_leave(self, Py_ssize_t i) noexcept nogil:
        return 0 < self.weight(i) * (1 + 1e-9) < self.total(self.labels[i])

    cdef inline double* column(self, Py_ssize_t c, Py_ssize_t j) noexcept nogil:
        return &self.panels[lane_of(c, LANES64, self.d + 1) + j * LANES64]

    cdef inline double total(self, Py_ssize_t c) noexcept nogil:
        return self.column(c, self.d)[0]

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]
