"""Two ways to rule out centres for a whole block of rows at once.

With few columns the blocks are the leaves of a kd-tree, and each box drops the centres that cannot win in it:
the filtering algorithm of Kanungo et al. With more, a block holds rows of one cluster, and keeps a bound for
each centre, as a single row does in Elkan's algorithm.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

from ...core.bitmask cimport SPARE_PLACES, list_bits
from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.rounding cimport raised, shrinkage
from ...core.simd cimport (
    LANES32, LANES64, f32v, f64v, highest32, load32, load64, max32, min64, not_above32,
    not_above64, pick32, pick64, splat32, splat64, store32,
)
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, add_differences, round_up
from ...distances.centers cimport Centers, SearchStats
from ...filters.row_blocks cimport RowBlocks, row_at
from ...neighbors.box_tree cimport (
    FAN, FAN_BITS, MOST_LEVELS, BOX_COLUMNS, BoxNode, BoxTree, child_of, count_children, number_of,
)
from ...neighbors.kdtree cimport missing_place
from .block_argmin cimport Argmin, fill_block, find_margins, flush, label_block
from .block_scores cimport BlockScorer, take
from .stats cimport STATS, write_stats

import numpy as np


cdef enum:
    MIXED = -1
    DEPTHS = 16  # classes of rows in a cluster, by the lead of their centre: two for each doubling
    PIECES = 16  # of a segment, which threads sort side by side


cdef class BlockSearch(Step):
    """A step over the blocks, which tries every centre on each.

    Blocks in another order than the rows' need the labels a second time, in their own order. Their search
    raises a flag in `touched` for each 64 rows in which it changes a label.
    """

    cdef RowBlocks blocks
    cdef Centers centers
    cdef BlockScorer scorer
    cdef int32_t[::1] labels, place_labels
    cdef uint8_t[::1] touched_view
    cdef readonly object touched
    cdef Py_ssize_t lists  # of up to k candidates, that a task holds at once

    def __init__(self, RowBlocks blocks, Centers centers, labels, place_labels=None, Py_ssize_t lists=1):
        self.blocks, self.centers, self.scorer = blocks, centers, BlockScorer(blocks, centers)
        self.labels, self.place_labels = labels, labels if blocks.order is None else place_labels
        if blocks.order is not None:
            self.touched_view = self.touched = np.zeros(self.labels.shape[0] // 64 + 1, np.uint8)
        cdef Argmin state
        cdef size_t cursor = sizeof(Argmin) + 64
        self.lists, self.results = lists, STATS
        self.lay_out(&state, &cursor)
        self.scratch_bytes = cursor

    cdef int32_t* lay_out(self, Argmin* state, size_t* cursor) noexcept nogil:
        # Returns the room for the lists.
        self.scorer.lay_out(&state.scores, cursor)
        state.row = <double*>take(cursor, self.centers.d * sizeof(double))
        state.rdists = <double*>take(cursor, self.centers.k * sizeof(double))
        return <int32_t*>take(cursor, (self.lists * self.centers.k + SPARE_PLACES) * sizeof(int32_t))

    cdef int run(self, Task* task) except -1 nogil:
        cdef size_t cursor = <size_t>task.scratch
        cdef Argmin* state = <Argmin*>take(&cursor, sizeof(Argmin))
        cdef int32_t* candidates = self.lay_out(state, &cursor)
        cdef Py_ssize_t c, item
        self.scorer.reset(&state.scores)
        state.labels, state.place_labels = &self.labels[0], &self.place_labels[0]
        state.touched = NULL if self.touched is None else &self.touched_view[0]
        state.move_count, state.stats = 0, SearchStats(0, 0, 0, 0)
        for c in range(self.centers.k):
            candidates[c] = c
        for item in range(task.start, task.stop):
            self.search(state, item, candidates, self.centers.k)
        flush(self.blocks, state)
        write_stats(task.result, state.stats)
        return 0

    cdef void search(self, Argmin* state, Py_ssize_t block, int32_t* listed, Py_ssize_t count) noexcept nogil:
        label_block(self.scorer, state, block, listed, count)


cdef class SortingSearch(BlockSearch):
    """Also notes how deep each row lies in its cluster. Blocks of deep rows have wide margins."""

    cdef uint16_t[::1] depths  # at each place: the exponent of the row's lead, and one bit more

    def __init__(self, blocks, centers, labels, place_labels=None):
        super().__init__(blocks, centers, labels, place_labels)
        self.depths = np.empty(len(labels), np.uint16)

    cdef void search(self, Argmin* state, Py_ssize_t block, int32_t* listed, Py_ssize_t count) noexcept nogil:
        BlockSearch.search(self, state, block, listed, count)
        cdef uint16_t* depths = &self.depths[self.blocks.starts[block]]
        cdef const uint32_t* leads = <const uint32_t*>state.leads
        cdef Py_ssize_t r
        for r in range(state.scores.size):
            depths[r] = leads[r] >> 22


@cython.final
cdef class ClusterSort:
    """A counting sort of the places by cluster and then by depth.

    Each segment is sorted by itself. Run `count` and then `scatter` over all the `pieces`.
    """

    cdef readonly Py_ssize_t pieces
    cdef SortingSearch search
    cdef Py_ssize_t piece_rows
    cdef int shallowest
    cdef const int32_t[::1] ranks  # of each cluster in the new order
    cdef int32_t[:, ::1] ends      # [piece, key]: first the number of its rows, and then where the next goes
    cdef int32_t[:, ::1] out

    def __init__(self, SortingSearch search, ranks, Py_ssize_t segment_rows):
        cdef Py_ssize_t n = search.depths.shape[0]
        sample = np.sort(search.depths[::n // 64 + 1])
        self.shallowest = int(sample[len(sample) * 9 // 10]) - DEPTHS + 1
        self.search, self.ranks, self.piece_rows, self.out = search, ranks, segment_rows // PIECES, None
        self.pieces = (n + self.piece_rows - 1) // self.piece_rows
        self.ends = np.zeros((round_up(self.pieces, PIECES), len(ranks) * DEPTHS), np.int32)

    def count(self):
        return bind(self, <Method>ClusterSort.visit)

    def scatter(self, out):
        """Writes the row at each new place to `out[0]`, and its label to `out[1]`."""
        counts = np.asarray(self.ends).reshape(-1, PIECES, self.ends.shape[1]).swapaxes(1, 2)
        counts[:], self.out = counts.cumsum().reshape(counts.shape) - counts, out
        return bind(self, <Method>ClusterSort.visit)

    cdef int visit(self, Task* task) except -1 nogil:
        cdef const uint16_t* depths = &self.search.depths[0]
        cdef const int32_t* labels = &self.search.place_labels[0]
        cdef Py_ssize_t piece, place, n = self.search.depths.shape[0]
        cdef int32_t* end
        cdef int depth
        for piece in range(task.start, task.stop):
            for place in range(piece * self.piece_rows, min((piece + 1) * self.piece_rows, n)):
                depth = min(max(depths[place] - self.shallowest, 0), DEPTHS - 1)
                end = &self.ends[piece, self.ranks[labels[place]] * DEPTHS + depth]
                end[0] += 1
                if self.out is not None:
                    self.out[0, end[0] - 1] = row_at(self.search.blocks, place)
                    self.out[1, end[0] - 1] = labels[place]
        return 0


@cython.final
cdef class MarginSearch(SortingSearch):
    """Tries on each block only the centres whose drift has used up their margin."""

    cdef float[:, ::1] margins  # [block, centre]: each row's own centre is nearer by at least this
    cdef float[::1] drift
    cdef uint8_t[::1] settled   # whether the block has been searched, and met no tie

    def __init__(self, RowBlocks blocks, Centers centers, labels, place_labels):
        super().__init__(blocks, centers, labels, place_labels)
        self.margins = np.empty((blocks.count, round_up(centers.k, LANES32)), np.float32)
        self.drift = np.zeros(self.margins.shape[1], np.float32)
        self.settled = np.zeros(blocks.count, np.uint8)

    def note_shifts(self, const double[::1] shifts):
        """Learn how far the centres have gone since the last search."""
        cdef Py_ssize_t c
        for c in range(self.centers.k):
            self.drift[c] = raised(shifts[c] * self.blocks.scale) if shifts[c] else 0

    cdef void search(self, Argmin* state, Py_ssize_t block, int32_t* listed, Py_ssize_t count) noexcept nogil:
        cdef float* margins = &self.margins[block, 0]
        cdef Py_ssize_t c, ties = state.stats.ties
        if self.settled[block]:
            count = self.spend_margins(margins, listed)
        else:
            for c in range(count):
                listed[c] = c
            for c in range(count, self.margins.shape[1]):
                margins[c] = INFINITY
        if count:
            SortingSearch.search(self, state, block, listed, count)
            find_margins(self.scorer, state, listed, count, margins)
            self.settled[block] = state.stats.ties == ties

    cdef inline Py_ssize_t spend_margins(self, float* margins, int32_t* listed) noexcept nogil:
        # Lists the centres that have no margin left, or none if no label can change.
        cdef const float* drift = &self.drift[0]
        cdef Py_ssize_t v, c, count = 0, vectors = self.margins.shape[1] // LANES32
        cdef f32v some, own_drift = splat32(0), listed_drift = splat32(0), zero = splat32(0)
        cdef uint64_t bits = 0
        # The rows' own centres are among those with no margin.
        for v in range(vectors):
            some = pick32(zero, load32(margins + v * LANES32), zero, load32(drift + v * LANES32))
            own_drift = max32(own_drift, some)
        own_drift = splat32(highest32(own_drift))
        for v in range(vectors):
            c = v * LANES32
            some = load32(margins + c) * splat32(shrinkage()) - (load32(drift + c) + own_drift)
            store32(margins + c, some)
            listed_drift = max32(listed_drift, pick32(zero, some, zero, load32(drift + c)))
            bits |= <uint64_t>not_above32(some, zero) << c % 64
            if (c + LANES32) % 64 == 0 or v == vectors - 1:
                count += list_bits(bits, c - c % 64, listed + count)
                bits = 0
        return count if count > 1 and highest32(listed_drift) > 0 else 0


cdef inline f64v seen_from(f64v low, double value, bint incomplete) noexcept nogil:
    # A box whose rows all lack a column sees each centre at its own place there. A box in which only some do
    # is so wide that it keeps all candidates.
    return pick64(low, splat64(missing_place()), splat64(value), low) if incomplete else splat64(value)


cdef inline void filter_boxes(
    Norm norm, Py_ssize_t d, bint incomplete, Centers centers, const double* boxes, int32_t* candidates,
    Py_ssize_t count, int lane,
) noexcept nogil:
    # For a vector of a node's boxes, from this `lane`. After the candidates stands a word for each, which
    # gets a bit for each box in which it may win.
    cdef f64v[BOX_COLUMNS] low, high, leader
    cdef f64v total, value, corner, to_center, to_leader, extent = splat64(0), least = splat64(INFINITY)
    cdef const double* center
    cdef Py_ssize_t place, j
    for j in range(d):
        low[j], high[j] = load64(boxes + j * FAN + lane), load64(boxes + (d + j) * FAN + lane)
        extent, leader[j] = add_differences(norm, extent, high[j] - low[j]), splat64(0)
    for place in range(count):
        center, total = centers.values + candidates[place] * d, splat64(0)
        for j in range(d):
            value = seen_from(low[j], center[j], incomplete)
            total = add_differences(norm, total, (low[j] + high[j]) * splat64(0.5) - value)
        for j in range(d):
            leader[j] = pick64(total, least, seen_from(low[j], center[j], incomplete), leader[j])
        least = min64(least, total)
    # The leader is the candidate nearest to the box's middle. In each column its lead over another centre is
    # monotone, so it is least at the side of the box toward that centre.
    for place in range(count):
        center, to_center, to_leader = centers.values + candidates[place] * d, splat64(0), splat64(0)
        for j in range(d):
            value = seen_from(low[j], center[j], incomplete)
            corner = pick64(leader[j], value, high[j], low[j])
            to_center = add_differences(norm, to_center, corner - value)
            to_leader = add_differences(norm, to_leader, corner - leader[j])
        total = splat64(1e-13) * (to_center + extent)  # more than any row's rdists are rounded
        candidates[count + place] = (
            (candidates[count + place] if lane else 0) | not_above64(to_center - to_leader, total) << lane
        )


@cython.final
cdef class TreeSearch(BlockSearch):
    """A step over the nodes of the tree's top level. All `place_labels` must start as -1."""

    cdef BoxTree tree
    cdef int32_t[::1] owners  # the label of all a leaf's rows, or MIXED

    def __init__(self, RowBlocks leaves, centers, labels, place_labels, BoxTree tree):
        super().__init__(leaves, centers, labels, place_labels, 2 * MOST_LEVELS + 1)
        self.tree, self.owners = tree, np.full(leaves.count, MIXED, np.int32)

    cdef void search(self, Argmin* state, Py_ssize_t node, int32_t* listed, Py_ssize_t count) noexcept nogil:
        self.visit(state, BoxNode(self.tree.top, node), listed, count)

    cdef void visit(self, Argmin* state, BoxNode node, int32_t* given, Py_ssize_t count) noexcept nogil:
        cdef const double* boxes = &self.tree.boxes[number_of(self.tree, node), 0, 0, 0]
        cdef Py_ssize_t v, child, place, left, d = self.centers.d
        cdef int32_t* kept = given + 2 * count
        for v in range(FAN // LANES64):
            if self.centers.norm == ABSOLUTES:
                filter_boxes(ABSOLUTES, d, False, self.centers, boxes, given, count, v * LANES64)
            elif self.blocks.incomplete:
                filter_boxes(SQUARES, d, True, self.centers, boxes, given, count, v * LANES64)
            elif d == 2:  # a constant unrolls the loops
                filter_boxes(SQUARES, 2, False, self.centers, boxes, given, count, v * LANES64)
            elif d == 3:
                filter_boxes(SQUARES, 3, False, self.centers, boxes, given, count, v * LANES64)
            else:
                filter_boxes(SQUARES, d, False, self.centers, boxes, given, count, v * LANES64)
        for child in range(count_children(self.tree, node)):
            left = 0
            for place in range(count):
                kept[left] = given[place]
                left += given[count + place] >> child & 1
            if left == 1:
                self.fill(state, child_of(node, child), kept[0])
            elif node.level:
                self.visit(state, child_of(node, child), kept, left)
            else:
                BlockSearch.search(self, state, child_of(node, child).index, kept, left)
                self.owners[child_of(node, child).index] = MIXED

    cdef inline void fill(self, Argmin* state, BoxNode node, int32_t label) noexcept nogil:
        cdef Py_ssize_t leaf, size = 1 << FAN_BITS * (node.level + 1)
        for leaf in range(node.index * size, min((node.index + 1) * size, self.blocks.count)):
            if self.owners[leaf] != label:
                self.owners[leaf] = label
                fill_block(self.blocks, state, leaf, label)
