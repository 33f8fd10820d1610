"""Lists lower bounds of the keys of points (see points.pxd), from a filter's scores.

A score s is never above the squared distance of two points in the filter's frame, or its root: filter.pxd.
So with t = max(s, 0), squared if need be, (t / scale^2 + both addends) / (both divisors) is never above the
ratio of which a key is a rising function. That takes five roundings in float64, and the true ratio three
after its distance. Taking off 2^-40 allows for them, and puts any bound above 0 strictly below the key.

Most pairs are dismissed before that, in float32, where t + both addends > limit * (both divisors). Addends
are lowered, and limits and divisors raised, by 2^-20, while the test can lose no more than 6 x 2^-24.
So the key of a dismissed pair lies strictly beyond the radius of both lists.

Near copies score no more than the filter's error, so their bounds cannot order them. They are measured in
float64 instead. Two roundings move each point by 2^-52 of its length, and so their distance g by an e with
e^2 <= 2^-103 S, where S is the sum of their squared lengths. As (g + e)^2 <= (1 + 2^-20) g^2 + 2^-82 S, it is
enough to take off 2^-19 of the sum, which also covers its own rounding, and 2^-80 S.
"""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..core.atomics cimport compare_and_swap, load_shared
from ..core.dispatcher cimport Method, Task, bind
from ..core.rounding cimport lowered, raised
from ..core.simd cimport (
    LANES32, equal_lanes, f32v, first_bit, i32v, load32, max32, min32, not_above32, prefetch, splat32,
    splat_int, store32,
)
from ..core.tile cimport PANEL32, SQUARES, TILE_ROWS, direct, round_up
from ..filters.filter cimport SLICE, Code, Filter, Tile
from ..rows.row_reader cimport Table
from .knn_lists cimport Lists, distance_of, sum_above, with_cores
from .knn_tiles cimport Comparer, Pairs, shared_offer, shared_radius
from .points cimport Points, Terms

import numpy as np


cdef enum:
    PANEL_BYTES = 160_000  # of queries, which stay in the cache while the others pass
    NEAR_COPY = 4          # scores under so many times the error
    AHEAD = 8              # items are fetched so early


# The queries that lie in panels, or the others of one tile, as the test in float32 sees them.
cdef struct Side:
    Py_ssize_t count
    int64_t[SLICE] items
    double[SLICE] radii  # from which the limits were made
    float[SLICE] limits, addends, divisors
    int32_t[SLICE] labels

# A thread's scratch.
cdef struct Room:
    char* panels
    double* points  # two
    Py_ssize_t rescored
    Side lanes, rows
    Tile tile
    float[SLICE] lowest  # score of each lane, among the others of one group


@cython.final
cdef class PairFilter(Comparer):
    """Keeps the codes of `points` less `origin`. The filter's own origin is 0."""

    cdef Filter filter
    cdef Points points
    cdef const double[::1] origin
    cdef char[:, ::1] codes
    cdef double[:, ::1] terms
    cdef int32_t[::1] versions  # of the points when they were encoded, plus 1
    cdef const int64_t[::1] chosen
    cdef Py_ssize_t lanes
    cdef bint has_terms, measures
    cdef PairFilter finer
    cdef double unit  # of a squared score

    def __init__(self, Filter filter, Points points, origin, double pair_ns, PairFilter finer):
        """A pair that passes is scored again by the `finer` filter, if there is one."""
        self.finer = finer
        self.filter, self.points, self.origin, self.pair_ns = filter, points, origin, pair_ns
        self.codes = np.empty((points.n, filter.stride), np.int8)
        self.terms, self.versions = np.empty((points.n, 2)), np.zeros(points.n, np.int32)
        self.unit = filter.scale ** -2
        self.lanes = min(round_up(PANEL_BYTES // filter.slot_bytes + 1, PANEL32), SLICE)
        self.scratch_bytes = round_up(sizeof(Room), 64) + self.lanes * filter.slot_bytes + 16 * points.d

    def encode(self, chosen):
        """The step that brings the chosen points up to date. Its result counts those that have terms."""
        self.chosen = chosen
        size = TILE_ROWS * (8 * self.points.d + self.filter.stride) + 8 * self.filter.scratch_size
        return bind(self, <Method>PairFilter.encode_points, size, 1)

    def use_terms(self):
        self.has_terms = True

    def allow_measuring(self):
        """Until then near copies are only counted."""
        (self.finer or self).measures = True

    cdef int encode_points(self, Task* task) except -1 nogil:
        # Some filters are quicker on a tile's rows at once.
        cdef Py_ssize_t r, i, at, count = 0, d = self.points.d, stride = self.filter.stride
        cdef double* values = <double*>task.scratch
        cdef double* scratch = values + TILE_ROWS * d
        cdef char* codes = <char*>(scratch + self.filter.scratch_size)
        cdef int32_t[TILE_ROWS] lines, items
        cdef Table table
        cdef Terms terms
        memset(&table, 0, sizeof(Table))
        table.data, table.d, table.row_step, table.itemsize, table.plain64 = <char*>values, d, 8 * d, 8, True
        for r in range(task.start, task.stop):
            i = self.chosen[r]
            if self.versions[i] != self.points.versions[i] + 1:
                self.versions[i] = self.points.versions[i] + 1
                terms = self.points.read(i, &self.origin[0], values + count * d)
                self.terms[i, 0], self.terms[i, 1] = terms.addend, terms.divisor
                task.result[0] += terms.addend != 0 or terms.divisor != 0.5
                lines[count], items[count] = count, i
                count += 1
            if count == TILE_ROWS or (count and r + 1 == task.stop):
                self.filter.encode_rows(&table, lines, count, True, codes, scratch)
                for at in range(count):
                    memcpy(&self.codes[items[at], 0], codes + at * stride, stride)
                count = 0
        return 0

    cdef inline const Code* code(self, Py_ssize_t i) noexcept nogil:
        return <const Code*>&self.codes[i, 0]

    cdef Py_ssize_t compare(self, const Pairs* pairs, void* scratch) except -1 nogil:
        # The queries are the filter's references, so that a few of them cost no packing of all others.
        cdef Room* room = <Room*>scratch
        cdef Py_ssize_t lane, i, first = 0, count
        room.panels, room.rescored = <char*>scratch + round_up(sizeof(Room), 64), 0
        room.points = <double*>(room.panels + self.lanes * self.filter.slot_bytes)
        while first < pairs.n_queries:
            count = room.lanes.count = min(self.lanes, pairs.n_queries - first)
            for lane in range(round_up(count, PANEL32)):
                self.fetch(pairs, pairs.queries[first + min(lane + AHEAD, count - 1)], True)
                i = pairs.queries[first + min(lane, count - 1)]
                self.describe(pairs, &room.lanes, lane, i, True)
                self.filter.lay(self.code(i) if lane < count else self.filter.blank, room.panels, lane)
                room.lowest[lane] = INFINITY
            self.pass_others(pairs, room)
            first += count
        return room.rescored

    cdef void pass_others(self, const Pairs* pairs, Room* room) noexcept nogil:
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
                self.fetch(pairs, pairs.others[min(at + AHEAD, pairs.n_others - 1)], False)
            if count == TILE_ROWS or (count and ends_group):
                room.rows.count = room.tile.count = count
                for r in range(TILE_ROWS):
                    room.tile.codes[r] = self.code(room.rows.items[min(r, count - 1)])
                self.filter.scan(&room.tile, room.panels, 0, width)
                self.sift(pairs, room, width)
                count = 0
            if ends_group and pairs.floors != NULL:
                self.lower_floors(pairs, room, pairs.groups[j])

    cdef inline void fetch(self, const Pairs* pairs, Py_ssize_t i, bint listing) noexcept nogil:
        cdef Py_ssize_t line
        for line in range(min(self.filter.stride, 1024) // 64 + 1):
            prefetch(<const char*>self.code(i) + 64 * line)
        prefetch(pairs.labels + i)
        if listing or pairs.mutual:
            prefetch(pairs.lists.radius + i)

    cdef inline void describe(
        self, const Pairs* pairs, Side* side, Py_ssize_t at, Py_ssize_t i, bint listing
    ) noexcept nogil:
        side.items[at], side.labels[at] = i, pairs.labels[i]
        side.radii[at] = shared_radius(pairs.lists, i) if listing else -1
        side.limits[at] = self.limit_of(side.radii[at]) if listing else 0
        if self.has_terms:
            side.addends[at] = lowered(self.terms[i, 0] * self.filter.scale * self.filter.scale)
            side.divisors[at] = raised(self.terms[i, 1])

    cdef inline void narrow(self, Side* side, Py_ssize_t at, double radius) noexcept nogil:
        if radius < side.radii[at]:
            side.radii[at], side.limits[at] = radius, self.limit_of(radius)

    cdef inline float limit_of(self, double radius) noexcept nogil:
        # With terms it is that of a square, and without them that of a score. No score is as high as 1e36.
        cdef double limit = sum_above(self.points.shape, radius) * self.filter.scale * self.filter.scale
        if self.has_terms:
            return raised(limit)
        return raised(min(limit if self.filter.squared else sqrt(limit), 1e36))

    cdef inline double square_of(self, float score) noexcept nogil:
        cdef double positive = max(score, 0)
        return (positive if self.filter.squared else positive * positive) * self.unit

    cdef inline double key_of(self, double total, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        if self.has_terms:
            total = (total + (self.terms[i, 0] + self.terms[j, 0])) / (self.terms[i, 1] + self.terms[j, 1])
        return distance_of(self.points.shape, total * (1 - 2.0 ** -40))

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
        cdef i32v labels = (<const i32v*>(room.lanes.labels + at))[0]
        cdef uint64_t hits[(TILE_ROWS * LANES32 + 63) >> 6]
        cdef uint64_t some
        cdef Py_ssize_t r, word, bit, words = (TILE_ROWS * LANES32 + 63) // 64
        for word in range(words):
            hits[word] = 0
        for r in range(TILE_ROWS):
            some = not_above32(self.excess(self.has_terms, room, r, at), splat32(0))
            some &= ~equal_lanes(labels, splat_int(room.rows.labels[r]))
            hits[r * LANES32 // 64] |= some << r * LANES32 % 64
        for word in range(words):
            while hits[word]:
                bit = 64 * word + first_bit(hits[word])
                hits[word] &= hits[word] - 1
                if bit // LANES32 < room.rows.count and at + bit % LANES32 < room.lanes.count:
                    self.take_hit(pairs, room, bit // LANES32, at + bit % LANES32)

    cdef inline void take_hit(
        self, const Pairs* pairs, Room* room, Py_ssize_t r, Py_ssize_t lane
    ) noexcept nogil:
        # A key is the highest of the pair's bounds, so a list does not depend on when a pair is dismissed.
        cdef Py_ssize_t i = room.lanes.items[lane], j = room.rows.items[r]
        cdef float score = room.tile.scores[r][lane]
        cdef const Lists* lists = pairs.lists
        room.rescored += self.finer is not None
        if self.filter.one_sided:
            score = max(score, self.filter.refine(room.tile.codes[r], room.panels, lane))
        if not self.has_terms and score > max(room.lanes.limits[lane], room.rows.limits[r]):
            return
        cdef double key = with_cores(lists, self.key_of(self.square_of(score), i, j), i, j)
        self.narrow(&room.lanes, lane, shared_radius(lists, i))  # other tasks may have found nearer items
        if pairs.mutual:
            self.narrow(&room.rows, r, shared_radius(lists, j))
        if key > max(room.lanes.radii[lane], room.rows.radii[r]):
            return
        if self.finer is None:
            key = max(key, self.sharpest_key(room, score, i, j, pairs.trial))
        else:
            score = self.finer.filter.score_pair(self.finer.code(j), self.finer.code(i))
            key = max(key, self.finer.sharpest_key(room, score, i, j, pairs.trial))
        if key <= room.lanes.radii[lane] and not pairs.trial:
            self.narrow(&room.lanes, lane, shared_offer(lists, i, key, j).key)
        if key <= room.rows.radii[r]:
            self.narrow(&room.rows, r, shared_offer(lists, j, key, i).key)

    cdef inline double sharpest_key(
        self, Room* room, float score, Py_ssize_t i, Py_ssize_t j, bint trial
    ) noexcept nogil:
        cdef double total = self.square_of(score), error = self.code(i).error + self.code(j).error
        cdef double* x = room.points
        cdef double* y = x + self.points.d
        if score < NEAR_COPY * error < INFINITY:
            room.rescored += 1
            if self.measures and not trial:
                self.points.read(i, &self.origin[0], x)
                self.points.read(j, &self.origin[0], y)
                error = 2.0 ** -80 * (self.code(i).size + self.code(j).size) * self.unit + DBL_MIN
                total = max(total, direct(SQUARES, x, y, self.points.d) * (1 - 2.0 ** -19) - error)
        return self.key_of(total, i, j)

    cdef void lower_floors(self, const Pairs* pairs, Room* room, int32_t other) noexcept nogil:
        # Floors mean nothing for points with terms.
        cdef Py_ssize_t lane, group
        cdef float lowest = INFINITY
        cdef double floor
        for lane in range(room.lanes.count):
            group, lowest = pairs.groups[room.lanes.items[lane]], min(lowest, room.lowest[lane])
            room.lowest[lane] = INFINITY
            if lane + 1 == room.lanes.count or pairs.groups[room.lanes.items[lane + 1]] != group:
                floor = self.key_of(self.square_of(lowest), 0, 0)
                lower_shared(pairs.floors + group * pairs.n_groups + other, floor)
                lowest = INFINITY


cdef inline void lower_shared(double* shared, double value) noexcept nogil:
    # Numbers that are not negative sort as their bits do.
    cdef int64_t bits = 0, seen = load_shared(<int64_t*>shared)
    memcpy(&bits, &value, sizeof(double))
    while bits < seen and compare_and_swap(<int64_t*>shared, seen, bits) != seen:
        seen = load_shared(<int64_t*>shared)
