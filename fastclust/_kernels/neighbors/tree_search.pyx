"""Searches of a kd-tree: for the nearest few rows, or for the nearest with another label.

Rows are numbered in the tree's order, and their rank is their own number. A box is measured with the very
operations that measure a row, so rounding cannot put it beyond a row that it holds.
"""

cimport cython
from libc.math cimport INFINITY, sin
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..core.bitmask cimport first_bits
from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport (
    LANES32, LANES64, equal_lanes, f64v, first_bit, i32v, load64, max64, min64, not_above64, outside64,
    pick64, splat64, splat_int, store64,
)
from ..core.tile cimport PANEL64, SQUARES, add_differences, column_sums
from ..distances.source cimport ARC, HALF, ROOT, SUM
from ..rows.row_reader cimport prefetch_row, read_row
from .knn_lists cimport clear, distance_of, offer, sum_above

import numpy as np


cdef enum:
    SHORT_LIST = 4       # has a copy of the code in which it fits in registers
    MOST_BOUNDED = 48    # a longer list starts with no limit

SHORT_WIDTH, COLUMN_LIMIT = SHORT_LIST, MOST_COLUMNS


cdef inline uint64_t having_label(const int32_t* labels, Py_ssize_t count, int32_t label) noexcept nogil:
    cdef uint64_t bits = 0
    cdef Py_ssize_t v
    for v in range((count + LANES32 - 1) // LANES32):
        bits |= <uint64_t>equal_lanes((<const i32v*>labels)[v], splat_int(label)) << v * LANES32
    return bits


cdef inline uint64_t reaching(
    Norm norm, Py_ssize_t d, Walk* walk, Py_ssize_t node, uint64_t lanes
) noexcept nogil:
    # Those of `lanes` that have the node within their limit, unless it can only offer a tie that loses.
    cdef const double* box = walk.boxes + 2 * d * node
    cdef Py_ssize_t j, at
    cdef uint64_t left = lanes, near = 0
    cdef unsigned within
    cdef f64v sums, value, limit
    while left:
        at = first_bit(left) & ~(LANES64 - 1)
        left &= ~(first_bits(LANES64) << at)
        sums = splat64(0)
        for j in range(d):
            value = load64(walk.columns + j * MOST_LEAF_ROWS + at)
            sums = add_differences(norm, sums, outside64(value, splat64(box[j]), splat64(box[d + j])))
        if walk.least_cores != NULL:
            sums = max64(sums, splat64(walk.least_cores[node]))
        limit = load64(walk.limit + at)
        within = not_above64(sums, limit) & ~(
            not_above64(load64(walk.tied + at), sums)
            & not_above64(load64(walk.rank + at), splat64(walk.least_ranks[node]))
        )
        near |= <uint64_t>within << at
        if walk.row_labels != NULL:
            sums = pick64(limit, sums, sums, splat64(INFINITY))
            store64(walk.floor + at, min64(load64(walk.floor + at), sums))
    return near & lanes


cdef inline void read_leaf(
    Norm norm, Py_ssize_t d, Walk* walk, const Node* leaf, uint64_t lanes
) noexcept nogil:
    cdef Py_ssize_t lane, at, count = leaf.stop - leaf.start
    cdef const double* block = walk.blocks + leaf.start * d
    cdef double[MOST_LEAF_ROWS] sums
    cdef f64v* pair
    cdef f64v limit
    cdef uint64_t hits
    while lanes:
        lane = first_bit(lanes)
        lanes &= lanes - 1
        limit, hits, at = splat64(walk.limit[lane]), 0, 0
        while at < count:
            pair = <f64v*>(sums + at)
            column_sums(norm, block + at, count, walk.points + lane * d, d, pair)
            hits |= <uint64_t>(not_above64(pair[0], limit) | not_above64(pair[1], limit) << LANES64) << at
            at += PANEL64
        hits &= first_bits(count)
        walk.floor[lane] = 0
        walk.rows_read += count
        if hits and walk.row_labels == NULL:
            list_hits(walk, lane, leaf, sums, hits)
        elif hits:
            hits &= ~having_label(walk.row_labels + leaf.start, count, walk.label[lane])
            if hits:
                keep_best_hit(walk, lane, leaf.start, sums, hits)


cdef void list_hits(
    Walk* walk, Py_ssize_t lane, const Node* leaf, const double* sums, uint64_t hits
) noexcept nogil:
    cdef Lists lists = walk.lists
    cdef Py_ssize_t at, last = (lane + 1) * lists.width - 1
    cdef double key = -1
    if leaf.start <= walk.row[lane] < leaf.stop:
        hits &= ~(<uint64_t>1 << walk.row[lane] - leaf.start)
    while hits:
        at = first_bit(hits)
        hits &= hits - 1
        key = distance_of(walk.shape, sums[at])
        offer(&lists, lane, key, leaf.start + at)
    if key == lists.radius[lane]:
        walk.tied[lane], walk.rank[lane] = sums[at], lists.rank[lists.items[last]]
    walk.limit[lane] = min(walk.limit[lane], sum_above(walk.shape, lists.radius[lane]))


cdef void keep_best_hit(
    Walk* walk, Py_ssize_t lane, Py_ssize_t start, const double* sums, uint64_t hits
) noexcept nogil:
    cdef const int32_t* rank = walk.lists.rank + start
    cdef const double* cores = walk.lists.cores
    cdef double distance, length, limit = walk.limit[lane]
    cdef Py_ssize_t at
    while hits:
        at = first_bit(hits)
        hits &= hits - 1
        if sums[at] > limit:
            continue
        length = distance = distance_of(walk.shape, sums[at])
        if cores != NULL:
            length = max(distance, cores[walk.row[lane]], cores[start + at])
        if length < walk.length[lane] or (length == walk.length[lane] and rank[at] < walk.rank[lane]):
            walk.length[lane], walk.nearest[lane], walk.rank[lane] = length, start + at, rank[at]
            walk.tied[lane] = sums[at] if length == distance else INFINITY
            limit = min(limit, sum_above(walk.shape, length))
    cdef int32_t label = walk.label[lane]
    length = walk.length[lane]
    if length < walk.bound[lane]:
        for at in range(walk.count):
            walk.bound[at] = min(walk.bound[at], length if walk.label[at] == label else INFINITY)
            walk.limit[at] = min(walk.limit[at], limit if walk.label[at] == label else INFINITY)


cdef void visit(Norm norm, Py_ssize_t d, Walk* walk, Py_ssize_t node, uint64_t lanes) noexcept nogil:
    cdef Py_ssize_t near = node + 1, far = walk.nodes[node].right
    if walk.row_labels != NULL and walk.node_labels[node] >= 0:
        lanes &= ~having_label(walk.label, walk.count, walk.node_labels[node])
    lanes = reaching(norm, d, walk, node, lanes)
    if not lanes:
        return
    if not far:
        read_leaf(norm, d, walk, &walk.nodes[node], lanes)
        return
    cdef const double* point = walk.points + first_bit(lanes) * d
    cdef double to_near = box_sum(norm, walk.boxes + 2 * d * near, point, d)
    cdef double to_far = box_sum(norm, walk.boxes + 2 * d * far, point, d)
    if to_far < to_near or (to_far == to_near and walk.least_ranks[far] < walk.least_ranks[near]):
        near, far = far, near
    visit(norm, d, walk, near, lanes)
    visit(norm, d, walk, far, lanes)


cdef inline void limit_lists(
    Norm norm, Py_ssize_t d, Py_ssize_t width, Walk* walk, const Node* leaf
) noexcept nogil:
    # Most of a list comes from the query's own leaf. Finding the last sum first, in lanes and without a
    # branch, spares the insertions that would be undone. One place more allows for the query itself.
    cdef f64v[MOST_BOUNDED + 1] least
    cdef f64v sums, values
    cdef Py_ssize_t at = 0, r, j, k, count = leaf.stop - leaf.start
    cdef const double* block = walk.blocks + leaf.start * d
    while at < walk.count:
        for k in range(width + 1):
            least[k] = splat64(INFINITY)
        for r in range(count):
            sums = splat64(0)
            for j in range(d):
                values = load64(walk.columns + j * MOST_LEAF_ROWS + at)
                sums = add_differences(norm, sums, values - splat64(block[j * count + r]))
            for k in reversed(range(1, width + 1)):
                least[k] = min64(least[k], max64(least[k - 1], sums))
            least[0] = min64(least[0], sums)
        store64(walk.limit + at, least[width])
        at += LANES64
    for at in range(walk.count):
        walk.limit[at] = sum_above(walk.shape, distance_of(walk.shape, walk.limit[at]))


cdef void climb(Norm norm, Py_ssize_t d, Walk* walk, Py_ssize_t node) noexcept nogil:
    cdef uint64_t lanes = first_bits(walk.count)
    cdef const Node* leaf = &walk.nodes[node]
    cdef Py_ssize_t parent
    if walk.lists.width == SHORT_LIST:
        limit_lists(norm, d, SHORT_LIST, walk, leaf)
    elif 0 < walk.lists.width < min(leaf.stop - leaf.start, MOST_BOUNDED):
        limit_lists(norm, d, walk.lists.width, walk, leaf)
    visit(norm, d, walk, node, lanes)
    while node:
        parent = walk.nodes[node].parent
        visit(norm, d, walk, parent + 1 + walk.nodes[parent].right - node, lanes)  # the other child
        node = parent


cdef void walk_from(Walk* walk, Py_ssize_t leaf) noexcept nogil:
    # The compiler makes a copy of the walk for each set of constants.
    if walk.norm != SQUARES:
        climb(walk.norm, walk.d, walk, leaf)
    elif walk.d == 2:
        climb(SQUARES, 2, walk, leaf)
    elif walk.d == 3:
        climb(SQUARES, 3, walk, leaf)
    else:
        climb(SQUARES, walk.d, walk, leaf)


cdef inline double sum_below(Shape shape, double distance) noexcept nogil:
    # A sum that gives this distance or less.
    cdef double root = 2 * sin(distance / 2) if shape == ARC else distance
    return (distance if shape == SUM else 2 * distance if shape == HALF else root * root) * (1 - 2.0 ** -49)


@cython.final
cdef class TreeSearch:
    """The rows of `reader` in their tree, copied in float64."""

    def __init__(self, KdTree tree, RowReader reader, int norm, Shape shape, pool):
        self.tree, self.reader, self.norm, self.shape, self.pool = tree, reader, <Norm>norm, shape, pool
        self.blocks = np.zeros(tree.n * tree.d + PANEL64)
        self.node_labels, self.least_ranks = np.empty((2, tree.n_nodes), np.int32)
        self.cores = self.least_cores = self.row_labels = None
        self.branches = np.flatnonzero(tree.nodes[:, 2] != 0)[::-1]
        pack = bind(self, <Method>TreeSearch.pack_leaves, tree.d * sizeof(double))
        pool.over(pack, len(tree.leaves), (3 + tree.d) * tree.n / len(tree.leaves))
        cdef int32_t* least = &self.least_ranks[0]
        cdef Py_ssize_t node
        for node in self.branches:
            least[node] = min(least[node + 1], least[tree.node_at[node].right])

    def set_cores(self, cores):
        """From now on, searches by label measure mutual reachability."""
        cdef const double[::1] of_leaves = np.minimum.reduceat(cores, self.tree.nodes[self.tree.leaves, 0])
        cdef double[::1] least = np.empty(self.tree.n_nodes)
        cdef Py_ssize_t leaf, node
        for leaf in range(len(of_leaves)):
            least[self.tree.leaf_at[leaf]] = sum_below(self.shape, of_leaves[leaf])
        for node in self.branches:
            least[node] = min(least[node + 1], least[self.tree.node_at[node].right])
        self.cores, self.least_cores = cores, least

    cdef set_labels(self, const int32_t[::1] row_labels):
        cdef int32_t* labels = &self.node_labels[0]
        cdef Py_ssize_t node
        self.row_labels = row_labels
        self.pool.over(bind(self, <Method>TreeSearch.label_leaves), len(self.tree.leaves), 15)
        for node in self.branches:
            labels[node] = labels[node + 1] | -(labels[node + 1] != labels[self.tree.node_at[node].right])

    cdef int pack_leaves(self, Task* task) except -1 nogil:
        cdef Py_ssize_t leaf, i, j, d = self.tree.d
        cdef const double* row
        cdef Node node
        for leaf in range(task.start, task.stop):
            node = self.tree.node_at[self.tree.leaf_at[leaf]]
            self.least_ranks[self.tree.leaf_at[leaf]] = self.tree.row_at[node.start]  # ranks rise in a leaf
            for i in range(node.start, node.stop):
                prefetch_row(&self.reader.table, self.tree.row_at[min(i + 32, self.tree.n - 1)])
                row = read_row(&self.reader.table, self.tree.row_at[i], <double*>task.scratch)
                for j in range(d):
                    self.blocks[node.start * d + j * (node.stop - node.start) + i - node.start] = row[j]
        return 0

    cdef int label_leaves(self, Task* task) except -1 nogil:
        cdef Py_ssize_t leaf, node, count
        cdef const int32_t* labels
        cdef uint64_t mixed
        for leaf in range(task.start, task.stop):
            node = self.tree.leaf_at[leaf]
            labels = &self.row_labels[self.tree.node_at[node].start]
            count = self.tree.node_at[node].stop - self.tree.node_at[node].start
            mixed = ~having_label(labels, count, labels[0]) & first_bits(count)
            self.node_labels[node] = -1 if mixed else labels[0]
        return 0

    cdef void prepare(self, Walk* walk, bint by_label) noexcept nogil:
        memset(walk, 0, sizeof(Walk))
        walk.norm, walk.shape, walk.d = self.norm, self.shape, self.tree.d
        walk.nodes, walk.boxes, walk.blocks = self.tree.node_at, self.tree.box_at, &self.blocks[0]
        walk.least_ranks, walk.lists.rank = &self.least_ranks[0], self.tree.row_at
        if by_label:
            walk.row_labels, walk.node_labels = &self.row_labels[0], &self.node_labels[0]
        if by_label and self.cores is not None:
            walk.lists.cores, walk.least_cores = &self.cores[0], &self.least_cores[0]

    cdef void fill_lists(self, Walk* walk, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t lane
        for lane in range(walk.count):
            clear(&walk.lists, lane)
        walk_from(walk, leaf)

    cdef void enlist(self, Walk* walk, const Node* leaf, Py_ssize_t i, double bound) noexcept nogil:
        cdef Py_ssize_t lane = add_row(walk, leaf, i)
        walk.label[lane], walk.bound[lane] = walk.row_labels[i], bound
        walk.limit[lane] = sum_above(walk.shape, bound)
        walk.length[lane] = walk.floor[lane] = INFINITY

    cdef void seek(self, Walk* walk, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t lane
        cdef Shape below = ROOT if walk.shape == ARC else walk.shape  # a chord is quicker than an arc
        walk_from(walk, leaf)
        for lane in range(walk.count):
            if walk.length[lane] != walk.bound[lane] or walk.length[lane] == INFINITY:
                walk.nearest[lane] = -1
                walk.length[lane] = max(walk.bound[lane], distance_of(below, walk.floor[lane]))
