"""Filters one cluster against all others by their differences in float32, with the others in lanes."""

from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, fabs, frexp, ldexp
from libc.stdint cimport int32_t

from ...core.simd cimport LANES32, f32v, load32, min32, splat32, store32
from ...core.tile cimport lane_of, middle_of_three
from .centroids cimport WARD, DenseMeans, offset_of

import numpy as np

# Rounding two means x and y moves their gap g by e, where e^2 <= 2^-47 (|x|^2 + |y|^2). And (g - e)^2 is at
# least (1 - t) g^2 - e^2 / t for any t. These are for t = 2^-10, with room to spare.
cdef double SHRINK = 2.0 ** -9
cdef double SLACK = 2.0 ** -36


cdef class Scanner:
    """Holds no cluster until they are added. Untouched, it takes next to no memory."""

    def __init__(self, DenseMeans means):
        cdef Py_ssize_t d = means.d, places = (means.n + PANEL - 1) // PANEL * PANEL
        cdef float[::1] room = np.zeros(places * (d + 5) + 2 * d + 16, np.float32)
        self.means, self.room = means, room
        self.panels = &room[-<size_t>&room[0] % 64 // 4]
        self.keys = self.panels + places * (d + 2)
        self.item_at = <int32_t*>(self.keys + places)
        self.place_of = self.item_at + places
        self.center = <double*>(self.place_of + places)

    cdef void add(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place
        if self.count == 0:
            choose_frame(self)
        for place in range(self.count, self.count + (PANEL if self.count % PANEL == 0 else 0)):
            lane_at(self, place)[0] = INFINITY
        self.item_at[self.count], self.place_of[i] = i, self.count
        self.count += 1
        self.write(i)

    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
        if self.count == 0:
            return
        self.count -= 1
        cdef Py_ssize_t j, last = self.item_at[self.count], hole = self.place_of[gone]
        cdef float* source = lane_at(self, self.count)
        cdef float* target = lane_at(self, hole)
        for j in range(self.means.d + 2):
            target[j * PANEL] = source[j * PANEL]
        source[0], self.item_at[hole], self.place_of[last] = INFINITY, last, hole
        self.write(kept)

    cdef void write(self, Py_ssize_t i) noexcept nogil:
        cdef float* lane = lane_at(self, self.place_of[i])
        cdef const double* anchor = self.means.anchor + i * self.means.d
        cdef const double* offset = offset_of(self.means, i)
        cdef double value, size = 0
        cdef Py_ssize_t j
        for j in range(self.means.d):
            value = (anchor[j] - self.center[j]) + offset[j]
            lane[(2 + j) * PANEL] = <float>(value * self.scale)
            size += value * value + 2.0 ** -56 * offset[j] * offset[j]  # the sum was rounded too
        lane[0] = <float>((self.means.mass[i].spread - SLACK * size) * self.scale * self.scale - 1e-36)
        lane[PANEL] = <float>self.means.mass[i].ease

    cdef f32v scan(self, Py_ssize_t i) noexcept nogil:
        # Writes the keys, that of i as infinity, and returns the least in each lane.
        cdef float* own = lane_at(self, self.place_of[i])
        cdef float spread = own[0]
        cdef const float* lanes = self.panels
        cdef float* keys = self.keys
        cdef bint uneven = self.means.rule == WARD
        cdef f32v gaps, ease = splat32(own[PANEL]), least = splat32(INFINITY)
        cdef f32v[VECTORS] sums
        cdef Py_ssize_t _, j, v, d = self.means.d
        own[0] = INFINITY
        for _ in range((self.count + PANEL - 1) // PANEL):
            for v in range(VECTORS):
                sums[v] = splat32(spread) + load32(lanes + v * LANES32)
            for j in range(2, d + 2):
                for v in range(VECTORS):
                    gaps = splat32(own[j * PANEL]) - load32(lanes + j * PANEL + v * LANES32)
                    sums[v] += gaps * gaps
            for v in range(VECTORS):
                gaps = sums[v]
                if uneven:  # a quotient that underflows may be rounded up by any factor
                    gaps = gaps / (ease + load32(lanes + PANEL + v * LANES32)) - splat32(FLT_MIN)
                store32(keys + v * LANES32, gaps)
                least = min32(gaps, least)  # in this order NaN, from an ease past float32, is passed over
            lanes, keys = lanes + (d + 2) * PANEL, keys + PANEL
        own[0] = spread
        return least


cdef inline float* lane_at(Scanner scanner, size_t place) noexcept nogil:
    return scanner.panels + lane_of(place, PANEL, scanner.means.d + 2)


cdef void choose_frame(Scanner scanner) noexcept nogil:
    # The middle of three rows ignores a sentinel. Below 2^30, no key overflows.
    cdef Py_ssize_t i, j, n = scanner.means.n, d = scanner.means.d
    cdef const double* rows = scanner.means.anchor
    cdef double largest = 0
    cdef int exponent
    for j in range(d):
        scanner.center[j] = middle_of_three(
            rows[n // 4 * d + j], rows[n // 2 * d + j], rows[3 * n // 4 * d + j]
        )
    for i in range(n):
        for j in range(d):
            largest = max(largest, fabs(rows[i * d + j] - scanner.center[j]))
    frexp(largest, &exponent)
    scanner.scale = ldexp(1, min(30 - exponent, 480))
    scanner.unit = (1 - SHRINK - d * 2.0 ** -23) / (scanner.scale * scanner.scale)
