"""Weighs the trials of k-means++ with the rows in lanes, which for few columns is quicker than marking them.

A trial's gain comes as two limits. Only trials that the limits cannot tell apart are weighed in float64.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits
from ...core.rounding cimport raised
from ...core.simd cimport (
    LANES32, LANES64, f32v, f64v, first_bit, highest32, load32, load64, max32, not_above32, not_above64,
    outside64, pick32, prefetch, splat32, splat64, sqrt32, store32, total32,
)
from ...core.tile cimport SQUARES, add_differences
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport LEAF, RowBlocks, row_at
from ...neighbors.box_tree cimport FAN, BoxNode, BoxTree, child_of, number_of
from ..assign.block_scores cimport LeafScorer, most_behind
from .kmeanspp cimport WORD, Seeder, Visits

import numpy as np


# One task's view of a round. The candidate that won the last round, if not yet adopted, is listed first.
cdef struct Round:
    int32_t[WORD + 1] candidates
    double[WORD + 1] least, most  # their gains
    bint adopting, exact


cdef struct Listed:
    Py_ssize_t count
    int32_t[WORD + 1] places  # in the round's candidates


# A leaf's rows. Lanes past the end weigh 0.
cdef struct Lanes:
    Py_ssize_t start, vectors
    float[LEAF] gaps, weights
    float widest


cdef float[16] COUNTING
COUNTING[:] = range(16)


cdef inline void limit_gain(
    bint root, LeafScorer task, const Lanes* lanes, const float* scores, Round* state, Py_ssize_t place
) noexcept nogil:
    cdef f32v zero = splat32(0), least = zero, most = zero, gap, low, high
    cdef f32v rounding = splat32(2.0 ** -21)  # of the gaps, to float32
    cdef Py_ssize_t v, r
    for v in range(lanes.vectors):
        r = v * LANES32
        gap, low = load32(lanes.gaps + r), load32(scores + r)
        low, high = low - gap * rounding, most_behind(task, r, low) + gap * rounding
        if root:
            gap, low, high = sqrt32(gap), sqrt32(max32(low, zero)), sqrt32(high)
        least += max32(gap - high, zero) * load32(lanes.weights + r)
        most += max32(gap - low, zero) * load32(lanes.weights + r)
    cdef double lost = LEAF * 2e-45 * (1.0 + lanes.widest)  # if weights or their products underflow
    state.least[place] += total32(least) * (1 - 1e-5) - lost
    state.most[place] += total32(most) * (1 + 1e-5) + lost


cdef inline unsigned boxes_in_reach(
    Centers pool, Py_ssize_t c, const double* boxes, double factor, const double* widest
) noexcept nogil:
    # A bit for each box of a nest in which this candidate may take a row.
    cdef Py_ssize_t v, j, d = pool.d
    cdef f64v value, low, high, gaps
    cdef unsigned reached = 0
    for v in range(FAN // LANES64):
        gaps = splat64(0)
        for j in range(d):
            value = splat64(pool.values[c * d + j])
            low, high = load64(boxes + j * FAN + v * LANES64), load64(boxes + (d + j) * FAN + v * LANES64)
            gaps = add_differences(pool.norm, gaps, outside64(value, low, high))
        reached |= not_above64(gaps * splat64(factor), load64(widest + v * LANES64)) << v * LANES64
    return reached


@cython.final
cdef class LeafWeigher:
    """A part is a nest of the top level, or without `nests` one leaf."""

    cdef Seeder seeder
    cdef RowBlocks leaves
    cdef BoxTree nests
    cdef float[::1] gaps, weights  # in the order and the scale of the leaves
    cdef double[:, ::1] widest     # the largest gap in each box of each nest
    cdef double factor             # from a gap to that scale
    cdef readonly Py_ssize_t parts

    def __init__(self, Seeder seeder, RowBlocks leaves, BoxTree nests=None):
        cdef Py_ssize_t place, n = seeder.table.n
        self.seeder, self.leaves, self.nests = seeder, leaves, nests
        self.parts = leaves.count if nests is None else nests.parts
        self.factor = leaves.scale * (leaves.scale if seeder.pool.norm == SQUARES else 1)
        self.gaps = np.full(n + LEAF, 1e30, np.float32)
        if nests is not None:
            self.widest = np.where(np.isfinite(nests.boxes[:, 0, 0]), INFINITY, 0)
        self.weights = None if seeder.weights is None else np.zeros(n + LEAF, np.float32)
        for place in range(0 if self.weights is None else n):
            self.weights[place] = seeder.weights[row_at(leaves, place)]

    def weigh(self, trials, bint exact, Py_ssize_t first, Py_ssize_t last):
        """In these parts, adopt the last winner, and give the least and the most that each trial saves."""
        cdef LeafScorer task = LeafScorer(self.leaves, self.seeder.pool)
        cdef Round state
        cdef Listed everyone
        cdef Py_ssize_t part, place
        state.adopting, state.exact = self.seeder.winner >= 0 and not exact, exact
        listed = [self.seeder.winner] * state.adopting + [self.seeder.trials[trial] for trial in trials]
        everyone.count = len(listed)
        for place in range(everyone.count):
            everyone.places[place], state.candidates[place] = place, listed[place]
            state.least[place] = state.most[place] = 0
        with nogil:
            for part in range(first, last):
                if self.nests is None:
                    self.scan(task, &state, part, &everyone)
                else:
                    self.visit(task, &state, BoxNode(self.nests.top, part), &everyone)
        return [(state.least[place], state.most[place]) for place in range(state.adopting, everyone.count)]

    cdef double visit(self, LeafScorer task, Round* state, BoxNode nest, const Listed* given) noexcept nogil:
        # Returns the nest's largest gap.
        cdef Py_ssize_t place, child, number = number_of(self.nests, nest)
        cdef const double* boxes = &self.nests.boxes[number, 0, 0, 0]
        cdef double* widest = &self.widest[number, 0]
        cdef unsigned[WORD + 1] reached
        cdef unsigned children = 0
        cdef Listed kept
        for place in range(given.count):
            reached[place] = boxes_in_reach(
                task.centers, state.candidates[given.places[place]], boxes, self.factor, widest
            )
            children |= reached[place]
        while children:
            child, kept.count = first_bit(children), 0
            children &= children - 1
            for place in range(given.count):
                kept.places[kept.count] = given.places[place]
                kept.count += reached[place] >> child & 1
            if nest.level:
                widest[child] = self.visit(task, state, child_of(nest, child), &kept)
            else:
                widest[child] = raised(self.scan(task, state, child_of(nest, child).index, &kept))
        cdef double largest = 0
        for child in range(FAN):
            largest = max(largest, widest[child])
        return largest

    cdef float scan(
        self, LeafScorer task, Round* state, Py_ssize_t leaf, const Listed* listed
    ) noexcept nogil:
        # Returns the leaf's largest gap.
        cdef int32_t[WORD + 1] candidates
        cdef const float* scores
        cdef Py_ssize_t c, place
        cdef Lanes lanes
        lanes.start = self.leaves.starts[leaf]
        for c in range(2 * LEAF // 16):
            prefetch(&self.gaps[lanes.start] + 16 * c)
            if state.adopting and listed.places[0] == 0 and self.leaves.order is not None:
                prefetch(&self.leaves.order[lanes.start] + 16 * c)
        for c in range(listed.count):
            candidates[c] = state.candidates[listed.places[c]]
        task.score(leaf, candidates, listed.count)
        self.load(task.size, &lanes)
        for c in range(listed.count):
            place, scores = listed.places[c], task.scores + c * LEAF
            if state.adopting and place == 0:
                self.read_exactly(task, candidates[c], True, &lanes, scores)
                self.load(task.size, &lanes)
            elif state.exact:
                state.least[place] += self.read_exactly(task, candidates[c], False, &lanes, scores)
            elif self.seeder.root:
                limit_gain(True, task, &lanes, scores, state, place)
            else:
                limit_gain(False, task, &lanes, scores, state, place)
        return lanes.widest

    cdef inline void load(self, Py_ssize_t size, Lanes* lanes) noexcept nogil:
        cdef const float* gaps = &self.gaps[lanes.start]
        cdef f32v present, widest = splat32(0)
        cdef Py_ssize_t v, r
        lanes.vectors = (size + LANES32 - 1) // LANES32
        for v in range(lanes.vectors):
            r = v * LANES32
            present = pick32(load32(COUNTING), splat32(size - r), splat32(1), splat32(0))
            store32(lanes.gaps + r, load32(gaps + r) * present)
            widest = max32(widest, load32(lanes.gaps + r))
            if self.weights is not None:
                present *= load32(&self.weights[lanes.start + r])
            store32(lanes.weights + r, present)
        lanes.widest = highest32(widest)

    cdef double read_exactly(
        self, LeafScorer task, int32_t candidate, bint adopt, const Lanes* lanes, const float* scores
    ) noexcept nogil:
        cdef int32_t[LEAF + SPARE_PLACES] places, rows
        cdef Py_ssize_t v, r, count = 0
        cdef uint64_t takers = 0
        cdef f32v reach
        for v in range(lanes.vectors):
            r = v * LANES32
            reach = load32(lanes.gaps + r) * splat32(1 + 2.0 ** -21)
            takers |= <uint64_t>not_above32(load32(scores + r), reach) << r % 64
            if (r + LANES32) % 64 == 0 or v == lanes.vectors - 1:
                r -= r % 64
                takers &= first_bits(task.size - r)
                count += list_bits(takers, lanes.start + r, &places[count])
                takers = 0
        if count == 0:
            return 0
        for r in range(count):
            rows[r] = row_at(self.leaves, places[r])
        cdef Visits visits = Visits(&rows[0], 0, count, count)
        cdef double gain = self.seeder.visit(candidate, adopt, visits, task.scratch)
        cdef const double* exact = &self.seeder.gaps[0]
        cdef float* rounded = &self.gaps[0]
        cdef double factor = self.factor
        for r in range(count if adopt else 0):
            rounded[places[r]] = exact[rows[r]] * factor
        return gain
