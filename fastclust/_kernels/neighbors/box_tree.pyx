"""The boxes of a kd-tree's leaves, nested a few at a time, so that a centre meets several in one vector."""

import numpy as np

cdef enum:
    FEWEST_PARTS = 16  # each starts from all centres, so they are as large as keeps the threads busy

TREE_COLUMNS = BOX_COLUMNS


cdef class BoxTree:
    def __init__(self, const double[:, :, ::1] leaf_boxes):
        cdef Py_ssize_t leaf, level, node, j, child, d = leaf_boxes.shape[2]
        cdef double* box
        cdef const double* inner
        self.leaves = self.parts = leaf_boxes.shape[0]
        self.top = MOST_LEVELS - 1 - (self.leaves < FEWEST_PARTS << FAN_BITS * MOST_LEVELS)
        for level in range(self.top + 1):
            self.parts = (self.parts + FAN - 1) // FAN
            self.firsts[level + 1] = self.firsts[level] + self.parts
        self.boxes = boxes = np.empty((self.firsts[self.top + 1], 2, d, FAN))
        boxes[:, 0], boxes[:, 1] = np.inf, -np.inf
        with nogil:
            for leaf in range(self.leaves):
                box = &self.boxes[leaf // FAN, 0, 0, leaf % FAN]
                for j in range(d):
                    box[j * FAN], box[(d + j) * FAN] = leaf_boxes[leaf, 0, j], leaf_boxes[leaf, 1, j]
            for level in range(self.top):
                for node in range(self.firsts[level + 1] - self.firsts[level]):
                    box = &self.boxes[self.firsts[level + 1] + node // FAN, 0, 0, node % FAN]
                    inner = &self.boxes[self.firsts[level] + node, 0, 0, 0]
                    for j in range(d):
                        for child in range(FAN):
                            box[j * FAN] = min(box[j * FAN], inner[j * FAN + child])
                            box[(d + j) * FAN] = max(box[(d + j) * FAN], inner[(d + j) * FAN + child])
