"""Clusters that find their nearest in a kd-tree. They are numbered in the tree's order.

The tree holds the means rounded to float64, which only screens: `means` decides. A merged cluster stays in
the leaf of its heavier part, and the boxes above grow to hold it.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from .kdtree cimport KdTree, Node
from .leaves cimport MOST_COLUMNS, MOST_LEAF_ROWS, box_sum, first_bits, leaf_sums
from .means cimport DenseMeans, Mass, cost, offset_of
from .merging cimport Clusters, is_stale, set_nearest
from .simd cimport LANES64, f64v, first_bit, load64, not_above64, prefetch, splat64, store64
from .tile cimport PANEL64, SQUARES

import numpy as np

# Rounding moves a gap g between means near x by at most e = 2^-52 (|x| + g), and (g - e)^2 is at least
# (1 - t) g^2 - e^2 / t for any t. These are for t = 2^-8, with room to spare.
cdef double SHRINK = 1 - 2.0 ** -7
cdef double SLACK = 2.0 ** -94


cdef struct Query:
    Py_ssize_t item, nearest
    double[MOST_COLUMNS] point
    double spread  # less the slack
    double ease
    double best


@cython.final
cdef class BoxedClusters(Clusters):
    # A leaf's block has two more columns, spread and ease; an absorbed cluster's spread is infinite.
    # A node's bounds are its box, then its least spread and its greatest ease.
    cdef KdTree tree
    cdef DenseMeans dense
    cdef double[::1] blocks
    cdef double[:, ::1] bounds
    cdef int32_t[::1] leaf_of
    cdef Py_ssize_t d
    cdef double search_ns

    def __init__(self, DenseMeans means, rows, heights, KdTree tree, double search_ns):
        Clusters.__init__(self, means, rows, heights)
        self.tree, self.dense, self.d, self.search_ns = tree, means, tree.d, search_ns
        self.blocks = np.zeros(tree.n * (tree.d + 2) + PANEL64)
        self.bounds = np.column_stack([tree.boxes.reshape(tree.n_nodes, -1), np.tile([np.inf, 0], (tree.n_nodes, 1))])
        self.leaf_of = np.repeat(tree.leaves, tree.nodes[tree.leaves, 1] - tree.nodes[tree.leaves, 0])

    def pack(self, Py_ssize_t start, Py_ssize_t stop):
        """Ranges share nodes, so they must be packed one at a time."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.place(i)

    def refresh(self, const int64_t[::1] items):
        """Search for those of `items` that are stale."""
        cdef Py_ssize_t r
        with nogil:
            for r in range(items.shape[0]):
                if is_stale(self.cluster, items[r]):
                    self.find(items[r])

    cdef void search(self, Py_ssize_t i) noexcept nogil:
        self.spent_ns += self.search_ns
        self.find(i)

    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double cost) noexcept nogil:
        cdef const Node* leaf = &self.tree.node_at[self.leaf_of[gone]]
        self.block_of(leaf)[self.d * (leaf.stop - leaf.start) + gone - leaf.start] = INFINITY
        self.place(kept)

    cdef void expect(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t item, line, _, d = self.d
        cdef const Node* leaf = &self.tree.node_at[self.leaf_of[i]]
        for line in range(-8, 8):
            prefetch(&self.blocks[i * (d + 2)] + 8 * line)
            prefetch(&self.bounds[self.leaf_of[i], 0] + 4 * line)
        prefetch(leaf - 2)
        prefetch(leaf + 2)
        item = i
        for _ in range(2):
            prefetch(&self.cluster[item])
            prefetch(&self.dense.mass[item])
            prefetch(self.dense.anchor + item * d)
            prefetch(self.dense.offset + item * d)
            item = max(self.cluster[i].nearest, 0)

    cdef inline double* block_of(self, const Node* leaf) noexcept nogil:
        return &self.blocks[leaf.start * (self.d + 2)]

    cdef void place(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t j, d = self.d, node = self.leaf_of[i]
        cdef const Node* leaf = &self.tree.node_at[node]
        cdef Py_ssize_t count = leaf.stop - leaf.start
        cdef double* values = self.block_of(leaf) + i - leaf.start
        cdef const double* offset = offset_of(self.dense, i)
        cdef Mass mass = self.dense.mass[i]
        cdef double* bounds
        cdef double value
        cdef bint outside = True
        for j in range(d):
            values[j * count] = self.dense.anchor[i * d + j] + offset[j]
        values[d * count], values[(d + 1) * count] = mass.spread, mass.ease
        while outside and node >= 0:
            bounds = &self.bounds[node, 0]
            outside = (mass.spread < bounds[2 * d]) | (mass.ease > bounds[2 * d + 1])
            bounds[2 * d], bounds[2 * d + 1] = min(bounds[2 * d], mass.spread), max(bounds[2 * d + 1], mass.ease)
            for j in range(d):
                value = values[j * count]
                outside |= (value < bounds[j]) | (value > bounds[d + j])
                bounds[j], bounds[d + j] = min(bounds[j], value), max(bounds[d + j], value)
            node = self.tree.node_at[node].parent

    cdef void find(self, Py_ssize_t i) noexcept nogil:
        cdef const Node* nodes = self.tree.node_at
        cdef Py_ssize_t j, parent, sibling, node = self.leaf_of[i], count = nodes[node].stop - nodes[node].start
        cdef const double* values = self.block_of(&nodes[node]) + i - nodes[node].start
        cdef Query query
        query.item, query.nearest, query.best = i, -1, INFINITY
        query.spread, query.ease = values[self.d * count] * SHRINK, values[(self.d + 1) * count]
        for j in range(self.d):
            query.point[j] = values[j * count]
            query.spread -= SLACK * query.point[j] * query.point[j]
        self.read_leaf(&query, &nodes[node])
        while node:
            parent = nodes[node].parent
            sibling = nodes[parent].right if node == parent + 1 else parent + 1
            if self.lowest_cost(&query, sibling) <= query.best:
                self.descend(&query, sibling)
            node = parent
        set_nearest(self, i, query.nearest, query.best)

    cdef inline double lowest_cost(self, const Query* query, Py_ssize_t node) noexcept nogil:
        cdef const double* bounds = &self.bounds[node, 0]
        cdef double gap = box_sum(SQUARES, bounds, query.point, self.d)
        return ((gap + bounds[2 * self.d]) * SHRINK + query.spread) / (query.ease + bounds[2 * self.d + 1])

    cdef void descend(self, Query* query, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t near = node + 1, far = self.tree.node_at[node].right
        if not far:
            self.read_leaf(query, &self.tree.node_at[node])
            return
        cdef double to_near = self.lowest_cost(query, near), to_far = self.lowest_cost(query, far)
        if to_far < to_near:
            near, far, to_near, to_far = far, near, to_far, to_near
        if to_near <= query.best:
            self.descend(query, near)
            if to_far <= query.best:
                self.descend(query, far)

    cdef void read_leaf(self, Query* query, const Node* leaf) noexcept nogil:
        cdef Py_ssize_t at = 0, half, lane, least, j, d = self.d, count = leaf.stop - leaf.start
        cdef const double* block = self.block_of(leaf)
        cdef double[MOST_LEAF_ROWS] lows
        cdef f64v[2] sums
        cdef f64v low, best = splat64(min(query.best, 1e308))
        cdef uint64_t hits = 0, left
        cdef double exact, lowest
        while at < count:
            leaf_sums(SQUARES, block + at, count, query.point, d, sums)
            for half in range(2):
                low = (sums[half] + load64(block + d * count + at)) * splat64(SHRINK) + splat64(query.spread)
                low /= splat64(query.ease) + load64(block + (d + 1) * count + at)
                store64(lows + at, low)
                hits |= <uint64_t>not_above64(low, best) << at
                at += LANES64
        hits &= first_bits(count)
        if leaf.start <= query.item < leaf.stop:
            hits &= ~(<uint64_t>1 << query.item - leaf.start)
        while hits:  # the lowest first, so that it is mostly the only one to be decided
            left, least, lowest = hits, 0, INFINITY
            while left:
                lane = first_bit(left)
                left &= left - 1
                least += (lows[lane] < lowest) * (lane - least)
                lowest = min(lows[lane], lowest)
            if lowest > query.best:
                return
            j = leaf.start + least
            exact = cost(self.dense, query.item, j)
            if exact < query.best or (exact == query.best and self.cluster[j].row < self.cluster[query.nearest].row):
                query.best, query.nearest = exact, j
            left = at = 0
            while at < count:
                left |= <uint64_t>not_above64(load64(lows + at), splat64(query.best)) << at
                at += LANES64
            hits &= left & ~(<uint64_t>1 << least)
