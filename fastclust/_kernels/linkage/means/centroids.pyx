"""Clusters that are known by their means, as a source of the costs of merging them."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from ...core.simd cimport LANES64, f64v, load64, splat64, store64, total64
from ...core.tile cimport PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, direct, tile_differences
from ...distances.source cimport Block, pack
from ...neighbors.points cimport Points, Terms

import numpy as np


cdef class Means(Source):
    """Rows of these weights, or else of 1, each a cluster at first. Subclasses hold the means."""

    def __init__(self, Rule rule, const double[:] weights, shape, double pair_ns, Py_ssize_t scratch_size):
        cdef double[:, ::1] masses = np.empty((shape[0], 3))
        cdef Py_ssize_t i
        Source.__init__(self, shape[0], pair_ns, scratch_size)
        self.rule, self.d, self.masses, self.mass = rule, shape[1], masses.base, <Mass*>&masses[0, 0]
        with nogil:
            for i in range(self.n):
                self.mass[i] = mass_of(rule, 1 if weights is None else weights[i], 0)

    cdef double squared_gap(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return 0

    cdef void move(self, Py_ssize_t i, Py_ssize_t j, double share) noexcept nogil:
        # Mean i goes this share of the way to mean j, which is not needed again.
        pass

    cdef void costs_from(
        self, Py_ssize_t i, const int64_t* others, Py_ssize_t count, double* out, double* scratch
    ) noexcept nogil:
        cdef Py_ssize_t r
        for r in range(count):
            out[r] = cost(self, i, others[r])

    cdef void absorb(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Mass a = self.mass[i], b = self.mass[j]
        cdef double weight = a.weight + b.weight, spread = 0
        cdef double kept = a.weight / weight, share = 0.5 if self.rule == MEDIAN else b.weight / weight
        if self.rule == AVERAGE:
            spread = kept * a.spread + share * b.spread + kept * share * self.squared_gap(i, j)
        self.mass[i] = mass_of(self.rule, weight, spread)
        self.move(i, j, share)


cdef inline Mass mass_of(Rule rule, double weight, double spread) noexcept nogil:
    return Mass(weight, spread, 0.5 / weight if rule == WARD else 0.5)


cdef class DenseMeans(Means):
    def __init__(self, Rule rule, const double[:, ::1] points, weights):
        cdef Py_ssize_t n = points.shape[0], d = points.shape[1]
        cdef double[:, ::1] offsets = np.empty((n + 1, d))
        cdef uint8_t[::1] flags = np.zeros(n, np.uint8)
        Means.__init__(self, rule, weights, (n, d), 1 + 0.1 * d, 2 * PANEL64 * d)
        offsets[n, :] = 0
        self.anchors, self.offsets, self.flags = points.base, offsets.base, flags.base
        self.anchor, self.offset, self.moved = &points[0, 0], &offsets[0, 0], &flags[0]
        self.zeros = &offsets[n, 0]

    def positions(self, const int64_t[::1] chosen):
        """The chosen means, rounded to float64."""
        cdef double[:, ::1] out = np.empty((chosen.shape[0], self.d))
        cdef Py_ssize_t r, j
        with nogil:
            for r in range(chosen.shape[0]):
                for j in range(self.d):
                    out[r, j] = self.anchor[chosen[r] * self.d + j] + offset_of(self, chosen[r])[j]
        return out.base

    def copy(self, DenseMeans source, const int64_t[::1] chosen, Py_ssize_t start, Py_ssize_t stop):
        """Overwrite each cluster i in this range, and its row, with what `chosen[i]` is in `source`."""
        cdef double[:, ::1] anchors = self.anchors
        cdef Py_ssize_t i, j, d = self.d
        self.any_moved = source.any_moved
        with nogil:
            for i in range(start, stop):
                self.mass[i], self.moved[i] = source.mass[chosen[i]], source.moved[chosen[i]]
                for j in range(d):
                    anchors[i, j] = source.anchor[chosen[i] * d + j]
                for j in range(d if self.moved[i] else 0):
                    self.offset[i * d + j] = source.offset[chosen[i] * d + j]

    cdef double squared_gap(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t d = self.d, c = 0
        cdef const double* x = self.anchor + i * d
        cdef const double* y = self.anchor + j * d
        if not (self.moved[i] | self.moved[j]):
            return direct(SQUARES, x, y, d)
        cdef const double* u = offset_of(self, i)
        cdef const double* v = offset_of(self, j)
        cdef f64v gaps, sums = splat64(0)
        while c + LANES64 <= d:
            gaps = (load64(x + c) - load64(y + c)) + (load64(u + c) - load64(v + c))
            sums += gaps * gaps
            c += LANES64
        cdef double gap, total = total64(sums)
        while c < d:
            gap = (x[c] - y[c]) + (u[c] - v[c])
            total += gap * gap
            c += 1
        return total

    cdef void move(self, Py_ssize_t i, Py_ssize_t j, double share) noexcept nogil:
        cdef Py_ssize_t d = self.d, c
        cdef const double* u = offset_of(self, i)
        cdef const double* v = offset_of(self, j)
        cdef double gap
        for c in range(d):
            gap = (self.anchor[j * d + c] - self.anchor[i * d + c]) + (v[c] - u[c])
            self.offset[i * d + c] = u[c] + share * gap
        self.moved[i] = self.any_moved = True

    cdef int fill(self, const Block* block) except -1 nogil:
        cdef Py_ssize_t d = self.d, left = 0, top, width, r, c, i
        cdef double* offsets = block.scratch + PANEL64 * d
        cdef const double* anchor_rows[TILE_ROWS]
        cdef const double* offset_rows[TILE_ROWS]
        cdef f64v[TILE_SUMS] sums
        cdef double[PANEL64] spreads, eases
        while left < block.n_others:
            width = min(<Py_ssize_t>PANEL64, block.n_others - left)
            pack(self.anchor, d, block.others + left, width, block.scratch)
            for c in range(PANEL64):
                i = block.others[left + min(c, width - 1)]
                spreads[c], eases[c] = self.mass[i].spread, self.mass[i].ease
                for r in range(d if self.any_moved else 0):
                    offsets[r * PANEL64 + c] = offset_of(self, i)[r]
            top = 0
            while top < block.n_rows:
                for r in range(TILE_ROWS):
                    i = block.rows[min(top + r, block.n_rows - 1)]
                    anchor_rows[r], offset_rows[r] = self.anchor + i * d, offset_of(self, i)
                if self.any_moved:
                    tile_gaps(block.scratch, anchor_rows, offset_rows, d, sums)
                else:
                    tile_differences(SQUARES, block.scratch, anchor_rows, d, sums)
                for r in range(min(<Py_ssize_t>TILE_ROWS, block.n_rows - top)):
                    write_costs(
                        &sums[2 * r], &self.mass[block.rows[top + r]], spreads, eases, width,
                        block.out + (top + r) * block.stride + left,
                    )
                top += TILE_ROWS
            left += width
        return 0


cdef class MeanPoints(Points):
    cdef DenseMeans means

    def __init__(self, DenseMeans means):
        Points.__init__(self, means.n, means.d)
        self.means = means

    cdef Terms read(self, Py_ssize_t i, const double* origin, double* out) noexcept nogil:
        cdef const double* offset = offset_of(self.means, i)
        cdef Py_ssize_t j
        for j in range(self.d):
            out[j] = (self.means.anchor[i * self.d + j] - origin[j]) + offset[j]
        return Terms(self.means.mass[i].spread, self.means.mass[i].ease)


cdef inline void tile_gaps(
    const double* panels, const double** anchors, const double** offsets, Py_ssize_t d, f64v* sums
) noexcept nogil:
    # `tile_differences` for means. The panel of offsets follows that of anchors.
    cdef f64v[TILE_ROWS] held
    cdef f64v anchor, offset, gaps
    cdef Py_ssize_t half, r, j
    for half in range(2):
        for r in range(TILE_ROWS):
            held[r] = splat64(0)
        for j in range(d):
            anchor = load64(panels + j * PANEL64 + half * LANES64)
            offset = load64(panels + (d + j) * PANEL64 + half * LANES64)
            for r in range(TILE_ROWS):
                gaps = (splat64(anchors[r][j]) - anchor) + (splat64(offsets[r][j]) - offset)
                held[r] += gaps * gaps
        for r in range(TILE_ROWS):
            sums[2 * r + half] = held[r]


cdef inline void write_costs(
    const f64v* sums, const Mass* mass, const double* spreads, const double* eases, Py_ssize_t width,
    double* out,
) noexcept nogil:
    # `cost_of` for one row of a tile.
    cdef double[PANEL64] edge
    cdef double* target = out if width == PANEL64 else edge
    cdef Py_ssize_t half, at
    cdef f64v totals
    for half in range(2):
        at = half * LANES64
        totals = sums[half] + (splat64(mass.spread) + load64(spreads + at))
        store64(target + at, totals / (splat64(mass.ease) + load64(eases + at)))
    if width < PANEL64:
        memcpy(out, edge, width * sizeof(double))
