"""Rows packed side by side, so that one centre can be tried on many at once."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from .reader cimport Reader, Table, prefetch_row, read_row
from .simd cimport LANES32, f32v, load32, splat32, store32

import numpy as np

LEAF_ROWS = LEAF


def order_by_label(const int32_t[::1] labels, const int32_t[::1] label_order):
    """The rows cluster by cluster, with the clusters in the order given."""
    cdef int64_t[::1] places = np.zeros(label_order.shape[0], np.int64)
    cdef int32_t[::1] order = np.empty(labels.shape[0], np.int32)
    cdef Py_ssize_t i, c, start = 0
    with nogil:
        for i in range(labels.shape[0]):
            places[labels[i]] += 1
        for c in range(label_order.shape[0]):
            places[label_order[c]], start = start, start + places[label_order[c]]
        for i in range(labels.shape[0]):
            order[places[labels[i]]] = i
            places[labels[i]] += 1
    return np.asarray(order)


cdef class Leaves:
    """Call `pack` on every leaf first. `scale` must bring all rows and centres within 2^40 or so."""

    def __init__(self, Reader reader, const int32_t[::1] order, const int32_t[::1] starts, double scale):
        self.reader, self.order, self.starts, self.scale = reader, order, starts, scale
        self.d, self.pairs, self.count = reader.table.d, (reader.table.d + 1) // 2, starts.shape[0] - 1
        # A short leaf is read as if it were full.
        cdef int32_t[::1] room = np.empty(reader.table.n * self.pairs + LEAF + 16, np.int32)
        room[reader.table.n * self.pairs:] = 0
        self.room, self.values = room, &room[-<size_t>&room[0] % 64 // 4]
        self.steps = np.empty(reader.table.n + LEAF, np.float32)
        self.steps[reader.table.n:] = 0
        self.origins = np.empty((self.count, self.d))

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        cdef double[::1] scratch = np.zeros(self.d + self.pairs * LEAF)
        cdef Py_ssize_t leaf
        with nogil:
            for leaf in range(first, last):
                self.pack_leaf(leaf, <float*>&scratch[self.d], &scratch[0])

    cdef void pack_leaf(self, Py_ssize_t leaf, float* offsets, double* scratch) noexcept nogil:
        cdef const Table* table = &self.reader.table
        cdef Py_ssize_t r, j, v, d = self.d, start = self.starts[leaf], size = self.starts[leaf + 1] - start
        cdef double* origin = &self.origins[leaf, 0]
        cdef const double* values = read_row(table, row_at(self, start + size // 2), scratch)
        cdef int32_t* packed = &self.values[start * self.pairs]
        cdef const uint32_t* bits = <const uint32_t*>offsets
        cdef double scale = self.scale
        cdef float[LEAF] steps
        cdef float* lanes
        cdef f32v squares, per_unit
        for j in range(d):
            origin[j] = values[j]
        for r in range(size):
            prefetch_row(table, row_at(self, min(start + r + 24, table.n - 1)))
            values = read_row(table, row_at(self, start + r), scratch)
            for j in range(d):
                offsets[j * LEAF + r] = <float>((values[j] - origin[j]) * scale)
        for v in range((size + LANES32 - 1) // LANES32):
            lanes, squares = offsets + v * LANES32, splat32(0)
            for j in range(d):
                squares += load32(lanes + j * LEAF) * load32(lanes + j * LEAF)
            store32(steps + v * LANES32, step_for(squares))
            per_unit = splat32(1) / step_for(squares)
            for j in range(d):
                store32(lanes + j * LEAF, in_steps(load32(lanes + j * LEAF), per_unit))
        for r in range(size):
            self.steps[start + r] = steps[r]
        for j in range(self.pairs):
            for r in range(size):
                packed[j * size + r] = pair_of(bits[2 * j * LEAF + r], bits[(2 * j + 1) * LEAF + r])
