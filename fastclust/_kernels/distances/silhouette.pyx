"""Each row's mean distance to its own cluster, itself included, and to the nearest other, by three routes.

Rows are known by their positions in the order of the clusters.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, f64v, load64, splat64, total64
from ..core.transpose cimport complete_square
from .all_pairs cimport Sweep
from .source cimport LONGEST_SIDE, Block, Source

import numpy as np


cdef class Silhouettes(Step):
    """What the routes fill in. As a step it writes the silhouette of each position to `out[order[position]]`.

    Cluster c holds the positions from `ends[c]` to `ends[c + 1]`.
    """

    cdef const int64_t[::1] order, ends
    cdef const int32_t[::1] labels
    cdef double[::1] own, nearest, out

    def __init__(self, order, ends, out):
        self.order, self.ends, self.out = order, ends, out
        self.labels = np.repeat(np.arange(len(ends) - 1, dtype=np.int32), np.diff(ends))
        self.own, self.nearest = np.empty(len(order)), np.empty(len(order))

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t p, size
        cdef double own, larger
        for p in range(task.start, task.stop):
            size = self.ends[self.labels[p] + 1] - self.ends[self.labels[p]]
            own = self.own[p] * size / max(size - 1, 1)
            larger = max(own, self.nearest[p])
            self.out[self.order[p]] = (self.nearest[p] - own) / larger if size > 1 and larger > 0 else 0
        return 0


cdef inline double add_up(const double* values, Py_ssize_t count) noexcept nogil:
    cdef f64v even = splat64(0), odd = splat64(0)
    cdef double total = 0
    cdef Py_ssize_t j, steps = count // (2 * LANES64)
    if steps:
        for j in range(steps):
            even += load64(values + 2 * j * LANES64)
            odd += load64(values + (2 * j + 1) * LANES64)
        total = total64(even + odd)
    for j in range(steps * 2 * LANES64, count):
        total += values[j]
    return total


cdef class AllPairs(Sweep):
    """An item meets the others in order, so it needs just one running sum, which ends with each cluster."""

    cdef Silhouettes found
    cdef double[::1] running
    cdef Py_ssize_t wave

    def __init__(self, source, Silhouettes found):
        Sweep.__init__(self, source, found.order)
        self.found, self.running = found, np.zeros(self.n)
        found.nearest[:] = INFINITY

    def run_on(self, pool, report):
        """A wave is the blocks whose two bands add up to its number, so no band occurs twice in it."""
        done, blocks = 0, self.bands * (self.bands + 1) // 2
        for self.wave in range(2 * self.bands - 1):
            count = self.wave // 2 - max(self.wave - self.bands + 1, 0) + 1
            pool.over(self, count, self.side * self.side * self.source.pair_ns)
            done += count
            report(done, blocks)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t first
        for first in range(self.wave // 2 - task.start, self.wave // 2 - task.stop, -1):
            self.visit(first, self.wave - first, <double*>task.scratch)
        return 0

    cdef int take(self, Block* block, Py_ssize_t top, Py_ssize_t left) except -1 nogil:
        cdef double* running = &self.running[left]
        cdef const double* row
        cdef Py_ssize_t r, c, stop, width = block.n_others
        self.source.fill(block)
        if block.upper:
            complete_square(block.out, block.n_rows, block.stride, 0)
        for r in range(block.n_rows):
            row = block.out + r * block.stride
            for c in range(width):
                running[c] += row[c]
            if cluster_stop(self.found, top + r) == top + r + 1:
                for c in range(width):
                    close_sum(self, left + c, top + r)
            c = width if block.upper else 0
            while c < width:
                stop = cluster_stop(self.found, left + c) - left
                self.running[top + r] += add_up(row + c, min(stop, width) - c)
                if stop <= width:
                    close_sum(self, top + r, left + c)
                c = stop
        return 0


cdef inline Py_ssize_t cluster_stop(Silhouettes found, Py_ssize_t position) noexcept nogil:
    return found.ends[found.labels[position] + 1]


cdef inline void close_sum(AllPairs sweep, Py_ssize_t position, Py_ssize_t member) noexcept nogil:
    # The row at this position has met all of the member's cluster.
    record(sweep.found, position, sweep.found.labels[member], sweep.running[position])
    sweep.running[position] = 0


cdef inline void record(
    Silhouettes found, Py_ssize_t position, Py_ssize_t cluster, double total
) noexcept nogil:
    cdef double mean = total / (found.ends[cluster + 1] - found.ends[cluster])
    if found.labels[position] == cluster:
        found.own[position] = mean
    else:
        found.nearest[position] = min(found.nearest[position], mean)


cdef class ByMeans(Step):
    """A row's mean squared distance to a cluster is that to its mean plus its variance.

    The last items of the source are the means. A thread's scratch is two tiles, and then the source's own.
    """

    cdef Source source
    cdef Silhouettes found
    cdef const double[::1] variances
    cdef const int64_t[::1] mean_items
    cdef Py_ssize_t area  # of a tile

    def __init__(self, Source source, Silhouettes found, variances):
        self.source, self.found, self.variances = source, found, variances
        self.area = source.side * source.side
        self.mean_items = np.arange(source.n - len(variances), source.n, dtype=np.int64)
        self.scratch_bytes, self.results = (2 * self.area + source.scratch_size) * sizeof(double), 1

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t side = self.source.side, start = task.start
        while start < task.stop:
            task.result[0] += self.settle(start, min(side, task.stop - start), <double*>task.scratch)
            start += side
        return 0

    cdef Py_ssize_t settle(self, Py_ssize_t start, Py_ssize_t count, double* tile) except -1 nogil:
        # Returns the pairs of rows that it measured.
        cdef double* nearest = &self.found.nearest[start]
        cdef Py_ssize_t first = 0, height, r, c
        cdef double variance
        for r in range(count):
            nearest[r] = INFINITY
        while first < self.variances.shape[0]:
            height = self.to_means(first, &self.found.order[start], count, tile)
            for r in range(count):
                c = self.found.labels[start + r] - first
                if 0 <= c < height:
                    self.found.own[start + r] = tile[c * count + r] + self.variances[first + c]
                    tile[c * count + r] = INFINITY
            for c in range(height):
                variance = self.variances[first + c]
                for r in range(count):
                    nearest[r] = min(nearest[r], tile[c * count + r] + variance)
            first += height
        return 0

    cdef Py_ssize_t to_means(
        self, Py_ssize_t first, const int64_t* items, Py_ssize_t count, double* tile
    ) except -1 nogil:
        # Fill `tile[c * count + r]` for some means from the `first`, and return how many.
        cdef Py_ssize_t height = min(self.source.side, self.variances.shape[0] - first)
        cdef double* scratch = tile + 2 * self.area
        cdef Block block = Block(&self.mean_items[first], height, items, count, tile, count, scratch, False)
        self.source.fill(&block)
        return height


cdef class NearClusters(ByMeans):
    """Measures the positions in `rows` only against the clusters that a bound cannot rule out.

    The source's items are the `points`: the rows by position, and then the means. `moments.py` derives the
    bounds, and says what the other arrays are.
    """

    cdef const int64_t[::1] rows, positions
    cdef const double[::1] rounding, tails
    cdef const double[:, ::1] points, skews
    cdef const double[:, :, ::1] triangles

    def __init__(self, source, found, moments, points, higher, rows):
        ByMeans.__init__(self, source, found, moments.variances)
        self.points, self.rows, self.rounding = points, rows, moments.rounding
        self.triangles, self.skews, self.tails = higher or (None, None, None)
        self.positions = np.arange(source.n, dtype=np.int64)
        self.scratch_bytes += source.side * points.shape[1] * sizeof(double) if higher else 0

    def bound(self, Py_ssize_t cluster, int64_t row):
        """What the mean distance of a position to a cluster is at least. The tests check it."""
        cdef double[::1] offsets = np.empty(self.points.shape[1])
        cdef double bound = self.source.block(self.mean_items[cluster:], self.positions[row : row + 1])[0, 0]
        self.tighten(cluster, &row, 1, &offsets[0], &bound)
        return bound - self.rounding[cluster]

    cdef Py_ssize_t settle(self, Py_ssize_t start, Py_ssize_t count, double* tile) except -1 nogil:
        cdef const int64_t* rows = &self.rows[start]
        cdef int32_t[LONGEST_SIDE] likeliest
        cdef int64_t[LONGEST_SIDE] chosen
        cdef double[LONGEST_SIDE] bounds
        cdef Py_ssize_t side = self.source.side, pairs = 0, r, c, kept
        self.guess(rows, count, tile, likeliest)
        for c in range(self.variances.shape[0]):  # each row against its own cluster and its likeliest
            kept = 0
            for r in range(count):
                chosen[kept] = rows[r]
                kept += c == likeliest[r] or c == self.found.labels[rows[r]]
            pairs += self.measure(c, chosen, kept, tile + self.area)
        for c in range(self.variances.shape[0]):  # and then against the others that may be nearer
            if c % side == 0:
                self.to_means(c, rows, count, tile)
            kept = 0
            for r in range(count):
                chosen[kept], bounds[kept] = rows[r], tile[c % side * count + r]
                kept += c != likeliest[r] and c != self.found.labels[rows[r]]
            kept = self.keep_possible(c, chosen, bounds, kept)
            self.tighten(c, chosen, kept, tile + self.area, bounds)
            pairs += self.measure(c, chosen, self.keep_possible(c, chosen, bounds, kept), tile + self.area)
        return pairs

    cdef int guess(
        self, const int64_t* rows, Py_ssize_t count, double* tile, int32_t* likeliest
    ) except -1 nogil:
        # For each row, the other cluster that is nearest by its mean and variance.
        cdef double[LONGEST_SIDE] least
        cdef Py_ssize_t side = self.source.side, r, c
        cdef double estimate
        for r in range(count):
            least[r], likeliest[r] = INFINITY, self.found.labels[rows[r]] == 0
            self.found.nearest[rows[r]] = INFINITY
        for c in range(self.variances.shape[0]):
            if c % side == 0:
                self.to_means(c, rows, count, tile)
            for r in range(count):
                estimate = tile[c % side * count + r] ** 2 + self.variances[c]
                if estimate < least[r] and self.found.labels[rows[r]] != c:
                    least[r], likeliest[r] = estimate, c
        return 0

    cdef Py_ssize_t keep_possible(
        self, Py_ssize_t cluster, int64_t* chosen, double* bounds, Py_ssize_t count
    ) noexcept nogil:
        # Keep the rows to which this cluster may be the nearest.
        cdef Py_ssize_t r, kept = 0
        for r in range(count):
            chosen[kept], bounds[kept] = chosen[r], bounds[r]
            kept += bounds[r] - self.rounding[cluster] < self.found.nearest[chosen[r]]
        return kept

    cdef void tighten(
        self, Py_ssize_t cluster, const int64_t* chosen, Py_ssize_t count, double* offsets, double* bounds
    ) noexcept nogil:
        # Raise the distances of the chosen rows from the cluster's mean to Hoelder's bound. The innermost
        # loops are over the rows, so that they take vectors.
        cdef const double* mean = &self.points[self.mean_items[cluster], 0]
        cdef double[LONGEST_SIDE] forms, factors
        cdef double deviation = sqrt(self.variances[cluster]), second, variance, bound
        cdef Py_ssize_t r, j, i
        if self.tails is None or deviation == 0 or count == 0:
            return
        for r in range(count):
            forms[r] = 0
        for j in range(self.points.shape[1]):  # g'Cg - skew.g
            for r in range(count):
                offsets[j * count + r] = (self.points[chosen[r], j] - mean[j]) * (1 / deviation)
                factors[r] = -self.skews[cluster, j]
            for i in range(j + 1):
                for r in range(count):
                    factors[r] += self.triangles[cluster, j, i] * offsets[i * count + r]
            for r in range(count):
                forms[r] += factors[r] * offsets[j * count + r]
        for r in range(count):
            second, variance = (bounds[r] / deviation) ** 2 + 1, 4 * forms[r] + self.tails[cluster]
            bound = deviation * sqrt(second / (1 + variance / second / second))
            if bounds[r] < bound < INFINITY:  # powers may have overflowed
                bounds[r] = bound

    cdef Py_ssize_t measure(
        self, Py_ssize_t cluster, const int64_t* chosen, Py_ssize_t count, double* tile
    ) except -1 nogil:
        # The mean distances of the chosen rows to the cluster. Returns the pairs that this took.
        cdef double[LONGEST_SIDE] sums
        cdef Block block = Block(NULL, 0, chosen, count, tile, count, tile + self.area, False)
        cdef Py_ssize_t top = self.found.ends[cluster], stop = self.found.ends[cluster + 1], r, c
        for c in range(count):
            sums[c] = 0
        while count and top < stop:
            block.rows, block.n_rows = &self.positions[top], min(self.source.side, stop - top)
            self.source.fill(&block)
            for r in range(block.n_rows):
                for c in range(count):
                    sums[c] += tile[r * count + c]
            top += block.n_rows
        for c in range(count):
            record(self.found, chosen[c], cluster, sums[c])
        return count * (stop - self.found.ends[cluster])
