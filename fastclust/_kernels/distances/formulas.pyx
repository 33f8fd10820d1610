"""Metrics that are no norm of transformed rows. Each formula takes one row against a vector of others.

A formula must give the same bits when x and y swap, also where the compiler fuses a product into a sum.
It returns NaN or infinity for a pair that has no distance.
"""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t

from ..core.powers cimport exp2_of, log2_of
from ..core.simd cimport LANES64, abs64, f64v, load64, max64, min64, pick64, splat64, sqrt64, store64
from ..core.tile cimport PANEL64, lane_of
from .source cimport LONGEST_SIDE, Block, RowSource

import numpy as np


cdef struct Pairs:
    const double* row
    const double* lanes    # half a panel
    const double* weights
    Py_ssize_t d
    double total_weight
    double parameter       # of the formula
    const double* factors  # under Gower

ctypedef f64v (*Formula)(const Pairs*) noexcept nogil

# The weight of the columns that are true in both rows, in just the first or second, and in neither.
cdef struct Counts:
    f64v both, first, second, neither


cdef inline f64v x_at(const Pairs* pairs, Py_ssize_t j) noexcept nogil:
    return splat64(pairs.row[j])


cdef inline f64v y_at(const Pairs* pairs, Py_ssize_t j) noexcept nogil:
    return load64(pairs.lanes + j * PANEL64)


cdef inline f64v difference_at(const Pairs* pairs, Py_ssize_t j) noexcept nogil:
    return abs64(x_at(pairs, j) - y_at(pairs, j))


cdef inline f64v share(f64v part, f64v whole) noexcept nogil:
    # No part is a share of 0, even of nothing.
    return part / pick64(splat64(0), part, whole, splat64(1))


cdef f64v minkowski(const Pairs* pairs) noexcept nogil:
    # Differences are taken relative to the largest, so that no power overflows.
    cdef f64v largest = splat64(0), total = splat64(0)
    cdef double power = pairs.parameter
    cdef Py_ssize_t j
    for j in range(pairs.d):
        largest = max64(largest, difference_at(pairs, j))
    for j in range(pairs.d):
        total += splat64(pairs.weights[j]) * raised(share(difference_at(pairs, j), largest), power)
    return largest * raised(total, 1 / power)


cdef inline f64v raised(f64v base, double power) noexcept nogil:
    cdef f64v product = base
    cdef Py_ssize_t _
    if power <= 16 and power == <int>power:
        for _ in range(1, <int>power):
            product *= base
        return product
    product = exp2_of(splat64(power) * log2_of(base)) + base * splat64(0)  # NaN if the base overflowed
    return pick64(splat64(0), base, product, base)


cdef f64v canberra(const Pairs* pairs) noexcept nogil:
    cdef f64v total = splat64(0), size
    cdef Py_ssize_t j
    for j in range(pairs.d):
        size = abs64(x_at(pairs, j)) + abs64(y_at(pairs, j))
        total += splat64(pairs.weights[j]) * share(difference_at(pairs, j), size)
    return total


cdef f64v braycurtis(const Pairs* pairs) noexcept nogil:
    cdef f64v differences = splat64(0), sums = splat64(0)
    cdef Py_ssize_t j
    for j in range(pairs.d):
        differences += splat64(pairs.weights[j]) * difference_at(pairs, j)
        sums += splat64(pairs.weights[j]) * abs64(x_at(pairs, j) + y_at(pairs, j))
    return share(differences, sums)


cdef f64v hamming(const Pairs* pairs) noexcept nogil:
    cdef f64v unequal = splat64(0)
    cdef Py_ssize_t j
    for j in range(pairs.d):
        unequal += pick64(splat64(0), difference_at(pairs, j), splat64(pairs.weights[j]), splat64(0))
    return unequal / splat64(pairs.total_weight)


cdef f64v jensenshannon(const Pairs* pairs) noexcept nogil:
    cdef f64v total = splat64(0), x, y
    cdef Py_ssize_t j
    for j in range(pairs.d):
        x, y = x_at(pairs, j), y_at(pairs, j)
        total += divergence(min64(x, y), max64(x, y))
    return sqrt64(total * splat64(0.5))


cdef inline f64v divergence(f64v low, f64v high) noexcept nogil:
    # Where the two logarithms would cancel, it takes their series.
    cdef f64v total = low + high, t = share(high - low, total), tt = t * t, series = splat64(0)
    cdef f64v bits = low * log2_of(share(low + low, total)) + high * log2_of(splat64(1) + t)
    cdef int k
    for k in range(7, 0, -1):
        series = (series + splat64(1.0 / (2 * k * (2 * k - 1)))) * tt
    return pick64(t, splat64(0.1), total * series, bits * splat64(0.6931471805599453))


cdef inline Counts count(const Pairs* pairs) noexcept nogil:
    # The rows hold 0 and 1, so all products are exact.
    cdef Counts counts = Counts(splat64(0), splat64(0), splat64(0), splat64(0))
    cdef f64v true, false, y
    cdef Py_ssize_t j
    for j in range(pairs.d):
        true = splat64(pairs.weights[j]) * x_at(pairs, j)
        false = splat64(pairs.weights[j]) - true
        y = y_at(pairs, j)
        counts.both += true * y
        counts.first += true * (splat64(1) - y)
        counts.second += false * y
        counts.neither += false * (splat64(1) - y)
    return counts


cdef f64v mismatch(const Pairs* pairs) noexcept nogil:
    # Dice, Jaccard, and Sokal and Sneath differ only in what a column counts that is true in both rows.
    cdef Counts c = count(pairs)
    return share(c.first + c.second, c.first + c.second + splat64(pairs.parameter) * c.both)


cdef f64v rogerstanimoto(const Pairs* pairs) noexcept nogil:
    cdef Counts c = count(pairs)
    return splat64(2) * (c.first + c.second) / (c.first + c.second + splat64(pairs.total_weight))


cdef f64v russellrao(const Pairs* pairs) noexcept nogil:
    cdef Counts c = count(pairs)
    return (c.first + c.second + c.neither) / splat64(pairs.total_weight)


cdef f64v yule(const Pairs* pairs) noexcept nogil:
    cdef Counts c = count(pairs)
    return splat64(2) * share(c.first * c.second, c.first * c.second + c.both * c.neither)


cdef inline f64v if_shared(const Pairs* pairs, Py_ssize_t j, f64v value) noexcept nogil:
    # 0 where either row has NaN in this column.
    return pick64(difference_at(pairs, j), splat64(INFINITY), value, splat64(0))


cdef inline f64v shared_powers(const Pairs* pairs) noexcept nogil:
    cdef bint squares = pairs.parameter == 2
    cdef f64v total = splat64(0), shared = splat64(0), difference
    cdef Py_ssize_t j
    for j in range(pairs.d):
        difference = if_shared(pairs, j, difference_at(pairs, j))
        total += difference * difference if squares else difference
        shared += if_shared(pairs, j, splat64(1))
    return total * (splat64(pairs.d) / shared)


cdef f64v shared_euclidean(const Pairs* pairs) noexcept nogil:
    return sqrt64(shared_powers(pairs))


cdef inline f64v shared_angle(const Pairs* pairs, bint centered) noexcept nogil:
    # Centering subtracts the first shared value, which leaves exact zeros of a constant row.
    cdef f64v zero = splat64(0), x_origin = zero, y_origin = zero, x, y
    cdef f64v shared = zero, x_sum = zero, y_sum = zero, xx = zero, yy = zero, xy = zero
    cdef Py_ssize_t j
    for j in range(pairs.d):
        if centered:
            x_origin = pick64(zero, shared, x_origin, x_at(pairs, j))
            y_origin = pick64(zero, shared, y_origin, y_at(pairs, j))
            shared += if_shared(pairs, j, splat64(1))
        x, y = if_shared(pairs, j, x_at(pairs, j) - x_origin), if_shared(pairs, j, y_at(pairs, j) - y_origin)
        x_sum, y_sum, xx, yy, xy = x_sum + x, y_sum + y, xx + x * x, yy + y * y, xy + x * y
    if centered:
        xx, yy, xy = xx - x_sum * x_sum / shared, yy - y_sum * y_sum / shared, xy - x_sum * y_sum / shared
    cdef f64v distance = min64(max64(splat64(1) - xy / sqrt64(xx * yy), zero), splat64(2))
    return pick64(zero, xx * yy, distance, splat64(NAN))


cdef f64v shared_cosine(const Pairs* pairs) noexcept nogil:
    return shared_angle(pairs, False)


cdef f64v shared_correlation(const Pairs* pairs) noexcept nogil:
    return shared_angle(pairs, True)


cdef inline void gower(const Pairs* pairs, bint incomplete, double* out) noexcept nogil:
    # So cheap that it takes both vectors of a panel at once. A complete pair gets the same bits either way.
    # The first columns, as many as the `parameter`, are numbers, whose factors are their weights over their
    # ranges. The others are whole-number codes of categories, whose factors are their weights.
    cdef f64v[2] totals, shared
    cdef f64v difference
    cdef Py_ssize_t j, v, numbers = <Py_ssize_t>pairs.parameter
    for v in range(2):
        totals[v], shared[v] = splat64(0), splat64(0 if incomplete else pairs.total_weight)
    for j in range(pairs.d):
        for v in range(2):
            difference = abs64(x_at(pairs, j) - load64(pairs.lanes + j * PANEL64 + v * LANES64))
            if incomplete:
                shared[v] += pick64(difference, splat64(INFINITY), splat64(pairs.weights[j]), splat64(0))
                difference = max64(difference, splat64(0))  # in this order NaN becomes 0
            if j >= numbers:
                difference = min64(difference, splat64(1))
            totals[v] += splat64(pairs.factors[j]) * difference
    for v in range(2):
        store64(out + v * LANES64, totals[v] / shared[v])


# Each formula, about what it costs for one column of one pair in nanoseconds, and any fixed parameter.
cdef dict FORMULAS = {
    "braycurtis": (<size_t>braycurtis, 0.3),
    "canberra": (<size_t>canberra, 0.4),
    "dice": (<size_t>mismatch, 0.3, 2),
    "gower": (0, 0.1),
    "hamming": (<size_t>hamming, 0.3),
    "jaccard": (<size_t>mismatch, 0.3, 1),
    "jensenshannon": (<size_t>jensenshannon, 2),
    "minkowski": (<size_t>minkowski, 2),
    "rogerstanimoto": (<size_t>rogerstanimoto, 0.3),
    "russellrao": (<size_t>russellrao, 0.3),
    "shared cityblock": (<size_t>shared_powers, 0.3, 1),
    "shared correlation": (<size_t>shared_correlation, 0.7),
    "shared cosine": (<size_t>shared_cosine, 0.4),
    "shared euclidean": (<size_t>shared_euclidean, 0.3, 2),
    "shared gower": (0, 0.2),
    "shared sqeuclidean": (<size_t>shared_powers, 0.3, 2),
    "sokalsneath": (<size_t>mismatch, 0.3, 0.5),
    "yule": (<size_t>yule, 0.3),
}


@cython.final
cdef class FormulaSource(RowSource):
    """Dense rows under a named formula. `refusal(i, j)` gives the error for a pair without a distance."""

    cdef Pairs pairs
    cdef Formula formula  # NULL under Gower
    cdef const double[::1] weights, factors
    cdef object refusal
    cdef bint incomplete

    def __init__(self, rows, refusal, str name, weights=None, double parameter=0, factors=None):
        address, column_ns, *fixed = FORMULAS[name]
        RowSource.__init__(self, rows, 2, column_ns)
        self.formula, self.refusal, self.incomplete = <Formula><size_t>address, refusal, "shared" in name
        self.weights = weights = np.ones(self.d) if weights is None else weights
        self.factors = weights if factors is None else factors
        total = weights.cumsum()[self.d - 1]  # in the formulas' order, so that a share of all is exactly 1
        parameter = fixed[0] if fixed else parameter
        self.pairs = Pairs(NULL, NULL, &self.weights[0], self.d, total, parameter, &self.factors[0])

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef double[LONGEST_SIDE] found
        cdef Pairs pairs = self.pairs
        cdef Py_ssize_t first = 0, count, skip, r, v
        while first < block.n_others:
            count = min(self.packed_rows, block.n_others - first)
            self.pack(block.others + first, count, block.scratch)
            for r in range(first + count if block.upper else block.n_rows):
                skip = max(r - first, 0) // PANEL64 * PANEL64 if block.upper else 0
                pairs.row = self.row(block.rows[r], block.scratch, 0)
                for v in range(skip // LANES64, (count + LANES64 - 1) // LANES64):
                    pairs.lanes = block.scratch + lane_of(v * LANES64, PANEL64, pairs.d)
                    if self.formula != NULL:
                        store64(found + v * LANES64, self.formula(&pairs))
                    elif v % 2 == 0 and self.incomplete:
                        gower(&pairs, True, found + v * LANES64)
                    elif v % 2 == 0:
                        gower(&pairs, False, found + v * LANES64)
                self.deliver(
                    block.rows[r], block.others + first + skip, count - skip, found + skip,
                    block.out + r * block.stride + first + skip,
                )
            first += count
        return 0

    cdef int deliver(
        self, int64_t item, const int64_t* others, Py_ssize_t count, const double* found, double* out
    ) except -1 nogil:
        cdef Py_ssize_t c, faults = 0
        cdef double distance
        for c in range(count):  # without a branch, it takes vectors
            distance = found[c]
            out[c] = distance = distance if others[c] != item else 0
            faults += not distance < INFINITY
        if faults:
            for c in range(count):
                if not out[c] < INFINITY:
                    with gil:
                        raise self.refusal(min(item, others[c]), max(item, others[c]))
        return 0
