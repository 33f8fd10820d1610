"""Evaluates the trials of k-means++ with the rows in blocks, which for few columns is quicker than masks.

A trial's gain comes as two bounds. Only trials that the bounds cannot tell apart need float64.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits, list_few_bits
from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.rounding cimport raised
from ...core.simd cimport (
    LANES32, LANES64, count_bits, f32v, f64v, first_bit, highest32, load32, load64, max32, not_above32,
    not_above64, outside64, pick32, prefetch, splat32, splat64, sqrt32, store32, total32,
)
from ...core.tile cimport SQUARES, add_differences
from ...distances.centers cimport Centers
from ...filters.row_blocks cimport BLOCK, RowBlocks, row_at
from ...neighbors.box_tree cimport FAN, BoxNode, BoxTree, child_of, number_of
from ..assign.block_scores cimport BlockScorer, Scores, take, upper_bounds
from .kmeanspp cimport MOST_LISTED, Seeder, Visits

import numpy as np

# Some of a round's candidates: a bit for each place of `Seeder.listed`.
ctypedef uint32_t Places


# The state of one task.
cdef struct Gains:
    float[BLOCK] rdists, weights     # of the last block; lanes past its end hold 0
    float farthest                   # the largest of those rdists
    Py_ssize_t start, vectors        # of that block
    double[MOST_LISTED] least, most  # the gain at each place
    Scores scores
    double* row


cdef float[16] COUNTING
COUNTING[:] = range(16)


cdef inline void bound_gain(bint root, Gains* state, const float* scores, Py_ssize_t place) noexcept nogil:
    cdef f32v zero = splat32(0), least = zero, most = zero, now, low, high
    cdef f32v rounding = splat32(2.0 ** -21)  # of the rdists, to float32
    cdef Py_ssize_t v, r
    for v in range(state.vectors):
        r = v * LANES32
        now, low = load32(&state.rdists[r]), load32(scores + r)
        low, high = low - now * rounding, upper_bounds(&state.scores, r, low) + now * rounding
        if root:
            now, low, high = sqrt32(now), sqrt32(max32(low, zero)), sqrt32(high)
        least += max32(now - high, zero) * load32(&state.weights[r])
        most += max32(now - low, zero) * load32(&state.weights[r])
    cdef double lost = BLOCK * 2e-45 * (1.0 + state.farthest)  # if weights or their products underflow
    state.least[place] += total32(least) * (1 - 1e-5) - lost
    state.most[place] += total32(most) * (1 + 1e-5) + lost


cdef class BlockEvaluator(Step):
    """A step over the items that `plan` counts. Its results are the trials' least gains, then their most."""

    cdef Seeder seeder
    cdef RowBlocks blocks
    cdef BlockScorer scorer
    cdef float[::1] rdists, weights  # in the order and the scale of the blocks
    cdef double factor               # from an rdist to that scale
    cdef Places places
    cdef bint exact

    def __init__(self, Seeder seeder, RowBlocks blocks, Py_ssize_t trials):
        cdef Py_ssize_t n = seeder.table.n
        self.seeder, self.blocks, self.scorer = seeder, blocks, BlockScorer(blocks, seeder.batch)
        self.factor = blocks.scale * (blocks.scale if seeder.batch.norm == SQUARES else 1)
        self.rdists = np.zeros(n + BLOCK, np.float32)
        self.weights = None if seeder.weights is None else np.zeros(n + BLOCK, np.float32)
        cdef Scores scores
        cdef size_t cursor = sizeof(Gains) + 64 + seeder.table.d * sizeof(double)
        self.scorer.lay_out(&scores, &cursor)
        self.scratch_bytes, self.results = cursor, 2 * trials

    def set_up(self):
        """A step over the rows, which must be run first."""
        return bind(self, <Method>BlockEvaluator.set_up_places)

    cdef int set_up_places(self, Task* task) except -1 nogil:
        cdef Py_ssize_t place
        for place in range(task.start, task.stop):
            self.rdists[place] = 1e30
        if self.weights is not None:
            for place in range(task.start, task.stop):
                self.weights[place] = self.seeder.weights[row_at(self.blocks, place)]
        return 0

    def plan(self, bint exact):
        """Prepare for the seeder's round. If it is `exact`, the least gain is the true one.

        Returns the number of items, and about how many pairs of a row and a candidate they hold.
        """
        self.places, self.exact = first_bits(1 + self.seeder.trials) - (self.seeder.listed[0] < 0), exact
        return self.blocks.count, self.seeder.table.n * (1 + self.seeder.trials)

    cdef int run(self, Task* task) except -1 nogil:
        cdef size_t cursor = <size_t>task.scratch
        cdef Gains* state = <Gains*>take(&cursor, sizeof(Gains))
        cdef Py_ssize_t item, trials = self.results // 2
        memset(state, 0, sizeof(Gains))
        self.scorer.lay_out(&state.scores, &cursor)
        self.scorer.reset(&state.scores)
        state.row = <double*>cursor
        for item in range(task.start, task.stop):
            self.evaluate(state, item, self.places)
        memcpy(task.result, &state.least[1], trials * sizeof(double))
        memcpy(task.result + trials, &state.most[1], trials * sizeof(double))
        return 0

    cdef void evaluate(self, Gains* state, Py_ssize_t block, Places places) noexcept nogil:
        cdef int32_t[MOST_LISTED] listed, candidates
        cdef Py_ssize_t c, count = list_few_bits(places, 0, listed)
        cdef const float* scores
        state.start = self.blocks.starts[block]
        for c in range(2 * BLOCK // 16):
            prefetch(&self.rdists[state.start] + 16 * c)
            if places & 1 and self.blocks.order is not None:
                prefetch(&self.blocks.order[state.start] + 16 * c)
        for c in range(count):
            candidates[c] = self.seeder.listed[listed[c]]
        self.scorer.score(&state.scores, block, candidates, count)
        self.load(state)
        for c in range(count):
            scores = state.scores.values + c * BLOCK
            if listed[c] == 0:
                self.read_exactly(state, scores, 0)
                self.load(state)
            elif self.exact:
                state.least[listed[c]] += self.read_exactly(state, scores, listed[c])
            elif self.seeder.root:
                bound_gain(True, state, scores, listed[c])
            else:
                bound_gain(False, state, scores, listed[c])

    @cython.final
    cdef inline void load(self, Gains* state) noexcept nogil:
        cdef const float* rdists = &self.rdists[state.start]
        cdef f32v present, farthest = splat32(0)
        cdef Py_ssize_t v, r, size = state.scores.size
        state.vectors = (size + LANES32 - 1) // LANES32
        for v in range(state.vectors):
            r = v * LANES32
            present = pick32(load32(COUNTING), splat32(size - r), splat32(1), splat32(0))
            store32(&state.rdists[r], load32(rdists + r) * present)
            farthest = max32(farthest, load32(&state.rdists[r]))
            if self.weights is not None:
                present *= load32(&self.weights[state.start + r])
            store32(&state.weights[r], present)
        state.farthest = highest32(farthest)

    @cython.final
    cdef double read_exactly(self, Gains* state, const float* scores, Py_ssize_t place) noexcept nogil:
        # `Seeder.visit`, for the rows that the scores do not rule out.
        cdef int32_t[BLOCK + SPARE_PLACES] taken, rows
        cdef Py_ssize_t v, r, first = 0, count = 0
        cdef uint64_t bits
        cdef f32v upper
        while first < state.scores.size:
            bits = 0
            for v in range(64 // LANES32):
                r = first + v * LANES32
                upper = load32(&state.rdists[r]) * splat32(1 + 2.0 ** -21)
                bits |= <uint64_t>not_above32(load32(scores + r), upper) << v * LANES32
            bits &= first_bits(state.scores.size - first)
            count += list_bits(bits, state.start + first, &taken[count])
            first += 64
        if count == 0:
            return 0
        for r in range(count):
            rows[r] = row_at(self.blocks, taken[r])
        cdef double gain = self.seeder.visit(place, Visits(&rows[0], 0, count, count), state.row)
        cdef const double* exact = &self.seeder.rdists[0]
        cdef float* rounded = &self.rdists[0]
        cdef double factor = self.factor
        if place == 0:
            for r in range(count):
                rounded[taken[r]] = exact[rows[r]] * factor
        return gain


cdef inline unsigned boxes_within(
    Centers centers, Py_ssize_t c, const double* boxes, double factor, const double* limits
) noexcept nogil:
    # A bit for each box of a node whose rdist from this centre, times `factor`, is within its limit.
    cdef Py_ssize_t v, j, d = centers.d
    cdef f64v value, low, high, rdists
    cdef unsigned within = 0
    for v in range(FAN // LANES64):
        rdists = splat64(0)
        for j in range(d):
            value = splat64(centers.values[c * d + j])
            low, high = load64(boxes + j * FAN + v * LANES64), load64(boxes + (d + j) * FAN + v * LANES64)
            rdists = add_differences(centers.norm, rdists, outside64(value, low, high))
        within |= not_above64(rdists * splat64(factor), load64(limits + v * LANES64)) << v * LANES64
    return within


@cython.final
cdef class TreeEvaluator(BlockEvaluator):
    """Skips the boxes of a kd-tree that are farther from a candidate than their rows from their centres.

    A round's work lies in a few small regions. So that many threads can share it, `plan` walks down to the
    nodes just above the leaves, and those are the items.
    """

    cdef BoxTree tree
    cdef double[:, ::1] farthest  # for each box of each node, no less than the rdist of any row in it
    cdef uint32_t[:, ::1] items   # a node, and the places that reach it
    cdef Py_ssize_t item_count, pairs

    def __init__(self, seeder, RowBlocks leaves, trials, BoxTree tree):
        super().__init__(seeder, leaves, trials)
        self.tree, self.items = tree, np.empty((leaves.count // FAN + 1, 2), np.uint32)
        self.farthest = np.where(np.isfinite(tree.boxes[:, 0, 0]), INFINITY, 0)

    def plan(self, bint exact):
        cdef Py_ssize_t node
        BlockEvaluator.plan(self, exact)
        self.item_count = self.pairs = 0
        for node in range(self.tree.parts):
            self.descend(BoxNode(self.tree.top, node), self.places)
        return self.item_count, self.pairs

    cdef double descend(self, BoxNode node, Places places) noexcept nogil:
        # Returns the node's largest rdist before this round, which is a bound for all later ones.
        cdef double* farthest = &self.farthest[number_of(self.tree, node), 0]
        cdef Places[FAN] reaching
        cdef Py_ssize_t child
        cdef double largest = 0
        if node.level == 0:
            self.items[self.item_count, 0], self.items[self.item_count, 1] = node.index, places
            self.item_count += 1
            self.pairs += count_bits(places) * FAN * BLOCK // 2
        elif self.find_reaching(node, places, reaching):
            for child in range(FAN):
                if reaching[child]:
                    farthest[child] = self.descend(child_of(node, child), reaching[child])
        for child in range(FAN):
            largest = max(largest, farthest[child])
        return largest

    cdef void evaluate(self, Gains* state, Py_ssize_t item, Places places) noexcept nogil:
        cdef BoxNode node = BoxNode(0, self.items[item, 0])
        cdef Places[FAN] reaching
        cdef Py_ssize_t child
        self.find_reaching(node, self.items[item, 1], reaching)
        for child in range(FAN):
            if reaching[child]:
                BlockEvaluator.evaluate(self, state, child_of(node, child).index, reaching[child])
                self.farthest[number_of(self.tree, node), child] = raised(state.farthest)

    cdef bint find_reaching(self, BoxNode node, Places places, Places* reaching) noexcept nogil:
        # For each child, the places whose candidates may take a row of it. False if there are none.
        cdef Py_ssize_t place, number = number_of(self.tree, node)
        cdef unsigned boxes, reached = 0
        memset(reaching, 0, FAN * sizeof(Places))
        while places:
            place = first_bit(places)
            places &= places - 1
            boxes = boxes_within(
                self.seeder.batch, self.seeder.listed[place], &self.tree.boxes[number, 0, 0, 0], self.factor,
                &self.farthest[number, 0],
            )
            reached |= boxes
            while boxes:
                reaching[first_bit(boxes)] |= <Places>1 << place
                boxes &= boxes - 1
        return reached != 0
