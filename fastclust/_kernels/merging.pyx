"""The two orders in which clusters merge: all reciprocal pairs at once, or the closest pair first."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .means cimport AVERAGE, WARD
from .simd cimport prefetch

import numpy as np


cdef enum:
    ARITY = 4  # of the heap: the children of an entry fill a cache line
    SAMPLED_KEYS = 256
    CACHED_CLUSTERS = 5000  # with fewer, nothing need be fetched ahead


cdef inline bint is_before(Entry a, Entry b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.row < b.row))


cdef inline Py_ssize_t earlier(const Entry* heap, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a + is_before(heap[b], heap[a]) * (b - a)


cdef class Clusters:
    """The clusters of `means`, at first one for each row.

    Subclasses find nearest neighbours. Both orders start from clusters of which none is stale.
    """

    def __init__(self, Means means):
        cdef Py_ssize_t i, n = means.n
        cdef char[::1] clusters = np.empty(n * sizeof(Cluster), np.int8)
        cdef char[::1] heap = np.empty((n + ARITY) * sizeof(Entry), np.int8)
        self.owners, self.cluster = (clusters, heap), <Cluster*>&clusters[0]
        self.heap = <Entry*>&heap[-(<size_t>&heap[0] + sizeof(Entry)) % (ARITY * sizeof(Entry))]
        self.means, self.count, self.reducible = means, n, means.rule == WARD or means.rule == AVERAGE
        self.pairs, self.heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
        with nogil:
            for i in range(n):
                self.cluster[i] = Cluster(0, 0, -1, 0, 0, i)

    def merges(self):
        """The pairs of rows and the costs of the merges so far."""
        return self.pairs.base[: self.now], self.heights.base[: self.now]

    def items(self):
        """The numbers of the clusters that are left."""
        cdef int64_t[::1] items = np.empty(self.count + 1, np.int64)
        cdef Py_ssize_t i, count = 0
        with nogil:
            for i in range(self.means.n):
                items[count] = i
                count += self.cluster[i].born != GONE
        return items.base[:count]

    def renumber(self, const int64_t[::1] chosen, Clusters earlier):
        """Make cluster i what `chosen[i]` is in `earlier`, with its nearest. Without that, `chosen` are rows."""
        cdef int32_t[::1] numbers = np.empty(0 if earlier is None else earlier.means.n, np.int32)
        cdef Cluster* cluster = self.cluster
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.count):
                if earlier is None:
                    cluster[i].row = chosen[i]
                else:
                    numbers[chosen[i]] = i
            for i in range(0 if earlier is None else self.count):
                cluster[i] = earlier.cluster[chosen[i]]
                cluster[i].nearest = -1 if is_stale(earlier.cluster, chosen[i]) else numbers[cluster[i].nearest]
                cluster[i].born = cluster[i].searched = 0

    def merge_reciprocal(self, const int64_t[::1] items):
        """Merge each of these with its nearest, if that has none nearer. Only for reducible rules."""
        cdef Cluster* cluster = self.cluster
        cdef Py_ssize_t r, i
        with nogil:
            for r in range(items.shape[0]):
                i = items[r]
                if not is_stale(cluster, i) and cluster[i].key <= cluster[cluster[i].nearest].key:
                    self.merge(i)

    def queue(self, const int64_t[::1] items, double share=1):
        """Prepare `merge_closest` with about this share of the keys, the lowest."""
        cdef Py_ssize_t at, i, step = items.shape[0] // SAMPLED_KEYS + 1
        cdef double[::1] keys = np.empty(items.shape[0] // step)
        for at in range(keys.shape[0]):
            keys[at] = self.cluster[items[at * step]].key
        self.ceiling = INFINITY if share == 1 else np.sort(keys)[int(share * keys.shape[0])]
        with nogil:
            self.queued = 0
            for at in range(items.shape[0]):
                i = items[at]
                self.heap[self.queued] = Entry(self.cluster[i].key, self.cluster[i].row, i)
                self.queued += self.cluster[i].key <= self.ceiling
            for at in reversed(range(self.queued // ARITY + 1)):
                self.sift(at, self.heap[at])

    def merge_closest(self, double budget_ns):
        """Merge the closest pair again and again, until none is queued or the budget is spent."""
        cdef Cluster* cluster = self.cluster
        cdef Py_ssize_t i
        with nogil:
            self.spent_ns = 0
            while self.queued and self.spent_ns < budget_ns:
                i = self.heap[0].item
                if cluster[i].born != GONE and cluster[i].key == self.heap[0].key and self.count > 1:
                    if not is_stale(cluster, i):
                        i = self.merge(i)
                    if self.count > 1:
                        self.search(i)
                    if cluster[i].nearest >= 0:
                        self.sift(0, Entry(cluster[i].key, cluster[i].row, i))
                        continue
                self.queued -= 1
                self.sift(0, self.heap[self.queued])

    cdef void search(self, Py_ssize_t i) noexcept nogil:
        # Finds the nearest of i, or that none is within `ceiling`, and adds to `spent_ns`.
        pass

    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double height) noexcept nogil:
        pass

    cdef void expect(self, Py_ssize_t i, int nearness) noexcept nogil:
        # Cluster i nears the top of the heap, in steps 0 to 2, so its data may be fetched from memory.
        pass

    cdef Py_ssize_t merge(self, Py_ssize_t i) noexcept nogil:
        # The heavier of i and its nearest takes in the other, and is returned.
        cdef Cluster* cluster = self.cluster
        cdef Py_ssize_t j = cluster[i].nearest
        cdef double cost = cluster[i].key, height = cost
        cdef int64_t low = min(cluster[i].row, cluster[j].row), high = max(cluster[i].row, cluster[j].row)
        if self.means.mass[j].weight > self.means.mass[i].weight:
            i, j = j, i
        if self.reducible:  # rounding must not put a parent below its child
            height = max(cost, cluster[i].height, cluster[j].height)
        self.pairs[self.now, 0], self.pairs[self.now, 1], self.heights[self.now] = low, high, height
        self.now += 1
        self.count -= 1
        cluster[i] = Cluster(cost, height, -1, 0, self.now, low)
        cluster[j].born, cluster[j].nearest = GONE, -1
        self.means.absorb(i, j)
        self.note_merge(i, j, cost)
        return i

    cdef void sift(self, Py_ssize_t at, Entry entry) noexcept nogil:
        # Each sift lifts one entry into each level, which tells how soon that entry will reach the top.
        cdef Entry* heap = self.heap
        cdef Py_ssize_t first = ARITY * at + 1, last = self.queued - 1, child, least
        cdef bint cached = self.means.n < CACHED_CLUSTERS
        while first <= last:
            for child in range(0 if cached else ARITY):  # whichever child wins, its own are next
                prefetch(heap + ARITY * (first + child) + 1)
            least = earlier(
                heap, earlier(heap, first, min(first + 1, last)),
                earlier(heap, min(first + 2, last), min(first + 3, last)),
            )
            if not is_before(heap[least], entry):
                break
            heap[at] = heap[least]
            if not cached and 0 < at <= ARITY + ARITY * ARITY + ARITY * ARITY * ARITY:
                self.expect(heap[at].item, (at <= ARITY) + (at <= ARITY + ARITY * ARITY))
            at, first = least, ARITY * least + 1
        heap[at] = entry
