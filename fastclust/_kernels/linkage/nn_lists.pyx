"""Finds nearest clusters in lists of candidates, which it carries through the merges.

A cluster that holds no listed one is no nearer than the list's radius. Under a reducible method a merged
cluster is no nearer than the nearer of its parts, so the key of a part bounds the whole. Under the others a
list drops the entries that merge: the new cluster is the younger, and answers for its pairs.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..core.dispatcher cimport Method as StepMethod, Task, bind
from ..neighbors.knn_lists cimport Lists, NeighborLists, clear, offer
from ..neighbors.points cimport Points
from .clusters cimport Clusters, Merge, is_reducible, lance_williams
from .merge_loop cimport ABSORBED, NEVER, UNLISTED, MergeLoop, State, is_nearer, set_nearest
from .scans cimport Scanner

import numpy as np


cdef enum:
    WIDEST = 64
    FETCH_NS = 40  # for what a cost reads from memory

WIDEST_LIST = WIDEST

# The clusters that now hold the entries of one or two lists, each once, with the least of their keys.
cdef struct Candidates:
    Py_ssize_t count
    int64_t[2 * WIDEST] items
    double[2 * WIDEST] keys


@cython.final
cdef class ListLoop(MergeLoop):
    """The caller refills many lists at a time. Outside rounds, a cluster whose list has run out scans all.

    `points`, if given, are told of each merge.
    """

    cdef NeighborLists neighbors
    cdef Lists lists
    cdef Points points
    cdef Scanner scanner
    cdef object latest_items
    cdef public Py_ssize_t patience  # scans that may yet be made where a search of many would be quicker
    cdef int32_t[::1] partner        # a cluster just absorbed, whose list has yet to be taken over, or -1
    cdef const int64_t[:] sizes
    cdef Py_ssize_t most_members
    cdef double lightest
    cdef bint lists_are_exact

    def __init__(
        self, Clusters clusters, NeighborLists neighbors, Points points, pool, earlier=None, chosen=None
    ):
        MergeLoop.__init__(self, clusters, pool, earlier, chosen)
        self.neighbors, self.lists, self.points = neighbors, neighbors.lists, points
        self.partner, self.sizes = np.full(self.n, -1, np.int32), None
        self.lightest = clusters.moments[:, 0].min()
        self.merge_ns = 300 + 60 * clusters.pair_ns  # mostly to fetch the means from memory
        self.expect_costs(clusters.pair_ns)

    def allow_scans(self, filters):
        """Needed for any merges outside rounds. `filters` are those of a `Scanner`."""
        self.scanner = Scanner(self, self.neighbors, filters)

    def limit_size(self, sizes, Py_ssize_t most_members):
        """From now on clusters with more members do not merge."""
        self.sizes, self.most_members = sizes, most_members

    def expect_costs(self, double pair_ns):
        """Cut the searches into tasks for costs that take this long."""
        self.search_ns = 100 + 2 * self.lists.width * (FETCH_NS + pair_ns)

    def items(self):
        """Those of the last call that are left, which is quicker to find after each few rounds."""
        if self.latest_items is None:
            self.latest_items = MergeLoop.items(self)
        cdef const int64_t[::1] latest = self.latest_items
        cdef int64_t[::1] left = np.empty(self.count + 1, np.int64)
        cdef const uint8_t* role = self.role
        cdef Py_ssize_t r, count = 0
        with nogil:
            for r in range(latest.shape[0]):
                left[count] = latest[r]
                count += role[latest[r]] != ABSORBED
        self.latest_items = left.base[:count]
        return self.latest_items

    def unlisted(self, const int64_t[::1] items, double ceiling=INFINITY):
        """Those of the clusters whose lists have run out, with keys within the ceiling."""
        cdef int64_t[::1] found = np.empty(items.shape[0], np.int64)
        cdef const State* state = self.state
        cdef Py_ssize_t r, i, count = 0
        with nogil:
            for r in range(items.shape[0]):
                found[count] = i = items[r]
                count += (state[i].nearest == UNLISTED) & (state[i].key <= ceiling)
        return found.base[:count]

    def adopt(self, items, bint exact):
        """Read the fresh lists of these clusters. Returns those whose nearest is still not certain."""
        self.chosen, self.lists_are_exact = items, exact
        step = bind(self, <StepMethod>ListLoop.adopt_lists, 8 * self.clusters.scratch_size)
        self.pool.over(step, len(items), 10 if exact else self.search_ns)
        return items[:0] if exact else self.unlisted(items)

    def end_round(self):
        if self.scanner is not None:
            self.scanner.forget()

    cdef int adopt_lists(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r
        for r in range(task.start, task.stop):
            self.adopt_list(self.chosen[r], self.lists_are_exact, <double*>task.scratch)
        return 0

    cdef int adopt_list(self, Py_ssize_t i, bint exact, double* scratch) except -1 nogil:
        self.state[i].searched, self.partner[i] = self.now, -1
        if not exact:
            return self.settle(i, scratch)
        return self.choose(i, self.lists.items[i * self.lists.width], self.lists.keys[i * self.lists.width])

    cdef int search(self, Py_ssize_t i, double limit, double* scratch) except -1 nogil:
        if self.state[i].nearest != UNLISTED:
            self.settle(i, scratch)
            return 1
        if self.state[i].born < self.now or is_reducible(self.clusters.method):  # a tile could have served
            if self.patience <= 0:
                return 0
            self.patience -= 1
        self.spent_ns += self.count * self.clusters.pair_ns
        self.scanner.scan(i, self.now, scratch)
        self.adopt_list(i, True, scratch)
        return 1

    cdef void note_merge(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef double* radius = self.lists.radius
        if self.points is not None:
            self.points.versions[merge.kept] += 1
        if not self.in_round:
            self.scanner.note_merge(merge)
        if is_reducible(self.clusters.method):  # the formula is at its lowest for the lightest cluster
            self.partner[merge.kept] = merge.gone
            radius[merge.kept] = lance_williams(
                self.clusters.method, merge[0], radius[merge.kept], radius[merge.gone], self.lightest
            )
        else:
            self.state[merge.kept].nearest = UNLISTED

    cdef int settle(self, Py_ssize_t i, double* scratch) except -1 nogil:
        # Brings the list of i up to date, as far as needed to tell whether it holds the nearest.
        cdef Candidates found
        cdef Py_ssize_t at, measured = 0, batch = 1, nearest = -1
        cdef double radius = self.lists.radius[i], best = radius
        found.count = 0
        self.collect(i, i, &found)
        if self.partner[i] >= 0:  # the keys of the parts say little of the whole
            self.collect(i, self.partner[i], &found)
            self.partner[i], batch = -1, found.count
            for at in range(found.count):
                found.keys[at] = 0
        while measured < found.count and found.keys[measured] <= best:
            at = measured
            while measured < min(at + batch, found.count) and found.keys[measured] <= best:
                measured += 1
            self.clusters.costs_from(i, &found.items[at], measured - at, &found.keys[at], scratch)
            for at in range(at, measured):
                if is_nearer(self.state, found.items[at], found.keys[at], nearest, best):
                    nearest, best = found.items[at], found.keys[at]
            batch *= 2
        clear(&self.lists, i)
        for at in range(found.count):
            if found.keys[at] <= radius and found.keys[at] < INFINITY:
                offer(&self.lists, i, found.keys[at], found.items[at])
        self.lists.radius[i] = min(radius, self.lists.radius[i])
        return self.choose(i, nearest, best)

    cdef inline bint choose(self, Py_ssize_t i, Py_ssize_t nearest, double key) noexcept nogil:
        cdef bint found = nearest >= 0 and key < INFINITY
        if found and self.sizes is not None:
            found = max(self.sizes[i], self.sizes[nearest]) <= self.most_members
        set_nearest(self, i, nearest if found else UNLISTED, key)
        return found

    cdef void collect(self, Py_ssize_t i, Py_ssize_t owner, Candidates* found) noexcept nogil:
        # Adds to the candidates of i those in the list of `owner`.
        cdef Py_ssize_t at, r, j
        cdef bint known
        for at in range(owner * self.lists.width, (owner + 1) * self.lists.width):
            j = self.lists.items[at]
            if j < 0:
                break
            if not is_reducible(self.clusters.method) and self.state[j].born > self.state[i].searched:
                continue
            while self.state[j].born == NEVER:
                j = self.heir[j]
            known = j == i
            for r in range(found.count):
                known |= found.items[r] == j
            found.items[found.count], found.keys[found.count] = j, self.lists.keys[at]
            found.count += not known
