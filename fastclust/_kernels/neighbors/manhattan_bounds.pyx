"""Lower bounds of Manhattan distances, from rows that are rounded to small whole numbers.

Measure a row x in steps from the `lows`, clip it to [0, TOP], and round it to q, a move of e(x) in all.
Clipping brings no two rows farther apart, and |a - b| = 2 max(a, b) - a - b. So in steps, for x and y,

    distance >= 2 sum(max(q, r)) - (sum(q) + e(x)) - (sum(r) + e(y)).

The sum of maxima is exact. All other roundings, with those of the true distance, are at most d 2^-52 TOP for
each column, so a MARGIN for each covers any number of columns up to 2^30.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t, uint16_t

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport LANES32
from ..distances.source cimport Block, Source
from .points cimport Points

import numpy as np


cdef enum:
    TOP = 1023
    RUN = 64              # of columns, whose sum fits in 16 bits
    PANEL = 12 * LANES32  # six vectors of rows, so that the sums of two rows against them fill the registers

cdef double MARGIN = 2.0 ** -10


@cython.final
cdef class ManhattanBounds(Source):
    """They are tight for points that lie, in each column, between its low and `span` above it."""

    cdef Points points
    cdef const double[::1] lows
    cdef int16_t[:, ::1] codes
    cdef double[::1] terms  # sum(q) + e(x), with the margin
    cdef double step

    def __init__(self, Points points, lows, double span, pool, report):
        Source.__init__(self, points.n, 0.3 + 0.012 * points.d, PANEL * points.d // 4)
        self.points, self.lows, self.step = points, lows, max(span / TOP, 1e-290)
        self.codes, self.terms = np.empty((points.n, points.d), np.int16), np.empty(points.n)
        encode = bind(self, <Method>ManhattanBounds.encode, 8 * points.d)
        pool.over(encode, points.n, 3 * points.d, report=report)

    cdef int encode(self, Task* task) except -1 nogil:
        cdef double* row = <double*>task.scratch
        cdef Py_ssize_t i, j
        cdef double place, term
        for i in range(task.start, task.stop):
            self.points.read(i, &self.lows[0], row)
            term = MARGIN * self.points.d
            for j in range(self.points.d):
                place = min(max(row[j] / self.step, 0), <double>TOP)
                self.codes[i, j] = <int16_t>(place + 0.5)
                term += self.codes[i, j] + fabs(place - self.codes[i, j])
            self.terms[i] = term
        return 0

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef int16_t* panel = <int16_t*>block.scratch
        cdef double[PANEL] terms
        cdef double[2 * PANEL] maxima
        cdef Py_ssize_t r, c, j, count, left = 0, d = self.points.d
        cdef double own, step = self.step
        cdef double* out
        cdef int64_t i
        while left < block.n_others:
            count = min(block.n_others - left, <Py_ssize_t>PANEL)
            for c in range(PANEL):
                i = block.others[left + min(c, count - 1)]
                terms[c] = self.terms[i]
                for j in range(d):
                    panel[j * PANEL + c] = self.codes[i, j]
            for r in range(block.n_rows):
                i, out = block.rows[r], block.out + r * block.stride + left
                if r % 2 == 0:
                    j = block.rows[min(r + 1, block.n_rows - 1)]
                    sum_maxima(panel, &self.codes[i, 0], &self.codes[j, 0], d, maxima)
                own = self.terms[i]
                for c in range(count):
                    out[c] = step * max(2 * maxima[r % 2 * PANEL + c] - (own + terms[c]), 0)
            left += count
        return 0


cdef inline void sum_maxima(
    const int16_t* panel, const int16_t* first, const int16_t* second, Py_ssize_t d, double* totals
) noexcept nogil:
    # Of two rows against a panel. The compiler makes vectors of the loops of constant length.
    cdef uint16_t[2 * PANEL] sums
    cdef Py_ssize_t run, j, c
    for run in range((d + RUN - 1) // RUN):
        for c in range(2 * PANEL):
            sums[c] = 0
        for j in range(run * RUN, min(run * RUN + RUN, d)):
            for c in range(PANEL):
                sums[c] += larger(first[j], panel[j * PANEL + c])
                sums[PANEL + c] += larger(second[j], panel[j * PANEL + c])
        for c in range(2 * PANEL):
            totals[c] = (totals[c] if run else 0) + sums[c]


cdef inline int16_t larger(int16_t a, int16_t b) noexcept nogil:
    return a if a > b else b
