"""Short lists of each cluster's nearest others, which carry a reducible linkage through many merges.

A cluster that holds no listed one is no nearer than the list's radius. That stays true through merges, since
a merged cluster is never nearer than both its parts.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .clusters cimport AVERAGE, COMPLETE, Merge, updated
from .merge_order cimport UNKNOWN, Finder, Link
from .simd cimport LANES64, first_bit, load64, max64, not_above64, splat64
from .source cimport Block
from .sweep cimport Sweep

import numpy as np


cdef class Lists(Sweep):
    """A sweep that finds each item's `size` nearest, in order, as positions."""

    cdef int32_t[:, ::1] positions
    cdef double[:, ::1] distances
    cdef int32_t[::1] counts
    cdef double[::1] radii

    def __init__(self, source, items, Py_ssize_t size):
        Sweep.__init__(self, source, items)
        self.positions, self.distances = np.empty((self.n, size), np.int32), np.empty((self.n, size))
        self.counts, self.radii = np.zeros(self.n, np.int32), np.full(self.n, INFINITY)

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        cdef const double* radii = &self.radii[0]
        cdef const double* row
        cdef Py_ssize_t r, c, hit, width = block.n_others
        cdef unsigned hits
        self.source.fill(block)
        for r in range(block.n_rows):
            row, c = block.out + r * block.stride, r + 1 if block.upper else 0
            while c < width:
                if c + LANES64 <= width:
                    hits = not_above64(max64(splat64(radii[top + r]), load64(radii + left + c)), load64(row + c))
                    hits ^= (1u << LANES64) - 1
                else:
                    hits = (1u << (width - c)) - 1
                while hits:
                    hit = c + first_bit(hits)
                    hits &= hits - 1
                    if row[hit] < radii[top + r]:
                        self.insert(top + r, left + hit, row[hit])
                    if row[hit] < radii[left + hit]:
                        self.insert(left + hit, top + r, row[hit])
                c += LANES64
        return 0

    cdef inline void insert(self, Py_ssize_t owner, Py_ssize_t position, double distance) noexcept nogil:
        # The distance is not above the radius. If the list is full its last entry gives way.
        cdef int32_t* positions = &self.positions[owner, 0]
        cdef double* distances = &self.distances[owner, 0]
        cdef Py_ssize_t size = self.positions.shape[1], at = min(self.counts[owner], size - 1)
        self.counts[owner] = at + 1
        while at and distances[at - 1] > distance:
            positions[at], distances[at] = positions[at - 1], distances[at - 1]
            at -= 1
        positions[at], distances[at] = position, distance
        if self.counts[owner] == size:
            self.radii[owner] = distances[size - 1]


cdef class Candidates(Finder):
    """Finds neighbours from swept `lists`, among clusters of at most `most_members`."""

    cdef Lists lists
    cdef Py_ssize_t most_members
    cdef int64_t[::1] heirs           # where each position has been merged to
    cdef int64_t[::1] built, changed  # when its list was made, and when it last merged, counted in merges
    cdef int64_t[::1] found, found_items
    cdef unsigned char[::1] is_found
    cdef double[::1] measured, scratch

    def __init__(self, Lists lists, Py_ssize_t most_members):
        Finder.__init__(self, lists.source, lists.items)
        cdef Py_ssize_t most = 2 * lists.positions.shape[1]
        self.lists, self.most_members, self.heirs = lists, most_members, np.arange(self.n, dtype=np.int64)
        self.built, self.changed = np.zeros((2, self.n), np.int64)
        self.found, self.found_items = np.empty((2, most), np.int64)
        self.is_found = np.zeros(self.n, np.uint8)
        self.measured, self.scratch = np.empty(most), self.clusters.new_scratch()

    cdef int nearest(self, Py_ssize_t position, Link* link) except -1 nogil:
        # Merges only move clusters away, so the first entry is the answer unless it has merged itself.
        if self.lists.counts[position] and self.changed[self.lists.positions[position, 0]] > self.built[position]:
            self.rebuild(position, self.collect(position, position, 0))
        link.position = UNKNOWN
        if self.lists.counts[position] and self.is_small(position):
            if self.is_small(self.lists.positions[position, 0]):
                link[0] = Link(self.lists.positions[position, 0], self.lists.distances[position, 0])
        return 0

    cdef int join(self, Py_ssize_t kept, Py_ssize_t dropped, double distance) except -1 nogil:
        cdef Merge merge = self.clusters.join(self.items[kept], self.items[dropped], distance)
        # Ward's distance is never below the average.
        self.lists.radii[kept] = updated(
            COMPLETE if self.clusters.method == COMPLETE else AVERAGE, merge,
            self.lists.radii[kept], self.lists.radii[dropped], 0,
        )
        self.heirs[dropped] = kept
        self.changed[kept] = self.changed[dropped] = self.clusters.n_merges
        self.rebuild(kept, self.collect(kept, dropped, self.collect(kept, kept, 0)))
        return 1

    cdef inline bint is_small(self, Py_ssize_t position) noexcept nogil:
        return self.clusters.records[self.items[position]].count <= self.most_members

    cdef Py_ssize_t collect(self, Py_ssize_t owner, Py_ssize_t listing, Py_ssize_t count) noexcept nogil:
        # Add to the `count` found so far the other clusters that now hold the entries of one list.
        cdef Py_ssize_t entry, position
        for entry in range(self.lists.counts[listing]):
            position = self.lists.positions[listing, entry]
            while self.heirs[position] != position:
                self.heirs[position] = self.heirs[self.heirs[position]]
                position = self.heirs[position]
            if position != owner and not self.is_found[position]:
                self.is_found[position] = True
                self.found[count], self.found_items[count] = position, self.items[position]
                count += 1
        return count

    cdef int rebuild(self, Py_ssize_t owner, Py_ssize_t count) except -1 nogil:
        cdef Block block = Block(
            &self.items[owner], 1, &self.found_items[0], count, &self.measured[0], count, &self.scratch[0], False
        )
        cdef Py_ssize_t entry
        self.clusters.fill(&block)
        self.lists.counts[owner], self.built[owner] = 0, self.clusters.n_merges
        for entry in range(count):
            self.is_found[self.found[entry]] = False
            if self.measured[entry] <= self.lists.radii[owner]:
                self.lists.insert(owner, self.found[entry], self.measured[entry])
        return 0
