"""Bounds on the rdists of a block's rows to some centres, with the rows in lanes.

Below, x and c are a row and a centre as scaled offsets from the block's origin, g is their true rdist, s and
t are their steps (see row_blocks.pxd), and u is 2^-24.

Squares. Let A = (STEPS s)^2 and B = (STEPS t)^2, and let P be the product of the integers. Then

    score = (1 - slack) (A + B) - 2 s t (P + loss).

A stands for |x|^2 to within (d + 9) u: 2 for rounding x, d + 1 for the sum, and 6 for making the step. So
does B for |c|^2. Finding the score in float32 adds 11 u (A + B): 6 in the first term, 3 in the second, and 2
in the difference. So slack = (2 d + 24) u covers all rounding, with room for that of the bounds themselves,
and `product_loss` covers the packing. The score is lowered by both, so

    0 <= g - score <= 2 slack (A + B) + 4 loss s t.

The upper bounds must not depend on the centre. By the triangle inequality B <= 2 A + 2 g, and
STEPS^2 s t = |x| |c| <= 1.5 A + 0.5 g. With T no less than any candidate's step, solving for g gives

    g <= (score + 6 slack A + 6 loss s^2) / (1 - 4 slack - 2 loss / STEPS^2)
    g <= (score + 6 slack A + 4 loss s T) / (1 - 4 slack).

The second is the closer where all candidates lie near the origin. The triangle inequality holds for |x| and
|c|, not quite for A and B, so every error term is multiplied by MARGIN > (1 + slack) / (1 - slack).

Squares of incomplete rows. With 0 in its m missing columns, a row is too far from c by the sum of c_j^2 over
those. The centre holds an integer h_j for each, which exceeds c_j^2 / (STEPS t^2) by 0 to 1.06. The row's
marks are 0 or 1, so a second product of integers gives the sum H of these h_j, and the score loses
STEPS t^2 H. That takes 8 u more slack, and even integers double the loss. As STEPS^2 s t <= (A + B) / 2,

    0 <= g - score <= (2 slack + 2 loss / STEPS^2 + 1.06 m / STEPS) (A + B).

Here g does not bound B, since c may be far away in a missing column. So this bound is used as it stands.

Absolute differences. The row is unpacked to float32, to within 0.53 s in each column, and |x - c| is taken as
2 max(x, c) - x - c. With |.| the sum of magnitudes, the three sums and the rounding of c lose at most
(3 d + 6) u (|x| + |c|). The score is lowered by 2 slack |c|, and by E = 2 slack |x| + 0.53 d s. It is then
within twice those of g, and |c| <= |x| + g gives

    g <= (score + 4 E) / (1 - 4 slack).
"""

from libc.stdint cimport int16_t, int32_t, uint32_t
from libc.string cimport memset

from ...core.simd cimport (
    LANES32, LANES64, abs32, dot2, f32v, f64v, hold_pairs, i32v, load32, load64, low_halves, max32, narrow,
    prefetch, splat32, splat64, splat_int, store32, to_float, total32,
)
from ...core.tile cimport SQUARES, round_up, squared_length
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport (
    BLOCK, BLOCK_VECTORS, STEPS, PackedBlock, RowBlocks, in_steps, pair_of, product_loss, step_for,
)

import numpy as np

MOST_COLUMNS = 2**16  # so that the slack is under 0.008
cdef float MARGIN = 1.025
cdef float UNDERFLOW = 1e-32  # more than `step_for` adds to A + B


cdef enum:
    # Each vector of rows that is loaded serves two centres, and the sums hide each other's latency.
    VECTORS = 4
    STRIP = VECTORS * LANES32
    MARKS = 0x10001  # of the missing values in a pair

# The rows of a block from `first` on, with the parts of their scores that do not depend on the centre.
cdef struct Strip:
    PackedBlock block
    Py_ssize_t first
    f32v[VECTORS] terms, factors
    bint incomplete


cdef inline void write_offset(
    BlockScorer scorer, Py_ssize_t c, const double* origin, float* out
) noexcept nogil:
    cdef size_t j, d = scorer.centers.d
    cdef const double* center = scorer.centers.values + c * d
    cdef double scale = scorer.blocks.scale
    cdef f64v some
    store32(out + scorer.stride - LANES32, splat32(0))
    for j in range(d // LANES64):
        some = load64(center + j * LANES64) - load64(origin + j * LANES64)
        narrow(out + j * LANES64, some * splat64(scale))
    for j in range(d - d % LANES64, d):
        out[j] = <float>((center[j] - origin[j]) * scale)


cdef inline void pack_squares(
    const float* offset, float per_unit, Py_ssize_t pairs, int32_t* out
) noexcept nogil:
    # Rounding moves each by under 0.02 before it is cut to an integer.
    cdef Py_ssize_t j
    cdef float in_units
    for j in range(2 * pairs):
        in_units = offset[j] * per_unit
        (<int16_t*>out)[j] = <int32_t>(in_units * in_units * <float>(1.0 / STEPS) + <float>1.03)


cdef inline void pack_for_squares(
    BlockScorer scorer, Scores* scores, const double* origin, Py_ssize_t count
) noexcept nogil:
    # The listed centres. Each stage is a loop of its own, so that no centre waits for another.
    cdef Py_ssize_t c, v, stride = scorer.stride, pairs = scorer.blocks.pairs
    cdef float* steps = scores.listed_steps
    cdef float* offsets
    cdef int32_t* packed
    cdef f32v per_unit
    cdef float largest = scores.largest_step, kept_share = 1 - scorer.slack
    for c in range(count):
        write_offset(scorer, scores.listed[c], origin, scores.offsets + c * stride)
    for c in range(count):
        steps[c] = squared_length(scores.offsets + c * stride, stride)
    for v in range((count + LANES32 - 1) // LANES32):
        store32(steps + v * LANES32, step_for(load32(steps + v * LANES32)))
    for c in range(count):
        offsets, per_unit = scores.offsets + c * stride, splat32(1 / steps[c])
        scores.steps[scores.listed[c]] = steps[c]
        scores.terms[scores.listed[c]] = steps[c] * (STEPS * STEPS) * steps[c] * kept_share
        largest = max(largest, steps[c])
        if scorer.blocks.incomplete:
            pack_squares(offsets, 1 / steps[c], pairs, scores.squares + scores.listed[c] * pairs)
        for v in range(stride // LANES32):
            store32(offsets + v * LANES32, in_steps(load32(offsets + v * LANES32), per_unit))
    scores.largest_step = largest
    for c in range(count):
        offsets, packed = scores.offsets + c * stride, <int32_t*>scores.packed + scores.listed[c] * pairs
        for v in range(pairs):
            packed[v] = pair_of((<uint32_t*>offsets)[2 * v], (<uint32_t*>offsets)[2 * v + 1])


cdef inline void pack_for_absolutes(
    BlockScorer scorer, Scores* scores, const double* origin, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t c, v
    cdef float* offsets
    cdef f32v some, sums
    for c in range(count):
        offsets, sums = <float*>scores.packed + scores.listed[c] * scorer.stride, splat32(0)
        write_offset(scorer, scores.listed[c], origin, offsets)
        for v in range(scorer.stride // LANES32):
            some = load32(offsets + v * LANES32)
            sums += some + abs32(some) * splat32(2 * scorer.slack)
        scores.terms[scores.listed[c]] = total32(sums)


cdef inline void pack_candidates(
    BlockScorer scorer, Scores* scores, int32_t origin, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    if origin != scores.origin:
        scores.origin, scores.unpacked, scores.largest_step = origin, scorer.centers.k, 0
        scores.visit += 1
    if not scores.unpacked:
        return
    cdef int32_t* listed = scores.listed
    cdef int32_t* visit_of = scores.visit_of
    cdef int32_t center, visit = scores.visit
    cdef Py_ssize_t c, new = 0
    for c in range(count):
        center = listed[new] = candidates[c]
        new += visit_of[center] != visit
        visit_of[center] = visit
    scores.unpacked -= new
    if scorer.centers.norm == SQUARES:
        pack_for_squares(scorer, scores, &scorer.blocks.origins[origin, 0], new)
    else:
        pack_for_absolutes(scorer, scores, &scorer.blocks.origins[origin, 0], new)


cdef inline void open_squares(BlockScorer scorer, Scores* scores, Strip* strip) noexcept nogil:
    cdef Py_ssize_t v, r
    cdef f32v step, square, rounding, loss
    for v in range(VECTORS):
        r = strip.first + v * LANES32
        step = load32(strip.block.steps + r)
        square = step * splat32(STEPS * STEPS) * step
        strip.terms[v] = square * splat32(1 - scorer.slack) - splat32(UNDERFLOW)
        strip.factors[v] = step * splat32(-2)
        rounding = square * splat32(6 * MARGIN * scorer.slack) + splat32(10 * UNDERFLOW)
        loss = step * splat32(MARGIN * scorer.loss)
        store32(scores.errors[0] + r, rounding + loss * splat32(6) * step)
        store32(scores.errors[1] + r, rounding + loss * splat32(4 * scores.largest_step))


cdef inline void open_incomplete(BlockScorer scorer, Scores* scores, Strip* strip) noexcept nogil:
    # After `open_squares`, whose errors it replaces.
    cdef Py_ssize_t j, v, r
    cdef i32v marks, missing
    cdef f32v step, share, any_missing = splat32(0)
    cdef float least_share = MARGIN * (2 * scorer.slack + 2.0 * scorer.loss / (STEPS * STEPS))
    for v in range(VECTORS):
        r, missing = strip.first + v * LANES32, splat_int(0)
        for j in range(scorer.blocks.pairs):
            marks = (<const i32v*>(strip.block.pairs + j * strip.block.size + r))[0] & splat_int(MARKS)
            missing = dot2(missing, hold_pairs(marks), MARKS)
        any_missing += to_float(missing)
        step = load32(strip.block.steps + r)
        share = splat32(least_share) + to_float(missing) * splat32(MARGIN * 1.06 / STEPS)
        store32(scores.errors[0] + r, share * step * splat32(STEPS * STEPS) * step + splat32(10 * UNDERFLOW))
        store32(scores.errors[1] + r, share)
    strip.incomplete = total32(any_missing) > 0


cdef inline void add_products(
    Py_ssize_t width, bint of_marks, BlockScorer scorer, const Strip* strip, const int32_t* packed,
    const int32_t* ids, i32v[2][VECTORS] sums,
) noexcept nogil:
    cdef const int32_t* centers[2]
    cdef const int32_t* pairs = strip.block.pairs + strip.first
    cdef i32v rows
    cdef Py_ssize_t c, j, v
    for c in range(width):
        centers[c] = packed + ids[c] * scorer.blocks.pairs
        for v in range(VECTORS):
            sums[c][v] = splat_int(0 if of_marks else scorer.loss)
    for j in range(scorer.blocks.pairs):
        for v in range(VECTORS):
            rows = (<const i32v*>pairs)[v]
            rows = hold_pairs(rows & splat_int(MARKS) if of_marks else rows)
            for c in range(width):
                sums[c][v] = dot2(sums[c][v], rows, centers[c][j])
        pairs += strip.block.size


cdef inline void score_squares(
    Py_ssize_t width, BlockScorer scorer, Scores* scores, const Strip* strip, const int32_t* ids, float* out
) noexcept nogil:
    cdef i32v[2][VECTORS] sums
    cdef f32v step, term
    cdef Py_ssize_t c, v
    add_products(width, False, scorer, strip, <int32_t*>scores.packed, ids, sums)
    for c in range(width):
        step, term = splat32(scores.steps[ids[c]]), splat32(scores.terms[ids[c]])
        for v in range(VECTORS):
            store32(
                out + c * BLOCK + v * LANES32,
                (to_float(sums[c][v]) * strip.factors[v]) * step + (strip.terms[v] + term),
            )


cdef void drop_missing(
    BlockScorer scorer, Scores* scores, const Strip* strip, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef i32v[2][VECTORS] sums
    cdef int32_t[2] ids
    cdef f32v unit
    cdef float* out
    cdef Py_ssize_t pair, c, v
    for pair in range((count + 1) // 2):
        ids[0], ids[1] = candidates[2 * pair], candidates[min(2 * pair + 1, count - 1)]
        add_products(2, True, scorer, strip, scores.squares, ids, sums)
        for c in range(2):
            if 2 * pair + c < count:
                unit = splat32(scores.steps[ids[c]] * STEPS * scores.steps[ids[c]])
                for v in range(VECTORS):
                    out = scores.values + (2 * pair + c) * BLOCK + strip.first + v * LANES32
                    store32(out, load32(out) - to_float(sums[c][v]) * unit)


cdef inline void open_absolutes(BlockScorer scorer, Scores* scores, Strip* strip) noexcept nogil:
    cdef Py_ssize_t j, v, r
    cdef f32v step, even, odd, sums, magnitudes, error
    cdef i32v both
    for v in range(VECTORS):
        r = strip.first + v * LANES32
        step, sums, magnitudes = load32(strip.block.steps + r), splat32(0), splat32(0)
        for j in range(scorer.blocks.pairs):
            both = (<const i32v*>(strip.block.pairs + j * strip.block.size + r))[0]
            even, odd = to_float(low_halves(both)) * step, to_float(both >> 16) * step
            store32(scores.offsets + 2 * j * STRIP + v * LANES32, even)
            store32(scores.offsets + (2 * j + 1) * STRIP + v * LANES32, odd)
            sums, magnitudes = sums + (even + odd), magnitudes + (abs32(even) + abs32(odd))
        error = magnitudes * splat32(2 * scorer.slack) + step * splat32(0.53 * scorer.centers.d)
        strip.terms[v] = sums + error
        for j in range(2):
            store32(scores.errors[j] + r, error * splat32(4 * MARGIN))


cdef inline void score_absolutes(
    Py_ssize_t width, BlockScorer scorer, Scores* scores, const Strip* strip, const int32_t* ids, float* out
) noexcept nogil:
    cdef f32v[2][VECTORS] sums
    cdef const float* centers[2]
    cdef Py_ssize_t c, j, v
    for c in range(width):
        centers[c] = <float*>scores.packed + ids[c] * scorer.stride
        for v in range(VECTORS):
            sums[c][v] = splat32(0)
    for j in range(scorer.centers.d):
        for v in range(VECTORS):
            for c in range(width):
                sums[c][v] += max32(splat32(centers[c][j]), load32(scores.offsets + j * STRIP + v * LANES32))
    for c in range(width):
        for v in range(VECTORS):
            store32(
                out + c * BLOCK + v * LANES32,
                (sums[c][v] + sums[c][v]) - (strip.terms[v] + splat32(scores.terms[ids[c]])),
            )


cdef inline const int32_t* fetch_lines(const int32_t* start, const int32_t* stop, int most) noexcept nogil:
    stop = min(stop, start + 16 * most)
    while start < stop:
        prefetch(start)
        start += 16
    return start


cdef class BlockScorer:
    """Each task needs its own `Scores`: `lay_out` their arrays in its scratch, and then `reset` them."""

    def __init__(self, RowBlocks blocks, Centers centers):
        self.blocks, self.centers, self.stride = blocks, centers, round_up(centers.d, max(LANES32, 2))
        self.slack, self.loss = (2 * centers.d + 24) * 2.0 ** -24, product_loss(centers.d)
        if blocks.incomplete:
            self.slack, self.loss = self.slack + 8 * 2.0 ** -24, 2 * self.loss

    cdef void lay_out(self, Scores* scores, size_t* cursor) noexcept nogil:
        cdef Py_ssize_t k = self.centers.k  # All the values take 4 bytes, but for packed integers.
        cdef bint squares = self.centers.norm == SQUARES
        scores.values = <float*>take(cursor, 4 * k * BLOCK)
        scores.errors[0] = <float*>take(cursor, 4 * BLOCK)
        scores.errors[1] = <float*>take(cursor, 4 * BLOCK)
        scores.visit_of = <int32_t*>take(cursor, 4 * k)
        scores.packed = take(cursor, (2 if squares else 4) * k * self.stride)
        if self.blocks.incomplete:
            scores.squares = <int32_t*>take(cursor, 2 * k * self.stride)
        scores.steps = <float*>take(cursor, 4 * k)
        scores.terms = <float*>take(cursor, 4 * k)
        scores.listed = <int32_t*>take(cursor, 4 * k)
        scores.listed_steps = <float*>take(cursor, 4 * k)
        scores.offsets = <float*>take(cursor, 4 * self.stride * (k if squares else STRIP))
        if self.blocks.kept_pairs is None:
            scores.block.pairs = <int32_t*>take(cursor, 4 * BLOCK * self.blocks.pairs)
            scores.block.steps = <float*>take(cursor, 4 * BLOCK)
            scores.staging = take(cursor, self.blocks.staging_bytes)

    cdef void reset(self, Scores* scores) noexcept nogil:
        scores.origin, scores.visit = -1, 0
        memset(scores.visit_of, 0, 4 * self.centers.k)
        if self.blocks.kept_pairs is None:
            memset(scores.staging, 0, self.blocks.staging_bytes)
        scores.growths[0] = 1 / (1 - MARGIN * (4.0 * self.slack + 2.0 * self.loss / (STEPS * STEPS)))
        scores.growths[1] = 1 / (1 - MARGIN * 4.0 * self.slack)

    cdef void score(
        self, Scores* scores, Py_ssize_t block, const int32_t* candidates, Py_ssize_t count
    ) noexcept nogil:
        cdef bint squares = self.centers.norm == SQUARES
        cdef Py_ssize_t c, pair
        cdef float* out
        cdef Strip strip
        if self.blocks.kept_pairs is None:
            scores.block.size = self.blocks.starts[block + 1] - self.blocks.starts[block]
            self.blocks.pack_block(block, scores.block, scores.staging)
            strip.block = scores.block
        else:
            strip.block = self.blocks.kept(block)
        scores.size, strip.first, strip.incomplete = strip.block.size, 0, False
        # The next block follows in memory, and is often the next to be scored.
        cdef const int32_t* fetched = strip.block.pairs + scores.size * self.blocks.pairs
        cdef const int32_t* next_end = fetched + BLOCK * self.blocks.pairs
        fetch_lines(strip.block.pairs, fetched, 16)
        fetched = fetch_lines(fetched, next_end, 16)
        for c in range(2 * BLOCK // 16):
            prefetch(strip.block.steps + 16 * c)
        pack_candidates(self, scores, self.blocks.origin_of[block], candidates, count)
        while strip.first < scores.size:
            if squares:
                open_squares(self, scores, &strip)
            else:
                open_absolutes(self, scores, &strip)
            if self.blocks.incomplete:
                open_incomplete(self, scores, &strip)
            for pair in range((count + 1) // 2):
                c, fetched = 2 * pair, fetch_lines(fetched, next_end, 8)
                out = scores.values + c * BLOCK + strip.first
                if squares and c + 1 < count:
                    score_squares(2, self, scores, &strip, candidates + c, out)
                elif squares:
                    score_squares(1, self, scores, &strip, candidates + c, out)
                elif c + 1 < count:
                    score_absolutes(2, self, scores, &strip, candidates + c, out)
                else:
                    score_absolutes(1, self, scores, &strip, candidates + c, out)
            if strip.incomplete:
                drop_missing(self, scores, &strip, candidates, count)
            strip.first += STRIP

    def bounds(self, Py_ssize_t block):
        """The lower and the upper bounds for each centre and each row of a block, to test them."""
        cdef Py_ssize_t c, v, k = self.centers.k
        cdef Scores scores
        cdef size_t cursor = 0
        self.lay_out(&scores, &cursor)
        cdef double[::1] scratch = np.zeros(cursor // 8)
        cdef int32_t[::1] candidates = np.arange(k, dtype=np.int32)
        cdef float[:, :, ::1] found = np.empty((2, k, BLOCK), np.float32)
        cursor = <size_t>&scratch[0]
        self.lay_out(&scores, &cursor)
        self.reset(&scores)
        self.score(&scores, block, &candidates[0], k)
        cdef f32v lower, upper
        cdef float[LANES32] centers
        for c in range(k):
            for v in range(BLOCK_VECTORS):
                lower = load32(scores.values + c * BLOCK + v * LANES32)
                store32(&found[0, c, v * LANES32], lower)
                store32(centers, splat32(c))
                upper = upper_bounds(&scores, v * LANES32, lower)
                if self.blocks.incomplete:
                    upper = incomplete_upper_bounds(&scores, v * LANES32, lower, centers)
                store32(&found[1, c, v * LANES32], upper)
        return np.asarray(found)[..., :scores.size]
