"""The nearest centres of sparse rows, or all their rdists, a vector of centres at a time.

An rdist is the centre's size, changed at each stored value. That is only an estimate, to within the rounding
of that size.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ...core.bitmask cimport list_few_bits
from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.simd cimport (
    LANES64, abs64, count_bits, f64v, first_bit, load64, lowest64, min64, not_above64, splat64, store64,
)
from ...core.tile cimport ABSOLUTES, CANCELLING, SQUARES, Norm, Real, round_up
from ...distances.centers cimport Centers, SearchStats, closest, sparse_rdist
from ...rows.row_reader cimport RowReader, Table, read_row, row_address, row_size
from .stats cimport STATS, write_stats

import numpy as np


cdef enum:
    BATCH = 32               # rows that are estimated before any is used, so that their waits overlap
    PADDED_VALUES = 1 << 15  # of the centres: up to here whole vectors for each column stay in the cache


cdef struct Panel:
    double* columns  # at `[column * pitch + centre]`
    double* sizes    # lanes past the last centre read any finite values, and are too large to be nearest
    Py_ssize_t pitch, vectors


cdef inline f64v add_change(Norm norm, f64v sums, double stored, const double* lanes) noexcept nogil:
    # The terms' sizes add up to at most five times the rdist and the centre's size.
    cdef f64v value = splat64(stored), center = load64(lanes)
    if norm == SQUARES:
        return sums + value * (value - splat64(2) * center)
    return sums + (abs64(value - center) - abs64(center))


cdef inline void estimate(
    Norm norm, Panel panel, const Real* values, const int32_t* columns, Py_ssize_t count, double* rdists
) noexcept nogil:
    cdef const double* lanes
    cdef f64v one, other
    cdef Py_ssize_t j, c = 0
    while c + LANES64 < panel.vectors * LANES64:
        one, other = load64(panel.sizes + c), load64(panel.sizes + c + LANES64)
        for j in range(count):
            lanes = panel.columns + c + columns[j] * panel.pitch
            one = add_change(norm, one, values[j], lanes)
            other = add_change(norm, other, values[j], lanes + LANES64)
        store64(rdists + c, one)
        store64(rdists + c + LANES64, other)
        c += 2 * LANES64
    if panel.vectors % 2:
        one, other = load64(panel.sizes + c), splat64(0)
        for j in range(count):  # in turn, so that neither sum waits
            one, other = other, add_change(norm, one, values[j], panel.columns + c + columns[j] * panel.pitch)
        store64(rdists + c, one + other)


cdef inline void estimate_row(
    Norm norm, Panel panel, const Table* table, Py_ssize_t i, double* rdists, double* scratch
) noexcept nogil:
    cdef const int32_t* columns = table.columns + table.starts[i]
    if table.plain_size == 4:
        estimate(norm, panel, <const float*>row_address(table, i), columns, row_size(table, i), rdists)
    else:
        estimate(norm, panel, read_row(table, i, scratch), columns, row_size(table, i), rdists)


cdef inline f64v with_error(Panel panel, const double* rdists, Py_ssize_t v, double rounding) noexcept nogil:
    cdef f64v some = load64(rdists + v * LANES64)
    return some + splat64(rounding) * (abs64(some) + load64(panel.sizes + v * LANES64))


cdef inline Py_ssize_t list_candidates(
    Panel panel, const double* rdists, Py_ssize_t stored, int32_t* listed
) noexcept nogil:
    # The centres that may be nearest. A single one is found without a branch, which would be a coin toss.
    # An estimate is a sum of `stored` + 1 terms with up to three roundings each, whose sizes add up to at
    # most five times the rdist and the centre's size. `rounding` is 16 units of 2^-53 for each rounding that
    # a term can meet, which leaves 11 for the error of the `sparse_rdist` that decides.
    cdef double rounding = (stored + 4) * 2.0 ** -49
    cdef f64v limit = splat64(INFINITY)
    cdef Py_ssize_t v, count = 0, single = 0
    cdef unsigned lanes
    for v in range(panel.vectors):
        limit = min64(limit, with_error(panel, rdists, v, rounding))
    limit = splat64(lowest64(limit) + 1e-300)
    for v in range(panel.vectors):
        lanes = not_above64(with_error(panel, rdists, v, -rounding), limit)
        count += count_bits(lanes)
        single += (v * LANES64 + first_bit(lanes | 1 << LANES64)) * (lanes != 0)
    listed[0] = single
    if count > 1:
        for v in range(panel.vectors):
            lanes = not_above64(with_error(panel, rdists, v, -rounding), limit)
            listed += list_few_bits(lanes, v * LANES64, listed)
    return count


@cython.final
cdef class SparseAllCenters(Step):
    """As `AllCenters`, for sparse rows. Run `pack` first whenever the centres have moved."""

    cdef RowReader reader
    cdef Centers centers
    cdef int32_t[::1] labels
    cdef double[:, ::1] out
    cdef double[::1] room
    cdef Panel panel

    def __init__(self, RowReader reader, Centers centers, labels, out):
        cdef Py_ssize_t width = round_up(centers.k, LANES64), d = centers.d
        cdef Py_ssize_t pitch = width if d * width <= PADDED_VALUES else centers.k
        self.reader, self.centers, self.labels, self.out = reader, centers, labels, out
        self.scratch_bytes, self.results = 8 * ((BATCH + 1) * width + d), STATS
        self.room = np.zeros(width + d * pitch + 2 * LANES64)
        cdef double* sizes = &self.room[-<size_t>&self.room[0] % sizeof(f64v) // 8]
        self.panel = Panel(sizes + width, sizes, pitch, width // LANES64)
        store64(sizes + width - LANES64, splat64(1e305))

    def pack(self):
        """A step over the columns."""
        cdef Py_ssize_t c
        for c in range(self.centers.k):
            self.panel.sizes[c] = self.centers.sizes[c, 0]
        return bind(self, <Method>SparseAllCenters.pack_columns)

    cdef int pack_columns(self, Task* task) except -1 nogil:
        cdef Py_ssize_t c, j, k = self.centers.k, d = self.centers.d
        for j in range(task.start, task.stop):
            for c in range(k):
                self.panel.columns[j * self.panel.pitch + c] = self.centers.values[c * d + j]
        return 0

    cdef int run(self, Task* task) except -1 nogil:
        cdef Table table = self.reader.table
        cdef Panel panel = self.panel
        cdef Py_ssize_t i, end, count, nearest, start = task.start, width = panel.vectors * LANES64
        cdef double* batch = <double*>task.scratch
        cdef int32_t* candidates = <int32_t*>(batch + BATCH * width)
        cdef double* scratch = batch + (BATCH + 1) * width
        cdef double* rdists
        cdef const double* values
        cdef SearchStats stats = SearchStats(0, 0, 0, 0)
        while start < task.stop:
            end = min(start + BATCH, task.stop)
            for i in range(start, end):
                if self.centers.norm == SQUARES:
                    estimate_row(SQUARES, panel, &table, i, batch + (i - start) * width, scratch)
                else:
                    estimate_row(ABSOLUTES, panel, &table, i, batch + (i - start) * width, scratch)
            for i in range(start, end):
                rdists = batch + (i - start) * width
                count = list_candidates(panel, rdists, row_size(&table, i), candidates)
                if self.labels is None:
                    self.write_row(i, rdists, candidates, count, scratch)
                    continue
                if count > 1:
                    values = read_row(&table, i, scratch)
                    nearest = closest(self.centers, candidates, count, &table, i, values, rdists, &stats)
                    candidates[0] = candidates[nearest]
                stats.moved += candidates[0] != self.labels[i]
                self.labels[i] = candidates[0]
            start = end
        write_stats(task.result, stats)
        return 0

    cdef inline void write_row(
        self, Py_ssize_t i, double* rdists, const int32_t* candidates, Py_ssize_t count, double* scratch
    ) noexcept nogil:
        # Estimates that have lost digits, or would decide a near tie, give way to `sparse_rdist`.
        cdef const Table* table = &self.reader.table
        cdef const double* values = NULL
        cdef Py_ssize_t c
        if count > 1:
            for c in range(count):
                rdists[candidates[c]] = -1
        for c in range(self.centers.k):
            if rdists[c] * CANCELLING < self.panel.sizes[c]:
                values = read_row(table, i, scratch) if values == NULL else values
                rdists[c] = sparse_rdist(self.centers, c, table, i, values)
            self.out[i, c] = rdists[c]
