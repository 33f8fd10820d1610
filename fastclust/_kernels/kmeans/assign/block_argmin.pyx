"""Labels a leaf's rows from their scores, and in float64 where those leave a doubt."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits
from ...core.simd cimport (
    LANES32, LANES64, abs32, count_bits, f32v, f64v, first_bit, i32v, load32, load64, lowest32, max32, max64,
    min32, min64, not_above32, not_above64, pick32, pick64, prefetch, prefetch_to_write, rough_rsqrt32,
    splat32, splat64, sqrt32, store32, store64, to_float,
)
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, add_differences, with_rounding
from ...distances.centers cimport Centers, SearchStats, closest, open_row
from ...filters.row_blocks cimport LEAF, RowBlocks, row_at
from ...rows.row_reader cimport Table, prefetch_row, read_row
from .block_scores cimport LeafScorer, most_behind

import numpy as np


cdef enum:
    RANKED = 4 - 2 * (LANES32 == 8)  # vectors of rows whose three rankings stay in registers
    EXACT = 4                        # centres at a time in float64, so that no sum waits
    MANY_DOUBTS = 8                  # of 64 rows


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


cdef inline Py_ssize_t list_rivals(
    LeafScan task, Py_ssize_t r, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef const float* scores = task.scores + r
    cdef int32_t* within = task.listed
    cdef float reach = task.reaches[r]
    cdef Py_ssize_t c, rivals = 0
    for c in range(count):
        within[rivals] = candidates[c]
        rivals += scores[c * LEAF] <= reach
    return rivals


cdef inline int32_t decide(LeafScan task, Py_ssize_t i, Py_ssize_t rivals) noexcept nogil:
    cdef const Table* table = &task.leaves.reader.table
    cdef const double* values = open_row(table, i, task.scratch)
    return task.listed[closest(task.centers, task.listed, rivals, table, i, values, task.gaps, &task.stats)]


cdef inline unsigned rank_exactly(
    Norm norm, LeafScan task, const double* columns, const int32_t* candidates, Py_ssize_t count,
    double* winners,
) noexcept nogil:
    # For a vector of rows in float64. Returns those whose winner depends on the order of the sum.
    cdef f64v best = splat64(INFINITY), second = best, winner = splat64(0)
    cdef f64v[EXACT] sums
    cdef const double* centers[EXACT]
    cdef Py_ssize_t c, j, first = 0, d = task.centers.d
    while first < count:
        for c in range(EXACT):
            sums[c] = splat64(0 if first + c < count else INFINITY)
            centers[c] = task.centers.values + candidates[min(first + c, count - 1)] * d
        for j in range(d):
            for c in range(EXACT):
                sums[c] = add_differences(norm, sums[c], load64(columns + j * LANES64) - splat64(centers[c][j]))
        for c in range(EXACT):
            second = min64(second, max64(best, sums[c]))
            winner = pick64(sums[c], best, splat64(candidates[min(first + c, count - 1)]), winner)
            best = min64(best, sums[c])
        first += EXACT
    store64(winners, winner)
    return not_above64(second, with_rounding(best, d))


cdef uint64_t decide_in_lanes(
    LeafScan task, Py_ssize_t start, Py_ssize_t first, uint64_t doubts, const int32_t* candidates,
    Py_ssize_t count,
) noexcept nogil:
    # For a leaf so blurred that its scores rule out little. Returns the doubts that are left.
    cdef int32_t[64 + SPARE_PLACES] rows
    cdef double[LANES64] winners
    cdef double* columns = <double*>task.offsets
    cdef const double* values
    cdef Py_ssize_t v, lane, r, j, size = list_bits(doubts, first, rows)
    cdef unsigned close
    for v in range(size // LANES64):
        for lane in range(LANES64):
            r = row_at(task.leaves, start + rows[v * LANES64 + lane])
            values = read_row(&task.leaves.reader.table, r, task.scratch)
            for j in range(task.centers.d):
                columns[j * LANES64 + lane] = values[j]
        if task.centers.norm == SQUARES:
            close = rank_exactly(SQUARES, task, columns, candidates, count, winners)
        else:
            close = rank_exactly(ABSOLUTES, task, columns, candidates, count, winners)
        for lane in range(LANES64):
            r = rows[v * LANES64 + lane]
            task.winners[r] = winners[lane]
            doubts ^= <uint64_t>(~close >> lane & 1) << (r - first)
        task.stats.decided += 2 * count  # which takes as long as so many single pairs
    return doubts


cdef inline void settle(
    LeafScan task, Py_ssize_t start, Py_ssize_t size, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Stores the labels that are new, after deciding those in doubt. Takes up to 64 rows at a time.
    cdef const int32_t* placed = task.placed + start
    cdef int32_t* moves = task.moves + task.waiting
    cdef Py_ssize_t r, v, rivals, first = 0, moved = 0, readable = task.leaves.reader.table.n - start
    cdef uint64_t doubts, waiting, same, present
    cdef f32v gaps
    while first < size:
        doubts, same, present = 0, 0, first_bits(size - first)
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
        if count_bits(doubts) >= MANY_DOUBTS:
            if list_rivals(task, first + first_bit(doubts), candidates, count) * LANES64 > count:
                doubts = decide_in_lanes(task, start, first, doubts, candidates, count)
        while doubts:
            r = first + first_bit(doubts)
            doubts &= doubts - 1
            rivals = list_rivals(task, r, candidates, count)
            task.winners[r] = decide(task, row_at(task.leaves, start + r), rivals)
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
    task.stats.moved += count
    if task.placed != task.labels:
        task.waiting += count
        if task.waiting >= MOVES:
            LeafScan.flush(task)


cdef class LeafScan(LeafScorer):
    def __init__(self, RowBlocks leaves, Centers centers, int32_t[::1] labels, int32_t[::1] placed, list_room):
        LeafScorer.__init__(self, leaves, centers, 3)
        self.winners = self.scores - 3 * LEAF
        self.reaches, self.leads = self.winners + LEAF, self.winners + 2 * LEAF
        self.labels, self.placed = &labels[0], &placed[0]
        self.lists = np.empty(list_room, np.int32)

    cdef void begin(self) noexcept nogil:
        # The centres may have moved since the last task.
        cdef Py_ssize_t c
        self.origin, self.stats = -1, SearchStats(0, 0, 0, 0)
        for c in range(self.centers.k):
            self.lists[c] = c

    cdef void flush(self) noexcept nogil:
        # Copies new labels to their rows' own places. Done in bulk, the cache misses overlap.
        cdef int32_t[MOVES + LEAF] rows
        cdef Py_ssize_t move
        for move in range(self.waiting):
            rows[move] = self.leaves.order[self.moves[move]]
        for move in range(self.waiting):
            prefetch_to_write(self.labels + rows[move])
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
        self.stats.filtered += size * count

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
