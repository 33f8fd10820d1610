"""The nearest centre of each row, through a filter, skipping what the last search still proves.

The slots are cut into groups. Each row keeps an upper bound on the distance to its own centre, and for each
group a lower bound on the distance to the others in it (Yinyang; with one group, Hamerly). Rows whose bounds
fail are queued by group, so that the filter always works on full tiles.
"""

cimport cython
from libc.math cimport INFINITY, sqrtf
from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memset

from ...core.bitmask cimport SPARE_PLACES, WORD_BITS, first_bits, list_bits
from ...core.dispatcher cimport Step, Task
from ...core.rounding cimport lowered, raised, shrinkage
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, max32, min32, not_above32, pick32, prefetch, splat32, store32,
)
from ...core.tile cimport PANEL32, TILE_ROWS, round_up
from ...distances.centers cimport Centers, SearchStats, closest, open_row
from ...filters.filter cimport SLICE, Code, Codes, Filter, Panels, Tile, ceiling, score_of
from ...rows.row_reader cimport Table, prefetch_row
from .stats cimport STATS, write_stats

import numpy as np


cdef enum:
    SPARSE_BATCH = 4096     # rows that use one panel of a sparse filter while it is in the cache
    CANDIDATES = 6          # that a row holds before it must decide among them
    STRIP = 64              # rows whose bounds are loosened in one vector loop
    ROWS_A_GROUP = 48       # in a batch, so that few tiles are part empty
    STAGING_BYTES = 200000  # so that a batch's codes stay in the second-level cache

MOST_GROUPS = WORD_BITS  # one bit each
TILE_HEIGHT = TILE_ROWS


cdef struct Candidate:
    int32_t slot
    float score


# A row in the middle of a search. Its nearest centre is a candidate, or has not been scanned.
cdef struct Query:
    const Code* code
    float* lower  # the row's lower bounds, which leave out its candidates
    float upper   # as a score
    int32_t row, count
    Candidate[CANDIDATES] candidates


# One thread's workspace.
cdef struct Batch:
    Py_ssize_t size
    Query* queries
    int32_t* rows
    uint16_t* queues  # for each group, places in `queries`
    Py_ssize_t[WORD_BITS] queued
    char* codes
    double* scratch
    float unkept      # stands in for the lower bound where none is kept
    SearchStats stats
    Py_ssize_t refined


cdef inline void* carve(char** room, Py_ssize_t size) noexcept nogil:
    room[0] += round_up(size, 8)
    return room[0] - round_up(size, 8)


cdef inline uint64_t groups_within(const float* lower, Py_ssize_t groups, float upper) noexcept nogil:
    cdef uint64_t found = not_above32(load32(lower), splat32(upper))
    cdef Py_ssize_t g = LANES32
    while g < groups:
        found |= <uint64_t>not_above32(load32(lower + g), splat32(upper)) << g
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
cdef class YinyangSearch(Step):
    """A step over the rows, once it has a filter to `use`. With `groups=0` no bounds are kept.

    Until it has noted shifts it scans every centre, and a label that is not -1 is only a hint. A task's
    results are its `SearchStats`, and then the pairs that it refined.
    """

    cdef Centers centers
    cdef Filter filter
    cdef Codes codes
    cdef Panels panels
    cdef int32_t[::1] labels
    cdef Py_ssize_t groups, group_width, first_row
    cdef Py_ssize_t capacity      # of a batch
    cdef bint keeps_bounds, has_bounds
    cdef float[::1] upper, lower  # distances in the filter's frame
    cdef int32_t[::1] center_slot
    cdef uint16_t[::1] center_group, slot_group
    cdef float[::1] center_drift
    cdef float[::1] group_drift   # repeated for a strip of rows

    def __init__(self, Centers centers, int32_t[::1] labels, Py_ssize_t groups, Py_ssize_t group_width):
        cdef Py_ssize_t n = labels.shape[0] if groups else 0
        self.centers, self.labels, self.results = centers, labels, STATS + 1
        self.keeps_bounds, self.groups, self.group_width = groups > 0, max(groups, 1), group_width
        self.upper = np.empty(n, np.float32)
        self.lower = np.empty(n * groups + LANES32, np.float32)
        self.lower[n * groups:] = 0
        self.center_group, self.slot_group = np.empty((2, centers.k), np.uint16)
        self.center_slot, self.center_drift = np.empty(centers.k, np.int32), np.empty(centers.k, np.float32)
        self.group_drift = np.empty(STRIP * self.groups, np.float32)

    def use(self, Codes codes, Panels panels):
        """The bounds outlive a change of filter, if the scale and the order of the slots stay."""
        cdef Py_ssize_t slot, staged = 0 if codes.kept != NULL else codes.filter.stride
        cdef Py_ssize_t wanted = max(ROWS_A_GROUP * self.groups, 192)
        self.filter, self.codes, self.panels = panels.filter, codes, panels
        for slot in range(panels.count):
            self.center_group[panels.rows[slot]] = self.slot_group[slot] = slot // self.group_width
            self.center_slot[panels.rows[slot]] = slot
        if codes.table.starts != NULL:
            wanted = SPARSE_BATCH
        elif staged:
            wanted = min(wanted, max(STAGING_BYTES // staged, 2 * TILE_ROWS * self.groups))
        self.capacity = round_up(min(wanted, self.labels.shape[0]) + STRIP, 8)
        self.scratch_bytes = 8 * max(self.filter.scratch_size, self.centers.d) + self.capacity * (
            sizeof(Query) + 4 + 2 * self.groups + staged
        )

    def note_shifts(self, const double[::1] shifts):
        """Learn how far the centres have gone since all rows were last searched."""
        cdef Py_ssize_t c, g
        self.has_bounds = self.keeps_bounds
        self.group_drift[:self.groups] = 0
        for c in range(self.centers.k):
            g = self.center_group[c]
            self.center_drift[c] = raised(<float>(shifts[c] * self.filter.scale))
            self.group_drift[g] = max(self.group_drift[g], self.center_drift[c])
        for g in range(self.groups, STRIP * self.groups):
            self.group_drift[g] = self.group_drift[g - self.groups]

    def from_row(self, Py_ssize_t first):
        """The same step, with its items counted from this row."""
        self.first_row = first
        return self

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t start = self.first_row + task.start, stop = self.first_row + task.stop
        cdef char* room = <char*>task.scratch
        cdef Batch batch
        memset(&batch, 0, sizeof(Batch))
        batch.scratch = <double*>carve(&room, 8 * max(self.filter.scratch_size, self.centers.d))
        batch.queries = <Query*>carve(&room, self.capacity * sizeof(Query))
        batch.rows = <int32_t*>carve(&room, self.capacity * 4)
        batch.queues = <uint16_t*>carve(&room, self.capacity * self.groups * 2)
        batch.codes = room
        while start < stop:
            if self.has_bounds:
                start = self.take_doubtful(&batch, start, stop)
                self.scan_queues(&batch)
                if self.groups > 1:
                    self.queue_other_groups(&batch)
            else:
                start = self.take_all(&batch, start, stop)
            self.scan_queues(&batch)
            self.finish(&batch)
        write_stats(task.result, batch.stats)
        task.result[STATS] = batch.refined
        return 0

    cdef inline void enqueue(self, Batch* batch, Py_ssize_t place, Py_ssize_t group) noexcept nogil:
        batch.queues[group * self.capacity + batch.queued[group]] = place
        batch.queued[group] += 1

    cdef void open_queries(self, Batch* batch) noexcept nogil:
        cdef const char* kept = self.codes.kept
        cdef Py_ssize_t place, stride = self.filter.stride
        cdef Query* query
        if kept == NULL:
            self.filter.encode_rows(
                self.codes.table, batch.rows, batch.size, False, batch.codes, batch.scratch
            )
        for place in range(batch.size):
            query = batch.queries + place
            query.row, query.upper, query.count = batch.rows[place], INFINITY, 0
            query.lower = &self.lower[query.row * self.groups] if self.keeps_bounds else &batch.unkept
            query.code = <Code*>(batch.codes + place * stride if kept == NULL else kept + query.row * stride)
            prefetch(query.code)
            prefetch(<char*>query.code + 63)
            if self.filter.one_sided and self.labels[query.row] >= 0:
                self.refine(batch, query, self.center_slot[self.labels[query.row]])

    cdef Py_ssize_t take_all(self, Batch* batch, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t place, g
        batch.size = min(stop - start, self.capacity // TILE_ROWS * TILE_ROWS)
        for place in range(batch.size):
            batch.rows[place] = start + place
        self.open_queries(batch)
        for g in range(self.groups):
            for place in range(batch.size):
                batch.queues[g * self.capacity + place] = place
            batch.queued[g] = batch.size
        return start + batch.size

    cdef Py_ssize_t take_doubtful(self, Batch* batch, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        # Loosens bounds until the batch is full of rows whose bounds fail, and queues each for its own group.
        cdef const int32_t* labels = &self.labels[0]
        cdef const float* center_drift = &self.center_drift[0]
        cdef const float* group_drift = &self.group_drift[0]
        cdef float* upper = &self.upper[0]
        cdef float* lower = &self.lower[0]
        cdef float* strip
        cdef int32_t* rows = batch.rows
        cdef Py_ssize_t i, place, end, size = 0, groups = self.groups
        while start < stop and size + STRIP <= self.capacity:
            end, strip = min(start + STRIP, stop), lower + start * groups
            for i in range((end - start) * groups):
                strip[i] = (strip[i] - group_drift[i]) * shrinkage()
            for i in range(start, end):
                upper[i] = raised(upper[i] + center_drift[labels[i]])
            for i in range(start, end):
                rows[size] = i
                size += groups_within(lower + i * groups, groups, upper[i]) != 0
            start = end
        batch.size = size
        self.open_queries(batch)
        for place in range(size):
            self.enqueue(batch, place, self.center_group[labels[rows[place]]])
        return start

    cdef void queue_other_groups(self, Batch* batch) noexcept nogil:
        cdef Query* query
        cdef Py_ssize_t place
        cdef uint64_t others
        for place in range(batch.size):
            query = batch.queries + place
            others = groups_within(query.lower, self.groups, raised(self.distance(query.upper)))
            others &= ~(<uint64_t>1 << self.center_group[self.labels[query.row]])
            while others:
                self.enqueue(batch, place, first_bit(others))
                others &= others - 1

    cdef void scan_queues(self, Batch* batch) noexcept nogil:
        cdef Py_ssize_t g, first, end
        for g in range(self.groups):
            first, end = g * self.group_width, min((g + 1) * self.group_width, self.panels.width)
            batch.stats.filtered += batch.queued[g] * (end - first)
            while first < end and batch.queued[g]:
                self.scan_slice(batch, g, first, min(first + SLICE, end))
                first += SLICE
            batch.queued[g] = 0

    cdef inline void scan_slice(
        self, Batch* batch, Py_ssize_t g, Py_ssize_t first, Py_ssize_t last
    ) noexcept nogil:
        cdef const uint16_t* queue = batch.queues + g * self.capacity
        cdef Py_ssize_t r, done = 0, queued = batch.queued[g]
        cdef Query* query
        cdef Tile tile
        tile.scratch = batch.scratch
        while done < queued:
            tile.count = min(<Py_ssize_t>TILE_ROWS, queued - done)
            for r in range(TILE_ROWS):
                tile.codes[r] = batch.queries[queue[done + min(r, tile.count - 1)]].code
            if self.codes.table.starts != NULL:  # that filter reads the rows themselves
                for r in range(done + TILE_ROWS, min(done + 2 * TILE_ROWS, queued)):
                    prefetch_row(self.codes.table, batch.rows[queue[r]])
            self.filter.scan(&tile, self.panels.values, first, last)
            for r in range(tile.count):
                query = batch.queries + queue[done + r]
                if first == g * self.group_width:
                    query.lower[g] = INFINITY
                self.consider(batch, query, tile.scores[r], first, last - first, g)
            done += tile.count

    cdef inline void consider(
        self, Batch* batch, Query* query, float* scores, Py_ssize_t first, Py_ssize_t width, Py_ssize_t g
    ) noexcept nogil:
        # Each of these slots becomes a candidate or lowers the group's bound.
        cdef float least = least_of(scores, width)
        if least > query.upper:
            self.exclude(query, g, least)
            return
        if self.filter.one_sided and query.upper < INFINITY:
            self.admit_all(batch, query, scores, first, width, g)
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
        if self.filter.one_sided:
            least = self.refine(batch, query, slot)
        else:
            self.tighten(query, slot, least)
        if runner_up > query.upper and not lanes & (lanes - 1):
            self.exclude(query, g, runner_up)
            self.admit(batch, query, slot, least)
        else:
            self.admit_all(batch, query, scores, first, width, g)

    cdef void admit_all(
        self, Batch* batch, Query* query, float* scores, Py_ssize_t first, Py_ssize_t width, Py_ssize_t g
    ) noexcept nogil:
        # The slots are listed first, since a test of each vector would be a coin toss.
        cdef f32v some, upper = splat32(query.upper), rest = splat32(INFINITY)
        cdef int32_t[SLICE + SPARE_PLACES] listed
        cdef Py_ssize_t v, place, count = 0, start = 0
        cdef uint64_t within
        while start < width:
            within = 0
            for v in range(min(width - start, <Py_ssize_t>WORD_BITS) // LANES32):
                some = load32(scores + start + v * LANES32)
                rest = min32(rest, pick32(upper, some, some, splat32(INFINITY)))
                within |= <uint64_t>not_above32(some, upper) << v * LANES32
            count += list_bits(within, start, listed + count)
            start += WORD_BITS
        self.exclude(query, g, lowest32(rest))
        while count and first + listed[count - 1] >= self.centers.k:
            count -= 1
        if self.filter.one_sided:
            for place in range(count):
                scores[listed[place]] = self.refine(batch, query, first + listed[place])
        for place in range(count):
            self.admit(batch, query, first + listed[place], scores[listed[place]])

    cdef inline float distance(self, float score) noexcept nogil:
        return sqrtf(max(score, <float>0)) if self.filter.squared else score

    cdef inline void exclude(self, Query* query, Py_ssize_t g, float score) noexcept nogil:
        # The rounding here is made up for when the bound is next loosened.
        query.lower[g] = min(query.lower[g], self.distance(score))

    cdef inline void admit(self, Batch* batch, Query* query, Py_ssize_t slot, float score) noexcept nogil:
        if score > query.upper:
            self.exclude(query, self.slot_group[slot], score)
            return
        if query.count == CANDIDATES:
            self.dismiss(query)
            if query.count == CANDIDATES:
                self.decide(batch, query)
        query.candidates[query.count] = Candidate(slot, score)
        query.count += 1

    cdef inline void dismiss(self, Query* query) noexcept nogil:
        # Drops the candidates that a later score has beaten.
        cdef Py_ssize_t place, kept = 0
        cdef Candidate candidate
        for place in range(query.count):
            candidate = query.candidates[place]
            if candidate.score > query.upper:
                self.exclude(query, self.slot_group[candidate.slot], candidate.score)
            else:
                query.candidates[kept] = candidate
                kept += 1
        query.count = kept

    cdef inline void tighten(self, Query* query, Py_ssize_t slot, float score) noexcept nogil:
        query.upper = min(query.upper, ceiling(self.filter, query.code, self.panels.values, slot, score))

    cdef inline float refine(self, Batch* batch, Query* query, Py_ssize_t slot) noexcept nogil:
        cdef float score = self.filter.refine(query.code, self.panels.values, slot)
        self.tighten(query, slot, score)
        batch.refined += 1
        return score

    cdef void decide(self, Batch* batch, Query* query) noexcept nogil:
        # Leaves the one candidate that float64 finds nearest.
        cdef int32_t[CANDIDATES] among
        cdef double[CANDIDATES] exact
        cdef Candidate* candidates = query.candidates
        cdef const Table* table = self.codes.table
        cdef Py_ssize_t place
        for place in range(query.count):
            among[place] = self.panels.rows[candidates[place].slot]
        cdef const double* values = open_row(table, query.row, batch.scratch)
        cdef Py_ssize_t best = closest(
            self.centers, among, query.count, table, query.row, values, exact, &batch.stats
        )
        for place in range(query.count):
            candidates[place].score = lowered(score_of(self.filter, exact[place]))
            if place != best:
                self.exclude(query, self.slot_group[candidates[place].slot], candidates[place].score)
        query.upper = min(query.upper, raised(score_of(self.filter, exact[best])))
        candidates[0], query.count = candidates[best], 1

    cdef void finish(self, Batch* batch) noexcept nogil:
        cdef uint16_t* undecided = batch.queues
        cdef Query* query
        cdef Py_ssize_t place, count = 0
        cdef int32_t label
        for place in range(batch.size):
            query = batch.queries + place
            if query.count > 1:
                self.dismiss(query)
                undecided[count] = place
                count += query.count > 1
        for place in range(count):
            if place + 2 < count:
                prefetch_row(self.codes.table, batch.rows[undecided[place + 2]])
            self.decide(batch, batch.queries + undecided[place])
        for place in range(batch.size):
            query = batch.queries + place
            label = self.panels.rows[query.candidates[0].slot]
            batch.stats.moved += label != self.labels[query.row]
            self.labels[query.row] = label
            if self.keeps_bounds:
                self.upper[query.row] = self.distance(query.upper)
