"""Clusters that exchange rows with their nearest neighbours only, and that split and merge.

Each step is a loop over clusters, and writes only to its own. `move`, `follow` and `bisect` put the rows that
are to leave at the end of a cluster's list; `regroup` and `update` then carry that out. Products are taken in
float32, of offsets from the cluster's own centre, so that an offset in the data costs no digits. Nothing here
is exact: it only proposes centres.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ...core.dispatcher cimport Method, Task, bind
from ...core.simd cimport (
    LANES32, f32v, first_bit, load32, lowest32, not_above32, pick32, prefetch, splat32, store32, total32,
)
from ...core.tile cimport (
    PANEL32, SQUARES, TILE_ROWS, TILE_SUMS, Real, direct, lane_of, round_up, squared_length, tile_products,
)
from ...rows.row_reader cimport RowReader, Table, read_row, row_address, row_size

import numpy as np


cdef enum:
    MOST_NEIGHBORS = 256
    PROBES = 48       # rows from which a cluster's principal direction is found,
    POWER_STEPS = 3   # in this many steps
    THRESHOLD_STEPS = 4
    STRETCH_ROWS = 20  # a cluster of this size overshoots half as far as a large one
    AHEAD = 2         # rows on their way from memory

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


cdef inline void accumulate(
    const Real* x, const double* y, double weight, Py_ssize_t d, double* sums
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        sums[j] += weight * (x[j] - y[j])


cdef inline float dot(const float* x, const float* y, Py_ssize_t padded_d) noexcept nogil:
    cdef f32v even = splat32(0), odd = splat32(0)
    cdef Py_ssize_t v
    for v in range(padded_d // PANEL32):
        even += load32(x + v * PANEL32) * load32(y + v * PANEL32)
        odd += load32(x + v * PANEL32 + LANES32) * load32(y + v * PANEL32 + LANES32)
    return total32(even + odd)


cdef inline void add_multiple(float* y, const float* x, float factor, Py_ssize_t padded_d) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(padded_d // LANES32):
        store32(y + v * LANES32, load32(y + v * LANES32) + splat32(factor) * load32(x + v * LANES32))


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


cdef inline double uniform(uint64_t seed, uint64_t item) noexcept nogil:
    # A multiplicative hash, so that a draw does not depend on the order of the tasks.
    cdef uint64_t bits = (seed + item) * 0x9E3779B97F4A7C15ULL
    return <double><int64_t>((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL >> 11) * 2.0 ** -53


@cython.final
cdef class LocalSearch:
    """Room for `len(means)` clusters. A slot whose total weight is 0 is free."""

    cdef RowReader reader
    cdef const Table* table
    cdef const double[::1] weights
    cdef Py_ssize_t slots, d, padded_d
    cdef double scale
    # Cluster c has rows[starts[c]:starts[c + 1]]. The first staying[c] stay; the rest go to their `targets`.
    cdef int32_t[::1] rows, old_rows, targets
    cdef int64_t[::1] starts, old_starts, staying
    cdef double[:, ::1] means, centers  # `move` measures from the centres, which may run ahead of the means
    cdef double[::1] totals, lengths  # each cluster's weight; on the sphere the length of its mean, else 1
    # The arguments of the step in hand.
    cdef const int32_t[:, ::1] neighbors
    cdef const int32_t[::1] labels
    cdef int32_t[:, ::1] new_neighbors
    cdef int32_t[::1] pairs, partners
    cdef double[::1] prices
    cdef Py_ssize_t most_rows
    cdef double stretch
    cdef uint64_t seed, turn
    cdef bint afresh

    def __init__(self, RowReader reader, weights, const int32_t[::1] labels, means, totals, staying, scale):
        """`means`, `totals` and `staying` are shared with the caller. Offsets are multiplied by `scale`."""
        self.reader, self.table, self.weights, self.scale = reader, &reader.table, weights, scale
        self.means, self.totals, self.staying, (self.slots, self.d) = means, totals, staying, means.shape
        self.padded_d, self.lengths = round_up(self.d, PANEL32), np.ones(self.slots)
        self.centers = np.zeros(means.shape)
        self.rows, self.old_rows, self.targets = np.empty((3, len(labels)), np.int32)
        self.starts, self.old_starts = np.zeros((2, self.slots + 1), np.int64)
        # All rows that count begin in slot 0, about to leave for their label.
        cdef Py_ssize_t i, count = 0
        with nogil:
            for i in range(labels.shape[0]):
                self.rows[count], self.targets[count] = i, labels[i]
                count += self.weight(i) > 0
            self.starts[1:] = count

    def lists(self):
        """The rows cluster by cluster, and where each cluster starts."""
        return np.asarray(self.rows), np.asarray(self.starts)

    def move(self, neighbors, Py_ssize_t most_rows, uint64_t turn):
        """Send each row to the best of its cluster's `neighbors`.

        A cluster of over `most_rows` is cut into parts, which take turns.
        """
        self.neighbors, self.most_rows, self.turn = neighbors, most_rows, turn
        floats = (round_up(self.neighbors.shape[1], PANEL32) + LANES32 + TILE_ROWS) * self.padded_d
        return bind(self, <Method>LocalSearch.move_rows, 16 * self.padded_d + 4 * floats)

    def follow(self, labels):
        """Send each row to the slot that `labels` gives."""
        self.labels = labels
        return bind(self, <Method>LocalSearch.follow_labels)

    def bisect(self, gains, uint64_t seed):
        """Find for each cluster a part to split off, and the `gains` in cost."""
        self.prices, self.seed = gains, seed
        return bind(self, <Method>LocalSearch.bisect_clusters, (16 + 4 * (PROBES + 4)) * self.padded_d)

    def regroup(self, const int32_t[::1] destinations):
        """List the rows by their new clusters. All that leave c go to `destinations[c]`, unless it is -1."""
        cdef int64_t[::1] ends = np.array(self.staying)
        cdef Py_ssize_t c, place
        self.rows, self.old_rows = self.old_rows, self.rows
        self.starts, self.old_starts = self.old_starts, self.starts
        with nogil:
            for c in range(self.slots):
                for place in range(self.old_starts[c] + self.staying[c], self.old_starts[c + 1]):
                    if destinations[c] >= 0:
                        self.targets[place] = destinations[c]
                    ends[self.targets[place]] += 1
            for c in range(self.slots):
                self.starts[c + 1], ends[c] = self.starts[c] + ends[c], self.starts[c] + self.staying[c]
            for c in range(self.slots):
                for place in range(self.old_starts[c] + self.staying[c], self.old_starts[c + 1]):
                    self.rows[ends[self.targets[place]]] = self.old_rows[place]
                    ends[self.targets[place]] += 1

    def update(self, bint afresh, double stretch):
        """After `regroup`, bring the means up to date: from the rows that moved, or `afresh` from all.

        Each centre then goes `stretch` times the way to its mean.
        """
        self.afresh, self.stretch = afresh, stretch
        return bind(self, <Method>LocalSearch.update_means, 24 * self.d)

    def link(self, neighbors, pairs, out, partners, prices):
        """Fill `out` with each cluster's nearest, then -1, and find its cheapest merge: partner and price.

        It tries its old `neighbors`, those of the nearest of them, and what `pairs` says that any of these,
        or itself, has just split from or merged with.
        """
        self.neighbors, self.pairs = neighbors, pairs
        self.new_neighbors, self.partners, self.prices = out, partners, prices
        return bind(self, <Method>LocalSearch.link_clusters, 8 * (out.shape[1] + self.slots // 64 + 1))

    cdef int move_rows(self, Task* task) except -1 nogil:
        cdef Neighborhood near
        cdef double* scratch = <double*>task.scratch
        cdef float* offsets = <float*>(scratch + 2 * self.padded_d)
        cdef Py_ssize_t c, place, size, parts, part, last
        near.panels = offsets + (LANES32 + TILE_ROWS) * self.padded_d
        memset(offsets, 0, (LANES32 + TILE_ROWS) * self.padded_d * sizeof(float))
        for c in range(task.start, task.stop):
            for place in range(self.starts[c], self.starts[c + 1]):
                self.targets[place] = c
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
            subtract(&self.centers[other, 0], &self.centers[c, 0], self.scale, self.d, offset)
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
                self.targets[first + r] = near.clusters[v * LANES32 + lane]

    cdef int follow_labels(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, place
        for c in range(task.start, task.stop):
            for place in range(self.starts[c], self.starts[c + 1]):
                self.targets[place] = self.labels[self.rows[place]]
            self.sort_out(c)
        return 0

    cdef int bisect_clusters(self, Task* task) except -1 nogil:
        cdef double* scratch = <double*>task.scratch
        cdef float* direction = <float*>(scratch + 2 * self.padded_d)
        cdef float* room = direction + self.padded_d
        cdef float threshold
        cdef Py_ssize_t c
        memset(direction, 0, (PROBES + 4) * self.padded_d * sizeof(float))
        for c in range(task.start, task.stop):
            self.prices[c] = 0
            if self.starts[c + 1] - self.starts[c] > 1:
                threshold = self.find_cut(c, direction, room, scratch)
                self.prices[c] = self.cut(c, direction, threshold, room, scratch)
                self.sort_out(c)
        return 0

    cdef float find_cut(self, Py_ssize_t c, float* direction, float* probes, double* scratch) noexcept nogil:
        # A rough principal direction, by power iteration, and the threshold of 2-means along it.
        cdef Py_ssize_t p, i, side, size = self.starts[c + 1] - self.starts[c], padded_d = self.padded_d
        cdef Py_ssize_t count = min(size, <Py_ssize_t>PROBES)
        cdef float[PROBES] along, shares
        cdef float[2] sums, totals
        cdef float length, threshold = 0
        for p in range(count):
            i = self.rows[self.starts[c] + p * size // count]
            self.fetch(self.starts[c] + (p + AHEAD) * size // count)
            self.offset_of(i, c, probes + p * padded_d, scratch)
            shares[p], along[p] = self.weight(i) / self.totals[c], uniform(self.seed, i) - 0.5
        for _ in range(POWER_STEPS):
            memset(direction, 0, padded_d * sizeof(float))
            for p in range(count):
                add_multiple(direction, probes + p * padded_d, shares[p] * along[p], padded_d)
            length = sqrt(squared_length(direction, padded_d)) + 1e-30
            for p in range(count):
                along[p] = dot(direction, probes + p * padded_d, padded_d) / length
        for _ in range(THRESHOLD_STEPS):
            sums[0] = sums[1] = totals[0] = totals[1] = 0
            for p in range(count):
                side = along[p] > threshold
                sums[side] += shares[p] * along[p]
                totals[side] += shares[p]
            if totals[0] > 0 and totals[1] > 0:
                threshold = (sums[0] / totals[0] + sums[1] / totals[1]) / 2
        return threshold * length

    cdef double cut(
        self, Py_ssize_t c, const float* direction, float threshold, float* offset, double* scratch
    ) noexcept nogil:
        # Marks the rows beyond the threshold, or one far row if that gains more, and returns the gain.
        cdef Py_ssize_t place, side, padded_d = self.padded_d, farthest = -1
        cdef float* sums = offset + padded_d
        cdef double[2] totals
        cdef double share, alone, best_alone = 0, gain = 0
        totals[0] = totals[1] = 0
        memset(sums, 0, 2 * padded_d * sizeof(float))
        for place in range(self.starts[c], self.starts[c + 1]):
            self.fetch(place + AHEAD)
            self.offset_of(self.rows[place], c, offset, scratch)
            share = self.weight(self.rows[place]) / self.totals[c]
            side = dot(direction, offset, padded_d) > threshold
            add_multiple(sums + side * padded_d, offset, share, padded_d)
            totals[side] += share
            self.targets[place] = -1 if side else c
            alone = squared_length(offset, padded_d) * share / (1 - share)
            if alone > best_alone and share < NEARLY_ALL:
                farthest, best_alone = place, alone
        if totals[0] > 0 and totals[1] > 0:
            memset(offset, 0, padded_d * sizeof(float))
            add_multiple(offset, sums, 1 / totals[0], padded_d)
            add_multiple(offset, sums + padded_d, -1 / totals[1], padded_d)
            gain = squared_length(offset, padded_d) * totals[0] * totals[1]
        if not gain >= best_alone:
            gain = best_alone
            for place in range(self.starts[c], self.starts[c + 1]):
                self.targets[place] = -1 if place == farthest else c
        return gain * self.totals[c] / self.lengths[c] / self.scale / self.scale

    cdef void sort_out(self, Py_ssize_t c) noexcept nogil:
        # Puts the rows whose target is not c last.
        cdef Py_ssize_t place, kept = self.starts[c]
        for place in range(self.starts[c], self.starts[c + 1]):
            if self.targets[place] == c:
                self.rows[kept], self.rows[place] = self.rows[place], self.rows[kept]
                self.targets[place] = self.targets[kept]
                kept += 1
        self.staying[c] = kept - self.starts[c]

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
        if size:
            self.advance(&self.centers[c, 0], mean, (self.stretch - 1) * size / (size + STRETCH_ROWS))

    cdef inline void advance(self, double* center, const double* mean, double overshoot) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.d):
            center[j] = mean[j] + overshoot * (mean[j] - center[j])

    cdef void add_rows(
        self, const int32_t* rows, Py_ssize_t count, double sign, const double* mean, double* sums,
        double* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t j, i
        cdef double weight
        for j in range(count):
            prefetch_whole(self.table, rows[min(j + AHEAD, count - 1)])
            i = rows[j]
            weight = sign * self.weight(i)
            if self.table.plain32:
                accumulate(<const float*>row_address(self.table, i), mean, weight, self.d, sums)
            else:
                accumulate(dense_row(self.table, i, scratch), mean, weight, self.d, sums)

    cdef int link_clusters(self, Task* task) except -1 nogil:
        cdef double* rdists = <double*>task.scratch
        cdef uint64_t* seen = <uint64_t*>(rdists + self.new_neighbors.shape[1])
        cdef Py_ssize_t c, j
        for c in range(task.start, task.stop):
            self.partners[c], self.prices[c] = c, INFINITY
            for j in range(self.new_neighbors.shape[1]):
                self.new_neighbors[c, j], rdists[j] = -1, INFINITY
            if self.totals[c] > 0:
                memset(seen, 0, 8 * (self.slots // 64 + 1))
                self.try_neighbors(c, c, rdists, seen)
                self.try_neighbors(c, self.pairs[c], rdists, seen)
                self.try_neighbors(c, self.new_neighbors[c, 0], rdists, seen)
        return 0

    cdef void try_neighbors(
        self, Py_ssize_t c, Py_ssize_t guide, double* rdists, uint64_t* seen
    ) noexcept nogil:
        cdef Py_ssize_t j, other
        if guide < 0:
            return
        self.try_neighbor(c, guide, rdists, seen)
        for j in range(self.neighbors.shape[1]):
            other = self.neighbors[guide, j]
            if other >= 0:
                self.try_neighbor(c, other, rdists, seen)
                self.try_neighbor(c, self.pairs[other], rdists, seen)

    cdef inline void try_neighbor(
        self, Py_ssize_t c, Py_ssize_t other, double* rdists, uint64_t* seen
    ) noexcept nogil:
        if other < 0 or other == c or self.totals[other] == 0 or seen[other // 64] & (1ULL << other % 64):
            return
        seen[other // 64] |= 1ULL << other % 64
        cdef double rdist = direct(SQUARES, &self.means[c, 0], &self.means[other, 0], self.d)
        cdef double lightness = self.lengths[other] / self.totals[c] + self.lengths[c] / self.totals[other]
        cdef double price = rdist / lightness  # Ward's, and on the sphere its first order
        if price < self.prices[c]:
            self.partners[c], self.prices[c] = other, price
        cdef int32_t* nearest = &self.new_neighbors[c, 0]
        cdef Py_ssize_t place = self.new_neighbors.shape[1] - 1
        if rdist < rdists[place]:
            while place > 0 and rdist < rdists[place - 1]:
                rdists[place], nearest[place] = rdists[place - 1], nearest[place - 1]
                place -= 1
            rdists[place], nearest[place] = rdist, other

    cdef inline double weight(self, Py_ssize_t i) noexcept nogil:
        return 1 if self.weights is None else self.weights[i]

    cdef inline double floor(self, Py_ssize_t c) noexcept nogil:
        cdef double least = (1 - self.lengths[c]) * self.scale
        return least * least

    cdef inline void offset_of(self, Py_ssize_t i, Py_ssize_t c, float* out, double* scratch) noexcept nogil:
        if self.table.plain32:
            subtract(<const float*>row_address(self.table, i), &self.centers[c, 0], self.scale, self.d, out)
        else:
            subtract(dense_row(self.table, i, scratch), &self.centers[c, 0], self.scale, self.d, out)

    cdef inline void fetch(self, Py_ssize_t place) noexcept nogil:
        prefetch_whole(self.table, self.rows[min(place, self.starts[self.slots] - 1)])
