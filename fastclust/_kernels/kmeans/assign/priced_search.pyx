"""Gives each row the cluster for which its cost plus the cluster's price is least."""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from ...core.atomics cimport compare_and_swap, load_shared
from ...core.bitmask cimport list_few_bits
from ...core.dispatcher cimport Step, Task
from ...core.simd cimport (
    LANES64, f64v, first_bit, load64, lowest64, max64, min64, not_above64, splat64, sqrt64, store64, widen,
)
from ...core.tile cimport PANEL32, TILE_ROWS, round_up
from ...distances.centers cimport Centers, open_row, rdist
from ...filters.filter cimport SLICE, Codes, Panels, Tile, code_of
from ...rows.row_reader cimport prefetch_row

import numpy as np


cdef struct Scratch:
    double* row
    int32_t* listed


# Of one row, over all clusters but its own.
cdef struct Least:
    double priced      # cost plus price
    double over_bound  # cost less the bound of the arc to there


cdef inline Least least_of(
    const double* costs, const double* prices, const double* bounds, Py_ssize_t width
) noexcept nogil:
    cdef f64v priced = splat64(INFINITY), over_bound = priced
    cdef Py_ssize_t v, c
    for v in range(width // LANES64):
        c = v * LANES64
        priced = min64(load64(costs + c) + load64(prices + c), priced)
        over_bound = min64(load64(costs + c) - load64(bounds + c), over_bound)  # which drops inf - inf
    return Least(lowest64(priced), lowest64(over_bound))


cdef inline Py_ssize_t list_within(
    const double* costs, const double* prices, double limit, Py_ssize_t width, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t v, c, count = 0
    cdef unsigned within
    for v in range(width // LANES64):
        c = v * LANES64
        within = not_above64(load64(costs + c) + load64(prices + c), splat64(limit))
        count += list_few_bits(within, c, out + count)
    return count


cdef inline uint8_t tier_of(double lead) noexcept nogil:
    # The exponent of a float32 that is no larger.
    cdef float rounded = min(max(lead, 0), 1e38) * (1 - 2.0 ** -23)
    return (<uint32_t*>&rounded)[0] >> 23


cdef inline void lower_shared(double* at, double value) noexcept nogil:
    # The least value wins, in whatever order threads come.
    cdef int64_t bits, seen = load_shared(<int64_t*>at)
    memcpy(&bits, &value, sizeof(double))
    while value < (<double*>&seen)[0] and compare_and_swap(<int64_t*>at, seen, bits) != seen:
        seen = load_shared(<int64_t*>at)


cdef inline void lower_bounds(
    double* bounds, const double* costs, double own, Py_ssize_t width
) noexcept nogil:
    # Bounds only fall, so a stale one that is read here costs no more than a needless try.
    cdef Py_ssize_t v, c
    cdef unsigned lower
    for v in range(width // LANES64):
        lower = not_above64(load64(bounds + v * LANES64), load64(costs + v * LANES64) - splat64(own))
        lower ^= (1 << LANES64) - 1
        while lower:
            c = v * LANES64 + first_bit(lower)
            lower_shared(bounds + c, costs[c] - own)
            lower &= lower - 1


@cython.final
cdef class PricedSearch(Step):
    """A step over the rows, whose results are the amount that each cluster gets. Ties go to the lowest.

    It also leaves what `Transport` needs to find the cheapest moves without reading all rows again:

    - `bounds[a, b]`: no row of cluster a adds less than this to its cost by moving to b.
    - `tiers`: a row's next best cluster is dearer, with its price, by at least `tier_floors[tier]`.
    """

    cdef Codes codes
    cdef Panels panels
    cdef Centers centers
    cdef bint root
    cdef double unit  # a cost times this is in the scale of the filter
    cdef const double[::1] amounts
    cdef double[::1] prices, no_prices
    cdef int32_t[::1] labels
    cdef readonly uint8_t[::1] tiers
    cdef readonly double[:, ::1] bounds
    cdef readonly object tier_floors

    def __init__(self, Codes codes, Panels panels, Centers centers, bint root, amounts, prices, labels):
        """The filter's scores must be rdists. Without `amounts`, each row counts as 1.

        A row whose amount is 0 pays no price.
        """
        cdef Py_ssize_t k = centers.k, width = round_up(k, LANES64)
        self.codes, self.panels, self.centers, self.root = codes, panels, centers, root
        self.amounts, self.labels, self.tiers = amounts, labels, np.empty(len(labels), np.uint8)
        self.prices, self.no_prices = np.append(prices, np.zeros(width - k)), np.zeros(width)
        self.bounds = np.full((width, width), INFINITY)
        np.fill_diagonal(self.bounds.base, 0)
        self.unit = panels.filter.scale * (panels.filter.scale if panels.filter.squared and not root else 1)
        with np.errstate(over="ignore", under="ignore"):  # A tier is the exponent of a float32.
            self.tier_floors = np.append(0, 2.0 ** np.arange(-126, 129) / self.unit)
        self.results = k
        self.scratch_bytes = 8 * ((TILE_ROWS + 1) * width + panels.filter.scratch_size + centers.d)
        self.scratch_bytes += TILE_ROWS * panels.filter.stride

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, start = task.start, width = self.prices.shape[0]
        cdef double* costs = <double*>task.scratch
        cdef Scratch scratch = Scratch(costs + (TILE_ROWS + 1) * width, <int32_t*>(costs + TILE_ROWS * width))
        cdef Tile tile
        tile.scratch = scratch.row + self.centers.d
        cdef char* staging = <char*>(tile.scratch + self.panels.filter.scratch_size)
        while start < task.stop:
            tile.count = min(<Py_ssize_t>TILE_ROWS, task.stop - start)
            for r in range(TILE_ROWS):
                prefetch_row(self.codes.table, min(start + r, task.stop - 1))
                tile.codes[r] = code_of(
                    self.codes, start + min(r, tile.count - 1), staging + r * self.panels.filter.stride,
                    tile.scratch,
                )
            self.bound_costs(&tile, costs)
            for r in range(tile.count):
                self.label(start + r, costs + r * width, scratch, task.result)
            start += TILE_ROWS
        return 0

    cdef inline void bound_costs(self, Tile* tile, double* costs) noexcept nogil:
        # From below, for each row of the tile and each centre. The lanes past the last centre get infinity.
        cdef Py_ssize_t r, v, size, first = 0, width = self.prices.shape[0]
        cdef f64v some, per_unit = splat64(1 / self.unit)
        cdef bint root = self.root
        while first < width:
            size = min(width - first, <Py_ssize_t>SLICE)
            self.panels.filter.scan(tile, self.panels.values, first, first + round_up(size, PANEL32))
            for r in range(tile.count):
                for v in range(size // LANES64):
                    some = max64(widen(&tile.scores[r][v * LANES64]), splat64(0))
                    some = sqrt64(some) if root else some
                    store64(costs + r * width + first + v * LANES64, some * per_unit)
            first += SLICE

    cdef inline void label(self, Py_ssize_t i, double* costs, Scratch scratch, double* loads) noexcept nogil:
        # Most rows keep the label that they had, which one loop confirms.
        cdef double amount = 1 if self.amounts is None else self.amounts[i]
        cdef const double* prices = &self.prices[0] if amount > 0 else &self.no_prices[0]
        cdef const double* values = open_row(self.codes.table, i, scratch.row)
        cdef Py_ssize_t place, c, label = max(self.labels[i], 0), width = self.prices.shape[0]
        cdef double priced, own = self.cost(label, i, values)
        costs[label] = INFINITY
        cdef Least others = least_of(costs, prices, &self.bounds[label, 0], width)
        if others.priced <= own + prices[label]:
            list_within(costs, prices, others.priced, width, scratch.listed)
            c, costs[label] = scratch.listed[0], own
            priced = min(self.cost(c, i, values) + prices[c], own + prices[label])
            for place in range(list_within(costs, prices, priced, width, scratch.listed)):
                c = scratch.listed[place]
                costs[c] = self.cost(c, i, values)
                if place == 0 or costs[c] + prices[c] < own + prices[label]:
                    label, own = c, costs[c]
            costs[label] = INFINITY
            others = least_of(costs, prices, &self.bounds[label, 0], width)
        self.labels[i], self.tiers[i] = label, tier_of((others.priced - (own + prices[label])) * self.unit)
        loads[label] += amount
        if others.over_bound <= own and amount > 0:
            lower_bounds(&self.bounds[label, 0], costs, own, width)

    cdef inline double cost(self, Py_ssize_t c, Py_ssize_t i, const double* values) noexcept nogil:
        cdef double apart = rdist(self.centers, c, self.codes.table, i, values)
        return sqrt(apart) if self.root else apart
