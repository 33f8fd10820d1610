"""Filters one point against all others, which lie in the lanes of panels."""

cimport cython
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport highest32, max32, min32, store32
from ..core.tile cimport TILE_ROWS, lane_of, round_up
from ..filters.filter cimport SLICE, Code, Filter, Tile
from ..neighbors.points cimport Terms

import numpy as np

cdef double SHRINK = 2.0 ** -9
cdef double SLACK = 2.0 ** -36
cdef double UNDERFLOW = 1e-36


cdef class ScanFilter:
    """Holds no point until they are added. Untouched, it takes next to no memory."""

    def __init__(self, Points points, origin):
        cdef Py_ssize_t places = round_up(points.n, PANEL)
        self.points, self.origin = points, origin
        self.keys, self.point = np.empty(places, np.float32), np.empty(points.d)
        self.item_at, self.place_of = np.empty((2, places), np.int32)

    def lower_bounds(self, Py_ssize_t i):
        """Of the cost of point i with each. For tests of the bound."""
        for j in range(self.count, self.points.n):
            self.add(j)
        self.scan(i)
        return np.asarray(self.keys[: self.count], np.float64) * self.unit

    cdef void add(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t place
        if self.count % PANEL == 0:
            for place in range(self.count, self.count + PANEL):
                self.write(place, -1)
        self.item_at[self.count], self.place_of[i] = i, self.count
        self.write(self.count, i)
        self.count += 1

    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
        self.count -= 1
        cdef Py_ssize_t last = self.item_at[self.count], hole = self.place_of[gone]
        self.item_at[hole], self.place_of[last] = last, hole
        self.write(hole, last)
        self.write(self.count, -1)
        self.write(self.place_of[kept], kept)

    cdef float scan(self, Py_ssize_t i) except? -1 nogil:
        # Writes the keys, that of i as infinity. Returns a limit that a few of them are within.
        cdef f32v least = splat32(INFINITY)
        cdef Py_ssize_t v
        self.write_keys(i)
        self.keys[self.place_of[i]] = INFINITY
        for v in range((self.count + LANES32 - 1) // LANES32):
            least = min32(load32(&self.keys[v * LANES32]), least)  # in this order NaN is passed over
        return max(highest32(least), 0)

    cdef void write(self, Py_ssize_t place, Py_ssize_t i) noexcept nogil:
        pass

    cdef int write_keys(self, Py_ssize_t i) except -1 nogil:
        return 0


@cython.final
cdef class DifferenceScan(ScanFilter):
    """By direct differences in float32, which stay sharp far from the origin.

    Let x and y be two points, less the origin and scaled, g their distance, S = |x|^2 + |y|^2 and u = 2^-24.

    1. Rounding to float32 moves each by at most u times its length, and so g by an e with e^2 <= 2 u^2 S.
    2. (g + e)^2 <= (1 + t) g^2 + (1 + 1/t) e^2 for any t. With t = 2^-10 the last term is just over 2^-37 S.
       Each addend gives up SLACK times its point's squared length, which is nearly twice that. The rest
       covers the rounding of these negative terms.
    3. Any other term is rounded at most d + 6 times: as a difference, which counts twice, as a square, in
       d sums, and three times by the divisor. That is a factor of at most 1 + 2 (d + 6) u.
    4. So a key is at most (1 + t) (1 + 2 (d + 6) u) times the cost, which `unit` takes back, since
       SHRINK > t + 12 u. UNDERFLOW is more than all columns together can gain by being rounded near zero.
    """

    cdef float[::1] panels  # for each place: its addend less its slack, its divisor, and its columns
    cdef double scale
    cdef bint weighted      # whether any divisor may differ from 1/2

    def __init__(self, Points points, origin, bint weighted):
        ScanFilter.__init__(self, points, origin)
        cdef float[::1] room = np.zeros(len(self.keys) * (points.d + 2) + 16, np.float32)
        self.weighted, self.panels = weighted, room[-<size_t>&room[0] % 64 // 4 :]

    cdef void choose_scale(self) noexcept nogil:
        # Below 2^30 no key overflows. Means stay among the points, and variances within their spread.
        cdef Py_ssize_t i, j, d = self.points.d
        cdef double largest = 0
        cdef int exponent
        for i in range(self.points.n):
            largest = max(largest, sqrt(self.points.read(i, &self.origin[0], &self.point[0]).addend))
            for j in range(d):
                largest = max(largest, fabs(self.point[j]))
        frexp(largest, &exponent)
        self.scale = ldexp(1, min(30 - exponent, 480))
        self.unit = (1 - SHRINK - d * 2.0 ** -23) / (self.scale * self.scale)

    cdef inline float* lane_at(self, size_t place) noexcept nogil:
        return &self.panels[lane_of(place, PANEL, self.points.d + 2)]

    cdef void write(self, Py_ssize_t place, Py_ssize_t i) noexcept nogil:
        cdef float* lane = self.lane_at(place)
        if i < 0:
            lane[0] = INFINITY
            return
        if self.scale == 0:
            self.choose_scale()
        cdef Terms terms = self.points.read(i, &self.origin[0], &self.point[0])
        cdef double size = 0
        cdef Py_ssize_t j
        for j in range(self.points.d):
            lane[(2 + j) * PANEL] = <float>(self.point[j] * self.scale)
            size += self.point[j] * self.point[j]
        lane[0] = <float>((terms.addend - SLACK * size) * self.scale * self.scale - UNDERFLOW)
        lane[PANEL] = <float>terms.divisor

    cdef int write_keys(self, Py_ssize_t i) except -1 nogil:
        cdef const float* own = self.lane_at(self.place_of[i])
        cdef const float* lanes = &self.panels[0]
        cdef float* keys = &self.keys[0]
        cdef f32v value, divisor = splat32(own[PANEL])
        cdef f32v[VECTORS] sums
        cdef Py_ssize_t _, j, v, d = self.points.d
        for _ in range((self.count + PANEL - 1) // PANEL):
            for v in range(VECTORS):
                sums[v] = splat32(own[0]) + load32(lanes + v * LANES32)
            for j in range(2, d + 2):
                for v in range(VECTORS):
                    value = splat32(own[j * PANEL]) - load32(lanes + j * PANEL + v * LANES32)
                    sums[v] += value * value
            for v in range(VECTORS):
                value = sums[v]
                if self.weighted:  # a quotient that underflows may be rounded up by any factor
                    value = value / (divisor + load32(lanes + PANEL + v * LANES32)) - splat32(FLT_MIN)
                store32(keys + v * LANES32, value)
            lanes, keys = lanes + (d + 2) * PANEL, keys + PANEL
        return 0


@cython.final
cdef class CodeScan(ScanFilter):
    """By the codes of a `Filter` whose origin is 0, on all threads. Addends must be 0, and divisors 1/2."""

    cdef Filter filter
    cdef char[::1] panels, code
    cdef double[::1] scratch
    cdef object pool

    def __init__(self, Points points, origin, Filter filter, pool):
        ScanFilter.__init__(self, points, origin)
        cdef char[::1] room = np.zeros(len(self.keys) * filter.slot_bytes + 64, np.int8)
        self.filter, self.pool, self.panels = filter, pool, room[-<size_t>&room[0] % 64 :]
        self.code, self.scratch = np.empty(filter.stride, np.int8), np.empty(filter.scratch_size)
        self.unit = (1 - 2.0 ** -22) / (filter.scale * filter.scale)  # squaring a score rounds it

    cdef const Code* encoded(self, Py_ssize_t i, bint reference) noexcept nogil:
        self.points.read(i, &self.origin[0], &self.point[0])
        self.filter.encode_values(&self.point[0], reference, <Code*>&self.code[0], &self.scratch[0])
        return <const Code*>&self.code[0]

    cdef void write(self, Py_ssize_t place, Py_ssize_t i) noexcept nogil:
        self.filter.lay(self.filter.blank if i < 0 else self.encoded(i, True), &self.panels[0], place)

    cdef int write_keys(self, Py_ssize_t i) except -1 nogil:
        self.encoded(i, False)
        with gil:
            step = bind(self, <Method>CodeScan.score, sizeof(Tile))
            self.pool.over(step, round_up(self.count, PANEL), self.filter.slot_bytes / 64.0, SLICE)
        return 0

    cdef int score(self, Task* task) except -1 nogil:
        cdef Tile* tile = <Tile*>task.scratch
        cdef Py_ssize_t r, v, first = task.start, last
        cdef f32v score
        tile.count = 1
        for r in range(TILE_ROWS):
            tile.codes[r] = <const Code*>&self.code[0]
        while first < task.stop:
            last = min(first + SLICE, task.stop)
            self.filter.scan(tile, &self.panels[0], first, last)
            for v in range((last - first) // LANES32):
                score = max32(load32(&tile.scores[0][v * LANES32]), splat32(0))
                score = score if self.filter.squared else score * score - splat32(FLT_MIN)
                store32(&self.keys[first + v * LANES32], score)
            first = last
        return 0
