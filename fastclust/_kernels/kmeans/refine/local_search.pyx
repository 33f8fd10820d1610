"""Clusters that exchange rows with their nearest neighbours only, and that split and merge.

Each step is a loop over clusters, and writes only to its own. `move` and `follow` put the rows that are to
leave at the end of a cluster's list, and `update` then carries that out. Products are taken in float32, of
offsets from the cluster's own mean, so that an offset in the data costs no digits. Nothing here is exact:
it only proposes centres.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from ...core.dispatcher cimport Method, Task, bind
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, not_above32, pick32, prefetch, splat32, store32,
)
from ...core.tile cimport (
    PANEL32, SQUARES, TILE_ROWS, TILE_SUMS, Real, direct, lane_of, round_up, squared_length, tile_products,
)
from ...rows.row_reader cimport RowReader, Table, read_row, row_address, row_size
from .bisection cimport add_multiple, dot, find_cut

import numpy as np


cdef enum:
    MOST_NEIGHBORS = 256
    PROBES = 48  # rows from which a cluster's cut is found
    AHEAD = 2    # rows on their way from memory

# A row with this share of its cluster's weight stays.
cdef double NEARLY_ALL = 0.999


# The neighbours of one cluster, by lane, with the terms of the price of joining each: see `move_tile`.
cdef struct Neighborhood:
    Py_ssize_t count
    float* panels                    # their means as offsets
    int32_t clusters[MOST_NEIGHBORS]
    float bases[MOST_NEIGHBORS]      # the squared offset, less the floor
    float lengths[MOST_NEIGHBORS]
    float lightness[MOST_NEIGHBORS]  # the weight of the cluster itself over theirs


cdef inline void subtract(
    const Real* x, const double* y, double scale, Py_ssize_t d, float* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j] = <float>((x[j] - y[j]) * scale)


cdef inline void lay_in_lanes(const float* rows, Py_ssize_t padded_d, float* panel) noexcept nogil:
    # Transposes a vector's worth of rows. Between close copies, the compiler does it in vectors.
    cdef float[LANES32 * LANES32] before, after
    cdef Py_ssize_t v, r, j
    for v in range(padded_d // LANES32):
        for r in range(LANES32):
            store32(&before[r * LANES32], load32(rows + r * padded_d + v * LANES32))
        for r in range(LANES32):
            for j in range(LANES32):
                after[j * LANES32 + r] = before[r * LANES32 + j]
        for j in range(LANES32):
            store32(panel + (v * LANES32 + j) * PANEL32, load32(&after[j * LANES32]))


cdef inline const double* dense_row(const Table* table, Py_ssize_t i, double* scratch) noexcept nogil:
    # `scratch` has room for two rows.
    cdef const double* values = read_row(table, i, scratch + table.d)
    cdef Py_ssize_t j
    if table.starts == NULL:
        return values
    memset(scratch, 0, table.d * sizeof(double))
    for j in range(row_size(table, i)):
        scratch[table.columns[table.starts[i] + j]] = values[j]
    return scratch


cdef inline void prefetch_whole(const Table* table, Py_ssize_t i) noexcept nogil:
    # A cluster's rows lie far apart, and too little is done with each for the hardware to keep up.
    cdef Py_ssize_t line
    for line in range(min(row_size(table, i) * table.itemsize, 2048) // 64 + 1):
        prefetch(row_address(table, i) + 64 * line)


@cython.final
cdef class LocalSearch:
    """Room for `len(means)` clusters. A slot whose total weight is 0 is free.

    The label `len(means)` sets a row aside, in no cluster. All rows begin there, until a first `update`.
    The arrays are shared with the caller. Offsets are multiplied by `scale`.
    """

    cdef RowReader reader
    cdef const Table* table
    cdef const double[::1] weights
    cdef Py_ssize_t slots, d, padded_d
    cdef double scale
    # Cluster c has rows[starts[c]:starts[c + 1]]. The first staying[c] stay; the rest go to their `labels`.
    cdef int32_t[::1] rows, old_rows, labels
    cdef int64_t[::1] starts, old_starts, staying
    cdef double[:, ::1] means
    cdef double[::1] totals, lengths  # each cluster's weight; on the sphere the length of its mean, else 1
    # The arguments of the step in hand.
    cdef const int32_t[:, ::1] neighbors
    cdef const int32_t[::1] destinations
    cdef const double[::1] noise
    cdef double[::1] gains
    cdef Py_ssize_t most_rows, turn
    cdef bint halves, afresh

    def __init__(self, RowReader reader, weights, labels, means, totals, lengths, scale):
        self.reader, self.table, self.weights, self.scale = reader, &reader.table, weights, scale
        self.labels, self.means, self.totals, self.lengths = labels, means, totals, lengths
        self.slots, self.d = means.shape
        self.padded_d = round_up(self.d, PANEL32)
        self.rows = (np.arange(len(labels)) if weights is None else np.flatnonzero(weights)).astype(np.int32)
        self.old_rows = np.empty_like(self.rows)
        self.starts, self.old_starts, self.staying = np.zeros((3, self.slots + 2), np.int64)
        self.starts[self.slots + 1] = len(self.rows)

    def move(self, neighbors, Py_ssize_t most_rows, Py_ssize_t turn):
        """Send each row to the best of its cluster's `neighbors`.

        A cluster of over `most_rows` is cut into parts, which take turns.
        """
        self.neighbors, self.most_rows, self.turn = neighbors, most_rows, turn
        floats = (round_up(self.neighbors.shape[1], PANEL32) + LANES32 + TILE_ROWS) * self.padded_d
        return bind(self, <Method>LocalSearch.move_rows, 16 * self.padded_d + 4 * floats)

    def bisect(self, gains, rng):
        """Find for each cluster a half to split off, and any `gains` in cost."""
        self.gains, self.noise = gains, rng.standard_normal(PROBES)
        return bind(self, <Method>LocalSearch.bisect_clusters, (16 + 4 * (PROBES + 4)) * self.padded_d)

    def follow(self, destinations, bint halves):
        """Send each cluster, or its half after `bisect`, to its destination; if that is -1, by the labels."""
        self.destinations, self.halves = destinations, halves
        return bind(self, <Method>LocalSearch.follow_labels)

    def update(self, bint afresh):
        """List the rows by their new clusters, and update the means: by those that moved, or `afresh`."""
        self.rows, self.old_rows = self.old_rows, self.rows
        self.starts, self.old_starts = self.old_starts, self.starts
        cdef int64_t[::1] ends = np.array(self.staying), starts = self.starts, old_starts = self.old_starts
        cdef int32_t[::1] rows = self.rows, old_rows = self.old_rows, labels = self.labels
        cdef Py_ssize_t c, place, label
        with nogil:
            for c in range(self.slots + 1):
                for place in range(old_starts[c] + self.staying[c], old_starts[c + 1]):
                    ends[labels[old_rows[place]]] += 1
            for c in range(self.slots + 1):
                starts[c + 1], ends[c] = starts[c] + ends[c], starts[c] + self.staying[c]
            for c in range(self.slots + 1):
                for place in range(old_starts[c] + self.staying[c], old_starts[c + 1]):
                    label = labels[old_rows[place]]
                    rows[ends[label]] = old_rows[place]
                    ends[label] += 1
        self.afresh = afresh
        return bind(self, <Method>LocalSearch.update_means, 24 * self.d)

    cdef int move_rows(self, Task* task) except -1 nogil:
        cdef Neighborhood near
        cdef double* scratch = <double*>task.scratch
        cdef float* offsets = <float*>(scratch + 2 * self.padded_d)
        cdef Py_ssize_t c, place, size, parts, part, last
        near.panels = offsets + (LANES32 + TILE_ROWS) * self.padded_d
        memset(offsets, 0, (LANES32 + TILE_ROWS) * self.padded_d * sizeof(float))
        for c in range(task.start, task.stop):
            size = self.starts[c + 1] - self.starts[c]
            if size > 1:
                self.gather(c, &near, offsets)
                parts = (size + self.most_rows - 1) // self.most_rows
                part = (self.turn + c) % parts
                place = self.starts[c] + size * part // parts
                last = self.starts[c] + size * (part + 1) // parts
                while place < last:
                    self.move_tile(c, place, last, &near, offsets, scratch)
                    place += TILE_ROWS
            self.sort_out(c)
        return 0

    cdef void gather(self, Py_ssize_t c, Neighborhood* near, float* offsets) noexcept nogil:
        cdef Py_ssize_t j, lane, other, padded_d = self.padded_d
        cdef float* offset
        near.count = 0
        for j in range(min(self.neighbors.shape[1], <Py_ssize_t>MOST_NEIGHBORS)):
            other = self.neighbors[c, j]
            if other >= 0 and other != c and self.totals[other] > 0:
                near.clusters[near.count] = other
                near.count += 1
        for j in range(round_up(near.count, PANEL32)):
            lane, other = j % LANES32, near.clusters[j] if j < near.count else c
            offset = offsets + lane * padded_d
            subtract(&self.means[other, 0], &self.means[c, 0], self.scale, self.d, offset)
            near.bases[j] = squared_length(offset, padded_d) - self.floor(other) if other != c else INFINITY
            near.lengths[j] = self.lengths[other]
            near.lightness[j] = min(self.totals[c] / self.totals[other], 1e30)
            if lane == LANES32 - 1:
                lay_in_lanes(offsets, padded_d, near.panels + lane_of(j - lane, PANEL32, padded_d))

    cdef void move_tile(
        self, Py_ssize_t c, Py_ssize_t first, Py_ssize_t last, const Neighborhood* near, float* offsets,
        double* scratch,
    ) noexcept nogil:
        # Hartigan's rule: a row with share s of a cluster's weight adds 1 / (1 + s) of its squared distance
        # by joining, and saves 1 / (1 - s) of it by leaving. On the sphere, to first order, the mean's length
        # m takes the place of 1, and the distance counts from its least possible, (1 - m)^2.
        cdef const float* rows[TILE_ROWS]
        cdef float[TILE_ROWS] rdists, shares
        cdef f32v[TILE_ROWS] least, vectors  # in each lane the least price, and which vector had it
        cdef f32v[TILE_SUMS] products
        cdef f32v price, divisor
        cdef Py_ssize_t r, v, i, lane, count = min(last - first, <Py_ssize_t>TILE_ROWS)
        cdef double saving
        for r in range(TILE_ROWS):
            rows[r] = offsets + r * self.padded_d
            rdists[r], shares[r], least[r], vectors[r] = 0, 0, splat32(INFINITY), splat32(0)
        for r in range(count):
            i = self.rows[first + r]
            self.fetch(first + r + AHEAD)
            self.offset_of(i, c, <float*>rows[r], scratch)
            rdists[r], shares[r] = squared_length(rows[r], self.padded_d), self.weight(i) / self.totals[c]
        for v in range(round_up(near.count, PANEL32) // LANES32):
            lane = v * LANES32
            if v % 2 == 0:
                tile_products(near.panels + lane * self.padded_d, rows, self.d, products)
            for r in range(TILE_ROWS):
                price = load32(&near.bases[lane]) + splat32(rdists[r]) - splat32(2) * products[2 * r + v % 2]
                divisor = load32(&near.lengths[lane]) + splat32(shares[r]) * load32(&near.lightness[lane])
                price /= divisor
                vectors[r] = pick32(price, least[r], splat32(v), vectors[r])
                least[r] = pick32(price, least[r], price, least[r])
        for r in range(count):
            saving = (rdists[r] - self.floor(c)) / (self.lengths[c] - shares[r])
            if lowest32(least[r]) < saving and shares[r] < NEARLY_ALL * self.lengths[c]:
                lane = first_bit(not_above32(least[r], splat32(lowest32(least[r]))))
                v = <Py_ssize_t>(<float*>&vectors[r])[lane]
                self.labels[self.rows[first + r]] = near.clusters[v * LANES32 + lane]

    cdef int follow_labels(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, place
        for c in range(task.start, task.stop):
            if self.destinations[c] >= 0:
                for place in range(self.starts[c] + self.halves * self.staying[c], self.starts[c + 1]):
                    self.labels[self.rows[place]] = self.destinations[c]
            self.sort_out(c)
        return 0

    cdef void sort_out(self, Py_ssize_t c) noexcept nogil:
        # Puts the rows whose label is not c last.
        cdef Py_ssize_t place
        self.staying[c] = 0
        for place in range(self.starts[c], self.starts[c + 1]):
            if self.labels[self.rows[place]] == c:
                self.keep(c, place)

    cdef inline void keep(self, Py_ssize_t c, Py_ssize_t place) noexcept nogil:
        cdef Py_ssize_t kept = self.starts[c] + self.staying[c]
        self.rows[kept], self.rows[place] = self.rows[place], self.rows[kept]
        self.staying[c] += 1

    cdef int bisect_clusters(self, Task* task) except -1 nogil:
        cdef double* scratch = <double*>task.scratch
        cdef float* direction = <float*>(scratch + 2 * self.padded_d)
        cdef float* offsets = direction + self.padded_d
        cdef float[PROBES] along, shares
        cdef float threshold
        cdef Py_ssize_t c, p, i, size, count
        memset(direction, 0, (PROBES + 4) * self.padded_d * sizeof(float))
        for c in range(task.start, task.stop):
            size = self.starts[c + 1] - self.starts[c]
            count = min(size, <Py_ssize_t>PROBES)
            if size < 2:
                continue
            for p in range(count):
                i = self.rows[self.starts[c] + p * size // count]
                self.fetch(self.starts[c] + (p + AHEAD) * size // count)
                self.offset_of(i, c, offsets + p * self.padded_d, scratch)
                shares[p], along[p] = self.weight(i) / self.totals[c], self.noise[p]
            threshold = find_cut(offsets, shares, count, self.padded_d, along, direction)
            self.gains[c] = self.cut(c, direction, threshold, offsets, scratch)
        return 0

    cdef double cut(
        self, Py_ssize_t c, const float* direction, float threshold, float* offset, double* scratch
    ) noexcept nogil:
        # Puts the rows beyond the threshold last, or one far row if that gains more, and returns the gain.
        cdef Py_ssize_t place, side, padded_d = self.padded_d, farthest = -1
        cdef float* sums = offset + padded_d
        cdef double[2] totals
        cdef double share, alone, best_alone = 0, gain = 0
        totals[0], totals[1], self.staying[c] = 0, 0, 0
        memset(sums, 0, 2 * padded_d * sizeof(float))
        for place in range(self.starts[c], self.starts[c + 1]):
            self.fetch(place + AHEAD)
            self.offset_of(self.rows[place], c, offset, scratch)
            share = self.weight(self.rows[place]) / self.totals[c]
            side = dot(direction, offset, padded_d) > threshold
            add_multiple(sums + side * padded_d, offset, share, padded_d)
            totals[side] += share
            alone = squared_length(offset, padded_d) * share / (1 - share)
            if alone > best_alone and share < NEARLY_ALL:
                farthest, best_alone = self.rows[place], alone
            if not side:
                self.keep(c, place)
        if totals[0] > 0 and totals[1] > 0:
            memset(offset, 0, padded_d * sizeof(float))
            add_multiple(offset, sums, 1 / totals[0], padded_d)
            add_multiple(offset, sums + padded_d, -1 / totals[1], padded_d)
            gain = squared_length(offset, padded_d) * totals[0] * totals[1]
        if not gain >= best_alone:
            gain, self.staying[c] = best_alone, 0
            for place in range(self.starts[c], self.starts[c + 1]):
                if self.rows[place] != farthest:
                    self.keep(c, place)
        return gain * self.totals[c] / self.lengths[c] / self.scale / self.scale

    cdef int update_means(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c
        for c in range(task.start, task.stop):
            self.update_mean(c, <double*>task.scratch, <double*>task.scratch + self.d)
        return 0

    cdef void update_mean(self, Py_ssize_t c, double* sums, double* scratch) noexcept nogil:
        cdef Py_ssize_t j, d = self.d, staying = self.staying[c], size = self.starts[c + 1] - self.starts[c]
        cdef Py_ssize_t leaving = self.old_starts[c + 1] - self.old_starts[c] - staying
        cdef int32_t* rows = &self.rows[0] + self.starts[c]
        cdef const int32_t* old_rows = &self.old_rows[0] + self.old_starts[c]
        cdef double* mean = &self.means[c, 0]
        cdef double total = 0
        memcpy(rows, old_rows, staying * sizeof(int32_t))
        for j in range(size):
            total += self.weight(rows[j])
        if size and (self.afresh or leaving or size > staying):
            memset(sums, 0, d * sizeof(double))
            # A mean that loses most of its weight would also lose its digits.
            if self.afresh or leaving >= staying or total < self.totals[c] / 4:
                memcpy(mean, dense_row(self.table, rows[0], scratch), d * sizeof(double))
                self.add_rows(rows, size, 1, mean, sums, scratch)
            else:
                self.add_rows(rows + staying, size - staying, 1, mean, sums, scratch)
                self.add_rows(old_rows + staying, leaving, -1, mean, sums, scratch)
            for j in range(d):
                mean[j] += sums[j] / total
            if self.table.unit:
                memset(sums, 0, d * sizeof(double))
                self.lengths[c] = max(sqrt(direct(SQUARES, mean, sums, d)), 1e-6)
        self.totals[c] = total

    cdef void add_rows(
        self, const int32_t* rows, Py_ssize_t count, double sign, const double* mean, double* sums,
        double* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t r, j
        cdef const double* values
        cdef double weight
        for r in range(count):
            prefetch_whole(self.table, rows[min(r + AHEAD, count - 1)])
            values, weight = dense_row(self.table, rows[r], scratch), sign * self.weight(rows[r])
            for j in range(self.d):
                sums[j] += weight * (values[j] - mean[j])

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef inline double floor(self, Py_ssize_t c) noexcept nogil:
        cdef double least = (1 - self.lengths[c]) * self.scale
        return least * least

    cdef inline void offset_of(self, Py_ssize_t i, Py_ssize_t c, float* out, double* scratch) noexcept nogil:
        if self.table.plain32:
            subtract(<const float*>row_address(self.table, i), &self.means[c, 0], self.scale, self.d, out)
        else:
            subtract(dense_row(self.table, i, scratch), &self.means[c, 0], self.scale, self.d, out)

    cdef inline void fetch(self, Py_ssize_t place) noexcept nogil:
        prefetch_whole(self.table, self.rows[min(place, self.rows.shape[0] - 1)])
