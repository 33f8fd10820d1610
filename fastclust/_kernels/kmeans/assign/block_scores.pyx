"""Scores with the rows in lanes: 16-bit products for squares, and float32 for absolute differences."""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ...core.simd cimport (
    LANES32, LANES64, abs32, dot2, f32v, f64v, hold_pairs, i32v, load32, load64, low_halves, max32, narrow,
    prefetch, splat32, splat64, splat_int, store32, to_float, total32,
)
from ...core.tile cimport SQUARES, product_slack, round_up, squared_length
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport LEAF, STEPS, Packed, RowBlocks, in_steps, pair_of, product_loss, step_for

import numpy as np


cdef enum:
    # Each vector of rows that is loaded serves two centres, and the sums hide each other's latency.
    VECTORS = 4
    STRIP = VECTORS * LANES32

# The rows of a leaf from `first` on, with the part of each score that does not depend on the centre.
cdef struct Strip:
    Packed leaf
    Py_ssize_t first
    f32v[VECTORS] terms, factors


cdef inline float per_square(LeafScorer task) noexcept nogil:
    return (1 - task.slack) * <float>(STEPS * STEPS)


cdef inline void write_offset(LeafScorer task, Py_ssize_t c, const double* origin, float* out) noexcept nogil:
    cdef size_t j, d = task.centers.d
    cdef const double* center = task.centers.values + c * d
    cdef double scale = task.leaves.scale
    cdef f64v some
    store32(out + task.stride - LANES32, splat32(0))
    for j in range(d // LANES64):
        some = load64(center + j * LANES64) - load64(origin + j * LANES64)
        narrow(out + j * LANES64, some * splat64(scale))
    for j in range(d - d % LANES64, d):
        out[j] = <float>((center[j] - origin[j]) * scale)


cdef inline void pack_centers(LeafScorer task, const double* origin, Py_ssize_t count) noexcept nogil:
    # The listed ones, as the rows are packed. Each stage is a loop, so that no centre waits for another.
    cdef Py_ssize_t c, v, stride = task.stride
    cdef float* steps = <float*>task.gaps
    cdef float* offsets
    cdef int32_t* pairs
    cdef f32v per_unit
    for c in range(count):
        write_offset(task, task.listed[c], origin, task.offsets + c * stride)
    for c in range(count):
        steps[c] = squared_length(task.offsets + c * stride, stride)
    for v in range((count + LANES32 - 1) // LANES32):
        store32(steps + v * LANES32, step_for(load32(steps + v * LANES32)))
    for c in range(count):
        task.longest = max(task.longest, steps[c])
        offsets, per_unit = task.offsets + c * stride, splat32(1 / steps[c])
        task.steps[task.listed[c]] = steps[c]
        task.terms[task.listed[c]] = steps[c] * per_square(task) * steps[c]
        for v in range(stride // LANES32):
            store32(offsets + v * LANES32, in_steps(load32(offsets + v * LANES32), per_unit))
    for c in range(count):
        offsets, pairs = task.offsets + c * stride, task.codes + task.listed[c] * task.leaves.pairs
        for v in range(task.leaves.pairs):
            pairs[v] = pair_of((<uint32_t*>offsets)[2 * v], (<uint32_t*>offsets)[2 * v + 1])


cdef inline void offset_centers(LeafScorer task, const double* origin, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t place, v
    cdef float* offsets
    cdef f32v sums
    for place in range(count):
        offsets, sums = <float*>task.codes + task.listed[place] * task.stride, splat32(0)
        write_offset(task, task.listed[place], origin, offsets)
        for v in range(task.stride // LANES32):
            sums += load32(offsets + v * LANES32) + abs32(load32(offsets + v * LANES32)) * splat32(task.slack)
        task.terms[task.listed[place]] = total32(sums)


cdef inline void open_squares(LeafScorer task, Strip* strip) noexcept nogil:
    # |x|^2 + |c|^2 - 2 x.c is lowered by all that may be wrong with it: slack (|x|^2 + |c|^2), and twice the
    # loss in both steps. The limits take |c|^2 <= 2 |x|^2 + 2 gap, and |x| |c| <= 1.5 |x|^2 + 0.5 gap.
    cdef Py_ssize_t v, r
    cdef f32v step, error, losses = splat32(4.1 * task.loss)
    for v in range(VECTORS):
        r = strip.first + v * LANES32
        step = load32(strip.leaf.steps + r)
        strip.terms[v] = step * splat32(per_square(task)) * step - splat32(1e-32)
        strip.factors[v] = step * splat32(-2)
        error = strip.terms[v] * splat32(6.1 * task.slack) + splat32(1e-31)
        store32(task.errors + r, error + losses * step * step * splat32(1.5))
        store32(task.errors + LEAF + r, error + losses * step * splat32(task.longest))


cdef inline void score_squares(
    Py_ssize_t width, LeafScorer task, const Strip* strip, const int32_t* chosen, float* scores
) noexcept nogil:
    cdef i32v[2][VECTORS] sums
    cdef const int32_t* centers[2]
    cdef const int32_t* pairs = strip.leaf.pairs + strip.first
    cdef i32v rows
    cdef f32v step, size
    cdef Py_ssize_t c, j, v
    for c in range(width):
        centers[c] = task.codes + chosen[c] * task.leaves.pairs
        for v in range(VECTORS):
            sums[c][v] = splat_int(task.loss)
    for j in range(task.leaves.pairs):
        for v in range(VECTORS):
            rows = hold_pairs((<const i32v*>pairs)[v])
            for c in range(width):
                sums[c][v] = dot2(sums[c][v], rows, centers[c][j])
        pairs += strip.leaf.size
    for c in range(width):
        step, size = splat32(task.steps[chosen[c]]), splat32(task.terms[chosen[c]])
        for v in range(VECTORS):
            store32(
                scores + c * LEAF + v * LANES32,
                (to_float(sums[c][v]) * strip.factors[v]) * step + (strip.terms[v] + size),
            )


cdef inline void open_absolutes(LeafScorer task, Strip* strip) noexcept nogil:
    # |x - c| is 2 max(x, c) - x - c. Its sum is off by slack (|x| + |c|), and 0.52 steps a column, at most.
    cdef Py_ssize_t j, v, r
    cdef f32v step, even, odd, sums, sizes, loss
    cdef i32v both
    for v in range(VECTORS):
        r = strip.first + v * LANES32
        step, sums, sizes = load32(strip.leaf.steps + r), splat32(0), splat32(0)
        for j in range(task.leaves.pairs):
            both = (<const i32v*>(strip.leaf.pairs + j * strip.leaf.size + r))[0]
            even, odd = to_float(low_halves(both)) * step, to_float(both >> 16) * step
            store32(task.offsets + 2 * j * STRIP + v * LANES32, even)
            store32(task.offsets + (2 * j + 1) * STRIP + v * LANES32, odd)
            sums, sizes = sums + (even + odd), sizes + (abs32(even) + abs32(odd))
        loss = sizes * splat32(task.slack) + step * splat32(0.53 * task.centers.d)
        strip.terms[v] = sums + loss
        for j in range(2):
            store32(task.errors + j * LEAF + r, loss * splat32(4.1))  # |c| <= |x| + gap


cdef inline void score_absolutes(
    Py_ssize_t width, LeafScorer task, const Strip* strip, const int32_t* chosen, float* scores
) noexcept nogil:
    cdef f32v[2][VECTORS] sums
    cdef const float* centers[2]
    cdef Py_ssize_t c, j, v
    for c in range(width):
        centers[c] = <float*>task.codes + chosen[c] * task.stride
        for v in range(VECTORS):
            sums[c][v] = splat32(0)
    for j in range(task.centers.d):
        for v in range(VECTORS):
            for c in range(width):
                sums[c][v] += max32(splat32(centers[c][j]), load32(task.offsets + j * STRIP + v * LANES32))
    for c in range(width):
        for v in range(VECTORS):
            store32(
                scores + c * LEAF + v * LANES32,
                (sums[c][v] + sums[c][v]) - (strip.terms[v] + splat32(task.terms[chosen[c]])),
            )


cdef inline const int32_t* fetch_lines(const int32_t* start, const int32_t* stop, int most) noexcept nogil:
    stop = min(stop, start + 16 * most)
    while start < stop:
        prefetch(start)
        start += 16
    return start


cdef class LeafScorer:
    def __init__(self, RowBlocks leaves, Centers centers, Py_ssize_t spare_lanes=0):
        """Before `scores` there is aligned room for `spare_lanes` more values of each row."""
        cdef Py_ssize_t d = centers.d, k = round_up(centers.k, 16), stride = round_up(d, max(LANES32, 2))
        cdef Py_ssize_t codes = k * stride // (2 if centers.norm == SQUARES else 1)
        cdef Py_ssize_t offsets = round_up(stride * (k if centers.norm == SQUARES else STRIP), 16)
        cdef Py_ssize_t packing = leaves.scratch_size() if leaves.values == NULL else 0
        cdef double[::1] room = np.empty(
            (LEAF * (2 + spare_lanes + k) + offsets + codes + 7 * k) // 2 + packing + d + 8
        )
        self.leaves, self.centers, self.room, self.stride = leaves, centers, room, stride
        self.errors = <float*>&room[-<size_t>&room[0] % 64 // 8]
        self.scores = self.errors + LEAF * (2 + spare_lanes)
        self.offsets = self.scores + k * LEAF
        self.codes = <int32_t*>(self.offsets + offsets)
        self.met = <int64_t*>(self.codes + codes)
        self.listed = <int32_t*>(self.met + k)
        self.steps = <float*>(self.listed + k)
        self.terms = self.steps + k
        self.gaps = <double*>(self.terms + k)
        self.packing = self.gaps + k
        self.scratch = self.packing + packing
        self.origin = -1
        memset(self.met, 0, k * sizeof(int64_t))
        memset(self.gaps, 0, (k + packing) * sizeof(double))
        # Absolute differences sum three terms, of which one counts twice.
        self.slack = product_slack(d) * (1 if centers.norm == SQUARES else 2)
        self.loss = product_loss(d)
        self.growths[1] = 1 + 5 * self.slack
        self.growths[0] = self.growths[1] + 2.1 * self.loss / (STEPS * STEPS)

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
        cdef int32_t origin = self.leaves.origin_of[leaf]
        cdef bint squared = self.centers.norm == SQUARES
        cdef Py_ssize_t c, pair, new = 0
        cdef int64_t* met = self.met
        cdef float* scores
        cdef Strip strip
        strip.leaf, strip.first = self.leaves.open(leaf, self.packing), 0
        self.size = strip.leaf.size
        # The next leaf follows in memory, and is often the next to be scored.
        cdef const int32_t* fetched = strip.leaf.pairs + self.size * self.leaves.pairs
        cdef const int32_t* next_end = fetched + LEAF * self.leaves.pairs
        fetch_lines(strip.leaf.pairs, fetched, 16)
        fetched = fetch_lines(fetched, next_end, 16)
        for c in range(2 * LEAF // 16):
            prefetch(strip.leaf.steps + 16 * c)
        if origin != self.origin:
            self.origin, self.longest, self.unmet = origin, 0, self.centers.k
            self.visit += 1
        for c in range(count if self.unmet else 0):
            if met[candidates[c]] != self.visit:
                met[candidates[c]], self.listed[new] = self.visit, candidates[c]
                new += 1
        self.unmet -= new
        if new and squared:
            pack_centers(self, &self.leaves.origins[origin, 0], new)
        elif new:
            offset_centers(self, &self.leaves.origins[origin, 0], new)
        while strip.first < self.size:
            scores = self.scores + strip.first
            if squared:
                open_squares(self, &strip)
            else:
                open_absolutes(self, &strip)
            for pair in range((count + 1) // 2):
                c, fetched = 2 * pair, fetch_lines(fetched, next_end, 8)
                if squared and c + 1 < count:
                    score_squares(2, self, &strip, candidates + c, scores + c * LEAF)
                elif squared:
                    score_squares(1, self, &strip, candidates + c, scores + c * LEAF)
                elif c + 1 < count:
                    score_absolutes(2, self, &strip, candidates + c, scores + c * LEAF)
                else:
                    score_absolutes(1, self, &strip, candidates + c, scores + c * LEAF)
            strip.first += STRIP
