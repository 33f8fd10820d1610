"""The clusters of an agglomeration so far, as a source of their distances under a linkage method.

Each distance is computed anew from the pairs of members, so its last bits may depend on the block.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from ...distances.source cimport LONGEST_SIDE, Block, Source

import numpy as np

cdef double LARGEST_TOTAL = 2.0 ** 32

# Some members of a list of clusters, and where the list goes on.
cdef struct Members:
    int64_t[LONGEST_SIDE] rows
    int64_t[LONGEST_SIDE] owners  # places in the list
    double[LONGEST_SIDE] shares
    Py_ssize_t count, next_owner
    int64_t next_row


cdef class Clusters(Source):
    """At first each item of `base` by itself.

    `pairs` and `heights` record the merges. Under a reducible method none is lower than its children.
    """

    def __init__(self, Source base, Method method, const double[::1] masses):
        cdef Py_ssize_t n = base.n, i
        Source.__init__(self, n, base.pair_ns, base.scratch_size + base.side * base.side)
        self.base, self.method, self.weighted = base, method, masses is not None
        self.storage = np.empty(n * sizeof(Record), np.uint8)
        self.pairs, self.heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
        cdef unsigned char[::1] storage = self.storage
        cdef int64_t[:, ::1] pairs = self.pairs
        cdef double[::1] heights = self.heights
        self.records, self.pair_at, self.height_at = <Record*>&storage[0], &pairs[0, 0], &heights[0]
        for i in range(n):
            self.records[i] = Record(-1, 1, i, i, 1, 1, 1 if masses is None else masses[i], 0, 0)

    def new_scratch(self):
        scratch = np.empty(self.scratch_size)
        scratch[: self.base.scratch_size] = 0
        return scratch

    def sizes(self, const int64_t[::1] clusters):
        """The number of rows in each of these clusters: 0 for one that has been merged away."""
        result = np.empty(clusters.shape[0], np.int64)
        cdef int64_t[::1] counts = result
        cdef Py_ssize_t i
        for i in range(clusters.shape[0]):
            counts[i] = self.records[clusters[i]].count
        return result

    cdef Merge join(self, int64_t kept, int64_t dropped, double distance) noexcept nogil:
        cdef Record* a = &self.records[kept]
        cdef Record* b = &self.records[dropped]
        cdef Merge merge = merge_of(self.method, a.mass, b.mass, distance)
        cdef double mass = a.mass + b.mass, gap = distance
        if self.method == WARD:
            gap /= ward_factor(a, b)
        a.spread = (a.mass * a.spread + b.mass * b.spread + a.mass * b.mass * gap / mass) / mass
        a.height = max(distance, 0 if self.method >= CENTROID else max(a.height, b.height))
        unite_members(self.records, a, b)
        a.mass = merged_mass(self.method, a.mass, b.mass)
        b.first, b.count = -1, 0
        self.pair_at[2 * self.n_merges], self.pair_at[2 * self.n_merges + 1] = dropped, kept
        self.height_at[self.n_merges] = a.height
        self.n_merges += 1
        cdef double size = <double>self.n / (self.n - self.n_merges)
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
        if self.method >= WARD and not (self.n_merges or self.weighted):
            square(block)
        elif self.n_merges or self.method >= WARD:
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


cdef class Halves(Source):
    """The same distances between `items`, by position, for a base that is quick to read only along its rows.

    `stream` writes at `halves[a, b]` what comes from the pairs of members in which that of a is the earlier.
    Once all rows are written, `fill` combines the two halves. It may write into `halves` itself.
    """

    cdef Clusters clusters
    cdef const int64_t[::1] items
    cdef double[:, ::1] halves
    cdef int64_t[::1] rows, owners
    cdef double[::1] shares

    def __init__(self, Clusters clusters, const int64_t[::1] items, double[:, ::1] halves):
        Source.__init__(self, items.shape[0], 3)
        self.clusters, self.items, self.halves = clusters, items, halves
        self.rows, self.owners = np.arange(clusters.n, dtype=np.int64), np.empty(clusters.n, np.int64)
        self.shares = np.empty(clusters.n)
        cdef int64_t owner, row
        for owner in range(self.n):
            row = clusters.records[items[owner]].first
            while row >= 0:
                self.owners[row], self.shares[row] = owner, clusters.records[row].share
                row = clusters.records[row].next

    def stream(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t n = self.clusters.n, owner
        cdef double[::1] folded = np.empty(n), distances = np.empty(n)
        cdef double[::1] scratch = self.clusters.base.new_scratch()
        cdef Method method = self.clusters.method
        cdef int64_t row, after, earliest
        cdef Block tail
        with nogil:
            for owner in range(start, stop):
                row, earliest = self.clusters.records[self.items[owner]].first, n
                memset(&folded[0], 0, n * sizeof(double))
                memset(&self.halves[owner, 0], 0, self.n * sizeof(double))
                while row >= 0:
                    after = row + 1
                    tail = Block(
                        &self.rows[row], 1, &self.rows[0] + after, n - after, &distances[0], n,
                        &scratch[0], False,
                    )
                    self.clusters.base.fill(&tail)
                    fold_down(method, &folded[0] + after, tail.out, self.shares[row], n - after)
                    row, earliest = self.clusters.records[row].next, min(earliest, row)
                fold_across(
                    method, &self.halves[owner, 0], &folded[earliest], &self.owners[earliest],
                    &self.shares[earliest], n - earliest,
                )

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef const Record* records = self.clusters.records
        cdef Method method = self.clusters.method
        cdef Py_ssize_t r, c, a, b
        cdef double ahead, behind
        for r in range(block.n_rows):
            for c in range(r if block.upper else 0, block.n_others):
                a, b = block.rows[r], block.others[c]
                ahead, behind = self.halves[a, b], self.halves[b, a]
                block.out[r * block.stride + c] = linkage_distance(
                    method, &records[self.items[a]], &records[self.items[b]],
                    max(ahead, behind) if method == COMPLETE else ahead + behind,
                )
        return 0


cdef inline void square(const Block* block) noexcept nogil:
    # `linkage_distance` between single rows that weigh 1.
    cdef const int64_t* others = block.others
    cdef Py_ssize_t r, c, width = block.n_others
    cdef int64_t row
    cdef double* out
    for r in range(block.n_rows):
        out, row = block.out + r * block.stride, block.rows[r]
        for c in range(r if block.upper else 0, width):
            out[c] = INFINITY if others[c] == row else out[c] * out[c]


cdef inline double ward_factor(const Record* a, const Record* b) noexcept nogil:
    return 2 * a.mass * b.mass / (a.mass + b.mass)


cdef inline double linkage_distance(
    Method method, const Record* a, const Record* b, double folded
) noexcept nogil:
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
            members.rows[count], members.owners[count] = row, owner - 1
            members.shares[count] = records[row].share
            row = records[row].next
            count += 1
    members.next_row, members.next_owner, members.count = row, owner, count
    return count


cdef void fold(
    Method method, const Block* part, const Members* rows, const Members* others, const Block* block
) noexcept nogil:
    # First down the rows of each cluster, which takes vectors, and only then across.
    cdef double[LONGEST_SIDE] folded
    cdef Py_ssize_t r = 0, owner
    while r < rows.count:
        owner = rows.owners[r]
        memset(folded, 0, others.count * sizeof(double))
        while r < rows.count and rows.owners[r] == owner:
            fold_down(method, folded, part.out + r * part.stride, rows.shares[r], others.count)
            r += 1
        fold_across(
            method, block.out + owner * block.stride, folded, others.owners, others.shares, others.count
        )


cdef inline void fold_down(
    Method method, double* folded, const double* row, double share, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t c
    if method == COMPLETE:
        for c in range(count):
            folded[c] = max(folded[c], row[c])
    else:
        for c in range(count):
            folded[c] += share * (row[c] * row[c] if method >= WARD else row[c])


cdef inline void fold_across(
    Method method, double* out, const double* folded, const int64_t* owners, const double* shares,
    Py_ssize_t count,
) noexcept nogil:
    cdef Py_ssize_t c
    if method == COMPLETE:
        for c in range(count):
            out[owners[c]] = max(out[owners[c]], folded[c])
    else:
        for c in range(count):
            out[owners[c]] += shares[c] * folded[c]
