"""The clusters of an agglomeration so far, as a source of their distances under a linkage method.

Each distance is computed anew from the pairs of members, so its last bits may depend on the block.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from .source cimport LONGEST_SIDE, Block, Source

import numpy as np

cdef double LARGEST_TOTAL = 2.0 ** 32

# Some members of a list of clusters, and where the list goes on.
cdef struct Members:
    int64_t[LONGEST_SIDE] rows
    Py_ssize_t[LONGEST_SIDE] owners  # places in the list
    double[LONGEST_SIDE] shares
    Py_ssize_t count, next_owner
    int64_t next_row


cdef class Clusters(Source):
    """At first each item of `base` by itself. `zero_means_equal` says that such items have equal distances.

    `pairs` and `heights` record the merges. Under a reducible method none is lower than its children.
    """

    def __init__(self, Source base, Method method, const double[::1] masses, bint zero_means_equal):
        cdef Py_ssize_t n = base.n, i
        Source.__init__(self, n, base.pair_ns, base.scratch_size + base.side * base.side)
        self.base, self.method, self.zero_means_equal, self.n_members = base, method, zero_means_equal, n
        self.storage = np.empty(n * sizeof(Record), np.uint8)
        self.pairs, self.heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
        cdef unsigned char[::1] storage = self.storage
        cdef int64_t[:, ::1] pairs = self.pairs
        cdef double[::1] heights = self.heights
        self.records, self.pair_at, self.height_at = <Record*>&storage[0], &pairs[0, 0], &heights[0]
        for i in range(n):
            self.records[i] = Record(-1, 1, i, i, 1, 1, 1 if masses is None else masses[i], 0, 0)

    def sizes(self, const int64_t[::1] clusters):
        """How many members stand for each of these clusters: 0 for one that has been merged away."""
        result = np.empty(clusters.shape[0], np.int64)
        cdef int64_t[::1] counts = result
        cdef Py_ssize_t i
        for i in range(clusters.shape[0]):
            counts[i] = self.records[clusters[i]].count
        return result

    cdef Merge join(self, int64_t kept, int64_t dropped, double distance) noexcept nogil:
        cdef Record* a = &self.records[kept]
        cdef Record* b = &self.records[dropped]
        cdef Merge merge = Merge(a.mass, b.mass, distance)
        cdef double mass = a.mass + b.mass, gap = distance
        if self.method == WARD:
            gap /= ward_factor(a, b)
        a.spread = (a.mass * a.spread + b.mass * b.spread + a.mass * b.mass * gap / mass) / mass
        a.height = max(distance, 0 if self.method >= CENTROID else max(a.height, b.height))
        if self.zero_means_equal and distance == 0 and a.count == b.count == 1:
            self.n_members -= 1
        else:
            unite_members(self.records, a, b)
        a.mass = 1 if self.method == WEIGHTED or self.method == MEDIAN else mass
        b.first, b.count = -1, 0
        self.pair_at[2 * self.n_merges], self.pair_at[2 * self.n_merges + 1] = dropped, kept
        self.height_at[self.n_merges] = a.height
        self.n_merges += 1
        cdef double size = <double>self.n_members / (self.n - self.n_merges)
        self.set_cost(self.base.pair_ns * size * size)
        return merge

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef double* out
        cdef const Record* a
        if self.n_merges:
            self.fill_from_members(block)
        else:
            self.base.fill(block)
        if self.n_merges or self.method >= WARD:
            for r in range(block.n_rows):
                out, a = block.out + r * block.stride, &self.records[block.rows[r]]
                for c in range(r if block.upper else 0, block.n_others):
                    out[c] = linkage_distance(
                        self.method, a, &self.records[block.others[c]],
                        out[c] if self.n_merges else out[c] * out[c],
                    )
        return 0

    cdef int fill_from_members(self, const Block* block) except -1 nogil:
        # The largest distance between members, or the sum of the distances or their squares times the shares.
        cdef Members rows, others
        cdef Py_ssize_t side = self.base.side, r, c
        cdef Block part = Block(
            &rows.rows[0], 0, &others.rows[0], 0, block.scratch + self.base.scratch_size, side,
            block.scratch, False,
        )
        for r in range(block.n_rows):
            for c in range(block.n_others):
                block.out[r * block.stride + c] = 0
        rows.next_owner, rows.next_row = 0, -1
        while gather(self.records, block.rows, block.n_rows, side, &rows):
            others.next_owner, others.next_row = rows.owners[0] + 1 if block.upper else 0, -1
            while gather(self.records, block.others, block.n_others, side, &others):
                part.n_rows, part.n_others = rows.count, others.count
                self.base.fill(&part)
                fold(self.method, &part, &rows, &others, block)
        return 0


cdef inline double ward_factor(const Record* a, const Record* b) noexcept nogil:
    return 2 * a.mass * b.mass / (a.mass + b.mass)


cdef inline double linkage_distance(Method method, const Record* a, const Record* b, double folded) noexcept nogil:
    if a == b or b.count == 0:
        return INFINITY
    if method == COMPLETE:
        return folded
    cdef double mean = folded / (a.total * b.total)
    if method < WARD:
        return mean
    return (mean - (a.spread + b.spread)) * (ward_factor(a, b) if method == WARD else 1)


cdef void unite_members(Record* records, Record* a, Record* b) noexcept nogil:
    # Shares must come to stand as the masses do. Only the shorter list is rescaled, or chains would be slow.
    cdef double ratio = a.total * b.mass / (b.total * a.mass)
    if a.count < b.count:
        rescale(records, a, 1 / ratio)
    else:
        rescale(records, b, ratio)
    records[a.last].next = b.first
    a.last, a.count, a.total = b.last, a.count + b.count, a.total + b.total
    if a.total > LARGEST_TOTAL:
        rescale(records, a, 1 / a.total)


cdef void rescale(Record* records, Record* cluster, double factor) noexcept nogil:
    cdef int64_t row = cluster.first if factor != 1 else -1
    cluster.total *= factor
    while row >= 0:
        records[row].share *= factor
        row = records[row].next


cdef Py_ssize_t gather(
    const Record* records, const int64_t* clusters, Py_ssize_t n_clusters, Py_ssize_t most, Members* members
) noexcept nogil:
    cdef int64_t row = members.next_row
    cdef Py_ssize_t owner = members.next_owner, count = 0
    while count < most and (row >= 0 or owner < n_clusters):
        if row < 0:
            row = records[clusters[owner]].first
            owner += 1
        else:
            members.rows[count], members.owners[count], members.shares[count] = row, owner - 1, records[row].share
            row = records[row].next
            count += 1
    members.next_row, members.next_owner, members.count = row, owner, count
    return count


cdef void fold(
    Method method, const Block* part, const Members* rows, const Members* others, const Block* block
) noexcept nogil:
    # First down the rows of each cluster, which takes vectors, and only then across.
    cdef double[LONGEST_SIDE] folded
    cdef Py_ssize_t r = 0, c, owner, width = others.count
    cdef const double* row
    cdef double* out
    cdef double share
    while r < rows.count:
        owner = rows.owners[r]
        for c in range(width):
            folded[c] = 0
        while r < rows.count and rows.owners[r] == owner:
            row, share = part.out + r * part.stride, rows.shares[r]
            if method == COMPLETE:
                for c in range(width):
                    folded[c] = max(folded[c], row[c])
            else:
                for c in range(width):
                    folded[c] += share * (row[c] * row[c] if method >= WARD else row[c])
            r += 1
        out = block.out + owner * block.stride
        if method == COMPLETE:
            for c in range(width):
                out[others.owners[c]] = max(out[others.owners[c]], folded[c])
        else:
            for c in range(width):
                out[others.owners[c]] += others.shares[c] * folded[c]
