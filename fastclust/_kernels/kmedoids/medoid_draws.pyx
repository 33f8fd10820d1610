"""How likely each row is to be drawn: as the next medoid of a seeding, or into a sample."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Method, Step, Task, bind
from ..distances.source cimport Source
from .blocks cimport SIDE, block_bytes, measure


@cython.final
cdef class SeedCosts(Step):
    """A step over some items, which lowers each of their `costs` to what it is under a new `medoid`.

    A task's results are its start, its stop and the sum of its costs.
    """

    cdef Source source
    cdef const int64_t[::1] items
    cdef const double[::1] weights
    cdef double[::1] costs
    cdef public int64_t medoid

    def __init__(self, Source source, items, weights, costs):
        self.source, self.items, self.weights, self.costs = source, items, weights, costs
        self.scratch_bytes, self.results = block_bytes(source), 3

    cdef int run(self, Task* task) except -1 nogil:
        cdef double* distances = <double*>task.scratch
        cdef Py_ssize_t start = task.start, i, count
        cdef double total = 0
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>SIDE)
            measure(self.source, &self.medoid, 1, &self.items[start], count, distances)
            for i in range(start, start + count):
                self.costs[i] = min(self.costs[i], self.weights[i] * distances[i - start])
                total += self.costs[i]
            start += SIDE
        task.result[0], task.result[1], task.result[2] = task.start, task.stop, total
        return 0


@cython.final
cdef class Shares:
    """Each row's shares of the weight, of its cluster's weight and of the cost, with an even share."""

    cdef const double[::1] weights, near, cluster_weights
    cdef const int32_t[::1] labels
    cdef double[::1] out
    cdef double weight, cost, even
    cdef Py_ssize_t k

    def __init__(self, Py_ssize_t k, weights, labels, near):
        self.k, self.weights, self.labels, self.near = k, weights, labels, near

    def totals(self):
        """A step over the rows, whose results are the weight of each cluster, and then the cost."""
        return bind(self, <Method>Shares.add_rows, 0, self.k + 1)

    def write(self, totals, double even, out):
        """A step over the rows, which writes the sum of each one's shares."""
        self.cluster_weights, self.even, self.out = totals[:self.k], even, out
        self.weight, self.cost = totals[:self.k].sum(), totals[self.k] or 1
        return bind(self, <Method>Shares.write_rows)

    cdef int add_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        cdef double cost = 0
        for i in range(task.start, task.stop):
            task.result[self.labels[i]] += self.weights[i]
            cost += self.weights[i] * self.near[i]
        task.result[self.k] = cost
        return 0

    cdef int write_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        cdef double weight, of_cluster
        for i in range(task.start, task.stop):
            weight = self.weights[i]
            of_cluster = weight / (self.cluster_weights[self.labels[i]] * self.k)
            self.out[i] = weight / self.weight + of_cluster + weight * self.near[i] / self.cost + self.even
        return 0
