"""Labels a leaf's rows from their scores, and in float64 where those leave a doubt."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from .bits cimport list_bits
from .centers cimport Centers, Effort, closest, open_row
from .leaf_scores cimport LeafScorer, most_behind
from .packing cimport LEAF, Leaves, row_at
from .reader cimport Table, prefetch_row
from .simd cimport (
    LANES32, abs32, f32v, first_bit, i32v, load32, lowest32, max32, min32, not_above32, pick32, prefetch,
    rough_rsqrt32, splat32, sqrt32, store32, to_float,
)
from .tile cimport SQUARES

import numpy as np


cdef enum:
    RANKED = 4 - 2 * (LANES32 == 8)  # vectors of rows whose three rankings stay in registers


cdef inline void rank(
    LeafScan task, Py_ssize_t first, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Finds the winners of RANKED vectors of rows, their reaches, and which rows are in doubt.
    cdef f32v[RANKED] best, second, winners
    cdef f32v some, reach
    cdef const float* scores = task.scores + first
    cdef Py_ssize_t c, v, r
    for v in range(RANKED):
        best[v], second[v], winners[v] = splat32(INFINITY), splat32(INFINITY), splat32(candidates[0])
    for c in range(count):
        for v in range(RANKED):
            some = load32(scores + c * LEAF + v * LANES32)
            second[v] = min32(second[v], max32(best[v], some))
            winners[v] = pick32(some, best[v], splat32(candidates[c]), winners[v])
            best[v] = min32(best[v], some)
    for v in range(RANKED):
        r = first + v * LANES32
        reach = most_behind(task, r, best[v])
        store32(task.reaches + r, reach)
        store32(task.winners + r, winners[v])
        store32(task.leads + r, second[v] - best[v])
        task.doubts[r // LANES32] = not_above32(second[v], reach)


cdef inline int32_t decide(
    LeafScan task, Py_ssize_t i, Py_ssize_t r, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef const Table* table = &task.leaves.reader.table
    cdef const float* scores = task.scores + r
    cdef int32_t* within = task.listed
    cdef float reach = task.reaches[r]
    cdef Py_ssize_t c, rivals = 0
    for c in range(count):
        within[rivals] = candidates[c]
        rivals += scores[c * LEAF] <= reach
    cdef const double* values = open_row(table, i, task.scratch)
    return within[closest(task.centers, within, rivals, table, i, values, task.gaps, &task.effort)]


cdef inline void settle(
    LeafScan task, Py_ssize_t start, Py_ssize_t size, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Stores the labels that are new, after deciding those in doubt. Takes up to 64 rows at a time.
    cdef const int32_t* placed = task.placed + start
    cdef int32_t* moves = task.moves + task.waiting
    cdef Py_ssize_t r, v, first = 0, moved = 0, readable = task.leaves.reader.table.n - start
    cdef uint64_t doubts, waiting, same, present
    cdef f32v gaps
    while first < size:
        doubts, same, present = 0, 0, <uint64_t>-1 >> max(first + 64 - size, 0)
        for v in range(64 // LANES32):
            r = first + v * LANES32
            doubts |= <uint64_t>task.doubts[r // LANES32] << v * LANES32
            if r + LANES32 <= readable:
                gaps = abs32(load32(task.winners + r) - to_float((<const i32v*>(placed + r))[0]))
                same |= <uint64_t>not_above32(gaps, splat32(0)) << v * LANES32
        waiting = doubts = doubts & present
        moved += list_bits((~same | doubts) & present, start + first, moves + moved)
        while waiting:
            prefetch_row(&task.leaves.reader.table, row_at(task.leaves, start + first + first_bit(waiting)))
            waiting &= waiting - 1
        while doubts:
            r = first + first_bit(doubts)
            doubts &= doubts - 1
            task.winners[r] = decide(task, row_at(task.leaves, start + r), r, candidates, count)
        first += 64
    cdef Py_ssize_t kept = 0
    for v in range(moved):
        kept += set_label(task, moves + kept, moves[v], <int32_t>task.winners[moves[v] - start])
    note_moves(task, kept)


cdef inline bint set_label(LeafScan task, int32_t* move, int32_t place, int32_t label) noexcept nogil:
    # Returns whether the label is new, and so the `move` stands.
    cdef bint new = task.placed[place] != label
    task.placed[place], move[0] = label, place
    return new


cdef inline void note_moves(LeafScan task, Py_ssize_t count) noexcept nogil:
    task.effort.moved += count
    if task.placed != task.labels:
        task.waiting += count
        if task.waiting >= MOVES:
            LeafScan.flush(task)


cdef class LeafScan(LeafScorer):
    def __init__(self, Leaves leaves, Centers centers, int32_t[::1] labels, int32_t[::1] placed, list_room):
        LeafScorer.__init__(self, leaves, centers, 3)
        self.winners = self.scores - 3 * LEAF
        self.reaches, self.leads = self.winners + LEAF, self.winners + 2 * LEAF
        self.labels, self.placed = &labels[0], &placed[0]
        self.lists = np.empty(list_room, np.int32)

    cdef void begin(self) noexcept nogil:
        # The centres may have moved since the last task.
        cdef Py_ssize_t c
        self.origin, self.effort = -1, Effort(0, 0, 0, 0)
        for c in range(self.centers.k):
            self.lists[c] = c

    cdef void flush(self) noexcept nogil:
        # Copies new labels to their rows' own places. Done in bulk, the cache misses overlap.
        cdef int32_t[MOVES + LEAF] rows
        cdef Py_ssize_t move
        for move in range(self.waiting):
            rows[move] = self.leaves.order[self.moves[move]]
        for move in range(self.waiting):
            prefetch(self.labels + rows[move])
        for move in range(self.waiting):
            self.labels[rows[move]] = self.placed[self.moves[move]]
        self.waiting = 0

    cdef void fill(self, Py_ssize_t leaf, int32_t label) noexcept nogil:
        cdef int32_t* moves = self.moves + self.waiting
        cdef Py_ssize_t place, moved = 0
        for place in range(self.leaves.starts[leaf], self.leaves.starts[leaf + 1]):
            moved += set_label(self, moves + moved, place, label)
        note_moves(self, moved)

    cdef void scan(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t r, start = self.leaves.starts[leaf], size = self.leaves.starts[leaf + 1] - start
        for r in range(2 * LEAF // 16):
            prefetch(self.placed + start + 16 * r)
        self.score(leaf, candidates, count)
        for r in range((size + RANKED * LANES32 - 1) // (RANKED * LANES32)):
            rank(self, r * RANKED * LANES32, candidates, count)
        settle(self, start, size, candidates, count)
        self.effort.screened += size * count

    cdef void find_margins(self, const int32_t* candidates, Py_ssize_t count, float* margins) noexcept nogil:
        # After `scan`: for each candidate, the least by which a row is farther from it than from its own.
        cdef Py_ssize_t c, v, r, vectors = (self.size + LANES32 - 1) // LANES32
        cdef bint squared = self.centers.norm == SQUARES
        cdef const float* scores = self.scores
        cdef f32v some, least, shrink = splat32(1 - 4e-4)  # for the rough root
        cdef float[LEAF] own
        for v in range(vectors):
            some = load32(self.reaches + v * LANES32)
            store32(own + v * LANES32, sqrt32(some) if squared else some)
        for r in range(self.size, vectors * LANES32):
            own[r] = -INFINITY
        for c in range(count):
            least = splat32(INFINITY)
            for v in range(vectors):
                some = max32(load32(scores + c * LEAF + v * LANES32), splat32(1e-36))
                some = some * rough_rsqrt32(some) if squared else some
                least = min32(least, some * shrink - load32(own + v * LANES32))
            margins[candidates[c]] = lowest32(least)
