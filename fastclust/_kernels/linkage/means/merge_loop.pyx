"""The two orders in which clusters merge: all reciprocal pairs at once, or the closest pair first."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from .centroids cimport AVERAGE, WARD

import numpy as np


cdef enum:
    ARITY = 4  # of the heap
    SAMPLED_KEYS = 256
    CACHED_CLUSTERS = 5000  # with fewer, nothing need be sorted and fetched ahead
    STEPS = 4               # of `expect`,
    AHEAD = 3               # and the entries between two


cdef inline bint is_before(Entry a, Entry b) noexcept nogil:
    return (a.key < b.key) | ((a.key == b.key) & (a.row < b.row))


cdef inline Py_ssize_t earlier(const Entry* heap, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return a + is_before(heap[b], heap[a]) * (b - a)


cdef class Clusters:
    """The clusters of `means`, at first one for each row.

    Subclasses find nearest neighbours. Rounds start from clusters of which none is stale.
    """

    def __init__(self, Means means):
        cdef Py_ssize_t i, n = means.n
        cdef char[::1] room = np.empty(n * (sizeof(Cluster) + sizeof(Entry)) + 64, np.int8)
        self.room, self.cluster = room, <Cluster*>&room[-<size_t>&room[0] % 64]
        self.entries = <Entry*>(self.cluster + n)
        self.means, self.count, self.reducible = means, n, means.rule == WARD or means.rule == AVERAGE
        self.ceiling = INFINITY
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
        """Make cluster i what `chosen[i]` is in `earlier`, with its nearest, or else row `chosen[i]`."""
        cdef int32_t[::1] numbers = np.empty(0 if earlier is None else earlier.means.n, np.int32)
        cdef Cluster* cluster = self.cluster
        cdef Py_ssize_t i
        cdef bint stale
        with nogil:
            for i in range(self.count):
                if earlier is None:
                    cluster[i].row = chosen[i]
                else:
                    numbers[chosen[i]] = i
            for i in range(0 if earlier is None else self.count):
                cluster[i] = earlier.cluster[chosen[i]]
                stale = is_stale(earlier.cluster, chosen[i])
                cluster[i].nearest = -1 if stale else numbers[cluster[i].nearest]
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

    def lowest(self, const int64_t[::1] items, double share):
        """Set the ceiling so that about this share of the keys is within it, and return those items."""
        cdef Py_ssize_t at, count = 0, step = items.shape[0] // SAMPLED_KEYS + 1
        cdef int64_t[::1] chosen = np.empty(items.shape[0], np.int64)
        keys = sorted([self.cluster[items[at * step]].key for at in range(items.shape[0] // step)])
        self.ceiling = keys[int(share * len(keys))] if share < 1 else INFINITY
        with nogil:
            for at in range(items.shape[0]):
                chosen[count] = items[at]
                count += self.cluster[items[at]].key <= self.ceiling
        return chosen.base[:count]

    def queue(self, const int64_t[::1] items):
        """Prepare `merge_closest`. No cluster that is left out may have a key within the ceiling."""
        cdef Py_ssize_t at, count = 0
        self.heaped = self.next = self.end = 0
        if self.means.n <= CACHED_CLUSTERS:
            for at in range(items.shape[0]):
                push(self, items[at])
            return
        cdef double[::1] keys = np.empty(items.shape[0])
        cdef int32_t[::1] chosen = np.empty(items.shape[0], np.int32)
        with nogil:
            for at in range(items.shape[0]):
                keys[count], chosen[count] = self.cluster[items[at]].key, items[at]
                count += keys[count] <= self.ceiling
        cdef const Py_ssize_t[::1] rising = keys.base[:count].argsort()
        with nogil:
            for at in range(count):
                self.entries[at] = Entry(keys[rising[at]], 0, chosen[rising[at]])
        self.end = count

    @property
    def queued(self):
        return self.heaped + self.end - self.next

    def merge_closest(self, double budget_ns):
        """Merge the closest pair again and again, until none is queued or the budget is spent."""
        cdef Cluster* cluster = self.cluster
        cdef Entry* heap = self.entries
        cdef Py_ssize_t i
        with nogil:
            self.spent_ns = 0
            while self.spent_ns < budget_ns and feed(self):
                i = heap[0].item
                if cluster[i].born != GONE and cluster[i].key == heap[0].key and self.count > 1:
                    if not is_stale(cluster, i):
                        i = self.merge(i)
                    if self.count > 1:
                        self.search(i)
                    if cluster[i].nearest >= 0:
                        sink(heap, self.heaped, Entry(cluster[i].key, cluster[i].row, i))
                        continue
                self.heaped -= 1
                sink(heap, self.heaped, heap[self.heaped])

    cdef void search(self, Py_ssize_t i) noexcept nogil:
        # Finds the nearest of i, or that none is within `ceiling`, and adds to `spent_ns`.
        pass

    cdef void note_merge(self, Py_ssize_t kept, Py_ssize_t gone, double height) noexcept nogil:
        pass

    cdef void expect(self, Py_ssize_t i, int nearness) noexcept nogil:
        # Cluster i nears its turn, in STEPS steps, so its data may be fetched from memory.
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


cdef inline Py_ssize_t feed(Clusters clusters) noexcept nogil:
    # Moves sorted entries into the heap until its top is the least of all, and returns its size.
    cdef Entry* entries = clusters.entries
    cdef Entry entry
    cdef Py_ssize_t step
    while clusters.next < clusters.end:
        if clusters.heaped and entries[0].key < entries[clusters.next].key:
            break
        for step in range(STEPS):
            clusters.expect(entries[min(clusters.next + (STEPS - step) * AHEAD, clusters.end - 1)].item, step)
        entry = entries[clusters.next]
        clusters.next += 1
        if clusters.cluster[entry.item].born != GONE and clusters.cluster[entry.item].key == entry.key:
            push(clusters, entry.item)
    return clusters.heaped


cdef inline void push(Clusters clusters, Py_ssize_t i) noexcept nogil:
    cdef Entry* heap = clusters.entries
    cdef Entry entry = Entry(clusters.cluster[i].key, clusters.cluster[i].row, i)
    cdef Py_ssize_t at = clusters.heaped
    if entry.key > clusters.ceiling:
        return
    clusters.heaped += 1
    while at and is_before(entry, heap[(at - 1) // ARITY]):
        heap[at], at = heap[(at - 1) // ARITY], (at - 1) // ARITY
    heap[at] = entry


cdef inline void sink(Entry* heap, Py_ssize_t size, Entry entry) noexcept nogil:
    # In place of the top.
    cdef Py_ssize_t at = 0, first = 1, last = size - 1, least
    while first <= last:
        least = earlier(
            heap, earlier(heap, first, min(first + 1, last)),
            earlier(heap, min(first + 2, last), min(first + 3, last)),
        )
        if not is_before(heap[least], entry):
            break
        heap[at] = heap[least]
        at, first = least, ARITY * least + 1
    heap[at] = entry
