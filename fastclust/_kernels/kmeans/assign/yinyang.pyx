"""The nearest centre of each row, through a filter, skipping what the last search still proves.

The slots are cut into groups. Each row keeps an upper bound on the distance to its own centre, and for each
group a lower bound on the distance to the others in it (Yinyang; with one group, Hamerly). Rows whose bounds
fail are queued by group, so that the filter always works on full tiles.
"""

cimport cython
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint16_t, uint64_t

from ...core.bitmask cimport WORD_BITS, first_bits
from ...core.rounding cimport lowered, raised, shrinkage
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, max32, min32, not_above32, pick32, prefetch, splat32, store32,
)
from ...core.tile cimport PANEL32, TILE_ROWS, round_up
from ...distances.centers cimport Centers, SearchStats, closest, open_row
from ...filters.filter cimport SLICE, Code, Filter, Tile, ceiling, code_of, score_of, scratch_size
from ...rows.row_reader cimport Table, prefetch_row

import numpy as np


cdef enum:
    SPARSE_BATCH = 4096    # rows that use one panel of a sparse filter while it is in the cache
    RIVALS = 6             # candidates that a row holds before it must decide among them
    STRIP = 64             # rows whose bounds are loosened in one vector loop
    ROWS_A_GROUP = 48      # in a batch, so that few tiles are part empty
    STAGING_BYTES = 200000  # so that a batch's codes stay in the second-level cache

MOST_GROUPS = WORD_BITS  # one bit each


# A row in the middle of a search. Its nearest centre is a rival, or has not been scanned.
cdef struct Contest:
    const Code* code
    float* lower   # the row's lower bounds, which leave out its rivals
    float upper    # as a score
    int32_t row, count
    int32_t[RIVALS] slots
    float[RIVALS] scores


cdef class YinyangSearch:
    """With `groups=0` no bounds are kept, and every search scans every centre."""

    cdef public Filter filter
    cdef int32_t[::1] labels
    cdef Py_ssize_t groups, group_width
    cdef bint bounded
    cdef float[::1] upper, lower  # distances in the filter's frame
    cdef uint16_t[::1] center_group, slot_group
    cdef float[::1] center_drift
    cdef float[::1] group_drift   # repeated for a strip of rows

    def __init__(self, Filter filter, int32_t[::1] labels, Py_ssize_t groups, Py_ssize_t group_width):
        cdef Py_ssize_t slot, k = filter.centers.k, n = labels.shape[0] if groups else 0
        self.filter, self.labels = filter, labels
        self.bounded, self.groups, self.group_width = groups > 0, max(groups, 1), group_width
        self.upper = np.empty(n + 1, np.float32)
        self.lower = np.empty(n * groups + LANES32, np.float32)
        self.lower[n * groups:] = 0
        self.center_group, self.slot_group = np.empty(k, np.uint16), np.empty(k, np.uint16)
        self.center_drift = np.empty(k, np.float32)
        self.group_drift = np.empty(STRIP * self.groups, np.float32)
        for slot in range(k):
            self.center_group[filter.slots[slot]] = self.slot_group[slot] = slot // group_width

    def note_shifts(self, const double[::1] shifts):
        """Learn how far the centres went when they were last placed."""
        cdef Centers centers = self.filter.centers
        cdef Py_ssize_t c, g
        self.group_drift[:self.groups] = 0
        for c in range(centers.k):
            g = self.center_group[c]
            self.center_drift[c] = raised(<float>(shifts[c] * self.filter.scale))
            self.group_drift[g] = max(self.group_drift[g], self.center_drift[c])
        for g in range(self.groups, STRIP * self.groups):
            self.group_drift[g] = self.group_drift[g - self.groups]

    def search(self, bint fresh, Py_ssize_t start, Py_ssize_t stop):
        """Label these rows. Unless `fresh`, their bounds must be those of the placing before the last."""
        cdef Batch batch = Batch(self, stop - start)
        with nogil:
            while start < stop:
                start = batch.take_all(start, stop) if fresh else batch.take_doubtful(start, stop)
                if not fresh:
                    batch.scan_queues()
                    batch.queue_other_groups()
                batch.scan_queues()
                batch.finish()
        return batch.stats


cdef inline uint64_t groups_within(const float* lower, Py_ssize_t groups, float reach) noexcept nogil:
    cdef uint64_t found = not_above32(load32(lower), splat32(reach))
    cdef Py_ssize_t g = LANES32
    while g < groups:
        found |= <uint64_t>not_above32(load32(lower + g), splat32(reach)) << g
        g += LANES32
    return found & first_bits(groups)


cdef inline float least_of(const float* scores, Py_ssize_t width) noexcept nogil:
    cdef f32v left = load32(scores), right = load32(scores + LANES32)
    cdef Py_ssize_t panel
    for panel in range(1, width // PANEL32):
        left = min32(left, load32(scores + panel * PANEL32))
        right = min32(right, load32(scores + panel * PANEL32 + LANES32))
    return lowest32(min32(left, right))


@cython.final
cdef class Batch:
    """The workspace of one task."""

    cdef YinyangSearch owner
    cdef Filter filter
    cdef Py_ssize_t groups, capacity, size
    cdef Contest* contests
    cdef char* staging
    cdef double* scratch
    cdef uint16_t* queues  # for each group, places in `contests`
    cdef Py_ssize_t[WORD_BITS] queued
    cdef float unkept      # stands in for the lower bound where none is kept
    cdef SearchStats stats
    cdef object room

    def __init__(self, YinyangSearch owner, Py_ssize_t n):
        cdef Filter filter = owner.filter
        cdef Py_ssize_t stride = 0 if filter.cached != NULL else filter.stride
        cdef Py_ssize_t wanted = max(ROWS_A_GROUP * owner.groups, 192)
        if filter.table.starts != NULL:
            wanted = SPARSE_BATCH
        elif stride:
            wanted = min(wanted, max(STAGING_BYTES // stride, 2 * TILE_ROWS * owner.groups))
        self.owner, self.filter, self.groups = owner, filter, owner.groups
        self.capacity = round_up(min(wanted, n) + STRIP, 8)
        cdef double[::1] room = np.empty(
            scratch_size(filter) + self.capacity * (sizeof(Contest) + stride + 2 * self.groups) // 8
        )
        self.room, self.scratch = room, &room[0]
        self.contests = <Contest*>(self.scratch + scratch_size(filter))
        self.queues = <uint16_t*>(self.contests + self.capacity)
        self.staging = <char*>(self.queues + self.capacity * self.groups)

    cdef inline void enqueue(self, Py_ssize_t place, Py_ssize_t group) noexcept nogil:
        self.queues[group * self.capacity + self.queued[group]] = place
        self.queued[group] += 1

    cdef inline void open_contest(self, Py_ssize_t place) noexcept nogil:
        cdef Contest* contest = self.contests + place
        contest.code = code_of(
            self.filter, contest.row, self.staging + place * self.filter.stride, self.scratch
        )
        contest.lower = &self.owner.lower[contest.row * self.groups] if self.owner.bounded else &self.unkept
        contest.upper, contest.count = INFINITY, 0

    cdef Py_ssize_t take_all(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t place, g
        self.size = min(stop - start, self.capacity // TILE_ROWS * TILE_ROWS)
        for place in range(self.size):
            self.contests[place].row = start + place
            self.open_contest(place)
        for g in range(self.groups):
            for place in range(self.size):
                self.queues[g * self.capacity + place] = place
            self.queued[g] = self.size
        return start + self.size

    cdef Py_ssize_t take_doubtful(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        # Loosens bounds until the batch is full of rows whose bounds fail, and queues each for its own group.
        cdef const int32_t* labels = &self.owner.labels[0]
        cdef const float* center_drift = &self.owner.center_drift[0]
        cdef const float* group_drift = &self.owner.group_drift[0]
        cdef float* upper = &self.owner.upper[0]
        cdef float* lower = &self.owner.lower[0]
        cdef float* strip
        cdef Contest* contests = self.contests
        cdef Py_ssize_t i, place, end, size = 0, groups = self.groups
        while start < stop and size + STRIP <= self.capacity:
            end, strip = min(start + STRIP, stop), lower + start * groups
            for i in range((end - start) * groups):
                strip[i] = (strip[i] - group_drift[i]) * shrinkage()
            for i in range(start, end):
                upper[i] = raised(upper[i] + center_drift[labels[i]])
            for i in range(start, end):
                contests[size].row = i
                size += groups_within(lower + i * groups, groups, upper[i]) != 0
            start = end
        self.size = size
        for place in range(size):
            if self.filter.cached != NULL:
                prefetch(self.filter.cached + contests[place].row * self.filter.stride)
                prefetch(self.filter.cached + contests[place].row * self.filter.stride + 63)
            elif place + 8 < size:
                prefetch_row(self.filter.table, contests[place + 8].row)
            self.open_contest(place)
            self.enqueue(place, self.owner.center_group[labels[contests[place].row]])
        return start

    cdef void queue_other_groups(self) noexcept nogil:
        cdef Contest* contest
        cdef Py_ssize_t place
        cdef uint64_t others
        for place in range(self.size if self.groups > 1 else 0):
            contest = self.contests + place
            others = groups_within(contest.lower, self.groups, raised(self.distance(contest.upper)))
            others &= ~(<uint64_t>1 << self.owner.center_group[self.owner.labels[contest.row]])
            while others:
                self.enqueue(place, first_bit(others))
                others &= others - 1

    cdef void scan_queues(self) noexcept nogil:
        cdef Py_ssize_t g, first, end
        for g in range(self.groups):
            first = g * self.owner.group_width
            end = min(first + self.owner.group_width, self.filter.width)
            self.stats.filtered += self.queued[g] * (end - first)
            while first < end and self.queued[g]:
                self.scan_slice(g, first, min(first + SLICE, end))
                first += SLICE
            self.queued[g] = 0

    cdef inline void scan_slice(self, Py_ssize_t g, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        cdef const uint16_t* queue = self.queues + g * self.capacity
        cdef bint opening = first == g * self.owner.group_width
        cdef Py_ssize_t r, done = 0
        cdef Contest* contest
        cdef Tile tile
        while done < self.queued[g]:
            tile.count = min(<Py_ssize_t>TILE_ROWS, self.queued[g] - done)
            for r in range(TILE_ROWS):
                contest = self.contests + queue[done + min(r, tile.count - 1)]
                tile.rows[r], tile.codes[r] = contest.row, contest.code
            if self.filter.stride == sizeof(Code):  # such a filter reads the rows themselves
                for r in range(TILE_ROWS, 2 * TILE_ROWS):
                    tile.rows[r] = self.contests[queue[min(done + r, self.queued[g] - 1)]].row
                    prefetch_row(self.filter.table, tile.rows[r])
            self.filter.scan(&tile, first, last, self.scratch)
            for r in range(tile.count):
                contest = self.contests + queue[done + r]
                if opening:
                    contest.lower[g] = INFINITY
                self.consider(contest, tile.scores[r], first, last - first, g)
            done += tile.count

    cdef inline void consider(
        self, Contest* contest, const float* scores, Py_ssize_t first, Py_ssize_t width, Py_ssize_t g
    ) noexcept nogil:
        # Each of these slots becomes a rival or lowers the group's bound.
        cdef float least = least_of(scores, width)
        if least > contest.upper:
            self.exclude(contest, g, least)
            return
        cdef f32v best = load32(scores), second = splat32(INFINITY), best_vector = splat32(0), some
        cdef Py_ssize_t v, slot
        cdef float[LANES32] vectors
        for v in range(1, width // LANES32):
            some = load32(scores + v * LANES32)
            second = min32(second, max32(best, some))
            best_vector = pick32(some, best, splat32(v), best_vector)
            best = min32(best, some)
        cdef unsigned lanes = not_above32(best, splat32(least))
        cdef float runner_up = lowest32(pick32(splat32(least), best, best, second))
        store32(vectors, best_vector)
        slot = first + <Py_ssize_t>vectors[first_bit(lanes)] * LANES32 + first_bit(lanes)
        contest.upper = min(contest.upper, ceiling(self.filter, contest.code, slot, least))
        if runner_up > contest.upper and not lanes & (lanes - 1):
            self.exclude(contest, g, runner_up)
            self.admit(contest, slot, least)
        else:
            self.admit_all(contest, scores, first, width, g)

    cdef void admit_all(
        self, Contest* contest, const float* scores, Py_ssize_t first, Py_ssize_t width, Py_ssize_t g
    ) noexcept nogil:
        cdef f32v some, upper = splat32(contest.upper), rest = splat32(INFINITY)
        cdef Py_ssize_t v, place
        cdef unsigned lanes
        for v in range(width // LANES32):
            some = load32(scores + v * LANES32)
            rest = min32(rest, pick32(upper, some, some, splat32(INFINITY)))
            lanes = not_above32(some, upper)
            while lanes:
                place = v * LANES32 + first_bit(lanes)
                lanes &= lanes - 1
                if first + place < self.filter.centers.k:
                    self.admit(contest, first + place, scores[place])
        self.exclude(contest, g, lowest32(rest))

    cdef inline float distance(self, float score) noexcept nogil:
        return sqrtf(max(score, <float>0)) if self.filter.squared else score

    cdef inline void exclude(self, Contest* contest, Py_ssize_t g, float score) noexcept nogil:
        # The rounding here is made up for when the bound is next loosened.
        contest.lower[g] = min(contest.lower[g], self.distance(score))

    cdef inline void admit(self, Contest* contest, Py_ssize_t slot, float score) noexcept nogil:
        if contest.count == RIVALS:
            self.dismiss(contest)
            if contest.count == RIVALS:
                self.decide(contest)
        contest.slots[contest.count], contest.scores[contest.count] = slot, score
        contest.count += 1

    cdef inline void dismiss(self, Contest* contest) noexcept nogil:
        # Drops the rivals that a later score has beaten.
        cdef Py_ssize_t place, kept = 0
        for place in range(contest.count):
            if contest.scores[place] > contest.upper:
                self.exclude(contest, self.owner.slot_group[contest.slots[place]], contest.scores[place])
            else:
                contest.slots[kept], contest.scores[kept] = contest.slots[place], contest.scores[place]
                kept += 1
        contest.count = kept

    cdef void decide(self, Contest* contest) noexcept nogil:
        # RowBlocks the one rival that float64 finds nearest.
        cdef int32_t[RIVALS] among
        cdef double[RIVALS] gaps
        cdef Py_ssize_t place
        for place in range(contest.count):
            among[place] = self.filter.slots[contest.slots[place]]
        cdef const Table* table = self.filter.table
        cdef const double* values = open_row(table, contest.row, self.scratch)
        cdef Py_ssize_t best = closest(
            self.filter.centers, among, contest.count, table, contest.row, values, gaps, &self.stats
        )
        for place in range(contest.count):
            contest.scores[place] = lowered(score_of(self.filter, gaps[place]))
            if place != best:
                self.exclude(contest, self.owner.slot_group[contest.slots[place]], contest.scores[place])
        contest.upper = min(contest.upper, raised(score_of(self.filter, gaps[best])))
        contest.slots[0], contest.scores[0], contest.count = contest.slots[best], contest.scores[best], 1

    cdef void finish(self) noexcept nogil:
        cdef Contest* contest
        cdef Py_ssize_t place, unsure = 0
        cdef int32_t label
        for place in range(self.size):
            contest = self.contests + place
            if contest.count > 1:
                self.dismiss(contest)
                self.queues[unsure] = place
                unsure += contest.count > 1
        for place in range(unsure):
            if place + 2 < unsure:
                prefetch_row(self.filter.table, self.contests[self.queues[place + 2]].row)
            self.decide(self.contests + self.queues[place])
        for place in range(self.size):
            contest = self.contests + place
            label = self.filter.slots[contest.slots[0]]
            self.stats.moved += label != self.owner.labels[contest.row]
            self.owner.labels[contest.row] = label
            if self.owner.bounded:
                self.owner.upper[contest.row] = self.distance(contest.upper)
