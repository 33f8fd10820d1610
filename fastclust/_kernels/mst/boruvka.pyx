"""Boruvka's algorithm: in each round, components join along their shortest edges.

Edges are ordered by length, then by their lower end, then by their higher. So the tree is unique, and tasks
may tell each other of edges in any order.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..core.atomics cimport compare_and_swap, load_shared
from ..core.dispatcher cimport Method, Task, bind
from ..neighbors.kdtree cimport Node
from ..neighbors.knn_lists cimport Lists, NeighborLists, with_cores
from ..neighbors.tree_search cimport TreeSearch, Walk
from ..rows.pages cimport touch

import numpy as np


cdef enum:
    LABEL_PADDING = 16  # searches read labels in whole vectors
    HOPS = 16           # toward its root, that a component takes in one step


@cython.final
cdef class Forest:
    """Rows with an exact list of neighbours each. At first each is a component."""

    cdef readonly Py_ssize_t n, count
    cdef readonly object labels, distances
    cdef NeighborLists lists
    cdef object pool
    # For each row: its component, and its nearest row outside with their distance, or -1 and a lower bound.
    cdef int32_t[::1] label, nearest
    cdef double[::1] distance
    # For each component, the row at which its shortest known edge starts. Row n stands for none and has an
    # infinite distance. Row n + 1, with one below 0, stands for a component that adds no edge in this round.
    cdef int64_t[::1] exit_row
    cdef int32_t[::1] parent, old_parent
    cdef int64_t[:, ::1] edges
    cdef double[::1] lengths
    # What the current step works with.
    cdef const int64_t[::1] chosen, first_roots
    cdef TreeSearch search

    def __init__(self, NeighborLists lists, pool):
        cdef Py_ssize_t n = len(lists.rank)
        self.n, self.count, self.lists, self.pool = n, n, lists, pool
        self.label = self.labels = np.zeros(n + LABEL_PADDING, np.int32)[:n]
        self.nearest, self.parent, self.old_parent = numbers = np.empty((3, n), np.int32)
        self.distance = self.distances = np.empty(n + 2)
        self.exit_row = np.empty(n, np.int64)
        self.edges, self.lengths = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
        touch((self.labels, numbers, self.distances, self.exit_row.base, *self.tree()), pool)
        self.distance[n], self.distance[n + 1] = INFINITY, -1
        pool.over(bind(self, <Method>Forest.plant_rows), n, 2)

    def shortest(self):
        """The length of each component's shortest known edge."""
        return self.distances[self.exit_row.base[: self.count]]

    def tree(self):
        """The edges, as pairs of ranks, and their lengths, once a single component is left."""
        return self.edges.base, self.lengths.base

    def rest(self, components):
        """These components add no edge in this round, though others may join them."""
        self.exit_row.base[components] = self.n + 1

    def update(self, chosen=None):
        """Rows offer their edges: all at the start of a round, or those with fresh lists.

        Returns whether any knows none.
        """
        count, row_ns = (self.n, 8) if chosen is None else (len(chosen), 20)
        self.chosen = chosen
        return self.pool.over(bind(self, <Method>Forest.update_rows, 0, 1), count, row_ns).any()

    def uncertain(self, rows):
        """Those that may have an unknown edge as short as their component's."""
        rows = rows[self.nearest.base[rows] < 0]
        return rows[self.distances[rows] <= self.distances[self.exit_row.base[self.labels[rows]]]]

    def search_tree(self, TreeSearch search, double row_ns, report):
        """The uncertain rows search."""
        cdef Py_ssize_t leaves = len(search.tree.leaves)
        cdef double leaf_ns = row_ns * self.n / leaves
        self.search = search
        search.set_labels(self.label)
        self.pool.over(bind(self, <Method>Forest.search_leaves), leaves, leaf_ns / 4, 1, 4 * leaf_ns, report)

    def join(self):
        """End a round: components join along their edges, and are numbered anew."""
        pool, count = self.pool, self.count
        roots = pool.over(bind(self, <Method>Forest.point_components, 0, 1), count, 6)[:, 0].astype(np.int64)
        self.first_roots = roots.cumsum() - roots
        pool.over(bind(self, <Method>Forest.record_edges), count, 6)  # in the same tasks
        climbing = True
        while climbing:
            self.parent, self.old_parent = self.old_parent, self.parent
            climbing = pool.over(bind(self, <Method>Forest.climb_components, 0, 1), count, 4).any()
        self.count = roots.sum()
        pool.over(bind(self, <Method>Forest.relabel_rows), self.n, 1)

    cdef int plant_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.label[i], self.nearest[i], self.distance[i], self.exit_row[i] = i, -1, 0, self.n
        return 0

    cdef int update_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, i, j, unknown = 0
        cdef bint fresh = self.chosen is not None or self.count == self.n
        for r in range(task.start, task.stop):
            i = r if self.chosen is None else self.chosen[r]
            j = self.nearest[i]
            if fresh if j < 0 else self.label[j] == self.label[i]:
                self.settle(i)
            if self.nearest[i] >= 0:
                self.propose(i)
            else:
                unknown += 1
        task.result[0] = unknown
        return 0

    cdef inline void settle(self, Py_ssize_t i) noexcept nogil:
        # The first row outside is the nearest, unless cores raise its distance past later ones.
        cdef const Lists* lists = &self.lists.lists
        cdef Py_ssize_t at, j, nearest = -1
        cdef double length, best = INFINITY
        cdef bint certain = False
        if self.distance[i] > lists.radius[i] and self.chosen is None:  # it has outgrown its list
            self.nearest[i] = -1
            return
        for at in range(i * lists.width, (i + 1) * lists.width):
            j = lists.items[at]
            if j < 0:
                break
            if self.label[j] != self.label[i]:
                length = with_cores(lists, lists.keys[at], i, j)
                if length < best or (length == best and lists.rank[j] < lists.rank[nearest]):
                    nearest, best = j, length
            if best < lists.keys[at] or (best == lists.keys[at] and lists.rank[nearest] <= lists.rank[j]):
                certain = True
                break
        if not (certain or best < lists.radius[i]):
            nearest, best = -1, with_cores(lists, max(self.distance[i], lists.radius[i]), i, i)
        self.nearest[i], self.distance[i] = nearest, best

    cdef inline int64_t ends_of(self, Py_ssize_t i) noexcept nogil:
        cdef int64_t a = self.lists.lists.rank[i], b = self.lists.lists.rank[self.nearest[i]]
        return min(a, b) << 32 | max(a, b)

    cdef inline void propose(self, Py_ssize_t i) noexcept nogil:
        # The edge of a row does not change for the rest of the round, once others can see it.
        cdef int64_t* exit_row = &self.exit_row[self.label[i]]
        cdef int64_t seen, held = load_shared(exit_row)
        while self.distance[i] < self.distance[held] or (
            self.distance[i] == self.distance[held] and self.ends_of(i) < self.ends_of(held)
        ):
            seen = compare_and_swap(exit_row, held, i)
            held = i if seen == held else seen

    cdef int search_leaves(self, Task* task) except -1 nogil:
        cdef const Node* node
        cdef Py_ssize_t leaf, lane, i
        cdef double shortest
        cdef Walk walk
        self.search.prepare(&walk, True)
        for leaf in range(task.start, task.stop):
            node, walk.count = &walk.nodes[self.search.tree.leaf_at[leaf]], 0
            for i in range(node.start, node.stop):
                shortest = self.distance[load_shared(&self.exit_row[self.label[i]])]
                if (self.nearest[i] < 0) & (self.distance[i] <= shortest):
                    self.search.enlist(&walk, node, i, shortest)
            if walk.count:
                self.search.seek(&walk, node - walk.nodes)
            for lane in range(walk.count):
                i = walk.row[lane]
                self.nearest[i] = walk.nearest[lane]
                self.distance[i] = max(self.distance[i], walk.length[lane])
                if self.nearest[i] >= 0:
                    self.propose(i)
        return 0

    cdef inline Py_ssize_t target_of(self, Py_ssize_t c) noexcept nogil:
        return c if self.exit_row[c] >= self.n else self.label[self.nearest[self.exit_row[c]]]

    cdef int point_components(self, Task* task) except -1 nogil:
        # Each takes the end of its edge as its parent, and the roots are counted.
        # The only cycles are of two components that chose the same edge, and the lower becomes the root.
        cdef Py_ssize_t c, target, roots = 0
        cdef bint is_root
        for c in range(task.start, task.stop):
            target = self.target_of(c)
            is_root = (c <= target) & (self.target_of(target) == c)
            self.parent[c] = c if is_root else target
            roots += is_root
        task.result[0] = roots
        return 0

    cdef int record_edges(self, Task* task) except -1 nogil:
        # Those of all but the roots. From here on, the parent of a root is the complement of its new number.
        cdef Py_ssize_t c, at, roots = self.first_roots[task.index]
        cdef int64_t ends
        for c in range(task.start, task.stop):
            if self.parent[c] == c:
                self.parent[c] = ~roots
                roots += 1
            else:
                at, ends = self.n - self.count + c - roots, self.ends_of(self.exit_row[c])
                self.edges[at, 0], self.edges[at, 1] = ends >> 32, ends & 0xFFFFFFFFU
                self.lengths[at] = self.distance[self.exit_row[c]]
        return 0

    cdef int climb_components(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, _, climbing = 0
        cdef int32_t above
        for c in range(task.start, task.stop):
            above = self.old_parent[c]
            for _ in range(HOPS):
                if above < 0:
                    break
                above = self.old_parent[above]
            self.parent[c] = above
            climbing += above >= 0
        task.result[0] = climbing
        return 0

    cdef int relabel_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.label[i] = ~self.parent[self.label[i]]
        for i in range(task.start, min(task.stop, self.count)):
            self.exit_row[i] = self.n
        return 0
