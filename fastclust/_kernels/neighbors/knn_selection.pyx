"""Selects many nearest neighbours, where a sorted list of k would take about k^2 steps to fill.

A query gathers the distances within its radius unsorted. Whenever it has up to 2k it keeps the nearest k,
which gives it a new radius.
"""

cimport cython
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, f64v, first_bit, load64, not_above64, splat64
from ..core.tile cimport LARGEST, SQUARES
from ..distances.source cimport Block, Shape, Source
from ..rows.key_sort cimport Key, precedes, sort_keys
from .kdtree cimport KdTree, Node
from .knn_lists cimport distance_of


cdef enum:
    MOST_QUERIES = 64  # meet the others together
    WIDTH = 192        # of a block of others
    BUCKETS = 256
    SAMPLE = 64        # of keys, which spreads them over the buckets
    PROBES = 1024      # others, from which a radius is guessed
    WORD = 64          # distances are tested together, and then those that pass are gathered

cdef double SLACK = 1e-12  # a box is measured with other roundings than the rows in it
cdef double GOLDEN_RATIO = 0.618033988749895

QUERY_LIMIT = MOST_QUERIES

# A node of the tree that has yet to be met, and a lower bound of its distance.
cdef struct Waiting:
    double bound
    Py_ssize_t node

# A thread's scratch. The keys of each query follow it, then spare ones, the source's scratch and the heap.
cdef struct Room:
    Block block
    Key* keys
    Key* spare
    Waiting* heap
    int64_t[MOST_QUERIES] queries
    Key[MOST_QUERIES] limits  # the last of the nearest k so far
    Py_ssize_t[MOST_QUERIES] counts
    int64_t[WIDTH] others
    double[MOST_QUERIES * WIDTH] distances


@cython.final
cdef class Selector(Step):
    """Finds the `k` nearest others among the first `n` items of `source`, for the items from `first` on.

    The items of the step are runs of `height` queries, or the leaves of a tree. A few may be left NaN.
    """

    cdef Source source
    cdef KdTree tree
    cdef Py_ssize_t n, k, first, height, capacity, most_met
    cdef Py_ssize_t crowd  # of keys, at which a query keeps the nearest
    cdef int norm
    cdef Shape shape
    cdef int64_t[:, ::1] indices
    cdef double[:, ::1] distances
    cdef double[::1] cores
    cdef const double[::1] weights
    cdef double enough

    def __init__(self, Source source, Py_ssize_t n, Py_ssize_t k, Py_ssize_t first, Py_ssize_t height):
        self.source, self.n, self.k, self.first, self.height = source, n, k, first, height
        self.crowd, self.capacity = 2 * k, min(2 * k, n) + WIDTH
        self.scratch_bytes = sizeof(Room) + (height + 1) * self.capacity * sizeof(Key)
        self.scratch_bytes += 8 * source.scratch_size

    def use_tree(self, KdTree tree, int norm, Shape shape, Py_ssize_t most_met):
        """Its leaves have up to `height` rows. One that would meet more than `most_met` rows gets NaN."""
        self.tree, self.norm, self.shape, self.most_met = tree, norm, shape, most_met
        self.crowd = min(self.crowd, self.k + self.k // 4 + WIDTH)  # near rows come first, so few will follow
        self.scratch_bytes += len(tree.leaves) * sizeof(Waiting)

    def write_lists(self, indices, distances):
        self.indices, self.distances, self.cores = indices, distances, None

    def write_cores(self, cores, weights, double enough):
        """The distance at which a query and its neighbours weigh `enough`, or NaN."""
        self.cores, self.weights, self.enough = cores, weights, enough

    cdef int run(self, Task* task) except -1 nogil:
        cdef Room* room = <Room*>task.scratch
        cdef Py_ssize_t item, r
        cdef bint certain = True
        room.keys = <Key*>(room + 1)
        room.spare = room.keys + self.height * self.capacity
        cdef double* scratch = <double*>(room.spare + self.capacity)
        room.heap = <Waiting*>(scratch + self.source.scratch_size)
        room.block = Block(&room.queries[0], 0, &room.others[0], 0, &room.distances[0], WIDTH, scratch, False)
        for item in range(task.start, task.stop):
            for r in range(self.height):
                room.limits[r], room.counts[r] = Key(bits_of(INFINITY), INT64_MAX), 0
            if self.tree is None:
                self.meet_all(room, self.first + item * self.height)
            else:
                certain = self.meet_near(room, self.tree.leaf_at[item])
            for r in range(room.block.n_rows):
                self.write(room, r, certain)
        return 0

    cdef int meet_all(self, Room* room, Py_ssize_t start) except -1 nogil:
        cdef Py_ssize_t r, j
        room.block.n_rows = min(self.height, self.source.n - start)
        for r in range(room.block.n_rows):
            room.queries[r] = start + r
        self.guess_limits(room)
        for j in range(self.n):
            self.add_other(room, j)
        return self.gather(room)

    cdef int guess_limits(self, Room* room) except -1 nogil:
        # From a sample, four standard deviations on the safe side. A query that finds too few gets NaN.
        cdef Py_ssize_t r, probes = min(self.k, PROBES)
        cdef double expected = <double>probes * self.k / self.n
        cdef Py_ssize_t rank = <Py_ssize_t>(expected + 4 * sqrt(expected) + 4)
        for r in range(probes):
            self.add_other(room, <Py_ssize_t>(r * GOLDEN_RATIO * self.n) % self.n)
        self.gather(room)
        for r in range(room.block.n_rows):
            if rank <= room.counts[r]:
                room.limits[r].length = keep_nearest(
                    room.keys + r * self.capacity, room.counts[r], rank, room.limits[r], room.spare
                ).length
            room.counts[r] = 0
        return 0

    cdef int meet_near(self, Room* room, Py_ssize_t leaf) except -1 nogil:
        # The nearest leaves first, until the rest lie beyond all radii. Returns whether it got so far.
        cdef const Node* nodes = self.tree.node_at
        cdef Py_ssize_t r, node, waiting = 1, met = 0
        cdef double reach = INFINITY
        room.block.n_rows = nodes[leaf].stop - nodes[leaf].start
        for r in range(room.block.n_rows):
            room.queries[r] = self.tree.row_at[nodes[leaf].start + r]
        room.heap[0] = Waiting(0, 0)
        while waiting and room.heap[0].bound <= reach:
            node, waiting = room.heap[0].node, waiting - 1
            sink(room.heap, waiting, room.heap[waiting])
            if nodes[node].right:
                rise(room.heap, waiting, Waiting(self.bound(leaf, node + 1), node + 1))
                rise(room.heap, waiting + 1, Waiting(self.bound(leaf, nodes[node].right), nodes[node].right))
                waiting += 2
                continue
            met += nodes[node].stop - nodes[node].start
            if met > self.most_met:
                room.block.n_others = 0
                return False
            for r in range(nodes[node].start, nodes[node].stop):
                self.add_other(room, self.tree.row_at[r])
            reach = 0
            for r in range(room.block.n_rows):
                reach = max(reach, length_of(room.limits[r]))
        self.gather(room)
        return True

    cdef inline double bound(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t j, d = self.tree.d
        cdef const double* x = self.tree.box_at + 2 * d * a
        cdef const double* y = self.tree.box_at + 2 * d * b
        cdef double gap, total = 0
        for j in range(d):
            gap = max(x[j] - y[d + j], y[j] - x[d + j], 0)
            gap = gap * gap if self.norm == SQUARES else gap
            total = max(total, gap) if self.norm == LARGEST else total + gap
        return distance_of(self.shape, total * (1 - SLACK))

    cdef inline int add_other(self, Room* room, Py_ssize_t j) except -1 nogil:
        room.others[room.block.n_others] = j
        room.block.n_others += 1
        return self.gather(room) if room.block.n_others == WIDTH else 0

    cdef int gather(self, Room* room) except -1 nogil:
        # The queries meet the others that have been added.
        cdef Py_ssize_t r, c, v, word, count, width = room.block.n_others
        cdef const double* distances
        cdef Key* keys
        cdef Key key, limit
        cdef f64v radius
        cdef uint64_t query, within
        if not width:
            return 0
        self.source.fill(&room.block)
        for r in range(room.block.n_rows):
            keys, count, distances = room.keys + r * self.capacity, room.counts[r], room.distances + r * WIDTH
            query, limit = room.queries[r], room.limits[r]
            radius = splat64(length_of(limit))
            for word in range((width + WORD - 1) // WORD):
                within = 0
                for v in range(WORD // LANES64):
                    c = word * WORD + v * LANES64
                    within |= <uint64_t>not_above64(load64(distances + c), radius) << c % WORD
                within &= ~<uint64_t>0 >> max((word + 1) * WORD - width, 0)
                while within:
                    c, within = word * WORD + first_bit(within), within & (within - 1)
                    key = Key(bits_of(distances[c]), room.others[c])
                    if precedes(key, limit) and key.tie != query:
                        keys[count] = key
                        count += 1
            if count >= self.crowd:
                room.limits[r], count = keep_nearest(keys, count, self.k, limit, room.spare), self.k
            room.counts[r] = count
        room.block.n_others = 0
        return 0

    cdef void write(self, Room* room, Py_ssize_t r, bint certain) noexcept nogil:
        cdef Key* keys = room.keys + r * self.capacity
        cdef Py_ssize_t at, query = room.queries[r], line = query - self.first
        cdef double* out = &self.distances[line, self.k - 1] if self.cores is None else &self.cores[line]
        if not certain or room.counts[r] < self.k:
            out[0] = NAN
            return
        out[0] = length_of(keep_nearest(keys, room.counts[r], self.k, room.limits[r], room.spare))
        if self.cores is not None and self.weights is None and self.enough > self.k:
            return
        sort_keys(keys, self.k, room.spare)
        if self.cores is None:
            for at in range(self.k):
                self.indices[line, at], self.distances[line, at] = keys[at].tie, length_of(keys[at])
            return
        cdef double lacking = self.enough - (1 if self.weights is None else self.weights[query])
        at = 0
        while lacking > 0 and at < self.k:
            lacking -= 1 if self.weights is None else self.weights[keys[at].tie]
            at += 1
        out[0] = NAN if lacking > 0 else length_of(keys[at - 1]) if at else 0


cdef inline uint64_t bits_of(double distance) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &distance, sizeof(double))
    return bits & INT64_MAX


cdef inline double length_of(Key key) noexcept nogil:
    cdef double length = 0
    memcpy(&length, &key.length, sizeof(double))
    return length


cdef inline Py_ssize_t bucket_of(Key key, double scale) noexcept nogil:
    # It never falls as the length grows. An infinite length may give NaN, which goes last.
    cdef double place = length_of(key) * scale
    return <Py_ssize_t>(place if place < BUCKETS - 1 else BUCKETS - 1)


cdef Key keep_nearest(Key* keys, Py_ssize_t count, Py_ssize_t k, Key limit, Key* spare) noexcept nogil:
    # Moves the least k to the front, and returns the greatest of them. Only the bucket of that one is sorted.
    cdef int32_t[BUCKETS] counts
    cdef Py_ssize_t r, bucket, last = 0, kept = 0, tied = 0
    cdef Key key
    cdef double radius = length_of(limit)
    if radius == INFINITY:  # those beyond a sample share the last bucket
        radius = 0
        for r in range(min(count, SAMPLE)):
            radius = max(radius, length_of(keys[count - 1 - r * (count // min(count, SAMPLE))]))
    cdef double scale = BUCKETS / max(radius, 1e-300)
    memset(counts, 0, sizeof(counts))
    for r in range(count):
        counts[bucket_of(keys[r], scale)] += 1
    while kept + counts[last] < k:
        kept, last = kept + counts[last], last + 1
    kept = 0
    for r in range(count):
        key, bucket = keys[r], bucket_of(keys[r], scale)
        keys[kept] = key
        kept += bucket < last
        if bucket == last:
            spare[tied] = key
            tied += 1
    sort_keys(spare, tied, keys + kept)
    memcpy(keys + kept, spare, (k - kept) * sizeof(Key))
    return keys[k - 1]


cdef inline bint is_before(Waiting a, Waiting b) noexcept nogil:
    # Among ties the search goes depth first, or it would open every node before it met a leaf.
    return a.bound < b.bound or (a.bound == b.bound and a.node < b.node)


cdef inline void rise(Waiting* heap, Py_ssize_t at, Waiting entry) noexcept nogil:
    while at and is_before(entry, heap[(at - 1) // 2]):
        heap[at], at = heap[(at - 1) // 2], (at - 1) // 2
    heap[at] = entry


cdef inline void sink(Waiting* heap, Py_ssize_t size, Waiting entry) noexcept nogil:
    # In place of the top.
    cdef Py_ssize_t at = 0, child = 1
    while child < size:
        child += child + 1 < size and is_before(heap[child + 1], heap[child])
        if is_before(entry, heap[child]):
            break
        heap[at], at, child = heap[child], child, 2 * child + 1
    heap[at] = entry
