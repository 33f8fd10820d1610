"""Clusters that find their nearest in lists of candidates, and scan all others only when those run out.

Under a reducible rule a merged cluster is no nearer than the nearer of its parts, so the key of a part
bounds the whole. Under the others a new cluster scans, and answers for its pairs with all older ones.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint64_t

from ...core.simd cimport first_bit, highest32
from ...neighbors.knn_lists cimport Lists, NeighborLists, clear, offer
from ...neighbors.points cimport Points
from .centroids cimport WARD, Means, cost
from .merge_loop cimport GONE, Clusters, is_stale, set_nearest
from .scan_filter cimport PANEL, Scanner, keys_within

import numpy as np


cdef enum:
    WIDTH = 16
    SCANS_AFTER_A_BLUNT_ONE = 8

LIST_WIDTH = WIDTH


@cython.final
cdef class ListedClusters(Clusters):
    """The lists are refilled from outside, many at a time, or by a scan that `filter` may speed up."""

    cdef NeighborLists candidates
    cdef Points filter
    cdef Scanner scanner
    cdef int32_t[::1] absorber  # the cluster that took each in, or itself
    cdef int32_t[::1] partner   # a cluster just absorbed, whose list has yet to be taken over, or -1
    cdef int64_t[::1] scanned   # the clusters that are left, and some that are gone
    cdef double[::1] costs, scratch
    cdef Py_ssize_t n_scanned
    cdef Py_ssize_t unfiltered  # scans to go before the filter is tried again
    cdef double lightest

    def __init__(self, Means means, NeighborLists candidates, Points filter):
        cdef Py_ssize_t n = means.n
        Clusters.__init__(self, means)
        self.candidates, self.filter = candidates, filter
        self.scanner = None if filter is None else Scanner(means)
        self.absorber, self.partner = np.arange(n, dtype=np.int32), np.full(n, -1, np.int32)
        self.scanned, self.n_scanned = np.arange(n, dtype=np.int64), n
        self.costs, self.scratch = np.empty(n), means.new_scratch()
        self.lightest = means.masses[:, 0].min() if means.rule == WARD else 0

    def refresh(self, const int64_t[::1] items):
        """Settle those of `items` that are stale. Returns those whose lists have run out."""
        cdef int64_t[::1] unsure = np.empty(items.shape[0], np.int64)
        cdef Py_ssize_t r, count = 0
        with nogil:
            for r in range(items.shape[0]):
                if is_stale(self.cluster, items[r]) and not self.settle(items[r]):
                    unsure[count] = items[r]
                    count += 1
        return unsure.base[:count]

    def adopt(self, const int64_t[::1] items, bint exact):
        """Read the fresh lists of these clusters. Returns those whose nearest is still not certain."""
        cdef Py_ssize_t r
        if not exact:
            return self.refresh(items)
        for r in range(items.shape[0]):
            self.take_first(items[r])
        return items.base[:0]

    cdef void search(self, Py_ssize_t i) noexcept nogil:
        cdef const Lists* lists = &self.candidates.lists
        cdef Py_ssize_t r, j
        self.spent_ns += 2 * WIDTH * self.means.pair_ns
        if self.settle(i):
            return
        self.spent_ns += self.count * self.means.pair_ns
        self.unfiltered -= 1
        if self.filter is not None and self.unfiltered < 0:
            self.scan(i)
            if self.settle(i):
                return
            self.unfiltered = SCANS_AFTER_A_BLUNT_ONE
        self.drop_absorbed()
        clear(lists, i)
        self.means.costs_from(i, &self.scanned[0], self.count, &self.costs[0], &self.scratch[0])
        for r in range(self.count):
            j = self.scanned[r]
            if self.costs[r] <= lists.radius[i] and j != i:
                offer(lists, i, self.costs[r], j)
        self.take_first(i)

    cdef void scan(self, Py_ssize_t i) noexcept nogil:
        # Lists all that are as near as the farthest of each lane's nearest.
        cdef const Lists* lists = &self.candidates.lists
        cdef Py_ssize_t panel, place, j
        cdef uint64_t hits
        if self.scanner.count == 0:
            self.drop_absorbed()
            for place in range(self.count):
                self.scanner.add(self.scanned[place])
        cdef float reach = max(highest32(self.scanner.scan(i)), 0)
        clear(lists, i)
        for panel in range((self.count + PANEL - 1) // PANEL):
            hits = keys_within(self.scanner, panel * PANEL, reach)
            while hits:
                place = panel * PANEL + first_bit(hits)
                hits &= hits - 1
                j = self.scanner.item_at[place]
                if j != i:
                    offer(lists, i, max(self.scanner.unit * self.scanner.keys[place], 0), j)
        lists.radius[i] = min(lists.radius[i], self.scanner.unit * reach)

    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double height) noexcept nogil:
        cdef double* radius = self.candidates.lists.radius
        cdef double weight = self.means.mass[kept].weight, share = self.means.mass[gone].weight / weight
        cdef double mean, third = self.lightest / (weight + self.lightest)
        self.absorber[gone] = kept
        if self.filter is not None:
            self.filter.versions[kept] += 1
            self.scanner.merge(kept, gone)
        if not self.reducible:
            clear(&self.candidates.lists, kept)
            radius[kept] = 0
            return
        self.partner[kept] = gone
        if max(radius[kept], radius[gone]) == INFINITY:  # then that list holds every cluster
            radius[kept] = INFINITY
        else:  # the formula of Lance and Williams, at its lowest for a cluster in neither list
            mean = (1 - share) * radius[kept] + share * radius[gone]
            radius[kept] = (1 - third) * mean + third * (radius[kept] + radius[gone] - height)

    cdef inline void take_first(self, Py_ssize_t i) noexcept nogil:
        set_nearest(self, i, self.candidates.lists.items[i * WIDTH], self.candidates.lists.keys[i * WIDTH])

    cdef void drop_absorbed(self) noexcept nogil:
        cdef Py_ssize_t r, count = 0
        if self.n_scanned > self.count:
            for r in range(self.n_scanned):
                self.scanned[count] = self.scanned[r]
                count += self.cluster[self.scanned[r]].born != GONE
            self.n_scanned = count

    cdef bint settle(self, Py_ssize_t i) noexcept nogil:
        # Brings the list of i up to date, as far as needed to tell whether it holds the nearest.
        cdef const Lists* lists = &self.candidates.lists
        cdef int32_t[2 * WIDTH] items
        cdef double[2 * WIDTH] keys
        cdef Py_ssize_t at, nearest = -1, partner = self.partner[i]
        cdef Py_ssize_t count = self.collect(i, i, items, keys, 0)
        cdef double radius = lists.radius[i], best = radius
        if partner >= 0:
            count, self.partner[i] = self.collect(i, partner, items, keys, count), -1
        clear(lists, i)
        for at in range(count):
            if keys[at] <= best or partner >= 0:
                keys[at] = cost(self.means, i, items[at])
                if keys[at] < best or (keys[at] == best and (nearest < 0 or items[at] < nearest)):
                    nearest, best = items[at], keys[at]
            if keys[at] <= radius:
                offer(lists, i, keys[at], items[at])
        lists.radius[i] = min(radius, lists.radius[i])
        set_nearest(self, i, nearest, best)
        return nearest >= 0

    cdef Py_ssize_t collect(
        self, Py_ssize_t i, Py_ssize_t owner, int32_t* items, double* keys, Py_ssize_t count
    ) noexcept nogil:
        # Appends the clusters that now hold the candidates of `owner`, each once, and not i.
        cdef const Lists* lists = &self.candidates.lists
        cdef Py_ssize_t at, r
        cdef int32_t j
        cdef bint known
        for at in range(owner * WIDTH, (owner + 1) * WIDTH):
            j = lists.items[at]
            if j < 0:
                break
            while self.absorber[j] != j:
                j = self.absorber[j]
            known = j == i
            for r in range(count):
                known |= items[r] == j
            items[count], keys[count] = j, lists.keys[at]
            count += not known
        return count
