"""Poisson sampling: each row is drawn by itself, with a chance of its own."""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from ...core.dispatcher cimport Method, Step, Task, bind

import numpy as np


cdef inline double uniform(uint64_t seed, uint64_t i) noexcept nogil:
    # The i-th number of SplitMix64, in (0, 1]. It needs no state, so tasks may ask in any order.
    cdef uint64_t bits = seed + i * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBULL
    return <double><long long>(((bits ^ bits >> 31) >> 11) + 1) * 2.0 ** -53


@cython.final
cdef class Split(Step):
    """A step over some values. Its results are how many reach the `bar`, and the sum of the others."""

    cdef const double[::1] values
    cdef double bar

    def __init__(self, values, double bar):
        self.values, self.bar, self.results = values, bar, 2

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i, above = 0
        cdef double below = 0
        for i in range(task.start, task.stop):
            above += self.values[i] >= self.bar
            below += 0 if self.values[i] >= self.bar else self.values[i]
        task.result[0], task.result[1] = above, below
        return 0


@cython.final
cdef class Sampler:
    """A row's chance is its weight over its cluster's bar or, if that is more, its cost over `cost_bar`.

    Without `labels` all rows are in one cluster, and without `costs` none has any. No bar may be 0.
    """

    cdef const double[::1] weights, costs, weight_bars
    cdef const int32_t[::1] labels
    cdef double cost_bar
    cdef uint64_t seed
    cdef uint8_t[::1] drawn

    def __init__(self, weights, labels, costs):
        self.weights, self.labels, self.costs = weights, labels, costs

    def weigh_clusters(self, Py_ssize_t k):
        """A step over the rows, whose results are the weight of each cluster."""
        return bind(self, <Method>Sampler.add_weights, 0, k)

    cdef int add_weights(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            task.result[self.labels[i]] += self.weight(i)
        return 0

    def draw(self, weight_bars, double cost_bar, uint64_t seed, drawn):
        """A step over the rows, which writes whether each is `drawn`."""
        self.weight_bars, self.cost_bar, self.seed, self.drawn = weight_bars, cost_bar, seed, drawn
        return bind(self, <Method>Sampler.draw_rows)

    cdef int draw_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.drawn[i] = uniform(self.seed, i) <= self.chance(i)
        return 0

    def sample_weights(self, const Py_ssize_t[::1] rows):
        """Of rows that were drawn: the weights with which they stand for all."""
        cdef double[::1] weights = np.empty(rows.shape[0])
        cdef Py_ssize_t r
        for r in range(rows.shape[0]):
            weights[r] = self.weight(rows[r]) / min(self.chance(rows[r]), 1)
        return weights.base

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef inline double chance(self, Py_ssize_t i) noexcept nogil:
        cdef double share = self.weight(i) / self.weight_bars[0 if self.labels is None else self.labels[i]]
        return share if self.costs is None else max(share, self.costs[i] / self.cost_bar)
