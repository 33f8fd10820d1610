"""Finds the nearest few rows by kd-tree. Queries near one leaf walk the tree together."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Method, Step, Task, bind
from ..core.tile cimport SQUARES
from ..rows.row_reader cimport RowReader, read_row
from .kdtree cimport MOST_COLUMNS, MOST_LEAF_ROWS, Node
from .knn_lists cimport Lists, NeighborLists
from .tree_search cimport TreeSearch, Walk, add_lane, add_row, box_sum

import numpy as np


@cython.final
cdef class LeafLists(Step):
    """Fills the lists of the rows of each leaf. Lists and their items are in the tree's order."""

    cdef TreeSearch search
    cdef NeighborLists lists

    def __init__(self, TreeSearch search, NeighborLists lists):
        self.search, self.lists = search, lists

    cdef int run(self, Task* task) except -1 nogil:
        cdef const Lists* lists = &self.lists.lists
        cdef const Node* node
        cdef Py_ssize_t leaf, i
        cdef Walk walk
        self.search.prepare(&walk, False)
        for leaf in range(task.start, task.stop):
            node, walk.count = &walk.nodes[self.search.tree.leaf_at[leaf]], 0
            for i in range(node.start, node.stop):
                add_row(&walk, node, i)
            i = node.start * lists.width
            walk.lists = Lists(
                lists.width, lists.keys + i, lists.items + i, lists.radius + node.start, lists.rank, NULL
            )
            self.search.fill_lists(&walk, node - walk.nodes)
        return 0


@cython.final
cdef class Nearest:
    """The `k` nearest rows of the tree, and their distances, in a line for each query.

    The queries are the tree's rows, which do not find themselves, or the `chosen` rows of `reader`.
    """

    cdef TreeSearch search
    cdef RowReader reader
    cdef const int64_t[::1] chosen
    cdef int64_t[::1] homes  # for each chosen row, the leaf near it << 32 | its line
    cdef int64_t[:, ::1] indices
    cdef double[:, ::1] distances

    def __init__(self, TreeSearch search, Py_ssize_t k, RowReader reader=None, chosen=None):
        count = search.tree.n if chosen is None else len(chosen)
        self.search, self.reader, self.chosen = search, reader, chosen
        self.indices, self.distances = np.empty((count, k), np.int64), np.empty((count, k))

    def find(self, row_ns, report):
        """The numbers, the distances, and how many rows were read."""
        cdef Py_ssize_t size = MOST_LEAF_ROWS * (12 * self.indices.shape[1] + 8)
        pool, count = self.search.pool, len(self.indices)
        if self.chosen is None:
            step, items = bind(self, <Method>Nearest.find_for_leaves, size, 1), len(self.search.tree.leaves)
        else:
            step, items = bind(self, <Method>Nearest.find_for_rows, size, 1), count
            self.homes = np.empty(count, np.int64)
            pool.over(bind(self, <Method>Nearest.locate_rows), count, 100 + 20 * self.search.tree.d)
            self.homes.base.sort()
        rows_read = pool.over(step, items, row_ns * count / items, report=report).sum()
        return self.indices.base, self.distances.base, rows_read

    cdef int locate_rows(self, Task* task) except -1 nogil:
        cdef const Node* nodes = self.search.tree.node_at
        cdef const double* boxes = self.search.tree.box_at
        cdef const double* point
        cdef double[MOST_COLUMNS] scratch
        cdef Py_ssize_t line, node, right, d = self.search.tree.d
        cdef double to_left
        for line in range(task.start, task.stop):
            point, node = read_row(&self.reader.table, self.chosen[line], scratch), 0
            while right := nodes[node].right:
                to_left = box_sum(SQUARES, boxes + 2 * d * (node + 1), point, d)
                node = right if box_sum(SQUARES, boxes + 2 * d * right, point, d) < to_left else node + 1
            self.homes[line] = <int64_t>node << 32 | line
        return 0

    cdef int find_for_leaves(self, Task* task) except -1 nogil:
        cdef const Node* node
        cdef Py_ssize_t leaf, i
        cdef Walk walk
        self.prepare(&walk, task.scratch)
        for leaf in range(task.start, task.stop):
            node = &walk.nodes[self.search.tree.leaf_at[leaf]]
            for i in range(node.start, node.stop):
                add_row(&walk, node, i)
            self.answer(&walk, node - walk.nodes, walk.lists.rank + node.start)
        task.result[0] = walk.rows_read
        return 0

    cdef int find_for_rows(self, Task* task) except -1 nogil:
        cdef int32_t[MOST_LEAF_ROWS] lines
        cdef double[MOST_COLUMNS] scratch
        cdef Py_ssize_t at, line, node
        cdef Walk walk
        self.prepare(&walk, task.scratch)
        for at in range(task.start, task.stop):
            node, line = self.homes[at] >> 32, self.homes[at] & 0xFFFFFFFFU
            lines[add_lane(&walk, -1, read_row(&self.reader.table, self.chosen[line], scratch), 1)] = line
            if walk.count == MOST_LEAF_ROWS or at + 1 == task.stop or self.homes[at + 1] >> 32 != node:
                self.answer(&walk, node, lines)
        task.result[0] = walk.rows_read
        return 0

    cdef void prepare(self, Walk* walk, void* scratch) noexcept nogil:
        self.search.prepare(walk, False)
        walk.lists.width, walk.lists.radius = self.indices.shape[1], <double*>scratch
        walk.lists.keys = walk.lists.radius + MOST_LEAF_ROWS
        walk.lists.items = <int32_t*>(walk.lists.keys + MOST_LEAF_ROWS * walk.lists.width)

    cdef void answer(self, Walk* walk, Py_ssize_t leaf, const int32_t* lines) noexcept nogil:
        cdef Py_ssize_t lane, k, width = walk.lists.width
        self.search.fill_lists(walk, leaf)
        for lane in range(walk.count):
            for k in range(width):
                self.indices[lines[lane], k] = walk.lists.rank[walk.lists.items[lane * width + k]]
                self.distances[lines[lane], k] = walk.lists.keys[lane * width + k]
        walk.count = 0
