"""Clusters of dense rows that are known by their means.

That serves Ward, centroid and median linkage, and with the variances the average of squared distances.
Under COMPLETE the costs are that average too, which no farthest pair is below.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from ...core.atomics cimport fetch_add
from ...core.dispatcher cimport Step, Task
from ...core.simd cimport LANES64, f64v, load64, splat64, store64
from ...core.tile cimport PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, tile_differences
from ...distances.source cimport Block
from ...neighbors.points cimport Points, Terms
from ...rows.pages cimport touch
from ...rows.row_reader cimport prefetch_row, read_row, row_address
from ..clusters cimport Merge, Method, gone_share, is_squared, unite_moments

import numpy as np


cdef enum:
    STRIP = 8 * TILE_ROWS  # rows that are read once for all the panels of a block
    TOUCHED_VALUES = 1 << 22  # of offsets, at a time


@cython.final
cdef class DenseMeans(Clusters):
    """One cluster for each row. With `own_slots` the offsets lie in order, in twice the memory."""

    def __init__(self, Method method, moments, RowReader reader, bint own_slots=False):
        cdef Py_ssize_t n = reader.table.n, d = reader.table.d
        # Only a merge of two single rows takes a new slot.
        cdef double[:, ::1] offsets = np.empty((1 + (n if own_slots else n // 2), d))
        cdef int32_t[::1] slot = np.zeros(n, np.int32)
        Clusters.__init__(self, method, moments, 1 + 0.1 * d, (STRIP + 2 * PANEL64 + 1) * d)
        offsets[0, :] = 0
        self.reader, self.table, self.d = reader, &reader.table, d
        self.used_slots, self.own_slots = 1, own_slots
        self.storage, self.offsets, self.slot = (offsets.base, slot.base), &offsets[0, 0], &slot[0]

    def copy_from(self, DenseMeans source, items, order, anchors, pool):
        """Become the clusters `items[order]` of `source`, and return those. `reader` reads `anchors`."""
        chosen, self.has_merged = np.empty(self.n, np.int64), source.has_merged
        touch((chosen, self.moments, *self.storage, *([anchors] if items is None else [])), pool)
        pool.over(Copies(source, self, items, order, chosen, anchors), self.n, 15 + 5 * self.d)
        return chosen

    def expect_merges(self, Py_ssize_t count, pool):
        """Touch the next slots, for many rounds at once."""
        offsets = self.storage[0]
        if not self.own_slots and min(self.used_slots + count, len(offsets)) > self.touched_slots:
            self.touched_slots = self.used_slots + max(count, TOUCHED_VALUES // self.d)
            touch((offsets[self.used_slots : self.touched_slots],), pool)

    cdef int costs_from(
        self, int64_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) except -1 nogil:
        cdef const double* x = read_row(self.table, i, scratch)
        cdef Py_ssize_t r, j
        cdef double squared
        for r in range(count):
            j = others[r]
            prefetch_row(self.table, others[min(r + 2, count - 1)])
            if self.table.plain32:
                squared = squared_distance(self, i, x, j, <const float*>row_address(self.table, j))
            else:
                squared = squared_distance(self, i, x, j, read_row(self.table, j, scratch + self.d))
            out[r] = cost_of(self, i, j, squared)
        return 0

    cdef void absorb(self, const Merge* merge, double* scratch) noexcept nogil:
        cdef Py_ssize_t i = merge.kept, j = merge.gone, c
        cdef const double* x = read_row(self.table, i, scratch)
        cdef const double* y = read_row(self.table, j, scratch + self.d)
        cdef const double* u = offset_of(self, i)
        cdef const double* v = offset_of(self, j)
        cdef double share = gone_share(merge)
        unite_moments(self, merge, 0 if is_squared(self.method) else squared_distance(self, i, x, j, y))
        if self.own_slots:
            self.slot[i] = i + 1
        elif not self.slot[i]:
            self.slot[i] = self.slot[j] if self.slot[j] else fetch_add(&self.used_slots, 1)
        cdef double* offset = <double*>offset_of(self, i)
        for c in range(self.d):
            offset[c] = u[c] + share * ((y[c] - x[c]) + (v[c] - u[c]))

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t d = self.d, top = 0, height, left, r
        cdef const double* anchors[STRIP]
        cdef const double* offsets[STRIP]
        cdef double* panels = block.scratch + STRIP * d
        while top < block.n_rows:
            height = min(<Py_ssize_t>STRIP, block.n_rows - top)
            for r in range(height):
                anchors[r] = read_row(self.table, block.rows[top + r], block.scratch + r * d)
                offsets[r] = offset_of(self, block.rows[top + r])
            for r in range(height, STRIP):
                anchors[r], offsets[r] = anchors[0], offsets[0]
            left = 0
            while left < block.n_others:
                fill_panel(self, block, top, height, left, anchors, offsets, panels)
                left += PANEL64
            top += height
        return 0


cdef void fill_panel(
    DenseMeans means, const Block* block, Py_ssize_t top, Py_ssize_t height, Py_ssize_t left,
    const double** anchors, const double** offsets, double* panels,
) noexcept nogil:
    # One strip of rows against the others from `left`. The panel of offsets follows that of anchors.
    cdef Py_ssize_t d = means.d, width = min(<Py_ssize_t>PANEL64, block.n_others - left), r, c, i, j, at
    cdef double[PANEL64] variances, divisors, costs
    cdef f64v[TILE_SUMS] sums
    cdef f64v total
    cdef const double* anchor
    cdef const double* offset
    cdef const Moments* own
    for c in range(PANEL64):
        i = block.others[left + min(c, width - 1)]
        anchor, offset = read_row(means.table, i, panels + 2 * PANEL64 * d), offset_of(means, i)
        variances[c], divisors[c] = means.moments_of[i].variance, means.moments_of[i].divisor
        for j in range(d):
            panels[j * PANEL64 + c], panels[(d + j) * PANEL64 + c] = anchor[j], offset[j]
    for r in range(height):
        if r % TILE_ROWS == 0 and means.has_merged:
            tile_of_means(panels, anchors + r, offsets + r, d, sums)
        elif r % TILE_ROWS == 0:
            tile_differences(SQUARES, panels, anchors + r, d, sums)
        own = &means.moments_of[block.rows[top + r]]
        for c in range(2):
            at = c * LANES64
            total = sums[2 * (r % TILE_ROWS) + c] + (splat64(own.variance) + load64(variances + at))
            store64(costs + at, total / (splat64(own.divisor) + load64(divisors + at)))
        if width == PANEL64:  # a constant length needs no call
            memcpy(block.out + (top + r) * block.stride + left, costs, sizeof(costs))
        else:
            memcpy(block.out + (top + r) * block.stride + left, costs, width * sizeof(double))


cdef inline void tile_of_means(
    const double* panels, const double** anchors, const double** offsets, Py_ssize_t d, f64v* sums
) noexcept nogil:
    # `tile_differences` for anchors with offsets.
    cdef f64v[TILE_ROWS] held
    cdef f64v anchor, offset, differences
    cdef Py_ssize_t half, r, j
    for half in range(2):
        for r in range(TILE_ROWS):
            held[r] = splat64(0)
        for j in range(d):
            anchor = load64(panels + j * PANEL64 + half * LANES64)
            offset = load64(panels + (d + j) * PANEL64 + half * LANES64)
            for r in range(TILE_ROWS):
                differences = (splat64(anchors[r][j]) - anchor) + (splat64(offsets[r][j]) - offset)
                held[r] += differences * differences
        for r in range(TILE_ROWS):
            sums[2 * r + half] = held[r]


cdef class Copies(Step):
    cdef DenseMeans source, target
    cdef const int64_t[::1] items  # or None for all
    cdef const int32_t[::1] order
    cdef int64_t[::1] chosen
    cdef double[:, ::1] anchors

    def __init__(self, source, target, items, order, chosen, anchors):
        self.source, self.target, self.anchors = source, target, anchors
        self.items, self.order, self.chosen = items, order, chosen

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, i, j, d = self.source.d
        cdef const double* anchor
        for r in range(task.start, task.stop):
            i = self.chosen[r] = self.order[r] if self.items is None else self.items[self.order[r]]
            anchor = read_row(self.source.table, i, &self.anchors[r, 0])
            for j in range(d):
                self.anchors[r, j] = anchor[j]
            self.target.moments_of[r] = self.source.moments_of[i]
            if self.source.slot[i]:
                self.target.slot[r] = r + 1
                memcpy(<double*>offset_of(self.target, r), offset_of(self.source, i), d * sizeof(double))
        return 0


@cython.final
cdef class MeanPoints(Points):
    """The means as a filter reads them."""

    cdef DenseMeans means

    def __init__(self, DenseMeans means, bint filtered=True):
        Points.__init__(self, means.n, means.d, filtered=filtered)
        self.means = means

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        cdef const double* anchor = read_row(self.means.table, i, out)
        cdef const double* offset = offset_of(self.means, i)
        cdef Py_ssize_t j
        for j in range(self.d):
            out[j] = (anchor[j] - origin[j]) + offset[j]
        return Terms(self.means.moments_of[i].variance, self.means.moments_of[i].divisor)
