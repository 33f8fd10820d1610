"""Weighs the trials of a `Seeder` on sparse rows, all in one pass, with a lane for each."""

cimport cython
from libc.stdint cimport int32_t

from ...core.simd cimport LANES64, f64v, first_bit, load64, min64, not_above64, splat64, sqrt64, store64
from ...core.tile cimport CANCELLING, round_up
from ...distances.centers cimport sparse_rdist
from ...rows.row_reader cimport Table, read_row, row_size
from ..assign.sparse_panel cimport BATCH, Panel, estimate_rows, no_size
from .kmeanspp cimport WORD, Seeder

import numpy as np


@cython.final
cdef class SparseWeigher:
    """Lane 0 is the last winner's. `pack` a round before it is weighed."""

    cdef Seeder seeder
    cdef Panel panel
    cdef double[::1] room
    cdef int32_t[WORD] candidates  # of each lane
    cdef Py_ssize_t[WORD] rows     # whose values each lane holds, or -1

    def __init__(self, Seeder seeder, Py_ssize_t most_trials):
        cdef Py_ssize_t lane, pitch = most_trials + 1, width = round_up(pitch, LANES64)
        self.seeder, self.room = seeder, np.zeros(2 * width + seeder.table.d * pitch)
        self.panel = Panel(&self.room[width], &self.room[0], pitch, width // LANES64)
        self.room[:width] = no_size()
        for lane in range(pitch):
            self.rows[lane] = -1

    def pack(self, Py_ssize_t trials):
        cdef Seeder seeder = self.seeder
        cdef Py_ssize_t lane, c
        for lane in range(self.panel.pitch):
            c = self.candidates[lane] = seeder.winner if lane == 0 else seeder.trials[lane - 1]
            self.write(lane, NULL)
            self.rows[lane] = seeder.candidates[c].row if c >= 0 and lane <= trials else -1
            self.panel.sizes[lane] = seeder.pool.sizes[c, 0] if self.rows[lane] >= 0 else no_size()
            self.write(lane, seeder.pool.values + c * seeder.table.d)

    cdef void write(self, Py_ssize_t lane, const double* center) noexcept:
        # The columns of the lane's row: from its centre, or as zeros.
        cdef const Table* table = self.seeder.table
        cdef Py_ssize_t j, column, i = self.rows[lane]
        for j in range(row_size(table, i) if i >= 0 else 0):
            column = table.columns[table.starts[i] + j]
            self.panel.columns[column * self.panel.pitch + lane] = center[column] if center else 0

    def weigh(self, Py_ssize_t trials, Py_ssize_t start, Py_ssize_t stop):
        """As `Seeder.weigh`."""
        cdef Table table = self.seeder.table[0]
        cdef Py_ssize_t i, v, end, width = self.panel.vectors * LANES64
        cdef double[::1] room = np.empty((BATCH + 1) * width + table.d)
        cdef double* gains = &room[0]
        cdef double* batch = gains + width
        cdef double* scratch = batch + BATCH * width
        room[:width] = 0
        with nogil:
            while start < stop:
                end = min(start + BATCH, stop)
                estimate_rows(self.seeder.pool.norm, self.panel, &table, start, end, batch, scratch)
                for i in range(start, end):
                    self.mend(i, batch + (i - start) * width, scratch)
                    self.seeder.gaps[i] = min(self.seeder.gaps[i], batch[(i - start) * width])
                for v in range(self.panel.vectors):
                    self.add_gains(start, end, batch + v * LANES64, gains + v * LANES64)
                start = end
        return [gains[1 + i] for i in range(trials)]

    cdef inline void mend(self, Py_ssize_t i, double* gaps, double* scratch) noexcept nogil:
        # Replaces the estimates that have lost digits.
        cdef const Table* table = self.seeder.table
        cdef const double* values
        cdef Py_ssize_t v, lane
        cdef unsigned lost
        for v in range(self.panel.vectors):
            lane = v * LANES64
            lost = not_above64(load64(gaps + lane) * splat64(CANCELLING), load64(self.panel.sizes + lane))
            while lost:
                lane, values = v * LANES64 + first_bit(lost), read_row(table, i, scratch)
                gaps[lane] = sparse_rdist(self.seeder.pool, self.candidates[lane], table, i, values)
                lost &= lost - 1

    cdef inline void add_gains(
        self, Py_ssize_t start, Py_ssize_t stop, const double* gaps, double* gains
    ) noexcept nogil:
        # For one vector of lanes.
        cdef f64v now, nearer, saved, total = load64(gains)
        cdef Py_ssize_t i
        for i in range(start, stop):
            now = splat64(self.seeder.gaps[i])
            nearer = min64(load64(gaps + (i - start) * self.panel.vectors * LANES64), now)
            saved = sqrt64(now) - sqrt64(nearer) if self.seeder.root else now - nearer
            total += saved if self.seeder.weights is None else saved * splat64(self.seeder.weights[i])
        store64(gains, total)
