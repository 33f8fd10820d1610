"""The nearest centres of sparse rows, or all their gaps, from the estimates of sparse_panel.pxd."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ...core.bitmask cimport list_few_bits
from ...core.simd cimport (
    LANES64, abs64, count_bits, f64v, first_bit, load64, lowest64, min64, not_above64, splat64, store64,
)
from ...core.tile cimport CANCELLING, round_up
from ...distances.centers cimport Centers, SearchStats, closest, sparse_rdist
from ...rows.row_reader cimport RowReader, Table, read_row, row_size
from .sparse_panel cimport BATCH, Panel, estimate_rows, no_size

import numpy as np


cdef enum:
    PADDED_VALUES = 1 << 15  # of the centres: up to here whole vectors for each column stay in the cache


cdef inline f64v with_error(Panel panel, const double* gaps, Py_ssize_t v, double rounding) noexcept nogil:
    cdef f64v some = load64(gaps + v * LANES64)
    return some + splat64(rounding) * (abs64(some) + load64(panel.sizes + v * LANES64))


cdef inline Py_ssize_t list_rivals(
    Panel panel, const double* gaps, Py_ssize_t stored, int32_t* listed
) noexcept nogil:
    # The centres that may be nearest. A single one is found without a branch, which would be a coin toss.
    cdef double rounding = (stored + 4) * 2.0 ** -49
    cdef f64v limit = splat64(INFINITY)
    cdef Py_ssize_t v, count = 0, single = 0
    cdef unsigned lanes
    for v in range(panel.vectors):
        limit = min64(limit, with_error(panel, gaps, v, rounding))
    limit = splat64(lowest64(limit) + 1e-300)
    for v in range(panel.vectors):
        lanes = not_above64(with_error(panel, gaps, v, -rounding), limit)
        count += count_bits(lanes)
        single += (v * LANES64 + first_bit(lanes | 1 << LANES64)) * (lanes != 0)
    listed[0] = single
    for v in range(panel.vectors if count > 1 else 0):
        lanes = not_above64(with_error(panel, gaps, v, -rounding), limit)
        listed += list_few_bits(lanes, v * LANES64, listed)
    return count


@cython.final
cdef class SparseLanes:
    """`pack` all columns whenever the centres have moved."""

    cdef RowReader reader
    cdef Centers centers
    cdef double[::1] room
    cdef Panel panel

    def __init__(self, RowReader reader, Centers centers):
        cdef Py_ssize_t width = round_up(centers.k, LANES64), d = centers.d
        cdef Py_ssize_t pitch = width if d * width <= PADDED_VALUES else centers.k
        self.reader, self.centers, self.room = reader, centers, np.empty(width + d * pitch + 2 * LANES64)
        cdef double* sizes = &self.room[-<size_t>&self.room[0] % sizeof(f64v) // 8]
        self.panel = Panel(sizes + width, sizes, pitch, width // LANES64)
        store64(sizes + width - LANES64, splat64(no_size()))
        store64(sizes + width + d * pitch, splat64(0))

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        cdef Py_ssize_t c, j, k = self.centers.k, d = self.centers.d
        cdef Panel panel = self.panel
        with nogil:
            for c in range(k if first == 0 else 0):
                panel.sizes[c] = self.centers.sizes[c, 0]
            for j in range(first, last):
                if panel.pitch > k:
                    store64(panel.columns + (j + 1) * panel.pitch - LANES64, splat64(0))
                for c in range(k):
                    panel.columns[j * panel.pitch + c] = self.centers.values[c * d + j]

    def search(self, int32_t[::1] labels, Py_ssize_t start, Py_ssize_t stop):
        return self.visit(labels, None, start, stop)

    def all_rdists(self, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        self.visit(None, out, start, stop)

    cdef visit(self, int32_t[::1] labels, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        cdef Table table = self.reader.table
        cdef Panel panel = self.panel, narrow = Panel(panel.columns, panel.sizes, panel.pitch, 1)
        cdef Py_ssize_t i, end, count, width = panel.vectors * LANES64
        cdef double[::1] room = np.empty((BATCH + 1) * width + LANES64 + table.d)
        cdef double* batch = &room[-<size_t>&room[0] % sizeof(f64v) // 8]
        cdef int32_t* rivals = <int32_t*>(batch + BATCH * width)
        cdef double* scratch = batch + (BATCH + 1) * width
        cdef double* gaps
        cdef SearchStats stats = SearchStats(0, 0, 0, 0)
        with nogil:
            while start < stop:
                end = min(start + BATCH, stop)
                estimate_rows(self.centers.norm, panel, &table, start, end, batch, scratch)
                for i in range(start, end):
                    gaps = batch + (i - start) * width
                    if panel.vectors == 1:  # a constant drops the loops
                        count = list_rivals(narrow, gaps, row_size(&table, i), rivals)
                    else:
                        count = list_rivals(panel, gaps, row_size(&table, i), rivals)
                    if out is not None:
                        self.settle(i, gaps, rivals, count, scratch, &out[i, 0])
                        continue
                    if count > 1:
                        rivals[0] = self.decide(i, gaps, rivals, count, scratch, &stats)
                    stats.moved += rivals[0] != labels[i]
                    labels[i] = rivals[0]
                start = end
        return stats

    cdef int32_t decide(
        self, Py_ssize_t i, double* gaps, const int32_t* rivals, Py_ssize_t count, double* scratch,
        SearchStats* stats,
    ) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef const double* values = read_row(table, i, scratch)
        return rivals[closest(self.centers, rivals, count, table, i, values, gaps, stats)]

    cdef inline void settle(
        self, Py_ssize_t i, double* gaps, const int32_t* rivals, Py_ssize_t count, double* scratch,
        double* out,
    ) noexcept nogil:
        # Gaps that have lost digits, or decide a close call, are those of `Centers.all_rdists`.
        cdef const Table* table = &self.reader.table
        cdef const double* values = NULL
        cdef Py_ssize_t c
        for c in range(count if count > 1 else 0):
            gaps[rivals[c]] = -1
        for c in range(self.centers.k):
            if gaps[c] * CANCELLING < self.panel.sizes[c]:
                values = read_row(table, i, scratch) if values == NULL else values
                gaps[c] = sparse_rdist(self.centers, c, table, i, values)
            out[c] = gaps[c]
