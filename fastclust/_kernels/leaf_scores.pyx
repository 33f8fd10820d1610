"""Scores with the rows in lanes: 16-bit products for squares, and float32 for absolute differences."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from .centers cimport Centers
from .packing cimport LEAF, STEPS, STRIP, STRIP_VECTORS, Leaves, in_steps, pair_of, step_for
from .screen cimport round_up, squared_length
from .simd cimport (
    LANES32, LANES64, abs32, dot2, f32v, f64v, i32v, load32, load64, low_halves, narrow, prefetch, splat32,
    splat64, splat_int, store32, to_float,
)
from .tile cimport SQUARES, product_slack

import numpy as np


# STRIP rows of a leaf. A short leaf is read as if it were full.
cdef struct Strip:
    const int32_t* pairs
    Py_ssize_t stride
    const float* steps


cdef inline void offset_centers(
    LeafScorer task, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    cdef const double* origin = &task.leaves.origins[leaf, 0]
    cdef const double* center
    cdef double scale = task.leaves.scale
    cdef float* offsets
    cdef f64v some
    cdef size_t c, j, d = task.centers.d
    for c in range(count):
        center, offsets = task.centers.values + candidates[c] * d, task.offsets + c * stride
        store32(offsets + stride - LANES32, splat32(0))
        for j in range(d // LANES64):
            some = load64(center + j * LANES64) - load64(origin + j * LANES64)
            narrow(offsets + j * LANES64, some * splat64(scale))
        for j in range(d - d % LANES64, d):
            offsets[j] = <float>((center[j] - origin[j]) * scale)


cdef inline void pack_centers(
    LeafScorer task, Py_ssize_t count, Py_ssize_t stride, float* steps
) noexcept nogil:
    # As the rows are packed. Each stage is a loop of its own, so that one centre need not wait for another.
    cdef float* offsets = task.offsets
    cdef float* lanes
    cdef float* inverses = <float*>task.listed
    cdef const uint32_t* bits = <const uint32_t*>offsets
    cdef int32_t* pairs = <int32_t*>task.columns
    cdef Py_ssize_t c, v
    for c in range(count):
        steps[c] = squared_length(offsets + c * stride, stride)
    for v in range((count + LANES32 - 1) // LANES32):
        store32(steps + v * LANES32, step_for(load32(steps + v * LANES32)))
        store32(inverses + v * LANES32, splat32(1) / load32(steps + v * LANES32))
    for c in range(count):
        for v in range(stride // LANES32):
            lanes = offsets + c * stride + v * LANES32
            store32(lanes, in_steps(load32(lanes), splat32(inverses[c])))
    for v in range(count * stride // 2):
        pairs[v] = pair_of(bits[2 * v], bits[2 * v + 1])


cdef inline void score_squares(
    LeafScorer task, Strip strip, Py_ssize_t count, Py_ssize_t stride, const float* steps, Py_ssize_t first
) noexcept nogil:
    # |x|^2 + |c|^2 - 2 x.c is within slack (|x|^2 + |c|^2) of the truth, and is lowered by that much.
    cdef i32v[STRIP_VECTORS] sums
    cdef f32v[STRIP_VECTORS] sizes, factors
    cdef const int32_t* center = <const int32_t*>task.columns
    cdef float* scores = task.scores + first
    cdef float per_square = (1 - task.slack) * STEPS * STEPS
    cdef f32v step, size
    cdef Py_ssize_t c, j, v, pairs = task.leaves.pairs
    for v in range(STRIP_VECTORS):
        step = load32(strip.steps + v * LANES32)
        sizes[v], factors[v] = step * splat32(per_square) * step - splat32(1e-32), step * splat32(-2)
        # |c|^2 <= 2 |x|^2 + 2 |x - c|^2
        store32(task.errors + first + v * LANES32, sizes[v] * splat32(6.1 * task.slack) + splat32(1e-31))
    for c in range(count):
        for v in range(STRIP_VECTORS):
            sums[v] = splat_int(0)
        for j in range(pairs):
            for v in range(STRIP_VECTORS):
                sums[v] += dot2((<const i32v*>(strip.pairs + j * strip.stride))[v], splat_int(center[j]))
        step, size = splat32(steps[c]), splat32(steps[c] * per_square * steps[c])
        for v in range(STRIP_VECTORS):
            store32(scores + v * LANES32, (to_float(sums[v]) * factors[v]) * step + (sizes[v] + size))
        center, scores = center + stride // 2, scores + LEAF


cdef inline void score_absolutes(
    LeafScorer task, Strip strip, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t first
) noexcept nogil:
    # A sum is within a share `slack` of itself, and 0.52 steps a column, of the truth.
    cdef f32v[STRIP_VECTORS] sums, losses
    cdef const float* center = task.offsets
    cdef float* columns = task.columns
    cdef float* scores = task.scores + first
    cdef f32v step, shrink = splat32(1 - task.slack)
    cdef i32v both
    cdef Py_ssize_t _, j, v, d = task.centers.d
    for v in range(STRIP_VECTORS):
        step = load32(strip.steps + v * LANES32)
        losses[v] = step * splat32(0.53 * d)
        store32(task.errors + first + v * LANES32, losses[v] * splat32(2))
        for j in range(task.leaves.pairs):
            both = (<const i32v*>(strip.pairs + j * strip.stride))[v]
            store32(columns + 2 * j * STRIP + v * LANES32, to_float(low_halves(both)) * step)
            store32(columns + (2 * j + 1) * STRIP + v * LANES32, to_float(both >> 16) * step)
    for _ in range(count):
        for v in range(STRIP_VECTORS):
            sums[v] = splat32(0)
        for j in range(d):
            for v in range(STRIP_VECTORS):
                sums[v] += abs32(splat32(center[j]) - load32(columns + j * STRIP + v * LANES32))
        for v in range(STRIP_VECTORS):
            store32(scores + v * LANES32, sums[v] * shrink - losses[v])
        center, scores = center + stride, scores + LEAF


cdef class LeafScorer:
    def __init__(self, Leaves leaves, Centers centers):
        cdef Py_ssize_t d = centers.d, k = round_up(centers.k, 16), stride = round_up(d, max(LANES32, 2))
        cdef Py_ssize_t columns = k * stride if centers.norm == SQUARES else round_up(stride * STRIP, 16)
        cdef double[::1] room = np.empty(d + 2 * k + (k * (LEAF + stride) + columns) // 2 + 8)
        self.leaves, self.centers, self.room = leaves, centers, room
        self.scores = <float*>&room[-<size_t>&room[0] % 64 // 8]
        self.offsets = self.scores + k * LEAF
        self.columns = self.offsets + k * stride
        self.gaps = <double*>(self.columns + columns)
        self.listed = <int32_t*>(self.gaps + k)
        self.scratch = self.gaps + 2 * k
        memset(self.gaps, 0, k * sizeof(double))
        self.slack = product_slack(d)
        if centers.norm == SQUARES:  # packing moves a row, or a centre, by this share of its length at most
            self.slack += 2 * 0.52 * sqrt(d) / STEPS
        self.growth = 1 + 5 * self.slack

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t line, first = 0, start = self.leaves.starts[leaf], pairs = self.leaves.pairs
        cdef Py_ssize_t stride = round_up(self.centers.d, max(LANES32, 2))
        cdef const int32_t* packed = self.leaves.values + start * pairs
        cdef float* steps = <float*>self.gaps
        cdef Strip strip
        self.size = self.leaves.starts[leaf + 1] - start
        for line in range(min(self.size * pairs // 16, 8)):
            prefetch(packed + 16 * line)
        for line in range(self.size // 16):
            prefetch(&self.leaves.steps[start + 16 * line])
        offset_centers(self, leaf, candidates, count, stride)
        if self.centers.norm == SQUARES:
            pack_centers(self, count, stride, steps)
        while first < self.size:
            strip = Strip(packed + first, self.size, &self.leaves.steps[start + first])
            if self.centers.norm == SQUARES:
                score_squares(self, strip, count, stride, steps, first)
            else:
                score_absolutes(self, strip, count, stride, first)
            first += STRIP
