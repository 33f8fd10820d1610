"""The boxes of a kd-tree's leaves, nested a few at a time, so that a centre meets several in one vector."""

cimport cython
from libc.math cimport INFINITY

from ..core.dispatcher cimport Step, Task

import numpy as np

cdef enum:
    FEWEST_PARTS = 16  # each starts from all centres, so they are as large as keeps the threads busy

TREE_COLUMNS = BOX_COLUMNS


cdef class BoxTree:
    def __init__(self, const double[:, :, ::1] leaf_boxes, pool):
        cdef Py_ssize_t d = leaf_boxes.shape[2]
        self.leaves = self.parts = leaf_boxes.shape[0]
        self.top = MOST_LEVELS - 1 - (self.leaves < FEWEST_PARTS << FAN_BITS * MOST_LEVELS)
        for level in range(self.top + 1):
            self.parts = (self.parts + FAN - 1) // FAN
            self.firsts[level + 1] = self.firsts[level] + self.parts
        self.boxes = boxes = np.empty((self.firsts[self.top + 1], 2, d, FAN))
        for level in range(self.top + 1):
            nodes = boxes[self.firsts[level]:self.firsts[level + 1]]
            step = Enclose(leaf_boxes, nodes)
            pool.over(step, len(nodes), 4 * d * FAN)
            leaf_boxes = step.boxes


@cython.final
cdef class Enclose(Step):
    """A step over the nodes of a level, which hands each its children's boxes and finds its own."""

    cdef const double[:, :, ::1] children
    cdef double[:, :, :, ::1] nodes
    cdef readonly double[:, :, ::1] boxes

    def __init__(self, children, nodes):
        self.children, self.nodes, self.boxes = children, nodes, np.empty(nodes.shape[:3])

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t node, j, lane, child
        cdef double low, high
        for node in range(task.start, task.stop):
            for j in range(self.nodes.shape[2]):
                self.boxes[node, 0, j], self.boxes[node, 1, j] = INFINITY, -INFINITY
                for lane in range(FAN):
                    child, low, high = node * FAN + lane, INFINITY, -INFINITY
                    if child < self.children.shape[0]:
                        low, high = self.children[child, 0, j], self.children[child, 1, j]
                    self.nodes[node, 0, j, lane], self.nodes[node, 1, j, lane] = low, high
                    self.boxes[node, 0, j] = min(self.boxes[node, 0, j], low)
                    self.boxes[node, 1, j] = max(self.boxes[node, 1, j], high)
        return 0
