"""Clusters that are known by their members, under any metric.

Each cost is computed anew from the pairs of members, so its last bits may depend on the block.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset

from ...core.dispatcher cimport Method as StepMethod, Task, bind
from ...distances.source cimport LONGEST_SIDE, Block, Source
from ..clusters cimport COMPLETE, WARD, Clusters, Merge, Method, Moments, is_squared, unite_moments

import numpy as np

cdef double LARGEST_TOTAL = 2.0 ** 32

# A row counts for `share / total` of its cluster.
cdef struct Member:
    int64_t next  # or -1
    double share

cdef struct MemberList:
    int64_t first, last, count
    double total

# Some members of a sequence of clusters, and where the sequence goes on.
cdef struct Batch:
    int64_t[LONGEST_SIDE] rows
    int64_t[LONGEST_SIDE] owners  # places in the sequence
    double[LONGEST_SIDE] shares
    Py_ssize_t count, next_owner
    int64_t next_row


@cython.final
cdef class MemberClusters(Clusters):
    """Each item of `base` by itself, or else the clusters with these `lists` of `members`."""

    cdef readonly Source base
    cdef readonly object sizes  # the rows in each cluster, or 0 once it is absorbed
    cdef object members, lists
    cdef Member* member
    cdef MemberList* list_of
    cdef bint rows_weigh_one    # or their weights do not count

    def __init__(self, Source base, Method method, moments, members=None, lists=None):
        cdef double pair_ns = base.pair_ns * (<double>base.n / len(moments)) ** 2
        Clusters.__init__(self, method, moments, pair_ns, base.scratch_size + base.side * base.side)
        self.base, self.has_merged = base, members is not None
        self.rows_weigh_one = method != WARD or (moments[:, 0] == 1).all()
        if members is None:
            members, lists = np.full((base.n, 2), -1, np.int64), np.ones((base.n, 4), np.int64)
            lists[:, 0] = lists[:, 1] = np.arange(base.n)
            members.view(np.float64)[:, 1] = lists.view(np.float64)[:, 3] = 1
        cdef int64_t[:, ::1] member = members, list_of = lists
        self.members, self.lists, self.sizes = members, lists, lists[:, 2]
        self.member, self.list_of = <Member*>&member[0, 0], <MemberList*>&list_of[0, 0]

    def take(self, chosen):
        """The chosen clusters, numbered from 0. Only one of the two objects may go on merging."""
        return MemberClusters(self.base, self.method, self.moments[chosen], self.members, self.lists[chosen])

    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil:
        # Shares must come to stand as the weights do. Only the shorter list is rescaled, or chains are slow.
        cdef MemberList* a = &self.list_of[merge.kept]
        cdef MemberList* b = &self.list_of[merge.gone]
        cdef double divisor = self.moments_of[merge.kept].divisor + self.moments_of[merge.gone].divisor
        cdef double ratio = a.total * merge.gone_weight / (b.total * merge.kept_weight)
        unite_moments(self, merge, merge.cost * divisor if is_squared(self.method) else 0)
        if a.count < b.count:
            rescale(self.member, a, 1 / ratio)
        else:
            rescale(self.member, b, ratio)
        self.member[a.last].next = b.first
        a.last, a.count, a.total = b.last, a.count + b.count, a.total + b.total
        b.first, b.count = -1, 0
        if a.total > LARGEST_TOTAL:
            rescale(self.member, a, 1 / a.total)

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c
        cdef double* out
        if self.has_merged:
            self.fold_members(block)
        else:
            self.base.fill(block)
        if is_squared(self.method) and not self.has_merged:
            for r in range(block.n_rows):
                out = block.out + r * block.stride
                for c in range(r if block.upper else 0, block.n_others):
                    out[c] *= out[c]
        if self.has_merged or not self.rows_weigh_one:
            self.finish(block)
        return 0

    cdef int fold_members(self, const Block* block) except -1 nogil:
        # The largest distance between members, or the sum of the distances or their squares times the shares.
        cdef Batch rows, others
        cdef Py_ssize_t r
        cdef Block part = Block(
            &rows.rows[0], 0, &others.rows[0], 0, block.scratch + self.base.scratch_size, self.base.side,
            block.scratch, False,
        )
        for r in range(block.n_rows):
            memset(block.out + r * block.stride, 0, block.n_others * sizeof(double))
        rows.next_owner, rows.next_row = 0, -1
        while self.next_batch(block.rows, block.n_rows, &rows):
            others.next_owner, others.next_row = rows.owners[0] + 1 if block.upper else 0, -1
            while self.next_batch(block.others, block.n_others, &others):
                part.n_rows, part.n_others, part.stride = rows.count, others.count, others.count
                self.base.fill(&part)
                fold(self.method, &part, &rows, &others, block)
        return 0

    cdef Py_ssize_t next_batch(self, const int64_t* clusters, Py_ssize_t length, Batch* batch) noexcept nogil:
        cdef int64_t row = batch.next_row
        cdef Py_ssize_t owner = batch.next_owner, count = 0
        while count < self.base.side and (row >= 0 or owner < length):
            if row < 0:
                row = self.list_of[clusters[owner]].first
                owner += 1
            else:
                batch.rows[count], batch.owners[count] = row, owner - 1
                batch.shares[count], row = self.member[row].share, self.member[row].next
                count += 1
        batch.next_row, batch.next_owner, batch.count = row, owner, count
        return count

    cdef void finish(self, const Block* block) noexcept nogil:
        # Turns what was folded into costs, which are infinite for a cluster itself and for those absorbed.
        cdef double[LONGEST_SIDE] totals, variances, divisors, floors
        cdef Py_ssize_t r, c, count, left = 0
        cdef const int64_t* others
        cdef int64_t i
        cdef double* out
        cdef double total
        cdef Moments own
        while left < block.n_others:
            others, count = block.others + left, min(block.n_others - left, <Py_ssize_t>LONGEST_SIDE)
            for c in range(count):
                own, totals[c] = self.moments_of[others[c]], self.list_of[others[c]].total
                variances[c], divisors[c] = own.variance, own.divisor
                floors[c] = -INFINITY if self.list_of[others[c]].count else INFINITY
            for r in range(block.n_rows):
                i, out = block.rows[r], block.out + r * block.stride + left
                own, total = self.moments_of[i], self.list_of[i].total
                if self.method != COMPLETE:
                    for c in range(count):
                        out[c] /= total * totals[c]
                if is_squared(self.method):
                    for c in range(count):
                        out[c] = (out[c] - (own.variance + variances[c])) / (own.divisor + divisors[c])
                for c in range(count):
                    out[c] = max(out[c], INFINITY if others[c] == i else floors[c])
            left += count


@cython.final
cdef class Triangles(Source):
    """The same costs as `clusters`, for a base that is quick to read only along its rows.

    `square[a, b]` first gets what comes from the pairs of members in which that of a is the earlier row.
    `fill` then combines the two triangles, and may write into `square` itself.
    """

    cdef MemberClusters clusters
    cdef double[:, ::1] square
    cdef int64_t[::1] rows, owners
    cdef double[::1] shares

    def __init__(self, MemberClusters clusters, double[:, ::1] square, pool, report):
        cdef int64_t owner, row, n = clusters.base.n
        Source.__init__(self, clusters.n, 3)
        self.clusters, self.square = clusters, square
        self.rows, self.owners, self.shares = np.arange(n, dtype=np.int64), np.empty(n, np.int64), np.empty(n)
        for owner in range(self.n):
            row = clusters.list_of[owner].first
            while row >= 0:
                self.owners[row], self.shares[row] = owner, clusters.member[row].share
                row = clusters.member[row].next
        step = bind(self, <StepMethod>Triangles.stream, 8 * (2 * n + clusters.base.scratch_size))
        pool.over(step, self.n, n * n / self.n, report=report)

    cdef int stream(self, Task* task) except -1 nogil:
        cdef Py_ssize_t n = self.rows.shape[0], owner
        cdef double* folded = <double*>task.scratch
        cdef Method method = self.clusters.method
        cdef int64_t row, earliest
        cdef Block later = Block(NULL, 1, NULL, 0, folded + n, n, folded + 2 * n, False)
        for owner in range(task.start, task.stop):
            row, earliest = self.clusters.list_of[owner].first, n
            memset(folded, 0, n * sizeof(double))
            memset(&self.square[owner, 0], 0, self.n * sizeof(double))
            while row >= 0:
                later.rows, later.others, later.n_others = &self.rows[row], &self.rows[row] + 1, n - row - 1
                self.clusters.base.fill(&later)
                fold_down(method, folded + row + 1, later.out, self.shares[row], later.n_others)
                row, earliest = self.clusters.member[row].next, min(earliest, row)
            fold_across(
                method, &self.square[owner, 0], folded + earliest, &self.owners[earliest],
                &self.shares[earliest], n - earliest,
            )
        return 0

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t r, c, a, b
        cdef double above, below
        cdef bint is_complete = self.clusters.method == COMPLETE
        for r in range(block.n_rows):
            for c in range(r if block.upper else 0, block.n_others):
                a, b = block.rows[r], block.others[c]
                above, below = self.square[a, b], self.square[b, a]
                block.out[r * block.stride + c] = max(above, below) if is_complete else above + below
        self.clusters.finish(block)
        return 0


cdef void rescale(Member* member, MemberList* cluster, double factor) noexcept nogil:
    cdef int64_t row = cluster.first if factor != 1 else -1
    cluster.total *= factor
    while row >= 0:
        member[row].share *= factor
        row = member[row].next


cdef void fold(
    Method method, const Block* part, const Batch* rows, const Batch* others, const Block* block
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
            folded[c] += share * (row[c] * row[c] if is_squared(method) else row[c])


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
