"""Merges the closest pair of adjacent clusters again and again, from a heap of edges with lazy deletion.

Under a graph no method but single linkage is reducible, so merges come one at a time and heights may fall.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport perf_counter
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from ...core.simd cimport prefetch
from ..clusters cimport COMPLETE, Clusters, Merge, Method, gone_share, lance_williams, merge_of, unite_moments
from .adjacency cimport NONE, Edge, Graph, Inherited, Vertex, add_edge, contract, far_end, list_edges
from .offers cimport Heap, Offer, pop, push

import numpy as np


cdef enum:
    EDGES_BETWEEN_LOOKS = 100  # at the clock

cdef double SECONDS_BETWEEN_REPORTS = 0.03


cdef class GraphLinkage:
    """The graph, the heap and the merges so far. Subclasses say what an edge costs."""

    cdef readonly Py_ssize_t n, merged
    cdef readonly object pairs, heights  # of the merges; the first slot of a pair is kept
    cdef int64_t[:, ::1] pair_view
    cdef double[::1] height_view
    cdef Clusters clusters
    cdef Graph graph
    cdef Heap heap
    cdef Inherited* inherited  # in the last merge
    cdef Py_ssize_t n_inherited, work
    cdef double next_report
    cdef object report, buffers

    def __init__(self, Clusters clusters, report):
        self.clusters, self.report, self.n = clusters, report, clusters.n
        self.pair_view = self.pairs = np.empty((self.n - 1, 2), np.int64)
        self.height_view = self.heights = np.empty(self.n - 1)

    cdef void* allocate(self, Py_ssize_t size) except NULL:
        # Bytes in which each integer is NONE.
        cdef uint8_t[::1] buffer = np.full(size + 1, 255, np.uint8)
        self.buffers.append(buffer)
        return &buffer[0]

    cdef int connect(self, const int64_t[:, ::1] ends, Py_ssize_t most_offers) except -1:
        # Start a graph of these distinct pairs of slots, and an empty heap.
        cdef Py_ssize_t m = ends.shape[0], bits = int(m).bit_length() + 1, slot, e
        self.buffers, self.graph.shift = [], 64 - bits
        self.graph.edges = <Edge*>self.allocate(m * sizeof(Edge))
        self.graph.vertices = <Vertex*>self.allocate(self.n * sizeof(Vertex))
        self.graph.buckets = <int32_t*>self.allocate(sizeof(int32_t) << bits)
        self.inherited = <Inherited*>self.allocate(self.n * sizeof(Inherited))
        self.heap = Heap(<Offer*>self.allocate(most_offers * sizeof(Offer)), 0)
        with nogil:
            for slot in range(self.n):
                self.graph.vertices[slot].degree = 0
            for e in range(m):
                add_edge(&self.graph, e, ends[e, 0], ends[e, 1])
                self.count_work(1)
        return 0

    @cython.final
    cdef int count_work(self, Py_ssize_t edges) except -1 nogil:
        # Now and then report progress, and look for Ctrl-C.
        self.work += edges
        if self.work > EDGES_BETWEEN_LOOKS:
            self.work = 0
            if perf_counter() > self.next_report:
                with gil:
                    PyErr_CheckSignals()
                    self.report(self.merged, self.n - 1)
                self.next_report = perf_counter() + SECONDS_BETWEEN_REPORTS
        return 0

    @cython.final
    cdef Merge merge(self, const Edge* edge) noexcept nogil:
        # Contract the edge and note the merge. The clusters have yet to absorb it.
        cdef bint side = self.graph.vertices[edge.ends[1]].degree > self.graph.vertices[edge.ends[0]].degree
        cdef Merge merge = merge_of(self.clusters, edge.ends[side], edge.ends[not side], edge.cost)
        self.n_inherited = contract(&self.graph, merge.kept, merge.gone, self.inherited)
        self.pair_view[self.merged, 0], self.pair_view[self.merged, 1] = merge.kept, merge.gone
        self.height_view[self.merged] = merge.cost
        self.merged += 1
        return merge


@cython.final
cdef class EdgeLinkage(GraphLinkage):
    """Sees only the edges, so a cost changes only where both parts of a merge have the same neighbour.

    Each live edge has an offer at its cost.
    """

    def merge_along(self, ends, const double[::1] lengths):
        """Merge until none of these edges is left."""
        cdef const Edge* edge
        cdef Offer offer
        cdef Py_ssize_t e
        self.connect(ends, 2 * len(ends))  # an edge dies for each later offer
        with nogil:
            for e in range(lengths.shape[0]):
                self.graph.edges[e].cost = lengths[e]
                push(&self.heap, Offer(lengths[e], e, e))
                self.count_work(1)
            while self.graph.live:
                offer = pop(&self.heap)
                edge = &self.graph.edges[offer.edge]
                if edge.ends[0] != NONE and edge.cost == offer.height:
                    self.update(self.merge(edge))
                self.count_work(1)

    cdef void update(self, Merge merge) noexcept nogil:
        cdef double kept_share = merge.kept_weight / (merge.kept_weight + merge.gone_weight)
        cdef Inherited heir
        cdef Edge* edge
        unite_moments(self.clusters, &merge, 0)
        for heir in self.inherited[:self.n_inherited]:
            edge = &self.graph.edges[heir.edge]
            if isnan(edge.cost):
                edge.cost = heir.cost
            elif edge.cost != heir.cost:  # equal costs stay, to the last bit
                if self.clusters.method == COMPLETE:
                    edge.cost = max(edge.cost, heir.cost)
                else:
                    edge.cost = kept_share * edge.cost + gone_share(&merge) * heir.cost
                push(&self.heap, Offer(edge.cost, heir.edge, heir.edge))


@cython.final
cdef class WholeLinkage(GraphLinkage):
    """Keeps the method's definition over all rows, so a merge changes every edge of the new cluster.

    An edge belongs to the later of its ends. Each cluster has one offer, no higher than any edge of its own,
    whose rank is the cluster's node. So a merge need not touch the offers of its neighbours.

    `by_recurrence` is for clusters that are slow to compare. Those are then compared only as they become
    adjacent, and so each pair of rows once.
    """

    cdef bint by_recurrence
    cdef int32_t[::1] nodes    # of each slot, as in a linkage matrix: a later cluster has a higher one
    cdef int32_t* listed       # some edges of one cluster,
    cdef int32_t[::1] unknown  # those of them that lack a cost,
    cdef int64_t[::1] others   # and the far ends of those
    cdef double[::1] costs, to_kept, scratch

    def __init__(self, Clusters clusters, report, bint by_recurrence):
        super().__init__(clusters, report)
        self.by_recurrence, self.nodes = by_recurrence, np.arange(self.n, dtype=np.int32)
        self.unknown, self.others = np.empty(self.n, np.int32), np.empty(self.n, np.int64)
        self.costs, self.to_kept = np.empty((2, self.n))
        self.scratch = np.empty(clusters.scratch_size)

    def merge_along(self, ends):
        """Merge until none of these edges is left."""
        cdef const Edge* edge
        cdef Offer offer
        cdef int32_t slot
        self.connect(ends, self.n)  # each later offer follows a pop
        self.listed = <int32_t*>self.allocate(self.n * sizeof(int32_t))
        with nogil:
            for slot in range(self.n):
                self.offer_cheapest(slot, self.list_own(slot))
            while self.graph.live:
                offer = pop(&self.heap)
                self.prefetch_next()
                self.count_work(1)
                slot, edge = self.slot_of(offer.rank), &self.graph.edges[offer.edge]
                if self.nodes[slot] != offer.rank:
                    continue
                if edge.ends[0] != NONE and self.nodes[far_end(edge, slot)] < offer.rank:
                    self.update(self.merge(edge))
                else:
                    self.offer_cheapest(slot, self.list_own(slot))

    cdef int32_t slot_of(self, int32_t node) noexcept nogil:
        return node if node < self.n else self.pair_view[node - self.n, 0]

    cdef void prefetch_next(self) noexcept nogil:
        # Merges jump about the graph, so that most of their time would be spent waiting for memory.
        cdef Offer offer
        for offer in self.heap.offers[:min(self.heap.size, 3)]:
            prefetch(&self.graph.edges[offer.edge])
            prefetch(&self.nodes[self.slot_of(offer.rank)])
            prefetch(&self.graph.vertices[self.slot_of(offer.rank)])
            prefetch(&self.clusters.moments_of[self.slot_of(offer.rank)])

    cdef Py_ssize_t list_own(self, int32_t slot) noexcept nogil:
        cdef Py_ssize_t count = 0
        cdef int32_t edge
        for edge in self.listed[:list_edges(&self.graph, slot, self.listed)]:
            self.listed[count] = edge
            count += self.nodes[far_end(&self.graph.edges[edge], slot)] < self.nodes[slot]
        return count

    cdef int update(self, Merge merge) except -1 nogil:
        cdef Py_ssize_t count = list_edges(&self.graph, merge.kept, self.listed)
        cdef int32_t edge
        if self.by_recurrence:
            self.combine_costs(merge, count)
        else:
            for edge in self.listed[:count]:
                self.graph.edges[edge].cost = NAN
        self.clusters.absorb(&merge, &self.scratch[0])
        self.nodes[merge.kept], self.nodes[merge.gone] = self.n + self.merged - 1, NONE
        return self.offer_cheapest(merge.kept, count)

    cdef int combine_costs(self, Merge merge, Py_ssize_t count) except -1 nogil:
        # Each listed edge gets its cost to the kept part, then that to the other, and then that to both.
        cdef Method method = self.clusters.method
        cdef Inherited heir
        cdef Edge* edge
        cdef Py_ssize_t i
        cdef double weight
        self.find_costs(merge.kept, merge.kept, count)
        for i in range(count):
            edge = &self.graph.edges[self.listed[i]]
            self.to_kept[i], edge.cost = edge.cost, NAN
        for heir in self.inherited[:self.n_inherited]:
            self.graph.edges[heir.edge].cost = heir.cost
        self.find_costs(merge.kept, merge.gone, count)
        for i in range(count):
            edge = &self.graph.edges[self.listed[i]]
            weight = self.clusters.moments_of[far_end(edge, merge.kept)].weight
            edge.cost = max(lance_williams(method, merge, self.to_kept[i], edge.cost, weight), 0)
        return 0

    cdef int find_costs(self, int32_t slot, int32_t part, Py_ssize_t count) except -1 nogil:
        # Give each listed edge of `slot` that has no cost that from `part` to its far end.
        cdef Py_ssize_t i, lacking = 0
        cdef int32_t edge
        for edge in self.listed[:count]:
            self.others[lacking], self.unknown[lacking] = far_end(&self.graph.edges[edge], slot), edge
            prefetch(&self.clusters.moments_of[self.others[lacking]])
            prefetch(&self.nodes[self.others[lacking]])
            lacking += self.graph.edges[edge].cost != self.graph.edges[edge].cost
        if lacking:
            self.clusters.costs_from(part, &self.others[0], lacking, &self.costs[0], &self.scratch[0])
        for i in range(lacking):
            self.graph.edges[self.unknown[i]].cost = self.costs[i]
        return self.count_work(1 + count)

    cdef int offer_cheapest(self, int32_t slot, Py_ssize_t count) except -1 nogil:
        # Of the listed edges. A tie goes to the earliest cluster, which keeps sizes even.
        cdef int32_t edge, node, cheapest = NONE, earliest = self.nodes[slot]
        cdef double cost, least = INFINITY
        self.find_costs(slot, slot, count)
        for edge in self.listed[:count]:
            cost, node = self.graph.edges[edge].cost, self.nodes[far_end(&self.graph.edges[edge], slot)]
            if cost < least or (cost == least and node < earliest):
                least, cheapest, earliest = cost, edge, node
        if cheapest != NONE:
            push(&self.heap, Offer(least, self.nodes[slot], cheapest))
        return 0
