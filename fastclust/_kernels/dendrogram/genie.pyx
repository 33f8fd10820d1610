"""The order in which Genie takes the edges of a spanning tree (Gagolewski, Bartoszuk and Cena, 2016).

The Gini index of k sizes with the sum n is the sum of |a - b| over their pairs, divided by (k - 1) n. That
sum is (k - 1) n less twice the sum of min(a, b), which counts, for each t, the pairs of clusters of t rows or
more. A merge changes those counts for twice as many t as its smaller cluster has rows: n log n steps in all.
"""

from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport prefetch
from ..core.union_find cimport find_root

import numpy as np


cdef enum:
    AHEAD = 16  # edges between a prefetch and its use
    TAKEN = -1

cdef struct Edge:
    int32_t a, b  # a row of each of its clusters
    int32_t rank  # among the sorted edges, or TAKEN


cdef class GenieOrder(Step):
    """A step over the merges, to be run in order. Writes which of the sorted edges each merge takes."""

    cdef int32_t[:, ::1] storage
    cdef Edge* edges
    cdef Py_ssize_t first, end  # the edges not yet taken lie between these
    cdef Py_ssize_t scanned     # and none before this touches a cluster of `scanned_size`
    cdef int64_t scanned_size
    cdef int32_t[::1] parent, sizes
    cdef int32_t[::1] at_least  # how many clusters have t rows or more
    cdef int64_t total, smallest, sum_of_minima
    cdef double threshold
    cdef int64_t[::1] order

    def __init__(self, pairs, sizes, double threshold, order):
        """`sizes` has each row's weight as int32, and is overwritten."""
        self.first, self.end, self.threshold, self.order = 0, len(pairs), threshold, order
        storage = self.storage = np.empty((len(sizes), 3), np.int32)
        storage[: self.end, :2], storage[: self.end, 2] = pairs, np.arange(self.end, dtype=np.int32)
        self.edges = <Edge*>&self.storage[0, 0]
        self.parent, self.sizes = np.arange(len(sizes), dtype=np.int32), sizes
        self.total, self.smallest = sizes.sum(dtype=np.int64), sizes.min()
        counts = np.bincount(sizes)[::-1].cumsum()[::-1]
        self.at_least = np.zeros(self.total + 2, np.int32)
        self.at_least.base[: len(counts)] = counts
        self.sum_of_minima = (counts[1:] * (counts[1:] - 1) // 2).sum()

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t merge
        cdef int64_t clusters, whole
        cdef Edge* edge
        for merge in range(task.start, task.stop):
            clusters = self.parent.shape[0] - merge
            whole = (clusters - 1) * self.total
            if <double>(whole - 2 * self.sum_of_minima) / whole > self.threshold:
                edge = self.shortest_at_smallest(clusters)
            else:
                edge = self.shortest()
            self.order[merge], edge.rank = edge.rank, TAKEN
            self.join(find_root(&self.parent[0], edge.a), find_root(&self.parent[0], edge.b))
        return 0

    cdef inline Edge* shortest(self) noexcept nogil:
        while self.edges[self.first].rank == TAKEN:
            self.first += 1
        self.look_ahead(self.first)
        return self.edges + self.first

    cdef inline Edge* shortest_at_smallest(self, int64_t clusters) noexcept nogil:
        # Clusters only grow, so an edge that is passed over stays so until the smallest size changes. Each
        # size s then costs one scan of at most n / s edges.
        cdef Edge* edge
        while self.at_least[self.smallest + 1] == clusters:
            self.smallest += 1
        if self.scanned_size != self.smallest:
            self.drop_taken()
            self.scanned, self.scanned_size = 0, self.smallest
        while True:
            self.look_ahead(self.scanned)
            edge = self.edges + self.scanned
            self.scanned += 1
            if edge.rank != TAKEN:
                edge.a, edge.b = find_root(&self.parent[0], edge.a), find_root(&self.parent[0], edge.b)
                if min(self.sizes[edge.a], self.sizes[edge.b]) == self.smallest:
                    return edge

    cdef inline void look_ahead(self, Py_ssize_t place) noexcept nogil:
        cdef Edge* far = self.edges + min(place + 2 * AHEAD, self.end - 1)
        cdef Edge* near = self.edges + min(place + AHEAD, self.end - 1)
        prefetch(&self.parent[far.a])
        prefetch(&self.parent[far.b])
        prefetch(&self.parent[self.parent[near.a]])
        prefetch(&self.parent[self.parent[near.b]])
        prefetch(&self.sizes[self.parent[near.a]])
        prefetch(&self.sizes[self.parent[near.b]])

    cdef void drop_taken(self) noexcept nogil:
        cdef Py_ssize_t place, kept = 0
        for place in range(self.first, self.end):
            self.edges[kept] = self.edges[place]
            kept += self.edges[kept].rank != TAKEN
        self.first, self.end = 0, kept

    cdef inline void join(self, int32_t large, int32_t small) noexcept nogil:
        cdef int64_t t
        if self.sizes[large] < self.sizes[small]:
            large, small = small, large
        for t in range(1, self.sizes[small] + 1):
            self.at_least[t] -= 1
            self.sum_of_minima += self.at_least[self.sizes[large] + t] - self.at_least[t]
            self.at_least[self.sizes[large] + t] += 1
        self.parent[small] = large
        self.sizes[large] += self.sizes[small]
