"""Sums of each cluster's dense rows, kept up to date from the rows that change cluster: see sums.pxd."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy

from ...core.bitmask cimport SPARE_PLACES, list_bits
from ...core.dispatcher cimport Method, Task, bind
from ...core.simd cimport LANES32, LANES64, equal_lanes, first_bit, i32v, prefetch, splat64, store64
from ...core.tile cimport Real, round_up
from ...distances.centers cimport Centers
from ...rows.row_reader cimport Table, prefetch_row, read_row, row_address, rows_ahead
from .cluster_passes cimport BLOCK, ClusterPass, Part, serves
from .sums cimport Layout, Sums, add_sums, columns_of, enter, enter_present, move_to_mean

import numpy as np

SUMS_HEAD = sizeof(Sums) // sizeof(double)


cdef inline void transfer(
    Sums* source, Sums* target, Layout layout, const Real* values, double weight, const char* upcoming
) noexcept nogil:
    if source != NULL:
        enter(source, layout, values, -weight, <const Real*>upcoming)
    if target != NULL:
        enter(target, layout, values, weight, <const Real*>upcoming)


cdef inline void transfer_incomplete(
    Sums* source, Sums* target, Layout layout, const double* values, double weight, double* padded
) noexcept nogil:
    cdef Py_ssize_t j
    if values != padded:
        memcpy(padded, values, layout.d * sizeof(double))
    for j in range(layout.d, layout.padded_d):
        padded[j] = NAN
    if source != NULL:
        enter_present(source, layout, padded, -weight)
    if target != NULL:
        enter_present(target, layout, padded, weight)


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
    cdef const uint8_t[::1] touched
    cdef double[:, ::1] mean_view, weights_and_costs
    cdef unsigned char[::1] spoilt
    cdef Layout layout
    cdef readonly object means, cluster_weights, costs  # an empty cluster's mean is its centre

    def __init__(self, reader, weights, labels, counted, Centers centers, bint incomplete):
        """`counted` is room for as many labels, all -1. `incomplete` says that some values are NaN."""
        padded_d = round_up(centers.d, LANES64)
        record_size = SUMS_HEAD + (4 if incomplete else 2) * padded_d
        super().__init__(reader, weights, labels, centers, record_size)
        self.layout = Layout(centers.d, padded_d, record_size * sizeof(double), incomplete)
        self.scratch_bytes, self.touched = padded_d * sizeof(double), None
        self.counted, self.spoilt = counted, np.zeros(centers.k, np.uint8)
        self.mean_view = self.means = np.empty((centers.k, centers.d))
        self.weights_and_costs = self.cluster_weights, self.costs = np.empty((2, centers.k))

    def look_only_at(self, touched):
        """Give a flag for each 64 rows, which is 0 if none has a new label. None means all rows."""
        self.touched = touched

    cdef inline Sums* sums_at(self, Py_ssize_t shard, Py_ssize_t c) noexcept nogil:
        return <Sums*>&self.records[shard, c, 0]

    cdef void add_rows(self, Part part, double* scratch) noexcept nogil:
        cdef const int32_t* labels = &self.labels[0]
        cdef const int32_t* counted = &self.counted[0]
        cdef int32_t[2 * BLOCK + SPARE_PLACES] movers
        cdef Py_ssize_t i, line, count = 0
        cdef Py_ssize_t start = self.start + part.shard * BLOCK, step = self.shards * BLOCK
        cdef uint64_t now = self.touched_in(start), upcoming, bits
        while start < self.stop:
            upcoming = bits = self.touched_in(start + step)
            while bits:
                i = start + step + 64 * first_bit(bits)
                for line in range(0, 64, 16):
                    prefetch(labels + i + line)
                    prefetch(counted + i + line)
                bits &= bits - 1
            while now:
                i = start + 64 * first_bit(now)
                count += list_bits(differing(labels + i, counted + i, self.stop - i), i, &movers[count])
                now &= now - 1
            start, now = start + step, upcoming
            if count >= BLOCK or start >= self.stop:
                self.move_rows(part, movers, count, scratch)
                count = 0

    cdef inline uint64_t touched_in(self, Py_ssize_t start) noexcept nogil:
        # A bit for each 64 rows of the block from `start` that may have a new label.
        cdef Py_ssize_t word, words = max(min(<Py_ssize_t>BLOCK, self.stop - start) + 63, 0) // 64
        cdef uint64_t bits = 0
        if self.touched is None:
            return (<uint64_t>1 << words) - 1
        for word in range(words):
            bits |= <uint64_t>self.touched[start // 64 + word] << word
        return bits

    cdef void move_rows(self, Part part, int32_t* movers, Py_ssize_t count, double* scratch) noexcept nogil:
        cdef Table table = self.reader.table
        table.starts = NULL  # as it is, but now the compiler knows
        cdef Layout layout = self.layout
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
                if layout.incomplete:
                    transfer_incomplete(source, target, layout, read_row(&table, i, scratch), weight, scratch)
                elif table.plain32:
                    transfer(source, target, layout, <const float*>row_address(&table, i), weight, upcoming)
                else:
                    transfer(source, target, layout, read_row(&table, i, scratch), weight, upcoming)
            if alone:
                counted[i] = labels[i]

    cdef void add_record(self, double* total, const double* record) noexcept nogil:
        if (<Sums*>record).count:
            add_sums(<Sums*>total, <Sums*>record, self.layout)

    cdef void finish(self, double* total, Py_ssize_t c, Task* task) noexcept nogil:
        cdef Sums* sums = <Sums*>total
        cdef double* point = <double*>task.scratch
        cdef Py_ssize_t d = self.layout.d
        store64(point + self.layout.padded_d - LANES64, splat64(0))
        memcpy(point, self.centers.values + c * d, d * sizeof(double))
        self.spoilt[c] = not move_to_mean(sums, self.layout, point, &self.weights_and_costs[1, c])
        memcpy(&self.mean_view[c, 0], point, d * sizeof(double))
        self.weights_and_costs[0, c] = sums.weight
        task.result[0] += self.spoilt[c] * sums.count

    def commit(self):
        """A step over the rows, which notes each as counted under its label."""
        self.spoilt[:] = False
        return bind(self, <Method>RunningSums.note_counted)

    def reopen(self, bint about_mean):
        """Empty the spoilt sums, to be anchored at a row or at the mean. Returns a step over the rows."""
        cdef Sums* sums
        cdef Py_ssize_t c, shard, d = self.layout.d
        self.touched = None
        for c in range(self.centers.k):
            if not self.spoilt[c]:
                continue
            for shard in range(self.shards):
                sums = self.sums_at(shard, c)
                self.begin(<double*>sums, c)
                memcpy(columns_of(sums, self.layout).anchors, &self.mean_view[c, 0], d * sizeof(double))
                sums.anchored = about_mean
        return bind(self, <Method>RunningSums.note_counted)

    cdef int note_counted(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(task.start, task.stop):
            self.counted[i] = -1 if self.spoilt[self.labels[i]] else self.labels[i]
        return 0
