"""Joins the leaves that kd_sort.pyx has made into a tree, by the depths of the cuts between them."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr, memcpy

from ..core.dispatcher cimport Step, Task

import numpy as np


cdef enum:
    SUBTREES = 128
    FEWEST_LEAVES = 256  # that are worth a subtree

# The leaves from `first` to before `last` lie under `node`.
cdef struct Span:
    int32_t node, parent, first, last


@cython.final
cdef class Joining(Step):
    """Writes the nodes of `tree` over the leaves from left to right. Its items are subtrees."""

    cdef KdTree tree
    cdef const int32_t[::1] starts
    cdef const uint8_t[::1] depths  # of the cut before each leaf
    cdef const double[:, :, ::1] leaf_boxes
    cdef int32_t[:, ::1] subtrees
    cdef Py_ssize_t count

    cdef void find_subtrees(self, Span span, Py_ssize_t most_leaves) noexcept nogil:
        if span.last - span.first <= most_leaves:
            (<Span*>&self.subtrees[self.count, 0])[0] = span
            self.count += 1
            return
        cdef Span right = self.right_of(span)
        self.find_subtrees(Span(span.node + 1, span.node, span.first, right.first), most_leaves)
        self.find_subtrees(right, most_leaves)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r
        for r in range(task.start, task.stop):
            self.join((<Span*>&self.subtrees[r, 0])[0], 0)
        return 0

    cdef inline Span right_of(self, Span span) noexcept nogil:
        cdef const uint8_t* depths = &self.depths[0]
        cdef Py_ssize_t j, middle = span.first + 1
        cdef uint8_t shallowest = DEEPEST_CUT
        for j in range(span.first + 1, span.last):
            shallowest = min(shallowest, depths[j])
        if shallowest == DEEPEST_CUT:
            middle = (<Py_ssize_t>span.first + span.last) // 2
        middle = <const uint8_t*>memchr(depths + middle, shallowest, span.last - middle) - depths
        return Span(span.node + 2 * (middle - span.first), span.node, middle, span.last)

    cdef void join(self, Span span, Py_ssize_t joined) noexcept nogil:
        # Subtrees of up to `joined` leaves are there already.
        cdef Py_ssize_t j, d = self.tree.d
        cdef Node* node = <Node*>self.tree.node_at + span.node
        cdef double* box = <double*>self.tree.box_at + 2 * d * span.node
        if span.last - span.first <= joined:
            return
        node[0] = Node(self.starts[span.first], self.starts[span.last], 0, span.parent)
        if span.last - span.first == 1:
            (<int32_t*>self.tree.leaf_at)[span.first] = span.node
            memcpy(box, &self.leaf_boxes[span.first, 0, 0], 2 * d * sizeof(double))
            return
        cdef Span right = self.right_of(span)
        cdef const double* right_box = self.tree.box_at + 2 * d * right.node
        node.right = right.node
        self.join(Span(span.node + 1, span.node, span.first, right.first), joined)
        self.join(right, joined)
        for j in range(d):
            box[j], box[d + j] = min(box[2 * d + j], right_box[j]), max(box[3 * d + j], right_box[d + j])


cdef class KdTree:
    """Nested boxes over the rows. It holds their order, not their values: see kdtree.pxd."""

    def __init__(
        self, const int32_t[::1] order, const int32_t[::1] starts, const uint8_t[::1] depths,
        const double[:, :, ::1] leaf_boxes, pool,
    ):
        cdef Py_ssize_t n_leaves = leaf_boxes.shape[0]
        self.n, self.d, self.n_nodes = order.shape[0], leaf_boxes.shape[2], 2 * n_leaves - 1
        cdef int32_t[:, ::1] nodes = np.empty((self.n_nodes, 4), np.int32)
        cdef double[:, :, ::1] boxes = np.empty((self.n_nodes, 2, self.d))
        cdef int32_t[::1] leaves = np.empty(n_leaves, np.int32)
        self.order, self.nodes, self.boxes, self.leaves = order.base, nodes.base, boxes.base, leaves.base
        self.row_at, self.node_at = &order[0], <Node*>&nodes[0, 0]
        self.box_at, self.leaf_at = &boxes[0, 0, 0], &leaves[0]
        cdef Py_ssize_t most_leaves = max(n_leaves // SUBTREES, FEWEST_LEAVES)
        cdef Span root = Span(0, -1, 0, n_leaves)
        cdef Joining joining = Joining()
        joining.tree, joining.starts, joining.depths, joining.leaf_boxes = self, starts, depths, leaf_boxes
        joining.subtrees = np.empty((n_leaves, 4), np.int32)
        joining.find_subtrees(root, most_leaves)
        pool.over(joining, joining.count, (25 + 3.0 * self.d) * n_leaves / joining.count)
        joining.join(root, most_leaves)
