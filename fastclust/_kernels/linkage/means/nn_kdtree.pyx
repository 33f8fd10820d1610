"""Finds nearest clusters in a kd-tree of their means.

A lone search waits for each step before it can take the next, so several levels of the kd-tree are made one
wide node, whose children are measured in lanes. The tree holds the means rounded to float64, which only
filters: `means` decides. A merged cluster stays where its heavier part was, and the boxes above grow.
"""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, fabs, nextafter
from libc.stdint cimport int32_t, uint64_t

from ...core.dispatcher cimport Method as StepMethod, Task, bind
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, lowest64, max64, min64, not_above64, outside64, prefetch, splat64,
    store64,
)
from ...neighbors.kdtree cimport MOST_COLUMNS, MOST_LEAF_ROWS, KdTree, Node
from ...rows.pages cimport touch
from ..clusters cimport WARD, Merge
from ..merge_loop cimport NEVER, MergeLoop, is_nearer, set_nearest
from .centroids cimport DenseMeans, cost_of, offset_of, squared_distance
from .farthest cimport LOWS, MergeBoxes

import numpy as np


cdef enum:
    USUAL_CHILDREN = 16
    MOST_CHILDREN = 32

# If rounding moves two means by e and f, their distance g grows to at most g + e + f, whose square is at most
# (1 + t) g^2 + 2 (1 + 1/t) (e^2 + f^2) for any t. These are for t = 2^-8, with room to spare for the sums:
# divisors grow by the first, and each variance loses the last times e^2.
cdef double STRETCH = 1 + 2.0 ** -7
cdef double SHRINK = 1 / STRETCH
cdef double SLACK = 2.0 ** 10

# Read from the right place, these are infinite from some lane on, and in one lane.
cdef double[2 * MOST_LEAF_ROWS] SPARE, OWN
for _lane in range(2 * MOST_LEAF_ROWS):
    SPARE[_lane] = INFINITY if _lane >= MOST_LEAF_ROWS else -INFINITY
    OWN[_lane] = INFINITY if _lane == MOST_LEAF_ROWS else -INFINITY


# A block has one value for each child in each column: the least variance, the greatest divisor, the d lows
# and, unless the children are clusters, the d highs. An absorbed cluster has an infinite variance.
cdef struct WideNode:
    double* block
    int32_t first, count  # the children are consecutive
    int32_t parent
    bint is_leaf

cdef struct Query:
    Py_ssize_t item, nearest
    double[MOST_COLUMNS] point
    double variance, divisor
    bint weighted  # whether divisors differ; otherwise each is a half
    double best
    double radius  # the greatest bound of a cluster that may be as near
    double[LOWS + 2 * MOST_COLUMNS] part  # under COMPLETE


@cython.final
cdef class KdTreeLoop(MergeLoop):
    """`means` are in the order of `tree`, and hold their rows in float64. COMPLETE needs `boxes`."""

    cdef readonly DenseMeans means
    cdef MergeBoxes boxes
    cdef WideNode* nodes
    cdef double* blocks
    cdef double* padding  # for the spare lanes of the last block
    cdef int32_t[::1] leaf_of
    cdef object storage
    cdef Py_ssize_t d
    # A twig is a node of a few leaves and nothing else. Its leaves come after all the upper nodes.
    cdef Py_ssize_t n_upper
    cdef int32_t[::1] roots, leaves  # for each upper node, the binary one that it stands for, and its leaves
    cdef const Node* binary          # while the nodes are made

    def __init__(self, DenseMeans means, KdTree tree, MergeBoxes boxes, pool, earlier, chosen):
        MergeLoop.__init__(self, means, pool, earlier, chosen)
        cdef Py_ssize_t n = tree.n, d = tree.d
        cdef char[::1] nodes = np.empty(tree.n_nodes * sizeof(WideNode), np.int8)
        cdef double[::1] blocks = np.empty(n * (d + 2) + tree.n_nodes * (2 * d + 2) + LANES64)
        self.roots, self.leaves = np.empty((2, tree.n_nodes), np.int32)
        self.means, self.d, self.search_ns, self.merge_ns = means, d, min(100 * 1.7 ** d, n * d), 50 + 10 * d
        self.boxes = boxes
        if boxes is not None:
            self.search_ns *= 4
        self.storage, self.nodes, self.leaf_of = (nodes, blocks), <WideNode*>&nodes[0], np.empty(n, np.int32)
        touch((blocks.base[: n * (d + 2)], self.leaf_of.base), pool)
        self.binary, self.blocks = tree.node_at, &blocks[0]
        with nogil:
            self.widen(tree.n_nodes)
        pool.over(bind(self, <StepMethod>KdTreeLoop.pack_leaves), self.n_upper, 15 * d * n / self.n_upper)
        self.enclose_branches()

    def end_round(self):
        """Fit the boxes to the clusters again."""
        node_ns = 2.0 * self.d * self.n / self.n_upper
        self.pool.over(bind(self, <StepMethod>KdTreeLoop.enclose_twigs), self.n_upper, node_ns)
        self.enclose_branches()

    cdef int pack_leaves(self, Task* task) except -1 nogil:
        cdef Py_ssize_t w, node, child
        if task.index == 0:
            store64(self.padding, splat64(0))
        for w in range(task.start, task.stop):
            if self.leaves[w] == 1:
                self.pack_leaf(w, self.roots[w])
            elif self.leaves[w] <= USUAL_CHILDREN:
                child = self.nodes[w].first
                for node in range(self.roots[w], self.roots[w] + 2 * self.leaves[w] - 1):
                    if not self.binary[node].right:
                        self.nodes[child].parent = w
                        self.pack_leaf(child, node)
                        child += 1
            self.enclose_twig(w)
        return 0

    cdef void pack_leaf(self, Py_ssize_t w, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t i, start = self.binary[node].start, stop = self.binary[node].stop
        cdef double* block = self.blocks + start * (self.d + 2)
        self.nodes[w] = WideNode(block, start, stop - start, self.nodes[w].parent, True)
        for i in range(start, stop):
            self.leaf_of[i] = w
            self.write(i)

    cdef int enclose_twigs(self, Task* task) except -1 nogil:
        cdef Py_ssize_t w
        for w in range(task.start, task.stop):
            self.enclose_twig(w)
        return 0

    cdef void enclose_twig(self, Py_ssize_t w) noexcept nogil:
        # If the upper node w is a twig or a leaf.
        cdef Py_ssize_t child
        if 1 < self.leaves[w] <= USUAL_CHILDREN:
            for child in range(self.nodes[w].first, self.nodes[w].first + self.nodes[w].count):
                self.enclose(child)
        if w and self.leaves[w] <= USUAL_CHILDREN:
            self.enclose(w)

    cdef enclose_branches(self):
        cdef Py_ssize_t w
        with nogil:
            for w in reversed(range(1, self.n_upper)):
                if self.leaves[w] > USUAL_CHILDREN:
                    self.enclose(w)

    cdef void enclose(self, Py_ssize_t w) noexcept nogil:
        # Writes the box of node w into its parent.
        cdef const WideNode* node = &self.nodes[w]
        cdef const WideNode* parent = &self.nodes[node.parent]
        cdef double* box = parent.block + w - parent.first
        cdef Py_ssize_t j, d = self.d, count = node.count
        cdef const double* lows = node.block + 2 * count
        cdef const double* highs = lows if node.is_leaf else lows + d * count
        box[0], box[parent.count] = extreme(node.block, count, 1), extreme(node.block + count, count, -1)
        for j in range(d):
            box[(2 + j) * parent.count] = extreme(lows + j * count, count, 1)
            box[(2 + d + j) * parent.count] = extreme(highs + j * count, count, -1)

    cdef void widen(self, Py_ssize_t n_binary) noexcept nogil:
        # Makes the upper nodes but for the leaves among them.
        cdef Py_ssize_t at, count, w = 0, n_wide = 1
        cdef int32_t* roots = &self.roots[0]
        cdef int32_t* leaves = &self.leaves[0]
        cdef double* boxes = self.blocks + self.n * (self.d + 2)
        self.nodes[0].parent, roots[0], leaves[0] = -1, 0, (n_binary + 1) // 2
        while w < n_wide:
            if leaves[w] > USUAL_CHILDREN:
                roots[n_wide], leaves[n_wide] = roots[w], leaves[w]
                count = open_node(self.binary, roots + n_wide, leaves + n_wide)
                self.nodes[w].first, self.nodes[w].count = n_wide, count
                for at in range(count):
                    self.nodes[n_wide + at].parent = w
                n_wide += count
            w += 1
        self.n_upper = n_wide
        for w in range(self.n_upper):
            if 1 < leaves[w] <= USUAL_CHILDREN:
                self.nodes[w].first, self.nodes[w].count = n_wide, leaves[w]
                n_wide += leaves[w]
            if leaves[w] > 1:
                self.nodes[w].block, self.nodes[w].is_leaf = boxes, False
                boxes += self.nodes[w].count * (2 * self.d + 2)
        self.padding = boxes

    cdef int search(self, Py_ssize_t i, double limit, double* scratch) except -1 nogil:
        cdef Py_ssize_t j, child = i, node = self.leaf_of[i], count = self.nodes[node].count
        cdef const double* values = self.nodes[node].block + i - self.nodes[node].first
        cdef Query query
        query.item = i
        self.set_best(&query, -1, min(limit, DBL_MAX))
        if self.boxes is not None:
            self.describe(i, query.part)
        query.variance, query.divisor, query.weighted = values[0], values[count], self.means.method == WARD
        for j in range(self.d):
            query.point[j] = values[(2 + j) * count]
        while node >= 0:
            self.visit(&query, &self.nodes[node], child - self.nodes[node].first)
            child, node = node, self.nodes[node].parent
        set_nearest(self, i, query.nearest, query.best if query.nearest >= 0 else nextafter(limit, INFINITY))
        return 1

    cdef void before_merge(self, Py_ssize_t i, Py_ssize_t j, Py_ssize_t number) noexcept nogil:
        if self.boxes is not None:
            self.describe(i, &self.boxes.parts[number, 0, 0])
            self.describe(j, &self.boxes.parts[number, 1, 0])

    cdef void note_merge(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef const WideNode* leaf = &self.nodes[self.leaf_of[merge.gone]]
        leaf.block[merge.gone - leaf.first] = INFINITY
        self.write(merge.kept)
        if not self.in_round:
            self.grow_boxes(merge.kept)

    cdef void expect(self, Py_ssize_t i, int stage) noexcept nogil:
        # The second stage reads only what the first has fetched.
        cdef Py_ssize_t item = i, _
        if stage == 0:
            prefetch(&self.state[i])
            prefetch(&self.leaf_of[i])
        elif self.state[i].born != NEVER:
            prefetch(&self.nodes[self.leaf_of[i]])
            for _ in range(2):
                prefetch(&self.state[item])
                prefetch(&self.leaf_of[item])
                prefetch(&self.means.slot[item])
                prefetch(&self.means.moments_of[item])
                prefetch(anchor_of(self.means, item))
                prefetch(self.means.offsets + (item + 1) * self.d)
                item = max(self.state[i].nearest, 0)

    cdef void write(self, Py_ssize_t i) noexcept nogil:
        cdef const WideNode* leaf = &self.nodes[self.leaf_of[i]]
        cdef double* values = leaf.block + i - leaf.first
        cdef const double* offset = offset_of(self.means, i)
        cdef double value, error, variance = self.means.moments_of[i].variance
        cdef Py_ssize_t j
        for j in range(self.d):
            value = values[(2 + j) * leaf.count] = anchor_of(self.means, i)[j] + offset[j]
            # A huge value that stands for no data has no offset, and so no error.
            error = min(2.0 ** -53 * fabs(value), fabs(offset[j])) + 2.0 ** -51 * fabs(offset[j])
            variance -= SLACK * error * error
        values[0], values[leaf.count] = variance, self.means.moments_of[i].divisor * STRETCH

    cdef void grow_boxes(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t j, count, d = self.d, child = self.leaf_of[i]
        cdef const WideNode* node = &self.nodes[child]
        cdef const double* own = node.block + i - node.first
        cdef Py_ssize_t step = node.count
        cdef double* values
        cdef bint outside = True
        while outside and node.parent >= 0:
            j, node = node.parent, &self.nodes[node.parent]
            values, count, child = node.block + child - node.first, node.count, j
            outside = lower(values, own[0]) | lift(values + count, own[step])
            for j in range(2, d + 2):
                outside |= lower(values + j * count, own[j * step])
                outside |= lift(values + (d + j) * count, own[j * step])

    cdef void visit(self, Query* query, const WideNode* node, Py_ssize_t skipped) noexcept nogil:
        cdef double[MOST_LEAF_ROWS] lows
        cdef double lowest, exact
        cdef Py_ssize_t j
        if self.d == 2:  # constant loops are unrolled
            lowest = bound_children(2, query, node, skipped, lows)
        elif self.d == 3:
            lowest = bound_children(3, query, node, skipped, lows)
        else:
            lowest = bound_children(self.d, query, node, skipped, lows)
        if lowest > query.radius:
            return
        # The lowest goes first, and mostly leaves the others beyond the radius.
        cdef uint64_t waiting = lanes_within(lows, node.count, lowest), done = 0
        while waiting:
            j = node.first + first_bit(waiting)
            done |= waiting & (~waiting + 1)
            if node.is_leaf:
                exact = self.cost(query, j)
                if is_nearer(self.state, j, exact, query.nearest, query.best):
                    self.set_best(query, j, exact)
            else:
                self.visit(query, &self.nodes[j], -1)
            waiting = lanes_within(lows, node.count, query.radius) & ~done

    cdef inline void set_best(self, Query* query, Py_ssize_t nearest, double cost) noexcept nogil:
        query.nearest, query.best = nearest, cost
        query.radius = cost if self.boxes is None else min(self.boxes.squared_ceiling(cost), DBL_MAX)

    cdef inline void describe(self, Py_ssize_t i, double* part) noexcept nogil:
        self.boxes.describe(self.state[i].born - 1, anchor_of(self.means, i), part)

    cdef inline double cost(self, const Query* query, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t i = query.item
        cdef double[LOWS + 2 * MOST_COLUMNS] part
        if self.boxes is not None:
            self.describe(j, part)
            return self.boxes.farthest(query.part, part, query.best)
        cdef const double* x = anchor_of(self.means, i)
        return cost_of(self.means, i, j, squared_distance(self.means, i, x, j, anchor_of(self.means, j)))


cdef inline const double* anchor_of(DenseMeans means, Py_ssize_t i) noexcept nogil:
    return <const double*>means.table.data + i * means.d


cdef Py_ssize_t open_node(const Node* binary, int32_t* children, int32_t* leaves) noexcept nogil:
    # At first the node is its own only child. Splits the largest child until all are a whole level lower, so
    # that the lowest nodes are full too.
    cdef Py_ssize_t at, left_leaves, largest = 0, count = 1, size = 1
    while size * USUAL_CHILDREN < leaves[0]:
        size *= USUAL_CHILDREN
    while count < MOST_CHILDREN and leaves[largest] > size:
        children[count] = binary[children[largest]].right
        left_leaves = (children[count] - children[largest]) // 2  # since the nodes lie in preorder
        leaves[largest], leaves[count] = left_leaves, leaves[largest] - left_leaves
        children[largest] += 1
        count += 1
        for at in range(count):
            largest = at if leaves[at] > leaves[largest] else largest
    return count


cdef inline f64v bound_vector(
    Py_ssize_t d, bint is_leaf, const Query* query, const double* values, Py_ssize_t count
) noexcept nogil:
    cdef f64v value, low = load64(values) + splat64(query.variance)
    cdef const double* column
    cdef Py_ssize_t j
    for j in range(d):
        value, column = splat64(query.point[j]), values + (2 + j) * count
        if is_leaf:
            value -= load64(column)
        else:
            value = outside64(value, load64(column), load64(column + d * count))
        low += value * value
    if query.weighted:
        return low / (splat64(query.divisor) + load64(values + count))
    return low * splat64(SHRINK)


cdef inline double bound_children(
    Py_ssize_t d, const Query* query, const WideNode* node, Py_ssize_t skipped, double* lows
) noexcept nogil:
    # Writes a lower bound of the cost in each child, and returns the lowest. Spare lanes get infinity.
    cdef Py_ssize_t v, count = node.count
    cdef const double* block = node.block
    cdef const double* spare = &SPARE[MOST_LEAF_ROWS - count]
    cdef const double* own = &OWN[MOST_LEAF_ROWS - skipped if 0 <= skipped < count else 0]
    cdef f64v low, least = splat64(INFINITY)
    for v in range((count + LANES64 - 1) // LANES64):
        if node.is_leaf:
            low = bound_vector(d, True, query, block + v * LANES64, count)
        else:
            low = bound_vector(d, False, query, block + v * LANES64, count)
        low = max64(low, max64(load64(spare + v * LANES64), load64(own + v * LANES64)))
        store64(lows + v * LANES64, low)
        least = min64(least, low)
    return lowest64(least)


cdef inline uint64_t lanes_within(const double* values, Py_ssize_t count, double limit) noexcept nogil:
    cdef uint64_t lanes = 0
    cdef Py_ssize_t v
    for v in range((count + LANES64 - 1) // LANES64):
        lanes |= <uint64_t>not_above64(load64(values + v * LANES64), splat64(limit)) << v * LANES64
    return lanes


cdef inline double extreme(const double* values, Py_ssize_t count, double sign) noexcept nogil:
    # The least, or with a sign of -1 the greatest.
    cdef double least = INFINITY
    cdef Py_ssize_t at
    for at in range(count):
        least = min(least, sign * values[at])
    return sign * least


cdef inline bint lower(double* bound, double value) noexcept nogil:
    cdef bint moves = value < bound[0]
    bound[0] = min(bound[0], value)
    return moves


cdef inline bint lift(double* bound, double value) noexcept nogil:
    cdef bint moves = value > bound[0]
    bound[0] = max(bound[0], value)
    return moves
