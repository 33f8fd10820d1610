"""Fills lists of candidates by comparing many items with many.

`compare(queries, others, labels, mutual)` offers each other to the list of each query, unless their labels
are equal, and if `mutual` each query to the list of each other as well.
"""

cimport cython
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport INT32_MAX, int32_t, int64_t

from ..core.simd cimport (
    LANES32, LANES64, abs64, f32v, f64v, first_bit, load32, load64, lowest32, max32, max64, min32,
    not_above32, not_above64, pick64, splat32, splat64, store32,
)
from ..core.tile cimport PANEL32, TILE_ROWS, TILE_SUMS, product_slack, squared_length, tile_products
from ..distances.source cimport Block, Source
from ..linkage.means.centroids cimport DenseMeans, Mass, offset_of
from .knn_lists cimport Lists, NeighborLists, offer

import numpy as np


cdef enum:
    # Others that one packed panel of queries meets. More would leave the cache, fewer not repay packing.
    STRETCH = 170 * TILE_ROWS

# Far more than underflow can take from a score, and far less than scores are at the filter's scale.
cdef double UNDERFLOW_SLACK = 2.0 ** -100


# Items on one side of the tile, as the filter sees them.
cdef struct Side:
    Py_ssize_t count
    const int64_t* items
    const float* rows[STRETCH]
    float[STRETCH] bias, ease, limit
    int32_t[STRETCH] label, group

# The lowest score of each lane among the rows of one group.
cdef struct Floor:
    f32v[2] lanes
    int32_t group


@cython.final
cdef class PairFilter:
    """Lists lower bounds of the costs of `means`, from float32 products.

    A pair's score, both biases less the product, is below half of its squared gap and spreads.
    """

    def __init__(self, DenseMeans means, NeighborLists candidates, const double[::1] center, double scale):
        self.means, self.candidates, self.center, self.scale = means, candidates, center, scale
        self.rounded = np.zeros((means.n, (means.d + LANES32 - 1) // LANES32 * LANES32), np.float32)
        self.bias = np.empty(means.n, np.float32)
        self.groups = self.floors = None
        self.pair_ns = 0.15 + 0.02 * means.d

    def watch(self, const int32_t[::1] groups, double[:, ::1] floors):
        """From now on lower `floors[group of a query, group of an other]` to a bound of their squared gap."""
        self.groups, self.floors = groups, floors

    def round_means(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t i
        with nogil:
            for i in range(start, stop):
                self.round_mean(i)

    def compare(
        self, const int64_t[::1] queries, const int64_t[::1] others, const int32_t[::1] labels, bint mutual
    ):
        """Equal labels must stand together, among the queries and among the others."""
        cdef float[::1] panel = np.empty(PANEL32 * self.means.d, np.float32)
        cdef Side lanes, rows
        cdef Py_ssize_t first, top = 0, count, lane, j
        with nogil:
            while top < others.shape[0]:
                describe(self, &rows, &others[top], min(STRETCH, others.shape[0] - top), &labels[0], mutual)
                first = 0
                while first < queries.shape[0]:
                    count = min(PANEL32, queries.shape[0] - first)
                    describe(self, &lanes, &queries[first], count, &labels[0], True)
                    for j in range(self.means.d):
                        for lane in range(PANEL32):
                            panel[j * PANEL32 + lane] = lanes.rows[lane][j]
                    sweep(self, &panel[0], &lanes, &rows, mutual)
                    first += PANEL32
                top += STRETCH

    cdef void round_mean(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t j, d = self.means.d
        cdef const double* anchor = self.means.anchor + i * d
        cdef const double* offset = offset_of(self.means, i)
        cdef const double* center = &self.center[0]
        cdef float* row = &self.rounded[i, 0]
        for j in range(d):
            row[j] = <float>(((anchor[j] - center[j]) + offset[j]) * self.scale)
        cdef double size = squared_length(row, self.rounded.shape[1])
        size += self.means.mass[i].spread * self.scale * self.scale
        self.bias[i] = <float>(size * (1 - product_slack(d)) / 2 - UNDERFLOW_SLACK)


cdef inline float limit_of(PairFilter filter, Py_ssize_t i) noexcept nogil:
    # Rounded up, so that the float32 test lets through all that the list might take.
    cdef double radius = filter.candidates.lists.radius[i] * filter.scale * filter.scale
    return <float>(radius * (0.5 + 2.0 ** -20) + FLT_MIN)


cdef void describe(
    PairFilter filter, Side* side, const int64_t* items, Py_ssize_t count, const int32_t* labels, bint listing
) noexcept nogil:
    # The last item also fills the rest of its panel or tile.
    cdef Py_ssize_t at, i
    side.count, side.items = count, items
    for at in range(min(max(count + TILE_ROWS, PANEL32), STRETCH)):
        i = items[min(at, count - 1)]
        side.rows[at], side.bias[at], side.label[at] = &filter.rounded[i, 0], filter.bias[i], labels[i]
        side.ease[at] = <float>filter.means.mass[i].ease
        side.limit[at] = limit_of(filter, i) if listing else 0
        side.group[at] = 0 if filter.groups is None else filter.groups[i]


cdef inline f32v excess(
    f32v score, const Side* lanes, Py_ssize_t at, const Side* rows, Py_ssize_t r
) noexcept nogil:
    # Above 0 where neither list can take the pair.
    cdef f32v limit = max32(load32(lanes.limit + at), splat32(rows.limit[r]))
    return score - limit * (load32(lanes.ease + at) + splat32(rows.ease[r]))


cdef void sweep(PairFilter filter, const float* panel, Side* lanes, Side* rows, bint mutual) noexcept nogil:
    cdef f32v[TILE_SUMS] scores
    cdef f32v[TILE_ROWS] least
    cdef f32v lowest
    cdef Py_ssize_t tile, top, r, half, d = filter.means.d
    cdef int32_t shared = lanes.label[0] if lanes.label[0] == lanes.label[PANEL32 - 1] else -1
    cdef float[PANEL32] line
    cdef unsigned hits
    cdef bint watching = filter.groups is not None
    cdef Floor floor
    floor.group, floor.lanes[0], floor.lanes[1] = rows.group[0], splat32(INFINITY), splat32(INFINITY)
    for tile in range((rows.count + TILE_ROWS - 1) // TILE_ROWS):
        top = tile * TILE_ROWS
        if rows.label[top] == shared and rows.label[top + TILE_ROWS - 1] == shared:
            continue
        tile_products(panel, rows.rows + top, d, scores)
        for r in range(TILE_ROWS):
            for half in range(2):
                scores[2 * r + half] = (
                    load32(lanes.bias + half * LANES32) + splat32(rows.bias[top + r]) - scores[2 * r + half]
                )
            least[r] = min32(
                excess(scores[2 * r], lanes, 0, rows, top + r),
                excess(scores[2 * r + 1], lanes, LANES32, rows, top + r),
            )
        if watching and rows.group[top + TILE_ROWS - 1] == floor.group:
            for r in range(TILE_SUMS):
                floor.lanes[r % 2] = min32(floor.lanes[r % 2], scores[r])
        elif watching:
            for r in range(TILE_SUMS):
                if rows.group[top + r // 2] != floor.group:
                    write_floor(filter, &floor, lanes, rows.group[top + r // 2])
                floor.lanes[r % 2] = min32(floor.lanes[r % 2], scores[r])
        lowest = least[0]
        for r in range(1, TILE_ROWS):
            lowest = min32(lowest, least[r])
        if not not_above32(lowest, splat32(0)):
            continue
        hits = 0
        for r in range(TILE_ROWS):
            hits |= (not_above32(least[r], splat32(0)) != 0) << r
        while hits:
            r = first_bit(hits)
            hits &= hits - 1
            store32(line, scores[2 * r])
            store32(line + LANES32, scores[2 * r + 1])
            if top + r < rows.count:
                take_hits(filter, line, lanes, rows, top + r, mutual)
    if watching:
        write_floor(filter, &floor, lanes, -1)


cdef void write_floor(PairFilter filter, Floor* floor, const Side* lanes, int32_t next_group) noexcept nogil:
    cdef double unit = 2 / (filter.scale * filter.scale)
    cdef double* known
    cdef Py_ssize_t lane
    if lanes.group[0] == lanes.group[PANEL32 - 1]:
        known = &filter.floors[lanes.group[0], floor.group]
        known[0] = min(known[0], unit * lowest32(min32(floor.lanes[0], floor.lanes[1])))
    else:
        for lane in range(lanes.count):
            known = &filter.floors[lanes.group[lane], floor.group]
            known[0] = min(known[0], unit * (<float*>floor.lanes)[lane])
    floor.group, floor.lanes[0], floor.lanes[1] = next_group, splat32(INFINITY), splat32(INFINITY)


cdef void take_hits(
    PairFilter filter, const float* scores, Side* lanes, Side* rows, Py_ssize_t r, bint mutual
) noexcept nogil:
    cdef const Lists* lists = &filter.candidates.lists
    cdef const Mass* mass = filter.means.mass
    cdef Py_ssize_t lane, i, j = rows.items[r]
    cdef double key, unit = 2 / (filter.scale * filter.scale)
    cdef unsigned hits = not_above32(excess(load32(scores), lanes, 0, rows, r), splat32(0))
    hits |= not_above32(excess(load32(scores + LANES32), lanes, LANES32, rows, r), splat32(0)) << LANES32
    while hits:
        lane = first_bit(hits)
        hits &= hits - 1
        if lane >= lanes.count or lanes.label[lane] == rows.label[r]:
            continue
        i = lanes.items[lane]
        key = max(unit * scores[lane], 0) / (mass[i].ease + mass[j].ease)
        if key <= lists.radius[i]:
            offer(lists, i, key, j)
            lanes.limit[lane] = limit_of(filter, i)
        if mutual and key <= lists.radius[j]:
            offer(lists, j, key, i)
            rows.limit[r] = limit_of(filter, j)


@cython.final
cdef class Blocks:
    """Lists the exact distances of any source, which is asked for blocks of this height and width."""

    cdef Source source
    cdef NeighborLists candidates
    cdef Py_ssize_t height, width
    cdef readonly double pair_ns

    def __init__(self, Source source, NeighborLists candidates, Py_ssize_t height, Py_ssize_t width):
        self.source, self.candidates, self.height, self.width = source, candidates, height, width
        self.pair_ns = source.pair_ns + 0.3

    def compare(
        self, const int64_t[::1] queries, const int64_t[::1] others, const int32_t[::1] labels, bint mutual
    ):
        cdef Py_ssize_t width = min(self.width, others.shape[0]), stride = width + LANES64
        cdef double[:, ::1] out = np.zeros((min(self.height, queries.shape[0]), stride))
        cdef double[:, ::1] columns = np.zeros((2, stride))
        cdef double[::1] scratch = self.source.new_scratch()
        cdef Block block = Block(NULL, 0, NULL, 0, &out[0, 0], stride, &scratch[0], False)
        cdef const Lists* lists = &self.candidates.lists
        cdef double* limits = &columns[0, 0]
        cdef double* groups = &columns[1, 0]
        cdef int32_t[::1] ranks = np.empty(queries.shape[0] + others.shape[0], np.int32)
        cdef int32_t* row_ranks = &ranks[0]
        cdef int32_t* other_ranks = row_ranks + queries.shape[0]
        cdef Py_ssize_t top, left = 0, r, c
        cdef int32_t shared
        with nogil:
            least_later_ranks(lists, &queries[0], queries.shape[0], row_ranks)
            least_later_ranks(lists, &others[0], others.shape[0], other_ranks)
            while left < others.shape[0]:
                block.others, block.n_others = &others[left], min(width, others.shape[0] - left)
                for c in range(block.n_others):
                    limits[c] = lists.radius[block.others[c]] if mutual else -1
                    groups[c] = labels[block.others[c]]
                shared, top = shared_label(&labels[0], block.others, block.n_others), 0
                while top < queries.shape[0]:
                    block.rows, block.n_rows = &queries[top], min(self.height, queries.shape[0] - top)
                    top += block.n_rows
                    if shared >= 0 and shared == shared_label(&labels[0], block.rows, block.n_rows):
                        continue
                    self.source.fill(&block)
                    for r in range(block.n_rows):
                        offer_line(
                            lists, &block, r, labels[block.rows[r]], groups, limits,
                            row_ranks[top - block.n_rows + r], other_ranks + left,
                        )
                left += width


cdef inline int32_t shared_label(
    const int32_t* labels, const int64_t* items, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at
    for at in range(1, count):
        if labels[items[at]] != labels[items[0]]:
            return -1
    return labels[items[0]]


cdef void least_later_ranks(
    const Lists* lists, const int64_t* items, Py_ssize_t count, int32_t* out
) noexcept nogil:
    cdef int32_t least = INT32_MAX
    cdef Py_ssize_t at
    for at in reversed(range(count)):
        out[at], least = least, min(least, lists.rank[items[at]])


cdef inline double take(
    const Lists* lists, Py_ssize_t i, double key, int32_t j, int32_t later
) noexcept nogil:
    # Offers j, and returns the greatest key worth offering after it, when no rank below `later` is to come.
    # Without that, rows whose distances mostly tie would have each pair looked at.
    offer(lists, i, key, j)
    if key == lists.radius[i] and later > lists.rank[lists.items[(i + 1) * lists.width - 1]]:
        return nextafter(key, -INFINITY)
    return lists.radius[i]


cdef void offer_line(
    const Lists* lists, const Block* block, Py_ssize_t r, double label, const double* labels, double* limits,
    int32_t later_rows, const int32_t* later_others,
) noexcept nogil:
    # `labels` and `limits` belong to the block's others. One that keeps no list has a limit below 0.
    cdef const double* keys = block.out + r * block.stride
    cdef Py_ssize_t i = block.rows[r], step, left, c
    cdef f64v limit, own = splat64(lists.radius[i])
    cdef unsigned hits
    for step in range((block.n_others + LANES64 - 1) // LANES64):
        left = step * LANES64
        limit = max64(own, load64(limits + left))
        limit = pick64(abs64(load64(labels + left) - splat64(label)), splat64(0.5), splat64(-1), limit)
        hits = not_above64(load64(keys + left), limit)
        while hits:
            c = left + first_bit(hits)
            hits &= hits - 1
            if c >= block.n_others:
                break
            own = splat64(take(lists, i, keys[c], block.others[c], later_others[c]))
            if keys[c] <= limits[c]:
                limits[c] = take(lists, block.others[c], keys[c], i, later_rows)
