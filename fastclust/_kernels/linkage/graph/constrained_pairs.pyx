"""Constrained linkage from the distances between rows."""

cimport cython
from libc.math cimport NAN, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t

from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.union_find cimport find_root
from ...distances.source cimport Block, Source
from .adjacency cimport Edge, Inherited, far_end, list_edges
from .constrained cimport Cluster, Merge, WholeLinkage

import numpy as np


cdef enum:
    SIDE = 48  # of a block of distances
    SHARED_NS = 200000


@cython.final
cdef class PairLinkage(WholeLinkage):
    """For any method and metric. Clusters' rows are compared when they become adjacent, so each pair once.

    The rows of a cluster have shares that sum to 1. The distance of two is the largest, or else the mean by
    those shares, over their pairs of rows. That of their centres is the mean square less both variances.
    """

    cdef Source source
    cdef object pool
    cdef int32_t[:, ::1] children
    cdef double[::1] node_shares   # of each node in its parent
    cdef double[::1] to_absorbed   # for each slot; NaN between merges
    cdef int32_t[::1] stack
    cdef double[::1] stacked_shares
    # Rows and their shares: first those of one cluster, then those of the clusters that it is compared with.
    cdef int64_t[::1] rows, stops
    cdef double[::1] shares, totals, scratch
    cdef Py_ssize_t own_rows

    def __init__(self, str method, const double[::1] weights, Source source, pool):
        super().__init__(method, weights, method in ("ward", "centroid", "median"))
        self.source, self.pool = source, pool
        self.children, self.stack = np.empty((self.n, 2), np.int32), np.empty(self.n, np.int32)
        self.node_shares, self.to_absorbed = np.empty(2 * self.n), np.full(self.n, NAN)
        self.rows, self.stops = np.empty((2, self.n), np.int64)
        self.shares, self.totals, self.stacked_shares = np.empty((3, self.n))
        self.scratch = np.empty(SIDE * SIDE + source.scratch_size)

    cdef int start(self, int32_t slot, Py_ssize_t count) except -1 nogil:
        self.compare(slot, self.clusters[slot], count, False)
        self.offer_lowest(slot, count)
        return 0

    cdef int update(self, const Merge* merge) except -1 nogil:
        cdef Py_ssize_t count = list_edges(&self.graph, merge.kept, self.listed)
        cdef Inherited heir
        cdef Edge* edge
        cdef int32_t number, other
        self.children[self.merged - 1, 0] = merge.kept_part.node
        self.children[self.merged - 1, 1] = merge.absorbed_part.node
        self.node_shares[merge.kept_part.node] = merge.kept_share
        self.node_shares[merge.absorbed_part.node] = merge.absorbed_share
        for heir in self.inherited[:merge.inherited]:
            self.to_absorbed[far_end(&self.graph.edges[heir.edge], merge.kept)] = heir.value
        self.compare(merge.kept, merge.kept_part, count, False)
        self.compare(merge.kept, merge.absorbed_part, count, True)
        for number in self.listed[:count]:
            edge = &self.graph.edges[number]
            other = far_end(edge, merge.kept)
            edge.value = self.combined(merge, edge.value, self.to_absorbed[other])
            self.to_absorbed[other] = NAN
            if self.centers:
                edge.value = max(edge.value - merge.kept_share * merge.absorbed_share * merge.value, 0)
        if self.centers:
            self.pool_variances(merge)
        self.offer_lowest(merge.kept, count)
        return 0

    cdef int compare(self, int32_t slot, Cluster part, Py_ssize_t count, bint absorbed) except -1 nogil:
        """Fill in the unknown values of `part` to the far ends of the first `count` listed edges."""
        cdef Py_ssize_t i, row, stop = 0
        cdef int32_t other
        cdef double* value
        for i in range(count):
            other = far_end(&self.graph.edges[self.listed[i]], slot)
            if isnan(self.to_absorbed[other] if absorbed else self.graph.edges[self.listed[i]].value):
                if stop == 0:
                    stop = self.own_rows = self.gather(part.node, 0)
                stop = self.gather(self.clusters[other].node, stop)
            self.stops[i] = stop
        if stop == 0:
            return 0
        self.total_all(stop - self.own_rows)
        row = self.own_rows
        for i in range(count):
            if self.stops[i] <= row:
                continue
            other = far_end(&self.graph.edges[self.listed[i]], slot)
            value = &self.to_absorbed[other] if absorbed else &self.graph.edges[self.listed[i]].value
            value[0] = 0
            while row < self.stops[i]:
                value[0] = self.folded(value[0], self.shares[row], self.totals[row])
                row += 1
            if self.centers:
                value[0] = max(value[0] - part.variance - self.clusters[other].variance, 0)
        return 0

    cdef inline double folded(self, double total, double share, double value) noexcept nogil:
        return max(total, value) if self.farthest else total + share * value

    cdef Py_ssize_t gather(self, int32_t node, Py_ssize_t stop) noexcept nogil:
        """Append the rows under a node, with their shares in it."""
        cdef Py_ssize_t side, depth = 1
        cdef double share
        self.stack[0], self.stacked_shares[0] = node, 1
        while depth:
            depth -= 1
            node, share = self.stack[depth], self.stacked_shares[depth]
            if node < self.n:
                self.rows[stop], self.shares[stop] = node, share
                stop += 1
                continue
            for side in range(2):
                self.stack[depth] = self.children[node - self.n, side]
                self.stacked_shares[depth] = share * self.node_shares[self.stack[depth]]
                depth += 1
        return stop

    cdef int total_all(self, Py_ssize_t count) except -1 nogil:
        cdef double row_ns = self.own_rows * (self.source.pair_ns + 1)
        cdef Task task = Task(0, count, 0, &self.scratch[0], NULL)
        if count * row_ns < SHARED_NS:
            return self.total_some(&task)
        with gil:
            step = bind(self, <Method>PairLinkage.total_some, self.scratch.nbytes)
            self.pool.over(step, count, row_ns, min(SIDE, 1 + int(5e6 / row_ns)))
        return 0

    cdef int total_some(self, Task* task) except -1 nogil:
        """For these of the other rows, the largest or the mean distance to the own rows."""
        cdef double* distances = <double*>task.scratch
        cdef Py_ssize_t first = self.own_rows + task.start, last = self.own_rows + task.stop
        cdef Py_ssize_t own, count, own_count, i, j, row_stride, own_stride
        cdef double total, distance
        cdef Block block = Block(NULL, 0, NULL, 0, distances, SIDE, distances + SIDE * SIDE, False)
        while first < last:
            own, count = 0, min(last - first, SIDE)
            while own < self.own_rows:
                own_count = min(self.own_rows - own, SIDE)
                # A source fills vectors along `others`, so that is the longer side.
                if own_count >= count:
                    block.rows, block.n_rows, row_stride = &self.rows[first], count, SIDE
                    block.others, block.n_others, own_stride = &self.rows[own], own_count, 1
                else:
                    block.rows, block.n_rows, own_stride = &self.rows[own], own_count, SIDE
                    block.others, block.n_others, row_stride = &self.rows[first], count, 1
                self.source.fill(&block)
                for i in range(count):
                    total = self.totals[first + i] if own else 0
                    for j in range(own_count):
                        distance = distances[i * row_stride + j * own_stride]
                        distance = distance * distance if self.centers else distance
                        total = self.folded(total, self.shares[own + j], distance)
                    self.totals[first + i] = total
                own += own_count
            first += count
        return 0


@cython.final
cdef class EdgeLengths(Step):
    """Writes the distance between the ends of each edge. Edges that share their first end make one block."""

    cdef Source source
    cdef const int64_t[:, ::1] ends
    cdef double[::1] lengths

    def __init__(self, Source source, const int64_t[:, ::1] ends, double[::1] lengths):
        self.source, self.ends, self.lengths = source, ends, lengths
        self.scratch_bytes = source.scratch_size * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef int64_t[SIDE] others
        cdef Py_ssize_t count, first = task.start
        cdef Block block = Block(NULL, 1, &others[0], 0, NULL, SIDE, <double*>task.scratch, False)
        while first < task.stop:
            count = 0
            while count < min(task.stop - first, SIDE) and self.ends[first + count, 0] == self.ends[first, 0]:
                others[count] = self.ends[first + count, 1]
                count += 1
            block.rows, block.n_others, block.out = &self.ends[first, 0], count, &self.lengths[first]
            self.source.fill(&block)
            first += count
        return 0


@cython.final
cdef class Kruskal(Step):
    """Marks each edge that joins two components. Its tasks must run in order."""

    cdef const int64_t[:, ::1] ends
    cdef int32_t[::1] parents
    cdef uint8_t[::1] joins

    def __init__(self, const int64_t[:, ::1] ends, int32_t[::1] parents, uint8_t[::1] joins):
        self.ends, self.parents, self.joins = ends, parents, joins

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t e
        cdef int32_t a, b
        for e in range(task.start, task.stop):
            a, b = find_root(&self.parents[0], self.ends[e, 0]), find_root(&self.parents[0], self.ends[e, 1])
            self.parents[max(a, b)], self.joins[e] = min(a, b), a != b
        return 0
