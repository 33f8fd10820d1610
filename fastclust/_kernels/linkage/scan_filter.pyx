"""Bounds the costs of one point with all others from below, by their differences in float32.

Let x and y be two points, less the origin and scaled, g their distance, S = |x|^2 + |y|^2 and u = 2^-24.

1. Rounding to float32 moves each by at most u times its length, and so g by an e with e^2 <= 2 u^2 S.
2. (g + e)^2 <= (1 + t) g^2 + (1 + 1/t) e^2 for any t. With t = 2^-10 the last term is just over 2^-37 S.
   Each addend gives up SLACK times its point's squared length, which is nearly twice that. The rest covers
   the rounding of these negative terms.
3. Any other term is rounded at most d + 6 times: as a difference, which counts twice, as a square, in d sums,
   and three times by the divisor. That is a factor of at most 1 + 2 (d + 6) u.
4. So a key is at most (1 + t) (1 + 2 (d + 6) u) times the cost, which `unit` takes back, since
   SHRINK > t + 12 u. UNDERFLOW is more than all columns together can gain by being rounded near zero.
"""

from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt

from ..core.simd cimport min32, store32
from ..core.tile cimport lane_of
from ..neighbors.points cimport Terms

import numpy as np

cdef double SHRINK = 2.0 ** -9
cdef double SLACK = 2.0 ** -36
cdef double UNDERFLOW = 1e-36


cdef class ScanFilter:
    """Holds no point until they are added. Untouched, it takes next to no memory."""

    def __init__(self, Points points, bint weighted):
        cdef Py_ssize_t n = points.n, places = (n + PANEL - 1) // PANEL * PANEL
        cdef float[::1] room = np.zeros(places * (points.d + 2) + 16, np.float32)
        self.points, self.weighted, self.panels = points, weighted, room[-<size_t>&room[0] % 64 // 4 :]
        self.keys, self.point = np.empty(places, np.float32), np.empty(points.d)
        self.item_at, self.place_of = np.empty((2, places), np.int32)
        self.origin = np.sort(points.take(np.arange(1, 4) * n // 4), axis=0)[1]  # this ignores a sentinel

    def lower_bounds(self, Py_ssize_t i):
        """Of the cost of point i with each. For tests of the bound."""
        self.count = 0
        for j in range(self.points.n):
            self.add(j)
        self.scan(i)
        return np.asarray(self.keys[: self.count], np.float64) * self.unit

    cdef void add(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place
        if self.scale == 0:
            choose_scale(self)
        if self.count % PANEL == 0:
            for place in range(self.count, self.count + PANEL):
                lane_at(self, place)[0] = INFINITY
        self.item_at[self.count], self.place_of[i] = i, self.count
        self.count += 1
        self.write(i)

    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
        self.count -= 1
        cdef Py_ssize_t j, last = self.item_at[self.count], hole = self.place_of[gone]
        cdef float* source = lane_at(self, self.count)
        cdef float* target = lane_at(self, hole)
        for j in range(self.points.d + 2):
            target[j * PANEL] = source[j * PANEL]
        source[0], self.item_at[hole], self.place_of[last] = INFINITY, last, hole
        self.write(kept)

    cdef void write(self, Py_ssize_t i) noexcept nogil:
        cdef float* lane = lane_at(self, self.place_of[i])
        cdef Terms terms = self.points.read(i, &self.origin[0], &self.point[0])
        cdef double size = 0
        cdef Py_ssize_t j
        for j in range(self.points.d):
            lane[(2 + j) * PANEL] = <float>(self.point[j] * self.scale)
            size += self.point[j] * self.point[j]
        lane[0] = <float>((terms.addend - SLACK * size) * self.scale * self.scale - UNDERFLOW)
        lane[PANEL] = <float>terms.divisor

    cdef f32v scan(self, Py_ssize_t i) noexcept nogil:
        # Writes the keys, that of i as infinity, and returns the least in each lane.
        cdef float* own = lane_at(self, self.place_of[i])
        cdef float addend = own[0]
        cdef const float* lanes = &self.panels[0]
        cdef float* keys = &self.keys[0]
        cdef f32v value, divisor = splat32(own[PANEL]), least = splat32(INFINITY)
        cdef f32v[VECTORS] sums
        cdef Py_ssize_t _, j, v, d = self.points.d
        own[0] = INFINITY
        for _ in range((self.count + PANEL - 1) // PANEL):
            for v in range(VECTORS):
                sums[v] = splat32(addend) + load32(lanes + v * LANES32)
            for j in range(2, d + 2):
                for v in range(VECTORS):
                    value = splat32(own[j * PANEL]) - load32(lanes + j * PANEL + v * LANES32)
                    sums[v] += value * value
            for v in range(VECTORS):
                value = sums[v]
                if self.weighted:  # a quotient that underflows may be rounded up by any factor
                    value = value / (divisor + load32(lanes + PANEL + v * LANES32)) - splat32(FLT_MIN)
                store32(keys + v * LANES32, value)
                least = min32(value, least)  # in this order NaN, from a divisor past float32, is passed over
            lanes, keys = lanes + (d + 2) * PANEL, keys + PANEL
        own[0] = addend
        return least


cdef inline float* lane_at(ScanFilter filter, size_t place) noexcept nogil:
    return &filter.panels[lane_of(place, PANEL, filter.points.d + 2)]


cdef void choose_scale(ScanFilter filter) noexcept nogil:
    # Below 2^30 no key overflows. Means stay among the points, and variances within their squared distances.
    cdef Py_ssize_t i, j, d = filter.points.d
    cdef double largest = 0
    cdef int exponent
    for i in range(filter.points.n):
        largest = max(largest, sqrt(filter.points.read(i, &filter.origin[0], &filter.point[0]).addend))
        for j in range(d):
            largest = max(largest, fabs(filter.point[j]))
    frexp(largest, &exponent)
    filter.scale = ldexp(1, min(30 - exponent, 480))
    filter.unit = (1 - SHRINK - d * 2.0 ** -23) / (filter.scale * filter.scale)
