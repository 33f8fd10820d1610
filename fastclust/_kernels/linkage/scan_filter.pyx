"""Filters one point against all others, which lie in the panels of a `Filter`.

A key is (squared score + both addends) / (both divisors), in float32. No term is negative. Addends are
lowered, divisors are raised, and `unit` takes back more than the five roundings. FLT_MIN covers underflow.
"""

cimport cython
from libc.float cimport FLT_MIN
from libc.math cimport INFINITY

from ..core.dispatcher cimport Method, bind
from ..core.rounding cimport lowered, raised
from ..core.simd cimport f32v, highest32, max32, min32, store32
from ..core.tile cimport round_up
from ..filters.filter cimport SLICE, Code, Tile
from ..neighbors.points cimport Terms

import numpy as np


@cython.final
cdef class ScanFilter:
    """Of `points` less `origin`, with a filter whose own origin is 0. Empty, it takes no memory."""

    def __init__(self, Points points, origin, Filter filter, pool):
        cdef Py_ssize_t places = round_up(points.n, PANEL)
        cdef char[::1] room = np.zeros(places * filter.slot_bytes + 64, np.int8)
        self.points, self.origin, self.filter, self.pool = points, origin, filter, pool
        self.panels, self.code = room[-<size_t>&room[0] % 64 :], np.empty(filter.stride, np.int8)
        self.keys, self.addends, self.divisors = np.zeros((3, places), np.float32)
        self.item_at, self.place_of = np.empty((2, places), np.int32)
        self.scratch = np.empty(points.d + filter.scratch_size)
        self.unit = (1 - 2.0 ** -21) / (filter.scale * filter.scale)

    def lower_bounds(self, Py_ssize_t i):
        """Of the cost of point i with each. For tests of the bound."""
        for j in range(self.count, self.points.n):
            self.add(j)
        self.scan(i)
        return np.asarray(self.keys[: self.count], np.float64) * self.unit

    cdef void add(self, Py_ssize_t i) noexcept nogil:
        put(self, self.count, i)
        self.count += 1

    cdef void merge(self, Py_ssize_t kept, Py_ssize_t gone) noexcept nogil:
        self.count -= 1
        put(self, self.place_of[gone], self.item_at[self.count])
        put(self, self.place_of[kept], kept)

    cdef float scan(self, Py_ssize_t i) except? -1 nogil:
        # Writes the keys, that of i as infinity. Returns a limit that a few of them are within.
        cdef f32v least = splat32(INFINITY)
        cdef Py_ssize_t v, places = round_up(self.count, PANEL)
        self.place = self.place_of[i]
        encode(self, i)
        with gil:
            step = bind(self, <Method>ScanFilter.write_keys, sizeof(Tile))
            self.pool.over(step, places, self.filter.slot_bytes / 24.0, SLICE)
        for v in range(self.count, places):
            self.keys[v] = INFINITY
        self.keys[self.place] = INFINITY
        for v in range(places // LANES32):
            least = min32(load32(&self.keys[v * LANES32]), least)
        return highest32(least)

    cdef int write_keys(self, Task* task) except -1 nogil:
        cdef Tile* tile = <Tile*>task.scratch
        cdef Py_ssize_t v, at, first = task.start, last
        cdef f32v key, addend = splat32(self.addends[self.place])
        cdef f32v divisor = splat32(self.divisors[self.place])
        tile.count, tile.codes[0] = 1, <const Code*>&self.code[0]
        while first < task.stop:
            last = min(first + SLICE, task.stop)
            self.filter.scan(tile, &self.panels[0], first, last)
            for v in range((last - first) // LANES32):
                at, key = first + v * LANES32, max32(load32(&tile.scores[0][v * LANES32]), splat32(0))
                key = (key if self.filter.squared else key * key) + (addend + load32(&self.addends[at]))
                key = (key - splat32(FLT_MIN)) / (divisor + load32(&self.divisors[at])) - splat32(FLT_MIN)
                store32(&self.keys[at], max32(key, splat32(0)))
            first = last
        return 0


cdef Terms encode(ScanFilter scan, Py_ssize_t i) noexcept nogil:
    cdef Terms terms = scan.points.read(i, &scan.origin[0], &scan.scratch[0])
    scan.filter.encode_values(&scan.scratch[0], True, <Code*>&scan.code[0], &scan.scratch[scan.points.d])
    return terms


cdef void put(ScanFilter scan, Py_ssize_t place, Py_ssize_t i) noexcept nogil:
    cdef Terms terms = encode(scan, i)
    scan.filter.lay(<const Code*>&scan.code[0], &scan.panels[0], place)
    scan.item_at[place], scan.place_of[i] = i, place
    # Like the filter's values, addends are clamped so that no key overflows.
    scan.addends[place] = max(lowered(min(terms.addend * scan.filter.scale * scan.filter.scale, 1e24)), 0)
    scan.divisors[place] = raised(terms.divisor)
