"""Gives each row the cluster for which its cost plus the cluster's price is least.

The filter's scores and the prices, both rounded down, bound those sums from below in float32. Where that
leaves a near tie, float64 decides.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ...core.atomics cimport compare_and_swap, load_shared
from ...core.bitmask cimport first_bits, list_few_bits
from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, max32, min32, not_above32, splat32, sqrt32, store32,
)
from ...core.tile cimport PANEL32, TILE_ROWS, round_up
from ...distances.centers cimport Centers, open_row, rdist
from ...filters.filter cimport SLICE, Codes, Panels, Tile, ceiling, code_of
from ...rows.row_reader cimport prefetch_row

import numpy as np


cdef struct Scratch:
    double* row
    int32_t* listed


# A row of a tile, and its costs in the scale of the filter.
cdef struct Query:
    Py_ssize_t row, label
    bint counts       # whether its amount is above 0
    double own        # from above
    float* costs      # of the other clusters, from below; infinite for its own
    float others      # the least of those with their prices,
    float over_bound  # and less the bounds of their arcs


cdef inline double below(double value) noexcept nogil:
    # By more than two roundings to float32 can add, on the way to a value or from it.
    return min(value, 1e38) - (2.0 ** -22 * fabs(min(value, 1e38)) + 1e-37)


cdef inline double above(double value) noexcept nogil:
    return -below(-value)


cdef inline void take_roots(float* scores, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t v
    cdef f32v roots
    for v in range(size // LANES32):
        roots = sqrt32(max32(load32(scores + v * LANES32), splat32(0)))
        store32(scores + v * LANES32, roots * splat32(1 - 2.0 ** -22))


cdef inline Py_ssize_t list_within(
    const float* costs, const float* prices, float limit, Py_ssize_t width, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t v, c, count = 0
    cdef unsigned within
    for v in range(width // LANES32):
        c = v * LANES32
        within = not_above32(load32(costs + c) + load32(prices + c), splat32(limit))
        count += list_few_bits(within, c, out + count)
    return count


cdef inline uint32_t mask_within(
    const float* costs, const float* prices, float limit, Py_ssize_t width
) noexcept nogil:
    cdef size_t v, c
    cdef uint32_t mask = 0
    for v in range(width // LANES32):
        c = v * LANES32
        mask |= not_above32(load32(costs + c) + load32(prices + c), splat32(limit)) << c % 32
    return mask


cdef inline uint8_t tier_of(double lead) noexcept nogil:
    # The exponent of a float32 that is no larger.
    cdef float rounded = max(below(lead), 0)
    return (<uint32_t*>&rounded)[0] >> 23


cdef inline void lower_bounds(float* bounds, const float* costs, float own, Py_ssize_t width) noexcept nogil:
    # The least values win, in whatever order threads come. Two share the word of an atomic exchange.
    cdef Py_ssize_t v, c
    cdef f32v extras
    cdef unsigned lower
    cdef int64_t old, new
    for v in range(width // LANES32):
        extras = load32(costs + v * LANES32) - splat32(own)
        lower = not_above32(load32(bounds + v * LANES32), extras) ^ first_bits(LANES32)
        while lower:
            c = v * LANES32 + first_bit(lower)
            old = new = load_shared(<int64_t*>bounds + c // 2)
            (<float*>&new)[c % 2] = min((<float*>&old)[c % 2], costs[c] - own)
            if compare_and_swap(<int64_t*>bounds + c // 2, old, new) == old:
                lower &= lower - 1


@cython.final
cdef class PricedSearch(Step):
    """A step over each `stride`-th row, whose results are each cluster's amount. Ties go to the lowest.

    It also leaves what `Transport` needs to find the cheapest moves without reading all rows again: `bounds`,
    and each row's tier and mask. With the prices, any other cluster is dearer than a row's own by at least
    `tier_floors[tier]`. Cluster c is dearer by at least `reach`, unless the mask has the bit `c % 32`.
    """

    cdef Codes codes
    cdef Panels panels
    cdef Centers centers
    cdef bint root
    cdef double unit                   # a cost times this is in the scale of the filter
    cdef const double[::1] amounts
    cdef double[:, ::1] prices         # first zeros, for rows whose amount is 0
    cdef float[:, ::1] scaled_prices
    cdef float[:, ::1] scaled_bounds
    cdef int32_t[::1] labels
    cdef Py_ssize_t stride
    cdef readonly uint8_t[::1] tiers
    cdef readonly uint32_t[::1] masks
    cdef readonly double reach

    def __init__(self, codes, Panels panels, Centers centers, root, amounts, prices, labels, reach, stride):
        """The filter's scores must be rdists. Without `amounts`, each row counts as 1."""
        cdef Py_ssize_t c, k = centers.k, width = round_up(k, PANEL32)
        self.codes, self.panels, self.centers, self.root = codes, panels, centers, root
        self.amounts, self.labels, self.tiers = amounts, labels, np.empty(len(labels), np.uint8)
        self.reach, self.stride, self.masks = reach, stride, np.empty(len(labels), np.uint32)
        self.unit = panels.filter.scale * (panels.filter.scale if panels.filter.squared and not root else 1)
        self.prices, self.scaled_prices = np.array([np.zeros(k), prices]), np.zeros((2, width), np.float32)
        self.scaled_bounds = np.full((width, width), INFINITY, np.float32)
        for c in range(k):
            self.scaled_prices[1, c] = below(self.prices[1, c] * self.unit)
        self.results = k
        self.scratch_bytes = 4 * (TILE_ROWS + 1) * width + 8 * (panels.filter.scratch_size + centers.d)
        self.scratch_bytes += TILE_ROWS * panels.filter.stride

    def tier_floors(self):
        with np.errstate(over="ignore", under="ignore"):
            return np.append(0, 2.0 ** np.arange(-126, 129) / self.unit)

    def bounds(self):
        """No row of cluster a adds less than `[a, b]` to its cost by moving to b. It is padded with inf."""
        cdef Py_ssize_t a, b, k = self.centers.k
        cdef double[:, ::1] bounds = np.full((self.scaled_bounds.shape[0],) * 2, INFINITY)
        cdef const double* prices = &self.prices[1, 0]
        with nogil:
            for a in range(k):
                for b in range(k):
                    bounds[a, b] = max(below(self.scaled_bounds[a, b]) / self.unit, prices[a] - prices[b])
                bounds[a, a] = 0
        return bounds.base

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, i, label, start = task.start, width = self.scaled_prices.shape[1]
        cdef float* costs = <float*>task.scratch
        cdef int32_t* listed = <int32_t*>(costs + TILE_ROWS * width)
        cdef Scratch scratch = Scratch(<double*>(listed + width), listed)
        cdef Query[TILE_ROWS] queries
        cdef bint counts
        cdef Tile tile
        tile.scratch = scratch.row + self.centers.d
        cdef char* staging = <char*>(tile.scratch + self.panels.filter.scratch_size)
        while start < task.stop:
            tile.count = min(<Py_ssize_t>TILE_ROWS, task.stop - start)
            for r in range(TILE_ROWS):
                i = (start + min(r, tile.count - 1)) * self.stride
                prefetch_row(self.codes.table, min(start + r + TILE_ROWS, task.stop - 1) * self.stride)
                tile.codes[r] = code_of(self.codes, i, staging + r * self.panels.filter.stride, tile.scratch)
                label, counts = max(self.labels[i], 0), self.amounts is None or self.amounts[i] > 0
                queries[r] = Query(i, label, counts, 0, costs + r * width, INFINITY, INFINITY)
            self.scan(&tile, queries)
            for r in range(tile.count):
                self.label(&queries[r], scratch, task.result)
            start += TILE_ROWS
        return 0

    cdef inline void scan(self, Tile* tile, Query* queries) noexcept nogil:
        # Each stage is a loop of its own, so that no row waits for another.
        cdef Py_ssize_t r, size, label, first = 0, width = self.scaled_prices.shape[1]
        cdef double own
        while first < width:
            size = min(width - first, <Py_ssize_t>SLICE)
            self.panels.filter.scan(tile, self.panels.values, first, first + size)
            for r in range(tile.count):
                label = queries[r].label
                if first <= label < first + size:
                    own, tile.scores[r][label - first] = tile.scores[r][label - first], INFINITY
                    own = ceiling(self.panels.filter, tile.codes[r], self.panels.values, label, own)
                    queries[r].own = sqrt(own) if self.root else own
            for r in range(tile.count):
                if self.root:
                    take_roots(tile.scores[r], size)
                self.note_costs(&queries[r], tile.scores[r], first, size)
            first += SLICE

    cdef inline void note_costs(
        self, Query* query, const float* scores, Py_ssize_t first, Py_ssize_t size
    ) noexcept nogil:
        cdef const float* prices = &self.scaled_prices[<int>query.counts, first]
        cdef const float* bounds = &self.scaled_bounds[query.label, first]
        cdef float* costs = query.costs + first
        cdef f32v some, others = splat32(query.others), over_bound = splat32(query.over_bound)
        cdef Py_ssize_t v, c
        for v in range(size // LANES32):  # Each minimum drops a NaN from infinities that cancel.
            c = v * LANES32
            some = load32(scores + c)
            others = min32(some + load32(prices + c), others)
            over_bound = min32(some - load32(bounds + c), over_bound)
            store32(costs + c, some)
        query.others, query.over_bound = lowest32(others), lowest32(over_bound)

    cdef inline void label(self, Query* query, Scratch scratch, double* loads) noexcept nogil:
        # Most rows keep the label that they had, which the bounds confirm.
        cdef Py_ssize_t i = query.row, width = self.scaled_prices.shape[1]
        cdef const double* prices = &self.prices[<int>query.counts, 0]
        if not below(query.others) > query.own + prices[query.label] * self.unit:
            self.decide(query, scratch)
        self.labels[i] = query.label
        if not query.counts:
            return
        loads[query.label] += 1 if self.amounts is None else self.amounts[i]
        cdef double priced = query.own + prices[query.label] * self.unit
        cdef float limit = above(priced + self.reach * self.unit), own = above(query.own)
        self.tiers[i], self.masks[i] = tier_of(below(query.others) - priced), 0
        if query.others <= limit:
            self.masks[i] = mask_within(query.costs, &self.scaled_prices[1, 0], limit, width)
        if below(query.over_bound) <= own:
            lower_bounds(&self.scaled_bounds[query.label, 0], query.costs, own, width)

    cdef void decide(self, Query* query, Scratch scratch) noexcept nogil:
        cdef Py_ssize_t place, c, i = query.row, label = query.label, width = self.scaled_prices.shape[1]
        cdef const double* prices = &self.prices[<int>query.counts, 0]
        cdef const float* scaled_prices = &self.scaled_prices[<int>query.counts, 0]
        cdef const double* values = open_row(self.codes.table, i, scratch.row)
        cdef float* costs = query.costs
        cdef double other, limit, own = self.cost(label, i, values)
        list_within(costs, scaled_prices, query.others, width, scratch.listed)
        c, costs[label] = min(scratch.listed[0], self.centers.k - 1), below(own * self.unit)
        limit = min(self.cost(c, i, values) + prices[c], own + prices[label]) * self.unit
        for place in range(list_within(costs, scaled_prices, above(limit), width, scratch.listed)):
            c = scratch.listed[place]
            if c < self.centers.k:  # An infinite limit lets in the spare lanes.
                other = self.cost(c, i, values)
                costs[c] = below(other * self.unit)
                if place == 0 or other + prices[c] < own + prices[label]:
                    label, own = c, other
        query.label, query.own, costs[label] = label, own * self.unit, INFINITY
        query.others = query.over_bound = INFINITY
        self.note_costs(query, costs, 0, width)

    cdef inline double cost(self, Py_ssize_t c, Py_ssize_t i, const double* values) noexcept nogil:
        cdef double apart = rdist(self.centers, c, self.codes.table, i, values)
        return sqrt(apart) if self.root else apart
