"""Labels a leaf's rows in float32, with the rows in lanes, and in float64 where that leaves a doubt."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from .centers cimport Centers, closest
from .packing cimport LEAF, STRIP, STRIP_VECTORS, Leaves, row_at
from .reader cimport Table, read_row
from .screen cimport round_up, squared_length
from .simd cimport (
    LANES32, LANES64, abs32, f32v, first_bit, i32v, load32, load64, low_halves, lowest32, max32, min32, narrow,
    not_above32, pick32, prefetch, rough_rsqrt32, splat32, splat64, sqrt32, store32, to_float,
)
from .tile cimport ABSOLUTES, SQUARES, Norm, product_slack

import numpy as np


cdef enum:
    RANKED = 4  # vectors of rows whose candidates are ranked together


cdef inline void score_strip(
    Norm norm, const float* columns, const float* center, Py_ssize_t d, float size, float* scores
) noexcept nogil:
    # For squares the centre comes times -2, and the rows' sizes follow their columns.
    cdef f32v[STRIP_VECTORS] sums
    cdef f32v some
    cdef Py_ssize_t j, v
    for v in range(STRIP_VECTORS):
        sums[v] = load32(columns + d * LEAF + v * LANES32) + splat32(size) if norm == SQUARES else splat32(0)
    for j in range(d):
        for v in range(STRIP_VECTORS):
            some = load32(columns + j * LEAF + v * LANES32)
            if norm == SQUARES:
                sums[v] += some * splat32(center[j])
            else:
                sums[v] += abs32(splat32(center[j]) - some)
    for v in range(STRIP_VECTORS):
        store32(scores + v * LANES32, sums[v])


cdef inline void unpack(Leaves leaves, Py_ssize_t leaf, float* columns, float shrink) noexcept nogil:
    cdef Py_ssize_t v, j, first = 0, start = leaves.starts[leaf], size = leaves.starts[leaf + 1] - start
    cdef Py_ssize_t d = leaves.d, pairs = leaves.pairs
    cdef const int32_t* packed = &leaves.values[start * pairs]
    cdef const float* steps = &leaves.steps[start]
    cdef f32v[RANKED] sizes
    cdef f32v even, odd, step
    cdef i32v both
    while first < size:
        for v in range(RANKED):
            sizes[v] = splat32(0)
        for j in range(pairs):
            for v in range(RANKED):
                if v * LANES32 % 16 == 0:
                    prefetch(packed + (pairs + j) * size + first + v * LANES32)  # the next leaf
                both, step = (<const i32v*>(packed + j * size + first))[v], load32(steps + first + v * LANES32)
                even, odd = to_float(low_halves(both)) * step, to_float(both >> 16) * step
                store32(columns + 2 * j * LEAF + first + v * LANES32, even)
                store32(columns + (2 * j + 1) * LEAF + first + v * LANES32, odd)
                sizes[v] += even * even + odd * odd
        for v in range(RANKED):
            store32(columns + d * LEAF + first + v * LANES32, sizes[v] * splat32(shrink))
        first += RANKED * LANES32


cdef inline void score(
    LeafScan task, Norm norm, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t c, j, v, d = task.centers.d, stride = round_up(d, LANES32)
    cdef Py_ssize_t strips = (task.leaves.starts[leaf + 1] - task.leaves.starts[leaf] + STRIP - 1) // STRIP
    cdef const double* origin = &task.leaves.origins[leaf, 0]
    cdef const double* center
    cdef double scale = task.leaves.scale * (-2 if norm == SQUARES else 1)
    cdef float* offsets = task.offsets
    cdef float* sizes = <float*>task.gaps
    cdef float shrink = (1 - task.slack) * <float>0.25
    for c in range(count):
        center = task.centers.values + candidates[c] * d
        for j in range(d // LANES64):
            narrow(
                offsets + c * stride + j * LANES64,
                (load64(center + j * LANES64) - load64(origin + j * LANES64)) * splat64(scale),
            )
        for j in range(d - d % LANES64, d):
            offsets[c * stride + j] = <float>((center[j] - origin[j]) * scale)
    # A loop of its own, by which time the stores above can be read as whole vectors.
    for c in range(count if norm == SQUARES else 0):
        sizes[c] = squared_length(offsets + c * stride, stride) * shrink
    for v in range(strips):
        for c in range(count):
            score_strip(
                norm, task.columns + v * STRIP, offsets + c * stride, d, sizes[c],
                task.scores + c * LEAF + v * STRIP,
            )


cdef inline void rank(LeafScan task, Py_ssize_t first, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
    # Finds the winners of RANKED vectors of rows, their reaches, and which rows are in doubt.
    cdef f32v[RANKED] best, second, winners
    cdef f32v some, reach
    cdef const float* scores = task.scores + first
    cdef Py_ssize_t c, v, r, d = task.centers.d
    cdef bint squared = task.centers.norm == SQUARES
    for v in range(RANKED):
        best[v], second[v], winners[v] = load32(scores + v * LANES32), splat32(INFINITY), splat32(candidates[0])
    for c in range(1, count):
        for v in range(RANKED):
            some = load32(scores + c * LEAF + v * LANES32)
            second[v] = min32(second[v], max32(best[v], some))
            winners[v] = pick32(some, best[v], splat32(candidates[c]), winners[v])
            best[v] = min32(best[v], some)
    for v in range(RANKED):
        r, reach = first + v * LANES32, best[v]
        if squared:
            # A score is low by at most 2 slack (|x|^2 + |c|^2), and |c|^2 <= 2 |x|^2 + 2 |x - c|^2.
            reach = sqrt32(max32(reach + load32(task.columns + d * LEAF + r) * splat32(7 * task.slack), splat32(0)))
        reach = reach * splat32(1 + 3 * task.slack) + load32(task.steps + r) * splat32(task.error) + splat32(1e-16)
        store32(task.reaches + r, reach)
        store32(task.winners + r, winners[v])
        task.doubts[r // LANES32] = not_above32(second[v], reach * reach if squared else reach)


cdef inline int32_t decide(
    LeafScan task, Py_ssize_t i, Py_ssize_t r, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef const Table* table = &task.leaves.reader.table
    cdef float reach = task.reaches[r] * (task.reaches[r] if task.centers.norm == SQUARES else 1)
    cdef Py_ssize_t c, rivals = 0
    for c in range(count):
        task.rivals[rivals] = candidates[c]
        rivals += task.scores[c * LEAF + r] <= reach
    cdef const double* values = read_row(table, i, task.scratch)
    return task.rivals[closest(task.centers, task.rivals, rivals, table, i, values, task.gaps, &task.effort)]


cdef inline void settle(
    LeafScan task, Py_ssize_t start, Py_ssize_t size, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Stores the labels that are new, after deciding those in doubt. Takes up to 64 rows at a time.
    cdef const int32_t* placed = task.placed + start
    cdef Py_ssize_t r, v, first = 0
    cdef uint64_t doubts, changed, present
    cdef f32v gaps
    while first < size:
        doubts, changed, present = 0, 0, <uint64_t>-1 >> max(first + 64 - size, 0)
        for v in range(64 // LANES32):
            r = first + v * LANES32
            doubts |= <uint64_t>task.doubts[r // LANES32] << v * LANES32
            if r + LANES32 <= size:
                gaps = abs32(load32(task.winners + r) - to_float((<const i32v*>(placed + r))[0]))
                changed |= <uint64_t>not_above32(gaps, splat32(0)) << v * LANES32
        changed, doubts = (~changed | doubts) & present, doubts & present
        while doubts:
            r = first + first_bit(doubts)
            doubts &= doubts - 1
            task.winners[r] = decide(task, row_at(task.leaves, start + r), r, candidates, count)
        while changed:
            r = first + first_bit(changed)
            changed &= changed - 1
            set_label(task, start + r, <int32_t>task.winners[r])
        first += 64


cdef inline void set_label(LeafScan task, Py_ssize_t place, int32_t label) noexcept nogil:
    if task.placed[place] != label:
        task.placed[place] = label
        task.effort.moved += 1
        if task.placed != task.labels:
            task.moves[task.waiting] = place
            task.waiting += 1
            prefetch(&task.leaves.order[place])
            if task.waiting == MOVES:
                LeafScan.flush(task)


cdef class LeafScan:
    def __init__(self, Leaves leaves, Centers centers, int32_t[::1] labels, int32_t[::1] placed):
        cdef Py_ssize_t k = centers.k, d = centers.d, padded_d = round_up(d, LANES32)
        cdef double[::1] room = np.empty(d + 2 * k + (k * padded_d + (d + 1 + k) * LEAF) // 2 + 8)
        self.leaves, self.centers = leaves, centers
        if labels is not None:  # `score` alone needs none
            self.labels, self.placed = &labels[0], &placed[0]
        self.room, self.columns = room, <float*>&room[-<size_t>&room[0] % 64 // 8]
        self.scores = self.columns + (d + 1) * LEAF
        self.offsets = self.scores + k * LEAF
        self.scratch = <double*>(self.offsets + round_up(k * padded_d, 2))
        self.gaps = self.scratch + d
        self.rivals = <int32_t*>(self.gaps + k)
        memset(self.columns, 0, (d + 1) * LEAF * sizeof(float))
        memset(self.offsets, 0, k * padded_d * sizeof(float))
        self.slack, self.error = product_slack(d), 1.04 * (sqrt(d) if centers.norm == SQUARES else d)

    cdef void flush(self) noexcept nogil:
        # Copies new labels to their rows' own places. Done in bulk, the cache misses overlap.
        cdef Py_ssize_t move
        for move in range(self.waiting):
            prefetch(self.labels + self.leaves.order[self.moves[move]])
        for move in range(self.waiting):
            self.labels[self.leaves.order[self.moves[move]]] = self.placed[self.moves[move]]
        self.waiting = 0

    cdef void fill(self, Py_ssize_t start, Py_ssize_t stop, int32_t label) noexcept nogil:
        cdef Py_ssize_t place
        for place in range(start, stop):
            set_label(self, place, label)

    cdef void score(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
        self.steps = &self.leaves.steps[self.leaves.starts[leaf]]
        unpack(self.leaves, leaf, self.columns, 1 - self.slack)
        if self.centers.norm == SQUARES:
            score(self, SQUARES, leaf, candidates, count)
        else:
            score(self, ABSOLUTES, leaf, candidates, count)

    cdef void scan(self, Py_ssize_t leaf, const int32_t* candidates, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t r, start = self.leaves.starts[leaf], size = self.leaves.starts[leaf + 1] - start
        for r in range(LEAF // 16):
            prefetch(self.placed + start + 16 * r)
        LeafScan.score(self, leaf, candidates, count)
        for r in range((size + RANKED * LANES32 - 1) // (RANKED * LANES32)):
            rank(self, r * RANKED * LANES32, candidates, count)
        settle(self, start, size, candidates, count)
        self.size = size
        for r in range(size, LEAF):
            self.reaches[r] = -INFINITY
        self.effort.screened += size * count

    cdef void find_margins(self, const int32_t* candidates, Py_ssize_t count, float* margins) noexcept nogil:
        # After `scan`: for each candidate, the least by which a row is farther from it than from its own.
        cdef f32v some, least, shrink = splat32(1 - 4e-4 - self.slack)
        cdef bint squared = self.centers.norm == SQUARES
        cdef Py_ssize_t c, v, vectors = (self.size + LANES32 - 1) // LANES32
        for c in range(count):
            least = splat32(INFINITY)
            for v in range(vectors):
                some = max32(load32(self.scores + c * LEAF + v * LANES32), splat32(1e-36))
                some = some * rough_rsqrt32(some) if squared else some
                least = min32(least, some * shrink - load32(self.reaches + v * LANES32))
            margins[candidates[c]] = lowest32(least)
