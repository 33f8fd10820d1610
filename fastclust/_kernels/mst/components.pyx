"""The components of Boruvka's algorithm: in each round they join along their shortest edges."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..core.union_find cimport find_root
from ..linkage.means.centroids cimport cost
from ..neighbors.knn_lists cimport Lists

import numpy as np

LABEL_PADDING = 16  # searches read labels in whole vectors


cdef inline bint edge_precedes(int64_t a, int64_t b, int64_t c, int64_t d) noexcept nogil:
    # Edges of equal length are ordered by their lower end, then by their higher, so the tree is unique.
    return min(a, b) << 32 | max(a, b) < min(c, d) << 32 | max(c, d)


@cython.final
cdef class Forest:
    """Rows that have a list of `candidates` each. With `means`, the keys are lower bounds of its costs."""

    def __init__(self, NeighborLists candidates, Means means=None):
        cdef Py_ssize_t n = len(candidates.rank)
        self.n = self.count = n
        self.candidates, self.means = candidates, means
        # A row is its own nearest until it is settled.
        self.nearest = np.arange(n, dtype=np.int32)
        self.label = np.arange(n + LABEL_PADDING, dtype=np.int32)[:n]
        self.reach, self.shortest = np.zeros(n), np.full(n, np.inf)
        self.exit_row, self.parent = np.empty((2, n), np.int32)
        self.size = np.ones(n, np.int32)
        self.edges, self.lengths = np.empty((n - 1, 2), np.int64), np.empty(n - 1)

    @property
    def labels(self):
        return self.label.base

    @property
    def shortest_edges(self):
        return self.shortest.base

    def tree(self):
        """The edges, as pairs of ranks, and their lengths, once a single component is left."""
        return self.edges.base, self.lengths.base

    def update(self, Py_ssize_t start, Py_ssize_t stop):
        """Rows whose nearest has joined their own component take the next from their lists."""
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                if self.nearest[i] >= 0 and self.label[self.nearest[i]] == self.label[i]:
                    self.settle(i)

    def adopt(self, const int64_t[::1] rows, bint exact):
        """Read the fresh lists of these rows. Returns those whose nearest is still not certain."""
        cdef const Lists* lists = &self.candidates.lists
        cdef Py_ssize_t r, i
        with nogil:
            for r in range(rows.shape[0]):
                i = rows[r]
                if exact:
                    self.nearest[i], self.reach[i] = lists.items[i * lists.width], lists.keys[i * lists.width]
                else:
                    self.settle(i)
        return rows.base[self.nearest.base[rows.base] < 0]

    def propose(self, const int32_t[::1] rows=None):
        """Let these rows, or all, put their edges to their components."""
        cdef Py_ssize_t r, i
        cdef bint every = rows is None
        with nogil:
            for r in range(self.n if every else rows.shape[0]):
                i = r if every else rows[r]
                if self.nearest[i] >= 0:
                    self.propose_row(i)

    def doubtful(self):
        """The rows that might have an edge as short as their component's shortest."""
        return np.flatnonzero((self.nearest.base < 0) & (self.reach.base <= self.shortest.base[self.labels]))

    def rest(self, components):
        """These components add no edge in this round, though others may join them."""
        self.shortest.base[components] = -1

    def largest(self):
        return self.size.base[: self.count].argmax()

    def join(self):
        """End the round, and number the new components from 0."""
        cdef int32_t* parent = &self.parent[0]
        cdef int32_t* number = &self.exit_row[0]
        cdef const int32_t* rank = self.candidates.lists.rank
        cdef Py_ssize_t c, i, a, b, done = self.n - self.count, count = 0
        with nogil:
            for c in range(self.count):
                parent[c] = c
            for c in range(self.count):
                if self.shortest[c] < 0:
                    continue
                i = self.exit_row[c]
                a, b = find_root(parent, c), find_root(parent, self.label[self.nearest[i]])
                if a != b:
                    parent[max(a, b)] = min(a, b)
                    a, b = rank[i], rank[self.nearest[i]]
                    self.edges[done, 0], self.edges[done, 1] = min(a, b), max(a, b)
                    self.lengths[done] = self.shortest[c]
                    done += 1
            # A parent comes before its children, so it has its number when they ask.
            for c in range(self.count):
                if parent[c] == c:
                    number[c], self.size[count], self.shortest[count] = count, self.size[c], INFINITY
                    count += 1
                else:
                    number[c] = number[parent[c]]
                    self.size[number[c]] += self.size[c]
            for i in range(self.n):
                self.label[i] = number[self.label[i]]
            self.count = count

    cdef void settle(self, Py_ssize_t i) noexcept nogil:
        cdef const Lists* lists = &self.candidates.lists
        cdef Py_ssize_t at, j, nearest = -1
        cdef double length, reach = lists.radius[i]
        for at in range(i * lists.width, (i + 1) * lists.width):
            j, length = lists.items[at], lists.keys[at]
            if j < 0 or length > reach:
                break
            if self.label[j] == self.label[i]:
                continue
            if self.means is not None:
                length = cost(self.means, i, j)
            if length < reach or (length == reach and (nearest < 0 or lists.rank[j] < lists.rank[nearest])):
                nearest, reach = j, length
        self.nearest[i], self.reach[i] = nearest, reach if nearest >= 0 else max(reach, self.reach[i])

    cdef void propose_row(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t c = self.label[i], rival = self.exit_row[c]
        cdef const int32_t* rank = self.candidates.lists.rank
        cdef double reach = self.reach[i], shortest = self.shortest[c]
        cdef bint better = reach < shortest
        if reach == shortest:
            better = edge_precedes(rank[i], rank[self.nearest[i]], rank[rival], rank[self.nearest[rival]])
        self.shortest[c], self.exit_row[c] = min(reach, shortest), rival + better * (i - rival)
