"""Sums of each cluster's dense rows, kept up to date from the rows that change cluster.

A record sums its rows as offsets from an anchor, the first row to join. That keeps the digits at any
offset, is exact on integers, and gives the cost without a pass over the rows.
"""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from ...core.bitmask cimport SPARE_PLACES, list_bits
from ...core.dispatcher cimport Method, Task, bind
from ...core.simd cimport (
    LANES32, LANES64, equal_lanes, f64v, i32v, load64, multiply_add, prefetch, splat64, store64, total64,
)
from ...core.tile cimport Real, load_wide, round_up
from ...distances.centers cimport Centers
from ...rows.row_reader cimport Table, prefetch_row, read_row, row_address, rows_ahead
from .cluster_passes cimport BLOCK, MOST_TURNOVER, ClusterPass, Part, anchored_mean, serves
from .sums cimport Sums, add_present_sums, anchor_of, enter_present, write_present

import numpy as np

SUMS_HEAD = sizeof(Sums) // sizeof(double)


cdef inline void clear(Sums* sums, Py_ssize_t d) noexcept nogil:
    memset(sums, 0, sizeof(Sums) + 2 * d * sizeof(double))


cdef inline void enter(
    Sums* sums, const Real* values, double weight, Py_ssize_t d, const Real* upcoming
) noexcept nogil:
    # A negative weight takes the row out. The `upcoming` row is fetched meanwhile.
    cdef double* anchor = anchor_of(sums)
    cdef double* offset_sums = anchor + d
    cdef f64v offsets, lanes = splat64(0), more_lanes = splat64(0)
    cdef double offset, squares = 0
    cdef Py_ssize_t j = 0
    if not sums.anchored:
        for j in range(d):
            anchor[j] = values[j]
        j = 0
        sums.anchored = True
    if d >= LANES64:
        while j + LANES64 <= d:
            prefetch(upcoming + j)
            offsets = load_wide(values + j) - load64(anchor + j)
            store64(offset_sums + j, load64(offset_sums + j) + offsets * splat64(weight))
            lanes, more_lanes = more_lanes, lanes + offsets * offsets  # in turn, so that neither waits
            j += LANES64
        squares = total64(lanes + more_lanes)
    while j < d:
        offset = values[j] - anchor[j]
        squares = multiply_add(offset, offset, squares)
        offset_sums[j] = multiply_add(offset, weight, offset_sums[j])
        j += 1
    sums.weight += weight
    sums.squares = multiply_add(weight, squares, sums.squares)
    sums.weight_turnover += abs(weight)
    sums.squares_turnover = multiply_add(abs(weight), squares, sums.squares_turnover)
    sums.count += 1 if weight > 0 else -1
    if sums.count == 0:
        clear(sums, d)


cdef inline void transfer(
    Sums* source, Sums* target, const Real* values, double weight, Py_ssize_t d, const char* upcoming
) noexcept nogil:
    if source != NULL:
        enter(source, values, -weight, d, <const Real*>upcoming)
    if target != NULL:
        enter(target, values, weight, d, <const Real*>upcoming)


cdef inline void add_sums(Sums* total, Sums* more, Py_ssize_t d) noexcept nogil:
    if total.count == 0:
        memcpy(total, more, sizeof(Sums) + 2 * d * sizeof(double))
        return
    cdef const double* source = anchor_of(more)
    cdef double* target = anchor_of(total)
    cdef double shift, apart = 0, cross = 0
    cdef Py_ssize_t j
    for j in range(d):
        shift = source[j] - target[j]
        apart += shift * shift
        cross += shift * source[d + j]
        target[d + j] += source[d + j] + more.weight * shift
    total.squares += more.squares + 2 * cross + more.weight * apart
    total.squares_turnover += more.squares_turnover + more.weight_turnover * apart
    total.weight += more.weight
    total.weight_turnover += more.weight_turnover
    total.count += more.count


cdef inline double excess_cost(Sums* sums, const double* point, Py_ssize_t d) noexcept nogil:
    # What it costs that `point` is not the mean, which is not rounded here.
    cdef const double* anchor = anchor_of(sums)
    cdef double offset, squares, inverse_weight = 1 / sums.weight
    cdef f64v offsets, lanes = splat64(0)
    cdef Py_ssize_t j = 0
    while j + LANES64 <= d:
        offsets = (load64(point + j) - load64(anchor + j)) - load64(anchor + d + j) * splat64(inverse_weight)
        lanes += offsets * offsets
        j += LANES64
    squares = total64(lanes)
    while j < d:
        offset = (point[j] - anchor[j]) - anchor[d + j] * inverse_weight
        squares += offset * offset
        j += 1
    return sums.weight * squares


cdef inline uint64_t differing(const int32_t* a, const int32_t* b, Py_ssize_t count) noexcept nogil:
    # A bit for each of the next 64 places, of the `count` that are left.
    cdef uint64_t same = 0
    cdef Py_ssize_t v
    if count < 64:
        for v in range(count):
            same |= <uint64_t>(a[v] == b[v]) << v
        return same ^ ((<uint64_t>1 << count) - 1)
    for v in range(64 // LANES32):
        same |= <uint64_t>equal_lanes((<const i32v*>a)[v], (<const i32v*>b)[v]) << v * LANES32
    return ~same


cdef inline Py_ssize_t keep_served(
    Part part, const int32_t* labels, const int32_t* counted, int32_t* movers, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t place, i, kept = 0
    for place in range(count):
        i = movers[kept] = movers[place]
        kept += serves(part, labels[i]) | serves(part, counted[i])
    return kept


@cython.final
cdef class RunningSums(ClusterPass):
    """A pass enters only the rows whose label differs from the one that they were counted under.

    With more than one group of clusters, `commit` must follow it. `merge` also writes the means, weights and
    costs. Its result is the number of rows in clusters whose sums rounding has spoilt.
    """

    cdef int32_t[::1] counted
    cdef double[:, ::1] mean_view, weights_and_costs
    cdef unsigned char[::1] spoilt
    cdef Py_ssize_t padded_d  # of the sums of incomplete rows; 0 for whole ones
    cdef readonly object means, cluster_weights, costs  # an empty cluster's mean is its centre

    def __init__(self, reader, weights, labels, counted, Centers centers, bint incomplete):
        """`counted` is room for as many labels, all -1. `incomplete` says that some values are NaN."""
        self.padded_d = round_up(centers.d, LANES64) if incomplete else 0
        super().__init__(reader, weights, labels, centers, SUMS_HEAD + (4 * self.padded_d or 2 * centers.d))
        self.scratch_bytes += LANES64 * sizeof(double)
        self.counted, self.spoilt = counted, np.zeros(centers.k, np.uint8)
        self.mean_view = self.means = np.empty((centers.k, centers.d))
        self.weights_and_costs = self.cluster_weights, self.costs = np.empty((2, centers.k))

    cdef inline Sums* sums_at(self, Py_ssize_t shard, Py_ssize_t c) noexcept nogil:
        return <Sums*>&self.records[shard, c, 0]

    cdef void add_rows(self, Part part, double* scratch) noexcept nogil:
        cdef const int32_t* labels = &self.labels[0]
        cdef const int32_t* counted = &self.counted[0]
        cdef int32_t[2 * BLOCK + SPARE_PLACES] movers
        cdef Py_ssize_t i, line, count = 0
        cdef Py_ssize_t start = self.start + part.shard * BLOCK, step = self.shards * BLOCK
        while start < self.stop:
            for i in range(start, min(start + BLOCK, self.stop), 64):
                for line in range(0, 64, 16):  # of the shard's next block
                    prefetch(labels + i + step + line)
                    prefetch(counted + i + step + line)
                count += list_bits(differing(labels + i, counted + i, self.stop - i), i, &movers[count])
            start += step
            if count >= BLOCK or start >= self.stop:
                self.move_rows(part, movers, count, scratch)
                count = 0

    cdef void move_rows(self, Part part, int32_t* movers, Py_ssize_t count, double* scratch) noexcept nogil:
        cdef Table table = self.reader.table
        table.starts = NULL  # as it is, but now the compiler knows
        cdef const int32_t* labels = &self.labels[0]
        cdef int32_t* counted = &self.counted[0]
        cdef bint weighted = self.weights is not None, alone = self.groups == 1
        cdef Sums* source
        cdef Sums* target
        cdef char* records = <char*>self.sums_at(part.shard, 0)
        cdef Py_ssize_t place, i, stride = self.records.strides[1], ahead = rows_ahead(&table)
        cdef const char* upcoming
        cdef double weight
        if not alone:
            count = keep_served(part, labels, counted, movers, count)
        for place in range(min(ahead, count)):
            prefetch_row(&table, movers[place])
        for place in range(count):
            prefetch_row(&table, movers[min(place + ahead, count - 1)])
            i = movers[place]
            weight = self.weights[i] if weighted else 1
            if weight > 0:
                source = <Sums*>(records + counted[i] * stride) if serves(part, counted[i]) else NULL
                target = <Sums*>(records + labels[i] * stride) if serves(part, labels[i]) else NULL
                upcoming = row_address(&table, movers[min(place + 2, count - 1)])
                if self.padded_d:
                    self.transfer_incomplete(source, target, read_row(&table, i, scratch), weight, scratch)
                elif table.plain32:
                    transfer(source, target, <const float*>row_address(&table, i), weight, table.d, upcoming)
                else:
                    transfer(source, target, read_row(&table, i, scratch), weight, table.d, upcoming)
            if alone:
                counted[i] = labels[i]

    cdef void transfer_incomplete(
        self, Sums* source, Sums* target, const double* values, double weight, double* padded
    ) noexcept nogil:
        cdef Py_ssize_t j
        if values != padded:
            memcpy(padded, values, self.centers.d * sizeof(double))
        for j in range(self.centers.d, self.padded_d):
            padded[j] = NAN
        if source != NULL:
            enter_present(source, padded, -weight, self.padded_d)
        if target != NULL:
            enter_present(target, padded, weight, self.padded_d)

    def commit(self):
        """A step over the rows, which notes each as counted under its label."""
        return bind(self, <Method>RunningSums.commit_rows)

    cdef int commit_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t size = (task.stop - task.start) * sizeof(int32_t)
        memcpy(&self.counted[task.start], &self.labels[task.start], size)
        return 0

    cdef int merge_clusters(self, Task* task) except -1 nogil:
        cdef Sums* total
        cdef Py_ssize_t c, shard, d = self.centers.d
        for c in range(task.start, task.stop):
            total = self.sums_at(self.records.shape[0] - 1, c)
            if self.shards > 1:
                self.begin(<double*>total, c)
                for shard in range(self.shards):
                    if self.padded_d:
                        add_present_sums(total, self.sums_at(shard, c), self.padded_d)
                    elif self.sums_at(shard, c).count:
                        add_sums(total, self.sums_at(shard, c), d)
            self.spoilt[c] = not self.write_cluster(c, total)
            if self.spoilt[c]:
                task.result[0] += total.count
        return 0

    cdef bint write_cluster(self, Py_ssize_t c, Sums* total) noexcept nogil:
        # Returns whether the sums are sound.
        cdef Py_ssize_t j, d = self.centers.d
        cdef const double* anchor = anchor_of(total)
        cdef const double* center = self.centers.values + c * d
        cdef double* mean = &self.mean_view[c, 0]
        cdef double weight = total.weight
        self.weights_and_costs[0, c], self.weights_and_costs[1, c] = weight, 0
        if total.count == 0:
            memcpy(mean, center, d * sizeof(double))
            return True
        if self.padded_d:
            return write_present(total, center, d, self.padded_d, mean, &self.weights_and_costs[1, c])
        for j in range(d):
            mean[j] = anchored_mean(anchor[j], anchor[d + j], weight, weight)
        cdef double scatter = max(total.squares - excess_cost(total, anchor, d), 0.0)
        self.weights_and_costs[1, c] = scatter + excess_cost(total, center, d)
        cdef bint weight_is_sound = total.weight_turnover <= MOST_TURNOVER * weight
        return weight_is_sound and total.squares_turnover <= MOST_TURNOVER * scatter

    def reopen(self, bint about_mean):
        """Empty the spoilt sums, to be anchored at a row or at the mean. Returns a step over the rows."""
        cdef Sums* sums
        cdef Py_ssize_t c, shard, d = self.centers.d
        for c in np.flatnonzero(self.spoilt):
            for shard in range(self.shards):
                sums = self.sums_at(shard, c)
                self.begin(<double*>sums, c)
                memcpy(anchor_of(sums), &self.mean_view[c, 0], d * sizeof(double))
                sums.anchored = about_mean
        return bind(self, <Method>RunningSums.uncount_rows)

    cdef int uncount_rows(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.counted[i] = -1 if self.spoilt[self.labels[i]] else self.labels[i]
        return 0
