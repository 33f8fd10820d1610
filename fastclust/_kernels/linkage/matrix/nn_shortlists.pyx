"""Carries lists of candidates through the merges of a reducible linkage.

A cluster that holds no listed one is no nearer than the list's radius. That stays true through merges, since
a merged cluster is never nearer than both its parts.
"""

from libc.stdint cimport int32_t, int64_t

from ...core.union_find cimport find_root
from ...distances.source cimport Block
from ...neighbors.knn_lists cimport Lists, NeighborLists, clear, offer
from .lance_williams cimport AVERAGE, COMPLETE, Merge, updated
from .nn_chain cimport UNKNOWN, Finder, Link

import numpy as np


cdef class Shortlists(Finder):
    """Finds neighbours among clusters of at most `most_members`. A cluster's position is its number.

    Unless the keys of the `candidates` are `exact` distances, each list is measured when it is first read.
    """

    cdef NeighborLists candidates
    cdef Lists lists
    cdef Py_ssize_t most_members
    cdef int32_t[::1] heirs           # the cluster that each has been merged into
    cdef int32_t[::1] built, changed  # when its list was made, and when it last merged, counted in merges
    cdef int64_t[::1] found
    cdef unsigned char[::1] is_found
    cdef double[::1] measured, scratch

    def __init__(self, clusters, NeighborLists candidates, bint exact, Py_ssize_t most_members):
        Finder.__init__(self, clusters, np.arange(clusters.n, dtype=np.int64))
        self.candidates, self.lists, self.most_members = candidates, candidates.lists, most_members
        self.heirs, self.is_found = np.arange(self.n, dtype=np.int32), np.zeros(self.n, np.uint8)
        self.built, self.changed = np.full(self.n, 0 if exact else -1, np.int32), np.zeros(self.n, np.int32)
        self.found, self.measured = np.empty(2 * self.lists.width, np.int64), np.empty(2 * self.lists.width)
        self.scratch = clusters.new_scratch()

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil:
        # Merges only move clusters away, so the first entry is the answer unless it has merged itself.
        cdef const int32_t* first = self.lists.items + position * self.lists.width
        if first[0] >= 0 and self.changed[first[0]] > self.built[position]:
            self.rebuild(position, self.collect(position, position, 0), self.lists.radius[position])
        link.position, link.distance = first[0], self.lists.keys[position * self.lists.width]
        if first[0] < 0 or self.is_large(position) or self.is_large(first[0]):
            link.position = UNKNOWN
        return 0

    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil:
        cdef Merge merge = self.clusters.join(kept, dropped, distance)
        # Ward's distance is never below the average.
        cdef double radius = updated(
            COMPLETE if self.clusters.method == COMPLETE else AVERAGE, merge,
            self.lists.radius[kept], self.lists.radius[dropped], 0,
        )
        self.heirs[dropped] = kept
        self.changed[kept] = self.changed[dropped] = self.clusters.n_merges
        self.rebuild(kept, self.collect(kept, dropped, self.collect(kept, kept, 0)), radius)
        return 1

    cdef inline bint is_large(self, Py_ssize_t cluster) noexcept nogil:
        return self.clusters.records[cluster].count > self.most_members

    cdef Py_ssize_t collect(self, Py_ssize_t owner, Py_ssize_t listing, Py_ssize_t count) noexcept nogil:
        # Add to the `count` found so far the other clusters that now hold the entries of one list.
        cdef Py_ssize_t entry, cluster
        for entry in range(listing * self.lists.width, (listing + 1) * self.lists.width):
            cluster = self.lists.items[entry]
            if cluster < 0:
                break
            cluster = find_root(&self.heirs[0], cluster)
            if cluster != owner and not self.is_found[cluster]:
                self.is_found[cluster], self.found[count] = True, cluster
                count += 1
        return count

    cdef int rebuild(self, int64_t owner, Py_ssize_t count, double radius) except -1 nogil:
        cdef Block block = Block(
            &owner, 1, &self.found[0], count, &self.measured[0], count, &self.scratch[0], False
        )
        cdef Py_ssize_t entry
        self.clusters.fill(&block)
        clear(&self.lists, owner)
        for entry in range(count):
            self.is_found[self.found[entry]] = False
            if self.measured[entry] <= radius:
                offer(&self.lists, owner, self.measured[entry], self.found[entry])
        self.lists.radius[owner] = min(self.lists.radius[owner], radius)
        self.built[owner] = self.clusters.n_merges
        return 0
