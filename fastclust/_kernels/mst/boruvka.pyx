"""The searches of Boruvka's algorithm in a kd-tree. Rows are numbered in the tree's order.

The rows of a leaf walk the tree together, one in each lane. A box is measured with the very operations that
measure a row, so rounding cannot put it beyond a row that it holds.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from ..core.bitmask cimport first_bits
from ..core.simd cimport (
    LANES32, LANES64, abs64, equal_lanes, f64v, first_bit, i32v, load64, max64, min64, not_above64, outside64,
    pick64, prefetch, splat64, splat_int, store64,
)
from ..core.tile cimport PANEL64, SQUARES, Norm, add_differences, column_sums
from ..neighbors.kdtree cimport KdTree, Node
from ..neighbors.knn_lists cimport Lists, offer
from ..neighbors.leaf_rows cimport MOST_COLUMNS, MOST_LEAF_ROWS, box_sum, sibling_of
from .components cimport Forest

import numpy as np


cdef enum:
    WIDTH = 4  # of the lists, which then fit in registers
    REMEMBERED = 256

LIST_WIDTH, COLUMN_LIMIT = WIDTH, MOST_COLUMNS


# The rows of one leaf that seek a neighbour, and the tree that they walk.
cdef struct Walk:
    Norm norm
    Py_ssize_t d
    const Node* nodes
    const double* boxes
    const double* blocks
    const int32_t* row_labels
    const int32_t* node_labels  # -1 where a node's rows lie in several components
    const int32_t* least_ranks  # of each node's rows
    const Lists* lists
    bint listing                # whether they fill their lists, or seek their components' shortest edges

    Py_ssize_t count
    int32_t[MOST_LEAF_ROWS] row, label, nearest
    double[MOST_LEAF_ROWS] limit  # anything farther is of no use
    double[MOST_LEAF_ROWS] found  # the distance of `nearest`
    double[MOST_LEAF_ROWS] rank   # and its rank
    double[MOST_LEAF_ROWS] floor  # the distance of the nearest box passed over, or 0 once a leaf was read
    double[MOST_COLUMNS * MOST_LEAF_ROWS] columns, points  # their values by column, and by row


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
    cdef f64v sums, value, limit
    while left:
        at = first_bit(left) & ~(LANES64 - 1)
        left &= ~(first_bits(LANES64) << at)
        sums = splat64(0)
        for j in range(d):
            value = load64(walk.columns + j * MOST_LEAF_ROWS + at)
            sums = add_differences(norm, sums, outside64(value, splat64(box[j]), splat64(box[d + j])))
        limit = load64(walk.limit + at)
        near |= <uint64_t>not_above64(sums, limit) << at
        if not walk.listing:
            near &= ~(<uint64_t>(
                not_above64(load64(walk.found + at), sums)
                & not_above64(load64(walk.rank + at), splat64(walk.least_ranks[node]))
            ) << at)
        store64(walk.floor + at, min64(load64(walk.floor + at), pick64(limit, sums, sums, splat64(INFINITY))))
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
        if hits and walk.listing:
            list_hits(walk, lane, leaf.start, sums, hits)
        elif hits:
            hits &= ~having_label(walk.row_labels + leaf.start, count, walk.label[lane])
            if hits:
                keep_best_hit(walk, lane, leaf.start, sums, hits)


cdef inline void list_hits(
    Walk* walk, Py_ssize_t lane, Py_ssize_t start, const double* sums, uint64_t hits
) noexcept nogil:
    cdef Py_ssize_t at, i = walk.row[lane]
    cdef Lists lists = walk.lists[0]
    lists.width = WIDTH
    while hits:
        at = first_bit(hits)
        hits &= hits - 1
        offer(&lists, i, sums[at], start + at)
    walk.limit[lane] = lists.radius[i]


cdef inline void list_own_leaf(Norm norm, Py_ssize_t d, Walk* walk) noexcept nogil:
    # Most of a list comes from the row's own leaf, so these insertions are made in lanes, without a branch.
    # The rows of a leaf rise in rank, so a tie goes behind.
    cdef f64v[WIDTH] keys, items
    cdef f64v values, sums, item, own
    cdef double[LANES64] places
    cdef Py_ssize_t first = 0, other, j, k, lane, i
    while first < walk.count:
        for lane in range(LANES64):
            places[lane] = first + lane
        own = load64(places)
        for k in range(WIDTH):
            keys[k], items[k] = splat64(INFINITY), splat64(-1 - walk.row[0])
        for other in range(walk.count):
            item = splat64(other)
            sums = pick64(abs64(own - item), splat64(0.5), splat64(INFINITY), splat64(0))
            for j in range(d):
                values = load64(walk.columns + j * MOST_LEAF_ROWS + first)
                sums = add_differences(norm, sums, values - splat64(walk.points[other * d + j]))
            for k in reversed(range(1, WIDTH)):
                items[k] = pick64(sums, keys[k - 1], items[k - 1], pick64(sums, keys[k], item, items[k]))
                keys[k] = min64(keys[k], max64(keys[k - 1], sums))
            items[0], keys[0] = pick64(sums, keys[0], item, items[0]), min64(keys[0], sums)
        store64(walk.limit + first, keys[WIDTH - 1])
        for lane in range(min(<Py_ssize_t>LANES64, walk.count - first)):
            i = walk.row[first + lane]
            for k in range(WIDTH):
                walk.lists.keys[i * WIDTH + k] = (<double*>&keys[k])[lane]
                walk.lists.items[i * WIDTH + k] = walk.row[0] + <int32_t>(<double*>&items[k])[lane]
            walk.lists.radius[i] = walk.limit[first + lane]
        first += LANES64


cdef void keep_best_hit(
    Walk* walk, Py_ssize_t lane, Py_ssize_t start, const double* sums, uint64_t hits
) noexcept nogil:
    cdef const int32_t* rank = walk.lists.rank
    cdef Py_ssize_t at
    while hits:
        at = first_bit(hits)
        hits &= hits - 1
        if sums[at] < walk.found[lane] or (
            sums[at] == walk.found[lane] and rank[start + at] < walk.rank[lane]
        ):
            walk.found[lane], walk.nearest[lane], walk.rank[lane] = sums[at], start + at, rank[start + at]
    cdef double found = walk.found[lane]
    for at in range(walk.count):
        walk.limit[at] = min(walk.limit[at], found if walk.label[at] == walk.label[lane] else INFINITY)


cdef void visit(Norm norm, Py_ssize_t d, Walk* walk, Py_ssize_t node, uint64_t lanes) noexcept nogil:
    cdef Py_ssize_t near = node + 1, far = walk.nodes[node].right
    if not walk.listing and walk.node_labels[node] >= 0:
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


cdef void climb(Norm norm, Py_ssize_t d, Walk* walk, Py_ssize_t node) noexcept nogil:
    cdef uint64_t lanes = first_bits(walk.count)
    if walk.listing:
        list_own_leaf(norm, d, walk)
    else:
        visit(norm, d, walk, node, lanes)
    while node:
        visit(norm, d, walk, sibling_of(walk.nodes, node), lanes)
        node = walk.nodes[node].parent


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


cdef inline void enlist(Walk* walk, const Node* leaf, Py_ssize_t i, double limit) noexcept nogil:
    cdef Py_ssize_t j, lane = walk.count, d = walk.d, count = leaf.stop - leaf.start
    cdef const double* values = walk.blocks + leaf.start * d + i - leaf.start
    walk.count += 1
    walk.row[lane], walk.label[lane], walk.limit[lane] = i, walk.row_labels[i], limit
    walk.found[lane] = walk.rank[lane] = walk.floor[lane] = INFINITY
    for j in range(d):
        walk.columns[j * MOST_LEAF_ROWS + lane] = walk.points[lane * d + j] = values[j * count]


@cython.final
cdef class TreeSearch:
    """Finds the edges of `forest` in a tree over `points`. Methods take a range of leaves."""

    cdef KdTree tree
    cdef Forest forest
    cdef const double[:, ::1] points
    cdef double[::1] blocks
    cdef int32_t[::1] node_labels, least_ranks
    cdef Norm norm

    def __init__(self, KdTree tree, const double[:, ::1] points, int norm, Forest forest):
        self.tree, self.points, self.norm, self.forest = tree, points, <Norm>norm, forest
        self.blocks = np.zeros(tree.n * tree.d + PANEL64)
        self.node_labels, self.least_ranks = np.full((2, tree.n_nodes), -1, np.int32)
        cdef Py_ssize_t node, right
        for node in reversed(range(tree.n_nodes)):
            right = tree.node_at[node].right
            if right:
                self.least_ranks[node] = min(self.least_ranks[node + 1], self.least_ranks[right])
            else:  # the rows of a leaf rise in rank
                self.least_ranks[node] = tree.row_at[tree.node_at[node].start]

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        cdef Py_ssize_t leaf, i, j, count, d = self.tree.d
        cdef double* values
        cdef const Node* node
        with nogil:
            for leaf in range(first, last):
                node = &self.tree.node_at[self.tree.leaf_at[leaf]]
                count = node.stop - node.start
                for i in range(node.start, node.stop):
                    prefetch(&self.points[self.tree.row_at[min(i + 32, self.tree.n - 1)], 0])
                    values = &self.blocks[node.start * d + i - node.start]
                    for j in range(d):
                        values[j * count] = self.points[self.tree.row_at[i], j]

    def list_neighbors(self, Py_ssize_t first, Py_ssize_t last):
        """Fill the lists of candidates, before the first round."""
        cdef Walk walk
        cdef Py_ssize_t leaf, i
        cdef const Node* node
        with nogil:
            self.prepare(&walk, True)
            for leaf in range(first, last):
                node, walk.count = &walk.nodes[self.tree.leaf_at[leaf]], 0
                for i in range(node.start, node.stop):
                    enlist(&walk, node, i, INFINITY)
                walk_from(&walk, self.tree.leaf_at[leaf])

    def label_nodes(self):
        cdef const Node* nodes = self.tree.node_at
        cdef const int32_t* row_labels = &self.forest.label[0]
        cdef int32_t* labels = &self.node_labels[0]
        cdef Py_ssize_t node, count
        cdef uint64_t same
        with nogil:
            for node in reversed(range(self.tree.n_nodes)):
                if nodes[node].right:
                    labels[node] = labels[node + 1] if labels[node + 1] == labels[nodes[node].right] else -1
                else:
                    labels[node], count = row_labels[nodes[node].start], nodes[node].stop - nodes[node].start
                    same = having_label(row_labels + nodes[node].start, count, labels[node])
                    labels[node] = -1 if ~same & first_bits(count) else labels[node]

    def search(self, Py_ssize_t first, Py_ssize_t last):
        """Search for the doubtful rows. Returns those that found an edge for their component."""
        cdef const Node* nodes = self.tree.node_at
        cdef const int32_t* leaves = self.tree.leaf_at
        cdef Py_ssize_t n_rows = nodes[leaves[last - 1]].stop - nodes[leaves[first]].start
        cdef int32_t[::1] finders = np.empty(n_rows, np.int32)
        cdef Forest forest = self.forest
        cdef Walk walk
        # The shortest edges that this task has found, since it may not write to components that others share.
        cdef int32_t[REMEMBERED] known_label
        cdef double[REMEMBERED] known_length
        cdef Py_ssize_t leaf, lane, i, label, count = 0
        cdef double limit
        with nogil:
            self.prepare(&walk, False)
            for i in range(REMEMBERED):
                known_label[i] = -1
            for leaf in range(first, last):
                walk.count = 0
                for i in range(nodes[leaves[leaf]].start, nodes[leaves[leaf]].stop):
                    label = forest.label[i]
                    limit = forest.shortest[label]
                    if (forest.nearest[i] < 0) & (forest.reach[i] <= limit):
                        if known_label[label % REMEMBERED] == label:
                            limit = known_length[label % REMEMBERED]
                        enlist(&walk, &nodes[leaves[leaf]], i, limit)
                if walk.count:
                    walk_from(&walk, leaves[leaf])
                for lane in range(walk.count):
                    i, label, limit = walk.row[lane], walk.label[lane], walk.limit[lane]
                    if walk.found[lane] == limit:
                        forest.nearest[i], forest.reach[i] = walk.nearest[lane], limit
                        known_label[label % REMEMBERED], known_length[label % REMEMBERED] = label, limit
                        finders[count] = i
                        count += 1
                    else:
                        forest.reach[i] = max(forest.reach[i], limit, walk.floor[lane])
        return finders.base[:count].copy()

    cdef void prepare(self, Walk* walk, bint listing) noexcept nogil:
        memset(walk, 0, sizeof(Walk))
        walk.norm, walk.d, walk.listing = self.norm, self.tree.d, listing
        walk.nodes, walk.boxes, walk.blocks = self.tree.node_at, self.tree.box_at, &self.blocks[0]
        walk.row_labels, walk.node_labels = &self.forest.label[0], &self.node_labels[0]
        walk.least_ranks, walk.lists = &self.least_ranks[0], &self.forest.candidates.lists
