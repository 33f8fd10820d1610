"""Evaluates the trials of k-means++ on short sparse rows, all in one pass, with a lane for each."""

cimport cython
from libc.string cimport memcpy, memset

from ...core.dispatcher cimport Step, Task
from ...core.simd cimport LANES64, f64v, first_bit, load64, min64, not_above64, splat64, sqrt64, store64
from ...core.tile cimport CANCELLING, round_up
from ...distances.centers cimport sparse_rdist
from ...rows.row_reader cimport Table, read_row, row_size
from ..assign.sparse_panel cimport BATCH, Panel, estimate_rows, no_size
from .kmeanspp cimport MOST_LISTED, Seeder

import numpy as np


@cython.final
cdef class SparseEvaluator(Step):
    """A step over the rows, with each trial's gain as its results. `pack` each round first."""

    cdef Seeder seeder
    cdef Panel panel                   # with a lane for each place of `Seeder.listed`
    cdef double[::1] sizes, columns
    cdef Py_ssize_t[MOST_LISTED] rows  # whose values each lane holds, or -1

    def __init__(self, Seeder seeder, Py_ssize_t trials):
        cdef Py_ssize_t lane, pitch = trials + 1, width = round_up(pitch, LANES64)
        self.sizes, self.columns = np.full(width, no_size()), np.zeros(seeder.table.d * pitch + width)
        self.seeder, self.panel = seeder, Panel(&self.columns[0], &self.sizes[0], pitch, width // LANES64)
        self.results, self.scratch_bytes = trials, (BATCH * width + seeder.table.d) * sizeof(double)
        for lane in range(pitch):
            self.rows[lane] = -1

    def pack(self):
        cdef Seeder seeder = self.seeder
        cdef Py_ssize_t lane, c
        for lane in range(self.panel.pitch):
            self.write(lane, NULL)
            self.rows[lane], self.sizes[lane], c = -1, no_size(), seeder.listed[lane]
            if c >= 0 and lane <= seeder.trials:
                self.rows[lane], self.sizes[lane] = seeder.candidates[c].row, seeder.batch.sizes[c, 0]
                self.write(lane, seeder.batch.values + c * seeder.table.d)

    cdef void write(self, Py_ssize_t lane, const double* center) noexcept:
        # The columns of the lane's row: from its centre, or as zeros.
        cdef const Table* table = self.seeder.table
        cdef Py_ssize_t j, column, i = self.rows[lane]
        if i < 0:
            return
        for j in range(row_size(table, i)):
            column = table.columns[table.starts[i] + j]
            self.columns[column * self.panel.pitch + lane] = center[column] if center else 0

    cdef int run(self, Task* task) except -1 nogil:
        cdef Table table = self.seeder.table[0]
        cdef Py_ssize_t i, v, stop, start = task.start, width = self.panel.vectors * LANES64
        cdef double* rdists = <double*>task.scratch
        cdef double* row = rdists + BATCH * width
        cdef double[MOST_LISTED] gains
        memset(gains, 0, sizeof(gains))
        while start < task.stop:
            stop = min(start + BATCH, task.stop)
            estimate_rows(self.seeder.batch.norm, self.panel, &table, start, stop, rdists, row)
            for i in range(start, stop):
                self.mend(i, rdists + (i - start) * width, row)
                self.seeder.rdists[i] = min(self.seeder.rdists[i], rdists[(i - start) * width])
            for v in range(self.panel.vectors):
                self.add_gains(start, stop, rdists + v * LANES64, &gains[v * LANES64])
            start = stop
        memcpy(task.result, &gains[1], self.results * sizeof(double))
        return 0

    cdef inline void mend(self, Py_ssize_t i, double* rdists, double* scratch) noexcept nogil:
        # Replaces the estimates that have lost digits.
        cdef const Table* table = self.seeder.table
        cdef const double* values
        cdef Py_ssize_t v, lane
        cdef unsigned lost
        for v in range(self.panel.vectors):
            lane = v * LANES64
            lost = not_above64(load64(rdists + lane) * splat64(CANCELLING), load64(self.panel.sizes + lane))
            while lost:
                lane, values = v * LANES64 + first_bit(lost), read_row(table, i, scratch)
                rdists[lane] = sparse_rdist(self.seeder.batch, self.seeder.listed[lane], table, i, values)
                lost &= lost - 1

    cdef inline void add_gains(
        self, Py_ssize_t start, Py_ssize_t stop, const double* rdists, double* gains
    ) noexcept nogil:
        # For one vector of lanes.
        cdef f64v now, nearer, saved, total = load64(gains)
        cdef Py_ssize_t i
        for i in range(start, stop):
            now = splat64(self.seeder.rdists[i])
            nearer = min64(load64(rdists + (i - start) * self.panel.vectors * LANES64), now)
            saved = sqrt64(now) - sqrt64(nearer) if self.seeder.root else now - nearer
            total += saved if self.seeder.weights is None else saved * splat64(self.seeder.weights[i])
        store64(gains, total)
