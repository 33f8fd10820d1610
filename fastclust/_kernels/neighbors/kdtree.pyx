"""Joins the leaves that kd_sort.pyx has made into a tree, by the depths of the cuts between them."""

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr, memcpy

import numpy as np


# The leaves from left to right, and the arrays that their tree is written to.
cdef struct Joining:
    Py_ssize_t d
    const int32_t* starts
    const uint8_t* depths  # of the cut before each leaf
    const double* leaf_boxes
    int32_t* leaves
    Node* nodes
    double* boxes


cdef void join(
    const Joining* tree, Py_ssize_t node, Py_ssize_t parent, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t j, right, middle = first + 1, d = tree.d
    cdef double* box = tree.boxes + 2 * d * node
    cdef uint8_t shallowest = DEEPEST_CUT
    if last - first == 1:
        tree.nodes[node] = Node(tree.starts[first], tree.starts[last], 0, parent)
        tree.leaves[first] = node
        memcpy(box, tree.leaf_boxes + 2 * d * first, 2 * d * sizeof(double))
        return
    for j in range(first + 1, last):
        shallowest = min(shallowest, tree.depths[j])
    if shallowest == DEEPEST_CUT:
        middle = (first + last) // 2
    middle = <const uint8_t*>memchr(tree.depths + middle, shallowest, last - middle) - tree.depths
    right = node + 2 * (middle - first)
    tree.nodes[node] = Node(tree.starts[first], tree.starts[last], right, parent)
    join(tree, node + 1, node, first, middle)
    join(tree, right, node, middle, last)
    for j in range(d):
        box[j] = min(box[2 * d + j], tree.boxes[2 * d * right + j])
        box[d + j] = max(box[3 * d + j], tree.boxes[2 * d * right + d + j])


cdef class KdTree:
    """Nested boxes over the rows. It holds their order, not their values: see kdtree.pxd."""

    def __init__(
        self, const int32_t[::1] order, const int32_t[::1] starts, const uint8_t[::1] depths,
        const double[:, :, ::1] leaf_boxes,
    ):
        cdef Py_ssize_t n_leaves = leaf_boxes.shape[0]
        self.n, self.d, self.n_nodes = order.shape[0], leaf_boxes.shape[2], 2 * n_leaves - 1
        cdef int32_t[:, ::1] nodes = np.empty((self.n_nodes, 4), np.int32)
        cdef double[:, :, ::1] boxes = np.empty((self.n_nodes, 2, self.d))
        cdef int32_t[::1] leaves = np.empty(n_leaves, np.int32)
        cdef Joining tree = Joining(
            self.d, &starts[0], &depths[0], &leaf_boxes[0, 0, 0], &leaves[0], <Node*>&nodes[0, 0],
            &boxes[0, 0, 0],
        )
        with nogil:
            join(&tree, 0, -1, 0, n_leaves)
        self.order, self.nodes, self.boxes, self.leaves = order.base, nodes.base, boxes.base, leaves.base
        self.row_at, self.node_at, self.box_at, self.leaf_at = &order[0], tree.nodes, tree.boxes, tree.leaves
