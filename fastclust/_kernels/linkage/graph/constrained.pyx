"""Merges the closest pair of adjacent clusters again and again, from a heap with lazy deletion.

Under a graph no method but single linkage is reducible, so merges come one at a time and heights may fall.
"""

cimport cython
from cpython.time cimport perf_counter
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport prefetch
from .adjacency cimport NONE, Edge, Graph, Inherited, Vertex, add_edge, contract, far_end, list_edges
from .offers cimport Heap, Offer, pop, push

import numpy as np


cdef enum:
    EDGES_BETWEEN_LOOKS = 100  # at the clock


cdef class GraphLinkage:
    """The loop. Subclasses say what the value of an edge is."""

    def __init__(self, str method, const double[::1] weights):
        self.n, self.buffers = weights.shape[0], {}
        self.farthest, self.halves = method == "complete", method in ("weighted", "median")
        self.pair_view = self.pairs = np.empty((self.n - 1, 2), np.int64)
        self.height_view = self.heights = np.empty(self.n - 1)
        self.clusters = <Cluster*>self.allocate("clusters", self.n * sizeof(Cluster))
        self.inherited = <Inherited*>self.allocate("inherited", self.n * sizeof(Inherited))
        for slot in range(self.n):
            self.clusters[slot] = Cluster(weights[slot], 0, slot)

    cdef void* allocate(self, str name, Py_ssize_t size) except NULL:
        """Bytes in which each integer is NONE, in place of any earlier ones of that name."""
        cdef uint8_t[::1] buffer = np.full(size + 1, 255, np.uint8)
        self.buffers[name] = buffer
        return &buffer[0]

    def connect(self, const int64_t[:, ::1] ends, const double[::1] values=None):
        """Take these distinct pairs of slots as the edges. The step that is returned adds them, in order."""
        cdef Py_ssize_t m = ends.shape[0], bits = int(m).bit_length() + 1
        self.graph = Graph(
            <Edge*>self.allocate("edges", m * sizeof(Edge)),
            <Vertex*>self.allocate("vertices", self.n * sizeof(Vertex)),
            <int32_t*>self.allocate("buckets", sizeof(int32_t) << bits),
            64 - bits,
            0,
        )
        for slot in range(self.n):
            self.graph.vertices[slot] = Vertex(NONE, 0)
        self.heap = Heap(<Offer*>self.allocate("heap", self.most_offers(m) * sizeof(Offer)), 0)
        return Connecting(self, ends, values)

    def run(self, double seconds):
        """Merge for about this long. Returns whether any edge is left."""
        cdef double deadline = perf_counter() + seconds
        cdef Py_ssize_t edges = 0
        with nogil:
            while self.graph.live:
                edges += 1 + self.advance()
                if edges > EDGES_BETWEEN_LOOKS:
                    if perf_counter() > deadline:
                        break
                    edges = 0
        return self.graph.live > 0

    cdef int merge(self, Offer offer) except -1 nogil:
        cdef Edge* edge = &self.graph.edges[offer.edge]
        cdef bint side = self.graph.vertices[edge.ends[1]].degree > self.graph.vertices[edge.ends[0]].degree
        cdef Merge merge
        merge.kept, merge.absorbed, merge.value = edge.ends[side], edge.ends[not side], edge.value
        merge.kept_part, merge.absorbed_part = self.clusters[merge.kept], self.clusters[merge.absorbed]
        cdef double weight = merge.kept_part.weight + merge.absorbed_part.weight
        merge.kept_share = 0.5 if self.halves else merge.kept_part.weight / weight
        merge.absorbed_share = 0.5 if self.halves else merge.absorbed_part.weight / weight
        merge.inherited = contract(&self.graph, merge.kept, merge.absorbed, self.inherited)
        self.clusters[merge.kept].weight, self.clusters[merge.kept].node = weight, self.n + self.merged
        self.clusters[merge.absorbed].node = NONE
        self.pair_view[self.merged, 0], self.pair_view[self.merged, 1] = merge.kept, merge.absorbed
        self.height_view[self.merged] = offer.height
        self.merged += 1
        self.update(&merge)
        return self.graph.vertices[merge.kept].degree

    cdef double combined(self, const Merge* merge, double to_kept, double to_absorbed) noexcept nogil:
        if self.farthest or to_kept == to_absorbed:
            return max(to_kept, to_absorbed)
        return merge.kept_share * to_kept + merge.absorbed_share * to_absorbed

    cdef Py_ssize_t most_offers(self, Py_ssize_t edges) noexcept:
        return 0

    cdef void added(self, int32_t edge) noexcept nogil:
        pass

    cdef int advance(self) except -1 nogil:
        """Do the next piece of work, such as a merge. Returns about how many edges that took."""
        return 0

    cdef int update(self, const Merge* merge) except -1 nogil:
        """Give the edges of the new cluster their values and offers."""
        return 0


@cython.final
cdef class Connecting(Step):
    cdef GraphLinkage linkage
    cdef const int64_t[:, ::1] ends
    cdef const double[::1] values

    def __init__(self, GraphLinkage linkage, const int64_t[:, ::1] ends, const double[::1] values):
        self.linkage, self.ends, self.values = linkage, ends, values

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t e
        cdef double value
        for e in range(task.start, task.stop):
            value = NAN if self.values is None else self.values[e]
            add_edge(&self.linkage.graph, e, self.ends[e, 0], self.ends[e, 1], value)
            self.linkage.added(e)
        return 0


@cython.final
cdef class EdgeLinkage(GraphLinkage):
    """Sees only the edges, so a value changes only where both parts of a merge have the same neighbour.

    Each live edge has an offer at its value.
    """

    cdef Py_ssize_t most_offers(self, Py_ssize_t edges) noexcept:
        return 2 * edges  # since an edge dies for each later offer

    cdef void added(self, int32_t edge) noexcept nogil:
        push(&self.heap, Offer(self.graph.edges[edge].value, edge, edge))

    cdef int advance(self) except -1 nogil:
        cdef Offer offer = pop(&self.heap)
        cdef Edge* edge = &self.graph.edges[offer.edge]
        return self.merge(offer) if edge.ends[0] != NONE and edge.value == offer.height else 0

    cdef int update(self, const Merge* merge) except -1 nogil:
        cdef Inherited heir
        cdef Edge* edge
        for heir in self.inherited[:merge.inherited]:
            edge = &self.graph.edges[heir.edge]
            if isnan(edge.value):
                edge.value = heir.value
            else:
                edge.value = self.combined(merge, edge.value, heir.value)
                self.added(heir.edge)
        return 0


cdef class WholeLinkage(GraphLinkage):
    """Keeps the method's definition over all rows, so a merge changes every edge of the new cluster.

    An edge belongs to the later of its ends. Each cluster has one offer, no higher than any edge of its own,
    whose rank is the cluster's node. So a merge need not touch the offers of its neighbours.

    With `centers`, the value of an edge is the squared distance between the centres of its ends.
    """

    def __init__(self, str method, const double[::1] weights, bint centers):
        super().__init__(method, weights)
        self.centers, self.ward = centers, method == "ward"
        self.with_variances = centers and method in ("average", "weighted")
        self.listed = <int32_t*>self.allocate("listed", self.n * sizeof(int32_t))

    def connect(self, const int64_t[:, ::1] ends, const double[::1] values=None):
        self.started = 0
        return super().connect(ends, values)

    cdef Py_ssize_t most_offers(self, Py_ssize_t edges) noexcept:
        return self.n  # since each later offer follows a pop

    cdef int advance(self) except -1 nogil:
        cdef Offer offer
        cdef Edge* edge
        cdef int32_t slot
        if self.started < self.n:
            slot = self.started
            self.started += 1
            if self.clusters[slot].node != NONE:
                self.start(slot, self.list_own(slot))
            return 0
        offer = pop(&self.heap)
        slot = self.slot_of(offer.rank)
        self.prefetch_next()
        if self.clusters[slot].node != offer.rank:
            return 0
        edge = &self.graph.edges[offer.edge]
        if edge.ends[0] != NONE and self.clusters[far_end(edge, slot)].node < offer.rank:
            return self.merge(offer)
        self.offer_lowest(slot, self.list_own(slot))
        return 0

    cdef int32_t slot_of(self, int32_t node) noexcept nogil:
        return node if node < self.n else self.pair_view[node - self.n, 0]

    cdef void prefetch_next(self) noexcept nogil:
        """Merges jump about the graph, so that most of their time would be spent waiting for memory."""
        cdef Offer offer
        for offer in self.heap.offers[:min(self.heap.size, 3)]:
            prefetch(&self.graph.edges[offer.edge])
            prefetch(&self.clusters[self.slot_of(offer.rank)])
            prefetch(&self.graph.vertices[self.slot_of(offer.rank)])

    cdef Py_ssize_t list_own(self, int32_t slot) noexcept nogil:
        cdef Py_ssize_t count = 0
        cdef int32_t edge
        for edge in self.listed[:list_edges(&self.graph, slot, self.listed)]:
            self.listed[count] = edge
            count += self.clusters[far_end(&self.graph.edges[edge], slot)].node < self.clusters[slot].node
        return count

    cdef void offer_lowest(self, int32_t slot, Py_ssize_t count) noexcept nogil:
        """Of the first `count` listed edges. A tie goes to the earliest cluster, which keeps sizes even."""
        cdef Cluster* own = &self.clusters[slot]
        cdef Cluster* other
        cdef Offer lowest = Offer(INFINITY, own.node, NONE)
        cdef int32_t edge, earliest = own.node
        cdef double height
        for edge in self.listed[:count]:
            other = &self.clusters[far_end(&self.graph.edges[edge], slot)]
            height = self.graph.edges[edge].value
            if self.ward:
                height *= 2 * own.weight * other.weight / (own.weight + other.weight)
            elif self.with_variances:
                height += own.variance + other.variance
            if height < lowest.height or (height == lowest.height and other.node < earliest):
                lowest.height, lowest.edge, earliest = height, edge, other.node
        if lowest.edge != NONE:
            push(&self.heap, lowest)

    cdef void pool_variances(self, const Merge* merge) noexcept nogil:
        self.clusters[merge.kept].variance = (
            merge.kept_share * merge.kept_part.variance
            + merge.absorbed_share * merge.absorbed_part.variance
            + merge.kept_share * merge.absorbed_share * merge.value
        )

    cdef int start(self, int32_t slot, Py_ssize_t count) except -1 nogil:
        """Give the first `count` listed edges their values, and offer the lowest."""
        return 0


@cython.final
cdef class CenterLinkage(WholeLinkage):
    """For methods that need only each cluster's centre and variance.

    A centre is held as its offset from the row of its slot, so data far from zero loses no digits.
    """

    cdef const double[:, ::1] points
    cdef double[:, ::1] offsets

    def __init__(self, str method, const double[::1] weights, points):
        super().__init__(method, weights, True)
        self.points, self.offsets = points, np.zeros(points.shape)

    cdef inline double difference(self, int32_t a, int32_t b, Py_ssize_t j) noexcept nogil:
        return (self.points[a, j] - self.points[b, j]) + (self.offsets[a, j] - self.offsets[b, j])

    cdef double squared_distance(self, int32_t a, int32_t b) noexcept nogil:
        cdef double[4] sums = [0, 0, 0, 0]  # apart, so that the compiler may use vectors
        cdef double total = 0
        cdef Py_ssize_t group, j, d = self.points.shape[1]
        for group in range(d // 4):
            for j in range(4):
                sums[j] += self.difference(a, b, 4 * group + j) ** 2
        for j in range(d - d % 4, d):
            total += self.difference(a, b, j) ** 2
        return total + sums[0] + sums[1] + sums[2] + sums[3]

    cdef int start(self, int32_t slot, Py_ssize_t count) except -1 nogil:
        cdef int32_t edge
        for edge in self.listed[:count]:
            self.graph.edges[edge].value = self.squared_distance(slot, far_end(&self.graph.edges[edge], slot))
        self.offer_lowest(slot, count)
        return 0

    cdef int update(self, const Merge* merge) except -1 nogil:
        cdef Py_ssize_t j
        cdef int32_t kept = merge.kept
        self.pool_variances(merge)
        for j in range(self.points.shape[1]):
            self.offsets[kept, j] += merge.absorbed_share * self.difference(merge.absorbed, kept, j)
        return self.start(kept, list_edges(&self.graph, kept, self.listed))
