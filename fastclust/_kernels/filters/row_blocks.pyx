"""Rows packed side by side, so that one centre can be tried on many at once."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from ..core.simd cimport LANES32, f32v, load32, splat32, store32
from ..core.tile cimport Real
from ..rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address, rows_ahead

import numpy as np

BLOCK_ROWS = LEAF

cdef enum:
    QUAD = 4 * LEAF + 16  # floats for four columns of a leaf; no power of two, which would alias


cdef inline void stage_row(
    const Real* values, const double* origin, double scale, Py_ssize_t d, float* quads
) noexcept nogil:
    # Four columns stay side by side, since a vector is written far quicker than its lanes are scattered.
    cdef float[4] quad
    cdef Py_ssize_t q, j
    for q in range(d // 4):
        for j in range(4):
            quad[j] = <float>((values[4 * q + j] - origin[4 * q + j]) * scale)
        memcpy(quads + q * QUAD, quad, sizeof(quad))
    for j in range(d % 4):
        q = d // 4
        quads[q * QUAD + j] = <float>((values[4 * q + j] - origin[4 * q + j]) * scale)


cdef inline void unzip(const float* quads, float* columns) noexcept nogil:
    cdef Py_ssize_t r, j
    for r in range(LEAF):
        for j in range(4):
            columns[j * LEAF + r] = quads[4 * r + j]


cdef inline void find_steps(const float* quads, Py_ssize_t d, float* steps) noexcept nogil:
    cdef float[4 * LEAF] squares, columns
    cdef Py_ssize_t q, v
    cdef f32v some, total
    for v in range(4 * LEAF_VECTORS):
        total = splat32(0)
        for q in range((d + 3) // 4):
            some = load32(quads + q * QUAD + v * LANES32)
            total += some * some
        store32(squares + v * LANES32, total)
    unzip(squares, columns)
    for v in range(LEAF_VECTORS):
        total = splat32(0)
        for q in range(4):
            total += load32(columns + q * LEAF + v * LANES32)
        store32(steps + v * LANES32, step_for(total))


cdef inline void write_pairs(
    const float* quads, Py_ssize_t pairs, const float* steps, Packed out
) noexcept nogil:
    cdef float[4 * LEAF] columns
    cdef f32v[LEAF_VECTORS] per_unit
    cdef const uint32_t* bits
    cdef Py_ssize_t pair, r, v
    for v in range(LEAF_VECTORS):
        per_unit[v] = splat32(1) / load32(steps + v * LANES32)
    for pair in range(pairs):
        if pair % 2 == 0:
            unzip(quads + pair // 2 * QUAD, columns)
            for v in range(4 * LEAF_VECTORS):
                r = v * LANES32
                store32(columns + r, in_steps(load32(columns + r), per_unit[v % LEAF_VECTORS]))
        bits = <const uint32_t*>columns + pair % 2 * 2 * LEAF
        for r in range(out.size):
            out.pairs[pair * out.size + r] = pair_of(bits[r], bits[LEAF + r])
    for r in range(out.size):
        out.steps[r] = steps[r]


cdef class RowBlocks:
    """`scale` must bring all rows and centres within 2^40 or so.

    Leaves that share an origin should follow each other. If they are `kept`, call `pack` on all first.
    They can take over the `room` of other leaves of the same rows.
    """

    def __init__(
        self, RowReader reader, order, starts, origins, origin_of, double scale, bint kept,
        int32_t[::1] room=None,
    ):
        cdef Py_ssize_t n = reader.table.n
        self.reader, self.order, self.starts, self.scale = reader, order, starts, scale
        self.origins, self.origin_of = origins, origin_of
        self.d, self.pairs, self.count = reader.table.d, (reader.table.d + 1) // 2, self.starts.shape[0] - 1
        if kept:
            if room is None:
                room = np.empty(n * (self.pairs + 1) + LEAF + 16, np.int32)
            self.room = room.base
            self.values = &room[-<size_t>&room[0] % 64 // 4]
            self.steps = <float*>(self.values + n * self.pairs)
            memset(self.steps + n, 0, LEAF * sizeof(float))

    def pack(self, Py_ssize_t first, Py_ssize_t last):
        cdef double[::1] scratch = np.zeros(self.scratch_size())
        cdef Py_ssize_t leaf
        with nogil:
            for leaf in range(first, last):
                self.pack_leaf(leaf, self.kept(leaf), &scratch[0])

    cdef Py_ssize_t scratch_size(self) noexcept:
        # Doubles for a leaf in float32, for the same packed, and for a row.
        return ((self.d + 3) // 4 * QUAD + LEAF * (self.pairs + 1)) // 2 + self.d

    cdef Packed open(self, Py_ssize_t leaf, double* scratch) noexcept nogil:
        # `scratch` serves only if the leaves are not kept. It must start as zeros.
        if self.values != NULL:
            return self.kept(leaf)
        cdef int32_t* pairs = <int32_t*>scratch
        cdef Py_ssize_t size = self.starts[leaf + 1] - self.starts[leaf]
        cdef Packed packed = Packed(size, pairs, <float*>(pairs + LEAF * self.pairs))
        self.pack_leaf(leaf, packed, <double*>(packed.steps + LEAF))
        return packed

    cdef Packed kept(self, Py_ssize_t leaf) noexcept nogil:
        cdef Py_ssize_t start = self.starts[leaf]
        return Packed(self.starts[leaf + 1] - start, self.values + start * self.pairs, self.steps + start)

    cdef void pack_leaf(self, Py_ssize_t leaf, Packed packed, double* scratch) noexcept nogil:
        cdef Table table = self.reader.table
        cdef Py_ssize_t r, i, d = self.d, start = self.starts[leaf], ahead = 2 * rows_ahead(&table)
        cdef const double* origin = &self.origins[self.origin_of[leaf], 0]
        cdef float* quads = <float*>scratch
        cdef double* row = <double*>(quads + (d + 3) // 4 * QUAD)
        cdef double scale = self.scale
        cdef float[LEAF] steps
        for r in range(packed.size):
            prefetch_row(&table, row_at(self, min(start + r + ahead, table.n - 1)))
            i = row_at(self, start + r)
            if table.plain32:
                stage_row(<const float*>row_address(&table, i), origin, scale, d, quads + 4 * r)
            else:
                stage_row(read_row(&table, i, row), origin, scale, d, quads + 4 * r)
        find_steps(quads, d, steps)
        write_pairs(quads, self.pairs, steps, packed)
