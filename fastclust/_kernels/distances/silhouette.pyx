"""Each row's mean distance to its own cluster, itself included, and to the nearest other, by three routes.

Rows are known by their positions in the order of the clusters.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t

from ..core.dispatcher cimport Step, Task
from ..core.simd cimport LANES64, f64v, load64, splat64, store64, total64
from ..core.tile cimport PANEL64
from ..core.transpose cimport complete_square
from .all_pairs cimport Sweep
from .source cimport LONGEST_SIDE, Block, RowSource, Source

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

    def __init__(self, source, Silhouettes found):
        Sweep.__init__(self, source, found.order)
        self.found, self.running, self.in_waves = found, np.zeros(self.n), True
        found.nearest[:] = INFINITY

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

    The last items of the source are the means.
    """

    cdef Source source
    cdef Silhouettes found
    cdef const double[::1] variances
    cdef const int64_t[::1] mean_items

    def __init__(self, Source source, Silhouettes found, variances):
        self.source, self.found, self.variances = source, found, variances
        self.mean_items = np.arange(source.n - len(variances), source.n, dtype=np.int64)
        self.scratch_bytes = (source.side * source.side + source.scratch_size) * sizeof(double)

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t side = self.source.side, start = task.start
        cdef double* tile = <double*>task.scratch
        while start < task.stop:
            self.settle(start, min(side, task.stop - start), tile, tile + side * side)
            start += side
        return 0

    cdef int settle(self, Py_ssize_t start, Py_ssize_t count, double* tile, double* scratch) except -1 nogil:
        cdef double* nearest = &self.found.nearest[start]
        cdef Py_ssize_t first = 0, height, r, c
        cdef double variance
        for r in range(count):
            nearest[r] = INFINITY
        while first < self.variances.shape[0]:
            height = self.to_means(first, &self.found.order[start], count, tile, scratch)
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
        self, Py_ssize_t first, const int64_t* items, Py_ssize_t count, double* tile, double* scratch
    ) except -1 nogil:
        # Fill `tile[c * count + r]` for some means from the `first`, and return how many.
        cdef Py_ssize_t height = min(self.source.side, self.variances.shape[0] - first)
        cdef Block block = Block(&self.mean_items[first], height, items, count, tile, count, scratch, False)
        self.source.fill(&block)
        return height


# Some positions, and the memory in which one thread works on them.
cdef struct Batch:
    const int64_t* rows
    Py_ssize_t count
    double* to_means
    double* tile
    double* scratch
    double pairs  # measured so far


cdef class NearClusters(ByMeans):
    """Measures the positions in `rows` only against the clusters that a bound cannot rule out.

    The source's items are the rows by position, and then the means. A task gives the pairs
    that it measured. `moments.py` derives the bounds, and says what the last three arrays are.
    """

    cdef RowSource points
    cdef const int64_t[::1] rows, positions
    cdef const double[:, ::1] skews
    cdef const double[:, :, ::1] covariances
    cdef const double[::1] rounding, tails
    cdef bint fourth_order

    def __init__(
        self, RowSource source, found, variances, rows, rounding, covariances=None, skews=None, tails=None
    ):
        ByMeans.__init__(self, source, found, variances)
        self.points, self.rows, self.rounding = source, rows, rounding
        self.covariances, self.skews, self.tails = covariances, skews, tails
        self.positions, self.fourth_order = np.arange(source.n, dtype=np.int64), tails is not None
        self.scratch_bytes += source.side * source.side * sizeof(double)
        self.results = 1

    def bound(self, Py_ssize_t cluster, int64_t row):
        """What the mean distance of a position to a cluster is at least. The tests check it."""
        cdef double[PANEL64] bounds
        cdef double[::1] panel = self.source.new_scratch()
        bounds[0] = self.source.block(self.mean_items[cluster : cluster + 1], np.array([row], np.int64))[0, 0]
        self.tighten(cluster, &row, 1, &panel[0], bounds)
        return bounds[0] - self.rounding[cluster]

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t side = self.source.side, start = task.start
        cdef int32_t[LONGEST_SIDE] likeliest
        cdef Batch batch
        batch.pairs, batch.to_means = 0, <double*>task.scratch
        batch.tile = batch.to_means + side * side
        batch.scratch = batch.tile + side * side
        while start < task.stop:
            batch.rows, batch.count = &self.rows[start], min(side, task.stop - start)
            self.guess(&batch, likeliest)
            self.measure_first(&batch, likeliest)
            self.measure_rest(&batch, likeliest)
            start += side
        task.result[0] = batch.pairs
        return 0

    cdef int guess(self, Batch* batch, int32_t* likeliest) except -1 nogil:
        # For each row, the other cluster that is nearest by its mean and variance.
        cdef double[LONGEST_SIDE] least
        cdef Py_ssize_t first = 0, height, r, c
        cdef double estimate
        for r in range(batch.count):
            least[r], likeliest[r] = INFINITY, self.found.labels[batch.rows[r]] == 0
            self.found.nearest[batch.rows[r]] = INFINITY
        while first < self.variances.shape[0]:
            height = self.to_means(first, batch.rows, batch.count, batch.to_means, batch.scratch)
            for c in range(height):
                for r in range(batch.count):
                    estimate = batch.to_means[c * batch.count + r] ** 2 + self.variances[first + c]
                    if estimate < least[r] and self.found.labels[batch.rows[r]] != first + c:
                        least[r], likeliest[r] = estimate, first + c
            first += height
        return 0

    cdef int measure_first(self, Batch* batch, const int32_t* likeliest) except -1 nogil:
        # Each row against its own cluster and its likeliest.
        cdef int64_t[LONGEST_SIDE] chosen
        cdef Py_ssize_t r, c, count
        for c in range(self.variances.shape[0]):
            count = 0
            for r in range(batch.count):
                chosen[count] = batch.rows[r]
                count += c == likeliest[r] or c == self.found.labels[batch.rows[r]]
            self.measure(batch, c, chosen, count)
        return 0

    cdef int measure_rest(self, Batch* batch, const int32_t* likeliest) except -1 nogil:
        cdef int64_t[LONGEST_SIDE] chosen
        cdef double[LONGEST_SIDE] bounds
        cdef Py_ssize_t first = 0, height, r, c, count
        while first < self.variances.shape[0]:
            height = self.to_means(first, batch.rows, batch.count, batch.to_means, batch.scratch)
            for c in range(first, first + height):
                count = 0
                for r in range(batch.count):
                    chosen[count] = batch.rows[r]
                    bounds[count] = batch.to_means[(c - first) * batch.count + r]
                    count += c != likeliest[r] and c != self.found.labels[batch.rows[r]]
                count = self.keep_possible(c, chosen, bounds, count)
                self.tighten(c, chosen, count, batch.scratch, bounds)
                self.measure(batch, c, chosen, self.keep_possible(c, chosen, bounds, count))
            first += height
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
        self, Py_ssize_t cluster, const int64_t* chosen, Py_ssize_t count, double* panel, double* bounds
    ) noexcept nogil:
        # Raise the distances of the chosen rows from the cluster's mean to Hoelder's bound.
        cdef double[PANEL64] forms
        cdef double deviation = sqrt(self.variances[cluster]), second, variance, bound
        cdef Py_ssize_t r
        if not self.fourth_order or deviation == 0:
            return
        for r in range(count):
            if r % PANEL64 == 0:
                self.points.pack(chosen + r, min(count - r, <Py_ssize_t>PANEL64), panel)
                self.quadratic_forms(cluster, deviation, panel, forms)
            second, variance = (bounds[r] / deviation) ** 2 + 1, 4 * forms[r % PANEL64] + self.tails[cluster]
            bound = deviation * sqrt(second / (1 + variance / second / second))
            if bounds[r] < bound < INFINITY:  # powers may have overflowed
                bounds[r] = bound

    cdef void quadratic_forms(
        self, Py_ssize_t cluster, double deviation, double* panel, double* out
    ) noexcept nogil:
        # g'Cg - skew.g for each row of the panel, with g its offset from the mean in deviations.
        cdef const double* mean = self.points.row(self.mean_items[cluster], panel, 0)
        cdef const double* covariances
        cdef f64v[2] earlier, total
        cdef f64v offset
        cdef Py_ssize_t j, i, v
        total[0] = total[1] = splat64(0)
        for j in range(self.points.d):
            covariances = &self.covariances[cluster, j, 0]
            earlier[0] = earlier[1] = splat64(0)
            for i in range(j):
                for v in range(2):
                    earlier[v] += splat64(covariances[i]) * load64(panel + i * PANEL64 + v * LANES64)
            for v in range(2):
                offset = (load64(panel + j * PANEL64 + v * LANES64) - splat64(mean[j])) / splat64(deviation)
                store64(panel + j * PANEL64 + v * LANES64, offset)
                earlier[v] = splat64(2) * earlier[v] + splat64(covariances[j]) * offset
                total[v] += offset * (earlier[v] - splat64(self.skews[cluster, j]))
        for v in range(2):
            store64(out + v * LANES64, total[v])

    cdef int measure(
        self, Batch* batch, Py_ssize_t cluster, const int64_t* chosen, Py_ssize_t count
    ) except -1 nogil:
        # The mean distances of the chosen rows to the cluster.
        cdef double[LONGEST_SIDE] sums
        cdef Block block = Block(NULL, 0, chosen, count, batch.tile, count, batch.scratch, False)
        cdef Py_ssize_t top = self.found.ends[cluster], stop = self.found.ends[cluster + 1], r, c
        if count == 0:
            return 0
        batch.pairs += count * (stop - top)
        for c in range(count):
            sums[c] = 0
        while top < stop:
            block.rows, block.n_rows = &self.positions[top], min(self.source.side, stop - top)
            self.source.fill(&block)
            for r in range(block.n_rows):
                for c in range(count):
                    sums[c] += batch.tile[r * count + c]
            top += block.n_rows
        for c in range(count):
            record(self.found, chosen[c], cluster, sums[c])
        return 0
