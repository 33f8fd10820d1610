"""Gives each row the cluster for which its cost plus the cluster's price is least.

The filter's scores and the prices, both rounded down, bound those sums from below in float32. Where that
leaves a near tie, float64 decides.

When the prices change, few rows need scoring again. Each row keeps its second cheapest cluster, and a lead
over all the rest. A cluster's drift adds up how far its price has risen against any other, and no lead of its
rows has shrunk by more than that (Hamerly's bound, for prices).
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ...core.atomics cimport fetch_add
from ...core.bitmask cimport list_few_bits
from ...core.dispatcher cimport Method, Task, bind
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, max32, min32, not_above32, pick32, prefetch, splat32, sqrt32,
    store32,
)
from ...core.tile cimport PANEL32, TILE_ROWS, round_up
from ...distances.centers cimport Centers, open_row, rdist
from ...filters.filter cimport SLICE, Codes, Panels, Tile, ceiling, code_of
from ...rows.row_reader cimport prefetch_row
from .grades cimport Grade
from .pair_tables cimport PairTables, Tables, lower_bounds

import numpy as np


cdef enum:
    BATCH = 16 * TILE_ROWS  # rows that are listed, and then scored


cdef struct Scratch:
    double* row
    int32_t* listed


# A row of a tile, and its costs in the scale of the filter.
cdef struct Query:
    Py_ssize_t place, row, label
    Tables tables
    bint counts           # whether its amount is above 0
    double own            # from above
    float* costs          # of the other clusters, from below; infinite for its own
    float over_bound      # the least of those, less the bounds of their arcs
    float others, beyond  # the two least with their prices,
    Py_ssize_t second     # and the cluster of the first


# What is kept of that, from below.
cdef struct Lead:
    int32_t second
    float extra  # the cost there, less its own
    float rest   # the least of that for all the rest, with the prices, plus the drift up to then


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


cdef inline void rank_others(Query* query, const float* prices, Py_ssize_t width) noexcept nogil:
    cdef f32v priced, least = splat32(INFINITY), next_least = least, start = splat32(0), starts = start
    cdef float[LANES32] stored
    cdef Py_ssize_t v
    for v in range(width // LANES32):  # Each minimum drops a NaN from infinities that cancel.
        priced = load32(query.costs + v * LANES32) + load32(prices + v * LANES32)
        starts = pick32(priced, least, start, starts)
        next_least = min32(max32(least, priced), next_least)
        least, start = min32(priced, least), start + splat32(LANES32)
    query.others = lowest32(least)
    store32(stored, starts)
    cdef unsigned lanes = not_above32(least, splat32(query.others))
    query.second = <int32_t>stored[first_bit(lanes)] + first_bit(lanes)  # 0 if all are infinite
    query.beyond = lowest32(pick32(splat32(query.others), least, least, next_least))
    if lanes & (lanes - 1):
        query.beyond = query.others


cdef inline uint8_t tier_of(double lead) noexcept nogil:
    # The exponent of a float32 that is no larger.
    cdef float rounded = below(lead) if lead > 1e-36 else 0
    return (<uint32_t*>&rounded)[0] >> 23


@cython.final
cdef class PricedSearch:
    """Labels each `stride`-th row. Ties go to the lowest cluster. Its steps are over those rows' places.

    Each row counts as `stride` times its amount.
    """

    cdef Codes codes
    cdef Panels panels
    cdef Centers centers
    cdef bint root
    cdef double unit                   # a cost times this is in the scale of the filter
    cdef const double[::1] amounts
    cdef double[:, ::1] prices         # first zeros, for rows whose amount is 0
    cdef float[:, ::1] scaled_prices
    cdef double[::1] drifts, widths    # scaled too
    cdef const int32_t[::1] previous
    cdef int32_t[::1] labels
    cdef float[:, ::1] leads
    cdef PairTables tables             # whose bounds are scaled
    cdef uint32_t[::1] grades
    cdef Py_ssize_t stride, scratch_bytes

    def __init__(self, codes, Panels panels, Centers centers, root, amounts, stride, labels, leads, tables):
        """The filter's scores must be rdists. Without `amounts`, each row's is 1.

        For each place, it writes one of the `labels`, and keeps three float32 in `leads`.
        """
        cdef Py_ssize_t k = centers.k, width = round_up(k, PANEL32)
        self.codes, self.panels, self.centers, self.root = codes, panels, centers, root
        self.amounts, self.stride, self.labels, self.leads = amounts, stride, labels, leads
        self.unit = panels.filter.scale * (panels.filter.scale if panels.filter.squared and not root else 1)
        self.prices, self.scaled_prices = np.zeros((2, k)), np.zeros((2, width), np.float32)
        self.scaled_prices.base[:, k:] = INFINITY
        self.drifts, self.widths = np.zeros((2, k))
        self.tables = tables
        self.scratch_bytes = 4 * (TILE_ROWS + 1) * width + 8 * (panels.filter.scratch_size + centers.d)
        self.scratch_bytes = round_up(self.scratch_bytes + TILE_ROWS * panels.filter.stride, 8) + 8 * 2 * k

    def start(self, prices, previous, widths):
        """The first step, whose results are each cluster's load, and then its load under `previous`.

        Those are labels of all rows, and may be -1. The tables' border of a and b gets the rows of
        cluster a whose second is b, and is dearer by less than `widths[a]`.
        """
        self.set_prices(prices, widths)
        self.previous, self.drifts[:] = previous, 0
        return bind(self, <Method>PricedSearch.score_all, self.scratch_bytes, 2 * self.centers.k)

    def follow(self, prices, widths):
        """A later step, whose results are the change in each load, and then the number of rows scored."""
        self.set_prices(prices, widths)
        return bind(self, <Method>PricedSearch.score_doubtful, self.scratch_bytes, self.centers.k + 1)

    def grade(self, grades):
        """The last step, which writes a `Grade` for each place."""
        self.grades = grades
        return bind(self, <Method>PricedSearch.grade_rows)

    def gaps(self, Py_ssize_t count):
        """By about how much the second cluster is dearer than their own, for up to so many of the rows."""
        cdef Py_ssize_t step = self.labels.shape[0] // count + 1
        return np.array([self.gap(place) / self.unit for place in range(0, self.labels.shape[0], step)])

    def tier_floors(self):
        with np.errstate(over="ignore", under="ignore"):
            return np.concatenate([[0], 2.0 ** np.arange(-126, 129) / self.unit, [INFINITY]])

    def bounds(self):
        """No row of cluster a adds less than `[a, b]` to its cost by moving to b. It is padded with inf.

        This closes the tables.
        """
        cdef Py_ssize_t a, b, k = self.centers.k
        cdef const float[:, ::1] scaled = self.tables.close()
        cdef double[:, ::1] bounds = np.full((self.tables.width,) * 2, INFINITY)
        cdef const double* prices = &self.prices[1, 0]
        with nogil:
            for a in range(k):
                for b in range(k):
                    bounds[a, b] = max(below(scaled[a, b]) / self.unit, prices[a] - prices[b])
                bounds[a, a] = 0
        return bounds.base

    cdef int set_prices(self, const double[::1] prices, const double[::1] widths) except -1:
        cdef Py_ssize_t c
        cdef double least = INFINITY
        for c in range(self.centers.k):
            least = min(least, prices[c] - self.prices[1, c])
        for c in range(self.centers.k):
            self.drifts[c] += above((prices[c] - self.prices[1, c] - least) * self.unit)
            self.prices[1, c], self.scaled_prices[1, c] = prices[c], below(prices[c] * self.unit)
            self.widths[c] = widths[c] * self.unit
        return 0

    cdef inline double amount(self, Py_ssize_t place) noexcept nogil:
        return self.stride * (1 if self.amounts is None else self.amounts[place * self.stride])

    cdef inline Lead* lead(self, Py_ssize_t place) noexcept nogil:
        return <Lead*>&self.leads[0, 0] + place

    cdef inline double gap(self, Py_ssize_t place) noexcept nogil:
        cdef const Lead* lead = self.lead(place)
        return lead.extra + (self.prices[1, lead.second] - self.prices[1, self.labels[place]]) * self.unit

    cdef inline void count_border(self, Py_ssize_t place, Tables tables) noexcept nogil:
        cdef double amount = min(self.amount(place), 2.0 ** 50)  # which a heavy row of a sample may pass
        cdef int64_t* borders = tables.borders + self.labels[place] * self.tables.width
        fetch_add(borders + self.lead(place).second, <int64_t>amount)

    cdef inline double* new_loads(self, Task* task) noexcept nogil:
        # At the end of the scratch, since the results of neighbouring tasks share a cache line.
        cdef Py_ssize_t size = 8 * 2 * self.centers.k
        return <double*>memset(<char*>task.scratch + self.scratch_bytes - size, 0, size)

    cdef int score_all(self, Task* task) except -1 nogil:
        cdef int32_t[BATCH] places
        cdef Tables tables = self.tables.of_thread(task)
        cdef Py_ssize_t r, place, count, start = task.start, k = self.centers.k
        cdef double* loads = self.new_loads(task)
        while start < task.stop:
            count = min(task.stop - start, <Py_ssize_t>BATCH)
            for r in range(count):
                places[r] = place = start + r
                self.labels[place] = max(self.previous[place * self.stride], 0)
                loads[k + self.labels[place]] += self.amount(place)
            self.score(places, count, tables, loads, task.scratch)
            start += BATCH
        memcpy(task.result, loads, 8 * 2 * k)
        return 0

    cdef int score_doubtful(self, Task* task) except -1 nogil:
        cdef int32_t[BATCH] places
        cdef Tables tables = self.tables.of_thread(task)
        cdef Py_ssize_t place, label, count = 0, k = self.centers.k
        cdef double* loads = self.new_loads(task)
        cdef double gap
        for place in range(task.start, task.stop):
            label, gap = self.labels[place], self.gap(place)
            # A lead that is nearly used up is renewed too, or else every arc would have to read its row.
            if not (gap > 0 and self.lead(place).rest > self.drifts[label] + self.widths[label] / 2):
                loads[label] -= self.amount(place)
                places[count] = place
                count += 1
            elif gap < self.widths[label]:
                self.count_border(place, tables)
            if count == BATCH or place == task.stop - 1:
                self.score(places, count, tables, loads, task.scratch)
                loads[k] += count
                count = 0
        memcpy(task.result, loads, 8 * (k + 1))
        return 0

    cdef int grade_rows(self, Task* task) except -1 nogil:
        cdef Grade* grades = <Grade*>&self.grades[0]
        cdef Py_ssize_t place
        cdef uint8_t far
        for place in range(task.start, task.stop):
            far = tier_of(self.lead(place).rest - self.drifts[self.labels[place]])
            grades[place] = Grade(self.lead(place).second, min(tier_of(self.gap(place)), far), far)
        return 0

    cdef void score(
        self, const int32_t* places, Py_ssize_t count, Tables tables, double* loads, void* room
    ) noexcept nogil:
        cdef Py_ssize_t r, place, start = 0, width = self.scaled_prices.shape[1]
        cdef float* costs = <float*>room
        cdef int32_t* listed = <int32_t*>(costs + TILE_ROWS * width)
        cdef Scratch scratch = Scratch(<double*>(listed + width), listed)
        cdef Query[TILE_ROWS] queries
        cdef Query* query
        cdef Tile tile
        tile.scratch = scratch.row + self.centers.d
        cdef char* staging = <char*>(tile.scratch + self.panels.filter.scratch_size)
        while start < count:
            tile.count = min(<Py_ssize_t>TILE_ROWS, count - start)
            for r in range(TILE_ROWS):
                query, place = &queries[r], places[start + min(r, tile.count - 1)]
                self.fetch_ahead(places[min(start + r + TILE_ROWS, count - 1)] * self.stride)
                query.place, query.row, query.label = place, place * self.stride, self.labels[place]
                query.counts, query.costs = self.amount(place) > 0, costs + r * width
                query.tables, query.over_bound = tables, INFINITY
                tile.codes[r] = code_of(
                    self.codes, query.row, staging + r * self.panels.filter.stride, tile.scratch
                )
            self.scan(&tile, queries)
            for r in range(tile.count):
                self.label(&queries[r], scratch, loads)
            start += TILE_ROWS

    cdef inline void fetch_ahead(self, Py_ssize_t i) noexcept nogil:
        prefetch_row(self.codes.table, i)
        if self.codes.kept != NULL:
            prefetch(self.codes.kept + i * self.panels.filter.stride)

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
        for r in range(tile.count):
            rank_others(&queries[r], &self.scaled_prices[<int>queries[r].counts, 0], width)

    cdef inline void note_costs(
        self, Query* query, const float* scores, Py_ssize_t first, Py_ssize_t size
    ) noexcept nogil:
        cdef const float* bounds = query.tables.bounds + query.label * self.tables.width + first
        cdef float* costs = query.costs + first
        cdef f32v some, over_bound = splat32(query.over_bound)
        cdef Py_ssize_t v, c
        for v in range(size // LANES32):
            c = v * LANES32
            some = load32(scores + c)
            over_bound = min32(some - load32(bounds + c), over_bound)
            store32(costs + c, some)
        query.over_bound = lowest32(over_bound)

    cdef inline void label(self, Query* query, Scratch scratch, double* loads) noexcept nogil:
        # Most rows keep the label that they had, which the bounds confirm.
        cdef Py_ssize_t place = query.place, width = self.scaled_prices.shape[1]
        cdef const double* prices = &self.prices[<int>query.counts, 0]
        if not below(query.others) > query.own + prices[query.label] * self.unit:
            self.decide(query, scratch)
        self.labels[place] = query.label
        if not query.counts:
            self.lead(place)[0] = Lead(query.label, INFINITY, INFINITY)
            return
        loads[query.label] += self.amount(place)
        cdef double rest = below(query.beyond) - (query.own + prices[query.label] * self.unit)
        cdef float extra = below(below(query.costs[query.second]) - query.own), own = above(query.own)
        self.lead(place)[0] = Lead(query.second, extra, below(rest + self.drifts[query.label]))
        if max(self.gap(place), 0) < self.widths[query.label]:
            self.count_border(place, query.tables)
        if below(query.over_bound) <= own:
            lower_bounds(query.tables.bounds + query.label * width, query.costs, own, width)

    cdef void decide(self, Query* query, Scratch scratch) noexcept nogil:
        cdef Py_ssize_t place, c, i = query.row, label = query.label, width = self.scaled_prices.shape[1]
        cdef const double* prices = &self.prices[<int>query.counts, 0]
        cdef const float* scaled_prices = &self.scaled_prices[<int>query.counts, 0]
        cdef const double* values = open_row(self.codes.table, i, scratch.row)
        cdef float* costs = query.costs
        cdef double other, limit, own = self.cost(label, i, values)
        c, costs[label] = query.second, below(own * self.unit)
        limit = min(self.cost(c, i, values) + prices[c], own + prices[label]) * self.unit
        for place in range(list_within(costs, scaled_prices, above(limit), width, scratch.listed)):
            c = scratch.listed[place]
            if c < self.centers.k:  # An infinite limit lets in the spare lanes.
                other = self.cost(c, i, values)
                costs[c] = below(other * self.unit)
                if place == 0 or other + prices[c] < own + prices[label]:
                    label, own = c, other
        query.label, query.own, costs[label] = label, own * self.unit, INFINITY
        query.over_bound = INFINITY
        self.note_costs(query, costs, 0, width)
        rank_others(query, scaled_prices, width)

    cdef inline double cost(self, Py_ssize_t c, Py_ssize_t i, const double* values) noexcept nogil:
        cdef double apart = rdist(self.centers, c, self.codes.table, i, values)
        return sqrt(apart) if self.root else apart
