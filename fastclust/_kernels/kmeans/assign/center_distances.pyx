"""The gaps from dense rows to all centres, by the register tile."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ...core.simd cimport LANES64, count_bits, f64v, load64, lowest64, min64, not_above64, splat64, store64
from ...core.tile cimport ABSOLUTES, PANEL64, SQUARES, TILE_ROWS, TILE_SUMS, tile_differences, with_rounding
from ...distances.centers cimport Centers, rdist
from ...distances.source cimport pack_panels
from ...rows.row_reader cimport RowReader, Table, read_row

import numpy as np

PANEL_CENTERS = PANEL64


@cython.final
cdef class TiledDistances:
    cdef RowReader reader
    cdef Centers centers
    cdef Py_ssize_t width
    cdef double[::1] panels

    def __init__(self, RowReader reader, Centers centers):
        self.reader, self.centers = reader, centers
        self.width = (centers.k + PANEL64 - 1) // PANEL64 * PANEL64
        self.panels = np.empty(self.width * centers.d)

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        """Take in these centres, of which the first starts a panel."""
        cdef const int64_t[::1] chosen = np.arange(first, last, dtype=np.int64)
        cdef Py_ssize_t d = self.centers.d
        with nogil:
            pack_panels(self.centers.values, d, &chosen[0], last - first, &self.panels[first * d])

    def all_rdists(self, double[:, ::1] out, Py_ssize_t start, Py_ssize_t stop):
        """As `Centers.all_rdists`. Those that decide a close call are its very own."""
        cdef double[:, ::1] scratch = np.empty((TILE_ROWS, self.centers.d))
        cdef double[:, ::1] gaps = np.empty((TILE_ROWS, self.width))
        cdef const double* rows[TILE_ROWS]
        cdef Py_ssize_t r
        with nogil:
            while start < stop:
                for r in range(TILE_ROWS):
                    rows[r] = read_row(&self.reader.table, min(start + r, stop - 1), &scratch[r, 0])
                self.measure(rows, &gaps[0, 0])
                for r in range(min(<Py_ssize_t>TILE_ROWS, stop - start)):
                    self.settle(start + r, rows[r], &gaps[r, 0])
                    memcpy(&out[start + r, 0], &gaps[r, 0], self.centers.k * sizeof(double))
                start += TILE_ROWS

    cdef inline void measure(self, const double** rows, double* gaps) noexcept nogil:
        cdef Py_ssize_t r, c = 0, d = self.centers.d
        cdef f64v[TILE_SUMS] sums
        while c < self.width:
            if self.centers.norm == SQUARES:
                tile_differences(SQUARES, &self.panels[c * d], rows, d, sums)
            else:
                tile_differences(ABSOLUTES, &self.panels[c * d], rows, d, sums)
            for r in range(TILE_SUMS):
                store64(gaps + r // 2 * self.width + c + r % 2 * LANES64, sums[r])
            c += PANEL64

    cdef inline void settle(self, Py_ssize_t i, const double* row, double* gaps) noexcept nogil:
        # The lanes past the last centre repeat it.
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t v, c, rivals = 0
        cdef f64v least = splat64(INFINITY)
        for v in range(self.width // LANES64):
            least = min64(least, load64(gaps + v * LANES64))
        least = with_rounding(splat64(lowest64(least)), table.d)
        for v in range(self.width // LANES64):
            rivals += count_bits(not_above64(load64(gaps + v * LANES64), least))
        if gaps[self.centers.k - 1] <= lowest64(least):
            rivals -= self.width - self.centers.k
        for c in range(self.centers.k if rivals > 1 else 0):
            if gaps[c] <= lowest64(least):
                gaps[c] = rdist(self.centers, c, table, i, row)
