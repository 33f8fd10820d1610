"""Lists lower bounds of the keys of points (see points.pxd), from a filter's scores.

A score s is never above the squared distance of two points in the filter's frame, or its root: filter.pxd.
So with t = max(s, 0), squared if need be, (t / scale^2 + both addends) / (both divisors) is never above the
ratio of which a key is a rising function. That takes five roundings in float64, and the true ratio three
after its distance. Taking off 2^-40 allows for them, and puts any bound above 0 strictly below the key.

Most pairs are dismissed before that, in float32, where t + both addends > limit * (both divisors). Addends
are lowered, and limits and divisors raised, by 2^-20, while the test can lose no more than 6 x 2^-24.
So the key of a dismissed pair lies strictly beyond the radius of both lists.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ..core.atomics cimport compare_and_swap, load_shared
from ..core.dispatcher cimport Method, Task, bind
from ..core.rounding cimport lowered, raised
from ..core.simd cimport (
    LANES32, equal_lanes, f32v, first_bit, i32v, load32, max32, min32, not_above32, prefetch, splat32,
    splat_int, store32,
)
from ..core.tile cimport PANEL32, TILE_ROWS, round_up
from ..filters.filter cimport SLICE, Code, Filter, Tile
from .knn_lists cimport Lists, distance_of, offer, sum_above, with_cores
from .knn_tiles cimport Comparer, Pairs
from .points cimport Points, Terms

import numpy as np


cdef enum:
    PANEL_BYTES = 160_000  # of queries, which stay in the cache while the others pass


# The queries that lie in panels, or the others of one tile, as the test in float32 sees them.
cdef struct Side:
    Py_ssize_t count
    int64_t[SLICE] items
    float[SLICE] limits, addends, divisors
    int32_t[SLICE] labels

# A thread's scratch. The panels follow it.
cdef struct Room:
    Side lanes, rows
    Tile tile
    float[SLICE] lowest  # score of each lane, among the others of one group


@cython.final
cdef class PairFilter(Comparer):
    """Keeps the codes of `points` less `origin`. The filter's own origin is 0."""

    cdef Filter filter
    cdef Points points
    cdef const double[::1] origin
    cdef char[:, :, ::1] codes  # of each point as the filter's query, and as its reference if they differ
    cdef double[:, ::1] terms
    cdef int32_t[::1] versions  # of the points when they were encoded, plus 1
    cdef const int64_t[::1] chosen
    cdef Py_ssize_t lanes
    cdef bint has_terms

    def __init__(self, Filter filter, Points points, origin, double pair_ns):
        self.filter, self.points, self.origin, self.pair_ns = filter, points, origin, pair_ns
        self.codes = np.empty((2 - filter.symmetric, points.n, filter.stride), np.int8)
        self.terms, self.versions = np.empty((points.n, 2)), np.zeros(points.n, np.int32)
        self.lanes = min(round_up(PANEL_BYTES // filter.slot_bytes + 1, PANEL32), SLICE)
        self.scratch_bytes = round_up(sizeof(Room), 64) + self.lanes * filter.slot_bytes

    def encode(self, chosen):
        """The step that brings the chosen points up to date. Its result counts those that are not plain."""
        self.chosen = chosen
        return bind(self, <Method>PairFilter.encode_points, 8 * (self.points.d + self.filter.scratch_size), 1)

    def use_terms(self):
        self.has_terms = True

    cdef int encode_points(self, Task* task) except -1 nogil:
        cdef double* values = <double*>task.scratch
        cdef double* scratch = values + self.points.d
        cdef Py_ssize_t r, i, role, unusual = 0
        cdef Terms terms
        for r in range(task.start, task.stop):
            i = self.chosen[r]
            if self.versions[i] != self.points.versions[i] + 1:
                self.versions[i] = self.points.versions[i] + 1
                terms = self.points.read(i, &self.origin[0], values)
                self.terms[i, 0], self.terms[i, 1] = terms.addend, terms.divisor
                unusual += terms.addend != 0 or terms.divisor != 0.5
                for role in range(self.codes.shape[0]):
                    self.filter.encode_values(values, role, <Code*>&self.codes[role, i, 0], scratch)
        task.result[0] = unusual
        return 0

    cdef int compare(self, const Pairs* pairs, void* scratch) except -1 nogil:
        cdef Room* room = <Room*>scratch
        cdef char* panels = <char*>scratch + round_up(sizeof(Room), 64)
        cdef Py_ssize_t lane, first = 0, count
        cdef const Code* code
        while first < pairs.n_queries:
            count = room.lanes.count = min(self.lanes, pairs.n_queries - first)
            for lane in range(round_up(count, PANEL32)):
                self.describe(pairs, &room.lanes, lane, pairs.queries[first + min(lane, count - 1)], True)
                code = <const Code*>&self.codes[self.codes.shape[0] - 1, room.lanes.items[lane], 0]
                self.filter.lay(code if lane < count else self.filter.blank, panels, lane)
                room.lowest[lane] = INFINITY
            self.pass_others(pairs, room, panels)
            first += count
        return 0

    cdef void pass_others(self, const Pairs* pairs, Room* room, const char* panels) noexcept nogil:
        cdef Py_ssize_t at, r, j, count = 0, width = round_up(room.lanes.count, PANEL32)
        cdef int32_t shared = room.lanes.labels[0]
        cdef bint ends_group
        for at in range(room.lanes.count):
            shared = shared if room.lanes.labels[at] == shared else -1
        for at in range(pairs.n_others):
            j = pairs.others[at]
            ends_group = at + 1 == pairs.n_others or (
                pairs.floors != NULL and pairs.groups[pairs.others[at + 1]] != pairs.groups[j]
            )
            if pairs.labels[j] != shared:
                self.describe(pairs, &room.rows, count, j, pairs.mutual)
                count += 1
                self.fetch(pairs.others[min(at + TILE_ROWS, pairs.n_others - 1)])
            if count == TILE_ROWS or (count and ends_group):
                room.rows.count = room.tile.count = count
                for r in range(TILE_ROWS):
                    room.tile.codes[r] = <const Code*>&self.codes[0, room.rows.items[min(r, count - 1)], 0]
                self.filter.scan(&room.tile, panels, 0, width)
                self.sift(pairs, room, width)
                count = 0
            if ends_group and pairs.floors != NULL:
                self.lower_floors(pairs, room, pairs.groups[j])

    cdef inline void fetch(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(min(self.filter.stride, 1024) // 64 + 1):
            prefetch(&self.codes[0, i, 0] + 64 * line)

    cdef inline void describe(
        self, const Pairs* pairs, Side* side, Py_ssize_t at, Py_ssize_t i, bint listing
    ) noexcept nogil:
        side.items[at], side.labels[at] = i, pairs.labels[i]
        side.limits[at] = self.limit_of(pairs.lists.radius[i]) if listing else 0
        if self.has_terms:
            side.addends[at] = lowered(self.terms[i, 0] * self.filter.scale * self.filter.scale)
            side.divisors[at] = raised(self.terms[i, 1])

    cdef inline float limit_of(self, double radius) noexcept nogil:
        # With terms it is that of a square, and without them that of a score. No score is as high as 1e36.
        cdef double limit = sum_above(self.points.shape, radius) * self.filter.scale * self.filter.scale
        if self.has_terms:
            return raised(limit)
        return raised(min(limit if self.filter.squared else sqrt(limit), 1e36))

    cdef inline double key_of(self, float score, Terms terms) noexcept nogil:
        cdef double total = max(score, 0)
        total = (total if self.filter.squared else total * total) / self.filter.scale / self.filter.scale
        return distance_of(self.points.shape, (total + terms.addend) / terms.divisor * (1 - 2.0 ** -40))

    cdef inline f32v excess(
        self, bint has_terms, const Room* room, Py_ssize_t r, Py_ssize_t at
    ) noexcept nogil:
        # Above 0 where neither list can take the pair.
        cdef f32v score = load32(&room.tile.scores[r][at])
        cdef f32v limit = max32(load32(room.lanes.limits + at), splat32(room.rows.limits[r]))
        if not has_terms:
            return score - limit
        if not self.filter.squared:
            score = score * max32(score, splat32(0))
        score += load32(room.lanes.addends + at) + splat32(room.rows.addends[r])
        return score - limit * (load32(room.lanes.divisors + at) + splat32(room.rows.divisors[r]))

    cdef void sift(self, const Pairs* pairs, Room* room, Py_ssize_t width) noexcept nogil:
        cdef Py_ssize_t v, r, found = 0, count = room.rows.count
        cdef int32_t[SLICE] places
        cdef f32v least
        for r in range(count, TILE_ROWS):
            memcpy(room.tile.scores[r], room.tile.scores[0], width * sizeof(float))
            self.describe(pairs, &room.rows, r, room.rows.items[0], False)
        if pairs.floors != NULL:
            for v in range(width // LANES32):
                least = load32(room.lowest + v * LANES32)
                for r in range(TILE_ROWS):
                    least = min32(least, load32(&room.tile.scores[r][v * LANES32]))
                store32(room.lowest + v * LANES32, least)
        if self.has_terms:
            found = self.places_with_hits(True, room, width, places)
        else:
            found = self.places_with_hits(False, room, width, places)
        for v in range(found):
            self.take_hits(pairs, room, places[v])

    cdef inline Py_ssize_t places_with_hits(
        self, bint has_terms, const Room* room, Py_ssize_t width, int32_t* places
    ) noexcept nogil:
        cdef Py_ssize_t v, r, found = 0
        cdef f32v least
        for v in range(width // LANES32):
            least = self.excess(has_terms, room, 0, v * LANES32)
            for r in range(1, TILE_ROWS):
                least = min32(least, self.excess(has_terms, room, r, v * LANES32))
            places[found] = v * LANES32
            found += not_above32(least, splat32(0)) != 0
        return found

    cdef void take_hits(self, const Pairs* pairs, Room* room, Py_ssize_t at) noexcept nogil:
        # Of the vector of lanes that starts at `at`.
        cdef const Lists* lists = pairs.lists
        cdef i32v labels = (<const i32v*>(room.lanes.labels + at))[0]
        cdef Py_ssize_t r, lane, i, j
        cdef Terms terms = Terms(0, 1)
        cdef unsigned[TILE_ROWS] hits
        cdef unsigned rows = 0
        cdef double key
        for r in range(room.rows.count):
            hits[r] = not_above32(self.excess(self.has_terms, room, r, at), splat32(0))
            hits[r] &= ~equal_lanes(labels, splat_int(room.rows.labels[r]))
            rows |= (hits[r] != 0) << r
        while rows:
            r = first_bit(rows)
            lane = at + first_bit(hits[r])
            hits[r] &= hits[r] - 1
            rows ^= (hits[r] == 0) << r
            if lane >= room.lanes.count:
                continue
            i, j = room.lanes.items[lane], room.rows.items[r]
            if self.has_terms:
                terms = Terms(self.terms[i, 0] + self.terms[j, 0], self.terms[i, 1] + self.terms[j, 1])
            key = with_cores(lists, self.key_of(room.tile.scores[r][lane], terms), i, j)
            if key <= lists.radius[i]:
                offer(lists, i, key, j)
                room.lanes.limits[lane] = self.limit_of(lists.radius[i])
            if pairs.mutual and key <= lists.radius[j]:
                offer(lists, j, key, i)
                room.rows.limits[r] = self.limit_of(lists.radius[j])

    cdef void lower_floors(self, const Pairs* pairs, Room* room, int32_t other) noexcept nogil:
        cdef Py_ssize_t lane, group
        cdef float lowest = INFINITY
        for lane in range(room.lanes.count):
            group, lowest = pairs.groups[room.lanes.items[lane]], min(lowest, room.lowest[lane])
            room.lowest[lane] = INFINITY
            if lane + 1 == room.lanes.count or pairs.groups[room.lanes.items[lane + 1]] != group:
                lower_shared(pairs.floors + group * pairs.n_groups + other, self.key_of(lowest, Terms(0, 1)))
                lowest = INFINITY


cdef inline void lower_shared(double* shared, double value) noexcept nogil:
    # Numbers that are not negative sort as their bits do.
    cdef int64_t bits = 0, seen = load_shared(<int64_t*>shared)
    memcpy(&bits, &value, sizeof(double))
    while bits < seen and compare_and_swap(<int64_t*>shared, seen, bits) != seen:
        seen = load_shared(<int64_t*>shared)
